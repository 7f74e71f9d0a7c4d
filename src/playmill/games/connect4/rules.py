"""The rules of Connect Four. Players take turns to drop a disc into a column, and four in a line win.

A set of cells is an integer with a bit for each. The cell in `column` and `row`, counted from the bottom left, is bit
`STRIDE * column + row`. Each column has a spare bit on top, so that no line runs from one column into the next.
"""

from typing import Annotated

from playmill import kit

COLUMNS = 7
ROWS = 6
STRIDE = ROWS + 1
BOTTOM_ROW = sum(1 << STRIDE * column for column in range(COLUMNS))
FIRST_COLUMN = (1 << ROWS) - 1
BOARD = BOTTOM_ROW * FIRST_COLUMN

DIRECTIONS = (1, STRIDE, STRIDE - 1, STRIDE + 1)  # the shifts that go up, right, and along the two diagonals


class State(kit.Record):
    discs: Annotated[kit.Array[kit.i64], 2]  # the cells of each seat
    to_play: kit.i32


@kit.rule
def playable_cells(state: State) -> int:
    """Return the lowest free cell of each column. Adding 1 to a column's full cells carries into it."""
    return ((state.discs[0] | state.discs[1]) + BOTTOM_ROW) & BOARD


@kit.rule
def threats(state: State, seat: int) -> int:
    """Return the free cells in which a disc of this seat would complete a line of four."""
    discs = state.discs[seat]
    cells = 0
    for shift in DIRECTIONS:
        two_before = (discs << shift) & (discs << 2 * shift)
        two_after = (discs >> shift) & (discs >> 2 * shift)
        cells |= two_before & ((discs << 3 * shift) | (discs >> shift))
        cells |= two_after & ((discs >> 3 * shift) | (discs << shift))
    return cells & BOARD & ~(state.discs[0] | state.discs[1])


@kit.rule
def column_cells(column: int) -> int:
    return FIRST_COLUMN << STRIDE * column


@kit.rule
def reset(state: State, tables: kit.Tables) -> None:
    """Do nothing, as a state of zeros is an empty board with seat 0 to play."""


@kit.rule
def legal(state: State, tables: kit.Tables, seat: int, action: kit.Action, slot: int, mask: kit.Mask) -> None:
    playable = playable_cells(state)
    for column in range(COLUMNS):
        mask[column] = playable & column_cells(column) != 0


@kit.rule
def step(state: State, tables: kit.Tables, action: kit.Action, reward: kit.Channels) -> kit.Outcome:
    seat = state.to_play
    cell = playable_cells(state) & column_cells(action.column)
    wins = cell & threats(state, seat) != 0
    state.discs[seat] |= cell
    state.to_play = 1 - seat
    if wins:
        reward.score[seat] += 1
        reward.score[1 - seat] -= 1
    return kit.GAME_OVER if wins or playable_cells(state) == 0 else kit.ONGOING


@kit.rule
def scripted(state: State, tables: kit.Tables, seat: int, action: kit.Action) -> None:
    """Win if possible, else block, else play the most central column that does not let the opponent win."""
    playable = playable_cells(state)
    other_threats = threats(state, 1 - seat)
    safe = playable & ~(other_threats >> 1)
    for cells in (playable & threats(state, seat), playable & other_threats, safe, playable):
        for column in (3, 2, 4, 1, 5, 0, 6):
            if cells & column_cells(column):
                action.column = column
                return
