"""The fields that every version of the observation has: `ninja`, `route`, `objectives` and `next_subgoal`."""

import numpy as np

from playmill import kit
from playmill.games.npp import kinds
from playmill.games.npp.grid import NODE_COLUMNS, NODE_ROWS, NODE_SPACING
from playmill.games.npp.navigation import distance_field
from playmill.games.npp.navigation.distance_field import MAX_COST, STEP_X, STEP_Y
from playmill.games.npp.physics.control import GRACE_FRAMES, MAX_JUMP_FRAMES
from playmill.games.npp.state import DEAD, JUMPING, Ninja, NppState
from playmill.games.npp.tables import LevelMap, LevelTables, RouteLeg, get_entity, get_leg
from playmill.kit.typing import Field

FAST_FALL_SPEED = 3.5  # px/frame; observations show the speed above this, as landing kills from 4.67 on

_WAYPOINTS = np.array([2, 4, 7, 11, 17, 26])  # in nodes along the route
_NUM_SLOPES = 16  # of the distance field: in eight directions, at two distances

_DOOR_SWITCH, _EXIT_SWITCH, _EXIT = range(3)  # the classes of `next_subgoal`

NINJA_SIZE = 19
ROUTE_SIZE = 2 * len(_WAYPOINTS) + _NUM_SLOPES + 5


def make_fields(vector_sizes: dict[str, int], num_objectives: int) -> dict[str, Field]:
    """Return vector fields of these sizes, and then those of the subgoals."""
    vectors: dict[str, Field] = {name: kit.Vector(size, normalize=False) for name, size in vector_sizes.items()}
    return vectors | {"objectives": kit.Set(num_objectives, 4), "next_subgoal": kit.Target(3)}


@kit.rule
def observe_ninja(ninja: Ninja, out: kit.Array[float]) -> None:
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
    out[17] = min(max(ninja.vy - FAST_FALL_SPEED, 0.0), 3.0)
    out[18] = ninja.walled


@kit.rule
def observe_route(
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
def observe_subgoals(state: NppState, tables: LevelTables, level: LevelMap, out: kit.Observation) -> None:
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
