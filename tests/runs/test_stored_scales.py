"""A stored policy scales observations and actions as it did in training, wherever it is used."""

import json
import shutil
from pathlib import Path

import numpy as np
import onnxruntime
import pytest

import playmill
from playmill.agents.policy_agent import PolicyAgent
from playmill.envs.sources import find_game
from playmill.runs.checkpoint import encode_checkpoint, read_checkpoint
from playmill.ui.viewer.decisions import DecisionMaker
from playmill.ui.viewer.scenes import make_scene
from playmill.utils.seeding import Purpose, derive_seeds
from support.scales import Awkward, first_observations, flat_action

SAMPLES = Path(__file__).parent / "samples"
LATEST = "checkpoints/latest.safetensors"
NAMES = [
    "format-1/scales",
    "format-2/scales",
    pytest.param("format-1/scales-cnn", marks=pytest.mark.slow),
    pytest.param("format-2/scales-cnn", marks=pytest.mark.slow),
]


def expected_of(name):
    return json.loads((SAMPLES / name / "expected.json").read_text())


def assert_close(actions, expected, tolerance=1e-5):
    """The tolerance is relative to each number's largest size, as another CPU rounds differently."""
    sizes = np.maximum(np.abs(expected).max(axis=0), 1)
    np.testing.assert_allclose(np.array(actions) / sizes, np.array(expected) / sizes, rtol=0, atol=tolerance)


def loaded_actions(run):
    policy = playmill.load(run)
    return [flat_action(policy.act(observation)) for observation in first_observations()]


@pytest.mark.parametrize("name", NAMES)
def test_a_stored_policy_acts_as_it_did_when_loaded_rewritten_evaluated_and_watched(tmp_path, name):
    run = SAMPLES / name
    expected = expected_of(name)
    checkpoint = read_checkpoint(run / LATEST)
    assert_close(loaded_actions(run), expected["actions"])
    assert list(map(playmill.load(run).value, first_observations())) == pytest.approx(expected["values"], rel=1e-4)

    (tmp_path / "rewritten.safetensors").write_bytes(encode_checkpoint(checkpoint))
    assert loaded_actions(tmp_path / "rewritten.safetensors") == loaded_actions(run)

    evaluation = playmill.evaluate(run, on=Awkward, episodes=8, seed=3, workers=0)
    assert evaluation.episode_return.mean == pytest.approx(expected["return"], rel=1e-4)

    scene = make_scene(find_game(Awkward).build({}).spec, 100)
    returns = []
    with scene.envs:
        decision_maker = DecisionMaker(scene.envs, PolicyAgent(checkpoint.model))
        for episode, seed in enumerate(derive_seeds(3, Purpose.EVALUATION, 8)):
            scene.reset(seed, episode)
            for _ in range(4):
                decision_maker.decide()
                scene.step()
            returns.append(scene.episode_return)
    assert np.mean(returns) == pytest.approx(expected["return"], rel=1e-4)


@pytest.mark.parametrize("name", NAMES)
def test_a_stored_policy_resumes_learning_as_it_would_have(tmp_path, name):
    run = shutil.copytree(SAMPLES / name, tmp_path / "run")
    playmill.resume(run, on=Awkward, total_timesteps=768, quiet=True)
    assert_close(loaded_actions(run), expected_of(name)["resumed_actions"], tolerance=1e-3)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["format-1/scales", "format-2/scales", "format-2/scales-cnn"])
def test_the_export_of_a_stored_policy_acts_as_it_did(tmp_path, name):
    session = onnxruntime.InferenceSession(playmill.export(SAMPLES / name, tmp_path / "policy.onnx").file)
    views = [{"pair_0": view["pair"][0], "pair_1": view["pair"][1], **view} for view in first_observations()]
    inputs = {
        port.name: np.stack([view[port.name.removeprefix("observation_")] for view in views])
        for port in session.get_inputs()
    }
    assert_close(np.hstack(session.run(None, inputs)), expected_of(name)["actions"])


@pytest.mark.slow
def test_workers_subtract_the_origin_too():
    evaluation = playmill.evaluate(SAMPLES / "format-2/scales", on=Awkward, episodes=8, seed=3, workers=1)
    assert evaluation.episode_return.mean == pytest.approx(expected_of("format-2/scales")["return"], rel=1e-4)
