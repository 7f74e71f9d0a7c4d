"""The compiled loop of Go-Explore (Ecoffet and others, 2019), and the archive that it works on.

States that are much alike share a cell, and the archive keeps for each cell the state that was reached soonest. The
loop selects a cell, restores its state, and explores from there with a short rollout of random actions.

The states form a tree of nodes, each reached from its parent by one action. A node gets a snapshot only once it is
explored from, and a snapshot holds only the blocks of bytes that differ from the root's state.

The loop calls the env's rules by address, on row 0 of its buffers. A function that returns a bool returns False if a
rule has failed.
"""

import math

import numpy as np
from numpy.typing import NDArray

from playmill import kit
from playmill.jit.bundle import Bundle
from playmill.jit.compiler import fastmath
from playmill.jit.jobs import STATUS_ERROR, STATUS_OK
from playmill.jit.memory import address, copy_bytes, fill_bytes, flat_slice, row_slice
from playmill.kit.buffers import EnvBuffers
from playmill.kit.entry_points import call_rule
from playmill.utils.array_types import BoolArray, Int64Array

BLOCK_BYTES = 128
MAX_ROLLOUT_ACTIONS = 24

_MAX_STALE_ACTIONS = MAX_ROLLOUT_ACTIONS // 3  # a rollout ends if more actions in a row improve no cell
_REPEAT_PROBABILITY = 0.75  # that a slot of the action keeps its value from the step before
_UNGUIDED_PROBABILITY = 0.25  # that a rollout starts in a rarely visited cell, whatever its potential
_TOURNAMENT_SIZE = 8  # such a start is the least visited of this many random cells, plus one
_VISIT_PENALTY = 1.5  # a cell's n-th visit lowers its priority by n times this many mean changes of the potential
_HASH_MULTIPLIER = 0x2545F4914F6CDD1D
_NONE = -1


class SearchNode(kit.Record):
    """A state that the search has reached. Node 0 is the root."""

    parent: kit.i32
    length: kit.i32  # calls of `step` since the episode began
    depth: kit.i32  # actions since the root
    first_block: kit.i32  # of its snapshot
    num_blocks: kit.i32  # _NONE if it has no snapshot
    cell: kit.i32
    potential: kit.f32


class Cell(kit.Record):
    """A class of states that count as the same."""

    key: kit.i64
    node: kit.i32  # the node in this cell that was reached in the fewest steps, or _NONE
    visits: kit.i32  # rollouts that have started here


class HeapEntry(kit.Record):
    """A node that waits to be explored from. It is stale once its cell has a better node."""

    priority: kit.f32
    node: kit.i32


class ArchiveState(kit.Record):
    """The counters of an archive."""

    rng: kit.Rng
    steps: kit.i64  # actions played in rollouts
    potential_change: kit.f64  # the sum of the potential's absolute changes over those actions
    num_nodes: kit.i64
    num_cells: kit.i64
    heap_size: kit.i64
    num_blocks: kit.i64
    best_success: kit.i64  # the node of the shortest success, or 0
    is_full: bool


class Archive(Bundle):
    """Everything that the compiled loop works on."""

    buffers: EnvBuffers  # of one env
    root_state: NDArray[np.uint8]
    state: kit.Array[ArchiveState]  # one record
    nodes: kit.Array[SearchNode]
    actions: NDArray[np.int32]  # (nodes, slots): the action that leads to each node
    cells: kit.Array[Cell]
    cell_table: NDArray[np.int32]  # a hash table with linear probing: a cell + 1, or 0. Its size is a power of two.
    heap: kit.Array[HeapEntry]  # a binary max-heap
    blocks: NDArray[np.uint8]  # (blocks, BLOCK_BYTES): the contents of all snapshots
    block_offsets: NDArray[np.int32]  # where in the state each block belongs
    path: Int64Array  # scratch
    stop_at_step: int = 0
    length_to_beat: int = 0  # only shorter episodes are of interest
    potential_per_action: float = 0.0  # the mean gain of the trajectory to beat; priorities are relative to that pace
    survival: bool = False  # whether lasting until the time limit is a success


