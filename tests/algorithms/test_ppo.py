"""Each test here fails if one known way of getting PPO wrong comes back."""

import dataclasses
from collections import Counter
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import special, stats

from playmill import PlaymillError, kit
from playmill.agents.policy import Policy
from playmill.agents.policy_agent import PolicyAgent
from playmill.algorithms.gae import estimate_advantages
from playmill.algorithms.minibatches import minibatches
from playmill.algorithms.statistics import RewardScale
from playmill.backends.inference import make_predictor
from playmill.backends.learner import Objective
from playmill.evaluation.evaluate import evaluate_agent
from support import build, finish, probe, spec_of, started, trainer_for
from support.games import everything

both_learners = pytest.mark.parametrize("learner", ["fused", "torch"])
POLICY_ONLY = Objective(clip_coef=0.2, clip_coef_vf=None, vf_coef=0.0, ent_coef=0.0)


def log_probs_and_entropies(model, rollout):
    """Compute them with SciPy, as a reference that shares no code with either learner."""
    outputs = make_predictor(model, 1).predict(rollout.observations[:])[0].astype(np.float64)
    log_probs, entropies = np.zeros((2, len(outputs)))
    for index, slot in enumerate(model.action.slots):
        columns = slice(slot.start, slot.start + slot.width)
        mask, sample = rollout.masks[:, columns], rollout.actions[:, index]
        if slot.real_index >= 0:
            gaussian = stats.norm(outputs[:, slot.start], np.exp(model.weights["log_std"][slot.real_index]))
            log_probs += gaussian.logpdf(sample) * mask[:, 0]
            entropies += gaussian.entropy() * mask[:, 0]
        else:
            probs = special.softmax(np.where(mask, outputs[:, columns], -np.inf), axis=1)
            log_probs += np.log(probs[np.arange(len(sample)), sample.astype(int)])
            entropies += stats.entropy(probs, axis=1)
    return log_probs, entropies


@both_learners
@pytest.mark.parametrize("name", ["bandit", "aim", "verbs"])
@pytest.mark.parametrize("advantage", [1.0, -1.0])
def test_an_update_moves_an_actions_probability_with_its_advantage(learner, name, advantage):
    for row in range(4):
        trainer = trainer_for(probe(name), learner=learner)
        trainer.learner.collect()
        trainer.rollout.advantages[row] = advantage
        trainer.learner.prepare_update(1, 1)
        trainer.learner.backward(np.array([row]), POLICY_ONLY)
        trainer.learner.step(1e-3, 0.5, 0.0)
        after = log_probs_and_entropies(trainer.current_model(), trainer.rollout)[0]
        assert (after[row] - trainer.rollout.log_probs[row]) * advantage > 1e-4


@both_learners
def test_the_loss_uses_real_log_probabilities_and_entropy(learner):
    trainer = trainer_for(everything(), learner=learner, learning_rate=0.01)
    trainer.iterate()
    trainer.learner.collect()
    rollout, rows = trainer.rollout, np.arange(512)
    log_probs, entropies = log_probs_and_entropies(trainer.current_model(), rollout)
    np.testing.assert_allclose(rollout.log_probs, log_probs, atol=1e-5)

    log_ratios = np.random.default_rng(0).normal(0, 0.3, 512)
    rollout.log_probs[:] = log_probs - log_ratios
    ratios, advantages = np.exp(log_ratios), rollout.advantages
    trainer.learner.prepare_update(1, 1)
    losses, _ = trainer.learner.backward(rows, POLICY_ONLY)
    assert {name: float(each) for name, each in losses._asdict().items()} == pytest.approx(
        {
            "policy_loss": -np.minimum(ratios * advantages, ratios.clip(0.8, 1.2) * advantages).mean(),
            "value_loss": 0.5 * np.square(rollout.values - rollout.returns).mean(),
            "entropy": entropies.mean(),
            "approx_kl": (ratios - 1 - log_ratios).mean(),
            "clip_fraction": (abs(ratios - 1) > 0.2).mean(),
        },
        rel=1e-3,
    )

    rollout.advantages[:] = 0
    trainer.learner.backward(rows, POLICY_ONLY._replace(ent_coef=1.0))
    trainer.learner.step(3e-3, 0.5, 0.0)
    assert log_probs_and_entropies(trainer.current_model(), rollout)[1].mean() > entropies.mean()


