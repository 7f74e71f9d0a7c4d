"""Collision queries against a level's surfaces, which are those of its tiles and closed doors.

A cell's surfaces are visited with a *cursor*: one integer whose low bits are the tile's surface slots that are still to
come, and whose high bits are the id of the next door. It is 0 when nothing is left.
"""

import math

from playmill import kit
from playmill.games.npp import kinds
from playmill.games.npp.grid import CELL_SIZE, HALF_CELL, WORLD_ROWS, cell_column, cell_row, faces_sideways
from playmill.games.npp.physics.tiles import (
    CONCAVE_ARC,
    CONVEX_ARC,
    HORIZONTAL_DOOR,
    HORIZONTAL_EDGE_BITS,
    LINE,
    SLOTS_PER_TILE,
    VERTICAL_DOOR,
    Surface,
)
from playmill.games.npp.state import UNTRIGGERED, NppState
from playmill.games.npp.tables import Entity, LevelMap, LevelTables, get_entity

MIN_DEPTH = 1e-7  # px; a smaller overlap is not resolved

_SLOT_BITS = (1 << SLOTS_PER_TILE) - 1
_OPEN_DOOR = -1  # what `next_surface` returns as the row of an open door, which has no surface
_WALL_REACH = 10.1  # px from the ninja's centre
_WALL_TOLERANCE = 0.00001  # px; the largest difference in y between a wall's nearest point and the ninja's centre
FRONT_BIAS = 0.1  # px²; of two equally near surfaces, the one that faces the point wins
_MIN_SQUARED_MOVE = 0.0001  # px²; a shorter move hits no circle
_MAX_COORDINATE = 1e8  # px; no fall gets this far


@kit.rule
def clamp_coordinate(coordinate: float) -> float:
    """Keep a coordinate finite. Outside the world, each push from a surface can double the distance to it."""
    return min(max(coordinate, -_MAX_COORDINATE), _MAX_COORDINATE)


@kit.rule
def is_closed(state: NppState, door: Entity, door_id: int) -> bool:
    """Return whether a door is closed. Triggering closes a trap door, and opens the other kinds."""
    return (state.phases[door_id] == UNTRIGGERED) != (door.kind == kinds.TRAP_DOOR)


@kit.rule
def first_cursor(level: LevelMap, column: int, row: int) -> int:
    cell = level.cells[column * WORLD_ROWS + row]
    return cell.surfaces | (cell.first_door << SLOTS_PER_TILE)


@kit.rule
def door_at_cursor(cursor: int) -> int:
    """Return the id of the next door that a cursor will come to, or 0."""
    return cursor >> SLOTS_PER_TILE


@kit.rule
def next_surface(
    state: NppState, tables: LevelTables, level: LevelMap, column: int, row: int, cursor: int
) -> tuple[int, float, float, int]:
    """Return the next surface's row in `tables.surfaces`, the x and y of its origin, and the advanced cursor."""
    if cursor & _SLOT_BITS:
        index = level.cells[column * WORLD_ROWS + row].tile * SLOTS_PER_TILE + kit.lowest_bit(cursor)
        return index, float(column * CELL_SIZE), float(row * CELL_SIZE), cursor & (cursor - 1)
    door_id = door_at_cursor(cursor)
    door = get_entity(tables, level, door_id)
    index = _OPEN_DOOR
    if is_closed(state, door, door_id):
        index = VERTICAL_DOOR if faces_sideways(door.orientation) else HORIZONTAL_DOOR
    return index, float(door.door_x), float(door.door_y), door.next_door << SLOTS_PER_TILE


@kit.rule
def _corner_cursors(level: LevelMap, left: int, right: int, top: int, bottom: int) -> int:
    """Return the bitwise or of the cursors of a box's four corner cells.

    A loop over the box itself would have a length that the processor cannot predict.
    """
    merged = 0
    left_start, right_start = left * WORLD_ROWS, right * WORLD_ROWS
    for index in (left_start + top, left_start + bottom, right_start + top, right_start + bottom):
        merged |= level.cells[index].surfaces | (level.cells[index].first_door << SLOTS_PER_TILE)
    return merged


@kit.rule
def is_clear_move(level: LevelMap, x: float, y: float, to_x: float, to_y: float) -> bool:
    """Return True only if no surface can be within the ninja's reach on this move. This is the broad phase."""
    left, right = cell_column(min(x, to_x) - _WALL_REACH), cell_column(max(x, to_x) + _WALL_REACH)
    top, bottom = cell_row(min(y, to_y) - _WALL_REACH), cell_row(max(y, to_y) + _WALL_REACH)
    has_inner_cells = ((right - left) | (bottom - top)) >> 1  # not 0 for a box of more than 2 × 2; avoids a branch
    return (_corner_cursors(level, left, right, top, bottom) | has_inner_cells) == 0


