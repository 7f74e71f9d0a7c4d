"""The optimal agent of the classic layout: the solver's policy, played with the classic actions."""

import dataclasses
from typing import Any

import numpy as np

from playmill import kit
from playmill.games.poe2.classic.tables import NUM_OMENS, ClassicTables
from playmill.games.poe2.env.optimal import OptimalPolicy
from playmill.games.poe2.solver.planning import make_plan, usual_problem
from playmill.games.poe2.solver.solution import Solution
from playmill.games.poe2.task import Task


def solve_classic_game(task: Task, tables: ClassicTables) -> kit.Optimum:
    """Return the least cost per success, with a function that plays the policy that achieves it.

    After Stop the next episode's item is free, so that cost is the optimum of the task with free bases.
    """
    # The classic layout has no action for fracturing or Whittling.
    prices = {**task.prices, task.catalog.new_base: 0.0}
    free_bases = dataclasses.replace(task, prices=prices, without=(*task.without, "fracturing", "whittling"))
    plan = make_plan(usual_problem(free_bases))
    solution = Solution(plan.problem)
    policy = OptimalPolicy(solution)
    classic_uses = np.asarray(tables.classic_uses)
    num_currencies = tables.use_by_currency.shape[1]

    def play(items: Any, actions: Any) -> None:
        """Activate the omens of the best use one by one, and then use its currency."""
        best_uses = classic_uses[policy.choose_actions(items)]
        missing_omens = best_uses["omens"] & ~items.omens
        is_missing = (missing_omens[:, None] >> np.arange(NUM_OMENS)) & 1  # (items, omens)
        omen_actions = num_currencies + is_missing.argmax(axis=1)
        actions.use = np.where(missing_omens != 0, omen_actions, best_uses["action"])

    about = f"It has no step limit, and leaves out {plan.left_out}."
    return kit.Optimum(solution.new_base_cost(), play, "cost_per_success", about)
