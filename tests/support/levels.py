"""A compiled game whose levels, luck and hidden state are set by its tables, so that its true figures are known."""

import numpy as np
from numpy.typing import NDArray

from playmill import kit


class Draw(kit.Record):
    case: kit.i32
    coin: kit.i32
    rng: kit.Rng


class Odds(kit.Tables):
    chances: NDArray[np.float64]  # of a win, by level
    prizes: NDArray[np.float64]  # for a win, by level
    needs_coin: bool  # a win also takes naming a coin that is never shown


@kit.rule
def reset(state, tables):
    if state.case < 0:
        state.case = kit.below(state.rng, len(tables.chances))
    toss(state, tables)


@kit.rule
def toss(state, tables):
    state.coin = kit.below(state.rng, 2)


@kit.rule
def observe(state, tables, out):
    out.level[0] = state.case


@kit.rule
def step(state, tables, action, reward):
    if kit.random(state.rng) >= tables.chances[state.case] or (tables.needs_coin and action.side != state.coin):
        return kit.FAILURE
    reward.score += tables.prizes[state.case]
    return kit.SUCCESS


@kit.rule
def scripted(state, tables, action):
    action.side = 0


def level_game(chances, prizes=1.0, needs_coin=False, **more):
    """An episode is one step."""
    chances = np.array(chances, np.float64)
    parts = {"cases": len(chances), "scripted": scripted} | more
    return kit.Game(
        state=Draw,
        tables=Odds(chances=chances, prizes=np.ones(len(chances)) * prizes, needs_coin=needs_coin),
        observation={"level": kit.Vector(1)},
        action={"side": kit.Choice(2)},
        reset=reset,
        observe=observe,
        step=step,
        max_steps=1,
        **parts,
    )
