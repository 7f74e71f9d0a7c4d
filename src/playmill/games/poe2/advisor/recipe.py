"""Approximates the optimal policy by a recipe: a few if-then lines that a player can follow.

Each rarity has a decision list. The player takes the first line whose conditions hold and whose action is legal.
The list is fitted to minimise the regret Q(s, a) - V(s) of its actions, weighted by how often each state is visited.
"""

import dataclasses
import math
import operator
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from playmill.games.poe2.advisor.decision_list import RULE_COST, DecisionListFitter
from playmill.games.poe2.crafting.catalog import RARITY_NAMES
from playmill.games.poe2.crafting.goal import ANY_TIER, HUNDREDTHS, Count, Total
from playmill.games.poe2.crafting.modifier import SIDE_NAMES, SIDES
from playmill.games.poe2.solver.bicgstab import ConvergenceError
from playmill.games.poe2.solver.lumping import Lumping
from playmill.games.poe2.solver.markov_chain import MarkovChain
from playmill.games.poe2.solver.mdp import NEW_BASE_STATE, NO_ACTION, CraftingMdp, costs_by_state
from playmill.games.poe2.solver.solution import Solution
from playmill.games.poe2.solver.states import StateSpace, sum_over_slots
from playmill.kit.typing import BoolArray, Float64Array, Int64Array

_MAX_ROUNDS = 4
_GOOD_ENOUGH_RATIO = 1.01  # fitting stops once a recipe costs at most this multiple of the optimum

# A list is fitted to the most visited states only.
_MAX_FITTED_STATES = 20_000
_MIN_FITTED_VISITS = 1e-6

# A recipe may loop for ever, so its Markov chain is discounted to keep the expected visits finite. The discount is so
# slight that it cuts off an episode of the optimal policy's length with only this probability.
_DROP_PROB = 1e-5
_MIN_FINISH_PROB = 0.99  # a recipe that finishes less often is taken to loop
_MAX_VISITS_RATIO = 10  # caps the weight of a looping recipe's visits, relative to the optimal policy's

# An action that costs nothing has no regret even if it makes no progress, so it gets a penalty. Taking such an action
# in place of the best one in every state costs as much as this many rules.
_FREE_USE_PENALTY = 10

_SHARES_OF_A_TOTAL = (0.3, 0.45, 0.6, 0.75)

Conditions = dict[str, BoolArray]  # maps a condition's wording, such as "a free prefix", to its truth in each state


class RecipeLine(NamedTuple):
    """One line of a recipe: if an item of `rarity` has everything in `has`, apply the currency and omens in `use`."""

    rarity: str
    has: tuple[str, ...]
    use: str


class Recipe(NamedTuple):
    """A recipe, and its expected cost from a Normal item if the optimal action is taken wherever no line applies."""

    lines: list[RecipeLine]
    cost: float


class _ActionRule(NamedTuple):
    """A line of a recipe, with its action as an index into the MDP's actions."""

    rarity: int
    conditions: tuple[str, ...]
    action: int


def fit_recipe(solution: Solution, optimal_visits: Float64Array) -> Recipe | None:
    """Return the cheapest recipe that was found, or None if none of them reaches the goal.

    A recipe that strays from the optimal policy visits other states. As in DAgger, each round therefore adds the
    visits of the last recipe to the weights, and fits again.
    """
    mdp = solution.mdp
    conditions = dict(_visible_conditions(mdp))
    all_next_values = mdp.expected_next_values(solution.values, range(len(mdp.actions)))
    is_allowed = {action: np.isfinite(next_values) for action, next_values in all_next_values}
    discount = 1 - _DROP_PROB / optimal_visits.sum()

    weights = optimal_visits.copy()
    best_rules: list[_ActionRule] = []
    best_cost = math.inf
    for _ in range(_MAX_ROUNDS):
        rules = [rule for rarity in mdp.blocks for rule in _fit_rules(solution, rarity, conditions, weights)]
        policy = _policy_of(rules, solution, conditions, is_allowed)
        try:
            visits = MarkovChain(mdp, policy, discount).expected_visits(NEW_BASE_STATE)
        except ConvergenceError:
            break
        finish_prob = visits[mdp.num_missing == 0].sum()
        if finish_prob > _MIN_FINISH_PROB:
            cost = float((visits * costs_by_state(mdp.action_costs, policy)).sum() / finish_prob)
            if cost < best_cost:
                best_rules = rules
                best_cost = cost
        if best_cost <= _GOOD_ENOUGH_RATIO * solution.values[NEW_BASE_STATE]:
            break
        weights += visits * min(1.0, _MAX_VISITS_RATIO * optimal_visits.sum() / visits.sum())

    if math.isinf(best_cost):
        return None
    lines = [
        RecipeLine(RARITY_NAMES[rule.rarity], rule.conditions, mdp.actions[rule.action].use.label)
        for rule in best_rules
    ]
    return Recipe(lines, best_cost)


def _visible_conditions(mdp: CraftingMdp) -> Iterator[tuple[str, BoolArray]]:
    """Yield the conditions that a player can check at a glance, each with the states in which it holds."""
    for index, clause in enumerate(mdp.problem.task.goal):
        if isinstance(clause, Count):
            yield from _count_conditions(mdp, index, clause)
        elif isinstance(clause, Total):
            yield from _total_conditions(mdp, index, clause)
    for side in SIDES:
        yield from _slot_conditions(mdp, side)
    for mark in ("fractured", "desecrated"):
        is_marked = _count_classes(mdp, operator.methodcaller("column", mark)) > 0
        if is_marked.any():
            yield f"a {mark} modifier", is_marked
            yield f"no {mark} modifier", ~is_marked


