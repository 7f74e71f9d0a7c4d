"""Shows the board as text and as a picture. This is plain Python."""

from collections.abc import Sequence

from playmill import kit
from playmill.games.connect4.rules import COLUMNS, ROWS, STRIDE, State

SYMBOLS = "XO"
COLORS = ((255, 84, 104), (255, 196, 110))
FRAME = (44, 74, 160)
HOLE = (14, 18, 32)
WHITE = (240, 244, 255)


def seat_at(state: State, column: int, row: int) -> int | None:
    """Return the seat whose disc is in a cell, if any."""
    return next((seat for seat in range(2) if state.discs[seat] >> (STRIDE * column + row) & 1), None)


def describe(state: State, seat: int) -> str:
    lines = []
    for row in reversed(range(ROWS)):
        owners = (seat_at(state, column, row) for column in range(COLUMNS))
        lines.append(" ".join("." if owner is None else SYMBOLS[owner] for owner in owners))
    numbers = " ".join(str(column + 1) for column in range(COLUMNS))
    return "\n".join([*lines, f"{numbers}   You are {SYMBOLS[seat]}."])


def draw(canvas: kit.Canvas, moments: Sequence[kit.Moment]) -> None:
    """Draw the board, with a ring around the latest disc."""
    state, action, _ = moments[-1]
    canvas.rect((0.4, 0.4), (COLUMNS + 0.2, ROWS + 0.2), FRAME, rounding=0.3)
    for column in range(COLUMNS):
        for row in range(ROWS):
            owner = seat_at(state, column, row)
            centre = (column + 1, ROWS - row)
            canvas.circle(centre, 0.42, HOLE if owner is None else COLORS[owner])
            is_top_disc = owner is not None and seat_at(state, column, row + 1) is None
            if is_top_disc and action is not None and action.column == column:
                canvas.circle(centre, 0.42, WHITE, width=0.06)


DRAWING = kit.Drawing(draw, width=COLUMNS + 1, height=ROWS + 1, steps_per_second=2)
