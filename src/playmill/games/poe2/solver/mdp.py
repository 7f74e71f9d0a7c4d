"""The Markov decision process of a problem: all its states, and each use as a product of transitions.

A Chaos Orb, for example, has P = P_remove @ P_add, and an Orb of Alchemy has P = P_clear @ P_add^4.
"""

import functools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from playmill.games.poe2.crafting.catalog import NORMAL, RARE
from playmill.games.poe2.crafting.uses import REVEAL, START_OVER, Use
from playmill.games.poe2.solver.changes import Change, ChangeMatrices, changes_of
from playmill.games.poe2.solver.lumping import Lumping
from playmill.games.poe2.solver.problem import Problem, TooLargeError
from playmill.games.poe2.solver.states import StateSpace, all_multisets
from playmill.kit.typing import Float64Array, Int64Array

MAX_STATES = 1_500_000

# A policy is an array with an action's index for each state. It has this where the goal is met or out of reach.
NO_ACTION = -1

# The state of a Normal item, in a problem whose `min_rarity` is Normal.
NEW_BASE_STATE = 0


class MdpAction(NamedTuple):
    """A use on the items of one rarity."""

    use: Use
    cost: float  # the price, plus the problem's `restart_cost` if the action ends the problem
    source: slice  # the states that it is used in
    target: slice  # the states that it leads to
    changes: tuple[Change, ...]  # none if the action ends the problem by starting over


class CraftingMdp:
    """The states and actions of a problem. It raises `TooLargeError` if there are more than `max_states`."""

    def __init__(self, problem: Problem, max_states: int = MAX_STATES) -> None:
        self.problem = problem
        self.spaces: dict[int, StateSpace] = {}  # by rarity
        for rarity in range(RARE, problem.min_rarity - 1, -1):
            lumping = Lumping(problem, rarity)
            self.spaces = {rarity: StateSpace(lumping, all_multisets(lumping, max_states)), **self.spaces}
        self.blocks: dict[int, slice] = {}  # the states of each rarity
        self.num_states = 0
        for rarity, space in self.spaces.items():
            self.blocks[rarity] = slice(self.num_states, self.num_states + len(space))
            self.num_states += len(space)
        if self.num_states > max_states:
            raise TooLargeError(f"it has more than {max_states:,} states")

        self._matrices = ChangeMatrices(self.spaces)
        self._impossible_rows: dict[Change, Int64Array] = {}
        self.actions = [
            self._make_action(use, rarity)
            for use in problem.uses
            for rarity in use.rarities
            if self._has_action(use, rarity)
        ]
        # Many actions end in the same changes. A Chaos Orb ends as an Exalted Orb does, whatever its omen.
        self._shared_tails = {
            action.changes[start:] for action in self.actions for start in range(1, len(action.changes))
        }

    def states_in(self, coarse: "CraftingMdp") -> Int64Array:
        """Return, for each state, the state that contains it in an MDP of the same problem at a lower resolution."""
        return np.concatenate(
            [
                coarse.blocks[rarity].start
                + space.states_in(coarse.spaces[rarity].lumping, coarse.spaces[rarity].index)
                for rarity, space in self.spaces.items()
            ]
        )

    @functools.cached_property
    def num_missing(self) -> Int64Array:
        """How many parts of the goal each state lacks. The goal states have 0."""
        return np.concatenate([space.num_missing for space in self.spaces.values()])

    @property
    def action_costs(self) -> Float64Array:
        return np.array([action.cost for action in self.actions])

    def choose_offers_by(self, values: Float64Array) -> None:
        """Make every reveal take the offer that leads to the state of the lowest value, until this is called again."""
        self._matrices.choose_offers_by(values[self.blocks[RARE]].copy())

    def matrix_factors(self, action: MdpAction, states: Int64Array) -> list[csr_array]:
        """Return matrices whose product is the rows of an action's transition matrix for `states`.

        The product would be far denser than its factors. Between two factors, only the states that can be reached
        are kept, and are numbered from 0. The columns of the last factor count from the start of the action's target.
        """
        factors = []
        rows = states - action.source.start
        for position, change in enumerate(action.changes, start=1):
            matrix = self._matrices.matrix(change)[rows]
            if position < len(action.changes):
                is_reached = np.zeros(matrix.shape[1], np.bool_)
                is_reached[matrix.indices] = True
                rows = np.flatnonzero(is_reached)
                new_columns = np.cumsum(is_reached, dtype=np.int32) - 1
                shape = (matrix.shape[0], len(rows))
                matrix = csr_array((matrix.data, new_columns[matrix.indices], matrix.indptr), shape)
            factors.append(matrix)
        return factors

    def expected_next_values(
        self, values: Float64Array, action_indices: Sequence[int]
    ) -> Iterator[tuple[int, Float64Array]]:
        """Yield (a, P_a @ values) for each action a in `action_indices`, over the states of the action's `source`.

        An entry is infinite where the action is illegal, and 0 if the action ends the problem.
        """
        tail_values: dict[tuple[Change, ...], Float64Array] = {}
        for index in action_indices:
            action = self.actions[index]
            if not action.changes:
                yield index, np.zeros(action.source.stop - action.source.start)
                continue
            expected = values[action.target]
            for start in reversed(range(len(action.changes))):
                tail = action.changes[start:]
                expected = tail_values[tail] if tail in tail_values else self.expected_values(tail[0], expected)
                if tail in self._shared_tails:
                    tail_values[tail] = expected
            yield index, expected

    def expected_values(self, change: Change, values: Float64Array) -> Float64Array:
        """Return P @ values for one change, which is infinite where the change cannot happen."""
        matrix = self._matrices.matrix(change)
        if change not in self._impossible_rows:
            self._impossible_rows[change] = np.flatnonzero(np.diff(matrix.indptr) == 0)
        expected: Float64Array = matrix @ values
        expected[self._impossible_rows[change]] = np.inf
        return expected

    def _has_action(self, use: Use, rarity: int) -> bool:
        replaces_equal_base = use.effect == START_OVER and rarity == NORMAL and self.problem.restart_cost is None
        return rarity in self.spaces and use.effect != REVEAL and not replaces_equal_base

    def _make_action(self, use: Use, rarity: int) -> MdpAction:
        price = self.problem.task.price(use)
        assert price is not None
        if use.effect == START_OVER and self.problem.restart_cost is not None:
            return MdpAction(use, price + self.problem.restart_cost, self.blocks[rarity], slice(0, 0), ())
        target = self.blocks[use.rarity_after(rarity)]
        return MdpAction(use, price, self.blocks[rarity], target, changes_of(use, rarity))


def costs_by_state(action_costs: Float64Array, policy: Int64Array) -> Float64Array:
    """Return the cost of the action that `policy` takes in each state, or 0 where it has `NO_ACTION`."""
    return np.append(action_costs, 0.0)[policy]  # NO_ACTION indexes the appended entry
