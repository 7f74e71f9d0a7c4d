"""The field `arcs`: for each move, a rough prediction of the ninja's path over the next second, if that move is held.

The prediction takes steps of five frames, and slides along tiles and platforms. A jump move jumps once, as soon as
there is a floor or wall to jump off. A flight that has not landed by then is followed on to its *landing*. Nothing here
looks at enemies; `threats` does that.
"""

import math
from typing import Annotated

from playmill import kit
from playmill.games.npp import kinds
from playmill.games.npp.grid import UNIT_X, UNIT_Y, faces_sideways
from playmill.games.npp.moves import FIRST_JUMP_MOVE, NUM_MOVES, steer_of
from playmill.games.npp.navigation.distance_field import MAX_COST, cost_from
from playmill.games.npp.navigation.wall_distances import distance_and_gradient, rough_distance
from playmill.games.npp.physics import control
from playmill.games.npp.physics.collision import is_closed
from playmill.games.npp.physics.frame import DRAG, FALL_GRAVITY, JUMP_GRAVITY, fatal_speed
from playmill.games.npp.physics.interactions import entity_position, launch_velocity
from playmill.games.npp.state import JUMPING, NINJA_RADIUS, Ninja, NppState
from playmill.games.npp.tables import LevelMap, LevelTables, RouteLeg, get_entity, get_leg

NUM_STEPS = 12
FRAMES_PER_STEP = 5
NUM_POINTS = NUM_STEPS * NUM_MOVES  # a point's index is step × NUM_MOVES + move

_PROGRESS_STEPS = (2, 6, 11)
_MAX_FLIGHT_STEPS = 30
ROW_SIZE = 9 + len(_PROGRESS_STEPS)

_MAX_PLATFORMS = 24
_PLATFORM_SIGHT = 240  # px along each axis
_BLOCK_HALF_WIDTH = 9.0  # px
_PLATFORM_HALF_LENGTH = 18  # px, with those by which the ninja's centre may be past its end
_PAD_REACH = 17  # px

_CONTACT_DISTANCE = NINJA_RADIUS + 0.5  # px
_CLEAR_DISTANCE = 15  # px; a point whose nearest corner is this far from tiles touches none
_MAX_MOVE = 17  # px; a longer one is split, so that it cannot pass through a tile
_MAX_WALL_NY = 0.15  # a surface whose normal has a smaller y is a wall

# The fractions of a speed that are left after one step.
_DRAG = DRAG**FRAMES_PER_STEP
_SKID_DRAG = control.GROUND_FRICTION**FRAMES_PER_STEP
_SLIDE_DRAG = control.WALL_FRICTION**FRAMES_PER_STEP


class Platform(kit.Record):
    """One side of a door, block or one-way platform, or a launch pad."""

    x: kit.f64
    y: kit.f64
    nx: kit.f64
    ny: kit.f64
    is_soft: bool  # whether no landing on it is fatal
    launches: bool


class Flight(kit.Record):
    """The predicted ninja, while it holds one move."""

    x: kit.f64
    y: kit.f64
    vx: kit.f64
    vy: kit.f64
    floor_x: kit.f64  # the normal of the floor that it is on; `floor_y` is 0 in the air
    floor_y: kit.f64
    wall: kit.f64  # the x of the normal of the wall that it is at, or 0
    impact: kit.f64  # the most by which a speed into a surface has exceeded the fatal one
    jump_frames: kit.i64  # for which the jump goes on
    steps_to_landing: kit.i64  # these two are 0 until it has happened
    steps_to_wall: kit.i64
    to_target: kit.f64  # the least squared distance to the subgoal
    wants_jump: bool


class Forecast(kit.Record):
    """The predicted points of all moves, and how near each comes to a threat."""

    x: Annotated[kit.Array[kit.f64], NUM_POINTS]
    y: Annotated[kit.Array[kit.f64], NUM_POINTS]
    # The least squared distance to a threat, in units of the distance at which that threat kills.
    to_mines: Annotated[kit.Array[kit.f64], NUM_POINTS]
    to_enemies: Annotated[kit.Array[kit.f64], NUM_POINTS]
    landing_x: Annotated[kit.Array[kit.f64], NUM_MOVES]
    landing_y: Annotated[kit.Array[kit.f64], NUM_MOVES]
    landing_to_mines: Annotated[kit.Array[kit.f64], NUM_MOVES]
    flights: Annotated[kit.Array[Flight], NUM_MOVES]
    platforms: Annotated[kit.Array[Platform], _MAX_PLATFORMS]
    num_platforms: kit.i64


