"""From an observation to a perceptron's input: numbers normalised or scaled, ids one-hot."""

import numpy as np

from playmill.kit.native.bundle import Bundle
from playmill.kit.native.compiler import routine
from playmill.kit.native.memory import Doubles, Floats, Integers, fill_bytes, span
from playmill.kit.native.pool import DONE, Job
from playmill.kit.observations import ObservationLayout

_CLIP = 10.0  # standard deviations
_LEAST_VARIANCE = 1e-8
_ROWS_PER_TASK = 2048


class Encoding(Bundle):
    """input = clip((observation - shift) × gain, ±limit), column by column, except for ids."""

    shift: Floats
    gain: Floats
    limit: Floats
    vocabulary: Integers  # by column; 0 for a number
    inputs: int
    has_ids: bool


class Encoder:
    """An encoding and the running statistics behind it, which belong to the policy and are saved with it."""

    def __init__(self, layout: ObservationLayout, normalize: bool) -> None:
        sizes = [block.size for block in layout.blocks]
        self.normalizes = normalize
        self.count = 0
        self.mean = np.zeros(layout.size)
        self.variance = np.ones(layout.size)
        self.normalized = np.repeat([normalize and block.normalize for block in layout.blocks], sizes)
        vocabulary = np.repeat([block.vocabulary for block in layout.blocks], sizes).astype(np.int64)
        self.encoding = Encoding(
            shift=np.zeros(layout.size, np.float32),
            gain=np.repeat([block.scale for block in layout.blocks], sizes).astype(np.float32),
            limit=np.where(self.normalized, _CLIP, np.inf).astype(np.float32),
            vocabulary=vocabulary,
            inputs=layout.one_hot_size,
            has_ids=bool(vocabulary.any()),
        )

    def set_statistics(self, count: int, mean: Doubles, variance: Doubles) -> None:
        self.count, self.mean, self.variance = count, mean, variance
        np.copyto(self.encoding.shift, mean, where=self.normalized)
        np.copyto(self.encoding.gain, (variance + _LEAST_VARIANCE) ** -0.5, where=self.normalized)


@routine
def encode(encoding: Encoding, observation: Floats, inputs: Floats) -> None:
    shift, gain, limit = encoding.shift, encoding.gain, encoding.limit
    if not encoding.has_ids:
        for column in range(len(observation)):
            scaled = (observation[column] - shift[column]) * gain[column]
            inputs[column] = -limit[column] if scaled < -limit[column] else min(scaled, limit[column])
        return
    fill_bytes(inputs, 0)
    position = 0
    for column in range(len(observation)):
        vocabulary = encoding.vocabulary[column]
        if vocabulary > 0:
            inputs[position + min(max(int(observation[column]), 0), vocabulary - 1)] = 1.0
        else:
            scaled = (observation[column] - shift[column]) * gain[column]
            inputs[position] = -limit[column] if scaled < -limit[column] else min(scaled, limit[column])
        position += max(vocabulary, 1)


class _Sums(Bundle):
    observations: Floats
    sums: Doubles  # (tasks, 2, columns): of deviations from the first row, and of their squares


class StatisticsUpdater:
    """Merges observations into an encoder's statistics (Chan, Golub and LeVeque, 1979)."""

    def __init__(self, encoder: Encoder, threads: int) -> None:
        self._encoder = encoder
        nothing = _Sums(observations=np.zeros((0, 0), np.float32), sums=np.zeros((0, 0, 0)))
        self._job = Job(_sum_kernel, nothing, threads) if encoder.normalized.any() else None

    def add(self, observations: Floats) -> None:
        if self._job is None:
            return
        encoder, arguments, count = self._encoder, self._job.arguments, len(observations)
        arguments.observations = observations
        arguments.sums = np.zeros((-(-count // _ROWS_PER_TASK), 2, observations.shape[1]))
        self._job.run(len(arguments.sums))
        offset, square = arguments.sums.sum(axis=0) / count
        mean, variance = observations[0] + offset, np.maximum(square - offset**2, 0.0)

        share, gap = count / (encoder.count + count), mean - encoder.mean
        variance = (1 - share) * encoder.variance + share * variance + share * (1 - share) * gap**2
        encoder.set_statistics(encoder.count + count, encoder.mean + share * gap, variance)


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
