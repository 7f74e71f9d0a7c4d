"""The classes that describe a joker and its effects."""

import math
from collections.abc import Callable, Mapping
from dataclasses import KW_ONLY, dataclass, field
from typing import Any

from playmill import kit
from playmill.games.balatro import constants as c
from playmill.games.balatro.state import Chosen, Run

ARGUMENTS = ("run", "tables", "me", "card")
"""The arguments that a joker's rule may take, by name.

`card` is the event's card. `me` is the joker that owns the effect, even when Blueprint or Brainstorm copies it.
"""


@dataclass(frozen=True)
class On:
    """What a joker does at an event.

    The fields from `ranks` to `chance` are conditions, which must all hold. The fields from `chips` to `grow` are
    results. Each result is multiplied by the effect's *amount*, which is 1 unless `rule` or `by_counter` gives
    another. An amount of 0 means that nothing happens.
    """

    event: int
    rule: Callable[..., Any] | None = None
    """A function that returns the amount, with True as 1, and may change the run. Without one, the amount is 1."""
    _: KW_ONLY
    by_counter: bool = False
    """Whether the amount is the joker's counter."""

    ranks: str = ""
    """The event's card must have one of these ranks. `ranks`, `suit` and `face` all fail on a debuffed card."""
    suit: int = -1
    face: bool = False
    enhancement: int = c.PLAIN
    hand: int = -1
    """The played cards must contain this hand type."""
    chance: tuple[int, str] | None = None
    """(n, stream): the effect happens 1 time in n. It is rolled after the other conditions."""

    chips: float = 0
    mult: float = 0
    times: float = 0
    """The factor for the mult: XMult."""
    money: int = 0
    gives: int = 0
    """The answer to an event that asks for a number: retriggers, or dollars in the payout."""
    grow: float = 0
    """What is added to the joker's counter. Such an effect is never copied."""
    gone_at: float = -math.inf
    """The joker is destroyed once its counter is this low."""
    creates: tuple[int, str] | None = None
    """(kind, source) of a consumable to create. Without a free slot, nothing is rolled and nothing happens."""

    copied: bool = True
    """Whether Blueprint and Brainstorm copy the effect. They never do at ROUND_END or PAYOUT."""
    even_debuffed: bool = False

    def __post_init__(self) -> None:
        if self.event >= c.CARD_ADDED and (self.rule or self.by_counter):
            raise ValueError("An effect at this event cannot have a rule or by_counter: see `trigger_simple_effects`.")


@dataclass(frozen=True)
class Joker:
    """A joker's description."""

    key: str
    name: str
    cost: int
    text: str
    """The description that the player reads. {} stands for the counter: the number that a scaling joker shows."""
    effects: tuple[On, ...]
    rarity: int
    perks: Mapping[int, int] = field(default_factory=dict)
    perks_follow_counter: bool = False
    """Whether the perks are multiplied by the counter."""
    counter: float | None = None
    """The counter's first value, if the joker has one."""
    countdown: int = 0
    names_hand: bool = False
    """Whether the counter is a hand type, which is drawn when the joker is created."""
    copy_restarts: bool = False
    """Whether a duplicate of the joker starts with its counter at 0."""
    copies: int = 0
    """COPIES_NEXT or COPIES_FIRST, if the joker acts as another."""
    gate: int = c.UNGATED
    may_be_eternal: bool = True
    may_perish: bool = True


class JokerPool:
    """The jokers of one rarity, in the game's order."""

    def __init__(self, rarity: int) -> None:
        self._rarity = rarity
        self.jokers: list[Joker] = []

    def add(self, key: str, name: str, cost: int, text: str, *effects: On, **more: Any) -> None:
        """Append a joker. `key` lacks the prefix j_, and `more` are further fields of `Joker`."""
        self.jokers.append(Joker(f"j_{key}", name, cost, text, effects, self._rarity, **more))


CHIPS_BY_COUNTER = On(c.MAIN, chips=1, by_counter=True)
MULT_BY_COUNTER = On(c.MAIN, mult=1, by_counter=True)
TIMES_COUNTER = On(c.MAIN, times=1, by_counter=True)


@kit.rule
def scores(played: Chosen, place: int) -> bool:
    """Return whether the played card at `place` is a scoring card."""
    return played.scoring >> place & 1 == 1


@kit.rule
def is_lone_first_play(run: Run) -> bool:
    """Return whether the round's first hand is being played, and has a single card."""
    return run.hands_used == 0 and run.played.count == 1
