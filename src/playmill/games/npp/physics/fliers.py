"""The enemies that fly toward the ninja and collide with surfaces: death balls and minis."""

import math

from playmill import kit
from playmill.games.npp import kinds
from playmill.games.npp.physics.cell_lists import update_cell
from playmill.games.npp.physics.collision import MIN_DEPTH, clamp_coordinate, nearest_point, sweep_circle
from playmill.games.npp.physics.rays import sees_ninja
from playmill.games.npp.state import CHARGING, IDLE, ActorBody, Ninja, NppState
from playmill.games.npp.tables import LevelMap, LevelTables, get_entity

# Speeds are in px/frame, and lengths in px.
_BALL_ACCELERATION = 0.04  # px/frame²
_BALL_CRUISE_SPEED = 0.85
_BALL_EXCESS_DRAG = 0.9  # the fraction of any speed above the cruising speed that is left after one frame
_BALL_MIN_EXCESS = 0.01
_BALL_BOUNCE_SPEED = 1.35  # a faster ball bounces off surfaces, and a slower one slides along them
_BALL_REPULSION_SPEED = 4
_BALL_RADIUS = 8.0  # against surfaces and other balls
_BALL_SWEEP_RADIUS = 4.0

_MINI_ACCELERATION = 0.1  # px/frame²
_MINI_MAX_SPEED = 3.0
_MINI_DRAG = 0.85  # while it does not see the ninja
_MINI_RADIUS = 5.0

_MAX_PUSHES = 16


@kit.rule
def update_death_ball(state: NppState, tables: LevelTables, level: LevelMap, slot: int, entity_id: int) -> None:
    """Steer and move the death ball with the body `slot`. Its turn ends early if its centre lands on a surface."""
    ball = state.bodies[slot]
    _accelerate(ball, state.ninja, _BALL_ACCELERATION)
    speed = math.sqrt(ball.vx * ball.vx + ball.vy * ball.vy)
    if speed > _BALL_CRUISE_SPEED:
        excess = (speed - _BALL_CRUISE_SPEED) * _BALL_EXCESS_DRAG
        new_speed = (excess if excess > _BALL_MIN_EXCESS else 0.0) + _BALL_CRUISE_SPEED
        ball.vx = ball.vx / speed * new_speed
        ball.vy = ball.vy / speed * new_speed

    time = sweep_circle(state, tables, level, ball.x, ball.y, ball.vx, ball.vy, _BALL_SWEEP_RADIUS)
    ball.x += time * ball.vx
    ball.y += time * ball.vy
    nx, ny, is_on_surface = _push_out(state, tables, level, ball, _BALL_RADIUS)
    if is_on_surface:
        return
    bounces = math.sqrt(ball.vx * ball.vx + ball.vy * ball.vy) > _BALL_BOUNCE_SPEED
    _deflect(ball, nx, ny, 2.0 if bounces else 1.0)
    _repel_later_death_balls(state, tables, level, slot)
    update_cell(state, ball, entity_id)


@kit.rule
def update_mini(state: NppState, tables: LevelTables, level: LevelMap, mini: ActorBody, entity_id: int) -> None:
    """Move a mini, which speeds toward the ninja while it sees it, and otherwise slows down."""
    if sees_ninja(state, tables, level, mini.x, mini.y):
        state.phases[entity_id] = CHARGING
        _accelerate(mini, state.ninja, _MINI_ACCELERATION)
        speed = math.sqrt(mini.vx * mini.vx + mini.vy * mini.vy)
        if speed > 0:
            mini.vx = min(speed, _MINI_MAX_SPEED) * mini.vx / speed
            mini.vy = min(speed, _MINI_MAX_SPEED) * mini.vy / speed
    else:
        state.phases[entity_id] = IDLE
        mini.vx *= _MINI_DRAG
        mini.vy *= _MINI_DRAG
    mini.x += mini.vx
    mini.y += mini.vy
    nx, ny, _ = _push_out(state, tables, level, mini, _MINI_RADIUS)
    _deflect(mini, nx, ny, 1.0)
    update_cell(state, mini, entity_id)


@kit.rule
def _accelerate(body: ActorBody, ninja: Ninja, acceleration: float) -> None:
    dx, dy = ninja.x - body.x, ninja.y - body.y
    distance = math.sqrt(dx * dx + dy * dy)
    if distance > 0:
        body.vx += dx / distance * acceleration
        body.vy += dy / distance * acceleration


@kit.rule
def _push_out(
    state: NppState, tables: LevelTables, level: LevelMap, body: ActorBody, radius: float
) -> tuple[float, float, bool]:
    """Push a body out of surfaces. Return the sum of their normals, and whether its centre ended up on one."""
    nx = ny = 0.0
    for _ in range(_MAX_PUSHES):
        qx, qy, side = nearest_point(state, tables, level, body.x, body.y, radius)
        dx, dy = body.x - qx, body.y - qy
        distance = math.sqrt(dx * dx + dy * dy)
        depth = radius - distance * side
        if side == 0 or depth < MIN_DEPTH:
            break
        if distance == 0:
            return nx, ny, True
        body.x = clamp_coordinate(body.x + dx / distance * depth)
        body.y = clamp_coordinate(body.y + dy / distance * depth)
        nx += dx / distance
        ny += dy / distance
    return nx, ny, False


@kit.rule
def _deflect(body: ActorBody, nx: float, ny: float, bounce: float) -> None:
    """Take `bounce` times its speed into a surface off a body's velocity. (nx, ny) may have any length."""
    length = math.sqrt(nx * nx + ny * ny)
    if length == 0:
        return
    nx, ny = nx / length, ny / length
    normal_speed = body.vx * nx + body.vy * ny
    if normal_speed < 0:
        body.vx -= nx * normal_speed * bounce
        body.vy -= ny * normal_speed * bounce


@kit.rule
def _repel_later_death_balls(state: NppState, tables: LevelTables, level: LevelMap, slot: int) -> None:
    """Push a death ball and the later ones that it overlaps apart. Bodies are sorted by kind, so they are adjacent."""
    ball = state.bodies[slot]
    for later in range(slot + 1, level.num_actors):
        other_id = get_entity(tables, level, later).actor
        if get_entity(tables, level, other_id).kind != kinds.DEATH_BALL:
            break
        other = state.bodies[later]
        dx, dy = ball.x - other.x, ball.y - other.y
        distance = math.sqrt(dx * dx + dy * dy)
        if 0 < distance < 2 * _BALL_RADIUS:
            kick_x, kick_y = dx / distance * _BALL_REPULSION_SPEED, dy / distance * _BALL_REPULSION_SPEED
            ball.vx, ball.vy = ball.vx + kick_x, ball.vy + kick_y
            other.vx, other.vy = other.vx - kick_x, other.vy - kick_y
