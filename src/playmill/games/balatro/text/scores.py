"""Scoring a single hand, with an account of each step."""

from typing import Any, NamedTuple

from playmill.games.balatro.book import THINGS
from playmill.games.balatro.rules import effects as by
from playmill.games.balatro.rules.scoring import play
from playmill.games.balatro.state import Run
from playmill.games.balatro.text import names
from playmill.games.balatro.text.cases import set_up
from playmill.games.balatro.text.notation import card_words, figure
from playmill.games.balatro.text.sitting import Sitting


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


def score_case(sitting: Sitting, given: Any) -> tuple[str, float, Account]:
    cards = set_up(sitting, given)
    account = sitting.book.listener = Account(sitting.run)
    score = play(sitting.run, sitting.book, cards)
    return names.HAND_NAMES[sitting.run.last_hand], score, account
