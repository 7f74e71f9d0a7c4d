"""The modifiers behind a Ctrl+C copy, which shows no sides or tiers, adds equal lines up, and includes quality."""

import itertools
import math
import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

from playmill import InputError
from playmill.games.poe2.crafting.catalog import MAGIC, PREFIX, RARITY_NAMES, SUFFIX, Catalog, Modifier, Range, name_key
from playmill.games.poe2.items.item import Affix, Item, Reading
from playmill.games.poe2.items.lines import Line, legacy_ranges, modifiers_by_pattern, ranges_by_line

_MAGNITUDES = re.compile(r"(\d+)% increased explicit (\w+) modifier magnitudes", re.IGNORECASE)
_MAX_MERGED = 2  # modifiers behind one line


class _Placed(NamedTuple):
    modifier: Modifier
    lines: tuple[int, ...]  # for each of its own


class _Attempt(NamedTuple):
    readings: list[Reading]
    left: list[str]  # the fewest lines that must stay unread for there to be any reading


def read_plain(item: Item, lines: list[Line], starts: list[Reading], catalog: Catalog) -> None:
    """Give the item its readings: each of `starts`, with each way to account for these lines."""
    quality = [(item.quality.type, item.quality.percent)] if item.quality and item.quality.type else []
    magnitudes = [(found[2], int(found[1])) for line in lines if (found := _MAGNITUDES.fullmatch(line.text))]
    # Whether a plain copy includes a modifier that raises others is not known, so both ways are read.
    ways = [quality + magnitudes] * bool(magnitudes) + [quality]
    attempt = _joined([_extended(item, starts, lines, boosts, catalog, []) for boosts in ways])
    # Legacy values are a last resort: on the lines that today's tiers cannot explain, or on one that overfills a side.
    suspects = [attempt.left] if attempt.left else []
    if not attempt.readings:
        suspects += [[*attempt.left, line.text] for line in lines]
    for legacy in suspects:
        retry = _joined([_extended(item, starts, lines, boosts, catalog, legacy) for boosts in ways])
        if retry.readings and (not attempt.readings or len(retry.left) < len(attempt.left)):
            item.out_of_range += [text for text in legacy if text not in retry.left]
            attempt = retry
            break
    readings = attempt.readings
    item.puzzles += attempt.left
    item.unread += attempt.left
    if not readings:
        prefixes, suffixes = item.base.slots(item.rarity)
        raise InputError(
            f"its modifiers do not fit a {RARITY_NAMES[item.rarity]} {item.base.name}, which has room for "
            f"{prefixes} in its prefixes and {suffixes} in its suffixes, each of another group"
        )
    for is_likely in _hints(item, catalog):
        readings = [reading for reading in readings if all(map(is_likely, reading))] or readings
    item.readings = [tuple(sorted(reading, key=lambda affix: affix.side)) for reading in readings]


def _joined(attempts: list[_Attempt]) -> _Attempt:
    """The readings of those attempts that leave the fewest lines unread."""
    left = min((attempt.left for attempt in attempts), key=len)
    readings = [reading for attempt in attempts if attempt.left == left for reading in attempt.readings]
    return _Attempt(list(dict.fromkeys(readings)), left)


def _extended(
    item: Item,
    starts: list[Reading],
    lines: list[Line],
    boosts: list[tuple[str, int]],
    catalog: Catalog,
    legacy: list[str],
) -> _Attempt:
    """`legacy` has the lines whose values may lie outside today's tiers."""
    readings, left = [start for start in starts if _fits(item, start)], []
    for related in _related(lines, catalog):
        subsets = (kept for size in range(len(related), -1, -1) for kept in itertools.combinations(related, size))
        kept, ways = next(
            (kept, ways) for kept in subsets if (ways := list(_Search(kept, boosts, catalog, legacy).run()))
        )
        left += [line.text for line in related if not any(line is each for each in kept)]
        readings = [reading + way for reading in readings for way in ways if _fits(item, reading + way)]
    return _Attempt(readings, left)


def _related(lines: list[Line], catalog: Catalog) -> list[list[Line]]:
    """Sets of lines that no modifier spans. One with more lines than can be real is left in pieces."""
    known, sets = modifiers_by_pattern(catalog), list[list[Line]]()
    for line in lines:
        patterns = {pattern for modifier in known.get(line.pattern, ()) for pattern in ranges_by_line(modifier)}
        linked = [each for each in sets if len(each) < 4 and any(other.pattern in patterns for other in each)]
        if linked:
            linked[0].append(line)
        else:
            sets.append([line])
    return sets


def _fits(item: Item, reading: Reading) -> bool:
    groups = [group for affix in reading if affix.modifier for group in affix.modifier.blocks]
    sides, slots = [affix.side for affix in reading], item.base.slots(item.rarity)
    return len(set(groups)) == len(groups) and all(sides.count(side) <= slots[side] for side in (PREFIX, SUFFIX))


