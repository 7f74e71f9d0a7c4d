"""What the agent sees on request: pictures, and the level as a graph. A field that is not asked for is empty."""

from playmill import kit
from playmill.games.npp import observation
from playmill.games.npp.level import (
    CELL,
    COLUMNS,
    DEATH_BALL,
    EXIT,
    EXIT_SWITCH,
    FLOOR_GUARD,
    GOLD,
    LOCKED_DOOR,
    MICRO_DRONE,
    MINE,
    REGULAR_DOOR,
    ROWS,
    THWUMP,
    TOGGLE_MINE,
    TRAP_DOOR,
    ZAP_DRONE,
)
from playmill.games.npp.physics.collision import is_closed
from playmill.games.npp.physics.objects import ARMED
from playmill.games.npp.route import FAR, MINE_SIGHT, NEARNESS, STEPS, STEPS_X, STEPS_Y, is_solid, spot_at
from playmill.games.npp.world import HEIGHT, NODE, NODES_DOWN, SPOT, WIDTH, Levels, Map, Run
from playmill.kit.typing import Field

SOLIDS, HAZARDS, GOALS, OTHERS, NINJA = range(5)  # channels
WALK, CLIMB, FALL, FLY = range(4)  # types of edge

_LOCAL_SIZE, _LOCAL_SCALE = 42, 6  # pixels of the picture, and of the world in each
_NODES = ROWS * COLUMNS


def fields(local: bool, whole: bool, graph: bool) -> dict[str, Field]:
    return {
        "local_picture": kit.Grid(NINJA * local, _LOCAL_SIZE, _LOCAL_SIZE),
        "level_picture": kit.Grid((NINJA + 1) * whole, 2 * HEIGHT, 2 * WIDTH),
        "graph": kit.Graph(_NODES * graph, 6, 4 * _NODES * graph, 1, 4),
    }


@kit.rule
def observe(run: Run, levels: Levels, out: kit.Observation) -> None:
    observation.observe(run, levels, out)
    level, ninja, reach = levels.maps[run.level], run.ninja, _LOCAL_SIZE * _LOCAL_SCALE / 2
    if len(out.local_picture):
        _paint(run, levels, level, out.local_picture, _LOCAL_SIZE, _LOCAL_SIZE, ninja.x - reach, ninja.y - reach, 6.0)
    if len(out.level_picture):
        _paint(run, levels, level, out.level_picture, 2 * HEIGHT, 2 * WIDTH, 0.0, 0.0, CELL / 2)
        _dot(out.level_picture, NINJA, ninja.y / NODE, ninja.x / NODE, 2 * HEIGHT, 2 * WIDTH)
    if len(out.graph_nodes):
        _link(run, levels, level, out)


@kit.rule
def _dot(picture: kit.Array[float], channel: int, row: float, column: float, height: int, width: int) -> None:
    if 0 <= row < height and 0 <= column < width:
        picture[channel, int(row), int(column)] = 1


@kit.rule
def _paint(
    run: Run,
    levels: Levels,
    level: Map,
    picture: kit.Array[float],
    height: int,
    width: int,
    left: float,
    top: float,
    scale: float,
) -> None:
    for row in range(height):
        for column in range(width):
            x, y = int(left + (column + 0.5) * scale), int(top + (row + 0.5) * scale)
            picture[SOLIDS, row, column] = is_solid(levels.pixels, level, x, y)
    for number in range(1, level.entities + 1):
        entity, phase = levels.entities[level.entity_base + number], run.phases[number]
        kind, across, down = entity.kind, float(entity.x), float(entity.y)
        if (kind == REGULAR_DOOR or kind == LOCKED_DOOR or kind == TRAP_DOOR) and is_closed(run, entity, number):
            for step in range(-9, 10, 6):
                dx, dy = (step, 0) if entity.orientation % 4 else (0, step)
                _dot(
                    picture,
                    SOLIDS,
                    (entity.door_y + dy - top) / scale,
                    (entity.door_x + dx - left) / scale,
                    height,
                    width,
                )
        if entity.body >= 0:
            across, down = run.bodies[entity.body].x, run.bodies[entity.body].y
        channel = OTHERS
        if kind == MINE or kind == TOGGLE_MINE:
            channel = HAZARDS if phase == ARMED else OTHERS
        elif kind in (ZAP_DRONE, MICRO_DRONE, FLOOR_GUARD, THWUMP, DEATH_BALL):
            channel = HAZARDS
        elif kind in (EXIT, EXIT_SWITCH, LOCKED_DOOR):
            channel = GOALS if (phase == 0) != (kind == EXIT) else -1
        elif (kind == GOLD or kind == TRAP_DOOR) and phase:
            channel = -1
        if channel >= 0:
            _dot(picture, channel, (down - top) / scale, (across - left) / scale, height, width)


@kit.rule
def _link(run: Run, levels: Levels, level: Map, out: kit.Observation) -> None:
    """A node for each tile from whose centre the subgoal can be reached, and an edge to each such neighbour."""
    field, ninja, edges = levels.legs[level.first_leg + run.leg].field, run.ninja, 0
    for index in range(_NODES if level.legs else 0):
        x, y = (index % COLUMNS + 1) * CELL + NODE, (index // COLUMNS + 1) * CELL + NODE
        node = x // NODE * NODES_DOWN + y // NODE
        cost = int(field[node]) >> 3
        if cost >= FAR:
            continue
        has_floor = is_solid(levels.pixels, level, x, y + 13)
        has_wall = is_solid(levels.pixels, level, x - 13, y) or is_solid(levels.pixels, level, x + 13, y)
        features, out.graph_nodes_present[index] = out.graph_nodes[index], 1
        features[0], features[1], features[2] = (x - ninja.x) / 240, (y - ninja.y) / 240, 100 / (cost + 100)
        features[3], features[4], features[5] = (
            has_floor,
            has_wall,
            (spot_at(level, x // SPOT, y // SPOT) & NEARNESS) / MINE_SIGHT,
        )
        for direction in range(0, 8, 2):
            if field[node + STEPS[direction]] >> 3 < FAR and field[node + 2 * STEPS[direction]] >> 3 < FAR:
                dx, dy = STEPS_X[direction], STEPS_Y[direction]
                out.graph_ends[edges, 0], out.graph_ends[edges, 1] = index, index + dx + dy * COLUMNS
                out.graph_edges[edges, 0] = min(max(cost - (int(field[node + 2 * STEPS[direction]]) >> 3), -20), 20)
                kind = FALL if dy > 0 else CLIMB if dy < 0 and has_wall else WALK if dy == 0 and has_floor else FLY
                out.graph_types[edges], out.graph_edges_present[edges], edges = kind, 1, edges + 1
