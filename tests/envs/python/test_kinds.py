"""Each way of naming an env, and each kind of env."""

import json
import re
import subprocess
import sys
import threading

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces
from hypothesis import given
from hypothesis import strategies as st

import playmill
import zoo
from playmill import InputError, kit
from playmill.envs import registry
from playmill.envs.make_env import make_vec_env
from playmill.envs.python.shortcuts import quicken_action_check
from playmill.envs.runtime import Runtime
from playmill.envs.sources import find_game
from playmill.training.config import Config
from playmill.training.load_config import load_layers
from playmill.utils.settings import build_settings
from support import build, command, command_json, metric_rows

TINY = {"total_timesteps": 200, "num_envs": 4, "num_steps": 8, "final_episodes": 10, "quiet": True}
QUICK = {"learning_rate": 0.01, "num_steps": 16, "update_epochs": 4, "hidden": [32], "quiet": True}


def test_an_id_trains_with_its_arguments_and_opens_again_by_itself(tmp_path):
    flags = ["--game.map-name", "8x8", "--game.no-is-slippery", "--game.max-episode-steps", 7]
    flags += ["--game.reward-schedule", 1, 0, -2, "--total-timesteps", 1]
    trained = command_json("train", "gym:FrozenLake", *flags, "--out", tmp_path)
    stored = json.loads((tmp_path / "run.json").read_text())
    assert stored["game"]["name"] == "gym:FrozenLake-v1"
    assert stored["game"]["settings"] == {"map_name": "8x8", "is_slippery": False, "max_episode_steps": 7}
    assert (stored["settings"]["num_envs"], trained["eval"]["success"]) == (32, None)  # the defaults of Python envs
    assert trained["eval"]["return"]["mean"] == -14
    assert command_json("eval", tmp_path, "--episodes", 100) == trained["eval"]

    resumed = command("resume", tmp_path, "--total-timesteps", 4000)
    assert "cannot hold the state of a Python env" in resumed.stderr
    assert [row["steps"] for row in metric_rows(tmp_path)] == [2048, 4096]


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["gym:Taxi-v1"], "Did you mean 'Taxi-v"),
        (["CartPole-v1"], "Did you mean 'gym:CartPole-v1'"),
        (["gym:nowhere:Thing-v0"], "no module 'nowhere'"),
        (["gym:Pendulum-v1", "--game.gravity", "3"], "no setting 'game.gravity'"),
        (["gym:Pendulum-v1", "--workers", "-1"], "workers must be from 0"),
        (["gym:Hopper-v5"], "needs a package"),
        ([f"{zoo.__file__}:Failing"], "game.how has no default"),
        ([f"{zoo.__file__}:Path"], "is not a kit.Game, an env"),
    ],
)
def test_bad_input_gets_one_message(tmp_path, arguments, words):
    done = command("train", *arguments, cwd=tmp_path)
    assert (done.returncode, done.stderr.count("\n")) == (2, 1)
    assert words in done.stderr
    assert not list(tmp_path.iterdir())


def test_arguments_come_back_as_they_were_given_or_are_asked_for(tmp_path):
    seen = []

    def make(**arguments):
        seen.append(arguments)
        return zoo.Walk()

    storable = {"goal": (1, 2), "prices": {3: {4.5}}, "reach": float("inf"), "plain": [1, "a"]}
    playmill.train(make, out=tmp_path, game_settings=storable | {"array": np.ones(2)}, workers=0, **TINY)
    with pytest.raises(InputError, match="argument 'array' that could not be stored"):
        playmill.evaluate(tmp_path, on=make, episodes=1)
    playmill.evaluate(tmp_path, on=make, episodes=1, game_settings={"array": None})
    assert seen[-1] == storable | {"array": None}


def test_an_id_that_names_a_module_does_not_open_by_itself(tmp_path):
    playmill.train("gym:playmill.envs:playmill/probes-v0", out=tmp_path, **TINY)
    with pytest.raises(InputError, match="--on GAME"):
        playmill.evaluate(tmp_path)


def test_an_object_is_copied_and_left_alone(tmp_path):
    env = zoo.Masked()  # its mask method is a lambda that is bound to it
    results = [playmill.train(env, out=tmp_path / str(count), workers=count, **TINY) for count in (0, 2)]
    assert results[0].weights_sha256 == results[1].weights_sha256
    assert not hasattr(env, "cue")


def test_an_object_that_cannot_be_copied_plays_alone_and_stays_open(tmp_path, caplog):
    env = zoo.Walk()
    env.lock, env.close = threading.Lock(), pytest.fail
    settings = {name: value for name, value in TINY.items() if name != "num_envs"}
    assert playmill.train(env, out=tmp_path / "run", **settings).evaluation.length.mean == 5
    assert json.loads((tmp_path / "run" / "run.json").read_text())["settings"]["num_envs"] == 1
    assert "cannot be copied" in caplog.text
    assert playmill.train(env, out=tmp_path / "evaluated", eval_freq=100, **settings).evaluation.length.mean == 5
    with pytest.raises(InputError, match="cannot be copied"):
        playmill.train(env, out=tmp_path / "other", workers=1, **settings)


def test_a_function_must_make_a_new_env_each_time():
    env = zoo.Walk()
    with pytest.raises(InputError, match="same env twice"):
        playmill.bench(lambda: env, workers=0)


def test_an_env_of_the_old_kind_is_told_what_to_change():
    env = zoo.Walk()
    env.reset = lambda: np.zeros(2)
    with pytest.raises(InputError, match="takes no seed"):
        build(env)


