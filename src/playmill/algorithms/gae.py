"""Advantages and the reward scale, as functions of arrays shaped (steps, games)."""

import math
from dataclasses import dataclass

import numpy as np

from playmill.utils.array_types import BoolArray, Float32Array, Float64Array, Int64Array
from playmill.utils.distributed import SINGLE_PROCESS, ProcessGroup

Rows = slice | Int64Array

_MEMORY_STEPS = 24_000  # over which the reward scale forgets by a factor of e
# Undiscounted, an unfinished episode would keep its early costs for ever. They would hold the scale so high
# that the critic saw no reason to finish it.
_MAX_DISCOUNT = 0.999
_MIN_SLOPE = 0.1


def estimate_advantages(
    rewards: Float32Array,
    values: Float32Array,
    next_values: Float32Array,
    ended: BoolArray,
    gamma: float,
    gae_lambda: float,
    risk: float = 0.0,
) -> Float32Array:
    """Generalised advantage estimation (Schulman and others, 2016).

    `next_values[t]` is the value of where step t led: zero after a success or failure, and that of the true
    final observation after a cut-off. Any ending stops the sum.
    """
    advantages = rewards + np.float32(gamma) * next_values - values
    if risk:
        advantages = risk_averse(advantages, risk)
    carried = np.float32(gamma * gae_lambda) * ~ended
    for step in reversed(range(len(rewards) - 1)):
        advantages[step] += carried[step] * advantages[step + 1]
    return advantages


def risk_averse(surprises: Float32Array, risk: float) -> Float32Array:
    """Each temporal-difference error less `risk` times its square (Shen and others, 2014).

    The variance of a return is the sum of its errors' squares, so this charges for it at the step where luck strikes.
    The parabola goes on as a line at both ends: more reward must never look worse, and a cost without a bound
    must still have a finite value.
    """
    reach = min((1 - _MIN_SLOPE) / (2 * risk), float(np.finfo(np.float32).max))
    bent = np.clip(surprises, -reach, reach)
    averse: Float32Array = surprises - risk * bent * (2 * surprises - bent)
    return averse


@dataclass
class RewardScale:
    """The typical size of each game's running discounted return, by which rewards are divided.

    It is a geometric mean over recent rollouts, because returns can shrink a thousandfold as a policy learns,
    and an ordinary running variance would stay at their first size. Size is taken about zero and not about the
    mean, so that a steady reward does not shrink it to nothing.
    """

    running: Float64Array  # (games,)
    log_size: float = 0.0
    weight: float = 0.0  # of the rollouts in `log_size`: below 1 only at the start

    def update(
        self,
        rewards: Float32Array,
        ended: BoolArray,
        gamma: float,
        live: Rows = slice(None),
        group: ProcessGroup = SINGLE_PROCESS,
    ) -> float:
        """`live` picks the samples that count, from the flattened arrays."""
        returns = rewards.astype(np.float64)
        squares = np.square(returns.ravel()[live])
        carried = min(gamma, _MAX_DISCOUNT) * ~ended
        returns[0] += min(gamma, _MAX_DISCOUNT) * self.running
        for step in range(1, len(returns)):
            returns[step] += carried[step - 1] * returns[step - 1]
        self.running = np.where(ended[-1], 0.0, returns[-1])
        count, square, size = group.all_reduce_scalars(len(squares), squares.sum(), np.abs(returns.ravel()[live]).sum())
        floor = math.sqrt(square / count)  # keeps a rare reward from becoming a huge one
        if floor > 0:  # a rollout without rewards says nothing about their size
            share = -math.expm1(-count / _MEMORY_STEPS)
            self.weight += share * (1 - self.weight)
            self.log_size += share / self.weight * (math.log(max(size / count, floor)) - self.log_size)
        return max(math.exp(self.log_size), floor)


def explained_variance(values: Float32Array, returns: Float32Array, group: ProcessGroup = SINGLE_PROCESS) -> float:
    """1 if the critic predicts the returns exactly, and 0 if no better than their mean."""
    errors = returns - values
    variance, unexplained = group.pool_moments(
        len(values), [returns.mean(), errors.mean()], [returns.var(), errors.var()]
    )[2]
    return 1 - float(unexplained) / float(variance) if variance > 0 else math.nan
