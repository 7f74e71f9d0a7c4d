"""Whether the training reward has risen while the objective has not, judged by a run's metrics."""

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

_STRETCHES = 6  # into which the rounds so far are cut
_MIN_ROUNDS, _MIN_EPISODES = 2, 60  # in a stretch
_SURE = 5.0  # standard errors; successive rounds are not independent, and the test is made again and again
_LARGE = 0.25  # of the larger of two means
_MASTERED = 0.9  # a success rate that leaves little room to rise
_MAX_ROWS = 2048
_MEDIAN_CHI_SQUARE = 0.455  # with one degree of freedom
_MIN_CHANGES, _CRUDE_SPREAD = 5, 0.5  # with fewer, an episode's deviation is taken as this share of the mean


class Drift(NamedTuple):
    fell: bool  # or else the objective only stood still
    steps: tuple[int, int]
    rewards: tuple[float, float]
    objective: str
    objectives: tuple[float, float]

    def __str__(self) -> str:
        (first, last), (low, high) = map(format_count, self.steps), map(format_number, self.rewards)
        before, after = map(format_number, self.objectives)
        course = f"fell from {before} to {after}" if self.fell else f"did not rise ({before}, then {after})"
        return (
            f"From about {first} to {last} steps, the reward of an episode rose from {low} to {high}, "
            f"while the objective, {self.objective}, {course}."
        )


class _Rounds:
    """Sums over equal runs of rounds. The runs double in length, so that a long training takes no more memory."""

    def __init__(self) -> None:
        self.count, self._length = 0, 1
        self._rows = np.zeros((_MAX_ROWS, 5))  # episodes; then steps, reward, objective and success, each × episodes

    def add(self, sums: Float64Array) -> None:
        if self.count == _MAX_ROWS * self._length:
            halved = self._rows[::2] + self._rows[1::2]
            self._rows, self._length = np.vstack([halved, np.zeros_like(halved)]), 2 * self._length
        self._rows[self.count // self._length] += sums
        self.count += 1

    def rows(self) -> Float64Array:
        return self._rows[: math.ceil(self.count / self._length)]


class DriftWatch:
    """A Python env's return is its reward, so there the objective is `is_success`, if the env reports it."""

    def __init__(self, game: EnvSpec) -> None:
        self._metric = "episode/return" if game.declares_objective else "episode/success"
        self._objective = game.objective_channel if game.declares_objective else "success"
        self._by_stage: dict[float, _Rounds] = defaultdict(_Rounds)
        self._rounds = self._by_stage[0]

    def catch_up(self, run: Path, steps: int) -> None:
        """Add the rounds that a run's folder holds."""
        for metrics in read_metrics(run, steps):
            self.add(int(metrics["steps"]), metrics)

    def add(self, steps: int, metrics: Mapping[str, float]) -> None:
        self._rounds = self._by_stage[metrics.get("curriculum/stage", 0)]  # each is another task
        if "episode/reward" in metrics and self._metric in metrics:
            means = (1, steps, metrics["episode/reward"], metrics[self._metric], metrics.get("episode/success", 0))
            self._rounds.add(metrics["episode/count"] * np.array(means, np.float64))

    @property
    def has_enough(self) -> bool:
        return self._rounds.count >= _STRETCHES * _MIN_ROUNDS

    def find(self) -> Drift | None:
        """Compares the latest stretch with each earlier one, and prefers a fall to a standstill."""
        if not self.has_enough:
            return None
        rounds = self._rounds.rows()
        stretches = np.array_split(rounds, _STRETCHES)
        # The start of a run may hold its whole rise, so the first stretch is also cut into ones that double in length.
        opening = max(_MIN_ROUNDS, int(np.searchsorted(rounds[:, 0].cumsum(), _MIN_EPISODES)) + 1)
        cuts = [opening << doublings for doublings in range((len(stretches[0]) // opening).bit_length())] or [opening]
        early = [*np.split(rounds, cuts)[:-1], stretches[0]]
        drifts = [self._compare(each, stretches[-1]) for each in (*early, *stretches[1:-1])]
        falls = [drift for drift in drifts if drift and drift.fell]
        return max(falls, key=lambda drift: drift.objectives[0]) if falls else drifts[0] or drifts[len(early) - 1]

    def _compare(self, early: Float64Array, late: Float64Array) -> Drift | None:
        if min(early[:, 0].sum(), late[:, 0].sum()) < _MIN_EPISODES:
            return None
        (before, before_noise), (after, after_noise) = _means(early), _means(late)
        change, noise = after - before, np.hypot(before_noise, after_noise)
        is_clear = abs(change) > np.maximum(_SURE * noise, _LARGE * np.maximum(abs(before), abs(after)))
        fell = bool(is_clear[2] and change[2] < 0)
        stood_still = change[2] <= 2 * noise[2] and after[3] < _MASTERED
        if not (is_clear[1] and change[1] > 0 and (fell or stood_still)):
            return None
        steps, rewards, objectives, _ = zip(before.tolist(), after.tolist(), strict=True)
        return Drift(fell, (round(steps[0]), round(steps[1])), rewards, self._objective, objectives)


def _means(rounds: Float64Array) -> tuple[Float64Array, Float64Array]:
    """Over episodes, with their standard errors.

    The noise is taken from the median change between neighbouring rounds: their spread would take a trend for noise.
    """
    episodes, sums = rounds[:, :1], rounds[:, 1:]
    means = sums.sum(axis=0) / episodes.sum()
    changes = np.diff(sums / episodes, axis=0) ** 2 / (1 / episodes[1:] + 1 / episodes[:-1])
    variance = (
        np.median(changes, axis=0) / _MEDIAN_CHI_SQUARE
        if len(changes) >= _MIN_CHANGES
        else (_CRUDE_SPREAD * means) ** 2
    )
    of_a_rate = (means * (1 - means)).clip(0)  # a few rounds can agree by chance
    return means, np.sqrt(np.maximum(variance, of_a_rate) / episodes.sum())
