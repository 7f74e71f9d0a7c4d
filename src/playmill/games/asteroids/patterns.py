"""How the scripted player moves.

It stands still in the first phase, and circles the centre in the second. In the third it roams, following four
patterns in turn. The figure of eight and the spiral set its position outright, so it jumps when they begin.
"""

import math

from playmill import kit
from playmill.games.asteroids.arena import (
    CENTRE_X,
    CENTRE_Y,
    CIRCLING,
    FRAME_RATE,
    FRAME_SECONDS,
    HEIGHT,
    MIN_DISTANCE,
    ROAMING,
    WIDTH,
    Hunt,
    HuntTables,
    is_inside,
    rotate,
)

EIGHT, SPIRAL, WAYPOINTS, BOUNCE = range(4)
PATTERN_NAMES = ("figure of eight", "spiral", "waypoints", "bouncing")
PATTERN_FRAMES = 10 * FRAME_RATE
CYCLE_FRAMES = len(PATTERN_NAMES) * PATTERN_FRAMES
MAX_START_CLOCK = 100 * CYCLE_FRAMES  # many cycles, so that a curve may begin at any angle

CIRCLE_RADIUS = 100.0
CIRCLE_RATE = 0.8  # rad/s
CURVE_RATE = 1.0  # rad/s, along the figure of eight and the spiral

EIGHT_HALF_WIDTH = 150.0
EIGHT_HALF_HEIGHT = 75.0

SPIRAL_MIN_RADIUS = 50.0
SPIRAL_MAX_RADIUS = 150.0  # from here the radius snaps back to the minimum
SPIRAL_GROWTH = 5.0  # px/s
SPIRAL_FRAMES = round((SPIRAL_MAX_RADIUS - SPIRAL_MIN_RADIUS) / SPIRAL_GROWTH * FRAME_RATE)

WAYPOINT_SPEED = 100.0
WAYPOINT_MARGIN = 100.0  # waypoints are at least this far inside the walls
WAYPOINT_RADIUS = 20.0  # a waypoint is reached within this distance
WAYPOINT_SWITCH_CHANCE = 0.01  # in each frame, that the player takes a new waypoint before it arrives
MAX_WAYPOINT_TRIES = 1000

BOUNCE_SPEED_X = 100.0
BOUNCE_SPEED_Y = 80.0
BOUNCE_MARGIN = 50.0  # the player turns back this far inside the walls

# The cosine and sine of the angle that the player advances by in one frame.
_CIRCLE_ROTATION = (math.cos(CIRCLE_RATE * FRAME_SECONDS), math.sin(CIRCLE_RATE * FRAME_SECONDS))
_CURVE_ROTATION = (math.cos(CURVE_RATE * FRAME_SECONDS), math.sin(CURVE_RATE * FRAME_SECONDS))


@kit.rule
def current_pattern(hunt: Hunt) -> int:
    """Return the pattern that a roaming player follows now: EIGHT, SPIRAL, WAYPOINTS or BOUNCE."""
    return hunt.clock % CYCLE_FRAMES // PATTERN_FRAMES


@kit.rule
def place_player(hunt: Hunt) -> None:
    """Start the player at a random time of its patterns."""
    player = hunt.player
    player.x = CENTRE_X
    player.y = CENTRE_Y
    hunt.clock = kit.below(hunt.rng, MAX_START_CLOCK)
    rate = CIRCLE_RATE if hunt.stage == CIRCLING else CURVE_RATE
    _set_angle(hunt, hunt.clock * FRAME_SECONDS * rate)
    if hunt.stage == ROAMING:
        # The waypoint and bouncing patterns go on from the present motion, so start at one waypoint, bound for another.
        _sample_waypoint(hunt)
        player.x = hunt.waypoint_x
        player.y = hunt.waypoint_y
        _sample_waypoint(hunt)
        player.speed_x = BOUNCE_SPEED_X * _random_sign(hunt.rng)
        player.speed_y = BOUNCE_SPEED_Y * _random_sign(hunt.rng)
    move_player(hunt)


@kit.rule
def move_player(hunt: Hunt) -> None:
    """Advance the clock by one frame, and set the player's position and velocity."""
    hunt.clock += 1
    if hunt.stage == CIRCLING:
        _advance_angle(hunt, _CIRCLE_ROTATION)
        _follow_orbit(hunt, CIRCLE_RADIUS, 0.0, CIRCLE_RATE)
    elif hunt.stage == ROAMING:
        _advance_angle(hunt, _CURVE_ROTATION)
        pattern = current_pattern(hunt)
        if pattern == EIGHT:
            _follow_eight(hunt)
        elif pattern == SPIRAL:
            radius = SPIRAL_MIN_RADIUS + SPIRAL_GROWTH * FRAME_SECONDS * (hunt.clock % SPIRAL_FRAMES)
            _follow_orbit(hunt, radius, SPIRAL_GROWTH, CURVE_RATE)
        elif pattern == WAYPOINTS:
            _follow_waypoints(hunt)
        else:
            _bounce(hunt)


