"""From an observation to a perceptron's input: numbers normalised or scaled, ids one-hot, vectors projected."""

from collections.abc import Sequence

import numpy as np

from playmill.errors import InputError
from playmill.jit.bundle import Bundle
from playmill.jit.compiler import fastmath
from playmill.jit.jobs import STATUS_OK, Job
from playmill.jit.memory import fill_bytes, flat_slice
from playmill.jit.simd import SIMD_WIDTH, SimdVector, masked_load, masked_store, store
from playmill.kit.observations import ObservationLayout, Vector
from playmill.nn.fields import InputField, SetField
from playmill.nn.outliers import robust_moments
from playmill.nn.simd_math import clamp
from playmill.utils.array_types import BoolArray, Float32Array, Float64Array, Int64Array
from playmill.utils.distributed import SINGLE_PROCESS, ProcessGroup

MAX_PROJECTED = 4096

_CLIP = 10.0  # standard deviations
_EPSILON = 1e-8  # added to a variance
_MIN_VARIANCE = 1e-70  # so that a gain fits float32
_SUSPECT_VARIANCE = 16.0  # a rollout with this many times the running variance is searched for wild readings
_ROWS_PER_TASK = 2048


class InputTransform(Bundle):
    """input = clip((observation - shift) × gain, ±limit), column by column, except for ids.

    With a projection, the projected columns make the first inputs together, and the others follow.
    """

    shift: Float32Array
    gain: Float32Array
    limit: Float32Array
    vocabulary: Int64Array  # by column; 0 for a number
    projected: BoolArray  # by column
    standardized: BoolArray  # by column: of a grid that is normalised, and not divided by its declared range
    runs: Int64Array  # by column: how many from there on are each one input
    projection: Float32Array  # (projected columns, components)
    inputs: int
    is_plain: bool  # each column is one input


def vector_columns(layout: ObservationLayout) -> BoolArray:
    vectors = [isinstance(layout.fields.get(block.name), Vector) for block in layout.blocks]
    return np.repeat(vectors, [block.size for block in layout.blocks])


class Preprocessor:
    """An encoding and the running statistics behind it, which belong to the policy and are saved with it.

    `robust` statistics leave out wild readings and work in any unit. Those of checkpoint format 1 are not robust.
    """

    def __init__(
        self, layout: ObservationLayout, normalize: bool, components: int | None = None, robust: bool = True
    ) -> None:
        self.robust = robust
        sizes = [block.size for block in layout.blocks]
        self.normalizes = normalize
        self.count = 0
        self.mean = np.zeros(layout.size)
        self.variance = np.ones(layout.size)
        self.normalized = np.repeat([normalize and block.normalize for block in layout.blocks], sizes)
        vocabulary = np.repeat([block.vocabulary for block in layout.blocks], sizes).astype(np.int64)
        self.components = components
        projected = vector_columns(layout) & (components is not None)
        if components is not None and not (components <= projected.sum() <= MAX_PROJECTED):
            raise InputError(
                f"pca needs an observation with from {components:,} to {MAX_PROJECTED:,} numbers in vector fields, "
                f"and this one has {projected.sum():,}. Lower it, or drop it."
            )
        columns, ends = np.arange(layout.size), np.flatnonzero(np.append((vocabulary > 0) | projected, True))
        self.transform = InputTransform(
            shift=np.zeros(layout.size, np.float32),
            gain=np.repeat([block.scale for block in layout.blocks], sizes).astype(np.float32),
            limit=np.where(self.normalized, _CLIP, np.inf).astype(np.float32),
            vocabulary=vocabulary,
            projected=projected,
            standardized=np.zeros(layout.size, np.bool_),
            runs=ends[np.searchsorted(ends, columns)] - columns,
            projection=np.zeros((projected.sum(), components or 0), np.float32),
            inputs=layout.one_hot_size - int(projected.sum()) + (components or 0),
            is_plain=not (vocabulary.any() or projected.any()),
        )

    def standardize_grid(self, columns: slice) -> None:
        """It takes effect with the next statistics."""
        self.normalized[columns] = True
        self.transform.standardized[columns] = True
        self.transform.limit[columns] = _CLIP

    def set_statistics(self, count: int, mean: Float64Array, variance: Float64Array) -> None:
        self.count, self.mean, self.variance = count, mean, variance
        np.copyto(self.transform.shift, mean, where=self.normalized | self.transform.projected)
        epsilon = np.full(len(variance), _EPSILON)
        if self.robust:  # it must not drown a small variance
            np.copyto(epsilon, np.clip(0.01 * variance, _MIN_VARIANCE, _EPSILON), where=variance > 0)
        np.copyto(self.transform.gain, (variance + epsilon) ** -0.5, where=self.normalized)


@fastmath
def _scaled(encoding: InputTransform, observation: Float32Array, column: int) -> SimdVector:
    """Zeros past the observation's end."""
    limit = masked_load(encoding.limit, column)
    shifted = masked_load(observation, column) - masked_load(encoding.shift, column)
    return clamp(shifted * masked_load(encoding.gain, column), 0 - limit, limit)


