"""Statistics over seeds: known values, and simulations in which each interval contains the truth 93% of the time."""

import math

import numpy as np
import pytest
from scipy import stats

from playmill.evaluation.seed_statistics import (
    MIN_SEEDS_FOR_IQM,
    MIN_SEEDS_FOR_MEAN,
    UNLIMITED,
    difference_of_estimates,
    holm_adjust,
    interquartile_mean,
    mean_over_seeds,
    probability_of_improvement,
    welch_p_value,
)

RATE_LIMITS = (0.0, 1.0)


def learns_or_fails(probability, spread=0.002):
    return lambda rng, size: 0.9 * (rng.random(size) < probability) + spread * rng.random(size)


DISTRIBUTIONS = {
    "normal": lambda rng, size: rng.normal(0.5, 0.1, size).clip(0, 1),
    "skewed": lambda rng, size: rng.lognormal(-4, 1, size).clip(0, 1),
    "half learn": learns_or_fails(0.5),
    "three in four learn": learns_or_fails(0.73),
    "one in ten fails": learns_or_fails(0.9),
    "one in five learns": learns_or_fails(0.2, spread=0),
}

# Each takes a group's scores, a steady baseline's scores, and the limits of a score.
ESTIMATORS = {
    "mean": lambda scores, baseline, limits: mean_over_seeds(scores, limits),
    "iqm": lambda scores, baseline, limits: interquartile_mean(scores, limits),
    "difference": lambda scores, baseline, limits: difference_of_estimates(
        mean_over_seeds(scores, limits), mean_over_seeds(baseline, limits)
    ),
    "improvement": lambda scores, baseline, limits: probability_of_improvement(scores, baseline),
}


def coverage(estimator, distribution, num_seeds, limits, repeats):
    """Return how often the estimator's interval contains the true value. It must give an interval every time."""
    draw = DISTRIBUTIONS[distribution]
    rng = np.random.default_rng(num_seeds)
    population = np.sort(draw(rng, 200_000))
    truth = {
        "mean": population.mean(),
        "iqm": population[50_000:150_000].mean(),
        "difference": population.mean() - 0.5,
        "improvement": (population > rng.uniform(0.45, 0.55, len(population))).mean(),
    }[estimator]
    hits = 0
    for _ in range(repeats):
        estimate = ESTIMATORS[estimator](draw(rng, num_seeds), rng.uniform(0.45, 0.55, num_seeds), limits)
        assert math.isfinite(estimate.high - estimate.low)
        hits += estimate.low <= truth <= estimate.high
    return hits / repeats


@pytest.mark.slow
@pytest.mark.parametrize(
    ("estimator", "num_seeds"),
    [("improvement", 5), ("iqm", 10), ("iqm", 30), ("mean", 30), ("difference", 30)],
)
@pytest.mark.parametrize("distribution", DISTRIBUTIONS)
def test_coverage_for_a_return(estimator, distribution, num_seeds):
    assert coverage(estimator, distribution, num_seeds, UNLIMITED, repeats=300) >= 0.93


@pytest.mark.slow
@pytest.mark.parametrize("estimator", ["mean", "iqm", "difference"])
@pytest.mark.parametrize("num_seeds", [2, 5, 10])
@pytest.mark.parametrize("distribution", ["skewed", "half learn", "one in ten fails"])
def test_coverage_for_a_success_rate_with_any_number_of_seeds(estimator, distribution, num_seeds):
    assert coverage(estimator, distribution, num_seeds, RATE_LIMITS, repeats=100) >= 0.93


@pytest.mark.parametrize(
    ("estimate", "min_seeds"), [(interquartile_mean, MIN_SEEDS_FOR_IQM), (mean_over_seeds, MIN_SEEDS_FOR_MEAN)]
)
def test_too_few_seeds_give_no_interval(estimate, min_seeds):
    scores = np.arange(float(min_seeds))
    assert math.isfinite(estimate(scores).low)
    assert (estimate(scores[1:]).low, estimate(scores[1:]).high) == UNLIMITED


def test_intervals_are_narrow_with_many_seeds():
    scores = np.random.default_rng(0).normal(size=400)
    for estimate in (mean_over_seeds(scores), interquartile_mean(scores)):
        assert estimate.high - estimate.low < 0.25


def test_runs_that_succeed_or_fail_get_the_clopper_pearson_interval():
    scores = np.array([1.0] * 8 + [0.0] * 2)
    expected = tuple(stats.binomtest(8, 10).proportion_ci(method="exact"))
    rate = mean_over_seeds(scores, RATE_LIMITS)
    assert (rate.low, rate.high) == pytest.approx(expected, abs=0.02)
    improvement = probability_of_improvement(scores, np.full(12, 0.5))
    assert (improvement.low, improvement.high) == pytest.approx(expected)


def test_known_values():
    assert interquartile_mean(np.array([100.0, 1, 3, -50])).mean == 2
    assert probability_of_improvement(np.array([1.0, 3]), np.array([1.0, 2])).mean == 2.5 / 4  # a tie counts half
    assert holm_adjust([0.04, 0.01, 0.03]) == pytest.approx([0.06, 0.03, 0.06])
    first = np.array([1.0, 2, 4])
    second = np.array([3.0, 9, 20, 11])
    assert welch_p_value(first, second) == pytest.approx(stats.ttest_ind(first, second, equal_var=False).pvalue)
    assert welch_p_value(np.zeros(3), np.zeros(4)) == 1


def test_winning_with_all_of_three_seeds_is_not_certainty():
    improvement = probability_of_improvement(np.array([4.0, 5, 6]), np.array([1.0, 2, 3]))
    assert improvement.mean == improvement.high == 1
    assert improvement.low < 0.7
