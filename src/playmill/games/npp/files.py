"""Finding a user's levels on disk."""

import logging
import os
import re
from pathlib import Path

from playmill import InputError
from playmill.games.npp.formats import NotALevelError, parse, some_playable
from playmill.games.npp.level import Level, Skipped, in_words
from playmill.kit.files import files_in, read_bytes

MAX_LEVELS = 100_000

_MAX_MEGABYTES = 256

_log = logging.getLogger("playmill")


def read_levels(path: str | os.PathLike[str], *, ignore_unmodelled: bool = False) -> list[Level]:
    """The playable levels of `read_entries`. It is an error if there are none."""
    entries = some_playable(read_entries(path, ignore_unmodelled=ignore_unmodelled))
    return [entry for entry in entries if isinstance(entry, Level)]


def read_entries(path: str | os.PathLike[str], *, ignore_unmodelled: bool = False) -> list[Level | Skipped]:
    """The levels in a level file, pack, attract file or replay, or in all the files directly in a folder.

    One that is damaged, is too large or has enemies that are not modelled keeps its place, as a `Skipped`.
    """
    path = Path(path).expanduser()
    entries = _read_folder(path) if os.path.isdir(path) else _read_file(path)
    return entries if ignore_unmodelled else [_if_modelled(entry) for entry in entries]


def _if_modelled(entry: Level | Skipped) -> Level | Skipped:
    if isinstance(entry, Skipped) or not entry.unmodelled:
        return entry
    reason = (
        f"{entry.source} has enemies that are not modelled: {in_words(entry.unmodelled)}. "
        "To play as if they were absent, set ignore-unmodelled."
    )
    return Skipped(entry.source, reason, entry.title)


def _read_file(path: Path) -> list[Level | Skipped]:
    entries = parse(read_bytes(path, "file", _MAX_MEGABYTES), str(path))
    _check_count(len(entries), path)
    return entries


def _read_folder(path: Path) -> list[Level | Skipped]:
    entries: list[Level | Skipped] = []
    others = []
    for file in sorted(files_in(path), key=_by_number):
        try:
            entries += _read_file(file)
        except NotALevelError:
            others.append(file.name)
        except InputError as error:
            entries.append(Skipped(str(file), str(error)))
        _check_count(len(entries), path)
    if not entries:
        raise InputError(f"The folder {path} holds no N++ levels. Its subfolders are not searched.")
    if others:
        _log.warning(f"{len(others):,} of the files in {path} are not N++'s and are left out, such as {others[0]}.")
    return entries


def _check_count(count: int, path: Path) -> None:
    if count > MAX_LEVELS:
        raise InputError(f"{path} holds more than the limit of {MAX_LEVELS:,} levels.")


def _by_number(file: Path) -> str:
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), file.name)
