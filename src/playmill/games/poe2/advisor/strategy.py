"""The best strategy from a Normal ring: its cost, what it uses, and a recipe for it."""

import json
from collections import Counter
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from playmill.games.poe2.advisor.recipe import write_instructions
from playmill.games.poe2.crafting.catalog import RARITY_NAMES
from playmill.games.poe2.solver.cost_distribution import Bill, sample_bills, summarise
from playmill.games.poe2.solver.markov_chain import NO_MOVE
from playmill.games.poe2.solver.problem import left_out
from playmill.games.poe2.solver.solution import FRESH, Plan

_MIN_USE = 1e-6  # per ring; less is rounding


class RecipeLine(NamedTuple):
    rarity: str
    has: tuple[str, ...]
    use: str


@dataclass(frozen=True)
class Strategy:
    cost: Bill
    first_action: str
    uses: dict[str, float]
    """How often each is expected for one finished ring, most used first."""
    recipe: list[RecipeLine]
    """Take the first line that fits the ring, and whose use the game allows. Empty if no short recipe works."""
    recipe_cost: float | None
    states: int
    about: str
    left_out: str

    @property
    def expected_cost(self) -> float:
        return self.cost.mean

    def to_json(self) -> dict[str, Any]:
        return {
            "expected_cost": self.expected_cost,
            "expected_steps": sum(self.uses.values()),
            **vars(self),
            "cost": self.cost._asdict(),
            "recipe": [line._asdict() for line in self.recipe],
        }


def strategy_of(plan: Plan) -> Strategy:
    mean, first = plan.sure_cost(), plan.model.moves[plan.strategy[FRESH]].use.label
    bill, uses, lines, recipe_cost = json.loads(plan.keep(".strategy", lambda: json.dumps(_study(plan, mean)).encode()))
    recipe = [RecipeLine(rarity, tuple(has), use) for rarity, has, use in lines]
    about = plan.problem.task.about
    return Strategy(Bill(*bill), first, uses, recipe, recipe_cost, plan.model.size, about, left_out(plan.problem))


def _study(plan: Plan, mean: float) -> tuple[Bill, dict[str, float], list[RecipeLine], float | None]:
    visits, moves, playing = plan.chain.visits(FRESH), plan.model.moves, plan.strategy != NO_MOVE
    uses: Counter[str] = Counter()
    for move, times in zip(moves, np.bincount(plan.strategy[playing], visits[playing], len(moves)), strict=True):
        uses[move.use.label] += times
    instructions = write_instructions(plan, visits)
    recipe = [
        RecipeLine(RARITY_NAMES[rarity], line.conditions, moves[line.move].use.label)
        for rarity, lines in (instructions.lines if instructions else {}).items()
        for line in lines
    ]
    used = {label: float(times) for label, times in uses.most_common() if times > _MIN_USE}
    return summarise(mean, sample_bills(plan, FRESH)), used, recipe, instructions and max(instructions.cost, mean)
