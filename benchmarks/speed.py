"""playmill against its rivals, in turns, so that a machine's changing speed cancels out of the ratios.

Run it with `make bench`, on Linux or macOS, while nothing else runs.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import gymnasium
import numpy as np
from common import GAMES, MATCHED, summary, training_speed

import playmill
from playmill.envs.compiled import CompiledBatch
from playmill.envs.sources import find_game
from playmill.kit.rng import Purpose, derive_seeds


def stepping(step):
    """Both sides get one Python call for each step, with the same actions drawn beforehand."""
    actions = np.random.default_rng(0).integers(2, size=(2000, GAMES))

    def measure():
        started = time.perf_counter()
        for row in actions:
            step(row)
        return actions.size / (time.perf_counter() - started)

    return measure


def our_stepping():
    batch = CompiledBatch(find_game("cartpole").build({}).game, GAMES, threads=1)
    batch.reset(derive_seeds(0, Purpose.TRAINING, GAMES))

    def step(actions):
        batch.board.actions[:, 0] = actions
        batch.step()

    return stepping(step)


def gymnasium_stepping():
    envs = gymnasium.make_vec("CartPole-v1", GAMES, vectorization_mode="vector_entry_point")
    envs.reset(seed=0)
    return stepping(envs.step)


def rejax_training(rival):
    print(file=rival.stdin, flush=True)
    return float(rival.stdout.readline())


def peak_megabytes(game):
    """Of a whole `playmill train` process, with an empty cache: compiling takes the most memory."""
    # Started from a small process, because a child's peak begins at its parent's size.
    watcher = "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True, capture_output=True); "
    watcher += "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    with tempfile.TemporaryDirectory() as scratch:
        train = [sys.executable, "-m", "playmill", "train", game, "--out", f"{scratch}/run"]
        environment = {**os.environ, "PLAYMILL_CACHE_DIR": f"{scratch}/cache"}
        peak = int(subprocess.check_output([sys.executable, "-c", watcher, *train], env=environment))
    return peak / 1e6 if sys.platform == "darwin" else peak * 1024 / 1e6


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rejax-python", required=True, help="the Python of an environment with rejax")
    parser.add_argument("--rounds", type=int, default=9)
    options = parser.parse_args()

    command = [options.rejax_python, Path(__file__).with_name("rejax_cartpole.py"), json.dumps(MATCHED)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as rival:
        measures = {
            "cartpole stepping, one core": our_stepping(),
            "Gymnasium stepping, one core": gymnasium_stepping(),
            "cartpole training": lambda: training_speed("cartpole"),
            "rejax training": lambda: rejax_training(rival),
            "poe2 random play, one core": lambda: playmill.bench("poe2", threads=1, seconds=1).steps_per_second,
        }
        rounds = [[measure() / 1e6 for measure in measures.values()] for _ in range(options.rounds + 1)]
    speeds = np.array(rounds[1:]).T  # the first round warms every side up

    print(f"Median and range of {options.rounds} rounds, on {os.cpu_count()} cores")
    for name, values in zip(measures, speeds, strict=True):
        print(f"{name:32}{summary(values, '{:.2f}M')} steps/s")
    print(f"{'stepping ÷ Gymnasium':32}{summary(speeds[0] / speeds[1], '{:.2f}×')}")
    print(f"{'training ÷ rejax':32}{summary(speeds[2] / speeds[3], '{:.2f}×')}")
    for game in ("cartpole", "poe2"):
        print(f"{f'{game} training, peak memory':32}{peak_megabytes(game):.0f} MB")


if __name__ == "__main__":
    main()
