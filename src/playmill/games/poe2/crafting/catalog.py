"""What can be on a ring: modifiers, essences and bases."""

import csv
import functools
import re
import unicodedata
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from playmill import InputError
from playmill.kit.text import quote, suggest

DATA = Path(__file__).parents[1] / "data"

NORMAL, MAGIC, RARE = range(3)
RARITY_NAMES = ("Normal", "Magic", "Rare")
PREFIX, SUFFIX, EITHER = range(3)
SIDE_NAMES = ("prefix", "suffix")

Named = TypeVar("Named")
Range = tuple[float, float]


@dataclass(frozen=True, eq=False)
class Modifier:
    """One tier of a group. A ring holds at most one modifier of a group."""

    group: str
    side: int
    tier: int  # 1 is best, and is also the tier of a modifier that has only one
    level: int
    weight: int = 0  # 0 if orbs never roll it
    tags: frozenset[str] = frozenset()
    lines: tuple[str, ...] = ()  # as the game shows them, with # for each number
    ranges: tuple[Range, ...] = ()  # one for each #
    affix_name: str = ""

    @functools.cached_property
    def blocks(self) -> frozenset[str]:
        return frozenset(self.group.split("|"))


@dataclass(frozen=True)
class Base:
    name: str
    rare_slots: tuple[int, int]  # prefixes, suffixes
    implicits: tuple[str, ...] = ()  # lines such as "+(20-30)% to Fire Resistance"

    def slots(self, rarity: int) -> tuple[int, int]:
        return self.rare_slots if rarity == RARE else (rarity, rarity)


@dataclass(frozen=True, eq=False)
class Catalog:
    source: str
    modifiers: tuple[Modifier, ...]  # those that crafting can add
    desecrated: tuple[Modifier, ...]  # found on players' rings, but never added here
    enchantments: tuple[str, ...]
    essences: Mapping[str, tuple[Modifier, ...]]
    bases: tuple[Base, ...]

    @functools.cached_property
    def groups(self) -> tuple[str, ...]:
        return tuple(sorted({modifier.group for modifier in self.modifiers}))

    def base(self, name: str) -> Base:
        return look_up(name, {base.name: base for base in self.bases}, "ring base")

    @functools.lru_cache(maxsize=64)  # noqa: B019 (catalogs are few and small)
    def pool(self, item_level: int, least_level: int = 0) -> dict[str, list[Modifier]]:
        """What an orb can roll, by group, best tier first.

        A group with nothing at the orb's minimum level keeps its best tier, at that tier's own weight.
        """
        groups: dict[str, list[Modifier]] = {}
        for modifier in sorted(self.modifiers, key=lambda modifier: (modifier.group, modifier.tier)):
            if modifier.weight and modifier.level <= item_level:
                groups.setdefault(modifier.group, []).append(modifier)
        return {
            group: [tier for tier in tiers if tier.level >= least_level] or tiers[:1] for group, tiers in groups.items()
        }


def name_key(name: str) -> str:
    """Names match whatever their case, spacing or punctuation."""
    return re.sub(r"[\W_]+", "", unicodedata.normalize("NFKC", name)).casefold()


def look_up(name: str, known: Mapping[str, Named], what: str) -> Named:
    wanted = name_key(name)
    for known_name, value in known.items():
        if name_key(known_name) == wanted:
            return value
    raise InputError(f"There is no {what} {quote(name)}. {suggest(name, known)}")


def split_tags(text: str) -> frozenset[str]:
    return frozenset(text.split("|")) - {""}


@functools.cache
def built_in() -> Catalog:
    def rows(name: str) -> list[dict[str, str]]:
        with (DATA / name).open(encoding="utf-8", newline="") as file:
            return list(csv.DictReader(file))

    def read(table: Iterable[dict[str, str]]) -> tuple[Modifier, ...]:
        return tuple(
            Modifier(
                group=row["group"],
                side=SIDE_NAMES.index(row["side"]),
                tier=int(row.get("tier", 1)),
                level=int(row["level"]),
                weight=int(row.get("weight", 0)),
                tags=split_tags(row["tags"]),
                lines=tuple(row["text"].split("|")),
                ranges=tuple((float(low), float(high)) for low, high in re.findall(r"(\S+)\.\.(\S+)", row["ranges"])),
                affix_name=row["affix_name"],
            )
            for row in table
        )

    special = rows("special-modifiers.csv")
    modifiers = read(rows("modifiers.csv")) + read(row for row in special if row["pool"] == "essence")
    by_identity = {(found.group, SIDE_NAMES[found.side], str(found.level)): found for found in modifiers}
    essences: dict[str, tuple[Modifier, ...]] = {}
    for row in rows("essences.csv"):
        given = by_identity[row["group"], row["side"], row["level"]]
        essences[row["essence"]] = (*essences.get(row["essence"], ()), given)
    return Catalog(
        source="patch 0.5",
        modifiers=modifiers,
        desecrated=read(row for row in special if row["pool"] == "desecrated"),
        enchantments=tuple(sorted(row["group"] for row in special if row["pool"] == "corruption")),
        essences=essences,
        bases=tuple(
            Base(
                name=row["base"],
                rare_slots=(int(row["rare_prefixes"]), int(row["rare_suffixes"])),
                implicits=tuple(filter(None, row["implicits"].split("|"))),
            )
            for row in rows("bases.csv")
        ),
    )