def test_a_script_needs_no_main_guard(tmp_path):
    (tmp_path / "script.py").write_text(
        "import gymnasium, playmill\n"
        "from gymnasium.envs.classic_control import CartPoleEnv\n"
        "class Mine(CartPoleEnv): ...\n"
        "gymnasium.register('Mine-v0', Mine, max_episode_steps=4)\n"
        "print(playmill.train('gym:Mine-v0', workers=2, total_timesteps=1).evaluation.length.mean)\n"
    )
    assert subprocess.check_output([sys.executable, "script.py"], cwd=tmp_path, text=True) == "4.0\n"


def test_pictures_are_learned(tmp_path):
    assert playmill.train(zoo.Bright, out=tmp_path, total_timesteps=15_000, **QUICK).evaluation.success.mean == 1


def test_agents_that_leave_and_join_share_one_policy(tmp_path):
    result = playmill.train(zoo.Leavers, out=tmp_path, num_envs=10, total_timesteps=4000, **QUICK | {"num_steps": 12})
    rows, evaluation = metric_rows(tmp_path), result.evaluation
    assert rows[0]["steps"] == 4 * 2 * (2 + 6 + 3)  # four envs, two matches each
    assert [rows[0][f"episode/{name}"] for name in ("count", "length", "success")] == [24, 11 / 3, 1 / 3]
    assert (evaluation.episodes, evaluation.capped) == (100, 0)
    assert [evaluation.episode_return.mean, evaluation.success.mean] == pytest.approx([11 / 3, 1 / 3])


def test_agents_with_different_spaces_and_turn_taking_envs_are_refused():
    from pettingzoo.utils import parallel_to_aec

    env = zoo.Leavers()
    env.metadata, env.render_mode = {}, None
    with pytest.raises(InputError, match="parallel_env"):
        build(parallel_to_aec(env))
    env.action_space = lambda agent: spaces.Discrete(len(agent))
    with pytest.raises(InputError, match="action space of 'steady'"):
        build(env)


def test_a_packaged_pettingzoo_game_trains(tmp_path):
    game = "pettingzoo.classic.rps.rps:parallel_env"
    assert playmill.train(game, out=tmp_path, game_settings={"max_cycles": 4}, **TINY).evaluation.length.mean == 4


def test_shipped_presets_name_real_envs_and_hold_valid_settings():
    paths = list((registry.PYTHON_DEFAULTS.parent / "gymnasium").glob("*.toml"))
    assert len(paths) >= 6
    for path in paths:
        source = find_game(f"gym:{path.stem}")
        assert source.presets == find_game(gymnasium.make(source.registration)).presets == {"default": path}
        build_settings(Config, load_layers(source, "default", None).training).check()


def test_taxi_learns_and_obeys_its_mask(tmp_path):
    result = playmill.train(
        "gym:Taxi", out=tmp_path, total_timesteps=200_000, final_episodes=200, threads=1, quiet=True
    )
    assert result.evaluation.episode_return.low > 6
    policy, env, rng = playmill.load(tmp_path), gymnasium.make("Taxi"), np.random.default_rng(0)
    for seed in range(50):
        observation, info = env.reset(seed=seed)
        assert info["action_mask"][policy.act(observation, info["action_mask"], rng=rng)]


@pytest.mark.parametrize(("env", "count"), [(zoo.BatchedWalk(1024), 1024), (zoo.BatchedWalk, 128)])
def test_a_large_vector_env_gets_shorter_rollouts(tmp_path, env, count):
    playmill.train(env, out=tmp_path, total_timesteps=1, quiet=True)
    settings = json.loads((tmp_path / "run.json").read_text())["settings"]
    assert (settings["num_envs"], settings["num_steps"]) == (count, 16)


def test_a_registered_env_plays_as_it_does_under_gymnasium():
    """The drivers count its time limit themselves, and answer its check of the action."""
    env = gymnasium.make("CartPole-v1", max_episode_steps=12)
    with make_vec_env(build("gym:CartPole-v1", max_episode_steps=12), 1, Runtime(workers=0)) as envs:
        envs.reset(np.array([5 << 34], np.uint64))
        observation, outcomes = env.reset(seed=10)[0], set()
        for _ in range(300):
            assert np.array_equal(envs.observations[0], observation)
            envs.sample_actions()
            envs.step()
            observation, _, terminated, truncated, _ = env.step(envs.actions[0, 0])
            outcomes.add(envs.outcomes[0])
            assert envs.outcomes[0] == (kit.FAILURE if terminated else kit.CUTOFF * truncated)
            observation = env.reset()[0] if terminated or truncated else observation
    assert len(outcomes) == 3


@given(st.integers(1, 5), st.integers(-3, 3), st.integers(-5, 9), st.sampled_from([np.int64, np.int8, int, float, str]))
def test_the_quick_check_of_an_action_answers_as_gymnasiums_does(count, start, value, kind):
    env = zoo.Walk()
    env.action_space = spaces.Discrete(count, start=start)
    quicken_action_check(env)
    assert env.action_space.contains(kind(value)) == spaces.Discrete(count, start=start).contains(kind(value))


@pytest.mark.parametrize(
    ("source", "words"),
    [(b"def broken(:\n", "line 1\n    def broken(:"), ("x = 1".encode("utf-16"), "Save it as UTF-8")],
)
def test_a_file_that_is_not_python_is_refused(tmp_path, source, words):
    (tmp_path / "GAME.PY").write_bytes(source)
    with pytest.raises(InputError, match=re.escape(words)):
        find_game(f"{tmp_path / 'GAME.PY'}:game")
