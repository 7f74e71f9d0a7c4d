"""The copies of an env must be independent, and no more may be open than the run was given."""

import json
import random
import types

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces
from gymnasium.vector import SyncVectorEnv

import playmill
import zoo
from playmill import InputError
from playmill.agents.baselines import RandomAgent
from playmill.envs.make_env import make_vec_env
from playmill.envs.runtime import Runtime
from playmill.evaluation.evaluate import evaluate_agent
from playmill.utils.seeding import Purpose, derive_seeds
from support import build
from zoo import DICE, Lottery

IN_PROCESS = Runtime(workers=0)


def lotteries(source, num_envs=4):
    return SyncVectorEnv([lambda: Lottery(source)] * num_envs)


def returns_of(game, runtime=IN_PROCESS, episodes=12):
    with make_vec_env(game, episodes, runtime) as envs:
        seeds = derive_seeds(0, Purpose.EVALUATION, episodes)
        results, _ = envs.play_episodes(seeds, lambda playing: envs.sample_actions(), 10)
    return results.channels["reward"].tolist()


SEEDABLE = ["generator", "legacy", "python", "space", "global numpy", "global python", "module"]


@pytest.mark.parametrize("source", [*SEEDABLE, "arithmetic"])
@pytest.mark.parametrize("form", ["class", "object", "vector"])
def test_no_episode_is_a_copy_of_another(source, form):
    if form == "object":
        game = build(gymnasium.Wrapper(Lottery(source)))
    else:
        game = build(Lottery if form == "class" else lotteries, source=source)
    returns = returns_of(game)
    assert len(set(returns)) == 12
    assert returns_of(game) == returns
    assert game.usable_num_envs(12, IN_PROCESS) == (12 if source in SEEDABLE else 1)


@pytest.mark.slow
def test_workers_do_not_repeat_one_anothers_global_draws():
    assert len(set(returns_of(build(Lottery, source="global numpy"), Runtime(workers=2)))) == 12


class Drifting(zoo.Walk):
    """Draws its rewards from the global generators."""

    def step(self, action):
        observation, _, terminated, truncated, info = super().step(action)
        return observation, np.random.normal() + random.gauss(0, 1), terminated, truncated, info


def test_an_evaluation_on_the_global_generators_does_not_depend_on_the_number_of_envs():
    game = build(Drifting)
    bit_generator = np.random.get_bit_generator()
    alone, together = (
        evaluate_agent(game, RandomAgent(), 12, 1, num_envs=count, runtime=IN_PROCESS) for count in (1, 5)
    )
    assert alone == together
    assert np.random.get_bit_generator() is bit_generator


def test_copies_of_a_vector_env_do_not_repeat_one_another():
    def make():
        envs = lotteries("arithmetic", 2)
        envs.envs[1].state = 2
        return envs

    assert len(set(returns_of(build(make)))) == 12


def test_the_envs_of_training_differ_too():
    with make_vec_env(build(Lottery, source="generator"), 8, IN_PROCESS, exact=True) as envs:
        envs.reset(derive_seeds(0, Purpose.TRAINING, 8))
        envs.play_randomly(1)
        assert len(set(envs.rewards.tolist())) == 8


def test_a_default_seed_does_not_repeat_episodes():
    class Defaulting(zoo.Walk):
        def reset(self, *, seed=7, options=None):
            return super().reset(seed=seed)

    with make_vec_env(build(Defaulting), 8, IN_PROCESS) as envs:
        envs.reset(derive_seeds(0, Purpose.TRAINING, 8))
        envs.play_randomly(5)
        assert len(set(envs.observations[:, 1].tolist())) == 8


def test_the_users_generators_are_left_as_they_were():
    def draws():
        return np.random.random(), random.random(), DICE.bit_generator.state

    game = build(Lottery, source="module")
    Lottery("module")
    expected = draws()
    returns_of(game)
    assert draws() == expected


