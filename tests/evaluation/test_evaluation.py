"""Which episodes an evaluation plays, and what it reports of them."""

import dataclasses
import math

import numpy as np
import pytest
from scipy import stats

import playmill
from playmill.agents.baselines import RandomAgent, ScriptedAgent
from playmill.agents.policy_agent import PolicyAgent
from playmill.envs.runtime import Runtime
from playmill.evaluation.evaluate import evaluate_agent, evaluate_with_baselines
from playmill.evaluation.statistics import Estimate, estimate_mean, estimate_rate, estimate_ratio
from playmill.utils.seeding import Purpose, derive_seeds
from support import probe, spec_of, trainer_for
from support.games import everything


@pytest.mark.parametrize(("successes", "trials"), [(0, 1), (1, 1), (1, 2), (0, 40), (1, 40), (39, 40), (1700, 5000)])
def test_rates_get_wilson_intervals(successes, trials):
    method = "wilsoncc" if 0 < successes < trials else "wilson"
    expected = stats.binomtest(successes, trials).proportion_ci(method=method)
    estimate = estimate_rate(successes, trials)
    assert (estimate.low, estimate.high) == pytest.approx(tuple(expected), abs=1e-12)


def test_one_episode_claims_no_interval():
    assert estimate_mean(np.array([3.0])) == Estimate(3, -math.inf, math.inf)
    assert playmill.evaluate("cartpole@random", episodes=1).to_json()["return"]["low"] is None


def test_the_interval_of_a_length_holds_only_possible_lengths():
    length = playmill.evaluate("cartpole@random", episodes=2).length
    assert 1 == length.low < length.mean < length.high <= 500


def test_short_episodes_are_not_favoured():
    results = [
        evaluate_agent(spec_of(probe("coin")), RandomAgent(), 200, 0, num_envs=count) for count in (3, 100, 4096)
    ]
    assert results[0] == results[1] == results[2]
    assert results[0].success.low < 0.5 < results[0].success.high
    assert results[0].length.mean == pytest.approx(2 + 198 * results[0].success.mean)


@pytest.mark.parametrize("sample", [True, False])
def test_a_policys_result_depends_on_the_seed_alone(sample):
    game = everything()
    agent = PolicyAgent(trainer_for(game).model, sample)
    first = evaluate_agent(spec_of(game), agent, 700, 5, num_envs=13)
    assert first.mode == ("sampled" if sample else "greedy")
    assert evaluate_agent(spec_of(game), agent, 700, 5, runtime=Runtime(threads=3)) == first
    assert evaluate_agent(spec_of(game), agent, 700, 6) != first


def test_the_cap_is_reported_and_is_no_success():
    result = evaluate_agent(spec_of(probe("coin")), RandomAgent(), 400, 0, max_steps=50)
    assert result.capped == round(400 * evaluate_agent(spec_of(probe("coin")), RandomAgent(), 400, 0).success.mean)
    assert (result.max_steps, result.success.mean) == (50, 0)

    assert [
        (each.capped, each.success.mean, each.length.mean)
        for each in (
            evaluate_agent(spec_of(probe("horizon")), RandomAgent(), 10, 0, max_steps=cap) for cap in (7, 8, 100)
        )
    ] == [(10, 0, 7), (0, 1, 8), (0, 1, 8)]


def test_only_the_objective_is_reported_and_unweighted():
    game = dataclasses.replace(everything(), objective="extra")
    result = evaluate_agent(spec_of(game), RandomAgent(), 100, 0)
    assert result.episode_return == result.length


def test_uses_are_counted_over_the_chosen_episodes_only():
    result = evaluate_agent(spec_of(probe("coin")), RandomAgent(), 300, 0, num_envs=128)
    assert sum(result.actions["move"].values()) == pytest.approx(result.length.mean)
    assert evaluate_agent(spec_of(probe("corridor")), ScriptedAgent(), 5, 0).actions == {"move": {"forward": 24}}


def test_a_cost_cut_short_by_the_cap_does_not_rank_best():
    whole = playmill.evaluate("poe2@scripted", episodes=200)
    cut = playmill.evaluate("poe2@scripted", episodes=200, max_steps=5)
    assert cut.episode_return.mean > whole.episode_return.mean
    assert cut.rank() < whole.rank()


def test_purposes_and_neighbouring_seeds_share_no_episodes():
    seeds = np.concatenate([derive_seeds(seed, purpose, 5000) for seed in (1, 2) for purpose in Purpose])
    assert len(np.unique(seeds)) == len(seeds)


def test_a_ratio_without_a_success_is_none():
    assert estimate_ratio(np.ones(5), np.zeros(5)).to_json() == {"mean": None, "low": None, "high": None}


def test_random_play_uses_its_whole_budget_of_steps_if_the_verdict_is_open():
    untrained = PolicyAgent(trainer_for(probe("coin")).current_model(), sample=False)
    evaluation = evaluate_with_baselines(spec_of(probe("coin")), untrained, 1000, 0, runtime=Runtime())
    assert not evaluation.beats_random
    assert evaluation.random.episodes * evaluation.random.length.mean == pytest.approx(100_000, rel=0.3)
