"""How fast a game runs."""

import math
import time
from dataclasses import asdict, dataclass
from typing import Any

from playmill.envs.make_env import make_vec_env
from playmill.envs.runtime import Runtime, check_memory
from playmill.envs.spec import EnvSpec
from playmill.utils.seeding import Purpose, derive_seeds

_GAMES, _MIN_ENVS = 1024, 16
_BATCH_SECONDS = 0.025  # for one step of all Python envs, unless their number is given
_MAX_STEPS_PER_CALL = 128  # a tile stays in cache for many steps, as it does in training
_CALL_SECONDS = 0.1
_LONG_RUN = 1e9  # steps; the speed is that of a run long enough to pay for starting workers


@dataclass(frozen=True)
class Speed:
    """Of random legal play, with observations and masks."""

    steps_per_second: float
    threads: int
    num_envs: int
    workers: int

    def to_json(self) -> dict[str, Any]:
        return asdict(self)


def measure_speed(game: EnvSpec, num_envs: int | None, runtime: Runtime, seconds: float) -> Speed:
    count = num_envs or _usual_count(game, runtime)
    check_memory(count * game.bytes_per_env, "Lower num-envs.")
    with make_vec_env(game, count, runtime, expected_steps=_LONG_RUN) as envs:
        envs.reset(derive_seeds(0, Purpose.CALIBRATION, envs.num_envs))
        envs.play_randomly(1)  # compiles
        steps_per_call, started = 1, time.perf_counter()
        while steps_per_call < _MAX_STEPS_PER_CALL and time.perf_counter() - started < _CALL_SECONDS:
            steps_per_call *= 2
            envs.play_randomly(steps_per_call)  # also gets past the opening moves
        steps, started = 0, time.perf_counter()
        while steps == 0 or time.perf_counter() - started < seconds:
            steps += envs.play_randomly(steps_per_call)
            envs.take_totals()
        return Speed(steps / (time.perf_counter() - started), envs.threads, envs.num_envs, envs.workers)


def _usual_count(game: EnvSpec, runtime: Runtime) -> int:
    seconds_per_step = game.seconds_per_step(runtime)
    if seconds_per_step is None:
        return _GAMES
    affordable = _BATCH_SECONDS / seconds_per_step
    return int(min(_GAMES, max(_MIN_ENVS, 2 ** math.floor(math.log2(affordable)))))
