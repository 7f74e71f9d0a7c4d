"""Collecting a rollout one step at a time, with any network and any vector env.

On a compiled game, the fused backend uses the faster kernel in `fused/rollout.py`.
"""

from collections.abc import Callable

import numpy as np

from playmill.backends.learner import Rollout
from playmill.backends.sampler import ActionSampler
from playmill.envs.vec_env import VecEnv
from playmill.kit.game import CUTOFF, ONGOING
from playmill.utils.array_types import Float32Array

Predict = Callable[[slice, slice], tuple[Float32Array, Float32Array]]
"""Takes a range of envs and their rows in the rollout, and returns the policy's outputs and the values for them."""


def collect_stepwise(
    envs: VecEnv,
    rollout: Rollout,
    sampler: ActionSampler,
    predict: Predict,
    *,
    max_steps: int | None = None,
    on_step: Callable[[slice, slice], None] | None = None,
) -> None:
    """Fill the rollout. If the envs run in workers, one half of them steps while the network acts for the other.

    The rollout is cut short after `max_steps`. `on_step` is called with the arguments of `predict` once they stepped.
    """

    def rollout_rows(step: int, env_rows: slice) -> slice:
        offset = step * rollout.num_envs
        return slice(offset + env_rows.start, offset + env_rows.stop)

    def choose_actions(step: int, env_rows: slice) -> None:
        rows = rollout_rows(step, env_rows)
        rollout.observations[rows] = envs.observations[env_rows]
        rollout.live[rows] = envs.live[env_rows]
        outputs, values = predict(env_rows, rows)
        sampler.sample(outputs, env_rows.start)
        rollout.values[rows] = values
        rollout.masks[rows] = envs.masks[env_rows]
        rollout.actions[rows] = sampler.state.actions[env_rows]
        rollout.log_probs[rows] = sampler.state.log_probs[env_rows]

    def after_step(step: int, env_rows: slice) -> None:
        rows = rollout_rows(step, env_rows)
        rollout.rewards[rows] = envs.rewards[env_rows]
        rollout.outcomes[rows] = envs.outcomes[env_rows]
        rollout.successes[rows] = envs.successes[env_rows]
        truncated = envs.truncated[env_rows]
        if truncated.any():
            truncated_rows = rows.start + np.flatnonzero(truncated)
            rollout.final_observations[truncated_rows] = envs.final_observations[env_rows][truncated]
        if on_step is not None:
            on_step(env_rows, rows)

    num_steps = envs.step_overlapped(max_steps or rollout.num_steps, choose_actions, after_step)
    rollout.is_cut_short = num_steps < rollout.num_steps
    if rollout.is_cut_short:
        _cut_short(rollout, envs, num_steps)


def _cut_short(rollout: Rollout, envs: VecEnv, num_steps: int) -> None:
    """Make the rows after the last step idle, and truncate the episodes there so that they bootstrap."""
    end = num_steps * rollout.num_envs
    rollout.live[end:] = False
    rollout.outcomes[end:] = ONGOING
    going_on = np.flatnonzero(~envs.dones)
    rows = end - rollout.num_envs + going_on
    rollout.outcomes[rows] = CUTOFF
    rollout.successes[rows] = False
    rollout.final_observations[rows] = envs.observations[going_on]
