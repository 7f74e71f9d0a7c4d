"""Runs that earlier versions stored still open. The samples stand for users' files: never write them again."""

import dataclasses
import json
import shutil
import tomllib
import typing
from pathlib import Path

import pytest
import safetensors

import playmill
from playmill.kit.actions import Part
from playmill.kit.observations import Field
from playmill.runs.checkpoint import _SPEC_CLASSES, encode_checkpoint, read_checkpoint
from support import metric_rows
from support.attempts import attempts
from support.games import everything, shelf

SAMPLES = Path(__file__).parent / "samples"


def copy_sample(name, tmp_path):
    return shutil.copytree(SAMPLES / "format-1" / name, tmp_path / name)


def expected_of(run):
    return json.loads((run / "expected.json").read_text())


def resume_for_as_long_again(run, **options):
    total_timesteps = 2 * expected_of(run)["steps"]
    assert playmill.resume(run, total_timesteps=total_timesteps, quiet=True, **options).steps == total_timesteps


def warnings_in(caplog):
    return [record.message for record in caplog.records if record.levelname == "WARNING"]


def stored_contents(path):
    with safetensors.safe_open(path, framework="numpy") as file:
        return json.loads(file.metadata()["contents"]), sorted(file.keys())


def test_the_newest_format_is_still_written_as_its_sample_was(tmp_path):
    """If this fails, a stored key has changed. Undo that, or add a format."""
    sample = SAMPLES / "format-7/attempts/checkpoints/latest.safetensors"
    (tmp_path / "rewritten").write_bytes(encode_checkpoint(read_checkpoint(sample)))
    assert stored_contents(tmp_path / "rewritten") == stored_contents(sample)


def test_format_3_of_a_run_from_another_with_automatic_settings(tmp_path, caplog):
    run = shutil.copytree(SAMPLES / "format-3/fine-tuned", tmp_path / "run")
    expected = expected_of(run)
    assert playmill.load(run).value(expected["observations"]) == pytest.approx(expected["values"], rel=1e-4)
    resume_for_as_long_again(run)
    assert json.loads((run / "run.json").read_text())["init_from"]["policy"] == "first"
    assert warnings_in(caplog) == []


def test_format_4_of_self_play_with_a_pool_and_ratings(tmp_path, caplog):
    run = shutil.copytree(SAMPLES / "format-4/self-play", tmp_path / "run")
    expected = expected_of(run)
    assert playmill.load(run).value(expected["observations"]) == pytest.approx(expected["values"], rel=1e-4)
    stored_games = read_checkpoint(run / "checkpoints/latest.safetensors").training["rating_games"]
    resume_for_as_long_again(run)
    assert read_checkpoint(run / "checkpoints/latest.safetensors").training["rating_games"][0] == stored_games[0]
    assert warnings_in(caplog) == []


def test_format_5_with_a_world_model_and_its_real_steps(tmp_path):
    run = shutil.copytree(SAMPLES / "format-5/world-model", tmp_path / "run")
    expected = expected_of(run)
    assert playmill.load(run).value(expected["observations"]) == pytest.approx(expected["values"], rel=1e-4)
    resume_for_as_long_again(run)
    resumed = [row for row in metric_rows(run) if row["steps"] > expected["steps"]]
    assert resumed[0]["model/observation_error"] < 0.2  # of the stored model, before it is fitted again
    assert resumed[-1]["model/real_steps"] == 2 * expected["steps"]


def test_format_6_with_a_pooled_set_whose_rows_have_ids(tmp_path):
    run = shutil.copytree(SAMPLES / "format-6/shelf", tmp_path / "run")
    expected = expected_of(run)
    assert playmill.load(run).value(expected["observations"]) == pytest.approx(expected["values"], rel=1e-4)
    resume_for_as_long_again(run, on=shelf())


def test_format_7_with_relative_values(tmp_path):
    run = shutil.copytree(SAMPLES / "format-7/attempts", tmp_path / "run")
    expected = expected_of(run)
    assert playmill.load(run).value(expected["observations"]) == pytest.approx(expected["values"], rel=1e-4)
    resume_for_as_long_again(run, on=attempts())


