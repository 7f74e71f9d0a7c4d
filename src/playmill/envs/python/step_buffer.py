"""The arrays through which a vector env and its instances exchange a step, and the checks of what instances write."""

import itertools
import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from playmill.envs.spaces.codecs import (
    MASK_KEY,
    MAX_FLOAT32,
    ActionCodec,
    ObservationCodec,
    ObservationOrigin,
    ObservationWriter,
    masks_to_bool,
)
from playmill.envs.spaces.leaves import InvalidValueError
from playmill.errors import quote
from playmill.utils.array_types import BoolArray, Float32Array, Float64Array, Int64Array

SUCCESS_KEY = "is_success"

# The values of `StepArrays.dones`. The kit's outcomes are not used here, because importing the kit imports Numba.
NOT_DONE, TERMINATED, TRUNCATED = range(3)

_CACHE_LINE = 64  # bytes
_IGNORED_INFO_KEYS = {MASK_KEY, "TimeLimit.truncated"}
_MAX_INFO_DEPTH = 4

FinishedEpisode = tuple[int, float, float, bool, dict[str, float]]
"""An episode's row, return and length, whether the step cap stopped it, and the metrics in its last info.

It is a plain tuple, because a named one takes several times as long to send from a worker.
"""


class StepArrays(NamedTuple):
    """The inputs and outputs of a step, one row for each env. They lie in one block, which workers may share."""

    actions: NDArray[np.int32]
    stages: NDArray[np.int32]  # for the next episode
    rewards: Float64Array
    dones: NDArray[np.int8]
    final_observations: Float32Array  # written on truncation, and on termination only if asked for
    observations: Float32Array
    masks: BoolArray
    live: BoolArray  # whether the row's next step is a transition
    # For a game with several players:
    seats: Int64Array  # the seat that moves next
    own_seats: Int64Array  # the seat whose rewards and results are reported
    lengths: Int64Array  # of the episodes so far
    is_held: BoolArray  # whether the row sits this step out

    def select(self, rows: slice) -> "StepArrays":
        """Return views of some rows."""
        return StepArrays._make(array[rows] for array in self)


class StepArraysLayout:
    """Where each of the `StepArrays` lies in a block of memory. Each starts on a cache line of its own."""

    def __init__(self, observation: ObservationCodec, action: ActionCodec, num_rows: int) -> None:
        self._shapes_and_dtypes: dict[str, tuple[tuple[int, ...], Any]] = {
            "actions": ((num_rows, action.num_slots), np.int32),
            "stages": ((num_rows,), np.int32),
            "rewards": ((num_rows,), np.float64),
            "dones": ((num_rows,), np.int8),
            "final_observations": ((num_rows, observation.size), np.float32),
            "observations": ((num_rows, observation.size), np.float32),
            "masks": ((num_rows, action.width), np.bool_),
            "live": ((num_rows,), np.bool_),
            "seats": ((num_rows,), np.int64),
            "own_seats": ((num_rows,), np.int64),
            "lengths": ((num_rows,), np.int64),
            "is_held": ((num_rows,), np.bool_),
        }
        sizes = [math.prod(shape) * np.dtype(dtype).itemsize for shape, dtype in self._shapes_and_dtypes.values()]
        padded_sizes = [math.ceil(size / _CACHE_LINE) * _CACHE_LINE for size in sizes]
        *self._offsets, self.nbytes = itertools.accumulate(padded_sizes, initial=0)

    def view(self, memory: Any) -> StepArrays:
        """Return the arrays as views of a buffer of `nbytes`."""
        arrays: dict[str, Any] = {}
        for (name, (shape, dtype)), offset in zip(self._shapes_and_dtypes.items(), self._offsets, strict=True):
            arrays[name] = np.ndarray(shape, dtype, memory, offset)
        return StepArrays(**arrays)


def metrics_in(info: Any, prefix: str = "", depth: int = 1) -> dict[str, float]:
    """Return the finite scalars in an info. One in an inner dict is named OUTER/INNER."""
    metrics: dict[str, float] = {}
    if not isinstance(info, dict):
        return metrics
    for key, value in info.items():
        if key in _IGNORED_INFO_KEYS:
            continue
        if isinstance(value, np.ndarray | np.generic) and value.size == 1:
            value = value.item()
        if isinstance(value, int | float) and abs(value) <= MAX_FLOAT32:
            metrics[f"{prefix}{key}"] = float(value)
        elif depth < _MAX_INFO_DEPTH:
            metrics |= metrics_in(value, f"{prefix}{key}/", depth + 1)
    return metrics


