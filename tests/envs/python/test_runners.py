"""Gymnasium envs, vector envs and PettingZoo envs: their spaces, masks, autoreset modes and ends of episodes."""

import functools
import itertools
import json

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces
from gymnasium.vector import AsyncVectorEnv, SyncVectorEnv
from gymnasium.wrappers.vector import DictInfoToList, RecordEpisodeStatistics
from hypothesis import given
from hypothesis import strategies as st

import playmill
import zoo
from playmill import GameError, InputError, kit
from playmill.agents.baselines import RandomAgent
from playmill.agents.policy import Policy
from playmill.cli.main import main
from playmill.envs.make_env import make_vec_env
from playmill.envs.python.env_group import speed_up_action_check
from playmill.envs.runtime import Runtime
from playmill.evaluation.evaluate import evaluate_agent
from support import build, finish, metric_rows, trainer_for

MODES = ["NextStep", "SameStep", "Disabled"]
TINY = {"total_timesteps": 200, "num_envs": 4, "num_steps": 8, "final_episodes": 10, "quiet": True}
QUICK = {"learning_rate": 0.01, "num_steps": 16, "update_epochs": 4, "hidden": [32], "workers": 0, "quiet": True}


def collected(env, num_envs=4, **arguments):
    """Return a trainer after one iteration, and that iteration's metrics."""
    trainer = trainer_for(build(env, **arguments), num_envs=num_envs, num_steps=18, workers=0)
    with trainer.envs:
        return trainer, trainer.iterate()


def transitions(trainer, steps=15):
    """Return each env's first transitions, without the actions, which idle steps shift."""
    rollout = trainer.rollout
    rows = np.array([np.flatnonzero(live)[:steps] for live in rollout.live.reshape(rollout.num_steps, -1).T])
    rows = rows * rollout.num_envs + np.arange(rollout.num_envs)[:, None]
    fields = {name: getattr(rollout, name)[rows] for name in ("observations", "masks", "rewards", "outcomes")}
    return fields | {"finals": rollout.final_observations[rows[fields["outcomes"] == kit.CUTOFF]]}


@pytest.mark.slow
def test_spaces_that_do_not_start_at_zero_hold_in_training_and_in_a_loaded_policy(tmp_path):
    result = playmill.train(zoo.Offsets, out=tmp_path, total_timesteps=15_000, **QUICK)
    assert result.evaluation.success.mean == 1

    policy = playmill.load(tmp_path)
    assert [policy.act({"number": number, "pair": [6, -7]})[0] for number in (2, 11, 20)] == [-1, 0, 1]
    signs, pairs = policy.act({"number": np.array([3, 19]), "pair": np.array([[5, -5], [6, -6]])})
    assert (signs.tolist(), pairs.tolist()) == ([-1, 1], [[5, -5], [6, -6]])
    with pytest.raises(InputError, match=r"observation\['number'\] is 21, but its space runs from 2 to 20"):
        policy.act({"number": 21, "pair": [5, -5]})


@pytest.mark.parametrize("mode", [None, *MODES])
def test_an_env_that_reuses_its_arrays_gives_the_same_rollouts(mode):
    env = zoo.Walk if mode is None else functools.partial(zoo.walks, mode)
    (reusing, first), (copying, second) = (collected(env, reuse=reuse) for reuse in (True, False))
    np.testing.assert_equal(transitions(reusing), transitions(copying))
    assert (transitions(reusing)["finals"][:, 0] == 5).all()
    assert first["metrics/share"] == second["metrics/share"] == 0.5
    assert reusing.current_model().digest() == copying.current_model().digest()


@pytest.mark.parametrize(
    ("kind", "mode"),
    [
        *itertools.product(["sync", "listed", "recorded"], MODES),
        pytest.param("async", "SameStep", marks=pytest.mark.slow),
        pytest.param("unshared", "NextStep", marks=pytest.mark.slow),
    ],
)
def test_a_five_step_env_is_the_same_in_every_autoreset_mode(mode, kind):
    def make():
        if kind in ("async", "unshared"):
            return AsyncVectorEnv([zoo.Walk] * 2, autoreset_mode=mode, shared_memory=kind == "async", context="spawn")
        envs = SyncVectorEnv([zoo.Walk] * 2, autoreset_mode=mode)
        envs.metadata = dict(envs.metadata)
        return {"listed": DictInfoToList, "recorded": RecordEpisodeStatistics}.get(kind, lambda same: same)(envs)

    trainer, metrics = collected(make, num_envs=2)
    expected = transitions(collected(zoo.Walk, num_envs=2)[0], 10)
    np.testing.assert_equal(transitions(trainer, 10), expected)
    assert (metrics["episode/length"], metrics["episode/return"]) == (5, 15)
    assert trainer.steps == trainer.rollout.live.sum() == (30 if mode == "NextStep" else 36)


