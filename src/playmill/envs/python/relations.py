"""Finds out by random play whether a PettingZoo env's agents are opponents, which the env does not declare.

The seeds are fixed, so only an env that runs into the time limit can give another answer the next time.
"""

import contextlib
import copy
import time
from collections.abc import Iterator
from typing import Any

import numpy as np
from gymnasium.spaces import Discrete

from playmill.envs.python.turns import ParallelTurns, Turns
from playmill.utils.array_types import Float64Array

_MAX_MOVES = 2000
_MAX_SECONDS = 5.0
_MAX_GAME_MOVES = 500
_ENOUGH_REWARDS = 8
_ENOUGH_GAMES = 16


def is_zero_sum(parallel_env: Any) -> bool:
    """Return whether the rewards of each step add up to zero, and some are not zero."""
    turns = ParallelTurns(parallel_env)
    num_rewards = 0
    for rewards, _ in _play_randomly(turns):
        if rewards.any():
            if abs(rewards.sum()) > 1e-6 * abs(rewards).max():
                return False
            num_rewards += 1
        if num_rewards == _ENOUGH_REWARDS:
            break
    return num_rewards > 0


def is_cooperative(turns: Turns) -> bool:
    """Return whether the agents all earn the same, or else whether each one's return rises with every other's."""
    games = []
    for _, has_ended in _play_randomly(turns):
        if has_ended:
            games.append(turns.returns.copy())
        if len(games) == _ENOUGH_GAMES:
            break
    returns = np.array(games or [turns.returns])  # (games, seats)
    if np.allclose(returns, returns[:, :1]):
        return bool(returns.any())
    return len(returns) > 2 and bool((np.cov(returns.T) > 0).all())


def _play_randomly(turns: Turns) -> Iterator[tuple[Float64Array, bool]]:
    """Yield each move's rewards by seat, and whether it was its game's last. A fault of the env ends the play."""
    deadline = time.monotonic() + _MAX_SECONDS
    with contextlib.suppress(Exception):  # training will report it
        spaces = [copy.deepcopy(turns.env.action_space(agent)) for agent in turns.agents]
        for seat, space in enumerate(spaces):
            space.seed(seat)
        has_ended = True
        for move in range(_MAX_MOVES):
            if time.monotonic() > deadline:
                return
            if has_ended:
                turns.reset(move)
                first_move = move
            assert turns.seat is not None
            space = spaces[turns.seat]
            mask = turns.mask(turns.seat) if isinstance(space, Discrete) else None
            before = turns.returns.copy()
            turns.play(space.sample(None if mask is None else np.asarray(mask, np.int8)))
            has_ended = turns.seat is None or move - first_move >= _MAX_GAME_MOVES
            yield turns.returns - before, has_ended
