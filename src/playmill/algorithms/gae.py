"""Generalised advantage estimation (Schulman and others, 2016), with optional risk aversion."""

import numpy as np

from playmill.utils.array_types import BoolArray, Float32Array

# The fraction of a run over which risk aversion is phased in. An agent that is wary from the start would learn to
# avoid its first lucky successes.
_RISK_WARMUP = 0.3
_MIN_SLOPE = 0.1  # the least slope of `risk_averse`, which it has for large positive TD errors


def estimate_advantages(
    rewards: Float32Array,
    values: Float32Array,
    next_values: Float32Array,
    ended: BoolArray,
    gamma: float,
    gae_lambda: float,
    risk: float = 0.0,
) -> Float32Array:
    """Return the advantage of each step. All arrays have shape (num_steps, num_envs).

        td_error[t]  = rewards[t] + gamma * next_values[t] - values[t]
        advantage[t] = td_error[t] + gamma * gae_lambda * (1 - ended[t]) * advantage[t + 1]

    Args:
        rewards: The reward for each step, in the units of the values.
        values: The value of the state that each step started from.
        next_values: The value of the state that each step led to. It is 0 where the episode terminated, and the value
            of the final observation where it was truncated.
        ended: Whether the episode terminated or was truncated on each step.
        gamma: The discount factor.
        gae_lambda: The decay of the sum of TD errors.
        risk: If it is not 0, the TD errors first go through `risk_averse`.
    """
    advantages = rewards + np.float32(gamma) * next_values - values
    if risk:
        advantages = risk_averse(advantages, risk)
    decay = np.float32(gamma * gae_lambda) * ~ended
    for step in reversed(range(len(rewards) - 1)):
        advantages[step] += decay[step] * advantages[step + 1]
    return advantages


def risk_averse(td_errors: Float32Array, risk: float) -> Float32Array:
    """Return each TD error less `risk` times its square (Shen and others, 2014).

    The variance of a return is the sum of its squared TD errors, so this charges for variance at the step where it
    arises. The parabola continues as a straight line at both ends, because more reward must never look worse, and an
    unbounded cost must still have a finite value.
    """
    limit = min((1 - _MIN_SLOPE) / (2 * risk), float(np.finfo(np.float32).max))
    clipped = np.clip(td_errors, -limit, limit)
    penalized: Float32Array = td_errors - risk * clipped * (2 * td_errors - clipped)
    return penalized


def risk_coefficient(risk: float, progress: float) -> float:
    """Return the risk aversion at some fraction of training. It rises from 0 to `risk` early in the run."""
    return risk * min(progress / _RISK_WARMUP, 1) ** 2
