"""Scoring a single hand, with a breakdown of its steps."""

from typing import Any, NamedTuple

from playmill.games.balatro.definitions import DEFINITIONS
from playmill.games.balatro.rules.effects import BY_BOSS, BY_CARD, BY_EDITION, BY_HAND, BY_HELD, BY_PLASMA
from playmill.games.balatro.rules.hands import play
from playmill.games.balatro.state import Run
from playmill.games.balatro.text.notation import card_words, format_score
from playmill.games.balatro.text.parser import HAND_NAMES
from playmill.games.balatro.text.score_cases import set_up_case
from playmill.games.balatro.text.session import Session


class ScoreStep(NamedTuple):
    """The chips and mult after one step of scoring, and the money that the step gained."""

    cause: str
    chips: float
    mult: float
    money: int


class ScoreBreakdown:
    """The steps of a hand that changed its chips, its mult or the money.

    Set it as `tables.listener` before the hand is played in plain Python: see `effects.report_step`.
    """

    def __init__(self, run: Run) -> None:
        self.steps: list[ScoreStep] = []
        self._run = run
        self._score = (0.0, 0.0)  # the chips and mult after the last step
        self._money = run.money
        run.turn.chips = run.turn.mult = 0.0

    def __call__(self, cause: int, number: int) -> None:
        run = self._run
        score = (run.turn.chips, run.turn.mult)
        if score != self._score or run.money != self._money or cause == BY_BOSS:
            self.steps.append(ScoreStep(self._name(cause, number), *score, run.money - self._money))
        self._score = score
        self._money = run.money

    def _name(self, cause: int, number: int) -> str:
        run = self._run
        if cause == BY_HAND:
            return f"{HAND_NAMES[number]}, level {run.levels[number]}"
        if cause == BY_BOSS:
            return DEFINITIONS[run.blind].name + (" blocks it" if number == 0 else "")
        if cause in (BY_CARD, BY_HELD):
            return card_words(run.deck[number], in_hand=False) + (", held" if cause == BY_HELD else "")
        if cause == BY_PLASMA:
            return "Plasma Deck"
        return DEFINITIONS[number].name + ("'s edition" if cause == BY_EDITION else "")

    def rows(self) -> list[list[str]]:
        """Return a row of text columns for each step."""
        rows = []
        for cause, chips, mult, money in self.steps:
            sign = "+" if money > 0 else "-"
            rows.append([cause, format_score(chips), "×", format_score(mult), f"{sign}${abs(money)}" if money else ""])
        return rows


def score_case(session: Session, given: Any) -> tuple[str, float, ScoreBreakdown]:
    """Play the hand of a score case, and return its hand type, its score and the breakdown."""
    cards = set_up_case(session, given)
    breakdown = session.tables.listener = ScoreBreakdown(session.run)
    score = play(session.run, session.tables, cards)
    return HAND_NAMES[session.run.last_hand], score, breakdown
