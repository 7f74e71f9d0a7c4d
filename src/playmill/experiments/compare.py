"""Whether some settings are better than others, judged over training seeds."""

import itertools
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from playmill.errors import InputError
from playmill.evaluation.evaluate import Evaluation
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
from playmill.experiments.collection import Collection, StoredRun
from playmill.experiments.metric import Metric, figure_of

CANNOT_TELL = "cannot tell"
MAX_GROUPS = 100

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
    """The share of the episodes that a step limit stopped, where that flatters the score."""
    runs: dict[int, str] = field(default_factory=dict)
    basis: str = ""
    """What each score rests on, as in "1,000 episodes on 4 training levels"."""
    sampled: float | None = None
    """The mean score when the policies sample their actions, if that was played for all runs."""
    random: float | None = None
    """And that of random play."""

    @classmethod
    def of(cls, name: str, scores: Mapping[int, float], limits: Limits = UNLIMITED, **more: Any) -> "Standing":
        values = np.array(list(scores.values()), np.float64)
        return cls(name, dict(scores), mean_over_seeds(values, limits), interquartile_mean(values, limits), **more)

    @classmethod
    def of_evaluations(
        cls, name: str, finals: Mapping[int, Evaluation], metric: Metric, runs: Mapping[int, str]
    ) -> "Standing":
        """`finals` and `runs` are by seed."""
        return cls.of(
            name,
            {seed: figure_of(final, metric.name) for seed, final in finals.items()},
            metric.limits,
            capped=float(np.mean([metric.unfinished_share(final) for final in finals.values()])),
            runs=dict(runs),
            basis=" or ".join(dict.fromkeys(final.basis for final in finals.values())),
            sampled=_mean_figure([final.sampled for final in finals.values()], metric),
            random=_mean_figure([final.random for final in finals.values()], metric),
        )

    def to_json(self) -> dict[str, Any]:
        estimates = {"mean": self.mean.to_json(), "iqm": self.iqm.to_json()}
        listed = {"seeds": list(self.scores), "scores": list(self.scores.values()), "runs": list(self.runs.values())}
        return {**vars(self), **listed, **estimates}


def _mean_figure(evaluations: Sequence[Evaluation | None], metric: Metric) -> float | None:
    """None unless each has the figure, and unfinished episodes flatter none."""
    figures = []
    for each in evaluations:
        if each is None or metric.name not in each.figures or metric.unfinished_share(each) > _CAPPED_SHARE:
            return None
        figures.append(figure_of(each, metric.name))
    return float(np.mean(figures)) if np.isfinite(figures).all() else None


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


def evaluation_notes(name: str, finals: Sequence[Evaluation]) -> list[str]:
    """What a reader of one group's scores must know."""
    notes = [note for final in finals for note in final.notes]
    if any(final.sampled and final.sampled.beats(final) for final in finals):
        notes.append(
            f"Runs of {name} play clearly better when they sample their actions, so the greedy scores understate "
            "what they learned. Training with --ent-decay 1 narrows the gap."
        )
    return notes


def compare_runs(
    collection: Collection, evaluate: Callable[[StoredRun], Evaluation], metric: Metric, fixed: Iterable[str] = ()
) -> Comparison:
    """`fixed` names the game's settings to which `evaluate` gives one value for all runs."""
    if len(collection.groups) > MAX_GROUPS:
        raise InputError(f"These runs have {len(collection.groups):,} different settings. Name up to {MAX_GROUPS}.")
    standings = []
    objectives = dict[str, str]()
    notes = list(collection.notes)
    for group in collection.groups:
        finals = {run.config.seed: evaluate(run) for run in group.runs}
        objectives |= {each.objective: group.name for each in finals.values()}
        notes += evaluation_notes(group.name, list(finals.values()))
        for run in group.runs:
            if not math.isfinite(figure_of(finals[run.config.seed], metric.name)):
                raise InputError(f"{run.folder.path} has no figure for {metric.name}. Compare by another --metric.")
        runs = {run.config.seed: str(run.folder.path) for run in group.runs}
        standings.append(Standing.of_evaluations(group.name, finals, metric, runs))
    if metric.name == "return" and len(objectives) > 1:
        raise InputError(
            f"The returns are of different things: {'; '.join(f'{k} in {v}' for k, v in objectives.items())}. "
            "Compare by another --metric, or give --game.NAME VALUE to play all in one game."
        )
    pairs = []
    run_pairs = itertools.combinations([group.runs[0] for group in collection.groups], 2)
    for verdict, (first, second) in zip(judge_pairs(standings, metric.lower_is_better), run_pairs, strict=True):
        differing = first.game_differences(second, fixed)
        if differing and first.spaces == second.spaces:
            flags = " ".join(f"--{name} VALUE" for name in differing)
            reason = f"Each was judged in a game with its own settings. To judge both in the same one, give {flags}."
            verdict = replace(verdict, winner=None, reason=reason)
        elif differing:
            notes.append(
                f"{verdict.first} and {verdict.second} have different observations or actions, so each is judged in "
                f"its own game. Those differ in {', '.join(differing)}."
            )
        pairs.append(verdict)
    notes = list(dict.fromkeys(notes))
    return Comparison(metric.name, metric.lower_is_better, standings, pairs, collection.differences, notes)


def judge_pairs(standings: Sequence[Standing], lower_is_better: bool = False) -> list[Verdict]:
    pairs = list(itertools.combinations(standings, 2))
    sign = -1 if lower_is_better else 1
    scores = [[np.array(list(each.scores.values()), np.float64) for each in pair] for pair in pairs]
    p_values = holm_adjust([welch_p_value(second, first) for first, second in scores])
    verdicts = []
    for pair, (first, second), p_value in zip(pairs, scores, p_values, strict=True):
        gap = difference_of_estimates(pair[1].mean, pair[0].mean)
        behind, ahead = pair if sign * gap.mean > 0 else pair[::-1]
        reason = ""
        if min(len(first), len(second)) < MIN_SEEDS:
            reason = f"It takes at least {MIN_SEEDS} seeds of each. Train with --seeds 5."
        elif p_value >= ERROR_RATE:
            reason = "The gap is within the luck of the seeds. More seeds can find a smaller one."
        elif ahead.capped > behind.capped + _CAPPED_SHARE:
            reason = f"{ahead.name} leaves more episodes unfinished, which flatters it. Compare by success."
        chance = probability_of_improvement(sign * second, sign * first)
        verdicts.append(
            Verdict(pair[0].name, pair[1].name, gap, chance, p_value, None if reason else ahead.name, reason)
        )
    return verdicts
