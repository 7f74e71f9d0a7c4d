"""The records of the menu's read-only tables. `heuristics.py` fills them in."""

from typing import Annotated, Any

from numpy.typing import NDArray

from playmill import kit
from playmill.games.balatro.tables import RunTables
from playmill.kit import Array, f64, i8

# Which cards a consumable is used on.
TARGET_BEST = 0  # the best that have no enhancement yet
TARGET_WORST = 1
TARGET_OFF_SUIT = 2  # the best that lack its suit
TARGET_PAIR = 3  # a poor card, to become a copy of a good one
TARGET_ANY = 4  # the best, enhanced or not

# What a consumable pays, if that is not fixed.
PAYS_DOUBLE = 1
PAYS_SELL_VALUES = 2

SAMPLE_SIZE = 8


class HeuristicRow(kit.Record):
    """What an experienced player knows about an item, beyond what it adds to a score today."""

    worth: f64  # the item's other benefits, as an equivalent rise in log strength
    growth: f64  # the usual change of a joker's counter in one round
    income: f64  # the dollars that a joker or voucher earns in each round, or that a consumable earns once
    position: int  # jokers are sorted by this from left to right
    targeting: int  # a TARGET_ constant
    pays: int  # a PAYS_ constant, or 0
    counter_number: int  # its index among the jokers that grow
    play_size: int  # the number of played cards that a joker rewards, or 0
    sheds_red: bool  # a joker rewards playing the red cards along
    minds_order: bool  # a joker's effect depends on the order of the played cards


class SampleHand(kit.Record):
    """A typical hand of `size` cards, of which the first `count` are played."""

    hand: int  # the hand type
    count: int
    size: int
    weight: f64  # among the samples of its type
    ranks: Annotated[Array[i8], SAMPLE_SIZE]
    suits: Annotated[Array[i8], SAMPLE_SIZE]


class MenuTables(kit.Tables):
    """The rules' tables, the heuristics and the curriculum."""

    rules: RunTables
    heuristics: Array[HeuristicRow]  # (key,)
    samples: Array[SampleHand]
    hit_rates: NDArray[Any]  # (hand type,): how often a player who draws for it makes it
    last_antes: NDArray[Any]  # (curriculum stage,): the ante to beat
    start_counts: NDArray[Any]  # (curriculum stage,): how many of the starts it samples from
