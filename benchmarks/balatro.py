"""Measures Balatro's simulator, and learning in its flat layouts. Name parts on the command line to run only those."""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from common import PLAYMILL, parse_parts, run_trials, summary

import playmill
from playmill.games.balatro.game import BalatroSettings, make_game

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from support import build, started
from support.balatro import checked_game, mixed_starts

COMPACT = {"layout": "compact"}
SPEED_TRIALS = 7
SNAPSHOT_COPIES = 1000
WARM_STARTS = 5

FUZZ_ENVS = 1000
FUZZ_SEEDS = 10
FUZZ_STEPS_PER_SEED = 500
MENU_FUZZ_ENVS = 256
MENU_FUZZ_STEPS = 2000

TRAINING_SEEDS = (21, 22, 23)


def format_rate(estimate):
    return f"{estimate.mean:.1%} ({estimate.low:.1%} to {estimate.high:.1%})"


def format_evaluation(evaluation):
    """Format an evaluation's mean ante and win rate."""
    ante = evaluation.metrics["ante"]
    return f"ante {ante.mean:.2f} ({ante.low:.2f} to {ante.high:.2f}), {format_rate(evaluation.success)} won"


def snapshot_microseconds(states):
    """Return the time that copying one env's state takes."""
    copy = states.copy()
    start = time.perf_counter()
    for _ in range(SNAPSHOT_COPIES):
        copy[:] = states
    return 1e6 * (time.perf_counter() - start) / SNAPSHOT_COPIES / len(states)


def random_play_speed(game, **game_settings):
    return playmill.bench(game, game_settings=game_settings, threads=1).steps_per_second


def speed():
    """Measure random play on one core in each layout, and the time to take a snapshot."""
    states = started(build("balatro", **COMPACT), 8).state_arrays()["states"]
    measurements = {
        "compact": lambda: random_play_speed("balatro", layout="compact"),
        "classic": lambda: random_play_speed("balatro", layout="classic"),
        "menu": lambda: random_play_speed("balatro", layout="menu"),
        "ranked": lambda: random_play_speed("balatro", layout="ranked"),
        "poe2, for comparison": lambda: random_play_speed("poe2"),
        "snapshot": lambda: snapshot_microseconds(states),
    }
    results = run_trials(measurements, SPEED_TRIALS)
    snapshot_times = results.pop("snapshot")
    print("Random play on one core, steps/s")
    for label, speeds in results.items():
        print(f"  {label}:", summary(speeds, "{:,.0f}"))
    print(f"A snapshot of {states.shape[1]:,} bytes:", summary(snapshot_times, "{:.2f} µs"), flush=True)


def command_seconds(command, cache_dir):
    start = time.perf_counter()
    subprocess.run(command, env=os.environ | {"PLAYMILL_CACHE_DIR": cache_dir}, capture_output=True, check=True)
    return time.perf_counter() - start


def startup():
    """Time a very short `playmill bench` process, with an empty compile cache and then a warm one."""
    for layout in ("compact", "ranked"):
        command = [*PLAYMILL, "bench", "balatro", f"--game.layout={layout}", "--seconds=0.001", "--num-envs=1"]
        with tempfile.TemporaryDirectory() as cache_dir:
            cold = command_seconds(command, cache_dir)
            warm = [command_seconds(command, cache_dir) for _ in range(WARM_STARTS)]
        print(f"A whole short bench, {layout}: {cold:.0f} s with an empty cache, then", summary(warm, "{:.2f} s"))


def fuzzing():
    """Play randomly with the invariants checked, from plain and from custom starts."""
    for name, is_custom in (("plain", False), ("custom", True)):
        max_ante = 0
        inexact = 0
        episodes = 0
        for seed in range(FUZZ_SEEDS):
            game = checked_game(mixed_starts(seed, custom=is_custom, plain=not is_custom))
            envs = started(game, FUZZ_ENVS, threads=2, seed=seed, mode="checked")
            envs.play_randomly(FUZZ_STEPS_PER_SEED)
            totals = envs.take_totals()
            max_ante = max(max_ante, envs.states.ante.max())
            inexact += totals.metrics["inexact"]
            episodes += totals.episodes
        steps = FUZZ_SEEDS * FUZZ_STEPS_PER_SEED * FUZZ_ENVS
        print(f"{steps:,} steps from {name} starts broke nothing, as far as ante {max_ante}:", end=" ")
        print(f"{episodes:,.0f} runs ended, and {inexact:,.0f} of them had reached a capacity", flush=True)


def menu_fuzzing():
    """Check that the ranked layout lists only legal moves and stays in bounds, in scripted play with random moves."""
    game = make_game(mixed_starts(5), BalatroSettings(endless=True))
    envs = started(game, MENU_FUZZ_ENVS, threads=2, mode="checked")
    for step in range(MENU_FUZZ_STEPS):
        if step % 4 == 0:
            envs.sample_actions()
        else:
            envs.scripted_actions()
        envs.step()
        assert not envs.channel_rewards[:, -1].any(), "an illegal move was listed"
    steps = MENU_FUZZ_ENVS * MENU_FUZZ_STEPS
    print(f"{steps:,} steps of listed moves stayed legal and in bounds, as far as ante {envs.states.run.ante.max()}")


def classic():
    """Train the classic preset, and compare it with random play."""
    print("Random:", format_evaluation(playmill.evaluate("balatro@random", game_settings=COMPACT, episodes=2000)))
    with tempfile.TemporaryDirectory() as out:
        result = playmill.train("balatro", preset="classic", seed=21, out=out, final_episodes=2000, quiet=True)
    print(f"The classic preset, {result.seconds:.0f} s: {format_evaluation(result.evaluation)}", flush=True)


def compact():
    """Train the compact preset."""
    for seed in TRAINING_SEEDS:
        with tempfile.TemporaryDirectory() as out:
            result = playmill.train("balatro", preset="compact", seed=seed, out=out, final_episodes=1000, quiet=True)
        print(f"compact, seed {seed}, {result.seconds:.0f} s: {format_evaluation(result.evaluation)}", flush=True)


def main():
    parts = [speed, startup, fuzzing, menu_fuzzing, classic, compact]
    for part in parse_parts(argparse.ArgumentParser(description=__doc__), parts).parts:
        part()


if __name__ == "__main__":
    main()
