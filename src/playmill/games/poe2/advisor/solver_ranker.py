"""Ranks the uses for a player's item with the solver."""

import dataclasses
from collections.abc import Sequence

from playmill.games.poe2.advisor.recommendation import AdviceSource, Ranking
from playmill.games.poe2.crafting.item import Item
from playmill.games.poe2.crafting.modifier import UNREVEALED
from playmill.games.poe2.crafting.uses import START_OVER
from playmill.games.poe2.solver.cost_distribution import CostSummary, summarize_costs
from playmill.games.poe2.solver.item_levels import CheapestLevel, find_cheapest_level
from playmill.games.poe2.solver.lookahead import Lookahead, RankedUse
from playmill.games.poe2.solver.lumping import NO_CLASS, Lumping
from playmill.games.poe2.solver.planning import Plan, make_plan, usual_problem
from playmill.games.poe2.solver.problem import marked_modifiers
from playmill.games.poe2.solver.solution import Solution
from playmill.games.poe2.task import Task


class SolverRanker:
    """`task` describes the new bases that starting over would buy. It raises `TooLargeError` if it cannot do them."""

    def __init__(self, task: Task, also: Sequence[str]) -> None:
        self._task = task
        self._also = also
        self._new_base_plan = make_plan(usual_problem(task, also))
        self._new_bases = Solution(self._new_base_plan.problem)
        self._describe(self._new_base_plan)

    def rank(self, item: Item) -> Ranking:
        item = _without_clashing_elements(item)
        plan = self._plan_for(item)
        self._describe(plan)
        solution = self._new_bases if plan is self._new_base_plan else Solution(plan.problem)
        lookahead = Lookahead(solution, item)
        ranked = lookahead.rank_uses()

        def cost() -> CostSummary:
            best = next(use for use in self._task.uses if use.names == ranked[0].use)
            if best.effect == START_OVER:
                return self.rank_new_base().cost()
            samples = ranked[0].price + solution.sample_costs(*lookahead.outcomes(best), self._new_bases)
            return summarize_costs(ranked[0].expected_cost, samples)

        return Ranking(ranked, cost, can_finish=bool(solution.can_finish[lookahead.state]))

    def rank_new_base(self) -> Ranking:
        price = self._task.base_price
        mean = price + self._new_bases.new_base_cost()
        start_over = RankedUse((self._task.catalog.new_base,), price, mean)
        return Ranking([start_over], lambda: summarize_costs(mean, price + self._new_bases.sample_new_base_costs()))

    def cheapest_level(self) -> CheapestLevel | None:
        return find_cheapest_level(self._new_bases) if self._task.can_start_over else None

    def _describe(self, plan: Plan) -> None:
        is_exact = plan.problem.is_exact and self._new_base_plan.problem.is_exact
        self.source: AdviceSource = "exact" if is_exact else "approximate"
        self.accuracy = (self._new_base_plan if plan.problem.is_exact and not is_exact else plan).accuracy
        self.left_out = plan.left_out

    def _plan_for(self, item: Item) -> Plan:
        """Return a plan that has a state for `item`.

        That for new bases serves unless the item has different slots, a different item level, or a modifier that no new
        base gets under that plan. Such an item has a problem of its own, in which starting over is a terminal action.
        """
        task = self._task
        is_unrevealed = item.desecrated in UNREVEALED
        modifiers = [each for each in marked_modifiers(item, task.goal) if each.modifier not in UNREVEALED]
        is_like_new_base = item.base.rare_slots == task.base.rare_slots and item.item_level == task.item_level
        lumping = self._new_bases.lumping(item.rarity)
        if is_like_new_base and not is_unrevealed and NO_CLASS not in map(lumping.class_index, modifiers):
            return self._new_base_plan

        item_task = dataclasses.replace(task, base=item.base, item_level=item.item_level)
        usual = usual_problem(item_task, self._also, reveals=is_unrevealed)
        restart_cost = self._new_bases.new_base_cost() if task.can_start_over else None
        usual = dataclasses.replace(usual, min_rarity=item.rarity, restart_cost=restart_cost)

        # A finer resolution or a further method may leave more of the item's modifiers without a class.
        plan = None
        while True:
            lumping = Lumping(usual if plan is None else plan.problem, item.rarity)
            extras = tuple(each for each in modifiers if lumping.class_index(each) == NO_CLASS)
            if plan is not None and not extras:
                return plan
            usual = dataclasses.replace(usual, extra_modifiers=usual.extra_modifiers + extras)
            plan = make_plan(usual)


def _without_clashing_elements(item: Item) -> Item:
    """Return the item without the damage type of any modifier that the rules would bar beside the others."""
    for modifier in item.sorted_modifiers:
        if any(
            modifier.element in other.barred_elements and other.element in modifier.barred_elements
            for other in item.modifiers
        ):
            untyped = dataclasses.replace(modifier, element="", barred_elements=frozenset())
            item = item.with_replaced_modifier(modifier, untyped)
    return item
