"""Reads the title of an item's text: its name and its base, which decides its class."""

import re

from playmill import InputError
from playmill.games.poe2.crafting.catalog import MAGIC, MAX_ITEM_LEVEL, RARITY_NAMES, Base
from playmill.games.poe2.crafting.database import Database
from playmill.games.poe2.crafting.item_classes import FAMILIES
from playmill.games.poe2.crafting.user_input import name_key
from playmill.games.poe2.items.copied_item import CopiedItem
from playmill.kit.text import quote

_NOT_IN_A_NAME = re.compile(r"[\d:{]")
_AROUND_THE_BASE = re.compile(r"^(superior|exceptional) | \(.*\)$", re.IGNORECASE)


def title_lines(block: list[str], rarity_name: str, database: Database) -> list[str]:
    """Return the lines that name the item. An identified Rare has a name above its base, and others have one line."""
    if name_key(rarity_name) != "rare" or len(block) < 2:
        return block[:1]
    base_keys = {name_key(base.name) for base in database.bases}
    first = name_key(_AROUND_THE_BASE.sub("", block[0]))
    second = name_key(_AROUND_THE_BASE.sub("", block[1]))
    is_class = any(second == name_key(family.noun) for family in FAMILIES)  # the trade site puts it under the base
    is_known_base = second in base_keys and not is_class
    may_be_new_base = first not in base_keys and not _NOT_IN_A_NAME.search(block[1]) and second != "unidentified"
    return block[:2] if is_known_base or may_be_new_base else block[:1]


def parse_title(title: list[str], fields: dict[str, str], database: Database) -> CopiedItem:
    """Return an item that has only its rarity, base, item level and name."""
    rarities = {name.lower(): rarity for rarity, name in enumerate(RARITY_NAMES)}
    rarity = rarities.get(name_key(fields["rarity"]))
    if rarity is None:
        raise InputError(f"its rarity is {quote(fields['rarity'])}, and only Normal, Magic and Rare items are crafted")
    item_level = fields["item level"]
    if not re.fullmatch(r"[0-9]{1,3}", item_level) or not 1 <= int(item_level) <= MAX_ITEM_LEVEL:
        raise InputError(f"its item level must be from 1 to {MAX_ITEM_LEVEL}, not {quote(item_level)}")
    if not title or _NOT_IN_A_NAME.search(title[-1]):
        raise InputError("its name must follow its rarity. Paste it as the game copied it")

    base_line = title[-1]
    base = _find_base(base_line, rarity, fields.get("item class"), database)
    name = title[0] if len(title) > 1 or rarity == MAGIC else None
    unread = [] if base in database.bases else [base_line]
    return CopiedItem(database.catalog(base), rarity, base, int(item_level), name, unread=unread)


def _find_base(line: str, rarity: int, family_name: str | None, database: Database) -> Base:
    """Return the base that a line names. An unknown one gets the usual slots, if its class is clear."""
    name = _AROUND_THE_BASE.sub("", line)
    for base in database.bases:
        if name_key(base.name) == name_key(name):
            return base

    # A Magic item's line has its affixes' names around the base.
    words = f" {_plain(line)} "
    mentioned = [base for base in database.bases if f" {_plain(base.name)} " in words]
    classes = database.classes_named(family_name) if family_name else []
    if classes:
        mentioned = [
            base for base in mentioned if base.item_class in classes or base.item_class not in database.item_classes
        ]
    longest = max(mentioned, key=lambda base: len(base.name), default=None)
    if longest and rarity == MAGIC:
        return longest

    if family_name and not classes:
        raise InputError(f"it is of the class {quote(family_name)}, for which there are no real weights or no rules")
    if longest and not family_name:
        classes = [longest.item_class]
    if len(classes) != 1:
        raise InputError(
            f"{database.source} has no base {quote(line)}, so its modifiers are not known. Give a newer Craft of Exile "
            "export with --mods"
        )
    return Base(name, classes[0])


def _plain(name: str) -> str:
    return name.casefold().replace("\N{RIGHT SINGLE QUOTATION MARK}", "'")
