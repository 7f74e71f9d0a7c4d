"""From an observation to a network's input: normalising or scaling numbers, one-hot encoding ids, and PCA."""

import numpy as np

from playmill.errors import InputError
from playmill.jit.bundle import Bundle
from playmill.jit.compiler import fastmath
from playmill.jit.memory import fill_bytes, flat_slice
from playmill.jit.simd import SIMD_WIDTH, SimdVector, masked_load, masked_store, store
from playmill.kit.observations import ObservationLayout, Vector
from playmill.nn.simd_math import clamp
from playmill.utils.array_types import BoolArray, Float32Array, Float64Array, Int64Array

_MAX_PCA_COLUMNS = 4096
_CLIP = 10.0  # a normalised number is clipped at this many standard deviations
_EPSILON = 1e-8  # added to a variance
_MAX_RELATIVE_EPSILON = 0.01  # as a fraction of the variance, so that it does not drown a very small one
_MIN_EPSILON = 1e-70  # so that a gain fits float32


class InputTransform(Bundle):
    """The map from an observation to a network's input, as arrays with an entry for each column of the observation.

    A number becomes clip((number - shift) * gain, -limit, limit), and an id becomes a one-hot vector. With PCA, the
    projected columns are then multiplied by `projection`. That gives the first inputs, and the other columns follow.
    """

    shift: Float32Array
    gain: Float32Array
    limit: Float32Array
    vocabulary: Int64Array  # how many values an id can take, or 0 for a number
    projected: BoolArray
    standardized: BoolArray  # true for a grid that is normalised by statistics, and not divided by its declared range
    plain_run: Int64Array  # how many columns in a row, from this one on, are neither ids nor projected
    projection: Float32Array  # (projected columns, components)
    inputs: int  # the size of the network's input
    is_plain: bool  # no column is an id or projected, so each column gives one input


class Preprocessor:
    """An `InputTransform` and the running statistics behind it. They belong to the policy, and are saved with it.

    Args:
        layout: The observation's fields.
        normalize: Whether to normalise the fields that allow it by their running mean and variance.
        components: The number of principal components onto which vector fields are projected, if any.
        robust: Whether the statistics leave out outliers and work for numbers of any magnitude. It is false only for
            a checkpoint of format 1.
    """

    def __init__(
        self, layout: ObservationLayout, normalize: bool, components: int | None = None, robust: bool = True
    ) -> None:
        self.normalizes = normalize
        self.components = components
        self.robust = robust

        self.count = 0  # of observations seen
        self.mean = np.zeros(layout.size)
        self.variance = np.ones(layout.size)

        blocks = layout.blocks
        sizes = [block.size for block in blocks]
        self.normalized = np.repeat([normalize and block.normalize for block in blocks], sizes)  # by column
        vocabulary = np.repeat([block.vocabulary for block in blocks], sizes).astype(np.int64)
        projected = _projected_columns(layout, components)
        num_projected = int(projected.sum())
        is_special = (vocabulary > 0) | projected
        self.transform = InputTransform(
            shift=np.zeros(layout.size, np.float32),
            gain=np.repeat([block.scale for block in blocks], sizes).astype(np.float32),
            limit=np.where(self.normalized, _CLIP, np.inf).astype(np.float32),
            vocabulary=vocabulary,
            projected=projected,
            standardized=np.zeros(layout.size, np.bool_),
            plain_run=_distance_to_next(is_special),
            projection=np.zeros((num_projected, components or 0), np.float32),
            inputs=layout.one_hot_size - num_projected + (components or 0),
            is_plain=not is_special.any(),
        )

    def standardize_grid(self, columns: slice) -> None:
        """Normalise a grid by its statistics instead of its declared range, from the next `set_statistics` on."""
        self.normalized[columns] = True
        self.transform.standardized[columns] = True
        self.transform.limit[columns] = _CLIP

    def set_statistics(self, count: int, mean: Float64Array, variance: Float64Array) -> None:
        """Replace the running statistics, and update the transform in place to match them."""
        self.count = count
        self.mean = mean
        self.variance = variance
        epsilon = np.full(len(variance), _EPSILON)
        if self.robust:
            np.copyto(epsilon, np.clip(_MAX_RELATIVE_EPSILON * variance, _MIN_EPSILON, _EPSILON), where=variance > 0)
        np.copyto(self.transform.shift, mean, where=self.normalized | self.transform.projected)
        np.copyto(self.transform.gain, (variance + epsilon) ** -0.5, where=self.normalized)


def _projected_columns(layout: ObservationLayout, components: int | None) -> BoolArray:
    """Return which columns PCA takes: those of the vector fields, or none if `components` is None."""
    if components is None:
        return np.zeros(layout.size, np.bool_)
    is_vector = [isinstance(layout.fields.get(block.name), Vector) for block in layout.blocks]
    projected = np.repeat(is_vector, [block.size for block in layout.blocks])
    if not components <= projected.sum() <= _MAX_PCA_COLUMNS:
        raise InputError(
            f"pca needs an observation with from {components:,} to {_MAX_PCA_COLUMNS:,} numbers in vector fields, "
            f"and this one has {projected.sum():,}. Lower it, or drop it."
        )
    return projected


def _distance_to_next(flags: BoolArray) -> Int64Array:
    """Return for each index how far it is to the next true flag, counting its own, or to the end."""
    indices = np.arange(len(flags))
    stops = np.flatnonzero(np.append(flags, True))
    return stops[np.searchsorted(stops, indices)] - indices


@fastmath
def encode(transform: InputTransform, observation: Float32Array, inputs: Float32Array) -> None:
    """Apply the transform to one observation. `inputs` is padded to whole SIMD vectors, and its padding gets zeros."""
    if transform.is_plain:
        for column in range(0, len(observation), SIMD_WIDTH):
            store(inputs, column, _normalize_vector(transform, observation, column))
        return

    fill_bytes(inputs, 0)
    num_components = transform.projection.shape[1]
    position = num_components  # in `inputs`
    projection_start = 0
    column = 0
    while column < len(observation):
        vocabulary = transform.vocabulary[column]
        length = max(transform.plain_run[column], 1)  # of the columns that this turn of the loop handles
        if transform.projected[column]:
            value = (observation[column] - transform.shift[column]) * transform.gain[column]
            value = min(max(value, -transform.limit[column]), transform.limit[column])
            projection_row = flat_slice(transform.projection, projection_start, num_components)
            for component in range(num_components):
                inputs[component] += value * projection_row[component]
            projection_start += num_components
        elif vocabulary > 0:
            index = min(max(int(observation[column]), 0), vocabulary - 1)
            inputs[position + index] = 1.0
            position += vocabulary
        else:
            out = flat_slice(inputs, position, length)
            for start in range(0, length, SIMD_WIDTH):
                masked_store(out, start, _normalize_vector(transform, observation, column + start))
            position += length
        column += length


@fastmath
def _normalize_vector(transform: InputTransform, observation: Float32Array, column: int) -> SimdVector:
    """Shift, scale and clip the 16 columns from `column` on. Those past the observation's end give zeros."""
    limit = masked_load(transform.limit, column)
    shifted = masked_load(observation, column) - masked_load(transform.shift, column)
    return clamp(shifted * masked_load(transform.gain, column), 0 - limit, limit)
