"""Which levels a setting names."""

import functools
import logging
import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from playmill import InputError
from playmill.games.npp.building import as_tables, lay_out
from playmill.games.npp.files import read_entries
from playmill.games.npp.formats import some_playable
from playmill.games.npp.generator.stages import STAGES
from playmill.games.npp.generator.stock import stocked
from playmill.games.npp.level import EXIT, EXIT_SWITCH, Level, Skipped, in_words
from playmill.games.npp.world import Levels
from playmill.kit.text import plural, quote, suggest

ALL = "all"

_MAX_NAMED = 3  # skipped levels, beside a result
_MAX_LOGGED = 20  # and with their reasons, when they are read

_log = logging.getLogger("playmill")


@dataclass(frozen=True)
class LevelSet:
    levels: Sequence[Level]
    stages: Sequence[str] = ()
    """Each one's, if they are generated."""
    laid_out: Sequence[Any] = ()
    """As by `lay_out`, if that is done."""
    skipped: Sequence[Skipped] = ()
    """Those of the same files that cannot be played."""

    @functools.cached_property
    def tables(self) -> Levels:
        return as_tables(self.laid_out or lay_out(self.levels), [list(STAGES).index(stage) for stage in self.stages])

    @property
    def titles(self) -> list[str]:
        return [_title(level) for level in self.levels]

    def only(self, indices: Sequence[int]) -> "LevelSet":
        """The levels at these rising indices."""
        if len(indices) == len(self.levels):
            return self
        stages = [self.stages[index] for index in indices] if self.stages else ()
        return LevelSet([self.levels[index] for index in indices], stages, skipped=self.skipped)

    def distinct(self) -> "LevelSet":
        """The first copy of each level. Ten replays of one level are one test, and not ten."""
        if self.stages:
            return self
        firsts: dict[tuple[bytes, tuple[str, ...]], int] = {}
        for index, level in enumerate(self.levels):
            firsts.setdefault((level.identity, tuple(level.unmodelled)), index)
        return self.only(list(firsts.values()))

    def notes(self) -> list[str]:
        """What a reader of results on these levels must know of them."""
        if self.stages:
            return []
        notes = []
        count = plural(len(self.levels), "level")
        if altered := [level for level in self.levels if level.unmodelled]:
            enemies = in_words(sorted({kind for level in altered for kind in level.unmodelled}))
            notes.append(f"Enemies that are not modelled are ignored in {len(altered):,} of {count}: {enemies}.")
        if endless := [level for level in self.levels if not (level.count(EXIT) and level.count(EXIT_SWITCH))]:
            lack = f"for lack of an exit with a switch, such as {endless[0].source}"
            notes.append(f"Nobody can finish {len(endless):,} of {count}, {lack}.")
        if self.skipped:
            sources = ", ".join(entry.source for entry in self.skipped[:_MAX_NAMED])
            more = f" and {len(self.skipped) - _MAX_NAMED:,} more" if len(self.skipped) > _MAX_NAMED else ""
            notes.append(f"Skipped {plural(len(self.skipped), 'level')} that cannot be played: {sources}{more}.")
        return notes

    def log_skipped(self) -> None:
        for entry in self.skipped[:_MAX_LOGGED]:
            _log.warning(f"Skipped: {entry.reason}")
        if len(self.skipped) > _MAX_LOGGED:
            _log.warning(f"Skipped {len(self.skipped) - _MAX_LOGGED:,} more. `playmill npp solve` lists them all.")


def _title(level: Level) -> str:
    title = level.title or Path(level.source).name
    return f"{title} (without its {in_words(level.unmodelled)})" if level.unmodelled else title


def stages_named(name: str) -> tuple[str, ...]:
    """None, if it is a file or folder."""
    if name and os.path.exists(os.path.expanduser(name)):  # noqa: PTH111 (unlike Path's, it never raises)
        return ()
    stage = name.strip().lower().replace("_", "-").replace(" ", "-")
    if stage not in (ALL, *STAGES):
        raise InputError(f"{quote(name)} is no file, folder or stage of the generator. {suggest(name, [*STAGES, ALL])}")
    return tuple(STAGES) if stage == ALL else (stage,)


def choose_levels(name: str, for_testing: bool, most: int, ignore_unmodelled: bool) -> LevelSet:
    """`most` limits only generated ones."""
    if stages := stages_named(name):
        return _generated(stages, for_testing, most)
    entries = some_playable(read_entries(name, ignore_unmodelled=ignore_unmodelled))
    levels = [entry for entry in entries if isinstance(entry, Level)]
    return LevelSet(levels, skipped=[entry for entry in entries if isinstance(entry, Skipped)])


@functools.lru_cache(maxsize=4)
def _generated(stages: tuple[str, ...], for_testing: bool, most: int) -> LevelSet:
    return LevelSet(*stocked(stages, for_testing, most))
