"""Planning a level's route: which switches to press in which order, with a distance field for each."""

import math
from collections.abc import Sequence
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray

from playmill import kit
from playmill.games.npp import kinds
from playmill.games.npp.grid import NODE_COLUMNS, NODE_ROWS, NODE_SPACING, NUM_NODES
from playmill.games.npp.navigation import costs, occupancy
from playmill.games.npp.navigation.dijkstra import INFINITE_COST, FieldSearch, compute_field
from playmill.games.npp.navigation.distance_field import MAX_COST, STEP_INDEX, cost_from
from playmill.games.npp.physics.tiles import SOLID_PIXELS
from playmill.games.npp.tables import Entity, LevelMap, RouteLeg
from playmill.kit.lowlevel import STATUS_OK, Bundle, Job, available_cores

MAX_ROUTE_DOORS = 64  # the route leads straight through any further locked doors
MAX_LEGS = MAX_ROUTE_DOORS + 2  # with the exit's switch and the exit
MAX_GOALS = 512  # that a caller may add to a route

_MAX_EXITS = 16  # only this many of a level's exits are compared to find the nearest
_EXIT_REACH = 22  # px from the ninja's centre, at which it touches the exit
_SWITCH_REACH = 16
_TRAP_SWITCH_REACH = 15

# The status of a locked door during planning, and the penalty for a path through it.
_LOCKED, _PENDING, _OPENED, _UNOPENABLE = range(4)  # the switch of a pending door is on the stack of subgoals
_PENALTIES = np.array([3000, 3000, 0, 30_000])
_SHUT_TRAP_PENALTY = 4000


class PlannerScratch(kit.Record):
    """One thread's working memory."""

    search: FieldSearch
    back: RouteLeg  # a field that leads back to the last subgoal
    subgoals: Annotated[kit.Array[kit.i32], MAX_LEGS + MAX_GOALS]  # a stack of entity ids


class PlannerData(Bundle):
    """The tables that the planner reads and fills in."""

    maps: kit.Array[LevelMap]
    entities: kit.Array[Entity]
    legs: kit.Array[RouteLeg]
    occupancy: NDArray[np.uint8]
    tile_pixels: NDArray[np.int8]
    is_first_planner: bool  # it takes locked doors in the order of the path, and ignores that trap doors shut
    goals: NDArray[np.int32]
    door_status: NDArray[np.int8]  # like `entities`
    scratch: kit.Array[PlannerScratch]  # by thread


def plan_routes(
    maps: Any, entities: Any, legs: Any, occupancy: NDArray[np.uint8], is_first_planner: bool, goals: Sequence[int]
) -> None:
    """Fill in the legs of all levels, and add their mines to any occupancy maps, using all cores.

    If there are `goals`, they are the ids of all the entities to visit in turn, up to an exit.
    """
    threads = min(available_cores(), len(maps))
    data = PlannerData(
        maps=maps,
        entities=entities,
        legs=legs,
        occupancy=occupancy,
        tile_pixels=SOLID_PIXELS,
        is_first_planner=is_first_planner,
        goals=np.array(goals, np.int32),
        door_status=np.full(len(entities), _LOCKED, np.int8),
        scratch=kit.records(PlannerScratch, threads),
    )
    if not Job(plan_level, data, threads).run(len(maps)):
        raise AssertionError("The route planner raised an exception.")


def plan_level(data: PlannerData, index: int, thread: int) -> int:
    """Plan the route of the level at `index`. This function is compiled."""
    level = data.maps[index]
    scratch = data.scratch[thread]
    costs.add_tiles(scratch.search.nodes, data.tile_pixels, level)
    for entity_id in range(1, level.num_entities + 1):
        entity = _entity(data, level, entity_id)
        costs.add_entity(scratch.search.nodes, entity, entity_id, data.is_first_planner)
        if entity.kind == kinds.MINE and len(data.occupancy):
            occupancy.add_mine(data.occupancy[index], entity.x, entity.y)
    costs.spread_lift(scratch.search.nodes)
    _plan_legs(data, level, scratch)
    return STATUS_OK


@kit.rule
def _entity(data: PlannerData, level: LevelMap, entity_id: int) -> Entity:
    return data.entities[level.entity_base + entity_id]


