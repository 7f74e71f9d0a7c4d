"""The exact probability that a draw completes a hand, given the cards that the player has not seen."""

import collections
import math
from typing import NamedTuple

from playmill.games.balatro import constants as c
from playmill.games.balatro.menu import rows
from playmill.games.balatro.rules.cards import flush_suits, rank_of, shown_suits
from playmill.games.balatro.rules.poker import cards_needed, straight_ranks
from playmill.games.balatro.state import MAX_CHOSEN, Card, Run
from playmill.games.balatro.text.notation import first, hand_of

_RANK_WORDS = {c.JACK: "Jack", c.QUEEN: "Queen", c.KING: "King", c.ACE: "Ace"}
# By the number of kept cards and of their ranks: the hand type that one more card of such a rank makes.
_WITH_ONE_MORE = {(2, 1): c.THREE_OF_A_KIND, (3, 1): c.FOUR_OF_A_KIND, (4, 1): c.FIVE_OF_A_KIND, (4, 2): c.FULL_HOUSE}


class DrawOdds(NamedTuple):
    """What a draw hopes for, such as "a Flush of Hearts", and the probability of getting it."""

    aim: str
    probability: float
    hand: int
    """The hand type that it would make."""


def _at_least(wanted: int, outs: int, unseen: int, draws: int) -> float:
    """Return the hypergeometric probability of drawing at least `wanted` of the `outs`."""
    ways = sum(math.comb(outs, hits) * math.comb(unseen - outs, draws - hits) for hits in range(wanted, draws + 1))
    return ways / math.comb(unseen, draws)


def _straight_probability(run: Run, staying: list[Card], unseen: list[Card], draws: int) -> float:
    """Return the probability that the cards that stay and the drawn ones hold a straight."""
    held_ranks = sum({1 << rank_of(card) for card in staying}) & ~1  # bit 0 would be a Stone card's
    counts = collections.Counter(0 if held_ranks >> rank_of(card) & 1 else rank_of(card) for card in unseen)
    ways = {(held_ranks, 0): 1}  # by the ranks that the hand has, and the cards drawn so far
    for rank, count in counts.items():
        extended: dict[tuple[int, int], int] = collections.defaultdict(int)
        for (ranks, drawn), before in ways.items():
            for taken in range(min(count, draws - drawn) + 1):
                gained = 1 << rank if rank and taken else 0
                extended[ranks | gained, drawn + taken] += before * math.comb(count, taken)
        ways = extended
    needed = cards_needed(run)
    hits = sum(each for (ranks, drawn), each in ways.items() if drawn == draws and straight_ranks(run, ranks, needed))
    return hits / math.comb(len(unseen), draws)


def draw_odds(run: Run, aim: int, kept: int, thrown: int) -> DrawOdds | None:
    """Return the odds of a draw after the bitmask `thrown` leaves the hand, or None if it has nothing to complete.

    `kept` are the cards that the draw builds on.
    """
    hand = hand_of(run)
    unseen = [run.deck[number] for number in first(run.pile, run.pile_size)] + [card for card in hand if card.is_down]
    staying = [card for place, card in enumerate(hand) if not (thrown >> place & 1 or card.is_down)]
    base = [card for place, card in enumerate(hand) if kept >> place & 1 and not card.is_down and rank_of(card)]
    room = run.hand_size - run.held + thrown.bit_count()
    draws = min(3 if run.curse == c.SERPENT else room, run.pile_size)
    if draws <= 0 or not base:
        return None
    if aim == rows.FOR_STRAIGHT:
        return DrawOdds("a Straight", _straight_probability(run, staying, unseen, draws), c.STRAIGHT)
    if aim < rows.FOR_STRAIGHT:
        suit = max(range(4), key=lambda each: sum(flush_suits(run, card) >> each & 1 for card in base))
        wanted = cards_needed(run) - sum(flush_suits(run, card) >> suit & 1 for card in staying)
        outs = sum(shown_suits(run, card, True) >> suit & 1 for card in unseen)
        return DrawOdds(
            f"a Flush of {c.SUIT_NAMES[suit]}", _at_least(max(wanted, 0), outs, len(unseen), draws), c.FLUSH
        )
    if len(base) >= MAX_CHOSEN:
        return None
    ranks = sorted({card.rank for card in base}, reverse=True)
    names = " or ".join(_RANK_WORDS.get(rank, str(rank)) for rank in ranks)
    outs = sum(rank_of(card) in ranks for card in unseen)
    return DrawOdds(
        f"another {names}", _at_least(1, outs, len(unseen), draws), _WITH_ONE_MORE.get((len(base), len(ranks)), c.PAIR)
    )
