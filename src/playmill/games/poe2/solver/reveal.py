"""The transition matrix of a reveal, in which the player takes the best of three offers.

Which offer is best depends on the values of the states, so this matrix changes as they do. Rank a state's outcomes from
the best to the worst, and let S(r) be the probability that all three offers have rank r or worse. The outcome of rank r
is then taken with probability S(r) - S(r + 1).

The offers are not independent, since no two share a group. But which *kinds* are offered, where a kind is a family or
one class of exclusive modifiers, is a fixed distribution T. Within a kind, weight decides. So with b(k) as the share of
kind k that has rank r or worse, S(r) = sum_ijk T[i, j, k] b(i) b(j) b(k).
"""

import functools

import numpy as np
from scipy.sparse import csr_array

from playmill.games.poe2.crafting.item_classes import ELEMENTS
from playmill.games.poe2.crafting.offers import offer_distribution
from playmill.games.poe2.solver.lumping import DESECRATED, FIRST_FAMILY, Lumping
from playmill.games.poe2.solver.problem import MarkedModifier
from playmill.games.poe2.solver.states import StateSpace
from playmill.games.poe2.solver.transitions import Additions
from playmill.kit.typing import Float64Array, Int64Array

_NUM_SAMPLES = 3  # of the groups that a state may have taken from a family of unequal ones
_MAX_HASH = 2**40

_offer_distribution = functools.lru_cache(maxsize=256)(offer_distribution)


class Reveal:
    """The offers on one side for each of `states`, which are in order, from one pool and with one lord or none."""

    def __init__(self, space: StateSpace, states: Int64Array, side: int, min_modifier_level: int, lord: str) -> None:
        lumping = space.lumping
        states = states[(space.free_slots[states, side] > 0) & (space.used[states, DESECRATED] == 0)]
        self._states = states
        self._shape = (len(space), len(space))
        kinds = _Kinds(lumping, side, min_modifier_level, lord)

        # The outcomes of each state go into one row of a table, whose spare entries have no share.
        additions = Additions(space, states, kinds.by_class >= 0)
        weights = additions.weights(min_modifier_level, desecrated=True)
        weights += additions.edges.weights * kinds.exclusive_weights[additions.classes]
        edges = np.flatnonzero(weights)
        edges = edges[np.argsort(additions.edges.sources[edges], kind="stable")]
        rows = additions.edges.sources[edges]
        columns = np.arange(len(rows)) - np.searchsorted(rows, rows)
        shape = (len(states), columns.max(initial=0) + 1)
        self._targets = np.zeros(shape, np.int32)
        self._targets[rows, columns] = additions.edges.targets[edges]
        self._kinds = np.zeros(shape, np.int64)
        self._kinds[rows, columns] = kinds.by_class[additions.classes[edges]]
        cells = rows * kinds.count + self._kinds[rows, columns]
        self._shares = np.zeros(shape)
        self._shares[rows, columns] = weights[edges] / np.bincount(cells, weights[edges])[cells]

        # States that have taken the same families and bar the same elements get the same kinds offered.
        taken = np.column_stack([space.used[states][:, FIRST_FAMILY + kinds.families], space.barred_elements[states]])
        _, firsts, self._patterns = np.unique(_hash_rows(taken), return_index=True, return_inverse=True)
        self._tensors = [kinds.distribution(pattern[:-1], int(pattern[-1])) for pattern in taken[firsts]]
        self._row_hashes = _hash_rows(np.column_stack([taken, self._kinds, (self._shares * 1e6).astype(np.int64)]))

    def matrices(self, values: Float64Array) -> tuple[csr_array, csr_array]:
        """Return the matrix for a player who takes the offer of the lowest value, without and with a reroll."""
        outcome_values = np.where(self._shares > 0, values[self._targets], np.inf)
        order = np.argsort(outcome_values, axis=1, kind="stable")
        _, firsts, inverse = np.unique(self._row_hashes + _hash_rows(order), return_index=True, return_inverse=True)
        probs = self._probs_by_rank(firsts, order[firsts])[inverse]

        ranked_values = np.take_along_axis(outcome_values, order, axis=1)
        mean_values = (probs * np.where(probs > 0, ranked_values, 0)).sum(axis=1, keepdims=True)
        is_kept = ranked_values <= mean_values
        reroll_probs = (probs * ~is_kept).sum(axis=1, keepdims=True)
        targets = np.take_along_axis(self._targets, order, axis=1)
        return self._to_matrix(probs, targets), self._to_matrix(probs * (is_kept + reroll_probs), targets)

    def _probs_by_rank(self, rows: Int64Array, order: Int64Array) -> Float64Array:
        """Return the probability that the outcome of each rank is taken, for some rows in a given order."""
        shares = np.take_along_axis(self._shares[rows], order, axis=1)
        kinds = np.take_along_axis(self._kinds[rows], order, axis=1)
        all_at_or_below = np.zeros(shares.shape)
        for pattern, tensor in enumerate(self._tensors):
            alike = np.flatnonzero(self._patterns[rows] == pattern)
            num_kinds = len(tensor)
            by_kind = shares[alike, :, None] * (kinds[alike, :, None] == np.arange(num_kinds))
            at_or_below = np.cumsum(by_kind[:, ::-1], axis=1)[:, ::-1].reshape(-1, num_kinds)
            pairs = (at_or_below @ tensor.reshape(num_kinds, -1)).reshape(-1, num_kinds, num_kinds)
            sums = np.einsum("nj,nj->n", np.einsum("njk,nk->nj", pairs, at_or_below), at_or_below)
            all_at_or_below[alike] = sums.reshape(len(alike), shares.shape[1])
        probs = np.maximum(-np.diff(all_at_or_below, axis=1, append=0), 0) * (shares > 0)
        totals = probs.sum(axis=1, keepdims=True)
        normalized: Float64Array = np.divide(probs, totals, out=probs, where=totals > 0)
        return normalized

    def _to_matrix(self, probs: Float64Array, targets: Int64Array) -> csr_array:
        is_possible = probs > 0
        counts = np.zeros(self._shape[0] + 1, np.int32)
        counts[self._states + 1] = np.count_nonzero(is_possible, axis=1)
        return csr_array((probs[is_possible], targets[is_possible], np.cumsum(counts, dtype=np.int32)), self._shape)


