"""The compiled loops that compute masks, random actions and scripted actions for any game.

Each works on one tile, a block of `TILE_SIZE` adjacent envs. An action consists of slots, each one discrete choice or
real number. They are chosen one after another, since a slot's mask may depend on the earlier slots. The conventions of
`step_kernels` hold here too.
"""

import math

import numpy as np

from playmill.envs.step_kernels import Fault, VecBuffers, is_finite, record_fault, run_rule, step_envs, tile_bounds
from playmill.jit.compiler import fastmath
from playmill.jit.jobs import STATUS_ERROR, STATUS_OK
from playmill.jit.memory import fill_bytes, flat_slice, row_slice
from playmill.kit.buffers import TILE_SIZE, EnvBuffers, is_skipped
from playmill.kit.rng import below, normal, uniform
from playmill.utils.array_types import BoolArray

_SCAN_BLOCK = 16  # `_nth_legal` counts this many options of a mask at once


@fastmath
def choice_bounds(vec: VecBuffers, tile: int) -> tuple[int, int]:
    """Return the start and stop of those rows of a tile for which actions are being chosen. There may be none."""
    start = max(tile * TILE_SIZE, vec.choose_start)
    return start, max(start, min(tile * TILE_SIZE + TILE_SIZE, vec.choose_stop))


@fastmath
def _count_legal(mask: BoolArray) -> int:
    count = np.int32(0)
    for option in range(len(mask)):
        count = np.int32(count + mask[option])  # 32 bits, so that more fit in a SIMD vector
    return int(count)


@fastmath
def _any_legal(mask: BoolArray) -> bool:
    found = False
    for option in range(len(mask)):  # no early exit, so that it is vectorised
        found |= mask[option]
    return found


