"""Reads a catalog from a Craft of Exile export (`poec_data.json`), in place of the built-in tables.

The export is `poecd=` followed by one JSON object. Its ids and most of its numbers are strings, and several fields
are JSON inside a string. These keys are read:

- `bases.seq`: the item classes, of which "Ring" is one.
- `bitems.seq`: the base types of each class, with their implicits.
- `basemods[class id]`: the ids of a class's modifiers.
- `modifiers.seq`: each modifier's side (`affix`), groups (`modgroups`), source (`id_mgroup`) and tag ids (`mtypes`).
- `tiers[modifier id][class id]`: each tier's level, weight and values. Tiers are not numbered.
- `mtypes.seq`: the names of the tags.
- `essences.seq`: the modifier and the level that each essence or alloy gives to each class.

The private functions raise `ValueError`, or whichever error a wrong structure causes. `load_catalog` turns each of
these into an `InputError`.
"""

import json
import math
import re
from pathlib import Path
from typing import Any

from playmill import InputError
from playmill.games.poe2.crafting.catalog import (
    MAX_GROUPS,
    MAX_SLOTS,
    SIDE_NAMES,
    USUAL_RARE_SLOTS,
    Catalog,
    Modifier,
    Range,
    RingBase,
    built_in_catalog,
    split_at_bars,
)
from playmill.kit.files import parse_json, read_text
from playmill.kit.text import quote

_MAX_MEGABYTES = 64
_MAX_TIERS = 4096
_MAX_BASES = 4096
_MAX_ESSENCES = 512
_MAX_WEIGHT = 10**9
_MAX_LEVEL = 1000
_MIN_SLOTS = 4  # an Orb of Alchemy adds four modifiers

# Values of id_mgroup.
_ROLLED_BY_ORBS = "1"
_DESECRATED = "10"

_SLOT_CHANGE = re.compile(r"([+-]\d+) (Prefix|Suffix) Modifiers? allowed")


def load_catalog(path: str | None) -> Catalog:
    """Return the catalog of the export at `path`, which may be gzipped, or the built-in one if `path` is None."""
    if path is None:
        return built_in_catalog()
    what = f"Craft of Exile export {path}"
    text = read_text(path, "Craft of Exile export", _MAX_MEGABYTES)
    json_text = re.sub(r"\A\s*(var\s+)?poecd\s*=", "", text).rstrip().removesuffix(";")
    export = parse_json(json_text, what)
    try:
        return _parse_export(export, Path(path).name)
    except KeyError as error:
        problem = f"it lacks the entry {quote(error.args[0])}"
    except ValueError as error:
        problem = str(error)
    except (TypeError, AttributeError, IndexError, OverflowError, RecursionError):
        problem = "its tables are not laid out as expected"
    raise InputError(f"Cannot use the {what}: {problem}. Download poec_data.json for Path of Exile 2 again.")


def _parse_export(export: Any, source: str) -> Catalog:
    class_ids = {item_class["name_base"]: str(item_class["id_base"]) for item_class in export["bases"]["seq"]}
    ring_id = class_ids["Ring"]
    tag_names = {str(tag["id_mtype"]): tag["poedb_id"] for tag in export["mtypes"]["seq"]}
    entries = {str(entry["id_modifier"]): entry for entry in export["modifiers"]["seq"]}

    craftable: dict[str, list[Modifier]] = {}  # tiers, by modifier id
    desecrated: list[Modifier] = []
    enchantments = []
    for modifier_id in map(str, export["basemods"][ring_id]):
        entry = entries[modifier_id]
        group = "|".join(_parse_embedded_json(entry["modgroups"]))
        if entry["affix"] == "corrupted":  # id_mgroup does not tell these from the modifiers that orbs roll
            enchantments.append(group)
        elif entry["affix"] in SIDE_NAMES:
            tiers = _parse_tiers(group, entry, export["tiers"][modifier_id][ring_id], tag_names)
            if str(entry["id_mgroup"]) == _DESECRATED:
                desecrated += tiers
            else:
                craftable[modifier_id] = tiers

    catalog = Catalog(
        source=source,
        modifiers=tuple(modifier for tiers in craftable.values() for modifier in tiers),
        desecrated=tuple(desecrated),
        enchantments=tuple(sorted(enchantments)),
        essences=_parse_essences(export["essences"]["seq"], ring_id, craftable),
        bases=tuple(_parse_base(entry) for entry in export["bitems"]["seq"] if str(entry["id_base"]) == ring_id),
    )
    _check_catalog(catalog)
    return catalog


