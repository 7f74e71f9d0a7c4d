"""The layout of an item's text: its title, its properties, and which lines are which kind of modifier."""

import itertools
import re
import unicodedata

from playmill.errors import InputError, quote
from playmill.games.poe2.catalog import MAGIC, NORMAL, RARE, RARITY_NAMES, SIDE_NAMES, Base, Catalog, name_key
from playmill.games.poe2.items.advanced import header_words, read_affix, unrevealed
from playmill.games.poe2.items.item import Affix, Item, Quality
from playmill.games.poe2.items.lines import Line, modifiers_by_pattern, read_line
from playmill.games.poe2.items.plain import read_plain
from playmill.games.poe2.ring import MOST_ITEM_LEVEL

MOST_LINES, MOST_LINE_LENGTH = 200, 1000

_MOST_EXPLICIT_LINES = 24
_USUAL_SLOTS = (3, 3)
_SEPARATOR = re.compile(r"[-–—]{2,}")
_LINK = re.compile(r"\[(?:[^\[\]|]*\|)?([^\[\]|]*)\]|<<set:\w+>>")  # the game's own markup, as in [Evasion|Evasion]
_FIELD = re.compile(r"(item class|rarity|item level) ?: ?(.*)", re.IGNORECASE)
_QUALITY = re.compile(r"quality(?: ?\((.*?)(?: modifiers)?\))? ?: ?\+?(\d{1,3}) ?%.*", re.IGNORECASE)
_NO_BEARING = re.compile(
    r"(requires|requirements|level|str|dex|int|sockets|note) ?:.*|you cannot use this item.*|\(.*\)", re.IGNORECASE
)


def read_item_text(text: str, catalog: Catalog) -> Item:
    """Raises an `InputError` whose message finishes the sentence "Cannot read the item: ..."."""
    lines = [line for raw in unicodedata.normalize("NFC", text).split("\n") if (line := " ".join(raw.split()))]
    if len(lines) > MOST_LINES or any(len(line) > MOST_LINE_LENGTH for line in lines):
        raise InputError(f"it has more than {MOST_LINES} lines, or one of more than {MOST_LINE_LENGTH:,} characters")
    lines = [_LINK.sub(lambda found: found[1] or "", line) for line in lines]
    fields = _fields(lines)
    start = next(number for number, line in enumerate(lines) if line.casefold().startswith("rarity") and ":" in line)
    runs = itertools.groupby(lines[start + 1 :], lambda line: bool(_SEPARATOR.fullmatch(line)))
    blocks = [[line for line in block if not _FIELD.fullmatch(line)] for is_rule, block in runs if not is_rule]

    warnings = [line for line in itertools.chain(*blocks[:1]) if _NO_BEARING.fullmatch(line)]
    blocks = [block for block in ([line for line in each if line not in warnings] for each in blocks) if block]
    item = _titled(fields, blocks[0] if blocks else [], catalog)
    item.ignored += warnings
    item.unread[:0] = [line for line in lines[:start] if not _FIELD.fullmatch(line)]
    _read_body(item, blocks[1:], catalog)
    return item


def _fields(lines: list[str]) -> dict[str, str]:
    fields: dict[str, str] = {}
    for found in filter(None, map(_FIELD.fullmatch, lines)):
        if found[1].lower() in fields:
            raise InputError("it holds more than one item. Give one at a time")
        fields[found[1].lower()] = found[2]
    if name_key(kind := fields.get("item class", "Rings")) not in ("rings", "ring"):
        raise InputError(f"it is not a ring, but of the class {quote(kind)}")
    for name in ("rarity", "item level"):
        if name not in fields:
            raise InputError(
                f"it has no line '{name.title()}:'. Point at the ring in an English client, press Ctrl+Alt+C, "
                "and paste all of it"
            )
    return fields


