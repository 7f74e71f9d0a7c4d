"""Estimates with 95% intervals. `tests/evaluation/test_coverage.py` simulates how often each holds the truth."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

_UPPER_TAIL = 0.975
_MANY_SAMPLES = 100
_NORMAL_QUANTILE = 1.959963984540054

# A sample that lacks its rare large values shows too little spread and too little skew. So the shift for skew is about
# three times that of Johnson (1978), and the margin of n values is stretched by 1 + _SMALL_SAMPLE_STRETCH / n.
_SKEW_SHIFT = 4.5
_SMALL_SAMPLE_STRETCH = 4.0
_MIN_EQUAL_VALUES = 30  # fewer can well agree by chance


@dataclass(frozen=True)
class Estimate:
    """A mean and its 95% interval. The bounds are infinite where the sample says too little about the spread."""

    mean: float
    low: float
    high: float

    def exceeds(self, other: "Estimate") -> bool:
        """Whether this interval lies wholly above the other."""
        return self.low > other.high

    def within(self, lowest: float, highest: float) -> "Estimate":
        """With the interval cut to the values that are possible. A missing interval stays so."""
        if not math.isfinite(self.low):
            return self
        return Estimate(self.mean, min(max(self.low, lowest), self.mean), max(min(self.high, highest), self.mean))

    def to_json(self) -> dict[str, float | None]:
        return {name: value if math.isfinite(value) else None for name, value in vars(self).items()}

    @classmethod
    def from_json(cls, values: Mapping[str, Any]) -> "Estimate":
        missing = {"mean": math.nan, "low": -math.inf, "high": math.inf}
        return cls(*(stand_in if values[name] is None else float(values[name]) for name, stand_in in missing.items()))


def _student_quantile(samples: int) -> float:
    if samples >= _MANY_SAMPLES:  # Abramowitz and Stegun's 26.7.5, here right to ten digits
        z, share = _NORMAL_QUANTILE, 1 / (samples - 1)
        terms = [(z**2 + 1) / 4, (5 * z**4 + 16 * z**2 + 3) / 96, (3 * z**6 + 19 * z**4 + 17 * z**2 - 15) / 384]
        terms += [(79 * z**8 + 776 * z**6 + 1482 * z**4 - 1920 * z**2 - 945) / 92160]
        return z * (1 + sum(term * share**power for power, term in enumerate(terms, start=1)))
    from scipy.special import stdtrit  # slow to import, so only here

    return float(stdtrit(samples - 1, _UPPER_TAIL))


def _critical_value(samples: int) -> float:
    """How many standard errors an interval reaches to either side, before the shift for skew."""
    return _student_quantile(samples) * (1 + _SMALL_SAMPLE_STRETCH / samples)


def _skew_shift(deviations: NDArray[np.float64]) -> float:
    """How much further an interval reaches on the side of the long tail. It is negative for a tail to the left."""
    size = float(abs(deviations).max())
    if size == 0:
        return 0.0
    scaled = deviations / size  # or the cubes could overflow
    squares = scaled * scaled
    return _SKEW_SHIFT * size * float((squares * scaled).sum() / squares.sum()) / len(deviations)


def estimate_mean(values: NDArray[np.float64]) -> Estimate:
    """Student's t interval of independent values, widened for a small sample and towards a long tail."""
    if values.min() == values.max():
        value = float(values[0])
        if len(values) < _MIN_EQUAL_VALUES:
            return Estimate(value, -math.inf, math.inf)
        return Estimate(value, value, value)
    mean = float(values.mean())
    margin = _critical_value(len(values)) * float(values.std(ddof=1)) / math.sqrt(len(values))
    shift = _skew_shift(values - mean)
    return Estimate(mean, mean - margin + min(shift, 0), mean + margin + max(shift, 0))


def estimate_ratio(amounts: NDArray[np.float64], counts: NDArray[np.float64]) -> Estimate:
    """The total of `amounts` ÷ that of `counts`, by Fieller's method (1954), widened as `estimate_mean` is.

    Too few counts leave it unbounded.
    """
    amount = float(amounts.mean())
    count = float(counts.mean())
    if count == 0:
        return Estimate(math.nan, -math.inf, math.inf)
    ratio = amount / count
    if len(counts) < _MIN_EQUAL_VALUES and np.ptp(amounts - ratio * counts) == 0:
        return Estimate(ratio, -math.inf, math.inf)
    noise = np.cov(amounts, counts) * _critical_value(len(counts)) ** 2 / len(counts)
    square = float(count**2 - noise[1, 1])
    if square <= 0:
        return Estimate(ratio, -math.inf, math.inf)
    middle = float(amount * count - noise[0, 1])
    margin = math.sqrt(max(middle**2 - square * (amount**2 - noise[0, 0]), 0.0))
    shift = _skew_shift(amounts - ratio * counts) / count
    return Estimate(ratio, (middle - margin) / square + min(shift, 0), (middle + margin) / square + max(shift, 0))


def estimate_rate(successes: float, trials: int) -> Estimate:
    """Wilson's score interval, with a continuity correction unless all trials or none succeeded.

    Without the correction it holds some small rates only 84% of the time. If trials can succeed in part, it is wider
    than it need be.
    """
    if successes <= 0:
        return Estimate(0.0, 0.0, _wilson_bounds(0, trials)[1])
    if successes >= trials:
        return Estimate(1.0, _wilson_bounds(trials, trials)[0], 1.0)
    low = _wilson_bounds(max(successes - 0.5, 0), trials)[0]
    high = _wilson_bounds(min(successes + 0.5, trials), trials)[1]
    return Estimate(successes / trials, max(low, 0.0), min(high, 1.0))


def _wilson_bounds(successes: float, trials: int) -> tuple[float, float]:
    rate = successes / trials
    weight = _NORMAL_QUANTILE**2 / trials
    centre = (rate + weight / 2) / (1 + weight)
    margin = math.sqrt(weight * rate * (1 - rate) + weight**2 / 4) / (1 + weight)
    return centre - margin, centre + margin
