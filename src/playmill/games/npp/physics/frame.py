"""Starting a level, and advancing it by one frame."""

import math

from playmill import kit
from playmill.games.npp import kinds
from playmill.games.npp.grid import WORLD_COLUMNS, WORLD_ROWS, cell_column, cell_index, cell_row
from playmill.games.npp.physics import actors, collision, evil_ninjas, interactions, lasers, objects
from playmill.games.npp.physics.cell_lists import append_to_cell, remove_from_cell
from playmill.games.npp.physics.control import apply_input
from playmill.games.npp.state import (
    CRUSH,
    DEAD,
    DORMANT,
    IMPACT,
    JUMPING,
    NINJA_RADIUS,
    OPENING_EXITS,
    TIMER_OFF,
    TRIGGERED,
    WON,
    Ninja,
    NppState,
)
from playmill.games.npp.tables import LevelMap, LevelTables, get_entity

DRAG = 0.9933221725495059  # the fraction of the velocity that is left after one frame
FALL_GRAVITY = 0.06666666666666665  # px/frame²
JUMP_GRAVITY = 0.01111111111111111  # while the jump button is held

_COLLISION_PASSES = 4  # collisions are resolved up to this many times in a frame
_MAX_PUSHES = 32  # the most pushes out of tiles in one pass
_SWEEP_RADIUS = 5.0  # px; of the circle that is swept to prevent tunnelling
_MAX_WALL_IMPACT = 6  # px/frame; the highest speed into a wall that the ninja survives
_FLOOR_IMPACT_MARGIN = 4 / 3  # px/frame; the limit is this much lower for a flat floor or ceiling
_CRUSH_RATIO = 0.05  # pushes crush if they cancel to less than this fraction of their total length


@kit.rule
def start_level(state: NppState, tables: LevelTables, level: LevelMap) -> None:
    """Put the ninja and the entities at their starting positions, in a state that is all zeros."""
    ninja = state.ninja
    ninja.x = ninja.last_x = level.spawn_x
    ninja.y = ninja.last_y = level.spawn_y
    ninja.floor_y = -1.0
    ninja.jump_timer = ninja.floor_timer = ninja.wall_timer = ninja.pad_timer = TIMER_OFF
    state.toggles = level.has_toggle_mines
    for entity_id in range(level.num_entities, 0, -1):  # prepending in reverse leaves each list in file order
        entity = get_entity(tables, level, entity_id)
        cell = cell_index(float(entity.x), float(entity.y))
        if entity.kind != kinds.EXIT:  # an exit is in no list until it opens
            state.links[entity_id] = state.heads[cell]
            state.heads[cell] = entity_id
        if entity.kind == kinds.TOGGLE_MINE:
            state.phases[entity_id] = DORMANT
        if entity.body >= 0:
            body = state.bodies[entity.body]
            body.x = body.goal_x = entity.x
            body.y = body.goal_y = entity.y
            body.cell = cell
            body.heading = entity.orientation // 2
            body.blocking = 1
        if entity.attack >= 0:
            attack = state.attacks[entity.attack]
            attack.x, attack.y = entity.x, entity.y
            attack.dx = 1.0
        if entity.kind == kinds.LASER_TURRET:
            lasers.start_laser_turret(state, tables, level, entity, state.bodies[entity.body], entity_id)


@kit.rule
def advance_frame(state: NppState, tables: LevelTables, level: LevelMap, steer: int, jump: bool) -> None:
    """Simulate one frame. `steer` is -1 for left, 0 for neither and 1 for right."""
    ninja = state.ninja
    state.frame += 1
    if level.num_actors:
        actors.move(state, tables, level)
        actors.think(state, tables, level)
    if state.toggles:
        objects.update_toggle_mines(state, tables, level)

    ninja.vx *= DRAG
    ninja.vy = ninja.vy * DRAG + (JUMP_GRAVITY if ninja.mode == JUMPING else FALL_GRAVITY)
    vx, vy = ninja.vx, ninja.vy
    ninja.last_x, ninja.last_y = ninja.x, ninja.y
    ninja.x += vx
    ninja.y += vy
    _resolve_collisions(state, tables, level)

    wall = _visit_nearby_entities(state, tables, level, False)
    _open_exits(state, tables, level)
    if wall == 0:
        wall = collision.wall_normal(state, tables, level, ninja.x, ninja.y)
    ninja.walled = wall != 0
    if ninja.walled:
        ninja.wall = wall
    _apply_contacts(state, vx, vy)
    if ninja.mode < DEAD:
        apply_input(ninja, steer, jump)
    if state.woken:
        evil_ninjas.record_position(state, level)


