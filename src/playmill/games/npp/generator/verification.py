"""Generating levels until a Go-Explore search has solved enough of them."""

import functools
import itertools
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

from playmill import GoExplore
from playmill.games.npp.clock import START_FRAMES
from playmill.games.npp.generator.stages import STAGES, generate_level
from playmill.games.npp.level import Level
from playmill.games.npp.navigation.distance_field import MAX_COST, cost_from
from playmill.games.npp.rules import base_game
from playmill.games.npp.solver import inputs_of
from playmill.games.npp.table_builder import WITHOUT_OBSERVATIONS, build_tables
from playmill.games.npp.tables import LevelTables, get_entity, get_leg
from playmill.kit.lowlevel import available_cores

FRAME_SKIP = 4  # the search holds each move for this many frames, and so do its solutions

_MAX_SEARCH_STEPS = 30_000  # for each level
_BATCH_SIZE = 400  # levels whose tables are built together
_MIN_FRAMES = 40  # a level with a shorter solution is dropped
_KEEP_EASY_ONE_IN = 6  # a level is easy if the search needs fewer steps than its stage's `min_search_steps`


def is_test_level(level: Level) -> bool:
    """Return whether a level may be used for testing. Its content decides, so that no level can be in both sets."""
    return level.digest[0] % 2 == 0


def solvable_levels(stage: str, series: str, for_testing: bool, count: int) -> Iterator[tuple[int, Level]]:
    """Yield `count` distinct levels with winning inputs, each with the number n of its seed, "{series} {n}"."""
    candidates = _candidates(stage, series, for_testing)
    threads = available_cores()
    remaining = count
    while remaining > 0:
        batch = dict(itertools.islice(candidates, min(_BATCH_SIZE, remaining + threads)))
        results = _search_all(list(batch.values()), threads)
        for (number, level), (inputs, steps) in zip(batch.items(), results, strict=True):
            is_wanted = steps >= STAGES[stage].min_search_steps or number % _KEEP_EASY_ONE_IN == 0
            if remaining > 0 and len(inputs) >= _MIN_FRAMES and is_wanted:
                yield number, replace(level, inputs=inputs)
                remaining -= 1


def _candidates(stage: str, series: str, for_testing: bool) -> Iterator[tuple[int, Level]]:
    """Yield without end the distinct levels of a series that belong to the wanted set, with their numbers."""
    seen: set[bytes] = set()
    for number in itertools.count():
        level = generate_level(stage, f"{series} {number}")
        if level and is_test_level(level) == for_testing and level.digest not in seen:
            seen.add(level.digest)
            yield number, level


def _search_all(levels: Sequence[Level], threads: int) -> list[tuple[bytes, int]]:
    """Return, for each level, winning inputs or none, and the number of steps that the search took."""
    tables = build_tables(levels, WITHOUT_OBSERVATIONS)
    game = base_game(replace(tables, clock=START_FRAMES), frame_skip=FRAME_SKIP)
    searches = [GoExplore(game, _MAX_SEARCH_STEPS) for _ in range(threads)]
    cases = [range(thread, len(levels), threads) for thread in range(threads)]
    with ThreadPoolExecutor(threads) as pool:
        by_thread = list(pool.map(functools.partial(_search_cases, tables), searches, cases))
    return [by_thread[case % threads][case // threads] for case in range(len(levels))]


def _search_cases(tables: LevelTables, search: GoExplore, cases: range) -> list[tuple[bytes, int]]:
    results = []
    for case in cases:
        search.reset(case=case)
        solution = search.find(steps=_MAX_SEARCH_STEPS) if _has_route(tables, case) else None
        results.append((inputs_of(solution) if solution else b"", search.steps_taken))
    return results


def _has_route(tables: LevelTables, case: int) -> bool:
    """Return whether each subgoal of a level can be reached from the one before, according to the distance fields."""
    level = tables.maps[case]
    x, y = level.spawn_x, level.spawn_y
    for index in range(level.num_legs):
        leg = get_leg(tables, level, index)
        if cost_from(leg, float(x), float(y))[0] >= MAX_COST:
            return False
        target = get_entity(tables, level, leg.target)
        x, y = target.x, target.y
    return True
