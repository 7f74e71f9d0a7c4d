"""The set of levels that a setting such as `levels` names: a file, a folder, or stages of the generator."""

import functools
import logging
import os
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from playmill import InputError
from playmill.games.npp import kinds
from playmill.games.npp.files import indices_named, read_entries
from playmill.games.npp.formats import require_playable
from playmill.games.npp.generator.cache import cached_levels, cached_tables
from playmill.games.npp.generator.catalog import NUM_TEST_LEVELS
from playmill.games.npp.generator.stages import FIRST_STAGES, STAGES
from playmill.games.npp.level import Level, LevelEntry, SkippedLevel
from playmill.games.npp.observations.first.entities import MAX_ENTITIES as FIRST_MAX_ENTITIES
from playmill.games.npp.settings import ALL_STAGES, VERSION, NppSettings
from playmill.games.npp.table_builder import TableOptions, build_arrays, tables_from_arrays
from playmill.games.npp.tables import LevelTables
from playmill.kit.text import plural, quote, suggest

_FIRST_MAX_ACTORS = 1024  # in a level of the versions 1 and 2
_MAX_SKIPPED_IN_NOTES = 3
_MAX_SKIPPED_IN_LOG = 20

_log = logging.getLogger("playmill")


@dataclass(frozen=True)
class LevelSet:
    """Playable levels, either all generated or all from a user's files."""

    levels: Sequence[Level]
    stages: Sequence[str] = ()
    """The stage of each level, if they are generated."""
    skipped: Sequence[SkippedLevel] = ()
    """The levels in the same files that cannot be played."""
    _tables: dict[TableOptions, LevelTables] = field(default_factory=dict, init=False)

    @property
    def is_generated(self) -> bool:
        return bool(self.stages)

    def tables(self, options: TableOptions) -> LevelTables:
        """Return the levels' tables, which are built once."""
        if options not in self._tables:
            build = cached_tables if self.is_generated else build_arrays
            stage_of = [list(STAGES).index(stage) for stage in self.stages]
            self._tables[options] = tables_from_arrays(build(self.levels, options), stage_of)
        return self._tables[options]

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
            first_index.setdefault((level.canonical_digest, tuple(level.ignored)), index)
        return self.subset(list(first_index.values()))

    def notes(self) -> list[str]:
        """Return the caveats for results on these levels: ignored enemies, missing exits and skipped levels."""
        notes = []
        total = plural(len(self.levels), "level")
        simplified = [level for level in self.levels if level.ignored]
        if simplified:
            enemies = kinds.plural_names(sorted({name for level in simplified for name in level.ignored}))
            notes.append(f"Enemies are ignored in {len(simplified):,} of {total}: {enemies}.")
        own_levels = () if self.is_generated else self.levels
        no_exit = [level for level in own_levels if not (level.count(kinds.EXIT) and level.count(kinds.EXIT_SWITCH))]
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
    title = level.name if level.title else Path(level.source).name
    return f"{title} (without its {kinds.plural_names(level.ignored)})" if level.ignored else title


def stages_named(name: str, version: int = VERSION) -> tuple[str, ...]:
    """Return the generator's stages that a setting names, or an empty tuple if it names a file or folder."""
    if name and os.path.exists(os.path.expanduser(name)):  # noqa: PTH111 (unlike Path's, it never raises)
        return ()
    stage = name.strip().lower().replace("_", "-").replace(" ", "-")
    stages = tuple(STAGES) if version == VERSION else FIRST_STAGES
    if stage == ALL_STAGES:
        return stages
    if stage not in stages:
        hint = suggest(name, [*stages, ALL_STAGES])
        raise InputError(f"{quote(name)} is not a file, a folder or a stage of the generator. {hint}")
    return (stage,)


def load_level_set(settings: NppSettings, source: str, for_testing: bool) -> LevelSet:
    """Return the levels of a stage, file or folder, either those to test on or those to train on."""
    stages = stages_named(source, settings.version)
    if stages:
        max_count = NUM_TEST_LEVELS if for_testing else settings.level_count
        generated = _generated_set(stages, for_testing, max_count, settings.version < VERSION)
        if settings.ignore_unmodelled:
            levels = [replace(level, ignores_enemies=True) for level in generated.levels]
            generated = LevelSet(levels, generated.stages)
        if for_testing and settings.level is not None:
            return generated.subset(indices_named(generated.levels, settings.level))
        return generated

    entries = read_entries(source, ignore_unmodelled=settings.ignore_unmodelled)
    if for_testing and settings.level is not None:
        entries = [entries[index] for index in indices_named(entries, settings.level)]
    if settings.version < VERSION:
        entries = list(map(_skip_if_too_new, entries))
    if settings.playback:
        entries = list(map(skip_if_no_inputs, entries))
    levels = [entry for entry in require_playable(entries) if isinstance(entry, Level)]
    return LevelSet(levels, skipped=[entry for entry in entries if isinstance(entry, SkippedLevel)])


@functools.lru_cache(maxsize=4)
def _generated_set(stages: tuple[str, ...], for_testing: bool, max_count: int, is_first_mix: bool) -> LevelSet:
    return LevelSet(*cached_levels(stages, for_testing, max_count, is_first_mix))


def skip_if_no_inputs(entry: LevelEntry) -> LevelEntry:
    if isinstance(entry, SkippedLevel) or entry.inputs is not None:
        return entry
    reason = f"{entry.source} is a level without inputs. Give an attract file, or a replay such as `npp solve` writes."
    return SkippedLevel(entry.source, reason, entry.title, entry.number)


def _skip_if_too_new(entry: LevelEntry) -> LevelEntry:
    """Skip the levels that the versions 1 and 2 could not play, so that a stored run keeps its levels."""
    if isinstance(entry, SkippedLevel):
        return entry
    if entry.ignorable and not entry.ignores_enemies:
        reason = (
            f"{entry.source} has enemies that this version of the game lacks: {kinds.plural_names(entry.ignorable)}. "
            "To play as if they were absent, set ignore-unmodelled."
        )
    elif len(entry.records) > FIRST_MAX_ENTITIES or entry.count(*kinds.ACTORS - kinds.IGNORABLE) > _FIRST_MAX_ACTORS:
        reason = f"{entry.source} has more entities than this version of the game has room for."
    else:
        return entry
    return SkippedLevel(entry.source, reason, entry.title, entry.number)
