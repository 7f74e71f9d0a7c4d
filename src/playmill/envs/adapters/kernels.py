"""Compiled loops that check another trainer's actions, and that compute a mask for the whole action at once.

Other trainers choose all slots together, although a slot's mask may depend on the earlier slots. So they get the
union of each slot's masks over all legal prefixes of the action.
"""

import numpy as np
from numpy.typing import NDArray

from playmill.envs.action_kernels import clear_actions, is_legal, squash_to_bounds, write_masks
from playmill.envs.step_kernels import VecBuffers, step_envs, tile_bounds
from playmill.jit.bundle import Bundle
from playmill.jit.compiler import fastmath
from playmill.jit.jobs import STATUS_ERROR, STATUS_OK
from playmill.jit.memory import fill_bytes, row_slice
from playmill.kit.game import ONGOING
from playmill.utils.array_types import BoolArray, Int64Array

MAX_PREFIXES = 4096  # the most prefixes that are tried for the mask of one slot

_REAL_SAMPLES = (0.0, -20.0, 20.0)  # once squashed, these are the middle and the two ends of a real number's range


class GuardBuffers(Bundle):
    vec: VecBuffers
    proposed: NDArray[np.int32]  # the trainer's actions, laid out as `VecEnv.actions`
    is_paused: BoolArray  # envs whose episode has ended, and that the trainer has yet to reset
    is_illegal: BoolArray  # set beforehand for a malformed action, and by the kernel if it breaks a mask or bound
    union_masks: BoolArray  # laid out as `VecEnv.masks`
    tried_options: Int64Array  # (envs, slots): scratch for the option that the search is following
    num_prefixes: Int64Array  # (envs, slots): scratch for how many prefixes have led to each slot
    last_choice: int  # the last slot that is not a real number, or -1
    masks_depend_on_action: bool


@fastmath
def _check_proposal(guard: GuardBuffers, env: int) -> bool:
    """Copy the proposed action slot by slot up to the first illegal one, so `legal` never sees an illegal prefix."""
    vec = guard.vec
    buffers = vec.buffers
    clear_actions(vec, env, env + 1)
    for slot in range(len(buffers.slots)):
        if not write_masks(vec, env, env + 1, slot):
            return False
        buffers.actions[env, slot] = guard.proposed[env, slot]
        if not is_legal(buffers, env, slot):
            guard.is_illegal[env] = True
            break
        layout = buffers.slots[slot]
        if layout.real_index >= 0 and not buffers.masks[env, layout.start]:  # an unused number may be anything
            buffers.real_actions[env, slot] = squash_to_bounds(0.0, layout.low, layout.high)
    return True


def guarded_step_kernel(guard: GuardBuffers, tile: int, worker: int) -> int:
    """Step the envs that are not paused and whose actions are legal. The others get no reward and do not change."""
    vec = guard.vec
    start, stop = tile_bounds(vec.num_envs, tile)
    run_start = start  # adjacent envs are stepped together
    for env in range(start, stop):
        if not (guard.is_paused[env] or guard.is_illegal[env] or _check_proposal(guard, env)):
            return STATUS_ERROR
        if guard.is_paused[env] or guard.is_illegal[env]:
            vec.rewards[env] = 0.0
            vec.buffers.outcomes[env] = ONGOING
            if run_start < env and not step_envs(vec, run_start, env):
                return STATUS_ERROR
            run_start = env + 1
    return STATUS_OK if run_start == stop or step_envs(vec, run_start, stop) else STATUS_ERROR


@fastmath
def _try_next_option(guard: GuardBuffers, env: int, slot: int) -> bool:
    """Write the slot's next legal value into the action. Return False if none is left that is worth trying."""
    buffers = guard.vec.buffers
    layout = buffers.slots[slot]
    option = guard.tried_options[env, slot] + 1
    if option > 0 and not guard.masks_depend_on_action:
        return False
    mask = row_slice(buffers.masks, env, layout.start, layout.width)
    if layout.real_index >= 0:
        if option >= (len(_REAL_SAMPLES) if mask[0] else 1):
            return False
        buffers.real_actions[env, slot] = squash_to_bounds(_REAL_SAMPLES[option], layout.low, layout.high)
    else:
        while option < len(mask) and not mask[option]:
            option += 1
        if option == len(mask):
            return False
        buffers.actions[env, slot] = option
    guard.tried_options[env, slot] = option
    return True


@fastmath
def _write_union_mask(guard: GuardBuffers, env: int) -> bool:
    """Fill an env's `union_masks` by a depth-first search of the action's legal prefixes.

    From the first slot that has more than `MAX_PREFIXES` prefixes on, every option is allowed.
    """
    vec = guard.vec
    buffers = vec.buffers
    union = guard.union_masks[env]
    fill_bytes(union, 0)
    fill_bytes(guard.num_prefixes[env], 0)
    clear_actions(vec, env, env + 1)

    max_depth = guard.last_choice + 1
    slot = 0
    is_descending = True
    while slot >= 0:
        if is_descending:
            guard.num_prefixes[env, slot] += 1
            if guard.num_prefixes[env, slot] > MAX_PREFIXES:
                max_depth = slot
            elif not write_masks(vec, env, env + 1, slot):
                return False
            layout = buffers.slots[slot]
            for column in range(layout.start, layout.start + layout.width):
                union[column] |= buffers.masks[env, column]
            guard.tried_options[env, slot] = -1
        is_descending = slot + 1 < max_depth and _try_next_option(guard, env, slot)
        if is_descending:
            slot += 1
        else:
            buffers.actions[env, slot] = 0
            slot -= 1

    if max_depth < len(buffers.slots):
        for column in range(buffers.slots[max_depth].start, len(union)):
            union[column] = True
    return True


def union_mask_kernel(guard: GuardBuffers, tile: int, worker: int) -> int:
    start, stop = tile_bounds(guard.vec.num_envs, tile)
    for env in range(start, stop):
        if not _write_union_mask(guard, env):
            return STATUS_ERROR
    return STATUS_OK
