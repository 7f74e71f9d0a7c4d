"""Goals: clauses that must all hold, read from a name, a short expression or JSON."""

import json
import os
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from playmill import InputError
from playmill.games.poe2.crafting.catalog import Base, Catalog, Modifier, look_up, name_key
from playmill.kit.files import parse_json, read_text
from playmill.kit.text import quote, suggest

DEFAULT_GOAL = "life-and-two-resistances"
NAMED_GOALS = {
    DEFAULT_GOAL: "life t3, 2 resistances t3",
    "life-and-three-resistances": "life t3, 3 resistances t3",
    "life-and-resistance": "life t3, resistance t3",
    "two-resistances": "2 resistances t3",
}
MAX_CLAUSES = 12
ANY_TIER = 99

_MAX_CHARACTERS = 10_000
_USUAL_SIDE_SLOTS = 3
_MAX_SLOTS = 6  # of a ring; a larger number is no count
_ELEMENTAL = ("FireResistance", "ColdResistance", "LightningResistance", "AllResistances")
_ATTRIBUTES = ("Strength", "Dexterity", "Intelligence", "AllAttributes")
RESISTANCES = (*_ELEMENTAL, "ChaosResistance")
_SHORT_NAMES = {
    "life": ("IncreasedLife",),
    "mana": ("IncreasedMana",),
    "resistance": RESISTANCES,
    "elemental-resistance": _ELEMENTAL,
    "attribute": _ATTRIBUTES,
}
_CLAUSE = re.compile(
    r"(?:(?P<count>\d{1,4})(?P<times>x)? )?(?:t(?:ier)? ?(?P<early_tier>\d{1,4}) )?"
    r"(?P<names>.+?)(?: t(?:ier)? ?(?P<tier>\d{1,4}))?",
    re.IGNORECASE,
)
_NUMBER = re.compile(r"\d+(?:\.\d+)?")
_VALUE_WORDS = re.compile(r"\b(to|max|maximum|total|at least|or more|of)\b|[\d.]", re.IGNORECASE)


class Clause(NamedTuple):
    """At least `needed` explicit modifiers from `groups`, each of tier `max_tier` or better."""

    groups: tuple[str, ...]  # sorted
    max_tier: int
    needed: int

    def accepts(self, modifier: Modifier) -> bool:
        return modifier.tier <= self.max_tier and modifier.group in self.groups

    def __str__(self) -> str:
        short = next((name for name, groups in _SHORT_NAMES.items() if tuple(sorted(groups)) == self.groups), None)
        what = f"{short}{'s' * (self.needed > 1)}" if short else "/".join(self.groups)
        count = f"{self.needed} " if self.needed > 1 else ""
        return f"{count}{what}" + (f" t{self.max_tier}" if self.max_tier < ANY_TIER else "")


Goal = tuple[Clause, ...]


def holds(goal: Goal, modifiers: Sequence[Modifier]) -> bool:
    return all(sum(map(clause.accepts, modifiers)) >= clause.needed for clause in goal)


def describe(goal: Goal) -> str:
    return ", ".join(map(str, goal))


def load_goal(goal: str | os.PathLike[str] | Sequence[Any], catalog: Catalog) -> Goal:
    """From a goal's name, an expression, a JSON file, JSON text, or the list that such JSON holds."""
    if not isinstance(goal, str | os.PathLike):
        return _from_json(list(goal), catalog)
    text = os.fspath(goal).strip()
    if len(text) > _MAX_CHARACTERS:
        raise InputError(f"A goal may be at most {_MAX_CHARACTERS:,} characters long.")
    if text.startswith(("[", "{")):
        return _from_json(parse_json(text, "goal"), catalog)
    if text.lower().endswith(".json") or os.path.isfile(Path(text).expanduser()):
        return _from_json(parse_json(read_text(text, "goal file", 1), f"goal file {text}"), catalog)
    expression = next((meaning for name, meaning in NAMED_GOALS.items() if name_key(name) == name_key(text)), text)
    clauses = [clause for part in re.split(r",| and ", " ".join(expression.split())) for clause in _split_at_plus(part)]
    return _checked([_parse_clause(clause, catalog) for clause in clauses])


def check_room(goal: Goal, catalog: Catalog, base: Base) -> None:
    """Refuses a bare count that neither this base nor a usual one has the slots for, as it may be a value or tier."""
    for clause in goal:
        sides = {each.side for each in (*catalog.modifiers, *catalog.desecrated) if each.group in clause.groups}
        room = sum(base.rare_slots[side] for side in sides)
        if clause.max_tier == ANY_TIER and clause.needed > max(room, _USUAL_SIDE_SLOTS):
            limit = f"a {base.name} holds at most {room}"
            raise _unclear_number(str(clause), clause.needed, clause.groups, catalog, limit)


def _split_at_plus(text: str) -> list[str]:
    """A plus joins two clauses, except where it belongs to a number, as in "life +70" and "70+ life"."""
    clauses = [clause.strip() for clause in text.split("+") if clause.strip()]
    if any(_NUMBER.fullmatch(clause.removesuffix("%")) for clause in clauses):
        return [text.strip()]
    return clauses


def _group_names(catalog: Catalog) -> dict[str, tuple[str, ...]]:
    groups = sorted({*catalog.groups, *(modifier.group for modifier in catalog.desecrated)})
    return {group: (group,) for group in groups}


