"""Damaged, foreign and untrusted checkpoints are refused, and sound ones open in either learner."""

import dataclasses
import pickle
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

SMALL = {"num_envs": 8, "hidden": [5], "total_timesteps": 1000, "final_episodes": 0, "quiet": True}


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    run = playmill.train("cartpole", out=tmp_path_factory.mktemp("run"), **SMALL).run
    return run / "checkpoints" / "latest.safetensors"


@given(st.floats(0, 1, exclude_max=True), st.integers(0, 7), st.booleans())
def test_any_damage_is_refused(saved, fraction, bit, truncate):
    content = bytearray(saved.read_bytes())
    offset = int(fraction * len(content))
    content[offset] ^= 1 << bit
    saved.with_name("damaged").write_bytes(content[:offset] if truncate else content)
    with pytest.raises(InputError, match="checkpoint"):
        playmill.load(saved.with_name("damaged"))


class Trap:
    """Makes a file if it is unpickled."""

    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


def test_foreign_and_newer_files_are_refused(tmp_path):
    tensors = {"weight": np.zeros(3)}
    for content, message in [
        (pickle.dumps(Trap(tmp_path / "ran")), "not a playmill checkpoint"),
        (safetensors.numpy.save(tensors), "not a playmill checkpoint"),
        (safetensors.numpy.save(tensors, {"playmill_format": "8"}), "Upgrade playmill"),
    ]:
        (tmp_path / "file").write_bytes(content)
        with pytest.raises(InputError, match=message):
            playmill.evaluate(tmp_path / "file")
    assert not (tmp_path / "ran").exists()


def test_weights_that_do_not_fit_are_refused_despite_a_valid_checksum(saved, tmp_path):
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
        playmill.evaluate(saved, on="probes")


@pytest.mark.slow
@pytest.mark.parametrize(("first", "second"), [("fused", "torch"), ("torch", "fused")])
def test_a_checkpoint_opens_in_either_learner(tmp_path, first, second):
    playmill.train(everything, out=tmp_path, learner=first, **SMALL)
    updated_weights = []
    for learner in (first, second):
        checkpoint = read_checkpoint(tmp_path / "checkpoints" / "latest.safetensors")
        trainer = Trainer(spec_of(everything()), Config(num_envs=8, learner=learner, update_epochs=1), checkpoint.model)
        restore(trainer, checkpoint)
        trainer.iterate()
        updated_weights.append(trainer.current_model().weights["policy.0.weight"])
    np.testing.assert_allclose(*updated_weights, atol=2e-5)
