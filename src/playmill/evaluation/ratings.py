"""Elo ratings with 95% intervals, from the results of games between pairs of players.

The model is Bradley and Terry's: a lead of d Elo points means a mean score of 1 / (1 + 10^(-d / 400)). A game's score
is its margin, scaled so that the largest margin seen counts as 1 for the winner and 0 for the loser. In a game that is
simply won, drawn or lost, those are the usual 1, ½ and 0. In a game for stakes, the score follows the winnings.

Ratings maximise the likelihood with Firth's penalty (1993). That gives each pair a virtual draw, weighted by how much
the ratings rest on that pair, which keeps a perfect score finite and removes most of the bias. The intervals use the
sandwich estimate of the covariance, with seeds as the independent samples, so they allow for draws, for paired games,
and for results that the model does not fit.
"""

import math
from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from typing import Self, TypeVar

import numpy as np

from playmill.evaluation.statistics import Estimate, critical_value
from playmill.utils.array_types import Float64Array
from playmill.utils.game_results import MAX_DRAW_MARGIN

Player = TypeVar("Player", bound=Hashable)

_ELO_PER_LOGIT = 400 / math.log(10)
_PRIOR_SEEDS = 0.5  # the weight of a whole virtual draw: one game, where a seed has two
_MAX_NEWTON_STEPS = 200


@dataclass(frozen=True)
class PairResult:
    """The games between two players, as the first sees them. A seed is played once for each seating."""

    seeds: int
    mean: float  # of the margins
    squared_deviations: float  # the sum over the seeds of (the seed's mean margin - mean)²
    largest: float  # of the margins' sizes
    wins: int
    draws: int
    losses: int

    @classmethod
    def of(cls, margins: Float64Array) -> Self:
        """Summarise the first player's margins, which have the shape (seeds, seatings)."""
        by_seed = margins.mean(axis=1)
        wins = int((margins > MAX_DRAW_MARGIN).sum())
        losses = int((margins < -MAX_DRAW_MARGIN).sum())
        squared_deviations = float(len(by_seed) * by_seed.var())
        largest = float(abs(margins).max())
        draws = margins.size - wins - losses
        return cls(len(by_seed), float(by_seed.mean()), squared_deviations, largest, wins, draws, losses)


def largest_margin(results: Mapping[tuple[Player, Player], PairResult]) -> float:
    """Return the margin that counts as a full point."""
    return max(max(result.largest for result in results.values()), MAX_DRAW_MARGIN)


def fit_ratings(results: Mapping[tuple[Player, Player], PairResult], anchor: Player) -> dict[Player, Estimate]:
    """Return each player's rating, on a scale on which `anchor` has 0. A chain of pairs must link each to it."""
    players = [player for player in dict.fromkeys(player for pair in results for player in pair) if player != anchor]
    # Each row gives a pair's difference in rating, as a function of all ratings.
    design = np.array([[(player == first) - (player == second) for player in players] for first, second in results])

    scale = 2 * largest_margin(results)
    seeds = np.array([result.seeds for result in results.values()])
    played_scores = 0.5 + np.array([result.mean for result in results.values()]) / scale
    squared_deviations = np.array([result.squared_deviations for result in results.values()]) / scale**2

    logits = np.zeros(len(players))
    for _ in range(_MAX_NEWTON_STEPS):
        expected = 1 / (1 + np.exp(-design @ logits))
        information = seeds * expected * (1 - expected)
        inverse_hessian = np.linalg.inv(design.T * information @ design)
        leverages = information * ((design @ inverse_hessian) * design).sum(axis=1)
        residuals = seeds * (played_scores - expected) + _PRIOR_SEEDS * leverages * (0.5 - expected)
        step = inverse_hessian @ design.T @ residuals
        logits += step / max(abs(step).max(), 1)  # a longer step might overshoot
        if abs(step).max() < 1e-9:
            break

    # The variance of each pair's total score. A few seeds may miss a rare upset, so a virtual one is added.
    variances = squared_deviations + leverages * (expected**2 + (1 - expected) ** 2) / 4
    covariance = inverse_hessian @ (design.T * variances @ design) @ inverse_hessian
    ratings = _ELO_PER_LOGIT * logits
    margins = _ELO_PER_LOGIT * critical_value(max(int(seeds.min()), 2)) * np.sqrt(np.diag(covariance))
    estimates = {anchor: Estimate(0.0, 0.0, 0.0)}
    for player, rating, margin in zip(players, ratings.tolist(), margins.tolist(), strict=True):
        estimates[player] = Estimate(rating, rating - margin, rating + margin)
    return estimates


def find_cycles(beats: list[tuple[Player, Player]]) -> list[tuple[Player, ...]]:
    """Return the shortest cycle through each pair (winner, loser) that lies on one. Each player beats the next."""
    cycles: dict[frozenset[Player], tuple[Player, ...]] = {}
    for winner, loser in beats:
        paths: dict[Player, tuple[Player, ...]] = {loser: (loser,)}
        queue = [loser]
        for player in queue:  # breadth first
            for other in (second for first, second in beats if first == player and second not in paths):
                paths[other] = (*paths[player], other)
                queue.append(other)
        if winner in paths:
            cycles.setdefault(frozenset(paths[winner]), (winner, *paths[winner][:-1]))
    return list(cycles.values())
