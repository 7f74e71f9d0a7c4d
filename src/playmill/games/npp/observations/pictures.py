"""The optional observations: pictures around the ninja and of the whole level, a graph, and a set of entities."""

from playmill import kit
from playmill.games.npp import kinds
from playmill.games.npp.grid import (
    CELL_SIZE,
    COLUMNS,
    HALF_CELL,
    NODE_ROWS,
    NODE_SPACING,
    ROWS,
    SQUARE_SIZE,
    WORLD_COLUMNS,
    WORLD_ROWS,
    faces_sideways,
)
from playmill.games.npp.navigation.distance_field import MAX_COST, STEP_INDEX, STEP_X, STEP_Y, node_cost
from playmill.games.npp.navigation.occupancy import MINE_BITS, MINE_RANGE, is_solid_pixel, occupancy_at
from playmill.games.npp.observations import default, entities
from playmill.games.npp.observations.first import fields as first
from playmill.games.npp.physics.collision import is_closed
from playmill.games.npp.physics.interactions import entity_position, is_deadly
from playmill.games.npp.state import UNTRIGGERED, NppState
from playmill.games.npp.tables import LevelMap, LevelTables, get_entity, get_leg
from playmill.kit.typing import Field

_SOLIDS, _HAZARDS, _GOALS, _OTHERS, _NINJA = range(5)  # the channels; only the level's picture has the last
_HIDDEN = -1
_WALK, _CLIMB, _FALL, _FLY = range(4)  # the types of edge

_LOCAL_SIZE = 42  # samples along each side
_LOCAL_SCALE = 6.0  # px for each sample
_LEVEL_ROWS, _LEVEL_COLUMNS = 2 * WORLD_ROWS, 2 * WORLD_COLUMNS
_LEVEL_SCALE = CELL_SIZE / 2
_NUM_GRAPH_NODES = ROWS * COLUMNS
_TILE_PROBE = HALF_CELL + 1  # px from a tile's centre into its neighbour


def fields(local_picture: bool, level_picture: bool, graph: bool) -> dict[str, Field]:
    """Return the optional fields. Unwanted ones have size 0, so that one `observe` rule serves any choice."""
    num_nodes = _NUM_GRAPH_NODES if graph else 0
    return {
        "local_picture": kit.Grid(4 if local_picture else 0, _LOCAL_SIZE, _LOCAL_SIZE),
        "level_picture": kit.Grid(5 if level_picture else 0, _LEVEL_ROWS, _LEVEL_COLUMNS),
        "graph": kit.Graph(num_nodes, 6, 4 * num_nodes, 1, 4),
    }


def nearby_field(num_rows: int) -> Field:
    """Return the field `nearby`, which the first observation lacks."""
    return kit.Set(num_rows, 7, ids=1, vocabulary=len(kinds.NAMES))


@kit.rule
def observe(state: NppState, tables: LevelTables, out: kit.Observation) -> None:
    """Fill the default fields and the optional ones."""
    default.observe(state, tables, out)
    _observe_pictures(state, tables, out)
    _observe_nearby(state, tables, out)


@kit.rule
def observe_first(state: NppState, tables: LevelTables, out: kit.Observation) -> None:
    """Fill the fields of the first observation, and the optional ones that it had."""
    first.observe(state, tables, out)
    _observe_pictures(state, tables, out)


@kit.rule
def _observe_nearby(state: NppState, tables: LevelTables, out: kit.Observation) -> None:
    """Write the nearest entities other than gold as the rows of `nearby`, in no particular order."""
    level = tables.maps[state.level]
    rows = out.nearby
    farthest = 0  # the row to fill next: the first empty one, whose nearness is 0, or else the least near
    for entity_id in range(1, level.num_entities + 1 if len(rows) else 0):
        entity = get_entity(tables, level, entity_id)
        phase = state.phases[entity_id]
        x, y = entity_position(state, entity)
        dx, dy = x - state.ninja.x, y - state.ninja.y
        nearness = 2 * 2500 / (dx * dx + dy * dy + 2500)
        if nearness <= rows[farthest, 0] or entity.kind == kinds.GOLD or _channel_of(entity.kind, phase) == _HIDDEN:
            continue
        vx, vy = entities.motion_of(state, level, entity, entity_id)
        row = rows[farthest]
        row[0] = nearness
        row[1] = dx / (abs(dx) + 50)
        row[2] = dy / (abs(dy) + 50)
        row[3] = vx / (abs(vx) + 2)
        row[4] = vy / (abs(vy) + 2)
        row[5] = entities.detail_of(state, entity, phase)
        row[6] = is_deadly(entity.kind, phase)
        out.nearby_ids[farthest, 0] = entity.kind
        out.nearby_present[farthest] = 1
        for other in range(len(rows)):
            if rows[other, 0] < rows[farthest, 0]:
                farthest = other


@kit.rule
def _observe_pictures(state: NppState, tables: LevelTables, out: kit.Observation) -> None:
    ninja = state.ninja
    level = tables.maps[state.level]
    if len(out.local_picture):
        half_width = _LOCAL_SIZE * _LOCAL_SCALE / 2
        left, top = ninja.x - half_width, ninja.y - half_width
        _rasterize(state, tables, level, out.local_picture, _LOCAL_SIZE, _LOCAL_SIZE, left, top, _LOCAL_SCALE)
    if len(out.level_picture):
        _rasterize(state, tables, level, out.level_picture, _LEVEL_ROWS, _LEVEL_COLUMNS, 0.0, 0.0, _LEVEL_SCALE)
        _plot(out.level_picture, _NINJA, ninja.y / _LEVEL_SCALE, ninja.x / _LEVEL_SCALE, _LEVEL_ROWS, _LEVEL_COLUMNS)
    if len(out.graph_nodes) and level.num_legs:
        _observe_graph(state, tables, level, out)


