"""Reads an item from JSON such as {"rarity": "magic", "item_level": 82, "mods": [{"group": "Strength", "tier": 3}]}."""

import math
from collections.abc import Callable
from typing import Any

from playmill import InputError
from playmill.games.poe2.crafting.catalog import RARITY_NAMES, Catalog
from playmill.games.poe2.crafting.database import Database
from playmill.games.poe2.crafting.item import MARKS
from playmill.games.poe2.crafting.modifier import SIDE_NAMES, Modifier
from playmill.games.poe2.crafting.user_input import look_up, name_key, parse_whole_number
from playmill.games.poe2.items.copied_item import Affix, CopiedItem
from playmill.kit.text import quote, suggest

_ITEM_KEYS = ("rarity", "item_level", "mods", "base", "class", "corrupted", "name")
_MODIFIER_KEYS = ("group", "tier", "side", "text", "values", *MARKS)


def parse_json_item(data: Any, database: Database, default_base: str) -> CopiedItem:
    """Return the item that `data` describes, either directly or under its key "item"."""
    if isinstance(data, dict):
        data = data.get("item", data)
    _check_keys(data, _ITEM_KEYS, "An item", required=("rarity", "item_level"))
    rarities = {name: rarity for rarity, name in enumerate(RARITY_NAMES)}
    base = database.base(str(data.get("base") or data.get("class") or default_base))
    catalog = database.catalog(base)
    entries = data.get("mods") or []
    if not isinstance(entries, list):
        raise InputError(f"An item's 'mods' must be a list, not {quote(entries)}.")

    affixes = [_parse_affix(entry, catalog) for entry in entries]
    reading = tuple(sorted(affixes, key=lambda affix: (affix.side, affix.modifier.group if affix.modifier else "")))
    item = CopiedItem(
        catalog,
        rarity=look_up(str(data["rarity"]), rarities, "craftable rarity"),
        base=base,
        item_level=parse_whole_number(data["item_level"], "The item level"),
        corrupted=_parse_flag(data, "corrupted"),
        fractured_item=any("fractured" in affix.marks for affix in reading),
        readings=[reading],
    )
    item.to_item(reading)  # it refuses an item that cannot exist
    return item


def _parse_affix(entry: Any, catalog: Catalog) -> Affix:
    _check_keys(entry, _MODIFIER_KEYS, "A modifier", required=("group",))
    marks = {mark for mark in MARKS if _parse_flag(entry, mark)}
    if entry["group"] is None and "desecrated" in marks:
        side = look_up(str(entry.get("side")), {name: side for side, name in enumerate(SIDE_NAMES)}, "side")
        return Affix(side, None, marks=frozenset(marks), is_unrevealed=True)

    modifier = _find_modifier(entry, catalog, marks)
    if not modifier.weight:
        marks.add("desecrated" if modifier.is_exclusive else "crafted")
    return Affix(modifier.side, modifier, _parse_values(entry.get("values"), modifier), frozenset(marks))


def _find_modifier(entry: dict[str, Any], catalog: Catalog, marks: set[str]) -> Modifier:
    """Return the modifier of the entry's group. Its tier, side and text are needed only where there is a choice."""
    known_groups = {modifier.group: modifier.group for modifier in catalog.all_modifiers}
    group = look_up(str(entry["group"]), known_groups, f"modifier group on {catalog.item_class} that is called")
    candidates = [modifier for modifier in catalog.all_modifiers if modifier.group == group]

    def keep(test: Callable[[Modifier], bool], problem: str | None = None) -> None:
        """Keep the candidates that pass. If none does, raise `problem`, or without one keep them all."""
        passing = list(filter(test, candidates))
        if problem and not passing:
            raise InputError(problem)
        candidates[:] = passing or candidates

    if entry.get("text") is not None:
        text = name_key(str(entry["text"]))
        keep(lambda each: name_key("".join(each.lines)) == text, f"{group} has no text {quote(entry['text'])}.")
    if entry.get("side") is not None:
        side_name = name_key(str(entry["side"]))
        keep(lambda each: SIDE_NAMES[each.side] == side_name, f"{group} is not a {quote(entry['side'])}.")
    if entry.get("tier") is not None:
        tier = parse_whole_number(entry["tier"], f"The tier of {group}")
        worst_tier = max(modifier.tier for modifier in candidates)
        keep(lambda each: each.tier == tier, f"{group} has no tier {tier}: its tiers run from 1 to {worst_tier}.")
    elif "desecrated" in marks:
        keep(lambda each: each.is_exclusive)
    elif "crafted" in marks:
        keep(lambda each: not each.weight and not each.is_exclusive)
    keep(lambda each: each.weight > 0)

    for key in ("tier", "side"):
        if len({getattr(modifier, key) for modifier in candidates}) > 1:
            raise InputError(f"The modifier {group} needs its '{key}'.")
    texts = sorted({", ".join(modifier.lines) for modifier in candidates})
    if len(texts) > 1 and candidates[0].weight:
        raise InputError(f"The modifier {group} needs its 'text', which is {' or '.join(map(repr, texts))}.")
    return candidates[0]


def _parse_values(values: Any, modifier: Modifier) -> tuple[float | None, ...] | None:
    if values is None or values == []:
        return None
    are_numbers = isinstance(values, list) and all(
        value is None or (isinstance(value, int | float) and abs(value) < 1e9 and math.isfinite(value))
        for value in values
    )
    if not are_numbers or len(values) != len(modifier.ranges):
        raise InputError(
            f"The 'values' of {quote(modifier.show())} must be a list with a number for each of its ranges, "
            f"not {quote(values)}."
        )
    return tuple(values)


def _parse_flag(entry: dict[str, Any], key: str) -> bool:
    """Return a boolean field, which is false if it is missing. Tools also write it as a string or as 0 or 1."""
    value = str(entry.get(key)).lower()
    if value not in ("true", "false", "none", "0", "1"):
        raise InputError(f"'{key}' must be true or false, not {quote(entry[key])}.")
    return value in ("true", "1")


def _check_keys(entry: Any, known: tuple[str, ...], what: str, required: tuple[str, ...]) -> None:
    if not isinstance(entry, dict):
        raise InputError(f"{what} must be a JSON object with {' and '.join(required)}, not {quote(entry)}.")
    for key in entry:
        if key not in known:
            raise InputError(f"{what} has no key {quote(key)}. {suggest(str(key), known)}")
    for key in required:
        if key not in entry:
            raise InputError(f"{what} needs its '{key}'.")