@pytest.mark.parametrize(
    ("learner", "norm_reward"), [("fused", True), ("fused", False), pytest.param("torch", True, marks=pytest.mark.slow)]
)
def test_the_critic_learns_the_true_return_across_truncations(learner, norm_reward):
    """Reward 1 and discount 0.9 are worth 10. Treating truncation as termination would give about 3.5."""
    settings = {"gamma": 0.9, "learning_rate": 0.02, "num_steps": 11, "num_minibatches": 2, "total_timesteps": 70_000}
    model = finish(trainer_for(probe("horizon"), learner=learner, norm_reward=norm_reward, **settings))
    assert Policy(model).value([1.0]) == pytest.approx(10, rel=0.01)


def test_the_critic_is_in_the_games_units_and_an_end_is_worth_nothing():
    game = dataclasses.replace(probe("bandit"), rewards={"score": 5000.0})
    model = finish(trainer_for(game, learning_rate=0.01, ent_coef=0.0, total_timesteps=30_000))
    assert Policy(model).value([1, 0.3]) == pytest.approx(5000, rel=0.02)


def test_a_truncation_bootstraps_from_the_true_final_observation():
    trainer = trainer_for(build("cartpole", max_steps=3), gamma=0.5, norm_reward=False, num_steps=3, learning_rate=0.0)
    trainer.learner.collect()
    trainer.ppo.compute_advantages(trainer.progress)
    assert (trainer.rollout.outcomes[-64:] == kit.CUTOFF).all()
    last = np.arange(448, 512)
    final_values = trainer.learner.next_state_values(trainer.envs.final_observations, last)
    np.testing.assert_allclose(trainer.rollout.returns[-64:], 1 + 0.5 * final_values, atol=1e-5)
    assert not np.allclose(final_values, trainer.learner.next_state_values(trainer.envs.observations, last), atol=1e-2)


@pytest.mark.parametrize("name", ["bandit", "aim"])
def test_evaluation_has_no_exploration_noise(name):
    game = probe(name)
    model = trainer_for(game, initial_std=1.0).model
    envs = started(game, 200)
    envs.observations[:] = envs.observations[0]
    PolicyAgent(model).bind(envs)()
    assert len(np.unique(envs.actions)) == 1
    PolicyAgent(model, sample=True).bind(envs)()
    assert len(np.unique(envs.actions)) > 1

    before = evaluate_agent(spec_of(game), PolicyAgent(model), 500, seed=0)
    model.weights["log_std"] += 2
    assert evaluate_agent(spec_of(game), PolicyAgent(model), 500, seed=0) == before
    assert (
        evaluate_agent(spec_of(game), PolicyAgent(model, sample=True), 500, seed=0).episode_return
        != before.episode_return
    )


@given(st.integers(1, 12), st.floats(0, 1), st.floats(0, 1), st.integers(0, 99))
def test_advantages_match_their_closed_form(steps, gamma, gae_lambda, seed):
    rng = np.random.default_rng(seed)
    rewards, values, next_values = rng.normal(size=(3, steps, 4)).astype(np.float32)
    ended = rng.random((steps, 4)) < 0.25
    td_errors = rewards + gamma * next_values - values
    expected = np.zeros((steps, 4))
    for start, env in np.ndindex(steps, 4):
        last = next((step for step in range(start, steps) if ended[step, env]), steps - 1)
        expected[start, env] = sum(
            (gamma * gae_lambda) ** k * td_errors[start + k, env] for k in range(last - start + 1)
        )
    np.testing.assert_allclose(
        estimate_advantages(rewards, values, next_values, ended, gamma, gae_lambda), expected, atol=1e-4
    )


