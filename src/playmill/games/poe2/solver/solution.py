"""A solved problem, which is kept on disk, and what it says about one ring."""

import functools
import hashlib
import logging
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np

from playmill import InputError
from playmill.games.poe2.crafting.goal import describe
from playmill.games.poe2.crafting.uses import NEW_BASE, START_OVER
from playmill.games.poe2.solver.markov_chain import NO_MOVE, Chain, matrices_of
from playmill.games.poe2.solver.mdp import Model, Move
from playmill.games.poe2.solver.policy_iteration import solve
from playmill.games.poe2.solver.problem import Problem, left_out
from playmill.kit.cache import cached_bytes
from playmill.kit.typing import Float64Array, Int64Array

FRESH = 0  # the Normal ring, in a problem without oddities


_log = logging.getLogger("playmill")


class Option(NamedTuple):
    """One use on one ring. The last four are chances."""

    use: tuple[str, ...]
    price: float
    expected_cost: float  # to finish, with this use and the best ones after it
    finishes: float = 0.0
    gains: float = 0.0  # a modifier that the goal needs, finishing included
    loses: float = 0.0
    spoils: float = 0.0  # that it is then best to start over


class Plan:
    """It is solved when its costs or its strategy are first asked for."""

    def __init__(self, problem: Problem) -> None:
        self.problem, self.model = problem, Model(problem)

    @functools.cached_property
    def _solution(self) -> bytes:
        def solve_now() -> bytes:
            _log.info(f"Solving {self.model.size:,} kinds of ring exactly. The solution is kept for next time.")
            solution = solve(self.model)
            return solution.costs.tobytes() + solution.strategy.astype(np.int16).tobytes()

        return self.keep(".solution", solve_now)

    @functools.cached_property
    def costs(self) -> Float64Array:
        return np.frombuffer(self._solution, np.float64, self.model.size)

    @functools.cached_property
    def strategy(self) -> Int64Array:
        return np.frombuffer(self._solution, np.int16, self.model.size, self.costs.nbytes).astype(np.int64)

    def sure_cost(self) -> float:
        """From a Normal ring."""
        if self.is_hopeless(FRESH):
            raise InputError(
                f"No strategy is sure to reach '{describe(self.problem.task.goal)}' with the priced items, if it "
                f"leaves out {left_out(self.problem)}. Give a base price, or price more items."
            )
        return float(self.costs[FRESH])

    def keep(self, suffix: str, work_out: Callable[[], bytes]) -> bytes:
        return cached_bytes(f"poe2 {suffix} {_key(self.problem)}", work_out)

    @functools.cached_property
    def chain(self) -> Chain:
        return Chain(self.model, self.strategy)

    def options(self, ring: int) -> list[Option]:
        """Every use that is allowed and leaves the ring sure to be finished, best first."""
        numbers = [
            number for number, move in enumerate(self.model.moves) if move.source.start <= ring < move.source.stop
        ]
        numbers.sort(key=lambda number: number != self.strategy[ring])  # free uses tie with it, but may go nowhere
        options = [option for number in numbers if (option := self._option(self.model.moves[number], ring))]
        return options[:1] + sorted(options[1:], key=lambda option: option.expected_cost)

    def _option(self, move: Move, ring: int) -> Option | None:
        names, now = move.use.names, self.model.missing[ring]
        if not move.draws:
            has_any = now < sum(clause.needed for clause in self.problem.task.goal)
            return Option(names, self.problem.task.prices[NEW_BASE], move.price, loses=float(has_any))
        chances = functools.reduce(lambda left, right: left @ right, matrices_of(move, np.array([ring])))
        rings = move.target.start + chances.indices
        if chances.data.sum() < 1 - 1e-9 or np.isinf(self.costs[rings]).any():
            return None
        after = self.model.missing[rings]
        restarts = [number for number, each in enumerate(self.model.moves) if each.use.effect == START_OVER]
        events = (after == 0, after < now, after > now, np.isin(self.strategy[rings], restarts))
        odds = (1.0 if event.all() else float(chances.data[event].sum()) for event in events)
        return Option(names, move.price, move.price + float((chances.data * self.costs[rings]).sum()), *odds)

    def is_hopeless(self, ring: int) -> bool:
        """Whether no strategy is sure to finish."""
        return bool(self.strategy[ring] == NO_MOVE and self.model.missing[ring] > 0)


def _key(problem: Problem) -> str:
    task = problem.task
    facts = (
        [(each.group, each.side, each.tier, each.level, each.weight) for each in task.catalog.modifiers],
        [
            (use.names, use.price(task.prices), [(each.group, each.side, each.tier) for each in use.gives])
            for use in problem.uses
        ],
        [(each.modifier.group, each.modifier.side, each.modifier.tier, *each[1:]) for each in problem.oddities],
        (task.goal, task.base.rare_slots, task.item_level, problem.lowest_rarity, problem.fresh_cost),
    )
    return hashlib.sha256(_source_digest() + repr(facts).encode()).hexdigest()


@functools.cache
def _source_digest() -> bytes:
    sources = sorted(Path(__file__).parents[1].rglob("*.py"))
    return hashlib.sha256(b"".join(source.read_bytes() for source in sources)).digest()
