"""Finds the explicit modifiers behind a plain copy (Ctrl+C).

A plain copy shows no sides or tiers. It sums equal lines of different modifiers into one, and its values are already
raised by quality and rounded down. So this module searches for every set of modifiers that would give the lines.
"""

import itertools
import math
import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

from playmill import InputError
from playmill.games.poe2.crafting.catalog import MAGIC, RARITY_NAMES, Catalog
from playmill.games.poe2.crafting.modifier import SIDES, Modifier, Range
from playmill.games.poe2.crafting.user_input import name_key
from playmill.games.poe2.items.copied_item import Affix, CopiedItem, Reading
from playmill.games.poe2.items.lines import (
    ItemLine,
    are_in_ranges,
    legacy_ranges,
    modifiers_by_pattern,
    ranges_by_pattern,
)

_MAGNITUDES = re.compile(r"(\d+)% increased explicit (\w+) modifier magnitudes", re.IGNORECASE)
_MAX_MODIFIERS_PER_LINE = 3
_MAX_CLUSTER_LINES = 8  # more than a real item has; it bounds the search


class _Boost(NamedTuple):
    """Raises the values of the modifiers that have `tag`, as quality does."""

    tag: str
    percent: int


class _LineExplanation(NamedTuple):
    """The readings that explain as many of some lines as possible, and the lines that they leave unmatched."""

    readings: list[Reading]
    unmatched: list[str]


class _Placement(NamedTuple):
    """A modifier, and the index of the text's line that shows each of its own lines."""

    modifier: Modifier
    line_indices: tuple[int, ...]


def find_readings(item: CopiedItem, lines: list[ItemLine], partial_readings: list[Reading], catalog: Catalog) -> None:
    """Set `item.readings` to each of `partial_readings`, extended by each set of modifiers that would give `lines`."""
    boost_options = _boost_options(item, lines)

    def explain(legacy_lines: list[str]) -> _LineExplanation:
        return _best_explanation(
            [_explain(item, lines, partial_readings, boosts, legacy_lines, catalog) for boosts in boost_options]
        )

    explanation = explain([])

    # Legacy values are a last resort. They are tried on the lines that today's tiers cannot explain, and then, if the
    # modifiers do not fit the slots, on each other line in turn.
    legacy_options = [explanation.unmatched] if explanation.unmatched else []
    if not explanation.readings:
        legacy_options += [[*explanation.unmatched, line.text] for line in lines]
    for legacy_lines in legacy_options:
        retry = explain(legacy_lines)
        if retry.readings and (not explanation.readings or len(retry.unmatched) < len(explanation.unmatched)):
            item.out_of_range += [text for text in legacy_lines if text not in retry.unmatched]
            explanation = retry
            break

    item.unmatched_lines += explanation.unmatched
    item.unread += explanation.unmatched
    readings = explanation.readings
    if not readings:
        prefixes, suffixes = item.base.slots(item.rarity)
        raise InputError(
            f"its modifiers do not fit a {RARITY_NAMES[item.rarity]} {item.base.name}, which has room for "
            f"{prefixes} in its prefixes and {suffixes} in its suffixes, each of another group"
        )
    for is_plausible in _plausibility_tests(item, catalog):
        plausible = [reading for reading in readings if all(map(is_plausible, reading))]
        readings = plausible or readings
    item.readings = [tuple(sorted(reading, key=lambda affix: affix.side)) for reading in readings]
    item.summed_lines = {
        text: line.values
        for line in lines
        if not line.marks
        for modifier in modifiers_by_pattern(catalog).get(line.pattern, ())
        for text, pattern in zip(modifier.lines, ranges_by_pattern(modifier), strict=True)
        if pattern == line.pattern
    }


def _boost_options(item: CopiedItem, lines: list[ItemLine]) -> list[list[_Boost]]:
    """Return each list of boosts that the shown values may include.

    Shown values always include quality. It is not known whether they include a "modifier magnitudes" bonus, so both
    possibilities are returned.
    """
    quality = [_Boost(item.quality.type, item.quality.percent)] if item.quality and item.quality.type else []
    matches = filter(None, (_MAGNITUDES.fullmatch(line.text) for line in lines))
    magnitudes = [_Boost(match[2], int(match[1])) for match in matches]
    return [quality + magnitudes, quality] if magnitudes else [quality]


def _best_explanation(explanations: list[_LineExplanation]) -> _LineExplanation:
    """Merge the explanations that leave the fewest lines unmatched."""
    unmatched = min((explanation.unmatched for explanation in explanations), key=len)
    best = [explanation for explanation in explanations if explanation.unmatched == unmatched]
    readings = [reading for explanation in best for reading in explanation.readings]
    return _LineExplanation(list(dict.fromkeys(readings)), unmatched)


