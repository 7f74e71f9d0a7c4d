"""The statistics that PPO takes of its rollouts. Each is taken over the samples of all ranks."""

import math
from dataclasses import dataclass

import numpy as np

from playmill.algorithms.rollouts import episode_ends, live_rows
from playmill.backends.learner import Rollout
from playmill.nn.model import Model
from playmill.nn.running_statistics import StatisticsUpdater
from playmill.utils.array_types import BoolArray, Float32Array, Float64Array, Int64Array
from playmill.utils.distributed import SINGLE_PROCESS, ProcessGroup

_STD_EPSILON = 1e-8
_DECAY_STEPS = 24_000  # an old rollout's weight in the reward scale falls by a factor of e in this many steps
# Undiscounted, an unfinished episode would keep its early costs for ever. They would hold the scale so high
# that the critic saw no reason to finish it.
_MAX_DISCOUNT = 0.999
_MAX_UNPACKED_FLOATS = 2**22


@dataclass
class RewardScale:
    """An estimate of the typical magnitude of the running discounted return, by which rewards are divided.

    It is a geometric mean over recent rollouts, because returns can shrink a thousandfold as a policy learns, and an
    ordinary running variance would stay at their first size. Magnitude is measured from zero and not from the mean,
    so that a steady reward does not shrink it to nothing.
    """

    running_returns: Float64Array  # (num_envs,)
    log_size: float = 0.0  # the moving average of the logarithm of the magnitude
    weight: float = 0.0  # the total weight of the rollouts in that average, which rises from 0 to 1
    group: ProcessGroup = SINGLE_PROCESS

    def update(
        self, rewards: Float32Array, ended: BoolArray, gamma: float, live: slice | Int64Array = slice(None)
    ) -> float:
        """Add a rollout, of shape (num_steps, num_envs), and return the new scale. `live` indexes the flat arrays."""
        discount = min(gamma, _MAX_DISCOUNT)
        returns = rewards.astype(np.float64)
        squared_rewards = np.square(returns.ravel()[live])
        decay = discount * ~ended
        returns[0] += discount * self.running_returns
        for step in range(1, len(returns)):
            returns[step] += decay[step - 1] * returns[step - 1]
        self.running_returns = np.where(ended[-1], 0.0, returns[-1])

        count, sum_of_squares, sum_of_magnitudes = self.group.all_reduce_scalars(
            len(squared_rewards), squared_rewards.sum(), np.abs(returns.ravel()[live]).sum()
        )
        floor = math.sqrt(sum_of_squares / count)  # keeps a rare reward from becoming a huge one
        if floor > 0:  # a rollout without rewards says nothing about their size
            rate = -math.expm1(-count / _DECAY_STEPS)
            self.weight += rate * (1 - self.weight)
            self.log_size += rate / self.weight * (math.log(max(sum_of_magnitudes / count, floor)) - self.log_size)
        return max(math.exp(self.log_size), floor)


class RolloutStatistics:
    """Normalises rewards, advantages and observations. Idle rows are left out of every statistic.

    The reward scale and the observation normaliser are stored in the model, since a saved policy needs them.
    """

    def __init__(self, model: Model, num_envs: int, threads: int, group: ProcessGroup) -> None:
        self.reward_estimator = RewardScale(np.zeros(num_envs), group=group)
        self._observations = StatisticsUpdater(model.preprocessor, threads, model.fields.pooled, group)
        self._model = model
        self._group = group

    @property
    def reward_scale(self) -> float:
        """What rewards are divided by. Without `norm_reward` it stays 1."""
        return self._model.reward_scale

    def collected_share(self, rollout: Rollout) -> float:
        """Return 1, or if a rank's rollout was cut short, the smallest fraction of such a rollout's rows that count."""
        return float(self._group.all_gather_scalar(rollout.live.mean() if rollout.is_cut_short else 1.0).min())

    def keep_reward_scale(self) -> None:
        """Let the estimate start from the model's scale, in whose units a trained critic gives its values."""
        self.reward_estimator.log_size = math.log(self._model.reward_scale)
        self.reward_estimator.weight = 1.0

    def set_reward_scale(self, scale: float) -> None:
        self._model.reward_scale = scale

    def set_value_offset(self, offset: float) -> None:
        self._model.value_offset = offset

    def update_reward_scale(self, rollout: Rollout, gamma: float) -> None:
        ended = episode_ends(rollout)
        rewards = rollout.rewards.reshape(ended.shape)
        self._model.reward_scale = self.reward_estimator.update(rewards, ended, gamma, live_rows(rollout))

    def add_observations(self, observations: Float32Array) -> None:
        self._observations.add(observations)

    def update_observation_normalizer(self, rollout: Rollout) -> None:
        if not self._model.preprocessor.has_statistics:
            return
        if not rollout.observations.packs_bytes:
            self._observations.add(rollout.observations[live_rows(rollout)])
            return
        # As floats all at once, they would take four times the rollout's memory. Ranks need equally many batches.
        rows = np.flatnonzero(rollout.live)
        fewest_rows = int(self._group.all_gather_scalar(len(rows)).min())
        num_batches = min(math.ceil(fewest_rows * self._model.observation.size / _MAX_UNPACKED_FLOATS), fewest_rows)
        for batch in np.array_split(rows, num_batches):
            self._observations.add(rollout.observations[batch])

    def standardize(self, values: Float32Array, rollout: Rollout) -> Float32Array:
        """Shift and scale values, one for each row of the rollout, to mean 0 and standard deviation 1."""
        mean, variance = self._group.mean_and_variance(values[live_rows(rollout)])
        standardized: Float32Array = (values - mean) / (np.sqrt(variance) + _STD_EPSILON)
        return standardized

    def explained_variance(self, rollout: Rollout) -> float:
        """Return 1 if the critic predicts the returns exactly, and 0 if it does no better than their mean."""
        live = live_rows(rollout)
        returns = rollout.returns[live]
        errors = returns - rollout.values[live]
        _, _, (variance, unexplained) = self._group.pool_moments(
            len(returns), [returns.mean(), errors.mean()], [returns.var(), errors.var()]
        )
        return 1 - float(unexplained) / float(variance) if variance > 0 else math.nan
