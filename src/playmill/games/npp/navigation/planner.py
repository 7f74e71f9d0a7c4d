"""Planning a level's route: which switches to press in which order, with a distance field for each."""

import math
from typing import Annotated

import numpy as np
from numpy.typing import NDArray

from playmill import kit
from playmill.games.npp import kinds
from playmill.games.npp.grid import NODE_COLUMNS, NODE_ROWS, NODE_SPACING, NUM_NODES
from playmill.games.npp.level import MAX_ENTITIES
from playmill.games.npp.navigation import costs, occupancy
from playmill.games.npp.navigation.costs import PlannerNode
from playmill.games.npp.navigation.distance_field import DIRECTION_BITS, MAX_COST, STEP_INDEX, UNREACHABLE, cost_from
from playmill.games.npp.physics.tiles import SOLID_PIXELS
from playmill.games.npp.tables import Entity, LevelMap, RouteLeg
from playmill.kit.lowlevel import STATUS_OK, Bundle, Job, available_cores

MAX_ROUTE_DOORS = 64  # the route leads straight through any further locked doors
MAX_LEGS = MAX_ROUTE_DOORS + 2  # with the exit's switch and the exit

_MAX_EXITS = 16  # only this many of a level's exits are compared to find the nearest
_COST_SCALE = 4  # search costs are this many times those that a distance field stores
_INFINITE_COST = 2**40
_NODE_BITS = 13  # a heap entry packs a node's index into this many low bits, and its cost into the rest
_EXIT_REACH = 22  # px from the ninja's centre, at which it touches the exit
_SWITCH_REACH = 16
_EXTRA_REACH = 10  # px that are added to the reach if no passable node lies within it

# The status of a locked door during planning, and the penalty for a path through it.
_LOCKED, _PENDING, _OPENED, _UNOPENABLE = range(4)  # the switch of a pending door is on the stack of subgoals
_LOCKED_PENALTY = 3000
_UNOPENABLE_PENALTY = 30_000


class PlannerScratch(kit.Record):
    """One thread's working memory."""

    nodes: Annotated[kit.Array[PlannerNode], NUM_NODES]
    heap: Annotated[kit.Array[kit.i64], 8 * NUM_NODES]  # a binary min-heap
    door_status: Annotated[kit.Array[kit.i8], MAX_ENTITIES + 1]  # by entity id
    subgoals: Annotated[kit.Array[kit.i32], MAX_LEGS]  # a stack of entity ids


class PlannerData(Bundle):
    """The tables that the planner reads and fills in."""

    maps: kit.Array[LevelMap]
    entities: kit.Array[Entity]
    legs: kit.Array[RouteLeg]
    tile_pixels: NDArray[np.int8]
    scratch: kit.Array[PlannerScratch]  # by thread


def plan_routes(maps: kit.Array[LevelMap], entities: kit.Array[Entity], legs: kit.Array[RouteLeg]) -> None:
    """Fill in the legs of all levels, and add their mines to the occupancy maps, using all cores."""
    threads = min(available_cores(), len(maps))
    scratch = kit.records(PlannerScratch, threads)
    data = PlannerData(maps=maps, entities=entities, legs=legs, tile_pixels=SOLID_PIXELS, scratch=scratch)
    if not Job(plan_level, data, threads).run(len(maps)):
        raise AssertionError("The route planner raised an exception.")


def plan_level(data: PlannerData, index: int, thread: int) -> int:
    """Plan the route of the level at `index`. This function is compiled."""
    level = data.maps[index]
    scratch = data.scratch[thread]
    costs.add_tiles(scratch.nodes, data.tile_pixels, level)
    for entity_id in range(1, level.num_entities + 1):
        entity = data.entities[level.entity_base + entity_id]
        scratch.door_status[entity_id] = _LOCKED
        costs.add_entity(scratch.nodes, entity, entity_id)
        if entity.kind == kinds.MINE:
            occupancy.add_mine(level, entity.x, entity.y)
    costs.spread_lift(scratch.nodes)
    _plan_legs(data, level, scratch)
    return STATUS_OK


@kit.rule
def _plan_legs(data: PlannerData, level: LevelMap, scratch: PlannerScratch) -> None:
    """Choose the level's subgoals depth first. If a locked door blocks a subgoal, the door's switch comes first."""
    level.num_legs = 0
    exit_switch = _nearest_exit_switch(data, level, scratch)
    if not exit_switch:
        return
    scratch.subgoals[0] = exit_switch + 1  # the exit
    scratch.subgoals[1] = exit_switch
    depth = 2
    num_doors = 0
    x, y = float(level.spawn_x), float(level.spawn_y)
    while depth:
        target_id = scratch.subgoals[depth - 1]
        target = data.entities[level.entity_base + target_id]
        leg = data.legs[level.first_leg + level.num_legs]
        _compute_field(scratch, leg, target)
        cost, start = cost_from(leg, x, y)
        door = _first_door_on_path(scratch, start)
        needs_pending_door = door != 0 and scratch.door_status[door] == _PENDING
        if door and scratch.door_status[door] == _LOCKED and num_doors < MAX_ROUTE_DOORS:
            scratch.door_status[door] = _PENDING
            scratch.subgoals[depth] = door
            depth += 1
            num_doors += 1
        elif target.kind == kinds.LOCKED_DOOR and (cost >= MAX_COST or needs_pending_door):
            # The switch is out of reach, or behind a door whose own switch lies behind this door.
            scratch.door_status[target_id] = _UNOPENABLE
            depth -= 1
        else:
            scratch.door_status[target_id] = _OPENED
            leg.target = target_id
            leg.cost = cost if cost < MAX_COST else 0.0
            level.num_legs += 1
            depth -= 1
            x, y = float(target.x), float(target.y)


