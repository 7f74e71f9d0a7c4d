"""Identifies the explicit modifiers of an advanced copy (Ctrl+Alt+C).

It shows each modifier alone under a header, with its value before quality:

    { Suffix Modifier "of the Brute" (Tier: 8) — Attribute }
    +6(5-8) to Strength

The printed tier is not used, because earlier patches counted tiers the other way.
"""

import re
from typing import NamedTuple

from playmill.games.poe2.crafting.catalog import Catalog
from playmill.games.poe2.crafting.item import MARKS
from playmill.games.poe2.crafting.modifier import SIDE_NAMES, Modifier
from playmill.games.poe2.crafting.user_input import name_key
from playmill.games.poe2.items.copied_item import Affix, CopiedItem
from playmill.games.poe2.items.lines import (
    UNREVEALED,
    ItemLine,
    are_in_ranges,
    legacy_ranges,
    modifiers_by_pattern,
    ranges_by_pattern,
)

_AFFIX_NAME = re.compile(r'["“„](.*)["”“]')


class _Evidence(NamedTuple):
    """How well a modifier matches the text. The strongest evidence comes first, so the best match compares highest."""

    has_name: bool
    has_ranges: bool
    fits_values: bool
    fits_legacy_values: bool

    @property
    def is_match(self) -> bool:
        return self.has_name or self.has_ranges or self.fits_values


def parse_unrevealed(line: ItemLine) -> Affix | None:
    """Return the affix for a line such as "Desecrated Prefix", or None for any other line."""
    match = UNREVEALED.fullmatch(line.text)
    if match is None:
        return None
    return Affix(SIDE_NAMES.index(match[1].lower()), None, marks=frozenset({"desecrated"}), is_unrevealed=True)


def header_words(header: str) -> list[str]:
    """Return the words of a header that say what kind of modifier follows, such as ["fractured", "prefix"]."""
    return re.split(r'modifier|["“„(—–}]', header.casefold())[0].strip("{ ").split()


def identify_affix(item: CopiedItem, header: str, lines: list[ItemLine], catalog: Catalog) -> list[Affix]:
    """Return the affixes that best match a prefix's or suffix's header and lines. There is usually one.

    Lines that match no modifier, or only with legacy values, are noted in `item`.
    """
    unrevealed = parse_unrevealed(lines[0]) if len(lines) == 1 else None
    if unrevealed:
        return [unrevealed]

    words = header_words(header)
    side = next(side for side, name in enumerate(SIDE_NAMES) if name in words)
    marks = frozenset(MARKS) & frozenset(words).union(*(line.marks for line in lines))
    name_match = _AFFIX_NAME.search(header)
    affix_name = name_key(name_match[1]) if name_match else None
    patterns = sorted(line.pattern for line in lines)
    line_by_pattern = {line.pattern: line for line in lines}
    known = modifiers_by_pattern(catalog)

    def lines_of(modifier: Modifier) -> list[ItemLine]:
        return [line_by_pattern[pattern] for pattern in ranges_by_pattern(modifier)]

    def values_of(modifier: Modifier) -> tuple[float, ...]:
        return tuple(value for line in lines_of(modifier) for value in line.values)

    def weigh_evidence(modifier: Modifier) -> _Evidence:
        shown_ranges = tuple(span for line in lines_of(modifier) for span in line.ranges)
        widened = [span for line in lines_of(modifier) for span in legacy_ranges(modifier, line.pattern, catalog)]
        return _Evidence(
            has_name=bool(affix_name) and name_key(modifier.affix_name) == affix_name,
            has_ranges=shown_ranges == modifier.ranges,
            fits_values=are_in_ranges(values_of(modifier), modifier.ranges),
            fits_legacy_values=are_in_ranges(values_of(modifier), widened),
        )

    candidates = known.get(lines[0].pattern, []) if lines else []
    evidence = {
        modifier: weigh_evidence(modifier)
        for modifier in candidates
        if modifier.side == side and sorted(ranges_by_pattern(modifier)) == patterns
    }
    best = max(evidence.values(), default=None)
    if best is None or not any(best):
        texts = [line.text for line in lines] or [header]
        item.unread += texts
        # A wholly unknown modifier merely takes a slot. One that is known in part may have changed in a newer patch,
        # and may then count for the goal.
        known_names = {name_key(modifier.affix_name) for modifier in catalog.modifiers if modifier.affix_name}
        if not lines or affix_name in known_names or any(pattern in known for pattern in patterns):
            item.unmatched_lines += texts
        return [Affix(side, None, marks=marks)]

    if not best.is_match:
        item.out_of_range += [line.text for line in lines]
    return [Affix(side, modifier, values_of(modifier), marks) for modifier in evidence if evidence[modifier] == best]