@kit.rule
def nearest_on_surface(surface: Surface, ax: float, ay: float, x: float, y: float) -> tuple[float, float, bool]:
    """Return the point of a surface that is nearest to (x, y), and whether (x, y) is behind the surface.

    (ax, ay) is the line's start or the arc's centre, in world coordinates.
    """
    dx, dy = x - ax, y - ay
    wx, wy = surface.wx, surface.wy
    if surface.kind != CONVEX_ARC and surface.kind != CONCAVE_ARC:
        fraction = min(max((dx * wx + dy * wy) / (wx * wx + wy * wy), 0.0), 1.0)
        return ax + fraction * wx, ay + fraction * wy, surface.kind == LINE and dy * wx - dx * wy < 0
    if dx * wx > 0 and dy * wy > 0:  # within the arc's quadrant
        distance = math.sqrt(dx * dx + dy * dy)
        is_behind = distance < CELL_SIZE if surface.kind == CONVEX_ARC else distance > CELL_SIZE
        return ax + CELL_SIZE * dx / distance, ay + CELL_SIZE * dy / distance, is_behind
    if dx * wx > dy * wy:
        return ax + CELL_SIZE * wx, ay, False
    return ax, ay + CELL_SIZE * wy, False


@kit.rule
def nearest_point(
    state: NppState, tables: LevelTables, level: LevelMap, x: float, y: float, reach: float
) -> tuple[float, float, int]:
    """Return the surface point nearest to (x, y) in the cells within `reach`, and the side that (x, y) is on.

    The side is 1 in front of the surface, -1 behind it, and 0 if those cells have no surface.
    """
    best_score = math.inf
    best_x = best_y = 0.0
    side = 0
    top, bottom = cell_row(y - reach), cell_row(y + reach)
    for column in range(cell_column(x - reach), cell_column(x + reach) + 1):
        for row in range(top, bottom + 1):
            cursor = first_cursor(level, column, row)
            while cursor:
                index, origin_x, origin_y, cursor = next_surface(state, tables, level, column, row, cursor)
                if index < 0:
                    continue
                surface = tables.surfaces[index]
                qx, qy, is_behind = nearest_on_surface(surface, origin_x + surface.x, origin_y + surface.y, x, y)
                score = (x - qx) * (x - qx) + (y - qy) * (y - qy) - (0.0 if is_behind else FRONT_BIAS)
                if score < best_score:
                    best_score = score
                    best_x, best_y = qx, qy
                    side = -1 if is_behind else 1
    return best_x, best_y, side


@kit.rule
def wall_normal(state: NppState, tables: LevelTables, level: LevelMap, x: float, y: float) -> float:
    """Return the x of the normal of the first wall that a ninja at (x, y) touches, or 0 if it touches none."""
    left, right = cell_column(x - _WALL_REACH), cell_column(x + _WALL_REACH)
    top, bottom = cell_row(y - _WALL_REACH), cell_row(y + _WALL_REACH)
    # The end of a horizontal edge counts as a wall, but can be level with the ninja only on a half-cell's boundary.
    candidates = -1 if int(y + 0.5) % HALF_CELL == 0 else ~HORIZONTAL_EDGE_BITS
    if not _corner_cursors(level, left, right, top, bottom) & candidates:
        return 0.0
    for column in range(left, right + 1):
        for row in range(top, bottom + 1):
            cell = level.cells[column * WORLD_ROWS + row]
            cursor = (cell.surfaces & candidates) | (cell.first_door << SLOTS_PER_TILE)
            while cursor:
                index, origin_x, origin_y, cursor = next_surface(state, tables, level, column, row, cursor)
                surface = tables.surfaces[max(index, 0)]
                if index >= 0 and surface.top - 1 < y - origin_y < surface.bottom + 1:
                    qx, qy, _ = nearest_on_surface(surface, origin_x + surface.x, origin_y + surface.y, x, y)
                    dx, dy = x - qx, y - qy
                    distance = math.sqrt(dx * dx + dy * dy)
                    if abs(dy) < _WALL_TOLERANCE and 0 < distance <= _WALL_REACH:
                        return dx / distance
    return 0.0


@kit.rule
def _time_to_circle(dx: float, dy: float, mx: float, my: float, radius: float) -> float:
    """Return when a moving point at (dx, dy) from a circle's centre enters it: 0 if it is inside, 1 if it misses."""
    a = mx * mx + my * my
    b = dx * mx + dy * my
    c = dx * dx + dy * dy - radius * radius
    if c <= 0:
        return 0.0
    discriminant = b * b - a * c
    if a > _MIN_SQUARED_MOVE and b < 0 and discriminant >= 0:
        return (-b - math.sqrt(discriminant)) / a
    return 1.0


