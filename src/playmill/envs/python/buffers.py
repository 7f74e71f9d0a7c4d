"""The arrays through which the learner and the envs speak. They lie in one block, which workers may share."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from playmill.envs.python.action_codec import ActionCodec
from playmill.envs.python.observation_codec import ObservationCodec

GOING, TERMINATED, TRUNCATED = range(3)

_CACHE_LINE = 64


class Buffers(NamedTuple):
    """One row for each env, or for each agent or sub-env in it."""

    actions: NDArray[np.int32]
    stages: NDArray[np.int32]  # for the next episode
    rewards: NDArray[np.float64]  # of the last step
    outcomes: NDArray[np.int8]
    final_observations: NDArray[np.float32]  # written only on truncation
    observations: NDArray[np.float32]  # for the next step
    masks: NDArray[np.bool_]
    live: NDArray[np.bool_]  # whether the next step will be a transition that counts

    def rows(self, first: int, last: int) -> "Buffers":
        return Buffers(*(array[first:last] for array in self))  # type: ignore[arg-type]


class BufferPlan:
    def __init__(self, observation: ObservationCodec, action: ActionCodec, rows: int) -> None:
        self._arrays: list[tuple[tuple[int, ...], Any]] = [
            ((rows, action.slots), np.int32),
            ((rows,), np.int32),
            ((rows,), np.float64),
            ((rows,), np.int8),
            ((rows, observation.size), np.float32),
            ((rows, observation.size), np.float32),
            ((rows, action.width), np.bool_),
            ((rows,), np.bool_),
        ]
        sizes = [math.prod(shape) * np.dtype(dtype).itemsize for shape, dtype in self._arrays]
        self._starts = [0, *np.cumsum([size + -size % _CACHE_LINE for size in sizes]).tolist()]
        self.bytes: int = self._starts.pop()

    def lay_over(self, memory: Any) -> Buffers:
        arrays: list[Any] = [
            np.ndarray(shape, dtype, memory, start)
            for (shape, dtype), start in zip(self._arrays, self._starts, strict=True)
        ]
        return Buffers(*arrays)
