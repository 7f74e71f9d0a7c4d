"""Finding a user's levels on disk."""

import logging
import os
import re
from collections.abc import Sequence
from pathlib import Path

from playmill.basics.files import files_in, read_bytes
from playmill.errors import InputError
from playmill.games.npp.formats import NotALevelError, parse
from playmill.games.npp.level import Level

MOST_LEVELS = 100_000

_MOST_MEGABYTES = 256

_log = logging.getLogger("playmill")


def read_levels(path: str | os.PathLike[str], *, ignore_unmodelled: bool = False) -> list[Level]:
    """Those in a level, pack, attract file or replay, or in all the files directly in a folder."""
    return check_modelled(_read(Path(path).expanduser()), ignore_unmodelled)


def check_modelled(levels: Sequence[Level], ignore: bool) -> list[Level]:
    for level in levels:
        if (names := level.unmodelled) and not ignore:
            raise InputError(
                f"{level.source} has enemies that are not modelled: {', '.join(names).replace('_', ' ')}. "
                "To play as if they were absent, set ignore-unmodelled."
            )
    return list(levels)


def _read(path: Path) -> list[Level]:
    if not os.path.isdir(path):
        return _at_most(parse(read_bytes(path, "file", _MOST_MEGABYTES), str(path)), path)
    levels, others = list[Level](), []
    for file in sorted(files_in(path), key=_by_number):
        try:
            levels += _read(file)
        except NotALevelError:
            others.append(file.name)
        _at_most(levels, path)
    if not levels:
        raise InputError(f"The folder {path} holds no N++ levels. Its subfolders are not searched.")
    if others:
        _log.warning(f"{len(others):,} of the files in {path} are not N++'s and are left out, such as {others[0]}.")
    return levels


def _at_most(levels: list[Level], path: Path) -> list[Level]:
    if len(levels) > MOST_LEVELS:
        raise InputError(f"{path} holds more than the limit of {MOST_LEVELS:,} levels.")
    return levels


def _by_number(file: Path) -> str:
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), file.name)
