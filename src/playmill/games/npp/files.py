"""Reading a user's levels from a file or folder."""

import logging
import os
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from playmill import InputError
from playmill.games.npp.formats import NotALevelError, parse, require_playable
from playmill.games.npp.ids import level_id, matches_id
from playmill.games.npp.level import Level, LevelEntry, SkippedLevel
from playmill.kit.files import files_in, read_bytes
from playmill.kit.text import plural, quote

MAX_LEVELS = 100_000

_MAX_MEGABYTES = 256
_REPLAY_SUFFIXES = ("", ".replay")  # an attract file is named by a number

_log = logging.getLogger("playmill")


def read_levels(path: str | os.PathLike[str], *, ignore_unmodelled: bool = False) -> list[Level]:
    """Return the playable levels in a file or folder, and raise an `InputError` if there are none."""
    entries = require_playable(read_entries(path, ignore_unmodelled=ignore_unmodelled))
    return [entry for entry in entries if isinstance(entry, Level)]


def read_entries(path: str | os.PathLike[str], *, ignore_unmodelled: bool = False) -> list[LevelEntry]:
    """Return the levels in a level file, pack, attract file or replay, or in all the files directly in a folder.

    A level that is damaged is returned as a `SkippedLevel`. With `ignore_unmodelled`, the others will be played
    without their enemies of the kinds `kinds.IGNORABLE`.
    """
    path = Path(path).expanduser()
    entries = _read_folder(path) if os.path.isdir(path) else _read_file(path)
    return [
        replace(entry, ignores_enemies=True) if ignore_unmodelled and isinstance(entry, Level) else entry
        for entry in entries
    ]


def holds_levels(path: Path) -> bool:
    """Return whether a file, or any file directly in a folder, is an N++ file or is named like a damaged replay."""
    for file in files_in(path) if os.path.isdir(path) else [path]:
        try:
            _read_file(file)
        except NotALevelError:
            continue
        except InputError:
            if file.suffix.lower() not in _REPLAY_SUFFIXES:
                continue
        return True
    return False


def indices_named(entries: Sequence[LevelEntry], name: str) -> list[int]:
    """Return the indices of the levels that a user names by an id, an episode's id, a title, or a number from 1."""
    title = name.strip().casefold()
    indices = [index for index, entry in enumerate(entries) if matches_id(name, entry.number)]
    indices = indices or [index for index, entry in enumerate(entries) if entry.title.casefold() == title]
    indices = indices or [index for index in range(len(entries)) if str(index + 1) == title]
    if indices:
        return indices
    ids = list(filter(None, (level_id(entry.number) for entry in entries)))
    if ids:
        known = f"Their ids run from {ids[0]} to {ids[-1]}."
    else:
        known = (
            "They have no ids, which come only from the game's attract files and from its packs under their own names, "
            "such as S.txt."
        )
    raise InputError(f"Of {plural(len(entries), 'level')}, none has the id, title or number {quote(name)}. {known}")


def _read_file(path: Path) -> list[LevelEntry]:
    entries = parse(read_bytes(path, "file", _MAX_MEGABYTES), str(path))
    _check_count(len(entries), path)
    return entries


def _read_folder(path: Path) -> list[LevelEntry]:
    """Read a folder's files in natural order, and warn of those that are not N++ files."""
    entries: list[LevelEntry] = []
    foreign = []
    for file in sorted(files_in(path), key=_natural_sort_key):
        try:
            entries += _read_file(file)
        except NotALevelError:
            foreign.append(file.name)
        except InputError as error:
            entries.append(SkippedLevel(str(file), str(error)))
        _check_count(len(entries), path)
    if not entries:
        raise InputError(f"The folder {path} holds no N++ levels. Its subfolders are not searched.")
    if foreign:
        _log.warning(f"Left out {len(foreign):,} of the files in {path} that are not N++ files, such as {foreign[0]}.")
    return entries


def _check_count(count: int, path: Path) -> None:
    if count > MAX_LEVELS:
        raise InputError(f"{path} holds more than the limit of {MAX_LEVELS:,} levels.")


def _natural_sort_key(file: Path) -> str:
    """Return a key that sorts "9" before "10"."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), file.name)
