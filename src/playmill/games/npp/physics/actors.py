"""How entities behave by themselves. As in the game, each frame has a `move` pass and then a `think` pass.

Enemies other than the death ball move along one axis and steer by the barriers between half-cells. In their functions,
`along` is the coordinate on that axis, `across` the other coordinate, and `sign` the direction of travel.
"""

import math

import numpy as np

from playmill import kit
from playmill.games.npp import kinds
from playmill.games.npp.grid import (
    CELL_SIZE,
    HALF_CELL,
    UNIT_X,
    UNIT_Y,
    WORLD_COLUMNS,
    WORLD_ROWS,
    cell_column,
    cell_row,
    faces_sideways,
)
from playmill.games.npp.physics.cell_lists import update_cell
from playmill.games.npp.physics.collision import MIN_DEPTH, clamp_coordinate, is_closed, nearest_point, sweep_circle
from playmill.games.npp.physics.interactions import RADII, THWUMP_EXTENT, thwump_direction, touches
from playmill.games.npp.physics.tiles import FIRM_FLOOR, LOWER_BARRIER, LOWER_DOOR, RIGHT_BARRIER, RIGHT_DOOR
from playmill.games.npp.state import (
    ARMED,
    CHARGING,
    DORMANT,
    HELD,
    IDLE,
    PRIMED,
    RETURNING,
    UNTRIGGERED,
    ActorBody,
    Ninja,
    NppState,
)
from playmill.games.npp.tables import Entity, LevelMap, LevelTables, get_entity

# Speeds are in px/frame, and lengths in px.
_ZAP_DRONE_SPEED = 8 / 7
_MICRO_DRONE_SPEED = 1.3
_DRONE_TURNS = np.array([[1, 0, 3, 2], [3, 0, 1, 2], [0, 1, 3, 2], [0, 3, 1, 2]])
"""For each mode, the quarter turns clockwise that a drone tries, in order."""

_GUARD_SPEED = 3.428571428571428
_GUARD_RADIUS = 6
_GUARD_STOP_DISTANCE = 6.01  # from its centre to the wall or ledge

_THWUMP_CHARGE_SPEED = 20 / 7
_THWUMP_RETURN_SPEED = 8 / 7
_THWUMP_SIGHT_HALF_WIDTH = 38
_THWUMP_SIGHT_LENGTH = 100  # half-cells
_SHOVE_THWUMP_CHARGE_SPEED = 4
_SHOVE_THWUMP_RETURN_SPEED = 1
_SHOVE_THWUMP_EXTENT = 8.0

_BALL_ACCELERATION = 0.04  # px/frame²
_BALL_CRUISE_SPEED = 0.85
_BALL_EXCESS_DRAG = 0.9  # the fraction of any speed above the cruising speed that is left after one frame
_BALL_MIN_EXCESS = 0.01
_BALL_BOUNCE_SPEED = 1.35  # a faster ball bounces off surfaces, and a slower one slides along them
_BALL_REPULSION_SPEED = 4
_BALL_RADIUS = 8.0  # against surfaces and other balls
_BALL_SWEEP_RADIUS = 4.0
_BALL_MAX_PUSHES = 16

_BOUNCE_BLOCK_DRAG = 0.98
_BOUNCE_BLOCK_STIFFNESS = 0.02222222222222222  # 1/frame²
_BOOST_PAD_RADIUS = 6.0
_BOOST_SPEED = 2
_DOOR_OPEN_FRAMES = 5  # after the last touch

_DORMANT_MINE_RADIUS = 3.5
_PRIMED_MINE_RADIUS = 4.5
_MINE_REACH = 15  # more than the ninja's radius plus either of the two radii above


@kit.rule
def move(state: NppState, tables: LevelTables, level: LevelMap) -> None:
    """Run the move pass over drones, floor guards, thwumps, bounce blocks and boost pads."""
    for slot in range(level.num_actors):
        entity_id = get_entity(tables, level, slot).actor
        entity = get_entity(tables, level, entity_id)
        body = state.bodies[slot]
        if entity.kind == kinds.ZAP_DRONE or entity.kind == kinds.MICRO_DRONE:
            _move_drone(state, tables, level, entity, body, entity_id)
        elif entity.kind == kinds.FLOOR_GUARD and state.phases[entity_id] != IDLE:
            _move_guard(state, tables, level, body, entity_id)
        elif entity.kind == kinds.THWUMP and state.phases[entity_id] != IDLE:
            _move_thwump(state, tables, level, entity, body, entity_id)
        elif entity.kind == kinds.BOUNCE_BLOCK:
            _move_bounce_block(state, entity, body, entity_id)
        elif entity.kind == kinds.BOOST_PAD:
            _apply_boost_pad(state.ninja, body)


