"""Reads a goal from a name, an expression such as "life t3, 2 resistances t3", or JSON.

Players often write rolled values, as in "70 life", where a goal takes only tiers and counts. A number that cannot
be a count is therefore refused with a message that lists what it could mean, rather than guessed at.
"""

import json
import os
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from playmill import InputError
from playmill.games.poe2.crafting.catalog import USUAL_RARE_SLOTS, Catalog, Modifier, RingBase
from playmill.games.poe2.crafting.goal import (
    ANY_TIER,
    DEFAULT_GOAL,
    GROUP_ALIASES,
    MAX_CLAUSES,
    NAMED_GOALS,
    Clause,
    Goal,
)
from playmill.games.poe2.crafting.user_input import look_up, name_key, parse_whole_number
from playmill.kit.files import parse_json, read_text
from playmill.kit.text import quote, suggest

_MAX_CHARACTERS = 10_000
_MAX_MEGABYTES = 1
_EXAMPLE = NAMED_GOALS[DEFAULT_GOAL]
_JSON_KEYS = ("groups", "max_tier", "count")

# An optional count, and names with an optional tier before or after them: "2 resistances t3", "2x t3 resistances".
_CLAUSE = re.compile(
    r"(?:(?P<count>\d{1,4})x? )?(?:t(?:ier)? ?(?P<tier_before>\d{1,4}) )?"
    r"(?P<names>.+?)(?: t(?:ier)? ?(?P<tier_after>\d{1,4}))?",
    re.IGNORECASE,
)
_NUMBER = re.compile(r"\d+(?:\.\d+)?")
# What surrounds a group's name when a value is asked for, as in "+85 to maximum Life".
_VALUE_WORDS = re.compile(r"\b(to|max|maximum|total|at least|or more|of)\b|[\d.]", re.IGNORECASE)


def load_goal(goal: str | os.PathLike[str] | Sequence[Any], catalog: Catalog) -> Goal:
    """Read a goal from its name, an expression, a JSON file, JSON text, or the list that such JSON holds."""
    if not isinstance(goal, str | os.PathLike):
        return _parse_json_goal(list(goal), catalog)
    text = os.fspath(goal).strip()
    if len(text) > _MAX_CHARACTERS:
        raise InputError(f"A goal may be at most {_MAX_CHARACTERS:,} characters long.")
    if text.startswith(("[", "{")):
        return _parse_json_goal(parse_json(text, "goal"), catalog)
    if text.lower().endswith(".json") or os.path.isfile(Path(text).expanduser()):
        json_text = read_text(text, "goal file", _MAX_MEGABYTES)
        return _parse_json_goal(parse_json(json_text, f"goal file {text}"), catalog)

    expressions = {name_key(name): expression for name, expression in NAMED_GOALS.items()}
    expression = expressions.get(name_key(text), text)
    return _make_goal([_parse_clause(clause, catalog) for clause in _split_clauses(expression)])


def check_counts_fit(goal: Goal, catalog: Catalog, base: RingBase) -> None:
    """Refuse a clause that has no tier and asks for more modifiers than either `base` or a usual base can hold.

    The user may have meant the clause's number as a rolled value or as a tier.
    """
    for clause in goal:
        sides = {modifier.side for modifier in catalog.all_modifiers if modifier.group in clause.groups}
        slots = sum(base.rare_slots[side] for side in sides)
        if clause.max_tier == ANY_TIER and clause.needed > max(slots, *USUAL_RARE_SLOTS):
            why_no_count = f"a {base.name} holds at most {slots}"
            raise _ambiguous_number_error(str(clause), clause.needed, clause.groups, catalog, why_no_count)


def _split_clauses(expression: str) -> list[str]:
    """Split at commas, "and" and "+". A plus that belongs to a number, as in "life +70" or "70+ life", is kept."""
    clauses = []
    for part in re.split(r",| and ", " ".join(expression.split())):
        pieces = [piece.strip() for piece in part.split("+") if piece.strip()]
        if any(_NUMBER.fullmatch(piece.removesuffix("%")) for piece in pieces):
            clauses.append(part.strip())
        else:
            clauses += pieces
    return clauses


def _all_groups(catalog: Catalog) -> list[str]:
    return sorted({modifier.group for modifier in catalog.all_modifiers})


