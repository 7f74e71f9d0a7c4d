"""The optimal policy of a problem, cached on disk, and the ranking of the uses for one ring."""

import functools
import hashlib
import logging
import operator
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np

from playmill import InputError
from playmill.games.poe2.crafting.goal import describe_goal
from playmill.games.poe2.crafting.uses import NEW_BASE, START_OVER
from playmill.games.poe2.solver.markov_chain import MarkovChain
from playmill.games.poe2.solver.mdp import NEW_BASE_STATE, NO_ACTION, CraftingMdp, MdpAction
from playmill.games.poe2.solver.policy_iteration import find_optimal_policy
from playmill.games.poe2.solver.problem import Problem, describe_left_out
from playmill.kit.cache import cached_bytes
from playmill.kit.typing import BoolArray, Float64Array, Int64Array

_PROB_TOLERANCE = 1e-9

_log = logging.getLogger("playmill")


class RankedUse(NamedTuple):
    """One crafting action (a currency with its omens) on one ring, with its cost and its outcomes' probabilities."""

    use: tuple[str, ...]
    """The currency, and then its omens."""
    price: float
    """The total price of the currency and its omens, in exalted orbs."""
    expected_cost: float
    """The expected cost of finishing the ring with this action and optimal play afterwards."""
    finishes: float = 0.0
    """The probability that the ring then meets the goal."""
    gains: float = 0.0
    """The probability that the ring gains a modifier that the goal needs, which includes finishing."""
    loses: float = 0.0
    """The probability that the ring loses a modifier that the goal needs."""
    spoils: float = 0.0
    """The probability that it is then best to start over."""


class ExactSolution:
    """The solution of a problem. It is computed, or read from the cache, when `values` or `policy` is first used."""

    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        self.mdp = CraftingMdp(problem)

    @functools.cached_property
    def values(self) -> Float64Array:
        """The least expected cost of finishing from each state. It is infinite where no policy is sure to finish."""
        return np.frombuffer(self._serialized, np.float64, self.mdp.num_states)

    @functools.cached_property
    def policy(self) -> Int64Array:
        """The index of the best action in each state, or `NO_ACTION`."""
        return np.frombuffer(self._serialized, np.int16, self.mdp.num_states, self.values.nbytes).astype(np.int64)

    @functools.cached_property
    def chain(self) -> MarkovChain:
        """The Markov chain of the optimal policy."""
        return MarkovChain(self.mdp, self.policy)

    @functools.cached_property
    def _serialized(self) -> bytes:
        """The values as float64, followed by the policy as int16."""

        def solve() -> bytes:
            _log.info(f"Solving {self.mdp.num_states:,} kinds of ring exactly. The solution is cached for next time.")
            policy, values = find_optimal_policy(self.mdp)
            return values.tobytes() + policy.astype(np.int16).tobytes()

        return self.cached("solution", solve)

    def cached(self, name: str, compute: Callable[[], bytes]) -> bytes:
        """Return what `compute` gives for this problem, from the disk cache if it is there under `name`."""
        return cached_bytes(f"poe2 {name} {_cache_key(self.problem)}", compute)

    def new_base_cost(self) -> float:
        """Return the least expected cost of finishing a Normal ring. Raise `InputError` if it is infinite."""
        if self.is_dead_end(NEW_BASE_STATE):
            raise InputError(
                f"No strategy is sure to reach '{describe_goal(self.problem.task.goal)}' with the priced items, if it "
                f"leaves out {describe_left_out(self.problem)}. Give a base price, or price more items."
            )
        return float(self.values[NEW_BASE_STATE])

    def is_dead_end(self, state: int) -> bool:
        """Return whether no policy is sure to reach the goal from `state`."""
        return bool(self.policy[state] == NO_ACTION and self.mdp.num_missing[state] > 0)

    def rank_uses(self, state: int) -> list[RankedUse]:
        """Return every use that is legal in `state` and risks no dead end, best first."""
        best = []
        others = []
        for index, action in enumerate(self.mdp.actions):
            if not action.source.start <= state < action.source.stop:
                continue
            ranked = self._rank(action, state)
            if ranked is None:
                continue
            # The policy's action goes first even in a tie, since a free use can tie with it and make no progress.
            if index == self.policy[state]:
                best.append(ranked)
            else:
                others.append(ranked)
        return best + sorted(others, key=lambda ranked: ranked.expected_cost)

    def _rank(self, action: MdpAction, state: int) -> RankedUse | None:
        """Return one action's costs and probabilities, or None if it is illegal in `state` or risks a dead end."""
        task = self.problem.task
        missing_before = self.mdp.num_missing[state]
        if not action.transitions:  # it starts over, and the ring in hand is lost
            has_progress = missing_before < sum(clause.needed for clause in task.goal)
            return RankedUse(action.use.names, task.prices[NEW_BASE], action.cost, loses=float(has_progress))

        row = functools.reduce(operator.matmul, action.matrix_factors(np.array([state])))
        probs = row.data
        next_states = action.target.start + row.indices
        if probs.sum() < 1 - _PROB_TOLERANCE or np.isinf(self.values[next_states]).any():
            return None

        def probability(event: BoolArray) -> float:
            return 1.0 if event.all() else float(probs[event].sum())

        missing_after = self.mdp.num_missing[next_states]
        restarts = [index for index, other in enumerate(self.mdp.actions) if other.use.effect == START_OVER]
        return RankedUse(
            use=action.use.names,
            price=action.cost,
            expected_cost=action.cost + float((probs * self.values[next_states]).sum()),
            finishes=probability(missing_after == 0),
            gains=probability(missing_after < missing_before),
            loses=probability(missing_after > missing_before),
            spoils=probability(np.isin(self.policy[next_states], restarts)),
        )


def _cache_key(problem: Problem) -> str:
    """Return a hash of everything that the solution depends on, including the solver's source code."""
    task = problem.task
    modifiers = [(each.group, each.side, each.tier, each.level, each.weight) for each in task.catalog.modifiers]
    uses = [
        (use.names, use.price(task.prices), [(each.group, each.side, each.tier) for each in use.essence_modifiers])
        for use in problem.uses
    ]
    extras = [
        (modifier.group, modifier.side, modifier.tier, crafted, fractured)
        for modifier, crafted, fractured in problem.extra_modifiers
    ]
    settings = (task.goal, task.base.rare_slots, task.item_level, problem.min_rarity, problem.restart_cost)
    return hashlib.sha256(_source_digest() + repr((modifiers, uses, extras, settings)).encode()).hexdigest()


@functools.cache
def _source_digest() -> bytes:
    """Return a hash of the packages whose code decides what is cached."""
    game_folder = Path(__file__).parents[1]
    paths = sorted(
        path for package in ("crafting", "solver", "advisor") for path in (game_folder / package).glob("*.py")
    )
    return hashlib.sha256(b"".join(path.read_bytes() for path in paths)).digest()
