"""Finds the item level at which a goal is cheapest.

A higher level brings better tiers of the wanted modifiers, but also of all the others. So only a level at which a
wanted tier or a use becomes available can be the cheapest.
"""

import dataclasses
import json
import math
from typing import NamedTuple

from playmill import InputError
from playmill.games.poe2.crafting.goal import is_wanted
from playmill.games.poe2.solver.planning import finest_resolution, plannable_uses, run_trial
from playmill.games.poe2.solver.problem import Problem
from playmill.games.poe2.solver.solution import Solution

_MIN_SAVING = 0.01  # as a share of the cost; a smaller one may be the trials' error
_GIVE_UP_RATIO = 1.3  # the search goes down from the highest level, until one costs this many times the best so far
_MAX_TRIALS = 8


class CheapestLevel(NamedTuple):
    """The item level at which a goal is cheapest, if bases of every level have the same price."""

    item_level: int
    expected_cost: float
    """The least expected cost from a Normal item of that level, which is not charged for."""


def find_cheapest_level(solution: Solution) -> CheapestLevel:
    """Return the solution's own item level and cost, unless another level is clearly cheaper."""
    stored = solution.cached("cheapest level", lambda: json.dumps(_search(solution)).encode())
    return CheapestLevel(*json.loads(stored))


def _search(solution: Solution) -> CheapestLevel:
    problem = solution.problem
    task = problem.task
    own = CheapestLevel(task.item_level, solution.new_base_cost())

    # The levels are compared with the usual uses alone, which is quick, unless the goal needs more.
    without_methods = dataclasses.replace(problem, uses=tuple(use for use in problem.uses if not use.method))
    compared = without_methods if math.isfinite(_trial_cost(without_methods)) else problem
    costs = {task.item_level: _trial_cost(compared)}
    wanted_levels = {modifier.level for modifier in task.catalog.all_modifiers if is_wanted(task.goal, modifier)}
    levels = wanted_levels | {
        use.min_modifier_level for use in task.uses if use.min_modifier_level >= min(wanted_levels, default=1)
    }
    for level in sorted(levels - {task.item_level}, reverse=True)[:_MAX_TRIALS]:
        costs[level] = _trial_cost(_at_level(compared, level))
        if level < task.item_level and costs[level] > _GIVE_UP_RATIO * min(costs.values()):
            break

    best_level = min(costs, key=costs.__getitem__)
    if costs[best_level] >= (1 - _MIN_SAVING) * costs[task.item_level]:
        return own
    other = _at_level(problem, best_level)
    resolution = finest_resolution(other)
    if resolution is None:
        return own
    cost = Solution(dataclasses.replace(other, resolution=resolution)).new_base_cost()
    return CheapestLevel(best_level, cost) if cost < (1 - _MIN_SAVING) * own.expected_cost else own


def _at_level(problem: Problem, item_level: int) -> Problem:
    """Return the problem with the same uses at another level, and with the usual ones that this level adds."""
    task = dataclasses.replace(problem.task, item_level=item_level)
    uses = [
        use for use in plannable_uses(task) if use in problem.uses or not (use.method or problem.task.is_available(use))
    ]
    return dataclasses.replace(problem, task=task, uses=tuple(uses))


def _trial_cost(problem: Problem) -> float:
    try:
        problem.task.catalog.check_item_level(problem.task.base, problem.task.item_level)
        return run_trial(problem).cost
    except InputError:  # the level is too low for the base, or the goal too large or too unlikely there
        return math.inf
