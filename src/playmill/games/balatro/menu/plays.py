"""The menu in a round: the best hands to play, and what to throw away for each kind of draw."""

import math

from playmill import kit
from playmill.games.balatro import terms as t
from playmill.games.balatro.menu import desk as d
from playmill.games.balatro.menu.desk import Desk, Guide, Option, draft, offer
from playmill.games.balatro.menu.holding import best_group, best_of, best_straight, odds_of, read_hand, worst_of
from playmill.games.balatro.menu.imagining import dream_of_round, imagine, see_card, suppose
from playmill.games.balatro.rules.rounds import forced_place
from playmill.games.balatro.state import MAX_CHOSEN
from playmill.kit import count_bits, lowest_bit

_ALONE = d.DIGS - 1  # the row of the best hand without other cards
_STRUCTURES = 13
_DISCARD_PRICE = 0.12  # in typical hands, where a later hand could use it


@kit.rule
def _share(desk: Desk, score: float) -> float:
    """Of what the round still needs."""
    return min(score / max(desk.run.goal - desk.run.score, 1.0), 1.0)


@kit.rule
def _surplus(desk: Desk, score: float) -> float:
    return min(max(math.log((score + 1) / desk.typical), -3.0), 3.0) / 2


@kit.rule
def _with_forced(desk: Desk, cards: int) -> int:
    forced = 1 << forced_place(desk.run) + 1 >> 1
    return forced | best_of(desk, cards & ~forced, MAX_CHOSEN - count_bits(forced))


@kit.rule
def _draft_play(desk: Desk, guide: Guide, cards: int) -> Option:
    option, score = draft(desk, t.PLAY_HAND, 0, cards), imagine(desk, guide, cards)
    figures, forecast = option.figures, desk.forecast
    figures[d.SHARE], figures[d.CLEARS] = _share(desk, score), _share(desk, score) >= 1
    figures[d.SURPLUS], figures[d.SIZE] = _surplus(desk, score), count_bits(cards) / 5
    figures[d.CASH], figures[d.GROWTH] = (
        min(max(forecast.cash / 5, -3.0), 3.0),
        min(max(forecast.growth / 2, -3.0), 3.0),
    )
    option.merit = score
    return option


@kit.rule
def _structure(desk: Desk, number: int, needed: int) -> int:
    """The cards of each poker hand that is held, or 0."""
    if number < 4:
        is_twin = number >= 2 and desk.by_suit[number] == desk.by_suit[number - 2]
        return best_of(desk, desk.by_suit[number], 5) if count_bits(desk.by_suit[number]) >= needed > 5 * is_twin else 0
    if number == 4:
        return best_straight(desk, needed)
    if number < 10:
        return best_group(desk, 10 - number, 0) if number < 9 else best_of(desk, -1, 1)
    first = best_group(desk, 3 if number == 10 else 2, 0)
    second = best_group(desk, 2, first) if first else 0
    return 0 if not second else second if number == 12 else first | second


@kit.rule
def _junk(desk: Desk, free: int, dear: int, count: int) -> int:
    """The worst of the free cards that are not dear. Only The Psychic makes it take more."""
    junk = worst_of(desk, free & ~dear, count)
    return junk | worst_of(desk, free & dear, count - count_bits(junk)) if desk.run.curse == t.PSYCHIC else junk


@kit.rule
def _offer_plays(desk: Desk, guide: Guide, needed: int, holders: int) -> int:
    """A hand takes worthless cards along, unless that lowers its score. Returns the best one's own cards."""
    everything, best, most = (1 << desk.held) - 1, 0, -1.0
    for number in range(_STRUCTURES):
        own = _structure(desk, number, needed)
        if own:
            cards, room = _with_forced(desk, own), MAX_CHOSEN - count_bits(_with_forced(desk, own))
            draw = desk.keeps[d.FOR_STRAIGHT if desk.plan == t.STRAIGHT else d.FOR_FLUSH]
            dear = holders | (draw if t.FLUSH <= desk.plan <= t.STRAIGHT else desk.keeps[d.FOR_GROUPS])
            padded = cards | _junk(desk, everything & ~cards, dear, room)
            bare = imagine(desk, guide, cards) if padded != cards else -1.0
            if _draft_play(desk, guide, padded).merit < bare:
                _draft_play(desk, guide, cards)
            if desk.draft.merit > most:
                best, most = own, desk.draft.merit
            if not _is_offered(desk, d.PLAYS, _ALONE):
                offer(desk, d.PLAYS, _ALONE)
    _draft_play(desk, guide, _with_forced(desk, best))
    if not _is_offered(desk, d.PLAYS, _ALONE):
        offer(desk, _ALONE, _ALONE + 1)
    return best