@kit.rule
def _plan_legs(data: PlannerData, level: LevelMap, scratch: PlannerScratch) -> None:
    """Choose the level's subgoals depth first. If a locked door blocks a subgoal, the door's switch comes first."""
    level.num_legs = 0
    depth = _push_goals(data, level, scratch)
    status = data.door_status[level.entity_base :]
    num_doors = 0
    x, y = int(level.spawn_x), int(level.spawn_y)
    while depth:
        target_id = scratch.subgoals[depth - 1]
        if status[target_id] >= _OPENED:  # a goal that an earlier one has needed
            depth -= 1
            continue
        target = _entity(data, level, target_id)
        leg = data.legs[level.first_leg + level.num_legs]
        _compute_leg(data, level, scratch, leg, target)
        cost, start = cost_from(leg, float(x), float(y))
        door = _mark_path(scratch.search, status, start)
        needs_pending_door = door != 0 and status[door] == _PENDING
        if not (data.is_first_planner or needs_pending_door):
            door = _door_with_nearest_switch(data, level, scratch, x, y)
        if door and status[door] == _LOCKED and num_doors < MAX_ROUTE_DOORS:
            status[door] = _PENDING
            scratch.subgoals[depth] = door
            depth += 1
            num_doors += 1
        elif target.kind == kinds.LOCKED_DOOR and (cost >= MAX_COST or needs_pending_door):
            # The switch is out of reach, or behind a door whose own switch lies behind this door.
            status[target_id] = _UNOPENABLE
            depth -= 1
        else:
            status[target_id] = _OPENED
            leg.target = target_id
            leg.cost = cost if cost < MAX_COST else 0.0
            level.num_legs += 1
            depth -= 1
            x, y = int(target.x), int(target.y)
            if not data.is_first_planner:
                _shut_trap_doors(data, level, scratch.search, x, y)


@kit.rule
def _push_goals(data: PlannerData, level: LevelMap, scratch: PlannerScratch) -> int:
    """Put the given goals on the stack of subgoals, or else an exit and its switch. Return their number."""
    if len(data.goals):
        for index in range(len(data.goals)):
            scratch.subgoals[index] = data.goals[len(data.goals) - 1 - index]
        return len(data.goals)
    exit_switch = _nearest_exit_switch(data, level, scratch)
    scratch.subgoals[0] = exit_switch + 1  # the exit
    scratch.subgoals[1] = exit_switch
    return 2 if exit_switch else 0


@kit.rule
def _update_door_penalties(data: PlannerData, level: LevelMap, search: FieldSearch) -> None:
    for index in range(NUM_NODES):
        node = search.nodes[index]
        node.door_penalty = _SHUT_TRAP_PENALTY if node.is_shut else 0
        if node.door:
            node.door_penalty += _PENALTIES[data.door_status[level.entity_base + node.door]]


@kit.rule
def _compute_leg(data: PlannerData, level: LevelMap, scratch: PlannerScratch, leg: RouteLeg, target: Entity) -> None:
    _update_door_penalties(data, level, scratch.search)
    reach = _EXIT_REACH if target.kind == kinds.EXIT else _SWITCH_REACH
    compute_field(scratch.search, leg, target.x, target.y, reach)


@kit.rule
def _nearest_exit_switch(data: PlannerData, level: LevelMap, scratch: PlannerScratch) -> int:
    """Return the id of the exit switch with the cheapest path from the spawn through it to its exit, or 0 if none."""
    num_exits = 0
    for entity_id in range(1, level.num_entities + 1):
        if _entity(data, level, entity_id).kind == kinds.EXIT_SWITCH:
            num_exits += 1

    leg = scratch.back
    best_id = 0
    best_cost = math.inf
    num_compared = 0
    for entity_id in range(1, level.num_entities + 1):
        switch = _entity(data, level, entity_id)
        if switch.kind != kinds.EXIT_SWITCH or num_compared == _MAX_EXITS:
            continue
        if num_exits == 1:
            return entity_id
        _compute_leg(data, level, scratch, leg, switch)
        cost = cost_from(leg, float(level.spawn_x), float(level.spawn_y))[0]
        _compute_leg(data, level, scratch, leg, _entity(data, level, entity_id + 1))
        cost += cost_from(leg, float(switch.x), float(switch.y))[0]
        num_compared += 1
        if cost < best_cost:
            best_id = entity_id
            best_cost = cost
    return best_id


