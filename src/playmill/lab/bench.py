"""How fast a game runs."""

import time
from dataclasses import asdict, dataclass
from typing import Any

from playmill.envs.batch import Batch
from playmill.kit.game import Game
from playmill.kit.rng import Purpose, derive_seeds

_STEPS_PER_CALL = 128  # a tile stays in cache for many steps, as it does in training


@dataclass(frozen=True)
class Speed:
    """Of random legal play, with observations and masks."""

    steps_per_second: float
    threads: int
    num_envs: int

    def to_json(self) -> dict[str, Any]:
        return asdict(self)


def measure_speed(game: Game, num_envs: int, threads: int, seconds: float) -> Speed:
    batch = Batch(game, num_envs, threads)
    batch.reset(derive_seeds(0, Purpose.CALIBRATION, num_envs))
    batch.play_randomly(_STEPS_PER_CALL)  # compiles, and gets past the opening moves
    steps, started = 0, time.perf_counter()
    while steps == 0 or time.perf_counter() - started < seconds:
        batch.play_randomly(_STEPS_PER_CALL)
        steps += _STEPS_PER_CALL * num_envs
    return Speed(steps / (time.perf_counter() - started), threads, num_envs)
