"""The grid that the planner searches: which nodes the ninja fits in, and what a step onto each costs.

The ninja cannot fly, so each node has a *lift*: how many nodes higher a jump could still carry the ninja from there.
Floors, walls and launch pads give lift, and rising or moving sideways uses it up. A step costs more the less lift there
is, and a node near a hazard adds a penalty. The numbers are heuristics, and the shipped policy was trained with them.
"""

import math

from playmill import kit
from playmill.games.npp import kinds
from playmill.games.npp.grid import (
    HALF_CELL,
    NODE_COLUMNS,
    NODE_ROWS,
    NODE_SPACING,
    NUM_NODES,
    UNIT_X,
    UNIT_Y,
    faces_sideways,
)
from playmill.games.npp.navigation.distance_field import STEP_X, STEP_Y, node_position
from playmill.games.npp.navigation.occupancy import is_solid_pixel
from playmill.games.npp.tables import Entity, LevelMap

_STRAIGHT_STEP_COST = 10
_DIAGONAL_STEP_COST = 14

_FLOOR_LIFT = 6.5  # nodes
_WALL_LIFT = 5.0
_LAUNCH_PAD_LIFT = 19.0
_NO_LIFT = -6.0
_LIFT_PER_SIDE_STEP = 0.3

_MINE_RINGS = ((13, 600), (20, 25), (27, 8))  # a distance in px, and the penalty within it
_KILL_DISTANCE = 14  # px from a mine
_KILL_PENALTY = 400
_DEADLY_DISTANCE = 18  # px from a mine or drone, within which a floor or wall gives no lift
_DRONE_PENALTY = 40
_TOGGLE_MINE_PENALTY = 6
_TRAP_SWITCH_PENALTY = 100
_BLOCK_PENALTY = 30


class PlannerNode(kit.Record):
    """One node of the planner's grid."""

    cost: kit.i64  # of the cheapest known path to the subgoal
    lift_right: kit.f32  # for a ninja that moves right
    lift_left: kit.f32
    penalty: kit.i16
    door: kit.i32  # the id of the locked door here, or 0
    door_penalty: kit.i32
    is_shut: bool  # by a trap door whose switch the route has passed
    is_on_path: bool
    blocked_directions: kit.i16  # a bit for each direction in which a one-way platform prevents a step
    direction: kit.i8  # of that path's first step
    is_passable: bool
    is_deadly: bool
    is_by_wall: bool


@kit.rule
def add_tiles(nodes: kit.Array[PlannerNode], tile_pixels: kit.Array[int], level: LevelMap) -> None:
    """Initialise every node from the level's tiles."""
    for index in range(NUM_NODES):
        node = nodes[index]
        x, y = node_position(index)
        node.penalty = node.door = node.blocked_directions = 0
        node.is_deadly = node.is_by_wall = node.is_shut = False
        node.is_passable = _ninja_fits(tile_pixels, level, x, y)
        lift = _NO_LIFT
        if node.is_passable:
            for side in (-1, 1):
                is_slope = is_solid_pixel(tile_pixels, level, x + 11 * side, y + 8)
                node.is_by_wall |= not is_slope and is_solid_pixel(tile_pixels, level, x + 13 * side, y)
            if is_solid_pixel(tile_pixels, level, x, y + NODE_SPACING + 1):
                lift = _FLOOR_LIFT
            elif node.is_by_wall:
                lift = _WALL_LIFT
            if is_solid_pixel(tile_pixels, level, x, y + 2 * NODE_SPACING + 1):  # over a slope, no node may be nearer
                lift = max(lift, _FLOOR_LIFT - 1)
        node.lift_right = node.lift_left = lift


@kit.rule
def _ninja_fits(tile_pixels: kit.Array[int], level: LevelMap, x: int, y: int) -> bool:
    """Return whether the centre and eight points just inside the outline of a ninja at (x, y) are all free."""
    if is_solid_pixel(tile_pixels, level, x, y):
        return False
    for direction in range(8):
        reach = 7 if direction % 2 else 9
        if is_solid_pixel(tile_pixels, level, x + reach * STEP_X[direction], y + reach * STEP_Y[direction]):
            return False
    return True


