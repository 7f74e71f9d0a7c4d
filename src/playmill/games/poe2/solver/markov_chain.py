"""The Markov chain that a strategy makes of a model, and its linear equations."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from playmill.games.poe2.solver.mdp import Model, Move
from playmill.kit.typing import Float64Array, Int64Array

NO_MOVE = -1  # where the goal holds, or cannot be made sure of

_ROUNDING = 2e-14  # of the largest unknown: no residual gets much below this
_ATTEMPTS, _STEPS = 12, 150


class SingularError(ArithmeticError):
    """The equations are too near to singular: the strategy all but never finishes."""


def matrices_of(move: Move, rings: Int64Array) -> list[csr_array]:
    """Their product is the chance of each outcome for these rings. It is left factored, as it would be far denser."""
    matrices: list[csr_array] = []
    rows = rings - move.source.start
    for draw in move.draws:
        matrix = draw.rows(rows)
        if len(matrices) < len(move.draws) - 1:
            reached = np.zeros(matrix.shape[1], np.bool_)
            reached[matrix.indices] = True
            rows, renumbered = np.flatnonzero(reached), np.cumsum(reached, dtype=np.int32) - 1
            matrix = csr_array((matrix.data, renumbered[matrix.indices], matrix.indptr), (matrix.shape[0], len(rows)))
        matrices.append(matrix)
    return matrices


class Part(NamedTuple):
    rings: Int64Array
    target: slice
    matrices: list[csr_array]


class Chain:
    """`strategy` holds a move for each ring. Play goes on after each move with the chance `patience`."""

    def __init__(self, model: Model, strategy: Int64Array, patience: float = 1.0) -> None:
        self._size = model.size
        self.parts = []
        for number in np.flatnonzero(np.bincount(strategy + 1)[1:]).tolist():
            if (move := model.moves[number]).draws:
                rings = np.flatnonzero(strategy == number)
                self.parts.append(Part(rings, move.target, matrices_of(move, rings)))
                self.parts[-1].matrices[0].data *= patience

    def totals(self, costs: Float64Array, guess: Float64Array, tolerance: float) -> Float64Array:
        """From each ring, the expected sum of `costs` over the rings that play passes."""

        def apply(values: Float64Array) -> Float64Array:
            after = np.zeros(self._size)
            for rings, target, matrices in self.parts:
                means = values[target]
                for matrix in reversed(matrices):
                    means = matrix @ means
                after[rings] = means
            return np.subtract(values, after, out=after)

        return _solve(apply, costs, guess, tolerance)

    def visits(self, start: int) -> Float64Array:
        """How often play from one ring is expected at each ring."""
        parts = [(rings, target, [matrix.T for matrix in matrices]) for rings, target, matrices in self.parts]

        def apply(visits: Float64Array) -> Float64Array:
            left = visits.copy()
            for rings, target, matrices in parts:
                flow = visits[rings]
                for matrix in matrices:
                    flow = matrix @ flow
                left[target] -= flow
            return left

        first = np.zeros(self._size)
        first[start] = 1
        return np.maximum(_solve(apply, first, first, 1e-7), 0)


def _solve(
    apply: Callable[[Float64Array], Float64Array], wanted: Float64Array, guess: Float64Array, tolerance: float
) -> Float64Array:
    """BiCGSTAB (van der Vorst, 1992), until no residual is above the tolerance.

    SciPy's bounds the residuals' sum of squares, which says little of the few rings that matter, and takes the first
    residual as its shadow, which breaks down where that has one entry.
    """
    solution, shadows = guess.copy(), np.random.default_rng(0)

    def is_done(residual: Float64Array) -> bool:
        return bool(_largest(residual) <= max(tolerance, _ROUNDING * _largest(solution)))

    with np.errstate(all="ignore"):
        for _ in range(_ATTEMPTS):
            residual = wanted - apply(solution)
            if is_done(residual):
                return solution
            shadow, direction = shadows.standard_normal(len(residual)), residual.copy()
            overlap = _dot(shadow, residual)
            for _ in range(_STEPS):
                turned = apply(direction)
                stride = overlap / _dot(shadow, turned)
                if not np.isfinite(stride):
                    break
                solution += stride * direction
                residual -= stride * turned
                bent = apply(residual)
                damping = _dot(bent, residual) / _dot(bent, bent)
                if not np.isfinite(damping):
                    break
                solution += damping * residual
                residual -= damping * bent
                if is_done(residual):
                    break
                overlap, before = _dot(shadow, residual), overlap
                direction -= damping * turned
                direction *= overlap / before * stride / damping
                direction += residual
    raise SingularError


def _largest(values: Float64Array) -> float:
    return float(max(values.max(), -values.min()))


def _dot(first: Float64Array, second: Float64Array) -> np.float64:
    """Not by BLAS, whose threads spin, and whose rounding depends on how many there are."""
    return np.float64(np.einsum("i,i", first, second))
