"""What users of other trainers have lost days to."""

import functools
import json
import subprocess
import sys

import gymnasium
import numpy as np
import pytest
from gymnasium.vector import AsyncVectorEnv, SyncVectorEnv
from gymnasium.wrappers.vector import DictInfoToList, RecordEpisodeStatistics

import playmill
import zoo
from playmill import GameError, InputError, kit
from playmill.agents.policy import Policy
from support import build, command, finish, metric_rows, trainer_for

MODES = ["NextStep", "SameStep", "Disabled"]
QUICK = {"learning_rate": 0.01, "num_steps": 16, "update_epochs": 4, "hidden": [32], "workers": 0, "quiet": True}


def collected(env, num_envs=4, **arguments):
    trainer = trainer_for(build(env, **arguments), num_envs=num_envs, num_steps=18, workers=0)
    with trainer.envs:
        return trainer, trainer.iterate()


def transitions(trainer, steps=15):
    """Each env's first transitions, without the actions, which idle steps shift."""
    rollout = trainer.rollout
    rows = np.array([np.flatnonzero(live)[:steps] for live in rollout.live.reshape(rollout.steps, -1).T])
    rows = rows * rollout.games + np.arange(rollout.games)[:, None]
    fields = {name: getattr(rollout, name)[rows] for name in ("observations", "masks", "rewards", "outcomes")}
    return fields | {"finals": rollout.final_observations[rows[fields["outcomes"] == kit.CUTOFF]]}


def test_offsets_hold_in_training_and_in_a_fresh_process(tmp_path):
    result = playmill.train(zoo.Offsets, out=tmp_path, total_timesteps=15_000, **QUICK)
    assert result.evaluation.success.mean == 1
    script = "import playmill, sys; p = playmill.load(sys.argv[1]); "
    script += "print([[int(a), *b.tolist()] for a, b in (p.act({'number': n, 'pair': [6, -7]}) for n in (2, 11, 20))])"
    printed = subprocess.check_output([sys.executable, "-c", script, tmp_path])
    assert json.loads(printed) == [[-1, 6, -7], [0, 6, -7], [1, 6, -7]]

    policy = playmill.load(tmp_path)
    signs, pairs = policy.act({"number": np.array([3, 19]), "pair": np.array([[5, -5], [6, -6]])})
    assert (signs.tolist(), pairs.tolist()) == ([-1, 1], [[5, -5], [6, -6]])
    with pytest.raises(InputError, match=r"observation\['number'\] is 21, but its space runs from 2 to 20"):
        policy.act({"number": 21, "pair": [5, -5]})


@pytest.mark.parametrize("mode", [None, *MODES])
def test_a_game_that_reuses_its_buffers_gives_the_rollouts_of_its_twin(mode):
    env = zoo.Walk if mode is None else functools.partial(zoo.walks, mode)
    (reusing, first), (copying, second) = (collected(env, reuse=reuse) for reuse in (True, False))
    np.testing.assert_equal(transitions(reusing), transitions(copying))
    assert (transitions(reusing)["finals"][:, 0] == 5).all()
    assert first["metrics/share"] == second["metrics/share"] == 0.5
    assert reusing.current_model().digest() == copying.current_model().digest()


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("kind", ["sync", "async", "unshared", "listed", "recorded"])
def test_a_five_step_game_is_the_same_in_every_autoreset_mode(mode, kind):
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
            for array in (rollout.observations, rollout.values, rollout.log_probs) * spoiled:
                array[~rollout.live] = 1

        trainer.learner.collect = collect_and_spoil
        trainer.iterate()
        trainer.iterate()
        digests.append(trainer.current_model().digest())
    assert digests[0] == digests[1]


class Steady(gymnasium.Wrapper):
    def __init__(self, ending):
        super().__init__(zoo.Walk(length=8, ending=ending))

    def reset(self, **arguments):
        return np.ones(2), self.env.reset(**arguments)[1]

    def step(self, action):
        return np.ones(2), 1.0, *self.env.step(action)[2:]


@pytest.mark.parametrize(
    ("ending", "low", "high"), [("truncated", 9.8, 10.2), ("terminated", 3, 4.5), ("both", 3, 4.5)]
)
def test_only_a_truncation_bootstraps(ending, low, high):
    settings = {"gamma": 0.9, "learning_rate": 0.02, "num_envs": 16, "num_steps": 11, "total_timesteps": 12_000}
    model = finish(trainer_for(build(Steady, ending=ending), workers=0, **settings))
    assert low < Policy(model).value(np.ones(2)) < high


@pytest.mark.parametrize(
    ("source", "nested", "vector"),
    [
        ("method", False, False),
        ("method", True, True),
        ("info", True, False),
        ("info", False, True),
        ("observation", False, False),
        ("observation", False, True),
    ],
)
def test_masks_apply_everywhere(tmp_path, source, nested, vector):
    """The env raises on an illegal action."""

    def one():
        return gymnasium.wrappers.RecordEpisodeStatistics(zoo.Masked(source, nested))

    make = (lambda: SyncVectorEnv([one] * 8)) if vector else one
    result = playmill.train(make, out=tmp_path, total_timesteps=6000, eval_freq=3000, **QUICK)
    assert result.evaluation.success.mean == 1
    assert playmill.evaluate(tmp_path, on=make, episodes=100, sample=True).episodes == 100
    assert playmill.evaluate("any@random", on=make, episodes=100).success.high < 0.5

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
def test_the_start_says_whether_a_mask_was_found(tmp_path, game, words):
    assert words in command("train", *game, "--total-timesteps", 1, "--out", tmp_path).stderr


def test_a_mask_of_the_wrong_size_is_refused_before_any_work(tmp_path):
    env = zoo.Masked()
    env.action_masks = lambda: np.ones(10)
    with pytest.raises(InputError, match="has 10 entries, not the expected 12"):
        playmill.train(env, out=tmp_path / "run")
    assert not (tmp_path / "run").exists()


def test_short_episodes_are_not_favoured():
    results = [playmill.evaluate("any@random", on=zoo.Coin, episodes=300, num_envs=count) for count in (1, 7, 300)]
    results.append(playmill.evaluate("any@random", on=zoo.coins, episodes=300, num_envs=16))
    assert results[0] == results[1] == results[2] == results[3]
    assert results[0].success.low < 0.5 < results[0].success.high
    assert results[0].length.mean == pytest.approx(2 + 38 * results[0].success.mean)
    assert results[0].metrics == {"prize/gold": playmill.Estimate(3, 3, 3)}

    for env in (zoo.Coin, zoo.coins):
        capped = playmill.evaluate("any@random", on=env, episodes=300, max_steps=10)
        assert (capped.capped, capped.success.mean) == (round(300 * results[0].success.mean), 0)
