"""Advantages and the reward scale, as functions of arrays shaped (steps, games)."""

import math
from dataclasses import dataclass

import numpy as np

from playmill.kit.native.memory import Doubles, Flags, Floats

_MEMORY = 0.9  # the share of the reward scale's estimate that each rollout keeps
_LEAST_SCALE = 1e-8


def estimate_advantages(
    rewards: Floats, values: Floats, next_values: Floats, ended: Flags, gamma: float, gae_lambda: float
) -> Floats:
    """Generalised advantage estimation (Schulman and others, 2016).

    `next_values[t]` is the value of where step t led: zero after a success or failure, and that of the true
    final observation after a cut-off. Any ending stops the sum.
    """
    advantages = rewards + np.float32(gamma) * next_values - values
    carried = np.float32(gamma * gae_lambda) * ~ended
    for step in reversed(range(len(rewards) - 1)):
        advantages[step] += carried[step] * advantages[step + 1]
    return advantages


@dataclass
class RewardScale:
    """The root mean square of each game's running discounted return, over recent rollouts.

    It forgets, because returns can change a thousandfold as a policy learns. It is taken about zero and not
    about the mean, so a steady reward does not shrink it to nothing.
    """

    running: Doubles  # (games,)
    mean_square: float = 0.0
    weight: float = 0.0  # of the rollouts seen, which corrects for the start at zero

    def update(self, rewards: Floats, ended: Flags, gamma: float) -> float:
        returns = rewards.astype(np.float64)
        for step_returns, step_ended in zip(returns, ended, strict=True):
            step_returns += gamma * self.running
            self.running = np.where(step_ended, 0.0, step_returns)
        self.mean_square += (1 - _MEMORY) * (float(np.square(returns).mean()) - self.mean_square)
        self.weight += (1 - _MEMORY) * (1 - self.weight)
        scale = math.sqrt(self.mean_square / self.weight)
        return scale if scale > _LEAST_SCALE else 1.0


def explained_variance(values: Floats, returns: Floats) -> float:
    """1 if the critic predicts the returns exactly, and 0 if no better than their mean."""
    variance = float(returns.var())
    return 1 - float((returns - values).var()) / variance if variance > 0 else math.nan
