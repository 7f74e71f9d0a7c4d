"""Drafting a move in the scratch record `state.move`, and inserting it into the list by its merit."""

from playmill import kit
from playmill.games.balatro.menu.state import Option
from playmill.games.balatro.ranked import features as f
from playmill.games.balatro.ranked.state import NO_AIM, RankedMove, RankedState


@kit.rule
def new_move(state: RankedState, option: Option) -> RankedMove:
    """Reset `state.move` to an option without features, and return it."""
    move = state.move
    kit.copy(move.option, option)
    move.order = 0
    move.aim = NO_AIM
    move.odds = 0.0
    move.score = 0.0
    move.hand = 0
    move.ids[:] = 0
    move.ids[f.KIND] = f.VERB_IDS + option.verb
    move.features[:] = 0.0
    return move


@kit.rule
def insert_move(state: RankedState) -> None:
    """Insert `state.move` into the list. If that is full, the move with the lowest merit drops out."""
    moves = state.moves
    row = state.move_count
    while row and moves[row - 1].option.merit < state.move.option.merit:
        row -= 1
        if row + 1 < f.MAX_MOVES:
            kit.copy(moves[row + 1], moves[row])
    if row < f.MAX_MOVES:
        kit.copy(moves[row], state.move)
        state.move_count = min(state.move_count + 1, f.MAX_MOVES)
