"""The records: a run with its menu and the player's workings, and the tables that those consult."""

from typing import Annotated, Any, Final

from numpy.typing import NDArray

from playmill import kit
from playmill.games.balatro.state import MAX_HELD, MAX_JOKERS, MAX_KEYS, Book, Card, Run
from playmill.games.balatro.terms import HAND_TYPES
from playmill.kit import Array, f32, f64, i8, i16, i32

_DRAWS = ("a flush", "another flush", "a straight", "groups", "the best hand")
_SECTIONS = {
    "play": ["play the best", "play the second", "play the third", "play the fourth", "play the best alone"],
    "dig": [f"play for {aim}" for aim in _DRAWS],
    "discard": [f"discard for {aim}" for aim in _DRAWS],
    "use": [f"use {number}" for number in range(1, 4)],
    "take": [f"take {number}" for number in range(1, 6)],
    "sell": [f"sell joker {number}" for number in range(1, 7)],
    "open": ["open pack 1", "open pack 2"],
    "rest": ["redeem", "sell a consumable", "reroll", "reroll the boss", "skip the blind", "go on"],
}
ROWS = tuple(name for section in _SECTIONS.values() for name in section)
PLAYS, DIGS, DISCARDS, USES, TAKES, SALES, PACKS, REDEEM, END = (
    *(ROWS.index(section[0]) for section in _SECTIONS.values()),
    len(ROWS),
)
"""Each section's first row. In those from `USES` to `PACKS`, the best come first."""
DROP, REROLL, REROLL_BOSS, SKIP, GO_ON = range(REDEEM + 1, END)
FOR_FLUSH, FOR_OTHER_FLUSH, FOR_STRAIGHT, FOR_GROUPS, FOR_BEST, AIMS = range(len(_DRAWS) + 1)

FIGURES: Final = 10
SHARE, CLEARS, SURPLUS, SIZE, CASH, GROWTH, ODDS, LATER_ODDS, AIM_SHARE, AIM_SURPLUS = range(FIGURES)  # with cards
GAIN, PRICE, INTEREST, INCOME, WORTH, LOSS, EDITION, COUNTER, STICKER, FIT = range(FIGURES)  # with items

NO_MOVE = -1


class Option(kit.Record):
    """A row of the menu. It is open if it has a verb."""

    merit: f64  # in the scripted player's eyes
    cards: int
    figures: Annotated[Array[f32], FIGURES]
    verb: i16
    index: i16
    use: i16
    key: i16
    sale: i16  # the place of a joker that is sold first, or -1


class Forecast(kit.Record):
    """Of the play that was last imagined."""

    score: f64
    unblocked: f64  # if the boss allowed it
    cash: f64
    growth: f64  # of the jokers' counters


class Desk(kit.Record):
    run: Run
    stage: i32  # of the curriculum
    last_ante: int
    menu: Annotated[Array[Option], END]
    draft: Option
    suggestion: int
    bought: Annotated[Array[i8], MAX_KEYS]  # 1 for each joker that the run has owned

    strength: f64  # the score to expect of a round; 0 until it is first worked out
    typical: f64  # and of a hand
    growth: f64  # of log strength, that the jokers' counters promise
    by_hand: Annotated[Array[f64], HAND_TYPES]  # of a hand that aims at each type
    plan: int  # the type that is the best to aim at
    suit: int  # and the best for a flush
    are_jokers_weighed: bool
    losses: Annotated[Array[f64], MAX_JOKERS]  # of log strength, without each

    # Nothing from here on outlasts the making of a menu.
    forecast: Forecast
    held: int
    cards: Annotated[Array[Card], MAX_HELD]  # the hand, as it is seen or imagined
    worths: Annotated[Array[f64], MAX_HELD]
    order: Annotated[Array[i8], MAX_HELD]  # places in the hand, by falling worth
    by_rank: Annotated[Array[int], 15]  # places in the hand, as bits
    by_suit: Annotated[Array[int], 4]
    rank_outs: Annotated[Array[i16], 15]  # unseen cards
    suit_outs: Annotated[Array[i16], 4]
    unseen: int
    keeps: Annotated[Array[int], AIMS]
    faces: Annotated[Array[i16], 4, 15]  # by suit and rank: a card of the deck, from 1
    counters: Annotated[Array[f64], MAX_JOKERS]
    estimates: Annotated[Array[f64], HAND_TYPES]
    best_suit: int
    dream: Run  # it is given only what a player sees, and the rules score imagined plays in it


class Lore(kit.Record):
    """What a seasoned player knows of a key. `lore.py` explains the fields."""

    worth: f64
    growth: f64
    income: f64
    seat: int
    aim: int
    pays: int


class Sample(kit.Record):
    """A typical hand. Its first `count` cards are played."""

    hand: int
    count: int
    size: int
    weight: f64
    ranks: Annotated[Array[i8], 8]
    suits: Annotated[Array[i8], 8]


class Guide(kit.Tables):
    book: Book
    lore: Array[Lore]
    samples: Array[Sample]
    reach: NDArray[Any]  # by hand type: how often a hand that aims at it gets there
    last_antes: NDArray[Any]  # by stage of the curriculum
    start_counts: NDArray[Any]  # the same: it draws from so many of the starts


@kit.rule
def draft(desk: Desk, verb: int, index: int, cards: int) -> Option:
    """A blank option in scratch space."""
    option = desk.draft
    option.verb, option.index, option.cards, option.use, option.key, option.sale = verb, index, cards, 0, 0, -1
    option.merit, option.figures[:] = 0.0, 0.0
    return option


@kit.rule
def offer(desk: Desk, row: int, end: int) -> None:
    """Put the draft among the rows up to `end`, in order of falling merit. The worst drops out."""
    menu, place = desk.menu, end
    while place > row and (menu[place - 1].verb == NO_MOVE or menu[place - 1].merit < desk.draft.merit):
        place -= 1
        if place + 1 < end and menu[place].verb != NO_MOVE:
            kit.copy(menu[place + 1], menu[place])
    if place < end:
        kit.copy(menu[place], desk.draft)
