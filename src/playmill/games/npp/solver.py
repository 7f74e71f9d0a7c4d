"""Searching for inputs that win a level before its clock runs out: quickly, with a high score, or with all its gold.

A search follows a route. A beam search that the shipped policy guides goes first, as its solutions are quick ones.
Go-Explore takes over where that fails, and then shortens the solution.
"""

import functools
import itertools
import math
import time
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Literal

import playmill
from playmill import BeamSearch, GoExplore, Trajectory, kit
from playmill.games.npp import kinds
from playmill.games.npp.clock import START_FRAMES
from playmill.games.npp.gold_tours import GoldTours
from playmill.games.npp.level import Level
from playmill.games.npp.moves import INPUT_OF_MOVE
from playmill.games.npp.replay import ReplayResult, replay_levels
from playmill.games.npp.rules import base_game
from playmill.games.npp.table_builder import TableOptions, build_tables

Goal = Literal["speed", "score", "all-gold"]

_POLICY = "npp@trained"
_POLICY_FRAME_SKIP = 4
_BEAM_PATIENCE = 300  # frames without progress, after which a copy is dropped
_BEAM_WIDTH = 96
_BEAM_TEMPERATURES = (1.5, 2.5)  # successive attempts cycle through these
_BEAM_BYTES = 2**28  # the beam of a very large level is narrower, to stay within this

_FRAME_SKIPS = (4, 3, 6, 2)  # likewise, for Go-Explore
_STEPS_PER_ATTEMPT = 400_000  # the n-th attempt gets n times as many
_SHORTENING_STEPS = 400_000
_MIN_GAIN = 0.02  # shortening goes on while a round saves this fraction of the frames

_PACES = (3.0, 1.5, 0.7)  # frames for a unit of a route's cost; a search for score tries the best tour at each
_TOUR_NOISE = 0.6  # of the costs, once a first tour through all the gold has failed
_ATTEMPTS_PER_TOUR = 2


@dataclass(frozen=True)
class Solution:
    """Inputs that win a level, one byte for each frame, and what replaying them gives."""

    inputs: bytes
    result: ReplayResult


class _RouteSearch:
    """The searches along one route through a level. Making one compiles whatever they need."""

    def __init__(self, level: Level, uses_policy: bool, tour: tuple[int, ...] = (), min_gold: int = 0) -> None:
        self._level = level
        tables = build_tables([level], TableOptions(wall_distances=uses_policy, goals=tour))
        tables = replace(tables, clock=START_FRAMES, min_gold=min_gold)
        self.has_route = bool(tables.maps[0].num_legs)
        game = base_game(tables)
        self._explorer = GoExplore(game)
        self._explorer.reset(case=0)
        self._beam = None
        if uses_policy:
            game = base_game(replace(tables, patience=_BEAM_PATIENCE), frame_skip=_POLICY_FRAME_SKIP)
            width = min(_BEAM_WIDTH, _BEAM_BYTES // kit.dtype_of(game.state).itemsize)
            self._beam = BeamSearch(game, _shipped_policy(), max(width, 2))

    def solve(self, deadline: float, seed: int, max_attempts: float = math.inf) -> Solution | None:
        """Search until a solution is found, and then shorten it for as long as that pays."""
        trajectory = self._find(deadline, seed, max_attempts)
        if trajectory is None:
            return None
        for round_number in itertools.count():
            length = trajectory.length
            seconds = deadline - time.monotonic()
            trajectory = self._explorer.shorten(
                trajectory, seed + round_number, steps=_SHORTENING_STEPS, seconds=seconds
            )
            if trajectory.length > (1 - _MIN_GAIN) * length:
                break
        inputs = inputs_of(trajectory)
        return Solution(inputs, next(replay_levels([replace(self._level, inputs=inputs)])))

    def _find(self, deadline: float, seed: int, max_attempts: float) -> Trajectory | None:
        attempt = 0
        trajectory = None
        while trajectory is None and attempt < max_attempts and time.monotonic() < deadline:
            attempt_seed = seed * 1000 + attempt
            if self._beam is not None:
                temperature = _BEAM_TEMPERATURES[attempt % len(_BEAM_TEMPERATURES)]
                seconds = (deadline - time.monotonic()) / 3
                trajectory = self._beam.find(attempt_seed, seconds=seconds, temperature=temperature)
            if trajectory is None:
                hold = _FRAME_SKIPS[attempt % len(_FRAME_SKIPS)]
                steps = _STEPS_PER_ATTEMPT * (attempt + 1)
                trajectory = self._explorer.find(
                    attempt_seed, steps=steps, seconds=deadline - time.monotonic(), hold=hold
                )
            attempt += 1
        return trajectory


@functools.cache
def _shipped_policy() -> playmill.Policy:
    return playmill.load(_POLICY)


def solve_level(
    level: Level, seconds: float, goal: Goal = "speed", seed: int = 0, uses_policy: bool = True
) -> tuple[Solution | None, float]:
    """Return the best solution found within `seconds`, if there is one, and the time taken without compiling."""
    search = _RouteSearch(level, uses_policy)
    start = time.monotonic()
    deadline = start + seconds
    if not search.has_route:
        solution = None
    elif goal == "speed" or not level.count(kinds.GOLD):
        solution = search.solve(deadline, seed)
    elif goal == "all-gold":
        solution = _collect_all_gold(level, deadline, seed, uses_policy)
    else:
        solutions = filter(None, _scoring_solutions(search, level, deadline, seed, uses_policy))
        solution = max(solutions, key=lambda each: each.result.score or 0.0, default=None)
    return solution, time.monotonic() - start


def _collect_all_gold(level: Level, deadline: float, seed: int, uses_policy: bool) -> Solution | None:
    """Try tours through all the gold until one can be followed. A tour may fail, as it knows nothing of enemies."""
    tours = GoldTours(level)
    solution = None
    attempt = 0
    while solution is None and time.monotonic() < deadline:
        tour = tours.through_all(_TOUR_NOISE if attempt else 0.0, seed + attempt)
        search = _RouteSearch(level, uses_policy, tour, level.count(kinds.GOLD))
        solution = search.solve(deadline, seed + attempt, _ATTEMPTS_PER_TOUR)
        attempt += 1
    return solution


def _scoring_solutions(
    direct: _RouteSearch, level: Level, deadline: float, seed: int, uses_policy: bool
) -> Iterator[Solution | None]:
    """Yield a solution along the level's own route, and then along tours through more and more of its gold."""
    yield direct.solve(deadline, seed)
    tours = GoldTours(level)
    for tour in dict.fromkeys(map(tours.most_profitable, _PACES)):
        if tours.count_gold(tour) and time.monotonic() < deadline:
            yield _RouteSearch(level, uses_policy, tour, tours.count_gold(tour)).solve(deadline, seed, max_attempts=1)


def inputs_of(solution: Trajectory) -> bytes:
    """Return a solution as one input byte for each frame."""
    moves = solution.actions[:, 0].repeat(solution.hold)[: solution.length]
    return bytes(INPUT_OF_MOVE[move] for move in moves)
