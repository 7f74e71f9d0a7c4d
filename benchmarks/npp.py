"""Benchmarks of N++. Name parts on the command line to run only those.

PLAYMILL_ORACLES names the folder whose npp/levels holds the game's own levels, which this project may not ship.
"""

import argparse
import os
import shlex
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
from common import PLAYMILL, parse_parts, summary

import playmill
from playmill.envs.compiled import CompiledVecEnv
from playmill.games.npp.files import read_levels
from playmill.games.npp.generator.catalog import NUM_TEST_LEVELS
from playmill.games.npp.generator.stages import STAGES
from playmill.games.npp.replay import replay_levels
from playmill.games.npp.rules import base_game
from playmill.games.npp.solver import solve_levels
from playmill.games.npp.table_builder import build_tables

REAL_LEVELS = Path(os.environ.get("PLAYMILL_ORACLES", "oracles"), "npp", "levels")
INTRO_PACK = REAL_LEVELS.parent / "files" / "intro.pack"
NUM_INTRO_LEVELS = 57
SHIPPED_POLICY = "npp@trained"

MINUTES = float(os.environ.get("MINUTES", 2))  # of training, for each architecture
SHORT_RUN_GAME = {"level_count": 3000, "max_frames": 4000}
LARGE_NETWORK = {
    "dueling": True,
    "quantiles": 51,
    "auxiliary": ["death", "time_to_goal", "next_subgoal"],
    "time_gate": "time_left",
    "num_envs": 256,
    "num_minibatches": 32,
}
ARCHITECTURES = {
    "mlp": {},  # the preset's own
    "resnet": {"architecture": "resnet", **LARGE_NETWORK},
    "attention": {"architecture": "attention", **LARGE_NETWORK},
}


def frames_per_second(level):
    """Time the physics alone: random moves, each held for 8 frames, with resets but without observations."""
    envs = CompiledVecEnv(base_game(build_tables([level]), frame_skip=8, max_steps=2000, potential=None), 64)
    envs.reset(np.arange(64, dtype=np.uint64))
    envs.vec_buffers.buffers.observe = 0
    start = time.perf_counter()
    envs.play_randomly(300)
    return (envs.take_totals().lengths + envs.episode_lengths.sum()) / (time.perf_counter() - start)


def success_rate(policy, levels, episodes, sample=False):
    """Return a policy's rate of success on a stage or file, with its interval, as text."""
    success = playmill.evaluate(policy, game_settings={"test_levels": levels}, episodes=episodes, sample=sample).success
    return f"{success.mean:.1%} ({success.low:.1%} to {success.high:.1%})"


def speed():
    """Measure the physics on the real levels, and whole steps on generated ones, on one core."""
    levels = read_levels(REAL_LEVELS)
    frame_rates = []
    step_rates = []
    for _ in range(5):
        frame_rates.append(np.median([frames_per_second(level) for level in levels]))
        step_rates.append(playmill.bench("npp", threads=1).steps_per_second)
    print("One core: the median level runs at", summary(frame_rates, "{:,.0f}"), "frames/s")
    print("  bench npp:", summary(step_rates, "{:,.0f}"), "steps/s")


def memory():
    """Measure the peak memory of a short training run."""
    for num_levels, num_envs in ((1000, 1024), (10_000, 1024), (10_000, 4096)):
        with tempfile.TemporaryDirectory() as out:
            command = [*PLAYMILL, "train", "npp", f"--out={out}", "--final-episodes=0"]
            command += [f"--game.level-count={num_levels}", f"--num-envs={num_envs}"]
            command += ["--num-steps=16", "--total-timesteps=200000"]
            process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
            _, status, usage = os.wait4(process.pid, 0)
        if status != 0:
            sys.exit(f"This command failed: {shlex.join(command)}")
        megabytes = usage.ru_maxrss / 1024
        print(f"{num_levels:,} levels and {num_envs:,} envs: training peaks at {megabytes:,.0f} MB", flush=True)


def solving():
    """Search each Intro level for up to 10 seconds, and replay the solutions."""
    levels = read_levels(INTRO_PACK)
    solved = []
    times = []
    for level, (inputs, seconds) in zip(levels, solve_levels(levels, 10), strict=True):
        if inputs:
            solved.append(replace(level, inputs=inputs))
            times.append(seconds)
    wins = sum(result.outcome == "win" for result in replay_levels(solved))
    print(f"Solved {len(solved)} of {len(levels)}, of which {wins} win when replayed, each in", end=" ")
    print(summary(times, "{:.1f} s"))


def policy():
    """Evaluate the shipped policy on the generator's test levels."""
    greedy = success_rate(SHIPPED_POLICY, "all", NUM_TEST_LEVELS)
    sampled = success_rate(SHIPPED_POLICY, "all", NUM_TEST_LEVELS, sample=True)
    print(f"Generated: {greedy} greedy; {sampled} sampled")
    per_stage = NUM_TEST_LEVELS // len(STAGES)
    print("  " + "; ".join(f"{stage} {success_rate(SHIPPED_POLICY, stage, per_stage)}" for stage in STAGES))


def intro():
    """Evaluate the shipped policy on 57 of the Intro tab's 125 levels. Every second one guided the agent's design."""
    lines = INTRO_PACK.read_text(encoding="utf-8").splitlines()
    subsets = {"in all": lines, "that guided the design": lines[::2], "that did not": lines[1::2]}
    for label, subset in subsets.items():
        with tempfile.TemporaryDirectory() as folder:
            pack = Path(folder, "intro.pack")
            pack.write_text("\n".join(subset), encoding="utf-8")
            greedy = success_rate(SHIPPED_POLICY, str(pack), len(subset))
            sampled = success_rate(SHIPPED_POLICY, str(pack), 20 * len(subset), sample=True)
        print(f"Intro, the {len(subset)} {label}: {greedy} greedy; {sampled} sampled", flush=True)


def learning():
    """Train the preset on three seeds, with the levels and about the steps that it gets in `architectures`."""
    for seed in (21, 22, 23):
        with tempfile.TemporaryDirectory() as out:
            options = {"seed": seed, "final_episodes": 0, "quiet": True, "game_settings": SHORT_RUN_GAME}
            result = playmill.train("npp", out=out, total_timesteps=7_270_000, **options)
            generated = success_rate(out, "all", NUM_TEST_LEVELS)
            print(f"Seed {seed}, {result.seconds:.0f} s: generated {generated}", flush=True)


def architectures():
    """Train each architecture for the same time."""
    for name, settings in ARCHITECTURES.items():
        with tempfile.TemporaryDirectory() as out:
            game = SHORT_RUN_GAME | {"objectives": 4 if name == "mlp" else 18}
            options = {"minutes": MINUTES, "seed": 21, "final_episodes": 0, "quiet": True, "game_settings": game}
            result = playmill.train("npp", out=out, **settings, **options)
            generated = success_rate(out, "all", NUM_TEST_LEVELS)
            real = success_rate(out, str(INTRO_PACK), 5 * NUM_INTRO_LEVELS, sample=True)
            print(f"{name}: {result.steps:,} steps, generated {generated}, intro {real}", flush=True)


def main():
    parts = [speed, memory, solving, policy, intro, learning, architectures]
    for part in parse_parts(argparse.ArgumentParser(description=__doc__), parts).parts:
        part()


if __name__ == "__main__":
    main()
