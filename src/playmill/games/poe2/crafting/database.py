"""All the item classes of one patch: finds a base by its name, and builds the catalog of its class."""

import dataclasses
import functools
import re
from collections import defaultdict
from pathlib import Path

from playmill import InputError
from playmill.games.poe2.crafting.catalog import MAX_GROUPS, MAX_SLOTS, USUAL_RARE_SLOTS, Base, Catalog
from playmill.games.poe2.crafting.craft_of_exile import read_export
from playmill.games.poe2.crafting.item_classes import (
    AILMENT_GROUPS,
    CLASSES_WITH_ELEMENTS,
    ELEMENTS,
    TYPED_GROUPS,
    family_of,
)
from playmill.games.poe2.crafting.modifier import SIDE_NAMES, Modifier
from playmill.games.poe2.crafting.tables import (
    DATA_DIR,
    FROM_CORRUPTION,
    FROM_DESECRATION,
    FROM_ESSENCES,
    FROM_ORBS,
    FactTables,
    Row,
    read_rows,
    read_tables,
    split_at_bars,
)
from playmill.games.poe2.crafting.user_input import name_key
from playmill.kit.text import quote, suggest

DEFAULT_BASE = "Ring"

_MAX_TIERS = 4096
_MAX_ESSENCES = 512
_MIN_SLOTS = 4  # an Orb of Alchemy adds four modifiers
_SLOT_CHANGE = re.compile(r"([+-]\d{1,3}) (Prefix|Suffix) Modifiers? allowed")


class Database:
    """The facts of one patch. `source` names it in messages."""

    def __init__(self, tables: FactTables, source: str) -> None:
        self.source = source
        self._tables = tables
        self._catalogs: dict[str, Catalog] = {}
        self.bases = [_parse_base(row) for row in tables.bases]
        # The classes that have real weights, and that the rules cover.
        self.item_classes = sorted({name for row in tables.tiers for name in split_at_bars(row["classes"])})

    def base(self, name: str) -> Base:
        """Return the base that a user names. The name of a class stands for any of its bases with the usual slots."""
        key = name_key(name)
        candidates = self.bases + [Base(base.item_class, base.item_class) for base in self.bases]
        for base in candidates:
            if name_key(base.name) == key:
                return base
        classes = self.classes_named(name)
        if len(classes) == 1:
            return Base(classes[0], classes[0])
        if classes:
            raise InputError(
                f"The modifiers of {quote(name)} depend on the base. Name a base, or one of {', '.join(classes)}."
            )
        raise InputError(f"There is no base or item class {quote(name)}. {suggest(name, {b.name for b in candidates})}")

    def classes_named(self, name: str) -> list[str]:
        """Return the classes of the family that a name such as "Boots" or "quarterstaff" stands for."""
        classes = []
        for item_class in self.item_classes:
            family = family_of(item_class)
            if family and name_key(name) in (name_key(family.name), name_key(family.noun)):
                classes.append(item_class)
        return classes

    def catalog(self, base: Base) -> Catalog:
        """Return the catalog of a base's class. Raise `InputError` if there can be no odds for it."""
        if base.item_class not in self.item_classes:
            raise InputError(
                f"{base.name} is of the class {base.item_class}, for which {self.source} has no real weights or no "
                "rules. Any odds for it would be made up."
            )
        prefixes, suffixes = base.rare_slots
        if min(base.rare_slots) < 1 or not _MIN_SLOTS <= prefixes + suffixes <= MAX_SLOTS:
            raise InputError(f"In {self.source}, {base.name} has {prefixes} prefix and {suffixes} suffix slots.")
        if base.item_class not in self._catalogs:
            self._catalogs[base.item_class] = self._build_catalog(base.item_class)
        return self._catalogs[base.item_class]

    def _build_catalog(self, item_class: str) -> Catalog:
        tier_rows: dict[str, list[Row]] = defaultdict(list)
        for row in self._tables.tiers:
            if item_class in split_at_bars(row["classes"]):
                tier_rows[row["modifier"]].append(row)
        rows = [row for row in self._tables.modifiers if row["id"] in tier_rows]
        tiers = {
            row["id"]: _parse_tiers(row, tier_rows[row["id"]], item_class)
            for row in rows
            if row["source"] != FROM_CORRUPTION
        }

        def from_source(source: str) -> list[Modifier]:
            return [tier for row in rows if row["source"] == source for tier in tiers[row["id"]]]

        rolled = from_source(FROM_ORBS)
        for row in rows:
            if row["source"] == FROM_ESSENCES:
                tiers[row["id"]] = [_among_rolled(tier, rolled) for tier in tiers[row["id"]]]

        family = family_of(item_class)
        assert family is not None  # only such classes have tiers
        catalog = Catalog(
            source=self.source,
            item_class=item_class,
            noun=family.noun,
            bone=family.bone,
            modifiers=tuple(dict.fromkeys(rolled + from_source(FROM_ESSENCES))),
            exclusives=tuple(from_source(FROM_DESECRATION)),
            num_enchantments=sum(row["source"] == FROM_CORRUPTION for row in rows),
            essences=self._essences(item_class, tiers),
            bases=tuple(base for base in self.bases if base.item_class == item_class),
        )
        _check_catalog(catalog)
        return catalog

    def _essences(self, item_class: str, tiers: dict[str, list[Modifier]]) -> dict[str, tuple[Modifier, ...]]:
        essences: dict[str, tuple[Modifier, ...]] = {}
        for row in self._tables.essences:
            if item_class in split_at_bars(row["classes"]):
                level = int(row["level"])
                given = [tier for tier in tiers.get(row["modifier"], ()) if tier.level == level]
                if not given or given[0].is_exclusive:
                    raise InputError(f"In {self.source}, {row['essence']} gives a tier that {item_class} lacks.")
                essences[row["essence"]] = (*essences.get(row["essence"], ()), given[0])
        return essences


