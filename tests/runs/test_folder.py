"""What a run writes into its folder, and what it leaves alone."""

import json
import shutil
from pathlib import Path

import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import playmill
from playmill import InputError
from playmill.runs.checkpoint import encode_checkpoint, read_checkpoint
from playmill.runs.folder import RunFolder
from support import metric_rows
from support.rings import price_everything
from support.runs import rewind

SMALL = {"num_envs": 96, "num_steps": 8, "hidden": [16], "total_timesteps": 15_360, "final_episodes": 50, "quiet": True}


@pytest.mark.parametrize("threads", [1, 3])
def test_the_same_seed_and_threads_give_the_same_weights(tmp_path, threads):
    settings = SMALL | {"num_envs": 1024, "total_timesteps": 50_000, "num_minibatches": 2, "threads": threads}
    digests = [
        playmill.train(
            "cartpole", out=tmp_path / str(index), seed=seed, **settings | {"final_episodes": 0}
        ).weights_sha256
        for index, seed in enumerate([1, 1, 2])
    ]
    assert digests[0] == digests[1] != digests[2]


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


@pytest.mark.slow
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


def test_a_users_folder_that_looks_like_a_killed_run_is_left_alone(tmp_path):
    (tmp_path / "checkpoints").mkdir()
    (tmp_path / "inputs").mkdir()
    (tmp_path / "inputs" / "data.csv").write_text("mine")
    with pytest.raises(InputError, match="already exists"):
        playmill.train("cartpole", out=tmp_path, **SMALL)
    assert sorted(each.name for each in tmp_path.rglob("*")) == ["checkpoints", "data.csv", "inputs"]


@pytest.mark.parametrize(("name", "text"), [(".lock", ""), ("run.json", '{"format": 1, "game": {}}')])
def test_inputs_beside_a_stray_file_of_a_run_are_left_alone(tmp_path, name, text):
    (tmp_path / name).write_text(text)
    (tmp_path / "inputs").mkdir()
    (tmp_path / "inputs" / "data.csv").write_text("mine")
    with pytest.raises(InputError, match="already exists"):
        playmill.train("cartpole", out=tmp_path, **SMALL)
    assert (tmp_path / "inputs" / "data.csv").read_text() == "mine"


def test_a_run_from_windows_finds_its_inputs(tmp_path):
    settings = {"prices": price_everything(tmp_path), "goal": "life t3"}
    run = playmill.train(
        "poe2", out=tmp_path / "run", game_settings=settings, **SMALL | {"total_timesteps": 768, "final_episodes": 0}
    ).run
    latest = run / "checkpoints" / "latest.safetensors"
    checkpoint = read_checkpoint(latest)
    name = checkpoint.game.copy_of("prices", run).name
    checkpoint.game.settings["prices"] = rf"C:\Users\Ada\My lists\{name}"
    latest.write_bytes(encode_checkpoint(checkpoint))
    assert checkpoint.game.open(run, None, {}).settings.prices == str(run / "inputs" / "prices" / name)


@pytest.mark.parametrize(("has_file", "named"), [(True, "stones.py:stones"), (False, "stones:stones")])
def test_the_suggested_command_finds_a_module_that_a_script_imported(tmp_path, monkeypatch, has_file, named):
    monkeypatch.chdir(tmp_path)
    if has_file:
        Path("stones.py").touch()
    Path("run").mkdir()
    Path("run/run.json").write_text(json.dumps({"format": 1, "game": {"name": "stones:stones"}}))
    assert RunFolder(Path("run")).command("resume") == f"playmill resume run --on {named}"
