"""Splits a modifier's line into its wording and its numbers, and finds the modifiers that have that wording.

A line's *pattern* is its wording with # for each number, ignoring case, spacing and punctuation. For example,
"+77(70-84) to maximum Life (fractured)" has the pattern "#tomaximumlife", the value 77, the range (70, 84) and the
marker "fractured".
"""

import functools
import math
import re
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from playmill.games.poe2.crafting.catalog import Catalog
from playmill.games.poe2.crafting.modifier import Modifier, Range

UNREVEALED = re.compile(r"(?:desecrated|unrevealed|veiled) (prefix|suffix)", re.IGNORECASE)

_NUMBER = r"\d{1,9}(?:[.,]\d{1,9})?"
# Some lines have a number that is part of their wording, as in "per 100 maximum Life".
_FIXED_NUMBER = re.compile(r"\b(per|retain|than|within|least|fire) \d+(?![\d(])", re.IGNORECASE)
_ROLL = re.compile(rf"({_NUMBER})(?: ?\(\+?({_NUMBER})(?: ?[-–−] ?\+?({_NUMBER}))?\))?")  # 77, 77(77) or 77(70-84)
# The game never writes the marker "before quality": `path_of_building` adds it.
_MARKER = re.compile(
    r" ?\((implicit|explicit|enchant|rune|added rune|fractured|crafted|desecrated|augmented|before quality)\)$",
    re.IGNORECASE,
)
_NEGATIVE = re.compile(r"[-–−]\d")
_UNSCALABLE = re.compile(r" \S{1,3} unscalable value$", re.IGNORECASE)

# Earlier patches had tiers up to 1.4 times today's best. Sanctifying and unlisted quality also move a value.
_LEGACY_FACTOR = 1.5


class ItemLine(NamedTuple):
    """One line of a modifier."""

    text: str  # as shown, less ranges and markers
    pattern: str
    values: tuple[float, ...]
    ranges: tuple[Range, ...]  # a number that is shown without a range is its own range
    marks: frozenset[str]
    includes_quality: bool


def parse_line(text: str) -> ItemLine:
    marks = set()
    text = _UNSCALABLE.sub("", text)
    while marker := _MARKER.search(text):
        marks.add(marker[1].lower().removeprefix("added "))
        text = _UNSCALABLE.sub("", text[: marker.start()])

    rolled_text = _FIXED_NUMBER.sub(r"\1 ", text)
    values = []
    ranges = []
    for value, low, high in _ROLL.findall(rolled_text):
        values.append(_parse_number(value))
        ends = (_parse_number(low or value), _parse_number(high or low or value))
        ranges.append((min(ends), max(ends)))  # the range of a "reduced" line may be shown from high to low

    pattern = _pattern_of(_ROLL.sub("#", rolled_text))
    if _NEGATIVE.match(text):
        pattern = f"-{pattern}"  # so that it matches no modifier that adds
    return ItemLine(
        text=_ROLL.sub(r"\1", text),
        pattern=pattern,
        values=tuple(values),
        ranges=tuple(ranges),
        marks=frozenset(marks - {"augmented", "before quality"}),
        includes_quality="before quality" not in marks,
    )


@functools.lru_cache(maxsize=4096)
def ranges_by_pattern(modifier: Modifier) -> dict[str, tuple[Range, ...]]:
    """Return the ranges of each of the modifier's lines, in the order of those lines."""
    ranges = iter(modifier.ranges)
    return {_pattern_of(line): tuple(next(ranges) for _ in range(line.count("#"))) for line in modifier.lines}


@functools.lru_cache(maxsize=4)
def modifiers_by_pattern(catalog: Catalog) -> dict[str, list[Modifier]]:
    """Return the modifiers that have a line of each pattern."""
    modifiers = defaultdict(list)
    for modifier in catalog.all_modifiers:
        for pattern in ranges_by_pattern(modifier):
            modifiers[pattern].append(modifier)
    return dict(modifiers)


def legacy_ranges(modifier: Modifier, pattern: str, catalog: Catalog) -> tuple[Range, ...]:
    """Return the ranges of one of the modifier's lines, widened to admit the values of items from other patches.

    The best tier of a group is widened upwards, and the worst tier downwards.
    """
    tiers = [other.tier for other in modifiers_by_pattern(catalog)[pattern] if other.type == modifier.type]
    down = _LEGACY_FACTOR if modifier.tier == max(tiers) else 1
    up = _LEGACY_FACTOR if modifier.tier == min(tiers) else 1
    return tuple(
        (min(low, math.ceil(low / down)), max(high, math.floor(high * up)))
        for low, high in ranges_by_pattern(modifier)[pattern]
    )


def are_in_ranges(values: Sequence[float], ranges: Sequence[Range]) -> bool:
    """Return whether each value lies in the range at the same position."""
    return all(low <= value <= high for value, (low, high) in zip(values, ranges, strict=True))


def looks_like_modifier(line: ItemLine, catalog: Catalog) -> bool:
    """Return whether the line may be a modifier of any kind, rather than a property or a remark."""
    has_bare_number = bool(line.values) and ":" not in line.text
    return has_bare_number or line.pattern in modifiers_by_pattern(catalog) or bool(UNREVEALED.fullmatch(line.text))


def _parse_number(text: str) -> float:
    return float(text.replace(",", "."))


def _pattern_of(text: str) -> str:
    # Capitals, apostrophes and spacing vary between patches and editors.
    return re.sub(r"[^\w#%]", "", _FIXED_NUMBER.sub(r"\1 ", text)).casefold()
