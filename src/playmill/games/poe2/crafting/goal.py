"""The goal of crafting: a tuple of clauses, all of which a finished item meets.

Every clause has the same form. Each explicit modifier adds a whole *amount* to it, and it holds once their sum reaches
what it needs. A clause that counts modifiers gets 0 or 1 from each, and a total gets a rolled value in hundredths.
"""

import functools
import itertools
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from playmill.games.poe2.crafting.catalog import Base
from playmill.games.poe2.crafting.item import Item
from playmill.games.poe2.crafting.modifier import EITHER, SIDE_NAMES, Modifier, ModifierType, Values, fill_in

MAX_CLAUSES = 12
ANY_TIER = 99
HUNDREDTHS = 100

RESISTANCES = ("FireResistance", "ColdResistance", "LightningResistance", "AllResistances", "ChaosResistance")

Amounts = tuple[int, ...]  # by clause


@dataclass(frozen=True)
class Count:
    """Asks for at least `needed` modifiers of some types, each of `max_tier` or better and of at least `min_value`."""

    name: str = field(compare=False)
    types: frozenset[ModifierType]
    needed: int = 1
    max_tier: int = ANY_TIER
    min_value: float = 0  # of the modifier's first line

    def concerns(self, modifier: Modifier) -> bool:
        """Return whether some tier of this modifier counts."""
        return modifier.type in self.types

    def positions_read(self, modifier: Modifier) -> Iterable[int]:
        """Return the positions of the modifier's values on which its amount depends."""
        if self.min_value and self.concerns(modifier) and modifier.lines:
            return modifier.positions_of(modifier.lines[0])
        return ()

    def amount(self, modifier: Modifier, values: Values) -> int:
        is_good_tier = self.concerns(modifier) and modifier.tier <= self.max_tier
        if not (is_good_tier and self.min_value):
            return int(is_good_tier)
        return int(bool(modifier.lines) and _line_value(modifier, modifier.lines[0], values) >= self.min_value)

    def __str__(self) -> str:
        """Return the clause as an expression, such as "2 resistances t3"."""
        text = self.name
        if self.min_value:
            text = f"{self.needed}x {text} {self.min_value:g}+"
        elif self.needed > 1:
            text = f"{self.needed} {text}" if "#" in text or "/" in text else f"{self.needed} {text}s"
        return f"{text} t{self.max_tier}" if self.max_tier < ANY_TIER else text


@dataclass(frozen=True)
class Total:
    """Asks that the values of some lines add up to at least `needed` hundredths."""

    name: str = field(compare=False)  # with # for the number
    multipliers: tuple[tuple[str, int], ...]  # each line that counts, and how many times
    needed: int

    def concerns(self, modifier: Modifier) -> bool:
        return any(line in modifier.lines for line, _ in self.multipliers)

    def positions_read(self, modifier: Modifier) -> Iterable[int]:
        lines = [line for line, _ in self.multipliers if line in modifier.lines]
        return [position for line in lines for position in modifier.positions_of(line)]

    def amount(self, modifier: Modifier, values: Values) -> int:
        terms = (
            times * _line_value(modifier, line, values) for line, times in self.multipliers if line in modifier.lines
        )
        return min(round(HUNDREDTHS * sum(terms)), self.needed)

    def __str__(self) -> str:
        return fill_in(self.name, [f"{self.needed / HUNDREDTHS:g}"] * self.name.count("#"))


@dataclass(frozen=True)
class OpenSlots:
    """Asks for `needed` free slots. Each modifier takes one from those of the item's rarity: see `start_amounts`."""

    side: int
    needed: int

    def concerns(self, modifier: Modifier) -> bool:
        return False

    def positions_read(self, modifier: Modifier) -> Iterable[int]:
        return ()

    def amount(self, modifier: Modifier, values: Values) -> int:
        return -1 if self.side in (modifier.side, EITHER) else 0

    def __str__(self) -> str:
        if self.side == EITHER:
            return f"{self.needed} open slot" + ("s" if self.needed > 1 else "")
        return f"{self.needed} open {SIDE_NAMES[self.side]}" + ("es" if self.needed > 1 else "")


Clause = Count | Total | OpenSlots
Goal = tuple[Clause, ...]


def _line_value(modifier: Modifier, line: str, values: Values) -> float:
    """Return the value of one line. That of "Adds # to # Damage" is the mean of its numbers."""
    numbers = [values[position] for position in modifier.positions_of(line)]
    return sum(numbers) / len(numbers) if numbers else 0.0


def start_amounts(goal: Goal, base: Base, rarity: int) -> Amounts:
    """Return each clause's amount on an item without modifiers, which is 0 except for open slots."""
    prefixes, suffixes = base.slots(rarity)
    slots = (prefixes, suffixes, prefixes + suffixes)
    return tuple(slots[clause.side] if isinstance(clause, OpenSlots) else 0 for clause in goal)


def amounts_of(goal: Goal, modifier: Modifier, values: Values | None = None) -> Amounts:
    """Return what a modifier adds to each clause. Without `values`, it has its best rolls."""
    values = values or tuple(high for _, high in modifier.ranges)
    return tuple(clause.amount(modifier, values) for clause in goal)


def is_wanted(goal: Goal, modifier: Modifier) -> bool:
    """Return whether some roll of the modifier counts towards a clause."""
    return any(amount > 0 for amount in amounts_of(goal, modifier))


@functools.lru_cache(maxsize=8192)
def possible_rolls(goal: Goal, modifier: Modifier) -> Mapping[Amounts, list[Values]]:
    """Return the equally likely rolls of a new modifier, by what they add to each clause, lowest first.

    A number that the goal does not read is given at its lowest only.
    """
    read = {position for clause in goal for position in clause.positions_read(modifier)}
    choices = [
        modifier.possible_rolls(position) if position in read else [low]
        for position, (low, _) in enumerate(modifier.ranges)
    ]
    rolls = defaultdict(list)
    for values in itertools.product(*choices):
        rolls[amounts_of(goal, modifier, values)].append(values)
    return dict(sorted(rolls.items()))


def amount_probs(goal: Goal, modifier: Modifier) -> dict[Amounts, float]:
    """Return the distribution of what a newly rolled modifier adds to each clause."""
    rolls = possible_rolls(goal, modifier)
    num_rolls = sum(map(len, rolls.values()))
    return {amounts: len(values) / num_rolls for amounts, values in rolls.items()}


def item_amounts(goal: Goal, item: Item) -> Amounts:
    """Return each clause's amount on an item. It must have the values that the goal reads."""
    rolls = dict(item.rolls)
    terms = [amounts_of(goal, modifier, rolls.get(modifier)) for modifier in item.modifiers]
    return tuple(map(sum, zip(start_amounts(goal, item.base, item.rarity), *terms, strict=True)))


def meets_goal(goal: Goal, item: Item) -> bool:
    return all(amount >= clause.needed for clause, amount in zip(goal, item_amounts(goal, item), strict=True))


def describe_goal(goal: Goal) -> str:
    """Return the goal as an expression that `load_goal` reads back."""
    return ", ".join(map(str, goal))


def clause_size(clause: Clause) -> int:
    """Return how many parts of the goal a clause is: one for a total, or else the number that it counts."""
    return 1 if isinstance(clause, Total) else clause.needed
