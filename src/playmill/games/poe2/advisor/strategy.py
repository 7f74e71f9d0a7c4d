"""A summary of the optimal policy from a Normal ring: what it costs, what it uses, and a recipe for it."""

import json
from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np

from playmill.games.poe2.advisor.recipe import RecipeLine, fit_recipe
from playmill.games.poe2.solver.cost_distribution import CostSummary, sample_costs, summarize_costs
from playmill.games.poe2.solver.mdp import NEW_BASE_STATE, NO_ACTION
from playmill.games.poe2.solver.problem import describe_left_out
from playmill.games.poe2.solver.solution import ExactSolution
from playmill.kit.typing import Float64Array

_MIN_EXPECTED_USES = 1e-6  # anything less is rounding


@dataclass(frozen=True)
class Strategy:
    """The cheapest way to reach a goal from a Normal ring, as `solve` returns it. Costs are in exalted orbs."""

    cost: CostSummary
    """The `mean`, `median` and `p90` of the cost of one finished ring."""
    first_action: str
    """What to use on the Normal ring."""
    uses: dict[str, float]
    """How many times each currency, with its omens, is used on average for one finished ring, most used first."""
    recipe: list[RecipeLine]
    """Lines to follow: take the first that fits the ring and that the game allows. Empty if no short recipe works."""
    recipe_cost: float | None
    """The expected cost of following the recipe, or None if there is none."""
    states: int
    """The number of states in the solver's Markov decision process."""
    about: str
    """A description of the task and the sources of its data."""
    left_out: str
    """The crafting methods that the solver does not plan with. They could only lower the cost."""

    @property
    def expected_cost(self) -> float:
        """The least expected cost of one finished ring."""
        return self.cost.mean

    def to_json(self) -> dict[str, Any]:
        """Return what `playmill poe2 solve --json` prints."""
        return {
            "expected_cost": self.expected_cost,
            "expected_steps": sum(self.uses.values()),
            **vars(self),
            "cost": self.cost._asdict(),
            "recipe": [line._asdict() for line in self.recipe],
        }


def summarize_strategy(solution: ExactSolution) -> Strategy:
    """Return the summary of a solution. Its slow parts are cached on disk, as JSON."""
    mean_cost = solution.new_base_cost()
    details = json.loads(solution.cached("strategy", lambda: json.dumps(_details(solution, mean_cost)).encode()))
    return Strategy(
        cost=CostSummary(*details["cost"]),
        first_action=solution.mdp.actions[solution.policy[NEW_BASE_STATE]].use.label,
        uses=details["uses"],
        recipe=[RecipeLine(rarity, tuple(has), use) for rarity, has, use in details["recipe"]],
        recipe_cost=details["recipe_cost"],
        states=solution.mdp.num_states,
        about=solution.problem.task.about,
        left_out=describe_left_out(solution.problem),
    )


def _details(solution: ExactSolution, mean_cost: float) -> dict[str, Any]:
    """Compute the fields of a `Strategy` that need sampling or further linear systems."""
    visits = solution.chain.expected_visits(NEW_BASE_STATE)
    recipe = fit_recipe(solution, visits)
    return {
        "cost": summarize_costs(mean_cost, sample_costs(solution, NEW_BASE_STATE)),
        "uses": _expected_uses(solution, visits),
        "recipe": recipe.lines if recipe else [],
        # Only the solver's tolerance could put a recipe below the optimum.
        "recipe_cost": max(recipe.cost, mean_cost) if recipe else None,
    }


def _expected_uses(solution: ExactSolution, visits: Float64Array) -> dict[str, float]:
    """Return how often the optimal policy takes each use in one episode, most used first."""
    actions = solution.mdp.actions
    has_action = solution.policy != NO_ACTION
    action_counts = np.bincount(solution.policy[has_action], weights=visits[has_action], minlength=len(actions))
    use_counts: Counter[str] = Counter()
    for action, count in zip(actions, action_counts, strict=True):
        use_counts[action.use.label] += count
    return {label: float(count) for label, count in use_counts.most_common() if count > _MIN_EXPECTED_USES}
