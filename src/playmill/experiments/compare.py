"""Compares groups of runs over their training seeds, and says which is better or that the seeds cannot tell."""

import itertools
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from playmill.errors import InputError
from playmill.evaluation.result import Evaluation
from playmill.evaluation.seed_statistics import (
    ERROR_RATE,
    MIN_SEEDS,
    UNLIMITED,
    Limits,
    difference_of_estimates,
    holm_adjust,
    interquartile_mean,
    mean_over_seeds,
    probability_of_improvement,
    welch_p_value,
)
from playmill.evaluation.statistics import Estimate
from playmill.experiments.collection import RunCollection
from playmill.experiments.metric import Metric, metric_mean
from playmill.experiments.stored_run import StoredRun
from playmill.utils.array_types import Float64Array

CANNOT_TELL = "cannot tell"
MAX_GROUPS = 100

_UNFINISHED_TOLERANCE = 0.01  # up to this fraction of unfinished episodes is taken not to bias a score


@dataclass(frozen=True)
class GroupScores:
    """The scores of one group of runs, which differ only in their seed.

    Attributes:
        name: The group's name.
        scores: Each run's mean of the metric under the greedy policy, by seed.
        mean: The mean of the scores.
        iqm: The interquartile mean of the scores.
        capped: The fraction of episodes that a step limit truncated, or 0 if truncation cannot improve the score.
        runs: Each run's folder, by seed.
        basis: The episodes behind each score, as in "1,000 episodes on 4 training levels".
        sampled: The mean score when the policies sample their actions, if that was evaluated for every run.
        random: The mean score of random play, if that was evaluated for every run.
    """

    name: str
    scores: dict[int, float]
    mean: Estimate
    iqm: Estimate
    capped: float = 0.0
    runs: dict[int, str] = field(default_factory=dict)
    basis: str = ""
    sampled: float | None = None
    random: float | None = None

    @classmethod
    def from_scores(cls, name: str, scores: Mapping[int, float], limits: Limits = UNLIMITED) -> "GroupScores":
        """Summarise scores that are given by seed."""
        values = _as_array(scores)
        return cls(name, dict(scores), mean_over_seeds(values, limits), interquartile_mean(values, limits))

    @classmethod
    def from_evaluations(
        cls, name: str, evaluations: Mapping[int, Evaluation], metric: Metric, runs: Mapping[int, str]
    ) -> "GroupScores":
        """Summarise the runs' final evaluations. Both `evaluations` and the folders in `runs` are given by seed."""
        scores = {seed: metric_mean(evaluation, metric.name) for seed, evaluation in evaluations.items()}
        return replace(
            cls.from_scores(name, scores, metric.limits),
            capped=float(np.mean([metric.unfinished_fraction(each) for each in evaluations.values()])),
            runs=dict(runs),
            basis=" or ".join(dict.fromkeys(each.basis for each in evaluations.values())),
            sampled=_baseline_score([each.sampled for each in evaluations.values()], metric),
            random=_baseline_score([each.random for each in evaluations.values()], metric),
        )

    def to_json(self) -> dict[str, Any]:
        return {
            **vars(self),
            "seeds": list(self.scores),
            "scores": list(self.scores.values()),
            "runs": list(self.runs.values()),
            "mean": self.mean.to_json(),
            "iqm": self.iqm.to_json(),
        }


@dataclass(frozen=True)
class PairComparison:
    """The comparison of two groups.

    Attributes:
        first: The name of one group.
        second: The name of the other.
        difference: The second group's mean minus the first's.
        improvement: The probability that a run of the second group is better than a run of the first.
        p_value: The p-value of Welch's t-test, with Holm's adjustment for the number of pairs.
        winner: The name of the better group, or None if the seeds cannot tell.
        reason: Why there is no winner. It is empty if there is one.
    """

    first: str
    second: str
    difference: Estimate
    improvement: Estimate
    p_value: float
    winner: str | None
    reason: str

    @property
    def verdict(self) -> str:
        """The outcome in words: "NAME is better" or "cannot tell"."""
        return CANNOT_TELL if self.winner is None else f"{self.winner} is better"

    def without_winner(self, reason: str) -> "PairComparison":
        return replace(self, winner=None, reason=reason)

    def to_json(self) -> dict[str, Any]:
        return {
            **vars(self),
            "difference": self.difference.to_json(),
            "improvement": self.improvement.to_json(),
            "verdict": self.verdict,
        }


@dataclass(frozen=True)
class Comparison:
    """The result of `playmill.compare`.

    Attributes:
        metric: The name of the metric that the runs were ranked by.
        lower_is_better: The direction of that metric.
        groups: The scores of each group of runs.
        pairs: The comparison of every two groups.
        differences: The settings in which the groups differ, each with its value in every group.
        notes: What was left out, and what else a reader of the scores must know.
    """

    metric: str
    lower_is_better: bool
    groups: list[GroupScores]
    pairs: list[PairComparison]
    differences: dict[str, list[Any]] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    @property
    def winner(self) -> str | None:
        """The name of the group that beats every other, or None."""
        winners = [pair.winner for pair in self.pairs if pair.winner is not None]
        for name in winners:
            if winners.count(name) == len(self.groups) - 1:
                return name
        return None

    @property
    def verdict(self) -> str:
        """The outcome in words: "NAME is better", "NAME is best" or "cannot tell"."""
        if self.winner is None:
            return CANNOT_TELL
        return f"{self.winner} is better" if len(self.groups) == 2 else f"{self.winner} is best"

    def to_json(self) -> dict[str, Any]:
        """Return what `playmill compare --json` prints."""
        return {
            **vars(self),
            "groups": [group.to_json() for group in self.groups],
            "pairs": [pair.to_json() for pair in self.pairs],
            "winner": self.winner,
            "verdict": self.verdict,
        }


