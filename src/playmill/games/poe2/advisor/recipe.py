"""The best strategy, boiled down to a few lines that a player can follow, and what following them costs.

Each rarity has a list of lines. The first whose conditions hold, and whose use the game allows, is taken.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from playmill.games.poe2.advisor.decision_list import RULE_COST, DecisionList
from playmill.games.poe2.crafting.catalog import PREFIX, RARE, SIDE_NAMES, SUFFIX
from playmill.games.poe2.crafting.goal import ANY_TIER, Clause
from playmill.games.poe2.solver.markov_chain import NO_MOVE, Chain, SingularError
from playmill.games.poe2.solver.mdp import Model
from playmill.games.poe2.solver.solution import FRESH, Plan
from playmill.kit.typing import BoolArray, Float64Array, Int64Array

_GOOD_ENOUGH = 1.01
_MAX_RINGS = 20_000  # the most visited, to fit the lines on
_ROUNDS = 4
_LOST = 1e-5  # the share of rings that impatience drops, so that lines that go in a circle still have finite visits


class Line(NamedTuple):
    conditions: tuple[str, ...]
    move: int


class Instructions(NamedTuple):
    lines: dict[int, list[Line]]  # by rarity
    cost: float  # where no line fits, the best move is taken


def write_instructions(plan: Plan, visits: Float64Array) -> Instructions | None:
    """Lines that stray from the best strategy meet other rings, so each round also fits those of the last."""
    model, optimum = plan.model, plan.costs[FRESH]
    conditions, weights = dict(_conditions(model)), visits.copy()
    everything = range(len(model.moves))
    allowed = {number: np.isfinite(after) for number, after in model.expectations(plan.costs, everything, np.inf)}
    drafts = [Instructions({}, math.inf)]
    while len(drafts) <= _ROUNDS and drafts[-1].cost > _GOOD_ENOUGH * optimum:
        lines = {rarity: _fit(plan, rarity, conditions, weights) for rarity in model.layers}
        strategy = _strategy(plan, lines, conditions, allowed)
        try:
            met = Chain(model, strategy, 1 - _LOST / visits.sum()).visits(FRESH)
        except SingularError:
            break
        finished = met[model.missing == 0].sum()
        cost = (met * np.append(model.prices, 0.0)[strategy]).sum() / finished if finished > 0.99 else math.inf
        drafts.append(Instructions(lines, float(cost)))
        weights += met * min(1.0, 10 * visits.sum() / met.sum())
    best = min(drafts, key=lambda draft: draft.cost)
    return best if math.isfinite(best.cost) else None


def _conditions(model: Model) -> Iterator[tuple[str, BoolArray]]:
    """What a player can see at a glance, in words that follow "it has"."""
    for clause in dict.fromkeys(model.problem.task.goal):
        yield from _clause_conditions(model, clause)
    for side in (PREFIX, SUFFIX):
        held, name = model.count(lambda each, side=side: each.modifier.side == side), SIDE_NAMES[side]  # type: ignore[misc]
        slots = [layer.sides[side].slots for layer in model.layers.values()]
        free = np.repeat(slots, [math.prod(layer.shape) for layer in model.layers.values()]) - held
        yield f"a free {name}", free > 0
        yield f"no free {name}", free == 0
        for count in range(2, model.layers[RARE].sides[side].slots + 1):
            yield f"{count} free {name}es", free >= count
            yield f"fewer than {count} free {name}es", free < count


def _clause_conditions(model: Model, clause: Clause) -> Iterator[tuple[str, BoolArray]]:
    good = model.serving(clause)
    for count in range(1, clause.needed + 1):
        yield str(clause._replace(needed=count)), good >= count
        yield f"{'fewer than' if count > 1 else 'no'} {clause._replace(needed=count)}", good < count
    if clause.max_tier < ANY_TIER:
        poor = model.count(lambda held: held.modifier.group in clause.groups) - good
        words = f"{Clause(clause.groups, ANY_TIER, 1)} worse than t{clause.max_tier}"
        yield words, poor > 0
        yield f"no {words}", poor == 0


def _strategy(
    plan: Plan, lines: dict[int, list[Line]], conditions: dict[str, BoolArray], allowed: dict[int, BoolArray]
) -> Int64Array:
    strategy = plan.strategy.copy()
    for rarity, layer in plan.model.layers.items():
        for names, move in reversed(lines[rarity]):
            fits = np.logical_and.reduce([allowed[move], *(conditions[name][layer.span] for name in names)])
            strategy[layer.span][fits] = move
    return np.where(plan.strategy == NO_MOVE, NO_MOVE, strategy)


def _fit(plan: Plan, rarity: int, conditions: dict[str, BoolArray], weights: Float64Array) -> list[Line]:
    model, span = plan.model, plan.model.layers[rarity].span
    weights = weights[span] * (plan.strategy[span] != NO_MOVE)
    rings = np.argsort(-weights, kind="stable")[: min(_MAX_RINGS, np.count_nonzero(weights > 1e-6))]
    numbers = [number for number, move in enumerate(model.moves) if move.source == span]
    if not len(rings):
        return []
    costs = [after[rings] + model.moves[move].price for move, after in model.expectations(plan.costs, numbers, np.inf)]
    regrets = np.array(costs).T - plan.costs[span][rings, None]
    unit = plan.costs[FRESH] or 1.0
    # Among free uses the best has no edge in cost, though the others may go nowhere.
    regrets += (
        unit
        / weights.sum()
        * 10
        * RULE_COST
        * (plan.strategy[span][rings, None] != numbers)
        * (model.prices[numbers] == 0)
    )

    facts = np.column_stack([*(each[span][rings] for each in conditions.values()), np.isfinite(regrets)])
    situations, alike = np.unique(facts, axis=0, return_inverse=True)
    losses = np.zeros((len(situations), len(numbers) + 1))  # the last column is for having no line
    np.add.at(losses, alike, weights[rings, None] * np.column_stack([regrets / unit, np.ones(len(rings))]))
    names, rules = list(conditions), DecisionList(situations[:, : len(conditions)], losses).fit()
    return [Line(tuple(names[test] for test in tests), numbers[move]) for tests, move in rules]