@kit.rule
def _plot(picture: kit.Array[float], channel: int, row: float, column: float, height: int, width: int) -> None:
    if 0 <= row < height and 0 <= column < width:
        picture[channel, int(row), int(column)] = 1


@kit.rule
def _rasterize(
    state: NppState,
    tables: LevelTables,
    level: LevelMap,
    picture: kit.Array[float],
    height: int,
    width: int,
    left: float,
    top: float,
    scale: float,
) -> None:
    """Draw tiles, closed doors and entities into a picture whose corner is at (left, top), at `scale` px a sample."""
    for row in range(height):
        for column in range(width):
            x, y = int(left + (column + 0.5) * scale), int(top + (row + 0.5) * scale)
            picture[_SOLIDS, row, column] = is_solid_pixel(tables.tile_pixels, level, x, y)
    for entity_id in range(1, level.num_entities + 1):
        entity = get_entity(tables, level, entity_id)
        if entity.kind in kinds.DOORS and is_closed(state, entity, entity_id):
            for offset in range(-9, 10, 6):  # four points along the door
                dx, dy = (0, offset) if faces_sideways(entity.orientation) else (offset, 0)
                door_x, door_y = entity.door_x + dx, entity.door_y + dy
                _plot(picture, _SOLIDS, (door_y - top) / scale, (door_x - left) / scale, height, width)
        channel = _channel_of(entity.kind, state.phases[entity_id])
        if channel != _HIDDEN:
            entity_x, entity_y = entity_position(state, entity)
            _plot(picture, channel, (entity_y - top) / scale, (entity_x - left) / scale, height, width)


@kit.rule
def _channel_of(kind: int, phase: int) -> int:
    """Return the channel that shows an entity, or `_HIDDEN` if it is used up or is an exit that has not opened."""
    if is_deadly(kind, phase) and kind != kinds.SHOVE_THWUMP:
        return _HAZARDS
    if kind == kinds.EXIT:
        return _HIDDEN if phase == UNTRIGGERED else _GOALS
    if kind == kinds.EXIT_SWITCH or kind == kinds.LOCKED_DOOR:
        return _GOALS if phase == UNTRIGGERED else _HIDDEN
    if (kind == kinds.GOLD or kind == kinds.TRAP_DOOR) and phase != UNTRIGGERED:
        return _HIDDEN
    return _OTHERS


@kit.rule
def _observe_graph(state: NppState, tables: LevelTables, level: LevelMap, out: kit.Observation) -> None:
    """Write a node for each tile from whose centre the subgoal can be reached, and an edge to each such neighbour."""
    leg = get_leg(tables, level, state.leg)
    pixels = tables.tile_pixels
    occupancy = tables.occupancy[state.level]
    num_edges = 0
    for index in range(_NUM_GRAPH_NODES):
        x = (index % COLUMNS + 1) * CELL_SIZE + HALF_CELL
        y = (index // COLUMNS + 1) * CELL_SIZE + HALF_CELL
        node = x // NODE_SPACING * NODE_ROWS + y // NODE_SPACING  # of the distance field, which has two for each tile
        cost = node_cost(leg, node)
        if cost >= MAX_COST:
            continue
        has_floor = is_solid_pixel(pixels, level, x, y + _TILE_PROBE)
        has_left_wall = is_solid_pixel(pixels, level, x - _TILE_PROBE, y)
        has_wall = has_left_wall or is_solid_pixel(pixels, level, x + _TILE_PROBE, y)
        out.graph_nodes_present[index] = 1
        features = out.graph_nodes[index]
        features[0] = (x - state.ninja.x) / 240
        features[1] = (y - state.ninja.y) / 240
        features[2] = 100 / (cost + 100)
        features[3] = has_floor
        features[4] = has_wall
        features[5] = (occupancy_at(occupancy, x // SQUARE_SIZE, y // SQUARE_SIZE) & MINE_BITS) / MINE_RANGE

        for direction in range(0, 8, 2):  # right, down, left and up
            boundary_cost = node_cost(leg, node + STEP_INDEX[direction])
            neighbour_cost = node_cost(leg, node + 2 * STEP_INDEX[direction])
            if boundary_cost < MAX_COST and neighbour_cost < MAX_COST:
                out.graph_ends[num_edges, 0] = index
                out.graph_ends[num_edges, 1] = index + STEP_X[direction] + STEP_Y[direction] * COLUMNS
                out.graph_edges[num_edges, 0] = min(max(cost - neighbour_cost, -20), 20)
                out.graph_types[num_edges] = _edge_type(STEP_Y[direction], has_floor, has_wall)
                out.graph_edges_present[num_edges] = 1
                num_edges += 1


@kit.rule
def _edge_type(dy: int, has_floor: bool, has_wall: bool) -> int:
    if dy > 0:
        return _FALL
    if dy < 0:
        return _CLIMB if has_wall else _FLY
    return _WALK if has_floor else _FLY
