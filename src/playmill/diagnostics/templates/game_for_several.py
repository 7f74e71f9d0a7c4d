"""Take turns to mark a cell, and get three in a row. Change anything here, and train again.

A game is a record of its state and a few functions, called rules. playmill compiles the rules with Numba, and plays
many copies of the game at once. A rule works with numbers, arrays and other rules. It changes its arguments in place,
and cannot make lists or new arrays.

Each player has a seat, which is a number from 0. The agent learns by playing against itself. After an edit,
`playmill check` looks for mistakes. With `--debug`, the rules run as plain Python, so that `breakpoint()` works.
"""

from typing import Annotated

from playmill import kit

PLAYERS = 2
SIZE = PLAYERS + 1  # the board has SIZE × SIZE cells
NEEDED = 3  # marks in a row

EMPTY = -1
SYMBOLS = "XOABCDEF"  # of each seat
DIRECTIONS = ((0, 1), (1, 0), (1, 1), (1, -1))  # rules can read tuples, but not lists or dicts


class State(kit.Record):
    """Everything that changes as one copy of the game is played. For dice or cards, add `rng: kit.Rng`."""

    board: Annotated[kit.Array[kit.i8], SIZE, SIZE]  # the seat that has marked each cell, or EMPTY
    num_marks: kit.i32
    to_play: kit.i32  # the seat that moves next. playmill reads this field.


@kit.rule
def reset(state: State, tables: kit.Tables) -> None:
    """Start a game. The state is all zeros, so seat 0 moves first."""
    state.board[:] = EMPTY


@kit.rule
def legal(state: State, tables: kit.Tables, seat: int, action: kit.Action, slot: int, mask: kit.Mask) -> None:
    """Allow only the empty cells. `action` and `slot` matter only if the action has several parts."""
    for cell in range(len(mask)):
        mask[cell] = state.board[cell // SIZE, cell % SIZE] == EMPTY


@kit.rule
def step(state: State, tables: kit.Tables, action: kit.Action, reward: kit.Channels) -> kit.Outcome:
    """Make the move of the seat to play, and pass the turn on. Whoever has earned the most at the end has won."""
    seat = state.to_play
    row = action.cell // SIZE
    column = action.cell % SIZE
    state.board[row, column] = seat
    state.num_marks += 1
    state.to_play = (seat + 1) % PLAYERS

    for down, right in DIRECTIONS:
        if 1 + count_marks(state, row, column, down, right) + count_marks(state, row, column, -down, -right) >= NEEDED:
            for other in range(PLAYERS):
                reward.score[other] += 1 if other == seat else -1 / (PLAYERS - 1)
            return kit.GAME_OVER
    return kit.GAME_OVER if state.num_marks == SIZE * SIZE else kit.ONGOING  # a full board is a draw


@kit.rule
def count_marks(state: State, row: int, column: int, down: int, right: int) -> int:
    """Count the marks that follow a cell's in one direction, and belong to the same seat."""
    seat = state.board[row, column]
    count = 0
    while 0 <= row + down < SIZE and 0 <= column + right < SIZE and state.board[row + down, column + right] == seat:
        row += down
        column += right
        count += 1
    return count


@kit.rule
def observe(state: State, tables: kit.Tables, seat: int, out: kit.Observation) -> None:
    """Write what one seat sees, with its own marks in channel 0. Leave out whatever is secret from that seat."""
    for row in range(SIZE):
        for column in range(SIZE):
            owner = state.board[row, column]
            if owner != EMPTY:
                out.marks[(owner - seat) % PLAYERS, row, column] = 1


def describe(state: State, seat: int) -> str:
    """Return the board as text, for `playmill play`. This is plain Python, and not a rule."""
    lines = []
    for row in range(SIZE):
        line = ""
        for column in range(SIZE):
            owner = state.board[row, column]
            line += f"{row * SIZE + column + 1 if owner == EMPTY else SYMBOLS[owner]:>3}"
        lines.append(line)
    return "\n".join([*lines, f"You are {SYMBOLS[seat]}."])


def my_game() -> kit.Game:
    """Take turns to mark a cell, and get three in a row."""
    return kit.Game(
        players=PLAYERS,
        state=State,
        # These names become the fields of `out` and of `action`.
        observation={"marks": kit.Grid(PLAYERS, SIZE, SIZE)},
        action={"cell": kit.Choice([str(cell + 1) for cell in range(SIZE * SIZE)])},
        reset=reset,
        legal=legal,
        step=step,
        observe=observe,
        describe=describe,
        max_steps=SIZE * SIZE,
        # Nothing is hidden, so training may use tree search. Remove this if a player has secrets, such as cards.
        perfect_information=True,
    )
