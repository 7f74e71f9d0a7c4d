"""Drawing levels until search has finished enough of them."""

import functools
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import Any

from playmill import kit
from playmill.games.npp.building import build_tables
from playmill.games.npp.generator.stages import STAGES, draw
from playmill.games.npp.level import Level
from playmill.games.npp.playing import bare_game, inputs_of
from playmill.games.npp.route import FAR, cost_at
from playmill.kit.lowlevel import available_cores
from playmill.search.go_explore import Searcher

HOLD = 4  # frames that each action of a proof lasts

_STEPS = 25_000  # of search for a level; real ones take about 4,000
_AT_ONCE = 400
_SHORTEST = 40  # frames


def is_for_testing(level: Level) -> bool:
    """The level's own content decides, so that none can be in both sets."""
    return level.digest[0] % 2 == 0


def proved(stage: str, series: str, for_testing: bool, count: int) -> Iterator[tuple[int, Level]]:
    """Different levels, each with its number in the series and with inputs that win."""
    number, seen, threads = 0, set[bytes](), available_cores()
    while count > 0:
        drawn: dict[int, Level] = {}
        while len(drawn) < min(_AT_ONCE, count + threads):
            level, number = draw(stage, f"{series} {number}"), number + 1
            if level and is_for_testing(level) == for_testing and level.digest not in seen:
                drawn[number - 1] = level
                seen.add(level.digest)
        game = bare_game(build_tables(list(drawn.values())), frame_skip=HOLD)
        searchers = [Searcher(game, _STEPS) for _ in range(threads)]
        with ThreadPoolExecutor(threads) as pool:
            shares = list(pool.map(functools.partial(_prove_share, game, searchers), range(threads)))
        for case, (key, level) in enumerate(drawn.items()):
            inputs, effort = shares[case % threads][case // threads]
            if count > 0 and len(inputs) >= _SHORTEST and (effort >= STAGES[stage].effort or key % 6 == 0):
                yield key, replace(level, inputs=inputs)
                count -= 1


def _prove_share(game: kit.Game, searchers: list[Searcher], share: int) -> list[tuple[bytes, int]]:
    """For each level, its inputs if any were found, and the steps that this took."""
    searcher, proofs = searchers[share], []
    for case in range(share, game.cases, len(searchers)):
        searcher.solo.reset(case=case)
        found = searcher.find(steps=_STEPS) if _has_route(game.tables, case) else None
        proofs.append((inputs_of(found) if found else b"", searcher.steps))
    return proofs


def _has_route(tables: Any, case: int) -> bool:
    level = tables.maps[case]
    x, y = level.spawn_x, level.spawn_y
    for leg in tables.legs[level.first_leg :][: level.legs]:
        if cost_at(leg, float(x), float(y))[0] >= FAR:
            return False
        x, y = (target := tables.entities[level.entity_base + leg.target]).x, target.y
    return True
