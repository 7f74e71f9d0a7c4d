"""Tells implicits, enchantments and runes from explicit modifiers, where the text does not mark them.

The game lists enchantments and runes, then the base's implicits, then the explicit modifiers. Each kind is a block of
its own, between lines of dashes. The trade site and chat programs drop some of the markers and dashes. Where a wrong
guess would change the item's explicit modifiers, the text is refused.
"""

import re
from collections import defaultdict
from typing import NamedTuple

from playmill import InputError
from playmill.games.poe2.crafting.catalog import NORMAL, Base, Catalog
from playmill.games.poe2.items.copied_item import CopiedItem
from playmill.games.poe2.items.lines import (
    ItemLine,
    are_in_ranges,
    looks_like_modifier,
    modifiers_by_pattern,
    parse_line,
    ranges_by_pattern,
)
from playmill.kit.text import quote

IMPLICIT = "implicit"
ENCHANT = "enchant"
RUNE = "rune"
EXPLICIT = "explicit"

_RANGE = re.compile(r"\(([\d.]+)-[\d.]+\)")
_CHARM_SLOTS = re.compile(r"has#charmslots?")  # a belt's implicit, which the export lacks for most bases


class BodyLine(NamedTuple):
    """A line below the title that is not a property of the item as a whole."""

    block: int  # the index of its block
    line: ItemLine
    kind: str | None  # None if the text does not mark it


def classify_lines(body: list[BodyLine], item: CopiedItem, catalog: Catalog) -> list[str | None]:
    """Return the kind of each line, or None for a line that is no modifier."""
    _choose_base_variant(body, item, catalog)
    base_implicits = _implicits_of(item.base)
    blocks_with_modifiers = {
        entry.block
        for entry in body
        if entry.kind or entry.line.pattern in base_implicits or looks_like_modifier(entry.line, catalog)
    }
    charm_slots = [index for index, entry in enumerate(body) if _CHARM_SLOTS.fullmatch(entry.line.pattern)]
    indices = [
        index for index, entry in enumerate(body) if entry.block in blocks_with_modifiers and index not in charm_slots
    ]
    kinds = _classify_modifier_blocks([body[index] for index in indices], item, catalog)
    kind_by_index = dict(zip(indices, kinds, strict=True)) | dict.fromkeys(charm_slots, IMPLICIT)
    return [kind_by_index.get(index) for index in range(len(body))]


def _choose_base_variant(body: list[BodyLine], item: CopiedItem, catalog: Catalog) -> None:
    """Of the bases that share the item's name, give it the one whose implicit comes first in the text."""
    variants = [base for base in catalog.bases if base.name == item.base.name]
    for entry in body:
        for base in variants:
            if entry.kind in (None, IMPLICIT) and entry.line.pattern in _implicits_of(base):
                item.base = base
                return


def _classify_modifier_blocks(body: list[BodyLine], item: CopiedItem, catalog: Catalog) -> list[str | None]:
    """Find the implicits. The unmarked lines above them are then runes or enchantments, and the others explicit."""
    kinds = [entry.kind for entry in body]
    if IMPLICIT not in kinds:
        for index in _find_implicits(body, item, catalog):
            kinds[index] = IMPLICIT

    shows_explicits = item.rarity != NORMAL and item.identified
    boundary = kinds.index(IMPLICIT) if IMPLICIT in kinds else 0
    if shows_explicits and not any(kind in (None, EXPLICIT) for kind in kinds[boundary:]):
        boundary = 0  # nothing follows the implicits, so the lines above them are the explicit ones
    for index in range(boundary):
        if kinds[index] is None and looks_like_modifier(body[index].line, catalog):
            kinds[index] = RUNE if item.has_sockets and not item.corrupted else ENCHANT
    if not shows_explicits:
        return kinds

    unmarked = [index for index in range(boundary, len(body)) if kinds[index] is None]
    for index in unmarked:
        kinds[index] = EXPLICIT
    if unmarked and _may_have_unmarked_rune_or_enchant(kinds, item):
        last_block = max(entry.block for entry, kind in zip(body, kinds, strict=True) if kind == EXPLICIT)
        first = body[unmarked[0]]
        if first.block < last_block:
            raise _ambiguous_line_error(first, "a rune or an enchant")
    return kinds


def _may_have_unmarked_rune_or_enchant(kinds: list[str | None], item: CopiedItem) -> bool:
    return (item.has_sockets and RUNE not in kinds) or (item.corrupted and ENCHANT not in kinds)


