"""Two ranks against one process, and against two side by side, in turns. Each has one thread and as many games."""

import json
import subprocess
import sys
import time

import numpy as np
from common import GAMES, summary, training_speed

ROUNDS = 5
CASES = {  # the settings, and rounds of PPO
    "fused, 2 × 64": ({}, 100),
    "torch, 2 × 256": ({"learner": "torch", "hidden": [256, 256], "precision": "float32"}, 8),
}
TORCHRUN = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2", "--master-addr=127.0.0.1"]


def train(case, ranks):
    """Prints the speed, and what a rank exchanges in a round of PPO."""
    from playmill.backends.torch.distributed import TorchProcessGroup

    (settings, rounds), sizes, add_up = CASES[case], [], TorchProcessGroup.all_reduce

    def counted(group, values):
        sizes.append(values.nbytes)
        add_up(group, values)

    TorchProcessGroup.all_reduce, games = counted, ranks * GAMES
    time.sleep(-time.time() % 2)  # processes side by side then start together
    speed = training_speed("cartpole", threads=1, num_envs=games, total_timesteps=rounds * 32 * games, **settings)
    print(json.dumps([speed, len(sizes) / rounds, sum(sizes) / rounds]) + "\n", end="")


def measure(*commands):
    processes = [subprocess.Popen(line, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) for line in commands]
    return np.array([json.loads(process.communicate()[0].splitlines()[0]) for process in processes]).sum(axis=0)


def main():
    for case in CASES:
        alone, together = [sys.executable, __file__, case, "1"], [*TORCHRUN, __file__, case, "2"]
        rounds = np.array([[measure(alone), measure(alone, alone), measure(together)] for _ in range(ROUNDS)])
        (one, apart, joined), (_, exchanges, size) = rounds[:, :, 0].T, rounds[-1, -1]
        print(f"{case}: one process {summary(one, '{:,.0f}')} steps/s, two ranks {summary(joined, '{:,.0f}')}")
        print(f"  ÷ one process {summary(joined / one, '{:.2f}×')}, ÷ two apart {summary(joined / apart, '{:.2f}×')}")
        print(f"  a round has {exchanges:.0f} exchanges of {size / 1000:,.0f} kB in all", flush=True)


if __name__ == "__main__":
    train(sys.argv[1], int(sys.argv[2])) if sys.argv[1:] else main()
