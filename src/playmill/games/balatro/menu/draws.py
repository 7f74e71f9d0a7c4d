"""The draws that are worth trying: the cards that each keeps and throws away, its odds, and what it may score.

An aim is the poker hand that a draw tries to complete, such as `rows.FOR_FLUSH`. A draw hits if it completes its aim.
`needed` and `holders` are as in `candidates.py`.
"""

from playmill import kit
from playmill.games.balatro import constants as c
from playmill.games.balatro.menu import rows
from playmill.games.balatro.menu.hand import (
    best_flush_suits,
    best_group,
    best_of,
    best_straight_draw,
    draw_probability,
    straight_ending_at,
    straight_probability,
    worst_of,
)
from playmill.games.balatro.menu.preview import preview_score, set_plain_card, set_visible_card
from playmill.games.balatro.menu.state import MenuState
from playmill.games.balatro.menu.tables import MenuTables
from playmill.games.balatro.rules.rounds import forced_cards
from playmill.games.balatro.state import ALL_PLACES, MAX_CHOSEN

# Hypothetical draws, with a hexadecimal digit for each rank.
_FLUSH_RANKS = 0x3C69
_PAIR_OF_EIGHTS = 0x88
_PAIR_OF_NINES = 0x99


@kit.rule
def find_keeps(state: MenuState, needed: int) -> tuple[int, int, int]:
    """Fill in `state.keeps` for all aims but the best hand. Returns the two flushes' suits and the straight's top."""
    suits = best_flush_suits(state)
    top_rank = best_straight_draw(state, needed)
    for aim in (rows.FOR_FLUSH, rows.FOR_OTHER_FLUSH):
        suited = state.by_suit[suits[aim]]
        max_missing = 3 if aim == rows.FOR_FLUSH else 2
        state.keeps[aim] = suited if 0 < needed - kit.count_bits(suited) <= max_missing else 0
    state.keeps[rows.FOR_STRAIGHT] = straight_ending_at(state, top_rank, needed)[0] if top_rank else 0
    group = best_group(state, 3, 0) or best_group(state, 2, 0)
    second_pair = best_group(state, 2, group) if kit.count_bits(group) == 2 else 0
    state.keeps[rows.FOR_GROUPS] = (group | second_pair) or best_of(state, ALL_PLACES, 1)
    return suits[0], suits[1], top_rank


@kit.rule
def cards_to_throw(state: MenuState, aim: int, holders: int) -> int:
    """Return the cards to throw away in a draw for an aim, or 0 if there is no such draw."""
    kept = state.keeps[aim]
    others = ((1 << state.held) - 1) & ~kept
    thrown = worst_of(state, (others & ~holders) or others, MAX_CHOSEN)
    forced = forced_cards(state.run)
    thrown = forced | worst_of(state, thrown & ~forced, MAX_CHOSEN - kit.count_bits(forced))
    return thrown if kept and not thrown & kept else 0


@kit.rule
def _score_after_draw(state: MenuState, tables: MenuTables, kept: int, thrown: int, ranks: int, suit: int) -> float:
    """Return the score of the kept cards with new ones in place of the thrown ones.

    `ranks` has a hexadecimal digit for each new card. They all have `suit`, or mixed suits if that is -1.
    """
    drawn = 0
    while ranks and thrown:
        place = kit.lowest_bit(thrown)
        rank = ranks & 0xF
        set_plain_card(state, place, rank if rank > 1 else c.ACE, suit if suit >= 0 else place % 4)
        drawn |= 1 << place
        thrown &= thrown - 1
        ranks >>= 4
    cards = drawn | best_of(state, kept, MAX_CHOSEN - kit.count_bits(drawn))
    if state.run.curse == c.PSYCHIC:
        cards |= worst_of(state, thrown, MAX_CHOSEN - kit.count_bits(cards))
    score = preview_score(state, tables, cards)
    while drawn:  # put the real cards back
        set_visible_card(state, kit.lowest_bit(drawn))
        drawn &= drawn - 1
    return score


@kit.rule
def _group_prospect(
    state: MenuState, tables: MenuTables, kept: int, thrown: int, draws: int
) -> tuple[float, float, float, float]:
    """Return the four values of `prospect` for a draw that hopes to match the rank of a kept card."""
    outs = groups = 0
    best_rank = largest = 0
    for rank in range(2, c.ACE + 1):
        size = kit.count_bits(state.by_rank[rank] & kept)
        if size:
            outs += state.rank_outs[rank]
            groups += 1
            if size >= largest:
                best_rank = rank
                largest = size
    miss_score = _score_after_draw(state, tables, kept, thrown, 0, -1)
    if groups == 1 and largest <= 3:  # even a miss often brings a pair of another rank
        pair = _PAIR_OF_NINES if best_rank == 8 else _PAIR_OF_EIGHTS
        paired_score = _score_after_draw(state, tables, kept, thrown, pair, -1)
        miss_score += min(0.025 * draws * (draws + 1), 0.8) * max(paired_score - miss_score, 0.0)
    hit_score = miss_score
    if best_rank and kit.count_bits(kept) < MAX_CHOSEN:
        hit_score = max(_score_after_draw(state, tables, kept, thrown, best_rank, -1), miss_score)
    return hit_score, draw_probability(state, outs, 1, draws), draw_probability(state, outs, 1, 2 * draws), miss_score


@kit.rule
def prospect(
    state: MenuState, tables: MenuTables, aim: int, target: int, thrown: int, needed: int
) -> tuple[float, float, float, float]:
    """Return a draw's score if it hits, its probabilities of hitting in one try and in two, and its score on a miss.

    `target` is a flush's suit, or a straight's top rank.
    """
    kept = state.keeps[aim]
    draws = 3 if state.run.curse == c.SERPENT else kit.count_bits(thrown)
    if aim >= rows.FOR_GROUPS:
        return _group_prospect(state, tables, kept, thrown, draws)

    if aim == rows.FOR_STRAIGHT:
        missing = straight_ending_at(state, target, needed)[1]
        second_missing = missing & (missing - 1)
        ranks = kit.lowest_bit(missing)
        if second_missing:
            ranks |= kit.lowest_bit(second_missing) << 4
        hit_score = _score_after_draw(state, tables, kept, thrown, ranks, -1)
        odds = straight_probability(state, kept, needed, draws)
        later_odds = straight_probability(state, kept, needed, 2 * draws)
    else:
        wanted = needed - kit.count_bits(kept)
        hit_score = _score_after_draw(state, tables, kept, thrown, _FLUSH_RANKS & ((1 << 4 * wanted) - 1), target)
        odds = draw_probability(state, state.suit_outs[target], wanted, draws)
        later_odds = draw_probability(state, state.suit_outs[target], wanted, 2 * draws - wanted // 2)
    is_type_fixed = state.run.curse == c.MOUTH and state.run.hands_used > 0
    miss_score = 0.0 if is_type_fixed else 0.8 * state.by_hand[c.PAIR]
    return hit_score, odds, later_odds, miss_score