@kit.rule
def _is_offered(desk: Desk, first: int, end: int) -> bool:
    for row in range(first, end):
        if desk.menu[row].verb == desk.draft.verb and desk.menu[row].cards == desk.draft.cards:
            return True
    return False


@kit.rule
def _flush_suits(desk: Desk) -> tuple[int, int]:
    """The two that are nearest to a flush."""
    best, second, most, next_most = 0, 0, -1.0, -1.0
    for suit in range(4):
        merit = 0.1 * desk.suit_outs[suit] + 0.3 * (suit == desk.suit)
        for place in range(desk.held):
            merit += (desk.by_suit[suit] >> place & 1) * (0.5 if desk.cards[place].is_debuffed else 1.0)
        if merit > most:
            best, second, most, next_most = suit, best, merit, most
        elif merit > next_most:
            second, next_most = suit, merit
    return best, second


@kit.rule
def _window(desk: Desk, top: int, needed: int) -> tuple[int, int]:
    """Of the straight that ends in a rank: the cards held, and the ranks missing, as bits."""
    cards, missing = 0, 0
    for rank in range(top - needed + 1, top + 1):
        cards, missing = cards | desk.by_rank[rank] & -desk.by_rank[rank], missing | (desk.by_rank[rank] == 0) << rank
    return cards, missing


@kit.rule
def _straight_odds(desk: Desk, kept: int, needed: int, draws: int) -> float:
    """Over the straights that hold all of the kept cards."""
    none = 1.0
    for top in range(needed, t.ACE + 1):
        cards, missing = _window(desk, top, needed)
        if cards == kept and missing:
            first, rest = desk.rank_outs[lowest_bit(missing)], missing & missing - 1
            odds = odds_of(desk, first, 1, draws)
            none *= 1 - (odds * odds_of(desk, desk.rank_outs[lowest_bit(rest)], 1, draws - 1) if rest else odds)
    return 1 - none


@kit.rule
def _best_window(desk: Desk, needed: int) -> int:
    """The top rank of the likeliest straight that lacks one or two ranks, or 0."""
    best, most, last = 0, 0.0, 0
    for top in range(t.ACE, needed - 1, -1):
        cards, missing = _window(desk, top, needed)
        if 1 <= count_bits(missing) <= 2 and cards != last:
            odds, last = _straight_odds(desk, cards, needed, min(desk.held - count_bits(cards), 5)), cards
            if odds > most:
                best, most = top, odds
    return best


@kit.rule
def _score_with(desk: Desk, guide: Guide, kept: int, thrown: int, ranks: int, suit: int) -> float:
    """If the thrown cards were replaced by these. `ranks` has 4 bits for each, and a suit of -1 means mixed."""
    places = 0
    while ranks and thrown:
        place, thrown = lowest_bit(thrown), thrown & thrown - 1
        suppose(desk, place, ranks & 15 if ranks & 15 > 1 else t.ACE, suit if suit >= 0 else place % 4)
        places, ranks = places | 1 << place, ranks >> 4
    cards = places | best_of(desk, kept, MAX_CHOSEN - count_bits(places))
    padding = worst_of(desk, thrown, MAX_CHOSEN - count_bits(cards)) if desk.run.curse == t.PSYCHIC else 0
    score = imagine(desk, guide, cards | padding)
    while places:
        see_card(desk, lowest_bit(places))
        places &= places - 1
    return score


