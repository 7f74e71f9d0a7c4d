"""Going on after a stop or a change: what is printed works, the record stays true, and no reader is needed."""

import json
import shlex
import shutil
import signal
import subprocess

import pytest

import playmill
from playmill import InputError
from playmill.cli.main import main
from playmill.runs.checkpoint import read_checkpoint
from playmill.runs.folder import RunFolder
from support import PLAYMILL, metric_rows, planted, posix_only
from support.rings import price_everything

TINY = {"total_timesteps": 1024, "num_envs": 32, "num_steps": 16, "final_episodes": 40, "threads": 1, "quiet": True}


def described(run):
    return json.loads((run / "run.json").read_text())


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
def test_the_same_command_goes_on_after_a_kill_before_the_first_checkpoint(tmp_path, monkeypatch, seeds):
    run = tmp_path / "run"
    settings = TINY | {"game_settings": {"prices": price_everything(tmp_path)}, "final_episodes": 0, "seeds": seeds}
    with monkeypatch.context() as patch:
        patch.setattr(RunFolder, "save", lambda *_: shutil.copytree(run, tmp_path / "killed") and 1 / 0)
        with pytest.raises(ZeroDivisionError):
            playmill.train("poe2", out=run, **settings)
    run = tmp_path / "killed"
    (next(run.rglob("checkpoints")) / ".latest.safetensors.0f.partial").write_bytes(b"half")
    with pytest.raises(InputError, match="train command again"):
        playmill.resume(run)
    playmill.train("poe2", out=run, **settings)
    assert len(list(run.rglob("latest.safetensors"))) == (seeds or 1)


def test_a_users_folder_that_looks_like_a_killed_run_is_left_alone(tmp_path):
    (tmp_path / "checkpoints").mkdir()
    (tmp_path / "inputs").mkdir()
    (tmp_path / "inputs" / "data.csv").write_text("mine")
    with pytest.raises(InputError, match="already exists"):
        playmill.train("cartpole", out=tmp_path, **TINY)
    assert sorted(each.name for each in tmp_path.rglob("*")) == ["checkpoints", "data.csv", "inputs"]


@pytest.mark.parametrize(("name", "text"), [(".lock", ""), ("run.json", '{"format": 1, "game": {}}')])
def test_inputs_beside_a_stray_file_of_a_run_are_left_alone(tmp_path, name, text):
    (tmp_path / name).write_text(text)
    (tmp_path / "inputs").mkdir()
    (tmp_path / "inputs" / "data.csv").write_text("mine")
    with pytest.raises(InputError, match="already exists"):
        playmill.train("cartpole", out=tmp_path, **TINY)
    assert (tmp_path / "inputs" / "data.csv").read_text() == "mine"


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


@posix_only
@pytest.mark.parametrize("redirection", ["2>&1 | head -1", "<&- >&- 2>&-"])
def test_training_does_not_depend_on_its_reader(tmp_path, redirection):
    (tmp_path / "chatty.py").write_text(
        "import gymnasium\n"
        "def chatty():\n"
        "    return gymnasium.wrappers.TransformReward(gymnasium.make('CartPole-v1'), lambda r: print(r) or r)\n"
    )
    words = [*PLAYMILL, "train", "chatty.py:chatty", "--out", "run", "--total-timesteps", "4096", "--workers", "0"]
    line = f"set -o pipefail; {shlex.join(words)} --final-episodes 5 {redirection}"
    assert subprocess.run(["bash", "-c", line], cwd=tmp_path, capture_output=True).returncode == 0
    assert json.loads((tmp_path / "run" / "result.json").read_text())["steps"] == 4096
