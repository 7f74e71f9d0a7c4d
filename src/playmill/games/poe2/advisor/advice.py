"""Advice on what to do next with a player's item."""

import dataclasses
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

from playmill.games.poe2.advisor.recommendation import AdviceSource, Ranker, Ranking
from playmill.games.poe2.advisor.solver_ranker import SolverRanker
from playmill.games.poe2.crafting.goal import meets_goal
from playmill.games.poe2.crafting.item import Item
from playmill.games.poe2.crafting.uses import REVEAL_NAME
from playmill.games.poe2.goals.explanation import ClauseExplanation, explain_goal
from playmill.games.poe2.items.copied_item import CopiedItem
from playmill.games.poe2.items.hidden_values import readings_for_goal
from playmill.games.poe2.reachability import why_unreachable
from playmill.games.poe2.solver.cost_distribution import CostSummary
from playmill.games.poe2.solver.item_levels import CheapestLevel
from playmill.games.poe2.solver.lookahead import RankedUse
from playmill.games.poe2.solver.problem import TooLargeError
from playmill.games.poe2.task import Task
from playmill.kit.text import format_number

AdviceStatus = Literal["craft", "start over", "finished", "corrupted", "hopeless", "unidentified", "ambiguous"]

_SAME_COST_TOLERANCE = 1e-4


@dataclass(frozen=True)
class Advice:
    """What to do next with one item, as `advise` returns it. Costs are in exalted orbs."""

    status: AdviceStatus
    """One of "craft", "start over", "finished", "corrupted", "hopeless", "unidentified" and "ambiguous"."""
    message: str
    """The advice in words."""
    ranked: list[RankedUse]
    """The crafting actions (each a currency with its omens) that were compared, best first."""
    cost: CostSummary | None
    """The `mean`, `median` and `p90` of the cost of finishing from here, or None if that is not known."""
    readings: list[tuple[str, "Advice"]]
    """If several sets of modifiers would give the item's text, a description of each set, with the advice for it."""
    about: str
    """A description of the task and the sources of its data."""
    left_out: str
    """The crafting methods that the solver does not plan with. They could only lower the cost."""
    item: CopiedItem
    """The item as it was read."""
    understood: list[ClauseExplanation]
    """Each `clause` of the goal, with its `meaning` and the modifiers that it `counts`."""
    source: AdviceSource | None
    """Whether the costs are "exact", "approximate" because the solver merged similar items, or "learned"."""
    accuracy: str
    """Sentences on how far the costs are proven."""
    interval: tuple[float, float] | None
    """The 95% confidence interval of a learned mean cost."""
    cheapest_item_level: CheapestLevel | None
    """The `item_level` at which new bases are cheapest to finish, and their `expected_cost` without their price."""

    def to_json(self) -> dict[str, Any]:
        """Return what `playmill poe2 advise --json` prints."""
        interval = dict(zip(("low", "high"), self.interval, strict=True)) if self.interval else {}
        return {
            **self._recommendation_to_json(),
            "cost": self.cost._asdict() | interval if self.cost else None,
            "readings": [{"reading": name, **advice._recommendation_to_json()} for name, advice in self.readings],
            "about": self.about,
            "left_out": self.left_out,
            "item": self.item.to_json(),
            "understood": [clause._asdict() for clause in self.understood],
            "source": self.source,
            "accuracy": self.accuracy,
            "cheapest_item_level": self.cheapest_item_level._asdict() if self.cheapest_item_level else None,
        }

    def _recommendation_to_json(self) -> dict[str, Any]:
        return {"status": self.status, "message": self.message, "ranked": [use._asdict() for use in self.ranked]}


@dataclass(frozen=True)
class _Recommendation:
    """The advice for one reading of an item."""

    status: AdviceStatus
    message: str
    ranking: Ranking | None = None

    @property
    def uses(self) -> list[RankedUse]:
        return self.ranking.uses if self.ranking else []