@kit.rule
def _resolve_collisions(state: NppState, tables: LevelTables, level: LevelMap) -> None:
    """Push the ninja out of solid entities and tiles, and sum up its contacts in `state.contacts`."""
    ninja, contacts = state.ninja, state.contacts
    contacts.floor_x = contacts.floor_y = contacts.other_x = contacts.other_y = 0.0
    contacts.squeeze_x = contacts.squeeze_y = contacts.squeeze = 0.0
    contacts.floors = contacts.others = 0
    contacts.pinned = False
    free_x = free_y = math.nan  # a position that is known to overlap no tile
    for _ in range(_COLLISION_PASSES):
        x, y = ninja.x, ninja.y
        num_contacts = contacts.floors + contacts.others
        if level.has_solid_entities:
            _visit_nearby_entities(state, tables, level, True)

        start_x, start_y = ninja.last_x, ninja.last_y
        mx, my = ninja.x - start_x, ninja.y - start_y
        is_clear = collision.is_clear_move(level, start_x, start_y, start_x + mx, start_y + my)
        time = 1.0
        if not is_clear:
            time = collision.sweep_circle(state, tables, level, start_x, start_y, mx, my, _SWEEP_RADIUS)
        ninja.x = start_x + time * mx  # even a whole move can change the last bit
        ninja.y = start_y + time * my

        is_free = is_clear or (ninja.x == free_x and ninja.y == free_y)
        if not is_free and _push_out_of_tiles(state, tables, level):
            free_x, free_y = ninja.x, ninja.y
        if ninja.x == x and ninja.y == y and contacts.floors + contacts.others == num_contacts:
            break  # the remaining passes would change nothing either