def _find_implicits(body: list[BodyLine], item: CopiedItem, catalog: Catalog) -> list[int]:
    """Return the indices of the implicits, in a text that marks none."""
    base_implicits = _implicits_of(item.base)
    unmarked = [
        index
        for index, entry in enumerate(body)
        if entry.kind is None and (entry.line.pattern in base_implicits or looks_like_modifier(entry.line, catalog))
    ]
    if not unmarked:
        return []
    worded_as_implicit = [index for index in unmarked if body[index].line.pattern in base_implicits]
    if item.rarity == NORMAL or not item.identified:  # no explicit modifiers are shown
        return worded_as_implicit[-len(base_implicits) :] or unmarked

    last_block = max(entry.block for entry in body if entry.kind in (None, EXPLICIT))
    above_last_block = [index for index in unmarked if body[index].block < last_block]
    if above_last_block:
        return _find_implicit_block(body, above_last_block, item, catalog)
    if not worded_as_implicit:
        return []

    # The text either lacks the dashes under the implicits, or lacks the implicits.
    candidate = body[worded_as_implicit[0]]
    comes_first = worded_as_implicit[0] == unmarked[0]
    is_repeated = len(worded_as_implicit) > len(base_implicits)  # equal explicit lines would have been summed
    is_certain = is_repeated or not _could_be_explicit(candidate.line, item, catalog)
    if not is_certain and not _fits_implicit_range(candidate.line, item):
        return []
    if _may_have_unmarked_rune_or_enchant([entry.kind for entry in body], item) and (is_repeated or not comes_first):
        raise _ambiguous_line_error(candidate, "the implicit, a rune or an enchant")
    has_dashes = candidate.block > 0  # without any, the text was selected on a web page, which shows the implicits
    if comes_first and (is_certain or not has_dashes):
        return worded_as_implicit[: len(base_implicits)]
    if comes_first or is_certain:
        raise _ambiguous_line_error(candidate, "the implicit")
    return []


def _find_implicit_block(body: list[BodyLine], indices: list[int], item: CopiedItem, catalog: Catalog) -> list[int]:
    """Return the implicits among `indices`, which are the unmarked lines above the last block of modifiers."""
    indices_by_block = defaultdict(list)
    for index in indices:
        indices_by_block[body[index].block].append(index)
    blocks = list(indices_by_block.values())

    implicit_patterns = sorted(_implicits_of(item.base))
    same_wording = [
        block for block in blocks if sorted(body[index].line.pattern for index in block) == implicit_patterns
    ]
    in_range = [block for block in same_wording if all(_fits_implicit_range(body[index].line, item) for index in block)]
    candidates = in_range or same_wording
    if len(candidates) == 1:
        return candidates[0]
    if candidates and not _may_have_unmarked_rune_or_enchant([entry.kind for entry in body], item):
        return candidates[0]

    # The base may be new, or may have had other implicits in another patch. The lowest block is taken, unless it
    # could also be explicit.
    has_explicits_below = any(entry.kind is None for entry in body[indices[-1] + 1 :])
    is_new_base = item.base not in catalog.bases
    if not (is_new_base and len(blocks) == 1 and has_explicits_below):
        for index in blocks[-1]:
            if _could_be_explicit(body[index].line, item, catalog):
                raise _ambiguous_line_error(body[index], "an implicit, a rune or an enchant")
    return blocks[-1]


def _implicits_of(base: Base) -> dict[str, ItemLine]:
    """Return the implicits of a base, by pattern."""
    # The catalog has "+(20-30)%", where an item has a value too, as in "+20(20-30)%".
    lines = [parse_line(_RANGE.sub(r"\1\g<0>", text)) for text in base.implicits]
    return {line.pattern: line for line in lines if not _CHARM_SLOTS.fullmatch(line.pattern)}


def _fits_implicit_range(line: ItemLine, item: CopiedItem) -> bool:
    """Return whether the base's implicit of this wording can show the line's values, allowing for quality."""
    scale = 1 + item.quality.percent / 100 if item.quality and item.quality.type else 1
    ranges = _implicits_of(item.base)[line.pattern].ranges
    return are_in_ranges(line.values, [(low, high * scale) for low, high in ranges])


def _could_be_explicit(line: ItemLine, item: CopiedItem, catalog: Catalog) -> bool:
    """Return whether an explicit modifier has the line's wording and, if it has several values, can roll them."""
    modifiers = modifiers_by_pattern(catalog).get(line.pattern, [])
    if len(line.values) <= 1 or (item.quality and item.quality.type):
        return bool(modifiers)
    return any(are_in_ranges(line.values, ranges_by_pattern(modifier)[line.pattern]) for modifier in modifiers)


def _ambiguous_line_error(entry: BodyLine, other_kinds: str) -> InputError:
    return InputError(
        f"the line {quote(entry.line.text)} may be {other_kinds}, or an explicit modifier. Add ' (implicit)', "
        "' (enchant)', ' (rune)' or ' (explicit)' to it, or copy the item in the game with Ctrl+Alt+C"
    )
