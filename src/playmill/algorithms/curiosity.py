"""A bonus for actions that have seldom been chosen. It enters neither the objective nor any reported return."""

import numpy as np

from playmill.backends.learner import Rollout
from playmill.kit.actions import ActionLayout
from playmill.utils.array_types import Float32Array, Int64Array
from playmill.utils.distributed import SINGLE_PROCESS, ProcessGroup

_REAL_BINS = 16


class Curiosity:
    """1 ÷ √(visits + 1) for a step, where visits counts the earlier times that its action was chosen in the run.

    An action of several slots gets the mean over those that had a choice. A real number counts by 16 ranges.
    Half of the other games that chose it on the same step count as earlier, so the order of games means nothing.
    """

    def __init__(self, layout: ActionLayout, group: ProcessGroup = SINGLE_PROCESS) -> None:
        self._slots, self._group = layout.slots, group
        self._sizes = [_REAL_BINS if slot.real_index >= 0 else int(slot.width) for slot in layout.slots]
        self.visits: Int64Array = np.zeros(sum(self._sizes), np.int64)

    def bonuses(self, rollout: Rollout) -> Float32Array:
        sums, slots = np.zeros((2, len(rollout.live)), np.float32)
        counts = np.split(self.visits, np.cumsum(self._sizes)[:-1])
        for slot, samples, visits in zip(self._slots, rollout.samples.T, counts, strict=True):
            legal = np.count_nonzero(rollout.masks[:, slot.start : slot.start + slot.width], axis=1)
            rows = np.flatnonzero(rollout.live & (legal > (slot.real_index < 0)))
            values = (np.tanh(samples[rows]) + 1) * _REAL_BINS / 2 if slot.real_index >= 0 else samples[rows]
            cells = rows // rollout.games * len(visits) + np.minimum(values.astype(np.int64), len(visits) - 1)
            chosen = np.bincount(cells, minlength=rollout.steps * len(visits)).reshape(rollout.steps, -1)
            self._group.all_reduce(chosen)
            earlier = visits + np.cumsum(chosen, axis=0) - (chosen + 1) / 2
            sums[rows] += (earlier.ravel()[cells] + 1) ** -0.5
            slots[rows] += 1
            visits += chosen.sum(axis=0)
        return np.asarray(sums / np.maximum(slots, 1), np.float32)
