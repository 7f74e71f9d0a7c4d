"""The cart and pole of Barto, Sutton and Anderson (1983), with the constants of Gymnasium's CartPole-v1."""

import math

from playmill import kit

GRAVITY = 9.8  # m/s²
POLE_MASS = 0.1  # kg
TOTAL_MASS = POLE_MASS + 1.0
HALF_POLE = 0.5  # m
LEVERAGE = POLE_MASS * HALF_POLE / TOTAL_MASS  # m
PUSH = 10.0  # N
TICK = 0.02  # s
TRACK_END = 2.4  # m from the centre
FALLEN = math.radians(12)
START_SPREAD = 0.05

LEFT, RIGHT = range(2)


class State(kit.Record):
    position: kit.f64
    velocity: kit.f64
    angle: kit.f64
    spin: kit.f64
    rng: kit.Rng


@kit.rule
def reset(state: State, tables: kit.Tables) -> None:
    state.position = kit.uniform(state.rng, -START_SPREAD, START_SPREAD)
    state.velocity = kit.uniform(state.rng, -START_SPREAD, START_SPREAD)
    state.angle = kit.uniform(state.rng, -START_SPREAD, START_SPREAD)
    state.spin = kit.uniform(state.rng, -START_SPREAD, START_SPREAD)


@kit.rule
def sine_and_cosine(angle: float) -> tuple[float, float]:
    """While the pole stands, Chebyshev fits are right to eleven digits, and far quicker than the library."""
    if abs(angle) > FALLEN:
        return math.sin(angle), math.cos(angle)
    square = angle * angle
    fourth = square * square
    sine = angle + angle * square * ((-0.1666666666594 + square * 0.00833333035245) - fourth * 0.00019823145955)
    return sine, (1 - square * 0.49999999993463) + fourth * (0.04166663984219 - square * 0.00138725790363)


@kit.rule
def step(state: State, tables: kit.Tables, action: kit.Action, reward: kit.Channels) -> kit.Outcome:
    sine, cosine = sine_and_cosine(state.angle)
    side = 2 * action.push - 1  # a branch here could not be predicted
    drive = side * (PUSH / TOTAL_MASS) + LEVERAGE * (state.spin * state.spin) * sine
    inertia = 4 / 3 * HALF_POLE - LEVERAGE * cosine * cosine
    spin_change = (GRAVITY * sine - cosine * drive) / inertia
    acceleration = drive - LEVERAGE * cosine * spin_change

    state.position += TICK * state.velocity
    state.velocity += TICK * acceleration
    state.angle += TICK * state.spin
    state.spin += TICK * spin_change

    reward.upright += 1.0
    return kit.FAILURE if abs(state.position) > TRACK_END or abs(state.angle) > FALLEN else kit.ONGOING


@kit.rule
def observe(state: State, tables: kit.Tables, out: kit.Observation) -> None:
    out.motion[0] = state.position
    out.motion[1] = state.velocity
    out.motion[2] = state.angle
    out.motion[3] = state.spin


@kit.rule
def scripted(state: State, tables: kit.Tables, action: kit.Action) -> None:
    """Push the cart under the pole, with a slight lean towards the centre of the track."""
    lean = state.angle + 0.3 * state.spin + 0.02 * state.position + 0.06 * state.velocity
    action.push = RIGHT if lean > 0 else LEFT
