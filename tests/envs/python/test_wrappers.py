"""Envs behind Gymnasium's wrappers and vector envs: their units, their limits and their resets."""

import dataclasses
import sys
import typing

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces, wrappers
from gymnasium.vector import AsyncVectorEnv, AutoresetMode, SyncVectorEnv
from gymnasium.wrappers import vector

import playmill
import zoo
from playmill import GameError, InputError
from playmill.agents.baselines import RandomAgent
from playmill.envs import user_modules
from playmill.envs.make_env import make_vec_env
from playmill.envs.runtime import Runtime
from playmill.envs.sources import find_game
from playmill.evaluation.evaluate import evaluate_agent
from playmill.utils.seeding import Purpose, derive_seeds
from support import build

if typing.TYPE_CHECKING:
    from decimal import Decimal


class Gauge(gymnasium.Env):
    """Say whether a reading is over 500, for a prize of 50."""

    observation_space, action_space = spaces.Box(490, 510, (1,)), spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.reading = self.np_random.choice([497, 498, 502, 503], 1).astype(np.float32)
        return self.reading, {}

    def step(self, action):
        return self.reading, 50.0 * (action == (self.reading[0] > 500)), True, False, {}


class Tagged(gymnasium.Wrapper):
    def step(self, action):
        *results, info = self.env.step(action)
        return *results, info | {"tag": 1}


def clip(values):
    return np.clip(values, -10, 10)


def normalized():
    env = wrappers.NormalizeObservation(Gauge())
    env = wrappers.TransformObservation(env, clip, spaces.Box(-10, 10, (1,)))
    return Tagged(wrappers.TransformReward(wrappers.NormalizeReward(env), clip))


def normalized_vector(num_envs=4):
    envs = vector.NormalizeObservation(SyncVectorEnv([Gauge] * num_envs))
    return vector.ClipReward(vector.NormalizeReward(vector.TransformObservation(envs, clip)), -10, 10)


def normalized_sub_envs(num_envs=4):
    return vector.ClipReward(SyncVectorEnv([normalized] * num_envs), -5, 5)


def played(game, steps=6):
    """Return the observations and rewards of some random steps."""
    with make_vec_env(game, 4, Runtime(workers=0)) as envs:
        envs.reset(derive_seeds(0, Purpose.TRAINING, 4))
        seen = []
        for _ in range(steps):
            envs.play_randomly(1)
            seen.append(np.column_stack([envs.observations, envs.rewards]))
    return np.array(seen)


def gauges(num_envs=4):
    return SyncVectorEnv([Gauge] * num_envs)


@pytest.mark.parametrize(
    ("env", "plain"),
    [(normalized, Gauge), (normalized(), Gauge), (normalized_vector, gauges), (normalized_sub_envs, gauges)],
)
def test_normalisers_and_their_clipping_are_bypassed(env, plain):
    np.testing.assert_equal(played(build(env)), played(build(plain)))
    if isinstance(env, Tagged):  # the user's own object is left alone
        assert env.get_wrapper_attr("update_running_mean")


def test_a_policy_behind_normalisers_is_whole_and_reports_in_the_envs_units(tmp_path):
    settings = {"total_timesteps": 4000, "num_steps": 8, "learning_rate": 0.01, "workers": 0, "quiet": True}
    result = playmill.train(normalized, out=tmp_path, norm_obs=False, **settings)  # as the env does that
    assert result.evaluation.episode_return.mean == 50
    assert playmill.load(tmp_path).act(np.array([[497.0], [503.0]])).tolist() == [0, 1]


def test_a_frozen_normaliser_and_that_of_an_earlier_policy_stay():
    def frozen():
        env = wrappers.NormalizeObservation(Gauge())
        env.obs_rms.mean[:], env.update_running_mean = 500, False
        return env

    for game in (build(frozen), build(normalized).for_version(1)):
        assert abs(played(game)[..., 0]).max() <= 10


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda: wrappers.TransformObservation(wrappers.NormalizeObservation(Gauge()), np.tanh, None), "changes obs"),
        (lambda: wrappers.TransformReward(wrappers.NormalizeReward(Gauge()), lambda r: r + 1), "changes rewards"),
        pytest.param(
            lambda: AsyncVectorEnv([lambda: wrappers.NormalizeReward(zoo.Walk())], context="spawn"),
            "AsyncVectorEnv",
            marks=pytest.mark.slow,
        ),
    ],
)
def test_a_normaliser_that_cannot_be_bypassed_is_refused(make, words):
    with pytest.raises(InputError, match=f"{words}.*Remove Normalize"):
        played(build(make))


def lengthened():
    env = gymnasium.make("MountainCar-v0")
    assert env.spec.max_episode_steps == 200
    env._max_episode_steps = 230
    return env


@pytest.mark.parametrize(
    "make",
    [
        lengthened,
        lambda: Tagged(wrappers.TimeLimit(zoo.Walk(length=10**6), 230)),
        lambda: wrappers.TimeLimit(gymnasium.make("MountainCar-v0", max_episode_steps=230), 900),
        lambda: gymnasium.make_vec("MountainCar-v0", 2, max_episode_steps=230),
        lambda: vector.RecordEpisodeStatistics(SyncVectorEnv([lengthened])),
    ],
)
def test_episodes_last_to_the_envs_own_limit(make):
    evaluation = evaluate_agent(build(make), RandomAgent(), 1, 0)
    assert (evaluation.max_steps, evaluation.length.mean, evaluation.capped) == (230, 230, 0)


