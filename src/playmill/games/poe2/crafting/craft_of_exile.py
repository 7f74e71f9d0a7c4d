"""Turns a Craft of Exile export (`poec_data.json`) into tables of facts.

The export is `poecd=` followed by one JSON object. Its ids and most of its numbers are strings, and several fields
are JSON inside a string. These keys are read:

- `bases.seq`: the item classes.
- `bitems.seq`: the base types of each class, with their implicits.
- `basemods[class id]`: the ids of a class's modifiers.
- `modifiers.seq`: each modifier's side (`affix`), groups (`modgroups`), source (`id_mgroup`) and tag ids (`mtypes`).
- `tiers[modifier id][class id]`: each tier's level, weight and values. Tiers are not numbered.
- `mtypes.seq`: the names of the tags.
- `essences.seq`: the modifier and the level that each essence or alloy gives to each class.

The private functions raise `ValueError`, or whichever error a wrong structure causes. `read_export` turns each of
these into an `InputError`.
"""

import json
import re
from collections import defaultdict
from typing import Any

from playmill import InputError
from playmill.games.poe2.crafting.item_classes import family_of
from playmill.games.poe2.crafting.modifier import SIDE_NAMES
from playmill.games.poe2.crafting.tables import (
    FROM_CORRUPTION,
    FROM_DESECRATION,
    FROM_ESSENCES,
    FROM_ORBS,
    FactTables,
    Row,
    split_at_bars,
)
from playmill.kit.files import parse_json, read_text
from playmill.kit.text import quote

_MAX_MEGABYTES = 64
_MAX_WEIGHT = 10**9
_MAX_LEVEL = 1000
_MAX_VALUE = 10**4
_PLACEHOLDER_WEIGHT = 1

_SOURCE_BY_ID = {"1": FROM_ORBS, "10": FROM_DESECRATION}  # by id_mgroup; any other is an essence's
_UNNAMED_CLASS = "three-attribute armour"  # the bases whose class the export leaves out
_LINE_BREAK = re.compile(r"(?<!Global Armour)(?<!On Corruption), ")  # those two lines have a comma of their own
_MARKUP = re.compile(r"\[(?:[^\[\]|]*\|)?([^\[\]|]*)\]")  # as in [Evasion|Evasion]

# The ids of the exclusive modifiers that lack their lord's tag in the export.
_UNTAGGED_IDS = {
    "ulaman_mod": ("5760", "5872", "5884", "6549"),
    "amanamu_mod": ("5762", "5801", "5845", "5854", "5886", "5888"),
    "kurgal_mod": ("5764", "5849", "5880", "6306", "6307"),
}


def read_export(path: str) -> FactTables:
    """Return the tables of the export at `path`, which may be gzipped."""
    what = f"Craft of Exile export {path}"
    text = read_text(path, "Craft of Exile export", _MAX_MEGABYTES)
    json_text = re.sub(r"\A\s*(var\s+)?poecd\s*=", "", text).rstrip().removesuffix(";")
    export = parse_json(json_text, what)
    try:
        return _parse_export(export)
    except KeyError as error:
        problem = f"it lacks the entry {quote(error.args[0])}"
    except ValueError as error:
        problem = str(error)
    except (TypeError, AttributeError, IndexError, OverflowError, RecursionError):
        problem = "its tables are not laid out as expected"
    raise InputError(f"Cannot use the {what}: {problem}. Download poec_data.json for Path of Exile 2 again.")


def _parse_export(export: Any) -> FactTables:
    class_names = {str(entry["id_base"]): _parse_name(entry["name_base"]) for entry in export["bases"]["seq"]}
    tag_names = {str(tag["id_mtype"]): str(tag["poedb_id"]) for tag in export["mtypes"]["seq"]}
    entries = {str(entry["id_modifier"]): entry for entry in export["modifiers"]["seq"]}

    modifiers: dict[str, Row] = {}
    classes_by_tier: dict[tuple[str, ...], list[str]] = defaultdict(list)
    weighted_classes = {}  # the names of the classes that have real weights, by id
    for class_id, item_class in class_names.items():
        if family_of(item_class) is None:
            continue
        rows = [
            _parse_modifier(entries[modifier_id], tag_names)
            for modifier_id in map(str, export["basemods"].get(class_id, ()))
            if entries[modifier_id]["affix"] in (*SIDE_NAMES, "corrupted")
        ]
        tiers = [_parse_tier(row, tier) for row in rows for tier in export["tiers"][row["id"]][class_id]]
        if any(int(weight) > _PLACEHOLDER_WEIGHT for _, _, weight, _ in tiers):
            weighted_classes[class_id] = item_class
            modifiers |= {row["id"]: row for row in rows}
            for tier in dict.fromkeys(tiers):
                classes_by_tier[tier].append(item_class)
    if not weighted_classes:
        raise ValueError("no item class in it has real weights")

    return FactTables(
        bases=_parse_bases(export["bitems"]["seq"], class_names),
        modifiers=sorted(modifiers.values(), key=lambda row: row["id"]),
        tiers=[
            {"modifier": modifier, "level": level, "weight": weight, "ranges": ranges, "classes": "|".join(classes)}
            for (modifier, level, weight, ranges), classes in sorted(
                classes_by_tier.items(), key=lambda pair: (pair[0][0], int(pair[0][1]))
            )
        ],
        essences=_parse_essences(export["essences"]["seq"], weighted_classes),
    )


