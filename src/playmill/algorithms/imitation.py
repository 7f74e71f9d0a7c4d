"""Behaviour cloning: a warm start that raises the likelihood of demonstrated actions.

It reuses PPO's learner. The learner collects rollouts from a vector env that follows the demonstrations, the sampled
actions are replaced by the demonstrated ones, and the policy loss becomes their negative log-likelihood.
"""

import logging
import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from playmill.algorithms.minibatches import MinibatchSampler
from playmill.algorithms.settings import AlgorithmSettings
from playmill.algorithms.statistics import RolloutStatistics
from playmill.backends.learner import Learner, Objective, Rollout, allocate_rollout
from playmill.envs.demonstrations import DemonstrationReplayer, Demonstrations
from playmill.envs.simulator import Simulator
from playmill.envs.vec_env import VecEnv
from playmill.envs.wrapper import VecEnvWrapper
from playmill.kit.game import ONGOING, SUCCESS
from playmill.kit.record_types import as_numpy
from playmill.nn.action_scale import ActionScale
from playmill.nn.model import Model
from playmill.nn.weights import LOG_STD
from playmill.utils.array_types import BoolArray, Float64Array
from playmill.utils.seeding import Purpose, generator

_log = logging.getLogger("playmill")


def imitate(
    model: Model,
    envs: Simulator,
    demonstrations: Demonstrations,
    config: AlgorithmSettings,
    make_learner: Callable[[VecEnv, Rollout], Learner],
    minibatch_sampler: MinibatchSampler,
    statistics: RolloutStatistics,
) -> None:
    """Train the model's weights and observation normaliser on demonstrations. The envs must be reset afterwards.

    The standard deviation of real actions stays as it was, so that PPO still explores.
    """
    rng = generator(config.seed, Purpose.DEMONSTRATIONS, 1, minibatch_sampler.group.rank)
    log_std = model.weights[LOG_STD].copy()
    replay_envs = _ReplayVecEnv(envs, demonstrations, model.action_scale, rng)
    rollout = allocate_rollout(replay_envs, config.num_steps)
    learner = make_learner(replay_envs, rollout)
    objective = Objective(config.clip_coef, None, vf_coef=0.0, ent_coef=0.0, is_imitation=True)

    losses_by_epoch = []
    for iteration in range(math.ceil(config.imitation_steps / config.rollout_size)):
        learner.collect()
        replay_envs.write_labels(rollout)
        learner.prepare_update(config.gamma, config.gae_lambda)
        for _ in range(config.update_epochs):
            policy_losses = []
            for rows in minibatch_sampler.epoch(rollout, rng):
                losses, _ = learner.backward(rows, objective)
                policy_losses.append(losses.policy_loss)
                learner.step(config.learning_rate, config.max_grad_norm, config.weight_decay)
            losses_by_epoch.append(policy_losses)
        learner.finish_update(iteration)
        statistics.update_observation_normalizer(rollout)

    model.weights = learner.weights() | {LOG_STD: log_std}
    first = np.mean([float(loss) for loss in losses_by_epoch[0]])
    last = np.mean([float(loss) for loss in losses_by_epoch[-1]])
    _log.info(f"Imitation took the demonstrated actions' negative log-likelihood from {first:.3f} to {last:.3f}.")


class _Labels(NamedTuple):
    """The demonstrated actions of one step, with a row for each env."""

    samples: Float64Array  # as a policy would have sampled them
    masks: BoolArray
    is_legal: BoolArray


class _ReplayVecEnv(VecEnvWrapper):
    """A vector env that follows random demonstrations whatever actions it is given, and records the demonstrated ones.

    Each env starts at a random point of its first demonstration.
    """

    def __init__(
        self, envs: Simulator, demonstrations: Demonstrations, scale: ActionScale, rng: np.random.Generator
    ) -> None:
        super().__init__(envs)
        self._demonstrations = demonstrations
        self._replayer = DemonstrationReplayer(envs, demonstrations)
        self._scale = scale
        self._rng = rng
        rows = np.arange(self.num_envs)
        self._replayer.assign(rows, rng.integers(len(demonstrations.lengths), size=self.num_envs))
        self._replayer.advance_to(rows, rng.integers(demonstrations.lengths[self._replayer.assigned]))
        self._labels = [self._next_labels()]

    def step_async(self, part: int) -> None:
        replayer = self._replayer
        demonstrations = self._demonstrations
        actions_per_step = np.maximum(self.spec.frame_skip // demonstrations.holds[replayer.assigned], 1)
        targets = replayer.positions + actions_per_step
        ended = targets >= demonstrations.lengths[replayer.assigned]
        replayer.assign(np.flatnonzero(ended), self._rng.integers(len(demonstrations.lengths), size=ended.sum()))
        self.outcomes[:] = ONGOING
        replayer.advance_to(slice(None), np.where(ended, 0, targets))
        self.outcomes[ended] = SUCCESS
        self.agent_memory[ended] = 0
        self._labels.append(self._next_labels())

    def write_labels(self, rollout: Rollout) -> None:
        """Put the demonstrated actions into the rollout that was just collected, with their loss weights as advantages.

        A demonstration may hold actions that the masks forbid, as people's replays do. Those get the weight 0.
        """
        *labels, upcoming = self._labels
        self._labels = [upcoming]
        rollout.actions[:] = np.concatenate([step.samples for step in labels])
        rollout.masks[:] = np.concatenate([step.masks for step in labels])
        rollout.advantages[:] = np.concatenate([step.is_legal for step in labels])

    def _next_labels(self) -> _Labels:
        """Return the actions that the demonstrations take next. An illegal one becomes an action with a finite loss."""
        is_real = as_numpy(self.spec.action_layout.slots)["real_index"] >= 0
        is_legal = self._replayer.is_legal.copy()
        samples = self.actions.astype(np.float64)
        samples[:, is_real] = self._scale.to_samples(self.real_actions[:, is_real])
        samples[~is_legal] = 0
        return _Labels(samples, self.masks | ~is_legal[:, None], is_legal)