@kit.rule
def collect_platforms(state: NppState, tables: LevelTables, level: LevelMap, forecast: Forecast) -> None:
    """List the launch pads near the ninja, and the sides of doors, blocks and platforms that it could meet."""
    ninja = state.ninja
    for entity_id in range(1, level.num_entities + 1):
        entity = get_entity(tables, level, entity_id)
        kind = entity.kind
        if kind < kinds.REGULAR_DOOR:
            continue
        x, y = entity_position(state, entity)
        if kind == kinds.ONE_WAY or kind == kinds.LAUNCH_PAD:
            _add_platform(forecast, ninja, kind, x, y, UNIT_X[entity.orientation], UNIT_Y[entity.orientation])
        elif (kind == kinds.LOCKED_DOOR or kind == kinds.TRAP_DOOR) and is_closed(state, entity, entity_id):
            x, y = float(entity.door_x), float(entity.door_y)
            if faces_sideways(entity.orientation):
                _add_platform(forecast, ninja, kind, x, y, math.copysign(1.0, ninja.x - x), 0.0)
            else:
                _add_platform(forecast, ninja, kind, x, y, 0.0, math.copysign(1.0, ninja.y - y))
        elif kind == kinds.BOUNCE_BLOCK or kind == kinds.THWUMP or kind == kinds.SHOVE_THWUMP:
            side = math.copysign(1.0, ninja.x - x)
            _add_platform(forecast, ninja, kind, x, y - _BLOCK_HALF_WIDTH, 0.0, -1.0)
            _add_platform(forecast, ninja, kind, x + side * _BLOCK_HALF_WIDTH, y, side, 0.0)


@kit.rule
def _add_platform(forecast: Forecast, ninja: Ninja, kind: int, x: float, y: float, nx: float, ny: float) -> None:
    """List a platform if it is in sight. Once the list is full, it replaces the farthest one if it is nearer."""
    distance = max(abs(x - ninja.x), abs(y - ninja.y))
    if distance > _PLATFORM_SIGHT:
        return
    slot = forecast.num_platforms
    if slot < _MAX_PLATFORMS:
        forecast.num_platforms += 1
    else:
        for index in range(_MAX_PLATFORMS):
            other = max(abs(forecast.platforms[index].x - ninja.x), abs(forecast.platforms[index].y - ninja.y))
            if other > distance:
                slot, distance = index, other
        if slot == _MAX_PLATFORMS:
            return
    platform = forecast.platforms[slot]
    platform.x, platform.y = x, y
    platform.nx, platform.ny = nx, ny
    platform.is_soft = kind == kinds.BOUNCE_BLOCK
    platform.launches = kind == kinds.LAUNCH_PAD


@kit.rule
def observe_arcs(
    state: NppState,
    tables: LevelTables,
    level: LevelMap,
    distances: kit.Array[int],
    forecast: Forecast,
    cost: float,
    out: kit.Array[float],
) -> None:
    """Fill in the forecast's points, and a row of `out` for each move. `cost` is the route's cost to the subgoal."""
    leg = get_leg(tables, level, state.leg)
    target = get_entity(tables, level, leg.target)
    for move in range(NUM_MOVES):
        _start_flight(forecast.flights[move], state.ninja, move >= FIRST_JUMP_MOVE)
    for step in range(_MAX_FLIGHT_STEPS):
        for move in range(NUM_MOVES):  # the moves take turns, so that the processor can overlap their work
            flight = forecast.flights[move]
            is_flying = flight.floor_y == 0 and flight.wall == 0 and flight.steps_to_landing == 0
            if step >= NUM_STEPS and not is_flying:
                continue
            was_in_air = flight.floor_y == 0 or flight.wants_jump
            _fly(flight, forecast, distances, steer_of(move))
            if step < NUM_STEPS:
                forecast.x[step * NUM_MOVES + move] = flight.x
                forecast.y[step * NUM_MOVES + move] = flight.y
            if flight.steps_to_landing == 0:
                forecast.landing_x[move] = flight.x
                forecast.landing_y[move] = flight.y
                flight.steps_to_landing = (step + 1) * (was_in_air and flight.floor_y != 0)
            if flight.steps_to_wall == 0:
                flight.steps_to_wall = (step + 1) * (flight.wall != 0)
            flight.to_target = min(flight.to_target, (flight.x - target.x) ** 2 + (flight.y - target.y) ** 2)
    for move in range(NUM_MOVES):
        _write_row(state.ninja, leg, forecast, move, cost, out)


