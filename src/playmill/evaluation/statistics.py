"""Estimates of means, ratios and rates, with 95% confidence intervals.

`tests/evaluation/test_coverage.py` simulates how often each interval contains the true value.

Every training run ends with these estimates, so the usual case avoids SciPy: importing `scipy.special` takes 0.14 s
and `scipy.stats` about 1 s, whereas training CartPole takes 1.3 s from start to end.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from statistics import NormalDist
from typing import Any

import numpy as np
from numpy.typing import NDArray

_UPPER_PROBABILITY = 0.975  # a two-sided 95% interval leaves 2.5% in each tail
_NORMAL_QUANTILE = NormalDist().inv_cdf(_UPPER_PROBABILITY)

# From this size on, the normal quantile is within 1.3% of Student's, and the widening below more than covers the gap.
_MIN_LARGE_SAMPLE = 100

# Returns often have rare large values, and a sample that misses them shows too little spread and too little skew. So
# the margin for n values is multiplied by 1 + _SMALL_SAMPLE_WIDENING / n, and the correction for skew is about three
# times that of Johnson's modified t interval (1978).
_SMALL_SAMPLE_WIDENING = 4.0
_SKEW_FACTOR = 4.5

# Fewer values can all be equal by chance, so their equality does not show that the variance is zero.
_MIN_EQUAL_VALUES = 30


@dataclass(frozen=True)
class Estimate:
    """A mean with its 95% confidence interval.

    Attributes:
        mean: The point estimate.
        low: The lower bound, or -inf if the sample is too small for an interval.
        high: The upper bound, or inf if the sample is too small for an interval.
    """

    mean: float
    low: float
    high: float

    def exceeds(self, other: "Estimate") -> bool:
        """Return whether this interval lies entirely above the interval of `other`."""
        return self.low > other.high

    def within(self, lowest: float, highest: float) -> "Estimate":
        """Return this estimate with its interval clipped to the possible values. An unbounded interval stays so."""
        if not math.isfinite(self.low):
            return self
        low = min(max(self.low, lowest), self.mean)
        high = max(min(self.high, highest), self.mean)
        return Estimate(self.mean, low, high)

    def to_json(self) -> dict[str, float | None]:
        """Return the three numbers by name, with None for any that is not finite."""
        return {name: value if math.isfinite(value) else None for name, value in vars(self).items()}

    @classmethod
    def from_json(cls, values: Mapping[str, Any]) -> "Estimate":
        """Read an estimate that `to_json` wrote."""
        return cls(
            mean=math.nan if values["mean"] is None else float(values["mean"]),
            low=-math.inf if values["low"] is None else float(values["low"]),
            high=math.inf if values["high"] is None else float(values["high"]),
        )


def without_interval(mean: float) -> Estimate:
    """Return an estimate whose interval is unbounded, for a sample that says too little about the spread."""
    return Estimate(mean, -math.inf, math.inf)


def estimate_mean(values: NDArray[np.float64]) -> Estimate:
    """Estimate the mean of independent values.

    The interval is Student's, mean ± t · s / √n, widened for a small sample and extended towards a long tail.
    """
    size = len(values)
    if values.min() == values.max():
        value = float(values[0])
        return Estimate(value, value, value) if size >= _MIN_EQUAL_VALUES else without_interval(value)
    mean = float(values.mean())
    margin = critical_value(size) * float(values.std(ddof=1)) / math.sqrt(size)
    skew = _skew_correction(values - mean)
    return Estimate(mean, mean - margin + min(skew, 0), mean + margin + max(skew, 0))


def estimate_ratio(numerators: NDArray[np.float64], denominators: NDArray[np.float64]) -> Estimate:
    """Estimate the ratio of the means of paired values, such as the cost per success.

    The interval is Fieller's (1954), widened like that of `estimate_mean`. For the means x and y, it holds each r with
    (x − r y)² ≤ t² Var(x − r y). It is unbounded unless y clearly differs from zero.
    """
    size = len(denominators)
    x = float(numerators.mean())
    y = float(denominators.mean())
    if y == 0:
        return without_interval(math.nan)
    ratio = x / y
    residuals = numerators - ratio * denominators
    if size < _MIN_EQUAL_VALUES and np.ptp(residuals) == 0:
        return without_interval(ratio)

    # The bounds are the roots of a r² − 2 b r + c.
    scaled_covariance = np.cov(numerators, denominators) * critical_value(size) ** 2 / size
    a = float(y**2 - scaled_covariance[1, 1])
    b = float(x * y - scaled_covariance[0, 1])
    c = float(x**2 - scaled_covariance[0, 0])
    if a <= 0:
        return without_interval(ratio)
    root = math.sqrt(max(b**2 - a * c, 0.0))
    skew = _skew_correction(residuals) / y
    return Estimate(ratio, (b - root) / a + min(skew, 0), (b + root) / a + max(skew, 0))


def estimate_rate(successes: float, trials: int) -> Estimate:
    """Estimate a success rate with Wilson's score interval.

    A continuity correction is applied unless all trials or none succeeded. Without it, the interval would contain some
    small rates only 84% of the time. Unlike in `scipy.stats.binomtest`, `successes` may be fractional, as when a trial
    is a level that was won in only some of its episodes. The interval is then wider than necessary.
    """
    if successes <= 0:
        return Estimate(0.0, 0.0, _wilson_interval(0, trials)[1])
    if successes >= trials:
        return Estimate(1.0, _wilson_interval(trials, trials)[0], 1.0)
    low, _ = _wilson_interval(max(successes - 0.5, 0), trials)
    _, high = _wilson_interval(min(successes + 0.5, trials), trials)
    return Estimate(successes / trials, max(low, 0.0), min(high, 1.0))


def _wilson_interval(successes: float, trials: int) -> tuple[float, float]:
    """Return (p + w / 2 ± √(w p (1 − p) + w² / 4)) / (1 + w), for the observed rate p and w = z² / trials."""
    rate = successes / trials
    weight = _NORMAL_QUANTILE**2 / trials
    centre = (rate + weight / 2) / (1 + weight)
    margin = math.sqrt(weight * rate * (1 - rate) + weight**2 / 4) / (1 + weight)
    return centre - margin, centre + margin


def critical_value(size: int) -> float:
    """Return how many standard errors the interval for `size` values extends to each side of their mean."""
    if size >= _MIN_LARGE_SAMPLE:
        quantile = _NORMAL_QUANTILE
    else:
        from scipy.special import stdtrit  # the quantile function of Student's t distribution

        quantile = float(stdtrit(size - 1, _UPPER_PROBABILITY))
    return quantile * (1 + _SMALL_SAMPLE_WIDENING / size)


def _skew_correction(deviations: NDArray[np.float64]) -> float:
    """Return how far to extend an interval towards the long tail, which is negative for a tail on the left.

    For the n deviations d from the mean, that is _SKEW_FACTOR · Σd³ / (n Σd²).
    """
    scale = float(abs(deviations).max())
    if scale == 0:
        return 0.0
    scaled = deviations / scale  # keeps the cubes from overflowing
    squares = scaled * scaled
    return _SKEW_FACTOR * scale * float((squares * scaled).sum() / squares.sum()) / len(deviations)