@kit.rule
def _mark_path(search: FieldSearch, door_status: kit.Array[int], index: int) -> int:
    """Mark the last search's path from a node. Return the id of the first locked or pending door on it, or 0."""
    for other in range(NUM_NODES):
        search.nodes[other].is_on_path = False
    first_door = 0
    while 0 < search.nodes[index].cost < INFINITE_COST:
        index += STEP_INDEX[search.nodes[index].direction]
        node = search.nodes[index]
        node.is_on_path = True
        if node.door and not first_door and door_status[node.door] <= _PENDING:
            first_door = node.door
    return first_door


@kit.rule
def _nodes_around(x: int, y: int) -> tuple[range, range]:
    """Return the columns and the rows of the nodes within a cell of a point."""
    column, row = x // NODE_SPACING, y // NODE_SPACING
    return range(max(column - 1, 0), min(column + 3, NODE_COLUMNS)), range(max(row - 1, 0), min(row + 3, NODE_ROWS))


@kit.rule
def _blocks_path(search: FieldSearch, door: Entity) -> bool:
    """Return whether the marked path leads through a door. Unlike `PlannerNode.door`, this finds stacked doors too."""
    columns, rows = _nodes_around(door.door_x, door.door_y)
    for column in columns:
        for row in rows:
            dx, dy = column * NODE_SPACING - door.door_x, row * NODE_SPACING - door.door_y
            if search.nodes[column * NODE_ROWS + row].is_on_path and costs.is_in_doorway(door, dx, dy):
                return True
    return False


@kit.rule
def _door_with_nearest_switch(data: PlannerData, level: LevelMap, scratch: PlannerScratch, x: int, y: int) -> int:
    """Return the id of the locked door on the marked path whose switch is nearest to (x, y), or 0 if there is none."""
    best_id = 0
    has_field = False
    for door_id in range(1, level.num_entities + 1):
        door = _entity(data, level, door_id)
        is_locked = door.kind == kinds.LOCKED_DOOR and data.door_status[level.entity_base + door_id] == _LOCKED
        if not (is_locked and _blocks_path(scratch.search, door)):
            continue
        if best_id:
            if not has_field:  # the way back from a switch stands in for the way to it
                compute_field(scratch.search, scratch.back, x, y, _SWITCH_REACH)
                has_field = True
            best = _entity(data, level, best_id)
            best_cost = cost_from(scratch.back, float(best.x), float(best.y))[0]
            if cost_from(scratch.back, float(door.x), float(door.y))[0] >= best_cost:
                continue
        best_id = door_id
    return best_id


@kit.rule
def _passes_switch(search: FieldSearch, trap: Entity) -> bool:
    columns, rows = _nodes_around(trap.x, trap.y)
    for column in columns:
        for row in rows:
            distance = math.hypot(column * NODE_SPACING - trap.x, row * NODE_SPACING - trap.y)
            if search.nodes[column * NODE_ROWS + row].is_on_path and distance < _TRAP_SWITCH_REACH:
                return True
    return False


@kit.rule
def _shut_trap_doors(data: PlannerData, level: LevelMap, search: FieldSearch, x: int, y: int) -> None:
    """Shut the trap doors whose switch lies on the marked path, or at its subgoal (x, y)."""
    for door_id in range(1, level.num_entities + 1):
        trap = _entity(data, level, door_id)
        if trap.kind != kinds.TRAP_DOOR:
            continue
        if math.hypot(trap.x - x, trap.y - y) < NODE_SPACING / 2 or _passes_switch(search, trap):
            columns, rows = _nodes_around(trap.door_x, trap.door_y)
            for column in columns:
                for row in rows:
                    dx, dy = column * NODE_SPACING - trap.door_x, row * NODE_SPACING - trap.door_y
                    search.nodes[column * NODE_ROWS + row].is_shut |= costs.is_in_doorway(trap, dx, dy)