@kit.rule
def _nearest_exit_switch(data: PlannerData, level: LevelMap, scratch: PlannerScratch) -> int:
    """Return the id of the exit switch with the cheapest path from the spawn through it to its exit, or 0 if none."""
    num_exits = 0
    for entity_id in range(1, level.num_entities + 1):
        if data.entities[level.entity_base + entity_id].kind == kinds.EXIT_SWITCH:
            num_exits += 1

    leg = data.legs[level.first_leg]  # as scratch space
    best_id = 0
    best_cost = math.inf
    num_compared = 0
    for entity_id in range(1, level.num_entities + 1):
        switch = data.entities[level.entity_base + entity_id]
        if switch.kind != kinds.EXIT_SWITCH or num_compared == _MAX_EXITS:
            continue
        if num_exits == 1:
            return entity_id
        _compute_field(scratch, leg, switch)
        cost = cost_from(leg, float(level.spawn_x), float(level.spawn_y))[0]
        _compute_field(scratch, leg, data.entities[level.entity_base + entity_id + 1])
        cost += cost_from(leg, float(switch.x), float(switch.y))[0]
        num_compared += 1
        if cost < best_cost:
            best_id = entity_id
            best_cost = cost
    return best_id


@kit.rule
def _first_door_on_path(scratch: PlannerScratch, index: int) -> int:
    """Return the id of the first locked or pending door on the last search's path from a node, or 0."""
    while 0 < scratch.nodes[index].cost < _INFINITE_COST:
        index += STEP_INDEX[scratch.nodes[index].direction]
        door = scratch.nodes[index].door
        if door and scratch.door_status[door] <= _PENDING:
            return door
    return 0


@kit.rule
def _door_penalty(scratch: PlannerScratch, node: PlannerNode) -> int:
    if not node.door or scratch.door_status[node.door] == _OPENED:
        return 0
    return _UNOPENABLE_PENALTY if scratch.door_status[node.door] == _UNOPENABLE else _LOCKED_PENALTY


@kit.rule
def _compute_field(scratch: PlannerScratch, leg: RouteLeg, target: Entity) -> None:
    """Fill in `leg.field` by Dijkstra's algorithm, searching backward from the target."""
    nodes = scratch.nodes
    for index in range(NUM_NODES):
        nodes[index].cost = _INFINITE_COST
        nodes[index].direction = 0
    reach = _EXIT_REACH if target.kind == kinds.EXIT else _SWITCH_REACH
    size = _push_goal_nodes(scratch, target, reach)
    if size == 0:
        size = _push_goal_nodes(scratch, target, reach + _EXTRA_REACH)

    while size:
        size -= 1
        entry = _heap_pop(scratch, size)
        index = entry & ((1 << _NODE_BITS) - 1)
        node = nodes[index]
        if node.cost != entry >> _NODE_BITS:  # a cheaper path has been found since this entry was pushed
            continue
        for direction in range(8):
            source_index = index - STEP_INDEX[direction]
            source = nodes[source_index]
            if source.is_passable and source.cost > node.cost and not (source.blocked_directions >> direction) & 1:
                cost = node.cost + costs.step_cost(node, direction) + _door_penalty(scratch, node)
                if cost < source.cost:
                    source.cost = cost
                    source.direction = direction
                    _heap_push(scratch, size, (cost << _NODE_BITS) | source_index)
                    size += 1

    for index in range(NUM_NODES):
        node = nodes[index]
        cost = UNREACHABLE if node.cost == _INFINITE_COST else min(node.cost // _COST_SCALE, MAX_COST)
        leg.field[index] = (cost << DIRECTION_BITS) | node.direction


@kit.rule
def _push_goal_nodes(scratch: PlannerScratch, target: Entity, reach: int) -> int:
    """Put the passable nodes within `reach` px of the target on the empty heap at cost 0, and return their number."""
    size = 0
    for column in range(max(target.x // NODE_SPACING - 3, 0), min(target.x // NODE_SPACING + 4, NODE_COLUMNS)):
        for row in range(max(target.y // NODE_SPACING - 3, 0), min(target.y // NODE_SPACING + 4, NODE_ROWS)):
            index = column * NODE_ROWS + row
            distance = math.hypot(column * NODE_SPACING - target.x, row * NODE_SPACING - target.y)
            if scratch.nodes[index].is_passable and distance < reach:
                scratch.nodes[index].cost = 0
                _heap_push(scratch, size, index)
                size += 1
    return size


# `heapq` needs a list, and compiled rules cannot allocate one.
@kit.rule
def _heap_push(scratch: PlannerScratch, old_size: int, entry: int) -> None:
    position = old_size
    while position:
        parent = (position - 1) >> 1
        if scratch.heap[parent] <= entry:
            break
        scratch.heap[position] = scratch.heap[parent]
        position = parent
    scratch.heap[position] = entry


@kit.rule
def _heap_pop(scratch: PlannerScratch, new_size: int) -> int:
    heap = scratch.heap
    smallest = heap[0]
    last = heap[new_size]
    position = 0
    while 2 * position + 1 < new_size:
        child = 2 * position + 1
        child += heap[child + 1] < heap[child]  # a branch here would be unpredictable
        if heap[child] >= last:
            break
        heap[position] = heap[child]
        position = child
    heap[position] = last
    return smallest
