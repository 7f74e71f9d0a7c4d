"""How a hunt starts, how the hunter flies, and how a hunt ends."""

import math

from playmill import kit
from playmill.games.asteroids.arena import (
    ANY_PHASE,
    CATCH_DISTANCE,
    FRAME_SECONDS,
    HEIGHT,
    HUNTER_SPEED,
    MAX_TURN,
    MIN_DISTANCE,
    WIDTH,
    Hunt,
    HuntTables,
    Ship,
    is_inside,
    rotate,
)
from playmill.games.asteroids.patterns import move_player, place_player

FULL_STEER = math.pi / 2  # the angle from the present heading to the wanted one, at an action of 1
START_DISTANCES = ((100.0, 200.0), (150.0, 300.0), (200.0, 400.0))  # the least and the most, for each phase
START_MARGIN = 50.0  # the hunter starts at least this far inside the walls
STRAY_MARGIN = 50.0  # the hunter can get this far outside the walls


@kit.rule
def reset(hunt: Hunt, tables: HuntTables) -> None:
    """Place the player, and then the hunter at a random bearing and distance from it."""
    if tables.phase != ANY_PHASE:
        hunt.stage = tables.phase
    place_player(hunt)

    hunter = hunt.hunter
    min_distance, max_distance = START_DISTANCES[hunt.stage]
    bearing = 0.0
    while not is_inside(hunter.x, hunter.y, START_MARGIN):  # a new state's (0, 0) is outside, so the loop runs
        bearing = kit.uniform(hunt.rng, -math.pi, math.pi)
        hunt.distance = kit.uniform(hunt.rng, min_distance, max_distance)
        hunter.x = hunt.player.x - hunt.distance * math.cos(bearing)
        hunter.y = hunt.player.y - hunt.distance * math.sin(bearing)

    heading = bearing if tables.faces_player else kit.uniform(hunt.rng, -math.pi, math.pi)
    hunter.speed_x = HUNTER_SPEED * math.cos(heading)
    hunter.speed_y = HUNTER_SPEED * math.sin(heading)


@kit.rule
def step(hunt: Hunt, tables: HuntTables, action: kit.Action, reward: kit.Channels) -> kit.Outcome:
    """Move both ships for one frame, and pay 1 if the hunter catches the player."""
    hunt.frames += 1
    move_player(hunt)
    move_hunter(hunt.hunter, action.steer)
    update_distance(hunt)
    if hunt.distance < CATCH_DISTANCE:
        reward.catch += 1.0
        return kit.SUCCESS
    if hunt.distance > tables.lost_distance:
        return kit.FAILURE
    if hunt.frames >= tables.frame_limits[hunt.stage]:
        return kit.CUTOFF  # a truncation and not a failure, because the hunter sees no clock
    return kit.ONGOING


@kit.rule
def move_hunter(hunter: Ship, steer: float) -> None:
    """Turn the hunter toward the heading that `steer` asks for, as far as it can in one frame, and fly on."""
    turn = min(max(steer * FULL_STEER, -MAX_TURN), MAX_TURN)
    # The turn is so small that these Taylor series are exact to 1e-12.
    square = turn * turn
    cosine = 1 - square * (1 / 2 - square * (1 / 24 - square / 720))
    sine = turn * (1 - square * (1 / 6 - square / 120))
    hunter.speed_x, hunter.speed_y = rotate(hunter.speed_x, hunter.speed_y, cosine, sine)
    hunter.x = min(max(hunter.x + hunter.speed_x * FRAME_SECONDS, -STRAY_MARGIN), WIDTH + STRAY_MARGIN)
    hunter.y = min(max(hunter.y + hunter.speed_y * FRAME_SECONDS, -STRAY_MARGIN), HEIGHT + STRAY_MARGIN)


@kit.rule
def update_distance(hunt: Hunt) -> None:
    """Set `hunt.distance` from the positions of the two ships."""
    dx = hunt.player.x - hunt.hunter.x
    dy = hunt.player.y - hunt.hunter.y
    hunt.distance = max(math.sqrt(dx * dx + dy * dy), MIN_DISTANCE)


@kit.rule
def measure(hunt: Hunt, tables: HuntTables, out: kit.Channels) -> None:
    """Write the metrics of a hunt that has ended."""
    out.frames = hunt.frames
