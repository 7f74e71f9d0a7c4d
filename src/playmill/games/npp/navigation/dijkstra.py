"""Computing a distance field over the planner's grid."""

import math
from typing import Annotated

from playmill import kit
from playmill.games.npp.grid import NODE_COLUMNS, NODE_ROWS, NODE_SPACING, NUM_NODES
from playmill.games.npp.navigation.costs import PlannerNode, step_cost
from playmill.games.npp.navigation.distance_field import DIRECTION_BITS, MAX_COST, STEP_INDEX, UNREACHABLE
from playmill.games.npp.tables import RouteLeg

INFINITE_COST = 2**40

_COST_SCALE = 4  # search costs are this many times those that a distance field stores
_NODE_BITS = 13  # a heap entry packs a node's index into this many low bits, and its cost into the rest
_EXTRA_REACH = 10  # px that are added to the reach if no passable node lies within it


class FieldSearch(kit.Record):
    """The grid, in which a search leaves each node's cost and direction, and its working memory."""

    nodes: Annotated[kit.Array[PlannerNode], NUM_NODES]
    heap: Annotated[kit.Array[kit.i64], 8 * NUM_NODES]  # a binary min-heap


@kit.rule
def compute_field(search: FieldSearch, leg: RouteLeg, x: int, y: int, reach: int) -> None:
    """Fill in `leg.field` by Dijkstra's algorithm, searching backward from the nodes within `reach` of (x, y)."""
    nodes = search.nodes
    for index in range(NUM_NODES):
        nodes[index].cost = INFINITE_COST
        nodes[index].direction = 0
    size = _push_goal_nodes(search, x, y, reach)
    if size == 0:
        size = _push_goal_nodes(search, x, y, reach + _EXTRA_REACH)

    while size:
        size -= 1
        entry = _heap_pop(search, size)
        index = entry & ((1 << _NODE_BITS) - 1)
        node = nodes[index]
        if node.cost != entry >> _NODE_BITS:  # a cheaper path has been found since this entry was pushed
            continue
        for direction in range(8):
            source_index = index - STEP_INDEX[direction]
            source = nodes[source_index]
            if source.is_passable and source.cost > node.cost and not (source.blocked_directions >> direction) & 1:
                cost = node.cost + step_cost(node, direction) + node.door_penalty
                if cost < source.cost:
                    source.cost = cost
                    source.direction = direction
                    _heap_push(search, size, (cost << _NODE_BITS) | source_index)
                    size += 1

    for index in range(NUM_NODES):
        node = nodes[index]
        cost = UNREACHABLE if node.cost == INFINITE_COST else min(node.cost // _COST_SCALE, MAX_COST)
        leg.field[index] = (cost << DIRECTION_BITS) | node.direction


@kit.rule
def _push_goal_nodes(search: FieldSearch, x: int, y: int, reach: int) -> int:
    """Put the passable nodes within `reach` px of (x, y) on the empty heap at cost 0, and return their number."""
    size = 0
    for column in range(max(x // NODE_SPACING - 3, 0), min(x // NODE_SPACING + 4, NODE_COLUMNS)):
        for row in range(max(y // NODE_SPACING - 3, 0), min(y // NODE_SPACING + 4, NODE_ROWS)):
            index = column * NODE_ROWS + row
            distance = math.hypot(column * NODE_SPACING - x, row * NODE_SPACING - y)
            if search.nodes[index].is_passable and distance < reach:
                search.nodes[index].cost = 0
                _heap_push(search, size, index)
                size += 1
    return size


# `heapq` needs a list, and compiled rules cannot allocate one.
@kit.rule
def _heap_push(search: FieldSearch, old_size: int, entry: int) -> None:
    position = old_size
    while position:
        parent = (position - 1) >> 1
        if search.heap[parent] <= entry:
            break
        search.heap[position] = search.heap[parent]
        position = parent
    search.heap[position] = entry


@kit.rule
def _heap_pop(search: FieldSearch, new_size: int) -> int:
    heap = search.heap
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
