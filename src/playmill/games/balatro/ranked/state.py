"""The records of the ranked layout's state. As with `Run`, checkpoints store a hash of these fields."""

from typing import Annotated, Final

from playmill import kit
from playmill.games.balatro.constants import HAND_TYPES
from playmill.games.balatro.menu.rows import AIMS
from playmill.games.balatro.menu.state import MenuState, Option
from playmill.games.balatro.ranked.features import FEATURES, IDS, MAX_MOVES
from playmill.games.balatro.state import MAX_JOKERS
from playmill.kit import Array, f32, f64, i8, i16, i32

MAX_TURNS: Final = 7  # the model of a round counts no more hands than this, and no more discards
BINS: Final = 12  # the steps into which it divides the score that a round still needs
MAX_PLAYS: Final = 64
SHOWN_LOSSES: Final = 6
NO_AIM = -1
_TURN_SLOTS = MAX_TURNS + 1
_BIN_SLOTS = BINS + 1


class RankedMove(kit.Record):
    """A move of the list."""

    option: Option  # the move and its merit
    order: i32  # of the move's cards, as `piles.reorder` takes it
    aim: i16  # of the best draw that a play or a discard allows, or NO_AIM
    odds: f32  # of completing that aim
    score: f64  # of a play
    hand: i16  # the hand type of a play
    ids: Annotated[Array[i16], IDS]
    features: Annotated[Array[f32], FEATURES]


class Play(kit.Record):
    """A previewed play or discard."""

    cards: int
    score: f64
    cash: f64
    growth: f64
    order: i32
    hand: i16
    aim: i16  # the aim whose unwanted cards these are, or NO_AIM


class Draw(kit.Record):
    """A draw for an aim. Scores are shares of what the round still needs."""

    thrown: int  # 0 if there is no such draw
    odds: f64
    retry_odds: f64  # in each later draw, if the first misses
    hit: f64
    miss: f64  # the score to expect if it misses
    sure: f64  # the score of the kept cards alone, if they are the best hand


class Build(kit.Record):
    """What a build scores, and how often it makes each hand type."""

    scores: Annotated[Array[f64], HAND_TYPES]  # of a typical hand of each type
    dealt: Annotated[Array[f64], HAND_TYPES]  # the probability that a new hand holds the type
    drawn: Annotated[Array[f64], HAND_TYPES]  # the probability that a draw for the type completes it
    plan: int  # the best type to draw for
    chips: f64  # of a typical hand of that type
    mult: f64
    discards: int  # left when `scores` are scored
    last_hand: f64  # the factor on a score in the round's last hand
    no_discards: f64  # the factor on a score once the discards are spent
    repeated: f64  # the factor on a score whose type the round has seen


class RankedState(MenuState):
    """A run, its ranked moves, and the estimates from which they are made. The inherited menu is only scratch."""

    moves: Annotated[Array[RankedMove], MAX_MOVES]  # best first
    move_count: int
    build: Build  # the run's, under the boss if that is being played
    is_round_estimated: bool  # `build` is that of the present round

    # These change with the jokers, and are differences of log strength. `growth` is inherited.
    has_weights: bool  # they have been computed at least once
    perishing: f64  # from losing the perishable jokers
    boss_effect: f64  # from the ante's boss
    planet_gain: f64  # from a level of the planned hand type
    present_losses: Annotated[Array[f64], MAX_JOKERS]  # from selling each joker, leaving its future aside
    sorted_losses: Annotated[Array[f64], SHOWN_LOSSES]  # of the jokers that can be sold, the least first
    eternal_loss: f64  # the least of an eternal joker's

    # The rest is scratch for listing the moves.
    move: RankedMove
    trial: Build
    flush_ease: f64  # each ease is a factor on the odds of making such a hand, which is 1 in a standard deck
    straight_ease: f64
    group_ease: f64
    plays: Annotated[Array[Play], MAX_PLAYS]
    play_count: int
    draws: Annotated[Array[Draw], AIMS]
    shares: Annotated[Array[f64], HAND_TYPES]  # scores, in the unit of the table that is being filled
    by_share: Annotated[Array[i8], HAND_TYPES]  # hand types, by falling share
    totals: Annotated[Array[f64], _TURN_SLOTS, _TURN_SLOTS]  # (hands, discards): see `build.expected_total`
    totals_after_draw: Annotated[Array[f64], _TURN_SLOTS, _TURN_SLOTS]
    values: Annotated[Array[f32], _TURN_SLOTS, _TURN_SLOTS, _BIN_SLOTS]  # (hands, discards, bin): see `chances.py`
    values_after_draw: Annotated[Array[f32], _TURN_SLOTS, _TURN_SLOTS, _BIN_SLOTS]