@kit.rule
def _prospect(
    desk: Desk, guide: Guide, aim: int, target: int, thrown: int, needed: int
) -> tuple[float, float, float, float]:
    """The score if a draw comes off, its odds in one try and in two, and the score otherwise.

    The `target` is a suit, or a straight's top rank.
    """
    kept, draws = desk.keeps[aim], 3 if desk.run.curse == t.SERPENT else count_bits(thrown)
    rest = 0.0 if desk.run.curse == t.MOUTH and desk.run.hands_used else 0.8 * desk.by_hand[t.PAIR]
    if aim <= d.FOR_OTHER_FLUSH:
        wanted, outs = needed - count_bits(kept), desk.suit_outs[target]
        score = _score_with(desk, guide, kept, thrown, 0x3C69 & (1 << 4 * wanted) - 1, target)
        return score, odds_of(desk, outs, wanted, draws), odds_of(desk, outs, wanted, 2 * draws - wanted // 2), rest
    if aim == d.FOR_STRAIGHT:
        missing = _window(desk, target, needed)[1]
        ranks = lowest_bit(missing) | (lowest_bit(missing & missing - 1) << 4 if missing & missing - 1 else 0)
        odds, later = _straight_odds(desk, kept, needed, draws), _straight_odds(desk, kept, needed, 2 * draws)
        return _score_with(desk, guide, kept, thrown, ranks, -1), odds, later, rest
    outs, rank, most, groups = 0, 0, 0, 0
    for each in range(2, t.ACE + 1):
        if desk.by_rank[each] & kept:
            outs, groups = outs + desk.rank_outs[each], groups + 1
            if count_bits(desk.by_rank[each] & kept) >= most:
                rank, most = each, count_bits(desk.by_rank[each] & kept)
    rest = _score_with(desk, guide, kept, thrown, 0, -1)
    if groups == 1 and most <= 3:  # most draws bring another pair
        paired = _score_with(desk, guide, kept, thrown, 0x88 if rank != 8 else 0x99, -1)
        rest += min(0.025 * draws * (draws + 1), 0.8) * max(paired - rest, 0.0)
    score = max(_score_with(desk, guide, kept, thrown, rank, -1), rest) if count_bits(kept) < 5 and rank else rest
    return score, odds_of(desk, outs, 1, draws), odds_of(desk, outs, 1, 2 * draws), rest


@kit.rule
def _offer_draw(desk: Desk, guide: Guide, aim: int, target: int, needed: int, holders: int) -> None:
    """By a discard, and by playing the same cards."""
    run, kept = desk.run, desk.keeps[aim]
    free, need = (1 << desk.held) - 1 & ~kept, run.goal - run.score
    thrown = worst_of(desk, free & ~holders or free, MAX_CHOSEN)
    forced = 1 << forced_place(run) + 1 >> 1
    thrown = forced | worst_of(desk, thrown & ~forced, MAX_CHOSEN - count_bits(forced))
    if not kept or not thrown or thrown & kept:
        return
    score, odds, later, rest = _prospect(desk, guide, aim, target, thrown, needed)
    gain = max(min(score, need) - min(rest, need), 0.0)
    for row in (d.DISCARDS, d.DIGS):
        if row == d.DISCARDS and run.discards:
            option, spare = draft(desk, t.DISCARD_HAND, 0, thrown), run.discards - 1
            hands_to_come = min(run.hands, need / desk.typical) - 1
            price = _DISCARD_PRICE * desk.typical * min(max(hands_to_come, 0.0) * 2 / run.discards, 2.0)
            option.merit = min(rest, need) + gain * (odds + (later - odds) * (0.75 if spare else 0.0)) - price - 0.01
            if run.hands == 1:  # nothing short of the goal counts
                option.merit += need * (1 + later * (score >= need))
            figures = option.figures
            figures[d.SHARE], figures[d.SURPLUS] = _share(desk, rest), _surplus(desk, rest + gain * odds)
            figures[d.CLEARS], figures[d.SIZE] = odds * (score >= need), count_bits(thrown) / 5
        elif row == d.DIGS and run.hands > 1:
            option = _draft_play(desk, guide, thrown)
            fresh = min(0.8 * desk.by_hand[t.TWO_PAIR], need)
            option.merit += min(rest, need) + gain * odds - fresh - desk.typical * (run.discards > 0)
        else:
            continue
        option.figures[d.ODDS], option.figures[d.LATER_ODDS] = odds, later
        option.figures[d.AIM_SHARE], option.figures[d.AIM_SURPLUS] = _share(desk, score), _surplus(desk, score)
        if not _is_offered(desk, row, row + aim):
            offer(desk, row + aim, row + aim + 1)


@kit.rule
def offer_cards(desk: Desk, guide: Guide) -> None:
    """Merits end up in typical hands."""
    dream_of_round(desk, guide)
    run, holders, needed = desk.run, read_hand(desk, guide), 4 if desk.run.perks[t.FOUR_FINGERS] else 5
    suits, top = _flush_suits(desk), _best_window(desk, needed)
    for aim in range(2):
        cards = desk.by_suit[suits[aim]]
        desk.keeps[aim] = cards if needed - 3 + aim <= count_bits(cards) < needed else 0
    desk.keeps[d.FOR_STRAIGHT] = _window(desk, top, needed)[0] if top else 0
    group = best_group(desk, 3, 0) or best_group(desk, 2, 0)
    second = best_group(desk, 2, group) if count_bits(group) == 2 else 0
    desk.keeps[d.FOR_GROUPS] = group | second or best_of(desk, -1, 1)
    desk.keeps[d.FOR_BEST] = _offer_plays(desk, guide, needed, holders)
    for aim in range(d.AIMS):
        _offer_draw(desk, guide, aim, suits[aim] if aim < 2 else top, needed, holders)
    for row in range(d.USES):
        option = desk.menu[row]
        if option.verb == t.PLAY_HAND and option.figures[d.CLEARS]:
            option.merit = 10 + option.figures[d.CASH] + option.figures[d.GROWTH] + 0.01 * option.figures[d.SURPLUS]
        elif option.verb != d.NO_MOVE:
            option.merit = min(option.merit / max(desk.typical, min(run.goal - run.score, 1e30) / 4), 9.0)
