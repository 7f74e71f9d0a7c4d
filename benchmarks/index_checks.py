"""What index checks cost each built-in game, on one thread. Name any of the `VARIANTS` to run only those.

A game plays at random, with and without observations, and trains with its preset. The two builds take turns at the
same work. A figure is the extra CPU time with checks, as the median and quartiles over the turns.
"""

import dataclasses
import functools
import statistics
import sys
import time

from playmill.envs.compiled import CompiledSpec, CompiledVecEnv
from playmill.envs.sources import find_game
from playmill.training.launch import RunPlan
from playmill.training.load_config import load_layers
from playmill.training.setup import new_model
from playmill.training.trainer import Trainer
from playmill.utils.seeding import Purpose, derive_seeds

VARIANTS = {  # the game and its preset
    **{name: (name, "default") for name in ("cartpole", "asteroids", "poe2", "npp", "balatro")},
    "balatro-compact": ("balatro", "compact"),
}
GAMES = 256
TURN_SECONDS, TOTAL_SECONDS, MIN_TURNS = 0.02, 10, 15


def cpu_seconds(work):
    started = time.process_time()
    work()
    return time.process_time() - started


def random_play(game, steps, observes):
    envs = CompiledVecEnv(game, GAMES)
    envs.reset(derive_seeds(0, Purpose.TRAINING, GAMES))
    if not observes:
        envs.vec_buffers.buffers.observe = 0
    envs.play_randomly(1)  # compiles
    return functools.partial(envs.play_randomly, steps)


def training(game, config):
    spec = CompiledSpec(game)
    trainer = Trainer(spec, config, new_model(spec, config, None))
    trainer.calibrate()
    trainer.iterate()
    return trainer.iterate


def extra_time(unchecked, checked):
    extras, deadline = [], time.process_time() + TOTAL_SECONDS
    while len(extras) < MIN_TURNS or time.process_time() < deadline:
        order = (unchecked, checked) if len(extras) % 2 else (checked, unchecked)
        seconds = {work: cpu_seconds(work) for work in order}
        extras.append(seconds[checked] / seconds[unchecked] - 1)
    low, middle, high = statistics.quantiles(extras)
    return f"{middle:+.1%} ({low:+.1%} to {high:+.1%}, {len(extras)} turns)"


def measurements(name, preset):
    source = find_game(name)
    plan = RunPlan.of(source, load_layers(source, preset, None))
    builds = [
        dataclasses.replace(plan.loaded.spec.for_training().compiled_game, check_indices=checks)
        for checks in (False, True)
    ]
    for title, observes in (("random play", True), ("without observations", False)):
        steps = max(1, round(10 * TURN_SECONDS / cpu_seconds(random_play(builds[0], 10, observes))))
        yield title, extra_time(*(random_play(build, steps, observes) for build in builds))

    config = dataclasses.replace(plan.config, threads=1, demonstrations="none", total_timesteps=10**12)
    yield "training", extra_time(*(training(build, config) for build in builds))


if __name__ == "__main__":
    for variant in sys.argv[1:] or VARIANTS:
        for title, figure in measurements(*VARIANTS[variant]):
            print(f"{variant}, {title}: {figure}", flush=True)
