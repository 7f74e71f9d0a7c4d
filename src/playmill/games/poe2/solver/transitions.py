"""The transition matrix of one random change to a ring, such as adding one modifier.

A state is a pair (p, s) of a prefix state and a suffix state, and has the index p * num_suffix_states + s. The weights
of a change are a sum of Kronecker products of the two sides' matrices:

    W = sum_k A_k (x) B_k,        P(t | s) = W[s, t] / sum_u W[s, u].

For example, an Exalted Orb has W = A (x) I + I (x) B, where A adds a prefix and B adds a suffix. W is never formed.
With a vector of values reshaped to a table V of shape (prefix states, suffix states), (A (x) B) v is A V B^T.
"""

import functools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array, eye_array

from playmill.kit.typing import Float64Array, Int64Array

Shape = tuple[int, int]  # prefix states, suffix states


class KroneckerTerm(NamedTuple):
    """One term A (x) B of the weights. None is the identity, which leaves that side as it is."""

    prefixes: csr_array | None
    suffixes: csr_array | None


class _ExplicitTerm(NamedTuple):
    """A term whose identities are written out, with the row sums of both matrices."""

    prefixes: csr_array
    suffixes: csr_array
    prefix_sums: Float64Array
    suffix_sums: Float64Array


class Transition:
    """A transition matrix from the states of one rarity to those of the same or another rarity.

    Each of `alternatives` is a list of terms, whose sum is one matrix W. The transition chooses uniformly among the
    alternatives that are possible in a state, and then by weight. Only an essence with several modifiers has more
    than one alternative.
    """

    def __init__(
        self, source_shape: Shape, target_shape: Shape, alternatives: Sequence[Sequence[KroneckerTerm]]
    ) -> None:
        self._source_shape = source_shape
        self._target_shape = target_shape
        self._alternatives = alternatives

    def expected_values(self, values: Float64Array, if_impossible: float) -> Float64Array:
        """Return P @ values, with `if_impossible` for each state in which the change cannot happen."""
        table = values.reshape(self._target_shape)
        normalizers, impossible_states = self._all_normalizers
        expected = np.zeros(self._source_shape)
        for terms, normalizer in zip(self._alternatives, normalizers, strict=True):
            # The usual single alternative is summed in place, which saves a pass over all the states.
            weighted = np.zeros(self._source_shape) if len(normalizers) > 1 else expected
            for prefixes, suffixes in terms:
                product = table if prefixes is None else prefixes @ table
                weighted += product if suffixes is None else (suffixes @ product.T).T
            weighted *= normalizer
            if weighted is not expected:
                expected += weighted
        expected.ravel()[impossible_states] = if_impossible
        return expected.ravel()

    def rows(self, states: Int64Array) -> csr_array:
        """Return the rows of P for `states`. A row is empty where the change cannot happen."""
        prefix_states, suffix_states = np.divmod(states, self._source_shape[1])
        normalizers = self._normalizers(prefix_states, suffix_states)
        products = [
            _rowwise_kronecker(term.prefixes[prefix_states], term.suffixes[suffix_states], normalizer)
            for terms, normalizer in zip(self._explicit_alternatives, normalizers, strict=True)
            for term in terms
        ]
        return sum(products[1:], products[0])

    @functools.cached_property
    def _explicit_alternatives(self) -> list[list[_ExplicitTerm]]:
        def make_explicit(term: KroneckerTerm) -> _ExplicitTerm:
            prefixes, suffixes = (
                eye_array(size, format="csr") if matrix is None else matrix
                for matrix, size in zip(term, self._source_shape, strict=True)
            )
            return _ExplicitTerm(prefixes, suffixes, prefixes.sum(axis=1), suffixes.sum(axis=1))

        return [[make_explicit(term) for term in terms] for terms in self._alternatives]

    def _normalizers(self, prefix_states: Int64Array, suffix_states: Int64Array) -> Float64Array:
        """Return, by alternative and state, the factor that turns weights into probabilities, or 0 if impossible.

        The factor is 1 / (the row sum of W * the number of alternatives that are possible).
        """
        row_sums = np.array(
            [
                sum(term.prefix_sums[prefix_states] * term.suffix_sums[suffix_states] for term in terms)
                for terms in self._explicit_alternatives
            ]
        )
        row_sums *= np.count_nonzero(row_sums, axis=0)
        normalizers: Float64Array = np.divide(1, row_sums, out=row_sums, where=row_sums > 0)
        return normalizers

    @functools.cached_property
    def _all_normalizers(self) -> tuple[Float64Array, Int64Array]:
        """The normalizers of all states, and the indices of the states in which no alternative is possible."""
        num_prefix_states, num_suffix_states = self._source_shape
        normalizers = self._normalizers(*np.ogrid[:num_prefix_states, :num_suffix_states])
        return normalizers, np.flatnonzero(~normalizers.any(axis=0))


def _rowwise_kronecker(left: csr_array, right: csr_array, scales: Float64Array) -> csr_array:
    """Return the matrix whose row i is scales[i] * kron(left[i], right[i]). SciPy has this for dense matrices only."""
    left_counts = np.diff(left.indptr)  # entries in each row
    right_counts = np.diff(right.indptr)

    # Each entry of `left` is paired with every entry in the same row of `right`.
    num_pairs = np.repeat(right_counts, left_counts)  # by entry of `left`
    first_pairs = np.cumsum(num_pairs) - num_pairs
    right_row_starts = np.repeat(right.indptr[:-1], left_counts)
    right_entries = np.repeat(right_row_starts - first_pairs, num_pairs) + np.arange(num_pairs.sum())  # by pair

    data = np.repeat(left.data * np.repeat(scales, left_counts), num_pairs) * right.data[right_entries]
    indices = np.repeat(left.indices * right.shape[1], num_pairs) + right.indices[right_entries]
    indptr = np.concatenate([[0], np.cumsum(left_counts * right_counts)])
    shape = (left.shape[0], left.shape[1] * right.shape[1])
    return csr_array((data, indices.astype(np.int32), indptr.astype(np.int32)), shape=shape)
