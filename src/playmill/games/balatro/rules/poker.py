"""Recognising poker hands, and picking a random hand type."""

from playmill import kit
from playmill.games.balatro import constants as c
from playmill.games.balatro.rules.cards import flush_suits, rank_of, sort_key
from playmill.games.balatro.rules.streams import pick
from playmill.games.balatro.state import Chosen, Run
from playmill.games.balatro.tables import RunTables

# The game walks its hand types in the order of a Lua hash table. This is the order in the Windows build.
PICK_ORDER = (
    c.FLUSH_HOUSE, c.FULL_HOUSE, c.FLUSH, c.PAIR, c.HIGH_CARD, c.STRAIGHT_FLUSH, c.STRAIGHT, c.TWO_PAIR,
    c.FLUSH_FIVE, c.FIVE_OF_A_KIND, c.THREE_OF_A_KIND, c.FOUR_OF_A_KIND,
)  # fmt: skip


_SUIT_SPREAD = 0x204081  # a product with this, masked by _LOW_BITS, moves bit n of four to bit 8n
_LOW_BITS = 0x1010101


@kit.rule
def straight_ranks(run: Run, ranks: int, needed: int) -> int:
    """Return the subset of the bitmask `ranks` that forms a straight of at least `needed` cards, or 0."""
    ranks |= (ranks >> c.ACE & 1) << 1  # an Ace also counts as rank 1
    max_step = 2 if run.perks[c.SHORTCUT] else 1
    straight = length = last = 0
    for rank in range(1, c.ACE + 1):
        if ranks >> rank & 1:
            if rank - last > max_step:
                if length >= needed:
                    break
                straight = length = 0
            straight |= 1 << (rank if rank > 1 else c.ACE)
            length += 1
            last = rank
    return straight if length >= needed else 0


@kit.rule
def _contained_hands(largest_group: int, has_two_groups: bool, is_straight: bool, is_flush: bool) -> int:
    """Return a bitmask of the hand types that some cards contain. A group is two or more cards of one rank."""
    # The menu classifies dozens of hands in each step, so this does without branches.
    is_full_house = has_two_groups and largest_group >= 3
    contains = 1 << c.HIGH_CARD
    contains |= (largest_group >= 2) << c.PAIR
    contains |= has_two_groups << c.TWO_PAIR
    contains |= (largest_group >= 3) << c.THREE_OF_A_KIND
    contains |= is_straight << c.STRAIGHT
    contains |= is_full_house << c.FULL_HOUSE
    contains |= (largest_group >= 4) << c.FOUR_OF_A_KIND
    contains |= (largest_group >= 5) << c.FIVE_OF_A_KIND
    if is_flush:
        contains |= 1 << c.FLUSH
        contains |= is_straight << c.STRAIGHT_FLUSH
        contains |= is_full_house << c.FLUSH_HOUSE
        contains |= (largest_group >= 5) << c.FLUSH_FIVE
    return contains


@kit.rule
def cards_needed(run: Run) -> int:
    """Return how many cards a flush or a straight needs."""
    return 4 if run.perks[c.FOUR_FINGERS] else 5


@kit.rule
def classify(run: Run, chosen: Chosen) -> None:
    """Set the best hand type of the chosen cards, the types that they contain, and which of them score."""
    needed = cards_needed(run)
    ranks = 0  # a bit for each rank
    rank_counts = 0  # 4 bits for each rank
    by_suit = 0  # 8 bits for each suit: a bitmask of its cards
    stones = highest = 0  # bitmasks of cards
    highest_key = 1 << 62
    for place in range(chosen.count):
        card = run.deck[chosen.cards[place]]
        if card.enhancement == c.STONE:
            stones |= 1 << place
            continue
        ranks |= 1 << card.rank
        rank_counts += 1 << (4 * card.rank)
        by_suit |= ((flush_suits(run, card) * _SUIT_SPREAD) & _LOW_BITS) << place
        key = (sort_key(card) << 16) | chosen.cards[place]
        if key < highest_key:
            highest = 1 << place
            highest_key = key

    flush = 0
    for suit in range(4):
        suited = (by_suit >> (8 * suit)) & 0xFF
        if not flush and kit.count_bits(suited) >= needed:
            flush = suited
    in_straight = straight_ranks(run, ranks, needed) if chosen.count >= needed else 0
    straight = grouped = 0
    largest_group = 1
    for place in range(chosen.count):
        rank = rank_of(run.deck[chosen.cards[place]])
        count = (rank_counts >> (4 * rank)) & 0xF
        straight |= (in_straight >> rank & 1) << place
        grouped |= (count > 1) << place
        largest_group = max(largest_group, count)

    chosen.contains = _contained_hands(largest_group, kit.count_bits(grouped) > largest_group, straight > 0, flush > 0)
    hand = kit.lowest_bit(chosen.contains)
    chosen.hand = hand
    if run.perks[c.SPLASH]:
        chosen.scoring = (1 << chosen.count) - 1
    elif hand == c.STRAIGHT_FLUSH or hand == c.FLUSH or hand == c.STRAIGHT:
        chosen.scoring = flush | straight | stones
    elif hand == c.HIGH_CARD:
        chosen.scoring = highest | stones
    else:
        chosen.scoring = grouped | stones


@kit.rule
def is_visible(run: Run, hand: int) -> bool:
    """Return whether a hand type is known. The three secret ones are not until they are played."""
    return hand > c.FIVE_OF_A_KIND or run.plays[hand] > 0


@kit.rule
def pick_hand_type(run: Run, tables: RunTables, stream: int, excluded: int) -> int:
    """Return a random known hand type other than `excluded`, which may be -1."""
    count = 0
    for hand in PICK_ORDER:
        if is_visible(run, hand) and hand != excluded:
            run.order[count] = hand
            count += 1
    return run.order[pick(run, tables, stream, count)]
