"""The records of the menu layout's state. As with `Run`, checkpoints store a hash of these fields.

A build's *strength* is the score that it can expect in a round: see `strength.py`.
"""

from typing import Annotated

from playmill import kit
from playmill.games.balatro.constants import ACE, HAND_TYPES
from playmill.games.balatro.menu import rows
from playmill.games.balatro.state import MAX_HELD, MAX_JOKERS, MAX_KEYS, Card, Run
from playmill.kit import Array, f32, f64, i8, i16, i32

NO_MOVE = -1  # the verb of an empty row
_RANK_SLOTS = ACE + 1  # for an array indexed by rank, in which 0 is a Stone card and 1 a low Ace


class Option(kit.Record):
    """A row of the menu."""

    merit: f64  # a heuristic value; the scripted agent takes the row with the highest merit
    cards: int  # a bitmask of the hand
    figures: Annotated[Array[f32], rows.FIGURES]  # the features that the agent observes: see `rows.py`
    verb: i16
    index: i16
    use: i16  # 1 if a bought consumable is used at once
    key: i16  # of the item that the move is about
    sale: i16  # the place of a joker that is sold first, or -1


class Forecast(kit.Record):
    """The result of previewing a play."""

    score: f64
    unblocked: f64  # the score if the boss allowed the hand
    cash: f64  # dollars earned
    growth: f64  # of the jokers' counters, in rounds of their usual growth


class MenuState(kit.Record):
    """A run, its menu, and the estimates from which the menu is made."""

    run: Run
    stage: i32  # of the curriculum
    last_ante: int  # beating this ante ends the episode
    menu: Annotated[Array[Option], rows.COUNT]
    draft: Option  # scratch
    suggestion: int  # the row with the highest merit
    bought: Annotated[Array[i8], MAX_KEYS]  # 1 for each joker that the run has owned

    strength: f64  # 0 until it is first estimated
    typical: f64  # the score to expect of one hand
    growth: f64  # the rise in log strength that the jokers' counters promise
    by_hand: Annotated[Array[f64], HAND_TYPES]  # the score to expect of a hand that draws for each type
    plan: int  # the best hand type to draw for
    suit: int  # the best suit for a flush
    are_jokers_weighed: bool  # `losses` is up to date
    losses: Annotated[Array[f64], MAX_JOKERS]  # the log strength that selling each joker would lose

    # The rest is scratch for making a menu.
    forecast: Forecast  # of the last preview
    held: int
    cards: Annotated[Array[Card], MAX_HELD]  # the hand to preview: the visible one, or a hypothetical one
    worths: Annotated[Array[f64], MAX_HELD]  # what each card scores if played alone
    order: Annotated[Array[i8], MAX_HELD]  # places in the hand, by falling worth
    by_rank: Annotated[Array[int], _RANK_SLOTS]  # bitmasks of the hand
    by_suit: Annotated[Array[int], 4]
    rank_outs: Annotated[Array[i16], _RANK_SLOTS]  # counts of unseen cards
    suit_outs: Annotated[Array[i16], 4]
    unseen: int
    keeps: Annotated[Array[int], rows.AIMS]  # for each aim of a draw, a bitmask of the cards to keep
    faces: Annotated[Array[i16], 4, _RANK_SLOTS]  # (suit, rank): 1 + the index of such a card in the deck, or 0
    counters: Annotated[Array[f64], MAX_JOKERS]  # saved during a preview
    estimates: Annotated[Array[f64], HAND_TYPES]  # `by_hand` for the preview's jokers
    best_suit: int  # `suit` for the preview's jokers
    dream: Run  # the preview: it is given only what the player sees, and the rules score plays in it
