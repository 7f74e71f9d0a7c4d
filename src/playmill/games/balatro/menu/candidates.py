"""The poker hands in the held cards that are worth playing, and the cards to play along with them.

Sets of cards are bitmasks of the hand. `needed` is the number of cards that a flush or straight needs, and `holders`
are the cards that have an effect while they stay in the hand, such as Steel cards. Call `hand.read_hand` first.
"""

from playmill import kit
from playmill.games.balatro import constants as c
from playmill.games.balatro.menu import rows
from playmill.games.balatro.menu.hand import best_group, best_of, best_straight, worst_of
from playmill.games.balatro.menu.state import MenuState
from playmill.games.balatro.rules.rounds import forced_cards
from playmill.games.balatro.state import ALL_PLACES, MAX_CHOSEN

# The poker hands that `candidate_hand` looks for, by number. Those below _STRAIGHT are a flush in each suit.
_STRAIGHT = 4
_FIVE, _FOUR, _THREE, _PAIR, _HIGH_CARD, _FULL_HOUSE, _TWO_PAIR, _SECOND_PAIR, CANDIDATES = range(5, 14)


@kit.rule
def with_forced(state: MenuState, cards: int) -> int:
    """Add the card that Cerulean Bell forces, dropping the worst of `cards` if there is no room."""
    forced = forced_cards(state.run)
    return forced | best_of(state, cards & ~forced, MAX_CHOSEN - kit.count_bits(forced))


@kit.rule
def candidate_hand(state: MenuState, number: int, needed: int) -> int:
    """Return the best held cards that form one of the candidate poker hands, or 0 if there are none."""
    if number < _STRAIGHT:
        suited = state.by_suit[number]
        is_repeat = number >= 2 and suited == state.by_suit[number - 2]  # as with Smeared Joker
        return best_of(state, suited, MAX_CHOSEN) if kit.count_bits(suited) >= needed and not is_repeat else 0
    if number == _STRAIGHT:
        return best_straight(state, needed)
    if number <= _PAIR:
        return best_group(state, 2 + _PAIR - number, 0)
    if number == _HIGH_CARD:
        return best_of(state, ALL_PLACES, 1)
    first = best_group(state, 3 if number == _FULL_HOUSE else 2, 0)
    second = best_group(state, 2, first) if first else 0
    if not second:
        return 0
    return second if number == _SECOND_PAIR else first | second


@kit.rule
def padding_for(state: MenuState, cards: int, holders: int) -> int:
    """Return worthless cards to play along with `cards`, so that more are drawn.

    The `holders`, and the cards kept for the hand type in `state.plan`, are left out unless The Psychic needs five.
    """
    if state.plan == c.STRAIGHT:
        wanted = holders | state.keeps[rows.FOR_STRAIGHT]
    elif state.plan == c.FLUSH:
        wanted = holders | state.keeps[rows.FOR_FLUSH]
    else:
        wanted = holders | state.keeps[rows.FOR_GROUPS]
    others = ((1 << state.held) - 1) & ~cards
    room = MAX_CHOSEN - kit.count_bits(cards)
    padding = worst_of(state, others & ~wanted, room)
    if state.run.curse == c.PSYCHIC:
        padding |= worst_of(state, others & wanted, room - kit.count_bits(padding))
    return padding
