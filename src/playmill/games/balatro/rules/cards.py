"""What a playing card counts as."""

from playmill import kit
from playmill.games.balatro import terms as t
from playmill.games.balatro.state import Card, Run

_FACE_SUITS = (t.CLUBS, t.DIAMONDS, t.HEARTS, t.SPADES)
_FACE_RANKS = (2, 3, 4, 5, 6, 7, 8, 9, t.ACE, t.JACK, t.KING, t.QUEEN, 10)


@kit.rule
def set_face(card: Card, face: int) -> None:
    """To one of the 52, in the game's order."""
    card.rank, card.suit, card.first_suit = _FACE_RANKS[face % 13], _FACE_SUITS[face // 13], _FACE_SUITS[face // 13]


@kit.rule
def rank_of(card: Card) -> int:
    """0 for a Stone card."""
    return 0 if card.enhancement == t.STONE else card.rank


@kit.rule
def chips_of(rank: int) -> int:
    return 11 if rank == t.ACE else min(rank, 10)


@kit.rule
def shows_face(run: Run, card: Card) -> bool:
    """Debuffed or not."""
    return run.perks[t.ALL_FACES] > 0 or t.JACK <= rank_of(card) <= t.KING


@kit.rule
def is_face(run: Run, card: Card) -> bool:
    return not card.is_debuffed and shows_face(run, card)


@kit.rule
def shown_suits(run: Run, card: Card, may_be_wild: bool) -> int:
    """A bit for each. Suits of one colour are two apart."""
    if card.enhancement == t.STONE:
        return 0
    if card.enhancement == t.WILD and may_be_wild:
        return 0b1111
    return 0b101 << card.suit % 2 if run.perks[t.SMEARED] else 1 << card.suit


@kit.rule
def flush_suits(run: Run, card: Card) -> int:
    return shown_suits(run, card, not card.is_debuffed)


@kit.rule
def has_suit(run: Run, card: Card, suit: int) -> bool:
    """As jokers see it."""
    return not card.is_debuffed and shown_suits(run, card, True) >> suit & 1 == 1


@kit.rule
def refresh_debuff(run: Run, card: Card) -> None:
    if run.curse >= t.SUIT_CURSE:
        card.is_debuffed = shown_suits(run, card, True) >> (run.curse - t.SUIT_CURSE) & 1 == 1
    elif run.curse == t.PLANT:
        card.is_debuffed = shows_face(run, card)
    else:
        card.is_debuffed = run.curse == t.LEAF or (run.curse == t.PILLAR and card.was_played)


@kit.rule
def enhance(run: Run, card: Card, enhancement: int) -> None:
    card.enhancement, card.was_played = enhancement, False
    refresh_debuff(run, card)


@kit.rule
def sort_key(card: Card) -> int:
    """The hand is in rising order of this, and then of serial."""
    if card.enhancement != t.STONE:
        return ((t.ACE - card.rank) * 4 + card.suit) * 4 + card.first_suit
    value = 10 * chips_of(card.rank) + max(card.rank - 10, 0) + 100 * card.suit
    return (1000 - value) * 4 + 3 - card.first_suit


@kit.rule
def count_enhanced(run: Run, enhancement: int) -> int:
    count = 0
    for place in range(run.deck_size):
        count += run.deck[place].enhancement == enhancement
    return count