def watch_minibatches(trainer):
    seen, backward = [], trainer.learner.backward

    def watching(rows, objective):
        result = backward(rows, objective._replace(clip_coef=1e-4 if not seen else objective.clip_coef))
        seen.append((rows.copy(), result[0], trainer.rollout.advantages.copy()))
        return result

    trainer.learner.backward = watching
    return seen


@pytest.mark.parametrize(
    "settings",
    [{"learner": "torch"}, *({"precision": each, "hidden": (64, 64)} for each in ("float32", "bfloat16", "auto"))],
)
def test_the_ratio_is_one_on_the_first_minibatch_of_every_update(settings):
    trainer = trainer_for(everything(), learning_rate=0.01, threads=2, num_envs=150, **settings)
    seen = watch_minibatches(trainer)
    for _ in range(4):
        seen.clear()
        trainer.iterate()
        assert seen[0][1].clip_fraction == 0  # with the range narrowed to 1e-4
        assert seen[0][1].approx_kl < 1e-9 < 1e-4 < seen[-1][1].approx_kl


@pytest.mark.parametrize("recompute", [True, False])
def test_each_epoch_reshuffles_and_visits_every_sample_once(recompute):
    trainer = trainer_for(everything(), num_minibatches=3, update_epochs=2, recompute_advantages=recompute)
    seen = watch_minibatches(trainer)
    trainer.iterate()
    epochs = [np.concatenate([rows for rows, *_ in seen[start : start + 3]]) for start in (0, 3)]
    assert sorted(epochs[0]) == sorted(epochs[1]) == list(range(512))
    assert not np.array_equal(*epochs)
    assert np.array_equal(seen[0][2], seen[3][2]) != recompute
    assert (seen[3][2].mean(), seen[3][2].std()) == pytest.approx((0, 1), abs=1e-4)


def test_every_way_to_split_minibatches_is_as_likely():
    rollout, rng = SimpleNamespace(live=np.array([1, 1, 0, 1, 1, 1], np.bool_)), np.random.default_rng(0)
    splits = Counter(tuple(tuple(rows.tolist()) for rows in minibatches(rollout, 3, None, rng)) for _ in range(3000))
    assert {tuple(map(len, split)) for split in splits} == {(2, 2, 1)}
    assert all(sorted(sum(split, ())) == [0, 1, 3, 4, 5] for split in splits)
    assert len(splits) == 30
    assert stats.chisquare(list(splits.values())).pvalue > 1e-3


@given(st.integers(1, 20_000), st.integers(1, 9))
def test_large_rollouts_are_split_whole_and_alike_on_any_threads(size, count):
    rollout = SimpleNamespace(live=np.ones(size, np.bool_))
    alone, shared = (list(minibatches(rollout, count, None, np.random.default_rng(0), threads=each)) for each in (1, 3))
    np.testing.assert_equal(alone, shared)
    assert np.array_equal(np.sort(np.concatenate(alone)), np.arange(size))
    assert np.ptp([len(rows) for rows in alone]) <= 1


def test_a_large_kl_ends_the_update_early():
    counts = [
        trainer_for(everything(), learning_rate=0.03, target_kl=limit).iterate()["losses/minibatches"]
        for limit in (1e-3, None)
    ]
    assert counts[0] < counts[1] == 32


def test_schedules_fall_linearly():
    trainer = trainer_for(probe("bandit"), total_timesteps=2048, learning_rate=0.004, ent_coef=0.4, ent_decay=1)
    metrics = [trainer.iterate() for _ in range(4)]
    assert [each["schedule/learning_rate"] for each in metrics] == pytest.approx([0.004, 0.003, 0.002, 0.001])
    assert [each["schedule/ent_coef"] for each in metrics] == pytest.approx([0.4, 0.3, 0.2, 0.1])