@kit.rule
def add_entity(nodes: kit.Array[PlannerNode], entity: Entity, entity_id: int, is_first_planner: bool) -> None:
    """Apply an entity's penalty, lift or obstruction to the nodes around it."""
    x, y = (entity.door_x, entity.door_y) if entity.kind == kinds.LOCKED_DOOR else (entity.x, entity.y)
    for column in range(max(x // NODE_SPACING - 2, 0), min(x // NODE_SPACING + 4, NODE_COLUMNS)):
        for row in range(max(y // NODE_SPACING - 2, 0), min(y // NODE_SPACING + 4, NODE_ROWS)):
            node = nodes[column * NODE_ROWS + row]
            _add_entity_to_node(
                node, entity, entity_id, column * NODE_SPACING - x, row * NODE_SPACING - y, is_first_planner
            )


@kit.rule
def _add_entity_to_node(
    node: PlannerNode, entity: Entity, entity_id: int, dx: int, dy: int, is_first_planner: bool
) -> None:
    """Update a node that lies at (dx, dy) px from an entity."""
    kind = entity.kind
    nx, ny = UNIT_X[entity.orientation], UNIT_Y[entity.orientation]
    distance = math.sqrt(dx * dx + dy * dy)
    penalty = 0
    lift = _NO_LIFT
    if kind == kinds.MINE:
        node.is_deadly |= distance < _DEADLY_DISTANCE
        penalty = _KILL_PENALTY if distance < _KILL_DISTANCE and not is_first_planner else 0
        for radius, ring_penalty in _MINE_RINGS:
            if distance < radius:
                penalty = max(penalty, ring_penalty)
    elif kind == kinds.ZAP_DRONE or kind == kinds.MICRO_DRONE:
        # A drone counts as a weak mine where it starts, because a row of them makes a wall deadly.
        if distance < _DEADLY_DISTANCE:
            node.is_deadly = True
            penalty = _DRONE_PENALTY
    elif kind == kinds.TOGGLE_MINE and distance <= 15:
        penalty = _TOGGLE_MINE_PENALTY
    elif kind == kinds.TRAP_DOOR and distance <= 15:
        penalty = _TRAP_SWITCH_PENALTY
    elif kind == kinds.LOCKED_DOOR and is_in_doorway(entity, dx, dy):
        node.door = entity_id
    elif kind == kinds.BOUNCE_BLOCK or kind == kinds.THWUMP or kind == kinds.SHOVE_THWUMP:
        if max(abs(dx), abs(dy)) < 19:
            penalty = _BLOCK_PENALTY
        if dy <= 0 and distance < 30:
            lift = _WALL_LIFT
    elif kind == kinds.LAUNCH_PAD and distance < 14 and ny < 0:
        lift = _LAUNCH_PAD_LIFT * ny * ny
    elif kind == kinds.ONE_WAY and abs(nx * dy - ny * dx) <= 15 and 0 < dx * nx + dy * ny <= 17:
        # The node is just in front of the platform, so block the steps that would cross it.
        for direction in range(8):
            if (dx + NODE_SPACING * STEP_X[direction]) * nx + (dy + NODE_SPACING * STEP_Y[direction]) * ny < 0.01:
                node.blocked_directions |= 1 << direction
        if ny < 0:
            lift = _FLOOR_LIFT
        elif ny == 0:
            lift = _WALL_LIFT
    node.penalty = max(node.penalty, penalty)
    node.lift_right = node.lift_left = max(node.lift_right, lift)


@kit.rule
def is_in_doorway(door: Entity, dx: int, dy: int) -> bool:
    """Return whether a door that is shut blocks the node at (dx, dy) px from it."""
    along, across = (dy, dx) if faces_sideways(door.orientation) else (dx, dy)
    return abs(along) <= HALF_CELL and abs(across) < NODE_SPACING


@kit.rule
def spread_lift(nodes: kit.Array[PlannerNode]) -> None:
    """Propagate lift upward and sideways from its sources, row by row from the bottom."""
    for row in range(NODE_ROWS - 2, 0, -1):
        for column in range(1, NODE_COLUMNS - 1):
            index = column * NODE_ROWS + row
            node, below, behind = nodes[index], nodes[index + 1], nodes[index - NODE_ROWS]
            node.lift_right = _best_lift(node, node.lift_right, below.lift_right, behind.lift_right)
        for column in range(NODE_COLUMNS - 2, 0, -1):
            index = column * NODE_ROWS + row
            node, below, behind = nodes[index], nodes[index + 1], nodes[index + NODE_ROWS]
            node.lift_left = _best_lift(node, node.lift_left, below.lift_left, behind.lift_left)


@kit.rule
def _best_lift(node: PlannerNode, own: float, below: float, behind: float) -> float:
    """Return the most lift that the ninja can have at a node: its own, or what is left from a neighbour's."""
    if not node.is_passable:
        return _NO_LIFT
    return max(_NO_LIFT if node.is_deadly else own, below - 1, behind - _LIFT_PER_SIDE_STEP)


@kit.rule
def step_cost(node: PlannerNode, direction: int) -> int:
    """Return the cost of stepping onto a node in this direction, not counting locked doors."""
    dx, dy = STEP_X[direction], STEP_Y[direction]
    if dx > 0:
        lift = node.lift_right
    elif dx < 0:
        lift = node.lift_left
    else:
        lift = max(node.lift_right, node.lift_left)
    missing_lift = max(-float(lift), 0.0)
    if dy > 0:  # a fall is safer along a wall
        factor = 1.0 if node.is_by_wall else 1.25
    elif dy == 0:
        factor = 1.0 + 0.04 * max(_FLOOR_LIFT - lift, 0.0) + 0.5 * missing_lift
    else:
        factor = 1.4 + 0.08 * max(_WALL_LIFT - lift, 0.0) + 3.0 * missing_lift
    return int((_DIAGONAL_STEP_COST if dx and dy else _STRAIGHT_STEP_COST) * factor) + node.penalty
