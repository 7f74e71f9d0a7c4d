"""Searching for inputs that win a level before its clock runs out: quickly, with a high score, or with all its gold.

A search follows a route. A beam search that the shipped policy guides goes first.
Go-Explore takes over where that fails. A wider beam then looks for a quicker solution, and Go-Explore shortens it.
"""

import functools
import itertools
import math
import time
from collections import Counter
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
_WIDE_BEAM_WIDTH = 768
_WIDE_BEAM_TIME_SHARE = 0.7
_BEAM_TEMPERATURES = (1.5, 2.5)  # successive attempts cycle through these
_BEAM_BYTES = 2**28  # the beam of a very large level is narrower, to stay within this

_FRAME_SKIPS = (4, 3, 6, 2)  # likewise, for Go-Explore
_STEPS_PER_ATTEMPT = 400_000  # the n-th attempt gets n times as many
_SHORTENING_STEPS = 400_000
_MIN_GAIN = 0.02  # shortening goes on while a round saves this fraction of the frames

_PACES = (3.0, 0.8, 0.08)  # frames for a unit of a route's cost; a search for score tries the best tour at each
_TOUR_NOISE = 0.6  # of the costs, once a first tour through all the gold has failed
_ATTEMPTS_PER_TOUR = 2
_TOUR_TIME_SHARE = 0.75  # of a search for score; the rest is for improving its best solution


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
        self._tables = replace(tables, clock=START_FRAMES, min_gold=min_gold)
        self.has_route = bool(tables.maps[0].num_legs)
        self._explorer = GoExplore(base_game(self._tables))
        self._explorer.reset(case=0)
        self._beam = self._make_beam(_BEAM_WIDTH) if uses_policy else None

    def _make_beam(self, width: int) -> BeamSearch:
        game = base_game(replace(self._tables, patience=_BEAM_PATIENCE), frame_skip=_POLICY_FRAME_SKIP)
        max_width = max(_BEAM_BYTES // kit.dtype_of(game.state).itemsize, 2)
        return BeamSearch(game, _shipped_policy(), min(width, max_width))

    def solve(self, deadline: float, seed: int, max_attempts: float = math.inf) -> Solution | None:
        trajectory = self.find(deadline, seed, max_attempts)
        return None if trajectory is None else self.solution_of(self.improve(trajectory, deadline, seed))

    def find(self, deadline: float, seed: int, max_attempts: float = math.inf) -> Trajectory | None:
        """Try the two searches in turn, until one of them wins."""
        attempt = 0
        trajectory = None
        while trajectory is None and attempt < max_attempts and time.monotonic() < deadline:
            attempt_seed = seed * 1000 + attempt
            if self._beam is not None:
                temperature = _BEAM_TEMPERATURES[attempt % len(_BEAM_TEMPERATURES)]
                trajectory = self._beam.find(attempt_seed, seconds=_time_to(deadline) / 3, temperature=temperature)
            if trajectory is None:
                hold = _FRAME_SKIPS[attempt % len(_FRAME_SKIPS)]
                steps = _STEPS_PER_ATTEMPT * (attempt + 1)
                trajectory = self._explorer.find(attempt_seed, steps=steps, seconds=_time_to(deadline), hold=hold)
            attempt += 1
        return trajectory

    def improve(self, trajectory: Trajectory, deadline: float, seed: int) -> Trajectory:
        """Let a wide beam try to be quicker, and then shorten the better solution for as long as that pays."""
        if self._beam is not None:
            steps = _WIDE_BEAM_WIDTH * trajectory.length / _POLICY_FRAME_SKIP
            seconds = _time_to(deadline) * _WIDE_BEAM_TIME_SHARE
            beam = self._make_beam(_WIDE_BEAM_WIDTH)
            other = beam.find(seed, steps=steps, seconds=seconds, temperature=_BEAM_TEMPERATURES[0])
            if other is not None and other.length < trajectory.length:
                trajectory = other
        for round_seed in itertools.count(seed):
            length = trajectory.length
            seconds = _time_to(deadline)
            trajectory = self._explorer.shorten(trajectory, round_seed, steps=_SHORTENING_STEPS, seconds=seconds)
            if trajectory.length > (1 - _MIN_GAIN) * length:
                break
        return trajectory

    def solution_of(self, trajectory: Trajectory) -> Solution:
        inputs = inputs_of(trajectory)
        return Solution(inputs, next(replay_levels([replace(self._level, inputs=inputs)])))


def _time_to(deadline: float) -> float:
    return deadline - time.monotonic()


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
        solution = _maximize_score(search, level, deadline, seed, uses_policy)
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


def _maximize_score(
    search: _RouteSearch, level: Level, deadline: float, seed: int, uses_policy: bool
) -> Solution | None:
    """Win along the level's own route and along tours through its gold, and improve the win with the best score.

    After a tour has failed, the one through the cheaper half of its gold is tried, and later that tour again.
    """
    trajectory = search.find(deadline, seed)
    if trajectory is None:
        return None
    best = search.solution_of(trajectory)
    tour_deadline = time.monotonic() + _TOUR_TIME_SHARE * _time_to(deadline)
    tours = GoldTours(level)
    waiting = sorted({tours.profitable_pieces(pace) for pace in _PACES})
    attempts: Counter[int] = Counter()  # by the number of pieces
    while waiting and time.monotonic() < tour_deadline:
        pieces = waiting.pop(0)
        if pieces == 0 or (attempts[pieces] and pieces <= best.result.gold):
            continue
        tour_search = _RouteSearch(level, uses_policy, tours.through_cheapest(pieces), pieces)
        found = tour_search.find(tour_deadline, seed + attempts[pieces], max_attempts=1)
        attempts[pieces] += 1
        if found is None:
            easier = [] if attempts[pieces // 2] else [pieces // 2]
            waiting = [*easier, *waiting, pieces]
            continue
        solution = tour_search.solution_of(found)
        if _score_of(solution) > _score_of(best):
            best, search, trajectory = solution, tour_search, found
    improved = search.solution_of(search.improve(trajectory, deadline, seed))
    return max(best, improved, key=_score_of)  # the shorter one may miss gold that the other took by chance


def _score_of(solution: Solution) -> float:
    assert solution.result.score is not None
    return solution.result.score


def inputs_of(solution: Trajectory) -> bytes:
    """Return a solution as one input byte for each frame."""
    moves = solution.actions[:, 0].repeat(solution.hold)[: solution.length]
    return bytes(INPUT_OF_MOVE[move] for move in moves)
