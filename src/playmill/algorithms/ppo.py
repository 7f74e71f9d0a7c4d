"""Proximal policy optimisation (Schulman and others, 2017).

An iteration collects a rollout, estimates its advantages, and then updates the network on it for a few epochs. Each
minibatch takes one step of the optimiser on this loss, in which every term is a mean over the minibatch:

    ratio       = exp(log_prob - old_log_prob)
    policy_loss = -min(ratio * advantage, clip(ratio, 1 - clip_coef, 1 + clip_coef) * advantage)
    value_loss  = 0.5 * (value - return) ** 2
    loss        = policy_loss + vf_coef * value_loss - ent_coef * entropy

With `barrier_coef`, the loss also gets a log barrier (Agarwal and others, 2021), which is the mean of -log(prob) over
a discrete action's legal options. Unlike the entropy's, its gradient does not vanish as a probability nears 0. For a
continuous action it is -log(1 - tanh(mean) ** 2), whose gradient does not vanish as the action nears a bound.

With `clip_coef_vf`, the value is also clipped to within that distance of the old value, and the larger of the two value
losses counts. Auxiliary heads add `aux_coef` times their losses. The loss is computed in `Learner.backward`, by one of:

    backends/torch/loss.py    PyTorch's autograd. Read this one first.
    backends/fused/loss.py    Gradients derived by hand and compiled. This is the default.

The `Learner` also collects the rollout, because acting runs the network, which only the backend knows how to do. That
lets the default backend run the network, sample actions and step a compiled game in one compiled loop.

`training/trainer.py` builds a `PPO` and calls `iterate`.
"""

import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import SupportsFloat

import numpy as np

from playmill.algorithms.gae import estimate_advantages, risk_coefficient
from playmill.algorithms.learning_rate import LearningRate
from playmill.algorithms.minibatches import MinibatchSampler
from playmill.algorithms.relative_values import RelativeValues
from playmill.algorithms.rollouts import episode_ends
from playmill.algorithms.settings import AlgorithmSettings
from playmill.algorithms.statistics import RolloutStatistics
from playmill.backends.learner import Learner, Losses, Objective, Rollout
from playmill.envs.vec_env import VecEnv
from playmill.kit.game import CUTOFF
from playmill.utils.array_types import Float32Array


