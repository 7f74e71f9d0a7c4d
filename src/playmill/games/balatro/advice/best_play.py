"""The play with the highest score in a position of a round, with every chance at its mean."""

import itertools
import sys
from typing import Any, NamedTuple

import numpy as np

from playmill import InputError, kit
from playmill.games.balatro import constants as c
from playmill.games.balatro.advice.choices import ordered_places, score_in_order, show_hand
from playmill.games.balatro.menu.heuristics import make_menu_tables
from playmill.games.balatro.ranked.card_order import improve_order, may_depend_on_order
from playmill.games.balatro.ranked.state import RankedState
from playmill.games.balatro.rules.rounds import forced_cards
from playmill.games.balatro.state import MAX_CHOSEN
from playmill.games.balatro.text.breakdown import ScoreBreakdown
from playmill.games.balatro.text.notation import card_words
from playmill.games.balatro.text.parser import HAND_NAMES
from playmill.games.balatro.text.session import Move, Session
from playmill.kit.text import plural

MAX_HAND = 24  # different cards, of which there are 55,454 plays
_SLOW_PLAYS = 3000
_IMPROVED = 300  # the best plays as held, whose order is improved
_EXHAUSTED = 5  # the best of those, which are tried in every order


class BestPlay(NamedTuple):
    """A play, its hand type and score, and the steps of that score."""

    move: Move
    hand: str
    score: float
    breakdown: ScoreBreakdown


class _Scored(NamedTuple):
    score: float
    cards: int
    order: int


def _distinct_plays(state: Any) -> list[int]:
    """Return a bitmask for each legal play, the smallest first. Of equal cards, it takes those further left."""
    forced = forced_cards(state.run)
    kinds: dict[str, list[int]] = {}
    for place in range(state.held):
        if not forced >> place & 1:
            kinds.setdefault(card_words(state.cards[place]), []).append(place)
    if len(kinds) > MAX_HAND:
        raise InputError(f"The hand has {plural(len(kinds), 'different card')}, and up to {MAX_HAND} can be searched.")
    plays = [forced]
    for places in kinds.values():
        some = list(itertools.accumulate(1 << place for place in places[:MAX_CHOSEN]))
        plays += [play | more for play in plays for more in some if (play | more).bit_count() <= MAX_CHOSEN]
    return sorted(filter(None, plays), key=int.bit_count)


def _improved(state: Any, tables: Any, cards: int) -> _Scored:
    play = state.plays[0]
    play.cards = cards
    play.order = 0
    play.score = score_in_order(state, tables, cards, 0)
    improve_order(state, tables, play)
    return _Scored(play.score, cards, play.order)


def _in_every_order(state: Any, tables: Any, cards: int) -> list[_Scored]:
    permutations = itertools.permutations(range(cards.bit_count()))
    orders = [sum(card << (3 * place) for place, card in enumerate(each)) for each in permutations]
    return [_Scored(score_in_order(state, tables, cards, order), cards, order) for order in orders]


def _best_first(plays: list[_Scored]) -> list[_Scored]:
    """Sort plays by falling score. Of equal ones, those of fewer cards and in their held order come first."""
    return sorted(plays, key=lambda play: (-play.score, play.cards.bit_count(), play.order != 0))


def find_best_play(session: Session) -> BestPlay:
    """Return the best play of a session's hand. Jokers and the cards that stay in the hand keep their order."""
    if session.run.phase != c.PLAY:
        raise InputError("There is no hand to play, as the run is not in a round. Use advise for other choices.")
    record: Any = np.zeros(1, kit.dtype_of(RankedState))
    record["run"] = session.record
    state = kit.proxy(record[0])
    tables: Any = kit.proxy(make_menu_tables(session.run_tables, [(c.LAST_ANTE, 1)], orders_cards=True))
    show_hand(state, tables)
    choices = _distinct_plays(state)
    if len(choices) > _SLOW_PLAYS:
        print(f"Trying {len(choices):,} plays. That can take up to a minute.", file=sys.stderr)

    plays = _best_first([_Scored(score_in_order(state, tables, cards, 0), cards, 0) for cards in choices])
    orderable = [play.cards for play in plays if may_depend_on_order(state, tables, play.cards)]
    improved = _best_first([_improved(state, tables, cards) for cards in orderable[:_IMPROVED]])
    exhausted = [each for play in improved[:_EXHAUSTED] for each in _in_every_order(state, tables, play.cards)]
    best = _best_first([plays[0], *exhausted])[0]

    breakdown = tables.rules.listener = ScoreBreakdown(state.dream)
    score_in_order(state, tables, best.cards, best.order)
    move = Move(c.PLAY_HAND, places=ordered_places(best.cards, best.order))
    return BestPlay(move, HAND_NAMES[state.dream.played.hand], best.score, breakdown)