# Snapshots


@fastmath
def _save_snapshot(archive: Archive, node: SearchNode) -> None:
    """Store the blocks in which the env's state differs from the root's, as the node's snapshot."""
    env_state = archive.buffers.states[0]
    state = archive.state[0]
    node.first_block = state.num_blocks
    for offset in range(0, len(env_state), BLOCK_BYTES):
        size = min(BLOCK_BYTES, len(env_state) - offset)
        block = flat_slice(env_state, offset, size)
        root_block = flat_slice(archive.root_state, offset, size)
        differs = False
        if size == BLOCK_BYTES:
            for index in range(BLOCK_BYTES):  # with a fixed length and no branch, this becomes SIMD instructions
                differs |= block[index] != root_block[index]
        if differs or size < BLOCK_BYTES:
            copy_bytes(address(archive.blocks, state.num_blocks * BLOCK_BYTES), address(env_state, offset), size)
            archive.block_offsets[state.num_blocks] = offset
            state.num_blocks += 1
    node.num_blocks = state.num_blocks - node.first_block


@fastmath
def _load_snapshot(archive: Archive, node: SearchNode) -> None:
    env_state = archive.buffers.states[0]
    copy_bytes(address(env_state, 0), address(archive.root_state, 0), len(env_state))
    for block in range(node.first_block, node.first_block + node.num_blocks):
        offset = archive.block_offsets[block]
        size = min(BLOCK_BYTES, len(env_state) - offset)
        copy_bytes(address(env_state, offset), address(archive.blocks, block * BLOCK_BYTES), size)
    archive.buffers.lengths[0] = node.length


@fastmath
def _load_action(archive: Archive, index: int) -> None:
    for slot in range(len(archive.buffers.slots)):
        archive.buffers.actions[0, slot] = archive.actions[index, slot]


@fastmath
def _restore(archive: Archive, index: int) -> bool:
    """Put the env into a node's state, by replaying from its nearest ancestor that has a snapshot."""
    buffers = archive.buffers
    ancestor = index
    path_length = 0
    while archive.nodes[ancestor].num_blocks == _NONE:
        archive.path[path_length] = ancestor
        path_length += 1
        ancestor = archive.nodes[ancestor].parent
    _load_snapshot(archive, archive.nodes[ancestor])
    _load_action(archive, ancestor)
    for position in range(path_length - 1, -1, -1):
        _load_action(archive, archive.path[position])
        if not call_rule(buffers, buffers.step, 0, 1, 0):
            return False
    if path_length > 0:
        _save_snapshot(archive, archive.nodes[index])
    return True


# Cells


@fastmath
def _find_cell(archive: Archive) -> int:
    """Return the cell of the env's state, adding it if it is new. Return _NONE if a rule has failed.

    The game's `cell` rule gives the cell's key. Without one, the key is a hash of the observation.
    """
    buffers = archive.buffers
    if not buffers.cell:
        fill_bytes(buffers.observations, 0)
    if not call_rule(buffers, buffers.cell or buffers.observe, 0, 1, 0):
        return _NONE
    key = buffers.cells[0]
    if not buffers.cell:
        for column in range(buffers.observations.shape[1]):
            bits = np.float32(buffers.observations[0, column]).view(np.int32)
            key = (key ^ (key >> 29)) * _HASH_MULTIPLIER + bits

    table = archive.cell_table
    index_mask = len(table) - 1
    bucket = (((key ^ (key >> 31)) * _HASH_MULTIPLIER) >> 32) & index_mask
    while table[bucket] and archive.cells[table[bucket] - 1].key != key:
        bucket = (bucket + 1) & index_mask
    if not table[bucket]:
        state = archive.state[0]
        cell = archive.cells[state.num_cells]
        cell.key = key
        cell.node = _NONE
        cell.visits = 0
        state.num_cells += 1
        table[bucket] = state.num_cells
    return int(table[bucket]) - 1


