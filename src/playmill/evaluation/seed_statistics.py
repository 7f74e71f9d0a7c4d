"""Statistics over training seeds, where each run contributes one score.

Runs often either learn or fail. If one run in five fails, five seeds show no failure a third of the time, and their
scores do not reveal how bad a failure would be. So an interval is given only if it is valid for such scores too, and is
unbounded otherwise. `tests/evaluation/test_seed_intervals.py` simulates how often each contains the true value.

`scipy.stats` is imported inside the functions, because it takes about a second and every command imports this module.
"""

import functools
import math
from collections.abc import Sequence

import numpy as np

from playmill.evaluation.statistics import Estimate, estimate_mean, without_interval
from playmill.utils.array_types import Float64Array

ERROR_RATE = 0.05
# To name a winner. With two seeds in each group, runs that either learn or fail give a false winner one time in eight.
MIN_SEEDS = 3
MIN_SEEDS_FOR_IQM = 10  # all ten miss a given quarter of the scores with probability 0.75 ** 10 = 5.6%
MIN_SEEDS_FOR_MEAN = 30  # all thirty miss a failure of one run in ten with probability 0.9 ** 30 = 4.2%

Limits = tuple[float, float]
"""The lowest and the highest score that a run can have."""
UNLIMITED: Limits = (-math.inf, math.inf)

_NUM_RESAMPLES = 2000
_IQM_TRIM = 0.25  # the fraction of the scores that the interquartile mean drops at each end
_MIN_RELATIVE_STD = 1e-9  # of the largest score; any less is rounding error


def mean_over_seeds(scores: Float64Array, limits: Limits = UNLIMITED) -> Estimate:
    """Estimate the mean score: by a Bayesian bootstrap if scores have limits, and otherwise by Student's interval."""
    mean = float(scores.mean())
    if limits != UNLIMITED:
        return Estimate(mean, *_bootstrap_interval(scores, limits, trim=0.0))
    if len(scores) < MIN_SEEDS_FOR_MEAN:
        return without_interval(mean)
    return estimate_mean(scores)


def interquartile_mean(scores: Float64Array, limits: Limits = UNLIMITED) -> Estimate:
    """Estimate the mean of the middle half of the scores (Agarwal and others, 2021), by a Bayesian bootstrap."""
    from scipy import stats

    iqm = float(stats.trim_mean(scores, _IQM_TRIM))
    has_enough_seeds = len(scores) >= MIN_SEEDS_FOR_IQM
    if limits == UNLIMITED and not has_enough_seeds:
        return without_interval(iqm)
    low, high = _bootstrap_interval(scores, limits, _IQM_TRIM)
    if has_enough_seeds:  # their range then almost surely contains the middle half
        low = max(low, float(scores.min()))
        high = min(high, float(scores.max()))
    return Estimate(iqm, min(low, iqm), max(high, iqm))


def _bootstrap_interval(scores: Float64Array, limits: Limits, trim: float) -> tuple[float, float]:
    """Return an interval for the mean that is trimmed by the fraction `trim` at each end.

    This is the Bayesian bootstrap (Rubin, 1981) with one extra score, which stands for outcomes that no seed has shown.
    It lies at the lower limit for the lower bound, and at the upper limit for the upper bound. For scores of 0 or 1,
    the result is the Clopper–Pearson interval. `scipy.stats.bootstrap` resamples only the scores that were seen, which
    makes its intervals too narrow for a few seeds.
    """
    ordered = np.sort(scores)
    weights = _bootstrap_weights(len(scores) + 1, trim)
    lows = weights[:, 1:] @ ordered + _weighted_limit(weights[:, 0], limits[0])
    highs = weights[:, :-1] @ ordered + _weighted_limit(weights[:, -1], limits[1])
    tail = int(_NUM_RESAMPLES * ERROR_RATE / 2)
    return float(np.sort(lows)[tail]), float(np.sort(highs)[-1 - tail])


def _weighted_limit(weights: Float64Array, limit: float) -> Float64Array:
    """Return `weights * limit`, where a zero weight gives zero even if the limit is infinite."""
    return weights * np.where(weights > 0, limit, 0.0)


@functools.lru_cache(maxsize=4)
def _bootstrap_weights(num_scores: int, trim: float) -> Float64Array:
    """Return each sorted score's weight in the trimmed mean of each resample, with shape (resamples, scores)."""
    weights = np.random.default_rng(0).dirichlet(np.ones(num_scores), _NUM_RESAMPLES)
    cumulative = weights.cumsum(axis=1).clip(trim, 1 - trim)
    return np.diff(cumulative, axis=1, prepend=trim) / (1 - 2 * trim)


def difference_of_estimates(first: Estimate, second: Estimate) -> Estimate:
    """Estimate `first` − `second` for independent estimates, by Newcombe's square-and-add method (1998)."""
    difference = first.mean - second.mean
    margin_below = math.hypot(first.mean - first.low, second.high - second.mean)
    margin_above = math.hypot(first.high - first.mean, second.mean - second.low)
    return Estimate(difference, difference - margin_below, difference + margin_above)


def probability_of_improvement(scores: Float64Array, baseline: Float64Array) -> Estimate:
    """Estimate the probability that a run of `scores` beats a run of `baseline`, with a tie counting half.

    That is the Mann–Whitney U statistic divided by the number of pairs. It varies most when one group always scores the
    same and the other either learns or fails. Each seed is then one coin toss, so the interval is Clopper–Pearson's for
    as many tosses as the smaller group has seeds.
    """
    from scipy import stats

    # Only the statistic is used, so the method is the one with the cheapest p-value.
    u_statistic = stats.mannwhitneyu(scores, baseline, method="asymptotic").statistic
    probability = float(u_statistic) / (len(scores) * len(baseline))

    # `stats.binomtest` takes only whole numbers of wins, so the bounds come straight from the beta distribution.
    tosses = min(len(scores), len(baseline))
    wins = probability * tosses
    low = stats.beta.ppf(ERROR_RATE / 2, wins, tosses - wins + 1) if probability > 0 else 0.0
    high = stats.beta.ppf(1 - ERROR_RATE / 2, wins + 1, tosses - wins) if probability < 1 else 1.0
    return Estimate(probability, float(low), float(high))


def welch_p_value(first: Float64Array, second: Float64Array) -> float:
    """Return the two-sided p-value of Welch's t-test for equal means, or 1 if a group has a single score."""
    from scipy import stats

    if min(len(first), len(second)) < 2:
        return 1.0
    # Without a floor, two groups of the same constant could differ "significantly" by the rounding of their means.
    scale = max(abs(first).max(), abs(second).max()) or 1.0
    first = first / scale
    second = second / scale
    result = stats.ttest_ind_from_stats(
        mean1=first.mean(),
        std1=max(first.std(ddof=1), _MIN_RELATIVE_STD),
        nobs1=len(first),
        mean2=second.mean(),
        std2=max(second.std(ddof=1), _MIN_RELATIVE_STD),
        nobs2=len(second),
        equal_var=False,
    )
    return float(result.pvalue)


def holm_adjust(p_values: Sequence[float]) -> list[float]:
    """Adjust p-values for multiple comparisons by the Holm–Bonferroni method (1979), which SciPy lacks.

    The smallest of m values is multiplied by m, the next by m − 1, and so on, and none may fall below an earlier one.
    """
    order = np.argsort(p_values)
    multiplied = np.array(p_values)[order] * np.arange(len(order), 0, -1)
    adjusted = np.zeros(len(order))
    adjusted[order] = np.maximum.accumulate(multiplied).clip(max=1)
    return list(adjusted.tolist())
