"""The optimal agent of the classic layout: the solver's policy, played with the classic actions."""

import dataclasses
from typing import Any

import numpy as np

from playmill import kit
from playmill.games.poe2.classic.tables import NUM_OMENS, ClassicTables
from playmill.games.poe2.crafting.uses import NEW_BASE
from playmill.games.poe2.env.optimal import OptimalPolicy
from playmill.games.poe2.solver.problem import describe_left_out, make_problem
from playmill.games.poe2.solver.solution import ExactSolution
from playmill.games.poe2.task import Task


def solve_classic_game(task: Task, tables: ClassicTables) -> kit.Optimum:
    """Return the least cost per success, with a function that plays the policy that achieves it.

    After Stop the next episode's ring is free, so that cost is the optimum of the task with free bases.
    """
    free_bases = dataclasses.replace(task, prices={**task.prices, NEW_BASE: 0.0})
    solution = ExactSolution(make_problem(free_bases))
    policy = OptimalPolicy(solution)
    classic_uses = np.asarray(tables.classic_uses)
    num_currencies = tables.use_by_currency.shape[1]

    def play(rings: Any, actions: Any) -> None:
        """Activate the omens of the best use one by one, and then use its currency."""
        best_uses = classic_uses[policy.choose_uses(rings)]
        missing_omens = best_uses["omens"] & ~rings.omens
        is_missing = (missing_omens[:, None] >> np.arange(NUM_OMENS)) & 1  # (rings, omens)
        omen_actions = num_currencies + is_missing.argmax(axis=1)
        actions.use = np.where(missing_omens != 0, omen_actions, best_uses["action"])

    about = f"It has no step limit, and leaves out {describe_left_out(solution.problem)}."
    return kit.Optimum(solution.new_base_cost(), play, "cost_per_success", about)