# Selecting a node to explore from


@fastmath
def _push(archive: Archive, index: int) -> None:
    """Add a node to the heap. Its priority is its potential, less a penalty that grows with its cell's visits."""
    state = archive.state[0]
    heap = archive.heap
    node = archive.nodes[index]
    visits = archive.cells[node.cell].visits
    mean_change = state.potential_change / (state.steps + 1) or 1.0
    priority = node.potential - archive.potential_per_action * node.depth
    priority -= _VISIT_PENALTY * mean_change * (visits * (visits + 1) / 2 + kit.random(state.rng))

    position = state.heap_size
    while position > 0:
        parent = (position - 1) >> 1
        if not heap[parent].priority < priority:
            break
        heap[position] = heap[parent]
        position = parent
    heap[position].priority = priority
    heap[position].node = index
    state.heap_size += 1


@fastmath
def _pop(archive: Archive) -> int:
    """Remove the node with the highest priority from the heap, and return it."""
    heap = archive.heap
    archive.state[0].heap_size -= 1
    last = archive.state[0].heap_size
    best = heap[0].node
    position = 0
    while 2 * position + 1 < last:
        left = 2 * position + 1
        child = left + (heap[left + 1].priority > heap[left].priority)  # a branch here would be unpredictable
        if heap[child].priority <= heap[last].priority:
            break
        heap[position] = heap[child]
        position = child
    heap[position] = heap[last]
    return int(best)


@fastmath
def _select(archive: Archive) -> int:
    """Return the node to explore from.

    Usually this is the top of the heap. Otherwise it is the node of the least visited of a few random cells.
    """
    state = archive.state[0]
    cells = archive.cells
    while state.heap_size and kit.random(state.rng) > _UNGUIDED_PROBABILITY:
        index = _pop(archive)
        cell = cells[archive.nodes[index].cell]
        if cell.node == index and archive.nodes[index].length < archive.length_to_beat:
            cell.visits += 1
            _push(archive, index)
            return index

    cell = cells[kit.below(state.rng, state.num_cells)]
    for _ in range(_TOURNAMENT_SIZE):
        other = cells[kit.below(state.rng, state.num_cells)]
        if other.visits < cell.visits:
            cell = other
    cell.visits += 1
    return int(cell.node)


# Exploring


@fastmath
def _sample_option(rng: kit.Rng, mask: BoolArray) -> int:
    """Return a uniformly random legal option, or _NONE if there is none."""
    num_legal = 0
    for option in range(len(mask)):
        num_legal += mask[option]
    if num_legal == 0:
        return _NONE
    to_skip = kit.below(rng, num_legal)
    option = 0
    while to_skip >= mask[option]:  # until a legal option is met with none left to skip
        to_skip -= mask[option]
        option += 1
    return option


@fastmath
def _sample_action(archive: Archive, may_repeat: bool) -> bool:
    """Write a random legal action into the buffers. With `may_repeat`, each slot tends to keep its value."""
    buffers = archive.buffers
    rng = archive.state[0].rng
    for index in range(len(buffers.slots)):
        slot = buffers.slots[index]
        mask = row_slice(buffers.masks, 0, slot.start, slot.width)
        repeats = kit.random(rng) < _REPEAT_PROBABILITY and may_repeat
        if buffers.legal and not call_rule(buffers, buffers.legal, 0, 1, index):
            return False
        if slot.real_index >= 0:
            if not repeats:
                is_bounded = abs(slot.high - slot.low) < math.inf
                value = kit.uniform(rng, slot.low, slot.high) if is_bounded else kit.normal(rng)
                buffers.real_actions[0, index] = min(max(value, slot.low), slot.high)
        elif not (repeats and mask[buffers.actions[0, index]]):
            option = _sample_option(rng, mask)
            if option == _NONE:
                return False
            buffers.actions[0, index] = option
    return True


