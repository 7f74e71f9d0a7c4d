"""Goals: clauses that must all hold, read from a name, a short expression or JSON."""

import os
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from playmill.basics.files import parse_json, read_text
from playmill.errors import InputError, quote, suggest
from playmill.games.poe2.catalog import Catalog, Modifier, look_up, name_key

DEFAULT_GOAL = "life-and-two-resistances"
NAMED_GOALS = {
    DEFAULT_GOAL: "life t3, 2 resistances t3",
    "life-and-three-resistances": "life t3, 3 resistances t3",
    "life-and-resistance": "life t3, resistance t3",
    "two-resistances": "2 resistances t3",
}
MOST_CLAUSES = 12
ANY_TIER = 99

_MOST_CHARACTERS = 10_000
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
_CLAUSE = re.compile(r"(?:(\d{1,4})x? )?(.+?)(?: t(?:ier)? ?(\d{1,4}))?", re.IGNORECASE)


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
    if len(text) > _MOST_CHARACTERS:
        raise InputError(f"A goal may be at most {_MOST_CHARACTERS:,} characters long.")
    if text.startswith(("[", "{")):
        return _from_json(parse_json(text, "goal"), catalog)
    if text.lower().endswith(".json") or os.path.isfile(Path(text).expanduser()):
        return _from_json(parse_json(read_text(text, "goal file", 1), f"goal file {text}"), catalog)
    expression = next((meaning for name, meaning in NAMED_GOALS.items() if name_key(name) == name_key(text)), text)
    clauses = re.split(r",|\+| and ", " ".join(expression.split()))
    return _checked([_parse_clause(clause.strip(), catalog) for clause in clauses if clause.strip()])


def _group_names(catalog: Catalog) -> dict[str, tuple[str, ...]]:
    groups = sorted({*catalog.groups, *(modifier.group for modifier in catalog.desecrated)})
    return {group: (group,) for group in groups}


def _parse_clause(text: str, catalog: Catalog) -> Clause:
    match = _CLAUSE.fullmatch(text)
    assert match is not None  # any text on one line matches
    count, names, tier = match.groups()
    known = _group_names(catalog) | _SHORT_NAMES
    by_key = {name_key(name) + ending: groups for ending in ("s", "") for name, groups in known.items()}
    groups: list[str] = []
    for name in re.split(r"/| or ", names):
        if name_key(name) not in by_key:
            raise InputError(
                f"The goal asks for {quote(name.strip())}, which is no goal or modifier group. "
                f"{suggest(name.strip(), [*NAMED_GOALS, *known])} A goal reads like '{NAMED_GOALS[DEFAULT_GOAL]}'."
            )
        groups += by_key[name_key(name)]
    return _clause(groups, int(tier or ANY_TIER), int(count or 1))


def _from_json(data: Any, catalog: Catalog) -> Goal:
    if isinstance(data, dict):
        data = data.get("goal", data.get("result_has", [data]))
    if not isinstance(data, list) or not all(isinstance(clause, dict) for clause in data):
        raise InputError(
            'A JSON goal is a list of clauses like {"groups": ["IncreasedLife"], "max_tier": 3, "count": 1}.'
        )
    keys, known = ("groups", "max_tier", "count"), _group_names(catalog)
    clauses = []
    for clause in data[: MOST_CLAUSES + 1]:
        if unknown := [key for key in clause if key not in keys]:
            raise InputError(f"A goal's clause has no key {quote(unknown[0])}. {suggest(str(unknown[0]), keys)}")
        names = clause.get("groups")
        if not isinstance(names, list) or not names or not all(isinstance(name, str) for name in names):
            raise InputError(f"A goal's clause needs 'groups', a list of modifier groups, not {quote(names)}.")
        groups = [look_up(name, known, "modifier group")[0] for name in set(names)]
        tier = whole_number(clause.get("max_tier", ANY_TIER), "A goal's max_tier")
        clauses.append(_clause(groups, tier, whole_number(clause.get("count", 1), "A goal's count")))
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
    if not 1 <= len(clauses) <= MOST_CLAUSES:
        raise InputError(f"A goal needs from 1 to {MOST_CLAUSES} clauses, as in '{NAMED_GOALS[DEFAULT_GOAL]}'.")
    return tuple(clauses)