class _Kinds:
    """The kinds of offer on one side: first the families, and then the classes of exclusive modifiers."""

    def __init__(self, lumping: Lumping, side: int, min_modifier_level: int, lord: str) -> None:
        self._lumping = lumping
        task = lumping.problem.task
        self._draw = (task.catalog, task.item_level, side, min_modifier_level, lord)
        pool = task.catalog.pool(task.item_level)
        sides = [pool[groups[0]][0].side if groups[0] in pool else None for groups in lumping.families]
        self.families = np.array([index for index, each in enumerate(sides) if each == side], np.int64)
        self._by_group = {group: kind for kind, index in enumerate(self.families) for group in lumping.families[index]}

        self.by_class = np.full(len(lumping), -1)
        for index in np.flatnonzero(lumping.weights(0, desecrated=True).any(axis=1) & (lumping.column("side") == side)):
            self.by_class[index] = self.families.tolist().index(lumping.classes[index].families[0])

        self.exclusive_weights = np.zeros(len(lumping))
        self._by_exclusive = {}
        kinds: dict[object, int] = {}
        for modifier in task.catalog.exclusives_on(side, task.item_level):
            probs = lumping.class_probs(MarkedModifier(modifier, (), desecrated=True))
            self._by_exclusive[modifier] = kinds.setdefault(min(probs), len(self.families) + len(kinds))
            for class_index, prob in probs.items():
                self.by_class[class_index] = self._by_exclusive[modifier]
                self.exclusive_weights[class_index] += prob
        self.count = len(self.families) + len(kinds)

    def distribution(self, taken: Int64Array, barred: int) -> Float64Array:
        """Return the probability of each three kinds, given the groups taken of each family and the barred elements."""
        elements = frozenset(element for bit, element in enumerate(ELEMENTS) if barred >> bit & 1)
        samples = [self._sample_groups(taken, sample) for sample in range(_NUM_SAMPLES)]
        tensor = np.zeros((self.count,) * 3)
        for groups in dict.fromkeys(samples):
            offers = _offer_distribution(*self._draw, groups, elements)
            firsts = [tiers[0] for tiers in offers.candidates]
            kinds = [self._by_exclusive[each] if each.is_exclusive else self._by_group[each.group] for each in firsts]
            probs = offers.probs
            for _ in range(probs.ndim):  # this sums over the first axis by kind, and makes it the last
                probs = np.tensordot(probs, np.eye(self.count)[kinds], axes=(0, 0))
            tensor += probs * samples.count(groups) / _NUM_SAMPLES
        return tensor

    def _sample_groups(self, taken: Int64Array, sample: int) -> frozenset[str]:
        """Return groups that a state may have. The samples are evenly spaced quantiles of the draw by weight."""
        chosen: list[str] = []
        for family, count in zip(self.families, taken, strict=True):
            groups = list(self._lumping.families[family])
            for _ in range(count):
                cumulative = np.cumsum([self._lumping.group_weight(group) for group in groups])
                quantile = ((sample + len(chosen)) % _NUM_SAMPLES + 0.5) / _NUM_SAMPLES
                chosen.append(groups.pop(int(np.searchsorted(cumulative, quantile * cumulative[-1]))))
        return frozenset(chosen)


def _hash_rows(table: Int64Array) -> Int64Array:
    """Return a number for each row of small integers, which is all but sure to differ between different rows."""
    width = table.shape[1]
    hashes: Int64Array = table @ np.random.default_rng(width).integers(_MAX_HASH, size=width)
    return hashes
