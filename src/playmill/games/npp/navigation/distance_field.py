"""Reading the distance fields of a level's route.

A field has a 16-bit entry for each node: the cost of the cheapest path to the subgoal in the high 13 bits, and the
direction of that path's first step in the low 3. A step of 12 px along an easy floor costs 2.5.
"""

import numpy as np
from numpy.typing import NDArray

from playmill import kit
from playmill.games.npp import kinds
from playmill.games.npp.grid import NODE_COLUMNS, NODE_ROWS, NODE_SPACING
from playmill.games.npp.state import UNTRIGGERED, NppState
from playmill.games.npp.tables import LevelMap, LevelTables, RouteLeg, get_entity, get_leg

MAX_COST = 8190  # higher costs are stored as this
UNREACHABLE = 8191
DIRECTION_BITS = 3

# A step in each of the eight directions: in columns, in rows, and as a change of the node's index.
STEP_X = np.array([1, 1, 0, -1, -1, -1, 0, 1])
STEP_Y = np.array([0, 1, 1, 1, 0, -1, -1, -1])
STEP_INDEX = STEP_X * NODE_ROWS + STEP_Y

_PIXELS_PER_COST = 4.8
_FRACTION_BITS = 6  # of the fixed-point costs in `cost_from`


def _corner_costs() -> NDArray[np.int16]:
    """Return the fixed-point cost from a point between four nodes to each of them, by [x, y, corner] in half pixels."""
    positions = np.arange(0.25, NODE_SPACING + 0.5, 0.5)
    dx = positions[:, None, None] - np.array([0, 0, NODE_SPACING, NODE_SPACING])
    dy = positions[None, :, None] - np.array([0, NODE_SPACING, 0, NODE_SPACING])
    return np.ascontiguousarray(np.hypot(dx, dy) / _PIXELS_PER_COST * 2**_FRACTION_BITS, np.int16)


_CORNER_COSTS = _corner_costs()


@kit.rule
def node_cost(leg: RouteLeg, node: int) -> int:
    return int(leg.field[node]) >> DIRECTION_BITS


@kit.rule
def has_next_node(leg: RouteLeg, node: int) -> bool:
    """Return whether a path leads on from a node. None does at the subgoal, or if the subgoal is unreachable."""
    return 0 < node_cost(leg, node) <= MAX_COST


@kit.rule
def next_node(leg: RouteLeg, node: int) -> int:
    return node + int(STEP_INDEX[leg.field[node] & 7])


@kit.rule
def node_position(node: int) -> tuple[int, int]:
    return node // NODE_ROWS * NODE_SPACING, node % NODE_ROWS * NODE_SPACING


@kit.rule
def cost_from(leg: RouteLeg, x: float, y: float) -> tuple[float, int]:
    """Return the cost from a point to the subgoal through the best of the four nodes around it, and that node."""
    left = min(max(int(x * (1 / NODE_SPACING)), 0), NODE_COLUMNS - 2)
    top = min(max(int(y * (1 / NODE_SPACING)), 0), NODE_ROWS - 2)
    top_left = left * NODE_ROWS + top
    dx = min(max(int(2 * x) - 2 * NODE_SPACING * left, 0), 2 * NODE_SPACING)  # in half pixels
    dy = min(max(int(2 * y) - 2 * NODE_SPACING * top, 0), 2 * NODE_SPACING)
    # The corner's index is packed into the two lowest bits, so one branch-free minimum finds both corner and cost.
    best = UNREACHABLE << (_FRACTION_BITS + 2)
    for corner in range(4):
        node = top_left + corner // 2 * NODE_ROWS + corner % 2
        cost = (node_cost(leg, node) << _FRACTION_BITS) + int(_CORNER_COSTS[dx, dy, corner])
        best = min(best, (cost << 2) | corner)
    corner = best & 3
    return (best >> 2) * (1 / 2**_FRACTION_BITS), top_left + corner // 2 * NODE_ROWS + corner % 2


@kit.rule
def is_pending(state: NppState, tables: LevelTables, level: LevelMap, leg: RouteLeg) -> bool:
    """Return whether the ninja has yet to reach a leg's subgoal."""
    return state.phases[leg.target] == UNTRIGGERED or get_entity(tables, level, leg.target).kind == kinds.EXIT


@kit.rule
def select_leg(state: NppState, tables: LevelTables, level: LevelMap) -> None:
    """Make the first pending leg the current one, and sum the later ones' costs. Switches work in any order."""
    state.leg = -1
    state.later_legs = 0.0
    for index in range(level.num_legs):
        leg = get_leg(tables, level, index)
        if is_pending(state, tables, level, leg):
            if state.leg < 0:
                state.leg = index
            else:
                state.later_legs += leg.cost
    state.leg = max(state.leg, 0)
