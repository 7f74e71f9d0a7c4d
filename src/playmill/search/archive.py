"""The compiled half of search: an archive of visited states, which are restored and explored from at random.

It follows Go-Explore (Ecoffet and others, 2019). States that are much alike share a cell, which keeps the one that
was reached soonest. Actions form a tree of trails. Only a state that is explored from gets a snapshot, and that
holds only the blocks of the record that differ from the start.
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
from playmill.utils.array_types import Int64Array

BLOCK = 128  # bytes
LONGEST_WALK = 24  # actions from one restored state

_REPEAT = 0.75  # the chance that a slot keeps its value
_UNGUIDED = 0.25  # the share of walks that start where few have, whatever the potential says
_TOURNAMENT = 8
_PATIENCE = 1.5  # a cell's n-th visit costs it n times this many typical steps of potential


class Trail(kit.Record):
    """A state, as the action that leads to it from another."""

    parent: kit.i32
    length: kit.i32  # calls of `step` since the episode began
    depth: kit.i32  # actions since the start of the search
    first_block: kit.i32  # of its snapshot
    blocks: kit.i32  # -1 without one
    cell: kit.i32
    potential: kit.f32


class Cell(kit.Record):
    key: kit.i64
    trail: kit.i32
    visits: kit.i32


class Candidate(kit.Record):
    priority: kit.f32
    trail: kit.i32


class Progress(kit.Record):
    rng: kit.Rng
    steps: kit.i64
    swing: kit.f64  # the sum of the potential's changes in those
    trails: kit.i64
    cells: kit.i64
    candidates: kit.i64
    blocks: kit.i64
    winner: kit.i64  # the trail of the shortest success, or 0
    is_full: bool


class Archive(Bundle):
    buffers: EnvBuffers  # of one game
    start: NDArray[np.uint8]
    progress: kit.Array[Progress]  # one
    trails: kit.Array[Trail]
    actions: NDArray[np.int32]  # by trail
    cells: kit.Array[Cell]
    table: NDArray[np.int32]  # open addressing: a cell + 1, or 0. Its size is a power of two.
    heap: kit.Array[Candidate]
    blocks: NDArray[np.uint8]
    block_places: NDArray[np.int32]
    path: Int64Array  # scratch
    until: int = 0  # steps
    bound: int = 0  # only shorter successes count
    pace: float = 0.0  # the potential that an action is expected to gain
    survival: bool = False


@fastmath
def _save(archive: Archive, trail: Trail) -> None:
    state, progress = archive.buffers.states[0], archive.progress[0]
    trail.first_block = progress.blocks
    for place in range(0, len(state), BLOCK):
        size, differs = min(BLOCK, len(state) - place), False
        now, then = flat_slice(state, place, size), flat_slice(archive.start, place, size)
        if size == BLOCK:
            for index in range(BLOCK):  # a fixed length, for vectors
                differs |= now[index] != then[index]
        if differs or size < BLOCK:
            copy_bytes(address(archive.blocks, progress.blocks * BLOCK), address(state, place), size)
            archive.block_places[progress.blocks] = place
            progress.blocks += 1
    trail.blocks = progress.blocks - trail.first_block


@fastmath
def _restore(archive: Archive, index: int) -> bool:
    buffers, state, count, trail = archive.buffers, archive.buffers.states[0], 0, archive.trails[index]
    while archive.trails[index].blocks < 0:
        archive.path[count], index, count = index, archive.trails[index].parent, count + 1
    saved = archive.trails[index]
    copy_bytes(address(state, 0), address(archive.start, 0), len(state))
    for block in range(saved.first_block, saved.first_block + saved.blocks):
        place = archive.block_places[block]
        copy_bytes(address(state, place), address(archive.blocks, block * BLOCK), min(BLOCK, len(state) - place))
    buffers.lengths[0] = saved.length
    for slot in range(len(buffers.slots)):
        buffers.actions[0, slot] = archive.actions[index, slot]
    for later in range(count - 1, -1, -1):
        for slot in range(len(buffers.slots)):
            buffers.actions[0, slot] = archive.actions[archive.path[later], slot]
        if not call_rule(buffers, buffers.step, 0, 1, 0):
            return False
    if count:
        _save(archive, trail)
    return True


@fastmath
def _choose(archive: Archive, is_first: bool) -> bool:
    """A random legal action, which tends to repeat the last."""
    buffers, rng = archive.buffers, archive.progress[0].rng
    for slot in range(len(buffers.slots)):
        shape = buffers.slots[slot]
        mask, keeps = row_slice(buffers.masks, 0, shape.start, shape.width), kit.random(rng) < _REPEAT and not is_first
        if buffers.legal and not call_rule(buffers, buffers.legal, 0, 1, slot):
            return False
        if shape.real_index >= 0:
            if not keeps:
                is_bounded = abs(shape.high - shape.low) < math.inf
                draw = kit.uniform(rng, shape.low, shape.high) if is_bounded else kit.normal(rng)
                buffers.real_actions[0, slot] = min(max(draw, shape.low), shape.high)
        elif not (keeps and mask[buffers.actions[0, slot]]):
            options = 0
            for option in range(len(mask)):
                options += mask[option]
            if options == 0:
                return False
            chosen, option = kit.below(rng, options), 0
            while chosen >= mask[option]:
                chosen, option = chosen - mask[option], option + 1
            buffers.actions[0, slot] = option
    return True


@fastmath
def _find_cell(archive: Archive) -> int:
    """The cell of the state on the board, which is made if it is new. -1 if a rule raised."""
    buffers, progress = archive.buffers, archive.progress[0]
    if not buffers.cell:
        fill_bytes(buffers.observations, 0)
    if not call_rule(buffers, buffers.cell or buffers.observe, 0, 1, 0):
        return -1
    key = buffers.cells[0]
    for column in range(0 if buffers.cell else buffers.observations.shape[1]):
        key = (key ^ key >> 29) * 0x2545F4914F6CDD1D + np.float32(buffers.observations[0, column]).view(np.int32)
    place = (key ^ key >> 31) * 0x2545F4914F6CDD1D >> 32 & len(archive.table) - 1
    while archive.table[place] and archive.cells[archive.table[place] - 1].key != key:
        place = place + 1 & len(archive.table) - 1
    if not archive.table[place]:
        cell = archive.cells[progress.cells]
        cell.key, cell.trail, cell.visits = key, -1, 0
        archive.table[place] = progress.cells = progress.cells + 1
    return int(archive.table[place]) - 1


@fastmath
def _offer(archive: Archive, index: int) -> None:
    progress, heap, trail = archive.progress[0], archive.heap, archive.trails[index]
    visits, typical = archive.cells[trail.cell].visits, progress.swing / (progress.steps + 1) or 1.0
    priority = trail.potential - archive.pace * trail.depth
    priority -= _PATIENCE * typical * (visits * (visits + 1) / 2 + kit.random(progress.rng))
    place = progress.candidates
    while place and heap[(place - 1) >> 1].priority < priority:
        heap[place], place = heap[(place - 1) >> 1], (place - 1) >> 1
    heap[place].priority, heap[place].trail = priority, index
    progress.candidates += 1


@fastmath
def _take_best(archive: Archive) -> int:
    heap, place = archive.heap, 0
    size = archive.progress[0].candidates = archive.progress[0].candidates - 1
    best = heap[0].trail
    while 2 * place + 1 < size:
        child = 2 * place + 1 + (heap[2 * place + 2].priority > heap[2 * place + 1].priority)
        if heap[child].priority <= heap[size].priority:
            break
        heap[place], place = heap[child], child
    heap[place] = heap[size]
    return int(best)


@fastmath
def _pick(archive: Archive) -> int:
    """The trail to explore from next."""
    progress, cells = archive.progress[0], archive.cells
    while progress.candidates and kit.random(progress.rng) > _UNGUIDED:
        index = _take_best(archive)
        cell = cells[archive.trails[index].cell]
        if cell.trail == index and archive.trails[index].length < archive.bound:
            cell.visits += 1
            _offer(archive, index)
            return index
    cell = cells[kit.below(progress.rng, progress.cells)]
    for _ in range(_TOURNAMENT):
        rival = cells[kit.below(progress.rng, progress.cells)]
        cell = rival if rival.visits < cell.visits else cell
    cell.visits += 1
    return int(cell.trail)


@fastmath
def _walk(archive: Archive, index: int) -> bool:
    buffers, progress, trails = archive.buffers, archive.progress[0], archive.trails
    kept, stale = progress.trails, 0
    for count in range(LONGEST_WALK):
        if not (_choose(archive, count == 0) and call_rule(buffers, buffers.step, 0, 1, 0)):
            return False
        progress.steps += 1
        wins = buffers.outcomes[0] == kit.SUCCESS or (archive.survival and buffers.outcomes[0] == kit.CUTOFF)
        if buffers.lengths[0] >= archive.bound or (buffers.outcomes[0] != kit.ONGOING and not wins):
            break
        if buffers.potential and not call_rule(buffers, buffers.potential, 0, 1, 0):
            return False
        parent, trail, index = index, trails[progress.trails], progress.trails
        trail.parent, trail.length, trail.depth = parent, buffers.lengths[0], trails[parent].depth + 1
        trail.blocks, trail.potential = -1, buffers.potentials[0]
        for slot in range(len(buffers.slots)):
            archive.actions[index, slot] = buffers.actions[0, slot]
        progress.trails += 1
        progress.swing += abs(trail.potential - trails[parent].potential)
        if wins:
            progress.winner, kept = index, progress.trails
            break
        trail.cell = _find_cell(archive)
        if trail.cell < 0:
            return False
        cell, stale = archive.cells[trail.cell], stale + 1
        if cell.trail < 0 or trail.length < trails[cell.trail].length:
            cell.visits = 0 if archive.pace else cell.visits
            cell.trail, kept, stale = index, progress.trails, 0
            _offer(archive, index)
        elif stale > LONGEST_WALK // 3:
            break
    progress.trails = kept
    return True


def explore_kernel(archive: Archive, task: int, worker: int) -> int:
    """Explore until the step `until`, a new success, or a full archive."""
    progress, buffers = archive.progress[0], archive.buffers
    if progress.cells == 0:
        if _find_cell(archive) < 0 or (buffers.potential and not call_rule(buffers, buffers.potential, 0, 1, 0)):
            return STATUS_ERROR
        archive.cells[0].trail, archive.trails[0].potential = 0, buffers.potentials[0]
        _offer(archive, 0)
    winner, most_blocks = progress.winner, len(archive.start) // BLOCK + 1
    while progress.steps < archive.until and progress.winner == winner:
        progress.is_full = progress.trails + LONGEST_WALK >= len(archive.trails)
        progress.is_full |= progress.blocks + most_blocks > len(archive.block_places)
        if progress.is_full:
            break
        index = _pick(archive)
        if not (_restore(archive, index) and _walk(archive, index)):
            return STATUS_ERROR
    return STATUS_OK
