"""The default observation: the ninja's own state, the tiles and entities around it, and the route ahead."""

import math

import numpy as np

from playmill import kit
from playmill.games.npp import kinds
from playmill.games.npp.grid import (
    CELL_SIZE,
    NODE_COLUMNS,
    NODE_ROWS,
    NODE_SPACING,
    SQUARE_COLUMNS,
    SQUARE_ROWS,
    SQUARE_SIZE,
)
from playmill.games.npp.moves import NUM_MOVES
from playmill.games.npp.navigation import distance_field
from playmill.games.npp.navigation.distance_field import MAX_COST, STEP_X, STEP_Y
from playmill.games.npp.navigation.occupancy import MINE_BITS, MINE_RANGE, SOLID, occupancy_at, square_of
from playmill.games.npp.observations import arcs, entities
from playmill.games.npp.physics.control import GRACE_FRAMES, MAX_JUMP_FRAMES
from playmill.games.npp.state import DEAD, JUMPING, Ninja, NppState
from playmill.games.npp.tables import LevelMap, LevelTables, RouteLeg, get_entity, get_leg
from playmill.kit.typing import Field

# A ray samples the occupancy map at these distances in squares, and then refines its first hit.
_NUM_RAYS = 16
_RAY_SAMPLES = np.array([3, 5, 8, 12, 16, 20, 24, 28, 32, 36, 40])
_RAY_MAX_GAP = 4  # between samples
_RAY_ANGLES = np.arange(_NUM_RAYS) * math.tau / _NUM_RAYS
_RAY_X = np.cos(_RAY_ANGLES).round(9)
_RAY_Y = np.sin(_RAY_ANGLES).round(9)
_RAY_DISTANCES = np.arange(_RAY_SAMPLES[-1] + 1)
_RAY_OFFSETS = (
    np.outer(_RAY_X, _RAY_DISTANCES).round() * SQUARE_ROWS + np.outer(_RAY_Y, _RAY_DISTANCES).round()
).astype(np.int16)
"""The change of a square's index along a ray, by [ray, distance]."""