@pytest.mark.parametrize("mode", MODES)
def test_a_batched_numpy_env_is_sized_by_num_envs(tmp_path, mode):
    settings = {"num_envs": 50, "total_timesteps": 2000, "final_episodes": 120, "eval_freq": 900}
    result = playmill.train(zoo.BatchedWalk, out=tmp_path, game_settings={"mode": mode}, **QUICK | settings)
    rows = metric_rows(tmp_path)
    assert {(row["episode/length"], row["episode/return"], row["metrics/share"]) for row in rows} == {(5, 15, 0.5)}
    # In next-step mode, the steps that only reset are not counted, and the restart after evaluating saves one of them.
    assert result.steps == rows[-1]["steps"] == (2050 if mode == "NextStep" else 2400)
    assert (result.evaluation.episodes, result.evaluation.length.mean) == (120, 5)
    trainer, _ = collected(zoo.BatchedWalk, mode=mode)
    assert (transitions(trainer)["finals"] == 5).all()


def test_a_vector_env_that_misstates_its_mode_is_caught():
    with pytest.raises(GameError, match="autoreset_mode"):
        collected(zoo.BatchedWalk, mode="SameStep", declared="NextStep")


@pytest.mark.parametrize("env", [zoo.walks, zoo.Leavers])
def test_idle_rows_reach_neither_the_loss_nor_the_statistics(env):
    digests = []
    for spoiled in (False, True):
        trainer = trainer_for(build(env), num_envs=12, num_steps=14, workers=0)
        collect, rollout = trainer.learner.collect, trainer.rollout

        def collect_and_spoil(collect=collect, rollout=rollout, spoiled=spoiled):
            collect()
            assert not rollout.live.all()
            if spoiled:
                for array in (rollout.observations[:], rollout.values, rollout.log_probs):
                    array[~rollout.live] = 1

        trainer.learner.collect = collect_and_spoil
        trainer.iterate()
        trainer.iterate()
        digests.append(trainer.current_model().digest())
    assert digests[0] == digests[1]


class Steady(gymnasium.Wrapper):
    """Shows the same observation and pays 1 for eight steps."""

    def __init__(self, ending):
        super().__init__(zoo.Walk(length=8, ending=ending))

    def reset(self, **arguments):
        return np.ones(2), self.env.reset(**arguments)[1]

    def step(self, action):
        return np.ones(2), 1.0, *self.env.step(action)[2:]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("ending", "low", "high"), [("truncated", 9.8, 10.2), ("terminated", 3, 4.5), ("both", 3, 4.5)]
)
def test_only_a_truncation_bootstraps(ending, low, high):
    settings = {"gamma": 0.9, "learning_rate": 0.02, "num_envs": 16, "num_steps": 11, "total_timesteps": 12_000}
    model = finish(trainer_for(build(Steady, ending=ending), workers=0, **settings))
    assert low < Policy(model).value(np.ones(2)) < high


def masked_env(source, nested, vector):
    """Return a function that makes a wrapped `zoo.Masked`, which raises on an illegal action."""

    def make():
        return gymnasium.wrappers.RecordEpisodeStatistics(zoo.Masked(source, nested))

    return (lambda: SyncVectorEnv([make] * 8)) if vector else make


@pytest.mark.parametrize("vector", [False, True])
@pytest.mark.parametrize(
    ("source", "nested"), [("method", False), ("method", True), ("info", False), ("info", True), ("observation", False)]
)
def test_masks_reach_the_vector_env(source, nested, vector):
    with make_vec_env(build(masked_env(source, nested, vector)), 8, Runtime(workers=0), exact=True) as envs:
        envs.reset(np.arange(8, dtype=np.uint64) << np.uint64(40))
        envs.play_randomly(10)  # an even number, since every other step of the vector env only resets
        assert not envs.masks.all()


@pytest.mark.slow
@pytest.mark.parametrize(("source", "nested", "vector"), [("method", True, True), ("observation", False, False)])
def test_masks_apply_in_training_in_evaluation_and_in_a_loaded_policy(tmp_path, source, nested, vector):
    make = masked_env(source, nested, vector)
    result = playmill.train(make, out=tmp_path, total_timesteps=6000, eval_freq=3000, final_episodes=30, **QUICK)
    assert result.evaluation.success.mean == 1
    assert result.evaluation.random.success.high < 0.5

    policy, env, rng = playmill.load(tmp_path), zoo.Masked(source, nested), np.random.default_rng(0)
    for seed in range(20):
        observation, _ = env.reset(seed=seed)
        action = policy.act(observation, None if source == "observation" else env.mask(), rng=rng)
        assert env.action_space.contains(action)
        env.step(action)
    with pytest.raises(InputError, match="has 3 entries, not the expected 12"):
        policy.act(observation, [1, 1, 1])


