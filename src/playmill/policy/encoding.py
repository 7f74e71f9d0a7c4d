"""From an observation to a perceptron's input: numbers normalised or scaled, ids one-hot, vectors projected."""

from collections.abc import Sequence

import numpy as np

from playmill.basics.aliases import Doubles, Flags, Floats, Integers
from playmill.errors import InputError
from playmill.kit.native.bundle import Bundle
from playmill.kit.native.compiler import routine
from playmill.kit.native.lanes import LANES, Lanes, load_clipped, store, store_clipped
from playmill.kit.native.memory import fill_bytes, span
from playmill.kit.native.pool import DONE, Job
from playmill.kit.observations import ObservationLayout, Vector
from playmill.policy.fields import Rows
from playmill.policy.team import ALONE, Team
from playmill.policy.vectors import clamp

MOST_PROJECTED = 4096

_CLIP = 10.0  # standard deviations
_LEAST_VARIANCE = 1e-8
_ROWS_PER_TASK = 2048


class Encoding(Bundle):
    """input = clip((observation - shift) × gain, ±limit), column by column, except for ids.

    With a projection, the projected columns make the first inputs together, and the others follow.
    """

    shift: Floats
    gain: Floats
    limit: Floats
    vocabulary: Integers  # by column; 0 for a number
    projected: Flags  # by column
    runs: Integers  # by column: how many from there on are each one input
    projection: Floats  # (projected columns, components)
    inputs: int
    is_plain: bool  # each column is one input


def vector_columns(layout: ObservationLayout) -> Flags:
    vectors = [isinstance(layout.fields.get(block.name), Vector) for block in layout.blocks]
    return np.repeat(vectors, [block.size for block in layout.blocks])


class Encoder:
    """An encoding and the running statistics behind it, which belong to the policy and are saved with it."""

    def __init__(self, layout: ObservationLayout, normalize: bool, components: int | None = None) -> None:
        sizes = [block.size for block in layout.blocks]
        self.normalizes = normalize
        self.count = 0
        self.mean = np.zeros(layout.size)
        self.variance = np.ones(layout.size)
        self.normalized = np.repeat([normalize and block.normalize for block in layout.blocks], sizes)
        vocabulary = np.repeat([block.vocabulary for block in layout.blocks], sizes).astype(np.int64)
        self.components = components
        projected = vector_columns(layout) & (components is not None)
        if components is not None and not (components <= projected.sum() <= MOST_PROJECTED):
            raise InputError(
                f"pca needs an observation with from {components:,} to {MOST_PROJECTED:,} numbers in vector fields, "
                f"and this one has {projected.sum():,}. Lower it, or drop it."
            )
        columns, ends = np.arange(layout.size), np.flatnonzero(np.append((vocabulary > 0) | projected, True))
        self.encoding = Encoding(
            shift=np.zeros(layout.size, np.float32),
            gain=np.repeat([block.scale for block in layout.blocks], sizes).astype(np.float32),
            limit=np.where(self.normalized, _CLIP, np.inf).astype(np.float32),
            vocabulary=vocabulary,
            projected=projected,
            runs=ends[np.searchsorted(ends, columns)] - columns,
            projection=np.zeros((projected.sum(), components or 0), np.float32),
            inputs=layout.one_hot_size - int(projected.sum()) + (components or 0),
            is_plain=not (vocabulary.any() or projected.any()),
        )

    def set_statistics(self, count: int, mean: Doubles, variance: Doubles) -> None:
        self.count, self.mean, self.variance = count, mean, variance
        np.copyto(self.encoding.shift, mean, where=self.normalized | self.encoding.projected)
        np.copyto(self.encoding.gain, (variance + _LEAST_VARIANCE) ** -0.5, where=self.normalized)


@routine
def _scaled(encoding: Encoding, observation: Floats, column: int) -> Lanes:
    """Zeros past the observation's end."""
    limit = load_clipped(encoding.limit, column)
    shifted = load_clipped(observation, column) - load_clipped(encoding.shift, column)
    return clamp(shifted * load_clipped(encoding.gain, column), 0 - limit, limit)


@routine
def encode(encoding: Encoding, observation: Floats, inputs: Floats) -> None:
    """`inputs` is padded to whole lanes."""
    if encoding.is_plain:
        for column in range(0, len(observation), LANES):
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
            loadings = span(encoding.projection, loadings_start, components)
            for component in range(components):
                inputs[component] += scaled * loadings[component]
            loadings_start += components
        elif vocabulary > 0:
            inputs[position + min(max(int(observation[column]), 0), vocabulary - 1)] = 1.0
            position += vocabulary
        else:
            for done in range(0, run, LANES):
                store_clipped(span(inputs, position, run), done, _scaled(encoding, observation, column + done))
            position += run
        column += run


class _Sums(Bundle):
    observations: Floats
    sums: Doubles  # (tasks, 2, columns): of deviations from the first row, and of their squares


class StatisticsUpdater:
    """Merges observations into an encoder's statistics (Chan, Golub and LeVeque, 1979)."""

    def __init__(self, encoder: Encoder, threads: int, pooled: Sequence[Rows] = (), team: Team = ALONE) -> None:
        self._encoder, self._pooled, self._team = encoder, pooled, team
        nothing = _Sums(observations=np.zeros((0, 0), np.float32), sums=np.zeros((0, 0, 0)))
        self._job = Job(_sum_kernel, nothing, threads) if encoder.normalized.any() or encoder.components else None

    def add(self, observations: Floats) -> None:
        if self._job is None:
            return
        encoder, arguments, count = self._encoder, self._job.arguments, len(observations)
        arguments.observations = observations
        arguments.sums = np.zeros((-(-count // _ROWS_PER_TASK), 2, observations.shape[1]))
        self._job.run(len(arguments.sums))
        offset, square = arguments.sums.sum(axis=0) / count
        mean, variance = observations[0] + offset, np.maximum(square - offset**2, 0.0)
        samples = np.full(len(mean), count)
        for rows in self._pooled:
            assert rows.features is not None
            columns = rows.features.columns
            present = observations[:, columns].reshape(count, *rows.shape)[observations[:, rows.present.columns] != 0]
            mean[columns], variance[columns] = encoder.mean[columns], encoder.variance[columns]
            samples[columns] = len(present)
            if len(present):
                moments = present.mean(axis=0, dtype=np.float64), present.var(axis=0, dtype=np.float64)
                mean[columns], variance[columns] = np.tile(moments, rows.shape[0])

        _, mean, variance = self._team.pool(samples, mean, variance)
        count = int(self._team.sums(count)[0])
        share, gap = count / (encoder.count + count), mean - encoder.mean
        variance = (1 - share) * encoder.variance + share * variance + share * (1 - share) * gap**2
        mean = encoder.mean + share * gap
        if encoder.encoding.projection.any():  # the components are those of the columns as they were scaled then
            for new, old in ((mean, encoder.mean), (variance, encoder.variance)):
                np.copyto(new, old, where=encoder.encoding.projected)
        encoder.set_statistics(encoder.count + count, mean, variance)


def _sum_kernel(job: _Sums, task: int, worker: int) -> int:
    rows, columns = job.observations.shape
    origin, sums, squares = job.observations[0], job.sums[task, 0], job.sums[task, 1]
    for row in range(task * _ROWS_PER_TASK, min((task + 1) * _ROWS_PER_TASK, rows)):
        observation = span(job.observations, row * columns, columns)
        for column in range(columns):
            deviation = np.float64(observation[column]) - origin[column]
            sums[column] += deviation
            squares[column] += deviation * deviation
    return DONE
