"""Laser turrets, whose beam is always on. A *spinner* turns in place, and a *crawler* slides along surfaces.

Unlike other queries, those of a crawler visit the cells row by row, which decides ties.
"""

import math

from playmill import kit
from playmill.games.npp import kinds
from playmill.games.npp.grid import CELL_SIZE, HALF_CELL, UNIT_X, UNIT_Y, cell_column, cell_index, cell_row
from playmill.games.npp.physics.collision import (
    FRONT_BIAS,
    door_at_cursor,
    first_cursor,
    nearest_on_surface,
    nearest_point,
    next_surface,
)
from playmill.games.npp.physics.interactions import kill
from playmill.games.npp.physics.rays import hits_ninja, points_at_ninja, sees_ninja
from playmill.games.npp.physics.tiles import CONVEX_ARC, DOOR, EMPTY, LINE, Surface
from playmill.games.npp.state import CRAWLING, ActorBody, Attack, NppState
from playmill.games.npp.tables import Entity, LevelMap, LevelTables, get_entity

# The game has these angles in single precision, so they are not those of `math`.
SPIN_RATE = 0.010471975  # rad/frame
_SPINNER_TURN = 6.283185005187988
_SPINNER_HALF_TURN = 3.1415927410125732
_SPINNER_KILL_ANGLE = 0.0052359875
_CRAWLER_TURN = 6.283185

_MAX_SEAT_DISTANCE = 7  # px; a turret that is nearer to a surface is a crawler
_CRAWLER_HEIGHT = 5.9  # px over its surface
_STEPS_PER_FRAME = 10
_STEP_LENGTH = 0.1  # px
_CORNER_STEP = 0.005524805665672641  # rad
_MIN_SLIDE = 1.1920928955078125e-07  # px
_BEAM_PULL = 0.2  # the fraction of the angle to the surface's normal by which a crawler's beam turns in a frame


@kit.rule
def start_laser_turret(
    state: NppState, tables: LevelTables, level: LevelMap, turret: Entity, body: ActorBody, entity_id: int
) -> None:
    """Make a turret a crawler on the surface that it is at, or a spinner if there is none."""
    attack = state.attacks[turret.attack]
    attack.spin = -1 if turret.mode == 1 else 1
    attack.nx, attack.ny = UNIT_X[turret.orientation], UNIT_Y[turret.orientation]
    qx, qy, side = nearest_point(state, tables, level, body.x, body.y, float(HALF_CELL))
    dx, dy = body.x - qx, body.y - qy
    if side != 0 and math.sqrt(dx * dx + dy * dy) < _MAX_SEAT_DISTANCE:
        state.phases[entity_id] = CRAWLING
        _seat(state, tables, level, attack, body.x, body.y)
        _place_body(body, attack)
    attack.angle = math.atan2(attack.ny, attack.nx)
    _point_beam(attack)


@kit.rule
def _point_beam(attack: Attack) -> None:
    attack.dx, attack.dy = math.cos(attack.angle), math.sin(attack.angle)


@kit.rule
def _place_body(body: ActorBody, attack: Attack) -> None:
    body.x = attack.x + attack.nx * _CRAWLER_HEIGHT
    body.y = attack.y + attack.ny * _CRAWLER_HEIGHT


@kit.rule
def _outward_normal(surface: Surface, door: Entity, dx: float, dy: float) -> tuple[float, float]:
    """Return a surface's normal at the point (dx, dy) from its start or centre. `door` matters only if it is one."""
    if surface.kind == DOOR:
        nx, ny = -UNIT_X[door.orientation], -UNIT_Y[door.orientation]
    elif surface.kind == LINE:
        nx, ny = -surface.wy / surface.length, surface.wx / surface.length
    elif surface.kind == CONVEX_ARC:
        nx, ny = dx / CELL_SIZE, dy / CELL_SIZE
    else:
        nx, ny = -dx / CELL_SIZE, -dy / CELL_SIZE
    return nx + 0.0, ny + 0.0  # this turns -0 into 0, whose angle differs


@kit.rule
def _seat(state: NppState, tables: LevelTables, level: LevelMap, attack: Attack, x: float, y: float) -> None:
    """Stand a crawler on the surface nearest to (x, y).

    Where (x, y) lies on several, those that face an empty cell come first, and among them the vertical lines.
    """
    best_score = math.inf
    best_rank = 0
    for row in range(cell_row(y - CELL_SIZE), cell_row(y + CELL_SIZE) + 1):
        for column in range(cell_column(x - CELL_SIZE), cell_column(x + CELL_SIZE) + 1):
            cursor = first_cursor(level, column, row)
            while cursor:
                door = get_entity(tables, level, door_at_cursor(cursor))
                index, origin_x, origin_y, cursor = next_surface(state, tables, level, column, row, cursor)
                if index < 0:
                    continue
                surface = tables.surfaces[index]
                ax, ay = origin_x + surface.x, origin_y + surface.y
                qx, qy, is_behind = nearest_on_surface(surface, ax, ay, x, y)
                nx, ny = _outward_normal(surface, door, qx - ax, qy - ay)
                score = (x - qx) * (x - qx) + (y - qy) * (y - qy) - (0.0 if is_behind else FRONT_BIAS)
                rank = 0
                faced_cell = cell_index(qx + HALF_CELL * nx, qy + HALF_CELL * ny)
                if qx == x and qy == y and level.cells[faced_cell].tile == EMPTY:
                    rank = 2 if surface.wx == 0 else 1
                if rank > best_rank or (best_rank == 0 and score < best_score):
                    best_rank, best_score = rank, score
                    attack.x, attack.y = qx, qy
                    attack.nx, attack.ny = nx, ny


