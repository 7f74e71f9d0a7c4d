"""The enemies that wait, and then charge in a straight line: floor guards, thwumps and shove thwumps."""

from playmill import kit
from playmill.games.npp.grid import CELL_SIZE, HALF_CELL, UNIT_X, UNIT_Y, WORLD_COLUMNS, WORLD_ROWS, faces_sideways
from playmill.games.npp.physics.barriers import half_cell, is_blocked, is_clear_lane
from playmill.games.npp.physics.cell_lists import update_cell
from playmill.games.npp.physics.interactions import THWUMP_EXTENT, thwump_direction
from playmill.games.npp.physics.tiles import FIRM_FLOOR
from playmill.games.npp.state import CHARGING, HELD, IDLE, RETURNING, ActorBody, NppState
from playmill.games.npp.tables import Entity, LevelMap, LevelTables

# Speeds are in px/frame, and lengths in px.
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


@kit.rule
def wake_guard(state: NppState, tables: LevelTables, level: LevelMap, body: ActorBody, entity_id: int) -> None:
    """Start an idle floor guard toward the ninja, if both are on one floor with no barrier between them."""
    ninja = state.ninja
    floor_y = body.y + _GUARD_RADIUS
    if not floor_y - CELL_SIZE <= ninja.y <= floor_y or ninja.x == body.x:
        return
    if is_clear_lane(state, tables, level, True, body.x, ninja.x, body.y, 0.0):
        state.phases[entity_id] = CHARGING
        body.vx = _GUARD_SPEED if ninja.x > body.x else -_GUARD_SPEED


@kit.rule
def move_guard(state: NppState, tables: LevelTables, level: LevelMap, body: ActorBody, entity_id: int) -> None:
    """Move a charging floor guard, and stop it at a barrier or at the end of its floor."""
    sign = 1 if body.vx > 0 else -1
    x = body.x + body.vx
    index = half_cell(body.x + _GUARD_RADIUS * sign)
    next_index = half_cell(x + _GUARD_RADIUS * sign)
    if index != next_index:
        row = min(half_cell(body.y), 2 * WORLD_ROWS - 1)
        has_floor = 0 <= next_index < 2 * WORLD_COLUMNS and level.barriers[next_index, row] & FIRM_FLOOR
        if not has_floor or is_blocked(state, tables, level, True, index, sign, body.y, 0.0):
            x = HALF_CELL * (index + 1) - _GUARD_STOP_DISTANCE if sign > 0 else HALF_CELL * index + _GUARD_STOP_DISTANCE
            state.phases[entity_id] = IDLE
            body.vx = 0.0
    body.x = x
    update_cell(state, body, entity_id)


@kit.rule
def wake_thwump(
    state: NppState, tables: LevelTables, level: LevelMap, thwump: Entity, body: ActorBody, entity_id: int
) -> None:
    """Start an idle thwump's charge, if the ninja is in the lane between it and the first barrier ahead."""
    along_x = faces_sideways(thwump.orientation)
    sign = thwump_direction(thwump.orientation)
    along, across = (body.x, body.y) if along_x else (body.y, body.x)
    ninja_along, ninja_across = (state.ninja.x, state.ninja.y) if along_x else (state.ninja.y, state.ninja.x)
    first = half_cell(along - THWUMP_EXTENT * sign)
    ninja_distance = (half_cell(ninja_along) - first) * sign  # in half-cells, like the lane's length
    if abs(ninja_across - across) >= _THWUMP_SIGHT_HALF_WIDTH or ninja_distance < 0:
        return
    lane_length = 0
    while lane_length < _THWUMP_SIGHT_LENGTH:
        if is_blocked(state, tables, level, along_x, first + sign * lane_length, sign, across, THWUMP_EXTENT):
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
def move_thwump(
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
    index = half_cell(along + THWUMP_EXTENT * sign)
    leaves_half_cell = index != half_cell(moved + THWUMP_EXTENT * sign)
    if is_returning and (moved - home) * (along - home) < 0:
        _come_to_rest(state, thwump, body, entity_id)
    elif leaves_half_cell and is_blocked(state, tables, level, along_x, index, sign, across, THWUMP_EXTENT):
        state.phases[entity_id] = RETURNING
    else:
        body.x, body.y = (moved, across) if along_x else (across, moved)
        body.vx, body.vy = (velocity, 0.0) if along_x else (0.0, velocity)
        update_cell(state, body, entity_id)


@kit.rule
def move_shove_thwump(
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
    index = half_cell(along)
    leaves_half_cell = index != half_cell(along + velocity)
    if leaves_half_cell and is_blocked(state, tables, level, along_x, index, sign, across, _SHOVE_THWUMP_EXTENT):
        state.phases[entity_id] = RETURNING
    else:
        body.x += body.vx
        body.y += body.vy
        update_cell(state, body, entity_id)
