"""The arena, and the state of a hunt in it. Units are pixels and seconds, and y points down."""

import numpy as np
from numpy.typing import NDArray

from playmill import kit

WIDTH, HEIGHT = 1600.0, 900.0
CENTRE_X, CENTRE_Y = WIDTH / 2, HEIGHT / 2
FRAME_RATE = 60
TICK = 1 / FRAME_RATE

HUNTER_RADIUS, PLAYER_HIT_RADIUS = 15.0, 14.0
CATCH_DISTANCE = HUNTER_RADIUS + PLAYER_HIT_RADIUS
HUNTER_SPEED = 60.0
MAX_TURN = 3.0 * TICK  # radians a frame

STILL, CIRCLING, ROAMING = range(3)  # the phases, counted from 0
LEAD, STRAIGHT, NEVER, CIRCLE = range(4)  # how the scripted hunter steers


class Rules(kit.Tables):
    phase: int  # or -1, for that of the curriculum
    frame_limits: NDArray[np.int64]  # by phase
    lost_distance: float
    faces_player: bool
    sees_velocity: bool
    script: int


class Body(kit.Record):
    x: kit.f64
    y: kit.f64
    speed_x: kit.f64
    speed_y: kit.f64


class Hunt(kit.Record):
    stage: kit.i32  # the phase
    frames: kit.i32
    clock: kit.i32  # in frames, for the player's patterns; an episode starts at any time
    hunter: Body
    player: Body
    distance: kit.f64
    cosine: kit.f64  # of the angle that the player's curves run on. Turning these is cheaper than calling cos and sin.
    sine: kit.f64
    waypoint_x: kit.f64
    waypoint_y: kit.f64
    rng: kit.Rng
