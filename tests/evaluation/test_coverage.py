"""Seeded simulations of how often a printed 95% interval contains the true value. `pytest -s` prints them."""

import math
from types import SimpleNamespace

import numpy as np
import pytest
from scipy import stats

from playmill.agents.baselines import RandomAgent
from playmill.evaluation.episodes import EpisodePlan, Estimator
from playmill.evaluation.evaluate import evaluate_agent
from playmill.evaluation.statistics import estimate_mean, estimate_rate, estimate_ratio
from support import spec_of
from support.levels import level_game

REPEATS = 2000

# For each distribution of returns: a function that draws a sample, and the true mean.
RETURNS = {
    "normal": (lambda rng, size: rng.normal(size=size), 0.0),
    "uniform": (lambda rng, size: rng.random(size), 0.5),
    "exponential cost": (lambda rng, size: -rng.exponential(size=size), -1.0),
    "lognormal": (lambda rng, size: rng.lognormal(size=size), math.exp(0.5)),
    "wide lognormal": (lambda rng, size: rng.lognormal(sigma=1.5, size=size), math.exp(1.125)),
    "5% jackpot": (lambda rng, size: 100.0 * (rng.random(size) < 0.05) + rng.normal(size=size), 5.0),
    "0.5% jackpot": (lambda rng, size: 100.0 * (rng.random(size) < 0.005), 0.5),
}


def check_coverage(what, estimates, truth):
    coverage = np.mean([estimate.low <= truth <= estimate.high for estimate in estimates])
    print(f"{what}: {coverage:.1%}")
    assert coverage >= 0.93


@pytest.mark.slow
@pytest.mark.parametrize(
    ("shape", "count"),
    [
        *((shape, count) for shape in list(RETURNS)[:4] for count in (3, 5, 10, 30, 100, 1000)),
        *((shape, count) for shape in ("wide lognormal", "5% jackpot") for count in (100, 1000)),
        ("0.5% jackpot", 1000),
    ],
)
def test_coverage_of_a_mean(shape, count):
    draw, truth = RETURNS[shape]
    samples = draw(np.random.default_rng(count), (REPEATS, count))
    check_coverage(f"{count} {shape} values", map(estimate_mean, samples), truth)


def test_a_large_symmetric_sample_is_hardly_widened():
    values = np.random.default_rng(0).normal(size=1000)
    estimate = estimate_mean(values)
    assert (estimate.low, estimate.high) == pytest.approx(stats.ttest_1samp(values, 0).confidence_interval(), rel=0.1)


@pytest.mark.parametrize("size", [5, 99, 100, 10_000])
def test_an_interval_is_never_narrower_than_students(size):
    values = np.linspace(-1, 1, size)
    assert estimate_mean(values).high > stats.ttest_1samp(values, 0).confidence_interval().high


@pytest.mark.parametrize("trials", [6, 10, 20, 57, 100, 1000])
def test_coverage_of_a_rate_at_every_true_value(trials):
    """The coverage is computed exactly, from the binomial distribution."""
    estimates = [estimate_rate(successes, trials) for successes in range(trials + 1)]
    rates = np.linspace(0.0005, 0.9995, 1000)[:, None]
    contains = (np.array([each.low for each in estimates]) <= rates) & (rates <= [each.high for each in estimates])
    coverages = (stats.binom.pmf(np.arange(trials + 1), trials, rates) * contains).sum(axis=1)
    print(f"the worst rate in {trials} trials: {coverages.min():.1%}")
    assert coverages.min() >= 0.93


@pytest.mark.parametrize("count", [30, 300])
def test_coverage_of_a_cost_per_success(count):
    rng = np.random.default_rng(0)
    wins = (rng.random((REPEATS, count)) < 0.5).astype(float)
    costs = rng.lognormal(size=wins.shape) * (1 + wins)
    check_coverage(f"a ratio of {count}", map(estimate_ratio, costs, wins), 1.5 * math.exp(0.5) / 0.5)


@pytest.mark.slow
@pytest.mark.parametrize("levels", [4, 10, 57, 2000])
@pytest.mark.parametrize("is_stochastic", [False, True])
def test_coverage_when_levels_are_a_sample_of_all_possible_levels(levels, is_stochastic):
    """The agent wins 70% of levels: each for certain, or with its own probability. The prizes are skewed."""
    rng = np.random.default_rng(levels)
    successes = []
    returns = []
    for seed in range(REPEATS // 2):
        plan = EpisodePlan.of(SimpleNamespace(cases=levels), 300, seed)
        win_probs = rng.beta(0.7, 0.3, levels) if is_stochastic else rng.random(levels) < 0.7
        wins = (rng.random(300) < win_probs[plan.cases]).astype(float)
        estimator = Estimator.of(plan, all_same=False)
        successes.append(estimator.rate(wins))
        returns.append(estimator.mean_or_rate(wins * rng.exponential(size=levels)[plan.cases]))
    check_coverage(f"success on {levels} levels, stochastic {is_stochastic}", successes, 0.7)
    check_coverage(f"return on {levels} levels, stochastic {is_stochastic}", returns, 0.7)


@pytest.mark.slow
@pytest.mark.parametrize("is_stochastic", [False, True])
def test_coverage_when_an_evaluation_plays_only_some_levels(is_stochastic):
    """The easy levels come first, so an evaluation that played the first ones would be biased."""
    win_probs = np.linspace(1, 0, 500) if is_stochastic else np.arange(500) < 250
    game = level_game(win_probs, prizes=3.0)
    evaluations = [evaluate_agent(spec_of(game), RandomAgent(), 100, seed) for seed in range(200)]
    check_coverage(
        f"success on 100 of 500 levels, stochastic {is_stochastic}", [each.success for each in evaluations], 0.5
    )
    check_coverage(f"its return, stochastic {is_stochastic}", [each.episode_return for each in evaluations], 1.5)
