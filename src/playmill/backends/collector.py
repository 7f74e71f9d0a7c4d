"""Collecting a rollout one step at a time, with any network and any batch."""

from collections.abc import Callable

from playmill.backends.learner import Rollout
from playmill.backends.sampler import ActionSampler
from playmill.envs.vec_env import VecEnv
from playmill.utils.array_types import Float32Array

Predict = Callable[[slice, slice], tuple[Float32Array, Float32Array]]
"""From rows of the batch, and their rows in the rollout, to the policy's outputs and the values."""


def collect_stepwise(envs: VecEnv, rollout: Rollout, sampler: ActionSampler, predict: Predict) -> None:
    """While one part of the batch steps in its workers, the network chooses for the other."""
    sampling = sampler.state

    def choose(step: int, own: slice) -> None:
        rows = rows_of(own, step)
        rollout.observations[rows] = envs.observations[own]
        rollout.live[rows] = envs.live[own]
        outputs, rollout.values[rows] = predict(own, rows)
        sampler.sample(outputs, own.start)
        rollout.masks[rows] = envs.masks[own]
        rollout.actions[rows] = sampling.actions[own]
        rollout.log_probs[rows] = sampling.log_probs[own]

    def record(step: int, own: slice) -> None:
        rows = rows_of(own, step)
        rollout.rewards[rows] = envs.rewards[own]
        rollout.outcomes[rows] = envs.outcomes[own]
        rollout.successes[rows] = envs.successes[own]
        if (cut_off := envs.truncated[own]).any():
            rollout.final_observations[rows][cut_off] = envs.final_observations[own][cut_off]

    def rows_of(own: slice, step: int) -> slice:
        return slice(step * rollout.num_envs + own.start, step * rollout.num_envs + own.stop)

    envs.step_overlapped(rollout.num_steps, choose, record)
