"""Policy iteration (Howard, 1960), started from the solution of a rough model."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from playmill import InputError
from playmill.games.poe2.crafting.goal import describe
from playmill.games.poe2.crafting.uses import START_OVER
from playmill.games.poe2.solver.markov_chain import NO_MOVE, Chain, SingularError
from playmill.games.poe2.solver.mdp import Model
from playmill.games.poe2.solver.problem import Held, Problem
from playmill.kit.typing import Float64Array, Int64Array

_SLACK = 1e-5  # a move replaces another if it saves this share of its price, so costs are optimal within it
_MIN_PRICE = 1e-5  # as a share of the cheapest: were a use quite free, a loop of such uses would tie with progress
_HURRY = 0.99
_SCOUTING_ROUNDS = 30
_MAX_ROUNDS = 200


class Solution(NamedTuple):
    costs: Float64Array  # by ring: infinite where no strategy is sure to finish
    strategy: Int64Array  # by ring: a move, or NO_MOVE


def solve(model: Model) -> Solution:
    rough = Model(model.problem, rough=True)
    prices = model.prices
    charges = np.maximum(prices, _MIN_PRICE * min(prices[prices > 0], default=1.0))
    try:
        first = _improve(rough, charges, _any_way(rough))
        places = model.places_in(rough)
        best = _improve(model, charges, Solution(first.costs[places], first.strategy[places]))
        return best if prices.all() else best._replace(costs=_evaluate(model, prices, best))
    except SingularError:
        raise InputError(
            f"The goal '{describe(model.problem.task.goal)}' is too unlikely for the exact solver: it would take "
            "billions of uses. Ask for less, or price more items."
        ) from None


def _evaluate(model: Model, prices: Float64Array, guess: Solution) -> Float64Array:
    """What the guess's strategy really costs, at these prices by move."""
    playing, hopeless = guess.strategy != NO_MOVE, np.isinf(guess.costs)
    if not (charges := np.append(prices, 0.0)[guess.strategy]).any():
        return np.where(hopeless, np.inf, 0.0)
    tolerance = _SLACK / 20 * prices[prices > 0].min()
    costs = Chain(model, guess.strategy).totals(charges, np.where(playing, guess.costs, 0.0), tolerance)
    return np.where(hopeless, np.inf, np.maximum(costs, 0.0) * playing)


def _improve(model: Model, prices: Float64Array, solution: Solution) -> Solution:
    """The strategy must finish for sure wherever its costs are finite. Each improved one then does too."""
    for _ in range(_MAX_ROUNDS):
        costs = _evaluate(model, prices, solution)
        dearest = costs[np.isfinite(costs)].max(initial=0)
        best, strategy = costs - 1e-12 * dearest, solution.strategy.copy()
        for number, after in model.expectations(costs, np.flatnonzero(prices < dearest).tolist(), np.inf):
            source = model.moves[number].source
            offer = after + prices[number] * (1 + _SLACK)
            better = np.flatnonzero(offer < best[source])
            best[source][better], strategy[source][better] = offer[better], number
        if np.array_equal(strategy, solution.strategy):
            return Solution(costs, strategy)
        solution = Solution(best, strategy)
    raise SingularError


def _any_way(model: Model) -> Solution:
    """A strategy that is sure to finish wherever any is: it takes the moves most likely to finish soon.

    Rings from which nothing can finish are hopeless, moves that risk one are barred, and so on until that settles.
    """
    numbers, hopeless = range(len(model.moves)), np.zeros(model.size, np.bool_)
    while True:
        hopes = np.where(hopeless, -np.inf, (model.missing == 0).astype(np.float64))
        strategy = np.full(model.size, NO_MOVE)
        rounds_left = _SCOUTING_ROUNDS
        while rounds_left:
            before = hopes.copy()
            for number, after in model.expectations(before, numbers, -np.inf):
                move = model.moves[number]
                offer = _HURRY * after if move.draws else after + np.finfo(np.float64).tiny ** 0.5
                better = np.flatnonzero((offer > hopes[move.source]) & ~hopeless[move.source])
                hopes[move.source][better], strategy[move.source][better] = offer[better], number
            rounds_left -= np.array_equal(hopes > 0, before > 0)
        if np.array_equal(hopes <= 0, hopeless):
            return Solution(np.where(hopeless, np.inf, 0.0), strategy)
        hopeless = hopes <= 0


def can_finish(problem: Problem, rarity: int, modifiers: Sequence[Held]) -> bool:
    """Whether any luck could finish this very ring."""
    model = Model(problem, rough=True)
    numbers = [number for number, move in enumerate(model.moves) if move.use.effect != START_OVER]
    ring, hopeful, before = model.locate(rarity, modifiers), model.missing == 0, 0
    while not hopeful[ring] and before < (before := int(hopeful.sum())):
        for number, after in model.expectations(hopeful.astype(np.float64), numbers, -np.inf):
            hopeful[model.moves[number].source] |= after > 0
    return bool(hopeful[ring])
