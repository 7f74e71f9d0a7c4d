"""One tier of an explicit modifier, and how the game shows it."""

import functools
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

# A modifier's side is prefix or suffix. EITHER is for a use that is not limited to one side.
PREFIX, SUFFIX, EITHER = range(3)
SIDES = (PREFIX, SUFFIX)
SIDE_NAMES = ("prefix", "suffix")

# Each exclusive modifier of desecration belongs to one of these.
LORDS = ("Ulaman", "Amanamu", "Kurgal")

ABYSSAL_MARK = "EssenceAbyss"  # the group of the modifier that the next bone replaces

Range = tuple[float, float]  # the lowest and the highest roll
Values = tuple[float, ...]  # a roll for each of a modifier's ranges


class ModifierType(NamedTuple):
    """What all the tiers of one modifier have in common. A group may have several types."""

    group: str
    side: int
    lines: tuple[str, ...]


@dataclass(frozen=True, eq=False)
class Modifier:
    """One tier of a modifier on one item class. An item holds at most one modifier of each group."""

    group: str  # "A|B" for a modifier that belongs to two groups
    side: int
    tier: int  # 1 is the best, and is also the tier of a modifier that has only one
    level: int  # the lowest item level that can have it
    weight: int = 0  # 0 if orbs never roll it
    tags: frozenset[str] = frozenset()
    lines: tuple[str, ...] = ()  # as the game shows them, with # for each number
    ranges: tuple[Range, ...] = ()  # one for each #
    affix_name: str = ""  # its part of a Magic item's name, such as "of the Brute"; known only for some
    is_exclusive: bool = False  # whether only desecration gives it
    element: str = ""  # its damage type, on a class whose modifiers of different types bar each other
    barred_elements: frozenset[str] = frozenset()  # the types that cannot be added to an item that has it

    @functools.cached_property
    def type(self) -> ModifierType:
        return ModifierType(self.group, self.side, self.lines)

    @functools.cached_property
    def blocked_groups(self) -> frozenset[str]:
        """The groups that cannot be added to an item that has this modifier."""
        return frozenset(self.group.split("|"))

    def belongs_to(self, lord: str) -> bool:
        return f"{lord.lower()}_mod" in self.tags

    def positions_of(self, line: str) -> range:
        """Return the positions of one line's numbers among the modifier's ranges."""
        start = sum(earlier.count("#") for earlier in self.lines[: self.lines.index(line)])
        return range(start, start + line.count("#"))

    def possible_rolls(self, position: int) -> list[float]:
        """Return the values that one of its numbers can roll, each of which is equally likely."""
        low, high = self.ranges[position]
        steps = self.steps_per_unit(position)
        return [roll / steps for roll in range(round(low * steps), round(high * steps) + 1)]

    def steps_per_unit(self, position: int) -> int:
        """Return 1 if a number rolls whole values, 10 if it rolls tenths, and 100 if it rolls hundredths."""
        if all(end % 1 == 0 for end in self.ranges[position]):
            return 1
        return 100 if any("Leech" in line or "Critical" in line for line in self.lines) else 10

    def show(self, values: Sequence[float | None] | None = None) -> str:
        """Return its lines as the game writes them, with the range in place of each value that is not given."""
        numbers = [
            format_range(span) if value is None else f"{value:g}"
            for span, value in zip(self.ranges, values or [None] * len(self.ranges), strict=True)
        ]
        return fill_in(", ".join(self.lines), numbers) or self.group


def format_range(span: Range) -> str:
    low, high = span
    return f"{low:g}" if low == high else f"({low:g}-{high:g})"


def fill_in(text: str, numbers: Sequence[str]) -> str:
    """Return `text` with one of `numbers` in place of each #."""
    remaining = iter(numbers)
    return re.sub("#", lambda _: next(remaining), text)


# What a bone leaves on each side until it is revealed. It takes a slot, and blocks no real group.
UNREVEALED = tuple(
    Modifier("Unrevealed", side, tier=1, level=1, lines=(f"Desecrated {SIDE_NAMES[side].title()}",)) for side in SIDES
)