def test_the_limit_of_a_batched_env_is_the_one_that_it_was_made_with():
    assert build(lambda: gymnasium.make_vec("CartPole-v1", 2, max_episode_steps=700)).max_steps == 700


def test_a_registered_limit_can_be_lifted():
    game = build("gym:MountainCar-v0", max_episode_steps=None)
    assert game.max_steps is None
    assert evaluate_agent(game, RandomAgent(), 1, 0, max_steps=210).length.mean == 210
    with pytest.raises(InputError, match="whole number from 1 up, or none"):
        build("gym:MountainCar-v0", max_episode_steps=0)


class Declared(zoo.BatchedWalk):
    def __init__(self, num_envs, mode="NextStep"):
        super().__init__(num_envs, mode)
        self.metadata = {"autoreset_mode": AutoresetMode.NEXT_STEP}


@pytest.mark.parametrize("inner", [zoo.walks, Declared])
def test_a_reward_on_the_step_that_only_resets_is_ignored(inner):
    game = build(lambda: vector.TransformReward(inner(num_envs=4), lambda rewards: rewards - 1))
    with make_vec_env(game, 4, Runtime(workers=0)) as envs:
        envs.reset(derive_seeds(0, Purpose.TRAINING, 4))
        envs.play_randomly(12)
        totals = envs.take_totals()
    assert (totals.episodes, totals.channels["reward"]) == (8, 8 * 10)


def test_a_same_step_env_that_declares_next_step_is_still_caught():
    with pytest.raises(GameError, match="autoreset_mode"):
        played(build(Declared, mode="SameStep"))


@pytest.mark.parametrize("is_faulty", [pytest.param(True, marks=pytest.mark.slow), False])
def test_a_reset_after_an_ending_loses_no_step_whether_or_not_it_cancels_the_autoreset(monkeypatch, is_faulty):
    def unshared():
        return AsyncVectorEnv([zoo.Walk] * 2, shared_memory=False, context="spawn")

    expected = evaluate_agent(build(zoo.Walk), RandomAgent(), 6, 0)
    if not is_faulty:
        monkeypatch.setattr("playmill.envs.python.runners.vector.may_keep_pending_autoreset", lambda inner: True)
    game = build(unshared if is_faulty else zoo.walks)
    found = evaluate_agent(game, RandomAgent(), 6, 0, num_envs=2, runtime=Runtime(workers=0))
    assert (found.episode_return, found.metrics) == (expected.episode_return, expected.metrics)


@pytest.mark.slow
def test_spawned_children_can_import_a_users_file(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", [folder for folder in sys.path if folder != str(user_modules._stub_folder())])
    (tmp_path / "brief.py").write_text(
        "import gymnasium\n"
        "class Brief(gymnasium.Env):\n"
        "    observation_space = action_space = gymnasium.spaces.Discrete(2)\n"
        "    def reset(self, seed=None, options=None): return 0, {}\n"
        "    def step(self, action): return 0, 3.0, True, False, {}  # é\n"
        "def make(): return gymnasium.vector.AsyncVectorEnv([Brief], context='spawn')\n",
        encoding="utf-8",
    )
    game = build(f"{tmp_path / 'brief.py'}:make")
    assert evaluate_agent(game, RandomAgent(), 1, 0).episode_return.mean == 3


class Substitute(zoo.Leavers):
    """For six steps, one agent earns 1 a step. The other earns 10, and sits out the third and the fourth."""

    def step(self, actions):
        self.steps += 1
        over = self.steps == 6
        self.agents = [] if over else ["steady"] if self.steps in (2, 3) else ["early", "steady"]
        rewards = {"early": 10.0, "steady": 1.0}
        ended = {agent: agent not in self.agents for agent in actions}
        return self.observe(["early", "steady"]), rewards, ended, {}, {agent: {"is_success": over} for agent in actions}


def test_an_agent_that_comes_back_counts_once():
    evaluation = evaluate_agent(build(Substitute), RandomAgent(), 3, 0)
    assert (evaluation.episode_return.mean, evaluation.length.mean) == ((40 + 6) / 2, (4 + 6) / 2)
    assert evaluation.success.mean == 1


@dataclasses.dataclass(frozen=True)
class WalkSettings:
    length: int = 3


def test_annotations_need_not_resolve():
    def make(settings: WalkSettings) -> "Decimal":
        return zoo.Walk(settings.length)

    assert find_game(make).settings_type is WalkSettings


@pytest.mark.skipif("sys.version_info < (3, 14)", reason="earlier versions evaluate annotations at once")
def test_deferred_annotations_need_not_resolve():
    class Priced(zoo.Walk):
        def __init__(self, price: Decimal = 1):
            super().__init__()

        def reset(self, *, seed=None, options: Decimal | None = None):
            return super().reset(seed=seed)

    assert evaluate_agent(build(Priced, price=2), RandomAgent(), 1, 0, runtime=Runtime(workers=1)).length.mean == 5
