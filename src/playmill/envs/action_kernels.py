"""The compiled loops that choose actions in a tile of any game: masks, random play and a game's own player."""

import math

import numpy as np

from playmill.envs.step_kernels import Fault, Games, advance, fail, is_finite, run_rule, tile_bounds
from playmill.jit.compiler import fastmath
from playmill.jit.jobs import STATUS_ERROR, STATUS_OK
from playmill.jit.memory import fill_bytes, flat_slice, row_slice
from playmill.kit.entry_points import TILE_SIZE, EnvBuffers, is_skipped
from playmill.kit.rng import below, normal, uniform
from playmill.utils.array_types import BoolArray

_STRIDE = 16  # options that a search of a mask skips at once


@fastmath
def chosen_bounds(games: Games, tile: int) -> tuple[int, int]:
    """Those of a tile's rows that actions are being chosen for. There may be none."""
    first = max(tile * TILE_SIZE, games.first)
    return first, max(first, min(tile * TILE_SIZE + TILE_SIZE, games.last))


@fastmath
def _count_legal(mask: BoolArray) -> int:
    count = np.int32(0)
    for option in range(len(mask)):
        count = np.int32(count + mask[option])  # narrow, so that more fit in a vector
    return int(count)


@fastmath
def _any_legal(mask: BoolArray) -> bool:
    found = False
    for option in range(len(mask)):
        found |= mask[option]
    return found


@fastmath
def _nth_legal(mask: BoolArray, to_pass: int) -> int:
    option = 0
    for _ in range(len(mask) // _STRIDE):
        passed = _count_legal(flat_slice(mask, option, _STRIDE))
        if passed > to_pass:
            break
        option, to_pass = option + _STRIDE, to_pass - passed
    rest = flat_slice(mask, option, min(_STRIDE, len(mask) - option))
    for index in range(len(rest)):  # no early exit: its place could not be predicted
        to_pass -= rest[index]
        option += to_pass >= 0
    return option


@fastmath
def write_masks(games: Games, first: int, last: int, slot: int) -> bool:
    """Ask the game what is legal in one slot, given the earlier slots on the board."""
    buffers = games.buffers
    if buffers.legal == 0:
        return True
    start, width = buffers.slots[slot].start, buffers.slots[slot].width
    if not run_rule(games, buffers.legal, first, last, slot):
        return False
    if buffers.slots[slot].real_index < 0:
        for game in range(first, last):
            mask = row_slice(buffers.masks, game, start, width)
            if not (mask[0] or mask[width - 1] or _any_legal(mask)):
                return fail(games, Fault.EMPTY_MASK, game, slot)
    return True


@fastmath
def next_slot(buffers: EnvBuffers, first: int, last: int, slot: int) -> int:
    """After this one, past the choices that all these games skip."""
    wanted = len(buffers.slots)
    for game in range(first, last):
        wanted = min(wanted, row_slice(buffers.skips, game, 1, 1)[0])
        if wanted <= slot + 1:
            break
    slot += 1
    while slot < wanted and buffers.slots[slot].real_index < 0:
        slot += 1
    return slot


@fastmath
def clear_actions(games: Games, first: int, last: int) -> None:
    """Slots not yet chosen read as zero, so that no mask depends on what a row held before."""
    slots = games.buffers.actions.shape[1]
    fill_bytes(flat_slice(games.buffers.actions, first * slots, (last - first) * slots), 0)


@fastmath
def bound(sample: float, low: float, high: float) -> float:
    """A real action from an unbounded sample: squashed by tanh if both bounds are finite."""
    if is_finite(high - low):
        sample = low + (high - low) * 0.5 * (math.tanh(sample) + 1.0)
    return min(max(sample, low), high)


@fastmath
def _choose_randomly(games: Games, first: int, last: int) -> bool:
    buffers = games.buffers
    clear_actions(games, first, last)
    slot = 0
    while slot < len(buffers.slots):
        if not write_masks(games, first, last, slot):
            return False
        start, width = buffers.slots[slot].start, buffers.slots[slot].width
        low, high = buffers.slots[slot].low, buffers.slots[slot].high
        for game in range(first, last):
            mask, rng = row_slice(buffers.masks, game, start, width), games.players[game]
            if buffers.slots[slot].real_index >= 0:
                if not mask[0]:
                    buffers.real_actions[game, slot] = bound(0.0, low, high)
                elif is_finite(high - low):
                    buffers.real_actions[game, slot] = uniform(rng, low, high)
                else:
                    buffers.real_actions[game, slot] = bound(normal(rng), low, high)
            elif not games.masked:
                buffers.actions[game, slot] = below(rng, len(mask))
            elif is_skipped(buffers, game, slot):
                continue
            elif width == 2:
                buffers.actions[game, slot] = (below(rng, 2) | (not mask[0])) & mask[1]
            else:
                buffers.actions[game, slot] = _nth_legal(mask, below(rng, _count_legal(mask)))
        slot = next_slot(buffers, first, last, slot)
    return True


@fastmath
def is_allowed(buffers: EnvBuffers, game: int, slot: int) -> bool:
    """Whether one slot of the action on the board obeys its mask and its bounds."""
    mask = row_slice(buffers.masks, game, buffers.slots[slot].start, buffers.slots[slot].width)
    if buffers.slots[slot].real_index < 0:
        option = buffers.actions[game, slot]
        return bool(0 <= option < len(mask) and mask[option])
    low, high = np.float32(buffers.slots[slot].low), np.float32(buffers.slots[slot].high)
    return bool(
        not mask[0] or (low <= buffers.real_actions[game, slot] <= high and is_finite(buffers.real_actions[game, slot]))
    )


def random_kernel(games: Games, tile: int, worker: int) -> int:
    first, last = chosen_bounds(games, tile)
    return STATUS_OK if _choose_randomly(games, first, last) else STATUS_ERROR


def random_play_kernel(games: Games, tile: int, worker: int) -> int:
    first, last = tile_bounds(games.count, tile)
    for _ in range(games.steps):
        if not (_choose_randomly(games, first, last) and advance(games, first, last)):
            return STATUS_ERROR
    return STATUS_OK


def scripted_kernel(games: Games, tile: int, worker: int) -> int:
    first, last = tile_bounds(games.count, tile)
    clear_actions(games, first, last)
    return STATUS_OK if run_rule(games, games.buffers.scripted, first, last, 0) else STATUS_ERROR


def vetting_kernel(games: Games, tile: int, worker: int) -> int:
    """Checks the actions of a game's own player, because rules trust their action to be legal."""
    first, last = tile_bounds(games.count, tile)
    buffers = games.buffers
    for slot in range(len(buffers.slots)):
        if not write_masks(games, first, last, slot):
            return STATUS_ERROR
        for game in range(first, last):
            if not is_allowed(buffers, game, slot):
                fail(games, Fault.ILLEGAL_ACTION, game, slot)
                return STATUS_ERROR
    return STATUS_OK


KERNELS = (random_kernel, random_play_kernel, scripted_kernel, vetting_kernel)
