"""Tells whether a game's course follows from its seed and its actions alone."""

from collections.abc import Iterable

import numpy as np

from playmill.diagnostics.check.findings import Finding
from playmill.diagnostics.check.pace import STEPS, Pace
from playmill.envs.make_env import make_vec_env
from playmill.envs.runtime import Runtime
from playmill.envs.spec import EnvSpec
from playmill.envs.vec_env import VecEnv
from playmill.utils.array_types import Float32Array
from playmill.utils.seeding import Purpose, derive_seeds

_GAMES = 4
_MAX_NUMBERS = 2**24  # in one recording


def seeding_finding(game: EnvSpec, seed: int, pace: Pace, runtime: Runtime) -> Finding | None:
    is_python = game.steps_in_python
    source = "`self.np_random`, after `super().reset(seed=seed)`" if is_python else "a kit.Rng in the state"
    remedy = f"Results cannot be repeated. Take all chance from {source}, not from `random`, `np.random` or the clock."

    with make_vec_env(game, _GAMES, runtime) as envs:
        steps = max(1, min(STEPS, _MAX_NUMBERS // envs.observations.size))
        first = _record(envs, seed, pace.steps(steps))
        again = _record(envs, seed, pace.steps(len(first)))
    with make_vec_env(game, _GAMES, runtime) as envs:
        if problem := _difference(first, _record(envs, seed, pace.steps(len(first)))):
            return Finding("seed", "error", f"Its randomness ignores the seed: with the same seed, {problem}. {remedy}")
    if problem := _difference(first, again):
        cause = "Its randomness ignores the seed, or `reset` leaves something of the last episode behind"
        return Finding("seed", "error", f"{cause}: reset again with the same seed, {problem}. {remedy}")
    if not (game.is_resizable_vector_env):
        with make_vec_env(game, 1, runtime) as envs:
            if problem := _difference(first[:, : envs.num_envs], _record(envs, seed, pace.steps(len(first)))):
                cause = "Its copies share something, such as a global random generator"
                return Finding("seed", "error", f"{cause}: alone and among others with one seed, {problem}. {remedy}")
    return None


def _record(envs: VecEnv, seed: int, steps: Iterable[int]) -> Float32Array:
    """(steps, games, numbers): each observation, and the reward and ending that followed."""
    envs.reset(derive_seeds(seed, Purpose.CALIBRATION, envs.num_envs))
    recording = []
    for _ in steps:
        views = envs.observations.copy()
        envs.sample_actions()
        envs.step()
        recording.append(np.column_stack([views, envs.rewards, envs.outcomes.astype(np.float32)]))
    return np.array(recording)


def _difference(first: Float32Array, second: Float32Array) -> str | None:
    first = first[: len(second)]  # a slow game may have been stopped sooner the second time
    if np.array_equal(first, second):
        return None
    step, _, column = np.argwhere(first != second)[0].tolist()
    what = {1: "endings", 2: "rewards"}.get(first.shape[2] - column, "observations")
    return f"two plays gave different {what} after {step + (what != 'observations')} steps"
