"""Advice on what to do next with a player's ring."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from playmill.games.poe2.crafting.catalog import NORMAL
from playmill.games.poe2.crafting.goal import meets_goal
from playmill.games.poe2.crafting.ring import Ring
from playmill.games.poe2.crafting.uses import NEW_BASE
from playmill.games.poe2.items.item import CopiedItem
from playmill.games.poe2.reachability import why_unreachable
from playmill.games.poe2.solver.cost_distribution import CostSummary, sample_costs, summarize_costs
from playmill.games.poe2.solver.mdp import NEW_BASE_STATE
from playmill.games.poe2.solver.policy_iteration import can_finish
from playmill.games.poe2.solver.problem import describe_left_out, make_problem, marked_modifiers
from playmill.games.poe2.solver.sides import NO_CLASS
from playmill.games.poe2.solver.solution import ExactSolution, RankedUse
from playmill.games.poe2.task import Task

AdviceStatus = Literal["craft", "start over", "finished", "corrupted", "hopeless", "unidentified", "ambiguous"]


@dataclass(frozen=True)
class Advice:
    """What to do next with one ring, as `advise` returns it. Costs are in exalted orbs."""

    status: AdviceStatus
    """One of "craft", "start over", "finished", "corrupted", "hopeless", "unidentified" and "ambiguous"."""
    message: str
    """The advice in words."""
    ranked: list[RankedUse]
    """Every allowed crafting action (a currency with its omens), best first."""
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

    def to_json(self) -> dict[str, Any]:
        """Return what `playmill poe2 advise --json` prints."""
        return {
            **self._recommendation_to_json(),
            "cost": self.cost._asdict() if self.cost else None,
            "readings": [{"reading": name, **advice._recommendation_to_json()} for name, advice in self.readings],
            "about": self.about,
            "left_out": self.left_out,
            "item": self.item.to_json(),
        }

    def _recommendation_to_json(self) -> dict[str, Any]:
        return {"status": self.status, "message": self.message, "ranked": [use._asdict() for use in self.ranked]}


@dataclass(frozen=True)
class _Recommendation:
    """The advice for one reading of an item. Two are equal if they say the same to the player."""

    status: AdviceStatus
    message: str
    ranked: list[RankedUse] = field(default_factory=list)
    # The solution that `ranked` came from and the ring's state in it, unless the ring is finished or given up.
    solution: ExactSolution | None = field(default=None, compare=False)
    state: int = field(default=NEW_BASE_STATE, compare=False)


class Advisor:
    """Gives advice on rings. `task` describes the new bases that starting over would buy."""

    def __init__(self, task: Task, also: Sequence[str]) -> None:
        self._task = task
        self._also = also
        self._new_bases = ExactSolution(make_problem(task, also))

    def advise(self, item: CopiedItem) -> Advice:
        """Return the advice for an item, and for each of its readings if it has several."""
        if not item.identified:
            message = "Identify the ring with a Scroll of Wisdom, and copy it again."
            return self._make_advice(item, _Recommendation("unidentified", message))

        readings = item.readings_with_fractures()
        recommendations = [
            self._recommend(item.to_ring(reading, self._task.catalog), item.sealed) for reading in readings
        ]
        first = recommendations[0]
        if all(recommendation == first for recommendation in recommendations):
            advice = self._make_advice(item, first, self._cost_to_finish(first))
        else:
            advice = self._make_advice(item, _merge_recommendations(item, recommendations))
        if len(readings) == 1:
            return advice
        advice_by_reading = [
            (item.describe_reading(reading), self._make_advice(item, recommendation))
            for reading, recommendation in zip(readings, recommendations, strict=True)
        ]
        return dataclasses.replace(advice, readings=advice_by_reading)

    def _make_advice(
        self, item: CopiedItem, recommendation: _Recommendation, cost: CostSummary | None = None
    ) -> Advice:
        return Advice(
            status=recommendation.status,
            message=recommendation.message,
            ranked=recommendation.ranked,
            cost=cost,
            readings=[],
            about=self._task.about,
            left_out=describe_left_out(self._new_bases.problem),
            item=item,
        )

    def _recommend(self, ring: Ring, sealed: str | None) -> _Recommendation:
        """Return the recommendation for a ring whose modifiers are all known. `CopiedItem` explains `sealed`."""
        if meets_goal(self._task.goal, ring.modifiers):
            return _Recommendation("finished", "The ring is finished: it meets the goal.")
        if ring.corrupted:
            message = f"The ring is {sealed or 'corrupted'}, so nothing more can be used on it."
            return self._give_up("corrupted", message)
        ring_task = dataclasses.replace(self._task, base=ring.base, item_level=ring.item_level)
        reason = why_unreachable(ring_task)
        if reason:
            return self._give_up("hopeless", f"This ring is hopeless. {reason}")

        solution = self._solution_for(ring, ring_task)
        modifiers = marked_modifiers(ring)
        state = solution.mdp.state_index(ring.rarity, modifiers)
        ranked = [] if solution.is_dead_end(state) else solution.rank_uses(state)
        if ranked and ranked[0].use != (NEW_BASE,):
            return _Recommendation("craft", f"Use {' + '.join(ranked[0].use)}.", ranked, solution, state)
        if not can_finish(solution.problem, ring.rarity, modifiers):
            cause = "its fractured modifier is in the way" if ring.fractured else "the priced items cannot repair it"
            return self._give_up("hopeless", f"This ring is hopeless: {cause}.")
        if not ranked:
            return self._give_up("hopeless", "This ring is all but hopeless: no strategy is sure to finish it.")
        message = "Start over: a new base costs less than going on with this ring."
        return _Recommendation("start over", message, ranked, solution, state)

    def _solution_for(self, ring: Ring, ring_task: Task) -> ExactSolution:
        """Return a solution that has a state for `ring`.

        The solution for new bases is reused unless the ring has different slots, a different item level, or a modifier
        that no new base could get. Such a ring gets its own `Problem`, in which starting over is a terminal action.
        """
        task = self._task
        is_like_new_base = ring.base.rare_slots == task.base.rare_slots and ring.item_level == task.item_level
        solution = self._new_bases if is_like_new_base else ExactSolution(make_problem(ring_task, self._also))
        sides = solution.mdp.blocks[ring.rarity].sides
        extras = tuple(
            marked for marked in marked_modifiers(ring) if sides[marked.modifier.side].class_index(marked) == NO_CLASS
        )
        if not extras and (is_like_new_base or not task.can_start_over):
            return solution
        problem = dataclasses.replace(
            solution.problem,
            extra_modifiers=extras,
            min_rarity=ring.rarity if extras else NORMAL,
            restart_cost=self._new_bases.new_base_cost() if task.can_start_over else None,
        )
        return ExactSolution(problem)

    def _give_up(self, status: AdviceStatus, message: str) -> _Recommendation:
        """Return the recommendation for a ring that cannot be finished: start over, if bases can be bought."""
        task = self._task
        if not task.can_start_over:
            return _Recommendation(status, message)
        price = task.prices[NEW_BASE]
        start_over = RankedUse((NEW_BASE,), price, expected_cost=price + self._new_bases.new_base_cost())
        message += f" Start over with a Normal {task.base.name} of item level {task.item_level}."
        return _Recommendation(status, message, [start_over])

    def _cost_to_finish(self, recommendation: _Recommendation) -> CostSummary | None:
        if recommendation.status == "finished":
            return CostSummary(0.0, 0.0, 0.0)
        if not recommendation.ranked:
            return None
        best = recommendation.ranked[0]
        if recommendation.solution is None:
            samples = best.price + sample_costs(self._new_bases, NEW_BASE_STATE)
        else:
            samples = sample_costs(recommendation.solution, recommendation.state, self._new_bases)
        return summarize_costs(best.expected_cost, samples)


def _merge_recommendations(item: CopiedItem, recommendations: list[_Recommendation]) -> _Recommendation:
    """Return the recommendation for an item whose readings get different advice.

    If all the readings have the same best use, the uses that all of them allow are ranked, each at its highest cost.
    """
    if len(item.readings) == 1:  # only the fracture is in doubt
        remedy = "Add ' (fractured)' to the line of the fractured modifier."
    else:
        remedy = "Copy the ring with Ctrl+Alt+C."
    message = f"The text is ambiguous: it has {len(recommendations)} readings. {remedy}"

    rankings = [recommendation.ranked for recommendation in recommendations]
    if not all(rankings) or len({ranking[0].use for ranking in rankings}) > 1:
        return _Recommendation("ambiguous", message)

    lookups = [{ranked.use: ranked for ranked in ranking} for ranking in rankings]
    worst_cases = [
        max((lookup[use] for lookup in lookups), key=_expected_cost)
        for use in lookups[0]
        if all(use in lookup for lookup in lookups)
    ]
    ranked = sorted(worst_cases, key=_expected_cost)
    return _Recommendation("ambiguous", f"{message} In each, the best move is {' + '.join(ranked[0].use)}.", ranked)


def _expected_cost(ranked: RankedUse) -> float:
    return ranked.expected_cost
