"""A script for torchrun that trains each case in turn, so that the ranks start only once."""

import atexit
import json
import os
import sys
from pathlib import Path
from unittest import mock

import torch

import playmill
import zoo
from playmill.backends.torch import distributed
from support import probe
from support.games import EVERY_PART, everything
from support.networks import Tiny

# With one minibatch, the ranks' shares of it add up to the batch that one process has. 67 envs do not split evenly.
WHOLE = {"num_envs": 67, "num_steps": 8, "num_minibatches": 1, "update_epochs": 2, "total_timesteps": 3 * 67 * 8}
WHOLE |= {"hidden": [16], "learning_rate": 0.01, "max_grad_norm": 0.1, "curiosity": 0.1}
SHUFFLED = {"num_envs": 32, "num_steps": 8, "total_timesteps": 1024, "target_kl": 0.001, "learning_rate": 0.01}
EQUAL = {
    "fused": (everything, WHOLE),
    "torch": (everything, WHOLE | {"learner": "torch"}),
    "parts": (everything, WHOLE | EVERY_PART | {"activation": "tanh"}),
    "pca": (lambda: probe("offset"), WHOLE | {"pca": 1}),
}
OTHERS = {
    "shuffled": (everything, SHUFFLED | EVERY_PART),
    "buffers": (everything, SHUFFLED | {"architecture": Tiny}),
    "clock": (lambda: probe("bandit"), {"total_timesteps": None, "minutes": 0.005}),
    "staged": (lambda: zoo.Staged, {"total_timesteps": 20_000, "workers": 0, "learning_rate": 0.01}),
    "agents": (lambda: zoo.Leavers, {"total_timesteps": 2000, "workers": 0}),
}


def train(name, out):
    make, settings = (EQUAL | OTHERS)[name]
    return playmill.train(make(), out=out, preset="none", threads=1, final_episodes=10, quiet=True, **settings)


class OnGpu(torch.Tensor):
    is_cuda = True


def all_reduce_with_a_gpu_on_rank_0():
    with distributed.TorchProcessGroup() as group, mock.patch.object(distributed, "_describe") as describe:
        describe.return_value = (
            distributed._Device("a GPU", "1") if group.is_rank_zero else distributed._Device("cpu", None)
        )
        group.set_device(torch.device("cpu"))
        gradient = torch.full((3,), group.rank + 1.0)
        group.all_reduce(gradient.as_subclass(OnGpu) if group.is_rank_zero else gradient)
        return {"sum": gradient.tolist(), "same_rounding": group.same_rounding}


def list_threads(path):
    path.write_text("".join(name.read_text() for name in Path("/proc/self/task").glob("*/comm")))


def main(folder):
    rank = int(os.environ["RANK"])
    atexit.register(list_threads, folder / f"threads-{rank}.txt")  # this runs after playmill's own clean-up
    torch.cuda.device_count = lambda: 1  # as with a driver that is too old
    torch.cuda.is_available = lambda: False
    results = {name: train(name, folder / name).to_json() for name in EQUAL | OTHERS}
    results["mixed"] = all_reduce_with_a_gpu_on_rank_0()
    try:
        playmill.train("cartpole", out=folder / "odd", gamma=(0.9, 0.8)[rank], quiet=True)
    except playmill.InputError as error:
        results["odd"] = str(error)
    (folder / f"{rank}.json").write_text(json.dumps(results))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
