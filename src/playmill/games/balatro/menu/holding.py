"""The hand as a player reads it: what each card is worth, which go together, and the odds of a draw."""

from playmill import kit
from playmill.games.balatro import terms as t
from playmill.games.balatro.menu.desk import Desk, Guide
from playmill.games.balatro.menu.imagining import imagine, see_card
from playmill.games.balatro.rules.cards import flush_suits, rank_of, shown_suits
from playmill.games.balatro.rules.effects import source_of
from playmill.games.balatro.state import Card
from playmill.kit import count_bits


@kit.rule
def _count_unseen(desk: Desk, card: Card) -> None:
    suits = shown_suits(desk.run, card, True)
    desk.rank_outs[rank_of(card)] += 1
    for suit in range(4):
        desk.suit_outs[suit] += suits >> suit & 1
    desk.unseen += 1


@kit.rule
def _is_worth_holding(desk: Desk, guide: Guide, card: Card) -> bool:
    dream, book = desk.dream, guide.book
    for place in range(dream.joker_count if dream.listeners[t.HELD] else 0):
        source = source_of(dream, book, place, t.HELD, card)
        if source >= 0 and book.effects[book.entries[dream.jokers[source].key].number, t.HELD].ranks:
            return True
    return card.enhancement == t.STEEL or card.enhancement == t.GOLD or card.seal == t.BLUE_SEAL


@kit.rule
def read_hand(desk: Desk, guide: Guide) -> int:
    """A card's worth is its score alone. Returns the cards that do their work by being held."""
    run, holders = desk.run, 0
    desk.held, desk.unseen, desk.by_rank[:], desk.by_suit[:], desk.rank_outs[:], desk.suit_outs[:] = (
        run.held,
        0,
        0,
        0,
        0,
        0,
    )
    for place in range(run.pile_size):
        _count_unseen(desk, run.deck[run.pile[place]])
    for place in range(run.held):
        see_card(desk, place)
        if run.deck[run.hand[place]].is_down:
            _count_unseen(desk, run.deck[run.hand[place]])
    for place in range(run.held):
        card, at = desk.cards[place], place
        desk.by_rank[rank_of(card)] |= 1 << place
        for suit in range(4):
            desk.by_suit[suit] |= (flush_suits(run, card) >> suit & 1) << place
        holders |= (not card.is_debuffed and _is_worth_holding(desk, guide, card)) << place
        imagine(desk, guide, 1 << place)
        desk.worths[place] = desk.forecast.unblocked
        while at and desk.worths[desk.order[at - 1]] < desk.worths[place]:
            desk.order[at], at = desk.order[at - 1], at - 1
        desk.order[at] = place
    desk.by_rank[1], desk.rank_outs[1] = desk.by_rank[t.ACE], desk.rank_outs[t.ACE]
    return holders


@kit.rule
def best_of(desk: Desk, cards: int, count: int) -> int:
    """Up to so many of these cards."""
    found = 0
    for at in range(desk.held):
        if count > 0 and cards >> desk.order[at] & 1:
            found, count = found | 1 << desk.order[at], count - 1
    return found


@kit.rule
def worst_of(desk: Desk, cards: int, count: int) -> int:
    return cards & ~best_of(desk, cards, count_bits(cards) - count)


@kit.rule
def best_group(desk: Desk, size: int, but: int) -> int:
    """The best cards of one rank, so many of them, or 0."""
    for at in range(desk.held):
        rank = rank_of(desk.cards[desk.order[at]])
        if rank and not desk.by_rank[rank] & but and count_bits(desk.by_rank[rank]) >= size:
            return best_of(desk, desk.by_rank[rank], size)
    return 0


@kit.rule
def best_straight(desk: Desk, needed: int) -> int:
    cards, last, step = 0, t.ACE + 3, 2 if desk.run.perks[t.SHORTCUT] else 1
    for rank in range(t.ACE, 0, -1):
        if desk.by_rank[rank] and count_bits(cards) < 5:
            if last - rank > step:
                if count_bits(cards) >= needed:
                    break
                cards = 0
            cards, last = cards | best_of(desk, desk.by_rank[rank], 1), rank
    return cards if count_bits(cards) >= needed else 0


@kit.rule
def odds_of(desk: Desk, outs: int, wanted: int, draws: int) -> float:
    """That at least `wanted` of the outs are among so many unseen cards."""
    blanks, draws = desk.unseen - outs, min(draws, desk.run.pile_size)
    if wanted <= draws - blanks or wanted <= 0:
        return 1.0
    draws, exactly, fewer = min(draws, blanks), 1.0, 0.0
    for drawn in range(draws):
        exactly *= (blanks - drawn) / (desk.unseen - drawn)
    for hits in range(wanted):
        fewer += exactly
        exactly *= max(outs - hits, 0) * max(draws - hits, 0) / ((hits + 1) * (blanks - draws + hits + 1))
    return max(1 - fewer, 0.0)
