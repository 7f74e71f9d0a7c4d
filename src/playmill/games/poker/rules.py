"""The rules of Kuhn poker (Kuhn, 1950) and Leduc poker (Southey and others, 2005).

Each player puts in one chip and gets one private card. In a round of betting, seat 0 moves first, and the round ends
when a bet is called or both have checked. Leduc then turns up a public card and has a second round. At the showdown, a
card that pairs the public one wins, and otherwise the higher card.
"""

from typing import Annotated

import numpy as np
from numpy.typing import NDArray

from playmill import kit

MOVES = ("fold", "call", "raise")  # a call with nothing to pay is a check, and the first raise is a bet
FOLD, CALL, RAISE = range(3)
RANKS = "JQK"
NUM_RANKS = 3
MAX_ROUNDS = 2
MAX_MOVES = 4  # in a round: check, bet, raise, call


class Variant(kit.Tables):
    """What differs between the two games."""

    copies: int  # of each rank in the deck
    max_raises: int  # in a round
    raise_sizes: NDArray[np.int64]  # for each round


class State(kit.Record):
    cards: Annotated[kit.Array[kit.i8], 3]  # the ranks of the two seats' cards, and of the public one
    stakes: Annotated[kit.Array[kit.i8], 2]  # what each seat has put into the pot
    moves: Annotated[kit.Array[kit.i8], MAX_ROUNDS, MAX_MOVES]
    num_moves: Annotated[kit.Array[kit.i8], MAX_ROUNDS]
    round: kit.i32
    raises: kit.i32  # in this round
    to_play: kit.i32
    rng: kit.Rng


@kit.rule
def reset(state: State, variant: Variant) -> None:
    """Put in the antes, and deal all three cards. The public one stays hidden until the second round."""
    state.stakes[:] = 1
    deck_size = NUM_RANKS * variant.copies
    dealt = 0  # a bit for each card of the deck
    for index in range(len(state.cards)):
        card = kit.below(state.rng, deck_size)
        while dealt >> card & 1:
            card = kit.below(state.rng, deck_size)
        dealt |= 1 << card
        state.cards[index] = card % NUM_RANKS


@kit.rule
def is_legal(state: State, variant: Variant, move: int) -> bool:
    if move == FOLD:
        return state.stakes[0] != state.stakes[1]
    return move == CALL or state.raises < variant.max_raises


@kit.rule
def legal(state: State, variant: Variant, seat: int, action: kit.Action, slot: int, mask: kit.Mask) -> None:
    for move in range(len(mask)):
        mask[move] = is_legal(state, variant, move)


@kit.rule
def step(state: State, variant: Variant, action: kit.Action, reward: kit.Channels) -> kit.Outcome:
    seat = state.to_play
    state.moves[state.round, state.num_moves[state.round]] = action.move
    state.num_moves[state.round] += 1
    state.to_play = 1 - seat
    if action.move == FOLD:
        _pay(state, reward, 1 - seat)
        return kit.GAME_OVER

    state.stakes[seat] = state.stakes[1 - seat]
    if action.move == RAISE:
        state.stakes[seat] += variant.raise_sizes[state.round]
        state.raises += 1
    if action.move == RAISE or state.num_moves[state.round] == 1:
        return kit.ONGOING

    if state.round + 1 < len(variant.raise_sizes):
        state.round += 1
        state.raises = 0
        state.to_play = 0
        return kit.ONGOING
    if _strength(state, 0) != _strength(state, 1):
        _pay(state, reward, 0 if _strength(state, 0) > _strength(state, 1) else 1)
    return kit.GAME_OVER


@kit.rule
def _strength(state: State, seat: int) -> int:
    has_pair = state.round > 0 and state.cards[seat] == state.cards[2]
    return NUM_RANKS if has_pair else state.cards[seat]


@kit.rule
def _pay(state: State, reward: kit.Channels, winner: int) -> None:
    reward.chips[winner] += state.stakes[1 - winner]
    reward.chips[1 - winner] -= state.stakes[1 - winner]


@kit.rule
def observe(state: State, variant: Variant, seat: int, out: kit.Observation) -> None:
    """Show all that this seat knows, so that a policy needs no memory. The other seat's card is left out."""
    out.seat[seat] = 1
    out.card[state.cards[seat]] = 1
    if state.round > 0:
        out.public_card[state.cards[2]] = 1
    for round_index in range(len(variant.raise_sizes)):
        for index in range(state.num_moves[round_index]):
            move = state.moves[round_index, index]
            out.moves[(round_index * MAX_MOVES + index) * len(MOVES) + move] = 1


@kit.rule
def scripted(state: State, variant: Variant, seat: int, action: kit.Action) -> None:
    """Never bluff: raise with a king or a pair, fold a jack to a bet, and call with the rest."""
    strength = _strength(state, seat)
    move = FOLD if strength == 0 else CALL if strength == 1 else RAISE
    action.move = move if is_legal(state, variant, move) else CALL
