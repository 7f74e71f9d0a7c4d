"""A run's learning curves: its metrics, averaged down to a few hundred points however long it trained."""

import math
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from playmill.runs.metrics import read_metrics
from playmill.utils.array_types import Float64Array

MAX_POINTS = 300

_MAX_METRICS = 500
_EPISODE_PREFIXES = ("episode/", "reward/", "metrics/")  # of the metrics that are means over an iteration's episodes


@dataclass(frozen=True)
class Curves:
    """The curves of one run. Each point is a weighted mean over consecutive iterations.

    Attributes:
        values: Each metric's mean at each point, or NaN where no iteration reported it.
        weights: Each metric's weight at each point: the number of episodes for a mean over episodes, and otherwise the
            number of iterations.
        last_step: The step count of the last iteration that was read.
    """

    values: dict[str, Float64Array]
    weights: dict[str, Float64Array]
    last_step: int

    @classmethod
    def read(cls, run: Path, max_steps: int) -> "Curves":
        """Read the curves in a run folder, up to `max_steps`.

        The points are spaced by the square root of the steps, so they are denser at the start, where a long run does
        most of its learning.
        """
        sums: dict[str, list[float]] = defaultdict(_empty_bins)
        totals: dict[str, list[float]] = defaultdict(_empty_bins)
        steps = 0.0
        for metrics in read_metrics(run, max_steps):
            steps = metrics["steps"]
            point = int(MAX_POINTS * math.sqrt(steps / max_steps)) if steps > 0 else 0
            for name, value in metrics.items():
                if math.isfinite(value) and (name in sums or len(sums) < _MAX_METRICS):
                    weight = metrics["episode/count"] if name.startswith(_EPISODE_PREFIXES) else 1
                    sums[name][point] += weight * value
                    totals[name][point] += weight

        filled = np.flatnonzero(totals["steps"])
        weights = {name: np.array(bins)[filled] for name, bins in totals.items()}
        values = {
            name: np.array(sums[name])[filled] / np.where(weight > 0, weight, np.nan)
            for name, weight in weights.items()
        }
        return cls(values, weights, int(steps) if steps > 0 else 0)

    def points(self, name: str, against: str = "steps") -> tuple[Float64Array, Float64Array]:
        """Return the x and y values for plotting the metric `name` against another, without the missing points."""
        if name not in self.values or against not in self.values:
            return np.zeros(0), np.zeros(0)
        x = self.values[against]
        y = self.values[name]
        is_known = np.isfinite(x) & np.isfinite(y)
        return x[is_known], y[is_known]

    def weight(self, name: str, start: float = 0.0, end: float = 1.0) -> float:
        """Return how many episodes or iterations reported a metric between two fractions of the run."""
        _, weights = self._between(name, start, end)
        return float(weights.sum())

    def mean(self, name: str, start: float = 0.0, end: float = 1.0) -> float:
        """Return the mean of a metric between two fractions of the run, or NaN if it was not reported there."""
        values, weights = self._between(name, start, end)
        return float(np.average(values, weights=weights)) if len(values) else math.nan

    def tenths(self, name: str) -> Float64Array:
        """Return the mean of a metric in each tenth of the run."""
        return np.array([self.mean(name, tenth / 10, (tenth + 1) / 10) for tenth in range(10)])

    def _between(self, name: str, start: float, end: float) -> tuple[Float64Array, Float64Array]:
        """Return the values and weights of the points that have a metric, between two fractions of the run."""
        if name not in self.values or not self.last_step:
            return np.zeros(0), np.zeros(0)
        fractions = self.values["steps"] / self.last_step
        is_inside = (fractions > start) & (fractions <= end) & (self.weights[name] > 0)
        return self.values[name][is_inside], self.weights[name][is_inside]


def _empty_bins() -> list[float]:
    return [0.0] * (MAX_POINTS + 1)
