"""Measures the speed of training with two ranks, against one process and against two independent processes.

Every process has one thread and the same number of envs. The script starts itself for each of them, as
`ranks.py CASE WORLD_SIZE`.
"""

import functools
import json
import subprocess
import sys
import time

import numpy as np
from common import NUM_ENVS, NUM_STEPS, run_trials, summary, training_speed

NUM_TRIALS = 5
CASES = {  # the changes to the matched settings, and the number of iterations
    "fused, 2 × 64": ({}, 100),
    "torch, 2 × 256": ({"learner": "torch", "hidden": [256, 256], "precision": "float32"}, 8),
}
TORCHRUN = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2", "--master-addr=127.0.0.1"]


def train(case, world_size):
    """Train in this process, and print as JSON the steps per second, and the all-reduces and bytes per iteration."""
    from playmill.backends.torch.distributed import TorchProcessGroup

    all_reduce = TorchProcessGroup.all_reduce
    message_bytes = []

    def counting_all_reduce(group, values):
        message_bytes.append(values.nbytes)
        all_reduce(group, values)

    TorchProcessGroup.all_reduce = counting_all_reduce

    settings, iterations = CASES[case]
    num_envs = world_size * NUM_ENVS
    total_timesteps = iterations * NUM_STEPS * num_envs
    time.sleep(-time.time() % 2)  # until the clock's next even second, so that independent processes start together
    speed = training_speed("cartpole", threads=1, num_envs=num_envs, total_timesteps=total_timesteps, **settings)
    figures = [speed, len(message_bytes) / iterations, sum(message_bytes) / iterations]
    sys.stdout.write(json.dumps(figures) + "\n")  # in one write, since the ranks share a pipe


def run_together(*commands):
    """Run commands at the same time, and return the sums of the figures on each one's first line of output."""
    processes = [subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) for command in commands]
    figures = []
    for process in processes:
        output, _ = process.communicate()
        figures.append(json.loads(output.splitlines()[0]))
    return np.sum(figures, axis=0)


def compare(case):
    """Print the speed of two ranks, its ratios to the two baselines, and how much a rank communicates."""
    one_process = [sys.executable, __file__, case, "1"]
    two_ranks = [*TORCHRUN, __file__, case, "2"]
    measurements = {
        "single": functools.partial(run_together, one_process),
        "independent": functools.partial(run_together, one_process, one_process),
        "ranks": functools.partial(run_together, two_ranks),
    }
    results = run_trials(measurements, NUM_TRIALS)
    single = results["single"][:, 0]
    independent = results["independent"][:, 0]
    ranks = results["ranks"][:, 0]
    _, num_all_reduces, num_bytes = results["ranks"][-1]

    print(f"{case}: one process {summary(single, '{:,.0f}')} steps/s, two ranks {summary(ranks, '{:,.0f}')}")
    print("  ÷ one process", summary(ranks / single, "{:.2f}×"))
    print("  ÷ two independent processes", summary(ranks / independent, "{:.2f}×"))
    print(f"  an iteration has {num_all_reduces:.0f} all-reduces of {num_bytes / 1000:,.0f} kB in all", flush=True)


def main():
    if sys.argv[1:]:
        case, world_size = sys.argv[1:]
        train(case, int(world_size))
    else:
        for case in CASES:
            compare(case)


if __name__ == "__main__":
    main()