@kit.rule
def think(state: NppState, tables: LevelTables, level: LevelMap) -> None:
    """Run the think pass over regular doors, floor guards, thwumps, death balls and shove thwumps."""
    for slot in range(level.num_actors):
        entity_id = get_entity(tables, level, slot).actor
        entity = get_entity(tables, level, entity_id)
        body = state.bodies[slot]
        if entity.kind == kinds.REGULAR_DOOR and not is_closed(state, entity, entity_id):
            body.counter += 1
            if body.counter > _DOOR_OPEN_FRAMES:
                state.phases[entity_id] = UNTRIGGERED
                body.blocking += 1
        elif entity.kind == kinds.FLOOR_GUARD and state.phases[entity_id] == IDLE:
            _wake_guard(state, tables, level, body, entity_id)
        elif entity.kind == kinds.THWUMP and state.phases[entity_id] == IDLE:
            _wake_thwump(state, tables, level, entity, body, entity_id)
        elif entity.kind == kinds.DEATH_BALL:
            _steer_death_ball(state.ninja, body)
            if _move_death_ball(state, tables, level, body):
                _repel_later_death_balls(state, tables, level, slot)
                update_cell(state, body, entity_id)
        elif entity.kind == kinds.SHOVE_THWUMP and state.phases[entity_id] != IDLE:
            _move_shove_thwump(state, tables, level, entity, body, entity_id)


@kit.rule
def update_toggle_mines(state: NppState, tables: LevelTables, level: LevelMap) -> None:
    """Prime the dormant mines that the ninja touches, and arm the primed ones that it has left.

    A primed mine was touched in the last frame, so only the cells around the ninja's last move need a look.
    """
    ninja = state.ninja
    left = cell_column(min(ninja.x, ninja.last_x) - _MINE_REACH)
    right = cell_column(max(ninja.x, ninja.last_x) + _MINE_REACH)
    top = cell_row(min(ninja.y, ninja.last_y) - _MINE_REACH)
    bottom = cell_row(max(ninja.y, ninja.last_y) + _MINE_REACH)
    for column in range(left, right + 1):
        for row in range(top, bottom + 1):
            entity_id = state.heads[column * WORLD_ROWS + row]
            while entity_id:
                entity = get_entity(tables, level, entity_id)
                if entity.kind == kinds.MINE or entity.kind == kinds.TOGGLE_MINE:
                    x, y = float(entity.x), float(entity.y)
                    phase = state.phases[entity_id]
                    if phase == DORMANT and touches(ninja, x, y, _DORMANT_MINE_RADIUS):
                        state.phases[entity_id] = PRIMED
                    elif phase == PRIMED and not touches(ninja, x, y, _PRIMED_MINE_RADIUS):
                        state.phases[entity_id] = ARMED
                entity_id = state.links[entity_id]


@kit.rule
def _half_cell(coordinate: float) -> int:
    return math.floor(coordinate) // HALF_CELL


