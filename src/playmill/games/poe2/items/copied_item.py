"""What an item's text says, which may not be enough to know all its modifiers."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from playmill.games.poe2.crafting.catalog import NORMAL, RARITY_NAMES, Base, Catalog
from playmill.games.poe2.crafting.item import MARKS, Item
from playmill.games.poe2.crafting.modifier import PREFIX, SIDE_NAMES, SUFFIX, UNREVEALED, Modifier


class Affix(NamedTuple):
    """An explicit modifier on the item, with its rolled values."""

    side: int
    modifier: Modifier | None  # None if it is unrevealed, or not in the catalog
    values: tuple[float | None, ...] | None = None  # before quality; an entry is None if a summed line hides it
    marks: frozenset[str] = frozenset()
    is_unrevealed: bool = False

    @property
    def tier(self) -> int | None:
        """The tier, or None if the modifier is unknown or is one that orbs never roll."""
        return self.modifier.tier if self.modifier and self.modifier.weight else None

    def to_json(self, catalog: Catalog) -> dict[str, Any]:
        """Return the affix as `read` prints it. It has a `text` if its group and tier would not identify it."""
        modifier = self.modifier
        text = {}
        if modifier is not None:
            rolled_types = {other.type for other in catalog.modifiers if other.weight and other.group == modifier.group}
            if rolled_types != {modifier.type}:
                text = {"text": ", ".join(modifier.lines)}
        return {
            "side": SIDE_NAMES[self.side],
            "group": modifier.group if modifier else None,
            "tier": self.tier,
            "values": None if self.values is None else [_int_if_whole(value) for value in self.values],
            **text,
            **{mark: True for mark in MARKS if mark in self.marks},
        }

    def __str__(self) -> str:
        """Return the affix in the game's lines, such as "+33% to Cold Resistance (T3 suffix)"."""
        side_name = SIDE_NAMES[self.side]
        notes = [f"T{self.tier} {side_name}" if self.tier else side_name]
        notes += [mark for mark in MARKS if mark in self.marks]
        if self.modifier is None:
            text = "An unrevealed modifier" if self.is_unrevealed else "An unknown modifier"
        else:
            text = self.modifier.show(self.values)
        return f"{text} ({', '.join(notes)})"


# One set of explicit modifiers that would give the item's text.
Reading = tuple[Affix, ...]


class Quality(NamedTuple):
    """An item's quality. That from a catalyst raises the values of the modifiers that have its type as a tag."""

    type: str | None  # such as "Life"; None if the text gives no type
    percent: int


