"""What an item's text says about a ring, which may not be enough to know all its modifiers."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

from playmill.games.poe2.crafting.catalog import (
    NORMAL,
    PREFIX,
    RARITY_NAMES,
    SIDE_NAMES,
    SUFFIX,
    Catalog,
    Modifier,
    RingBase,
)
from playmill.games.poe2.crafting.ring import MARKS, Ring


class Affix(NamedTuple):
    """An explicit modifier on the item, with its rolled values."""

    side: int
    modifier: Modifier | None  # None if it is unrevealed, or not in the catalog
    values: tuple[float | None, ...] | None = None  # before quality; an entry is None if a summed line hides it
    marks: frozenset[str] = frozenset()

    @property
    def tier(self) -> int | None:
        """The tier, or None if the modifier is unknown or is one that orbs never roll."""
        return self.modifier.tier if self.modifier and self.modifier.weight else None

    def to_json(self) -> dict[str, Any]:
        return {
            "side": SIDE_NAMES[self.side],
            "group": self.modifier.group if self.modifier else None,
            "tier": self.tier,
            "values": None if self.values is None else [_int_if_whole(value) for value in self.values],
            **{mark: True for mark in MARKS if mark in self.marks},
        }

    def __str__(self) -> str:
        if self.modifier is None:
            name = "unrevealed" if "desecrated" in self.marks else "unknown"
        elif self.tier is None:
            name = self.modifier.group
        else:
            name = f"{self.modifier.group} t{self.tier}"
        notes = [SIDE_NAMES[self.side], *(mark for mark in MARKS if mark in self.marks)]
        return f"{name} ({', '.join(notes)})"


# One set of explicit modifiers that would give the item's text.
Reading = tuple[Affix, ...]


class Quality(NamedTuple):
    """The quality from a catalyst, which raises the values of the modifiers that have its type as a tag."""

    type: str | None  # such as "Life"; None if the text gives no type
    percent: int


@dataclass
class CopiedItem:
    """A ring as `read` returns it. The parser fills in the fields as it goes through the text."""

    rarity: int
    base: RingBase
    item_level: int = 0
    name: str | None = None
    identified: bool = True
    corrupted: bool = False
    sealed: str | None = None
    """The property, such as "mirrored", that rules out crafting although the ring is not corrupted."""
    fractured_item: bool = False
    has_sockets: bool = False
    quality: Quality | None = None
    implicits: list[str] = field(default_factory=list)
    enchants: list[str] = field(default_factory=list)
    runes: list[str] = field(default_factory=list)
    readings: list[Reading] = field(default_factory=lambda: [()])
    """Each set of explicit modifiers that would give this text."""
    out_of_range: list[str] = field(default_factory=list)
    """Lines whose value is just outside all of the catalog's tiers. They count as the nearest tier."""
    ignored: list[str] = field(default_factory=list)
    """Lines that were understood, and have no bearing on crafting."""
    unread: list[str] = field(default_factory=list)
    """Lines that were not understood."""
    unmatched_lines: list[str] = field(default_factory=list)
    """The unread lines that may be explicit modifiers. If there are any, the ring is not fully known."""

    @classmethod
    def from_ring(cls, ring: Ring) -> "CopiedItem":
        modifiers = sorted(ring.modifiers, key=lambda modifier: (modifier.side, modifier.group))
        reading = tuple(Affix(modifier.side, modifier, marks=ring.marks_of(modifier)) for modifier in modifiers)
        return cls(
            ring.rarity,
            ring.base,
            ring.item_level,
            corrupted=ring.corrupted,
            fractured_item=ring.fractured is not None,
            readings=[reading],
        )

    def to_ring(self, reading: Reading, catalog: Catalog) -> Ring:
        """Return the ring under one reading.

        An unrevealed or unknown modifier takes a slot, but blocks no group and counts for no goal.
        """
        catalog.check_item_level(self.base, self.item_level)
        ring = Ring(self.base, self.item_level, self.rarity, corrupted=self.corrupted or self.sealed is not None)
        for index, affix in enumerate(reading):
            modifier = affix.modifier or Modifier(f"unknown {index}", affix.side, tier=1, level=1)
            ring = ring.with_checked_modifier(modifier, affix.marks)
        return ring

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

    def describe_reading(self, reading: Reading) -> str:
        """Return the words that set `reading` apart from the others."""
        return " and ".join(map(str, self.uncertain_affixes(reading)))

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
                [affix.to_json() for affix in self.uncertain_affixes(reading)] for reading in self.readings
            ]
        if self.has_unmarked_fracture:
            only_if_present["fractured_mod_unknown"] = True
        if self.out_of_range:
            only_if_present["out_of_range"] = self.out_of_range
        return {
            "rarity": RARITY_NAMES[self.rarity].lower(),
            "name": self.name,
            "base": self.base.name,
            "item_level": self.item_level,
            "identified": self.identified,
            "corrupted": self.corrupted,
            "fractured_item": self.fractured_item,
            "quality": self.quality._asdict() if self.quality else None,
            "implicits": self.implicits,
            "enchants": self.enchants,
            "runes": self.runes,
            "mods": [affix.to_json() for affix in self.certain_affixes],
            **only_if_present,
            "open_prefixes": self.open_slots(PREFIX),
            "open_suffixes": self.open_slots(SUFFIX),
            "craftable": self.craftable,
            "ignored": self.ignored,
            "unread": self.unread,
        }


def _int_if_whole(value: float | None) -> float | None:
    return int(value) if value is not None and value % 1 == 0 else value
