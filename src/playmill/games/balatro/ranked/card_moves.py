"""The moves of a round. A play's or a discard's merit is its value by `chances.py`, plus the money and growth it earns.

The words are those of `menu/candidates.py` and `menu/draws.py`.
"""

from playmill import kit
from playmill.games.balatro import constants as c
from playmill.games.balatro.menu import rows
from playmill.games.balatro.menu.candidates import CANDIDATES, candidate_hand, padding_for, with_forced
from playmill.games.balatro.menu.card_options import log_score_ratio
from playmill.games.balatro.menu.draws import cards_to_throw, find_keeps, prospect
from playmill.games.balatro.menu.hand import read_hand, worst_of
from playmill.games.balatro.menu.options import clip, new_draft
from playmill.games.balatro.menu.preview import preview_discard, preview_round, preview_score
from playmill.games.balatro.menu.tables import MenuTables
from playmill.games.balatro.ranked import chances
from playmill.games.balatro.ranked import features as f
from playmill.games.balatro.ranked.card_order import improve_order, may_depend_on_order
from playmill.games.balatro.ranked.ranking import insert_move, new_move
from playmill.games.balatro.ranked.state import MAX_PLAYS, NO_AIM, Play, RankedMove, RankedState
from playmill.games.balatro.rules.cards import is_face
from playmill.games.balatro.rules.items import has_consumable_room
from playmill.games.balatro.rules.poker import cards_needed
from playmill.games.balatro.state import MAX_CHOSEN

_GROWTH_VALUE = 0.012  # of a round's usual growth of a joker
_TIE_BREAK = 0.001  # the merit of scoring all that is needed, which decides where the values are equal
_SEAL_DOLLARS = 3  # what the consumable from a Blue or a Purple Seal is worth
_ORDERED_SHARE = 0.3  # a play that scores less than this share of the best so far is left in its order


@kit.rule
def _note(state: RankedState, cards: int, aim: int) -> Play:
    """Return the next record of `state.plays`, filled in from the last preview of these cards."""
    play = state.plays[state.play_count]
    play.cards = cards
    play.aim = aim
    play.order = 0
    play.hand = state.dream.played.hand
    play.score = state.forecast.score
    play.cash = state.forecast.cash
    play.growth = state.forecast.growth
    return play


@kit.rule
def _add_play(state: RankedState, tables: MenuTables, cards: int, aim: int, best_score: float) -> int:
    """Preview a play, unless it has been already, and return its index in `state.plays`."""
    for index in range(state.play_count):
        if state.plays[index].cards == cards:
            return index
    preview_score(state, tables, cards)
    play = _note(state, cards, aim)
    if state.run.curse == c.TOOTH:
        play.cash -= kit.count_bits(cards)
    is_worth_ordering = _ORDERED_SHARE * best_score < play.score < chances.shortfall(state)
    if is_worth_ordering and may_depend_on_order(state, tables, cards):
        improve_order(state, tables, play)
    state.play_count = min(state.play_count + 1, MAX_PLAYS - 1)
    return state.play_count - 1


@kit.rule
def _add_variant(state: RankedState, tables: MenuTables, cards: int, padded: int, best_score: float) -> float:
    """Preview a play, keep it only if it somehow beats the play with the index `padded`, and return its score."""
    count = state.play_count
    variant = state.plays[_add_play(state, tables, cards, NO_AIM, best_score)]
    usual = state.plays[padded]
    if variant.score <= usual.score and variant.cash <= usual.cash and variant.growth <= usual.growth:
        state.play_count = count
    return variant.score


@kit.rule
def _add_variants(state: RankedState, tables: MenuTables, cards: int, holders: int, best_score: float) -> float:
    """Preview a poker hand with and without padding, and padded as the jokers like. Returns the best score."""
    padding = padding_for(state, cards, holders)
    padded = _add_play(state, tables, cards | padding, NO_AIM, best_score)
    score = max(state.plays[padded].score, _add_variant(state, tables, cards, padded, best_score))
    others = ((1 << state.held) - 1) & ~cards
    for place in range(state.dream.joker_count):
        heuristic = tables.heuristics[state.dream.jokers[place].key]
        room = heuristic.play_size - kit.count_bits(cards)
        if room > 0:
            extra = worst_of(state, padding, room)
            extra |= worst_of(state, others & ~padding, room - kit.count_bits(extra))
            score = max(score, _add_variant(state, tables, cards | extra, padded, best_score))
        if heuristic.sheds_red:
            red = others & ~(state.by_suit[c.SPADES] | state.by_suit[c.CLUBS])
            if kit.count_bits(cards | red) <= MAX_CHOSEN:
                score = max(score, _add_variant(state, tables, cards | red, padded, best_score))
    return score


