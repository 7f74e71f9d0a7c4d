"""A count-based exploration bonus for actions that have seldom been chosen. No reported return includes it."""

import numpy as np

from playmill.algorithms.rollouts import live_rows
from playmill.backends.learner import Rollout
from playmill.kit.actions import ActionLayout
from playmill.utils.array_types import Float32Array, Int64Array
from playmill.utils.distributed import ProcessGroup

_REAL_BINS = 16  # into which a real-valued action is sorted for counting


class Curiosity:
    """Gives each step `coef` ÷ √(visits + 1), where visits counts the earlier times that its action was chosen.

    Each slot (one discrete choice or real number of the action) is counted separately, and the bonus is the mean over
    the slots that offered a choice. If other envs chose the same option on the same step, half of them count as
    earlier visits, so that the order of the envs does not matter.

    Attributes:
        visits: The count of each option of each slot, over the whole run and all ranks.
    """

    def __init__(self, layout: ActionLayout, coef: float, group: ProcessGroup) -> None:
        self._slots = layout.slots
        self._coef = coef
        self._group = group
        self._sizes = [_REAL_BINS if slot.real_index >= 0 else int(slot.width) for slot in layout.slots]
        self.visits: Int64Array = np.zeros(sum(self._sizes), np.int64)

    def add_bonus(self, rollout: Rollout) -> dict[str, float]:
        """Count a rollout's actions and add the bonus to its rewards. Return the mean bonus as a metric."""
        bonuses = self._coef * self._count(rollout)
        rollout.rewards[:] += bonuses
        mean, _ = self._group.mean_and_variance(bonuses[live_rows(rollout)])
        return {"curiosity/bonus": float(mean)}

    def _count(self, rollout: Rollout) -> Float32Array:
        """Add a rollout's actions to `visits`, and return each row's bonus without the coefficient."""
        totals = np.zeros(len(rollout.live), np.float32)
        slots_counted = np.zeros(len(rollout.live), np.float32)
        visits_by_slot = np.split(self.visits, np.cumsum(self._sizes)[:-1])  # views
        for slot, samples, visits in zip(self._slots, rollout.actions.T, visits_by_slot, strict=True):
            num_legal = np.count_nonzero(rollout.masks[:, slot.start : slot.start + slot.width], axis=1)
            if slot.real_index >= 0:
                rows = np.flatnonzero(rollout.live & (num_legal > 0))
                options = (np.tanh(samples[rows]) + 1) * _REAL_BINS / 2
            else:
                rows = np.flatnonzero(rollout.live & (num_legal > 1))
                options = samples[rows]

            # `chosen` counts each option on each step, and `cells` holds each row's flat index in it.
            steps = rows // rollout.num_envs
            cells = steps * len(visits) + np.minimum(options.astype(np.int64), len(visits) - 1)
            chosen = np.bincount(cells, minlength=rollout.num_steps * len(visits)).reshape(rollout.num_steps, -1)
            self._group.all_reduce(chosen)
            earlier = visits + np.cumsum(chosen, axis=0) - (chosen + 1) / 2

            totals[rows] += (earlier.ravel()[cells] + 1) ** -0.5
            slots_counted[rows] += 1
            visits += chosen.sum(axis=0)
        return np.asarray(totals / np.maximum(slots_counted, 1), np.float32)
