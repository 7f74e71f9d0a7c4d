"""The lumped states of one side of a ring, its prefixes or its suffixes, and the matrices between those states.

Groups that neither the goal nor any orb's weights can tell apart form a *family*. Modifiers of one family that match
the same clauses and have the same marks form a *class*. A side's state is the sorted tuple of its modifiers' classes,
so it records how many groups of each family are taken, but not which ones.

A matrix has a row for each state before a change and a column for each state after it. Its entries are weights, which
`transitions` normalises over both sides together. A row is empty where the change is impossible.
"""

import functools
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from playmill import InputError
from playmill.games.poe2.crafting.catalog import MAGIC, RARE, Modifier
from playmill.games.poe2.crafting.goal import describe_goal
from playmill.games.poe2.solver.problem import MarkedModifier, Problem, is_rare_essence
from playmill.kit.typing import Float64Array, Int64Array

MAX_SIDE_STATES = 50_000
NO_CLASS = -1

SideState = tuple[int, ...]  # indices of classes, sorted


class ModifierClass(NamedTuple):
    """Everything about a modifier that affects the cost of crafting."""

    families: tuple[int, ...]  # the family of each group that it blocks
    matches: tuple[bool, ...]  # by clause
    crafted: bool
    fractured: bool


def too_large_error(problem: Problem, size: str) -> InputError:
    """Return the error for a problem with too many states. `size` says how many it has."""
    return InputError(
        f"The goal '{describe_goal(problem.task.goal)}' is too large for the exact solver: {size}. "
        "Name fewer groups, or join clauses, as in '2 resistances t3' for two clauses of one resistance each."
    )