@fastmath
def _add_node(archive: Archive, parent: int) -> int:
    """Add the env's state, to which its last action led from `parent`, to the tree. Return the new node."""
    buffers = archive.buffers
    state = archive.state[0]
    index = state.num_nodes
    state.num_nodes += 1
    node = archive.nodes[index]
    node.parent = parent
    node.length = buffers.lengths[0]
    node.depth = archive.nodes[parent].depth + 1
    node.num_blocks = _NONE
    node.potential = buffers.potentials[0]
    for slot in range(len(buffers.slots)):
        archive.actions[index, slot] = buffers.actions[0, slot]
    state.potential_change += abs(node.potential - archive.nodes[parent].potential)
    return int(index)


@fastmath
def _rollout(archive: Archive, index: int) -> bool:
    """Play random actions from a node whose state the env is in, and archive each state that improves its cell."""
    buffers = archive.buffers
    state = archive.state[0]
    num_useful_nodes = state.num_nodes  # nodes that are added after the last improvement are dropped again
    stale_actions = 0
    for count in range(MAX_ROLLOUT_ACTIONS):
        if not (_sample_action(archive, count > 0) and call_rule(buffers, buffers.step, 0, 1, 0)):
            return False
        state.steps += 1
        outcome = buffers.outcomes[0]
        is_success = outcome == kit.SUCCESS or (archive.survival and outcome == kit.CUTOFF)
        if buffers.lengths[0] >= archive.length_to_beat or (outcome != kit.ONGOING and not is_success):
            break
        if buffers.potential and not call_rule(buffers, buffers.potential, 0, 1, 0):
            return False
        index = _add_node(archive, index)
        if is_success:
            state.best_success = index
            num_useful_nodes = state.num_nodes
            break

        node = archive.nodes[index]
        node.cell = _find_cell(archive)
        if node.cell == _NONE:
            return False
        cell = archive.cells[node.cell]
        if cell.node == _NONE or node.length < archive.nodes[cell.node].length:
            if archive.potential_per_action:  # when shortening, a faster way to a cell deserves a fresh start
                cell.visits = 0
            cell.node = index
            _push(archive, index)
            num_useful_nodes = state.num_nodes
            stale_actions = 0
        else:
            stale_actions += 1
            if stale_actions > _MAX_STALE_ACTIONS:
                break
    state.num_nodes = num_useful_nodes
    return True


@fastmath
def _add_root(archive: Archive) -> bool:
    buffers = archive.buffers
    if _find_cell(archive) == _NONE:
        return False
    if buffers.potential and not call_rule(buffers, buffers.potential, 0, 1, 0):
        return False
    archive.cells[0].node = 0
    archive.nodes[0].potential = buffers.potentials[0]
    _push(archive, 0)
    return True


def explore_kernel(archive: Archive, task: int, worker: int) -> int:
    """Explore until `stop_at_step` is reached, a new success is found, or the archive is full.

    An empty archive first takes the env's current state as its root.
    """
    state = archive.state[0]
    if state.num_cells == 0 and not _add_root(archive):
        return STATUS_ERROR
    known_success = state.best_success
    max_snapshot_blocks = len(archive.root_state) // BLOCK_BYTES + 1
    while state.steps < archive.stop_at_step and state.best_success == known_success:
        lacks_nodes = state.num_nodes + MAX_ROLLOUT_ACTIONS >= len(archive.nodes)
        lacks_blocks = state.num_blocks + max_snapshot_blocks > len(archive.block_offsets)
        state.is_full = lacks_nodes or lacks_blocks
        if state.is_full:
            break
        index = _select(archive)
        if not (_restore(archive, index) and _rollout(archive, index)):
            return STATUS_ERROR
    return STATUS_OK
