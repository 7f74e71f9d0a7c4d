"""A game of many cheap attempts at a rare success, whose best policy and values are known."""

from playmill import kit

PRICES = (1.0, 3.0)  # of the cheap attempt and of the dear one
CHANCES = (0.002, 0.01)  # of reaching the last step
LAST_STEP_PRICE = 10.0
BEST_RETURN = -(PRICES[1] / CHANCES[1] + LAST_STEP_PRICE)


class Attempts(kit.Record):
    is_close: bool
    rng: kit.Rng


@kit.rule
def reset(state, tables):
    state.is_close = False


@kit.rule
def start_close(state, tables):
    state.is_close = kit.random(state.rng) < 0.5


@kit.rule
def step(state, tables, action, reward):
    if state.is_close:
        reward.score -= LAST_STEP_PRICE
        return kit.SUCCESS
    reward.score -= PRICES[action.attempt]
    state.is_close = kit.random(state.rng) < CHANCES[action.attempt]
    return kit.ONGOING


@kit.rule
def observe(state, tables, out):
    out.is_close[0] = state.is_close


def attempts():
    return kit.Game(
        state=Attempts,
        observation={"is_close": kit.Vector(1, normalize=False)},
        action={"attempt": kit.Choice(2)},
        reset=reset,
        exploring_reset=start_close,
        step=step,
        observe=observe,
        perfect_information=True,
    )