@kit.rule
def resample_hidden(hunt: Hunt, tables: HuntTables) -> None:
    """Resample what the player's position and velocity do not give away: when and where it will turn next."""
    if hunt.stage != ROAMING:
        return
    pattern = current_pattern(hunt)
    if pattern != SPIRAL:  # the spiral's radius gives the clock away
        hunt.clock = pattern * PATTERN_FRAMES + kit.below(hunt.rng, PATTERN_FRAMES)
    if pattern in (WAYPOINTS, BOUNCE):  # neither shows the angle at which the next curve will begin
        _set_angle(hunt, kit.uniform(hunt.rng, -math.pi, math.pi))
    _sample_waypoint(hunt)
    if pattern == WAYPOINTS:
        _sample_waypoint_ahead(hunt)


@kit.rule
def _random_sign(rng: kit.Rng) -> int:
    return 1 - 2 * kit.below(rng, 2)


@kit.rule
def _set_angle(hunt: Hunt, angle: float) -> None:
    hunt.cosine = math.cos(angle)
    hunt.sine = math.sin(angle)


@kit.rule
def _advance_angle(hunt: Hunt, rotation: tuple[float, float]) -> None:
    cosine, sine = rotation
    hunt.cosine, hunt.sine = rotate(hunt.cosine, hunt.sine, cosine, sine)


@kit.rule
def _follow_orbit(hunt: Hunt, radius: float, growth: float, rate: float) -> None:
    """Put the player on an orbit about the centre that widens at `growth` px/s and turns at `rate` rad/s."""
    player = hunt.player
    player.x = CENTRE_X + radius * hunt.cosine
    player.y = CENTRE_Y + radius * hunt.sine
    player.speed_x = growth * hunt.cosine - radius * rate * hunt.sine
    player.speed_y = growth * hunt.sine + radius * rate * hunt.cosine


@kit.rule
def _follow_eight(hunt: Hunt) -> None:
    """Put the player on the curve (sin t, sin 2t), scaled and centred. The velocity is its derivative at 1 rad/s."""
    player = hunt.player
    cosine = hunt.cosine
    sine = hunt.sine
    player.x = CENTRE_X + EIGHT_HALF_WIDTH * sine
    player.y = CENTRE_Y + EIGHT_HALF_HEIGHT * 2 * sine * cosine
    player.speed_x = EIGHT_HALF_WIDTH * cosine
    player.speed_y = 2 * EIGHT_HALF_HEIGHT * (cosine * cosine - sine * sine)


@kit.rule
def _follow_waypoints(hunt: Hunt) -> None:
    """Fly the player straight toward its waypoint. It takes a new one on arrival, and sometimes before."""
    player = hunt.player
    dx = hunt.waypoint_x - player.x
    dy = hunt.waypoint_y - player.y
    distance = math.sqrt(dx * dx + dy * dy)
    scale = WAYPOINT_SPEED / max(distance, MIN_DISTANCE)
    player.speed_x = dx * scale
    player.speed_y = dy * scale
    player.x += player.speed_x * FRAME_SECONDS
    player.y += player.speed_y * FRAME_SECONDS
    if distance < WAYPOINT_RADIUS or kit.random(hunt.rng) < WAYPOINT_SWITCH_CHANCE:
        _sample_waypoint(hunt)


@kit.rule
def _sample_waypoint(hunt: Hunt) -> None:
    hunt.waypoint_x = kit.uniform(hunt.rng, WAYPOINT_MARGIN, WIDTH - WAYPOINT_MARGIN)
    hunt.waypoint_y = kit.uniform(hunt.rng, WAYPOINT_MARGIN, HEIGHT - WAYPOINT_MARGIN)


@kit.rule
def _sample_waypoint_ahead(hunt: Hunt) -> None:
    """Sample a waypoint on the player's present course, or keep the waypoint if the course has no room for one."""
    player = hunt.player
    for _ in range(MAX_WAYPOINT_TRIES):
        # Waypoints are uniform over the arena, and the area of a wedge grows as the square of its length.
        seconds = WIDTH / WAYPOINT_SPEED * math.sqrt(kit.random(hunt.rng))
        x = player.x + player.speed_x * seconds
        y = player.y + player.speed_y * seconds
        if is_inside(x, y, WAYPOINT_MARGIN):
            hunt.waypoint_x = x
            hunt.waypoint_y = y
            return


@kit.rule
def _bounce(hunt: Hunt) -> None:
    """Fly the player diagonally, turning back near the walls."""
    player = hunt.player
    player.speed_x = _bounce_velocity(player.x, player.speed_x, BOUNCE_SPEED_X, WIDTH)
    player.speed_y = _bounce_velocity(player.y, player.speed_y, BOUNCE_SPEED_Y, HEIGHT)
    player.x += player.speed_x * FRAME_SECONDS
    player.y += player.speed_y * FRAME_SECONDS


@kit.rule
def _bounce_velocity(position: float, velocity: float, speed: float, arena_size: float) -> float:
    """Return `speed` or `-speed` along one axis: away from a wall that is near, or else in the present direction."""
    if position <= BOUNCE_MARGIN:
        return speed
    if position >= arena_size - BOUNCE_MARGIN:
        return -speed
    return -speed if velocity < 0 else speed
