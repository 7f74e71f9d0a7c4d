"""The Markov decision process of a problem: all its states, and each use as a product of transitions.

A Chaos Orb, for example, has P = P_remove @ P_add, and an Orb of Alchemy has P = P_clear @ P_add^4.
"""

import functools
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from playmill.games.poe2.crafting.catalog import EITHER, NORMAL, PREFIX, RARE, SIDES, SUFFIX, Modifier
from playmill.games.poe2.crafting.goal import Clause
from playmill.games.poe2.crafting.uses import ESSENCE, START_OVER, Use
from playmill.games.poe2.solver.problem import MarkedModifier, Problem
from playmill.games.poe2.solver.sides import SideSpace, too_large_error
from playmill.games.poe2.solver.transitions import KroneckerTerm, Shape, Transition
from playmill.kit.typing import Float64Array, Int64Array

MAX_STATES = 1_000_000

# A policy is an array with an action's index for each state. It has this where the goal is met or out of reach.
NO_ACTION = -1

# The state of a Normal ring, in a problem whose `min_rarity` is Normal.
NEW_BASE_STATE = 0


class RarityBlock(NamedTuple):
    """The states of one rarity: every pair of a prefix state and a suffix state."""

    sides: tuple[SideSpace, SideSpace]
    states: slice  # within all the states of the MDP

    @property
    def shape(self) -> Shape:
        return len(self.sides[PREFIX]), len(self.sides[SUFFIX])


class MdpAction(NamedTuple):
    """A use on the rings of one rarity."""

    use: Use
    cost: float  # the price, plus the problem's `restart_cost` if the action ends the problem
    source: slice  # the states that it is used in
    target: slice  # the states that it leads to
    transitions: tuple[Transition, ...]  # in order; none if the action ends the problem by starting over

    def matrix_factors(self, states: Int64Array) -> list[csr_array]:
        """Return matrices whose product is the rows of this action's transition matrix for `states`.

        The product would be far denser than its factors. Between two factors, only the states that can be reached
        are kept, and are numbered from 0. The columns of the last factor count from the start of `target`.
        """
        factors = []
        rows = states - self.source.start
        for position, transition in enumerate(self.transitions, start=1):
            matrix = transition.rows(rows)
            if position < len(self.transitions):
                is_reached = np.zeros(matrix.shape[1], np.bool_)
                is_reached[matrix.indices] = True
                rows = np.flatnonzero(is_reached)
                new_columns = np.cumsum(is_reached, dtype=np.int32) - 1
                shape = (matrix.shape[0], len(rows))
                matrix = csr_array((matrix.data, new_columns[matrix.indices], matrix.indptr), shape)
            factors.append(matrix)
        return factors