def _titled(fields: dict[str, str], title: list[str], catalog: Catalog) -> Item:
    rarity = next(
        (rarity for rarity, name in enumerate(RARITY_NAMES) if name_key(fields["rarity"]) == name.lower()), -1
    )
    if rarity < 0:
        raise InputError(f"its rarity is {quote(fields['rarity'])}, and only Normal, Magic and Rare rings are crafted")
    if not re.fullmatch(r"[0-9]{1,3}", level := fields["item level"]) or not 1 <= int(level) <= MOST_ITEM_LEVEL:
        raise InputError(f"its item level must be from 1 to {MOST_ITEM_LEVEL}, not {quote(level)}")
    if not 1 <= len(title) <= 1 + (rarity == RARE):
        raise InputError("its name must follow its rarity, and then a line of dashes. Paste it as the game copied it")

    named = [base for base in catalog.bases if f" {base.name} ".casefold() in f" {title[-1]} ".casefold()]
    if not named and "item class" not in fields:
        raise InputError(f"it is not a ring, but {quote(title[-1])}")
    base = max(named, key=lambda base: len(base.name), default=None)
    bare = re.sub(r"^(superior|exceptional) ", "", title[-1], flags=re.IGNORECASE)
    is_known = base is not None and (rarity == MAGIC or name_key(bare) == name_key(base.name))
    item = Item(rarity, base if base and is_known else Base(bare, _USUAL_SLOTS), int(level))
    item.name = title[0] if len(title) > 1 or rarity == MAGIC else None
    item.unread += [] if is_known else [title[-1]]
    return item


def _read_property(item: Item, line: str) -> bool:
    """Whether the line is about the item as a whole."""
    if quality := _QUALITY.fullmatch(line):
        item.quality = Quality(quality[1] and quality[1].title(), int(quality[2]))
    elif re.fullmatch(r"unidentified( ?\(.*\))?", line, re.IGNORECASE):
        item.identified, item.name = False, None
    elif name_key(line) in ("corrupted", "twicecorrupted"):
        item.corrupted = True
    elif name_key(line) in ("mirrored", "sanctified", "unmodifiable"):
        item.sealed = line.lower()
    elif name_key(line) == "fractureditem":
        item.fractured_item = True
    elif _NO_BEARING.fullmatch(line):
        item.ignored.append(line)
    else:
        return False
    return True


def _read_body(item: Item, blocks: list[list[str]], catalog: Catalog) -> None:
    bare: list[Line] = []
    headed: list[list[Affix]] = []
    for block in blocks:
        sections: list[tuple[str, list[Line]]] = [("", [])]
        for text in block:
            if text.startswith("{") and text.endswith("}"):
                sections.append((text, []))
            elif not _read_property(item, text):
                sections[-1][1].append(read_line(text))
        for header, lines in sections:
            words = header_words(header)
            if any(side in words for side in SIDE_NAMES):
                headed.append(read_affix(item, header, lines, catalog))
            else:
                bare += _explicit(item, header, lines, catalog)
    if len(bare) + len(headed) > _MOST_EXPLICIT_LINES:
        raise InputError(f"it has more than {_MOST_EXPLICIT_LINES} lines of explicit modifiers")

    hidden = tuple(affix for line in bare if (affix := unrevealed(line)))
    starts = [(*picks, *hidden) for picks in itertools.islice(itertools.product(*headed), 64)]
    read_plain(item, [line for line in bare if not unrevealed(line)], starts, catalog)
    item.fractured_item |= any("fractured" in affix.marks for affix in item.readings[0])


def _explicit(item: Item, header: str, lines: list[Line], catalog: Catalog) -> list[Line]:
    """Files the lines that take no slot, and returns the others."""
    words, others = set(header_words(header)), []
    for line in lines:
        kinds = words | line.marks
        if "rune" in kinds:
            item.runes.append(line.text)
        elif kinds & {"enchant", "enchantment", "enhancement", "corruption"}:
            item.enchants.append(line.text)
        elif "implicit" in kinds or line.text.casefold().startswith("grants skill"):
            item.implicits.append(line.text)
        else:
            others.append(line)
    known = modifiers_by_pattern(catalog)
    is_like_a_modifier = (
        line.pattern in known or unrevealed(line) or (line.values and ":" not in line.text) for line in others
    )
    if item.rarity != NORMAL and any(is_like_a_modifier):
        return others
    item.unread += [line.text for line in others] + [header] * (bool(header) and not lines)
    return []