@dataclass
class PPO:
    """The algorithm. The rollout's arrays are flat: the sample of `env` at `step` is in row `step * num_envs + env`."""

    config: AlgorithmSettings
    envs: VecEnv
    rollout: Rollout
    learner: Learner  # the network and its optimiser, which also collects the rollout
    minibatch_sampler: MinibatchSampler
    statistics: RolloutStatistics
    add_reward_bonus: Callable[[Rollout], dict[str, float]] | None = None  # adds to the rewards; returns metrics
    relative_values: RelativeValues | None = None
    learning_rate: LearningRate = field(default_factory=LearningRate)

    def iterate(self, iteration: int, progress: float) -> dict[str, float]:
        """Run one iteration and return its metrics. `progress` is the fraction of training that is done."""
        config = self.config
        rollout = self.rollout
        learning_rate = self.learning_rate.at(config, progress)
        gamma = config.gamma_at(progress)
        objective = self.objective(progress)

        # 1. Collect a rollout with the current policy.
        started = time.perf_counter()
        self.envs.set_shaping_discount(gamma)
        self.collect()
        learning_rate *= self.statistics.collected_share(rollout)  # 1, unless Ctrl-C or the time limit cut it short
        collected = time.perf_counter()

        # 2. Estimate the advantages and returns.
        bonus_metrics = self.add_reward_bonus(rollout) if self.add_reward_bonus else {}
        if self.relative_values:
            self.relative_values.update(rollout, iteration)
            self.statistics.set_value_offset(self.relative_values.mean_return)
        if config.norm_reward:
            self.update_reward_scale(gamma)
        self.compute_advantages(progress)
        explained_variance = self.statistics.explained_variance(rollout)
        estimated = time.perf_counter()

        # 3. Update the network.
        loss_metrics = self.update(objective, learning_rate, iteration, progress)
        self.learning_rate.steer(config, loss_metrics["losses/approx_kl"])

        # 4. Update running statistics only now. Had they moved since collecting, the first ratios would not be 1.
        self.learner.finish_update(iteration)  # does nothing unless the user's own torch module has, say, batch norm
        self.statistics.update_observation_normalizer(rollout)
        updated = time.perf_counter()

        # To log another metric, add a line here. It reaches metrics.jsonl, TensorBoard and Weights & Biases.
        return {
            **bonus_metrics,
            **self.learner.metrics(),
            **loss_metrics,
            "losses/explained_variance": explained_variance,
            "schedule/learning_rate": learning_rate,
            "schedule/ent_coef": objective.ent_coef,
            "schedule/gamma": gamma,
            "schedule/reward_scale": self.statistics.reward_scale,
            "time/collect": collected - started,
            "time/advantages": estimated - collected,
            "time/update": updated - estimated,
        }

    def objective(self, progress: float) -> Objective:
        """Return the coefficients of the loss when this fraction of training is done."""
        config = self.config
        decay = (1 - progress) ** config.ent_decay
        return Objective(
            clip_coef=config.clip_coef,
            clip_coef_vf=config.clip_coef_vf,
            vf_coef=config.vf_coef,
            ent_coef=config.final_ent_coef + (config.ent_coef - config.final_ent_coef) * decay,
            aux_coef=config.aux_coef,
            barrier_coef=config.barrier_coef * decay,
        )

    def collect(self) -> None:
        """Step every env `num_steps` times with sampled actions, and store what happens in the rollout."""
        self.learner.collect()
        while not self.rollout.live.any():  # in a very short rollout, all envs may have spent their steps resetting
            self.learner.collect()

    def update_reward_scale(self, gamma: float) -> None:
        self.statistics.update_reward_scale(self.rollout, gamma)

    def compute_advantages(self, progress: float) -> None:
        """Fill in the rollout's advantages and returns. Returns and values are in units of the reward scale."""
        config = self.config
        rollout = self.rollout
        gamma = config.gamma_at(progress)
        reward_scale = self.statistics.reward_scale
        ended = episode_ends(rollout)  # (num_steps, num_envs)
        advantages = estimate_advantages(
            rewards=rollout.rewards.reshape(ended.shape) / np.float32(reward_scale),
            values=rollout.values.reshape(ended.shape),
            next_values=self._next_values().reshape(ended.shape),
            ended=ended,
            gamma=gamma,
            gae_lambda=config.gae_lambda,
            risk=risk_coefficient(config.risk * reward_scale, progress),
        ).ravel()
        if self.relative_values:
            advantages *= self.relative_values.error_weights(rollout)
        rollout.returns[:] = advantages + rollout.values  # before normalising, or the critic would lose its units
        if config.norm_adv:  # over the whole rollout, where CleanRL normalises each minibatch
            advantages = self.statistics.standardize(advantages, rollout)
        rollout.advantages[:] = advantages
        self.learner.prepare_update(gamma, config.gae_lambda)

    def _next_values(self) -> Float32Array:
        """Return the value of the state that each row's step led to."""
        rollout = self.rollout
        num_rows = len(rollout.values)
        last_rows = np.arange(num_rows - self.envs.num_envs, num_rows)
        last_values = self.learner.next_state_values(self.envs.observations, last_rows)
        next_values = np.concatenate([rollout.values[self.envs.num_envs :], last_values])
        # Nothing follows a terminated episode. A truncated one bootstraps from its true final observation.
        next_values[episode_ends(rollout).ravel()] = 0
        truncated = np.flatnonzero(rollout.outcomes == CUTOFF)  # CUTOFF is the outcome of a truncated episode
        if len(truncated):
            next_values[truncated] = self.learner.next_state_values(rollout.final_observations[truncated], truncated)
        return next_values

    def update(self, objective: Objective, learning_rate: float, iteration: int, progress: float) -> dict[str, float]:
        """Train on the rollout for `update_epochs` epochs, and return the losses, averaged over the minibatches."""
        config = self.config
        measured: list[tuple[SupportsFloat, ...]] = []
        for epoch, minibatches in enumerate(self.minibatch_sampler.epochs(self.rollout, iteration)):
            if epoch > 0 and config.recompute_advantages:
                self.rollout.values[:] = self.learner.rollout_values()
                self.compute_advantages(progress)
            for rows in minibatches:
                losses, grad_norm = self.learner.backward(rows, objective)  # the loss at the top of this file
                measured.append((*losses, grad_norm))
                if config.target_kl is not None and float(losses.approx_kl) > config.target_kl:
                    return _loss_metrics(measured)
                self.learner.step(learning_rate, config.max_grad_norm, config.weight_decay)
        return _loss_metrics(measured)


def _loss_metrics(measured: list[tuple[SupportsFloat, ...]]) -> dict[str, float]:
    """Average the minibatches' losses and gradient norms. They are read only now, since reading waits for a GPU."""
    means = np.mean([[float(value) for value in minibatch] for minibatch in measured], axis=0).tolist()
    metrics = {f"losses/{name}": mean for name, mean in zip((*Losses._fields, "grad_norm"), means, strict=True)}
    return metrics | {"losses/minibatches": len(measured)}