@kit.rule
def update_spinner(state: NppState, tables: LevelTables, level: LevelMap, body: ActorBody, attack: Attack) -> None:
    """Kill the ninja if it is in a spinner's beam, and then turn the beam."""
    ninja = state.ninja
    x, y = body.x, body.y
    if points_at_ninja(state, x, y, attack.dx, attack.dy) and sees_ninja(state, tables, level, x, y):
        offset = math.atan2(ninja.y - y, ninja.x - x) - attack.angle
        while offset >= _SPINNER_HALF_TURN:
            offset -= _SPINNER_TURN
        while offset < -_SPINNER_HALF_TURN:
            offset += _SPINNER_TURN
        if abs(offset) <= _SPINNER_KILL_ANGLE or hits_ninja(state, tables, level, x, y, attack.dx, attack.dy):
            kill(ninja, kinds.LASER_TURRET)
    attack.angle = attack.spin * SPIN_RATE + attack.angle
    while attack.angle >= _SPINNER_TURN:
        attack.angle -= _SPINNER_TURN
    while attack.angle < 0:
        attack.angle += _SPINNER_TURN
    _point_beam(attack)


@kit.rule
def update_crawler(state: NppState, tables: LevelTables, level: LevelMap, body: ActorBody, attack: Attack) -> None:
    """Slide a crawler on, swing its beam after the surface's normal, and kill the ninja if it is in the beam."""
    x, y = body.x, body.y
    for _ in range(_STEPS_PER_FRAME):
        if not _crawl(state, tables, level, body, attack, x, y):
            break
    body.vx, body.vy = body.x - x, body.y - y

    offset = math.atan2(attack.ny, attack.nx) - attack.angle
    while abs(offset) >= math.pi:
        offset -= math.copysign(_CRAWLER_TURN, offset)
    attack.angle += offset * _BEAM_PULL
    _point_beam(attack)
    is_hit = hits_ninja(state, tables, level, body.x, body.y, attack.dx, attack.dy)
    if is_hit and sees_ninja(state, tables, level, body.x, body.y):
        kill(state.ninja, kinds.LASER_TURRET)


@kit.rule
def _crawl(
    state: NppState, tables: LevelTables, level: LevelMap, body: ActorBody, attack: Attack, box_x: float, box_y: float
) -> bool:
    """Make one step along the surfaces around (box_x, box_y). Return False if the frame's other steps are void."""
    tx, ty = -attack.ny * attack.spin * _STEP_LENGTH, attack.nx * attack.spin * _STEP_LENGTH
    x, y = body.x + tx, body.y + ty
    qx, qy, is_behind, index = _nearest_in_box(state, tables, level, box_x, box_y, x, y)
    if index < 0:
        return False
    dx, dy = x - qx, y - qy
    meets_wall = tables.surfaces[index].kind == DOOR or (body.x - attack.x) * dx + (body.y - attack.y) * dy <= 0.01
    if tx * dx + ty * dy <= 0 and meets_wall:
        attack.spin = -attack.spin
        return True

    slide_x, slide_y = qx - attack.x, qy - attack.y
    if math.sqrt(slide_x * slide_x + slide_y * slide_y) >= _MIN_SLIDE:
        distance = math.sqrt(dx * dx + dy * dy)
        if distance == 0:
            return False
        side = -1 if is_behind else 1
        attack.nx, attack.ny = side * (dx / distance), side * (dy / distance)
    else:  # it swings round an outer corner
        angle = math.atan2(attack.ny, attack.nx) + _CORNER_STEP * attack.spin
        attack.nx, attack.ny = math.cos(angle), math.sin(angle)
    attack.x, attack.y = qx, qy
    _place_body(body, attack)
    return True


@kit.rule
def _nearest_in_box(
    state: NppState, tables: LevelTables, level: LevelMap, box_x: float, box_y: float, x: float, y: float
) -> tuple[float, float, bool, int]:
    """Find the surface point nearest to (x, y) in the cells around (box_x, box_y).

    Return that point, whether (x, y) is behind its surface, and the surface's row, which is -1 if there is none.
    """
    best_score = math.inf
    best_x = best_y = 0.0
    best_is_behind = False
    best_index = -1
    for row in range(cell_row(box_y - HALF_CELL), cell_row(box_y + HALF_CELL) + 1):
        for column in range(cell_column(box_x - HALF_CELL), cell_column(box_x + HALF_CELL) + 1):
            cursor = first_cursor(level, column, row)
            while cursor:
                index, origin_x, origin_y, cursor = next_surface(state, tables, level, column, row, cursor)
                if index < 0:
                    continue
                surface = tables.surfaces[index]
                qx, qy, is_behind = nearest_on_surface(surface, origin_x + surface.x, origin_y + surface.y, x, y)
                score = (x - qx) * (x - qx) + (y - qy) * (y - qy)
                if score < best_score or (score == best_score and best_is_behind and not is_behind):
                    best_score = score
                    best_x, best_y = qx, qy
                    best_is_behind = is_behind
                    best_index = index
    return best_x, best_y, best_is_behind, best_index
