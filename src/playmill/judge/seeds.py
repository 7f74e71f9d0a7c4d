"""Statistics over training seeds: one score for each run."""

import functools
import math
from collections.abc import Sequence

import numpy as np

from playmill.basics.aliases import Doubles
from playmill.judge.statistics import Estimate

ERROR_RATE = 0.05
FEWEST_SEEDS = 3  # with two a side, runs that either learn or do not would name a false winner one time in eight

_RESAMPLES = 2000


def interquartile_mean(scores: Doubles) -> Estimate:
    """The mean of the middle half, with a percentile bootstrap interval (Agarwal and others, 2021)."""
    cut = len(scores) // 4
    middle = slice(cut, len(scores) - cut)
    resampled = np.sort(np.random.default_rng(0).choice(scores, (_RESAMPLES, len(scores))))[:, middle].mean(axis=1)
    return _with_bounds(float(np.sort(scores)[middle].mean()), resampled, len(scores))


def improvement(better: Doubles, worse: Doubles) -> Estimate:
    """The chance that a run of the first kind beats one of the second, a tie counting half.

    The bootstrap alone would call a clean sweep by three seeds certain, so its interval is widened to the score
    interval that the Hanley-McNeil variance gives.
    """
    wins = (np.sign(better[:, None] - worse) + 1) / 2
    rows, columns = _resampled_shares(wins.shape)
    found = _with_bounds(float(wins.mean()), ((rows @ wins) * columns).sum(axis=1).clip(0, 1), min(wins.shape))
    chances = np.linspace(0, 1, 10_001)
    overlap = (sum(wins.shape) / 2 - 1) * ((1 - chances) / (2 - chances) + chances / (1 + chances))
    plausible = chances[(chances - found.mean) ** 2 <= 1.96**2 * chances * (1 - chances) * (1 + overlap) / wins.size]
    return Estimate(found.mean, float(plausible.min(initial=found.low)), float(plausible.max(initial=found.high)))


@functools.lru_cache(maxsize=4)
def _resampled_shares(sizes: tuple[int, ...]) -> list[Doubles]:
    """For each group, (resamples, seeds): how much of a resample each seed makes up."""
    rng = np.random.default_rng(0)
    return [rng.multinomial(size, np.full(size, 1 / size), _RESAMPLES) / size for size in sizes]


def _with_bounds(value: float, resampled: Doubles, seeds: int) -> Estimate:
    low, high = np.quantile(resampled, [0.025, 0.975]).tolist() if seeds > 1 else (-math.inf, math.inf)
    return Estimate(value, min(low, value), max(high, value))


def welch(first: Doubles, second: Doubles) -> tuple[Estimate, float]:
    """The difference of the means with its interval, and its two-sided p-value, by Welch's test (1947)."""
    from scipy.special import stdtr, stdtrit  # slow to import, so only here

    gap = float(first.mean() - second.mean())
    if min(len(first), len(second)) < 2:
        return Estimate(gap, -math.inf, math.inf), 1.0
    # Without this floor, two means of one constant could differ by their rounding, and with certainty.
    floor = (1e-9 * max(abs(first).max(), abs(second).max(), 1e-50)) ** 2
    noises = np.array([max(each.var(ddof=1), floor) / len(each) for each in (first, second)])
    freedom = 1 / ((noises / noises.sum()) ** 2 / [len(first) - 1, len(second) - 1]).sum()
    error = math.sqrt(noises.sum())
    margin = float(stdtrit(freedom, 1 - ERROR_RATE / 2)) * error
    return Estimate(gap, gap - margin, gap + margin), float(2 * stdtr(freedom, -abs(gap) / error))


def holm(p_values: Sequence[float]) -> list[float]:
    """Raised so that the chance of any false verdict among them stays within the error rate (Holm, 1979)."""
    order, adjusted = np.argsort(p_values), np.zeros(len(p_values))
    adjusted[order] = np.maximum.accumulate(np.array(p_values)[order] * np.arange(len(order), 0, -1)).clip(max=1)
    return list(adjusted.tolist())
