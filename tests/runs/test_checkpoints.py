import dataclasses
import json
import pickle
import shutil
import tomllib
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy
from hypothesis import given
from hypothesis import strategies as st

import playmill
from playmill import InputError
from playmill.runs.checkpoint import encode_checkpoint, read_checkpoint
from playmill.training.config import Config
from playmill.training.trainer import Trainer
from playmill.training.trainer_state import restore
from support import spec_of
from support.games import everything

SAMPLES = Path(__file__).parent / "samples"
SMALL = {"num_envs": 8, "hidden": [5], "total_timesteps": 1000, "final_episodes": 0, "quiet": True}


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    run = playmill.train("cartpole", out=tmp_path_factory.mktemp("run"), **SMALL).run
    return run / "checkpoints" / "latest.safetensors"


@given(st.floats(0, 1, exclude_max=True), st.integers(0, 7), st.booleans())
def test_any_damage_is_refused(saved, place, bit, cut):
    content = bytearray(saved.read_bytes())
    content[int(place * len(content))] ^= 1 << bit
    saved.with_name("damaged").write_bytes(content[: int(place * len(content))] if cut else content)
    with pytest.raises(InputError, match="checkpoint"):
        playmill.load(saved.with_name("damaged"))


class Trap:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


def test_foreign_and_newer_files_are_refused(tmp_path):
    tensors = {"weight": np.zeros(3)}
    for content, message in [
        (pickle.dumps(Trap(tmp_path / "ran")), "not a playmill checkpoint"),
        (safetensors.numpy.save(tensors), "not a playmill checkpoint"),
        (safetensors.numpy.save(tensors, {"playmill_format": "3"}), "Upgrade playmill"),
    ]:
        (tmp_path / "file").write_bytes(content)
        with pytest.raises(InputError, match=message):
            playmill.evaluate(tmp_path / "file")
    assert not (tmp_path / "ran").exists()


def test_weights_that_do_not_fit_are_refused_despite_a_true_checksum(saved, tmp_path):
    checkpoint = read_checkpoint(saved)
    checkpoint.model.weights["policy.0.weight"] = np.zeros((5, 3), np.float32)
    (tmp_path / "file").write_bytes(encode_checkpoint(checkpoint))
    with pytest.raises(InputError, match="do not fit"):
        playmill.load(tmp_path / "file")


def test_a_checkpoint_runs_no_code_unless_asked(saved, tmp_path):
    (tmp_path / "game.py").write_text(
        "import pathlib\npathlib.Path(__file__).with_name('ran').touch()\n"
        "from playmill.games.cartpole.game import cartpole\n"
    )
    checkpoint, name = read_checkpoint(saved), f"{tmp_path / 'game.py'}:cartpole"
    checkpoint.game = dataclasses.replace(checkpoint.game, name=name)
    (tmp_path / "checkpoints").mkdir()
    (tmp_path / "checkpoints" / "latest.safetensors").write_bytes(encode_checkpoint(checkpoint))
    for action in (playmill.evaluate, playmill.resume):
        with pytest.raises(InputError, match="--on GAME"):
            action(tmp_path)
    playmill.load(tmp_path)
    assert not (tmp_path / "ran").exists()
    assert playmill.evaluate(tmp_path, on=name) == playmill.evaluate(saved)


def test_a_policy_that_does_not_fit_the_game_is_refused(saved):
    with pytest.raises(InputError, match=r"has the observation fields \['motion'\]"):
        playmill.evaluate(saved, on="poe2")


@pytest.mark.parametrize(("first", "second"), [("fused", "torch"), ("torch", "fused")])
def test_a_checkpoint_opens_in_either_learner(tmp_path, first, second):
    playmill.train(everything, out=tmp_path, learner=first, **SMALL)
    moved = []
    for learner in (first, second):
        checkpoint = read_checkpoint(tmp_path / "checkpoints" / "latest.safetensors")
        trainer = Trainer(spec_of(everything()), Config(num_envs=8, learner=learner, update_epochs=1), checkpoint.model)
        restore(trainer, checkpoint)
        trainer.iterate()
        moved.append(trainer.current_model().weights["policy.0.weight"])
    np.testing.assert_allclose(*moved, atol=2e-5)


