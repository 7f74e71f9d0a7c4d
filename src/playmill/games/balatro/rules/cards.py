"""The rank, suits and debuff of a playing card, as enhancements, jokers and bosses change them."""

from playmill import kit
from playmill.games.balatro import constants as c
from playmill.games.balatro.state import Card, Run

_FACE_SUITS = (c.CLUBS, c.DIAMONDS, c.HEARTS, c.SPADES)
_FACE_RANKS = (2, 3, 4, 5, 6, 7, 8, 9, c.ACE, c.JACK, c.KING, c.QUEEN, 10)


@kit.rule
def set_face(card: Card, face: int) -> None:
    """Give a card the rank and suit of one of the 52, numbered in the game's order."""
    card.rank = _FACE_RANKS[face % 13]
    card.suit = card.first_suit = _FACE_SUITS[face // 13]


@kit.rule
def rank_of(card: Card) -> int:
    """Return the card's rank, or 0 for a Stone card."""
    return 0 if card.enhancement == c.STONE else card.rank


@kit.rule
def chips_of(rank: int) -> int:
    """Return the chips that a rank scores."""
    return 11 if rank == c.ACE else min(rank, 10)


@kit.rule
def shows_face(run: Run, card: Card) -> bool:
    """Return whether the card is a face card, ignoring a debuff."""
    return run.perks[c.ALL_FACES] > 0 or c.JACK <= rank_of(card) <= c.KING


@kit.rule
def is_face(run: Run, card: Card) -> bool:
    """Return whether jokers treat the card as a face card."""
    return not card.is_debuffed and shows_face(run, card)


@kit.rule
def shown_suits(run: Run, card: Card, may_be_wild: bool) -> int:
    """Return a bitmask of the card's suits, ignoring a debuff. A Wild card has all four if `may_be_wild`."""
    if card.enhancement == c.STONE:
        return 0
    if card.enhancement == c.WILD and may_be_wild:
        return 0b1111
    if run.perks[c.SMEARED]:
        return 0b101 << (card.suit % 2)  # suits of one colour are two apart
    return 1 << card.suit


@kit.rule
def flush_suits(run: Run, card: Card) -> int:
    """Return a bitmask of the suits whose flush the card can join. A debuffed Wild card has only its own."""
    return shown_suits(run, card, not card.is_debuffed)


@kit.rule
def has_suit(run: Run, card: Card, suit: int) -> bool:
    """Return whether jokers treat the card as having this suit."""
    return not card.is_debuffed and shown_suits(run, card, True) >> suit & 1 == 1


@kit.rule
def refresh_debuff(run: Run, card: Card) -> None:
    """Set whether the boss in force debuffs the card."""
    if run.curse >= c.DEBUFFS_SUIT:
        card.is_debuffed = shown_suits(run, card, True) >> (run.curse - c.DEBUFFS_SUIT) & 1 == 1
    elif run.curse == c.PLANT:
        card.is_debuffed = shows_face(run, card)
    else:
        card.is_debuffed = run.curse == c.LEAF or (run.curse == c.PILLAR and card.was_played)


@kit.rule
def enhance(run: Run, card: Card, enhancement: int) -> None:
    """Change a card's enhancement. That also frees it from The Pillar."""
    card.enhancement = enhancement
    card.was_played = False
    refresh_debuff(run, card)


@kit.rule
def sort_key(card: Card) -> int:
    """Return the key by which the hand is sorted: high ranks first, and Stone cards last. Serials break ties."""
    if card.enhancement != c.STONE:
        return ((c.ACE - card.rank) * 4 + card.suit) * 4 + card.first_suit
    # The game sorts Stone cards by the suit and rank that they hide.
    value = 10 * chips_of(card.rank) + max(card.rank - 10, 0) + 100 * card.suit
    return (1000 - value) * 4 + 3 - card.first_suit


@kit.rule
def count_enhanced(run: Run, enhancement: int) -> int:
    """Return how many cards of the deck have an enhancement."""
    count = 0
    for place in range(run.deck_size):
        count += run.deck[place].enhancement == enhancement
    return count
