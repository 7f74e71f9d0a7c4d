"""Choosing among actions in a game of chance: each meets the same futures, and those that fall behind drop out."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from playmill.utils.array_types import Float64Array, Int64Array

Play = Callable[[Int64Array, NDArray[np.uint64]], tuple[Float64Array, int]]
"""Plays each of these actions in the future of its seed. Returns what each came to, and the steps taken in all."""

_DROP_AT = 1.5  # standard errors behind the leader


@dataclass(frozen=True)
class Race:
    returns: list[Float64Array]
    """For each action, in each future that it met. All meet them in the same order."""
    winner: int


def _lead(returns: Float64Array, others: Float64Array) -> tuple[float, float]:
    """The mean difference over the futures that both met, and its standard error, widened where those are few."""
    count = min(len(returns), len(others))
    gaps = returns[:count] - others[:count]
    return float(gaps.mean()), float(gaps.std(ddof=1) / np.sqrt(count) * (1 + 3 / (count - 1)))


def race(play: Play, actions: int, rows: int, steps: int, rng: np.random.Generator) -> Race:
    """In heats of up to `rows` plays, for about `steps`. Action 0 wins unless another shows itself better."""
    returns, running, spent, cost = [np.zeros(0)] * actions, list(range(actions)), 0, 0
    while spent == 0 or (len(running) > 1 and spent + cost / 2 < steps):
        seeds = rng.integers(2**63, size=max(rows // len(running), 2), dtype=np.uint64)
        results, cost = play(np.repeat(running, len(seeds)), np.tile(seeds, len(running)))
        spent += max(cost, 1)
        for action, own in zip(running, results.reshape(len(running), -1), strict=True):
            returns[action] = np.concatenate([returns[action], own])
        leader = max(running, key=lambda action: returns[action].mean())
        leads = {action: _lead(returns[leader], returns[action]) for action in running}
        running = [action for action, (mean, error) in leads.items() if action == leader or mean < _DROP_AT * error]
    by_luck = np.sqrt(2 * np.log(actions))  # standard errors, which the best of so many equals may lead by
    bounds = {action: np.dot(_lead(returns[action], returns[0]), (1, -by_luck)) for action in (0, *running)}
    return Race(returns, max(bounds, key=bounds.__getitem__))
