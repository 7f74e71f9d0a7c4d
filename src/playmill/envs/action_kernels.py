"""The compiled loops that choose actions in a tile of any game: masks, random play and a game's own player."""

import math

import numpy as np

from playmill.envs.step_kernels import Fault, Games, advance, fail, is_finite, run_rule, tile_bounds
from playmill.jit.compiler import routine
from playmill.jit.jobs import DONE, STOPPED
from playmill.jit.memory import fill_bytes, row_span, span
from playmill.kit.entry_points import TILE, Board, is_skipped
from playmill.kit.rng import below, normal, uniform
from playmill.utils.array_types import Flags

_STRIDE = 16  # options that a search of a mask skips at once


@routine
def chosen_bounds(games: Games, tile: int) -> tuple[int, int]:
    """Those of a tile's rows that actions are being chosen for. There may be none."""
    first = max(tile * TILE, games.first)
    return first, max(first, min(tile * TILE + TILE, games.last))


@routine
def _count_legal(mask: Flags) -> int:
    count = np.int32(0)
    for option in range(len(mask)):
        count = np.int32(count + mask[option])  # narrow, so that more fit in a vector
    return int(count)


@routine
def _any_legal(mask: Flags) -> bool:
    found = False
    for option in range(len(mask)):
        found |= mask[option]
    return found


@routine
def _nth_legal(mask: Flags, to_pass: int) -> int:
    option = 0
    for _ in range(len(mask) // _STRIDE):
        passed = _count_legal(span(mask, option, _STRIDE))
        if passed > to_pass:
            break
        option, to_pass = option + _STRIDE, to_pass - passed
    rest = span(mask, option, min(_STRIDE, len(mask) - option))
    for index in range(len(rest)):  # no early exit: its place could not be predicted
        to_pass -= rest[index]
        option += to_pass >= 0
    return option


@routine
def write_masks(games: Games, first: int, last: int, slot: int) -> bool:
    """Ask the game what is legal in one slot, given the earlier slots on the board."""
    board = games.board
    if board.legal == 0:
        return True
    start, width = board.slots[slot].start, board.slots[slot].width
    if not run_rule(games, board.legal, first, last, slot):
        return False
    if board.slots[slot].real_index < 0:
        for game in range(first, last):
            mask = row_span(board.masks, game, start, width)
            if not (mask[0] or mask[width - 1] or _any_legal(mask)):
                return fail(games, Fault.EMPTY_MASK, game, slot)
    return True


@routine
def next_slot(board: Board, first: int, last: int, slot: int) -> int:
    """After this one, past the choices that all these games skip."""
    wanted = len(board.slots)
    for game in range(first, last):
        wanted = min(wanted, row_span(board.skips, game, 1, 1)[0])
        if wanted <= slot + 1:
            break
    slot += 1
    while slot < wanted and board.slots[slot].real_index < 0:
        slot += 1
    return slot


@routine
def clear_actions(games: Games, first: int, last: int) -> None:
    """Slots not yet chosen read as zero, so that no mask depends on what a row held before."""
    slots = games.board.actions.shape[1]
    fill_bytes(span(games.board.actions, first * slots, (last - first) * slots), 0)


@routine
def bound(sample: float, low: float, high: float) -> float:
    """A real action from an unbounded sample: squashed by tanh if both bounds are finite."""
    if is_finite(high - low):
        sample = low + (high - low) * 0.5 * (math.tanh(sample) + 1.0)
    return min(max(sample, low), high)


@routine
def _choose_randomly(games: Games, first: int, last: int) -> bool:
    board = games.board
    clear_actions(games, first, last)
    slot = 0
    while slot < len(board.slots):
        if not write_masks(games, first, last, slot):
            return False
        start, width = board.slots[slot].start, board.slots[slot].width
        low, high = board.slots[slot].low, board.slots[slot].high
        for game in range(first, last):
            mask, rng = row_span(board.masks, game, start, width), games.players[game]
            if board.slots[slot].real_index >= 0:
                if not mask[0]:
                    board.reals[game, slot] = bound(0.0, low, high)
                elif is_finite(high - low):
                    board.reals[game, slot] = uniform(rng, low, high)
                else:
                    board.reals[game, slot] = bound(normal(rng), low, high)
            elif not games.masked:
                board.actions[game, slot] = below(rng, len(mask))
            elif is_skipped(board, game, slot):
                continue
            elif width == 2:
                board.actions[game, slot] = (below(rng, 2) | (not mask[0])) & mask[1]
            else:
                board.actions[game, slot] = _nth_legal(mask, below(rng, _count_legal(mask)))
        slot = next_slot(board, first, last, slot)
    return True


@routine
def is_allowed(board: Board, game: int, slot: int) -> bool:
    """Whether one slot of the action on the board obeys its mask and its bounds."""
    mask = row_span(board.masks, game, board.slots[slot].start, board.slots[slot].width)
    if board.slots[slot].real_index < 0:
        option = board.actions[game, slot]
        return bool(0 <= option < len(mask) and mask[option])
    low, high = np.float32(board.slots[slot].low), np.float32(board.slots[slot].high)
    return bool(not mask[0] or (low <= board.reals[game, slot] <= high and is_finite(board.reals[game, slot])))


def random_kernel(games: Games, tile: int, worker: int) -> int:
    first, last = chosen_bounds(games, tile)
    return DONE if _choose_randomly(games, first, last) else STOPPED


def random_play_kernel(games: Games, tile: int, worker: int) -> int:
    first, last = tile_bounds(games.count, tile)
    for _ in range(games.steps):
        if not (_choose_randomly(games, first, last) and advance(games, first, last)):
            return STOPPED
    return DONE


def scripted_kernel(games: Games, tile: int, worker: int) -> int:
    first, last = tile_bounds(games.count, tile)
    clear_actions(games, first, last)
    return DONE if run_rule(games, games.board.scripted, first, last, 0) else STOPPED


def vetting_kernel(games: Games, tile: int, worker: int) -> int:
    """Checks the actions of a game's own player, because rules trust their action to be legal."""
    first, last = tile_bounds(games.count, tile)
    board = games.board
    for slot in range(len(board.slots)):
        if not write_masks(games, first, last, slot):
            return STOPPED
        for game in range(first, last):
            if not is_allowed(board, game, slot):
                fail(games, Fault.ILLEGAL_ACTION, game, slot)
                return STOPPED
    return DONE


KERNELS = (random_kernel, random_play_kernel, scripted_kernel, vetting_kernel)
