"""Reads a goal in any form: a name, an expression, JSON clauses, or an item to match. Each may be in a file."""

import json
import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from playmill import InputError
from playmill.games.poe2.crafting.catalog import USUAL_RARE_SLOTS, Base, Catalog
from playmill.games.poe2.crafting.database import DEFAULT_BASE, Database
from playmill.games.poe2.crafting.goal import ANY_TIER, MAX_CLAUSES, Clause, Count, Goal
from playmill.games.poe2.crafting.user_input import look_up, name_key, parse_whole_number
from playmill.games.poe2.goals.expression import EXAMPLE, parse_expression
from playmill.games.poe2.goals.vocabulary import Vocabulary
from playmill.games.poe2.items.copied_item import CopiedItem
from playmill.games.poe2.items.loader import check_understood, load_item
from playmill.kit.files import normalize_text, parse_json, read_text
from playmill.kit.text import quote, suggest

GoalLike = str | os.PathLike[str] | Sequence[Mapping[str, Any]]

DEFAULT_GOAL = "life-and-two-resistances"
NAMED_GOALS = {
    DEFAULT_GOAL: "life t3, 2 resistances t3",
    "life-and-three-resistances": "life t3, 3 resistances t3",
    "life-and-resistance": "life t3, resistance t3",
    "two-resistances": "2 resistances t3",
}

_MAX_CHARACTERS = 10_000
_MAX_MEGABYTES = 1
_JSON_KEYS = ("groups", "max_tier", "count")
_ITEM_TEXT = re.compile(r"^[> \t]*rarity ?:? ?(normal|magic|rare|unique)\s*$", re.IGNORECASE | re.MULTILINE)


def load_goal(goal: GoalLike, catalog: Catalog, database: Database) -> Goal:
    """Return the clauses of a goal on one item class."""
    source = _read_source(goal)
    if isinstance(source, str) and _ITEM_TEXT.search(source):
        clauses = _clauses_to_match(load_item(source, database, DEFAULT_BASE), catalog)
    elif isinstance(source, str):
        expressions = {name_key(name): expression for name, expression in NAMED_GOALS.items()}
        clauses = parse_expression(expressions.get(name_key(source), source), catalog)
    else:
        clauses = _parse_json_goal(source, catalog)
    if not 1 <= len(clauses) <= MAX_CLAUSES:
        raise InputError(f"A goal needs from 1 to {MAX_CLAUSES} clauses, as in '{EXAMPLE}'.")
    return tuple(clauses)


def base_of_goal(goal: GoalLike, database: Database) -> Base:
    """Return the base of a goal that is an item to match, and otherwise the default base."""
    source = _read_source(goal)
    if isinstance(source, str) and _ITEM_TEXT.search(source):
        return load_item(source, database, DEFAULT_BASE).base
    return database.base(DEFAULT_BASE)


def check_counts_fit(goal: Goal, base: Base) -> None:
    """Refuse a bare count that neither `base` nor a usual base can hold, as its number may be a tier or a value."""
    for clause in goal:
        if isinstance(clause, Count) and clause.max_tier == ANY_TIER:
            slots = sum(base.rare_slots[side] for side in {each.side for each in clause.types})
            if clause.needed > max(slots, *USUAL_RARE_SLOTS):
                raise InputError(
                    f"In the goal '{clause}', the number {clause.needed} could be a value, a tier or a count. As a "
                    f"count it is unreachable, since each {base.name} holds at most {slots}. As a tier, write "
                    f"'{Count(clause.name, clause.types, max_tier=clause.needed)}'."
                )


