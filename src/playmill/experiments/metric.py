"""The metric by which runs and trials are ranked, and its direction."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

from playmill.errors import InputError, quote, suggest
from playmill.evaluation.result import Evaluation
from playmill.evaluation.seed_statistics import UNLIMITED, Limits

_PER_SUCCESS_SUFFIX = "_per_success"


@dataclass(frozen=True)
class Metric:
    """What to rank by: "return", "success", "length", or one of the game's own metrics."""

    name: str = "return"
    lower_is_better: bool = False

    @property
    def limits(self) -> Limits:
        """The lowest and the highest value that the metric can have."""
        return (0.0, 1.0) if self.name == "success" else UNLIMITED

    def unfinished_fraction(self, evaluation: Evaluation) -> float:
        """Return the fraction of episodes that a step limit truncated, or 0 if truncation cannot improve this metric.

        Truncation makes a cost look better, because a truncated episode stops adding to it.
        """
        mean = metric_mean(evaluation, self.name)
        is_cost = mean >= 0 if self.lower_is_better else mean <= 0
        if not is_cost or self.name == "success" or self.name.endswith(_PER_SUCCESS_SUFFIX):
            return 0.0
        capped = evaluation.capped / evaluation.episodes
        if self.name not in evaluation.metrics or evaluation.success is None:
            return capped
        # For a game's own metric, episodes that reached the game's own time limit are unfinished too. An evaluation
        # does not count them, so their fraction is bounded by the failure rate and by mean length / max_steps.
        at_time_limit = min(1 - evaluation.success.mean, evaluation.length.mean / evaluation.max_steps)
        return max(capped, at_time_limit)


def metric_mean(evaluation: Evaluation, name: str) -> float:
    """Return the mean of the named metric in an evaluation. Raise `InputError` if the game does not report it."""
    if name not in evaluation.figures:
        raise InputError(f"This game reports no {quote(name)}. {suggest(name, evaluation.figures)}")
    return evaluation.figures[name].mean


def requested_direction(lower_is_better: bool | None, higher_is_better: bool | None) -> bool | None:
    """Combine the user's two flags into whether lower is better, or None if they gave neither."""
    if lower_is_better and higher_is_better:
        raise InputError("Give either --lower-is-better or --higher-is-better, and not both.")
    return False if higher_is_better else lower_is_better


def choose_metric(name: str, lower_is_better: bool | None, game_directions: Callable[[], Mapping[str, bool]]) -> Metric:
    """Return the named metric, with the user's direction if there is one and otherwise the game's.

    `game_directions` returns whether lower is better for each of the game's metrics. It may have to build the game, so
    it is called only when needed.
    """
    if lower_is_better is not None:
        return Metric(name, lower_is_better)
    if name in ("return", "success"):
        return Metric(name)
    directions = game_directions()
    for declared in (name, name.removesuffix(_PER_SUCCESS_SUFFIX)):
        if declared in directions:
            return Metric(name, directions[declared])
    raise InputError(
        f"The game does not say whether more or less of {quote(name)} is better. "
        "Give --lower-is-better or --higher-is-better."
    )
