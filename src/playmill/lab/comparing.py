"""Whether some settings are better than others, judged over training seeds."""

import itertools
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from playmill.errors import InputError, quote, suggest
from playmill.judge.evaluation import Evaluation
from playmill.judge.seeds import ERROR_RATE, FEWEST_SEEDS, holm, improvement, interquartile_mean, welch
from playmill.judge.statistics import Estimate, estimate_mean
from playmill.lab.collection import Collection, StoredRun

CANNOT_TELL = "cannot tell"
MOST_GROUPS = 100

_CAPPED_SHARE = 0.01  # more than the other side, from which a cap counts as flattering


@dataclass(frozen=True)
class Standing:
    """One group of runs."""

    name: str
    scores: dict[int, float]
    """By seed."""
    mean: Estimate
    iqm: Estimate
    capped: float = 0.0
    """The share of the episodes that the step cap stopped, where that flatters the score."""
    runs: dict[int, str] = field(default_factory=dict)

    @classmethod
    def of(cls, name: str, scores: Mapping[int, float], **more: Any) -> "Standing":
        values = np.array(list(scores.values()), np.float64)
        return cls(name, dict(scores), estimate_mean(values), interquartile_mean(values), **more)

    def to_json(self) -> dict[str, Any]:
        estimates = {"mean": self.mean.to_json(), "iqm": self.iqm.to_json(), "capped": self.capped}
        listed = {"seeds": list(self.scores), "scores": list(self.scores.values()), "runs": list(self.runs.values())}
        return {"name": self.name, **listed, **estimates}


@dataclass(frozen=True)
class Verdict:
    first: str
    second: str
    difference: Estimate
    """The second's mean less the first's."""
    improvement: Estimate
    """The chance that a run of the second is better than one of the first."""
    p_value: float
    """Of Welch's test, raised for the number of pairs."""
    winner: str | None
    reason: str
    """Why there is none."""

    @property
    def verdict(self) -> str:
        return CANNOT_TELL if self.winner is None else f"{self.winner} is better"

    def to_json(self) -> dict[str, Any]:
        estimates = {"difference": self.difference.to_json(), "improvement": self.improvement.to_json()}
        return {**vars(self), **estimates, "verdict": self.verdict}


@dataclass(frozen=True)
class Comparison:
    metric: str
    lower_is_better: bool
    groups: list[Standing]
    pairs: list[Verdict]
    differences: dict[str, list[Any]] = field(default_factory=dict)
    """The settings in which the groups differ, with each one's value."""
    notes: list[str] = field(default_factory=list)

    @property
    def winner(self) -> str | None:
        """The group that beats every other."""
        winners = [pair.winner for pair in self.pairs]
        return next(
            (name for name in winners if name is not None and winners.count(name) == len(self.groups) - 1), None
        )

    @property
    def verdict(self) -> str:
        return (
            CANNOT_TELL if self.winner is None else f"{self.winner} is {'better' if len(self.groups) == 2 else 'best'}"
        )

    def to_json(self) -> dict[str, Any]:
        parts = {"groups": [each.to_json() for each in self.groups], "pairs": [each.to_json() for each in self.pairs]}
        return {**vars(self), **parts, "winner": self.winner, "verdict": self.verdict}


def figure_of(evaluation: Evaluation, metric: str) -> float:
    if metric not in evaluation.figures:
        raise InputError(f"This game reports no {quote(metric)}. {suggest(metric, evaluation.figures)}")
    return evaluation.figures[metric].mean


def cap_flatters(evaluation: Evaluation, metric: str, lower_is_better: bool) -> bool:
    """An episode that is stopped also stops running up its cost."""
    value = figure_of(evaluation, metric)
    return metric != "success" and (value >= 0 if lower_is_better else value <= 0)


def compare_runs(
    collection: Collection, evaluate: Callable[[StoredRun], Evaluation], metric: str, lower_is_better: bool
) -> Comparison:
    if len(collection.groups) > MOST_GROUPS:
        raise InputError(f"These runs have {len(collection.groups):,} different settings. Name up to {MOST_GROUPS}.")
    standings, objectives = [], dict[str, str]()
    for group in collection.groups:
        finals = {run.config.seed: evaluate(run) for run in group.runs}
        objectives |= {each.objective: group.name for each in finals.values()}
        scores = {seed: figure_of(each, metric) for seed, each in finals.items()}
        for run in group.runs:
            if not math.isfinite(scores[run.config.seed]):
                raise InputError(f"{run.folder.path} has no figure for {metric}. Compare by another --metric.")
        capped = [each.capped / each.episodes * cap_flatters(each, metric, lower_is_better) for each in finals.values()]
        runs = {run.config.seed: str(run.folder.path) for run in group.runs}
        standings.append(Standing.of(group.name, scores, capped=float(np.mean(capped)), runs=runs))
    if metric == "return" and len(objectives) > 1:
        raise InputError(
            f"The returns are of different things: {'; '.join(f'{k} in {v}' for k, v in objectives.items())}. "
            "Compare by another --metric, or give --game.NAME VALUE to play all in one game."
        )
    pairs = judge_pairs(standings, lower_is_better)
    return Comparison(metric, lower_is_better, standings, pairs, collection.differences, list(collection.notes))


def judge_pairs(standings: Sequence[Standing], lower_is_better: bool = False) -> list[Verdict]:
    """The verdicts come from Welch's test: over a few seeds, bootstrap intervals are too narrow to decide by."""
    pairs, sign = list(itertools.combinations(standings, 2)), -1 if lower_is_better else 1
    scores = [[np.array(list(each.scores.values()), np.float64) for each in pair] for pair in pairs]
    tests = [welch(second, first) for first, second in scores]
    verdicts = []
    for pair, (first, second), (gap, _), p_value in zip(pairs, scores, tests, holm([p for _, p in tests]), strict=True):
        behind, ahead = pair if sign * gap.mean > 0 else pair[::-1]
        reason = ""
        if min(len(first), len(second)) < FEWEST_SEEDS:
            reason = f"It takes at least {FEWEST_SEEDS} seeds of each. Train with --seeds 5."
        elif p_value >= ERROR_RATE:
            reason = "The gap is within the luck of the seeds. More seeds can find a smaller one."
        elif ahead.capped > behind.capped + _CAPPED_SHARE:
            reason = f"{ahead.name} leaves more episodes unfinished, which flatters it. Compare by success."
        chance = improvement(sign * second, sign * first)
        verdicts.append(
            Verdict(pair[0].name, pair[1].name, gap, chance, p_value, None if reason else ahead.name, reason)
        )
    return verdicts
