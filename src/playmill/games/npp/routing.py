"""Working out a level's route, once: which switches it needs in which order, and a field for each.

The ninja cannot fly, so a step costs more the further it is from what a jump off a floor, wall or pad reaches.
"""

import math
from typing import Annotated

import numpy as np
from numpy.typing import NDArray

from playmill import kit
from playmill.games.npp.level import (
    BOUNCE_BLOCK,
    EXIT,
    EXIT_SWITCH,
    LAUNCH_PAD,
    LOCKED_DOOR,
    MAX_ENTITIES,
    MICRO_DRONE,
    MINE,
    ONE_WAY,
    SHOVE_THWUMP,
    THWUMP,
    TOGGLE_MINE,
    TRAP_DOOR,
    ZAP_DRONE,
)
from playmill.games.npp.physics.objects import COSINES, SINES
from playmill.games.npp.route import (
    FAR,
    MINE_SIGHT,
    NEARNESS,
    SOLID,
    STEPS,
    STEPS_X,
    STEPS_Y,
    cost_at,
    is_solid,
    spot_at,
)
from playmill.games.npp.world import NODE, NODES_ACROSS, NODES_DOWN, SPOT, SPOTS_ACROSS, SPOTS_DOWN, Entity, Leg, Map
from playmill.kit.lowlevel import STATUS_OK, Bundle

MAX_DOORS = 64  # on one route; it leads straight at any further ones

_NODES = NODES_ACROSS * NODES_DOWN
_MAX_EXITS = 16  # that are weighed against each other
_UNIT = 4  # of the costs here, in one of a field's
_UNREACHED, _CLOSED_TOLL, _HOPELESS_TOLL = 2**40, 3000, 30_000
_FLOOR_LIFT, _WALL_LIFT, _PAD_LIFT, _NO_LIFT = 6.5, 5.0, 19.0, -6.0  # how many nodes a jump may still rise
_LIFT_LOST = 0.3  # with each node sideways
_CLOSED, _WANTED, _OPEN, _HOPELESS = range(4)  # a locked door, while planning


class Node(kit.Record):
    cost: kit.i64
    lift_right: kit.f32  # for a ninja that moves right
    lift_left: kit.f32
    toll: kit.i16
    door: kit.i16  # the locked door that lies here
    barred: kit.i16  # a bit for each direction that a one-way platform bars
    direction: kit.i8
    is_free: bool
    is_deadly: bool
    by_wall: bool


class Scratch(kit.Record):
    nodes: Annotated[kit.Array[Node], _NODES]
    heap: Annotated[kit.Array[kit.i64], 8 * _NODES]  # cost × 8192 + node
    doors: Annotated[kit.Array[kit.i8], MAX_ENTITIES + 1]
    wanted: Annotated[kit.Array[kit.i32], MAX_DOORS + 2]  # a stack of subgoals


class Routing(Bundle):
    maps: kit.Array[Map]
    entities: kit.Array[Entity]
    legs: kit.Array[Leg]
    pixels: NDArray[np.int8]
    scratch: kit.Array[Scratch]  # by thread


def routing_kernel(job: Routing, index: int, worker: int) -> int:
    level, scratch = job.maps[index], job.scratch[worker]
    _survey(job, level, scratch)
    for number in range(1, level.entities + 1):
        scratch.doors[number] = _CLOSED
        _mark(level, scratch, job.entities[level.entity_base + number], number)
    _spread_lift(scratch)
    _plan(job, level, scratch)
    return STATUS_OK


@kit.rule
def _survey(job: Routing, level: Map, scratch: Scratch) -> None:
    for index in range(_NODES):
        node, x, y = scratch.nodes[index], index // NODES_DOWN * NODE, index % NODES_DOWN * NODE
        node.is_free = not is_solid(job.pixels, level, x, y)
        for direction in range(8 if node.is_free else 0):
            reach = 7 if direction % 2 else 9
            node.is_free &= not is_solid(
                job.pixels, level, x + reach * STEPS_X[direction], y + reach * STEPS_Y[direction]
            )
        node.toll, node.door, node.barred, node.is_deadly, node.by_wall, lift = 0, 0, 0, False, False, _NO_LIFT
        if node.is_free:
            for side in (-1, 1):
                is_upright = not is_solid(job.pixels, level, x + 11 * side, y + 8)
                node.by_wall |= is_upright and is_solid(job.pixels, level, x + 13 * side, y)
            lift = _FLOOR_LIFT if is_solid(job.pixels, level, x, y + 13) else _WALL_LIFT if node.by_wall else _NO_LIFT
            if is_solid(job.pixels, level, x, y + 25):  # over a slope, no node may be nearer
                lift = max(lift, _FLOOR_LIFT - 1)
        node.lift_right = node.lift_left = lift


