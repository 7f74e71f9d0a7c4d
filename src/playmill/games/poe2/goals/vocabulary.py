"""Finds the lines and modifiers of an item class that a player's words stand for.

Both the player's words and each of the game's lines are reduced to a set of key words, in which "crit multi" equals
"Critical Damage Bonus". A name means the line with the same key words, or else the only one that has all of them.
"""

import itertools
import re
import statistics
from collections.abc import Iterable
from typing import NamedTuple

from playmill.games.poe2.crafting.catalog import Catalog
from playmill.games.poe2.crafting.modifier import SIDE_NAMES, ModifierType
from playmill.games.poe2.crafting.user_input import name_key

_LIFE = "+# to maximum Life"
_MANA = "+# to maximum Mana"
_ALL_RESISTANCES = "+#% to all Elemental Resistances"
_ALL_ATTRIBUTES = "+# to all Attributes"
_ELEMENTS = ("Fire", "Cold", "Lightning")
_ATTRIBUTES = ("Strength", "Dexterity", "Intelligence")


def _resistance(kind: str) -> str:
    return f"+#% to {kind} Resistance"


# Names for one or several lines. A count of them is of the plain modifiers, and a total also adds up the others.
_LINES_BY_NAME = {
    "life": (_LIFE,),
    "mana": (_MANA,),
    "resistance": (*map(_resistance, (*_ELEMENTS, "Chaos")), _ALL_RESISTANCES),
    "elemental-resistance": (*map(_resistance, _ELEMENTS), _ALL_RESISTANCES),
    "attribute": (*(f"+# to {attribute}" for attribute in _ATTRIBUTES), _ALL_ATTRIBUTES),
}

# The lines that give several stats at once, each with the plain lines of those stats.
_COMBINED_LINES = {
    _ALL_RESISTANCES: tuple(map(_resistance, _ELEMENTS)),
    _ALL_ATTRIBUTES: tuple(f"+# to {attribute}" for attribute in _ATTRIBUTES),
    **{f"+#% to {kind} and Chaos Resistances": (_resistance(kind), _resistance("Chaos")) for kind in _ELEMENTS},
    **{f"+# to {a} and {b}": (f"+# to {a}", f"+# to {b}") for a in _ATTRIBUTES for b in _ATTRIBUTES if a != b},
}

# These spell the name of a group, and mean its line wherever a class has that line.
_LINE_BY_GROUP_KEY = {
    "increasedlife": _LIFE,
    "increasedmana": _MANA,
    **{f"{kind.lower()}damage": f"Adds # to # {kind} damage to Attacks" for kind in _ELEMENTS},
}

_SHORT_NAMES = {
    "resistance": "res resi resis resist",
    "elemental": "ele elem",
    "lightning": "lightn ltng",
    "physical": "phy phys",
    "damage": "dmg dam",
    "critical": "crit",
    "critical damage": "multi multiplier",
    "movement speed": "ms movespeed",
    "movement": "move run",
    "attack speed": "as ias aps",
    "attack": "atk",
    "cast speed": "cs",
    "energy shield": "es",
    "armour": "armor ar",
    "evasion": "eva ev",
    "life": "hp health",
    "strength": "str",
    "dexterity": "dex",
    "intelligence": "int",
    "attribute": "attr stat",
    "accuracy": "acc",
    "regeneration": "regen regenerate",
    "leech": "leeche",
    "rarity": "iir mf",
    "projectile": "proj",
    "skill": "level lvl gem",
    "maximum": "max",
    "recouped": "recoup",
    "kill": "killed",
}
_FULL_NAMES = {short: tuple(full.split()) for full, shorts in _SHORT_NAMES.items() for short in shorts.split()}
_FILLER = {
    "a", "an", "and", "any", "at", "bonu", "buildup", "for", "found", "gain", "gained", "have", "hit", "in", "item",
    "least", "mod", "modifier", "more", "of", "on", "or", "per", "rate", "rating", "roll", "second", "strike", "the",
    "to", "with", "you", "your",
}  # fmt: skip
_DEFENCES = frozenset({"armour", "evasion", "energy", "shield"})
_PERCENT_WORDS = frozenset({"increased", "inc", "percent", "pct"})
_FLAT_WORDS = frozenset({"flat", "added", "add"})
_MARKER_WORDS = _PERCENT_WORDS | _FLAT_WORDS | {"total", "hybrid", *SIDE_NAMES}


