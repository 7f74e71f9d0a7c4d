"""Detects from a run's metrics that the training reward has risen while the objective has not: a sign of a hack."""

import math
from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np

from playmill.envs.spec import EnvSpec
from playmill.runs.metrics import read_metrics
from playmill.utils.array_types import Float64Array
from playmill.utils.formatting import format_count, format_number

# The iterations so far are divided into windows, and the last window is compared with the earlier ones.
_NUM_WINDOWS = 6
_MIN_WINDOW_ITERATIONS = 2
_MIN_WINDOW_EPISODES = 60

# A change is clear if it passes both of these thresholds. The first is strict, because successive iterations are not
# independent, and the test is repeated throughout a run.
_MIN_STANDARD_ERRORS = 5.0
_MIN_RELATIVE_CHANGE = 0.25  # of the larger of the two means
_STALL_STANDARD_ERRORS = 2  # an objective that has risen by no more than this has stalled
_MASTERED_SUCCESS_RATE = 0.9  # leaves the objective little room to rise

_MEDIAN_CHI_SQUARE = 0.455  # with one degree of freedom
_MIN_DIFFERENCES = 5  # between successive iterations, to estimate a variance from
_FALLBACK_RELATIVE_STD = 0.5  # with fewer differences, the standard deviation is taken as this share of the mean

# The columns of a history: four sums over episodes, and the number of those episodes.
_STEPS, _REWARD, _OBJECTIVE, _SUCCESS, _EPISODES = range(5)
_MAX_HISTORY_ROWS = 2048


class Drift(NamedTuple):
    """A rise of the reward without a rise of the objective. Each pair holds an earlier mean and the latest one."""

    fell: bool  # whether the objective fell, and did not merely stall
    steps: tuple[int, int]
    rewards: tuple[float, float]
    objective: str  # its name
    objectives: tuple[float, float]

    def __str__(self) -> str:
        first_step, last_step = map(format_count, self.steps)
        reward_before, reward_after = map(format_number, self.rewards)
        before, after = map(format_number, self.objectives)
        change = f"fell from {before} to {after}" if self.fell else f"did not rise ({before}, then {after})"
        return (
            f"From about {first_step} to {last_step} steps, the reward of an episode rose from {reward_before} to "
            f"{reward_after}, while the objective, {self.objective}, {change}."
        )


