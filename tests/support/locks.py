"""A game that random play never wins."""

from playmill import kit

DEPTH = 16


class Lock(kit.Record):
    opened: kit.i32
    digit: kit.i32
    rng: kit.Rng


@kit.rule
def reset(state, tables):
    state.digit = kit.below(state.rng, 4)


@kit.rule
def step(state, tables, action, reward):
    """Digit 4 wastes a turn, and any other wrong one ends it."""
    if action.digit == 4:
        return kit.ONGOING
    if action.digit != state.digit:
        return kit.FAILURE
    state.opened, state.digit = state.opened + 1, (3 * state.digit + state.opened) % 4
    reward.score += state.opened == DEPTH
    return kit.SUCCESS if state.opened == DEPTH else kit.ONGOING


@kit.rule
def observe(state, tables, out):
    out.dial[0], out.dial[1] = state.opened, state.digit


@kit.rule
def scripted(state, tables, action):
    action.digit = state.digit


def lock(**more):
    parts = {"observation": {"dial": kit.Ids(2, DEPTH + 1)}, "action": {"digit": kit.Choice(5)}, "max_steps": 80}
    return kit.Game(state=Lock, reset=reset, step=step, observe=observe, scripted=scripted, **parts | more)