def _explain(
    item: CopiedItem,
    lines: list[ItemLine],
    partial_readings: list[Reading],
    boosts: list[_Boost],
    legacy_lines: list[str],
    catalog: Catalog,
) -> _LineExplanation:
    """Explain `lines` one cluster at a time. Those in `legacy_lines` may have values outside today's tiers."""
    readings = [reading for reading in partial_readings if _fits_slots(item, reading)]
    unmatched = []
    for cluster in _cluster_lines(lines, catalog):
        # The empty subset comes last, and always has the empty reading.
        for subset in _subsets_largest_first(cluster):
            extensions = list(_ReadingSearch(subset, boosts, legacy_lines, catalog).readings())
            if extensions:
                break
        unmatched += [line.text for line in cluster if not any(line is matched for matched in subset)]
        extended = (reading + extension for reading in readings for extension in extensions)
        readings = [reading for reading in extended if _fits_slots(item, reading)]
    return _LineExplanation(readings, unmatched)


def _subsets_largest_first(lines: list[ItemLine]) -> Iterator[tuple[ItemLine, ...]]:
    for size in range(len(lines), -1, -1):
        yield from itertools.combinations(lines, size)


def _cluster_lines(lines: list[ItemLine], catalog: Catalog) -> list[list[ItemLine]]:
    """Put the lines that could belong to one modifier into one cluster, so that each can be searched separately."""
    clusters: list[list[ItemLine]] = []
    for line in lines:
        modifiers = modifiers_by_pattern(catalog).get(line.pattern, ())
        related_patterns = {pattern for modifier in modifiers for pattern in ranges_by_pattern(modifier)}
        related = [cluster for cluster in clusters if any(other.pattern in related_patterns for other in cluster)]
        joined = [*itertools.chain(*related), line]
        if len(joined) <= _MAX_CLUSTER_LINES:
            clusters = [cluster for cluster in clusters if not any(cluster is each for each in related)] + [joined]
        else:
            clusters.append([line])
    return clusters


def _fits_slots(item: CopiedItem, reading: Reading) -> bool:
    """Return whether the item has the slots for `reading`, and no group is in it twice."""
    groups = [group for affix in reading if affix.modifier for group in affix.modifier.blocked_groups]
    sides = [affix.side for affix in reading]
    slots = item.base.slots(item.rarity)
    return len(set(groups)) == len(groups) and all(sides.count(side) <= slots[side] for side in SIDES)


def _plausibility_tests(item: CopiedItem, catalog: Catalog) -> list[Callable[[Affix], bool]]:
    """Return tests of an affix against the rest of the text. The caller skips one that would leave no reading."""
    from_essences = {modifier for modifiers in catalog.essences.values() for modifier in modifiers}
    # A Magic item is named after its modifiers, as in "Hale Iron Ring of the Brute".
    prefix_name, base_name, suffix_name = name_key(item.name or "").rpartition(name_key(item.base.name))
    name_by_side = (prefix_name, suffix_name)

    def suits_item_level(affix: Affix) -> bool:
        return affix.modifier is None or affix.modifier.level <= item.item_level

    def suits_crafted_mark(affix: Affix) -> bool:
        return "crafted" not in affix.marks or affix.modifier in from_essences

    def has_its_mark(affix: Affix) -> bool:
        """Return whether a modifier that orbs never roll is marked as what it is."""
        if affix.modifier is None or affix.modifier.weight:
            return True
        return ("desecrated" if affix.modifier.is_exclusive else "crafted") in affix.marks

    def is_on_named_side(affix: Affix) -> bool:
        return bool(name_by_side[affix.side])

    def has_the_name(affix: Affix) -> bool:
        return affix.modifier is not None and name_key(affix.modifier.affix_name) == name_by_side[affix.side]

    if base_name and item.rarity == MAGIC:
        return [suits_item_level, suits_crafted_mark, has_its_mark, is_on_named_side, has_the_name]
    return [suits_item_level, suits_crafted_mark, has_its_mark]


