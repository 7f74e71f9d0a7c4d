"""Advantages and the reward scale, as functions of arrays shaped (steps, games)."""

import math
from dataclasses import dataclass

import numpy as np

from playmill.kit.native.memory import Doubles, Flags, Floats, Integers

Rows = slice | Integers

_MEMORY_STEPS = 24_000  # over which the reward scale forgets by a factor of e
# Undiscounted, an unfinished episode would keep its early costs for ever. They would hold the scale so high
# that the critic saw no reason to finish it.
_MOST_DISCOUNT = 0.999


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
    """The typical size of each game's running discounted return, by which rewards are divided.

    It is a geometric mean over recent rollouts, because returns can shrink a thousandfold as a policy learns,
    and an ordinary running variance would stay at their first size. Size is taken about zero and not about the
    mean, so that a steady reward does not shrink it to nothing.
    """

    running: Doubles  # (games,)
    log_size: float = 0.0
    weight: float = 0.0  # of the rollouts in `log_size`: below 1 only at the start

    def update(self, rewards: Floats, ended: Flags, gamma: float, live: Rows = slice(None)) -> float:
        """`live` picks the samples that count, from the flattened arrays."""
        returns = rewards.astype(np.float64)
        floor = math.sqrt(np.square(returns.ravel()[live]).mean())  # keeps a rare reward from becoming a huge one
        for step_returns, step_ended in zip(returns, ended, strict=True):
            step_returns += min(gamma, _MOST_DISCOUNT) * self.running
            self.running = np.where(step_ended, 0.0, step_returns)
        if floor > 0:  # a rollout without rewards says nothing about their size
            sizes = np.abs(returns.ravel()[live])
            share = -math.expm1(-len(sizes) / _MEMORY_STEPS)
            self.weight += share * (1 - self.weight)
            self.log_size += share / self.weight * (math.log(max(sizes.mean(), floor)) - self.log_size)
        return max(math.exp(self.log_size), floor)


def explained_variance(values: Floats, returns: Floats) -> float:
    """1 if the critic predicts the returns exactly, and 0 if no better than their mean."""
    variance = float(returns.var())
    return 1 - float((returns - values).var()) / variance if variance > 0 else math.nan