class StepBuffer:
    """One env group's rows of the `StepArrays`, with the return and length of each episode in progress.

    Runners write into it between `begin_step` and `end_step`. The values are then checked for all rows at once, which
    is much cheaper than checking each as it arrives. Rows are counted from the group's first.

    Args:
        first_row: The index of the group's first row in the vector env.
        keeps_terminal_observations: Whether the final observation is wanted on termination too. Learning needs it
            only on truncation.
    """

    def __init__(
        self,
        observation: ObservationCodec,
        action: ActionCodec,
        arrays: StepArrays,
        first_row: int,
        keeps_terminal_observations: bool,
    ) -> None:
        num_rows = len(arrays.live)
        self.observation = observation
        self.action = action
        self.arrays = arrays
        self.keeps_terminal_observations = keeps_terminal_observations
        self.episode_lengths = np.zeros(num_rows, np.int64)
        self.has_masks = False  # whether any instance has given a mask yet
        self._first_row = first_row
        self._returns = np.zeros(num_rows)
        self._env_masks = np.ones((num_rows, action.mask_size), np.float32)  # as the instances gave them
        self._ended: list[tuple[int, bool, bool, dict[str, float]]] = []  # the arguments of `end_episode`
        self._origin: ObservationOrigin = {}
        self._make_writers()
        arrays.masks[:] = True

    def _make_writers(self) -> None:
        writer = ObservationWriter(self.observation, self.arrays.observations, self._origin)
        final_writer = ObservationWriter(self.observation, self.arrays.final_observations, self._origin)
        self.direct_view = writer.direct_view
        self.write_observation = writer.write
        self.write_final_observation = final_writer.write

    def set_origin(self, origin: ObservationOrigin) -> None:
        """Change what is subtracted from observations. The runners must be reset afterwards."""
        if origin != self._origin:
            self._origin = origin
            self._make_writers()

    def clear(self, rows: slice) -> None:
        """Discard the episodes in progress in some rows."""
        self.episode_lengths[rows] = 0
        self._returns[rows] = 0
        self.arrays.rewards[rows] = 0
        self.arrays.observations[rows] = 0
        self.arrays.dones[rows] = NOT_DONE

    def begin_step(self) -> None:
        self.arrays.rewards.fill(0)
        self.arrays.dones.fill(NOT_DONE)
        self.episode_lengths += self.arrays.live

    def write_reward(self, row: int, reward: Any) -> None:
        try:
            self.arrays.rewards[row] = np.asarray(reward, float).item()
        except (TypeError, ValueError):
            raise InvalidValueError(f"the reward is {quote(reward)}, not one number") from None

    def write_mask(self, rows: int | slice, mask: Any) -> None:
        """Write one row's mask in any form, or flat masks for a slice of rows. None allows everything."""
        if mask is not None:
            self.has_masks = True
            self._env_masks[rows] = mask if isinstance(rows, slice) else self.action.flatten_mask(mask)
        elif self.has_masks:
            self._env_masks[rows] = 1

    def end_episode(self, row: int, terminated: bool, capped: bool, metrics: dict[str, float]) -> None:
        """Mark a row's episode as terminated, or else as truncated. Write its final observation first."""
        self.arrays.dones[row] = TERMINATED if terminated else TRUNCATED
        self._ended.append((row, terminated, capped, metrics))

    def end_step(self) -> list[FinishedEpisode]:
        """Check all that the runners wrote in this step, and return the episodes that ended."""
        arrays = self.arrays
        is_finite = abs(arrays.rewards) <= MAX_FLOAT32
        if np.count_nonzero(is_finite) < len(is_finite):
            row = int(np.argmin(is_finite))
            raise InvalidValueError(f"the reward is {arrays.rewards[row]}", row)
        self._returns += arrays.rewards

        # A memoryview gives Python numbers, and is quicker to index than an array.
        returns = self._returns.data
        lengths = self.episode_lengths.data
        episodes: list[FinishedEpisode] = []
        for row, terminated, capped, metrics in self._ended:
            if not terminated:
                problem = self.observation.find_problem(arrays.final_observations[row, None])
                if problem is not None:
                    raise InvalidValueError(problem[1], row)
            episodes.append((self._first_row + row, returns[row], lengths[row], capped, metrics))
            returns[row] = 0
            lengths[row] = 0
        self._ended.clear()
        self.check_observations_and_masks()
        return episodes

    def check_observations_and_masks(self) -> None:
        """Refuse an observation or mask that a policy could not act on, and copy the masks into the shared array."""
        problem = self.observation.find_problem(self.arrays.observations)
        if problem is not None:
            row, description = problem
            raise InvalidValueError(description, row)
        if not self.has_masks:
            return
        self.arrays.masks[:, self.action.mask_columns] = masks_to_bool(self._env_masks)
        empty = self.action.find_empty_mask(self.arrays.masks)
        if empty is not None:
            row, slot_name = empty
            raise InvalidValueError(f"the mask of {slot_name} is empty, but the episode has not ended", row)
