"""Building a row of the menu (an `Option`) in the scratch record `state.draft`, and inserting it into the menu."""

from playmill import kit
from playmill.games.balatro.menu.state import NO_MOVE, MenuState, Option


@kit.rule
def clip(value: float, low: float, high: float) -> float:
    return min(max(value, low), high)


@kit.rule
def new_draft(state: MenuState, verb: int, index: int, cards: int) -> Option:
    """Reset `state.draft` to a move with no merit or features, and return it."""
    option = state.draft
    option.verb = verb
    option.index = index
    option.cards = cards
    option.use = 0
    option.key = 0
    option.sale = -1
    option.merit = 0.0
    option.figures[:] = 0.0
    return option


@kit.rule
def insert_draft(state: MenuState, first: int, end: int) -> None:
    """Insert the draft into the rows from `first` up to `end`, which are sorted best first. The worst may drop out."""
    menu = state.menu
    row = end
    while row > first and (menu[row - 1].verb == NO_MOVE or menu[row - 1].merit < state.draft.merit):
        row -= 1
        if row + 1 < end and menu[row].verb != NO_MOVE:
            kit.copy(menu[row + 1], menu[row])
    if row < end:
        kit.copy(menu[row], state.draft)


@kit.rule
def place_draft(state: MenuState, row: int) -> None:
    """Put the draft in one row, unless that holds a better option."""
    insert_draft(state, row, row + 1)


@kit.rule
def is_draft_listed(state: MenuState, first: int, end: int) -> bool:
    """Return whether a row from `first` up to `end` already has the draft's verb and cards."""
    for row in range(first, end):
        if state.menu[row].verb == state.draft.verb and state.menu[row].cards == state.draft.cards:
            return True
    return False