@fastmath
def encode(encoding: InputTransform, observation: Float32Array, inputs: Float32Array) -> None:
    """`inputs` is padded to whole lanes."""
    if encoding.is_plain:
        for column in range(0, len(observation), SIMD_WIDTH):
            store(inputs, column, _scaled(encoding, observation, column))
        return
    fill_bytes(inputs, 0)
    components = position = encoding.projection.shape[1]
    loadings_start = column = 0
    while column < len(observation):
        vocabulary, run = encoding.vocabulary[column], max(encoding.runs[column], 1)
        if encoding.projected[column]:
            scaled = (observation[column] - encoding.shift[column]) * encoding.gain[column]
            scaled = min(max(scaled, -encoding.limit[column]), encoding.limit[column])
            loadings = flat_slice(encoding.projection, loadings_start, components)
            for component in range(components):
                inputs[component] += scaled * loadings[component]
            loadings_start += components
        elif vocabulary > 0:
            inputs[position + min(max(int(observation[column]), 0), vocabulary - 1)] = 1.0
            position += vocabulary
        else:
            for done in range(0, run, SIMD_WIDTH):
                masked_store(flat_slice(inputs, position, run), done, _scaled(encoding, observation, column + done))
            position += run
        column += run


class _Sums(Bundle):
    observations: Float32Array
    sums: Float64Array  # (tasks, 2, columns): of deviations from the first row, and of their squares


class StatisticsUpdater:
    """Merges observations into an encoder's statistics (Chan, Golub and LeVeque, 1979)."""

    def __init__(
        self,
        encoder: Preprocessor,
        threads: int,
        pooled: Sequence[SetField | InputField] = (),
        group: ProcessGroup = SINGLE_PROCESS,
    ) -> None:
        self._encoder, self._pooled, self._group = encoder, pooled, group
        nothing = _Sums(observations=np.zeros((0, 0), np.float32), sums=np.zeros((0, 0, 0)))
        self._job = Job(_sum_kernel, nothing, threads)

    def add(self, observations: Float32Array) -> None:
        encoder, arguments, count = self._encoder, self._job.arguments, len(observations)
        if not (encoder.normalized.any() or encoder.components):
            return
        arguments.observations = observations
        arguments.sums = np.zeros((-(-count // _ROWS_PER_TASK), 2, observations.shape[1]))
        self._job.run(len(arguments.sums))
        offset, square = arguments.sums.sum(axis=0) / count
        mean, variance = observations[0] + offset, np.maximum(square - offset**2, 0.0)
        samples = np.full(len(mean), count)

        by_itself = encoder.normalized.copy()
        for field in self._pooled:
            columns, features, values = self._pool(field, observations)
            by_itself[columns] = False
            if values is None:
                continue
            mean[columns], variance[columns] = encoder.mean[columns], encoder.variance[columns]
            samples[columns] = len(values)
            if len(values):
                moments = values.mean(axis=0, dtype=np.float64), values.var(axis=0, dtype=np.float64)
                first_columns = columns.start + np.unique(features, return_index=True)[1]
                self._leave_out_wild(values, *moments, encoder.variance[first_columns], np.ones(values.shape[1], bool))
                mean[columns], variance[columns] = moments[0][features], moments[1][features]
        self._leave_out_wild(observations, mean, variance, encoder.variance, by_itself)

        _, mean, variance = self._group.pool_moments(samples, mean, variance)
        count = int(self._group.all_reduce_scalars(count)[0])
        share, gap = count / (encoder.count + count), mean - encoder.mean
        variance = (1 - share) * encoder.variance + share * variance + share * (1 - share) * gap**2
        mean = encoder.mean + share * gap
        if encoder.transform.projection.any():  # the components are those of the columns as they were scaled then
            for new, old in ((mean, encoder.mean), (variance, encoder.variance)):
                np.copyto(new, old, where=encoder.transform.projected)
        encoder.set_statistics(encoder.count + count, mean, variance)

    def _pool(
        self, field: SetField | InputField, observations: Float32Array
    ) -> tuple[slice, Int64Array, Float32Array | None]:
        """A field's columns, which feature or channel each of them is, and its values as (samples, those).

        There are no values for a grid that needs no statistics.
        """
        if isinstance(field, SetField):
            assert field.features is not None
            columns, (rows, features) = field.features.columns, field.shape
            present = observations[:, field.present.columns] != 0
            values = observations[:, columns].reshape(len(observations), rows, features)[present]
            return columns, np.tile(np.arange(features), rows), values
        channels = np.indices(field.shape)[2 if field.channels_last else 0].ravel()
        if not self._encoder.transform.standardized[field.columns.start]:
            return field.columns, channels, None
        return field.columns, channels, field.by_channel(observations[:, field.columns])

    def _leave_out_wild(
        self, values: Float32Array, mean: Float64Array, variance: Float64Array, known: Float64Array, among: BoolArray
    ) -> None:
        """Correct the mean and variance of these values, in place. `known` is their running variance."""
        if not self._encoder.robust:
            return
        if self._encoder.count == 0:
            known = np.zeros_like(known)
        suspects = np.flatnonzero(among & (variance > _SUSPECT_VARIANCE * known))
        if not len(suspects):
            return
        robust_mean, robust_variance = robust_moments(values.take(suspects, axis=1), np.sqrt(known[suspects]))
        had_wild = ~np.isclose(robust_variance, variance[suspects], rtol=1e-6, atol=0)
        mean[suspects[had_wild]] = robust_mean[had_wild]
        variance[suspects[had_wild]] = robust_variance[had_wild]


def _sum_kernel(job: _Sums, task: int, worker: int) -> int:
    rows, columns = job.observations.shape
    origin, sums, squares = job.observations[0], job.sums[task, 0], job.sums[task, 1]
    for row in range(task * _ROWS_PER_TASK, min((task + 1) * _ROWS_PER_TASK, rows)):
        observation = flat_slice(job.observations, row * columns, columns)
        for column in range(columns):
            deviation = np.float64(observation[column]) - origin[column]
            sums[column] += deviation
            squares[column] += deviation * deviation
    return STATUS_OK
