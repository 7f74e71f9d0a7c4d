"""How a joker is declared."""

import math
from collections.abc import Callable, Mapping
from dataclasses import KW_ONLY, dataclass, field
from typing import Any

from playmill import kit
from playmill.games.balatro import terms as t
from playmill.games.balatro.state import Chosen, Run

ARGUMENTS = ("run", "book", "me", "card")
"""A joker's rule takes any of these, by name. `me` is the joker that has the effect, and not one that copies it."""


@dataclass(frozen=True)
class On:
    """What a joker does at an event. If the conditions hold, each gain is multiplied by the amount."""

    event: int
    rule: Callable[..., Any] | None = None
    """Returns the amount, where true is 1, and may do anything else. Without one, the amount is 1."""
    _: KW_ONLY
    by_counter: bool = False
    """The amount is the joker's counter."""

    ranks: str = ""
    """The event's card has one of these. This, `suit` and `face` fail on a debuffed card."""
    suit: int = -1
    face: bool = False
    enhancement: int = t.PLAIN
    hand: int = -1
    """The played cards contain this hand type."""
    chance: tuple[int, str] | None = None
    """1 in so many, from this stream. It is rolled last."""

    chips: float = 0
    mult: float = 0
    times: float = 0
    money: int = 0
    gives: int = 0
    """What the event asks for: more triggers, or dollars in the payout."""
    grow: float = 0
    """Added to the counter. Such an effect is never copied."""
    gone_at: float = -math.inf
    """The joker leaves once its counter is this low."""
    creates: tuple[int, str] | None = None
    """A consumable of this kind and source. Without a free slot, nothing is rolled or gained."""

    copied: bool = True
    """Whether a joker that copies this one has the effect. None has at a round's end or in the payout."""
    even_debuffed: bool = False

    def __post_init__(self) -> None:
        if self.event >= t.CARD_ADDED and (self.rule or self.by_counter):
            raise ValueError("An effect at this event cannot have an amount: see `effects.announce`.")


@dataclass(frozen=True)
class Joker:
    key: str
    name: str
    cost: int
    text: str
    """{} stands for the counter."""
    effects: tuple[On, ...]
    rarity: int
    perks: Mapping[int, int] = field(default_factory=dict)
    perks_follow_counter: bool = False
    counter: float | None = None
    """Where it starts, if it has one."""
    countdown: int = 0
    names_hand: bool = False
    """The counter is a hand type, drawn when the joker is made."""
    copy_restarts: bool = False
    copies: int = 0
    gate: int = t.UNGATED
    may_be_eternal: bool = True
    may_perish: bool = True


class Pool:
    def __init__(self, rarity: int) -> None:
        self._rarity, self.jokers = rarity, list[Joker]()

    def add(self, key: str, name: str, cost: int, text: str, *effects: On, **more: Any) -> None:
        self.jokers.append(Joker(f"j_{key}", name, cost, text, effects, self._rarity, **more))


CHIPS_BY_COUNTER = On(t.MAIN, chips=1, by_counter=True)
MULT_BY_COUNTER = On(t.MAIN, mult=1, by_counter=True)
TIMES_COUNTER = On(t.MAIN, times=1, by_counter=True)


@kit.rule
def scores(played: Chosen, place: int) -> bool:
    return played.scoring >> place & 1 == 1


@kit.rule
def is_lone_first_play(run: Run) -> bool:
    return run.hands_used == 0 and run.played.count == 1
