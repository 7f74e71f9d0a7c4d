"""A mean and variance that ignore outliers, such as a sensor's huge value for "no echo".

One such value would swamp a column's variance, and the normaliser would then squash all real readings to zero.
Ignoring it costs the network nothing: the value is clipped, so the network still sees when it is there.
"""

import numpy as np

from playmill.utils.array_types import Float32Array, Float64Array

_TYPICAL_QUANTILE = 0.98
_MAX_TYPICAL_DISTANCES = 30.0  # a value further than this from the median is an outlier
# A column that is constant but for one value may be a rare flag. With this limit, in running standard deviations, a
# flag that is set once in 10**8 steps is not taken for an outlier.
_MAX_FLAG_DEVIATIONS = 1e4
_SAME_AS_FARTHEST = 0.999  # a distance above this fraction of the largest counts as the same value
_MAX_SORTED_AT_ONCE = 2**20  # numbers


def robust_moments(values: Float32Array, running_std: Float64Array) -> tuple[Float64Array, Float64Array]:
    """Return the mean and the variance of each column, with its outliers replaced by its median.

    Args:
        values: The batch, of shape (samples, columns).
        running_std: Each column's standard deviation so far, or 0. A value within 30 times this of the median is never
            an outlier.
    """
    num_samples, num_columns = values.shape
    mean = np.zeros(num_columns)
    variance = np.zeros(num_columns)
    block_width = max(1, _MAX_SORTED_AT_ONCE // num_samples)
    for start in range(0, num_columns, block_width):
        block = slice(start, start + block_width)
        ordered = np.sort(np.ascontiguousarray(values[:, block].T), axis=1)  # (columns, samples)
        median = ordered[:, num_samples // 2].astype(np.float64)
        deviations = ordered - median[:, None]
        distances = np.abs(deviations)
        deviations[distances > _outlier_thresholds(distances, running_std[block])[:, None]] = 0
        mean[block] = median + deviations.mean(axis=1)
        variance[block] = deviations.var(axis=1)
    return mean, variance


def _outlier_thresholds(distances: Float64Array, running_std: Float64Array) -> Float64Array:
    """Return the distance from the median beyond which a value is an outlier, from distances (columns, samples).

    It is a multiple of the typical distance, which is the 98th percentile of all values but the farthest one. So rare
    values can be outliers, and so can a single value however often it occurs.
    """
    ordered = np.sort(distances, axis=1)
    num_nearer = np.count_nonzero(ordered < _SAME_AS_FARTHEST * ordered[:, -1:], axis=1)
    num_zeros = np.count_nonzero(ordered == 0, axis=1)
    typical_index = (_TYPICAL_QUANTILE * (num_nearer - 1)).astype(np.int64)
    # In a sparse column that percentile is 0, so the median of the nonzero distances takes its place.
    typical_index = np.where(typical_index < num_zeros, (num_zeros + num_nearer) // 2, typical_index)
    typical = ordered[np.arange(len(ordered)), typical_index]

    has_spread = num_nearer > num_zeros  # there is more in the column than its median and its farthest value
    flag_threshold = np.where(running_std > 0, _MAX_FLAG_DEVIATIONS * running_std, np.inf)
    return np.where(has_spread, _MAX_TYPICAL_DISTANCES * np.maximum(typical, running_std), flag_threshold)
