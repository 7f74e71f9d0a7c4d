"""Trains each Gymnasium preset on seeds that it was not tuned on, as whole `playmill train` processes."""

import json
import statistics
import subprocess
import sys
import tempfile
import time

ENVS = ["CartPole-v1", "Acrobot-v1", "Pendulum-v1", "LunarLander-v3", "MountainCarContinuous-v0", "Taxi"]
SEEDS = [21, 22, 23]


def train(env, seed):
    """The greedy return, and the seconds from start to exit."""
    with tempfile.TemporaryDirectory() as out:
        command = [sys.executable, "-m", "playmill", "train", f"gym:{env}", "--seed", str(seed), "--out", out, "--json"]
        started = time.perf_counter()
        printed = subprocess.run(command, check=True, capture_output=True).stdout
        return json.loads(printed)["eval"]["return"], time.perf_counter() - started


def main():
    for env in sys.argv[1:] or ENVS:
        returns, seconds = zip(*(train(env, seed) for seed in SEEDS), strict=True)
        each = " | ".join("{mean:.1f} ({low:.1f} to {high:.1f})".format(**estimate) for estimate in returns)
        mean = statistics.fmean(estimate["mean"] for estimate in returns)
        print(f"| {env} | {mean:.1f} | {each} | {max(seconds):.0f} s |", flush=True)


if __name__ == "__main__":
    main()
