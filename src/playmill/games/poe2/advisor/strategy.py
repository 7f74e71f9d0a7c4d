"""A summary of the optimal policy from a Normal item: what it costs, what it uses, and a recipe for it."""

import json
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from playmill.games.poe2.advisor.recipe import RecipeLine, fit_recipe
from playmill.games.poe2.goals.explanation import ClauseExplanation, explain_goal
from playmill.games.poe2.solver.cost_distribution import CostSummary, summarize_costs
from playmill.games.poe2.solver.item_levels import CheapestLevel, find_cheapest_level
from playmill.games.poe2.solver.markov_chain import MarkovChain
from playmill.games.poe2.solver.mdp import NEW_BASE_STATE, NO_ACTION
from playmill.games.poe2.solver.planning import make_plan, usual_problem
from playmill.games.poe2.solver.solution import Solution
from playmill.games.poe2.task import Task
from playmill.kit.typing import Float64Array

_MIN_EXPECTED_USES = 1e-6  # anything less is rounding


@dataclass(frozen=True)
class Strategy:
    """The cheapest way to reach a goal from a Normal item, as `solve` returns it. Costs are in exalted orbs."""

    cost: CostSummary
    """The `mean`, `median` and `p90` of the cost of one finished item."""
    first_action: str
    """What to use on the Normal item."""
    uses: dict[str, float]
    """How many times each currency, with its omens, is used on average for one finished item, most used first."""
    recipe: list[RecipeLine]
    """Lines to follow: take the first that fits the item and that the game allows. Empty if no short recipe works."""
    recipe_cost: float | None
    """The expected cost of following the recipe, or None if there is none."""
    states: int
    """The number of states in the solver's Markov decision process."""
    about: str
    """A description of the task and the sources of its data."""
    left_out: str
    """The crafting methods that the solver does not plan with. They could only lower the cost."""
    understood: list[ClauseExplanation]
    """Each `clause` of the goal, with its `meaning` and the modifiers that it `counts`."""
    exact: bool
    """Whether the cost is the proven optimum for its methods. Otherwise the solver has merged similar items."""
    accuracy: str
    """Sentences on how far the cost is proven, and on the methods that were tried."""
    cheapest_item_level: CheapestLevel
    """The `item_level` at which the goal is cheapest, and its `expected_cost` there."""

    @property
    def expected_cost(self) -> float:
        """The least expected cost of one finished item."""
        return self.cost.mean

    def to_json(self) -> dict[str, Any]:
        """Return what `playmill poe2 solve --json` prints."""
        return {
            "expected_cost": self.expected_cost,
            "expected_steps": sum(self.uses.values()),
            **vars(self),
            "cost": self.cost._asdict(),
            "recipe": [line._asdict() for line in self.recipe],
            "understood": [clause._asdict() for clause in self.understood],
            "cheapest_item_level": self.cheapest_item_level._asdict(),
        }


def find_strategy(task: Task, also: Sequence[str]) -> Strategy:
    """Solve a task, and return the summary of its solution. Its slow parts are cached on disk, as JSON."""
    plan = make_plan(usual_problem(task, also))
    solution = Solution(plan.problem)
    mean_cost = solution.new_base_cost()
    details = json.loads(solution.cached("strategy", lambda: json.dumps(_details(solution, mean_cost)).encode()))
    return Strategy(
        cost=CostSummary(*details["cost"]),
        first_action=plan.problem.uses[solution.best_uses[NEW_BASE_STATE]].label,
        uses=details["uses"],
        recipe=[RecipeLine(rarity, tuple(has), use) for rarity, has, use in details["recipe"]],
        recipe_cost=details["recipe_cost"],
        states=len(solution.values),
        about=solution.problem.task.about,
        left_out=plan.left_out,
        understood=explain_goal(task.goal, task.catalog),
        exact=plan.problem.is_exact,
        accuracy=plan.accuracy,
        cheapest_item_level=find_cheapest_level(solution),
    )


def _details(solution: Solution, mean_cost: float) -> dict[str, Any]:
    """Compute the fields of a `Strategy` that need sampling or further linear systems."""
    solution.mdp.choose_offers_by(solution.values)
    visits = MarkovChain(solution.mdp, solution.policy.astype(np.int64)).expected_visits(NEW_BASE_STATE)
    recipe = fit_recipe(solution, visits)
    return {
        "cost": summarize_costs(mean_cost, solution.sample_new_base_costs()),
        "uses": _expected_uses(solution, visits),
        "recipe": recipe.lines if recipe else [],
        # Only the solver's tolerance could put a recipe below the optimum.
        "recipe_cost": max(recipe.cost, mean_cost) if recipe else None,
    }


def _expected_uses(solution: Solution, visits: Float64Array) -> dict[str, float]:
    """Return how often the optimal policy takes each use in one episode, most used first."""
    actions = solution.mdp.actions
    has_action = solution.policy != NO_ACTION
    action_counts = np.bincount(solution.policy[has_action], weights=visits[has_action], minlength=len(actions))
    use_counts: Counter[str] = Counter()
    for action, count in zip(actions, action_counts, strict=True):
        use_counts[action.use.label] += count
    return {label: float(count) for label, count in use_counts.most_common() if count > _MIN_EXPECTED_USES}
