"""The best order of the cards in a play. An order is written as `piles.reorder` takes it."""

from playmill import kit
from playmill.games.balatro import constants as c
from playmill.games.balatro.menu.preview import deal_preview, score_dealt
from playmill.games.balatro.menu.tables import MenuTables
from playmill.games.balatro.ranked.state import Play, RankedState
from playmill.games.balatro.rules.piles import reorder

_AS_HELD = 0o43210


@kit.rule
def may_depend_on_order(state: RankedState, tables: MenuTables, cards: int) -> bool:
    """Return whether a card or a joker multiplies while the cards score, or a joker favours the first of them."""
    for place in range(state.held):
        card = state.cards[place]
        if cards >> place & 1 and (card.enhancement == c.GLASS or card.edition == c.POLYCHROME):
            return True
    for place in range(state.dream.joker_count):
        if tables.heuristics[state.dream.jokers[place].key].minds_order:
            return True
    return False


@kit.rule
def _moved_to_end(order: int, card: int, count: int, is_to_front: bool) -> int:
    """Return an order of `count` cards after one of them has moved to the front or to the back."""
    others = 0
    for place in range(count - 1, -1, -1):
        digit = order >> (3 * place) & 7
        if digit != card:
            others = others << 3 | digit
    return others << 3 | card if is_to_front else others | card << (3 * (count - 1))


@kit.rule
def improve_order(state: RankedState, tables: MenuTables, play: Play) -> None:
    """Try each scoring card at the back and then at the front, and keep what raises the score of a previewed play."""
    count = kit.count_bits(play.cards)
    scoring = state.dream.played.scoring
    if kit.count_bits(scoring) < 2:
        return
    order = _AS_HELD & ((1 << 3 * count) - 1)
    for is_to_front in (False, True):
        for card in range(count):
            trial = _moved_to_end(order, card, count, is_to_front)
            if scoring >> card & 1 and trial != order:
                deal_preview(state)
                reorder(state.dream, play.cards, trial)
                score = score_dealt(state, tables, play.cards)
                if score > play.score:
                    order = trial
                    play.order = trial
                    play.score = score
