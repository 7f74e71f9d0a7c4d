"""A ring as an immutable value, for exact calculations, and its JSON form."""

from collections.abc import Set
from typing import Any, NamedTuple

from playmill import InputError
from playmill.games.poe2.crafting.catalog import (
    PREFIX,
    RARE,
    RARITY_NAMES,
    SIDE_NAMES,
    SUFFIX,
    Base,
    Catalog,
    Modifier,
    look_up,
    name_key,
)
from playmill.games.poe2.crafting.goal import whole_number
from playmill.games.poe2.crafting.legality import Outline
from playmill.kit.text import quote, suggest

MAX_ITEM_LEVEL = 100
MARKS = ("fractured", "crafted", "desecrated")

_ITEM_KEYS = ("rarity", "item_level", "mods", "base", "corrupted", "name")
_MODIFIER_KEYS = ("group", "tier", "side", "values", *MARKS)


class Ring(NamedTuple):
    base: Base
    item_level: int
    rarity: int
    modifiers: frozenset[Modifier] = frozenset()
    fractured: Modifier | None = None
    crafted: Modifier | None = None
    desecrated: Modifier | None = None
    corrupted: bool = False

    @property
    def outline(self) -> Outline:
        prefixes = sum(modifier.side == PREFIX for modifier in self.modifiers)
        return Outline(
            self.base,
            self.item_level,
            self.rarity,
            held=(prefixes, len(self.modifiers) - prefixes),
            fractured_side=self.fractured.side if self.fractured else None,
            crafted=self.crafted is not None,
            corrupted=self.corrupted,
        )

    @property
    def groups(self) -> frozenset[str]:
        return frozenset().union(*(modifier.blocks for modifier in self.modifiers))

    def adding(self, modifier: Modifier) -> "Ring":
        return self._replace(modifiers=self.modifiers | {modifier})

    def removing(self, modifier: Modifier) -> "Ring":
        return self._replace(
            modifiers=self.modifiers - {modifier},
            crafted=None if modifier is self.crafted else self.crafted,
            desecrated=None if modifier is self.desecrated else self.desecrated,
        )


def check_item_level(catalog: Catalog, base: Base, item_level: int) -> None:
    """Rules assume that a free slot can always be filled, which every real table allows."""
    if not 1 <= item_level <= MAX_ITEM_LEVEL:
        raise InputError(f"The item level must be from 1 to {MAX_ITEM_LEVEL}, not {item_level}.")
    for side in (PREFIX, SUFFIX):
        groups = sum(tiers[0].side == side for tiers in catalog.pool(item_level).values())
        if groups < base.rare_slots[side]:
            raise InputError(
                f"At item level {item_level}, {catalog.source} has {groups} {SIDE_NAMES[side]} groups, too few "
                f"to fill a {base.name}. Raise the item level or use other modifier data."
            )


def read_ring(item: Any, catalog: Catalog, default_base: str) -> Ring:
    """From JSON such as {"rarity": "magic", "item_level": 82, "mods": [{"group": "Strength", "tier": 3}]}."""
    item = item.get("item", item) if isinstance(item, dict) else item
    _check_keys(item, _ITEM_KEYS, "An item", required=("rarity", "item_level"))
    rarities = {name: rarity for rarity, name in enumerate(RARITY_NAMES)}
    ring = Ring(
        base=catalog.base(str(item.get("base") or default_base)),
        item_level=whole_number(item["item_level"], "The item level"),
        rarity=look_up(str(item["rarity"]), rarities, "craftable rarity"),
        corrupted=_is_set(item, "corrupted"),
    )
    check_item_level(catalog, ring.base, ring.item_level)
    entries = item.get("mods") or []
    if not isinstance(entries, list):
        raise InputError(f"An item's 'mods' must be a list, not {quote(entries)}.")
    for entry in entries:
        ring = _with_entry(ring, entry, catalog)
    return ring


def _with_entry(ring: Ring, entry: Any, catalog: Catalog) -> Ring:
    _check_keys(entry, _MODIFIER_KEYS, "A modifier", required=("group",))
    modifier = _find_modifier(entry, catalog)
    # Modifiers that orbs never roll are what they are, whether or not the file says so.
    implied = "desecrated" if modifier in catalog.desecrated else None if modifier.weight else "crafted"
    return with_modifier(ring, modifier, {mark for mark in MARKS if _is_set(entry, mark) or mark == implied})


def with_modifier(ring: Ring, modifier: Modifier, marks: Set[str]) -> Ring:
    """Like `Ring.adding`, for what a user says is on a ring."""
    side, slots = SIDE_NAMES[modifier.side], ring.base.slots(ring.rarity)[modifier.side]
    if modifier.blocks & ring.groups:
        raise InputError(f"The item has two modifiers of the group {modifier.group}; a ring holds only one.")
    if ring.outline.held[modifier.side] == slots:
        raise InputError(
            f"The item has too many {side}es: a {RARITY_NAMES[ring.rarity]} {ring.base.name} holds {slots}."
        )
    for mark in sorted(marks):
        if getattr(ring, mark) is not None or ring.rarity != RARE:
            raise InputError(f"Only a Rare ring has a {mark} modifier, and at most one.")
    marked: dict[str, Any] = dict.fromkeys(marks, modifier)
    return ring.adding(modifier)._replace(**marked)


def _find_modifier(entry: dict[str, Any], catalog: Catalog) -> Modifier:
    known = (*catalog.modifiers, *catalog.desecrated)
    group = look_up(str(entry["group"]), {found.group: found.group for found in known}, "modifier group")
    tiers = [modifier for modifier in known if modifier.group == group]
    if entry.get("tier") is not None:
        tier = whole_number(entry["tier"], f"The tier of {group}")
        worst = max(modifier.tier for modifier in tiers)
        tiers = [modifier for modifier in tiers if modifier.tier == tier]
        if not tiers:
            raise InputError(f"{group} has no tier {tier}: its tiers run from 1 to {worst}.")
    if entry.get("side") is not None:
        tiers = [modifier for modifier in tiers if SIDE_NAMES[modifier.side] == name_key(str(entry["side"]))]
        if not tiers:
            raise InputError(f"{group} is not a {quote(entry['side'])}.")
    if _is_set(entry, "desecrated") and entry.get("tier") is None:
        tiers = [modifier for modifier in tiers if modifier in catalog.desecrated] or tiers
    for key in ("tier", "side"):
        if len({getattr(modifier, key) for modifier in tiers}) > 1:
            raise InputError(f"The modifier {group} needs its '{key}'.")
    return tiers[0]


def _is_set(entry: dict[str, Any], key: str) -> bool:
    value = str(entry.get(key)).lower()
    if value not in ("true", "false", "none", "0", "1"):
        raise InputError(f"'{key}' must be true or false, not {quote(entry[key])}.")
    return value in ("true", "1")


def _check_keys(entry: Any, known: tuple[str, ...], what: str, required: tuple[str, ...]) -> None:
    if not isinstance(entry, dict):
        raise InputError(f"{what} must be a JSON object with {' and '.join(required)}, not {quote(entry)}.")
    if unknown := [key for key in entry if key not in known]:
        raise InputError(f"{what} has no key {quote(unknown[0])}. {suggest(str(unknown[0]), known)}")
    if missing := [key for key in required if key not in entry]:
        raise InputError(f"{what} needs its '{missing[0]}'.")
