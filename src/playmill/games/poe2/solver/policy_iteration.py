"""Policy iteration (Howard, 1960), which alternates two steps until the policy pi stops changing:

    evaluation:     solve V = c_pi + P_pi V
    improvement:    pi(s) = argmin_a [c(a) + sum_t P(t | s, a) V(t)]

Without discounting, the evaluation has a solution only for a *proper* policy: one that reaches the goal with
probability 1. Improving a proper policy gives another, as long as every action has a positive cost. The first policy
is therefore found by `_find_proper_policy`, or taken from the solution at a lower resolution.

Which offer a reveal takes is a part of the policy, and is improved along with it.
"""

from typing import NamedTuple

import numpy as np

from playmill import InputError
from playmill.games.poe2.crafting.goal import describe_goal
from playmill.games.poe2.crafting.uses import START_OVER
from playmill.games.poe2.solver.bicgstab import ConvergenceError
from playmill.games.poe2.solver.markov_chain import MarkovChain
from playmill.games.poe2.solver.mdp import NO_ACTION, CraftingMdp, costs_by_state
from playmill.kit.typing import BoolArray, Float64Array, Int64Array

_MAX_ITERATIONS = 200

# An action replaces another only if it saves a share of its own cost, so values are optimal within this share.
FINE_TOLERANCE = 1e-5
ROUGH_TOLERANCE = 1e-3
# It must also save this share of the largest value, which is more than rounding can account for.
_ROUNDING_MARGIN = 1e-12
# The largest residual of an evaluation, as a share of the least saving. It is too small to pass for an improvement.
_EVALUATION_TOLERANCE = 1 / 20
# A free action is charged this share of the lowest cost. Otherwise a loop of free actions would tie with progress.
_FREE_ACTION_COST = 1e-5

_SEARCH_DISCOUNT = 0.99
_EXTRA_SEARCH_SWEEPS = 5  # sweeps that reach no new state, and only refine the policy
_RESTART_SCORE = np.finfo(np.float64).tiny ** 0.5  # positive, but a last resort


class ValuedPolicy(NamedTuple):
    """A policy, and the expected cost of finishing under it."""

    policy: Int64Array  # by state: an action's index, or NO_ACTION
    values: Float64Array  # by state: infinite where no policy is sure to finish


def find_optimal_policy(mdp: CraftingMdp, tolerance: float, start: ValuedPolicy | None = None) -> ValuedPolicy:
    """Return the policy with the least expected cost from every state. `start` is a proper policy, if one is known."""
    true_costs = mdp.action_costs
    positive_costs = np.maximum(true_costs, _FREE_ACTION_COST * min(true_costs[true_costs > 0], default=1.0))
    try:
        if start is None:
            start = _find_proper_policy(mdp)
        else:
            mdp.choose_offers_by(start.values)
        optimal = _iterate(mdp, positive_costs, start, tolerance)
    except ConvergenceError:
        raise InputError(
            f"The goal '{describe_goal(mdp.problem.task.goal)}' is too unlikely for the solver: it would take "
            "billions of uses. Ask for less, or price more items."
        ) from None
    if true_costs.all():
        return optimal
    return ValuedPolicy(optimal.policy, _evaluate(mdp, true_costs, optimal, tolerance))


def _iterate(mdp: CraftingMdp, action_costs: Float64Array, current: ValuedPolicy, tolerance: float) -> ValuedPolicy:
    """Run policy iteration from a policy that is proper wherever its values, which are only a guess, are finite."""
    for _ in range(_MAX_ITERATIONS):
        evaluated = ValuedPolicy(current.policy, _evaluate(mdp, action_costs, current, tolerance))
        improved = _improve(mdp, action_costs, evaluated, tolerance)
        if improved is None:
            return evaluated
        current = improved
    raise ConvergenceError


