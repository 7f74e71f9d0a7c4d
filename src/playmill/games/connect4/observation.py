"""What a Connect Four player sees: the discs, and the free cells in which a disc would make three or four in a line.

The discs alone would do. But a perceptron would then have to learn each line of the board by itself, and a convolution,
which need not, costs several times as much.
"""

from playmill import kit
from playmill.games.connect4.rules import (
    BOARD,
    COLUMNS,
    DIRECTIONS,
    ROWS,
    STRIDE,
    State,
    column_cells,
    playable_cells,
    threats,
)

# The channels. Each pair is for the seat that observes, and then for its opponent.
FOURS, THREES, DISCS, PLAYABLE = 0, 2, 4, 6
NEAR_ROWS = 3

FIELDS = {
    "board": kit.Grid(PLAYABLE + 1, ROWS, COLUMNS),
    "next_cells": kit.Grid(DISCS, NEAR_ROWS, COLUMNS),  # the channels before DISCS, from each column's top upwards
}


@kit.rule
def observe(state: State, tables: kit.Tables, seat: int, out: kit.Observation) -> None:
    _mark(state, out, PLAYABLE, playable_cells(state))
    for side in range(2):
        owner = (seat + side) % 2
        _mark(state, out, FOURS + side, threats(state, owner))
        _mark(state, out, THREES + side, _threes(state, owner))
        _mark(state, out, DISCS + side, state.discs[owner])


@kit.rule
def _threes(state: State, seat: int) -> int:
    """Return the free cells of the lines of four in which this seat has two discs, and the other seat none."""
    discs = state.discs[seat]
    free = BOARD & ~(state.discs[0] | state.discs[1])
    cells = 0
    for shift in DIRECTIONS:
        for first in range(4):  # the places in the line of its two free cells
            for second in range(first + 1, 4):
                starts = BOARD
                for place in range(4):
                    starts &= (free if place in (first, second) else discs) >> place * shift
                cells |= (starts << first * shift) | (starts << second * shift)
    return cells


@kit.rule
def _mark(state: State, out: kit.Observation, channel: int, cells: int) -> None:
    while cells:
        bit = kit.lowest_bit(cells)
        cells &= cells - 1
        column = bit // STRIDE
        row = bit % STRIDE
        out.board[channel, row, column] = 1
        if channel < DISCS:
            height = kit.count_bits((state.discs[0] | state.discs[1]) & column_cells(column))
            if row - height < NEAR_ROWS:
                out.next_cells[channel, row - height, column] = 1