def _parse_clause(text: str, catalog: Catalog) -> Clause:
    """Read one clause of an expression."""
    match = _CLAUSE.fullmatch(text)
    assert match is not None  # any text on one line matches
    count = int(match["count"] or 1)

    known = {group: (group,) for group in _all_groups(catalog)} | GROUP_ALIASES
    groups_by_key = {name_key(name) + ending: groups for ending in ("s", "") for name, groups in known.items()}
    groups: list[str] = []
    for name in re.split(r"/| or ", match["names"]):
        if name_key(name) in groups_by_key:
            groups += groups_by_key[name_key(name)]
            continue
        number = _NUMBER.search(name)
        if number is None and count > sum(USUAL_RARE_SLOTS):
            number = _NUMBER.match(text)
        if number and not re.search(r"\bt\d", name, re.IGNORECASE):
            intended_groups = groups_by_key.get(name_key(_VALUE_WORDS.sub("", name)), ())
            raise _ambiguous_number_error(text, float(number[0]), intended_groups, catalog)
        raise InputError(
            f"The goal asks for {quote(name.strip())}, which is no goal or modifier group. "
            f"{suggest(name.strip(), [*NAMED_GOALS, *known])} A goal reads like '{_EXAMPLE}'."
        )

    if match["tier_before"] and match["tier_after"]:
        raise InputError(f"The goal's clause {quote(text)} gives two tiers. Keep one.")
    clause = _make_clause(groups, int(match["tier_before"] or match["tier_after"] or ANY_TIER), count)
    if clause.needed > len(clause.groups):
        raise _ambiguous_number_error(text, clause.needed, clause.groups, catalog)
    return clause


def _ambiguous_number_error(
    text: str, number: float, groups: Sequence[str], catalog: Catalog, why_no_count: str = ""
) -> InputError:
    """Return an error that lists what `number` could mean for `groups`, and how to ask for each meaning."""
    groups = tuple(sorted(groups))
    modifiers = [modifier for modifier in catalog.modifiers if modifier.group in groups]
    if groups and not why_no_count and number > len(groups):
        why_no_count = f"a ring holds at most {len(groups)}"

    as_value = f"As a value of at least {number:g}, it cannot be asked for: goals take tiers and counts"
    tier = _worst_tier_reaching(number, modifiers)
    if tier is not None:
        as_value += f", but '{Clause(groups, tier, 1)}' always gives that much"
    meanings = [f"{as_value}."]

    if any(modifier.tier == number for modifier in modifiers):
        meanings.append(f"As a tier, write '{Clause(groups, int(number), 1)}'.")
    if why_no_count:
        meanings.append(f"As a count of such modifiers it is unreachable, since {why_no_count}.")
    elif groups and number >= 1 and number % 1 == 0:
        meanings.append(f"As a count, write '{Clause(groups, ANY_TIER, int(number))}'.")
    if not groups:
        meanings.append("A tier is written as in 'FireResistance t3', and a count as in '2 resistances'.")
    return InputError(
        f"In the goal {quote(text)}, the number {number:g} could be a value, a tier or a count. {' '.join(meanings)}"
    )


def _worst_tier_reaching(value: float, modifiers: list[Modifier]) -> int | None:
    """Return the worst tier that always rolls at least `value`, as do all better tiers, or None if there is none."""
    worst = None
    for tier in sorted({modifier.tier for modifier in modifiers}):
        ranges_of_tier = [modifier.ranges for modifier in modifiers if modifier.tier == tier]
        if not all(len(ranges) == 1 and ranges[0][0] >= value for ranges in ranges_of_tier):
            break
        worst = tier
    return worst


def _parse_json_goal(data: Any, catalog: Catalog) -> Goal:
    """Read a list of clauses, a single clause, or an object that has the list under "goal" or "result_has"."""
    if isinstance(data, dict):
        data = data.get("goal", data.get("result_has", [data]))
    if not isinstance(data, list) or not all(isinstance(entry, dict) for entry in data):
        raise InputError(
            'A JSON goal is a list of clauses like {"groups": ["IncreasedLife"], "max_tier": 3, "count": 1}.'
        )
    # One clause past the limit is enough for the goal to be refused.
    return _make_goal([_parse_json_clause(entry, catalog) for entry in data[: MAX_CLAUSES + 1]])


def _parse_json_clause(entry: dict[str, Any], catalog: Catalog) -> Clause:
    for key in entry:
        if key not in _JSON_KEYS:
            raise InputError(f"A goal's clause has no key {quote(key)}. {suggest(str(key), _JSON_KEYS)}")
    names = entry.get("groups")
    if not isinstance(names, list) or not names or not all(isinstance(name, str) for name in names):
        raise InputError(f"A goal's clause needs 'groups', a list of modifier groups, not {quote(names)}.")
    known = {group: group for group in _all_groups(catalog)}
    groups = sorted({look_up(name, known, "modifier group") for name in dict.fromkeys(names)})
    max_tier = parse_whole_number(entry.get("max_tier", ANY_TIER), "A goal's max_tier")
    count = parse_whole_number(entry.get("count", 1), "A goal's count")
    if count > len(groups):
        raise _ambiguous_number_error(json.dumps(entry, default=str), count, groups, catalog)
    return _make_clause(groups, max_tier, count)


def _make_clause(groups: Iterable[str], max_tier: int, needed: int) -> Clause:
    if max_tier < 1 or needed < 1:
        raise InputError("A goal's tiers and counts start at 1, and tier 1 is the best.")
    return Clause(tuple(sorted(set(groups))), min(max_tier, ANY_TIER), needed)


def _make_goal(clauses: list[Clause]) -> Goal:
    if not 1 <= len(clauses) <= MAX_CLAUSES:
        raise InputError(f"A goal needs from 1 to {MAX_CLAUSES} clauses, as in '{_EXAMPLE}'.")
    return tuple(clauses)