class _ReadingSearch:
    """A depth-first search for every set of modifiers whose lines add up to exactly the given ones."""

    def __init__(
        self, lines: tuple[ItemLine, ...], boosts: list[_Boost], legacy_lines: list[str], catalog: Catalog
    ) -> None:
        self._lines = lines
        self._boosts = boosts
        self._legacy_lines = legacy_lines
        self._catalog = catalog
        known = modifiers_by_pattern(catalog)
        modifiers = dict.fromkeys(modifier for line in lines for modifier in known.get(line.pattern, ()))
        self._placements = [
            _Placement(modifier, line_indices)
            for modifier in modifiers
            for line_indices in itertools.product(*map(self._indices_of, ranges_by_pattern(modifier)))
            if self._could_be_placed(modifier, [lines[index] for index in line_indices])
        ]

    def readings(self, chosen: tuple[_Placement, ...] = (), line_index: int = 0) -> Iterator[Reading]:
        """Yield each reading that extends `chosen`, which explains the lines before `line_index`."""
        if line_index == len(self._lines):
            yield tuple(self._make_affix(placement, chosen) for placement in chosen)
            return
        starting_here = [placement for placement in self._placements if min(placement.line_indices) == line_index]
        for count in range(_MAX_MODIFIERS_PER_LINE + 1):
            for added in itertools.combinations(starting_here, count):
                extended = (*chosen, *added)
                groups = {placement.modifier.group for placement in extended}
                if len(groups) == len(extended) and self._explains_line(extended, line_index):
                    yield from self.readings(extended, line_index + 1)

    def _indices_of(self, pattern: str) -> list[int]:
        return [index for index, line in enumerate(self._lines) if line.pattern == pattern]

    def _could_be_placed(self, modifier: Modifier, lines: list[ItemLine]) -> bool:
        """Return whether the lines have the same marks, and no value below the modifier's lowest."""
        return len({line.marks for line in lines}) == 1 and all(
            low <= value
            for line in lines
            for (low, _), value in zip(self._shown_ranges(modifier, line), line.values, strict=True)
        )

    def _explains_line(self, chosen: tuple[_Placement, ...], line_index: int) -> bool:
        """Return whether the chosen modifiers that are placed on a line can give its values."""
        line = self._lines[line_index]
        modifiers = [placement.modifier for placement in chosen if line_index in placement.line_indices]
        if len(modifiers) == 1:
            return None not in self._rolled_values(modifiers[0], line)
        if not modifiers or not line.values or line.marks:  # the game sums only unmarked lines that have numbers
            return False
        shown_ranges = [self._shown_ranges(modifier, line) for modifier in modifiers]
        summed_ranges = [
            (sum(low for low, _ in ranges), sum(high for _, high in ranges))
            for ranges in zip(*shown_ranges, strict=True)
        ]
        return are_in_ranges(line.values, summed_ranges)

    def _make_affix(self, placement: _Placement, chosen: tuple[_Placement, ...]) -> Affix:
        modifier = placement.modifier
        values: list[float | None] = []
        marks: set[str] = set()
        for line_index in placement.line_indices:
            line = self._lines[line_index]
            is_summed = sum(line_index in other.line_indices for other in chosen) > 1
            values += [None] * len(line.values) if is_summed else self._rolled_values(modifier, line)
            marks |= line.marks
        return Affix(modifier.side, modifier, tuple(values), frozenset(marks))

    def _ranges(self, modifier: Modifier, line: ItemLine) -> tuple[Range, ...]:
        if line.text in self._legacy_lines:
            return legacy_ranges(modifier, line.pattern, self._catalog)
        return ranges_by_pattern(modifier)[line.pattern]

    def _scale_percent(self, modifier: Modifier, line: ItemLine) -> int:
        """Return the line's shown value as a percentage of the modifier's rolled value."""
        if not line.includes_quality:
            return 100
        tags = {tag.removesuffix("s") for tag in modifier.tags}
        return 100 + sum(boost.percent for boost in self._boosts if name_key(boost.tag).removesuffix("s") in tags)

    def _shown_ranges(self, modifier: Modifier, line: ItemLine) -> list[Range]:
        percent = self._scale_percent(modifier, line)
        ranges = self._ranges(modifier, line)
        return [(math.floor(low * percent / 100), math.floor(high * percent / 100)) for low, high in ranges]

    def _rolled_values(self, modifier: Modifier, line: ItemLine) -> list[float | None]:
        """Return the roll behind each value of a line that shows only `modifier`, or None where no roll gives it."""
        percent = self._scale_percent(modifier, line)
        steps = max(map(modifier.steps_per_unit, range(len(modifier.ranges))), default=1)
        ranges = self._ranges(modifier, line)
        return [_undo_scaling(value, span, percent, steps) for value, span in zip(line.values, ranges, strict=True)]


def _undo_scaling(shown: float, span: Range, percent: int, steps_per_unit: int) -> float | None:
    """Return the roll in `span` that gives `shown` when it is scaled and rounded down, or None if there is none."""
    low, high = span
    is_whole = low % 1 == high % 1 == shown % 1 == 0
    steps = 1 if is_whole else max(steps_per_unit, 10)
    roll = math.ceil(round(shown * steps * 100 / percent, 6)) / steps  # rounding first removes floating-point error
    if not low <= roll <= high or (is_whole and roll * percent // 100 != shown):
        return None
    return roll
