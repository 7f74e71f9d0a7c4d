"""Successive elimination: finding the best of a few actions with a fixed budget of noisy rollouts.

All actions are played from the same seeds (common random numbers), so that the luck they share cancels when they are
compared. After each batch of rollouts, the actions that are clearly behind are dropped.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from playmill.utils.array_types import Float64Array, Int64Array

PlayRollouts = Callable[[Int64Array, NDArray[np.uint64]], tuple[Float64Array, int]]
"""Takes an action's index and a seed for each rollout. Returns each rollout's return, and the steps taken in all."""

_ELIMINATION_MARGIN = 1.5  # an action is dropped once it is this many standard errors behind the best
_MIN_SEEDS = 2  # in a batch, since a standard error needs two


@dataclass(frozen=True)
class EliminationResult:
    """What successive elimination found."""

    returns: list[Float64Array]
    """For each action, the return of each of its rollouts. The n-th rollouts of all actions share a seed."""
    best: int
    """The index of the chosen action."""


def successive_elimination(
    play: PlayRollouts,
    num_actions: int,
    batch_size: int,
    step_budget: int,
    rng: np.random.Generator,
    contenders: int | None = None,
) -> EliminationResult:
    """Choose among some actions. Action 0 is the default, and is chosen unless another is shown to be better.

    Args:
        play: Plays a batch of rollouts.
        num_actions: The number of actions.
        batch_size: The rollouts in a batch, which the remaining actions share. Each gets at least two.
        step_budget: About how many steps to take in all. At least one batch is played.
        rng: The source of the rollouts' seeds.
        contenders: Only so many of the first actions go on after the first batch, and may be chosen. By default all.
    """
    returns = [np.zeros(0)] * num_actions
    remaining = list(range(num_actions))
    steps = 0
    while True:
        num_seeds = max(batch_size // len(remaining), _MIN_SEEDS)
        seeds = rng.integers(2**63, size=num_seeds, dtype=np.uint64)
        batch_returns, batch_steps = play(np.repeat(remaining, num_seeds), np.tile(seeds, len(remaining)))
        steps += max(batch_steps, 1)
        for action, new_returns in zip(remaining, batch_returns.reshape(len(remaining), -1), strict=True):
            returns[action] = np.concatenate([returns[action], new_returns])
        remaining = _survivors(returns, [action for action in remaining if action < (contenders or num_actions)])
        # Another batch is played only if at least half of it fits into the budget.
        if len(remaining) == 1 or steps + batch_steps / 2 >= step_budget:
            return EliminationResult(returns, _best_action(returns, remaining))


def _survivors(returns: list[Float64Array], actions: list[int]) -> list[int]:
    """Return those of `actions` that are not clearly worse than the one with the highest mean."""
    best = max(actions, key=lambda action: returns[action].mean())
    survivors = []
    for action in actions:
        gap, standard_error = paired_difference(returns[best], returns[action])
        if action == best or gap < _ELIMINATION_MARGIN * standard_error:
            survivors.append(action)
    return survivors


def _best_action(returns: list[Float64Array], survivors: list[int]) -> int:
    """Return the action whose advantage over action 0 has the highest lower confidence bound."""
    # The best of n equally good actions leads by up to about this many standard errors, by luck alone.
    margin = np.sqrt(2 * np.log(len(returns)))

    def lower_bound(action: int) -> float:
        advantage, standard_error = paired_difference(returns[action], returns[0])
        return float(advantage - margin * standard_error)

    return max([0, *survivors], key=lower_bound)


def paired_difference(returns: Float64Array, others: Float64Array) -> tuple[float, float]:
    """Return the mean of `returns - others` over the seeds that both were played from, and its standard error."""
    count = min(len(returns), len(others))
    differences = returns[:count] - others[:count]
    small_sample_factor = 1 + 3 / (count - 1)  # widens the error, as Student's t does
    return float(differences.mean()), float(differences.std(ddof=1) / np.sqrt(count) * small_sample_factor)
