"""Loads the item that a user gives, and checks that enough of it was understood."""

import os
import re
from collections.abc import Mapping
from typing import Any

from playmill import InputError
from playmill.games.poe2.crafting.database import Database
from playmill.games.poe2.crafting.goal import Goal, OpenSlots, meets_goal
from playmill.games.poe2.items.copied_item import CopiedItem
from playmill.games.poe2.items.hidden_values import readings_for_goal
from playmill.games.poe2.items.item_text import parse_item_text
from playmill.games.poe2.items.json_item import parse_json_item
from playmill.games.poe2.items.lines import modifiers_by_pattern, parse_line
from playmill.kit.files import normalize_text, parse_json, read_standard_input, read_text
from playmill.kit.text import quote

ItemLike = str | os.PathLike[str] | Mapping[str, Any]

_MAX_MEGABYTES = 1
_JSON_START = re.compile(r'\s*(\[|\{\s*("|\}|$))')  # an advanced copy's headers also start with a brace


def load_item(item: ItemLike, database: Database, default_base: str) -> CopiedItem:
    """Read a file, standard input ("-"), the copied text itself, or the mapping that a JSON file holds.

    `default_base` is for a JSON item that names no base.
    """
    if isinstance(item, Mapping):
        return parse_json_item(dict(item), database, default_base)

    argument = os.fspath(item)
    if "\n" in argument or "\r" in argument:
        what = "item"
        text = normalize_text(argument)
    elif argument == "-":
        what = "item on standard input"
        text = read_standard_input("item", _MAX_MEGABYTES)
    else:
        what = f"item {argument}"
        text = read_text(argument, "item", _MAX_MEGABYTES)

    if _JSON_START.match(text):
        return parse_json_item(parse_json(text, what), database, default_base)
    try:
        return parse_item_text(text, database)
    except InputError as error:
        raise InputError(f"Cannot read the {what}: {str(error).removesuffix('.')}.") from None


def check_understood(item: CopiedItem) -> None:
    """Raise `InputError` if a line that may be an explicit modifier was not understood."""
    if item.unmatched_lines:
        catalog = item.catalog
        raise InputError(
            f"No {catalog.noun} modifier of {catalog.source} gives the line "
            f"{' or '.join(map(quote, item.unmatched_lines))}. "
            "Copy the item with Ctrl+Alt+C, or give a newer Craft of Exile export with --mods."
        )


def is_outcome_certain(item: CopiedItem, goal: Goal) -> bool:
    """Return whether the item is finished, or can never be, whatever its unmatched lines stand for."""
    if any(isinstance(clause, OpenSlots) for clause in goal):
        return False
    if all(meets_goal(goal, item.to_item(reading)) for reading in readings_for_goal(item, goal)):
        return True
    if item.craftable:
        return False
    for text in item.unmatched_lines:
        candidates = modifiers_by_pattern(item.catalog).get(parse_line(text).pattern)
        if not candidates or any(clause.concerns(modifier) for modifier in candidates for clause in goal):
            return False
    return True
