"""Shows the table as text and as a picture. This is plain Python."""

from collections.abc import Sequence

from playmill import kit
from playmill.games.poker.rules import CALL, FOLD, RAISE, RANKS, State

FELT = (24, 84, 62)
WHITE = (240, 244, 255)
INK = (20, 24, 40)
AMBER = (255, 196, 110)


def moves_in(state: State, round_index: int) -> list[int]:
    return [state.moves[round_index, index] for index in range(state.num_moves[round_index])]


def betting(state: State, round_index: int) -> list[str]:
    """Return a round's moves so far, in a poker player's words. Seat 0 made the first."""
    moves = moves_in(state, round_index)
    words = []
    for index, move in enumerate(moves):
        faces_bet = RAISE in moves[:index]
        words.append(("fold", "call", "raise")[move] if faces_bet else "check" if move == CALL else "bet")
    return words


def describe(state: State, seat: int) -> str:
    """Return what one seat knows. It learns the other's card only at a showdown."""
    lines = [f"Your card is {RANKS[state.cards[seat]]}."]
    for round_index in range(state.round + 1):
        if round_index > 0:
            lines.append(f"The public card is {RANKS[state.cards[2]]}.")
        for index, word in enumerate(betting(state, round_index)):
            lines.append(f"  You {word}." if index % 2 == seat else f"  Your opponent {word}s.")
    moves = moves_in(state, state.round)
    if len(moves) > 1 and moves[-1] == CALL:
        lines.append(f"Your opponent's card is {RANKS[state.cards[1 - seat]]}.")
    elif FOLD not in moves:
        lines.append(f"You have put in {state.stakes[seat]}, and your opponent {state.stakes[1 - seat]}.")
    return "\n".join(lines)


def draw(canvas: kit.Canvas, moments: Sequence[kit.Moment]) -> None:
    """Draw the table for a spectator, who sees both cards."""
    state = moments[-1].state
    canvas.rect((0.3, 0.3), (11.4, 8.4), FELT, rounding=2)
    for seat, x in enumerate((2.5, 9.5)):
        _draw_card(canvas, x, state.cards[seat])
        canvas.text(f"player {seat + 1}: {state.stakes[seat]} in", (x, 4.8), 0.4, AMBER, align="centre")
    if state.round > 0:
        _draw_card(canvas, 6, state.cards[2])
    for round_index in range(state.round + 1):
        canvas.text(", ".join(betting(state, round_index)), (6, 6.2 + 0.8 * round_index), 0.5, WHITE, align="centre")


def _draw_card(canvas: kit.Canvas, x: float, rank: int) -> None:
    canvas.rect((x - 0.8, 1.9), (1.6, 2.2), WHITE, rounding=0.15)
    canvas.text(RANKS[rank], (x, 3), 1.2, INK, align="centre")


DRAWING = kit.Drawing(draw, width=12, height=9, steps_per_second=1)
