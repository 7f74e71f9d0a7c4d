"""Compiled loops for actions that nobody vouches for, and for masks that cannot wait for earlier choices."""

import numpy as np
from numpy.typing import NDArray

from playmill.envs.action_kernels import bound, clear_actions, is_allowed, write_masks
from playmill.envs.step_kernels import Games, advance, tile_bounds
from playmill.jit.bundle import Bundle
from playmill.jit.compiler import routine
from playmill.jit.jobs import DONE, STOPPED
from playmill.jit.memory import fill_bytes, row_span
from playmill.kit.game import ONGOING
from playmill.utils.array_types import Flags, Integers

MAX_BEGINNINGS = 4096  # of an action, that are tried for the mask of one slot

_REAL_SAMPLES = (0.0, -20.0, 20.0)  # squashed, these are a real number's middle and its two ends


class Guard(Bundle):
    games: Games
    proposed: NDArray[np.int32]  # laid out as `board.actions`
    held: Flags  # games that sit this step out
    illegal: Flags  # set beforehand for what is malformed, and then for what breaks a mask or a bound
    unions: Flags  # laid out as `board.masks`
    tried: Integers  # (games, slots): scratch for the option that is being followed
    visits: Integers  # (games, slots): scratch for how many beginnings have led here
    last_choice: int  # the last slot that is no real number
    dependent: bool  # whether a mask may depend on earlier slots


@routine
def _vet(guard: Guard, game: int) -> bool:
    """Move the proposal onto the board slot by slot, so that `legal` never sees an illegal beginning."""
    games, board = guard.games, guard.games.board
    clear_actions(games, game, game + 1)
    for slot in range(len(board.slots)):
        if not write_masks(games, game, game + 1, slot):
            return False
        board.actions[game, slot] = guard.proposed[game, slot]
        if not is_allowed(board, game, slot):
            guard.illegal[game] = True
            break
        if board.slots[slot].real_index >= 0 and not board.masks[game, board.slots[slot].start]:
            board.reals[game, slot] = bound(0.0, board.slots[slot].low, board.slots[slot].high)
    return True


def guarded_step_kernel(guard: Guard, tile: int, worker: int) -> int:
    games = guard.games
    first, last = tile_bounds(games.count, tile)
    start = first  # of the games since the last that stands still
    for game in range(first, last):
        if not (guard.held[game] or guard.illegal[game] or _vet(guard, game)):
            return STOPPED
        if guard.held[game] or guard.illegal[game]:
            games.rewards[game], games.board.endings[game] = 0.0, ONGOING
            if start < game and not advance(games, start, game):
                return STOPPED
            start = game + 1
    return DONE if start == last or advance(games, start, last) else STOPPED


@routine
def _follow_next(guard: Guard, game: int, slot: int) -> bool:
    """Put the slot's next legal value on the board, if there is one that is worth following."""
    board, option = guard.games.board, guard.tried[game, slot] + 1
    if option > 0 and not guard.dependent:
        return False
    mask = row_span(board.masks, game, board.slots[slot].start, board.slots[slot].width)
    if board.slots[slot].real_index >= 0:
        if option >= (len(_REAL_SAMPLES) if mask[0] else 1):
            return False
        board.reals[game, slot] = bound(_REAL_SAMPLES[option], board.slots[slot].low, board.slots[slot].high)
    else:
        while option < len(mask) and not mask[option]:
            option += 1
        if option == len(mask):
            return False
        board.actions[game, slot] = option
    guard.tried[game, slot] = option
    return True


@routine
def _unite(guard: Guard, game: int) -> bool:
    """Walk all legal beginnings depth first. From the first slot that has too many, allow everything."""
    games, board, union = guard.games, guard.games.board, guard.unions[game]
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
            for column in range(board.slots[slot].start, board.slots[slot].start + board.slots[slot].width):
                union[column] |= board.masks[game, column]
            guard.tried[game, slot] = -1
        arriving = slot + 1 < depth and _follow_next(guard, game, slot)
        if not arriving:
            board.actions[game, slot] = 0
        slot += 1 if arriving else -1
    if depth < len(board.slots):
        for column in range(board.slots[depth].start, len(union)):
            union[column] = True
    return True


def union_kernel(guard: Guard, tile: int, worker: int) -> int:
    first, last = tile_bounds(guard.games.count, tile)
    for game in range(first, last):
        if not _unite(guard, game):
            return STOPPED
    return DONE
