"""What some envs said in one step: copied, checked, and summed into episodes."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from playmill.envs.python.action_codec import ActionCodec
from playmill.envs.python.buffers import GOING, TERMINATED, TRUNCATED, Buffers
from playmill.envs.python.observation_codec import LARGEST_FLOAT, ObservationCodec, ObservationWriter, Origin
from playmill.envs.python.spaces import Misfit
from playmill.errors import quote

MASK_KEY = "action_mask"
SUCCESS_KEY = "is_success"

_NO_METRICS = {MASK_KEY, "TimeLimit.truncated"}
_MAX_INFO_DEPTH = 4


Episode = tuple[int, float, float, bool, dict[str, float]]
"""Its row in the batch, return and length, whether it was capped, and the numbers in its last info.

A named tuple would take several times as long to send.
"""


class RowMisfit(Misfit):
    def __init__(self, row: int, problem: str) -> None:
        super().__init__(problem)
        self.row = row


def numbers_in(info: Any, prefix: str = "", depth: int = 1) -> dict[str, float]:
    """The finite single numbers in an info. One in an inner dict is named OUTER/INNER."""
    found: dict[str, float] = {}
    for key, value in info.items() if isinstance(info, dict) else ():
        if isinstance(value, np.ndarray | np.generic) and value.size == 1:
            value = value.item()
        if key in _NO_METRICS:
            continue
        if isinstance(value, int | float) and abs(value) <= LARGEST_FLOAT:
            found[f"{prefix}{key}"] = float(value)
        elif depth < _MAX_INFO_DEPTH:
            found |= numbers_in(value, f"{prefix}{key}/", depth + 1)
    return found


class Ledger:
    """Between `open` and `close`, drivers write into it. Rows are counted from its own first."""

    def __init__(
        self, observation: ObservationCodec, action: ActionCodec, buffers: Buffers, first_row: int, thorough: bool
    ) -> None:
        self._first_row = first_row
        self.thorough = thorough
        self.buffers = buffers
        self.action = action
        writer = ObservationWriter(observation, buffers.observations)
        self.show, self.plain_view = writer.write, writer.plain_view
        self.plain_shape = observation.leaves[0].shape
        self.reward_cells = buffers.rewards.data  # takes a number faster than the array does
        self.show_final = ObservationWriter(observation, buffers.final_observations).write
        self.lengths = np.zeros(len(buffers.live), np.int64)
        self.has_masks = False
        self._observation = observation
        self._origin: Origin = {}
        self._earned = np.zeros(len(buffers.live))
        self._given_masks = np.ones((len(buffers.live), action.mask_entries), np.float32)
        self._ended: list[tuple[int, bool, bool, dict[str, float]]] = []
        buffers.masks[:] = True

    def set_origin(self, origin: Origin) -> None:
        """Drivers take up the change when they are reset."""
        if origin == self._origin:
            return
        self._origin = origin
        writer = ObservationWriter(self._observation, self.buffers.observations, origin)
        self.show, self.plain_view = writer.write, writer.plain_view
        self.show_final = ObservationWriter(self._observation, self.buffers.final_observations, origin).write

    def forget(self, rows: slice) -> None:
        """Drop the episodes under way in these rows."""
        self.lengths[rows] = self._earned[rows] = self.buffers.rewards[rows] = self.buffers.observations[rows] = 0
        self.buffers.outcomes[rows] = GOING

    def open(self) -> None:
        self.buffers.rewards.fill(0)
        self.buffers.outcomes.fill(GOING)
        self.lengths += self.buffers.live

    def pay(self, row: int, reward: Any) -> None:
        try:
            self.buffers.rewards[row] = np.asarray(reward, float).item()
        except (TypeError, ValueError):
            raise Misfit(f"the reward is {quote(reward)}, not one number") from None

    def allow(self, rows: int | slice, mask: Any) -> None:
        """Note a row's mask, or a flat one for each of several rows. None allows everything."""
        if mask is not None:
            self.has_masks = True
            self._given_masks[rows] = mask if isinstance(rows, slice) else self.action.flat_mask(mask)
        elif self.has_masks:
            self._given_masks[rows] = 1

    def end(self, row: int, terminated: bool, capped: bool, last_numbers: dict[str, float]) -> None:
        """Its final observation must have been shown if it did not terminate, or if the ledger is `thorough`."""
        self.buffers.outcomes[row] = TERMINATED if terminated else TRUNCATED
        self._ended.append((row, terminated, capped, last_numbers))

    def close(self) -> list[Episode]:
        """Check what the step left behind, and return the episodes that it ended."""
        buffers = self.buffers
        if np.count_nonzero(sound := abs(buffers.rewards) <= LARGEST_FLOAT) < len(sound):
            row = int(np.argmin(sound))
            raise RowMisfit(row, f"the reward is {buffers.rewards[row]}")
        self._earned += buffers.rewards
        episodes: list[Episode] = []
        earned, lengths = self._earned.data, self.lengths.data  # these give Python numbers, and faster
        for row, terminated, capped, last_numbers in self._ended:
            if not terminated and (problem := self._observation.find_problem(buffers.final_observations[row, None])):
                raise RowMisfit(row, problem[1])
            episodes.append((self._first_row + row, earned[row], lengths[row], capped, last_numbers))
            earned[row] = lengths[row] = 0
        self._ended.clear()
        self.check_views()
        return episodes

    def check_views(self) -> None:
        """Refuse an observation or mask that the policy could not act on."""
        buffers = self.buffers
        if problem := self._observation.find_problem(buffers.observations):
            raise RowMisfit(*problem)
        if not self.has_masks:
            return
        buffers.masks[:, self.action.mask_columns] = mask_flags(self._given_masks)
        if empty := self.action.find_empty(buffers.masks):
            raise RowMisfit(empty[0], f"the mask of {empty[1]} is empty, but the episode has not ended")


def mask_flags(masks: NDArray[np.float32]) -> NDArray[np.bool_]:
    """Other numbers than 0 and 1 are refused: a mask of 0 and -inf, for one, means the opposite."""
    flags: NDArray[np.bool_] = masks != 0
    if not np.array_equal(flags, masks):
        row, entry = np.argwhere(flags != masks)[0].tolist()
        raise RowMisfit(row, f"the mask holds {masks[row, entry]:g}, where only 0 and 1 have a meaning")
    return flags


def mask_in(observation: Any, info: Any, in_observation: bool) -> Any:
    """The mask in the observation, or else in the info, or else None."""
    if in_observation:
        return observation[MASK_KEY]
    return info.get(MASK_KEY) if isinstance(info, Mapping) else None
