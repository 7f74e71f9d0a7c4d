"""The split of a user's levels into training and test levels.

A stored run records only its files and the game's version, so the split that a version makes must never change.
"""

from operator import attrgetter

from playmill.games.npp.level_set import LevelSet
from playmill.games.npp.settings import VERSION

_FIRST_VERSION = 1  # holds nothing out, and treats only levels with identical bytes as copies

MIN_LEVELS_TO_SPLIT = 10  # with fewer distinct levels than this, none is held out
_HOLD_OUT_ONE_IN = 5
_MAX_HELD_OUT = 1000


def training_levels(levels: LevelSet, test_levels: LevelSet | None, version: int) -> LevelSet:
    """Return `levels` without the test levels, which by default are a held-out fifth. If none is left, return all."""
    if levels.is_generated and (test_levels is None or test_levels.is_generated):
        return levels  # the generator's two sets are disjoint
    if test_levels is None and version == _FIRST_VERSION:
        return levels
    indices = indices_not_in(levels, test_levels or _held_out(levels), version)
    return levels.subset(indices) if indices else levels


def indices_not_in(levels: LevelSet, others: LevelSet, version: int = VERSION) -> list[int]:
    """Return the indices of those `levels` of which `others` has no copy."""
    key = attrgetter("digest" if version == _FIRST_VERSION else "canonical_digest")
    other_keys = set(map(key, others.levels))
    return [index for index, level in enumerate(levels.levels) if key(level) not in other_keys]


def _held_out(levels: LevelSet) -> LevelSet:
    """Return the fifth with the lowest hashes, so that neither the names of the files nor their order matters."""
    distinct = sorted(levels.deduplicated().levels, key=attrgetter("canonical_digest"))
    if len(distinct) < MIN_LEVELS_TO_SPLIT:
        return LevelSet([])
    return LevelSet(distinct[: min(len(distinct) // _HOLD_OUT_ONE_IN, _MAX_HELD_OUT)])
