"""The value of a position in a round, by dynamic programming over the model in `build.py`.

A value is the probability of passing the round, and a little more for each hand that is left over. `state.values` holds
it for a new hand, by the hands and discards left and by the score that is still needed. That score, `needed`, and the
hands' scores are all shares of what the round needs now.
"""

from playmill import kit
from playmill.games.balatro import constants as c
from playmill.games.balatro.menu.options import clip
from playmill.games.balatro.ranked.build import FIRST_TYPE, TYPES, sort_shares, timing_factor
from playmill.games.balatro.ranked.state import BINS, MAX_TURNS, Draw, RankedState

DOLLAR = 0.008  # the value of a dollar, such as a hand that is left over pays
_SPREAD = 0.5  # a hand's true score is taken to be uniform over this range, as a share of the typical one
_DRAW_SPREAD = 0.25  # the same for a hand of which most cards are known
_SURE_SHARE = 0.95  # of its score that kept cards are sure to make, as a draw changes the held cards and some jokers
_EYE_SHARE = 0.7  # of their scores that hands make under The Eye, which the model lets repeat a type


@kit.rule
def _passed(hands_left: int) -> float:
    return 1 + DOLLAR * hands_left


@kit.rule
def _look_up(table: kit.Array[float], hands: int, discards: int, needed: float) -> float:
    """Interpolate a table of values, in which bin 0 stands for a tiny score."""
    position = needed * BINS
    low = min(int(position), BINS - 1)
    value: float = table[hands, discards, low]
    return value + (position - low) * (table[hands, discards, low + 1] - value)


@kit.rule
def new_hand_value(state: RankedState, hands: int, discards: int, needed: float) -> float:
    return _look_up(state.values, hands, discards, needed)


@kit.rule
def _play_value(state: RankedState, hands: int, discards: int, needed: float, share: float, spread: float) -> float:
    """Return the value of playing one of the `hands` for about `share`, and going on with a new hand."""
    if share * (1 + spread / 2) <= needed:
        return new_hand_value(state, hands - 1, discards, needed - share)
    clears = min((share - needed) / (share * spread) + 0.5, 1.0)
    later = new_hand_value(state, hands - 1, discards, max(needed - share, 0.1 * needed))
    return later + clears * (_passed(hands - 1) - later)


@kit.rule
def _fill_bin(state: RankedState, hands: int, discards: int, at: int, factor: float) -> None:
    """Fill in one bin of the two tables. `factor` multiplies every score."""
    build = state.build
    needed = at / BINS
    junk = factor * state.shares[c.HIGH_CARD]
    drawing = _look_up(state.values_after_draw, hands - 1, discards, max(needed - junk, 0.0))
    if discards:
        drawing = max(drawing, state.values_after_draw[hands, discards - 1, at])
    value = 0.0
    lacking = 1.0  # the probability that the hand holds no better type
    for rank in range(TYPES):
        hand = state.by_share[rank]
        state.estimates[hand] = _play_value(state, hands, discards, needed, factor * state.shares[hand], _SPREAD)
        value += lacking * build.dealt[hand] * max(state.estimates[hand], drawing)
        lacking *= 1 - build.dealt[hand]
    gain = 0.0
    for hand in range(FIRST_TYPE, c.HAND_TYPES):
        gain = max(gain, build.drawn[hand] * (state.estimates[hand] - value))
    state.values[hands, discards, at] = value
    state.values_after_draw[hands, discards, at] = value + gain


@kit.rule
def shortfall(state: RankedState) -> float:
    """Return the score that the round still needs."""
    return clip(state.run.goal - state.run.score, 1.0, 1e300)


@kit.rule
def turns_left(state: RankedState) -> tuple[int, int]:
    """Return the hands and the discards that the model counts."""
    return min(state.run.hands, MAX_TURNS), min(state.run.discards, MAX_TURNS)


@kit.rule
def fill_values(state: RankedState, played: int) -> None:
    """Fill the tables for the rest of the round, after a play of the hand type `played` unless that is -1."""
    run = state.run
    only_hand = run.only_hand if run.hands_used else played
    for hand in range(FIRST_TYPE, c.HAND_TYPES):
        state.shares[hand] = state.build.scores[hand] / shortfall(state)
        if run.curse == c.EYE:
            state.shares[hand] *= 0.0 if run.round_plays[hand] or hand == played else _EYE_SHARE
        elif run.curse == c.MOUTH and only_hand >= 0 and hand != only_hand:
            state.shares[hand] = 0.0
    sort_shares(state)
    all_hands, all_discards = turns_left(state)
    for hands in range(1, all_hands + 1):
        for discards in range(all_discards + 1):
            factor = timing_factor(state.build, hands, discards, hands < all_hands or run.hands_used > 0)
            state.values[hands, discards, 0] = _passed(hands - 1)
            state.values_after_draw[hands, discards, 0] = _passed(hands - 1)
            first_bin = BINS if hands == all_hands else 1  # before a play, the whole score is needed
            for at in range(first_bin, BINS + 1):
                _fill_bin(state, hands, discards, at, factor)


@kit.rule
def draw_value(state: RankedState, draw: Draw, odds: float, hands: int, all_discards: int, needed: float) -> float:
    """Return the value just before the cards of a draw come. After a miss, each discard left may try again."""
    run = state.run
    present_factor = timing_factor(state.build, run.hands, run.discards, False)
    value = 0.0
    for discards in range(all_discards + 1):
        factor = timing_factor(state.build, hands, discards, False) / present_factor
        miss = max(value, new_hand_value(state, hands, discards, needed))
        miss = max(miss, _play_value(state, hands, discards, needed, factor * draw.miss, _DRAW_SPREAD))
        if factor * draw.sure * _SURE_SHARE >= needed:
            miss = _passed(hands - 1)
        hit = max(miss, _play_value(state, hands, discards, needed, factor * draw.hit, _DRAW_SPREAD))
        value = miss + (odds if discards == all_discards else draw.retry_odds) * (hit - miss)
    return value


@kit.rule
def passing_value(state: RankedState) -> float:
    """Return the value of passing the round with the next play."""
    return _passed(turns_left(state)[0] - 1)
