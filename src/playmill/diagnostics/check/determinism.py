"""Checks that what happens in a game depends only on its seed and its actions."""

from collections.abc import Iterable

import numpy as np

from playmill.diagnostics.check.findings import Finding
from playmill.diagnostics.check.step_budget import MIN_STEPS, StepBudget
from playmill.envs.make_env import make_vec_env
from playmill.envs.runtime import Runtime
from playmill.envs.spec import EnvSpec
from playmill.envs.vec_env import VecEnv
from playmill.utils.array_types import Float32Array
from playmill.utils.seeding import Purpose, derive_seeds

_NUM_ENVS = 4
_MAX_RECORDED_VALUES = 2**24


def check_determinism(spec: EnvSpec, seed: int, budget: StepBudget, runtime: Runtime) -> Finding | None:
    """Play the same seeds and actions in new envs, in reused envs and in a single env, and report any difference."""

    def error(cause: str) -> Finding:
        rng = "`self.np_random`, after `super().reset(seed=seed)`" if spec.steps_in_python else "a kit.Rng in the state"
        remedy = f"Draw all random numbers from {rng}, and not from `random`, `np.random` or the clock."
        return Finding("seed", "error", f"{cause}. Results cannot be reproduced. {remedy}")

    with make_vec_env(spec, _NUM_ENVS, runtime) as envs:
        num_steps = max(1, min(MIN_STEPS, _MAX_RECORDED_VALUES // envs.observations.size))
        first = _record(envs, seed, budget.steps(num_steps))
        in_used_envs = _record(envs, seed, budget.steps(len(first)))
    with make_vec_env(spec, _NUM_ENVS, runtime) as envs:
        in_new_envs = _record(envs, seed, budget.steps(len(first)))

    difference = _describe_difference(first, in_new_envs)
    if difference:
        return error(f"The game's randomness ignores the seed: two new envs with the same seed gave {difference}")

    difference = _describe_difference(first, in_used_envs)
    if difference:
        return error(
            "The game's randomness ignores the seed, or `reset` leaves something of the last episode behind: "
            f"resetting an env again with the same seed gave {difference}"
        )

    if spec.is_resizable_vector_env:  # its sub-envs may rightly share one generator
        return None
    with make_vec_env(spec, 1, runtime) as envs:
        alone = _record(envs, seed, budget.steps(len(first)))
        difference = _describe_difference(first[:, : envs.num_envs], alone)
    if difference:
        return error(
            "The game's copies share something, such as a global random generator: with the same seed, an env that "
            f"played alone and one that played beside others gave {difference}"
        )
    return None


def _record(envs: VecEnv, seed: int, steps: Iterable[int]) -> Float32Array:
    """Play at random, and return each step's observation, reward and outcome: (steps, envs, observation size + 2)."""
    envs.reset(derive_seeds(seed, Purpose.CALIBRATION, envs.num_envs))
    recording = []
    for _ in steps:
        observations = envs.observations.copy()
        envs.sample_actions()
        envs.step()
        recording.append(np.column_stack([observations, envs.rewards, envs.outcomes.astype(np.float32)]))
    return np.array(recording)


def _describe_difference(first: Float32Array, second: Float32Array) -> str | None:
    """Return where two recordings first differ, as in "different rewards after 3 steps", or None if they do not."""
    first = first[: len(second)]  # a slow game may have run out of time sooner in the second recording
    if np.array_equal(first, second):
        return None
    step, _, column = np.argwhere(first != second)[0].tolist()
    reward_column = first.shape[2] - 2
    if column < reward_column:
        return f"different observations after {step} steps"
    if column == reward_column:
        return f"different rewards after {step + 1} steps"
    return f"different episode endings after {step + 1} steps"