def _parse_modifier(entry: Any, tag_names: dict[str, str]) -> Row:
    modifier_id = str(entry["id_modifier"])
    tags = [tag_names.get(tag, tag) for tag in split_at_bars(entry["mtypes"] or "")]
    source = _SOURCE_BY_ID.get(str(entry["id_mgroup"]), FROM_ESSENCES)
    if entry["affix"] == "corrupted":  # id_mgroup does not tell these from the modifiers that orbs roll
        source = FROM_CORRUPTION
    if source == FROM_DESECRATION:
        tags += [tag for tag, ids in _UNTAGGED_IDS.items() if modifier_id in ids and tag not in tags]
    groups = [_parse_name(group) for group in _parse_embedded_json(entry["modgroups"])]
    if source != FROM_CORRUPTION and (not groups or (source == FROM_ORBS and "|" in "|".join(groups))):
        raise ValueError(f"the modifier {quote(modifier_id)} has the groups {quote(groups)}")
    text = _MARKUP.sub(r"\1", entry.get("name_modifier") or "")
    return {
        "id": modifier_id,
        "source": source,
        "side": "" if source == FROM_CORRUPTION else entry["affix"],
        "group": "|".join(groups),
        "text": "|".join(_LINE_BREAK.split(text)) if text.isprintable() else "",
        "tags": "|".join(tags),
    }


def _parse_tier(modifier: Row, tier: Any) -> tuple[str, str, str, str]:
    """Return a tier's modifier, level, weight and ranges. A tier that orbs never roll has the weight 0."""
    level = int(tier["ilvl"])
    weight = int(tier["weighting"]) if modifier["source"] == FROM_ORBS else 0
    if not (0 <= weight <= _MAX_WEIGHT and 0 <= level <= _MAX_LEVEL):
        raise ValueError(f"{quote(modifier['group'])} has the weight {weight} at level {level}")
    ranges = []
    for value in _parse_embedded_json(tier.get("nvalues")) or []:
        ends = sorted(abs(float(end)) for end in (value if isinstance(value, list) else [value]))
        if not all(end <= _MAX_VALUE for end in ends):
            raise ValueError(f"{quote(modifier['group'])} has a value above {_MAX_VALUE:,}")
        ranges.append(f"{ends[0]:g}..{ends[-1]:g}")
    return modifier["id"], str(level), str(weight), " ".join(ranges)


def _parse_essences(entries: Any, class_names: dict[str, str]) -> list[Row]:
    classes_by_choice: dict[tuple[str, str, int], list[str]] = defaultdict(list)
    for entry in entries:
        by_class = _parse_embedded_json(entry["tiers"]) or {}
        for class_id, item_class in class_names.items():
            for choice in by_class.get(class_id, [[]])[0]:
                key = (_parse_name(entry["name_essence"]), str(choice["mod"]), int(choice["ilvl"]))
                classes_by_choice[key].append(item_class)
    return [
        {"essence": essence, "modifier": modifier, "level": str(level), "classes": "|".join(classes)}
        for (essence, modifier, level), classes in sorted(classes_by_choice.items())
    ]


def _parse_bases(entries: Any, class_names: dict[str, str]) -> list[Row]:
    """Return the different bases. Some names have several, which differ in their implicits."""
    bases = set()
    for entry in entries:
        item_class = class_names.get(str(entry["id_base"]), _UNNAMED_CLASS)
        implicits = [line for text in _parse_embedded_json(entry["implicits"]) or [] for line in text.split("SEP")]
        bases.add((item_class, _parse_name(entry["name_bitem"]), "|".join(map(_parse_name, implicits))))
    return [
        {"base": name, "class": item_class, "implicits": implicits} for item_class, name, implicits in sorted(bases)
    ]


def _parse_name(field: Any) -> str:
    name = " ".join(field.split()) if isinstance(field, str) else ""
    if not name or not name.isprintable():
        raise ValueError(f"{quote(field)} is not a name")
    return name


def _parse_embedded_json(field: Any) -> Any:
    return json.loads(field) if isinstance(field, str) and field else field