def _by_state(mdp: CraftingMdp, compute: Callable[[StateSpace], NDArray[Any]]) -> NDArray[Any]:
    return np.concatenate([compute(space) for space in mdp.spaces.values()])


def _count_classes(mdp: CraftingMdp, counts: Callable[[Lumping], Int64Array]) -> Int64Array:
    """Return each state's sum of a number that `counts` gives for each class."""
    return _by_state(mdp, lambda space: sum_over_slots(counts(space.lumping), space.rows))


def _count_conditions(mdp: CraftingMdp, index: int, clause: Count) -> Iterator[tuple[str, BoolArray]]:
    num_good = _by_state(mdp, lambda space: space.amounts(index)).round()
    for count in range(1, clause.needed + 1):
        words = str(dataclasses.replace(clause, needed=count))
        yield words, num_good >= count
        yield f"fewer than {words}" if count > 1 else f"no {words}", num_good < count
    if clause.max_tier < ANY_TIER and not clause.min_value:

        def concerned(lumping: Lumping) -> Int64Array:
            examples = map(lumping.examples.get, range(len(lumping)))
            return np.array([each is not None and clause.concerns(each.modifier) for each in examples], np.int64)

        num_poor = _count_classes(mdp, concerned) - num_good
        words = f"{clause.name} worse than t{clause.max_tier}"
        yield words, num_poor > 0
        yield f"no {words}", num_poor == 0


def _total_conditions(mdp: CraftingMdp, index: int, clause: Total) -> Iterator[tuple[str, BoolArray]]:
    """Yield whether a total is met, and whether some shares of it are. A state knows the latter only roughly."""
    is_met = _by_state(mdp, lambda space: space.num_missing_of(index)) == 0
    yield str(clause), is_met
    yield f"less than {clause}", ~is_met
    amounts = _by_state(mdp, lambda space: space.amounts(index))
    if not amounts[~is_met].any():
        return
    for share in _SHARES_OF_A_TOTAL:
        part = dataclasses.replace(clause, needed=HUNDREDTHS * math.ceil(share * clause.needed / HUNDREDTHS))
        yield f"about {part} or more", amounts >= part.needed
        yield f"less than about {part}", amounts < part.needed


def _slot_conditions(mdp: CraftingMdp, side: int) -> Iterator[tuple[str, BoolArray]]:
    num_free = _by_state(mdp, lambda space: space.free_slots[:, side])
    name = SIDE_NAMES[side]
    yield f"a free {name}", num_free > 0
    yield f"no free {name}", num_free == 0
    for count in range(2, mdp.problem.task.base.rare_slots[side] + 1):
        yield f"{count} free {name}es", num_free >= count
        yield f"fewer than {count} free {name}es", num_free < count


def _policy_of(
    rules: list[_ActionRule], solution: Solution, conditions: Conditions, is_allowed: dict[int, BoolArray]
) -> Int64Array:
    """Return the policy that follows `rules`, and the optimal policy wherever none of them applies."""
    policy = solution.policy.astype(np.int64)
    for rule in reversed(rules):  # so that an earlier rule overwrites a later one
        block_states = solution.mdp.blocks[rule.rarity]
        applies = is_allowed[rule.action].copy()
        for name in rule.conditions:
            applies &= conditions[name][block_states]
        policy[block_states][applies] = rule.action
    return np.where(solution.policy == NO_ACTION, NO_ACTION, policy)


def _fit_rules(solution: Solution, rarity: int, conditions: Conditions, all_weights: Float64Array) -> list[_ActionRule]:
    """Fit the decision list of one rarity. `all_weights` has a number of visits for every state of the MDP."""
    mdp = solution.mdp
    block_states = mdp.blocks[rarity]
    optimal_actions = solution.policy[block_states]
    weights = all_weights[block_states] * (optimal_actions != NO_ACTION)
    num_fitted = min(_MAX_FITTED_STATES, int(np.count_nonzero(weights > _MIN_FITTED_VISITS)))
    if num_fitted == 0:
        return []
    states = np.argsort(-weights, kind="stable")[:num_fitted]  # counted from the start of the block
    actions = [index for index, action in enumerate(mdp.actions) if action.source == block_states]

    q_values = [
        next_values[states] + mdp.actions[action].cost
        for action, next_values in mdp.expected_next_values(solution.values, actions)
    ]
    regrets = np.array(q_values).T - solution.values[block_states][states, None]  # (states, actions)
    loss_unit = solution.values[NEW_BASE_STATE] or 1.0  # losses are shares of the optimum
    is_free_detour = (optimal_actions[states, None] != actions) & (mdp.action_costs[actions] == 0)
    regrets += loss_unit / weights.sum() * _FREE_USE_PENALTY * RULE_COST * is_free_detour

    # States with the same conditions and the same allowed actions get the same decision, so they become one sample.
    observed = np.column_stack([*(holds[block_states][states] for holds in conditions.values()), np.isfinite(regrets)])
    samples, sample_of_state = np.unique(observed, axis=0, return_inverse=True)
    uncovered_losses = np.ones(num_fitted)
    losses = np.zeros((len(samples), len(actions) + 1))
    np.add.at(losses, sample_of_state, weights[states, None] * np.column_stack([regrets / loss_unit, uncovered_losses]))

    names = list(conditions)
    return [
        _ActionRule(rarity, tuple(names[column] for column in rule.conditions), actions[rule.choice])
        for rule in DecisionListFitter(samples[:, : len(conditions)], losses).fit()
    ]