@kit.rule
def _time_to_line(line: Surface, dx: float, dy: float, mx: float, my: float, radius: float) -> float:
    """Return when a moving circle at (dx, dy) from a line's start hits it between its ends, or 1 if it misses."""
    ex, ey = line.wx / line.length, line.wy / line.length
    height = dx * ey - dy * ex  # the signed distance from the line
    along = dx * ex + dy * ey
    height_change = mx * ey - my * ex
    if abs(height) < radius:
        return 0.0 if 0 <= along <= line.length else 1.0
    if height_change * height >= 0:
        return 1.0
    time = min((abs(height) - radius) / abs(height_change), 1.0)
    return time if 0 <= along + time * (mx * ex + my * ey) <= line.length else 1.0


@kit.rule
def _time_to_arc(arc: Surface, dx: float, dy: float, mx: float, my: float, radius: float) -> float:
    """Return when a moving circle at (dx, dy) from an arc's centre hits it between its ends, or 1 if it misses."""
    squared_distance = dx * dx + dy * dy
    inner, outer = CELL_SIZE - radius, CELL_SIZE + radius
    time = 0.0
    if squared_distance > outer * outer:
        time = _time_to_circle(dx, dy, mx, my, outer)
    elif squared_distance < inner * inner:
        a = mx * mx + my * my
        b = dx * mx + dy * my
        c = squared_distance - inner * inner
        time = min((-b + math.sqrt(b * b - a * c)) / a, 1.0) if a > _MIN_SQUARED_MOVE else 1.0
    return time if (dx + time * mx) * arc.wx > 0 and (dy + time * my) * arc.wy > 0 else 1.0


@kit.rule
def time_to_surface(
    surface: Surface, origin_x: float, origin_y: float, x: float, y: float, mx: float, my: float, radius: float
) -> float:
    """Return when a moving circle at (x, y) hits a surface's body or one of its ends. A miss gives 1 or more."""
    ax, ay = origin_x + surface.x, origin_y + surface.y
    if surface.kind == CONVEX_ARC or surface.kind == CONCAVE_ARC:
        time = _time_to_arc(surface, x - ax, y - ay, mx, my, radius)
        bx, by = ax, ay + CELL_SIZE * surface.wy
        ax += CELL_SIZE * surface.wx
    else:
        time = _time_to_line(surface, x - ax, y - ay, mx, my, radius)
        bx, by = ax + surface.wx, ay + surface.wy
    return min(time, _time_to_circle(x - ax, y - ay, mx, my, radius), _time_to_circle(x - bx, y - by, mx, my, radius))


@kit.rule
def sweep_circle(
    state: NppState, tables: LevelTables, level: LevelMap, x: float, y: float, mx: float, my: float, radius: float
) -> float:
    """Return the fraction of the move (mx, my) that a circle at (x, y) can make before it hits a surface."""
    left, right = min(x, x + mx) - (radius + 1), max(x, x + mx) + (radius + 1)
    top, bottom = min(y, y + my) - (radius + 1), max(y, y + my) + (radius + 1)
    first_row, last_row = cell_row(top), cell_row(bottom)
    time = 1.0
    for column in range(cell_column(left), cell_column(right) + 1):
        for row in range(first_row, last_row + 1):
            cursor = first_cursor(level, column, row)
            while cursor:
                index, origin_x, origin_y, cursor = next_surface(state, tables, level, column, row, cursor)
                surface = tables.surfaces[max(index, 0)]
                if index < 0 or origin_y + surface.top > bottom or origin_y + surface.bottom < top:
                    continue
                if origin_x + surface.left > right or origin_x + surface.right < left:
                    continue
                time = min(time, time_to_surface(surface, origin_x, origin_y, x, y, mx, my, radius))
    return time


@kit.rule
def square_penetration(dx: float, dy: float, half_width: float) -> tuple[float, float, float, float]:
    """Return how a point at (dx, dy) from a square's centre penetrates it, or four zeros if it is outside.

    The result is the x and y of the nearest side's normal, the depth along that normal, and the depth across it.
    """
    depth_x, depth_y = half_width - abs(dx), half_width - abs(dy)
    if depth_x <= 0 or depth_y <= 0:
        return 0.0, 0.0, 0.0, 0.0
    if depth_y <= depth_x:
        return 0.0, -1.0 if dy < 0 else 1.0, depth_y, depth_x
    return -1.0 if dx < 0 else 1.0, 0.0, depth_x, depth_y
