"""Two things that Gymnasium does on every step, done more cheaply and with the same results.

Together they cost about as much as the whole step of a small env.
"""

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np
from gymnasium.spaces import Discrete
from gymnasium.wrappers import TimeLimit


def step_inside_time_limit(env: Any) -> tuple[Callable[[Any], Any], float]:
    """The env's `step`, and the number of steps after which the caller must truncate the episode itself."""
    if type(env) is TimeLimit and "step" not in vars(env):
        return env.env.step, env._max_episode_steps
    return env.step, math.inf


def quicken_action_check(env: Any) -> None:
    """Many envs assert `action_space.contains(action)`, which spends its time on NumPy's rules for types."""
    space = getattr(getattr(env, "unwrapped", env), "__dict__", {}).get("action_space")
    if type(space) is Discrete and space.dtype == np.int64 and "contains" not in vars(space):
        vars(space)["contains"] = functools.partial(_contains, space)


def _contains(space: Any, x: Any) -> bool:
    return (type(x) is np.int64 and 0 <= int(x) - int(space.start) < int(space.n)) or Discrete.contains(space, x)