def test_observation_fields_and_action_parts_keep_their_stored_keys():
    assert set(_SPEC_CLASSES.values()) == {*typing.get_args(Field), *typing.get_args(Part)}
    keys = {kind: {field.name for field in dataclasses.fields(cls)} for kind, cls in _SPEC_CLASSES.items()}
    assert keys == {
        "Vector": {"size", "normalize"},
        "Ids": {"size", "vocabulary"},
        "Grid": {"channels", "height", "width", "high"},
        "Set": {"rows", "features", "ids", "vocabulary"},
        "Graph": {"nodes", "node_features", "edges", "edge_features", "edge_types"},
        "Target": {"classes"},
        "Choice": {"options"},
        "Switches": {"size"},
        "Real": {"low", "high", "size"},
    }


@pytest.mark.parametrize("name", ["cartpole", pytest.param("poe2", marks=pytest.mark.slow)])
def test_format_1_of_a_compiled_game(tmp_path, name, caplog):
    run = copy_sample(name, tmp_path)
    expected = expected_of(run)
    policy = playmill.load(run)
    actions = policy.act(expected["observations"])
    assert {part: values.tolist() for part, values in actions.items()} == expected["actions"]
    assert policy.value(expected["observations"]) == pytest.approx(expected["values"], rel=1e-4)
    assert playmill.evaluate(run, episodes=20, max_steps=50).episode_return.mean == pytest.approx(expected["return"])
    resume_for_as_long_again(run)
    assert warnings_in(caplog) == []


@pytest.mark.slow
@pytest.mark.parametrize("name", ["npp", "balatro"])
def test_format_1_of_a_large_game(tmp_path, name, caplog):
    assert playmill.resume(copy_sample(name, tmp_path), total_timesteps=512, quiet=True).steps == 512
    assert warnings_in(caplog) == []


def test_format_1_of_a_python_env(tmp_path):
    run = copy_sample("gymnasium", tmp_path)
    expected = expected_of(run)
    policy = playmill.load(run)
    observations = [tuple(observation) for observation in expected["observations"]]
    assert list(map(policy.act, observations)) == expected["actions"]
    assert list(map(policy.value, observations)) == pytest.approx(expected["values"], rel=1e-4)
    assert playmill.evaluate(run, episodes=200).episode_return.mean == pytest.approx(expected["return"])
    resume_for_as_long_again(run)


def test_format_1_of_a_curriculum(tmp_path, caplog):
    curriculum = playmill.resume(copy_sample("curriculum", tmp_path), total_timesteps=33_000, quiet=True).curriculum
    assert curriculum.passed >= 1
    assert curriculum.changes[0].steps < 32_000
    assert warnings_in(caplog) == []


@pytest.mark.slow
def test_format_1_of_every_network_part(tmp_path):
    run = copy_sample("network", tmp_path)
    expected = expected_of(run)
    policy = playmill.load(run)
    memory = policy.new_memory()
    steps = zip(expected["observations"], expected["values"], expected["actions"], strict=True)
    for observation, value, action in steps:
        assert policy.value(observation, memory=memory) == pytest.approx(value, rel=1e-3)
        assert policy.act(observation, memory=memory)["stick"] == pytest.approx(action, abs=1e-4)
    resume_for_as_long_again(run, on=everything())


def test_format_1_of_seeds_and_their_results(tmp_path):
    seeds = copy_sample("seeds", tmp_path)
    scores = [json.loads(file.read_text())["eval"]["return"]["mean"] for file in sorted(seeds.glob("*/result.json"))]
    assert len(scores) == 2
    assert playmill.compare(seeds).to_json()["groups"][0]["scores"] == scores
    assert len(playmill.resume(seeds, quiet=True)) == 3


@pytest.mark.slow
def test_format_1_of_a_sweep(tmp_path):
    out = copy_sample("sweep", tmp_path)
    stored = tomllib.loads((out / "best.toml").read_text())
    assert playmill.train("cartpole", out=tmp_path / "run", config=out / "best.toml", quiet=True).steps

    settings = {"ranges": ["gamma=0.9..1"], "retest_seeds": 0, "jobs": 1, "episodes": 10, "hidden": [5]}
    assert sum(playmill.sweep("cartpole", out=out, trials=2, total_timesteps=5000, **settings).trials.values()) == 2
    rewritten = tomllib.loads((out / "best.toml").read_text())
    assert stored.items() <= rewritten.items()
    assert rewritten["num-envs"] == 256  # from the preset that the sweep began with
