"""Keeping the levels of training and of testing apart.

A stored run names only its files and the game's version, so what a version sets aside must never change.
"""

from operator import attrgetter

from playmill.games.npp.choosing import LevelSet

FIRST_VERSION = 1  # it set nothing aside, and took only files with the same records for copies of a level
VERSION = 2

MIN_TO_SPLIT = 10  # different levels
_ONE_IN = 5
_MAX_SET_ASIDE = 1000


def training_levels(levels: LevelSet, tested: LevelSet | None, version: int) -> LevelSet:
    """`levels`, less those that are `tested` or else set aside. All of them, if none would be left."""
    if levels.stages and (tested is None or tested.stages):  # the generator keeps its two sets apart
        return levels
    if tested is None and version == FIRST_VERSION:
        return levels
    kept = absent_from(levels, tested or _set_aside(levels), version)
    return levels.only(kept) if kept else levels


def absent_from(levels: LevelSet, others: LevelSet, version: int = VERSION) -> list[int]:
    """The indices of those `levels` of which `others` has no copy."""
    key = attrgetter("digest" if version == FIRST_VERSION else "identity")
    taken = set(map(key, others.levels))
    return [index for index, level in enumerate(levels.levels) if key(level) not in taken]


def _set_aside(levels: LevelSet) -> LevelSet:
    """The fifth with the lowest hashes, so that neither the names of the files nor their order matters."""
    distinct = sorted(levels.distinct().levels, key=attrgetter("identity"))
    count = min(len(distinct) // _ONE_IN, _MAX_SET_ASIDE) if len(distinct) >= MIN_TO_SPLIT else 0
    return LevelSet(distinct[:count])
