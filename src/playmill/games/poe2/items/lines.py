"""One line of a modifier, as a pattern with numbers in it."""

import functools
import re
from collections import defaultdict
from typing import NamedTuple

from playmill.games.poe2.catalog import Catalog, Modifier, Range

_NUMBER = r"\d{1,9}(?:[.,]\d{1,9})?"
_ROLL = re.compile(rf"({_NUMBER})(?: ?\(\+?({_NUMBER})(?: ?[-–−] ?\+?({_NUMBER}))?\))?")
_MARKER = re.compile(r" ?\((implicit|enchant|rune|added rune|fractured|crafted|desecrated|augmented)\)$", re.IGNORECASE)
_UNSCALABLE = re.compile(r" \S{1,3} unscalable value$", re.IGNORECASE)


class Line(NamedTuple):
    text: str  # as shown, less ranges and markers
    pattern: str
    values: tuple[float, ...]
    ranges: tuple[Range, ...]  # a fixed number is its own range
    marks: frozenset[str]


def read_line(text: str) -> Line:
    marks = set()
    while marker := _MARKER.search(text := _UNSCALABLE.sub("", text)):
        marks.add(marker[1].lower().removeprefix("added "))
        text = text[: marker.start()]
    rolls = [[float(number.replace(",", ".")) for number in roll if number] for roll in _ROLL.findall(text)]
    return Line(
        text=_ROLL.sub(r"\1", text),
        pattern=pattern_of(_ROLL.sub("#", text)),
        values=tuple(roll[0] for roll in rolls),
        ranges=tuple((roll[min(1, len(roll) - 1)], roll[-1]) for roll in rolls),
        marks=frozenset(marks - {"augmented"}),
    )


def pattern_of(text: str) -> str:
    """Capitals, apostrophes and spacing vary between patches and editors."""
    return re.sub(r"[^\w#%]", "", text).casefold()


def ranges_by_line(modifier: Modifier) -> dict[str, tuple[Range, ...]]:
    """In the order of the modifier's own lines."""
    ranges = iter(modifier.ranges)
    return {pattern_of(line): tuple(next(ranges) for _ in range(line.count("#"))) for line in modifier.lines}


@functools.lru_cache(maxsize=4)
def modifiers_by_pattern(catalog: Catalog) -> dict[str, list[Modifier]]:
    found = defaultdict(list)
    for modifier in (*catalog.modifiers, *catalog.desecrated):
        for pattern in ranges_by_line(modifier):
            found[pattern].append(modifier)
    return dict(found)
