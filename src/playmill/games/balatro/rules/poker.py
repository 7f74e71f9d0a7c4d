"""Which poker hand some cards form."""

from playmill import kit
from playmill.games.balatro import terms as t
from playmill.games.balatro.rules.cards import flush_suits, rank_of, sort_key
from playmill.games.balatro.rules.streams import pick
from playmill.games.balatro.state import Book, Chosen, Run
from playmill.kit import count_bits, lowest_bit

PICK_ORDER = (
    t.FLUSH_HOUSE, t.FULL_HOUSE, t.FLUSH, t.PAIR, t.HIGH_CARD, t.STRAIGHT_FLUSH, t.STRAIGHT, t.TWO_PAIR,
    t.FLUSH_FIVE, t.FIVE_OF_A_KIND, t.THREE_OF_A_KIND, t.FOUR_OF_A_KIND,
)  # fmt: skip


@kit.rule
def _chain(run: Run, ranks: int, needed: int) -> int:
    """Those of the ranks, as bits, that make a straight."""
    ranks |= (ranks >> t.ACE & 1) << 1
    chain, length, last, step = 0, 0, 0, 2 if run.perks[t.SHORTCUT] else 1
    for rank in range(1, t.ACE + 1):
        if ranks >> rank & 1:
            if rank - last > step:
                if length >= needed:
                    break
                chain, length = 0, 0
            chain, length, last = chain | 1 << (rank if rank > 1 else t.ACE), length + 1, rank
    return chain if length >= needed else 0


@kit.rule
def classify(run: Run, chosen: Chosen) -> None:
    needed = 4 if run.perks[t.FOUR_FINGERS] else 5
    counts, ranks, by_suit, stones, highest, least_key = 0, 0, 0, 0, 0, 1 << 62  # 4 bits a rank, and 8 a suit
    for place in range(chosen.count):
        card = run.deck[chosen.cards[place]]
        if card.enhancement == t.STONE:
            stones |= 1 << place
            continue
        counts, ranks, suits = counts + (1 << 4 * card.rank), ranks | 1 << card.rank, flush_suits(run, card)
        by_suit |= (suits * 0x204081 & 0x1010101) << place
        key = sort_key(card) << 16 | chosen.cards[place]
        if key < least_key:
            highest, least_key = 1 << place, key

    flush, chain = 0, _chain(run, ranks, needed) if chosen.count >= needed else 0
    for suit in range(4):
        if not flush and count_bits(by_suit >> 8 * suit & 255) >= needed:
            flush = by_suit >> 8 * suit & 255
    straight, grouped, most = 0, 0, 1
    for place in range(chosen.count):
        rank = rank_of(run.deck[chosen.cards[place]])
        straight |= (chain >> rank & 1) << place
        grouped, most = grouped | (counts >> 4 * rank & 15 > 1) << place, max(most, counts >> 4 * rank & 15)

    has_two_groups = count_bits(grouped) > most
    contains = 1 << t.HIGH_CARD | (most > 1) << t.PAIR | has_two_groups << t.TWO_PAIR | (most > 2) << t.THREE_OF_A_KIND
    contains |= (most > 3) << t.FOUR_OF_A_KIND | (most > 4) << t.FIVE_OF_A_KIND | (straight > 0) << t.STRAIGHT
    contains |= (has_two_groups and most > 2) << t.FULL_HOUSE
    if flush:
        contains |= 1 << t.FLUSH | (straight > 0) << t.STRAIGHT_FLUSH | (most > 4) << t.FLUSH_FIVE
        contains |= (has_two_groups and most > 2) << t.FLUSH_HOUSE
    hand = lowest_bit(contains)
    scoring = highest if hand == t.HIGH_CARD else grouped
    if hand == t.STRAIGHT_FLUSH or hand == t.FLUSH or hand == t.STRAIGHT:
        scoring = flush | straight
    chosen.hand, chosen.contains = hand, contains
    chosen.scoring = (1 << chosen.count) - 1 if run.perks[t.SPLASH] else scoring | stones


@kit.rule
def is_visible(run: Run, hand: int) -> bool:
    return hand > t.FIVE_OF_A_KIND or run.plays[hand] > 0


@kit.rule
def pick_hand_type(run: Run, book: Book, stream: int, but: int) -> int:
    count = 0
    for hand in PICK_ORDER:
        if is_visible(run, hand) and hand != but:
            run.order[count], count = hand, count + 1
    return run.order[pick(run, book, stream, count)]