def _parse_tiers(group: str, entry: Any, tier_entries: Any, tag_names: dict[str, str]) -> list[Modifier]:
    """Return the tiers of one modifier, worst first. The one with the highest level is tier 1."""
    tags = frozenset(tag_names.get(tag, tag) for tag in split_at_bars(entry["mtypes"] or ""))
    is_rolled = str(entry["id_mgroup"]) == _ROLLED_BY_ORBS
    modifiers = []
    for index, tier in enumerate(sorted(tier_entries, key=lambda tier: int(tier["ilvl"]))):
        lines, ranges = _parse_text(entry.get("name_modifier") or "", _parse_embedded_json(tier.get("nvalues")) or [])
        modifier = Modifier(
            group=group,
            side=SIDE_NAMES.index(entry["affix"]),
            tier=len(tier_entries) - index,
            level=int(tier["ilvl"]),
            weight=int(tier["weighting"]) if is_rolled else 0,
            tags=tags,
            lines=lines,
            ranges=ranges,
        )
        modifiers.append(modifier)
    return modifiers


def _parse_text(text: str, values: list[Any]) -> tuple[tuple[str, ...], tuple[Range, ...]]:
    """Return a modifier's lines and ranges. Both are empty if they do not match, as only copied items need them."""
    ranges = tuple(_parse_range(value) for value in values)
    lines = tuple(re.split(r", (?=[+#A-Z])", text))
    are_finite = all(math.isfinite(low + high) for low, high in ranges)
    are_distinct = len(set(lines)) == len(lines)
    if text and text.count("#") == len(ranges) and are_finite and are_distinct:
        return lines, ranges
    return (), ()


def _parse_range(value: Any) -> Range:
    if isinstance(value, list):
        return float(value[0]), float(value[-1])
    return float(value), float(value)


def _parse_essences(
    entries: Any, ring_id: str, craftable: dict[str, list[Modifier]]
) -> dict[str, tuple[Modifier, ...]]:
    """Return the modifiers of each essence that works on rings."""
    essences = {}
    for entry in entries:
        name = entry["name_essence"]
        by_class = _parse_embedded_json(entry["tiers"]) or {}
        modifiers = []
        for choice in by_class.get(ring_id, [[]])[0]:
            tiers = [tier for tier in craftable[str(choice["mod"])] if tier.level == int(choice["ilvl"])]
            if not tiers:
                raise ValueError(f"{quote(name)} gives a tier of level {choice['ilvl']}, which rings do not have")
            modifiers.append(tiers[0])
        if modifiers:
            essences[_parse_name(name)] = tuple(modifiers)
    return essences


def _parse_base(entry: Any) -> RingBase:
    """Return a base, whose slots follow from implicits such as "+1 Prefix Modifier allowed"."""
    slots = list(USUAL_RARE_SLOTS)
    implicits = tuple(_parse_embedded_json(entry["implicits"]) or [])
    for change, side_name in _SLOT_CHANGE.findall(" ".join(implicits)):
        slots[SIDE_NAMES.index(side_name.lower())] += int(change)
    prefixes, suffixes = slots
    if min(slots) < 1 or not _MIN_SLOTS <= sum(slots) <= MAX_SLOTS:
        raise ValueError(f"{quote(entry['name_bitem'])} has {prefixes} prefix and {suffixes} suffix slots")
    return RingBase(_parse_name(entry["name_bitem"]), (prefixes, suffixes), implicits)


def _parse_name(field: Any) -> str:
    name = " ".join(field.split()) if isinstance(field, str) else ""
    if not name or not name.isprintable():
        raise ValueError(f"{quote(field)} is not a name")
    return name


def _parse_embedded_json(field: Any) -> Any:
    return json.loads(field) if isinstance(field, str) and field else field


def _check_catalog(catalog: Catalog) -> None:
    """Check the sizes and invariants that the compiled game relies on, since it runs without index checks."""
    for what, count, limit in (
        ("modifier groups", len(catalog.groups), MAX_GROUPS),
        ("modifier tiers", len(catalog.modifiers), _MAX_TIERS),
        ("ring bases", len(catalog.bases), _MAX_BASES),
    ):
        if not 1 <= count <= limit:
            raise ValueError(f"it has {count} {what} for rings, where 1 to {limit} are supported")
    if len(catalog.essences) > _MAX_ESSENCES:
        raise ValueError(f"it has more than {_MAX_ESSENCES} essences for rings")

    first_tiers: dict[str, Modifier] = {}
    for modifier in catalog.modifiers:
        if not (0 <= modifier.weight <= _MAX_WEIGHT and 0 <= modifier.level <= _MAX_LEVEL):
            raise ValueError(f"{quote(modifier.group)} has the weight {modifier.weight} at level {modifier.level}")
        if not modifier.group or "|" in modifier.group:
            raise ValueError(f"a craftable modifier has the groups {quote(modifier.group)}, not exactly one")
        if modifier.weight:
            first = first_tiers.setdefault(modifier.group, modifier)
            if (first.side, first.tags) != (modifier.side, modifier.tags):
                raise ValueError(f"the tiers of {quote(modifier.group)} differ in side or tags")
