"""Reads a ring from JSON such as {"rarity": "magic", "item_level": 82, "mods": [{"group": "Strength", "tier": 3}]}."""

from typing import Any

from playmill import InputError
from playmill.games.poe2.crafting.catalog import RARITY_NAMES, SIDE_NAMES, Catalog, Modifier
from playmill.games.poe2.crafting.ring import MARKS, Ring
from playmill.games.poe2.crafting.user_input import look_up, name_key, parse_whole_number
from playmill.kit.text import quote, suggest

_ITEM_KEYS = ("rarity", "item_level", "mods", "base", "corrupted", "name")
_MODIFIER_KEYS = ("group", "tier", "side", "values", *MARKS)


def parse_json_item(data: Any, catalog: Catalog, default_base: str) -> Ring:
    """Return the ring that `data` describes, either directly or under its key "item"."""
    if isinstance(data, dict):
        data = data.get("item", data)
    _check_keys(data, _ITEM_KEYS, "An item", required=("rarity", "item_level"))
    rarities = {name: rarity for rarity, name in enumerate(RARITY_NAMES)}
    ring = Ring(
        base=catalog.base(str(data.get("base") or default_base)),
        item_level=parse_whole_number(data["item_level"], "The item level"),
        rarity=look_up(str(data["rarity"]), rarities, "craftable rarity"),
        corrupted=_parse_flag(data, "corrupted"),
    )
    catalog.check_item_level(ring.base, ring.item_level)

    entries = data.get("mods") or []
    if not isinstance(entries, list):
        raise InputError(f"An item's 'mods' must be a list, not {quote(entries)}.")
    for entry in entries:
        _check_keys(entry, _MODIFIER_KEYS, "A modifier", required=("group",))
        modifier = _find_modifier(entry, catalog)
        marks = {mark for mark in MARKS if _parse_flag(entry, mark)}
        # A modifier that orbs never roll has its mark, whether or not the file says so.
        if modifier in catalog.desecrated:
            marks.add("desecrated")
        elif not modifier.weight:
            marks.add("crafted")
        ring = ring.with_checked_modifier(modifier, marks)
    return ring


def _find_modifier(entry: dict[str, Any], catalog: Catalog) -> Modifier:
    """Return the modifier of the entry's group, tier and side. The last two are needed only where there is a choice."""
    known_groups = {modifier.group: modifier.group for modifier in catalog.all_modifiers}
    group = look_up(str(entry["group"]), known_groups, "modifier group")
    candidates = [modifier for modifier in catalog.all_modifiers if modifier.group == group]
    if entry.get("tier") is not None:
        tier = parse_whole_number(entry["tier"], f"The tier of {group}")
        worst_tier = max(modifier.tier for modifier in candidates)
        candidates = [modifier for modifier in candidates if modifier.tier == tier]
        if not candidates:
            raise InputError(f"{group} has no tier {tier}: its tiers run from 1 to {worst_tier}.")
    if entry.get("side") is not None:
        side_name = name_key(str(entry["side"]))
        candidates = [modifier for modifier in candidates if SIDE_NAMES[modifier.side] == side_name]
        if not candidates:
            raise InputError(f"{group} is not a {quote(entry['side'])}.")
    if _parse_flag(entry, "desecrated") and entry.get("tier") is None:
        candidates = [modifier for modifier in candidates if modifier in catalog.desecrated] or candidates

    for key in ("tier", "side"):
        if len({getattr(modifier, key) for modifier in candidates}) > 1:
            raise InputError(f"The modifier {group} needs its '{key}'.")
    return candidates[0]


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
