"""One run, played move by move from Python."""

from typing import Any, NamedTuple

import numpy as np

from playmill import InputError, kit
from playmill.games.balatro import actions, episode
from playmill.games.balatro import constants as c
from playmill.games.balatro.definitions import DEFINITIONS, make_tables
from playmill.games.balatro.rules import legality
from playmill.games.balatro.rules.moves import make_move
from playmill.games.balatro.rules.new_run import begin_run
from playmill.games.balatro.state import MAX_HELD, Run
from playmill.games.balatro.tables import RunTables
from playmill.games.balatro.text.notation import first, hand_of
from playmill.games.balatro.text.starts import make_start
from playmill.kit.text import plural

_REFUSALS = {
    c.SKIP_BLIND: "A boss cannot be skipped.",
    c.REROLL_BOSS: "Rerolling the boss needs $10, and Retcon or an unused Director's Cut.",
    c.DISCARD_HAND: "No discard is left.",
    c.REROLL: "The reroll costs too much.",
    c.SELL_JOKER: "That joker is eternal.",
    c.USE_CONSUMABLE: "That consumable cannot be used now.",
    c.BUY_CARD: "That card costs too much, has no free slot, or cannot be used now.",
    c.REDEEM_VOUCHER: "That voucher costs too much.",
    c.OPEN_PACK: "That pack costs too much.",
    c.CHOOSE_ITEM: "That card has no free slot, or cannot be used now.",
}


ORDER_HAND = len(c.VERBS)
"""The verb of a move that only reorders held cards. The rules have none, as no agent's action is spent on that."""
VERBS = (*c.VERBS, "order_hand")


def places_in(cards: int) -> tuple[int, ...]:
    """Return the places in a bitmask, from the left."""
    return tuple(place for place in range(cards.bit_length()) if cards >> place & 1)


class Move(NamedTuple):
    """A move, in the four parts that `rules/legality.py` describes."""

    verb: int
    place: int = 0
    """The move's index. The field cannot be named `index`, which is a method of tuples."""
    option: int = 0
    places: tuple[int, ...] = ()
    """The places in the hand of its cards. The cards first change places with each other, to lie in this order."""

    @property
    def cards(self) -> int:
        return sum(1 << place for place in self.places)


def _observe_nothing(run: Run, tables: RunTables, out: kit.Observation) -> None:
    pass


def _replay_game(tables: RunTables) -> kit.Game:
    """Return the compact layout without an observation, which is all that replaying needs to compile."""
    return kit.Game(
        state=Run,
        tables=tables,
        action=actions.COMPACT,
        observation={"nothing": kit.Vector(1)},
        rewards=episode.REWARDS["default"],
        reset=episode.reset,
        step=actions.compact_step,
        observe=_observe_nothing,
    )


class Session:
    """A run that Python code plays move by move.

    The rules run as plain Python, which starts at once, or compiled, which pays off after a few thousand moves.

    Attributes:
        record: An array of one `Run`.
        run: That run, as the rules take it in plain Python.
        run_tables: The rules' tables.
        tables: Those tables, as the rules take them in plain Python.
        sorts_by_suit: Whether the hand is sorted by suit after a draw, as a player of the real game may have chosen.
    """

    def __init__(self, is_compiled: bool = False) -> None:
        self.run_tables = make_tables(make_start("", 0, 1))
        self._env = kit.SingleEnv(_replay_game(self.run_tables), ("reset", "step")) if is_compiled else None
        self.record: Any = (
            self._env.buffers.states.view(kit.dtype_of(Run))[0] if self._env else np.zeros(1, kit.dtype_of(Run))
        )
        self.run: Run = kit.proxy(self.record[0])
        self.tables: Any = kit.proxy(self.run_tables)
        self.sorts_by_suit = False

    def clear(self) -> None:
        """Zero the run."""
        self.record.view(np.uint8)[:] = 0

    def begin(self, start: Any) -> None:
        """Begin a new run from an array of one `RunStart`."""
        self.run_tables.starts[:] = start
        if self._env:
            self._env.reset()
        else:
            self.clear()
            begin_run(self.run, self.tables, self.tables.starts[0])

    def make(self, move: Move) -> None:
        """Make a move, or raise an `InputError` that says why it is illegal."""
        run = self.run
        parts = (move.verb, move.place, move.option, move.cards)
        if move.verb == ORDER_HAND:
            if move.cards >> run.held or len(move.places) < 2:
                raise InputError(f"Ordering takes two or more of the cards in the hand, which has {run.held}.")
        elif not legality.is_legal(run, self.tables, *parts):
            raise InputError(_why_illegal(run, self.tables, move))
        for place, number in zip(sorted(move.places), [run.hand[source] for source in move.places], strict=True):
            run.hand[place] = number
        if move.verb == ORDER_HAND:
            return
        held_before = {card.serial for card in hand_of(run)} if self.sorts_by_suit else set()
        newest = run.serial  # cards that a move creates are not drawn
        if self._env:
            switches = [move.cards >> place & 1 for place in range(MAX_HELD)]
            self._env.step([move.verb, move.place, move.option, *switches])
        else:
            make_move(run, self.tables, *parts)
        if self.sorts_by_suit and any(
            card.serial not in held_before and card.serial <= newest for card in hand_of(run)
        ):
            self.sort_drawn_hand()

    def sort_drawn_hand(self) -> None:
        """Sort a hand by suit, if the player does. The rules have just sorted it by rank, with Stone cards last."""
        run = self.run
        if self.sorts_by_suit:
            numbers = first(run.hand, run.held)
            numbers.sort(key=lambda number: (run.deck[number].enhancement == c.STONE, run.deck[number].suit))
            for place, number in enumerate(numbers):
                run.hand[place] = number


def _why_illegal(run: Run, tables: RunTables, move: Move) -> str:
    """Return the reason why an illegal move is illegal."""
    verb, index, option, _ = move
    cards = move.cards
    if not legality.is_in_phase(run, verb):
        return f"{c.VERBS[verb]} is not possible in the phase {c.PHASES[run.phase]}."
    if legality.takes_index(verb):
        count = legality.index_count(run, verb)
        if index >= count or option >= legality.option_count(run, verb):
            return f"There is no such position: that list has {plural(count, 'item')}."
        if not (
            legality.allows_index(run, tables, verb, index) and legality.allows_option(run, tables, verb, index, option)
        ):
            return _REFUSALS[verb]
    elif not legality.allows_verb(run, tables, verb):
        return _REFUSALS[verb]

    min_count, max_count, _, forced = legality.card_limits(run, tables, verb, index)
    if cards >> run.held:
        return f"The hand has only {run.held} cards."
    if not min_count <= cards.bit_count() <= max_count:
        allowed = f"{min_count} to {max_count} cards" if min_count < max_count else plural(max_count, "card")
        return f"That takes {allowed}, not {cards.bit_count()}."
    if forced & ~cards:
        return f"{DEFINITIONS[run.blind].name} forces one card, which must be among them."
    return "That card has an edition already."
