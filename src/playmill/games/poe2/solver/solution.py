"""The optimal policy of a problem, cached on disk with all that advice needs of it."""

import dataclasses
import functools
import hashlib
import logging
import operator
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from playmill import InputError
from playmill.games.poe2.crafting.catalog import RARE
from playmill.games.poe2.crafting.goal import describe_goal
from playmill.games.poe2.crafting.modifier import LORDS, Modifier
from playmill.games.poe2.crafting.uses import START_OVER
from playmill.games.poe2.solver.cost_distribution import (
    NUM_EPISODES,
    SamplingTable,
    build_sampling_table,
    sample_costs,
)
from playmill.games.poe2.solver.lumping import Lumping
from playmill.games.poe2.solver.markov_chain import MarkovChain
from playmill.games.poe2.solver.mdp import NEW_BASE_STATE, NO_ACTION, CraftingMdp, costs_by_state
from playmill.games.poe2.solver.policy_iteration import (
    FINE_TOLERANCE,
    ROUGH_TOLERANCE,
    ValuedPolicy,
    find_optimal_policy,
    states_that_can_finish,
)
from playmill.games.poe2.solver.problem import COARSEST, Problem
from playmill.games.poe2.solver.states import NOT_FOUND, StateIndex
from playmill.kit.cache import cached_arrays, cached_bytes
from playmill.kit.typing import BoolArray, Float64Array, Int64Array

_log = logging.getLogger("playmill")


class Solution:
    """The solution of a problem, which is computed or read from the cache.

    Attributes:
        values: The least expected cost of finishing from each state. It is infinite where no policy is sure to finish.
        policy: The index of the best of the MDP's actions in each state, or `NO_ACTION`.
        best_uses: That action's index among the problem's uses, or `NO_ACTION`.
        num_missing: How many parts of the goal each state lacks.
        can_finish: Whether each state has any chance of reaching the goal without starting over.
        cleared_outcomes: The states that an Orb of Alchemy leads to, and their probabilities.
    """

    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        arrays = iter(cached_arrays(f"poe2 solution {cache_key(problem)}", self._solve))
        self.values: Float64Array = next(arrays).view(np.float64)
        self.policy: NDArray[np.int16] = next(arrays).view(np.int16)
        self.best_uses: NDArray[np.int16] = next(arrays).view(np.int16)
        self.num_missing: NDArray[np.int8] = next(arrays).view(np.int8)
        self.can_finish: BoolArray = next(arrays).view(np.bool_)
        self.cleared_outcomes = (next(arrays).view(np.int64), next(arrays).view(np.float64))
        self._sampling_table = SamplingTable(*(next(arrays).view(kind) for kind in (np.int64, float, float, np.int64)))
        self._block_starts = dict(zip(self._rarities, next(arrays).view(np.int64).tolist(), strict=True))
        self._indices = {
            rarity: StateIndex(*(next(arrays).view(np.int64) for _ in StateIndex._fields)) for rarity in self._rarities
        }
        self.lumping = functools.cache(functools.partial(Lumping, problem))

    @functools.cached_property
    def mdp(self) -> CraftingMdp:
        return CraftingMdp(self.problem)

    def find_states(self, rarity: int, hashes: Int64Array, met_totals: Int64Array) -> Int64Array:
        """Return the states of some multisets of `lumping(rarity)`, or `NOT_FOUND`."""
        states = self._indices[rarity].find_states(hashes, met_totals)
        return np.where(states == NOT_FOUND, NOT_FOUND, states + self._block_starts[rarity])

    def cached(self, name: str, compute: Callable[[], bytes]) -> bytes:
        """Return what `compute` gives for this problem, from the disk cache if it is there under `name`."""
        return cached_bytes(f"poe2 {name} {cache_key(self.problem)}", compute)

    def new_base_cost(self) -> float:
        """Return the least expected cost of finishing a Normal item. Raise `InputError` if it is infinite."""
        if np.isinf(self.values[NEW_BASE_STATE]):
            raise InputError(
                f"No strategy is sure to reach '{describe_goal(self.problem.task.goal)}' with the priced items. "
                "Give a base price, or price more items."
            )
        return float(self.values[NEW_BASE_STATE])

    def starts_over(self, states: Int64Array) -> BoolArray:
        is_restart = np.array([use.effect == START_OVER for use in self.problem.uses] + [False])  # NO_ACTION is last
        return is_restart[self.best_uses[states]]

    def sample_costs(
        self, states: Int64Array, probs: Float64Array, new_bases: "Solution | None" = None
    ) -> Float64Array:
        """Return the total costs of many episodes, which start in `states` with the probabilities `probs`.

        If starting over ends this problem, such episodes go on under `new_bases`.
        """
        rng = np.random.default_rng(states[0])
        starts = rng.choice(states, NUM_EPISODES, p=probs / probs.sum())
        costs, last_states = sample_costs(self._sampling_table, self.values, starts, rng)
        if new_bases is not None and self.problem.restart_cost is not None:
            # Starting over was charged the mean cost of a new base. Replace that mean by a sample.
            restarted = (last_states >= 0) & self.starts_over(last_states)
            costs[restarted] += new_bases.sample_new_base_costs()[restarted] - new_bases.new_base_cost()
        return costs

    def sample_new_base_costs(self) -> Float64Array:
        return self.sample_costs(np.array([NEW_BASE_STATE]), np.ones(1))

    @property
    def _rarities(self) -> range:
        return range(self.problem.min_rarity, RARE + 1)

    def _solve(self) -> list[NDArray[Any]]:
        """Solve coarsely, and go on from there. Return the arrays in the order that `__init__` reads."""
        mdp = self.mdp
        _log.info(f"Solving {mdp.num_states:,} kinds of item. The solution is cached for next time.")
        coarse_mdp = CraftingMdp(dataclasses.replace(self.problem, resolution=COARSEST))
        coarse = find_optimal_policy(coarse_mdp, ROUGH_TOLERANCE)
        coarse_states = mdp.states_in(coarse_mdp)
        start = ValuedPolicy(coarse.policy[coarse_states], coarse.values[coarse_states])
        policy, values = find_optimal_policy(mdp, FINE_TOLERANCE if self.problem.is_exact else ROUGH_TOLERANCE, start)

        use_indices = np.array([*(self.problem.uses.index(action.use) for action in mdp.actions), NO_ACTION], np.int16)
        return [
            values,
            policy.astype(np.int16),
            use_indices[policy],
            mdp.num_missing.astype(np.int8),
            states_that_can_finish(coarse_mdp)[coarse_states],
            *_cleared_outcomes(mdp),
            *build_sampling_table(MarkovChain(mdp, policy), costs_by_state(mdp.action_costs, policy)),
            np.array([block.start for block in mdp.blocks.values()], np.int64),
            *(array for space in mdp.spaces.values() for array in space.index),
        ]


