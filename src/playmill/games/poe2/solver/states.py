"""The states of the items of one rarity.

A *multiset* is a row of classes, one for each slot. It is one state, unless its buckets leave open whether a total is
met. It then has a state for each answer, and a change of the item moves between these as if its values were drawn
afresh from their buckets, given that answer.
"""

import functools
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from playmill.games.poe2.crafting.goal import Total, start_amounts
from playmill.games.poe2.crafting.modifier import SIDES
from playmill.games.poe2.solver.lumping import EMPTY, FRACTURED, NO_CLASS, Lumping
from playmill.games.poe2.solver.problem import TooLargeError
from playmill.kit.typing import BoolArray, Float64Array, Int64Array

Rows = NDArray[np.int16]  # (multisets, slots)

NOT_FOUND = -1

_CERTAINTY = 1e-9  # a total that is open keeps at least this probability either way, whatever the rounding


class Edges(NamedTuple):
    """Weighted moves from some states to others."""

    sources: Int64Array  # positions among the states that were asked for
    targets: Int64Array
    weights: Float64Array

    def to_matrix(self, shape: tuple[int, int]) -> csr_array:
        """Return the probabilities that the weights give. A row is empty where no move has any weight."""
        kept = np.flatnonzero(self.weights)  # a stored zero times an infinite cost would be NaN
        sources = self.sources[kept]
        probs = self.weights[kept] / np.bincount(sources, self.weights[kept], shape[0])[sources]
        return csr_array((probs, (sources.astype(np.int32), self.targets[kept].astype(np.int32))), shape=shape)


class StateIndex(NamedTuple):
    """Finds a state from the hash of its multiset, and from the totals that it meets."""

    hashes: Int64Array  # by multiset, in ascending order
    first_states: Int64Array  # by multiset
    open_totals: Int64Array  # by multiset: the bitset of the totals that may or may not be met

    def find_multisets(self, hashes: Int64Array) -> Int64Array:
        order = np.argsort(hashes)  # a search in order is several times as fast, as it stays in the cache
        positions = np.empty_like(order)
        positions[order] = np.searchsorted(self.hashes, hashes[order]).clip(max=len(self.hashes) - 1)
        return np.where(self.hashes[positions] == hashes, positions, NOT_FOUND)

    def find_states(self, hashes: Int64Array, met_totals: Int64Array) -> Int64Array:
        multisets = self.find_multisets(hashes)
        return np.where(multisets == NOT_FOUND, NOT_FOUND, self.states_of(multisets, met_totals))

    def states_of(self, multisets: Int64Array, met_totals: Int64Array) -> Int64Array:
        """Return the states of some multisets. Each open total is one binary digit of the offset from the first."""
        states = self.first_states[multisets]
        open_totals = self.open_totals[multisets]
        digit = np.ones_like(states)
        for total in range(int(open_totals.max(initial=0)).bit_length()):
            is_open = open_totals >> total & 1
            states += digit * (is_open & met_totals >> total)
            digit <<= is_open
        return states


def all_multisets(lumping: Lumping, max_count: int) -> Rows:
    """Return every possible multiset. If the problem's item has a fractured modifier, they all have it."""
    fixed = [index for index in lumping.start if lumping.usage[index, FRACTURED]]
    rows = rows_of([fixed], lumping)
    latest = np.zeros(1, np.int64)  # the class that each row was given last. Adding them in order avoids repeats.
    found = [rows]
    for slot in range(len(fixed), sum(lumping.slots)):
        can_add = addable_classes(lumping, rows) & (np.arange(len(lumping)) >= latest[:, None])
        if np.count_nonzero(can_add) + sum(map(len, found)) > max_count:
            raise TooLargeError(f"it has more than {max_count:,} states")
        parents, latest = np.nonzero(can_add)
        rows = rows[parents]
        rows[:, slot] = latest
        found.append(rows)
    return np.concatenate(found)


def rows_of(multisets: Sequence[Sequence[int]], lumping: Lumping) -> Rows:
    width = max(sum(lumping.slots), 1)
    return np.array([[*classes, *[EMPTY] * (width - len(classes))] for classes in multisets], np.int16)


