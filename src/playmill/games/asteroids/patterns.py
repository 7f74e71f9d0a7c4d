"""How the hunted player moves in each phase."""

import math

from playmill import kit
from playmill.games.asteroids.arena import CENTRE_X, CENTRE_Y, CIRCLING, FRAME_RATE, HEIGHT, ROAMING, TICK, WIDTH, Hunt

EIGHT, SPIRAL, WAYPOINTS, BOUNCE = range(4)
PATTERN_NAMES = ("figure of eight", "spiral", "waypoints", "bouncing")
PATTERN_FRAMES = 10 * FRAME_RATE
ROTATION_FRAMES = len(PATTERN_NAMES) * PATTERN_FRAMES

CIRCLE_RADIUS, CIRCLE_RATE = 100.0, 0.8
EIGHT_WIDTH, EIGHT_HEIGHT = 150.0, 75.0
SPIRAL_SMALLEST, SPIRAL_LARGEST, SPIRAL_GROWTH = 50.0, 150.0, 5.0
WAYPOINT_SPEED, WAYPOINT_MARGIN, WAYPOINT_REACHED, WAYPOINT_WHIM = 100.0, 100.0, 20.0, 0.01
BOUNCE_X, BOUNCE_Y, BOUNCE_MARGIN = 100.0, 80.0, 50.0

_SPIRAL_FRAMES = round((SPIRAL_LARGEST - SPIRAL_SMALLEST) / SPIRAL_GROWTH * FRAME_RATE)
_CIRCLE_TURN = (math.cos(CIRCLE_RATE * TICK), math.sin(CIRCLE_RATE * TICK))
_CURVE_TURN = (math.cos(TICK), math.sin(TICK))  # one radian a second
_WAYPOINT_TRIES = 1000
_LATEST_START = 100 * ROTATION_FRAMES  # so that a curve may begin at any angle


@kit.rule
def pattern(hunt: Hunt) -> int:
    return hunt.clock % ROTATION_FRAMES // PATTERN_FRAMES


@kit.rule
def place_player(hunt: Hunt) -> None:
    """At a random time of its pattern."""
    player = hunt.player
    player.x, player.y = CENTRE_X, CENTRE_Y
    hunt.clock = kit.below(hunt.rng, _LATEST_START)
    angle = hunt.clock * TICK * (CIRCLE_RATE if hunt.stage == CIRCLING else 1.0)
    hunt.cosine, hunt.sine = math.cos(angle), math.sin(angle)
    if hunt.stage == ROAMING:
        _pick_waypoint(hunt)
        player.x, player.y = hunt.waypoint_x, hunt.waypoint_y
        _pick_waypoint(hunt)
        player.speed_x = BOUNCE_X * (1 - 2 * kit.below(hunt.rng, 2))
        player.speed_y = BOUNCE_Y * (1 - 2 * kit.below(hunt.rng, 2))
    move_player(hunt)


@kit.rule
def move_player(hunt: Hunt) -> None:
    hunt.clock += 1
    if hunt.stage == CIRCLING:
        _turn(hunt, _CIRCLE_TURN)
        _orbit(hunt, CIRCLE_RADIUS, 0.0, CIRCLE_RATE)
    elif hunt.stage == ROAMING:
        _turn(hunt, _CURVE_TURN)
        current = pattern(hunt)
        if current == EIGHT:
            _trace_eight(hunt)
        elif current == SPIRAL:
            _orbit(hunt, SPIRAL_SMALLEST + SPIRAL_GROWTH * TICK * (hunt.clock % _SPIRAL_FRAMES), SPIRAL_GROWTH, 1.0)
        elif current == WAYPOINTS:
            _seek_waypoint(hunt)
        else:
            _bounce(hunt)


