"""The arena, and the state of a hunt in it. Units are pixels, seconds and radians, and y points down."""

import numpy as np
from numpy.typing import NDArray

from playmill import kit

WIDTH = 1600.0
HEIGHT = 900.0
CENTRE_X = WIDTH / 2
CENTRE_Y = HEIGHT / 2
FRAME_RATE = 60  # a step is one frame
FRAME_SECONDS = 1 / FRAME_RATE

HUNTER_RADIUS = 15.0
PLAYER_HIT_RADIUS = 14.0
CATCH_DISTANCE = HUNTER_RADIUS + PLAYER_HIT_RADIUS
MIN_DISTANCE = 1e-9  # distances are raised to at least this, so that they are safe to divide by

HUNTER_SPEED = 60.0  # it never changes
MAX_TURN = 3.0 * FRAME_SECONDS  # in one frame

STILL, CIRCLING, ROAMING = range(3)  # the phases, which users count from 1
ANY_PHASE = -1


class HuntTables(kit.Tables):
    """The settings that the rules read. `AsteroidsSettings` describes them."""

    phase: int  # counted from 0, or ANY_PHASE to play the curriculum's stage
    frame_limits: NDArray[np.int64]  # one for each phase
    lost_distance: float
    faces_player: bool
    sees_velocity: bool
    script: int  # an index into `interceptor.SCRIPTS`


class Ship(kit.Record):
    """The position and velocity of the hunter or the player."""

    x: kit.f64
    y: kit.f64
    speed_x: kit.f64
    speed_y: kit.f64


class Hunt(kit.Record):
    """The state of one env."""

    stage: kit.i32  # the phase: STILL, CIRCLING or ROAMING
    frames: kit.i32  # since the hunt began
    clock: kit.i32  # the time of the player's patterns, in frames; a hunt starts at a random time
    hunter: Ship
    player: Ship
    distance: kit.f64  # between the two ships
    # The angle along the player's circle, spiral or figure of eight. Rotating this pair in each frame is cheaper than
    # calling cos and sin.
    cosine: kit.f64
    sine: kit.f64
    waypoint_x: kit.f64  # where the player flies to in the waypoint pattern
    waypoint_y: kit.f64
    rng: kit.Rng


@kit.rule
def rotate(x: float, y: float, cosine: float, sine: float) -> tuple[float, float]:
    """Return the vector (x, y), rotated by the angle that has this cosine and sine."""
    return x * cosine - y * sine, y * cosine + x * sine


@kit.rule
def is_inside(x: float, y: float, margin: float) -> bool:
    """Return whether the point (x, y) is at least `margin` inside the arena's walls."""
    return margin <= x <= WIDTH - margin and margin <= y <= HEIGHT - margin