@kit.rule
def _write_row(ninja: Ninja, leg: RouteLeg, forecast: Forecast, move: int, cost: float, out: kit.Array[float]) -> None:
    """Write how soon and how hard a move meets a floor or wall, where it lands, and the progress that it makes."""
    flight = forecast.flights[move]
    start = ROW_SIZE * move
    dx, dy = forecast.landing_x[move] - ninja.x, forecast.landing_y[move] - ninja.y
    out[start] = 8 / (flight.steps_to_landing + 5) if flight.steps_to_landing else 0.0
    out[start + 1] = 8 / (flight.steps_to_wall + 5) if flight.steps_to_wall else 0.0
    out[start + 2] = min(flight.impact + 1, 2.0)
    out[start + 3] = min(max(flight.vy - 3, 0.0), 2.0)
    out[start + 4] = 1.5 * 400 / (flight.to_target + 400)
    out[start + 5] = squash_offset(dx)
    out[start + 6] = squash_offset(dy)
    out[start + 7] = _progress(leg, cost, forecast.landing_x[move], forecast.landing_y[move], 40.0)
    out[start + 8] = flight.wants_jump
    for index in range(len(_PROGRESS_STEPS)):
        step = _PROGRESS_STEPS[index]
        point = step * NUM_MOVES + move
        out[start + 9 + index] = _progress(leg, cost, forecast.x[point], forecast.y[point], 4.0 * (step + 1))


@kit.rule
def _progress(leg: RouteLeg, cost: float, x: float, y: float, scale: float) -> float:
    """Return by how much a point is cheaper than `cost`, from -2 to 2. A gain of `scale` gives 1."""
    cost_there = cost_from(leg, x, y)[0]
    gain = cost - cost_there
    return 2 * gain / (abs(gain) + scale) if cost_there < MAX_COST else 0.0


@kit.rule
def squash_offset(pixels: float) -> float:
    """Map an offset to the range from -3 to 3. It stays nearly linear over the length of a jump."""
    return 3 * pixels / (abs(pixels) + 300)


@kit.rule
def _start_flight(flight: Flight, ninja: Ninja, holds_jump: bool) -> None:
    flight.x, flight.y = ninja.x, ninja.y
    flight.vx, flight.vy = ninja.vx, ninja.vy
    has_floor = not ninja.airborne or (holds_jump and ninja.floor_timer < control.GRACE_FRAMES)
    has_floor &= ninja.mode != JUMPING
    flight.floor_x, flight.floor_y = (ninja.floor_x, ninja.floor_y) if has_floor else (0.0, 0.0)
    flight.wall = ninja.wall if ninja.wall_timer < control.GRACE_FRAMES else 0.0
    flight.impact = -1.0
    flight.to_target = math.inf
    is_rising = holds_jump and ninja.mode == JUMPING
    flight.jump_frames = control.MAX_JUMP_FRAMES - ninja.jump_age if is_rising else 0
    flight.wants_jump = holds_jump and not is_rising


@kit.rule
def _jump(flight: Flight, steer: int) -> None:
    """Jump off the floor, or else off the wall, about as `control` does."""
    vy = min(flight.vy, 0.0)
    if flight.floor_y != 0:
        if steer * flight.floor_x < 0:  # it steers uphill
            flight.vy = vy - control.UPHILL_JUMP_SPEED
        else:
            flight.vx = flight.vx if flight.vx * flight.floor_x >= 0 else 0.0
            flight.vx += control.SLOPE_JUMP_SIDE_SPEED * flight.floor_x
            flight.vy = vy + control.FLOOR_JUMP_SPEED * flight.floor_y
    else:
        is_sliding = flight.vy > 0 and steer * flight.wall < 0
        flight.vx = flight.vx if flight.vx * flight.wall > 0 else 0.0
        flight.vx += flight.wall * (control.SLIDE_JUMP_SIDE_SPEED if is_sliding else 1.0)
        flight.vy = vy - (control.SLIDE_JUMP_SPEED if is_sliding else control.WALL_JUMP_SPEED)
    flight.floor_y = flight.wall = 0.0
    flight.jump_frames = control.MAX_JUMP_FRAMES
    flight.wants_jump = False


