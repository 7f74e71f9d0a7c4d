"""The menu's rows in a round: the best hands to play, and the cards to throw away for each aim of a draw.

An aim is the poker hand that a draw tries to complete, such as `rows.FOR_FLUSH`. A draw hits if it completes its aim.
Sets of cards are bitmasks of the hand. `needed` is the number of cards that a flush or straight needs, and `holders`
are the cards that have an effect while they stay in the hand, such as Steel cards.
"""

import math

from playmill import kit
from playmill.games.balatro import constants as c
from playmill.games.balatro.menu import rows
from playmill.games.balatro.menu.hand import (
    best_flush_suits,
    best_group,
    best_of,
    best_straight,
    best_straight_draw,
    draw_probability,
    read_hand,
    straight_ending_at,
    straight_probability,
    worst_of,
)
from playmill.games.balatro.menu.options import clip, insert_draft, is_draft_listed, new_draft, place_draft
from playmill.games.balatro.menu.preview import (
    MAX_SCORE,
    preview_round,
    preview_score,
    set_plain_card,
    set_visible_card,
)
from playmill.games.balatro.menu.state import NO_MOVE, MenuState, Option
from playmill.games.balatro.menu.tables import MenuTables
from playmill.games.balatro.rules.poker import cards_needed
from playmill.games.balatro.rules.rounds import forced_cards
from playmill.games.balatro.state import ALL_PLACES, MAX_CHOSEN

# The poker hands that `_candidate` looks for, by number. Those below _STRAIGHT are a flush in each suit.
_STRAIGHT = 4
_FIVE, _FOUR, _THREE, _PAIR, _HIGH_CARD, _FULL_HOUSE, _TWO_PAIR, _SECOND_PAIR, _CANDIDATES = range(5, 14)

# Hypothetical draws, with a hexadecimal digit for each rank.
_FLUSH_RANKS = 0x3C69
_PAIR_OF_EIGHTS = 0x88
_PAIR_OF_NINES = 0x99

_DISCARD_PRICE = 0.12  # the cost of spending a discard that a later hand could use, as a share of a typical score
_CLEARING_MERIT = 10  # the base merit of a play that meets the goal; all other plays and discards get less


@kit.rule
def _goal_share(state: MenuState, score: float) -> float:
    """Return a score as a share of what the round still needs, up to 1."""
    return min(score / max(state.run.goal - state.run.score, 1.0), 1.0)


@kit.rule
def _log_score_ratio(state: MenuState, score: float) -> float:
    """Return the log of the ratio of a score to a typical hand's score, clipped and scaled to [-1.5, 1.5]."""
    return clip(math.log((score + 1) / state.typical), -3.0, 3.0) / 2


@kit.rule
def _with_forced(state: MenuState, cards: int) -> int:
    """Add the card that Cerulean Bell forces, dropping the worst of `cards` if there is no room."""
    forced = forced_cards(state.run)
    return forced | best_of(state, cards & ~forced, MAX_CHOSEN - kit.count_bits(forced))


@kit.rule
def _draft_play(state: MenuState, tables: MenuTables, cards: int) -> Option:
    """Draft a play of these cards, with its score as its merit."""
    option = new_draft(state, c.PLAY_HAND, 0, cards)
    score = preview_score(state, tables, cards)
    option.merit = score
    figures = option.figures
    figures[rows.SHARE] = _goal_share(state, score)
    figures[rows.CLEARS] = _goal_share(state, score) >= 1
    figures[rows.SURPLUS] = _log_score_ratio(state, score)
    figures[rows.SIZE] = kit.count_bits(cards) / 5
    figures[rows.CASH] = clip(state.forecast.cash / 5, -3.0, 3.0)
    figures[rows.GROWTH] = clip(state.forecast.growth / 2, -3.0, 3.0)
    return option


@kit.rule
def _candidate(state: MenuState, number: int, needed: int) -> int:
    """Return the best held cards that form one of the candidate poker hands, or 0 if there are none."""
    if number < _STRAIGHT:
        suited = state.by_suit[number]
        is_repeat = number >= 2 and suited == state.by_suit[number - 2]  # as with Smeared Joker
        return best_of(state, suited, MAX_CHOSEN) if kit.count_bits(suited) >= needed and not is_repeat else 0
    if number == _STRAIGHT:
        return best_straight(state, needed)
    if number <= _PAIR:
        return best_group(state, 2 + _PAIR - number, 0)
    if number == _HIGH_CARD:
        return best_of(state, ALL_PLACES, 1)
    first = best_group(state, 3 if number == _FULL_HOUSE else 2, 0)
    second = best_group(state, 2, first) if first else 0
    if not second:
        return 0
    return second if number == _SECOND_PAIR else first | second


@kit.rule
def _padding(state: MenuState, cards: int, holders: int) -> int:
    """Return worthless cards to play along with `cards`, so that more are drawn.

    The `holders`, and the cards kept for the hand type in `state.plan`, are left out unless The Psychic needs five.
    """
    if state.plan == c.STRAIGHT:
        wanted = holders | state.keeps[rows.FOR_STRAIGHT]
    elif state.plan == c.FLUSH:
        wanted = holders | state.keeps[rows.FOR_FLUSH]
    else:
        wanted = holders | state.keeps[rows.FOR_GROUPS]
    others = ((1 << state.held) - 1) & ~cards
    room = MAX_CHOSEN - kit.count_bits(cards)
    padding = worst_of(state, others & ~wanted, room)
    if state.run.curse == c.PSYCHIC:
        padding |= worst_of(state, others & wanted, room - kit.count_bits(padding))
    return padding