class Meaning(NamedTuple):
    """One thing that a name can stand for."""

    name: str  # which reads back as the same meaning
    types: frozenset[ModifierType]  # what a count or a tier is of
    lines: tuple[str, ...]  # what a value is of; none if a value makes no sense


def words_of(text: str) -> set[str]:
    """Return the text's words in lower case and in the singular, with short names written out."""
    words: set[str] = set()
    for word in re.findall(r"[a-z]+", text.casefold()):
        singular = word if word in _FULL_NAMES or word == "chaos" else word.removesuffix("s")
        words.update(_FULL_NAMES.get(singular, (singular,)))
    if words & {"resistance", "damage"} and "light" in words and "radiu" not in words:
        words = words - {"light"} | {"lightning"}
    return words


def _key_words(text: str) -> frozenset[str]:
    """Return the words that tell one stat from another."""
    words = words_of(re.sub(r"\bas (?=extra|life|mana)|(?<=damage) to attacks", "", text.casefold()))
    words -= _FILLER | _MARKER_WORDS
    if words & {"life", "mana", "shield", "ward"}:
        words.discard("maximum")
    if words & {"skill", "spell"}:
        words.discard("all")
    if words == {"physical"}:
        words.add("damage")
    return frozenset(words)


def multipliers_of(lines: Iterable[str], catalog: Catalog) -> tuple[tuple[str, int], ...]:
    """Return each line of the class that adds to the sum of `lines`, and how many times it does."""
    wanted = set(lines)
    if len(wanted) > 1:
        wanted -= _COMBINED_LINES.keys()
    times = {
        line: 1 if line in wanted else len(wanted.intersection(_COMBINED_LINES.get(line, ())))
        for modifier in catalog.all_modifiers
        for line in modifier.lines
    }
    return tuple(sorted((line, count) for line, count in times.items() if count))


