"""A build's strength: the score that it can expect in a round.

Sample hands of each type are scored in the preview, and weighed by how often a player can make that type. The
constants are rules of thumb.
"""

import math

from playmill import kit
from playmill.games.balatro import constants as c
from playmill.games.balatro.menu.preview import (
    begin_preview,
    preview_score,
    set_plain_card,
    set_preview_jokers,
    sort_jokers,
)
from playmill.games.balatro.menu.state import MenuState
from playmill.games.balatro.menu.tables import MenuTables, SampleHand
from playmill.games.balatro.rules.cards import shown_suits
from playmill.games.balatro.rules.passives import update_jokers

# The share of hands that count as late: the round's last, with no discards left, and of a type played before.
_LATE_SHARE = 0.35
_DRAWN = 12  # how many cards have left the draw pile before a typical hand
_TINY = 1e-9  # keeps a divisor or a base above 0


@kit.rule
def begin_estimate(state: MenuState) -> None:
    """Prepare the preview for sample hands, and index the whole deck in `state.faces` and `state.suit_outs`."""
    run = state.run
    begin_preview(state)
    state.dream.pile_size = max(run.deck_size - _DRAWN, 0)
    state.dream.hands_used = 1
    state.suit_outs[:] = 0
    for suit in range(4):
        for rank in range(2, c.ACE + 1):
            state.faces[suit, rank] = 0
    for number in range(run.deck_size):
        card = run.deck[number]
        if card.enhancement != c.STONE:
            state.faces[card.suit, card.rank] = number + 1
            suits = shown_suits(state.dream, card, True) if card.enhancement == c.WILD else 1 << card.suit
            for suit in range(4):
                state.suit_outs[suit] += suits >> suit & 1


@kit.rule
def first_sample(tables: MenuTables, hand: int) -> SampleHand:
    """Return the first sample of a hand type, which must have one."""
    number = 0
    while tables.samples[number].hand != hand:
        number += 1
    return tables.samples[number]


@kit.rule
def sample_score(state: MenuState, tables: MenuTables, sample: SampleHand) -> float:
    """Return a sample hand's score, giving its cards the modifiers of the same cards in the deck."""
    state.held = sample.size
    for place in range(sample.size):
        set_plain_card(state, place, sample.ranks[place], sample.suits[place])
        number = state.faces[sample.suits[place], sample.ranks[place]]
        if number:
            card = state.cards[place]
            own = state.run.deck[number - 1]
            card.enhancement = own.enhancement
            card.edition = own.edition
            card.seal = own.seal
            card.chips = own.chips
    return preview_score(state, tables, (1 << sample.count) - 1)


@kit.rule
def _hit_probability(state: MenuState, tables: MenuTables, hand: int, flush_ease: float) -> float:
    """Return the probability of making a hand type. Its usual odds are scaled by hand size, discards and perks."""
    perks = state.dream.perks
    usual = tables.hit_rates[hand]
    ease = max(1 + 0.4 * (perks[c.HAND_SIZE] - 8), 0.2) * (0.3 + 0.175 * max(perks[c.DISCARDS], 0))
    if hand == c.FLUSH:
        ease *= flush_ease * (4 if perks[c.FOUR_FINGERS] else 1) * (10 if perks[c.SMEARED] else 1)
    elif hand == c.STRAIGHT:
        ease *= (3 if perks[c.FOUR_FINGERS] else 1) * (2 if perks[c.SHORTCUT] else 1)
    return float(usual * ease / (usual * ease + 1 - usual))


@kit.rule
def score_samples(state: MenuState, tables: MenuTables) -> float:
    """Write each hand type's mean sample score into `state.estimates`, and the best suit into `state.best_suit`.

    Returns how much easier a flush is than with a standard deck.
    """
    estimates = state.estimates
    estimates[:] = 0.0
    flush_ease = 0.0
    total_weight = _TINY
    best_weight = -1.0
    for number in range(len(tables.samples)):
        sample = tables.samples[number]
        score = sample_score(state, tables, sample)
        if sample.hand != c.FLUSH:
            estimates[sample.hand] += sample.weight * score
            continue
        # A suit counts by how likely its flush is, and by how much it scores.
        share = 4 * state.suit_outs[sample.suits[0]] / max(state.run.deck_size, 1)
        ease = share * share * share * share * share
        weight = ease * (score + 1)
        estimates[c.FLUSH] += weight * score
        total_weight += weight
        flush_ease += ease / 4
        if weight > best_weight:
            state.best_suit = sample.suits[0]
            best_weight = weight
    estimates[c.FLUSH] /= total_weight
    return flush_ease


