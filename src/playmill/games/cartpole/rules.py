"""The cart and pole of Barto, Sutton and Anderson (1983), with the constants of Gymnasium's CartPole-v1.

`@kit.rule` marks a function that Numba compiles. A rule plays one env: it gets that env's state and changes it in
place. It also gets the game's read-only `tables`, which cartpole does not use.
"""

import math

from playmill import kit
from playmill.games.cartpole.trigonometry import sine_and_cosine

GRAVITY = 9.8  # m/s²
CART_MASS = 1.0  # kg
POLE_MASS = 0.1  # kg
TOTAL_MASS = POLE_MASS + CART_MASS
POLE_HALF_LENGTH = 0.5  # m
LEVER_ARM = POLE_MASS * POLE_HALF_LENGTH / TOTAL_MASS  # m, from the hinge to the centre of mass of cart and pole
PUSH_FORCE = 10.0  # N
STEP_SECONDS = 0.02

MAX_POSITION = 2.4  # m; beyond this the cart has left the track
MAX_ANGLE = math.radians(12)  # beyond this the pole has fallen
START_SPREAD = 0.05  # each of the state's four numbers starts within this of zero

LEFT, RIGHT = range(2)  # the options of `action.push`


class CartPoleState(kit.Record):
    """The whole state of one env. Positive numbers are to the right."""

    position: kit.f64  # of the cart, in m from the centre of the track
    velocity: kit.f64  # of the cart, in m/s
    angle: kit.f64  # of the pole, in radians from upright
    spin: kit.f64  # the pole's angular velocity, in rad/s
    rng: kit.Rng  # playmill seeds it before each episode


@kit.rule
def reset(state: CartPoleState, tables: kit.Tables) -> None:
    """Start an episode near the centre of the track, with the pole nearly upright."""
    state.position = kit.uniform(state.rng, -START_SPREAD, START_SPREAD)
    state.velocity = kit.uniform(state.rng, -START_SPREAD, START_SPREAD)
    state.angle = kit.uniform(state.rng, -START_SPREAD, START_SPREAD)
    state.spin = kit.uniform(state.rng, -START_SPREAD, START_SPREAD)


@kit.rule
def step(state: CartPoleState, tables: kit.Tables, action: kit.Action, reward: kit.Channels) -> kit.Outcome:
    """Push the cart for one time step, pay a reward of 1, and return whether the episode goes on."""
    direction = 2 * action.push - 1  # -1 or 1, without a branch, which the CPU could not predict

    # The equations of motion, with forces and the pole's inertia divided by mass.
    sine, cosine = sine_and_cosine(state.angle)
    force = direction * (PUSH_FORCE / TOTAL_MASS) + LEVER_ARM * (state.spin * state.spin) * sine
    inertia = 4 / 3 * POLE_HALF_LENGTH - LEVER_ARM * cosine * cosine
    angular_acceleration = (GRAVITY * sine - cosine * force) / inertia
    acceleration = force - LEVER_ARM * cosine * angular_acceleration

    # Euler integration.
    state.position += STEP_SECONDS * state.velocity
    state.velocity += STEP_SECONDS * acceleration
    state.angle += STEP_SECONDS * state.spin
    state.spin += STEP_SECONDS * angular_acceleration

    reward.upright += 1.0
    if abs(state.position) > MAX_POSITION or abs(state.angle) > MAX_ANGLE:
        return kit.FAILURE
    return kit.ONGOING


@kit.rule
def observe(state: CartPoleState, tables: kit.Tables, out: kit.Observation) -> None:
    """Write what the agent sees into `out`, which has an array for each field of the game's `observation`."""
    out.motion[0] = state.position
    out.motion[1] = state.velocity
    out.motion[2] = state.angle
    out.motion[3] = state.spin


@kit.rule
def scripted(state: CartPoleState, tables: kit.Tables, action: kit.Action) -> None:
    """Choose the action of the baseline `cartpole@scripted`, which pushes the cart under the pole."""
    # The two small terms tip the pole toward the centre of the track, so that the cart does not drift off.
    lean = state.angle + 0.3 * state.spin + 0.02 * state.position + 0.06 * state.velocity
    action.push = RIGHT if lean > 0 else LEFT