class Vocabulary:
    """The names of the modifiers of one item class."""

    def __init__(self, catalog: Catalog) -> None:
        self._types = list(dict.fromkeys(modifier.type for modifier in catalog.all_modifiers))
        self._rolled_types = {modifier.type for modifier in catalog.modifiers if modifier.weight}
        self._lines = list(dict.fromkeys(line for each in self._types for line in each.lines))
        self._rolled_lines = {line for each in self._rolled_types for line in each.lines}
        self.groups = sorted({each.group for each in self._types})

    def suggestions(self) -> list[str]:
        """Return the names to offer in place of one that is not understood."""
        lines = [re.sub(r"^\W*(to )?|#%? ", "", line).lower() for line in self._lines if line in self._rolled_lines]
        return [*_LINES_BY_NAME, *lines, *self.groups]

    def of_types(self, types: Iterable[ModifierType]) -> Meaning:
        """Return the meaning that is just these types, named in the game's lines unless it has a short name."""
        types = frozenset(types)
        lines = tuple(dict.fromkeys(line for each in sorted(types) for line in each.lines))
        for name, named_lines in _LINES_BY_NAME.items():
            if types == self._plain_types(named_lines) and (len(types) > 1 or len(named_lines) == 1):
                return Meaning(name, types, lines)

        names = []
        for each in sorted(types):
            twins = {other for other in self._types if other.lines == each.lines}
            side = "" if twins <= types else f" ({SIDE_NAMES[each.side]})"
            names.append(" with ".join(each.lines) + side if each.lines else each.group)
        return Meaning(" / ".join(dict.fromkeys(names)), types, lines if len(lines) == 1 else ())

    def of_group(self, name: str) -> Meaning | None:
        """Return the modifiers of the group that `name` spells, if there is one."""
        key = name_key(name)
        types = [each for each in self._types if key in (name_key(each.group), f"{name_key(each.group)}s")]
        return self.of_types(types) if types else None

    def read_line(self, text: str) -> tuple[Meaning, float] | None:
        """Return the meaning and the mean value of one of the game's own lines, if `text` is one with a value."""
        for line in self._lines:
            match = re.fullmatch(re.escape(line).replace(r"\#", r"(\d{1,5}(?:\.\d{1,2})?)"), text, re.IGNORECASE)
            if match and any(map(float, match.groups())):
                return self._of_line(line), statistics.fmean(map(float, match.groups()))
        return None

    def is_exact_line(self, text: str) -> bool:
        """Return whether the text has just the key words of one of the class's lines."""
        return _key_words(text) in map(_key_words, self._lines)

    def meanings(self, name: str, is_percent: bool = False, has_plus: bool = False) -> list[Meaning]:
        """Return what a name can stand for. `is_percent` and `has_plus` tell how its number was written, if any."""
        words = words_of(name)
        sides = [side for side, side_name in enumerate(SIDE_NAMES) if side_name in words]
        meanings = self._meanings(name, words, is_percent or "%" in name, has_plus or "+" in name)
        if len(sides) != 1:
            return meanings
        on_side = [[each for each in meaning.types if each.side == sides[0]] for meaning in meanings]
        return [self.of_types(types) for types in on_side if types]

    def _meanings(self, name: str, words: set[str], is_percent: bool, has_plus: bool) -> list[Meaning]:
        bare_name = re.sub(rf"\(({'|'.join(SIDE_NAMES)})\)", "", name).strip()
        exact = [each for each in self._types if _spelling(" with ".join(each.lines)) == _spelling(bare_name)]
        if exact and "#" in name:
            return [self.of_types(exact)]
        group = self.of_group(bare_name)
        if group and not re.search(r"[ -]", bare_name):
            return [group]
        group_line = _LINE_BY_GROUP_KEY.get(name_key(bare_name))
        if group_line in self._lines and not is_percent:
            return [self._of_line(str(group_line))]

        key_words = _key_words(name)
        is_percent = is_percent or bool(words & _PERCENT_WORDS)
        for set_name, named_lines in _LINES_BY_NAME.items():
            is_same_kind = "hybrid" not in words and ("%" in named_lines[0] or not is_percent)
            if key_words == _key_words(set_name) and is_same_kind and self._plain_types(named_lines):
                return [self.of_types(self._plain_types(named_lines))]

        lines = self._matching_lines(key_words, is_percent, bool(words & _FLAT_WORDS), has_plus)
        if "hybrid" in words:
            hybrids = [each for each in sorted(self._rolled_types) if len(each.lines) > 1]
            with_line = [each for each in hybrids if set(lines) & set(each.lines)]
            with_words = [each for each in hybrids if key_words <= _key_words(" ".join(each.lines))]
            return [self.of_types([each]) for each in with_line or with_words]
        if not self._lines:  # an export without texts has only its groups, such as IncreasedLife, to go by
            group = group or self.of_group(f"increased {bare_name}")
        return [self._of_line(line) for line in lines] or ([group] if group else [])

    def _matching_lines(self, key_words: frozenset[str], is_percent: bool, is_flat: bool, has_plus: bool) -> list[str]:
        """Return the lines that have all the key words, less those that fit worse than another."""
        lines = [line for line in self._lines if key_words and key_words <= _key_words(line)]
        if is_percent:
            lines = [line for line in lines if "%" in line]
        elif is_flat:
            lines = [line for line in lines if "%" not in line]
        # On a base with two defences, one of them also names the lines that have both.
        optional = _DEFENCES if key_words <= _DEFENCES else frozenset()
        lines = [line for line in lines if _key_words(line) <= key_words | optional] or lines
        lines = [line for line in lines if line in self._rolled_lines] or lines
        if has_plus and not is_percent:
            lines = [line for line in lines if line.startswith(("+", "Adds"))] or lines
        # "Spell Skills" is meant rather than "Fire Spell Skills", since the name has no word for the difference.
        is_general = [not any(_key_words(other) | optional < _key_words(line) for other in lines) for line in lines]
        return list(itertools.compress(lines, is_general))

    def _plain_types(self, lines: Iterable[str]) -> frozenset[ModifierType]:
        """Return the types that have one of these lines, and no other."""
        return frozenset(each for each in self._types if len(each.lines) == 1 and each.lines[0] in lines)

    def _of_line(self, line: str) -> Meaning:
        """Return the meaning of one line: its plain modifiers or, if there are none, the hybrids that have it."""
        types = self._plain_types([line]) or frozenset(each for each in self._types if line in each.lines)
        return self.of_types(types)._replace(lines=(line,))


def _spelling(line: str) -> str:
    return re.sub(r"[^\w#%]", "", line).casefold()
