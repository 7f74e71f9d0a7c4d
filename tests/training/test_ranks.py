"""Several ranks on loopback: the same mathematics as one process, and a clean end when one dies."""

import contextlib
import json
import os
import socket
import subprocess
import sys
from pathlib import Path

import pytest

import playmill
from playmill.runs.checkpoint import read_checkpoint
from support import PLAYMILL, metric_rows, posix_only, ranks, wait_until

pytestmark = [posix_only, pytest.mark.slow]

LOOPBACK = {"GLOO_SOCKET_IFNAME": "lo" if sys.platform == "linux" else "lo0"}


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def latest(run):
    return read_checkpoint(run / "checkpoints" / "latest.safetensors")


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("ranks")
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2", "--master-addr=127.0.0.1"]
    subprocess.run(
        [*torchrun, f"--master-port={free_port()}", "-m", "support.ranks", folder],
        env=os.environ | LOOPBACK | {"PYTHONPATH": str(Path(__file__).parents[1])},
        check=True,
        timeout=600,
    )
    return folder, *(json.loads((folder / f"{rank}.json").read_text()) for rank in range(2))


@pytest.mark.parametrize("name", ranks.EQUAL)
def test_two_ranks_make_the_updates_of_one_process_with_all_envs(trained, tmp_path, name):
    ranks.train(name, tmp_path)
    alone, together = latest(tmp_path), latest(trained[0] / name)
    assert together.training["ranks"] == 2
    assert together.training["adam_steps"] == alone.training["adam_steps"] == 6
    for key, weights in alone.model.weights.items():  # each of the six steps moves a weight by up to 0.01
        assert together.model.weights[key] == pytest.approx(weights, abs=2e-4), key
    for ours, theirs in zip(metric_rows(tmp_path), metric_rows(trained[0] / name), strict=True):
        shared = {key: value for key, value in ours.items() if not key.startswith(("time/", "seconds"))}
        assert {key: theirs[key] for key in shared} == pytest.approx(shared, rel=2e-3, abs=2e-5)


@pytest.mark.parametrize("name", ranks.EQUAL | ranks.OTHERS)
def test_ranks_stop_together_with_identical_weights(trained, name):
    folder, rank_0, rank_1 = trained
    for key in ("weights_sha256", "steps", "seconds", "curriculum", "run"):
        assert rank_0[name][key] == rank_1[name][key]
    assert rank_0[name]["weights_sha256"] == latest(folder / name).model.digest()
    assert rank_0[name]["eval"]
    assert rank_1[name]["eval"] is None


def test_ranks_pass_stages_together(trained):
    assert metric_rows(trained[0] / "staged")[-1]["curriculum/passed"] == 2


def test_ranks_on_different_kinds_of_device_make_the_same_collectives(trained):
    assert [results["mixed"] for results in trained[1:]] == [{"sum": [3, 3, 3], "same_rounding": False}] * 2


@pytest.mark.skipif(sys.platform != "linux", reason="it reads the threads' names in /proc")
def test_the_groups_that_carry_tensors_end_before_python_does(trained):
    threads = (trained[0] / "threads-1.txt").read_text()
    assert threads
    assert threads.count("gloo_tcp_loop") <= 1  # PyTorch itself may hold on to the default group, which is not used


def test_ranks_with_different_settings_are_refused(trained):
    folder, *results = trained
    assert all("disagree on gamma: rank 0 has 0.9, and rank 1 has 0.8" in each["odd"] for each in results)
    assert not (folder / "odd").exists()


@contextlib.contextmanager
def launched(folders, *arguments):
    """Start a rank in each folder, as on separate machines. No launcher is there to stop one when another dies."""
    rendezvous = {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": str(free_port()), "WORLD_SIZE": str(len(folders))}
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with contextlib.ExitStack() as stack:
        processes = []
        for rank, folder in enumerate(folders):
            folder.mkdir(exist_ok=True)
            env = os.environ | LOOPBACK | rendezvous | {"RANK": str(rank)}
            line = [*PLAYMILL, *map(str, arguments), "--threads=1", "--json"]
            processes.append(stack.enter_context(subprocess.Popen(line, cwd=folder, env=env, **pipes)))
            stack.callback(processes[-1].kill)
        yield processes


def test_a_killed_rank_stops_the_others_and_the_run_resumes_with_any_number(tmp_path):
    folders, run = [tmp_path / name for name in "abc"], tmp_path / "a" / "run"

    def train_until_killed(processes, victim, beyond):
        wait_until(lambda: (run / "run.json").exists() and latest(run).training["steps"] > beyond, processes[0])
        processes.pop(victim).kill()
        for survivor in processes:
            _, errors = survivor.communicate(timeout=60)
            assert survivor.returncode == 1
            assert "another rank has died" in errors
            assert "Traceback" not in errors
        return latest(run).training["steps"]

    sizes = ["--num-envs=256", "--num-steps=32", f"--total-timesteps={10**10}"]
    with launched(folders[:2], "train", "cartpole", "--out=run", *sizes) as processes:
        steps = train_until_killed(processes, victim=1, beyond=0)
    with launched(folders, "resume", "run") as processes:
        steps = train_until_killed(processes, victim=0, beyond=steps)
    assert latest(run).training["ranks"] == 3
    assert [list(folder.iterdir()) for folder in folders[1:]] == [[], []]

    result = playmill.resume(run, total_timesteps=steps + 300_000, quiet=True)
    assert [row["steps"] for row in metric_rows(run)] == list(range(8192, result.steps + 1, 8192))
    assert result.evaluation.episode_return.mean > 200