@fastmath
def _nth_legal(mask: BoolArray, n: int) -> int:
    """Return the legal option that has `n` legal options before it."""
    option = 0
    for _ in range(len(mask) // _SCAN_BLOCK):
        in_block = _count_legal(flat_slice(mask, option, _SCAN_BLOCK))
        if in_block > n:
            break
        option += _SCAN_BLOCK
        n -= in_block
    block = flat_slice(mask, option, min(_SCAN_BLOCK, len(mask) - option))
    for index in range(len(block)):  # no early exit, since its place could not be predicted
        n -= block[index]
        option += n >= 0
    return option


@fastmath
def write_masks(vec: VecBuffers, start: int, stop: int, slot: int) -> bool:
    """Run the `legal` rule for one slot, given the earlier slots of the actions. No choice's mask may be empty."""
    buffers = vec.buffers
    if buffers.legal == 0:
        return True
    column = buffers.slots[slot].start
    width = buffers.slots[slot].width
    if not run_rule(vec, buffers.legal, start, stop, slot):
        return False
    if buffers.slots[slot].real_index < 0:
        for env in range(start, stop):
            mask = row_slice(buffers.masks, env, column, width)
            if not (mask[0] or mask[width - 1] or _any_legal(mask)):
                return record_fault(vec, Fault.EMPTY_MASK, env, slot)
    return True


@fastmath
def next_slot(buffers: EnvBuffers, start: int, stop: int, slot: int) -> int:
    """Return the slot to choose after this one, passing over the choices that all these envs skip."""
    first_used = len(buffers.slots)
    for env in range(start, stop):
        first_used = min(first_used, row_slice(buffers.skips, env, 1, 1)[0])
        if first_used <= slot + 1:
            break
    slot += 1
    while slot < first_used and buffers.slots[slot].real_index < 0:
        slot += 1
    return slot


@fastmath
def clear_actions(vec: VecBuffers, start: int, stop: int) -> None:
    """Zero the actions before they are chosen, so that no mask depends on what a row held before."""
    num_slots = vec.buffers.actions.shape[1]
    fill_bytes(flat_slice(vec.buffers.actions, start * num_slots, (stop - start) * num_slots), 0)


@fastmath
def squash_to_bounds(sample: float, low: float, high: float) -> float:
    """Turn an unbounded sample into a real action: by tanh if both bounds are finite, and otherwise by clipping."""
    if is_finite(high - low):
        sample = low + (high - low) * 0.5 * (math.tanh(sample) + 1.0)
    return min(max(sample, low), high)


@fastmath
def _sample_actions(vec: VecBuffers, start: int, stop: int) -> bool:
    """Choose legal options uniformly. A real number is uniform between finite bounds, and otherwise normal."""
    buffers = vec.buffers
    clear_actions(vec, start, stop)
    slot = 0
    while slot < len(buffers.slots):
        if not write_masks(vec, start, stop, slot):
            return False
        column = buffers.slots[slot].start
        width = buffers.slots[slot].width
        low = buffers.slots[slot].low
        high = buffers.slots[slot].high
        for env in range(start, stop):
            mask = row_slice(buffers.masks, env, column, width)
            rng = vec.agent_rngs[env]
            if buffers.slots[slot].real_index >= 0:
                if not mask[0]:
                    buffers.real_actions[env, slot] = squash_to_bounds(0.0, low, high)
                elif is_finite(high - low):
                    buffers.real_actions[env, slot] = uniform(rng, low, high)
                else:
                    buffers.real_actions[env, slot] = squash_to_bounds(normal(rng), low, high)
            elif not vec.has_masks:
                buffers.actions[env, slot] = below(rng, len(mask))
            elif is_skipped(buffers, env, slot):
                continue
            elif width == 2:  # without a branch: the coin decides, unless one of the two options is illegal
                buffers.actions[env, slot] = (below(rng, 2) | (not mask[0])) & mask[1]
            else:
                buffers.actions[env, slot] = _nth_legal(mask, below(rng, _count_legal(mask)))
        slot = next_slot(buffers, start, stop, slot)
    return True


@fastmath
def is_legal(buffers: EnvBuffers, env: int, slot: int) -> bool:
    """Return whether one slot of an env's action obeys its mask and its bounds. An unused real number always does."""
    mask = row_slice(buffers.masks, env, buffers.slots[slot].start, buffers.slots[slot].width)
    if buffers.slots[slot].real_index < 0:
        option = buffers.actions[env, slot]
        return bool(0 <= option < len(mask) and mask[option])
    low = np.float32(buffers.slots[slot].low)
    high = np.float32(buffers.slots[slot].high)
    value = buffers.real_actions[env, slot]
    return bool(not mask[0] or (low <= value <= high and is_finite(value)))


def mask_kernel(vec: VecBuffers, tile: int, worker: int) -> int:
    start, stop = tile_bounds(vec.num_envs, tile)
    return STATUS_OK if write_masks(vec, start, stop, vec.mask_slot) else STATUS_ERROR


def sample_kernel(vec: VecBuffers, tile: int, worker: int) -> int:
    start, stop = choice_bounds(vec, tile)
    return STATUS_OK if _sample_actions(vec, start, stop) else STATUS_ERROR


def random_play_kernel(vec: VecBuffers, tile: int, worker: int) -> int:
    """Play `num_random_steps` random steps in a tile, which stays in the cache meanwhile."""
    start, stop = tile_bounds(vec.num_envs, tile)
    for _ in range(vec.num_random_steps):
        if not (_sample_actions(vec, start, stop) and step_envs(vec, start, stop)):
            return STATUS_ERROR
    return STATUS_OK


def scripted_kernel(vec: VecBuffers, tile: int, worker: int) -> int:
    start, stop = tile_bounds(vec.num_envs, tile)
    clear_actions(vec, start, stop)
    return STATUS_OK if run_rule(vec, vec.buffers.scripted, start, stop, 0) else STATUS_ERROR


def check_actions_kernel(vec: VecBuffers, tile: int, worker: int) -> int:
    """Check actions that were not chosen under the masks, since rules trust their action to be legal."""
    start, stop = tile_bounds(vec.num_envs, tile)
    for slot in range(len(vec.buffers.slots)):
        if not write_masks(vec, start, stop, slot):
            return STATUS_ERROR
        for env in range(start, stop):
            if not is_legal(vec.buffers, env, slot):
                record_fault(vec, Fault.ILLEGAL_ACTION, env, slot)
                return STATUS_ERROR
    return STATUS_OK


KERNELS = (sample_kernel, random_play_kernel, scripted_kernel, check_actions_kernel)  # those that any play needs