def _read_source(goal: GoalLike) -> Any:
    """Return a goal's text, from its file if it names one, or else the JSON that it holds."""
    if not isinstance(goal, str | os.PathLike):
        return list(goal)
    text = os.fspath(goal).strip()
    what = "goal"
    is_file = os.path.isfile(os.path.expanduser(text))  # noqa: PTH111 (`Path` raises on text that is no file name)
    if is_file or (text.lower().endswith((".json", ".txt")) and len(text) <= _MAX_CHARACTERS):
        what = f"goal file {text}"
        text = read_text(Path(text), "goal file", _MAX_MEGABYTES).strip()
    if re.match(r'\[|\{\s*("|\})', text):
        data = parse_json(text, what)
        return data["goal"] if isinstance(data, dict) and isinstance(data.get("goal"), str) else data
    if len(text) > _MAX_CHARACTERS:
        raise InputError(f"A goal may be at most {_MAX_CHARACTERS:,} characters long.")
    return normalize_text(text)


def _clauses_to_match(item: CopiedItem, catalog: Catalog) -> list[Clause]:
    """Return a clause for each explicit modifier of an item, which asks for its tier or a better one."""
    check_understood(item)
    if item.base.item_class != catalog.item_class:
        raise InputError(
            f"The item to match is of the class {item.base.item_class}, and the one to craft of {catalog.item_class}. "
            "Write the goal in words."
        )
    if len(item.readings) > 1:
        readings = "; or ".join(item.describe_reading(reading, item.readings) for reading in item.readings)
        raise InputError(f"The item to match is ambiguous. It has {readings}. Copy it with Ctrl+Alt+C.")
    vocabulary = Vocabulary(catalog)
    clauses: list[Clause] = []
    for affix in item.readings[0]:
        if affix.modifier is None:
            raise InputError("The item to match has an unrevealed or unknown modifier. Delete its lines.")
        meaning = vocabulary.of_types([affix.modifier.type])
        has_worse_tiers = any(other.type == affix.modifier.type and other.tier > 1 for other in catalog.modifiers)
        clauses.append(Count(meaning.name, meaning.types, 1, affix.modifier.tier if has_worse_tiers else ANY_TIER))
    return clauses


def _parse_json_goal(data: Any, catalog: Catalog) -> list[Clause]:
    """Read a list of clauses, a single clause, or an object that has the list under "goal" or "result_has"."""
    if isinstance(data, dict):
        data = data.get("goal", data.get("result_has", [data]))
    if not isinstance(data, list) or not all(isinstance(entry, dict) for entry in data):
        raise InputError(
            'A JSON goal is a list of clauses like {"groups": ["IncreasedLife"], "max_tier": 3, "count": 1}.'
        )
    # One clause past the limit is enough for the goal to be refused.
    return [_parse_json_clause(entry, catalog) for entry in data[: MAX_CLAUSES + 1]]


def _parse_json_clause(entry: dict[str, Any], catalog: Catalog) -> Count:
    for key in entry:
        if key not in _JSON_KEYS:
            raise InputError(f"A goal's clause has no key {quote(key)}. {suggest(str(key), _JSON_KEYS)}")
    names = entry.get("groups")
    if not isinstance(names, list) or not names or not all(isinstance(name, str) for name in names):
        raise InputError(f"A goal's clause needs 'groups', a list of modifier groups, not {quote(names)}.")
    vocabulary = Vocabulary(catalog)
    known = {group: group for group in vocabulary.groups}
    what = f"modifier group on {catalog.item_class} that is called"
    groups = {look_up(name, known, what) for name in dict.fromkeys(names)}
    max_tier = parse_whole_number(entry.get("max_tier", ANY_TIER), "A goal's max_tier")
    count = parse_whole_number(entry.get("count", 1), "A goal's count")
    if max_tier < 1 or count < 1:
        raise InputError("A goal's tiers and counts start at 1, and tier 1 is the best.")
    if count > len(groups):
        raise InputError(
            f"The goal's clause {quote(json.dumps(entry, default=str))} is unreachable, since an item holds at most "
            f"one modifier of each group. To ask for a value, write it in words, as in '+{count} life'."
        )
    meaning = vocabulary.of_types(modifier.type for modifier in catalog.all_modifiers if modifier.group in groups)
    return Count(meaning.name, meaning.types, count, min(max_tier, ANY_TIER))
