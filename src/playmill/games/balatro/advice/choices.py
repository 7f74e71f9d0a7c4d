"""A move that the ranked or the menu layout lists, and the moves of the game that it stands for."""

from typing import Any, NamedTuple

from playmill.games.balatro import constants as c
from playmill.games.balatro.menu import rows
from playmill.games.balatro.menu.episode import leaves_shop
from playmill.games.balatro.menu.preview import deal_preview, preview_round, score_dealt, set_visible_card
from playmill.games.balatro.menu.state import NO_MOVE, MenuState, Option
from playmill.games.balatro.menu.tables import MenuTables
from playmill.games.balatro.ranked.state import NO_AIM
from playmill.games.balatro.rules.piles import reorder
from playmill.games.balatro.state import Run
from playmill.games.balatro.text.notation import first
from playmill.games.balatro.text.session import Move, places_in


class Choice(NamedTuple):
    """A listed move, and the action that takes it."""

    action: int
    option: Option
    order: int = 0
    """Of its cards, as `piles.reorder` takes it."""
    aim: int = NO_AIM
    """Of the draw that follows it."""


def ranked_choice(state: Any, action: int) -> Choice:
    move = state.moves[action]
    return Choice(action, move.option, move.order, move.aim)


def menu_choice(state: Any, action: int) -> Choice:
    aim = (action - rows.DIGS) % rows.AIMS if rows.DIGS <= action < rows.USES else NO_AIM
    return Choice(action, state.menu[action], aim=aim)


def choices_in(state: Any, is_ranked: bool) -> list[Choice]:
    """Return each different move that a state lists, by falling merit."""
    if is_ranked:
        return [ranked_choice(state, action) for action in range(state.move_count)]
    distinct = {}
    for action in reversed(range(rows.COUNT)):
        option = state.menu[action]
        if option.verb != NO_MOVE:
            distinct[option.verb, option.index, option.cards] = menu_choice(state, action)
    return sorted(distinct.values(), key=lambda choice: -choice.option.merit)


def ordered_places(cards: int, order: int) -> tuple[int, ...]:
    """Return the places of a bitmask of cards, in the order in which they are played."""
    places = places_in(cards)
    return tuple(places[order >> (3 * at) & 7] for at in range(len(places))) if order else places


def moves_of(run: Run, choice: Choice, serials: list[int]) -> list[Move]:
    """Return all the moves that a choice stands for. `serials` identify the jokers, in the next round's order."""
    option = choice.option
    moves = []
    if option.sale >= 0:
        moves.append(Move(c.SELL_JOKER, option.sale))
    if leaves_shop(option.verb):
        order = [joker.card.serial for joker in first(run.jokers, run.joker_count)]
        for place, serial in enumerate(serials):
            source = order.index(serial)
            if source != place:
                order.insert(place, order.pop(source))
                moves.append(Move(c.MOVE_JOKER, source, place))
        if run.phase == c.SHOP:
            moves.append(Move(c.NEXT_ROUND))
    return [*moves, Move(option.verb, option.index, option.use, ordered_places(option.cards, choice.order))]


def show_hand(state: MenuState, tables: MenuTables) -> None:
    """Prepare the state's preview for `score_in_order`, with the hand as the player sees it."""
    preview_round(state, tables)
    state.dream.blind = state.run.blind
    state.held = state.run.held
    for place in range(state.held):
        set_visible_card(state, place)


def score_in_order(state: MenuState, tables: MenuTables, cards: int, order: int) -> float:
    """Return the score of a play with every chance at its mean. Its hand type is then `state.dream.played.hand`."""
    deal_preview(state)
    reorder(state.dream, cards, order)
    if state.run.curse == c.TOOTH:  # it takes its money before Bull and Bootstraps count that
        state.dream.money -= cards.bit_count()
    return score_dealt(state, tables, cards)
