"""A build's typical scores, and its strength: the score that it can expect in a round.

The model of a round is this. A new hand holds each hand type with the probability `dealt`. The player then plays the
best type in it, or draws for a type, with a discard or by playing worthless cards. A draw completes its type with the
probability `drawn`, and otherwise leaves a hand that is as good as a new one.
"""

import math

import numpy as np

from playmill import kit
from playmill.games.balatro import constants as c
from playmill.games.balatro.menu.preview import add_preview_joker, set_preview_jokers
from playmill.games.balatro.menu.strength import arrange, begin_estimate, first_sample, sample_score, score_samples
from playmill.games.balatro.menu.tables import MenuTables
from playmill.games.balatro.ranked.state import MAX_TURNS, Build, RankedState
from playmill.games.balatro.rules.cards import rank_of
from playmill.games.balatro.rules.passives import update_jokers

FIRST_TYPE = c.FOUR_OF_A_KIND  # the model leaves out the rarer hand types before this one
TYPES = c.HAND_TYPES - FIRST_TYPE

# The probabilities for 8 cards of a standard deck, by hand type. Those of a draw are rules of thumb.
_DEALT = np.array([0, 0, 0, 0, 0.0034, 0.06, 0.07, 0.095, 0.12, 0.42, 0.8, 1])
_DRAWN = np.array([0, 0, 0, 0, 0.03, 0.21, 0.43, 0.38, 0.25, 0.55, 0.9, 1])
_REPEAT_SHARE = 0.7  # how often a round's later hands are of a type that it has seen
_STANDARD_PAIR_ODDS = 3 / 51  # that two cards of a standard deck have one rank


@kit.rule
def begin_build(state: RankedState) -> None:
    """Prepare the preview for sample hands, and work out how easily the deck makes straights and groups."""
    run = state.run
    begin_estimate(state)
    counts = state.rank_outs
    counts[:] = 0
    for number in range(run.deck_size):
        counts[rank_of(run.deck[number])] += 1
    counts[1] = counts[c.ACE]
    size = max(run.deck_size, 2)
    pairs = 0
    for rank in range(2, c.ACE + 1):
        pairs += counts[rank] * (counts[rank] - 1)
    state.group_ease = (pairs / (size * (size - 1)) / _STANDARD_PAIR_ODDS) ** 2.5
    state.straight_ease = 0.0
    for lowest in range(1, 11):
        ways = 0.1
        for rank in range(lowest, lowest + 5):
            ways *= 13 * counts[rank] / size
        state.straight_ease += ways


@kit.rule
def _scaled(probability: float, ease: float) -> float:
    """Return a probability after its odds are multiplied by `ease`."""
    return probability * ease / (probability * ease + 1 - probability)


@kit.rule
def _write_rates(state: RankedState, build: Build, hand_size: int) -> None:
    """Write how often the preview's deck and jokers make each hand type."""
    perks = state.dream.perks
    size_ease = 2.0 ** min(hand_size - 8, 16)
    for hand in range(FIRST_TYPE, c.HIGH_CARD):
        ease = state.group_ease
        if hand == c.FLUSH:
            ease = state.flush_ease * (9 if perks[c.FOUR_FINGERS] else 1) * (30 if perks[c.SMEARED] else 1)
        elif hand == c.STRAIGHT:
            ease = state.straight_ease * (4.5 if perks[c.FOUR_FINGERS] else 1) * (5 if perks[c.SHORTCUT] else 1)
        ease *= size_ease
        build.dealt[hand] = _scaled(_DEALT[hand], ease)
        build.drawn[hand] = _scaled(_DRAWN[hand], math.sqrt(ease * math.sqrt(ease)))
    build.dealt[c.HIGH_CARD] = 1.0
    build.drawn[c.HIGH_CARD] = 1.0


@kit.rule
def _best_plan(build: Build) -> int:
    """Return the hand type with the best expected score after about one draw."""
    fallback = max(build.scores[c.HIGH_CARD], 0.9 * build.scores[c.PAIR])
    plan = c.HIGH_CARD
    best_score = build.scores[c.HIGH_CARD]
    for hand in range(c.PAIR, FIRST_TYPE - 1, -1):
        hit = build.dealt[hand] + (1 - build.dealt[hand]) * build.drawn[hand]
        score = hit * build.scores[hand] + (1 - hit) * fallback
        if score > best_score:
            plan = hand
            best_score = score
    return plan


@kit.rule
def _plan_score(state: RankedState, tables: MenuTables, plan: int, hands: int, discards: int, repeats: int) -> float:
    """Return the score, plus 1, of a sample of the planned hand type at some point of a round."""
    preview = state.dream
    preview.hands = hands
    preview.discards = discards
    preview.round_plays[plan] = repeats
    score = sample_score(state, tables, first_sample(tables, plan))
    preview.round_plays[plan] = 0
    return score + 1


@kit.rule
def _write_timing(state: RankedState, tables: MenuTables, build: Build) -> None:
    """Write how the score changes in the course of a round, as it does with Acrobat, Banner or Card Sharp."""
    plan = build.plan
    early = _plan_score(state, tables, plan, 2, build.discards, 0)
    build.chips = state.dream.turn.chips
    build.mult = state.dream.turn.mult
    build.last_hand = 1.0
    build.no_discards = 1.0
    build.repeated = 1.0
    if _plan_score(state, tables, plan, 0, 0, 1) != early:
        build.last_hand = _plan_score(state, tables, plan, 0, build.discards, 0) / early
        build.no_discards = _plan_score(state, tables, plan, 2, 0, 0) / early
        build.repeated = 1 + _REPEAT_SHARE * (_plan_score(state, tables, plan, 2, build.discards, 1) / early - 1)


