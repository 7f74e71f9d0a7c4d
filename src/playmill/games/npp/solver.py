"""Searching with Go-Explore for inputs that win a level."""

import time
from collections.abc import Iterator, Sequence

from playmill import GoExplore, Trajectory
from playmill.games.npp.level import Level
from playmill.games.npp.moves import INPUT_OF_MOVE
from playmill.games.npp.rules import base_game
from playmill.games.npp.table_builder import build_tables

_FRAME_SKIPS = (4, 3, 6, 2)  # successive attempts cycle through these
_STEPS_PER_ATTEMPT = 400_000  # the n-th attempt gets n times as many
_SHORTENING_STEPS = 400_000


def solve_levels(levels: Sequence[Level], seconds: float, seed: int = 0) -> Iterator[tuple[bytes | None, float]]:
    """Yield, for each level, inputs that win it or None, and the time taken. `seconds` is the limit for each level."""
    tables = build_tables(levels)
    search = GoExplore(base_game(tables))
    for case in range(len(levels)):
        search.reset(case=case)
        start = time.monotonic()
        has_exit = tables.maps[case].num_legs > 0
        solution = _solve(search, start + seconds, seed) if has_exit else None
        yield inputs_of(solution) if solution else None, time.monotonic() - start


def _solve(search: GoExplore, deadline: float, seed: int) -> Trajectory | None:
    """Search until a solution is found, and then spend up to half of the remaining time on shortening it."""
    attempt = 0
    while time.monotonic() < deadline:
        hold = _FRAME_SKIPS[attempt % len(_FRAME_SKIPS)]
        attempt += 1
        steps = _STEPS_PER_ATTEMPT * attempt
        solution = search.find(seed * 1000 + attempt, steps=steps, seconds=deadline - time.monotonic(), hold=hold)
        if solution:
            seconds = (deadline - time.monotonic()) / 2
            return search.shorten(solution, seed, steps=_SHORTENING_STEPS, seconds=seconds)
    return None


def inputs_of(solution: Trajectory) -> bytes:
    """Return a solution as one input byte for each frame."""
    moves = solution.actions[:, 0].repeat(solution.hold)[: solution.length]
    return bytes(INPUT_OF_MOVE[move] for move in moves)