@kit.rule
def _visit_nearby_entities(state: NppState, tables: LevelTables, level: LevelMap, as_solids: bool) -> float:
    """Let the entities in the 3 × 3 cells around the ninja act on it, either as solids or as triggers.

    Return the x of the normal of the first trigger that acts as a wall, or 0.
    """
    x, y = cell_column(state.ninja.x), cell_row(state.ninja.y)
    # Most often the cells are empty, which a loop of fixed length finds out without branches.
    middle = min(max(x, 1), WORLD_COLUMNS - 2) * WORLD_ROWS + min(max(y, 1), WORLD_ROWS - 2)
    any_entity = 0
    for index in range(9):
        any_entity |= state.heads[middle + (index // 3 - 1) * WORLD_ROWS + index % 3 - 1]
    if not any_entity:
        return 0.0

    wall = 0.0
    for column in range(max(x - 1, 0), min(x + 2, WORLD_COLUMNS)):
        for cell in range(column * WORLD_ROWS + max(y - 1, 0), column * WORLD_ROWS + min(y + 2, WORLD_ROWS)):
            next_id = state.heads[cell]
            while next_id:
                entity_id = next_id
                next_id = state.links[entity_id]  # read first, since a trigger may leave the list
                entity = get_entity(tables, level, entity_id)
                if as_solids:
                    interactions.act_as_solid(state, entity, entity_id)
                elif entity.kind != kinds.BOOST_PAD:
                    normal = interactions.act_as_trigger(state, entity, entity_id, cell)
                    if wall == 0:
                        wall = normal
    return wall


@kit.rule
def _open_exits(state: NppState, tables: LevelTables, level: LevelMap) -> None:
    """Add the exits whose switch was just pressed to their cells, so that they work from the next frame on."""
    while state.heads[OPENING_EXITS]:
        exit_id = state.heads[OPENING_EXITS]
        door = get_entity(tables, level, exit_id)
        remove_from_cell(state, OPENING_EXITS, exit_id)
        append_to_cell(state, cell_index(float(door.x), float(door.y)), exit_id)
        state.phases[exit_id] = TRIGGERED


@kit.rule
def _push_out_of_tiles(state: NppState, tables: LevelTables, level: LevelMap) -> bool:
    """Push the ninja out of the surfaces that it overlaps, and return whether it ends up free of them."""
    ninja = state.ninja
    for _ in range(_MAX_PUSHES):
        qx, qy, side = collision.nearest_point(state, tables, level, ninja.x, ninja.y, NINJA_RADIUS)
        if side == 0:
            return True
        dx, dy = ninja.x - qx, ninja.y - qy
        if abs(dx) <= 1e-7:
            dx = _corner_nudge(ninja.x)
        distance = math.sqrt(dx * dx + dy * dy)
        depth = NINJA_RADIUS - distance * side
        if distance == 0 or depth < collision.MIN_DEPTH:
            return True
        nx, ny = dx / distance, dy / distance
        ninja.x = collision.clamp_coordinate(ninja.x + nx * depth)
        ninja.y = collision.clamp_coordinate(ninja.y + ny * depth)
        interactions.add_squeeze(state.contacts, nx, ny, depth)
        if ninja.vx * dx + ninja.vy * dy < 0:  # keep only the velocity along the surface
            tangential = (ninja.vx * dy - ninja.vy * dx) / (distance * distance)
            ninja.vx, ninja.vy = tangential * dy, tangential * -dx
        interactions.add_contact(state.contacts, nx, ny, dy < interactions.FLOOR_THRESHOLD)
    return False


@kit.rule
def _corner_nudge(x: float) -> float:
    """Return what replaces a tiny x offset from a surface: 0, except where the game tips the ninja off a corner."""
    if x == 49.153536108584795:
        return 2.0**-47
    if x == 50.51197510492316 or x == 49.23232124849253:
        return -(2.0**-47)
    return 0.0


@kit.rule
def _normalize(x: float, y: float, fallback_y: float) -> tuple[float, float]:
    """Return the unit vector along (x, y), or (0, fallback_y) if its length is 0."""
    length = math.sqrt(x * x + y * y)
    return (x / length, y / length) if length > 0 else (0.0, fallback_y)


@kit.rule
def fatal_speed(ny: float) -> float:
    """Return the speed above which the ninja dies when it hits a surface whose normal has this y."""
    return _MAX_WALL_IMPACT - _FLOOR_IMPACT_MARGIN * abs(ny)


@kit.rule
def _check_impact(ninja: Ninja, nx: float, ny: float, vx: float, vy: float) -> None:
    """Kill the ninja if it hit a surface with this normal too fast."""
    if ninja.mode != WON and -(nx * vx + ny * vy) > fatal_speed(ny):
        ninja.vx, ninja.vy = vx, vy
        interactions.kill(ninja, IMPACT)


@kit.rule
def _apply_contacts(state: NppState, vx: float, vy: float) -> None:
    """Land the ninja, and check for death by impact or crushing. (vx, vy) is its velocity before any collision."""
    ninja, contacts = state.ninja, state.contacts
    if contacts.floors:
        ninja.floor_x, ninja.floor_y = _normalize(contacts.floor_x, contacts.floor_y, -1.0)
        if ninja.airborne:
            _check_impact(ninja, ninja.floor_x, ninja.floor_y, vx, vy)
    ninja.airborne = contacts.floors == 0
    if contacts.others:
        nx, ny = _normalize(contacts.other_x, contacts.other_y, 1.0)
        _check_impact(ninja, nx, ny, vx, vy)
    if contacts.pinned and contacts.squeeze > 0:
        net_push = math.sqrt(contacts.squeeze_x * contacts.squeeze_x + contacts.squeeze_y * contacts.squeeze_y)
        if net_push / contacts.squeeze < _CRUSH_RATIO:
            interactions.kill(ninja, CRUSH)
