"""Scoring a single hand, with an account of each step."""

from typing import Any, NamedTuple

from playmill.errors import InputError
from playmill.games.balatro import terms as t
from playmill.games.balatro.book import THINGS
from playmill.games.balatro.rules import effects as by
from playmill.games.balatro.rules.items import generate, sell_value
from playmill.games.balatro.rules.piles import choose
from playmill.games.balatro.rules.poker import classify
from playmill.games.balatro.rules.roster import settle
from playmill.games.balatro.rules.scoring import play
from playmill.games.balatro.rules.streams import restart_streams
from playmill.games.balatro.state import MOST_CARDS, MOST_CHOSEN, MOST_HELD, MOST_JOKERS, Run
from playmill.games.balatro.text import names
from playmill.games.balatro.text.notation import card_words, figure
from playmill.games.balatro.text.sitting import Sitting
from playmill.games.balatro.text.starts import make_start

_NUMBERS = {  # the default, the least and the most
    "money": (4, -(10**12), 10**12),
    "hands_left": (3, 0, 1000),
    "discards_left": (3, 0, 1000),
    "joker_slots": (5, 0, 1000),
    "tarots_used": (0, 0, 10**6),
    "level": (1, 1, 10**8),
    "times_played": (0, 0, 10**6),
    "times_played_this_round": (0, 0, 10**6),
}
_FIELDS = ("played", "held", "jokers", "blind", "deck", "idol", "ancient_suit", "draw_pile", "seed", *_NUMBERS)
_IGNORED = ("hand", "score", "id", "name", "note")
_SUITS = {name: suit for names in (t.SUITS, t.SUIT_NAMES) for suit, name in enumerate(names)}


class Step(NamedTuple):
    cause: str
    chips: float
    mult: float
    money: int
    """Gained in this step."""


class Account:
    """It listens to plain rules, and keeps the steps that changed something."""

    def __init__(self, run: Run) -> None:
        self._run, self._last, self.steps = run, (0.0, 0.0, run.money), list[Step]()
        run.turn.chips = run.turn.mult = 0.0

    def __call__(self, cause: int, number: int) -> None:
        run = self._run
        now = (run.turn.chips, run.turn.mult, run.money)
        if now != self._last or cause == by.BY_BOSS:
            self.steps.append(Step(self._name(cause, number), *now[:2], now[2] - self._last[2]))
        self._last = now

    def _name(self, cause: int, number: int) -> str:
        run = self._run
        if cause == by.BY_HAND:
            return f"{names.HAND_NAMES[number]}, level {run.levels[number]}"
        if cause == by.BY_BOSS:
            return THINGS[run.blind].name + " blocks it" * (number == 0)
        if cause in (by.BY_CARD, by.BY_HELD):
            return card_words(run.deck[number], in_hand=False) + ", held" * (cause == by.BY_HELD)
        return "Plasma Deck" if cause == by.BY_PLASMA else THINGS[number].name + "'s edition" * (cause == by.BY_EDITION)

    def rows(self) -> list[list[str]]:
        return [
            [cause, figure(chips), "×", figure(mult), f"{'+' if money > 0 else '-'}${abs(money)}" if money else ""]
            for cause, chips, mult, money in self.steps
        ]


def set_up(sitting: Sitting, given: Any) -> int:
    """Put a score case on the table, and return its played cards as bits."""
    case, run, book = names.fields_of(given, "A hand", (*_FIELDS, *_IGNORED)), sitting.run, sitting.book
    number = {name: names.whole(case.get(name, usual), name, *ends) for name, (usual, *ends) in _NUMBERS.items()}
    played = list(map(names.read_card, names.listed(case.get("played"), "played", MOST_CHOSEN)))
    cards = played + list(map(names.read_card, names.listed(case.get("held", []), "held", MOST_HELD - MOST_CHOSEN)))
    if not played:
        raise InputError("At least one card must be played.")
    seed = names.read_seed(case.get("seed", "A"))
    start = make_start(seed, names.read_deck(case.get("deck", "red")), 1)[0]

    sitting.clear()
    run.streams.seed[:], run.streams.seed_length, run.lasting_perks[:] = start["seed"], len(seed), start["perks"]
    restart_streams(run)
    run.pile_size = names.whole(case.get("draw_pile", 52 - len(cards)), "draw_pile", 0, MOST_CARDS - MOST_HELD)
    run.deck_size = run.serial = len(cards) + run.pile_size
    run.blind = names.read_key(case.get("blind", "bl_small"), (t.BLIND,), "blind")
    run.idol_rank, run.idol_suit = names.read_face(str(case.get("idol", "AS")))
    run.ancient_suit = names.look_up(case.get("ancient_suit", "S"), _SUITS, "suit")
    _set_jokers(sitting, names.listed(case.get("jokers", []), "jokers", MOST_JOKERS))
    settle(run, book)

    for place, fields in enumerate(cards):
        _fill(run.deck[place], fields | {"serial": place + 1})
        run.hand[place] = place
    run.held, run.phase, run.first_deck_size, run.hands_used = len(cards), t.PLAY, 52, 1
    curse = 0 if run.perks[t.NO_BOSS] else book.entries[run.blind].rule
    run.curse = 0 if curse == t.HOOK else curse  # `held` is what it has left
    run.money, run.hands, run.discards = number["money"], number["hands_left"] + 1, number["discards_left"]
    run.joker_slots, run.tarots_used, run.ox_hand = number["joker_slots"], number["tarots_used"], t.HIGH_CARD
    choose(run, run.played, bits := (1 << len(played)) - 1, False)
    classify(run, run.played)
    hand = run.only_hand = run.played.hand
    run.levels[hand], run.plays[hand] = number["level"], number["times_played"]
    run.round_plays[hand] = number["times_played_this_round"]
    return bits


def _fill(record: Any, fields: dict[str, Any]) -> None:
    for name, value in fields.items():
        record[name] = value


def _set_jokers(sitting: Sitting, texts: list[Any]) -> None:
    run, book = sitting.run, sitting.book
    for place, text in enumerate(texts):
        fields, joker = names.read_item(text, names.JOKER_KINDS, "joker"), run.jokers[place]
        generate(run, book, joker, fields["key"])
        joker.card.edition, sell = fields.pop("edition", 0), fields.pop("sell", None)
        _fill(joker, fields | {"is_victim": fields.get("is_debuffed", False)})
        joker.extra_value = 0 if sell is None else sell - sell_value(run, book, joker)
    run.joker_count = len(texts)


def score_case(sitting: Sitting, given: Any) -> tuple[str, float, Account]:
    cards = set_up(sitting, given)
    account = sitting.book.listener = Account(sitting.run)
    score = play(sitting.run, sitting.book, cards)
    return names.HAND_NAMES[sitting.run.last_hand], score, account
