"""Tells implicits, enchantments and runes from explicit modifiers, where the text does not mark them.

The game lists enchantments and runes, then the base's implicits, then the explicit modifiers, each kind in a block.
"""

import re
from typing import NamedTuple

from playmill import InputError
from playmill.games.poe2.crafting.catalog import NORMAL, Catalog
from playmill.games.poe2.items.item import Item
from playmill.games.poe2.items.lines import Line, is_like_a_modifier, modifiers_by_pattern, ranges_by_line, read_line
from playmill.kit.text import quote

IMPLICIT, ENCHANT, RUNE, EXPLICIT = "implicit", "enchant", "rune", "explicit"

_RANGE = re.compile(r"\((\d+)-\d+\)")


class Entry(NamedTuple):
    block: int  # counts the lines of dashes above it
    line: Line
    kind: str | None  # None if it is not marked


def kinds_of(entries: list[Entry], item: Item, catalog: Catalog) -> list[str | None]:
    """The kind of each entry, or None where it is no modifier. Raises an `InputError` if the text does not tell."""
    own = _implicits_of(item)
    modifier_blocks = {
        entry.block
        for entry in entries
        if entry.kind or entry.line.pattern in own or is_like_a_modifier(entry.line, catalog)
    }
    places = [place for place, entry in enumerate(entries) if entry.block in modifier_blocks]
    kinds: list[str | None] = [None] * len(entries)
    for place, kind in zip(places, _kinds([entries[place] for place in places], item, catalog), strict=True):
        kinds[place] = kind
    return kinds


def _kinds(entries: list[Entry], item: Item, catalog: Catalog) -> list[str | None]:
    kinds = [entry.kind for entry in entries]
    if IMPLICIT not in kinds:
        for place in _find_implicits(entries, item, catalog):
            kinds[place] = IMPLICIT

    shows_explicits = item.rarity != NORMAL and item.identified
    start = kinds.index(IMPLICIT) if IMPLICIT in kinds else 0
    if shows_explicits and not any(kind in (None, EXPLICIT) for kind in kinds[start:]):
        start = 0  # nothing follows the implicits, so the lines above them are the explicit ones
    for place in range(start):
        if kinds[place] is None and is_like_a_modifier(entries[place].line, catalog):
            kinds[place] = RUNE if item.has_sockets and not item.corrupted else ENCHANT
    if not shows_explicits:
        return kinds

    unmarked = [place for place in range(start, len(entries)) if kinds[place] is None]
    for place in unmarked:
        kinds[place] = EXPLICIT
    if unmarked and _may_hide_more(kinds, item):
        last_block = max(entry.block for entry, kind in zip(entries, kinds, strict=True) if kind == EXPLICIT)
        if entries[unmarked[0]].block < last_block:
            raise _unclear(entries[unmarked[0]], "a rune or an enchant")
    return kinds


def _may_hide_more(kinds: list[str | None], item: Item) -> bool:
    """Whether the ring may have a rune or an enchantment that has not been found."""
    return (item.has_sockets and RUNE not in kinds) or (item.corrupted and ENCHANT not in kinds)


def _find_implicits(entries: list[Entry], item: Item, catalog: Catalog) -> list[int]:
    """The places of the implicits, in a text that marks none."""
    own = _implicits_of(item)
    unmarked = [
        place
        for place, entry in enumerate(entries)
        if entry.kind is None and (entry.line.pattern in own or is_like_a_modifier(entry.line, catalog))
    ]
    matching = [place for place in unmarked if entries[place].line.pattern in own]
    if not unmarked:
        return []
    if item.rarity == NORMAL or not item.identified:
        return matching[-len(own) :] or unmarked

    last_block = max(entry.block for entry in entries if entry.kind in (None, EXPLICIT))
    above = [place for place in unmarked if entries[place].block < last_block]
    if above:
        return _in_own_block(entries, above, item, catalog)
    if not matching:
        return []

    # The text either lacks the dashes under the implicits, or lacks the implicits.
    first = entries[matching[0]]
    is_first = matching[0] == unmarked[0]
    is_repeated = len(matching) > len(own)  # equal explicit lines would have been added up
    is_certain = is_repeated or not _could_be_explicit(first.line, item, catalog)
    if not is_certain and not _is_in_range(first.line, item):
        return []
    if _may_hide_more([entry.kind for entry in entries], item) and (is_repeated or not is_first):
        raise _unclear(first, "the implicit, a rune or an enchant")
    has_dashes = first.block > 0  # without any, the text was selected on a web page, which shows the implicits
    if is_first and (is_certain or not has_dashes):
        return matching[: len(own)]
    if is_first or is_certain:
        raise _unclear(first, "the implicit")
    return []


def _in_own_block(entries: list[Entry], above: list[int], item: Item, catalog: Catalog) -> list[int]:
    """The implicits among the unmarked lines above the last block of modifiers."""
    own = _implicits_of(item)
    by_number: dict[int, list[int]] = {}
    for place in above:
        by_number.setdefault(entries[place].block, []).append(place)
    blocks = list(by_number.values())
    alike = [block for block in blocks if sorted(entries[place].line.pattern for place in block) == sorted(own)]
    in_range = [block for block in alike if all(_is_in_range(entries[place].line, item) for place in block)]
    candidates = in_range or alike
    if len(candidates) == 1 or (candidates and not _may_hide_more([entry.kind for entry in entries], item)):
        return candidates[0]

    # A base that is new, or that another patch gave other implicits.
    has_explicits_below = any(entry.kind is None for entry in entries[above[-1] + 1 :])
    is_new_base = item.base not in catalog.bases
    if not (is_new_base and len(blocks) == 1 and has_explicits_below):
        for place in blocks[-1]:
            if _could_be_explicit(entries[place].line, item, catalog):
                raise _unclear(entries[place], "an implicit, a rune or an enchant")
    return blocks[-1]


def _implicits_of(item: Item) -> dict[str, Line]:
    """The base's implicits, with their ranges, by pattern."""
    lines = [read_line(_RANGE.sub(r"\1\g<0>", text)) for text in item.base.implicits]
    return {line.pattern: line for line in lines}


def _is_in_range(line: Line, item: Item) -> bool:
    """Whether the base's implicit of this wording can show these values."""
    implicit = _implicits_of(item)[line.pattern]
    scale = 1 + item.quality.percent / 100 if item.quality else 1
    return all(low <= value <= high * scale for value, (low, high) in zip(line.values, implicit.ranges, strict=True))


def _could_be_explicit(line: Line, item: Item, catalog: Catalog) -> bool:
    """Whether an explicit modifier has this wording and, if the line has several numbers, this mix of them."""
    tiers = [ranges_by_line(each)[line.pattern] for each in modifiers_by_pattern(catalog).get(line.pattern, ())]
    if len(line.values) <= 1 or item.quality:
        return bool(tiers)
    return any(
        all(low <= value <= high for value, (low, high) in zip(line.values, each, strict=True)) for each in tiers
    )


def _unclear(entry: Entry, other: str) -> InputError:
    return InputError(
        f"the line {quote(entry.line.text)} may be {other}, or an explicit modifier. Add ' (implicit)', ' (enchant)', "
        "' (rune)' or ' (explicit)' to it, or copy the ring in the game with Ctrl+Alt+C"
    )