@kit.rule
def _mark(level: Map, scratch: Scratch, entity: Entity, number: int) -> None:
    """A drone counts as a weak mine where it starts, as a row of them makes a wall deadly."""
    kind, is_upright = entity.kind, entity.orientation % 4 == 0
    x, y = (entity.door_x, entity.door_y) if kind == LOCKED_DOOR else (entity.x, entity.y)
    nx, ny, spots = COSINES[entity.orientation], SINES[entity.orientation], MINE_SIGHT // SPOT + 1
    if kind == MINE:
        for across in range(max(x // SPOT - spots, 0), min(x // SPOT + spots, SPOTS_ACROSS)):
            for down in range(max(y // SPOT - spots, 0), min(y // SPOT + spots, SPOTS_DOWN)):
                distance = math.sqrt(((across + 0.5) * SPOT - x) ** 2 + ((down + 0.5) * SPOT - y) ** 2)
                spot = spot_at(level, across, down)
                level.spots[across * SPOTS_DOWN + down] += max(int(MINE_SIGHT - distance) - (spot & NEARNESS), 0)
    for across in range(max(x // NODE - 2, 0), min(x // NODE + 4, NODES_ACROSS)):
        for down in range(max(y // NODE - 2, 0), min(y // NODE + 4, NODES_DOWN)):
            node, dx, dy = scratch.nodes[across * NODES_DOWN + down], across * NODE - x, down * NODE - y
            distance, toll, lift = math.sqrt(dx * dx + dy * dy), 0, _NO_LIFT
            if kind == MINE:
                toll = 600 if distance < 13 else 25 if distance < 20 else 8 if distance < 27 else 0
                node.is_deadly |= distance < 18
            elif kind == ZAP_DRONE or kind == MICRO_DRONE:
                toll = 40 if distance < 18 else 0
                node.is_deadly |= distance < 18
            elif kind == TOGGLE_MINE or kind == TRAP_DOOR:
                toll = 0 if distance > 15 else 6 if kind == TOGGLE_MINE else 100
            elif kind == LOCKED_DOOR:
                along, height = (dy, dx) if is_upright else (dx, dy)
                node.door = number if abs(along) <= 12 and abs(height) < NODE else node.door
            elif kind == BOUNCE_BLOCK or kind == THWUMP or kind == SHOVE_THWUMP:
                toll = 30 if max(abs(dx), abs(dy)) < 19 else 0
                lift = _WALL_LIFT if dy <= 0 and distance < 30 else _NO_LIFT
            elif kind == LAUNCH_PAD and distance < 14 and ny < 0:
                lift = _PAD_LIFT * ny * ny
            elif kind == ONE_WAY and abs(nx * dy - ny * dx) <= 15 and 0 < dx * nx + dy * ny <= 17:
                for direction in range(8):
                    if (dx + NODE * STEPS_X[direction]) * nx + (dy + NODE * STEPS_Y[direction]) * ny < 0.01:
                        node.barred |= 1 << direction
                lift = _FLOOR_LIFT if ny < 0 else _WALL_LIFT if ny == 0 else _NO_LIFT
            node.toll = max(node.toll, toll)
            node.lift_right = node.lift_left = max(node.lift_right, lift)


@kit.rule
def _spread_lift(scratch: Scratch) -> None:
    nodes = scratch.nodes
    for down in range(NODES_DOWN - 2, 0, -1):
        for sign in (1, -1):
            for count in range(1, NODES_ACROSS - 1):
                index = (count if sign > 0 else NODES_ACROSS - 1 - count) * NODES_DOWN + down
                node, below, behind = nodes[index], nodes[index + 1], nodes[index - sign * NODES_DOWN]
                lift = _NO_LIFT if node.is_deadly else node.lift_right if sign > 0 else node.lift_left
                if sign > 0:
                    lift = max(lift, below.lift_right - 1, behind.lift_right - _LIFT_LOST)
                    node.lift_right = lift if node.is_free else _NO_LIFT
                else:
                    lift = max(lift, below.lift_left - 1, behind.lift_left - _LIFT_LOST)
                    node.lift_left = lift if node.is_free else _NO_LIFT


@kit.rule
def _step_cost(scratch: Scratch, node: Node, direction: int) -> int:
    """Of stepping onto a node."""
    dx, dy = STEPS_X[direction], STEPS_Y[direction]
    lift = node.lift_right if dx > 0 else node.lift_left if dx < 0 else max(node.lift_right, node.lift_left)
    lacking = max(-float(lift), 0.0)
    if dy > 0:
        factor = 1.0 if node.by_wall else 1.25
    elif dy == 0:
        factor = 1.0 + 0.04 * max(_FLOOR_LIFT - lift, 0.0) + 0.5 * lacking
    else:
        factor = 1.4 + 0.08 * max(_WALL_LIFT - lift, 0.0) + 3.0 * lacking
    toll = node.toll
    if node.door and scratch.doors[node.door] != _OPEN:
        toll += _HOPELESS_TOLL if scratch.doors[node.door] == _HOPELESS else _CLOSED_TOLL
    return int((14 if dx and dy else 10) * factor) + toll


@kit.rule
def _push(scratch: Scratch, size: int, entry: int) -> None:
    while size and scratch.heap[(size - 1) >> 1] > entry:
        scratch.heap[size], size = scratch.heap[(size - 1) >> 1], (size - 1) >> 1
    scratch.heap[size] = entry


@kit.rule
def _pop(scratch: Scratch, size: int) -> int:
    """`size` is the heap's afterwards."""
    heap, place = scratch.heap, 0
    top, last = heap[0], heap[size]
    while 2 * place + 1 < size:
        child = 2 * place + 1 + (heap[2 * place + 2] < heap[2 * place + 1])
        if heap[child] >= last:
            break
        heap[place], place = heap[child], child
    heap[place] = last
    return top


@kit.rule
def _fill(scratch: Scratch, leg: Leg, target: Entity) -> None:
    """Dijkstra's search, backwards from the nodes at which the ninja touches the target, or nearly does."""
    nodes, size, reach = scratch.nodes, 0, 22 if target.kind == EXIT else 16
    for index in range(_NODES):
        nodes[index].cost, nodes[index].direction = _UNREACHED, 0
    for slack in (0, 10):
        for across in range(max(target.x // NODE - 3, 0), min(target.x // NODE + 4, NODES_ACROSS)):
            for down in range(max(target.y // NODE - 3, 0), min(target.y // NODE + 4, NODES_DOWN)):
                index = across * NODES_DOWN + down
                if (
                    nodes[index].is_free
                    and math.hypot(across * NODE - target.x, down * NODE - target.y) < reach + slack
                ):
                    nodes[index].cost, size = 0, size + 1
                    _push(scratch, size - 1, index)
        if size:
            break
    while size:
        size -= 1
        entry = _pop(scratch, size)
        index = entry & 8191
        for direction in range(8 if nodes[index].cost == entry >> 13 else 0):
            before = nodes[index - STEPS[direction]]
            if before.is_free and before.cost > nodes[index].cost and not before.barred >> direction & 1:
                cost = nodes[index].cost + _step_cost(scratch, nodes[index], direction)
                if cost < before.cost:
                    before.cost, before.direction, size = cost, direction, size + 1
                    _push(scratch, size - 1, cost << 13 | index - STEPS[direction])
    for index in range(_NODES):
        cost = SOLID if nodes[index].cost == _UNREACHED else min(nodes[index].cost // _UNIT, FAR)
        leg.field[index] = cost << 3 | nodes[index].direction


@kit.rule
def _door_in_the_way(scratch: Scratch, index: int) -> int:
    while 0 < scratch.nodes[index].cost < _UNREACHED:
        index += STEPS[scratch.nodes[index].direction]
        door = scratch.nodes[index].door
        if door and scratch.doors[door] <= _WANTED:
            return door
    return 0


@kit.rule
def _nearest_exit(job: Routing, level: Map, scratch: Scratch) -> int:
    """Its switch, or 0."""
    leg, best, least, exits = job.legs[level.first_leg], 0, math.inf, 0
    for number in range(1, level.entities + 1):
        exits += job.entities[level.entity_base + number].kind == EXIT_SWITCH
    weighed = 0
    for number in range(1, level.entities + 1):
        switch, cost = job.entities[level.entity_base + number], 0.0
        if switch.kind == EXIT_SWITCH and weighed < _MAX_EXITS:
            for later in range(2 if exits > 1 else 0):
                _fill(scratch, leg, job.entities[level.entity_base + number + later])
                x, y = (switch.x, switch.y) if later else (level.spawn_x, level.spawn_y)
                cost += cost_at(leg, float(x), float(y))[0]
            weighed += 1
            if cost < least:
                best, least = number, cost
    return best


@kit.rule
def _plan(job: Routing, level: Map, scratch: Scratch) -> None:
    """A locked door in the way makes its switch the next subgoal, unless that lies behind the door itself."""
    switch, doors, x, y = _nearest_exit(job, level, scratch), 0, float(level.spawn_x), float(level.spawn_y)
    scratch.wanted[0], scratch.wanted[1], depth = switch + 1, switch, 2 if switch else 0
    level.legs = 0
    while depth:
        leg, number = job.legs[level.first_leg + level.legs], scratch.wanted[depth - 1]
        target = job.entities[level.entity_base + number]
        _fill(scratch, leg, target)
        cost, start = cost_at(leg, x, y)
        door = _door_in_the_way(scratch, start)
        if door and scratch.doors[door] == _CLOSED and doors < MAX_DOORS:
            scratch.doors[door], scratch.wanted[depth], depth, doors = _WANTED, door, depth + 1, doors + 1
        elif target.kind == LOCKED_DOOR and (cost >= FAR or (door and scratch.doors[door] == _WANTED)):
            scratch.doors[number], depth = _HOPELESS, depth - 1
        else:
            scratch.doors[number], leg.target, leg.cost = _OPEN, number, cost if cost < FAR else 0.0
            level.legs, depth, x, y = level.legs + 1, depth - 1, float(target.x), float(target.y)
