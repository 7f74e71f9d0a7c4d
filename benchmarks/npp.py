"""Benchmarks of N++'s simulator and solver. Name parts on the command line to run only those."""

import argparse
import os
import random
import shlex
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
from common import PLAYMILL, parse_parts, summary
from npp_campaign import campaign_half

import playmill
from playmill.envs.compiled import CompiledVecEnv
from playmill.evaluation.statistics import estimate_rate
from playmill.games.npp import kinds
from playmill.games.npp.replay import replay_levels
from playmill.games.npp.rules import base_game
from playmill.games.npp.solver import solve_level
from playmill.games.npp.table_builder import build_tables

SAMPLE_SIZE = 100
GOAL_SAMPLE_SIZE = 30  # of those, the first that have gold
SECONDS = 10  # for each level


def frames_per_second(game, observes):
    """Time random moves, each held for 4 frames, with resets."""
    envs = CompiledVecEnv(game, 32)
    envs.reset(np.arange(32, dtype=np.uint64))
    if not observes:
        envs.vec_buffers.buffers.observe = 0
    start = time.perf_counter()
    envs.play_randomly(150)
    return (envs.take_totals().lengths + envs.episode_lengths.sum()) / (time.perf_counter() - start)


def speed():
    """Measure random play of each of the campaign's levels, and of generated ones, on one core."""
    levels = campaign_half(guided=True) + campaign_half(guided=False)
    games = [base_game(build_tables([level]), frame_skip=4, max_steps=2000) for level in levels]
    rates = np.array(
        [[[frames_per_second(game, observes) for observes in (False, True)] for game in games] for _ in range(3)]
    )
    for column, label in enumerate(["without observations", "with an observation every fourth frame"]):
        medians = summary(np.median(rates[..., column], axis=1), "{:,.0f}")
        slow = np.percentile(np.median(rates[..., column], axis=0), [10, 0])
        print(
            f"Frames/s {label}: the median level {medians}; the tenth percentile {slow[0]:,.0f}; least {slow[1]:,.0f}"
        )
    step_rates = [playmill.bench("npp", threads=1).steps_per_second for _ in range(3)]
    print("bench npp:", summary(step_rates, "{:,.0f}"), "steps/s")


def starting():
    """Measure the preset's first start and its second: the time, the peak memory and the size of the cache."""
    with tempfile.TemporaryDirectory() as folder:
        cache = Path(folder, "cache")
        for name in ("first", "second"):
            command = [
                *PLAYMILL,
                "train",
                "npp",
                f"--out={folder}/{name}",
                "--final-episodes=0",
                "--total-timesteps=65536",
            ]
            start = time.perf_counter()
            environment = os.environ | {"PLAYMILL_CACHE_DIR": str(cache)}
            process = subprocess.Popen(command, env=environment, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
            _, status, usage = os.wait4(process.pid, 0)
            if status != 0:
                sys.exit(f"This command failed: {shlex.join(command)}")
            cached = sum(file.stat().st_size for file in cache.rglob("*") if file.is_file())
            print(f"The {name} start and one iteration: {time.perf_counter() - start:.0f} s,", end=" ")
            print(f"a peak of {usage.ru_maxrss / 1024:,.0f} MB, and {cached / 1e6:,.0f} MB in the cache", flush=True)


def sample_of_levels():
    return random.Random(0).sample(campaign_half(guided=False), SAMPLE_SIZE)


def solve_all(label, levels, **options):
    """Solve levels, replay the solutions, and return the result of each level that is won, by its place."""
    solved = {}
    times = []
    for index, level in enumerate(levels):
        solution, seconds = solve_level(level, SECONDS, **options)
        if solution:
            solved[index] = replace(level, inputs=solution.inputs)
            times.append(seconds)
    replays = dict(zip(solved, replay_levels(list(solved.values())), strict=True))
    wins = {index: result for index, result in replays.items() if result.outcome == "win"}
    rate = estimate_rate(len(wins), len(levels))
    print(f"{label}: solved {len(solved)} of {len(levels)}, and {len(wins)} win when replayed", end=" ")
    print(f"({rate.low:.0%} to {rate.high:.0%}), each in {summary(times, '{:.1f} s')}", flush=True)
    return wins


def solving():
    """Solve a sample of the levels that guided nothing, with and without the policy."""
    levels = sample_of_levels()
    guided = solve_all("With the policy", levels)
    plain = solve_all("Without it", levels, uses_policy=False)
    ratios = [guided[index].final_frame / plain[index].final_frame for index in guided.keys() & plain.keys()]
    print(f"Frames with the policy, over those without: {summary(ratios, '{:.2f}')};", end=" ")
    print(f"fewer in {sum(ratio < 1 for ratio in ratios)} of {len(ratios)} levels")


def goals():
    """Solve some of those levels for each goal."""
    levels = [level for level in sample_of_levels() if level.count(kinds.GOLD)][:GOAL_SAMPLE_SIZE]
    wins = {goal: solve_all(goal, levels, goal=goal) for goal in ("speed", "score", "all-gold")}
    both = wins["speed"].keys() & wins["score"].keys()
    for goal in ("speed", "score"):
        print(f"The median score for {goal}: {statistics.median(wins[goal][index].score for index in both):.1f}")


def main():
    for part in parse_parts(argparse.ArgumentParser(description=__doc__), [speed, starting, solving, goals]).parts:
        part()


if __name__ == "__main__":
    main()
