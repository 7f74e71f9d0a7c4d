"""Reads a Craft of Exile export (`poec_data.json`) in place of the built-in modifier tables."""

import json
import math
import re
from pathlib import Path
from typing import Any

from playmill import InputError
from playmill.games.poe2.crafting.catalog import SIDE_NAMES, Base, Catalog, Modifier, built_in, split_tags
from playmill.kit.files import parse_json, read_text
from playmill.kit.text import quote

MAX_GROUPS = 63  # a ring's groups are the bits of one integer
MAX_SLOTS = 12

_MAX_MEGABYTES = 64
_MAX_MODIFIERS = 4096
_MAX_ESSENCES = 512
_MAX_WEIGHT = 10**9
_MAX_LEVEL = 1000
_ROLLED, _DESECRATED = "1", "10"  # values of id_mgroup
_SLOT_CHANGE = re.compile(r"([+-]\d+) (Prefix|Suffix) Modifiers? allowed")


def load_catalog(path: str | None) -> Catalog:
    """The export at `path`, plain or gzipped, or else the built-in tables."""
    if path is None:
        return built_in()
    what = f"Craft of Exile export {path}"
    text = read_text(path, "Craft of Exile export", _MAX_MEGABYTES)
    export = parse_json(re.sub(r"\A\s*(var\s+)?poecd\s*=", "", text).rstrip().removesuffix(";"), what)
    try:
        return _catalog(export, Path(path).name)
    except KeyError as error:
        problem = f"it lacks the entry {quote(error.args[0])}"
    except ValueError as error:
        problem = str(error)
    except (TypeError, AttributeError, IndexError, OverflowError, RecursionError):
        problem = "its tables are not laid out as expected"
    raise InputError(f"Cannot use the {what}: {problem}. Download poec_data.json for Path of Exile 2 again.")


def _catalog(export: Any, source: str) -> Catalog:
    ring = {base["name_base"]: str(base["id_base"]) for base in export["bases"]["seq"]}["Ring"]
    tag_names = {str(tag["id_mtype"]): tag["poedb_id"] for tag in export["mtypes"]["seq"]}
    entries = {str(entry["id_modifier"]): entry for entry in export["modifiers"]["seq"]}

    craftable: dict[str, list[Modifier]] = {}
    desecrated: list[Modifier] = []
    enchantments = []
    for identifier in map(str, export["basemods"][ring]):
        entry = entries[identifier]
        group, kind = "|".join(_embedded(entry["modgroups"])), str(entry["id_mgroup"])
        if entry["affix"] == "corrupted":  # these share the rolled modifiers' id_mgroup
            enchantments.append(group)
        elif entry["affix"] in SIDE_NAMES:
            tags = frozenset(tag_names.get(tag, tag) for tag in split_tags(entry["mtypes"] or ""))
            tiers = sorted(export["tiers"][identifier][ring], key=lambda tier: int(tier["ilvl"]))
            modifiers = [
                Modifier(
                    group=group,
                    side=SIDE_NAMES.index(entry["affix"]),
                    tier=len(tiers) - index,
                    level=int(tier["ilvl"]),
                    weight=int(tier["weighting"]) if kind == _ROLLED else 0,
                    tags=tags,
                    **_wording(entry.get("name_modifier") or "", _embedded(tier.get("nvalues")) or []),
                )
                for index, tier in enumerate(tiers)
            ]
            if kind == _DESECRATED:
                desecrated += modifiers
            else:
                craftable[identifier] = modifiers

    catalog = Catalog(
        source=source,
        modifiers=tuple(modifier for tiers in craftable.values() for modifier in tiers),
        desecrated=tuple(desecrated),
        enchantments=tuple(sorted(enchantments)),
        essences=_essences(export, ring, craftable),
        bases=tuple(_base(item) for item in export["bitems"]["seq"] if str(item["id_base"]) == ring),
    )
    _check(catalog)
    return catalog


def _name(field: Any) -> str:
    name = " ".join(field.split()) if isinstance(field, str) else ""
    if not name or not name.isprintable():
        raise ValueError(f"{quote(field)} is not a name")
    return name


def _wording(text: str, values: list[Any]) -> dict[str, Any]:
    """A modifier's lines and ranges, or nothing if they do not match: only copied text needs them."""
    ranges = tuple(
        (float(each[0]), float(each[-1])) if isinstance(each, list) else (float(each),) * 2 for each in values
    )
    lines = tuple(re.split(r", (?=[+#A-Z])", text))
    is_sound = text and text.count("#") == len(ranges) and all(math.isfinite(low + high) for low, high in ranges)
    return {"lines": lines, "ranges": ranges} if is_sound and len(set(lines)) == len(lines) else {}


def _embedded(field: Any) -> Any:
    """Several fields are JSON inside a string."""
    return json.loads(field) if isinstance(field, str) and field else field


def _essences(export: Any, ring: str, craftable: dict[str, list[Modifier]]) -> dict[str, tuple[Modifier, ...]]:
    essences = {}
    for essence in export["essences"]["seq"]:
        name = essence["name_essence"]
        given = []
        for pick in (_embedded(essence["tiers"]) or {}).get(ring, [[]])[0]:
            tiers = [tier for tier in craftable[str(pick["mod"])] if tier.level == int(pick["ilvl"])]
            if not tiers:
                raise ValueError(f"{quote(name)} gives a tier of level {pick['ilvl']}, which rings do not have")
            given.append(tiers[0])
        if given:
            essences[_name(name)] = tuple(given)
    return essences


def _base(item: Any) -> Base:
    slots = [3, 3]
    implicits = tuple(_embedded(item["implicits"]) or [])
    for change, side in _SLOT_CHANGE.findall(" ".join(implicits)):
        slots[SIDE_NAMES.index(side.lower())] += int(change)
    if min(slots) < 1 or not 4 <= sum(slots) <= MAX_SLOTS:
        raise ValueError(f"{quote(item['name_bitem'])} has {slots[0]} prefix and {slots[1]} suffix slots")
    return Base(_name(item["name_bitem"]), (slots[0], slots[1]), implicits)


def _check(catalog: Catalog) -> None:
    for what, count, most in (
        ("modifier groups", len(catalog.groups), MAX_GROUPS),
        ("modifier tiers", len(catalog.modifiers), _MAX_MODIFIERS),
        ("ring bases", len(catalog.bases), _MAX_MODIFIERS),
    ):
        if not 1 <= count <= most:
            raise ValueError(f"it has {count} {what} for rings, where 1 to {most} are supported")
    if len(catalog.essences) > _MAX_ESSENCES:
        raise ValueError(f"it has more than {_MAX_ESSENCES} essences for rings")
    rolled: dict[str, Modifier] = {}
    for modifier in catalog.modifiers:
        if not (0 <= modifier.weight <= _MAX_WEIGHT and 0 <= modifier.level <= _MAX_LEVEL):
            raise ValueError(f"{quote(modifier.group)} has the weight {modifier.weight} at level {modifier.level}")
        if not modifier.group or "|" in modifier.group:
            raise ValueError(f"a craftable modifier has the groups {quote(modifier.group)}, not exactly one")
        first = rolled.setdefault(modifier.group, modifier) if modifier.weight else modifier
        if (first.side, first.tags) != (modifier.side, modifier.tags):
            raise ValueError(f"the tiers of {quote(modifier.group)} differ in side or tags")
