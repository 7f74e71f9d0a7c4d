"""The BiCGSTAB method (van der Vorst, 1992) for a linear system A x = b whose matrix is known only by its products.

SciPy's version does not serve here for two reasons. It bounds the residual's 2-norm, which says little about the few
states that matter, where this one bounds every entry. And it takes the first residual as the shadow residual, which
breaks down when that has a single nonzero entry, as it has for expected visits.
"""

from collections.abc import Callable

import numpy as np

from playmill.kit.typing import Float64Array

_MAX_RESTARTS = 12
_MAX_ITERATIONS = 150  # between restarts
_ROUNDING_FLOOR = 2e-14  # relative to the largest unknown; rounding keeps the residual from falling much below it


class ConvergenceError(ArithmeticError):
    """The system is nearly singular. For a policy, this means that it almost never reaches the goal."""


def bicgstab(
    matvec: Callable[[Float64Array], Float64Array], b: Float64Array, x0: Float64Array, tolerance: float
) -> Float64Array:
    """Return x such that no entry of b - A x exceeds `tolerance` in size, starting from the guess `x0`.

    `matvec` returns A @ v. The variables have their names from the paper.
    """
    x = x0.copy()
    rng = np.random.default_rng(0)

    def has_converged(residual: Float64Array) -> bool:
        return _max_norm(residual) <= max(tolerance, _ROUNDING_FLOOR * _max_norm(x))

    with np.errstate(all="ignore"):  # a breakdown shows as a step size that is not finite, and causes a restart
        for _ in range(_MAX_RESTARTS):
            # The updated residual drifts from the true one, so only this check may end the search.
            residual = b - matvec(x)
            if has_converged(residual):
                return x
            shadow = rng.standard_normal(len(residual))
            p = residual.copy()
            rho = _dot(shadow, residual)
            for _ in range(_MAX_ITERATIONS):
                v = matvec(p)
                alpha = rho / _dot(shadow, v)
                if not np.isfinite(alpha):
                    break
                x += alpha * p
                residual -= alpha * v

                t = matvec(residual)
                omega = _dot(t, residual) / _dot(t, t)
                if not np.isfinite(omega):
                    break
                x += omega * residual
                residual -= omega * t
                if has_converged(residual):
                    break

                previous_rho = rho
                rho = _dot(shadow, residual)
                beta = rho / previous_rho * alpha / omega
                p -= omega * v
                p *= beta
                p += residual
    raise ConvergenceError


def _max_norm(values: Float64Array) -> float:
    return float(max(values.max(), -values.min()))


def _dot(a: Float64Array, b: Float64Array) -> np.float64:
    # This avoids BLAS, whose threads spin, and whose rounding depends on how many there are.
    return np.float64(np.einsum("i,i", a, b))
