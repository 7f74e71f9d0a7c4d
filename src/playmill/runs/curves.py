"""A run's metrics, averaged down to a few hundred points however long it ran."""

import math
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from playmill.runs.metrics import read_metrics
from playmill.utils.array_types import Float64Array

POINTS = 300

_MAX_NAMES = 500
_BY_EPISODE = ("episode/", "reward/", "metrics/")


@dataclass(frozen=True)
class Curves:
    """Each array has an entry for each point. A value is NaN, and its weight 0, where no round reported it."""

    values: dict[str, Float64Array]
    weights: dict[str, Float64Array]  # rounds, or episodes
    last_step: int

    @classmethod
    def read(cls, run: Path, most_steps: int) -> "Curves":
        """Points lie closer together at the start, where a long run does most of its learning."""
        sums, weights = (defaultdict[str, list[float]](lambda: [0.0] * (POINTS + 1)) for _ in range(2))
        steps = 0.0
        for metrics in read_metrics(run, most_steps):
            steps = metrics["steps"]
            point = int(POINTS * math.sqrt(steps / most_steps)) if steps > 0 else 0
            for name, value in metrics.items():
                if math.isfinite(value) and (name in sums or len(sums) < _MAX_NAMES):
                    weight = metrics["episode/count"] if name.startswith(_BY_EPISODE) else 1
                    sums[name][point] += weight * value
                    weights[name][point] += weight
        kept = np.flatnonzero(weights["steps"])
        counts = {name: np.array(each)[kept] for name, each in weights.items()}
        means = {name: np.array(sums[name])[kept] / np.where(each > 0, each, np.nan) for name, each in counts.items()}
        return cls(means, counts, int(steps) if steps > 0 else 0)

    def points(self, name: str, against: str = "steps") -> tuple[Float64Array, Float64Array]:
        if name not in self.values or against not in self.values:
            return np.zeros(0), np.zeros(0)
        known = np.isfinite(self.values[name] + self.values[against])
        return self.values[against][known], self.values[name][known]

    def weight(self, name: str, start: float = 0.0, end: float = 1.0) -> float:
        return float(self._within(name, start, end)[1].sum())

    def mean(self, name: str, start: float = 0.0, end: float = 1.0) -> float:
        """Over a stretch that is given in shares of the run. NaN if nothing was reported there."""
        values, weights = self._within(name, start, end)
        return float(np.average(values, weights=weights)) if len(values) else math.nan

    def tenths(self, name: str) -> Float64Array:
        return np.array([self.mean(name, tenth / 10, (tenth + 1) / 10) for tenth in range(10)])

    def _within(self, name: str, start: float, end: float) -> tuple[Float64Array, Float64Array]:
        if name not in self.values or not self.last_step:
            return np.zeros(0), np.zeros(0)
        shares = self.values["steps"] / self.last_step
        inside = (shares > start) & (shares <= end) & (self.weights[name] > 0)
        return self.values[name][inside], self.weights[name][inside]