@kit.rule
def _is_blocked(
    state: NppState,
    tables: LevelTables,
    level: LevelMap,
    along_x: bool,
    index: int,
    sign: int,
    across: float,
    extent: float,
) -> bool:
    """Return whether a barrier or door stops an enemy that spans `across` ± `extent` from leaving half-cell `index`."""
    if sign < 0:
        index -= 1  # a half-cell stores only the barriers on its right and below it
    for other in range(_half_cell(across - extent), _half_cell(across + extent) + 1):
        x, y = (index, other) if along_x else (other, index)
        x = min(max(x, 0), 2 * WORLD_COLUMNS - 1)
        y = min(max(y, 0), 2 * WORLD_ROWS - 1)
        if level.barriers[x, y] & (RIGHT_BARRIER if along_x else LOWER_BARRIER):
            return True
        if level.barriers[x, y] & (RIGHT_DOOR if along_x else LOWER_DOOR):
            closed_count = 0
            door_id = level.cells[x // 2 * WORLD_ROWS + y // 2].first_door
            while door_id:
                door = get_entity(tables, level, door_id)
                if faces_sideways(door.orientation) == along_x:
                    if door.body >= 0:
                        closed_count += state.bodies[door.body].blocking
                    elif is_closed(state, door, door_id):
                        closed_count += 1
                door_id = door.next_door
            if closed_count != 0:
                return True
    return False


@kit.rule
def _move_bounce_block(state: NppState, block: Entity, body: ActorBody, entity_id: int) -> None:
    """Move a bounce block on its damped spring."""
    if body.vx == 0 and body.vy == 0 and body.x == block.x and body.y == block.y:
        return
    body.vx *= _BOUNCE_BLOCK_DRAG
    body.vy *= _BOUNCE_BLOCK_DRAG
    body.x += body.vx
    body.y += body.vy
    pull_x = _BOUNCE_BLOCK_STIFFNESS * (block.x - body.x)
    pull_y = _BOUNCE_BLOCK_STIFFNESS * (block.y - body.y)
    body.x, body.y = body.x + pull_x, body.y + pull_y
    body.vx, body.vy = body.vx + pull_x, body.vy + pull_y
    update_cell(state, body, entity_id)


@kit.rule
def _apply_boost_pad(ninja: Ninja, pad: ActorBody) -> None:
    """Speed the ninja up in the first frame in which it touches the pad."""
    is_touched = touches(ninja, pad.x, pad.y, _BOOST_PAD_RADIUS)
    speed = math.sqrt(ninja.vx * ninja.vx + ninja.vy * ninja.vy)
    if is_touched and not pad.counter and speed > 0:
        ninja.vx += _BOOST_SPEED * ninja.vx / speed
        ninja.vy += _BOOST_SPEED * ninja.vy / speed
    pad.counter = is_touched


@kit.rule
def _move_drone(
    state: NppState, tables: LevelTables, level: LevelMap, drone: Entity, body: ActorBody, entity_id: int
) -> None:
    """Move a drone toward its goal. On arrival, set a new goal one stride along the first heading that is open."""
    to_goal_x, to_goal_y = body.goal_x - body.x, body.goal_y - body.y
    squared_distance = to_goal_x * to_goal_x + to_goal_y * to_goal_y
    x, y = body.x + body.vx, body.y + body.vy
    is_away = squared_distance > 1e-11 or math.sqrt(squared_distance) >= 1e-6  # the first test saves the square root
    if is_away and to_goal_x * (body.goal_x - x) + to_goal_y * (body.goal_y - y) >= 0:
        body.x, body.y = x, y
        update_cell(state, body, entity_id)
        return

    body.x, body.y = body.goal_x, body.goal_y
    body.vx = body.vy = 0.0
    speed = _ZAP_DRONE_SPEED if drone.kind == kinds.ZAP_DRONE else _MICRO_DRONE_SPEED
    stride = CELL_SIZE if drone.kind == kinds.ZAP_DRONE else HALF_CELL
    radius = RADII[drone.kind]
    for choice in range(4):
        heading = (body.heading + _DRONE_TURNS[drone.mode, choice]) % 4
        along_x = heading % 2 == 0
        sign = 1 if heading < 2 else -1
        along, across = (body.x, body.y) if along_x else (body.y, body.x)
        index = _half_cell(along + sign * radius)
        last = _half_cell(along + sign * stride + sign * radius)
        while index != last and not _is_blocked(state, tables, level, along_x, index, sign, across, radius):
            index += sign
        if index == last:
            dx, dy = UNIT_X[2 * heading], UNIT_Y[2 * heading]
            body.heading = heading
            body.vx, body.vy = speed * dx, speed * dy
            body.goal_x, body.goal_y = int(body.x + stride * dx), int(body.y + stride * dy)
            rest_of_move = speed - math.sqrt(squared_distance)
            body.x += rest_of_move * dx
            body.y += rest_of_move * dy
            return


@kit.rule
def _wake_guard(state: NppState, tables: LevelTables, level: LevelMap, body: ActorBody, entity_id: int) -> None:
    """Start an idle floor guard toward the ninja, if both are on one floor with no barrier between them."""
    ninja = state.ninja
    floor_y = body.y + _GUARD_RADIUS
    if not floor_y - CELL_SIZE <= ninja.y <= floor_y or ninja.x == body.x:
        return
    sign = 1 if ninja.x > body.x else -1
    first = _half_cell(body.x)
    # Outside the world all half-cells are alike, so the loop can stop just past its edge.
    last = min(max(_half_cell(ninja.x), min(first, 0) - 2), max(first, 2 * WORLD_COLUMNS) + 2)
    for index in range(first, last, sign):
        if _is_blocked(state, tables, level, True, index, sign, body.y, 0.0):
            return
    state.phases[entity_id] = CHARGING
    body.vx = sign * _GUARD_SPEED


@kit.rule
def _move_guard(state: NppState, tables: LevelTables, level: LevelMap, body: ActorBody, entity_id: int) -> None:
    """Move a charging floor guard, and stop it at a barrier or at the end of its floor."""
    sign = 1 if body.vx > 0 else -1
    x = body.x + body.vx
    index = _half_cell(body.x + _GUARD_RADIUS * sign)
    next_index = _half_cell(x + _GUARD_RADIUS * sign)
    if index != next_index:
        row = min(_half_cell(body.y), 2 * WORLD_ROWS - 1)
        has_floor = 0 <= next_index < 2 * WORLD_COLUMNS and level.barriers[next_index, row] & FIRM_FLOOR
        if not has_floor or _is_blocked(state, tables, level, True, index, sign, body.y, 0.0):
            x = HALF_CELL * (index + 1) - _GUARD_STOP_DISTANCE if sign > 0 else HALF_CELL * index + _GUARD_STOP_DISTANCE
            state.phases[entity_id] = IDLE
            body.vx = 0.0
    body.x = x
    update_cell(state, body, entity_id)


@kit.rule
def _wake_thwump(
    state: NppState, tables: LevelTables, level: LevelMap, thwump: Entity, body: ActorBody, entity_id: int
) -> None:
    """Start an idle thwump's charge, if the ninja is in the lane between it and the first barrier ahead."""
    along_x = faces_sideways(thwump.orientation)
    sign = thwump_direction(thwump.orientation)
    along, across = (body.x, body.y) if along_x else (body.y, body.x)
    ninja_along, ninja_across = (state.ninja.x, state.ninja.y) if along_x else (state.ninja.y, state.ninja.x)
    first = _half_cell(along - THWUMP_EXTENT * sign)
    ninja_distance = (_half_cell(ninja_along) - first) * sign  # in half-cells, like the lane's length
    if abs(ninja_across - across) >= _THWUMP_SIGHT_HALF_WIDTH or ninja_distance < 0:
        return
    lane_length = 0
    while lane_length < _THWUMP_SIGHT_LENGTH:
        if _is_blocked(state, tables, level, along_x, first + sign * lane_length, sign, across, THWUMP_EXTENT):
            break
        lane_length += 1
    # A thwump that finds no barrier sees only its own half-cell.
    if lane_length > 0 and ninja_distance <= lane_length % _THWUMP_SIGHT_LENGTH:
        state.phases[entity_id] = CHARGING


@kit.rule
def _come_to_rest(state: NppState, entity: Entity, body: ActorBody, entity_id: int) -> None:
    """Put a thwump or shove thwump back where it started."""
    state.phases[entity_id] = IDLE
    body.x, body.y = entity.x, entity.y
    body.vx = body.vy = 0.0


@kit.rule
def _move_thwump(
    state: NppState, tables: LevelTables, level: LevelMap, thwump: Entity, body: ActorBody, entity_id: int
) -> None:
    """Move a thwump, which charges up to the first barrier and then returns to where it started."""
    along_x = faces_sideways(thwump.orientation)
    is_returning = state.phases[entity_id] == RETURNING
    sign = thwump_direction(thwump.orientation)
    if is_returning:
        sign = -sign
    along, across = (body.x, body.y) if along_x else (body.y, body.x)
    home = thwump.x if along_x else thwump.y
    velocity = sign * (_THWUMP_RETURN_SPEED if is_returning else _THWUMP_CHARGE_SPEED)
    moved = along + velocity
    index = _half_cell(along + THWUMP_EXTENT * sign)
    leaves_half_cell = index != _half_cell(moved + THWUMP_EXTENT * sign)
    if is_returning and (moved - home) * (along - home) < 0:
        _come_to_rest(state, thwump, body, entity_id)
    elif leaves_half_cell and _is_blocked(state, tables, level, along_x, index, sign, across, THWUMP_EXTENT):
        state.phases[entity_id] = RETURNING
    else:
        body.x, body.y = (moved, across) if along_x else (across, moved)
        body.vx, body.vy = (velocity, 0.0) if along_x else (0.0, velocity)
        update_cell(state, body, entity_id)


@kit.rule
def _move_shove_thwump(
    state: NppState, tables: LevelTables, level: LevelMap, entity: Entity, body: ActorBody, entity_id: int
) -> None:
    """Move a shove thwump, which flies away from the touched face once the ninja lets go, and then returns."""
    if state.phases[entity_id] == HELD:
        if body.counter:  # it was touched in the last frame
            body.counter = 0
            return
        state.phases[entity_id] = CHARGING
    is_returning = state.phases[entity_id] == RETURNING
    if is_returning and abs(body.x - entity.x) + abs(body.y - entity.y) < _SHOVE_THWUMP_RETURN_SPEED:
        _come_to_rest(state, entity, body, entity_id)
        return
    speed = _SHOVE_THWUMP_RETURN_SPEED if is_returning else -_SHOVE_THWUMP_CHARGE_SPEED
    body.vx, body.vy = speed * UNIT_X[2 * body.heading], speed * UNIT_Y[2 * body.heading]
    along_x = body.heading % 2 == 0
    along, across = (body.x, body.y) if along_x else (body.y, body.x)
    velocity = body.vx if along_x else body.vy
    sign = 1 if velocity > 0 else -1
    index = _half_cell(along)
    leaves_half_cell = index != _half_cell(along + velocity)
    if leaves_half_cell and _is_blocked(state, tables, level, along_x, index, sign, across, _SHOVE_THWUMP_EXTENT):
        state.phases[entity_id] = RETURNING
    else:
        body.x += body.vx
        body.y += body.vy
        update_cell(state, body, entity_id)


@kit.rule
def _steer_death_ball(ninja: Ninja, ball: ActorBody) -> None:
    """Accelerate a death ball toward the ninja, and damp any speed above its cruising speed."""
    dx, dy = ninja.x - ball.x, ninja.y - ball.y
    distance = math.sqrt(dx * dx + dy * dy)
    if distance > 0:
        ball.vx += dx / distance * _BALL_ACCELERATION
        ball.vy += dy / distance * _BALL_ACCELERATION
    speed = math.sqrt(ball.vx * ball.vx + ball.vy * ball.vy)
    if speed > _BALL_CRUISE_SPEED:
        excess = (speed - _BALL_CRUISE_SPEED) * _BALL_EXCESS_DRAG
        new_speed = (excess if excess > _BALL_MIN_EXCESS else 0.0) + _BALL_CRUISE_SPEED
        ball.vx = ball.vx / speed * new_speed
        ball.vy = ball.vy / speed * new_speed


@kit.rule
def _move_death_ball(state: NppState, tables: LevelTables, level: LevelMap, ball: ActorBody) -> bool:
    """Move a death ball and collide it with surfaces. Return False if its centre is on one, which ends its turn."""
    time = sweep_circle(state, tables, level, ball.x, ball.y, ball.vx, ball.vy, _BALL_SWEEP_RADIUS)
    ball.x += time * ball.vx
    ball.y += time * ball.vy

    nx = ny = 0.0  # the sum of the normals
    for _ in range(_BALL_MAX_PUSHES):
        qx, qy, side = nearest_point(state, tables, level, ball.x, ball.y, _BALL_RADIUS)
        dx, dy = ball.x - qx, ball.y - qy
        distance = math.sqrt(dx * dx + dy * dy)
        depth = _BALL_RADIUS - distance * side
        if side == 0 or depth < MIN_DEPTH:
            break
        if distance == 0:
            return False
        ball.x = clamp_coordinate(ball.x + dx / distance * depth)
        ball.y = clamp_coordinate(ball.y + dy / distance * depth)
        nx += dx / distance
        ny += dy / distance

    length = math.sqrt(nx * nx + ny * ny)
    if length > 0:
        nx, ny = nx / length, ny / length
        normal_speed = ball.vx * nx + ball.vy * ny
        if normal_speed < 0:
            bounce = 1 if math.sqrt(ball.vx * ball.vx + ball.vy * ball.vy) <= _BALL_BOUNCE_SPEED else 2
            ball.vx -= nx * normal_speed * bounce
            ball.vy -= ny * normal_speed * bounce
    return True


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
