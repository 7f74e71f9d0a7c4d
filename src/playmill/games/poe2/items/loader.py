"""What ITEM names: a file or standard input, holding the game's text or JSON."""

import os
import re
from collections.abc import Mapping
from typing import Any

from playmill import InputError
from playmill.games.poe2.crafting.catalog import Catalog
from playmill.games.poe2.crafting.goal import Goal, holds
from playmill.games.poe2.crafting.ring import read_ring
from playmill.games.poe2.items.item import Item
from playmill.games.poe2.items.item_text import read_item_text
from playmill.games.poe2.items.lines import modifiers_by_pattern, read_line
from playmill.kit.files import normalize_text, parse_json, read_standard_input, read_text
from playmill.kit.text import quote

ItemLike = str | os.PathLike[str] | Mapping[str, Any]

_MAX_MEGABYTES = 1


def load_item(item: ItemLike, catalog: Catalog, default_base: str) -> Item:
    """From a file, "-" for standard input, the copied text itself, or the mapping that a JSON file holds."""
    if isinstance(item, Mapping):
        return Item.of(read_ring(dict(item), catalog, default_base))
    what, text = _text_of(os.fspath(item))
    if re.match(r'\s*(\[|\{\s*("|\}|$))', text):
        return Item.of(read_ring(parse_json(text, what), catalog, default_base))
    try:
        return read_item_text(text, catalog)
    except InputError as error:
        raise InputError(f"Cannot read the {what}: {error}.") from None


def _text_of(item: str) -> tuple[str, str]:
    if "\n" in item or "\r" in item:
        return "item", normalize_text(item)
    if item == "-":
        return "item on standard input", read_standard_input("item", _MAX_MEGABYTES)
    return f"item {item}", read_text(item, "item", _MAX_MEGABYTES)


def is_settled(item: Item, goal: Goal, catalog: Catalog) -> bool:
    """Whether the ring is finished, or can never be, whatever the lines that were not understood may be."""
    if all(holds(goal, [affix.modifier for affix in each if affix.modifier]) for each in item.readings):
        return True
    if item.craftable:
        return False
    wanted = {group for clause in goal for group in clause.groups}
    candidates = [modifiers_by_pattern(catalog).get(read_line(text).pattern) for text in item.puzzles]
    return all(some and wanted.isdisjoint(modifier.group for modifier in some) for some in candidates)


def check_understood(item: Item, catalog: Catalog) -> None:
    if item.puzzles:
        raise InputError(
            f"No ring modifier of {catalog.source} gives the line {' or '.join(map(quote, item.puzzles))}. "
            "Copy the ring with Ctrl+Alt+C, or give a newer Craft of Exile export with --mods."
        )