@kit.rule
def _fly(flight: Flight, forecast: Forecast, distances: kit.Array[int], steer: int) -> None:
    """Advance a flight by one step."""
    if flight.wants_jump and (flight.floor_y != 0 or flight.wall != 0):
        _jump(flight, steer)
    is_on_floor = flight.floor_y != 0
    acceleration = control.GROUND_ACCELERATION if is_on_floor else control.AIR_ACCELERATION
    vx = flight.vx * (_DRAG * _SKID_DRAG if is_on_floor and steer * flight.vx <= 0 else _DRAG)
    if abs(vx) < control.MAX_RUN_SPEED:
        vx = min(max(vx + steer * acceleration * FRAMES_PER_STEP, -control.MAX_RUN_SPEED), control.MAX_RUN_SPEED)
    jump_frames = min(flight.jump_frames, FRAMES_PER_STEP)
    flight.jump_frames -= jump_frames
    vy = flight.vy * (_DRAG * _SLIDE_DRAG if flight.vy > 0 and steer * flight.wall < 0 else _DRAG)
    vy += jump_frames * JUMP_GRAVITY + (FRAMES_PER_STEP - jump_frames) * FALL_GRAVITY

    mx, my = (flight.vx + vx) * (FRAMES_PER_STEP / 2), (flight.vy + vy) * (FRAMES_PER_STEP / 2)
    flight.vx, flight.vy = vx, vy
    flight.floor_y = flight.wall = 0.0
    if mx * mx + my * my > _MAX_MOVE * _MAX_MOVE:
        mx, my = mx / 2, my / 2
        _move(flight, forecast, distances, mx, my)
    _move(flight, forecast, distances, mx, my)


@kit.rule
def _move(flight: Flight, forecast: Forecast, distances: kit.Array[int], mx: float, my: float) -> None:
    """Move a flight, and push it out of the platforms and tiles that it has entered."""
    flight.x += mx
    flight.y += my
    for index in range(forecast.num_platforms):
        platform = forecast.platforms[index]
        dx, dy = flight.x - platform.x, flight.y - platform.y
        height = dx * platform.nx + dy * platform.ny
        if abs(dx * platform.ny - dy * platform.nx) > _PLATFORM_HALF_LENGTH or height > _PAD_REACH:
            continue
        if platform.launches:
            if dx * dx + dy * dy < _PAD_REACH * _PAD_REACH:
                flight.vx, flight.vy = launch_velocity(platform.nx, platform.ny)
                flight.jump_frames = 0
        elif height < _CONTACT_DISTANCE and height - (mx * platform.nx + my * platform.ny) > NINJA_RADIUS - 3:
            _collide(flight, height, platform.nx, platform.ny, platform.is_soft)

    for _ in range(2):  # a corner takes two pushes
        if rough_distance(distances, flight.x, flight.y) >= _CLEAR_DISTANCE:
            return
        distance, nx, ny = distance_and_gradient(distances, flight.x, flight.y)
        length = math.sqrt(nx * nx + ny * ny)
        if distance >= _CONTACT_DISTANCE or length == 0:
            return
        _collide(flight, distance, nx / length, ny / length, False)
        if distance > NINJA_RADIUS - 1.5:
            return


@kit.rule
def _collide(flight: Flight, distance: float, nx: float, ny: float, is_soft: bool) -> None:
    """Push a flight out of a surface that is `distance` from its centre, and note the contact."""
    depth = max(NINJA_RADIUS - distance, 0.0)
    flight.x += nx * depth
    flight.y += ny * depth
    speed = max(-(flight.vx * nx + flight.vy * ny), 0.0)
    flight.vx += nx * speed
    flight.vy += ny * speed
    if not is_soft:
        flight.impact = max(flight.impact, speed - fatal_speed(ny))
    if ny < -_MAX_WALL_NY:
        flight.floor_x, flight.floor_y = nx, ny
        flight.jump_frames = 0
    elif ny < _MAX_WALL_NY:
        flight.wall = math.copysign(1.0, nx)