@kit.rule
def _preview_plays(state: RankedState, tables: MenuTables, needed: int, holders: int) -> float:
    """Preview the candidate poker hands. Keep the best for FOR_BEST, and return what it scores without padding."""
    state.play_count = 0
    best = 0
    best_score = -1.0
    for number in range(CANDIDATES):
        candidate = candidate_hand(state, number, needed)
        if candidate:
            score = _add_variants(state, tables, with_forced(state, candidate), holders, best_score)
            if score > best_score:
                best = candidate
                best_score = score
    state.keeps[rows.FOR_BEST] = best
    return state.plays[_add_play(state, tables, with_forced(state, best), NO_AIM, best_score)].score


@kit.rule
def _find_draws(state: RankedState, tables: MenuTables, holders: int) -> None:
    """Preview the plays, and fill in `state.draws`."""
    needed = cards_needed(state.run)
    targets = find_keeps(state, needed)
    best_score = _preview_plays(state, tables, needed, holders)
    unit = chances.shortfall(state)
    for aim in range(rows.AIMS):
        draw = state.draws[aim]
        draw.thrown = cards_to_throw(state, aim, holders)
        if draw.thrown:
            target = targets[min(aim, rows.FOR_STRAIGHT)]
            hit, odds, later_odds, miss = prospect(state, tables, aim, target, draw.thrown, needed)
            draw.odds = odds
            draw.retry_odds = clip((later_odds - odds) / max(1 - odds, 1e-9), 0.0, 1.0)
            draw.hit = hit / unit
            draw.miss = miss / unit
            draw.sure = best_score / unit if state.keeps[rows.FOR_BEST] & ~state.keeps[aim] == 0 else 0.0
            if state.run.hands > 1:
                _add_play(state, tables, draw.thrown, aim, best_score)


@kit.rule
def _best_draw(state: RankedState, move: RankedMove, hands: int, discards: int, needed: float) -> float:
    """Return the value of drawing after a move, for the best aim whose cards it keeps, and note that aim."""
    cards = move.option.cards
    value = chances.new_hand_value(state, hands, discards, needed)
    if hands == 0 or (move.option.verb == c.PLAY_HAND and (state.run.curse == c.EYE or state.run.curse == c.MOUTH)):
        return value
    for aim in range(rows.AIMS):
        draw = state.draws[aim]
        if draw.thrown and not cards & state.keeps[aim]:
            odds = draw.odds * min(kit.count_bits(cards) / kit.count_bits(draw.thrown), 1.0)
            aim_value = chances.draw_value(state, draw, odds, hands, discards, needed)
            if aim_value > value or (aim_value == value and move.aim == NO_AIM):
                value = aim_value
                move.aim = aim
                move.odds = odds
    return value


@kit.rule
def _held_dollars(state: RankedState, cards: int) -> float:
    """Return what the Gold cards and Blue Seals are worth that stay in the hand when `cards` end the round."""
    dollars = 0.0
    for place in range(state.held):
        card = state.cards[place]
        if not cards >> place & 1 and not card.is_debuffed:
            dollars += 3 * (card.enhancement == c.GOLD) + _SEAL_DOLLARS * (card.seal == c.BLUE_SEAL)
    return dollars


@kit.rule
def _insert(state: RankedState, move: RankedMove, play: Play, value: float, needed: float, holders: int) -> None:
    """Write the merit and features that plays and discards share, and list the move. `needed` is after the move."""
    count = kit.count_bits(play.cards)
    features = move.features
    progress = 1 - needed
    if move.aim != NO_AIM:
        draw = state.draws[move.aim]
        features[f.ODDS] = move.odds
        features[f.AIM_SHARE] = min(draw.hit, 1.0)
        features[f.AIM_SURPLUS] = log_score_ratio(state, draw.hit * chances.shortfall(state))
        features[f.KEEPS_CLEAR] = draw.sure >= needed
        progress += min(draw.miss + move.odds * (draw.hit - draw.miss), 1.0)
    features[f.CHANCE] = value
    features[f.SIZE] = count / 5
    features[f.CASH] = clip(play.cash / 5, -3.0, 3.0)
    features[f.GROWTH] = clip(play.growth / 2, -3.0, 3.0)
    features[f.HOLDERS] = kit.count_bits(play.cards & holders) / 2
    earnings = chances.DOLLAR * 5 * features[f.CASH] + _GROWTH_VALUE * 2 * features[f.GROWTH]
    move.option.merit = value + min(value, 1.0) * earnings + _TIE_BREAK * (progress + count / 5)
    insert_move(state)