def _hints(item: Item, catalog: Catalog) -> Iterator[Callable[[Affix], bool]]:
    """What else the text tells of each modifier. A hint that would leave no reading is passed over."""
    given = {modifier for gifts in catalog.essences.values() for modifier in gifts}
    yield lambda affix: affix.modifier is None or affix.modifier.level <= item.item_level
    yield lambda affix: "crafted" not in affix.marks or affix.modifier in given
    before, base, after = name_key(item.name or "").rpartition(name_key(item.base.name))
    if base and item.rarity == MAGIC:
        yield lambda affix: bool((before, after)[affix.side])
        yield lambda affix: bool(affix.modifier and name_key(affix.modifier.affix_name) == (before, after)[affix.side])


class _Search:
    """Every set of modifiers whose lines add up to exactly these."""

    def __init__(
        self, lines: tuple[Line, ...], boosts: list[tuple[str, int]], catalog: Catalog, legacy: list[str]
    ) -> None:
        self._lines, self._boosts = lines, boosts
        self._catalog = catalog
        self._legacy = legacy
        known = modifiers_by_pattern(catalog)
        self._candidates = [
            _Placed(modifier, places)
            for modifier in dict.fromkeys(modifier for line in lines for modifier in known.get(line.pattern, ()))
            for places in itertools.product(*(self._places(pattern) for pattern in ranges_by_line(modifier)))
        ]

    def _places(self, pattern: str) -> list[int]:
        return [place for place, line in enumerate(self._lines) if line.pattern == pattern]

    def run(self, chosen: tuple[_Placed, ...] = (), place: int = 0) -> Iterator[Reading]:
        if place == len(self._lines):
            yield tuple(self._affix(placed, chosen) for placed in chosen)
            return
        starting = [placed for placed in self._candidates if min(placed.lines) == place]
        for count in range(_MAX_MERGED + 1):
            for added in itertools.combinations(starting, count):
                more = (*chosen, *added)
                if len({placed.modifier.group for placed in more}) == len(more) and self._explains(more, place):
                    yield from self.run(more, place + 1)

    def _ranges(self, modifier: Modifier, line: Line) -> tuple[Range, ...]:
        if line.text in self._legacy:
            return legacy_ranges(modifier, line.pattern, self._catalog)
        return ranges_by_line(modifier)[line.pattern]

    def _percent(self, modifier: Modifier, line: Line) -> int:
        if not line.includes_quality:
            return 100
        tags = {tag.removesuffix("s") for tag in modifier.tags}
        return 100 + sum(percent for kind, percent in self._boosts if name_key(kind).removesuffix("s") in tags)

    def _explains(self, chosen: tuple[_Placed, ...], place: int) -> bool:
        line, behind = self._lines[place], [placed.modifier for placed in chosen if place in placed.lines]
        if len(behind) == 1:
            return None not in self._rolls(behind[0], line)
        shown = [[_shown(each, self._percent(one, line)) for each in self._ranges(one, line)] for one in behind]
        sums = [(sum(low for low, _ in ranges), sum(high for _, high in ranges)) for ranges in zip(*shown, strict=True)]
        can_merge = bool(behind) and bool(line.values) and not line.marks
        return can_merge and all(low <= value <= high for value, (low, high) in zip(line.values, sums, strict=True))

    def _rolls(self, modifier: Modifier, line: Line) -> list[float | None]:
        ranges, percent = self._ranges(modifier, line), self._percent(modifier, line)
        parts = 100 if "leech" in line.text.casefold() else 10  # of 1, in which the game rolls a fraction
        return [_roll(value, span, percent, parts) for value, span in zip(line.values, ranges, strict=True)]

    def _affix(self, placed: _Placed, chosen: tuple[_Placed, ...]) -> Affix:
        values: list[float | None] = []
        for place in placed.lines:
            line, is_merged = self._lines[place], sum(place in other.lines for other in chosen) > 1
            values += [None] * len(line.values) if is_merged else self._rolls(placed.modifier, line)
        marks = frozenset().union(*(self._lines[place].marks for place in placed.lines))
        return Affix(placed.modifier.side, placed.modifier, tuple(values), marks)


def _shown(span: Range, percent: int) -> Range:
    return math.floor(span[0] * percent / 100), math.floor(span[1] * percent / 100)


def _roll(shown: float, span: Range, percent: int, parts: int) -> float | None:
    """The value in the range that quality raises to the one shown, which is rounded down. None if there is none."""
    low, high = span
    units = parts if low % 1 or high % 1 or shown % 1 else 1
    roll = math.ceil(round(shown * units * 100 / percent, 6)) / units
    return roll if low <= roll <= high and (units > 1 or roll * percent // 100 == shown) else None