class Advisor:
    """Gives advice on items. `task` describes the new bases that starting over would buy.

    The solver gives it, unless the task is too large for that or `learn` is set.
    """

    def __init__(self, task: Task, also: Sequence[str], learn: bool) -> None:
        self._task = task
        self._also = also
        self._learn = learn
        self._ranker: Ranker | None = None  # it is made when it is first needed, which a finished item never does

    def advise(self, item: CopiedItem) -> Advice:
        """Return the advice for an item, and for each of its readings if it has several."""
        if not item.identified:
            message = "Identify the item with a Scroll of Wisdom, and copy it again."
            return self._make_advice(item, _Recommendation("unidentified", message))
        try:
            return self._advise_identified(item)
        except TooLargeError:
            self._learn = True
            self._ranker = None
            return self._advise_identified(item)

    def _advise_identified(self, item: CopiedItem) -> Advice:
        readings = readings_for_goal(item, self._task.goal)
        recommendations = [self._recommend(item.to_item(reading), item.sealed) for reading in readings]
        first = recommendations[0]
        is_unanimous = all(_say_the_same(first, other) for other in recommendations)
        advice = self._make_advice(item, first if is_unanimous else _merge_recommendations(item, recommendations))
        if is_unanimous and first.status == "finished":
            advice = dataclasses.replace(advice, cost=CostSummary(0.0, 0.0, 0.0))
        elif is_unanimous and first.ranking:
            advice = dataclasses.replace(advice, cost=first.ranking.cost(), interval=first.ranking.interval)
        if self._ranker is not None:
            advice = self._with_cheapest_level(advice, self._ranker.cheapest_level())
        if len(readings) == 1:
            return advice
        advice_by_reading = [
            (item.describe_reading(reading, readings), self._make_advice(item, recommendation))
            for reading, recommendation in zip(readings, recommendations, strict=True)
        ]
        return dataclasses.replace(advice, readings=advice_by_reading)

    def _get_ranker(self) -> Ranker:
        if self._ranker is None and self._learn:
            from playmill.games.poe2.learner import LearnerRanker  # it needs Numba, which is slow to import

            self._ranker = LearnerRanker(self._task)
        elif self._ranker is None:
            self._ranker = SolverRanker(self._task, self._also)
        return self._ranker

    def _make_advice(self, item: CopiedItem, recommendation: _Recommendation) -> Advice:
        ranker = self._ranker
        return Advice(
            status=recommendation.status,
            message=recommendation.message,
            ranked=recommendation.uses,
            cost=None,
            readings=[],
            about=self._task.about,
            left_out=ranker.left_out if ranker else "",
            item=item,
            understood=explain_goal(self._task.goal, self._task.catalog),
            source=ranker.source if ranker else None,
            accuracy=ranker.accuracy if ranker else "",
            interval=None,
            cheapest_item_level=None,
        )

    def _with_cheapest_level(self, advice: Advice, cheapest: CheapestLevel | None) -> Advice:
        """Add the cheapest level, and name it in the message if it is not that of the new bases."""
        message = advice.message
        if cheapest and cheapest.item_level != self._task.item_level and advice.ranked:
            total = self._task.base_price + cheapest.expected_cost
            verdict = "Better still" if total < advice.ranked[0].expected_cost else "For another one"
            message += f" {verdict}, buy a base of item level {cheapest.item_level}"
            message += f", which costs {format_number(total)} in all."
        return dataclasses.replace(advice, message=message, cheapest_item_level=cheapest)

    def _recommend(self, item: Item, sealed: str | None) -> _Recommendation:
        """Return the recommendation for an item whose modifiers are all known. `CopiedItem` explains `sealed`."""
        task = self._task
        if meets_goal(task.goal, item):
            return _Recommendation("finished", "The item is finished: it meets the goal.")
        if item.corrupted:
            message = f"The item is {sealed or 'corrupted'}, so nothing more can be used on it."
            return self._give_up("corrupted", message)
        reason = why_unreachable(dataclasses.replace(task, base=item.base, item_level=item.item_level), item)
        if reason:
            return self._give_up("hopeless", f"This item is hopeless. {reason}")

        ranking = self._get_ranker().rank(item)
        if ranking.uses and ranking.uses[0].use != (task.catalog.new_base,):
            return _Recommendation("craft", _instruction(ranking.uses[0]), ranking)
        if not ranking.can_finish:
            cause = "its fractured modifier is in the way" if item.fractured else "the priced items cannot repair it"
            return self._give_up("hopeless", f"This item is hopeless: {cause}.")
        if not ranking.uses:
            return self._give_up("hopeless", "This item is all but hopeless: no strategy is sure to finish it.")
        return _Recommendation("start over", "Start over: a new base costs less than going on with this item.", ranking)

    def _give_up(self, status: AdviceStatus, message: str) -> _Recommendation:
        """Return the recommendation for an item that cannot be finished: start over, if bases can be bought."""
        task = self._task
        if not task.can_start_over:
            return _Recommendation(status, message)
        message += f" Start over with a Normal {task.base.name} of item level {task.item_level}."
        return _Recommendation(status, message, self._get_ranker().rank_new_base())


def _instruction(best: RankedUse) -> str:
    """Return what to do, in words. A bone and a reveal need a choice among their offers."""
    currency, *omens = best.use
    if currency == REVEAL_NAME:
        message = f"Reveal the desecrated modifier first{''.join(f', with an {omen}' for omen in omens)}."
    else:
        message = f"Use {' + '.join(best.use)}."
    if best.estimated:
        message += (
            " Of the three offers, take the one that adds most to the goal, or else one that blocks no part of it."
        )
    return message


def _say_the_same(first: _Recommendation, second: _Recommendation) -> bool:
    """Return whether two recommendations have the same words, and the same best use at all but the same cost."""
    if (first.status, first.message) != (second.status, second.message):
        return False
    pairs = zip(first.uses[:1], second.uses[:1], strict=True)
    return all(math.isclose(a.expected_cost, b.expected_cost, rel_tol=_SAME_COST_TOLERANCE) for a, b in pairs)


def _merge_recommendations(item: CopiedItem, recommendations: list[_Recommendation]) -> _Recommendation:
    """Return the recommendation for an item whose readings get different advice.

    If all the readings have the same best use, the uses that all of them allow are ranked, each at its highest cost.
    """
    message = f"The text is ambiguous: it has {len(recommendations)} readings. {item.remedy_for_ambiguity}"
    rankings = [recommendation.uses for recommendation in recommendations]
    first = recommendations[0].ranking
    if first is None or not all(rankings) or len({ranking[0].use for ranking in rankings}) > 1:
        return _Recommendation("ambiguous", message)

    lookups = [{ranked.use: ranked for ranked in ranking} for ranking in rankings]
    worst_cases = [
        max((lookup[use] for lookup in lookups), key=_expected_cost)
        for use in lookups[0]
        if all(use in lookup for lookup in lookups)
    ]
    ranked = sorted(worst_cases, key=_expected_cost)
    message += f" In each, the best move is {' + '.join(ranked[0].use)}."
    return _Recommendation("ambiguous", message, dataclasses.replace(first, uses=ranked))


def _expected_cost(ranked: RankedUse) -> float:
    return ranked.expected_cost