def test_format_1_of_a_python_env_opens_whole(tmp_path):
    run = shutil.copytree(SAMPLES / "format-1" / "gymnasium", tmp_path / "run")
    expected, policy = json.loads((run / "expected.json").read_text()), playmill.load(run)
    assert [policy.act(tuple(hand)) for hand in expected["observations"]] == expected["actions"]
    assert [policy.value(tuple(hand)) for hand in expected["observations"]] == pytest.approx(
        expected["values"], rel=1e-4
    )
    assert playmill.evaluate(run, episodes=200).episode_return.mean == pytest.approx(expected["return"])
    assert playmill.resume(run, total_timesteps=2 * expected["steps"], quiet=True).steps == 2 * expected["steps"]


def test_format_1_keeps_a_curriculum(tmp_path, caplog):
    run = shutil.copytree(SAMPLES / "format-1" / "curriculum", tmp_path / "run")
    curriculum = playmill.resume(run, total_timesteps=33_000, quiet=True).curriculum
    assert curriculum.passed >= 1
    assert curriculum.changes[0].steps < 32_000
    assert "afresh" not in caplog.text


@pytest.mark.parametrize("name", ["poe2", "cartpole"])
def test_format_1_opens_whole(tmp_path, name, caplog):
    """These samples stand for what users have stored. Never write them again."""
    run = shutil.copytree(SAMPLES / "format-1" / name, tmp_path / "run")
    expected = json.loads((run / "expected.json").read_text())
    policy = playmill.load(run)
    assert {part: values.tolist() for part, values in policy.act(expected["observations"]).items()} == expected[
        "actions"
    ]
    assert policy.value(expected["observations"]) == pytest.approx(expected["values"], rel=1e-4)
    assert playmill.evaluate(run, episodes=20, max_steps=50).episode_return.mean == pytest.approx(expected["return"])
    assert playmill.resume(run, total_timesteps=2 * expected["steps"], quiet=True).steps == 2 * expected["steps"]
    assert not [record for record in caplog.records if record.levelname == "WARNING"]


def test_format_1_of_every_network_part_opens_whole(tmp_path):
    run = shutil.copytree(SAMPLES / "format-1" / "network", tmp_path / "run")
    expected, policy = json.loads((run / "expected.json").read_text()), playmill.load(run)
    memory = policy.new_memory()
    for observation, value, action in zip(
        *(expected[key] for key in ("observations", "values", "actions")), strict=True
    ):
        assert policy.value(observation, memory=memory) == pytest.approx(value, rel=1e-3)
        assert policy.act(observation, memory=memory)["stick"] == pytest.approx(action, abs=1e-4)
    assert (
        playmill.resume(run, on=everything(), total_timesteps=2 * expected["steps"], quiet=True).steps
        == 2 * expected["steps"]
    )


def test_format_1_of_seeds_and_their_results_opens_whole(tmp_path):
    seeds = shutil.copytree(SAMPLES / "format-1" / "seeds", tmp_path / "seeds")
    stored = [json.loads(file.read_text())["eval"]["return"]["mean"] for file in sorted(seeds.glob("*/result.json"))]
    assert (len(stored), playmill.compare(seeds).to_json()["groups"][0]["scores"]) == (2, stored)
    assert len(playmill.resume(seeds, quiet=True)) == 3


def test_format_1_of_a_sweep_goes_on(tmp_path):
    out = shutil.copytree(SAMPLES / "format-1" / "sweep", tmp_path / "sweep")
    assert playmill.train("cartpole", out=tmp_path / "run", config=out / "best.toml", quiet=True).steps
    settings = {"ranges": ["gamma=0.9..1"], "retest_seeds": 0, "jobs": 1, "episodes": 10, "hidden": [5]}
    assert sum(playmill.sweep("cartpole", out=out, trials=2, total_timesteps=5000, **settings).trials.values()) == 2
    stored, rewritten = (tomllib.loads((each / "best.toml").read_text()) for each in (SAMPLES / "format-1/sweep", out))
    assert stored.items() <= rewritten.items()
    assert rewritten["num-envs"] == 256  # of the preset that it began with


@pytest.mark.parametrize("name", ["npp", "balatro"])
def test_format_1_of_the_large_games_goes_on(tmp_path, name, caplog):
    run = shutil.copytree(SAMPLES / "format-1" / name, tmp_path / "run")
    assert playmill.resume(run, total_timesteps=512, quiet=True).steps == 512
    assert not [record for record in caplog.records if record.levelname == "WARNING"]
