"""Lines of sight, shots and beams. Only tiles and closed doors stop them."""

import math

from playmill import kit
from playmill.games.npp.grid import CELL_SIZE, WORLD_COLUMNS, WORLD_ROWS, cell_column, cell_row
from playmill.games.npp.physics.collision import first_cursor, next_surface, time_to_surface
from playmill.games.npp.state import NINJA_RADIUS, NppState
from playmill.games.npp.tables import LevelMap, LevelTables

_RAY_LENGTH = 2000.0  # px, which is more than the world's diagonal
_NEVER = 999999.0  # the distance to the next column of a vertical ray, or to the next row of a horizontal one
_CELL_REACH = 3 * CELL_SIZE  # px; no point of a cell's surfaces, doors included, is farther from any point of the cell


@kit.rule
def _crossings(start: float, direction: float, cell: int) -> tuple[float, float, int]:
    """Return, for one axis, a ray's length up to the next cell, its length across each cell, and its step in cells."""
    if direction > 0:
        return ((cell + 1) * CELL_SIZE - start) / direction, CELL_SIZE / direction, 1
    if direction < 0:
        return (cell * CELL_SIZE - start) / direction, -CELL_SIZE / direction, -1
    return _NEVER, 0.0, 0


@kit.rule
def cast_ray(
    state: NppState, tables: LevelTables, level: LevelMap, x: float, y: float, ux: float, uy: float, limit: float
) -> float:
    """Return the distance from (x, y) along the unit vector (ux, uy) to the first surface, looking cell by cell.

    The result is infinite if the ray leaves the world, and may be if the surface is farther than `limit`.
    """
    column, row = cell_column(x), cell_row(y)
    next_x, spacing_x, step_x = _crossings(x, ux, column)
    next_y, spacing_y, step_y = _crossings(y, uy, row)
    mx, my = _RAY_LENGTH * ux, _RAY_LENGTH * uy
    while 0 <= column < WORLD_COLUMNS and 0 <= row < WORLD_ROWS:
        time = 1.0
        cursor = first_cursor(level, column, row)
        while cursor:
            index, origin_x, origin_y, cursor = next_surface(state, tables, level, column, row, cursor)
            if index >= 0:
                time = min(time, time_to_surface(tables.surfaces[index], origin_x, origin_y, x, y, mx, my, 0.0))
        if time < 1:
            return _RAY_LENGTH * time
        if not min(next_x, next_y) <= min(limit, _RAY_LENGTH) + _CELL_REACH:
            break
        if next_x < next_y:
            column += step_x
            next_x += spacing_x
        else:
            row += step_y
            next_y += spacing_y
    return math.inf


@kit.rule
def sees_ninja(state: NppState, tables: LevelTables, level: LevelMap, x: float, y: float) -> bool:
    """Return whether the line from (x, y) toward the ninja's centre reaches the ninja."""
    dx, dy = state.ninja.x - x, state.ninja.y - y
    distance = math.sqrt(dx * dx + dy * dy)
    if distance < NINJA_RADIUS:
        return True
    gap = distance - NINJA_RADIUS
    return cast_ray(state, tables, level, x, y, dx / distance, dy / distance, gap) > gap


@kit.rule
def points_at_ninja(state: NppState, x: float, y: float, ux: float, uy: float) -> bool:
    """Return False only if the line from (x, y) along a unit vector clearly passes the ninja, whatever is between."""
    dx, dy = state.ninja.x - x, state.ninja.y - y
    return abs(dx * uy - dy * ux) < NINJA_RADIUS + 1 and dx * ux + dy * uy > -NINJA_RADIUS - 1


@kit.rule
def hits_ninja(state: NppState, tables: LevelTables, level: LevelMap, x: float, y: float, ux: float, uy: float) -> bool:
    """Return whether a shot or beam from (x, y) along a unit vector meets the ninja's disc before it ends."""
    if not points_at_ninja(state, x, y, ux, uy):
        return False
    length = cast_ray(state, tables, level, x, y, ux, uy, math.inf)
    if length == 0 or length == math.inf:
        return False
    ninja = state.ninja
    end_x, end_y = x + ux * length, y + uy * length
    ex, ey = (end_x - x) / length, (end_y - y) / length
    along = max((ninja.x - x) * ex + (ninja.y - y) * ey, 0.0)
    qx, qy = (end_x, end_y) if along >= length else (along * ex + x, along * ey + y)
    return (ninja.x - qx) * (ninja.x - qx) + (ninja.y - qy) * (ninja.y - qy) < NINJA_RADIUS * NINJA_RADIUS
