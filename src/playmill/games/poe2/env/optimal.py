"""The solver's strategy as a player of the compiled game."""

import dataclasses
from collections.abc import Callable
from typing import Any

import numpy as np

from playmill import kit
from playmill.games.poe2.classic.tables import OMEN_COUNT, Classic
from playmill.games.poe2.crafting.uses import NEW_BASE
from playmill.games.poe2.env.tables import ordered_modifiers
from playmill.games.poe2.solver.mdp import Layer
from playmill.games.poe2.solver.problem import Held, left_out, pose
from playmill.games.poe2.solver.solution import Plan
from playmill.games.poe2.task import Task
from playmill.kit.typing import Int64Array


def optimum(task: Task) -> kit.Optimum:
    plan = Plan(pose(task))
    best_uses = _best_uses(plan)

    def play(states: Any, actions: Any) -> None:
        actions.use = best_uses(states)

    return kit.Optimum(
        plan.sure_cost(), play, "cost", f"It leaves out {left_out(plan.problem)}, which could only lower it."
    )


def classic_optimum(task: Task, tables: Classic) -> kit.Optimum:
    """After Stop the next ring is free, so the least spend for each success is the optimum with free bases."""
    plan = Plan(pose(dataclasses.replace(task, prices={**task.prices, NEW_BASE: 0.0})))
    best_uses, manners = _best_uses(plan), np.asarray(tables.manners)

    def play(states: Any, actions: Any) -> None:
        wanted = manners[best_uses(states)]
        missing = (wanted["omens"] & ~states.omens)[:, None] >> np.arange(OMEN_COUNT) & 1
        actions.use = np.where(missing.any(axis=1), tables.resolved.shape[1] + missing.argmax(axis=1), wanted["action"])

    about = f"It has no step limit, and leaves out {left_out(plan.problem)}."
    return kit.Optimum(plan.sure_cost(), play, "cost_per_success", about)


def _best_uses(plan: Plan) -> Callable[[Any], Int64Array]:
    """A function from the game's states to the numbers of uses."""
    task = plan.problem.task
    uses = np.array([task.uses.index(move.use) for move in plan.model.moves])
    group_bits = np.array([1 << task.catalog.groups.index(each.group) for each in ordered_modifiers(task.catalog)])
    finders = {rarity: _finder(layer, task) for rarity, layer in plan.model.layers.items()}

    def best_uses(states: Any) -> Int64Array:
        numbers, is_held = states.modifiers, np.arange(states.modifiers.shape[1]) < states.count[:, None]
        held = np.where(is_held, 2 * numbers + (group_bits[numbers] == states.crafted[:, None]), -1)
        rings, rarities = np.zeros(len(states), np.int64), states.rarity
        for rarity, find in finders.items():
            rings[rarities == rarity] = find(held[rarities == rarity])
        chosen: Int64Array = uses[plan.strategy[rings]]
        return chosen

    return best_uses


def _finder(layer: Layer, task: Task) -> Callable[[Int64Array], Int64Array]:
    """Finds rings from rows of 2 × modifier + whether it is crafted, and -1 for an empty slot.

    Each kind of modifier has a random tag, so that a side's state is known by the sum of its tags, in any order.
    """
    held = [Held(modifier, crafted) for modifier in ordered_modifiers(task.catalog) for crafted in (False, True)]
    lookups = []
    for side in layer.sides:
        tags = np.append(np.random.default_rng(0).integers(2**59, size=len(side.kinds)), 0)
        sums = tags[side.padded].sum(axis=1)
        lookups.append((tags[[*map(side.number_of, held), -1]], np.sort(sums), np.argsort(sums)))

    def find(rows: Int64Array) -> Int64Array:
        prefixes, suffixes = (order[np.searchsorted(sums, tags[rows].sum(axis=1))] for tags, sums, order in lookups)
        rings: Int64Array = layer.span.start + prefixes * layer.shape[1] + suffixes
        return rings

    return find
