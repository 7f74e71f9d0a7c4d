"""Measures what index checks cost each built-in game, on one thread. Name any of the `VARIANTS` to run only those.

Each game is compiled with and without the checks, and the two builds do the same work in every trial: random play,
random play without observations, or an iteration of training with the preset. A figure is the extra CPU time with
checks, as the median and quartiles over the trials.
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
    "cartpole": ("cartpole", "default"),
    "asteroids": ("asteroids", "default"),
    "poe2": ("poe2", "default"),
    "npp": ("npp", "default"),
    "balatro": ("balatro", "default"),
    "balatro-menu": ("balatro", "menu"),
    "balatro-compact": ("balatro", "compact"),
}
NUM_ENVS = 256
CALIBRATION_STEPS = 10
RANDOM_PLAY_SECONDS = 0.02  # for each build in each trial

# Trials go on until both of these are reached.
MIN_SECONDS = 10
MIN_TRIALS = 15


def cpu_seconds(work):
    start = time.process_time()
    work()
    return time.process_time() - start


def random_play(game, num_steps, observe):
    """Return a function that steps a vector env `num_steps` times with random actions."""
    envs = CompiledVecEnv(game, NUM_ENVS)
    envs.reset(derive_seeds(0, Purpose.TRAINING, NUM_ENVS))
    if not observe:
        envs.vec_buffers.buffers.observe = 0  # the address of the rule; a rule at 0 is skipped
    envs.play_randomly(1)  # compiles
    return functools.partial(envs.play_randomly, num_steps)


def training(game, config):
    """Return a function that runs one iteration of PPO, on a trainer that is warmed up."""
    spec = CompiledSpec(game)
    trainer = Trainer(spec, config, new_model(spec, config))
    trainer.calibrate()
    trainer.iterate()
    return trainer.iterate


def overhead(run_unchecked, run_checked):
    """Return, as text, how much more CPU time `run_checked` takes. The two take turns at going first."""
    overheads = []
    deadline = time.process_time() + MIN_SECONDS
    while len(overheads) < MIN_TRIALS or time.process_time() < deadline:
        if len(overheads) % 2:
            unchecked_seconds = cpu_seconds(run_unchecked)
            checked_seconds = cpu_seconds(run_checked)
        else:
            checked_seconds = cpu_seconds(run_checked)
            unchecked_seconds = cpu_seconds(run_unchecked)
        overheads.append(checked_seconds / unchecked_seconds - 1)
    low, median, high = statistics.quantiles(overheads)
    return f"{median:+.1%} ({low:+.1%} to {high:+.1%}, {len(overheads)} trials)"


def measure_overheads(name, preset):
    """Yield a title and the overhead of index checks for each kind of work on one game."""
    source = find_game(name)
    plan = RunPlan.of(source, load_layers(source, preset, None))
    game = plan.loaded.spec.for_training().compiled_game
    unchecked = dataclasses.replace(game, check_indices=False)
    checked = dataclasses.replace(game, check_indices=True)

    for title, observe in (("random play", True), ("without observations", False)):
        seconds_per_step = cpu_seconds(random_play(unchecked, CALIBRATION_STEPS, observe)) / CALIBRATION_STEPS
        num_steps = max(1, round(RANDOM_PLAY_SECONDS / seconds_per_step))
        yield title, overhead(random_play(unchecked, num_steps, observe), random_play(checked, num_steps, observe))

    config = dataclasses.replace(plan.config, threads=1, demonstrations="none", total_timesteps=10**12)
    yield "training", overhead(training(unchecked, config), training(checked, config))


def main():
    for variant in sys.argv[1:] or VARIANTS:
        for title, figure in measure_overheads(*VARIANTS[variant]):
            print(f"{variant}, {title}: {figure}", flush=True)


if __name__ == "__main__":
    main()
