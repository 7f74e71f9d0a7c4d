"""One run, played move by move from Python."""

from typing import Any, NamedTuple

import numpy as np

from playmill import InputError, kit
from playmill.games.balatro import actions, episode
from playmill.games.balatro import terms as t
from playmill.games.balatro.book import THINGS, make_book
from playmill.games.balatro.rules import legality
from playmill.games.balatro.rules.antes import begin
from playmill.games.balatro.rules.moves import perform
from playmill.games.balatro.state import MAX_HELD, Book, Run
from playmill.games.balatro.text.starts import make_start
from playmill.kit import SingleEnv, dtype_of, proxy

_REFUSALS = {
    t.SKIP_BLIND: "A boss cannot be skipped.",
    t.REROLL_BOSS: "That needs $10, and a voucher that still allows it.",
    t.DISCARD_HAND: "No discard is left.",
    t.REROLL: "That costs too much.",
    t.SELL_JOKER: "It is eternal.",
    t.USE_CONSUMABLE: "It cannot be used now.",
    t.BUY_CARD: "It costs too much, has no free slot, or cannot be used now.",
    t.REDEEM_VOUCHER: "It costs too much.",
    t.OPEN_PACK: "It costs too much.",
    t.CHOOSE_ITEM: "It has no free slot, or cannot be used now.",
}


class Move(NamedTuple):
    verb: int
    place: int = 0
    option: int = 0
    cards: int = 0
    """As bits."""


def bare_game(book: Book, **more: Any) -> kit.Game:
    """In the compact layout, unless `more` says otherwise."""
    parts: dict[str, Any] = {"action": actions.COMPACT, "step": actions.compact_step, "legal": actions.compact_legal}
    parts |= {"rewards": episode.REWARDS["default"], "observation": {"nothing": kit.Vector(1)}, "observe": None}
    return kit.Game(state=Run, tables=book, reset=episode.reset, **parts | more)


class Sitting:
    """The rules run as plain Python, which starts at once, or compiled, which pays after some thousand moves."""

    def __init__(self, is_compiled: bool = False) -> None:
        self._tables = make_book(make_start("", 0, 1))
        self._solo = SingleEnv(bare_game(self._tables), ("reset", "step")) if is_compiled else None
        self.record: Any = (
            self._solo.buffers.states.view(dtype_of(Run))[0] if self._solo else np.zeros(1, dtype_of(Run))
        )
        self.run: Run = proxy(self.record[0])
        self.book: Any = proxy(self._tables)

    def clear(self) -> None:
        self.record.view(np.uint8)[:] = 0

    def begin(self, start: Any) -> None:
        self._tables.starts[:] = start
        if self._solo:
            self._solo.reset()
        else:
            self.clear()
            begin(self.run, self.book, self.book.starts[0])

    def make(self, move: Move) -> None:
        if reason := self._objection(move):
            raise InputError(reason)
        if self._solo:
            self._solo.step([*move[:3], *(move.cards >> place & 1 for place in range(MAX_HELD))])
        else:
            perform(self.run, self.book, *move)

    def _objection(self, move: Move) -> str:
        run, book, (verb, index, option, cards) = self.run, self.book, move
        if legality.is_legal(run, book, *move):
            return ""
        if not legality.is_in_phase(run, verb):
            return f"{t.VERBS[verb]} is not possible in the phase {t.PHASES[run.phase]}."
        if not legality.takes_index(verb):
            if not legality.allows_verb(run, book, verb):
                return _REFUSALS[verb]
        elif index >= (count := legality.index_count(run, verb)) or option >= legality.option_count(run, verb):
            return f"There is no such place: that list has {count}."
        elif not (legality.allows_index(run, book, verb, index) and legality.allows_option(run, book, *move[:3])):
            return _REFUSALS[verb]
        least, most, _, forced = legality.card_limits(run, book, verb, index)
        if cards >> run.held:
            return f"The hand has only {run.held} cards."
        if not least <= cards.bit_count() <= most:
            return f"That takes {f'{least} to ' * (least < most)}{most} cards, not {cards.bit_count()}."
        if forced & ~cards:
            return f"{THINGS[run.blind].name} forces one card, which must be among them."
        return "That card has an edition already."
