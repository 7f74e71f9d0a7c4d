"""Compiled games in other trainers. What every game must do is in tests/games/test_conformance.py."""

import copy
import dataclasses
import itertools
import pickle
import subprocess
import sys

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from gymnasium.vector import AutoresetMode, SyncVectorEnv

import playmill
from playmill import InputError, kit
from playmill.envs import GameEnv, GameVectorEnv
from support import build, probe, started
from support.adapters import assert_guarded, assert_same_play
from support.games import Counter, deal, everything

POE2 = "playmill.envs:playmill/poe2-v0"


@pytest.mark.slow
def test_the_id_works_in_a_fresh_process():
    script = f"import gymnasium; print(gymnasium.make({POE2!r}, goal='life').reset(seed=0)[1])"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "{'illegal_action': False}\n"


@pytest.mark.filterwarnings("ignore:.*WARN")
def test_a_users_game_with_every_kind_of_field_and_part_conforms():
    check_env(GameEnv(everything))
    assert_guarded(GameEnv(everything), steps=30)
    for mode in AutoresetMode:
        synced = SyncVectorEnv([lambda: GameEnv(everything)] * 5, autoreset_mode=mode)
        assert_same_play(GameVectorEnv(everything, 5, autoreset_mode=mode), synced, steps=30)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:.*WARN")
def test_torchrl_takes_the_env_and_the_native_vector_env():
    from torchrl.envs import GymWrapper, check_env_specs

    check_env_specs(GymWrapper(GameEnv(everything)))
    check_env_specs(GymWrapper(gymnasium.make_vec(POE2, 3, autoreset_mode=AutoresetMode.SAME_STEP)))


@pytest.mark.slow
def test_maskable_ppo_learns_to_craft_and_never_moves_illegally():
    from sb3_contrib import MaskablePPO

    class Strict(gymnasium.Wrapper):
        def step(self, action):
            result = self.env.step(action)
            assert not result[4]["illegal_action"]
            return result

    def mean_cost():
        costs = []
        for seed in range(30):
            observation, info = env.reset(seed=seed)
            cost, ended = 0.0, False
            while not ended:
                action, _ = model.predict(observation, action_masks=env.unwrapped.action_masks())
                observation, reward, terminated, truncated, info = env.step(action)
                cost, ended = cost - reward, terminated or truncated
            assert truncated or info["cost"] == pytest.approx(cost, rel=1e-4)
            costs.append(cost)
        return np.mean(costs)

    env = Strict(gymnasium.make(POE2, goal="life", layout="basic", max_episode_steps=30))
    scaled = gymnasium.wrappers.TransformReward(env, lambda reward: -np.log1p(-reward))
    model = MaskablePPO("MlpPolicy", scaled, n_steps=512, batch_size=128, learning_rate=3e-3, seed=0, device="cpu")
    before = mean_cost()
    model.learn(3000)
    assert mean_cost() < before / 4


def test_the_union_is_exactly_what_some_legal_action_uses():
    env, unions = GameEnv(probe("verbs")), []
    env.reset(seed=0)
    used = np.zeros(3 + 4 * 2, bool)
    for verb, *cards in itertools.product(range(3), *[range(2)] * 4):
        if not copy.deepcopy(env).step({"verb": verb, "cards": cards, "angle": 0.0})[4]["illegal_action"]:
            used[[verb, *(3 + 2 * card + on for card, on in enumerate(cards))]] = True
            unions.append(verb)
    assert np.bincount(unions).tolist() == [1, 4 + 6, 1]
    assert np.array_equal(env.action_masks(), used)


@kit.rule
def ignore(state, tables, out):
    pass


@kit.rule
def finish(state, tables, action, reward):
    return kit.SUCCESS


@kit.rule
def allow_by_first(state, tables, action, slot, mask):
    """The last slot must repeat the first, which cannot be 0."""
    if slot == 0:
        mask[0] = False
    elif len(mask) == 4:
        for option in range(4):
            mask[option] = option == action.first


@kit.rule
def allow_regardless(state, tables, action, slot, mask):
    mask[0] = len(mask) == 2


@pytest.mark.parametrize(
    ("legal", "switches", "last"),
    [(allow_by_first, 10, [0, 1, 1, 0]), (allow_by_first, 40, [1, 1, 1, 1]), (allow_regardless, 40, [0, 1, 1, 1])],
)
def test_past_its_limit_the_union_allows_too_much_and_never_too_little(legal, switches, last):
    parts = {"first": kit.Choice(3), "free": kit.Switches(switches), "last": kit.Choice(4)}
    rules = {"reset": deal, "observe": ignore, "step": finish, "legal": legal}
    env = GameEnv(kit.Game(state=Counter, observation={"nothing": kit.Vector(1)}, action=parts, **rules))
    env.reset(seed=0)
    assert env.action_space == gymnasium.spaces.MultiDiscrete([3, *[2] * switches, 4])
    assert env.action_masks().tolist() == [0, 1, 1, *[1] * 2 * switches, *last]


def test_a_real_number_out_of_bounds_is_illegal_unless_it_is_unused():
    env = GameEnv(probe("verbs"))
    env.reset(seed=0)
    assert env.step({"verb": 2, "cards": [0] * 4, "angle": 2.5})[4]["illegal_action"]
    assert not env.step({"verb": 0, "cards": [0] * 4, "angle": np.nan})[4]["illegal_action"]


def test_shaping_is_added_only_when_asked_for():
    envs = started(probe("corridor"), 1, discount=0.9)
    envs.scripted_actions()
    envs.step()
    rewards = []
    for gamma in (None, 0.9):
        env = GameEnv(probe("corridor"), shaping_gamma=gamma)
        env.reset(seed=0)
        rewards.append(env.step(envs.actions[0, 0])[1])
    assert rewards == [0, envs.rewards[0]]
    assert rewards[1] != 0


def test_misuse_is_refused():
    env = GameEnv(dataclasses.replace(build("cartpole"), max_steps=1))
    with pytest.raises(gymnasium.error.ResetNeeded):
        env.step(0)
    env.reset()
    with pytest.raises(InputError, match="needs the form of Discrete"):
        env.step([0, 1])
    assert env.step(0)[3]
    with pytest.raises(gymnasium.error.ResetNeeded):
        env.step(0)
    with pytest.raises(InputError, match=r"Did you mean 'game\.goal'"):
        gymnasium.make(POE2, gaol="life")


def test_a_copy_goes_on_alike_and_by_itself():
    env = gymnasium.make(POE2)
    env.reset(seed=1)
    copies = [copy.deepcopy(env), pickle.loads(pickle.dumps(env))]
    for _ in range(10):
        action = np.flatnonzero(env.unwrapped.action_masks())[0]
        np.testing.assert_equal([each.step(action) for each in copies], [env.step(action)] * 2)


def test_a_trained_policy_plays_the_adapter(tmp_path):
    playmill.train("cartpole", out=tmp_path, total_timesteps=100_000, threads=1, final_episodes=0, quiet=True)
    policy, env = playmill.load(tmp_path), gymnasium.make("playmill/cartpole-v0", max_steps=100)
    observation, info = env.reset(seed=0)
    while "is_success" not in info:
        observation, *_, info = env.step(policy.act(observation))
    assert info == {"illegal_action": False, "is_success": True, "objective": 100}