@dataclass
class CopiedItem:
    """An item as `read` returns it. The parser fills in the fields as it goes through the text."""

    catalog: Catalog = field(repr=False, compare=False)
    rarity: int
    base: Base
    item_level: int = 0
    name: str | None = None
    identified: bool = True
    corrupted: bool = False
    sealed: str | None = None
    """The property, such as "mirrored", that rules out crafting although the item is not corrupted."""
    fractured_item: bool = False
    has_sockets: bool = False
    quality: Quality | None = None
    implicits: list[str] = field(default_factory=list)
    enchants: list[str] = field(default_factory=list)
    runes: list[str] = field(default_factory=list)
    readings: list[Reading] = field(default_factory=lambda: [()])
    """Each set of explicit modifiers that would give this text."""
    summed_lines: dict[str, tuple[float, ...]] = field(default_factory=dict)
    """The values of each line that may add up several modifiers, by its wording with # for each number."""
    out_of_range: list[str] = field(default_factory=list)
    """Lines whose value is just outside all of the catalog's tiers. They count as the nearest tier."""
    ignored: list[str] = field(default_factory=list)
    """Lines that were understood, and have no bearing on crafting."""
    unread: list[str] = field(default_factory=list)
    """Lines that were not understood."""
    unmatched_lines: list[str] = field(default_factory=list)
    """The unread lines that may be explicit modifiers. If there are any, the item is not fully known."""

    def to_item(self, reading: Reading) -> Item:
        """Return the item under one reading, with the rolls of the modifiers whose values are all known.

        An unknown modifier takes a slot, but blocks no group and counts for no goal.
        """
        self.catalog.check_item_level(self.base, self.item_level)
        item = Item(self.base, self.item_level, self.rarity, corrupted=self.corrupted or self.sealed is not None)
        for index, affix in enumerate(reading):
            stand_in = UNREVEALED[affix.side] if affix.is_unrevealed else Modifier(f"unknown {index}", affix.side, 1, 1)
            modifier = affix.modifier or stand_in
            item = item.with_checked_modifier(modifier, affix.marks | _implied_marks(affix))
            values = tuple(value for value in affix.values or () if value is not None)
            if values and len(values) == len(modifier.ranges):
                item = item._replace(rolls=item.rolls | {(modifier, values)})
        return item

    @property
    def craftable(self) -> bool:
        return self.identified and not self.corrupted and self.sealed is None

    @property
    def certain_affixes(self) -> Reading:
        """The affixes that all the readings have."""
        return tuple(affix for affix in self.readings[0] if all(affix in reading for reading in self.readings))

    def uncertain_affixes(self, reading: Reading) -> Reading:
        """Return the affixes of `reading` that are not certain."""
        certain = self.certain_affixes
        return tuple(affix for affix in reading if affix not in certain)

    def describe_reading(self, reading: Reading, readings: Sequence[Reading]) -> str:
        """Return the words that set `reading` apart from the other `readings`."""
        return " and ".join(str(affix) for affix in reading if not all(affix in other for other in readings))

    @property
    def remedy_for_ambiguity(self) -> str:
        """A sentence on how to give the item so that it has only one reading."""
        if len(self.readings) == 1 and self.has_unmarked_fracture:
            return "Add ' (fractured)' to the line of the fractured modifier."
        return "Copy the item with Ctrl+Alt+C, or give its modifiers' values in JSON."

    @property
    def has_unmarked_fracture(self) -> bool:
        """Whether the text says that the item is fractured, but not which modifier is."""
        is_marked = any("fractured" in affix.marks for affix in self.readings[0])
        return self.fractured_item and self.identified and not is_marked and not self.unmatched_lines

    def readings_with_fractures(self) -> list[Reading]:
        """Return the readings, each repeated for every modifier that an unmarked fracture could be on."""
        if not self.has_unmarked_fracture:
            return self.readings
        readings = []
        for reading in self.readings:
            for index, affix in enumerate(reading):
                if "desecrated" not in affix.marks:
                    fractured = affix._replace(marks=affix.marks | {"fractured"})
                    readings.append((*reading[:index], fractured, *reading[index + 1 :]))
        return readings or self.readings

    def open_slots(self, side: int) -> int | None:
        """Return the number of free slots on one side, or None if the text does not tell."""
        counts = {sum(affix.side == side for affix in reading) for reading in self.readings}
        shows_modifiers = self.identified or self.rarity == NORMAL
        if len(counts) > 1 or self.unmatched_lines or not shows_modifiers:
            return None
        return self.base.slots(self.rarity)[side] - counts.pop()

    def to_json(self) -> dict[str, Any]:
        """Return what `playmill poe2 read --json` prints."""
        only_if_present: dict[str, Any] = {}
        if len(self.readings) > 1:
            only_if_present["one_of"] = [
                self._affixes_to_json(self.uncertain_affixes(reading)) for reading in self.readings
            ]
        if self.has_unmarked_fracture:
            only_if_present["fractured_mod_unknown"] = True
        if self.out_of_range:
            only_if_present["out_of_range"] = self.out_of_range
        return {
            "rarity": RARITY_NAMES[self.rarity].lower(),
            "name": self.name,
            "base": self.base.name,
            "class": self.base.item_class,
            "item_level": self.item_level,
            "identified": self.identified,
            "corrupted": self.corrupted,
            "fractured_item": self.fractured_item,
            "quality": self.quality._asdict() if self.quality else None,
            "implicits": self.implicits,
            "enchants": self.enchants,
            "runes": self.runes,
            "mods": self._affixes_to_json(self.certain_affixes),
            **only_if_present,
            "open_prefixes": self.open_slots(PREFIX),
            "open_suffixes": self.open_slots(SUFFIX),
            "craftable": self.craftable,
            "ignored": self.ignored,
            "unread": self.unread,
        }

    def _affixes_to_json(self, affixes: Iterable[Affix]) -> list[dict[str, Any]]:
        return [affix.to_json(self.catalog) for affix in affixes]


def _implied_marks(affix: Affix) -> set[str]:
    """Return the mark that a modifier has because orbs never roll it, whether or not the text shows that mark."""
    if affix.modifier is None or affix.modifier.weight:
        return set()
    return {"desecrated" if affix.modifier.is_exclusive else "crafted"}


def _int_if_whole(value: float | None) -> float | None:
    return int(value) if value is not None and value % 1 == 0 else value
