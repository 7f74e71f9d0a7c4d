"""Probes of accounting: cut-offs, delayed reward, shaping, risk, and episodes of very different lengths."""

import functools

from playmill import kit

HORIZON = 8
QUICK_LOSS, SLOW_WIN = 2, 200
CORRIDOR = 24
BACK, FORWARD = range(2)
SAFE_PAY, RISKY_PAY = 1.0, 3.0
PULLS = 4


class Walker(kit.Record):
    position: kit.i32
    heads: bool
    rng: kit.Rng


@kit.rule
def toss(state: Walker, tables: kit.Tables) -> None:
    state.heads = kit.random(state.rng) < 0.5


@kit.rule
def show_nothing(state: Walker, tables: kit.Tables, out: kit.Observation) -> None:
    out.place[0] = 1.0


@kit.rule
def show_position(state: Walker, tables: kit.Tables, out: kit.Observation) -> None:
    out.place[0] = state.position / CORRIDOR


_walker_game = functools.partial(
    kit.Game,
    state=Walker,
    reset=toss,
    observation={"place": kit.Vector(1, normalize=False)},
    action={"move": kit.Choice(["back", "forward"])},
    perfect_information=True,
)


@kit.rule
def earn(state: Walker, tables: kit.Tables, action: kit.Action, reward: kit.Channels) -> kit.Outcome:
    reward.score += 1.0
    return kit.ONGOING


def horizon() -> kit.Game:
    """A reward of 1 for ever, cut off after 8 steps. The value is 1 / (1 − discount) only if cut-offs bootstrap."""
    return _walker_game(observe=show_nothing, step=earn, max_steps=HORIZON, survival=True)


@kit.rule
def await_fate(state: Walker, tables: kit.Tables, action: kit.Action, reward: kit.Channels) -> kit.Outcome:
    state.position += 1
    if state.position < (SLOW_WIN if state.heads else QUICK_LOSS):
        return kit.ONGOING
    reward.score += state.heads
    return kit.SUCCESS if state.heads else kit.FAILURE


@kit.rule
def toss_again(state: Walker, tables: kit.Tables) -> None:
    """The coin is unseen until the episode outlasts the quick loss."""
    if state.position < QUICK_LOSS:
        toss(state, tables)


def coin() -> kit.Game:
    """A coin picks a 2-step loss or a 200-step win. An evaluation that favours short episodes is far from 50%."""
    return _walker_game(observe=show_nothing, step=await_fate, resample_hidden=toss_again, perfect_information=False)


@kit.rule
def walk(state: Walker, tables: kit.Tables, action: kit.Action, reward: kit.Channels) -> kit.Outcome:
    state.position += 1 if action.move == FORWARD else -1
    if state.position == CORRIDOR:
        reward.score += 1.0
        return kit.SUCCESS
    return kit.ONGOING


@kit.rule
def nearness(state: Walker, tables: kit.Tables) -> float:
    return state.position / CORRIDOR - 1.0


@kit.rule
def press_on(state: Walker, tables: kit.Tables, action: kit.Action) -> None:
    action.move = FORWARD


def corridor() -> kit.Game:
    """The only reward is 24 steps away, with 4 to spare. Chance all but never finds it; the potential leads there."""
    return _walker_game(observe=show_position, step=walk, potential=nearness, scripted=press_on, max_steps=CORRIDOR + 4)


@kit.rule
def wager(state: Walker, tables: kit.Tables, action: kit.Action, reward: kit.Channels) -> kit.Outcome:
    reward.score += RISKY_PAY * (kit.random(state.rng) < 0.5) if action.arm else SAFE_PAY
    state.position += 1
    return kit.ONGOING if state.position < PULLS else kit.SUCCESS


def gamble() -> kit.Game:
    """Four pulls of an arm that pays 1, or of one that pays 0 or 3. A risk above about 0.2 prefers the safe arm."""
    return _walker_game(action={"arm": kit.Choice(["safe", "risky"])}, observe=show_position, step=wager)