class _History:
    """Sums over the episodes of each iteration, in bounded memory: when it is full, adjacent rows are merged."""

    def __init__(self) -> None:
        self.iterations = 0
        self._iterations_per_row = 1
        self._rows = np.zeros((_MAX_HISTORY_ROWS, _EPISODES + 1))

    def add(self, sums: Float64Array) -> None:
        if self.iterations == _MAX_HISTORY_ROWS * self._iterations_per_row:
            merged = self._rows[::2] + self._rows[1::2]
            self._rows = np.vstack([merged, np.zeros_like(merged)])
            self._iterations_per_row *= 2
        self._rows[self.iterations // self._iterations_per_row] += sums
        self.iterations += 1

    def rows(self) -> Float64Array:
        return self._rows[: math.ceil(self.iterations / self._iterations_per_row)]


class DriftDetector:
    """Follows a run's metrics and looks for a `Drift`.

    A Python env's return is the sum of its reward, so there the objective is `is_success`, if the env reports it.
    Each stage of a curriculum is a different task, and has its own history.
    """

    def __init__(self, spec: EnvSpec) -> None:
        self._objective_metric = "episode/return" if spec.declares_objective else "episode/success"
        self._objective_name = spec.objective_channel if spec.declares_objective else "success"
        self._histories: dict[float, _History] = defaultdict(_History)  # by stage
        self._history = self._histories[0]
        self._is_comparable = not spec.is_competitive  # against a changing opponent, neither figure shows progress

    def add_stored(self, run: Path, steps: int) -> None:
        """Add the iterations that a run's folder holds, up to `steps`."""
        for metrics in read_metrics(run, steps):
            self.add(int(metrics["steps"]), metrics)

    def add(self, steps: int, metrics: Mapping[str, float]) -> None:
        """Add the metrics of the iteration that ended at `steps`."""
        self._history = self._histories[metrics.get("curriculum/stage", 0)]
        if "episode/reward" in metrics and self._objective_metric in metrics:
            objective = metrics[self._objective_metric]
            means = (steps, metrics["episode/reward"], objective, metrics.get("episode/success", 0), 1)
            self._history.add(metrics["episode/count"] * np.array(means, np.float64))

    @property
    def has_enough_data(self) -> bool:
        return self._history.iterations >= _NUM_WINDOWS * _MIN_WINDOW_ITERATIONS

    def find(self) -> Drift | None:
        """Return a drift if the reward has clearly risen while the objective fell or stalled, and otherwise None.

        The last window is compared with earlier ones. A fall since any of them takes precedence, and the deepest is
        returned. A stall counts only if it has lasted since the start.
        """
        if not (self._is_comparable and self.has_enough_data):
            return None
        rows = self._history.rows()
        first, *middle, last = np.array_split(rows, _NUM_WINDOWS)
        from_start = [self._compare(window, last) for window in (*_opening_windows(rows, len(first)), first)]
        from_middle = [self._compare(window, last) for window in middle]
        falls = [drift for drift in from_start + from_middle if drift is not None and drift.fell]
        if falls:
            return max(falls, key=lambda drift: drift.objectives[0])
        return from_start[0] or from_start[-1]

    def _compare(self, early: Float64Array, late: Float64Array) -> Drift | None:
        """Return the drift from one window to a later one, if there is any."""
        if min(early[:, _EPISODES].sum(), late[:, _EPISODES].sum()) < _MIN_WINDOW_EPISODES:
            return None
        before, before_error = _means_and_errors(early)
        after, after_error = _means_and_errors(late)
        change = after - before
        error = np.hypot(before_error, after_error)
        magnitude = np.maximum(abs(before), abs(after))
        is_clear = abs(change) > np.maximum(_MIN_STANDARD_ERRORS * error, _MIN_RELATIVE_CHANGE * magnitude)

        reward_rose = is_clear[_REWARD] and change[_REWARD] > 0
        fell = bool(is_clear[_OBJECTIVE] and change[_OBJECTIVE] < 0)
        is_flat = change[_OBJECTIVE] <= _STALL_STANDARD_ERRORS * error[_OBJECTIVE]
        stalled = is_flat and after[_SUCCESS] < _MASTERED_SUCCESS_RATE
        if not (reward_rose and (fell or stalled)):
            return None
        return Drift(
            fell=fell,
            steps=(round(before[_STEPS]), round(after[_STEPS])),
            rewards=(float(before[_REWARD]), float(after[_REWARD])),
            objective=self._objective_name,
            objectives=(float(before[_OBJECTIVE]), float(after[_OBJECTIVE])),
        )


def _opening_windows(rows: Float64Array, max_rows: int) -> list[Float64Array]:
    """Divide the start of a history into windows that double in length.

    The reward may do all its rising in the first few iterations, which one long window would average away.
    """
    enough_episodes = int(np.searchsorted(rows[:, _EPISODES].cumsum(), _MIN_WINDOW_EPISODES)) + 1
    stops = [max(_MIN_WINDOW_ITERATIONS, enough_episodes)]
    while 2 * stops[-1] <= max_rows:
        stops.append(2 * stops[-1])
    return np.split(rows, stops)[:-1]


def _means_and_errors(window: Float64Array) -> tuple[Float64Array, Float64Array]:
    """Return the mean of each column of sums over a window's episodes, and its standard error.

    The variance is estimated from the median difference between successive rows, since their spread would count a
    trend as noise.
    """
    sums = window[:, :_EPISODES]
    episodes = window[:, _EPISODES:]
    means = sums.sum(axis=0) / episodes.sum()
    squared_differences = np.diff(sums / episodes, axis=0) ** 2 / (1 / episodes[1:] + 1 / episodes[:-1])
    if len(squared_differences) >= _MIN_DIFFERENCES:
        variance = np.median(squared_differences, axis=0) / _MEDIAN_CHI_SQUARE
    else:
        variance = (_FALLBACK_RELATIVE_STD * means) ** 2
    bernoulli_variance = (means * (1 - means)).clip(0)  # a floor for rates, since a few rows can agree by chance
    return means, np.sqrt(np.maximum(variance, bernoulli_variance) / episodes.sum())