@kit.rule
def _hand_estimates(state: MenuState, tables: MenuTables) -> int:
    """Write the score to expect of drawing for each hand type into `state.estimates`, and return the best type."""
    flush_ease = score_samples(state, tables) + _TINY
    estimates = state.estimates
    best = c.HIGH_CARD
    fallback = estimates[c.HIGH_CARD]  # the score of a draw that misses
    for hand in range(c.PAIR, c.STRAIGHT_FLUSH, -1):  # up to Four of a Kind
        probability = _hit_probability(state, tables, hand, flush_ease)
        estimates[hand] = probability * estimates[hand] + (1 - probability) * fallback
        if hand == c.PAIR:
            fallback = estimates[hand]
        elif hand == c.TWO_PAIR:
            fallback = (fallback + estimates[hand]) / 2
        if estimates[hand] > estimates[best]:
            best = hand
    return best


@kit.rule
def _strength(state: MenuState, tables: MenuTables) -> float:
    """Return the strength of the preview's jokers in their present order."""
    preview = state.dream
    update_jokers(preview, tables.rules)
    preview.hands = 2
    preview.discards = (max(preview.perks[c.DISCARDS], 0) + 1) // 2
    best = _hand_estimates(state, tables)
    top = state.estimates[best] + 1
    breadth = 0.0  # about the number of hand types that come close to the best
    for hand in range(c.HAND_TYPES):
        share = state.estimates[hand] / top
        breadth += share * share * share * share * share * share

    # Some jokers, such as Acrobat and Banner, score differently late in a round.
    early = sample_score(state, tables, first_sample(tables, best))
    preview.hands = preview.discards = 0
    preview.round_plays[best] = 1
    late = sample_score(state, tables, first_sample(tables, best))
    preview.round_plays[best] = 0

    typical = top * (breadth + _TINY) ** 0.1 * (1 - _LATE_SHARE + _LATE_SHARE * (late + 1) / (early + 1))
    return float(typical * (0.75 + 0.75 * max(preview.perks[c.HANDS], 1)))


@kit.rule
def _shift(state: MenuState, source: int, target: int) -> None:
    """Move one of the preview's jokers to another place."""
    step = 1 if target > source else -1
    for place in range(source, target, step):
        kit.swap(state.dream.jokers, place, place + step)


@kit.rule
def _plan_strength(state: MenuState, tables: MenuTables) -> float:
    """Return the score of one sample of the planned hand type, which is a quick stand-in for `_strength`."""
    update_jokers(state.dream, tables.rules)
    state.dream.hands = 2
    state.dream.discards = 1
    return sample_score(state, tables, first_sample(tables, state.plan or c.PAIR))


@kit.rule
def arrange(state: MenuState, tables: MenuTables, is_quick: bool) -> None:
    """Put the preview's jokers in a good order. Blueprint and Brainstorm try copying each of the others."""
    preview = state.dream
    sort_jokers(state, tables)
    for place in range(preview.joker_count - 1, -1, -1):
        copies = tables.rules.entries[preview.jokers[place].key].copies
        if copies:
            best_strength = 0.0
            best = place
            for other in range(preview.joker_count):
                source, target = (place, other) if copies == c.COPIES_NEXT else (other, 0)
                _shift(state, source, target)
                strength = _plan_strength(state, tables) if is_quick else _strength(state, tables)
                _shift(state, target, source)
                if strength > best_strength:
                    best_strength = strength
                    best = other
            source, target = (place, best) if copies == c.COPIES_NEXT else (best, 0)
            _shift(state, source, target)
            if target < source:  # the shift may have put an already placed copier at the next place
                break


@kit.rule
def log_strength(state: MenuState, tables: MenuTables) -> float:
    """Arrange the preview's jokers, and return the log of their strength."""
    arrange(state, tables, False)
    return math.log(_strength(state, tables) + 1)


@kit.rule
def estimate_build(state: MenuState, tables: MenuTables) -> None:
    """Estimate the build as it is now: its strength, its typical score, and the best hand type and suit."""
    begin_estimate(state)
    set_preview_jokers(state, tables, -1, 0.0)
    state.strength = math.exp(log_strength(state, tables))
    state.plan = c.HIGH_CARD
    state.suit = state.best_suit
    for hand in range(c.HAND_TYPES - 1, -1, -1):
        state.by_hand[hand] = state.estimates[hand]
        if state.by_hand[hand] > state.by_hand[state.plan]:
            state.plan = hand
    state.typical = state.by_hand[state.plan] + 1