class Ladder(gymnasium.Env):
    """Six steps up win. All copies climb the same ladder."""

    observation_space, action_space = spaces.Box(0, 6, (1,)), spaces.Discrete(2)
    world = types.SimpleNamespace(rung=0)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.world.rung = 0
        return np.zeros(1), {}

    def step(self, action):
        self.world.rung += action
        return np.array([self.world.rung]), -1.0, self.world.rung >= 6, False, {}


def ladders(num_envs=4):
    return SyncVectorEnv([Ladder] * num_envs)


@pytest.mark.parametrize("env", [Ladder, ladders])
def test_copies_that_share_a_world_play_alone(env, caplog):
    length = playmill.evaluate("any@random", on=env, episodes=60).length
    assert length.low < 12 < length.high
    assert "share their state" in caplog.text


def test_training_takes_one_copy_of_a_shared_world(tmp_path):
    settings = {"total_timesteps": 500, "num_steps": 100, "learning_rate": 0.01, "final_episodes": 4, "quiet": True}
    assert playmill.train(Ladder, out=tmp_path, **settings).evaluation.length.mean == 6
    assert json.loads((tmp_path / "run.json").read_text())["settings"]["num_envs"] == 1


def test_a_vector_env_of_fixed_size_cannot_play_alone():
    with pytest.raises(InputError, match=r"share their state.*the single env"):
        playmill.evaluate("any@random", on=lambda: ladders(), episodes=4)


@pytest.mark.parametrize("env", [zoo.Walk, zoo.Masked, zoo.Leavers, zoo.coins, zoo.walks, "gym:Taxi"])
def test_sound_envs_keep_their_copies(env):
    assert build(env).usable_num_envs(12, IN_PROCESS) == 12


class Exclusive(zoo.Walk):
    """Holds a device, which it takes when it is made or else when it is reset."""

    holder = None

    def __init__(self, when="made"):
        super().__init__()
        if when == "made":
            self.take()

    def take(self):
        if Exclusive.holder not in (None, self):
            raise OSError("the device is busy")
        Exclusive.holder = self

    def reset(self, **arguments):
        self.take()
        return super().reset(**arguments)

    def close(self):
        if Exclusive.holder is self:
            Exclusive.holder = None


def exclusives(num_envs=4):
    return SyncVectorEnv([Exclusive] * num_envs)


@pytest.mark.parametrize("when", ["made", "reset"])
def test_an_env_that_allows_one_copy_is_told_how_to_run(when):
    with pytest.raises(InputError, match=r"OSError: the device is busy.*--num-envs 1"):
        playmill.evaluate("any@random", on=Exclusive, game_settings={"when": when}, episodes=4)


@pytest.mark.parametrize("env", [Exclusive, exclusives])
def test_nothing_opens_more_envs_than_the_run_was_given(env):
    game = build(env)
    game.limit_num_envs(1)
    assert game.num_envs_for_episodes(100) == 1
    assert evaluate_agent(game, RandomAgent(), 5, 0).length.mean == 5
    with make_vec_env(game, 8, Runtime(threads=4), expected_steps=1e9) as envs:
        assert (envs.num_envs, envs.workers) == (1, 0)


@pytest.mark.parametrize("env", [zoo.Walk, zoo.walks, zoo.Leavers])
def test_playing_out_episodes_leaves_the_training_envs_as_they_were(env):
    seeds = derive_seeds(0, Purpose.TRAINING, 12)
    totals = []
    for evaluates in (False, True):
        with make_vec_env(build(env), 12, IN_PROCESS) as envs:
            envs.reset(seeds)
            envs.play_randomly(7)
            if evaluates:
                results, capped = envs.play_episodes(seeds[:2], lambda playing, envs=envs: envs.sample_actions(), 4)
                assert (len(results.lengths), capped.all()) == (2, True)
            envs.reset(seeds)
            envs.play_randomly(13)
            totals.append(envs.take_totals())
    np.testing.assert_equal(*totals)