@pytest.mark.parametrize(
    ("game", "words"),
    [
        ([f"{zoo.__file__}:Masked"], "with masks from action_masks()"),
        ([f"{zoo.__file__}:Masked", "--game.source", "info"], "with masks from info['action_mask']"),
        (["gym:CartPole-v1"], "without masks"),
    ],
)
def test_the_start_says_whether_a_mask_was_found(tmp_path, capsys, game, words):
    tiny = ["--total-timesteps", "1", "--num-envs", "2", "--num-steps", "8", "--final-episodes", "0"]
    assert main(["train", *game, *tiny, "--out", str(tmp_path)]) == 0
    assert words in capsys.readouterr().err


def test_a_mask_of_the_wrong_size_is_refused_before_any_work(tmp_path):
    env = zoo.Masked()
    env.action_masks = lambda: np.ones(10)
    with pytest.raises(InputError, match="has 10 entries, not the expected 12"):
        playmill.train(env, out=tmp_path / "run")
    assert not (tmp_path / "run").exists()


def test_short_episodes_are_not_favoured():
    results = [playmill.evaluate("any@random", on=zoo.Coin, episodes=100, num_envs=count) for count in (1, 7, 100)]
    results.append(playmill.evaluate("any@random", on=zoo.coins, episodes=100, num_envs=16))
    assert results[0] == results[1] == results[2] == results[3]
    assert results[0].success.low < 0.5 < results[0].success.high
    assert results[0].length.mean == pytest.approx(2 + 38 * results[0].success.mean)
    assert results[0].metrics == {"prize/gold": playmill.Estimate(3, 3, 3)}

    for env in (zoo.Coin, zoo.coins):
        capped = playmill.evaluate("any@random", on=env, episodes=100, max_steps=10)
        assert (capped.capped, capped.success.mean) == (round(100 * results[0].success.mean), 0)


@pytest.mark.slow
def test_images_are_learned(tmp_path):
    assert playmill.train(zoo.Bright, out=tmp_path, total_timesteps=15_000, **QUICK).evaluation.success.mean == 1


def test_agents_that_leave_and_join_share_one_policy(tmp_path):
    result = playmill.train(zoo.Leavers, out=tmp_path, num_envs=10, total_timesteps=4000, **QUICK | {"num_steps": 12})
    rows, evaluation = metric_rows(tmp_path), result.evaluation
    assert rows[0]["steps"] == 4 * 2 * (2 + 6 + 3)  # four envs, two matches each
    assert [rows[0][f"episode/{name}"] for name in ("count", "length", "success")] == [24, 11 / 3, 1 / 3]
    assert (evaluation.episodes, evaluation.capped) == (100, 0)
    assert [evaluation.episode_return.mean, evaluation.success.mean] == pytest.approx([11 / 3, 1 / 3])


def test_agents_that_leave_earn_the_same_with_seats_as_without():
    from pettingzoo.utils import parallel_to_aec

    class Convertible(zoo.Leavers):
        """PettingZoo's conversion needs an entry of every kind for an agent that joins."""

        def step(self, actions):
            observations, *entries = super().step(actions)
            filled = (dict.fromkeys(observations, blank) for blank in (0.0, False, False, {}))
            return observations, *(blanks | given for blanks, given in zip(filled, entries, strict=True))

    env = Convertible()
    env.metadata, env.render_mode = {}, None
    for game in (build(env), build(parallel_to_aec(env)), build(env, agents_are="opponents")):
        episode_return = evaluate_agent(game, RandomAgent(), 1000, 0).episode_return
        assert episode_return.mean == pytest.approx((2 + 6 + 3) / 3 / 2, abs=0.08)  # half of the guesses are right


def test_a_packaged_pettingzoo_game_trains(tmp_path):
    game = "pettingzoo.classic.rps.rps:parallel_env"
    assert playmill.train(game, out=tmp_path, game_settings={"max_cycles": 4}, **TINY).evaluation.length.mean == 4


@pytest.mark.parametrize(("env", "count"), [(zoo.BatchedWalk(1024), 1024), (zoo.BatchedWalk, 128)])
def test_a_large_vector_env_gets_shorter_rollouts(tmp_path, env, count):
    playmill.train(env, out=tmp_path, total_timesteps=1, quiet=True)
    settings = json.loads((tmp_path / "run.json").read_text())["settings"]
    assert (settings["num_envs"], settings["num_steps"]) == (count, 16)


def test_a_registered_env_plays_as_it_does_under_gymnasium():
    env = gymnasium.make("CartPole-v1", max_episode_steps=12)
    with make_vec_env(build("gym:CartPole-v1", max_episode_steps=12), 1, Runtime(workers=0)) as envs:
        envs.reset(np.array([5 << 34], np.uint64))  # the env is given twice the top 30 bits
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
    speed_up_action_check(env)
    assert env.action_space.contains(kind(value)) == spaces.Discrete(count, start=start).contains(kind(value))
