"""A run survives signals, kills, a full disk and a closed terminal. Each test starts real processes."""

import json
import shlex
import signal
import subprocess
import time

import pytest

import playmill
from playmill import InputError
from playmill.cli.main import main
from playmill.runs.checkpoint import read_checkpoint
from support import PLAYMILL, command, metric_rows, posix_only, wait_until
from support.runs import untimed_metrics

pytestmark = [pytest.mark.slow, posix_only]

LONG = ["cartpole", "--total-timesteps", 300_000, "--num-envs", 96, "--num-steps", 8, "--hidden", 16, "--threads", 2]


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    """The checksum of the weights and the metrics of a run that nothing stopped."""
    run = tmp_path_factory.mktemp("unbroken")
    assert main(["train", *map(str, LONG), "--out", str(run)]) == 0
    return finish(run)


def finish(run):
    return playmill.resume(run, quiet=True).weights_sha256, untimed_metrics(run)


def start(*arguments):
    return subprocess.Popen(
        [*PLAYMILL, *map(str, arguments)], stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    )


def metrics_size(run):
    return (run / "metrics.jsonl").stat().st_size if (run / "metrics.jsonl").exists() else 0


@pytest.mark.parametrize("stop_signal", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupt_saves_and_exits_with_130(tmp_path, unbroken, stop_signal):
    process = start("train", *LONG, "--out", tmp_path, "--json")
    wait_until(lambda: metrics_size(tmp_path) > 5000, process)
    process.send_signal(signal.SIGSTOP)
    with pytest.raises(InputError, match="Another process is training"):
        playmill.resume(tmp_path)
    process.send_signal(stop_signal)
    process.send_signal(signal.SIGCONT)
    printed, log = process.communicate(timeout=300)
    assert (process.returncode, printed) == (130, "")
    assert f"playmill resume {tmp_path}" in log
    assert "Traceback" not in log
    saved = read_checkpoint(tmp_path / "checkpoints" / "latest.safetensors").training["steps"]
    assert saved == metric_rows(tmp_path)[-1]["steps"] < 300_000
    assert finish(tmp_path) == unbroken


def test_a_kill_at_any_moment_leaves_whole_checkpoints(tmp_path, unbroken):
    """Saving after every iteration puts most kills in the middle of a save."""
    for attempt in range(3):
        target = metrics_size(tmp_path) + 3000
        process = start("resume", tmp_path) if attempt else start("train", *LONG, "--out", tmp_path, "--save-freq", 1)
        wait_until(lambda target=target: metrics_size(tmp_path) > target, process)
        time.sleep(0.0014 * attempt)
        process.kill()
        process.communicate()
        assert all(read_checkpoint(path).model.weights for path in tmp_path.glob("checkpoints/*.safetensors"))
    assert finish(tmp_path) == unbroken
    assert not list(tmp_path.rglob("*.partial"))


def limit_file_size(size):
    import resource

    return lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))


def test_a_failed_write_leaves_the_last_checkpoint_whole(tmp_path, unbroken):
    """A limit on file size fails a write halfway, as a full disk does: first of the metrics, then of a checkpoint."""
    first = command("train", *LONG, "--out", tmp_path, "--save-freq", 20_000, preexec_fn=limit_file_size(100_000))
    latest = (tmp_path / "checkpoints" / "latest.safetensors").read_bytes()
    second = command("resume", tmp_path, preexec_fn=limit_file_size(len(latest) // 2))
    for failed in (first, second):
        assert failed.returncode == 1
        assert "The last checkpoint is intact" in failed.stderr
        assert "Traceback" not in failed.stderr
    assert (tmp_path / "checkpoints" / "latest.safetensors").read_bytes() == latest
    assert finish(tmp_path) == unbroken


@pytest.mark.parametrize("redirection", ["2>&1 | head -1", "<&- >&- 2>&-"])
def test_training_finishes_when_its_output_is_closed(tmp_path, redirection):
    (tmp_path / "chatty.py").write_text(
        "import gymnasium\n"
        "def chatty():\n"
        "    return gymnasium.wrappers.TransformReward(gymnasium.make('CartPole-v1'), lambda r: print(r) or r)\n"
    )
    words = [*PLAYMILL, "train", "chatty.py:chatty", "--out", "run", "--total-timesteps", "4096", "--workers", "0"]
    line = f"set -o pipefail; {shlex.join(words)} --final-episodes 5 {redirection}"
    assert subprocess.run(["bash", "-c", line], cwd=tmp_path, capture_output=True).returncode == 0
    assert json.loads((tmp_path / "run" / "result.json").read_text())["steps"] == 4096
