"""How much a build may score in a round: typical hands of each type, weighed by how often they can be made."""

import math

from playmill import kit
from playmill.games.balatro import terms as t
from playmill.games.balatro.menu.desk import Desk, Guide, Sample
from playmill.games.balatro.menu.imagining import begin_dream, imagine, seat_owned, sort_jokers, suppose
from playmill.games.balatro.rules.cards import shown_suits
from playmill.games.balatro.rules.roster import settle

_LATE_SHARE = 0.35  # of hands: those without discards, of a type played before, and with none to follow
_DRAWN = 12  # cards, before a typical hand


@kit.rule
def begin_appraisal(desk: Desk) -> None:
    """The desk's `suit_outs` count the whole deck."""
    run = desk.run
    begin_dream(desk)
    desk.dream.pile_size, desk.dream.hands_used, desk.suit_outs[:] = max(run.deck_size - _DRAWN, 0), 1, 0
    for suit in range(4):
        for rank in range(2, t.ACE + 1):
            desk.faces[suit, rank] = 0
    for number in range(run.deck_size):
        card = run.deck[number]
        if card.enhancement != t.STONE:
            desk.faces[card.suit, card.rank] = number + 1
            suits = shown_suits(desk.dream, card, True) if card.enhancement == t.WILD else 1 << card.suit
            for suit in range(4):
                desk.suit_outs[suit] += suits >> suit & 1


@kit.rule
def _sample_score(desk: Desk, guide: Guide, sample: Sample) -> float:
    """With the deck's own cards, where it has them."""
    desk.held = sample.size
    for place in range(sample.size):
        suppose(desk, place, sample.ranks[place], sample.suits[place])
        number = desk.faces[sample.suits[place], sample.ranks[place]]
        if number:
            card, own = desk.cards[place], desk.run.deck[number - 1]
            card.enhancement, card.edition, card.seal, card.chips = own.enhancement, own.edition, own.seal, own.chips
    return imagine(desk, guide, (1 << sample.count) - 1)


@kit.rule
def _reach(desk: Desk, guide: Guide, hand: int, flush_ease: float) -> float:
    """From odds that rise with the cards that a hand gets to see."""
    perks, usual = desk.dream.perks, guide.reach[hand]
    ease = max(1 + 0.4 * (perks[t.HAND_SIZE] - 8), 0.2) * (0.3 + 0.175 * max(perks[t.DISCARDS], 0))
    if hand == t.FLUSH:
        ease *= flush_ease * (4 if perks[t.FOUR_FINGERS] else 1) * (10 if perks[t.SMEARED] else 1)
    elif hand == t.STRAIGHT:
        ease *= (3 if perks[t.FOUR_FINGERS] else 1) * (2 if perks[t.SHORTCUT] else 1)
    return float(usual * ease / (usual * ease + 1 - usual))


@kit.rule
def _hand_estimates(desk: Desk, guide: Guide) -> int:
    """Fill in the `estimates`, and return the best."""
    estimates, flush_weights, flush_ease, best_weight = desk.estimates, 1e-9, 0.0, -1.0
    estimates[:] = 0.0
    for number in range(len(guide.samples)):
        sample = guide.samples[number]
        score = _sample_score(desk, guide, sample)
        if sample.hand == t.FLUSH:
            share = 4 * desk.suit_outs[sample.suits[0]] / max(desk.run.deck_size, 1)
            ease = share * share * share * share * share
            weight = ease * (score + 1)
            estimates[t.FLUSH] += weight * score
            flush_weights, flush_ease = flush_weights + weight, flush_ease + ease / 4
            if weight > best_weight:
                desk.best_suit, best_weight = sample.suits[0], weight
        else:
            estimates[sample.hand] += sample.weight * score
    estimates[t.FLUSH] /= flush_weights
    best, fallback = t.HIGH_CARD, estimates[t.HIGH_CARD]
    for hand in range(t.PAIR, t.STRAIGHT_FLUSH, -1):
        reach = _reach(desk, guide, hand, flush_ease + 1e-9)
        estimates[hand] = reach * estimates[hand] + (1 - reach) * fallback
        if hand == t.PAIR or hand == t.TWO_PAIR:
            fallback = estimates[hand] if hand == t.PAIR else (fallback + estimates[hand]) / 2
        best = hand if estimates[hand] > estimates[best] else best
    return best


@kit.rule
def _strength(desk: Desk, guide: Guide) -> float:
    """Of the dream's jokers, in their present order. Types that come close to the best add to it."""
    dream = desk.dream
    settle(dream, guide.book)
    dream.hands, dream.discards = 2, (max(dream.perks[t.DISCARDS], 0) + 1) // 2
    best, total, number = _hand_estimates(desk, guide), 0.0, 0
    top = desk.estimates[best] + 1
    for hand in range(t.HAND_TYPES):
        share = desk.estimates[hand] / top
        total += share * share * share * share * share * share
    while guide.samples[number].hand != best:
        number += 1
    early = _sample_score(desk, guide, guide.samples[number])
    dream.hands, dream.discards, dream.round_plays[best] = 0, 0, 1
    late, dream.round_plays[best] = _sample_score(desk, guide, guide.samples[number]), 0
    typical = top * (total + 1e-9) ** 0.1 * (1 - _LATE_SHARE + _LATE_SHARE * (late + 1) / (early + 1))
    return float(typical * (0.75 + 0.75 * max(dream.perks[t.HANDS], 1)))


@kit.rule
def _shift(desk: Desk, source: int, target: int) -> None:
    step = 1 if target > source else -1
    for place in range(source, target, step):
        kit.swap(desk.dream.jokers, place, place + step)


@kit.rule
def arrange(desk: Desk, guide: Guide) -> None:
    """Put the dream's jokers in order. One that copies tries each of the others."""
    dream = desk.dream
    sort_jokers(desk, guide)
    for place in range(dream.joker_count - 1, -1, -1):
        copies = guide.book.entries[dream.jokers[place].key].copies
        if copies:
            most, best = 0.0, place
            for other in range(dream.joker_count):
                source, target = (place, other) if copies == t.COPIES_NEXT else (other, 0)
                _shift(desk, source, target)
                strength = _strength(desk, guide)
                _shift(desk, target, source)
                if strength > most:
                    most, best = strength, other
            source, target = (place, best) if copies == t.COPIES_NEXT else (best, 0)
            _shift(desk, source, target)
            if target < source:  # one that has been placed may now come next
                break


@kit.rule
def log_strength(desk: Desk, guide: Guide) -> float:
    """Of the dream's jokers, in their best order."""
    arrange(desk, guide)
    return math.log(_strength(desk, guide) + 1)


@kit.rule
def appraise(desk: Desk, guide: Guide) -> None:
    """The build as it is today."""
    begin_appraisal(desk)
    seat_owned(desk, guide, -1, 0.0)
    desk.strength = math.exp(log_strength(desk, guide))
    desk.plan, desk.suit = t.HIGH_CARD, desk.best_suit
    for hand in range(t.HAND_TYPES - 1, -1, -1):
        desk.by_hand[hand] = desk.estimates[hand]
        desk.plan = hand if desk.by_hand[hand] > desk.by_hand[desk.plan] else desk.plan
    desk.typical = desk.by_hand[desk.plan] + 1
