"""The run folder, repeatability, and resuming after every kind of stop."""

import dataclasses
import json
import shutil
import signal
import subprocess
import time

import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import playmill
from playmill import InputError
from playmill.runs.checkpoint import read_checkpoint
from support import PLAYMILL, command, command_json, metric_rows, posix_only, probe, wait_until
from support.games import everything
from support.rings import price_everything

SMALL = {"num_envs": 96, "num_steps": 8, "hidden": [16], "total_timesteps": 15_360, "final_episodes": 50, "quiet": True}
LONG = ["cartpole", "--total-timesteps", 300_000, "--num-envs", 96, "--num-steps", 8, "--hidden", 16, "--threads", 2]


def untimed(run):
    return [
        {name: value for name, value in row.items() if not name.startswith(("time/", "seconds"))}
        for row in metric_rows(run)
    ]


def rewind(run, steps):
    shutil.copy(run / "checkpoints" / f"step-{steps:012d}.safetensors", run / "checkpoints" / "latest.safetensors")


@pytest.mark.parametrize("threads", [1, 3])
def test_the_same_seed_and_threads_give_the_same_weights(tmp_path, threads):
    settings = SMALL | {"num_envs": 1024, "total_timesteps": 50_000, "num_minibatches": 2, "threads": threads}
    digests = [
        playmill.train("poe2", out=tmp_path / str(index), seed=seed, **settings | {"final_episodes": 0}).weights_sha256
        for index, seed in enumerate([1, 1, 2])
    ]
    assert digests[0] == digests[1] != digests[2]


@pytest.mark.parametrize(
    ("game", "learner"),
    [
        *(pytest.param(everything(), learner, id=f"everything-{learner}") for learner in ("fused", "torch")),
        *(pytest.param(probe("corridor"), learner, id=f"shaped-{learner}") for learner in ("fused", "torch")),
        ("poe2", "fused"),
    ],
)
def test_a_resumed_run_ends_as_an_unbroken_one(tmp_path, game, learner):
    settings = {"learner": learner, "save_freq": 3840, "eval_freq": 7680, "eval_episodes": 20}
    unbroken = playmill.train(game, out=tmp_path, **SMALL, **settings)
    metrics, best = (untimed(tmp_path), read_checkpoint(tmp_path / "checkpoints" / "best.safetensors").model.digest())
    rewind(tmp_path, 3840)
    resumed = playmill.resume(tmp_path, on=game, quiet=True)
    assert (resumed.steps, resumed.weights_sha256) == (15_360, unbroken.weights_sha256)
    assert resumed.evaluation == unbroken.evaluation
    assert untimed(tmp_path) == metrics
    assert read_checkpoint(tmp_path / "checkpoints" / "best.safetensors").model.digest() == best


def test_evaluating_picks_the_best_and_leaves_training_alone(tmp_path):
    plain = playmill.train("cartpole", out=tmp_path / "plain", **SMALL)
    checked = playmill.train("cartpole", out=tmp_path / "checked", eval_freq=1500, eval_episodes=30, **SMALL)
    assert checked.weights_sha256 == plain.weights_sha256
    returns = {row["steps"]: row["eval/return"] for row in metric_rows(checked.run) if "eval/return" in row}
    assert len(returns) == 10
    assert returns[read_checkpoint(checked.run / "checkpoints" / "best.safetensors").training["steps"]] == max(
        returns.values()
    )


def test_the_folder_holds_settings_versions_and_charts(tmp_path):
    result = playmill.train("cartpole", out=tmp_path, save_freq=7000, **SMALL)
    rewind(tmp_path, 7680)
    playmill.resume(tmp_path, total_timesteps=19_200, quiet=True)

    described = json.loads((tmp_path / "run.json").read_text())
    assert (described["game"]["name"], described["settings"]["total_timesteps"]) == ("cartpole", 19_200)
    assert described["versions"].keys() >= {"python", "playmill", "numba"}
    rows = metric_rows(tmp_path)
    assert [row["steps"] for row in rows] == list(range(768, 19_201, 768))
    events = EventAccumulator(str(tmp_path / "tensorboard")).Reload().Scalars("losses/entropy")
    entropies = {row["steps"]: row["losses/entropy"] for row in rows}
    assert [event.step for event in events] == sorted({event.step for event in events})
    assert events[-1].step == 19_200 > result.steps
    assert [event.value for event in events] == pytest.approx([entropies[event.step] for event in events])


def test_minutes_take_the_place_of_the_presets_steps(tmp_path):
    result = playmill.train("probes", out=tmp_path, minutes=0.002, quiet=True)
    assert json.loads((tmp_path / "run.json").read_text())["settings"]["total_timesteps"] is None
    assert result.seconds >= 0.12 > ([0] + [row["seconds"] for row in metric_rows(tmp_path)])[-2]