def _evaluate(mdp: CraftingMdp, action_costs: Float64Array, guess: ValuedPolicy, tolerance: float) -> Float64Array:
    """Return the true values of `guess.policy`, starting the linear solver from `guess.values`."""
    has_action = guess.policy != NO_ACTION
    is_dead_end = np.isinf(guess.values)
    step_costs = costs_by_state(action_costs, guess.policy)
    if not step_costs.any():
        return np.where(is_dead_end, np.inf, 0.0)
    max_residual = _EVALUATION_TOLERANCE * tolerance * action_costs[action_costs > 0].min()
    finite_guess = np.where(has_action, guess.values, 0.0)
    values = MarkovChain(mdp, guess.policy).expected_costs(step_costs, finite_guess, max_residual)
    return np.where(is_dead_end, np.inf, np.maximum(values, 0.0) * has_action)


def _improve(
    mdp: CraftingMdp, action_costs: Float64Array, current: ValuedPolicy, tolerance: float
) -> ValuedPolicy | None:
    """Return the greedy policy for `current.values`, or None if it is no better. Its values are a guess."""
    mdp.choose_offers_by(current.values)
    max_value = current.values[np.isfinite(current.values)].max(initial=0)
    best_values = current.values - _ROUNDING_MARGIN * max_value
    policy = current.policy.copy()
    is_improved = False
    affordable = np.flatnonzero(action_costs < max_value).tolist()  # no other action can improve any state
    for index, next_values in mdp.expected_next_values(current.values, affordable):
        source = mdp.actions[index].source
        q_values = next_values + action_costs[index] * (1 + tolerance)
        better = np.flatnonzero(q_values < best_values[source])
        best_values[source][better] = q_values[better]
        policy[source][better] = index
        is_improved = is_improved or len(better) > 0
    return ValuedPolicy(policy, best_values) if is_improved else None


def _find_proper_policy(mdp: CraftingMdp) -> ValuedPolicy:
    """Return a policy that is proper wherever any policy is. Its values are 0 there, and infinite elsewhere.

    It comes from value iteration on the discounted probability of finishing, which ignores costs:

        score(s) = 1 if s meets the goal, and otherwise max_a discount * sum_t P(t | s, a) score(t).

    A state whose score stays 0 is a dead end. Dead ends then get the score -inf, which rules out every action that
    risks one. That may create more dead ends, so the search is repeated until their set stops growing.
    """
    all_actions = range(len(mdp.actions))
    is_dead_end = np.zeros(mdp.num_states, np.bool_)
    while True:
        scores = np.where(is_dead_end, -np.inf, (mdp.num_missing == 0).astype(np.float64))
        policy = np.full(mdp.num_states, NO_ACTION)
        extra_sweeps = 0
        while extra_sweeps < _EXTRA_SEARCH_SWEEPS:
            previous = scores.copy()
            mdp.choose_offers_by(-previous)
            for index, next_values in mdp.expected_next_values(-previous, all_actions):
                action = mdp.actions[index]
                action_scores = -_SEARCH_DISCOUNT * next_values if action.changes else next_values + _RESTART_SCORE
                better = np.flatnonzero((action_scores > scores[action.source]) & ~is_dead_end[action.source])
                scores[action.source][better] = action_scores[better]
                policy[action.source][better] = index
            if np.array_equal(scores > 0, previous > 0):
                extra_sweeps += 1
        if np.array_equal(scores <= 0, is_dead_end):
            return ValuedPolicy(policy, np.where(is_dead_end, np.inf, 0.0))
        is_dead_end = scores <= 0


def states_that_can_finish(mdp: CraftingMdp) -> BoolArray:
    """Return whether each state has a positive probability of reaching the goal without starting over."""
    action_indices = [index for index, action in enumerate(mdp.actions) if action.use.effect != START_OVER]
    reaches_goal: BoolArray = mdp.num_missing == 0
    while True:
        previous = reaches_goal.copy()
        values = -previous.astype(np.float64)
        mdp.choose_offers_by(values)
        for index, next_values in mdp.expected_next_values(values, action_indices):
            reaches_goal[mdp.actions[index].source] |= next_values < 0
        if np.array_equal(reaches_goal, previous):
            return reaches_goal