class CraftingMdp:
    """The states and actions of a problem. `SideSpace` explains `coarse`."""

    def __init__(self, problem: Problem, coarse: bool = False) -> None:
        self.problem = problem
        self.blocks: dict[int, RarityBlock] = {}  # by rarity
        self.num_states = 0
        for rarity in range(problem.min_rarity, RARE + 1):
            prefixes, suffixes = (SideSpace(problem, rarity, side, coarse) for side in SIDES)
            start = self.num_states
            self.num_states += len(prefixes) * len(suffixes)
            self.blocks[rarity] = RarityBlock((prefixes, suffixes), slice(start, self.num_states))
        if self.num_states > MAX_STATES:
            raise too_large_error(problem, f"it has {self.num_states:,} states, and the limit is {MAX_STATES:,}")

        self._transition_cache: dict[object, Transition] = {}
        self.actions = [
            self._make_action(use, rarity)
            for use in problem.uses
            for rarity in use.rarities
            if self._has_action(use, rarity)
        ]
        # Many actions end in the same transitions. A Chaos Orb ends as an Exalted Orb does, whatever its omen.
        self._shared_tails = {
            action.transitions[start:] for action in self.actions for start in range(1, len(action.transitions))
        }

    def state_index(self, rarity: int, modifiers: Sequence[MarkedModifier]) -> int:
        """Return the state of a ring of this rarity with these modifiers."""
        block = self.blocks[rarity]
        prefix_state, suffix_state = (side.state_index(modifiers) for side in block.sides)
        return int(block.states.start + prefix_state * block.shape[SUFFIX] + suffix_state)

    def states_in(self, coarse: "CraftingMdp") -> Int64Array:
        """Return, for each state, the state that contains it in a coarse MDP of the same problem."""
        states = []
        for rarity, block in self.blocks.items():
            coarse_block = coarse.blocks[rarity]
            prefix_states, suffix_states = (
                side.conversion_matrix(coarse_side).indices
                for side, coarse_side in zip(block.sides, coarse_block.sides, strict=True)
            )
            table = np.add.outer(prefix_states * coarse_block.shape[SUFFIX], suffix_states)
            states.append(coarse_block.states.start + table.ravel())
        return np.concatenate(states)

    def count(self, predicate: Callable[[MarkedModifier], bool]) -> NDArray[np.int8]:
        """Return how many of each state's modifiers satisfy `predicate`, which must be constant on each class."""
        tables = (np.add.outer(*(side.count(predicate) for side in block.sides)) for block in self.blocks.values())
        return np.concatenate([table.ravel() for table in tables])

    def count_matches(self, clause: Clause) -> NDArray[np.int8]:
        """Return how many of each state's modifiers count towards `clause`."""
        return self.count(lambda marked: clause.matches(marked.modifier))

    @functools.cached_property
    def num_missing(self) -> NDArray[np.int8]:
        """How many modifiers each state lacks, summed over the clauses. The goal states have 0."""
        by_clause = [np.maximum(clause.needed - self.count_matches(clause), 0) for clause in self.problem.task.goal]
        return functools.reduce(np.add, by_clause)

    @property
    def action_costs(self) -> Float64Array:
        return np.array([action.cost for action in self.actions])

    def expected_next_values(
        self, values: Float64Array, action_indices: Sequence[int], if_impossible: float
    ) -> Iterator[tuple[int, Float64Array]]:
        """Yield (a, P_a @ values) for each action a in `action_indices`, over the states of the action's `source`.

        An entry is `if_impossible` where the action is illegal, and 0 if the action ends the problem.
        """
        tail_values: dict[tuple[Transition, ...], Float64Array] = {}
        for index in action_indices:
            action = self.actions[index]
            if not action.transitions:
                yield index, np.zeros(action.source.stop - action.source.start)
                continue
            expected = values[action.target]
            for start in reversed(range(len(action.transitions))):
                tail = action.transitions[start:]
                if tail in tail_values:
                    expected = tail_values[tail]
                else:
                    expected = tail[0].expected_values(expected, if_impossible)
                if tail in self._shared_tails:
                    tail_values[tail] = expected
            yield index, expected

    def _has_action(self, use: Use, rarity: int) -> bool:
        replaces_equal_base = use.effect == START_OVER and rarity == NORMAL and self.problem.restart_cost is None
        return rarity in self.blocks and not replaces_equal_base

    def _make_action(self, use: Use, rarity: int) -> MdpAction:
        price = use.price(self.problem.task.prices)
        assert price is not None
        source = self.blocks[rarity].states
        if use.effect == START_OVER and self.problem.restart_cost is not None:
            return MdpAction(use, price + self.problem.restart_cost, source, slice(0, 0), ())

        new_rarity = use.rarity_after(rarity)
        if use.effect == ESSENCE:
            transitions = [self._essence(use, rarity)]
        else:
            transitions = [self._removal(rarity, use.remove_side)] * use.num_removed
            if new_rarity != rarity:
                transitions.append(self._rarity_change(rarity, new_rarity, use.clears or use.effect == START_OVER))
            transitions += [self._addition(new_rarity, use.add_side, use.min_modifier_level)] * use.num_added
        return MdpAction(use, price, source, self.blocks[new_rarity].states, tuple(transitions))

    def _removal(self, rarity: int, side: int) -> Transition:
        key = ("removal", rarity, side)
        if key not in self._transition_cache:
            matrices = [space.removal_matrix for space in self.blocks[rarity].sides]
            self._transition_cache[key] = self._change_of_one_side(rarity, side, matrices)
        return self._transition_cache[key]

    def _addition(self, rarity: int, side: int, min_modifier_level: int) -> Transition:
        key = ("addition", rarity, side, min_modifier_level)
        if key not in self._transition_cache:
            matrices = [space.addition_matrix(min_modifier_level) for space in self.blocks[rarity].sides]
            self._transition_cache[key] = self._change_of_one_side(rarity, side, matrices)
        return self._transition_cache[key]

    def _change_of_one_side(self, rarity: int, side: int, matrices: Sequence[csr_array]) -> Transition:
        """Return the transition that applies `matrices[side]`, or one of the two by weight if `side` is `EITHER`."""
        terms = [KroneckerTerm(matrices[PREFIX], None), KroneckerTerm(None, matrices[SUFFIX])]
        if side != EITHER:
            terms = [terms[side]]
        shape = self.blocks[rarity].shape
        return Transition(shape, shape, [terms])

    def _rarity_change(self, rarity: int, new_rarity: int, clears: bool) -> Transition:
        source = self.blocks[rarity]
        target = self.blocks[new_rarity]
        matrix_of = SideSpace.clearing_matrix if clears else SideSpace.conversion_matrix
        return Transition(source.shape, target.shape, [[KroneckerTerm(*map(matrix_of, source.sides, target.sides))]])

    def _essence(self, use: Use, rarity: int) -> Transition:
        """Return the transition of an essence, with a term for each side that it may remove a modifier from.

        Where the side of the essence's modifier is full, only the term that removes from that side has any weight.
        """
        source = self.blocks[rarity]
        target = self.blocks[RARE]
        filters = [space.essence_filter(use.essence_modifiers) for space in source.sides]

        def term(modifier: Modifier, removal_side: int | None) -> KroneckerTerm:
            matrices = []
            for side in SIDES:
                matrix = filters[side]
                if side == removal_side:
                    matrix = matrix @ source.sides[side].removal_matrix
                matrices.append(matrix @ source.sides[side].essence_matrix(target.sides[side], modifier))
            return KroneckerTerm(*matrices)

        removal_sides = [side for side in SIDES if use.remove_side in (side, EITHER)] if use.num_removed else [None]
        alternatives = [[term(modifier, side) for side in removal_sides] for modifier in use.essence_modifiers]
        return Transition(source.shape, target.shape, alternatives)


def costs_by_state(action_costs: Float64Array, policy: Int64Array) -> Float64Array:
    """Return the cost of the action that `policy` takes in each state, or 0 where it has `NO_ACTION`."""
    return np.append(action_costs, 0.0)[policy]  # NO_ACTION indexes the appended entry
