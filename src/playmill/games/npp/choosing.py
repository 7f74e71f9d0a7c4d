"""Which levels a setting names, and keeping training and test apart."""

import functools
import logging
import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from playmill.errors import InputError, quote, suggest
from playmill.games.npp.building import as_tables, lay_out
from playmill.games.npp.files import read_levels
from playmill.games.npp.generator.stages import STAGES
from playmill.games.npp.generator.stock import stocked
from playmill.games.npp.level import EXIT, EXIT_SWITCH, Level
from playmill.games.npp.world import Levels

ALL = "all"

_log = logging.getLogger("playmill")


@dataclass(frozen=True)
class LevelSet:
    levels: Sequence[Level]
    stages: Sequence[str] = ()
    """Each one's, if they are generated."""
    laid_out: Sequence[Any] = ()
    """As by `lay_out`, if that is done."""

    @functools.cached_property
    def tables(self) -> Levels:
        return as_tables(self.laid_out or lay_out(self.levels), [list(STAGES).index(stage) for stage in self.stages])

    @property
    def titles(self) -> list[str]:
        return [level.title or Path(level.source).name for level in self.levels]

    def absent_from(self, tested: "LevelSet") -> Sequence[int]:
        if self.stages and tested.stages:  # the generator keeps its two sets apart
            return range(len(self.levels))
        digests = {level.digest for level in tested.levels}
        return [index for index, level in enumerate(self.levels) if level.digest not in digests]

    def without(self, tested: "LevelSet") -> "LevelSet":
        """All of them, if none would be left."""
        kept = self.absent_from(tested)
        if not kept:
            _log.warning("Every training level is also a test level, so evaluation says nothing of unseen ones.")
        if len(kept) in (0, len(self.levels)):
            return self
        _log.warning(f"{len(self.levels) - len(kept):,} levels are left out of training, as they are test levels.")
        return LevelSet([self.levels[index] for index in kept], [self.stages[at] for at in kept if self.stages])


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
    levels = read_levels(name, ignore_unmodelled=ignore_unmodelled)
    if endless := [level for level in levels if not (level.count(EXIT) and level.count(EXIT_SWITCH))]:
        more = f" and {len(endless) - 1:,} more" * (len(endless) > 1)
        _log.warning(f"Nobody can finish {endless[0].source}{more}, for lack of an exit with a switch.")
    return LevelSet(levels)


@functools.lru_cache(maxsize=4)
def _generated(stages: tuple[str, ...], for_testing: bool, most: int) -> LevelSet:
    return LevelSet(*stocked(stages, for_testing, most))