class SideSpace:
    """The state space of one side of the rings of one rarity.

    A `coarse` space also puts groups whose weights differ into one family. It allows the same changes with far fewer
    states, but its probabilities are only approximate.
    """

    def __init__(self, problem: Problem, rarity: int, side: int, coarse: bool) -> None:
        self._problem = problem
        self._rarity = rarity
        self._side = side
        self.slots = problem.task.base.slots(rarity)[side]
        self._family_by_group = self._find_families(coarse)
        self._family_sizes = Counter(self._family_by_group.values())

        self.classes: list[ModifierClass] = []
        self._class_indices: dict[ModifierClass, int] = {}
        self._examples: list[MarkedModifier] = []  # one modifier of each class
        for marked in self._addable_modifiers():
            self._register(marked)
        self._num_addable = len(self.classes)  # any later class can be removed, but never added

        extras = [marked for marked in problem.extra_modifiers if marked.modifier.side == side]
        self.states = self._reachable_states(tuple(sorted(map(self._register, extras))))
        self._state_indices = {state: index for index, state in enumerate(self.states)}

    def __len__(self) -> int:
        return len(self.states)

    def class_index(self, marked: MarkedModifier) -> int:
        """Return the index of the modifier's class, or `NO_CLASS` if no state of this side has one like it."""
        if marked.modifier.side != self._side:
            return NO_CLASS
        return self._class_indices.get(self._classify(marked), NO_CLASS)

    def state_index(self, modifiers: Iterable[MarkedModifier]) -> int:
        """Return the index of the state that has `modifiers`. Those on the other side are ignored."""
        classes = [
            self._class_indices[self._classify(marked)] for marked in modifiers if marked.modifier.side == self._side
        ]
        return self._state_indices[tuple(sorted(classes))]

    @functools.cached_property
    def state_array(self) -> Int64Array:
        """The states as an array of shape (states, slots), with `NO_CLASS` in each empty slot."""
        rows = [state + (NO_CLASS,) * (self.slots - len(state)) for state in self.states]
        return np.array(rows, np.int64).reshape(len(self), self.slots)

    def count(self, predicate: Callable[[MarkedModifier], bool]) -> NDArray[np.int8]:
        """Return how many of each state's modifiers satisfy `predicate`."""
        by_class = np.array([*map(predicate, self._examples), False])  # NO_CLASS indexes the last entry
        counts: NDArray[np.int8] = by_class[self.state_array].sum(axis=1, dtype=np.int8)
        return counts

    # Matrices

    def addition_matrix(self, min_modifier_level: int) -> csr_array:
        """Return the weights of adding one random modifier.

        The weight of adding a class is the class's weight within one group of its family, times the number of the
        family's groups that are still free.
        """
        weights_per_group = np.zeros(len(self.classes))
        for group, tiers in self._pool(min_modifier_level).items():
            family_size = self._family_sizes[self._family_by_group[group]]
            for tier in tiers:
                weights_per_group[self.class_index(MarkedModifier(tier))] += tier.weight / family_size
        rows, columns, classes, free_groups = self._addition_table
        return _sparse_matrix(rows, columns, weights_per_group[classes] * free_groups, (len(self), len(self)))

    @functools.cached_property
    def removal_matrix(self) -> csr_array:
        """The weights of removing one random modifier: 1 for each modifier that is not fractured."""
        columns = ([self._state_indices[after] for after in self._removals(state)] for state in self.states)
        return self._unit_matrix(self, columns)

    def conversion_matrix(self, target: "SideSpace") -> csr_array:
        """Return the matrix that takes each state to the state of `target` that has the same modifiers."""
        return self._unit_matrix(target, ([target.state_index(self._modifiers_of(state))] for state in self.states))

    def clearing_matrix(self, target: "SideSpace") -> csr_array:
        """Return the matrix that takes every state to the empty state of `target`."""
        return self._unit_matrix(target, [[target.state_index([])]] * len(self))

    def essence_filter(self, modifiers: Sequence[Modifier]) -> csr_array:
        """Return the diagonal matrix that keeps only the states that allow an essence with these modifiers."""
        allowed = self._allows_essence(modifiers)
        return self._unit_matrix(self, ([index] if is_allowed else [] for index, is_allowed in enumerate(allowed)))

    def essence_matrix(self, target: "SideSpace", modifier: Modifier) -> csr_array:
        """Return the matrix that converts each state to `target`, adding `modifier` if it belongs on this side."""

        def columns(state: SideState, is_allowed: bool) -> list[int]:
            if not is_allowed:
                return []
            if modifier.side != self._side:
                return [target.state_index(self._modifiers_of(state))]
            if len(state) >= target.slots:
                return []
            return [target.state_index([*self._modifiers_of(state), MarkedModifier(modifier, crafted=True)])]

        return self._unit_matrix(target, map(columns, self.states, self._allows_essence([modifier])))

    def _allows_essence(self, modifiers: Sequence[Modifier]) -> list[bool]:
        """Return for each state whether it has neither a crafted modifier nor the group of one of `modifiers`."""
        families = {self._family_by_group.get(modifier.group) for modifier in modifiers}
        conflicts = [each.crafted or not families.isdisjoint(each.families) for each in self.classes]
        return [not any(conflicts[index] for index in state) for state in self.states]

    def _unit_matrix(self, target: "SideSpace", columns_by_row: Iterable[list[int]]) -> csr_array:
        """Return a matrix into `target` with a weight of 1 for each listed column. Repeated columns add up."""
        pairs = [(row, column) for row, columns in enumerate(columns_by_row) for column in columns]
        rows, columns = np.array(pairs, np.int64).reshape(-1, 2).T
        return _sparse_matrix(rows, columns, np.ones(len(pairs)), (len(self), len(target)))

    @functools.cached_property
    def _addition_table(self) -> Int64Array:
        """Every addition, in an array of shape (4, additions): state before, state after, class, and free groups."""
        additions = [
            (index, self._state_indices[_with_class(state, added)], added, free_groups)
            for index, state in enumerate(self.states)
            for added, free_groups in self._additions(state)
        ]
        return np.array(additions, np.int64).reshape(-1, 4).T

    # Families and classes

    def _pool(self, min_modifier_level: int) -> dict[str, list[Modifier]]:
        """Return the tiers that an orb can roll on this side, by group."""
        task = self._problem.task
        pool = task.catalog.pool(task.item_level, min_modifier_level)
        return {group: tiers for group, tiers in pool.items() if tiers[0].side == self._side}

    def _addable_modifiers(self) -> list[MarkedModifier]:
        """Return every modifier that the problem's uses can put on this side."""
        addable = [MarkedModifier(tier) for tiers in self._pool(0).values() for tier in tiers]
        if self._rarity == RARE:
            for use in self._problem.uses:
                on_this_side = [modifier for modifier in use.essence_modifiers if modifier.side == self._side]
                addable += [MarkedModifier(modifier, crafted=True) for modifier in on_this_side]
        return addable

    def _matches(self, modifier: Modifier) -> tuple[bool, ...]:
        return tuple(clause.matches(modifier) for clause in self._problem.task.goal)

    def _find_families(self, coarse: bool) -> dict[str, int]:
        """Return the index of each group's family.

        An essence is refused if its group is on the ring, so such a group must be a family of its own. That holds for
        all the groups of a Magic ring, and on a Rare ring for those of the essences that work there.
        """
        uses = self._problem.uses
        orb_levels = {use.min_modifier_level for use in uses if use.new_rarity == RARE or use.rarities == (RARE,)}
        pools = {level: self._pool(level) for level in sorted({0, *orb_levels})}
        essence_groups = {modifier.group for use in uses if is_rare_essence(use) for modifier in use.essence_modifiers}

        def signature(group: str) -> object:
            """Return a value that is equal for the groups of one family."""
            if self._rarity == MAGIC or group in essence_groups:
                return group
            weights: dict[object, int] = defaultdict(int)
            for level, pool in pools.items():
                for tier in pool.get(group, ()):
                    weights[level, self._matches(tier)] += tier.weight
            named_by = tuple(group in clause.groups for clause in self._problem.task.goal)
            return frozenset(weights.keys() if coarse else weights.items()), named_by

        family_indices: dict[object, int] = {}
        return {
            group: family_indices.setdefault(signature(group), len(family_indices))
            for group in sorted({*pools[0], *essence_groups})
        }

    def _classify(self, marked: MarkedModifier) -> ModifierClass:
        groups = marked.modifier.blocked_groups & self._family_by_group.keys()
        return ModifierClass(
            families=tuple(sorted(self._family_by_group[group] for group in groups)),
            matches=self._matches(marked.modifier),
            crafted=marked.crafted and self._problem.tracks_crafted,
            fractured=marked.fractured,
        )

    def _register(self, marked: MarkedModifier) -> int:
        """Return the index of the modifier's class, and add the class if it is new."""
        modifier_class = self._classify(marked)
        if modifier_class not in self._class_indices:
            self._class_indices[modifier_class] = len(self.classes)
            self.classes.append(modifier_class)
            self._examples.append(marked)
        return self._class_indices[modifier_class]

    # States

    def _modifiers_of(self, state: SideState) -> list[MarkedModifier]:
        return [self._examples[index] for index in state]

    def _additions(self, state: SideState) -> Iterator[tuple[int, int]]:
        """Yield each class that can be added to `state`, with the number of free groups that could give it."""
        if len(state) >= self.slots:
            return
        taken = Counter(family for index in state for family in self.classes[index].families)
        has_crafted = any(self.classes[index].crafted for index in state)
        for index, candidate in enumerate(self.classes[: self._num_addable]):
            if candidate.families:
                free_groups = min(self._family_sizes[family] - taken[family] for family in candidate.families)
            else:  # only an essence gives this modifier, so it blocks nothing but itself
                free_groups = 0 if index in state else 1
            if free_groups > 0 and not (candidate.crafted and has_crafted):
                yield index, free_groups

    def _removals(self, state: SideState) -> list[SideState]:
        """Return the state that is left after removing each modifier that is not fractured."""
        return [
            state[:slot] + state[slot + 1 :] for slot, index in enumerate(state) if not self.classes[index].fractured
        ]

    def _reachable_states(self, start: SideState) -> list[SideState]:
        """Return the states that additions and removals lead to from `start`, in breadth-first order."""
        states = [start]
        visited = {start}
        for state in states:  # the list grows during the loop, and serves as the queue
            after_additions = [_with_class(state, added) for added, _ in self._additions(state)]
            for after in self._removals(state) + after_additions:
                if after not in visited:
                    visited.add(after)
                    states.append(after)
            if len(states) > MAX_SIDE_STATES:
                raise too_large_error(self._problem, f"one side of the ring has more than {MAX_SIDE_STATES:,} states")
        return states


def _with_class(state: SideState, index: int) -> SideState:
    return tuple(sorted((*state, index)))


def _sparse_matrix(rows: Int64Array, columns: Int64Array, weights: Float64Array, shape: tuple[int, int]) -> csr_array:
    matrix = csr_array((weights, (rows, columns)), shape=shape)
    matrix.eliminate_zeros()  # a stored zero times an infinite cost would be NaN
    return matrix
