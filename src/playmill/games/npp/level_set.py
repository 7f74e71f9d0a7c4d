"""The set of levels that a setting such as `levels` names: a file, a folder, or stages of the generator."""

import functools
import logging
import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from playmill import InputError
from playmill.games.npp import kinds
from playmill.games.npp.files import read_entries
from playmill.games.npp.formats import require_playable
from playmill.games.npp.generator.cache import cached_levels
from playmill.games.npp.generator.stages import STAGES
from playmill.games.npp.level import Level, SkippedLevel
from playmill.games.npp.table_builder import build_arrays, tables_from_arrays
from playmill.games.npp.tables import LevelTables
from playmill.kit.text import plural, quote, suggest

ALL_STAGES = "all"

_MAX_SKIPPED_IN_NOTES = 3
_MAX_SKIPPED_IN_LOG = 20

_log = logging.getLogger("playmill")


@dataclass(frozen=True)
class LevelSet:
    """Playable levels, either all generated or all from a user's files."""

    levels: Sequence[Level]
    stages: Sequence[str] = ()
    """The stage of each level, if they are generated."""
    arrays: Sequence[NDArray[Any]] = ()
    """The result of `build_arrays`, if it came from the cache."""
    skipped: Sequence[SkippedLevel] = ()
    """The levels in the same files that cannot be played."""

    @property
    def is_generated(self) -> bool:
        return bool(self.stages)

    @functools.cached_property
    def tables(self) -> LevelTables:
        stage_of = [list(STAGES).index(stage) for stage in self.stages]
        return tables_from_arrays(self.arrays or build_arrays(self.levels), stage_of)

    @property
    def titles(self) -> list[str]:
        return [_title(level) for level in self.levels]

    def subset(self, indices: Sequence[int]) -> "LevelSet":
        """Return the levels at these indices, which must be increasing."""
        if len(indices) == len(self.levels):
            return self
        stages = [self.stages[index] for index in indices] if self.is_generated else ()
        return LevelSet([self.levels[index] for index in indices], stages, skipped=self.skipped)

    def deduplicated(self) -> "LevelSet":
        """Return the first copy of each level, so that ten replays of one level count as one test."""
        if self.is_generated:
            return self
        first_index: dict[tuple[bytes, tuple[str, ...]], int] = {}
        for index, level in enumerate(self.levels):
            first_index.setdefault((level.canonical_digest, tuple(level.unmodelled)), index)
        return self.subset(list(first_index.values()))

    def notes(self) -> list[str]:
        """Return the caveats for results on these levels: ignored enemies, missing exits and skipped levels."""
        if self.is_generated:
            return []
        notes = []
        total = plural(len(self.levels), "level")
        simplified = [level for level in self.levels if level.unmodelled]
        if simplified:
            enemies = kinds.plural_names(sorted({name for level in simplified for name in level.unmodelled}))
            notes.append(f"Enemies that are not modelled are ignored in {len(simplified):,} of {total}: {enemies}.")
        no_exit = [level for level in self.levels if not (level.count(kinds.EXIT) and level.count(kinds.EXIT_SWITCH))]
        if no_exit:
            notes.append(
                f"{len(no_exit):,} of {total} cannot be finished, for lack of an exit with a switch, "
                f"such as {no_exit[0].source}."
            )
        if self.skipped:
            sources = ", ".join(entry.source for entry in self.skipped[:_MAX_SKIPPED_IN_NOTES])
            if len(self.skipped) > _MAX_SKIPPED_IN_NOTES:
                sources += f" and {len(self.skipped) - _MAX_SKIPPED_IN_NOTES:,} more"
            notes.append(f"Skipped {plural(len(self.skipped), 'level')} that cannot be played: {sources}.")
        return notes

    def log_skipped(self) -> None:
        """Log a warning with the reason for each skipped level."""
        for entry in self.skipped[:_MAX_SKIPPED_IN_LOG]:
            _log.warning(f"Skipped: {entry.reason}")
        unlisted = len(self.skipped) - _MAX_SKIPPED_IN_LOG
        if unlisted > 0:
            _log.warning(f"Skipped {unlisted:,} more. `playmill npp solve` lists them all.")


def _title(level: Level) -> str:
    title = level.title or Path(level.source).name
    return f"{title} (without its {kinds.plural_names(level.unmodelled)})" if level.unmodelled else title


def stages_named(name: str) -> tuple[str, ...]:
    """Return the generator's stages that a setting names, or an empty tuple if it names a file or folder."""
    if name and os.path.exists(os.path.expanduser(name)):  # noqa: PTH111 (unlike Path's, it never raises)
        return ()
    stage = name.strip().lower().replace("_", "-").replace(" ", "-")
    if stage == ALL_STAGES:
        return tuple(STAGES)
    if stage not in STAGES:
        hint = suggest(name, [*STAGES, ALL_STAGES])
        raise InputError(f"{quote(name)} is not a file, a folder or a stage of the generator. {hint}")
    return (stage,)


def load_level_set(name: str, for_testing: bool, max_generated: int, ignore_unmodelled: bool) -> LevelSet:
    """Return the levels that a setting names. `for_testing` chooses between the generator's test and training sets."""
    stages = stages_named(name)
    if stages:
        return _generated_set(stages, for_testing, max_generated)
    entries = require_playable(read_entries(name, ignore_unmodelled=ignore_unmodelled))
    levels = [entry for entry in entries if isinstance(entry, Level)]
    return LevelSet(levels, skipped=[entry for entry in entries if isinstance(entry, SkippedLevel)])


@functools.lru_cache(maxsize=4)
def _generated_set(stages: tuple[str, ...], for_testing: bool, max_count: int) -> LevelSet:
    return LevelSet(*cached_levels(stages, for_testing, max_count))
