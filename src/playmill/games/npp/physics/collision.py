"""A disc against the level's surfaces: the nearest point, and how far a move gets."""

import math

from playmill import kit
from playmill.games.npp.level import CELL, TRAP_DOOR
from playmill.games.npp.physics.tiles import (
    CONCAVE_ARC,
    CONVEX_ARC,
    FLAT_DOOR,
    FLAT_PLACES,
    HALF,
    LINE,
    PLACES,
    UPRIGHT_DOOR,
    Shape,
)
from playmill.games.npp.world import HEIGHT, Entity, Levels, Map, Run, cell_x, cell_y
from playmill.kit import lowest_bit

_PLACE_BITS = (1 << PLACES) - 1
_WALL_REACH = 10.1


@kit.rule
def is_closed(run: Run, door: Entity, number: int) -> bool:
    return (run.phases[number] == 0) != (door.kind == TRAP_DOOR)


@kit.rule
def _next_surface(
    run: Run, levels: Levels, level: Map, column: int, row: int, cursor: int
) -> tuple[int, float, float, int]:
    """A shape, or -1 for an open door; its origin; and the cursor, which holds the places left, and the next door."""
    if cursor & _PLACE_BITS:
        shape = level.cells[column * HEIGHT + row].tile * PLACES + lowest_bit(cursor)
        return shape, float(column * CELL), float(row * CELL), cursor & (cursor - 1)
    number = cursor >> PLACES
    door = levels.entities[level.entity_base + number]
    shape = -1 if not is_closed(run, door, number) else FLAT_DOOR if door.orientation % 4 else UPRIGHT_DOOR
    return shape, float(door.door_x), float(door.door_y), door.next_door << PLACES


@kit.rule
def _surfaces_in(level: Map, left: int, right: int, top: int, bottom: int) -> int:
    """The cursors of a box's corner cells, merged. Without loops, whose lengths a processor could not predict."""
    merged = 0
    for index in (left * HEIGHT + top, left * HEIGHT + bottom, right * HEIGHT + top, right * HEIGHT + bottom):
        merged |= level.cells[index].surfaces | level.cells[index].first_door << PLACES
    return merged


@kit.rule
def is_in_the_open(level: Map, x: float, y: float, to_x: float, to_y: float) -> bool:
    """True only if a ninja that makes this move is out of reach of all surfaces."""
    left, right = cell_x(min(x, to_x) - _WALL_REACH), cell_x(max(x, to_x) + _WALL_REACH)
    top, bottom = cell_y(min(y, to_y) - _WALL_REACH), cell_y(max(y, to_y) + _WALL_REACH)
    return (_surfaces_in(level, left, right, top, bottom) | (right - left | bottom - top) >> 1) == 0


@kit.rule
def _closest(shape: Shape, ax: float, ay: float, x: float, y: float) -> tuple[float, float, bool]:
    """The nearest point of a shape that starts or is centred at (ax, ay), and whether (x, y) is behind it."""
    dx, dy, wx, wy = x - ax, y - ay, shape.wx, shape.wy
    if shape.kind != CONVEX_ARC and shape.kind != CONCAVE_ARC:
        share = min(max((dx * wx + dy * wy) / (wx * wx + wy * wy), 0.0), 1.0)
        return ax + share * wx, ay + share * wy, shape.kind == LINE and dy * wx - dx * wy < 0
    if dx * wx > 0 and dy * wy > 0:
        distance = math.sqrt(dx * dx + dy * dy)
        is_behind = distance < CELL if shape.kind == CONVEX_ARC else distance > CELL
        return ax + CELL * dx / distance, ay + CELL * dy / distance, is_behind
    if dx * wx > dy * wy:
        return ax + CELL * wx, ay, False
    return ax, ay + CELL * wy, False


@kit.rule
def nearest(run: Run, levels: Levels, level: Map, x: float, y: float, reach: float) -> tuple[float, float, int]:
    """The nearest point, and the side: -1 behind it, 1 before it, or 0 if the cells in reach have no surface."""
    least, best_x, best_y, side = math.inf, 0.0, 0.0, 0
    top, bottom = cell_y(y - reach), cell_y(y + reach)
    for column in range(cell_x(x - reach), cell_x(x + reach) + 1):
        for row in range(top, bottom + 1):
            cell = level.cells[column * HEIGHT + row]
            cursor = cell.surfaces | cell.first_door << PLACES
            while cursor:
                index, origin_x, origin_y, cursor = _next_surface(run, levels, level, column, row, cursor)
                if index >= 0:
                    shape = levels.shapes[index]
                    qx, qy, is_behind = _closest(shape, origin_x + shape.x, origin_y + shape.y, x, y)
                    score = (x - qx) * (x - qx) + (y - qy) * (y - qy) - (0.0 if is_behind else 0.1)
                    if score < least:
                        least, best_x, best_y, side = score, qx, qy, -1 if is_behind else 1
    return best_x, best_y, side


