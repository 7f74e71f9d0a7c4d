"""One random change to a ring. A ring is a prefix state and a suffix state, so each side's matrix stays small."""

import functools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array, eye_array

from playmill.kit.typing import Float64Array, Int64Array


class Branch(NamedTuple):
    """Moves both sides at once, at the product of their weights. None leaves a side alone."""

    prefixes: csr_array | None
    suffixes: csr_array | None


class Draw:
    """Picks evenly among the options that are possible, and then by weight among that option's branches.

    Rings are numbered row by row in a table of (prefix states, suffix states).
    """

    def __init__(self, source: tuple[int, int], target: tuple[int, int], options: Sequence[Sequence[Branch]]) -> None:
        self.source, self.target = source, target
        self._options = options

    def _matrices(self, branch: Branch) -> list[csr_array]:
        sides = zip(branch, self.source, strict=True)
        return [eye_array(size, format="csr") if matrix is None else matrix for matrix, size in sides]

    @functools.cached_property
    def _weighed(self) -> list[list[tuple[list[csr_array], list[Float64Array]]]]:
        """By option and branch: the two matrices, and their rows' sums."""
        options = [[self._matrices(branch) for branch in option] for option in self._options]
        return [[(pair, [matrix.sum(axis=1) for matrix in pair]) for pair in option] for option in options]

    def _scales(self, prefixes: Int64Array, suffixes: Int64Array) -> Float64Array:
        """By option, what turns a weight into a chance: 0 where the option is impossible."""
        totals = np.array(
            [sum(sums[0][prefixes] * sums[1][suffixes] for _, sums in option) for option in self._weighed]
        )
        totals *= np.count_nonzero(totals, axis=0)
        scales: Float64Array = np.divide(1, totals, out=totals, where=totals > 0)
        return scales

    @functools.cached_property
    def _all_scales(self) -> tuple[Float64Array, Int64Array]:
        scales = self._scales(*np.ogrid[: self.source[0], : self.source[1]])
        return scales, np.flatnonzero(~scales.any(axis=0))

    def expect(self, values: Float64Array, impossible: float) -> Float64Array:
        """For every ring, the mean of `values` after the draw."""
        table, (scales, refused) = values.reshape(self.target), self._all_scales
        means = np.zeros(self.source)
        for option, scale in zip(self._options, scales, strict=True):
            sums = np.zeros(self.source) if len(scales) > 1 else means
            for prefixes, suffixes in option:
                moved = table if prefixes is None else prefixes @ table
                sums += moved if suffixes is None else (suffixes @ moved.T).T
            sums *= scale
            if sums is not means:
                means += sums
        means.ravel()[refused] = impossible
        return means.ravel()

    def rows(self, rings: Int64Array) -> csr_array:
        """For some rings, the chance of each ring after the draw. A row is empty where the draw is impossible."""
        prefixes, suffixes = np.divmod(rings, self.source[1])
        parts = [
            _pairwise(first[prefixes], second[suffixes], scale)
            for option, scale in zip(self._weighed, self._scales(prefixes, suffixes), strict=True)
            for (first, second), _ in option
        ]
        return sum(parts[1:], parts[0])


def _pairwise(first: csr_array, second: csr_array, scale: Float64Array) -> csr_array:
    """The Kronecker product of each row of one with the same row of the other, scaled by row."""
    first_counts, second_counts = np.diff(first.indptr), np.diff(second.indptr)
    repeats = np.repeat(second_counts, first_counts)  # for each entry of the first
    starts = np.cumsum(repeats) - repeats
    partners = np.repeat(np.repeat(second.indptr[:-1], first_counts) - starts, repeats) + np.arange(repeats.sum())
    chances = np.repeat(first.data * np.repeat(scale, first_counts), repeats) * second.data[partners]
    columns = np.repeat(first.indices * second.shape[1], repeats) + second.indices[partners]
    pointers = np.concatenate([[0], np.cumsum(first_counts * second_counts)])
    shape = (first.shape[0], first.shape[1] * second.shape[1])
    return csr_array((chances, columns.astype(np.int32), pointers.astype(np.int32)), shape=shape)