def test_the_horizon_grows_exponentially_and_shaping_follows_it():
    trainer = trainer_for(probe("corridor"), total_timesteps=2048, initial_gamma=0.2, gamma=0.95, norm_reward=False)
    for gamma in (0.2, 0.6, 0.8, 0.9):
        assert trainer.iterate()["schedule/gamma"] == pytest.approx(gamma)
    # Standing still earns (gamma - 1) * potential, and the potential at the corridor's start is -1.
    assert np.isclose(trainer.ppo.rollout.rewards, 1 - 0.9).any()


@pytest.mark.parametrize(("barrier_coef", "recovers"), [(0.0, False), (0.01, True)])
def test_the_log_barrier_revives_options_that_are_never_tried(barrier_coef, recovers):
    trainer = trainer_for(probe("bandit"), barrier_coef=barrier_coef, learning_rate=0.01, ent_coef=0.1)
    weights = trainer.learner.weights()
    weights["policy.head.bias"][0] = 40
    trainer.learner.set_weights(weights)
    entropies = [trainer.iterate()["losses/entropy"] for _ in range(10)]
    assert (max(entropies) > 0.01) == recovers


@pytest.mark.parametrize(("barrier_coef", "recovers"), [(0.0, False), (0.2, True)])
def test_the_log_barrier_frees_an_action_that_is_stuck_at_a_bound(barrier_coef, recovers):
    trainer = trainer_for(probe("aim"), barrier_coef=barrier_coef, learning_rate=0.01, anneal_lr=False)
    weights = trainer.learner.weights()
    weights["policy.head.bias"][:] = 12
    trainer.learner.set_weights(weights)
    for _ in range(30):
        trainer.iterate()
    assert (np.abs(trainer.rollout.actions.mean()) < 3) == recovers


def test_learning_does_not_depend_on_the_rewards_unit():
    models = [
        finish(trainer_for(dataclasses.replace(probe("aim"), rewards={"score": unit}), total_timesteps=5000))
        for unit in (1.0, 1024.0)
    ]
    assert models[1].reward_scale == pytest.approx(1024 * models[0].reward_scale)
    np.testing.assert_allclose(models[0].weights["policy.0.weight"], models[1].weights["policy.0.weight"], atol=1e-5)


@pytest.mark.parametrize("seed", range(8, 14))
def test_where_rewards_are_costs_the_first_critic_expects_costs(seed):
    trainer = trainer_for(build("poe2"), gamma=1.0, activation="relu", seed=seed)
    trainer.learner.collect()
    assert trainer.rollout.values.mean() < -0.5


def test_the_reward_scale_follows_shrinking_returns_and_tames_rare_rewards():
    scale, ended = RewardScale(np.zeros(1000)), np.ones((8, 1000), bool)
    sizes = [scale.update(np.full((8, 1000), cost, np.float32), ended, 1.0) for cost in [-1e5] * 20 + [-100] * 20]
    assert (sizes[0], sizes[-1]) == pytest.approx((1e5, 100), rel=0.02)

    rare = np.zeros((8, 1000), np.float32)
    assert scale.update(rare, ended, 1.0) == sizes[-1]
    rare[0, 0] = 1e9
    assert 1e9 / scale.update(rare, ended, 1.0) < 100


def test_the_reward_scale_forgets_the_early_costs_of_unfinished_episodes():
    scale, ended = RewardScale(np.full(100, -1e6)), np.zeros((100, 100), bool)
    sizes = [scale.update(np.full((100, 100), -1, np.float32), ended, 1.0) for _ in range(120)]
    assert sizes[0] > 1e5
    assert sizes[-1] < 1100


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_divergence_stops_the_run():
    with pytest.raises(PlaymillError, match="diverged"):
        finish(trainer_for(probe("aim"), learning_rate=1e30, activation="relu", total_timesteps=5000))
