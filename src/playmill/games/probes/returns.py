"""Probes of how returns are computed: truncation, episodes of very different lengths, shaping and risk.

A rule that several probes share is compiled only once.
"""

import functools

from playmill import kit

BACK, FORWARD = range(2)  # the options of `action.move`
CORRIDOR_LENGTH = 24


class WalkerState(kit.Record):
    """The state of every probe in this file."""

    position: kit.i32  # in `corridor`, the distance walked; in `coin` and `gamble`, the steps taken
    heads: bool  # only `coin` reads it
    rng: kit.Rng


@kit.rule
def toss_coin(state: WalkerState, tables: kit.Tables) -> None:
    state.heads = kit.random(state.rng) < 0.5


@kit.rule
def observe_constant(state: WalkerState, tables: kit.Tables, out: kit.Observation) -> None:
    out.place[0] = 1.0


@kit.rule
def observe_position(state: WalkerState, tables: kit.Tables, out: kit.Observation) -> None:
    out.place[0] = state.position / CORRIDOR_LENGTH


_walker_game = functools.partial(
    kit.Game,
    state=WalkerState,
    observation={"place": kit.Vector(1, normalize=False)},
    action={"move": kit.Choice(["back", "forward"])},
    reset=toss_coin,
    perfect_information=True,
)


# horizon

HORIZON_STEPS = 8


def horizon() -> kit.Game:
    """Tests that a truncated episode bootstraps from the value of its last state.

    Every step pays 1, and episodes are truncated after 8 steps. The right value is 1 / (1 − gamma).
    """
    return _walker_game(observe=observe_constant, step=step_horizon, max_steps=HORIZON_STEPS, survival=True)


@kit.rule
def step_horizon(state: WalkerState, tables: kit.Tables, action: kit.Action, reward: kit.Channels) -> kit.Outcome:
    reward.score += 1.0
    return kit.ONGOING


# coin

LOSS_STEPS = 2
WIN_STEPS = 200


def coin() -> kit.Game:
    """Tests that evaluation does not favour short episodes.

    A hidden coin decides between a loss after 2 steps and a win after 200. The right success rate is 50%, whatever
    the agent does.
    """
    return _walker_game(
        observe=observe_constant,
        step=step_coin,
        resample_hidden=resample_coin,
        perfect_information=False,
    )


@kit.rule
def step_coin(state: WalkerState, tables: kit.Tables, action: kit.Action, reward: kit.Channels) -> kit.Outcome:
    state.position += 1
    episode_length = WIN_STEPS if state.heads else LOSS_STEPS
    if state.position < episode_length:
        return kit.ONGOING
    if state.heads:
        reward.score += 1.0
        return kit.SUCCESS
    return kit.FAILURE


@kit.rule
def resample_coin(state: WalkerState, tables: kit.Tables) -> None:
    """Toss the coin again, unless the episode has outlasted a loss and so given the coin away."""
    if state.position < LOSS_STEPS:
        toss_coin(state, tables)


# corridor

SPARE_STEPS = 4


def corridor() -> kit.Game:
    """Tests potential-based reward shaping.

    The only reward is 24 steps away, with 4 steps to spare, so random play almost never finds it. Always moving
    forward, as the potential suggests, earns a return of 1.
    """
    return _walker_game(
        observe=observe_position,
        step=step_corridor,
        potential=corridor_potential,
        scripted=move_forward,
        max_steps=CORRIDOR_LENGTH + SPARE_STEPS,
    )


@kit.rule
def step_corridor(state: WalkerState, tables: kit.Tables, action: kit.Action, reward: kit.Channels) -> kit.Outcome:
    state.position += 1 if action.move == FORWARD else -1
    if state.position == CORRIDOR_LENGTH:
        reward.score += 1.0
        return kit.SUCCESS
    return kit.ONGOING


@kit.rule
def corridor_potential(state: WalkerState, tables: kit.Tables) -> float:
    """Return a potential that rises from -1 at the start to 0 at the goal."""
    return state.position / CORRIDOR_LENGTH - 1.0


@kit.rule
def move_forward(state: WalkerState, tables: kit.Tables, action: kit.Action) -> None:
    action.move = FORWARD


# gamble

SAFE, RISKY = range(2)  # the options of `action.arm`
SAFE_REWARD = 1.0
RISKY_REWARD = 3.0  # paid half of the time
NUM_PULLS = 4


def gamble() -> kit.Game:
    """Tests risk aversion.

    In each of 4 steps, the safe arm pays 1 and the risky arm 0 or 3. The risky arm is best, with a mean return of 6,
    until --risk is above about 0.2. Then the safe arm is best, with a return of 4.
    """
    return _walker_game(action={"arm": kit.Choice(["safe", "risky"])}, observe=observe_position, step=step_gamble)


@kit.rule
def step_gamble(state: WalkerState, tables: kit.Tables, action: kit.Action, reward: kit.Channels) -> kit.Outcome:
    if action.arm == SAFE:
        reward.score += SAFE_REWARD
    elif kit.random(state.rng) < 0.5:
        reward.score += RISKY_REWARD
    state.position += 1
    return kit.ONGOING if state.position < NUM_PULLS else kit.SUCCESS
