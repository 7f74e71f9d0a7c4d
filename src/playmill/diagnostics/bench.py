"""`playmill bench`: measures how fast a game steps under random legal play."""

import math
import time
from dataclasses import asdict, dataclass
from typing import Any

from playmill.envs.make_env import make_vec_env
from playmill.envs.runtime import Runtime, check_memory
from playmill.envs.spec import EnvSpec
from playmill.envs.vec_env import VecEnv
from playmill.utils.seeding import Purpose, derive_seeds

_MAX_DEFAULT_ENVS = 1024
_MIN_DEFAULT_ENVS = 16
_VECTOR_STEP_SECONDS = 0.025  # by default, there are as many Python envs as can all step in this time
_MAX_STEPS_PER_CALL = 128  # as in training, a group of envs then stays in the CPU's cache for many steps
_WARM_UP_SECONDS = 0.1
_EXPECTED_STEPS = 1e9  # choose the workers as for a long run, in which their start-up time does not matter


@dataclass(frozen=True)
class Speed:
    """The result of `bench`.

    Attributes:
        steps_per_second: The steps of random legal play, over all envs, including their observations and masks.
        threads: The number of threads that were used.
        num_envs: The number of parallel envs.
        workers: The number of worker processes, or 0 if the envs were stepped in this one.
    """

    steps_per_second: float
    threads: int
    num_envs: int
    workers: int

    def to_json(self) -> dict[str, Any]:
        """Return what `playmill bench --json` prints."""
        return asdict(self)


def measure_speed(spec: EnvSpec, num_envs: int | None, runtime: Runtime, seconds: float) -> Speed:
    """Time random play for about `seconds`, after compiling and warming up."""
    num_envs = num_envs or _default_num_envs(spec, runtime)
    check_memory(num_envs * spec.bytes_per_env, "Lower num-envs.")
    with make_vec_env(spec, num_envs, runtime, expected_steps=_EXPECTED_STEPS) as envs:
        envs.reset(derive_seeds(0, Purpose.CALIBRATION, envs.num_envs))
        steps_per_call = _warm_up(envs)
        steps = 0
        start = time.perf_counter()
        while steps == 0 or time.perf_counter() - start < seconds:
            steps += envs.play_randomly(steps_per_call)
            envs.take_totals()
        return Speed(steps / (time.perf_counter() - start), envs.threads, envs.num_envs, envs.workers)


def _warm_up(envs: VecEnv) -> int:
    """Compile the game and play past its opening moves. Return how many steps to play between looks at the clock."""
    envs.play_randomly(1)
    steps_per_call = 1
    start = time.perf_counter()
    while steps_per_call < _MAX_STEPS_PER_CALL and time.perf_counter() - start < _WARM_UP_SECONDS:
        steps_per_call *= 2
        envs.play_randomly(steps_per_call)
    return steps_per_call


def _default_num_envs(spec: EnvSpec, runtime: Runtime) -> int:
    seconds_per_step = spec.seconds_per_step(runtime)
    if seconds_per_step is None:
        return _MAX_DEFAULT_ENVS
    power_of_two = 2 ** math.floor(math.log2(_VECTOR_STEP_SECONDS / seconds_per_step))
    return int(min(_MAX_DEFAULT_ENVS, max(_MIN_DEFAULT_ENVS, power_of_two)))