def addable_classes(lumping: Lumping, rows: Rows) -> BoolArray:
    """Return whether each class can be on an item together with those of each row, as (rows, classes)."""
    left = lumping.capacities.astype(np.int8) - sum_over_slots(lumping.usage.astype(np.int8), rows)
    left = np.ascontiguousarray(left.T)
    can_add = np.ones((len(lumping), len(rows)), np.bool_)
    can_add[EMPTY] = False
    for index, resource in zip(*np.nonzero(lumping.usage), strict=True):
        can_add[index] &= left[resource] >= lumping.usage[index, resource]

    # Two modifiers can meet unless each bars the other.
    bars = (lumping.column("barred_elements")[:, None] & lumping.column("element")) != 0
    if bars.any():
        can_add &= ~sum_over_slots(bars & bars.T, rows).T
    return can_add.T


def sum_over_slots(by_class: NDArray[Any], rows: Rows) -> NDArray[Any]:
    """Return the sum of `by_class` over each row's classes. For booleans, that is whether any is true."""
    total = by_class[rows[:, 0]]
    for slot in range(1, rows.shape[1]):
        total += by_class[rows[:, slot]]
    return total


class StateSpace:
    """The states of some multisets, which need not be all of a lumping's."""

    def __init__(self, lumping: Lumping, rows: Rows) -> None:
        self.lumping = lumping
        goal = lumping.problem.task.goal
        hashes, firsts = np.unique(sum_over_slots(lumping.hashes, rows), return_index=True)
        rows = rows[firsts]
        self._totals = [index for index, clause in enumerate(goal) if isinstance(clause, Total)]
        self._met_probs = [self._probs_of_meeting(clause, rows) for clause in self._totals]  # each by multiset

        open_totals = np.zeros(len(rows), np.int64)
        counts = np.ones(len(rows), np.int64)
        for total, probs in enumerate(self._met_probs):
            is_open = (probs > 0) & (probs < 1)
            open_totals |= is_open << total
            counts <<= is_open
        self.index = StateIndex(hashes, np.cumsum(counts) - counts, open_totals)

        self.multisets = np.repeat(np.arange(len(rows)), counts)  # by state
        self.rows = rows[self.multisets]
        self.hashes = hashes[self.multisets]
        self.met_totals = np.zeros(len(self.multisets), np.int64)  # by state: a bitset
        digits = np.arange(len(self.multisets)) - self.index.first_states[self.multisets]
        for total, probs in enumerate(self._met_probs):
            has_digit = open_totals[self.multisets] >> total & 1
            self.met_totals |= np.where(has_digit, digits & 1, probs[self.multisets] == 1) << total
            digits >>= has_digit

    def __len__(self) -> int:
        return len(self.multisets)

    @functools.cached_property
    def used(self) -> NDArray[np.int8]:
        """How much each state uses of each resource."""
        return sum_over_slots(self.lumping.usage.astype(np.int8), self.rows)

    @functools.cached_property
    def free_slots(self) -> NDArray[np.int8]:
        """The free slots of each state, as (states, sides)."""
        return np.array(self.lumping.slots, np.int8) - self.used[:, : len(SIDES)]

    @functools.cached_property
    def barred_elements(self) -> Int64Array:
        barred: Int64Array = np.bitwise_or.reduce(self.lumping.column("barred_elements")[self.rows], axis=1)
        return barred

    def amounts(self, clause_index: int) -> Float64Array:
        """Return each state's amount for a clause. Within a bucket, that is the mean."""
        lumping = self.lumping
        task = lumping.problem.task
        means = [sum(amounts[clause_index] * prob for amounts, prob in each.bucket) for each in lumping.classes]
        start = start_amounts(task.goal, task.base, lumping.rarity)[clause_index]
        amounts: Float64Array = start + sum_over_slots(np.array(means, np.float64), self.rows)
        return amounts

    @functools.cached_property
    def num_missing(self) -> Int64Array:
        """How many parts of the goal each state lacks."""
        return functools.reduce(np.add, map(self.num_missing_of, range(len(self.lumping.problem.task.goal))))

    def num_missing_of(self, clause_index: int) -> Int64Array:
        """Return how many parts of a clause each state lacks. `goal.clause_size` explains them."""
        if clause_index in self._totals:
            return 1 - (self.met_totals >> self._totals.index(clause_index) & 1)
        needed = self.lumping.problem.task.goal[clause_index].needed
        return np.maximum(needed - self.amounts(clause_index).round().astype(np.int64), 0)

    def moves_from(self, source: "StateSpace", states: Int64Array, hashes: Int64Array) -> Edges:
        """Return the moves from each of `states` of `source` to the multiset of this space that has each of `hashes`.

        A move splits by which totals are met afterwards. Adding a modifier never loses a total, and removing one never
        gains it, which fixes these probabilities. Moves to a multiset that this space lacks are left out.
        """
        multisets = self.index.find_multisets(hashes)
        moves = np.flatnonzero(multisets != NOT_FOUND)
        met_totals = np.zeros(len(moves), np.int64)
        weights = np.ones(len(moves))
        for total, probs in enumerate(self._met_probs):
            after = probs[multisets[moves]]
            is_open = np.flatnonzero((after > 0) & (after < 1))
            origins = states[moves[is_open]]
            before = source._met_probs[total][source.multisets[origins]]
            after = after[is_open]
            with np.errstate(divide="ignore", invalid="ignore"):  # only in the branch that is not taken
                was_met = source.met_totals[origins] >> total & 1
                met_probs = np.where(was_met, after / before, (after - before) / (1 - before)).clip(0, 1)

            moves = np.append(moves, moves[is_open])
            met_totals = np.append(met_totals, met_totals[is_open] | 1 << total)
            weights = np.append(weights, weights[is_open] * met_probs)
            weights[is_open] *= 1 - met_probs
        return Edges(moves, self.index.states_of(multisets[moves], met_totals), weights)

    def states_in(self, lumping: Lumping, index: StateIndex) -> Int64Array:
        """Return, for each state, the one that contains it among those of a coarser lumping, or `NOT_FOUND`."""
        classes = self.lumping.classes_in(lumping)
        states = index.find_states(sum_over_slots(lumping.hashes[classes], self.rows), self.met_totals)
        return np.where(sum_over_slots(classes == NO_CLASS, self.rows), NOT_FOUND, states)

    def _probs_of_meeting(self, clause_index: int, rows: Rows) -> Float64Array:
        """Return the probability that each multiset meets a total, if its values are drawn from their buckets."""
        by_class = [_marginal(each.bucket, clause_index) for each in self.lumping.classes]
        first_alike = np.array([by_class.index(probs) for probs in by_class])  # EMPTY for a class that adds nothing
        _, firsts, inverse = np.unique(
            sum_over_slots(self.lumping.hashes[first_alike], rows), return_index=True, return_inverse=True
        )
        needed = self.lumping.problem.task.goal[clause_index].needed
        terms = (
            [by_class[index] for index in sorted(row) if index != EMPTY] for row in first_alike[rows[firsts]].tolist()
        )
        probs: Float64Array = np.array([_prob_of_reaching(needed, tuple(each)) for each in terms])[inverse]
        return probs


Distribution = tuple[tuple[int, float], ...]  # amounts and their probabilities, in ascending order


def _marginal(bucket: Iterable[tuple[tuple[int, ...], float]], clause_index: int) -> Distribution:
    probs: dict[int, float] = defaultdict(float)
    for amounts, prob in bucket:
        probs[amounts[clause_index]] += prob
    return tuple(sorted(probs.items())) if any(probs) else ()


@functools.lru_cache(maxsize=2**17)
def _prob_of_reaching(needed: int, terms: tuple[Distribution, ...]) -> float:
    """Return the probability that one draw from each of `terms` adds up to at least `needed`."""
    if sum(term[0][0] for term in terms) >= needed:
        return 1.0
    if sum(term[-1][0] for term in terms) < needed:
        return 0.0
    prob = sum(prob * _prob_of_reaching(needed - amount, terms[1:]) for amount, prob in terms[0])
    return min(max(prob, _CERTAINTY), 1 - _CERTAINTY)