@kit.rule
def _offer_plays(state: MenuState, tables: MenuTables, needed: int, holders: int) -> int:
    """List the best poker hands, padded unless that lowers the score. Returns the best one's cards, unpadded."""
    best = 0
    best_score = -1.0
    for number in range(_CANDIDATES):
        candidate = _candidate(state, number, needed)
        if not candidate:
            continue
        cards = _with_forced(state, candidate)
        padding = _padding(state, cards, holders)
        unpadded_score = preview_score(state, tables, cards) if padding else -1.0
        if _draft_play(state, tables, cards | padding).merit < unpadded_score:
            _draft_play(state, tables, cards)
        if state.draft.merit > best_score:
            best = candidate
            best_score = state.draft.merit
        if not is_draft_listed(state, rows.PLAYS, rows.PLAY_ALONE):
            insert_draft(state, rows.PLAYS, rows.PLAY_ALONE)
    _draft_play(state, tables, _with_forced(state, best))
    if not is_draft_listed(state, rows.PLAYS, rows.PLAY_ALONE):
        place_draft(state, rows.PLAY_ALONE)
    return best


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
    """Return the four values of `_prospect` for a draw that hopes to match the rank of a kept card."""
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
def _prospect(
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


@kit.rule
def _list_draw(state: MenuState, section: int, aim: int, hit_score: float, odds: float, later_odds: float) -> None:
    """Add a draw's features to the draft, and put it in its aim's row unless an earlier aim throws the same cards."""
    figures = state.draft.figures
    figures[rows.ODDS] = odds
    figures[rows.LATER_ODDS] = later_odds
    figures[rows.AIM_SHARE] = _goal_share(state, hit_score)
    figures[rows.AIM_SURPLUS] = _log_score_ratio(state, hit_score)
    if not is_draft_listed(state, section, section + aim):
        place_draft(state, section + aim)


@kit.rule
def _offer_draw(state: MenuState, tables: MenuTables, aim: int, target: int, needed: int, holders: int) -> None:
    """List both ways to draw for an aim: discarding the other cards, and playing them. Merits are expected scores."""
    run = state.run
    kept = state.keeps[aim]
    others = ((1 << state.held) - 1) & ~kept
    thrown = worst_of(state, (others & ~holders) or others, MAX_CHOSEN)
    forced = forced_cards(run)
    thrown = forced | worst_of(state, thrown & ~forced, MAX_CHOSEN - kit.count_bits(forced))
    if not kept or not thrown or thrown & kept:
        return

    hit_score, odds, later_odds, miss_score = _prospect(state, tables, aim, target, thrown, needed)
    shortfall = run.goal - run.score
    useful_miss = min(miss_score, shortfall)
    gain = max(min(hit_score, shortfall) - useful_miss, 0.0)
    if run.discards:
        option = new_draft(state, c.DISCARD_HAND, 0, thrown)
        hands_to_come = min(run.hands, shortfall / state.typical) - 1
        price = _DISCARD_PRICE * state.typical * min(max(hands_to_come, 0.0) * 2 / run.discards, 2.0)
        retry_weight = 0.75 if run.discards > 1 else 0.0
        option.merit = useful_miss + gain * (odds + (later_odds - odds) * retry_weight) - price - 0.01
        would_clear = hit_score >= shortfall
        if run.hands == 1:  # nothing short of the goal counts
            option.merit += shortfall * (1 + later_odds) if would_clear else shortfall
        figures = option.figures
        figures[rows.SHARE] = _goal_share(state, miss_score)
        figures[rows.SURPLUS] = _log_score_ratio(state, miss_score + gain * odds)
        figures[rows.CLEARS] = odds if would_clear else 0.0
        figures[rows.SIZE] = kit.count_bits(thrown) / 5
        _list_draw(state, rows.DISCARDS, aim, hit_score, odds, later_odds)
    if run.hands > 1:
        option = _draft_play(state, tables, thrown)
        fresh_score = min(0.8 * state.by_hand[c.TWO_PAIR], shortfall)  # what a new hand would score anyway
        penalty = state.typical if run.discards else 0.0
        option.merit += useful_miss + gain * odds - fresh_score - penalty
        _list_draw(state, rows.DIGS, aim, hit_score, odds, later_odds)


@kit.rule
def _normalize_merits(state: MenuState) -> None:
    """Rescale the merits of plays and discards from scores to units of about one typical hand.

    Plays that meet the goal are instead ranked by the money and the joker growth that they earn.
    """
    run = state.run
    unit = max(state.typical, min(run.goal - run.score, MAX_SCORE) / 4)
    for row in range(rows.USES):
        option = state.menu[row]
        figures = option.figures
        if option.verb == c.PLAY_HAND and figures[rows.CLEARS]:
            option.merit = _CLEARING_MERIT + figures[rows.CASH] + figures[rows.GROWTH] + 0.01 * figures[rows.SURPLUS]
        elif option.verb != NO_MOVE:
            option.merit = min(option.merit / unit, _CLEARING_MERIT - 1.0)


@kit.rule
def offer_cards(state: MenuState, tables: MenuTables) -> None:
    """Fill the rows for plays and discards."""
    preview_round(state, tables)
    holders = read_hand(state, tables)
    needed = cards_needed(state.run)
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
    state.keeps[rows.FOR_BEST] = _offer_plays(state, tables, needed, holders)

    for aim in range(rows.AIMS):
        target = suits[aim] if aim <= rows.FOR_OTHER_FLUSH else top_rank
        _offer_draw(state, tables, aim, target, needed, holders)
    _normalize_merits(state)
