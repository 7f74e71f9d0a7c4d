"""Statistics over training seeds: one score for each run.

Runs often either learn or fail. If one in five fails, five seeds show no failure a third of the time, and nothing in
their scores tells how far a failure would fall. So each interval here holds for scores of any shape, or is left
unbounded. `tests/evaluation/test_seed_intervals.py` simulates how often they hold the truth.
"""

import functools
import math
from collections.abc import Sequence

import numpy as np

from playmill.evaluation.statistics import Estimate, estimate_mean
from playmill.utils.array_types import Float64Array

ERROR_RATE = 0.05
MIN_SEEDS = 3  # with two a side, runs that either learn or do not would name a false winner one time in eight
MIN_FOR_IQM = 10  # all of them miss a given quarter of the runs with a chance of 0.75 ** 10 = 5.6%
MIN_FOR_MEAN = 30  # and all of these miss a failure of one run in ten with a chance of 4.2%

Limits = tuple[float, float]
"""The lowest and the highest score that a run could have."""
UNLIMITED: Limits = (-math.inf, math.inf)

_RESAMPLES = 2000


def mean_over_seeds(scores: Float64Array, limits: Limits = UNLIMITED) -> Estimate:
    mean = float(scores.mean())
    if limits != UNLIMITED:
        return Estimate(mean, *_trimmed_mean_bounds(scores, limits, trim=0.0))
    return estimate_mean(scores) if len(scores) >= MIN_FOR_MEAN else Estimate(mean, *UNLIMITED)


def interquartile_mean(scores: Float64Array, limits: Limits = UNLIMITED) -> Estimate:
    """The mean of the middle half (Agarwal and others, 2021)."""
    cut = len(scores) // 4
    value = float(np.sort(scores)[cut : len(scores) - cut].mean())
    if limits == UNLIMITED and len(scores) < MIN_FOR_IQM:
        return Estimate(value, *UNLIMITED)
    low, high = _trimmed_mean_bounds(scores, limits, trim=0.25)
    if len(scores) >= MIN_FOR_IQM:
        low = max(low, float(scores.min()))
        high = min(high, float(scores.max()))
    return Estimate(value, min(low, value), max(high, value))


def _trimmed_mean_bounds(scores: Float64Array, limits: Limits, trim: float) -> Limits:
    """A Bayesian bootstrap with one more score, at the lower limit for the low bound and the upper for the high one.

    That score stands for the runs that no seed has shown. For scores of 0 or 1 this is Clopper and Pearson's interval.
    """
    ordered = np.sort(scores)
    weights = _bootstrap_weights(len(scores) + 1, trim)
    lows = weights[:, 1:] @ ordered + _weighted_limit(weights[:, 0], limits[0])
    highs = weights[:, :-1] @ ordered + _weighted_limit(weights[:, -1], limits[1])
    tail = int(_RESAMPLES * ERROR_RATE / 2)
    return float(np.sort(lows)[tail]), float(np.sort(highs)[-1 - tail])


def _weighted_limit(weights: Float64Array, limit: float) -> Float64Array:
    return weights * np.where(weights > 0, limit, 0.0)  # an infinite limit without weight adds nothing


@functools.lru_cache(maxsize=4)
def _bootstrap_weights(count: int, trim: float) -> Float64Array:
    """(resamples, count): the weight of each of the sorted scores, once the share `trim` is cut from either end."""
    shares = np.random.default_rng(0).dirichlet(np.ones(count), _RESAMPLES)
    edges = shares.cumsum(axis=1).clip(trim, 1 - trim)
    return np.diff(edges, axis=1, prepend=trim) / (1 - 2 * trim)


def difference(first: Estimate, second: Estimate) -> Estimate:
    """The first less the second, for independent estimates. The margins on each side add as standard errors do."""
    gap = first.mean - second.mean
    below = math.hypot(first.mean - first.low, second.high - second.mean)
    above = math.hypot(first.high - first.mean, second.mean - second.low)
    return Estimate(gap, gap - below, gap + above)


def improvement(better: Float64Array, worse: Float64Array) -> Estimate:
    """The chance that a run of the first kind beats one of the second, a tie counting half.

    It varies most when one kind always scores the same and the other either learns or fails. Each seed is then one
    toss of a coin, so the interval is Clopper and Pearson's for as many tosses as the smaller group has seeds.
    """
    from scipy.special import betaincinv  # slow to import, so only here

    chance = float(((np.sign(better[:, None] - worse) + 1) / 2).mean())
    seeds = min(len(better), len(worse))
    wins = chance * seeds
    low = float(betaincinv(wins, seeds - wins + 1, ERROR_RATE / 2)) if chance > 0 else 0.0
    high = float(betaincinv(wins + 1, seeds - wins, 1 - ERROR_RATE / 2)) if chance < 1 else 1.0
    return Estimate(chance, low, high)


def welch(first: Float64Array, second: Float64Array) -> float:
    """The two-sided p-value of the difference of the means, by Welch's test (1947)."""
    from scipy.special import stdtr  # slow to import, so only here

    if min(len(first), len(second)) < 2:
        return 1.0
    # Without this floor, two means of one constant could differ by their rounding, and with certainty.
    floor = (1e-9 * max(abs(first).max(), abs(second).max(), 1e-50)) ** 2
    noises = np.array([max(each.var(ddof=1), floor) / len(each) for each in (first, second)])
    freedom = 1 / ((noises / noises.sum()) ** 2 / [len(first) - 1, len(second) - 1]).sum()
    return float(2 * stdtr(freedom, -abs(first.mean() - second.mean()) / math.sqrt(noises.sum())))


def holm(p_values: Sequence[float]) -> list[float]:
    """Raised so that the chance of any false verdict among them stays within the error rate (Holm, 1979)."""
    order, adjusted = np.argsort(p_values), np.zeros(len(p_values))
    adjusted[order] = np.maximum.accumulate(np.array(p_values)[order] * np.arange(len(order), 0, -1)).clip(max=1)
    return list(adjusted.tolist())