def test_nothing_is_overwritten_and_bad_input_leaves_nothing(tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    for out in (tmp_path, tmp_path / "notes.txt"):
        with pytest.raises(InputError, match="already exists"):
            playmill.train("cartpole", out=out, **SMALL)
    with pytest.raises(InputError, match="unreachable"):
        playmill.train("poe2", out=tmp_path / "run", game_settings={"goal": "2 life"})
    assert [path.name for path in tmp_path.iterdir()] == ["notes.txt"]


def test_a_run_keeps_its_input_files_and_can_move(tmp_path):
    prices = price_everything(tmp_path)
    trained = playmill.train("poe2", out=tmp_path / "run", game_settings={"prices": prices, "goal": "life"}, **SMALL)
    (tmp_path / "everything.csv").write_text("name,exalted\nChaos Orb,9")
    moved = trained.run.rename(tmp_path / "moved")
    assert playmill.evaluate(moved, episodes=50) == trained.evaluation
    assert playmill.resume(moved, quiet=True).weights_sha256 == trained.weights_sha256

    shutil.rmtree(moved / "inputs")
    with pytest.raises(InputError, match="gone or has changed"):
        playmill.evaluate(moved)
    assert playmill.evaluate(moved, episodes=5, max_steps=9, game_settings={"prices": None}).episodes == 5


def test_a_changed_game_is_reported_and_restarts_its_episodes(tmp_path, caplog):
    game = probe("corridor")
    playmill.train(game, out=tmp_path, **SMALL)
    assert (
        playmill.resume(tmp_path, on=dataclasses.replace(game, version=2), total_timesteps=16_000, quiet=True).steps
        > 16_000
    )
    assert "trained on version 1" in caplog.text
    assert "start afresh" in caplog.text


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    run = tmp_path_factory.mktemp("unbroken")
    return command_json("train", *LONG, "--out", run)["weights_sha256"], untimed(run)


def start(*arguments):
    return subprocess.Popen(
        [*PLAYMILL, *map(str, arguments)], stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    )


def logged(run):
    return (run / "metrics.jsonl").stat().st_size if (run / "metrics.jsonl").exists() else 0


@posix_only
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupt_saves_and_exits_with_130(tmp_path, unbroken, number):
    process = start("train", *LONG, "--out", tmp_path, "--json")
    wait_until(lambda: logged(tmp_path) > 5000, process)
    process.send_signal(signal.SIGSTOP)
    with pytest.raises(InputError, match="Another process is training"):
        playmill.resume(tmp_path)
    process.send_signal(number)
    process.send_signal(signal.SIGCONT)
    printed, log = process.communicate(timeout=300)
    assert (process.returncode, printed) == (130, "")
    assert f"playmill resume {tmp_path}" in log
    assert "Traceback" not in log
    saved = read_checkpoint(tmp_path / "checkpoints" / "latest.safetensors").training["steps"]
    assert saved == metric_rows(tmp_path)[-1]["steps"] < 300_000
    assert (command_json("resume", tmp_path)["weights_sha256"], untimed(tmp_path)) == unbroken


@posix_only
def test_a_kill_at_any_moment_leaves_whole_checkpoints(tmp_path, unbroken):
    """Saving after every round puts most kills in the middle of a save."""
    for attempt in range(5):
        target = logged(tmp_path) + 3000
        process = start("resume", tmp_path) if attempt else start("train", *LONG, "--out", tmp_path, "--save-freq", 1)
        wait_until(lambda target=target: logged(tmp_path) > target, process)
        time.sleep(0.0007 * attempt)
        process.kill()
        process.communicate()
        assert all(read_checkpoint(path).model.weights for path in tmp_path.glob("checkpoints/*.safetensors"))
    assert (command_json("resume", tmp_path)["weights_sha256"], untimed(tmp_path)) == unbroken
    assert not list(tmp_path.rglob("*.partial"))


def files_up_to(size):
    import resource

    return lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))


@posix_only
def test_a_failed_write_leaves_the_last_checkpoint_whole(tmp_path, unbroken):
    """A limit on file size fails a write halfway, as a full disk does: first of the metrics, then of a checkpoint."""
    first = command("train", *LONG, "--out", tmp_path, "--save-freq", 20_000, preexec_fn=files_up_to(100_000))
    latest = (tmp_path / "checkpoints" / "latest.safetensors").read_bytes()
    second = command("resume", tmp_path, preexec_fn=files_up_to(len(latest) // 2))
    for failed in (first, second):
        assert failed.returncode == 1
        assert "The last checkpoint is whole" in failed.stderr
        assert "Traceback" not in failed.stderr
    assert (tmp_path / "checkpoints" / "latest.safetensors").read_bytes() == latest
    assert (command_json("resume", tmp_path)["weights_sha256"], untimed(tmp_path)) == unbroken
