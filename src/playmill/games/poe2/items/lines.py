"""One line of a modifier, as a pattern with numbers in it."""

import functools
import math
import re
from collections import defaultdict
from typing import NamedTuple

from playmill.games.poe2.crafting.catalog import Catalog, Modifier, Range

_NUMBER = r"\d{1,9}(?:[.,]\d{1,9})?"
_ROLL = re.compile(rf"({_NUMBER})(?: ?\(\+?({_NUMBER})(?: ?[-–−] ?\+?({_NUMBER}))?\))?")
_MARKER = re.compile(
    r" ?\((implicit|explicit|enchant|rune|added rune|fractured|crafted|desecrated|augmented|before quality)\)$",
    re.IGNORECASE,
)
_NEGATIVE = re.compile(r"[-–−]\d")
UNREVEALED = re.compile(r"(?:desecrated|unrevealed|veiled) (prefix|suffix)", re.IGNORECASE)
_UNSCALABLE = re.compile(r" \S{1,3} unscalable value$", re.IGNORECASE)

# Earlier patches had tiers up to 1.4 times today's best. Sanctifying and unlisted quality also move a value.
_LEGACY_FACTOR = 1.5


class Line(NamedTuple):
    text: str  # as shown, less ranges and markers
    pattern: str
    values: tuple[float, ...]
    ranges: tuple[Range, ...]  # a fixed number is its own range
    marks: frozenset[str]
    includes_quality: bool


def read_line(text: str) -> Line:
    marks = set()
    while marker := _MARKER.search(text := _UNSCALABLE.sub("", text)):
        marks.add(marker[1].lower().removeprefix("added "))
        text = text[: marker.start()]
    rolls = [[float(number.replace(",", ".")) for number in roll if number] for roll in _ROLL.findall(text)]
    return Line(
        text=_ROLL.sub(r"\1", text),
        pattern="-" * bool(_NEGATIVE.match(text)) + pattern_of(_ROLL.sub("#", text)),
        values=tuple(roll[0] for roll in rolls),
        ranges=tuple((roll[min(1, len(roll) - 1)], roll[-1]) for roll in rolls),
        marks=frozenset(marks - {"augmented", "before quality"}),
        includes_quality="before quality" not in marks,
    )


def pattern_of(text: str) -> str:
    """Capitals, apostrophes and spacing vary between patches and editors."""
    return re.sub(r"[^\w#%]", "", text).casefold()


def ranges_by_line(modifier: Modifier) -> dict[str, tuple[Range, ...]]:
    """In the order of the modifier's own lines."""
    ranges = iter(modifier.ranges)
    return {pattern_of(line): tuple(next(ranges) for _ in range(line.count("#"))) for line in modifier.lines}


def legacy_ranges(modifier: Modifier, pattern: str, catalog: Catalog) -> tuple[Range, ...]:
    """The ranges of one of its lines, stretched upwards for the best tier and downwards for the worst."""
    tiers = [each.tier for each in modifiers_by_pattern(catalog)[pattern] if each.group == modifier.group]
    down = _LEGACY_FACTOR if modifier.tier == max(tiers) else 1
    up = _LEGACY_FACTOR if modifier.tier == min(tiers) else 1
    return tuple(
        (min(low, math.ceil(low / down)), max(high, math.floor(high * up)))
        for low, high in ranges_by_line(modifier)[pattern]
    )


def is_like_a_modifier(line: Line, catalog: Catalog) -> bool:
    has_a_number = bool(line.values) and ":" not in line.text
    return has_a_number or line.pattern in modifiers_by_pattern(catalog) or bool(UNREVEALED.fullmatch(line.text))


@functools.lru_cache(maxsize=4)
def modifiers_by_pattern(catalog: Catalog) -> dict[str, list[Modifier]]:
    found = defaultdict(list)
    for modifier in (*catalog.modifiers, *catalog.desecrated):
        for pattern in ranges_by_line(modifier):
            found[pattern].append(modifier)
    return dict(found)
