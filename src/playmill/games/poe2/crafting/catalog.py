"""The modifiers, essences and ring bases of one patch, and the built-in tables of them."""

import csv
import functools
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from playmill import InputError
from playmill.games.poe2.crafting.user_input import look_up

DATA_DIR = Path(__file__).parents[1] / "data"

NORMAL, MAGIC, RARE = range(3)
RARITY_NAMES = ("Normal", "Magic", "Rare")

# A modifier's side is prefix or suffix. EITHER is for a use that is not limited to one side.
PREFIX, SUFFIX, EITHER = range(3)
SIDES = (PREFIX, SUFFIX)
SIDE_NAMES = ("prefix", "suffix")

USUAL_RARE_SLOTS = (3, 3)  # prefixes, suffixes
MAX_SLOTS = 12  # of any base, on both sides together
MAX_GROUPS = 63  # the compiled game holds a set of groups as the bits of one int64
MAX_ITEM_LEVEL = 100

Range = tuple[float, float]  # the lowest and the highest roll


@dataclass(frozen=True, eq=False)
class Modifier:
    """One tier of a modifier group. A ring holds at most one modifier of each group."""

    group: str  # "A|B" for a desecrated modifier that belongs to two groups
    side: int
    tier: int  # 1 is the best, and is also the tier of a modifier that has only one
    level: int  # the lowest item level that can have it
    weight: int = 0  # 0 if orbs never roll it
    tags: frozenset[str] = frozenset()
    lines: tuple[str, ...] = ()  # as the game shows them, with # for each number
    ranges: tuple[Range, ...] = ()  # one for each #
    affix_name: str = ""  # its part of a Magic ring's name, such as "of the Brute"

    @functools.cached_property
    def blocked_groups(self) -> frozenset[str]:
        """The groups that cannot be added to a ring that has this modifier."""
        return frozenset(self.group.split("|"))


@dataclass(frozen=True)
class RingBase:
    """A base type, such as the Sapphire Ring."""

    name: str
    rare_slots: tuple[int, int]  # prefixes, suffixes
    implicits: tuple[str, ...] = ()  # lines such as "+(20-30)% to Fire Resistance"

    def slots(self, rarity: int) -> tuple[int, int]:
        """Return how many prefixes and suffixes a ring of this base and rarity can hold."""
        if rarity == RARE:
            return self.rare_slots
        return (1, 1) if rarity == MAGIC else (0, 0)


@dataclass(frozen=True, eq=False)
class Catalog:
    """Everything that can be on a ring in one patch."""

    source: str  # the patch or the export's file name, for messages
    modifiers: tuple[Modifier, ...]  # those that crafting can add
    desecrated: tuple[Modifier, ...]  # found on players' rings, but never added here
    enchantments: tuple[str, ...]  # the groups that a Vaal Orb can give
    essences: Mapping[str, tuple[Modifier, ...]]  # each essence or alloy adds one of its modifiers
    bases: tuple[RingBase, ...]

    @functools.cached_property
    def groups(self) -> tuple[str, ...]:
        """The groups that crafting can add, in alphabetical order."""
        return tuple(sorted({modifier.group for modifier in self.modifiers}))

    @property
    def all_modifiers(self) -> tuple[Modifier, ...]:
        """The explicit modifiers that a player's ring can have, including the desecrated ones."""
        return self.modifiers + self.desecrated

    def base(self, name: str) -> RingBase:
        """Return the base that a user names."""
        return look_up(name, {base.name: base for base in self.bases}, "ring base")

    @functools.lru_cache(maxsize=64)  # noqa: B019 (catalogs are few and small)
    def pool(self, item_level: int, min_modifier_level: int = 0) -> dict[str, list[Modifier]]:
        """Return the modifiers that an orb can roll, by group, with the best tier first.

        Greater and Perfect orbs have a minimum modifier level. A group with no tier at that level keeps its best
        tier, at that tier's own weight.
        """
        tiers_by_group: dict[str, list[Modifier]] = {}
        for modifier in sorted(self.modifiers, key=lambda modifier: (modifier.group, modifier.tier)):
            if modifier.weight and modifier.level <= item_level:
                tiers_by_group.setdefault(modifier.group, []).append(modifier)
        return {
            group: [tier for tier in tiers if tier.level >= min_modifier_level] or tiers[:1]
            for group, tiers in tiers_by_group.items()
        }

    def check_item_level(self, base: RingBase, item_level: int) -> None:
        """Refuse an item level that is out of range, or at which too few groups roll to fill the base.

        The rules assume that a free slot can always be filled, which is true of every real modifier table.
        """
        if not 1 <= item_level <= MAX_ITEM_LEVEL:
            raise InputError(f"The item level must be from 1 to {MAX_ITEM_LEVEL}, not {item_level}.")
        for side in SIDES:
            num_groups = sum(tiers[0].side == side for tiers in self.pool(item_level).values())
            if num_groups < base.rare_slots[side]:
                raise InputError(
                    f"At item level {item_level}, {self.source} has {num_groups} {SIDE_NAMES[side]} groups, too few "
                    f"to fill a {base.name}. Raise the item level or use other modifier data."
                )


def split_at_bars(text: str) -> tuple[str, ...]:
    """Return the entries of a list such as "fire|cold", leaving out empty ones."""
    return tuple(entry for entry in text.split("|") if entry)


@functools.cache
def built_in_catalog() -> Catalog:
    """Read the tables in the `data` folder."""
    special_rows = _read_csv("special-modifiers.csv")
    essence_only_rows = [row for row in special_rows if row["pool"] == "essence"]
    modifiers = tuple(_parse_modifier(row) for row in _read_csv("modifiers.csv") + essence_only_rows)

    by_identity = {(modifier.group, SIDE_NAMES[modifier.side], modifier.level): modifier for modifier in modifiers}
    essences: dict[str, tuple[Modifier, ...]] = {}
    for row in _read_csv("essences.csv"):
        modifier = by_identity[row["group"], row["side"], int(row["level"])]
        essences[row["essence"]] = (*essences.get(row["essence"], ()), modifier)

    return Catalog(
        source="patch 0.5",
        modifiers=modifiers,
        desecrated=tuple(_parse_modifier(row) for row in special_rows if row["pool"] == "desecrated"),
        enchantments=tuple(sorted(row["group"] for row in special_rows if row["pool"] == "corruption")),
        essences=essences,
        bases=tuple(_parse_base(row) for row in _read_csv("bases.csv")),
    )


def _read_csv(name: str) -> list[dict[str, str]]:
    with (DATA_DIR / name).open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def _parse_modifier(row: dict[str, str]) -> Modifier:
    return Modifier(
        group=row["group"],
        side=SIDE_NAMES.index(row["side"]),
        tier=int(row.get("tier", 1)),
        level=int(row["level"]),
        weight=int(row.get("weight", 0)),
        tags=frozenset(split_at_bars(row["tags"])),
        lines=tuple(row["text"].split("|")),
        ranges=tuple((float(low), float(high)) for low, high in re.findall(r"(\S+)\.\.(\S+)", row["ranges"])),
        affix_name=row["affix_name"],
    )


def _parse_base(row: dict[str, str]) -> RingBase:
    rare_slots = (int(row["rare_prefixes"]), int(row["rare_suffixes"]))
    return RingBase(row["base"], rare_slots, split_at_bars(row["implicits"]))