def _parse_clause(text: str, catalog: Catalog) -> Clause:
    match = _CLAUSE.fullmatch(text)
    assert match is not None  # any text on one line matches
    tier = match["tier"] or match["early_tier"]
    known = _group_names(catalog) | _SHORT_NAMES
    by_key = {name_key(name) + ending: groups for ending in ("s", "") for name, groups in known.items()}
    groups: list[str] = []
    for name in re.split(r"/| or ", match["names"]):
        if name_key(name) not in by_key:
            number = _NUMBER.search(name) or (_NUMBER.match(text) if int(match["count"] or 0) > _MAX_SLOTS else None)
            if number and not re.search(r"\bt\d", name, re.IGNORECASE):
                meant = by_key.get(name_key(_VALUE_WORDS.sub("", name)), ())
                raise _unclear_number(text, float(number[0]), meant, catalog)
            raise InputError(
                f"The goal asks for {quote(name.strip())}, which is no goal or modifier group. "
                f"{suggest(name.strip(), [*NAMED_GOALS, *known])} A goal reads like '{NAMED_GOALS[DEFAULT_GOAL]}'."
            )
        groups += by_key[name_key(name)]
    if match["tier"] and match["early_tier"]:
        raise InputError(f"The goal's clause {quote(text)} gives two tiers. Keep one.")
    clause = _clause(groups, int(tier or ANY_TIER), int(match["count"] or 1))
    if clause.needed > len(clause.groups):
        raise _unclear_number(text, clause.needed, clause.groups, catalog)
    return clause


def _unclear_number(text: str, number: float, groups: Sequence[str], catalog: Catalog, limit: str = "") -> InputError:
    """Lists what the number could mean, and how to ask for each. `limit` says why it is no count."""
    groups = tuple(sorted(groups))
    tiers = [each for each in catalog.modifiers if each.group in groups]
    is_whole = number >= 1 and number % 1 == 0
    if groups and not limit and number > len(groups):
        limit = f"a ring holds at most {len(groups)}"

    value = f"As a value of at least {number:g}, it cannot be asked for: goals take tiers and counts"
    sure = 0  # the worst tier that always rolls the value, as do all better ones
    for tier in sorted({each.tier for each in tiers}):
        if not all(len(each.ranges) == 1 and each.ranges[0][0] >= number for each in tiers if each.tier == tier):
            break
        sure = tier
    readings = [f"{value}, but '{Clause(groups, sure, 1)}' always gives that much." if sure else f"{value}."]
    if any(each.tier == number for each in tiers):
        readings.append(f"As a tier, write '{Clause(groups, int(number), 1)}'.")
    if limit:
        readings.append(f"As a count of such modifiers it is unreachable, since {limit}.")
    elif groups and is_whole:
        readings.append(f"As a count, write '{Clause(groups, ANY_TIER, int(number))}'.")
    if not groups:
        readings.append("A tier is written as in 'FireResistance t3', and a count as in '2 resistances'.")
    return InputError(
        f"In the goal {quote(text)}, the number {number:g} could be a value, a tier or a count. {' '.join(readings)}"
    )


def _from_json(data: Any, catalog: Catalog) -> Goal:
    if isinstance(data, dict):
        data = data.get("goal", data.get("result_has", [data]))
    if not isinstance(data, list) or not all(isinstance(clause, dict) for clause in data):
        raise InputError(
            'A JSON goal is a list of clauses like {"groups": ["IncreasedLife"], "max_tier": 3, "count": 1}.'
        )
    keys, known = ("groups", "max_tier", "count"), _group_names(catalog)
    clauses = []
    for clause in data[: MAX_CLAUSES + 1]:
        if unknown := [key for key in clause if key not in keys]:
            raise InputError(f"A goal's clause has no key {quote(unknown[0])}. {suggest(str(unknown[0]), keys)}")
        names = clause.get("groups")
        if not isinstance(names, list) or not names or not all(isinstance(name, str) for name in names):
            raise InputError(f"A goal's clause needs 'groups', a list of modifier groups, not {quote(names)}.")
        groups = [look_up(name, known, "modifier group")[0] for name in set(names)]
        tier = whole_number(clause.get("max_tier", ANY_TIER), "A goal's max_tier")
        count = whole_number(clause.get("count", 1), "A goal's count")
        if count > len(set(groups)):
            raise _unclear_number(json.dumps(clause, default=str), count, sorted(set(groups)), catalog)
        clauses.append(_clause(groups, tier, count))
    return _checked(clauses)


def whole_number(value: Any, what: str) -> int:
    """A JSON value as a count. Tools write 3 as 3.0 or "3" too."""
    if not re.fullmatch(r"\d{1,9}(\.0+)?", text := str(value).strip()):
        raise InputError(f"{what} must be a whole number, not {quote(value)}.")
    return int(float(text))


def _clause(groups: Iterable[str], max_tier: int, needed: int) -> Clause:
    if max_tier < 1 or needed < 1:
        raise InputError("A goal's tiers and counts start at 1, and tier 1 is the best.")
    return Clause(tuple(sorted(set(groups))), min(max_tier, ANY_TIER), needed)


def _checked(clauses: list[Clause]) -> Goal:
    if not 1 <= len(clauses) <= MAX_CLAUSES:
        raise InputError(f"A goal needs from 1 to {MAX_CLAUSES} clauses, as in '{NAMED_GOALS[DEFAULT_GOAL]}'.")
    return tuple(clauses)