@kit.rule
def timing_factor(build: Build, hands: int, discards: int, is_later: bool) -> float:
    """Return the factor on `build.scores` with so many hands and discards left. `is_later` means after a first play."""
    factor = build.last_hand if hands == 1 else 1.0
    if discards == 0:
        factor *= build.no_discards
    elif build.no_discards < 1:  # each discard counts, as with Banner
        factor *= build.no_discards + (1 - build.no_discards) * discards / max(build.discards, 1)
    return factor * build.repeated if is_later else factor


@kit.rule
def sort_shares(state: RankedState) -> None:
    """Put the model's hand types into `state.by_share`, by falling `state.shares`."""
    for count in range(TYPES):
        at = count
        while at and state.shares[state.by_share[at - 1]] < state.shares[FIRST_TYPE + count]:
            state.by_share[at] = state.by_share[at - 1]
            at -= 1
        state.by_share[at] = FIRST_TYPE + count


@kit.rule
def expected_total(state: RankedState, build: Build, all_hands: int, all_discards: int) -> float:
    """Return the total score to expect from a new hand, if every hand and discard is spent on raising it."""
    all_hands = min(max(all_hands, 1), MAX_TURNS)
    all_discards = min(max(all_discards, 0), MAX_TURNS)
    for hand in range(FIRST_TYPE, c.HAND_TYPES):
        state.shares[hand] = build.scores[hand]
    sort_shares(state)
    for hands in range(1, all_hands + 1):
        for discards in range(all_discards + 1):
            factor = timing_factor(build, hands, discards, hands < all_hands)
            later = state.totals[hands - 1, discards]
            drawing = factor * build.scores[c.HIGH_CARD] + state.totals_after_draw[hands - 1, discards]
            if discards:
                drawing = max(drawing, state.totals_after_draw[hands, discards - 1])
            total = 0.0
            lacking = 1.0  # the probability that the hand holds no better type
            for at in range(TYPES):
                hand = state.by_share[at]
                total += lacking * build.dealt[hand] * max(factor * build.scores[hand] + later, drawing)
                lacking *= 1 - build.dealt[hand]
            gain = 0.0
            for hand in range(FIRST_TYPE, c.HAND_TYPES):
                gain = max(gain, build.drawn[hand] * (factor * build.scores[hand] + later - total))
            state.totals[hands, discards] = total
            state.totals_after_draw[hands, discards] = total + gain
    return state.totals[all_hands, all_discards]


@kit.rule
def rate_build(state: RankedState, tables: MenuTables, build: Build, curse: int) -> float:
    """Describe the preview's jokers in `build`, and return their log strength under a boss's effect."""
    preview = state.dream
    arrange(state, tables, True)
    update_jokers(preview, tables.rules)
    perks = preview.perks
    build.discards = 0 if curse == c.WATER else max(perks[c.DISCARDS], 0)
    preview.hands = 2
    preview.discards = build.discards
    if curse != c.PSYCHIC and curse != c.EYE and curse != c.MOUTH:  # those forbid hands, and change no score
        preview.curse = curse
    state.flush_ease = score_samples(state, tables)
    for hand in range(FIRST_TYPE, c.HAND_TYPES):
        build.scores[hand] = state.estimates[hand]
    _write_rates(state, build, perks[c.HAND_SIZE] - (curse == c.MANACLE))
    build.plan = _best_plan(build)
    _write_timing(state, tables, build)
    preview.curse = c.NO_BOSS_EFFECT
    return math.log(expected_total(state, build, 1 if curse == c.NEEDLE else perks[c.HANDS], build.discards) + 1)


@kit.rule
def trial_strength(state: RankedState, tables: MenuTables) -> float:
    """Describe the preview's jokers in `state.trial`, and return their log strength without a boss."""
    return rate_build(state, tables, state.trial, c.NO_BOSS_EFFECT)


@kit.rule
def level_gain(state: RankedState, tables: MenuTables, hand: int) -> float:
    """Describe the run's build with one more level of a hand type in `state.trial`. Returns the log strength gained."""
    preview = state.dream
    build = state.trial
    kit.copy(build, state.build)
    if hand < FIRST_TYPE:
        return 0.0
    set_preview_jokers(state, tables, -1, 0.0)
    arrange(state, tables, True)
    update_jokers(preview, tables.rules)
    before = _plan_score(state, tables, hand, 2, build.discards, 0)
    preview.levels[hand] += 1
    build.scores[hand] *= _plan_score(state, tables, hand, 2, build.discards, 0) / before
    preview.levels[hand] -= 1
    return math.log((expected_total(state, build, preview.perks[c.HANDS], build.discards) + 1) / state.strength)


@kit.rule
def set_lasting_jokers(state: RankedState, tables: MenuTables) -> None:
    """Give the preview the run's jokers that do not perish."""
    state.dream.joker_count = 0
    for place in range(state.run.joker_count):
        if not state.run.jokers[place].is_perishable:
            add_preview_joker(state, tables, state.run.jokers[place], 0.0)


@kit.rule
def estimate_run(state: RankedState, tables: MenuTables, curse: int) -> None:
    """Describe the run's own jokers in `state.build`, and in the fields that the parts of `menu/` read."""
    build = state.build
    set_preview_jokers(state, tables, -1, 0.0)
    state.strength = math.exp(rate_build(state, tables, build, curse))
    state.plan = build.plan
    state.suit = state.best_suit
    state.typical = build.scores[build.plan] + 1
    for hand in range(FIRST_TYPE, c.HAND_TYPES):
        state.by_hand[hand] = build.scores[hand]
