"""Compiled loops for actions that nobody vouches for, and for masks that cannot wait for earlier choices."""

import numpy as np
from numpy.typing import NDArray

from playmill.envs.action_kernels import bound, clear_actions, is_allowed, write_masks
from playmill.envs.step_kernels import Games, advance, tile_bounds
from playmill.jit.bundle import Bundle
from playmill.jit.compiler import fastmath
from playmill.jit.jobs import STATUS_ERROR, STATUS_OK
from playmill.jit.memory import fill_bytes, row_slice
from playmill.kit.game import ONGOING
from playmill.utils.array_types import BoolArray, Int64Array

MAX_BEGINNINGS = 4096  # of an action, that are tried for the mask of one slot

_REAL_SAMPLES = (0.0, -20.0, 20.0)  # squashed, these are a real number's middle and its two ends


class Guard(Bundle):
    games: Games
    proposed: NDArray[np.int32]  # laid out as `buffers.actions`
    held: BoolArray  # games that sit this step out
    illegal: BoolArray  # set beforehand for what is malformed, and then for what breaks a mask or a bound
    unions: BoolArray  # laid out as `buffers.masks`
    tried: Int64Array  # (games, slots): scratch for the option that is being followed
    visits: Int64Array  # (games, slots): scratch for how many beginnings have led here
    last_choice: int  # the last slot that is no real number
    dependent: bool  # whether a mask may depend on earlier slots


@fastmath
def _vet(guard: Guard, game: int) -> bool:
    """Move the proposal onto the board slot by slot, so that `legal` never sees an illegal beginning."""
    games, buffers = guard.games, guard.games.buffers
    clear_actions(games, game, game + 1)
    for slot in range(len(buffers.slots)):
        if not write_masks(games, game, game + 1, slot):
            return False
        buffers.actions[game, slot] = guard.proposed[game, slot]
        if not is_allowed(buffers, game, slot):
            guard.illegal[game] = True
            break
        if buffers.slots[slot].real_index >= 0 and not buffers.masks[game, buffers.slots[slot].start]:
            buffers.real_actions[game, slot] = bound(0.0, buffers.slots[slot].low, buffers.slots[slot].high)
    return True


def guarded_step_kernel(guard: Guard, tile: int, worker: int) -> int:
    games = guard.games
    first, last = tile_bounds(games.count, tile)
    start = first  # of the games since the last that stands still
    for game in range(first, last):
        if not (guard.held[game] or guard.illegal[game] or _vet(guard, game)):
            return STATUS_ERROR
        if guard.held[game] or guard.illegal[game]:
            games.rewards[game], games.buffers.outcomes[game] = 0.0, ONGOING
            if start < game and not advance(games, start, game):
                return STATUS_ERROR
            start = game + 1
    return STATUS_OK if start == last or advance(games, start, last) else STATUS_ERROR


@fastmath
def _follow_next(guard: Guard, game: int, slot: int) -> bool:
    """Put the slot's next legal value on the board, if there is one that is worth following."""
    buffers, option = guard.games.buffers, guard.tried[game, slot] + 1
    if option > 0 and not guard.dependent:
        return False
    mask = row_slice(buffers.masks, game, buffers.slots[slot].start, buffers.slots[slot].width)
    if buffers.slots[slot].real_index >= 0:
        if option >= (len(_REAL_SAMPLES) if mask[0] else 1):
            return False
        buffers.real_actions[game, slot] = bound(
            _REAL_SAMPLES[option], buffers.slots[slot].low, buffers.slots[slot].high
        )
    else:
        while option < len(mask) and not mask[option]:
            option += 1
        if option == len(mask):
            return False
        buffers.actions[game, slot] = option
    guard.tried[game, slot] = option
    return True


@fastmath
def _unite(guard: Guard, game: int) -> bool:
    """Walk all legal beginnings depth first. From the first slot that has too many, allow everything."""
    games, buffers, union = guard.games, guard.games.buffers, guard.unions[game]
    fill_bytes(union, 0)
    fill_bytes(guard.visits[game], 0)
    clear_actions(games, game, game + 1)
    depth, slot, arriving = guard.last_choice + 1, 0, True
    while slot >= 0:
        if arriving:
            guard.visits[game, slot] += 1
            if guard.visits[game, slot] > MAX_BEGINNINGS:
                depth = slot
            elif not write_masks(games, game, game + 1, slot):
                return False
            for column in range(buffers.slots[slot].start, buffers.slots[slot].start + buffers.slots[slot].width):
                union[column] |= buffers.masks[game, column]
            guard.tried[game, slot] = -1
        arriving = slot + 1 < depth and _follow_next(guard, game, slot)
        if not arriving:
            buffers.actions[game, slot] = 0
        slot += 1 if arriving else -1
    if depth < len(buffers.slots):
        for column in range(buffers.slots[depth].start, len(union)):
            union[column] = True
    return True


def union_kernel(guard: Guard, tile: int, worker: int) -> int:
    first, last = tile_bounds(guard.games.count, tile)
    for game in range(first, last):
        if not _unite(guard, game):
            return STATUS_ERROR
    return STATUS_OK
