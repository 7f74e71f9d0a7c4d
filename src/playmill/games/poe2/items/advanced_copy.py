"""The modifiers of a Ctrl+Alt+C copy, which shows each alone under a header, with its value before quality."""

import re

from playmill.games.poe2.crafting.catalog import SIDE_NAMES, Catalog, Modifier, name_key
from playmill.games.poe2.crafting.ring import MARKS
from playmill.games.poe2.items.item import Affix, Item
from playmill.games.poe2.items.lines import UNREVEALED, Line, legacy_ranges, modifiers_by_pattern, ranges_by_line

_AFFIX_NAME = re.compile(r'["“„](.*)["”“]')


def unrevealed(line: Line) -> Affix | None:
    found = UNREVEALED.fullmatch(line.text)
    return Affix(SIDE_NAMES.index(found[1].lower()), None, marks=frozenset({"desecrated"})) if found else None


def header_words(header: str) -> list[str]:
    """Those that say what kind of modifier follows."""
    return re.split(r'modifier|["“„(—–}]', header.casefold())[0].strip("{ ").split()


def read_affix(item: Item, header: str, lines: list[Line], catalog: Catalog) -> list[Affix]:
    """What one header and its lines can be. The printed tier is not used: it once counted the other way."""
    words = header_words(header)
    side = next(side for side, name in enumerate(SIDE_NAMES) if name in words)
    marks = frozenset(MARKS) & frozenset(words).union(*(line.marks for line in lines))
    if len(lines) == 1 and (hidden := unrevealed(lines[0])):
        return [hidden]
    by_pattern, known = {line.pattern: line for line in lines}, modifiers_by_pattern(catalog)
    name = name_key(found[1]) if (found := _AFFIX_NAME.search(header)) else None

    def evidence(modifier: Modifier) -> tuple[bool, ...]:
        own = [by_pattern[pattern] for pattern in ranges_by_line(modifier)]
        values = [value for line in own for value in line.values]
        stretched = [span for line in own for span in legacy_ranges(modifier, line.pattern, catalog)]
        return (
            name_key(modifier.affix_name) == name,
            tuple(span for line in own for span in line.ranges) == modifier.ranges,
            all(low <= value <= high for value, (low, high) in zip(values, modifier.ranges, strict=True)),
            all(low <= value <= high for value, (low, high) in zip(values, stretched, strict=True)),
        )

    candidates = {
        modifier: evidence(modifier)
        for modifier in (known.get(lines[0].pattern, ()) if lines else ())
        if modifier.side == side and sorted(ranges_by_line(modifier)) == sorted(line.pattern for line in lines)
    }
    if not any(best := max(candidates.values(), default=())):
        texts = [line.text for line in lines] or [header]
        item.unread += texts
        is_named = any(name_key(each.affix_name) == name for each in catalog.modifiers if each.affix_name)
        if (
            is_named or not lines or any(pattern in known for pattern in by_pattern)
        ):  # a newer patch may have changed it
            item.puzzles += texts
        return [Affix(side, None, marks=marks - {"desecrated"})]
    if not any(best[:-1]):
        item.out_of_range += [line.text for line in lines]
    return [
        Affix(side, each, tuple(value for key in ranges_by_line(each) for value in by_pattern[key].values), marks)
        for each in candidates
        if candidates[each] == best
    ]