def compare_runs(
    collection: RunCollection,
    evaluate: Callable[[StoredRun], Evaluation],
    metric: Metric,
    shared_settings: Iterable[str] = (),
) -> Comparison:
    """Score every run with `evaluate`, and compare every two groups.

    `shared_settings` names the game settings that `evaluate` sets to the same value for all runs. Groups whose games
    differ in any other setting get no winner, as their scores are for different tasks.
    """
    if len(collection.groups) > MAX_GROUPS:
        raise InputError(
            f"These runs form {len(collection.groups):,} groups with different settings. Name up to {MAX_GROUPS}."
        )
    notes = list(collection.notes)
    groups = []
    group_by_objective: dict[str, str] = {}
    for group in collection.groups:
        evaluations = {}
        for run in group.runs:
            evaluation = evaluate(run)
            if not math.isfinite(metric_mean(evaluation, metric.name)):
                raise InputError(f"{run.folder.path} has no value for {metric.name}. Compare by another --metric.")
            evaluations[run.config.seed] = evaluation
            group_by_objective[evaluation.objective] = group.name
        notes += evaluation_notes(group.name, list(evaluations.values()))
        folders = {run.config.seed: str(run.folder.path) for run in group.runs}
        groups.append(GroupScores.from_evaluations(group.name, evaluations, metric, folders))

    if metric.name == "return" and len(group_by_objective) > 1:
        objectives = "; ".join(f"{objective} in {name}" for objective, name in group_by_objective.items())
        raise InputError(
            f"The returns measure different objectives: {objectives}. "
            "Compare by another --metric, or give --game.NAME VALUE to evaluate all runs in one game."
        )

    pairs = compare_pairs(groups, metric.lower_is_better)
    run_pairs = itertools.combinations([group.runs[0] for group in collection.groups], 2)
    for index, (first, second) in enumerate(run_pairs):
        pair = pairs[index]
        differing = first.game_differences(second, ignore=shared_settings)
        if differing and first.spaces == second.spaces:
            flags = " ".join(f"--{name} VALUE" for name in differing)
            pairs[index] = pair.without_winner(
                f"Each was evaluated in a game with its own settings. To evaluate both in the same one, give {flags}."
            )
        elif differing:
            notes.append(
                f"{pair.first} and {pair.second} have different observations or actions, so each is evaluated in "
                f"its own game. Those differ in {', '.join(differing)}."
            )
    notes = list(dict.fromkeys(notes))
    return Comparison(metric.name, metric.lower_is_better, groups, pairs, collection.differences, notes)


def compare_pairs(groups: Sequence[GroupScores], lower_is_better: bool = False) -> list[PairComparison]:
    """Compare every two groups, in the order of `itertools.combinations`."""
    pairs = list(itertools.combinations(groups, 2))
    p_values = [welch_p_value(_as_array(second.scores), _as_array(first.scores)) for first, second in pairs]
    return [
        _compare_pair(first, second, p_value, lower_is_better)
        for (first, second), p_value in zip(pairs, holm_adjust(p_values), strict=True)
    ]


def _compare_pair(first: GroupScores, second: GroupScores, p_value: float, lower_is_better: bool) -> PairComparison:
    """Name the group with the better mean as the winner, unless there is a reason not to trust its lead."""
    sign = -1 if lower_is_better else 1
    difference = difference_of_estimates(second.mean, first.mean)
    improvement = probability_of_improvement(sign * _as_array(second.scores), sign * _as_array(first.scores))
    ahead, behind = (second, first) if sign * difference.mean > 0 else (first, second)
    pair = PairComparison(first.name, second.name, difference, improvement, p_value, winner=ahead.name, reason="")
    if min(len(first.scores), len(second.scores)) < MIN_SEEDS:
        return pair.without_winner(f"It takes at least {MIN_SEEDS} seeds of each. Train with --seeds 5.")
    if p_value >= ERROR_RATE:
        return pair.without_winner(
            "The difference is within the variation between seeds. More seeds can detect a smaller one."
        )
    if ahead.capped > behind.capped + _UNFINISHED_TOLERANCE:
        return pair.without_winner(
            f"{ahead.name} leaves more episodes unfinished, which makes its score look better. Compare by success."
        )
    return pair


def evaluation_notes(group_name: str, evaluations: Sequence[Evaluation]) -> list[str]:
    """Return what a reader must know about one group's scores: the game's notes, and whether sampling plays better."""
    notes = [note for evaluation in evaluations for note in evaluation.notes]
    if any(evaluation.sampled and evaluation.sampled.beats(evaluation) for evaluation in evaluations):
        notes.append(
            f"Runs of {group_name} play clearly better when they sample their actions, so the greedy scores understate "
            "what they learned. Training with --ent-decay 1 narrows the gap."
        )
    return notes


def _baseline_score(evaluations: Sequence[Evaluation | None], metric: Metric) -> float | None:
    """Return a baseline's mean score over the runs, or None if any score is missing or biased by truncation."""
    scores = []
    for evaluation in evaluations:
        if evaluation is None or metric.name not in evaluation.figures:
            return None
        if metric.unfinished_fraction(evaluation) > _UNFINISHED_TOLERANCE:
            return None
        scores.append(metric_mean(evaluation, metric.name))
    return float(np.mean(scores)) if np.isfinite(scores).all() else None


def _as_array(scores: Mapping[int, float]) -> Float64Array:
    return np.array(list(scores.values()), np.float64)