def _cleared_outcomes(mdp: CraftingMdp) -> tuple[Int64Array, Float64Array]:
    """Return the outcomes of an Orb of Alchemy, which are the same for every item, or none if it is no action."""
    for action in mdp.actions:
        if action.use.clears:
            row = functools.reduce(operator.matmul, mdp.matrix_factors(action, np.array([action.source.start])))
            return action.target.start + row.indices.astype(np.int64), row.data
    return np.zeros(0, np.int64), np.zeros(0)


def cache_key(problem: Problem, packages: Sequence[str] = ("crafting", "solver", "advisor")) -> str:
    """Return a hash of everything that the solution depends on, including the source code of `packages`."""
    task = problem.task

    def facts(modifier: Modifier) -> tuple[object, ...]:
        lords = [modifier.belongs_to(lord) for lord in LORDS]
        return modifier.type, modifier.tier, modifier.level, modifier.weight, modifier.ranges, modifier.element, lords

    modifiers = [facts(each) for each in task.catalog.all_modifiers]
    uses = [(use.names, task.price(use), [facts(each) for each in use.essence_modifiers]) for use in problem.uses]
    extras = [(facts(marked.modifier), marked[1:]) for marked in problem.extra_modifiers]
    # A set's order varies between runs, so the sets in a clause are sorted.
    goal = [
        [sorted(each) if isinstance(each, frozenset) else each for each in vars(clause).values()]
        for clause in task.goal
    ]
    settings = (
        goal,
        task.base.rare_slots,
        task.item_level,
        problem.resolution,
        problem.min_rarity,
        problem.restart_cost,
    )
    return hashlib.sha256(_source_digest(packages) + repr((modifiers, uses, extras, settings)).encode()).hexdigest()


@functools.cache
def _source_digest(packages: Sequence[str]) -> bytes:
    game_folder = Path(__file__).parents[1]
    paths = sorted(path for package in packages for path in (game_folder / package).glob("*.py"))
    return hashlib.sha256(b"".join(path.read_bytes() for path in paths)).digest()
