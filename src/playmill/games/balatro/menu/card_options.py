"""The menu's rows in a round: the best hands to play, and the cards to throw away for each aim of a draw.

The plays come from `candidates.py`, and the draws from `draws.py`, which explain the words.
"""

import math

from playmill import kit
from playmill.games.balatro import constants as c
from playmill.games.balatro.menu import rows
from playmill.games.balatro.menu.candidates import CANDIDATES, candidate_hand, padding_for, with_forced
from playmill.games.balatro.menu.draws import cards_to_throw, find_keeps, prospect
from playmill.games.balatro.menu.hand import read_hand
from playmill.games.balatro.menu.options import clip, insert_draft, is_draft_listed, new_draft, place_draft
from playmill.games.balatro.menu.preview import MAX_SCORE, preview_round, preview_score
from playmill.games.balatro.menu.state import NO_MOVE, MenuState, Option
from playmill.games.balatro.menu.tables import MenuTables
from playmill.games.balatro.rules.poker import cards_needed

_DISCARD_PRICE = 0.12  # the cost of spending a discard that a later hand could use, as a share of a typical score
_CLEARING_MERIT = 10  # the base merit of a play that meets the goal; all other plays and discards get less


@kit.rule
def goal_share(state: MenuState, score: float) -> float:
    """Return a score as a share of what the round still needs, up to 1."""
    return min(score / max(state.run.goal - state.run.score, 1.0), 1.0)


@kit.rule
def log_score_ratio(state: MenuState, score: float) -> float:
    """Return the log of the ratio of a score to a typical hand's score, clipped and scaled to [-1.5, 1.5]."""
    return clip(math.log((score + 1) / state.typical), -3.0, 3.0) / 2


@kit.rule
def _draft_play(state: MenuState, tables: MenuTables, cards: int) -> Option:
    """Draft a play of these cards, with its score as its merit."""
    option = new_draft(state, c.PLAY_HAND, 0, cards)
    score = preview_score(state, tables, cards)
    option.merit = score
    figures = option.figures
    figures[rows.SHARE] = goal_share(state, score)
    figures[rows.CLEARS] = goal_share(state, score) >= 1
    figures[rows.SURPLUS] = log_score_ratio(state, score)
    figures[rows.SIZE] = kit.count_bits(cards) / 5
    figures[rows.CASH] = clip(state.forecast.cash / 5, -3.0, 3.0)
    figures[rows.GROWTH] = clip(state.forecast.growth / 2, -3.0, 3.0)
    return option


@kit.rule
def _offer_plays(state: MenuState, tables: MenuTables, needed: int, holders: int) -> int:
    """List the best poker hands, padded unless that lowers the score. Returns the best one's cards, unpadded."""
    best = 0
    best_score = -1.0
    for number in range(CANDIDATES):
        candidate = candidate_hand(state, number, needed)
        if not candidate:
            continue
        cards = with_forced(state, candidate)
        padding = padding_for(state, cards, holders)
        unpadded_score = preview_score(state, tables, cards) if padding else -1.0
        if _draft_play(state, tables, cards | padding).merit < unpadded_score:
            _draft_play(state, tables, cards)
        if state.draft.merit > best_score:
            best = candidate
            best_score = state.draft.merit
        if not is_draft_listed(state, rows.PLAYS, rows.PLAY_ALONE):
            insert_draft(state, rows.PLAYS, rows.PLAY_ALONE)
    _draft_play(state, tables, with_forced(state, best))
    if not is_draft_listed(state, rows.PLAYS, rows.PLAY_ALONE):
        place_draft(state, rows.PLAY_ALONE)
    return best


@kit.rule
def _list_draw(state: MenuState, section: int, aim: int, hit_score: float, odds: float, later_odds: float) -> None:
    """Add a draw's features to the draft, and put it in its aim's row unless an earlier aim throws the same cards."""
    figures = state.draft.figures
    figures[rows.ODDS] = odds
    figures[rows.LATER_ODDS] = later_odds
    figures[rows.AIM_SHARE] = goal_share(state, hit_score)
    figures[rows.AIM_SURPLUS] = log_score_ratio(state, hit_score)
    if not is_draft_listed(state, section, section + aim):
        place_draft(state, section + aim)


@kit.rule
def _offer_draw(state: MenuState, tables: MenuTables, aim: int, target: int, needed: int, holders: int) -> None:
    """List both ways to draw for an aim: discarding the other cards, and playing them. Merits are expected scores."""
    run = state.run
    thrown = cards_to_throw(state, aim, holders)
    if not thrown:
        return

    hit_score, odds, later_odds, miss_score = prospect(state, tables, aim, target, thrown, needed)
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
        figures[rows.SHARE] = goal_share(state, miss_score)
        figures[rows.SURPLUS] = log_score_ratio(state, miss_score + gain * odds)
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
    targets = find_keeps(state, needed)
    state.keeps[rows.FOR_BEST] = _offer_plays(state, tables, needed, holders)
    for aim in range(rows.AIMS):
        _offer_draw(state, tables, aim, targets[min(aim, rows.FOR_STRAIGHT)], needed, holders)
    _normalize_merits(state)
