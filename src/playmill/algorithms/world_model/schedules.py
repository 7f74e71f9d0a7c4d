"""What changes during a run with a world model: how real play explores, and the discount.

Inside a model, a policy soon settles on the best that the real steps have shown, and would never show the model
anything else. So exploration follows schedules, and is not left to PPO.
"""

import math

import numpy as np

from playmill.algorithms.settings import AlgorithmSettings
from playmill.algorithms.world_model.real_play import RealPlay
from playmill.utils.array_types import BoolArray, Float32Array

_EXPLORING_SHARE = 0.8  # of the run, over which `epsilon` falls to 0
_STRETCH_STEPS = 32

_SHORT_EPISODES_SHARE = 0.5  # of the run
_MAX_EPISODE_SHARE = 0.05  # of the real steps so far
_SHORTEST_EPISODE = 64

_MIN_HORIZON = 15  # 1 / (1 - gamma), in steps


def random_stretches(config: AlgorithmSettings, progress: float, rng: np.random.Generator) -> BoolArray:
    """Return which rows of the real rollout get random discrete choices.

    A policy undoes a single random step, so they come in stretches (Dabney and others, 2021).
    """
    epsilon = config.epsilon * max(1 - progress / _EXPLORING_SHARE, 0)
    stretches = rng.random((math.ceil(config.num_steps / _STRETCH_STEPS), config.num_envs)) < epsilon
    return stretches.repeat(_STRETCH_STEPS, axis=0)[: config.num_steps].ravel()


def log_std_at(
    config: AlgorithmSettings, progress: float, earlier: Float32Array, earlier_progress: float
) -> Float32Array:
    """Return log standard deviations, interpolated linearly from `earlier` to the logarithm of `final_std`."""
    share = min((progress - earlier_progress) / (1 - earlier_progress), 1) if earlier_progress < 1 else 1
    return (earlier + share * (math.log(config.final_std) - earlier)).astype(np.float32)


def max_episode_steps(config: AlgorithmSettings, progress: float, real_play: RealPlay) -> float:
    """Return the steps after which real episodes are cut short, or else infinity."""
    rows = real_play.rows
    if not config.short_episodes or progress >= _SHORT_EPISODES_SHARE or rows[:, real_play.layout.terminated].any():
        return math.inf
    steps = max(math.floor(_MAX_EPISODE_SHARE * len(rows)), _SHORTEST_EPISODE)
    return steps if steps < real_play.time_limit else math.inf


def fitted_gamma(config: AlgorithmSettings, real_play: RealPlay) -> float:
    """Return the discount, whose horizon is at most half an episode if rewards are dense, and else two episodes."""
    if not config.fit_gamma:
        return config.gamma
    is_dense = (real_play.rows[:, real_play.layout.reward] != 0).mean() > 0.5
    horizon = real_play.time_limit / 2 if is_dense else 2 * real_play.time_limit
    return min(1 - 1 / max(horizon, _MIN_HORIZON), config.gamma)