@kit.rule
def _list_play(state: RankedState, play: Play, holders: int) -> None:
    run = state.run
    move = new_move(state, new_draft(state, c.PLAY_HAND, 0, play.cards))
    move.order = play.order
    move.score = play.score
    move.hand = play.hand
    share = min(play.score / chances.shortfall(state), 1.0)
    hands, discards = chances.turns_left(state)
    if share == 1:
        value = chances.passing_value(state)
        play.cash += _held_dollars(state, play.cards)
    else:
        if run.curse == c.EYE or (run.curse == c.MOUTH and run.hands_used == 0):
            chances.fill_values(state, play.hand)
        value = _best_draw(state, move, hands - 1, discards, 1 - share)
    move.ids[f.SUBJECT] = f.HAND_TYPE_IDS + play.hand
    if play.aim != NO_AIM:
        move.ids[f.KIND] = f.PLAY_AIM_IDS + play.aim
    move.features[f.SHARE] = share
    move.features[f.CLEARS] = share == 1
    move.features[f.SURPLUS] = log_score_ratio(state, play.score)
    _insert(state, move, play, value, 1 - share, holders)


@kit.rule
def _discard_earnings(state: RankedState, tables: MenuTables, cards: int) -> Play:
    """Preview a discard in the spare record of `state.plays`, and return that."""
    preview_discard(state, tables, cards)
    play = _note(state, cards, NO_AIM)
    for place in range(state.held):
        card = state.cards[place]
        if cards >> place & 1 and card.seal == c.PURPLE_SEAL and not card.is_debuffed:
            play.cash += _SEAL_DOLLARS * has_consumable_room(state.run)
    return play


@kit.rule
def _profit(state: RankedState, tables: MenuTables, cards: int) -> float:
    play = _discard_earnings(state, tables, cards)
    return chances.DOLLAR * play.cash + _GROWTH_VALUE * play.growth


@kit.rule
def _profitable_discard(state: RankedState, tables: MenuTables) -> int:
    """Return the cards whose discard earns the most money and growth, or 0 if none earns any."""
    has_listener = state.dream.listeners[c.DISCARDED] | state.dream.listeners[c.DISCARDING] != 0
    earning = 0
    faces = 0
    for place in range(state.held):
        card = state.cards[place]
        faces |= is_face(state.dream, card) << place
        if (has_listener or card.seal == c.PURPLE_SEAL) and _profit(state, tables, 1 << place) > 0:
            earning |= 1 << place
    if not (earning or has_listener):
        return 0
    best = 0
    best_profit = 0.0
    for cards in (worst_of(state, earning, 1), earning, faces, state.keeps[rows.FOR_BEST]):
        chosen = with_forced(state, worst_of(state, cards, MAX_CHOSEN))
        profit = _profit(state, tables, chosen) if chosen else 0.0
        if profit > best_profit:
            best = chosen
            best_profit = profit
    return best


@kit.rule
def _list_discard(state: RankedState, tables: MenuTables, cards: int, aim: int, holders: int) -> None:
    for other in range(rows.AIMS if aim == NO_AIM else aim):
        if state.draws[other].thrown == cards:
            return
    play = _discard_earnings(state, tables, cards)
    move = new_move(state, new_draft(state, c.DISCARD_HAND, 0, cards))
    if aim != NO_AIM:
        move.ids[f.KIND] = f.DISCARD_AIM_IDS + aim
    hands, discards = chances.turns_left(state)
    value = _best_draw(state, move, hands, discards - 1, 1.0)
    if hands == 1:  # even a hopeless draw is better than a play that loses
        value += 2 * _TIE_BREAK
    _insert(state, move, play, value, 1.0, holders)


@kit.rule
def list_cards(state: RankedState, tables: MenuTables) -> None:
    """List the plays and discards."""
    preview_round(state, tables)
    holders = read_hand(state, tables)
    _find_draws(state, tables, holders)
    chances.fill_values(state, -1)
    if state.run.discards:
        for aim in range(rows.AIMS):
            if state.draws[aim].thrown:
                _list_discard(state, tables, state.draws[aim].thrown, aim, holders)
        profitable = _profitable_discard(state, tables)
        if profitable:
            _list_discard(state, tables, profitable, NO_AIM, holders)
    for index in range(state.play_count):
        _list_play(state, state.plays[index], holders)