@kit.rule
def wall_beside(run: Run, levels: Levels, level: Map, x: float, y: float) -> float:
    """The x of its normal, or 0."""
    left, right = cell_x(x - _WALL_REACH), cell_x(x + _WALL_REACH)
    top, bottom = cell_y(y - _WALL_REACH), cell_y(y + _WALL_REACH)
    wanted = -1 if int(y + 0.5) % HALF == 0 else ~FLAT_PLACES  # those lie only on the lines between half-cells
    for column in range(left, right + 1 if _surfaces_in(level, left, right, top, bottom) & wanted else 0):
        for row in range(top, bottom + 1):
            cell = level.cells[column * HEIGHT + row]
            cursor = cell.surfaces & wanted | cell.first_door << PLACES
            while cursor:
                index, origin_x, origin_y, cursor = _next_surface(run, levels, level, column, row, cursor)
                shape = levels.shapes[max(index, 0)]
                if index >= 0 and shape.top - 1 < y - origin_y < shape.bottom + 1:
                    qx, qy, _ = _closest(shape, origin_x + shape.x, origin_y + shape.y, x, y)
                    dx, dy = x - qx, y - qy
                    distance = math.sqrt(dx * dx + dy * dy)
                    if abs(dy) < 0.00001 and 0 < distance <= _WALL_REACH:
                        return dx / distance
    return 0.0


@kit.rule
def _entry_time(dx: float, dy: float, mx: float, my: float, radius: float) -> float:
    """When a point at (dx, dy) from a circle's centre enters it: 0 if it is inside, and 1 if it never does."""
    a, b, c = mx * mx + my * my, dx * mx + dy * my, dx * dx + dy * dy - radius * radius
    if c <= 0:
        return 0.0
    discriminant = b * b - a * c
    return (-b - math.sqrt(discriminant)) / a if a > 0.0001 and b < 0 and discriminant >= 0 else 1.0


@kit.rule
def _line_time(shape: Shape, dx: float, dy: float, mx: float, my: float, radius: float) -> float:
    ex, ey = shape.wx / shape.length, shape.wy / shape.length
    offset, station, approach = dx * ey - dy * ex, dx * ex + dy * ey, mx * ey - my * ex
    if abs(offset) < radius:
        return 0.0 if 0 <= station <= shape.length else 1.0
    if approach * offset >= 0:
        return 1.0
    time = min((abs(offset) - radius) / abs(approach), 1.0)
    return time if 0 <= station + time * (mx * ex + my * ey) <= shape.length else 1.0


@kit.rule
def _arc_time(shape: Shape, dx: float, dy: float, mx: float, my: float, radius: float) -> float:
    square, inner, outer, time = dx * dx + dy * dy, CELL - radius, CELL + radius, 0.0
    if square > outer * outer:
        time = _entry_time(dx, dy, mx, my, outer)
    elif square < inner * inner:
        a, b = mx * mx + my * my, dx * mx + dy * my
        time = min((-b + math.sqrt(b * b - a * (square - inner * inner))) / a, 1.0) if a > 0.0001 else 1.0
    return time if (dx + time * mx) * shape.wx > 0 and (dy + time * my) * shape.wy > 0 else 1.0


@kit.rule
def sweep(run: Run, levels: Levels, level: Map, x: float, y: float, mx: float, my: float, radius: float) -> float:
    """The share of a move that a disc can make before it meets a surface."""
    left, right = min(x, x + mx) - (radius + 1), max(x, x + mx) + (radius + 1)
    top, bottom = min(y, y + my) - (radius + 1), max(y, y + my) + (radius + 1)
    time, first_row, last_row = 1.0, cell_y(top), cell_y(bottom)
    for column in range(cell_x(left), cell_x(right) + 1):
        for row in range(first_row, last_row + 1):
            cell = level.cells[column * HEIGHT + row]
            cursor = cell.surfaces | cell.first_door << PLACES
            while cursor:
                index, origin_x, origin_y, cursor = _next_surface(run, levels, level, column, row, cursor)
                shape = levels.shapes[max(index, 0)]
                if index < 0 or origin_y + shape.top > bottom or origin_y + shape.bottom < top:
                    continue
                if origin_x + shape.left > right or origin_x + shape.right < left:
                    continue
                ax, ay = origin_x + shape.x, origin_y + shape.y
                if shape.kind == CONVEX_ARC or shape.kind == CONCAVE_ARC:
                    time = min(time, _arc_time(shape, x - ax, y - ay, mx, my, radius))
                    ax, bx, by = ax + CELL * shape.wx, ax, ay + CELL * shape.wy
                else:
                    time = min(time, _line_time(shape, x - ax, y - ay, mx, my, radius))
                    bx, by = ax + shape.wx, ay + shape.wy
                time = min(time, _entry_time(x - ax, y - ay, mx, my, radius))
                time = min(time, _entry_time(x - bx, y - by, mx, my, radius))
    return time


@kit.rule
def box(dx: float, dy: float, half: float) -> tuple[float, float, float, float]:
    """A point at (dx, dy) from a square's centre: the normal, the depth and the cross depth. No hit has no depth."""
    across, down = half - abs(dx), half - abs(dy)
    if across <= 0 or down <= 0:
        return 0.0, 0.0, 0.0, 0.0
    if down <= across:
        return 0.0, -1.0 if dy < 0 else 1.0, down, across
    return -1.0 if dx < 0 else 1.0, 0.0, across, down
