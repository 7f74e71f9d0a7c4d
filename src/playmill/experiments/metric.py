"""The figure by which runs are ranked: which way is better, and when unfinished episodes flatter it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

from playmill.errors import InputError, quote, suggest
from playmill.evaluation.evaluate import Evaluation
from playmill.evaluation.seed_statistics import UNLIMITED, Limits

_PER_SUCCESS = "_per_success"


@dataclass(frozen=True)
class Metric:
    name: str = "return"
    lower_is_better: bool = False

    @property
    def limits(self) -> Limits:
        return (0.0, 1.0) if self.name == "success" else UNLIMITED

    def unfinished_share(self, evaluation: Evaluation) -> float:
        """The share of the episodes that a step limit stopped, where that flatters: a stopped episode stops paying.

        For a metric, the game's own limit counts as well. An evaluation does not count the episodes that reached it,
        but they are no more than those that did not succeed, and no more than the mean length allows.
        """
        value = figure_of(evaluation, self.name)
        is_cost = value >= 0 if self.lower_is_better else value <= 0
        if not is_cost or self.name == "success" or self.name.endswith(_PER_SUCCESS):
            return 0.0
        capped = evaluation.capped / evaluation.episodes
        if self.name not in evaluation.metrics or evaluation.success is None:
            return capped
        return max(capped, min(1 - evaluation.success.mean, evaluation.length.mean / evaluation.max_steps))


def figure_of(evaluation: Evaluation, name: str) -> float:
    if name not in evaluation.figures:
        raise InputError(f"This game reports no {quote(name)}. {suggest(name, evaluation.figures)}")
    return evaluation.figures[name].mean


def asked_direction(lower_is_better: bool | None, higher_is_better: bool | None) -> bool | None:
    """Whether the user says that lower is better. None if they do not say."""
    if lower_is_better and higher_is_better:
        raise InputError("Give either --lower-is-better or --higher-is-better, and not both.")
    return False if higher_is_better else lower_is_better


def choose_metric(name: str, lower_is_better: bool | None, declared: Callable[[], Mapping[str, bool]]) -> Metric:
    """Its direction is the user's, or else the game's. `declared` may open the game, so it is called only at need."""
    if lower_is_better is not None:
        return Metric(name, lower_is_better)
    if name in ("return", "success"):
        return Metric(name)
    directions = declared()
    for known in (name, name.removesuffix(_PER_SUCCESS)):
        if known in directions:
            return Metric(name, directions[known])
    raise InputError(
        f"The game does not say whether more or less of {quote(name)} is better. "
        "Give --lower-is-better or --higher-is-better."
    )