@kit.rule
def redraw_plans(hunt: Hunt) -> None:
    """Redraw what a roaming player's place and velocity do not give away: when and where it will turn next."""
    if hunt.stage != ROAMING:
        return
    current = pattern(hunt)
    if current != SPIRAL:  # whose radius tells the time
        hunt.clock = current * PATTERN_FRAMES + kit.below(hunt.rng, PATTERN_FRAMES)
    if current in (WAYPOINTS, BOUNCE):  # the angle at which the next curve begins
        angle = kit.uniform(hunt.rng, -math.pi, math.pi)
        hunt.cosine, hunt.sine = math.cos(angle), math.sin(angle)
    _pick_waypoint(hunt)
    if current == WAYPOINTS:
        _pick_waypoint_ahead(hunt)


@kit.rule
def _pick_waypoint_ahead(hunt: Hunt) -> None:
    """On the player's present course. If that is about to leave the waypoints' area, nothing changes."""
    player = hunt.player
    for _ in range(_WAYPOINT_TRIES):
        seconds = WIDTH / WAYPOINT_SPEED * math.sqrt(kit.random(hunt.rng))  # a wedge's area grows as the square
        x, y = player.x + player.speed_x * seconds, player.y + player.speed_y * seconds
        if WAYPOINT_MARGIN <= x <= WIDTH - WAYPOINT_MARGIN and WAYPOINT_MARGIN <= y <= HEIGHT - WAYPOINT_MARGIN:
            hunt.waypoint_x, hunt.waypoint_y = x, y
            return


@kit.rule
def _turn(hunt: Hunt, by: tuple[float, float]) -> None:
    hunt.cosine, hunt.sine = hunt.cosine * by[0] - hunt.sine * by[1], hunt.sine * by[0] + hunt.cosine * by[1]


@kit.rule
def _orbit(hunt: Hunt, radius: float, growth: float, rate: float) -> None:
    player = hunt.player
    player.x, player.y = CENTRE_X + radius * hunt.cosine, CENTRE_Y + radius * hunt.sine
    player.speed_x = growth * hunt.cosine - radius * rate * hunt.sine
    player.speed_y = growth * hunt.sine + radius * rate * hunt.cosine


@kit.rule
def _trace_eight(hunt: Hunt) -> None:
    player, cosine, sine = hunt.player, hunt.cosine, hunt.sine
    player.x, player.y = CENTRE_X + EIGHT_WIDTH * sine, CENTRE_Y + EIGHT_HEIGHT * 2 * sine * cosine
    player.speed_x, player.speed_y = EIGHT_WIDTH * cosine, 2 * EIGHT_HEIGHT * (cosine * cosine - sine * sine)


@kit.rule
def _pick_waypoint(hunt: Hunt) -> None:
    hunt.waypoint_x = kit.uniform(hunt.rng, WAYPOINT_MARGIN, WIDTH - WAYPOINT_MARGIN)
    hunt.waypoint_y = kit.uniform(hunt.rng, WAYPOINT_MARGIN, HEIGHT - WAYPOINT_MARGIN)


@kit.rule
def _seek_waypoint(hunt: Hunt) -> None:
    player = hunt.player
    across, down = hunt.waypoint_x - player.x, hunt.waypoint_y - player.y
    distance = math.sqrt(across * across + down * down)
    pace = WAYPOINT_SPEED / max(distance, 1e-9)
    player.speed_x, player.speed_y = across * pace, down * pace
    player.x += player.speed_x * TICK
    player.y += player.speed_y * TICK
    if distance < WAYPOINT_REACHED or kit.random(hunt.rng) < WAYPOINT_WHIM:
        _pick_waypoint(hunt)


@kit.rule
def _bounce(hunt: Hunt) -> None:
    player = hunt.player
    player.speed_x = _bounced(player.x, player.speed_x, BOUNCE_X, WIDTH)
    player.speed_y = _bounced(player.y, player.speed_y, BOUNCE_Y, HEIGHT)
    player.x += player.speed_x * TICK
    player.y += player.speed_y * TICK


@kit.rule
def _bounced(place: float, speed: float, pace: float, size: float) -> float:
    if place <= BOUNCE_MARGIN:
        return pace
    return -pace if place >= size - BOUNCE_MARGIN or speed < 0 else pace