@functools.cache
def built_in_database() -> Database:
    return Database(read_tables(DATA_DIR), "patch 0.5")


def load_database(path: str | None) -> Database:
    """Return the database of the Craft of Exile export at `path`, or the built-in one if `path` is None."""
    return built_in_database() if path is None else Database(read_export(path), Path(path).name)


@functools.cache
def _affix_names() -> dict[tuple[str, str, str], str]:
    return {(row["side"], row["level"], row["text"]): row["name"] for row in read_rows(DATA_DIR / "affix-names.csv")}


def _parse_base(row: Row) -> Base:
    """Return a base, whose slots follow from implicits such as "+1 Prefix Modifier allowed"."""
    slots = list(USUAL_RARE_SLOTS)
    for change, side_name in _SLOT_CHANGE.findall(row["implicits"]):
        slots[SIDE_NAMES.index(side_name.lower())] += int(change)
    prefixes, suffixes = slots
    return Base(row["base"], row["class"], (prefixes, suffixes), split_at_bars(row["implicits"]))


def _parse_tiers(row: Row, tier_rows: list[Row], item_class: str) -> list[Modifier]:
    """Return the tiers of one modifier, from rows in the order of their levels. The last is tier 1."""
    tags = frozenset(split_at_bars(row["tags"]))
    is_typed = item_class in CLASSES_WITH_ELEMENTS and row["source"] == FROM_ORBS and row["group"] in TYPED_GROUPS
    element = next((element for element in ELEMENTS if is_typed and element in tags), "")
    spared = {element, "physical"} if row["group"] in AILMENT_GROUPS else {element}

    tiers = []
    for index, tier in enumerate(tier_rows):
        lines = split_at_bars(row["text"])
        ranges = tuple((float(low), float(high)) for low, high in re.findall(r"(\S+)\.\.(\S+)", tier["ranges"]))
        has_usable_text = row["text"].count("#") == len(ranges) and len(set(lines)) == len(lines)
        modifier = Modifier(
            group=row["group"],
            side=SIDE_NAMES.index(row["side"]),
            tier=len(tier_rows) - index,
            level=int(tier["level"]),
            weight=int(tier["weight"]),
            tags=tags,
            lines=lines if has_usable_text else (),
            ranges=ranges if has_usable_text else (),
            affix_name=_affix_names().get((row["side"], tier["level"], row["text"]), ""),
            is_exclusive=row["source"] == FROM_DESECRATION,
            element=element,
            barred_elements=frozenset(ELEMENTS) - spared if element else frozenset(),
        )
        tiers.append(modifier)
    return tiers


def _among_rolled(modifier: Modifier, rolled: list[Modifier]) -> Modifier:
    """Return an essence's modifier as a tier of the one that orbs roll, if there is one of its type.

    It is that modifier's tier of the same level, or else it gets the best tier whose lowest rolls it reaches.
    """
    tiers = [tier for tier in rolled if tier.type == modifier.type]
    for tier in tiers:
        if tier.level == modifier.level:
            return tier
    better_tiers = [tier for tier in tiers if tier.ranges > modifier.ranges]
    return dataclasses.replace(modifier, tier=1 + len(better_tiers)) if tiers else modifier


def _check_catalog(catalog: Catalog) -> None:
    """Check the sizes and invariants that the compiled game relies on, since it runs without index checks."""
    where = f"for the class {catalog.item_class}"
    for what, count, limit in (
        ("modifier groups", len(catalog.groups), MAX_GROUPS),
        ("modifier tiers", len(catalog.all_modifiers), _MAX_TIERS),
        ("essences", len(catalog.essences), _MAX_ESSENCES),
    ):
        if count > limit:
            raise InputError(f"{catalog.source} has {count} {what} {where}, and the limit is {limit}.")
    sides: dict[str, int] = {}
    for modifier in catalog.modifiers:
        if modifier.weight and sides.setdefault(modifier.group, modifier.side) != modifier.side:
            raise InputError(f"{catalog.source} has both prefixes and suffixes of {quote(modifier.group)} {where}.")
