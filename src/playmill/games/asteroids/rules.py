"""The hunt: starts, steering and endings."""

import math

from playmill import kit
from playmill.games.asteroids.arena import (
    CATCH_DISTANCE,
    HEIGHT,
    HUNTER_SPEED,
    MAX_TURN,
    TICK,
    WIDTH,
    Body,
    Hunt,
    Rules,
)
from playmill.games.asteroids.patterns import move_player, place_player, redraw_plans

FULL_STEER = math.pi / 2  # how far the wanted heading is from the present one, at an action of 1
START_DISTANCES = ((100.0, 200.0), (150.0, 300.0), (200.0, 400.0))  # by phase
START_MARGIN = 50.0
STRAY_MARGIN = 50.0  # how far outside the arena the hunter can get


@kit.rule
def reset(hunt: Hunt, rules: Rules) -> None:
    if rules.phase >= 0:
        hunt.stage = rules.phase
    place_player(hunt)
    hunter, (nearest, farthest) = hunt.hunter, START_DISTANCES[hunt.stage]
    bearing = 0.0
    while not (START_MARGIN <= hunter.x <= WIDTH - START_MARGIN and START_MARGIN <= hunter.y <= HEIGHT - START_MARGIN):
        bearing, hunt.distance = kit.uniform(hunt.rng, -math.pi, math.pi), kit.uniform(hunt.rng, nearest, farthest)
        hunter.x = hunt.player.x - hunt.distance * math.cos(bearing)
        hunter.y = hunt.player.y - hunt.distance * math.sin(bearing)
    heading = bearing if rules.faces_player else kit.uniform(hunt.rng, -math.pi, math.pi)
    hunter.speed_x, hunter.speed_y = HUNTER_SPEED * math.cos(heading), HUNTER_SPEED * math.sin(heading)


@kit.rule
def fly(hunter: Body, steer: float) -> None:
    """Turn toward the wanted heading as fast as the hunter can, and move on."""
    turn = min(max(steer * FULL_STEER, -MAX_TURN), MAX_TURN)
    square = turn * turn  # so small that these series are exact to 1e-12
    cosine, sine = 1 - square * (1 / 2 - square * (1 / 24 - square / 720)), turn * (1 - square * (1 / 6 - square / 120))
    hunter.speed_x, hunter.speed_y = (
        hunter.speed_x * cosine - hunter.speed_y * sine,
        hunter.speed_y * cosine + hunter.speed_x * sine,
    )
    hunter.x = min(max(hunter.x + hunter.speed_x * TICK, -STRAY_MARGIN), WIDTH + STRAY_MARGIN)
    hunter.y = min(max(hunter.y + hunter.speed_y * TICK, -STRAY_MARGIN), HEIGHT + STRAY_MARGIN)


@kit.rule
def measure_distance(hunt: Hunt) -> None:
    across, down = hunt.player.x - hunt.hunter.x, hunt.player.y - hunt.hunter.y
    hunt.distance = max(math.sqrt(across * across + down * down), 1e-9)


@kit.rule
def step(hunt: Hunt, rules: Rules, action: kit.Action, reward: kit.Channels) -> kit.Outcome:
    hunt.frames += 1
    move_player(hunt)
    fly(hunt.hunter, action.steer)
    measure_distance(hunt)
    if hunt.distance < CATCH_DISTANCE:
        reward.catch += 1.0
        return kit.SUCCESS
    if hunt.distance > rules.lost_distance:
        return kit.FAILURE
    return kit.CUTOFF if hunt.frames >= rules.frame_limits[hunt.stage] else kit.ONGOING  # the hunter sees no clock


@kit.rule
def resample_hidden(hunt: Hunt, rules: Rules) -> None:
    redraw_plans(hunt)


@kit.rule
def measure(hunt: Hunt, rules: Rules, out: kit.Channels) -> None:
    out.frames = hunt.frames
