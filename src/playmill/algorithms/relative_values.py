"""Relative values, for episodes that are a long series of attempts at a rare success.

In such a game, nearly every state is worth what a new episode is worth, and the decisions differ by a thousandth of
that. A critic learns this common part very slowly, since it hears of a success once in thousands of steps. So the
common part is counted instead: it is the mean return G of an episode, the recent rewards divided by the recent episode
ends. The critic learns only the difference from it,

    value(s) = G + critic(s),

for which an episode's last step earns a further -G. The discount then applies to the difference alone, so that it does
not change what is best for long episodes. This is Dinkelbach's method (1967) for the ratio of two sums.

A state whose difference h is large has large TD errors, with a variance that grows about as |h| does. Each advantage
and each error of the critic is therefore divided by the square root of |h|, so that the common states are not drowned.
"""

from dataclasses import dataclass

import numpy as np

from playmill.algorithms.rollouts import episode_ends
from playmill.backends.learner import Rollout
from playmill.kit.game import CUTOFF
from playmill.utils.array_types import BoolArray, Float32Array
from playmill.utils.distributed import SINGLE_PROCESS, ProcessGroup

_REMEMBERED_EPISODES = 200  # G rests on about so many of the latest episodes,
_FORGOTTEN_PER_RUN = 5  # and on no more than the latest fifth of the iterations so far
_MIN_DIFFERENCE = 0.1  # added to each |h|, as a share of their mean


@dataclass
class RelativeValues:
    """Estimates G from the first `num_regular_envs` of this rank's envs, whose episodes start as usual."""

    num_regular_envs: int
    group: ProcessGroup = SINGLE_PROCESS
    reward_sum: float = 0.0  # this and the next decay together
    num_episodes: float = 0.0

    @property
    def mean_return(self) -> float:
        # Without the 1, the ratio would be far too large on average while few episodes have ended.
        return self.reward_sum / (self.num_episodes + 1)

    def update(self, rollout: Rollout, iteration: int) -> None:
        """Count a rollout into the mean return, and subtract that from the reward of each step that terminates."""
        is_regular = self._regular_rows(rollout)
        terminated = episode_ends(rollout).ravel() & (rollout.outcomes != CUTOFF)
        rewards, episodes = self.group.all_reduce_scalars(
            rollout.rewards[is_regular].sum(dtype=np.float64), int((terminated & is_regular).sum())
        )
        forgotten = max(episodes / _REMEMBERED_EPISODES, _FORGOTTEN_PER_RUN / (iteration + 1 + _FORGOTTEN_PER_RUN))
        kept = max(1 - forgotten, 0.0)
        self.reward_sum = kept * self.reward_sum + rewards
        self.num_episodes = kept * self.num_episodes + episodes
        rollout.rewards[terminated] -= self.mean_return

    def error_weights(self, rollout: Rollout) -> Float32Array:
        """Return the factor on each row's advantage and critic's error. Their mean is 1."""
        is_regular = self._regular_rows(rollout)
        differences = np.abs(rollout.values - self._mean(rollout.values, is_regular))
        sizes = differences + _MIN_DIFFERENCE * self._mean(differences, rollout.live) + np.finfo(np.float32).tiny
        weights: Float32Array = 1 / np.sqrt(sizes)
        return weights / np.float32(self._mean(weights, rollout.live))

    def _regular_rows(self, rollout: Rollout) -> BoolArray:
        return rollout.live & np.tile(np.arange(rollout.num_envs) < self.num_regular_envs, rollout.num_steps)

    def _mean(self, values: Float32Array, rows: BoolArray) -> float:
        total, count = self.group.all_reduce_scalars(values.sum(where=rows, dtype=np.float64), int(rows.sum()))
        return total / max(count, 1)
