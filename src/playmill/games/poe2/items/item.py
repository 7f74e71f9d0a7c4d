"""What an item's text says, which may be less than the whole ring."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

from playmill.games.poe2.crafting.catalog import (
    NORMAL,
    PREFIX,
    RARITY_NAMES,
    SIDE_NAMES,
    SUFFIX,
    Base,
    Catalog,
    Modifier,
)
from playmill.games.poe2.crafting.ring import MARKS, Ring, check_item_level, with_modifier


class Affix(NamedTuple):
    """An explicit modifier on the item."""

    side: int
    modifier: Modifier | None  # None if it is unrevealed, or not in the data
    values: tuple[float | None, ...] | None = None  # before quality; None where a merged line hides one
    marks: frozenset[str] = frozenset()

    @property
    def tier(self) -> int | None:
        """A modifier that orbs never roll has none."""
        return self.modifier.tier if self.modifier and self.modifier.weight else None

    def to_json(self) -> dict[str, Any]:
        values = self.values and [value if value is None or value % 1 else int(value) for value in self.values]
        return {
            "side": SIDE_NAMES[self.side],
            "group": self.modifier and self.modifier.group,
            "tier": self.tier,
            "values": None if values is None else list(values),
            **{mark: True for mark in MARKS if mark in self.marks},
        }

    def __str__(self) -> str:
        name = self.modifier.group if self.modifier else "unrevealed" if "desecrated" in self.marks else "unknown"
        notes = ", ".join([SIDE_NAMES[self.side], *(mark for mark in MARKS if mark in self.marks)])
        return f"{name}{f' t{self.tier}' if self.tier else ''} ({notes})"


Reading = tuple[Affix, ...]


class Quality(NamedTuple):
    type: str | None
    percent: int


@dataclass
class Item:
    rarity: int
    base: Base
    item_level: int = 0
    name: str | None = None
    identified: bool = True
    corrupted: bool = False
    sealed: str | None = None
    """The line, such as "Mirrored", that rules crafting out though the ring is not corrupted."""
    fractured_item: bool = False
    has_sockets: bool = False
    out_of_range: list[str] = field(default_factory=list)
    """Lines with a value just outside all of today's tiers, which count as the nearest one."""
    quality: Quality | None = None
    implicits: list[str] = field(default_factory=list)
    enchants: list[str] = field(default_factory=list)
    runes: list[str] = field(default_factory=list)
    readings: list[Reading] = field(default_factory=lambda: [()])
    """Each set of modifiers that would give this text."""
    ignored: list[str] = field(default_factory=list)
    """Lines that were understood, and have no bearing on crafting."""
    unread: list[str] = field(default_factory=list)
    """Lines that were not understood."""
    puzzles: list[str] = field(default_factory=list)
    """Those of the unread lines without which the ring is not known."""

    @classmethod
    def of(cls, ring: Ring) -> "Item":
        affixes = tuple(
            Affix(each.side, each, None, frozenset(mark for mark in MARKS if getattr(ring, mark) is each))
            for each in sorted(ring.modifiers, key=lambda each: (each.side, each.group))
        )
        state = {"corrupted": ring.corrupted, "fractured_item": ring.fractured is not None, "readings": [affixes]}
        return cls(ring.rarity, ring.base, ring.item_level, **state)  # type: ignore[arg-type]

    @property
    def craftable(self) -> bool:
        return self.identified and not self.corrupted and self.sealed is None

    @property
    def certain(self) -> Reading:
        return tuple(affix for affix in self.readings[0] if all(affix in reading for reading in self.readings))

    @property
    def hides_fracture(self) -> bool:
        marked = any("fractured" in affix.marks for affix in self.readings[0])
        return self.fractured_item and self.identified and not marked and not self.puzzles

    def open_slots(self, side: int) -> int | None:
        """None if the text does not tell."""
        counts = {sum(affix.side == side for affix in reading) for reading in self.readings}
        is_known = len(counts) == 1 and not self.puzzles and (self.identified or self.rarity == NORMAL)
        return self.base.slots(self.rarity)[side] - counts.pop() if is_known else None

    def differences(self, readings: list[Reading]) -> list[Reading]:
        return [tuple(each for each in reading if each not in self.certain) for reading in readings]

    def possibilities(self) -> list[Reading]:
        """The readings, and within each every modifier that an unmarked fracture could be."""
        if not self.hides_fracture:
            return self.readings
        return [
            tuple(each._replace(marks=each.marks | {"fractured"}) if each is pick else each for each in reading)
            for reading in self.readings
            for pick in reading
            if "desecrated" not in pick.marks
        ] or self.readings

    def ring(self, reading: Reading, catalog: Catalog) -> Ring:
        """A modifier that is unrevealed or unknown takes a slot, blocks nothing and serves no goal."""
        check_item_level(catalog, self.base, self.item_level)
        ring = Ring(self.base, self.item_level, self.rarity, corrupted=self.corrupted or self.sealed is not None)
        for place, affix in enumerate(reading):
            ring = with_modifier(ring, affix.modifier or Modifier(f"unknown {place}", affix.side, 1, 1), affix.marks)
        return ring

    def to_json(self) -> dict[str, Any]:
        choices = [[affix.to_json() for affix in each] for each in self.differences(self.readings)]
        return {
            "rarity": RARITY_NAMES[self.rarity].lower(),
            "name": self.name,
            "base": self.base.name,
            "item_level": self.item_level,
            "identified": self.identified,
            "corrupted": self.corrupted,
            "fractured_item": self.fractured_item,
            "quality": self.quality and self.quality._asdict(),
            "implicits": self.implicits,
            "enchants": self.enchants,
            "runes": self.runes,
            "mods": [affix.to_json() for affix in self.certain],
            **({"one_of": choices} if len(choices) > 1 else {}),
            **({"fractured_mod_unknown": True} if self.hides_fracture else {}),
            **({"out_of_range": self.out_of_range} if self.out_of_range else {}),
            "open_prefixes": self.open_slots(PREFIX),
            "open_suffixes": self.open_slots(SUFFIX),
            "craftable": self.craftable,
            "ignored": self.ignored,
            "unread": self.unread,
        }
