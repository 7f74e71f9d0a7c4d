"""Estimates with 95% intervals."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

_UPPER_TAIL = 0.975
_MANY_SAMPLES = 250
_NORMAL_QUANTILE = 1.959963984540054


@dataclass(frozen=True)
class Estimate:
    """A mean and its 95% interval. One episode says nothing about the spread, so its bounds are infinite."""

    mean: float
    low: float
    high: float

    def to_json(self) -> dict[str, float | None]:
        return {name: value if math.isfinite(value) else None for name, value in vars(self).items()}

    @classmethod
    def from_json(cls, values: Mapping[str, Any]) -> "Estimate":
        missing = {"mean": math.nan, "low": -math.inf, "high": math.inf}
        return cls(*(stand_in if values[name] is None else float(values[name]) for name, stand_in in missing.items()))


def _student_quantile(samples: int) -> float:
    if samples >= _MANY_SAMPLES:  # Abramowitz and Stegun's 26.7.5, here right to twelve digits
        z, share = _NORMAL_QUANTILE, 1 / (samples - 1)
        terms = [(z**2 + 1) / 4, (5 * z**4 + 16 * z**2 + 3) / 96, (3 * z**6 + 19 * z**4 + 17 * z**2 - 15) / 384]
        terms += [(79 * z**8 + 776 * z**6 + 1482 * z**4 - 1920 * z**2 - 945) / 92160]
        return z * (1 + sum(term * share**power for power, term in enumerate(terms, start=1)))
    from scipy.special import stdtrit  # slow to import, so only here

    return float(stdtrit(samples - 1, _UPPER_TAIL))


def estimate_mean(values: NDArray[np.float64]) -> Estimate:
    """Student's t interval."""
    mean = float(values.mean())
    if len(values) < 2:
        return Estimate(mean, -math.inf, math.inf)
    margin = float(_student_quantile(len(values)) * values.std(ddof=1) / math.sqrt(len(values)))
    return Estimate(mean, mean - margin, mean + margin)


def estimate_ratio(amounts: NDArray[np.float64], counts: NDArray[np.float64]) -> Estimate:
    """Of the total of `amounts` ÷ that of `counts`, by Fieller's method (1954). Too few counts leave it unbounded."""
    amount, count = float(amounts.mean()), float(counts.mean())
    if count == 0 or len(counts) < 2:
        return Estimate(amount / count if count else math.nan, -math.inf, math.inf)
    (amount_noise, shared_noise), (_, count_noise) = (
        np.cov(amounts, counts) * _student_quantile(len(counts)) ** 2 / len(counts)
    )
    square, middle = float(count**2 - count_noise), float(amount * count - shared_noise)
    if square <= 0:
        return Estimate(amount / count, -math.inf, math.inf)
    margin = math.sqrt(max(middle**2 - square * (amount**2 - amount_noise), 0.0))
    return Estimate(amount / count, (middle - margin) / square, (middle + margin) / square)


def estimate_rate(successes: float, trials: int) -> Estimate:
    """Wilson's score interval, which stays honest at rates near 0 and 1.

    If trials can succeed in part, it is wider than it need be.
    """
    rate, pull = successes / trials, _NORMAL_QUANTILE**2 / trials
    centre = (rate + pull / 2) / (1 + pull)
    margin = math.sqrt(pull * rate * (1 - rate) + pull**2 / 4) / (1 + pull)
    return Estimate(rate, centre - margin if successes else 0.0, centre + margin if successes < trials else 1.0)
