"""Finds wild readings, such as a sensor's value for "no echo", which would swamp a column's variance."""

import numpy as np

from playmill.utils.array_types import Float32Array, Float64Array

_ORDINARY_SHARE = 0.98
_WILD_DISTANCE = 30.0  # in usual distances from the median
# A column that is constant but for one value may be a rare flag. One that is on once in 10⁸ steps stays a flag.
_WILD_DEVIATIONS = 1e4
_BLOCK_NUMBERS = 2**20  # sorted at once


def robust_moments(values: Float32Array, known_std: Float64Array) -> tuple[Float64Array, Float64Array]:
    """The mean and variance of each column of (samples, columns), with its median in the place of wild readings.

    `known_std` is each column's standard deviation so far, or 0. Nothing within 30 of those is wild.
    """
    mean, variance = np.zeros((2, values.shape[1]))
    width = max(1, _BLOCK_NUMBERS // len(values))
    for start in range(0, values.shape[1], width):
        block = slice(start, start + width)
        columns = np.sort(np.ascontiguousarray(values[:, block].T), axis=1)
        median = columns[:, len(values) // 2].astype(np.float64)
        deviations = columns - median[:, None]
        distances = np.abs(deviations)
        deviations[distances > _limits(distances, known_std[block])[:, None]] = 0
        mean[block] = median + deviations.mean(axis=1)
        variance[block] = deviations.var(axis=1)
    return mean, variance


def _limits(distances: Float64Array, known_std: Float64Array) -> Float64Array:
    """For each row of distances from a median, the one beyond which a reading is wild.

    The usual distance is the 98th percentile of all but the farthest value. So rare readings can be wild, and so can
    one value however often it comes. Clipping them costs the network nothing: it still sees when they are there.
    """
    ordered = np.sort(distances, axis=1)
    rows = np.arange(len(ordered))
    nearer = np.count_nonzero(ordered < 0.999 * ordered[:, -1:], axis=1)
    zeros = np.count_nonzero(ordered == 0, axis=1)
    percentile = (_ORDINARY_SHARE * (nearer - 1)).astype(np.int64)
    usual = ordered[rows, np.where(percentile < zeros, (zeros + nearer) // 2, percentile)]  # sparse: those that are set
    without_spread = np.where(known_std > 0, _WILD_DEVIATIONS * known_std, np.inf)
    return np.where(nearer > zeros, _WILD_DISTANCE * np.maximum(usual, known_std), without_spread)
