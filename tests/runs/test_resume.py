"""Resuming a run: exactly if nothing has changed, and with a record of the change otherwise."""

import dataclasses
import json
import shlex
import shutil
import signal

import pytest

import playmill
from playmill import InputError
from playmill.cli.main import main
from playmill.runs.checkpoint import read_checkpoint
from playmill.runs.folder import RunFolder
from support import metric_rows, planted, probe
from support.games import everything
from support.rings import price_everything
from support.runs import rewind, untimed_metrics

TINY = {"total_timesteps": 1024, "num_envs": 32, "num_steps": 16, "final_episodes": 40, "threads": 1, "quiet": True}


def described(run):
    return json.loads((run / "run.json").read_text())


def best_digest(run):
    return read_checkpoint(run / "checkpoints" / "best.safetensors").model.digest()


@pytest.mark.parametrize(
    ("make_game", "learner"),
    [
        pytest.param(everything, "fused", id="everything-fused"),
        pytest.param(lambda: probe("corridor"), "fused", id="shaped-fused"),
        pytest.param(everything, "torch", id="everything-torch", marks=pytest.mark.slow),
        pytest.param(lambda: "poe2", "fused", id="poe2-fused", marks=pytest.mark.slow),
    ],
)
def test_a_resumed_run_ends_as_an_unbroken_one(tmp_path, make_game, learner):
    game = make_game()
    settings = {"total_timesteps": 7680, "num_envs": 96, "num_steps": 8, "hidden": [16], "final_episodes": 20}
    settings |= {"learner": learner, "save_freq": 2304, "eval_freq": 3840, "eval_episodes": 20, "quiet": True}
    unbroken = playmill.train(game, out=tmp_path, **settings)
    metrics = untimed_metrics(tmp_path)
    best = best_digest(tmp_path)

    rewind(tmp_path, 2304)
    resumed = playmill.resume(tmp_path, on=game, quiet=True)
    assert (resumed.steps, resumed.weights_sha256) == (7680, unbroken.weights_sha256)
    assert resumed.evaluation == unbroken.evaluation
    assert untimed_metrics(tmp_path) == metrics
    assert best_digest(tmp_path) == best


def test_a_new_version_of_the_game_is_reported_and_restarts_its_episodes(tmp_path, caplog):
    game = probe("corridor")
    playmill.train(game, out=tmp_path, **TINY)
    resumed = playmill.resume(tmp_path, on=dataclasses.replace(game, version=2), total_timesteps=2048, quiet=True)
    assert resumed.steps == 2048
    assert "trained on version 1" in caplog.text
    assert "start afresh" in caplog.text


def test_a_run_resumed_on_another_env_records_that_env(tmp_path):
    playmill.train("gym:CartPole-v0", out=tmp_path, eval_freq=512, eval_episodes=5, **TINY)
    resumed = playmill.resume(tmp_path, on="gym:CartPole-v1", total_timesteps=2048, quiet=True)
    assert playmill.evaluate(tmp_path, episodes=40) == resumed.evaluation
    assert resumed.evaluation.max_steps == 500
    assert described(tmp_path)["game"]["name"] == "gym:CartPole-v1"
    assert read_checkpoint(tmp_path / "checkpoints" / "best.safetensors").game.name == "gym:CartPole-v1"
    playmill.resume(tmp_path, total_timesteps=2560, quiet=True)
    (earlier,) = described(tmp_path)["earlier_games"]
    assert (earlier["game"]["name"], earlier["until_steps"]) == ("gym:CartPole-v0", 1024)


def test_a_run_resumed_with_other_settings_records_them(tmp_path, capsys):
    playmill.train("cartpole", out=tmp_path, **TINY)
    assert main(["resume", str(tmp_path), "--game.max-steps", "500"]) == 0
    assert described(tmp_path)["earlier_games"] == []
    assert (
        main(["resume", str(tmp_path), "--game.max-steps", "7", "--total-timesteps", "2048", "--ent-coef", "0.1"]) == 0
    )
    assert metric_rows(tmp_path)[-1]["schedule/ent_coef"] == 0.1
    assert playmill.evaluate(tmp_path, episodes=5).max_steps == 7
    assert len(described(tmp_path)["earlier_games"]) == 1


@pytest.mark.slow
def test_a_file_that_is_given_on_resuming_is_kept_beside_the_earlier_one(tmp_path):
    prices = price_everything(tmp_path)
    run = tmp_path / "run"
    playmill.train("poe2", out=run, game_settings={"prices": prices}, **TINY | {"final_episodes": 0})
    dearer = tmp_path / "everything.csv"
    dearer.write_text("name,exalted\nChaos Orb,90")
    with pytest.raises(InputError, match="a name of its own"):
        playmill.resume(run, game_settings={"prices": dearer}, quiet=True)
    playmill.resume(run, game_settings={"prices": dearer.rename(tmp_path / "dearer.csv")}, quiet=True)
    (tmp_path / "dearer.csv").unlink()
    assert sorted(each.name for each in (run / "inputs" / "prices").iterdir()) == ["dearer.csv", "everything.csv"]
    assert playmill.resume(run, quiet=True).steps == 1024


@pytest.mark.parametrize("seeds", [None, 2])
def test_the_same_command_starts_again_after_a_kill_before_the_first_checkpoint(tmp_path, monkeypatch, seeds):
    run = tmp_path / "run"
    settings = TINY | {"game_settings": {"prices": price_everything(tmp_path)}, "final_episodes": 0, "seeds": seeds}

    def copy_folder_and_die(*_):
        shutil.copytree(tmp_path / "run", tmp_path / "killed")
        raise SystemError

    with monkeypatch.context() as patch:
        patch.setattr(RunFolder, "save", copy_folder_and_die)
        with pytest.raises(SystemError):
            playmill.train("poe2", out=run, **settings)
    run = tmp_path / "killed"
    (next(run.rglob("checkpoints")) / ".latest.safetensors.0f.partial").write_bytes(b"half")
    with pytest.raises(InputError, match="train command again"):
        playmill.resume(run)
    playmill.train("poe2", out=run, **settings)
    assert len(list(run.rglob("latest.safetensors"))) == (seeds or 1)


class PressCtrlC(playmill.Callback):
    def on_iteration_end(self, iteration):
        signal.raise_signal(signal.SIGINT)


@pytest.mark.parametrize("seeds", [None, 2])
def test_the_printed_resume_command_works_for_a_game_in_a_file(tmp_path, caplog, seeds):
    folder = tmp_path / "it's my game"
    folder.mkdir()
    game = f"{shutil.copy(planted.__file__, folder)}:Lottery"
    with pytest.raises(KeyboardInterrupt):
        playmill.train(game, out=folder / "run", seeds=seeds, callbacks=[PressCtrlC()], **TINY)
    printed = caplog.messages[-1].partition("run: ")[2]
    with pytest.raises(InputError) as refusal:
        playmill.train(game, out=folder / "run", seeds=seeds, **TINY)
    assert str(refusal.value).endswith(printed)
    assert main(shlex.split(printed)[1:]) == 0
    assert len(list(folder.rglob("result.json"))) == (seeds or 1)