_PATCH_COLUMNS, _PATCH_ROWS = 9, 7  # of `tiles`
_PATCH_STRIDE = CELL_SIZE // SQUARE_SIZE
_PATCH_VALUES = np.array([byte // SOLID - max((byte & MINE_BITS) - 18, 0) / 10 for byte in range(256)], np.float32)
"""What `tiles` shows for each byte of the occupancy map: 1 if it is solid, and below 0 near a mine."""

_WAYPOINTS = np.array([2, 4, 7, 11, 17, 26])  # in nodes along the route
_NUM_SLOPES = 16  # of the distance field: in eight directions, at two distances

_DOOR_SWITCH, _EXIT_SWITCH, _EXIT = range(3)  # the classes of `next_subgoal`


def fields(num_objectives: int) -> dict[str, Field]:
    """Return the default fields, with this many rows in the set of subgoals."""
    sizes = {
        "ninja": 19,
        "rays": 2 * _NUM_RAYS,
        "tiles": _PATCH_COLUMNS * _PATCH_ROWS,
        "arcs": NUM_MOVES * arcs.ROW_SIZE,
        "route": 2 * len(_WAYPOINTS) + _NUM_SLOPES + 5,
        "hazards": entities.NUM_SECTORS,
        "entities": entities.NUM_GROUPS * entities.ROW_SIZE,
        "time_left": 1,
    }
    vectors: dict[str, Field] = {name: kit.Vector(size, normalize=False) for name, size in sizes.items()}
    return vectors | {"objectives": kit.Set(num_objectives, 4), "next_subgoal": kit.Target(3)}


@kit.rule
def observe(state: NppState, tables: LevelTables, out: kit.Observation) -> None:
    """Fill the fields that `fields` declares."""
    ninja = state.ninja
    level = tables.maps[state.level]
    leg = get_leg(tables, level, state.leg)
    cost, node = distance_field.cost_from(leg, ninja.x, ninja.y)
    _observe_ninja(ninja, out.ninja)

    # `out.rays` and `out.tiles` serve as scratch space for the threats, so they are filled afterwards.
    threat_sectors = entities.observe_entities(state, tables, level, out.hazards, out.entities, out.rays)
    num_threats = entities.list_threats(state, tables, level, threat_sectors, out.rays, out.tiles)
    arcs.observe_arcs(level, leg, ninja, cost, out.tiles, num_threats, out.arcs)
    _observe_rays(level, ninja, out.rays)
    _observe_tiles(level, ninja, out.tiles)

    if level.num_legs:
        _observe_route(state, tables, level, leg, cost, node, out.route)
    out.time_left[0] = 1 - state.frame / tables.max_frames
    _observe_subgoals(state, tables, level, out)


@kit.rule
def _observe_ninja(ninja: Ninja, out: kit.Array[float]) -> None:
    """Write the ninja's mode (one-hot), velocity, contacts and input buffers."""
    if ninja.mode < DEAD:
        out[ninja.mode] = 1
    had_floor = ninja.floor_timer < GRACE_FRAMES
    had_wall = ninja.wall_timer < GRACE_FRAMES
    out[6] = min(max(ninja.vx / 2, -4.0), 4.0)
    out[7] = min(max(ninja.vy / 2, -4.0), 4.0)
    out[8] = ninja.airborne
    out[9] = ninja.wall * ninja.walled  # the products mask a value without a branch
    out[10] = ninja.wall * had_wall
    out[11] = ninja.floor_x * had_floor
    out[12] = had_floor
    out[13] = ninja.holds_jump
    out[14] = ninja.jump_timer < GRACE_FRAMES
    out[15] = ninja.pad_timer < GRACE_FRAMES
    out[16] = 1 - ninja.jump_age / MAX_JUMP_FRAMES if ninja.mode == JUMPING else 0.0
    out[17] = min(max(ninja.vy - arcs.FAST_FALL_SPEED, 0.0), 3.0)
    out[18] = ninja.walled


@kit.rule
def _observe_rays(level: LevelMap, ninja: Ninja, out: kit.Array[float]) -> None:
    """Write the nearness of the first solid tile along each ray, and then each hit point's nearness to a mine."""
    column, row = square_of(ninja.x, ninja.y)
    dx, dy = ninja.x - (column + 0.5) * SQUARE_SIZE, ninja.y - (row + 0.5) * SQUARE_SIZE  # from the square's centre
    for ray in range(_NUM_RAYS):
        for index in range(len(_RAY_SAMPLES)):
            sample = _RAY_SAMPLES[index]
            if occupancy_at(level, column, row + _RAY_OFFSETS[ray, sample]) < SOLID:
                continue
            # Counting the free squares before the hit beats bisection, in which each read waits for the last.
            last_free = sample - _RAY_MAX_GAP
            for between in range(sample - _RAY_MAX_GAP + 1, sample):
                last_free += occupancy_at(level, column, row + _RAY_OFFSETS[ray, between]) < SOLID
            distance = (last_free + 0.5) * SQUARE_SIZE - dx * _RAY_X[ray] - dy * _RAY_Y[ray]
            mine_nearness = occupancy_at(level, column, row + _RAY_OFFSETS[ray, max(last_free, 0)]) & MINE_BITS
            out[ray] = 80 / (abs(distance) + 30)
            out[_NUM_RAYS + ray] = mine_nearness * (1.5 / MINE_RANGE)
            break


@kit.rule
def _observe_tiles(level: LevelMap, ninja: Ninja, out: kit.Array[float]) -> None:
    """Write a patch of the occupancy map centred on the ninja, row by row, with one sample for each tile."""
    centre_column, centre_row = square_of(ninja.x, ninja.y)
    for i in range(_PATCH_ROWS):
        row = min(max(centre_row + _PATCH_STRIDE * (i - _PATCH_ROWS // 2), 0), SQUARE_ROWS - 1)
        for j in range(_PATCH_COLUMNS):
            column = min(max(centre_column + _PATCH_STRIDE * (j - _PATCH_COLUMNS // 2), 0), SQUARE_COLUMNS - 1)
            out[i * _PATCH_COLUMNS + j] = _PATCH_VALUES[level.occupancy[column * SQUARE_ROWS + row]]


@kit.rule
def _observe_route(
    state: NppState, tables: LevelTables, level: LevelMap, leg: RouteLeg, cost: float, node: int, out: kit.Array[float]
) -> None:
    """Write waypoints on the path from `node`, the distance field's slopes around it, and the progress so far."""
    ninja = state.ninja
    target = get_entity(tables, level, leg.target)

    waypoint = node
    steps = 0
    for index in range(len(_WAYPOINTS)):
        while steps < _WAYPOINTS[index] and distance_field.has_next_node(leg, waypoint):
            waypoint = distance_field.next_node(leg, waypoint)
            steps += 1
        x, y = distance_field.node_position(waypoint)
        if steps < _WAYPOINTS[index]:  # the path ends sooner
            x, y = target.x, target.y
        scale = 1.5 / max(_WAYPOINTS[index] * NODE_SPACING, abs(x - ninja.x), abs(y - ninja.y))
        out[2 * index] = (x - ninja.x) * scale
        out[2 * index + 1] = (y - ninja.y) * scale

    start = 2 * len(_WAYPOINTS)
    for index in range(_NUM_SLOPES):
        reach = 2 if index < 8 else 5  # nodes
        column = min(max(node // NODE_ROWS + reach * STEP_X[index % 8], 0), NODE_COLUMNS - 1)
        row = min(max(node % NODE_ROWS + reach * STEP_Y[index % 8], 0), NODE_ROWS - 1)
        cost_there = distance_field.node_cost(leg, column * NODE_ROWS + row)
        gain = cost - cost_there
        out[start + index] = gain / (abs(gain) + 3 * reach) if cost_there <= MAX_COST else 0.0

    start += _NUM_SLOPES
    dx, dy = target.x - ninja.x, target.y - ninja.y
    closeness = 60 / (dx * dx + dy * dy + 900)  # so that the vector to the subgoal fades with distance
    out[start] = dx * closeness
    out[start + 1] = dy * closeness
    out[start + 2] = 50 / (cost + 50)
    out[start + 3] = min(state.stalled, 300) / 200
    out[start + 4] = 200 / (state.remaining + 200)


@kit.rule
def _observe_subgoals(state: NppState, tables: LevelTables, level: LevelMap, out: kit.Observation) -> None:
    """Write the pending subgoals as rows of `objectives`, and the class of the first as `next_subgoal`."""
    out.next_subgoal[0] = -1
    row = 0
    for index in range(state.leg, level.num_legs):
        leg = get_leg(tables, level, index)
        if not distance_field.is_pending(state, tables, level, leg):
            continue
        target = get_entity(tables, level, leg.target)
        if row == 0:
            out.next_subgoal[0] = _subgoal_class(target.kind)
        if row >= len(out.objectives):
            break
        out.objectives[row, 0] = _squash(target.x - state.ninja.x)
        out.objectives[row, 1] = _squash(target.y - state.ninja.y)
        out.objectives[row, 2] = target.kind == kinds.EXIT
        out.objectives[row, 3] = 1 / (1 + row)
        out.objectives_present[row] = 1
        row += 1


@kit.rule
def _subgoal_class(kind: int) -> int:
    if kind == kinds.EXIT:
        return _EXIT
    return _EXIT_SWITCH if kind == kinds.EXIT_SWITCH else _DOOR_SWITCH


@kit.rule
def _squash(pixels: float) -> float:
    """Map an offset to the range from -1 to 1."""
    return pixels / (abs(pixels) + 100)
