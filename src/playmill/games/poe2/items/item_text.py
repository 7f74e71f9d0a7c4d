"""Parses the layout of an item's text: its title, its properties, and which lines are which kind of modifier.

The text consists of blocks between lines of dashes:

    Item Class: Rings
    Rarity: Rare
    Woe Grip
    Sapphire Ring
    --------
    Item Level: 80
    --------
    +24% to Cold Resistance (implicit)
    --------
    +77 to maximum Life

No line is dropped: one that is not understood goes to the item's `unread`.
"""

import itertools
import re
import unicodedata

from playmill import InputError
from playmill.games.poe2.crafting.catalog import NORMAL, Catalog
from playmill.games.poe2.crafting.database import Database
from playmill.games.poe2.crafting.item_classes import FAMILIES
from playmill.games.poe2.crafting.modifier import SIDE_NAMES
from playmill.games.poe2.crafting.user_input import name_key
from playmill.games.poe2.items.advanced_copy import header_words, identify_affix, parse_unrevealed
from playmill.games.poe2.items.copied_item import Affix, CopiedItem, Quality
from playmill.games.poe2.items.line_kinds import ENCHANT, EXPLICIT, IMPLICIT, RUNE, BodyLine, classify_lines
from playmill.games.poe2.items.lines import ItemLine, parse_line
from playmill.games.poe2.items.path_of_building import parse_catalyst_quality, with_game_markers
from playmill.games.poe2.items.plain_copy import find_readings
from playmill.games.poe2.items.title import parse_title, title_lines

_MAX_LINES = 200
_MAX_LINE_LENGTH = 1000
_MAX_EXPLICIT_LINES = 24
_MAX_PARTIAL_READINGS = 64

_SEPARATOR = re.compile(r"[-–—]{2,}|`{3}\w*")  # a chat's code fence also separates the item from what is around it
_MARKUP = re.compile(r"\[(?:[^\[\]|]*\|)?([^\[\]|]*)\]|<<set:\w+>>")  # the game's markup, as in [Evasion|Evasion]
_CLASS_NAMES = "|".join(name for family in FAMILIES for name in (family.name, family.noun))
_FIELD = re.compile(
    rf"(item class|rarity|item level)(?: ?: ?| (?=(?:normal|magic|rare|unique|{_CLASS_NAMES}|\d+)$))(.*)", re.IGNORECASE
)
_PROPERTY_NAMES = (
    "armour|evasion|evasion rating|energy shield|ward|runic ward|block chance|spirit|charm slots|critical hit chance"
    "|(physical|elemental|fire|cold|lightning|chaos) damage|attacks per second|reload time|weapon range|dps"
)
_QUALITY = re.compile(r"quality(?: ?\((.*?)(?: modifiers)?\))? ?:? ?\+?(\d{1,3})(?: ?%.*)?", re.IGNORECASE)
_SOCKETS = re.compile(r"sockets(?: ?:.*|(?: [a-z])+)", re.IGNORECASE)
_WARNING = re.compile(r"you cannot use this item.*", re.IGNORECASE)
_IRRELEVANT = re.compile(
    r"(requires|requirements|level|str|dex|int|note) ?:.*|\(.*\)"
    rf"|({_PROPERTY_NAMES})( ?:.*| \d.*)|grants skill.*|can only be equipped if .*"
    # The trade site leaves colons out, repeats the class, and adds the seller's price.
    rf"|requires .*|requirements|(level|str|dex|int) \d+.*|{_CLASS_NAMES}|~(price|b/o) .*"
    # Path of Building's keys.
    r"|(unique id|league|levelreq|implicits|crafted|prefix|suffix|rune|catalyst ?(quality)?) ?:.*"
    r"|(levelreq|implicits) \d+",
    re.IGNORECASE,
)

# Holds the place of a prefix or suffix that has a header, while the lines without one are classified.
_PLACEHOLDER = parse_line("")


def parse_item_text(text: str, database: Database) -> CopiedItem:
    """Return the item that a copied text describes."""
    lines = _clean_lines(text)
    fields = _parse_fields(lines)
    start = next(
        index for index, line in enumerate(lines) if line.casefold().startswith("rarity") and _FIELD.fullmatch(line)
    )
    preamble = [line for line in lines[:start] if not _FIELD.fullmatch(line) and not _SEPARATOR.fullmatch(line)]
    warnings = [line for line in lines[start:] if _WARNING.fullmatch(line)]
    remaining = [line for line in lines[start:] if not _FIELD.fullmatch(line) and line not in warnings]
    first_block, *other_blocks = _split_blocks(with_game_markers(remaining))

    title = title_lines(first_block, fields["rarity"], database)
    item = parse_title(title, fields, database)
    item.ignored += warnings
    item.unread = preamble + item.unread
    item.quality = parse_catalyst_quality(lines)
    _parse_body(item, [first_block[len(title) :], *other_blocks], item.catalog)
    return item


def _clean_lines(text: str) -> list[str]:
    """Return the lines that are not blank, without markup, extra spaces, or the > of a quoted message."""
    unquoted = [line.lstrip("> ") for line in unicodedata.normalize("NFC", text).split("\n")]
    lines = [" ".join(line.split()) for line in unquoted if line.strip()]
    if len(lines) > _MAX_LINES or any(len(line) > _MAX_LINE_LENGTH for line in lines):
        raise InputError(f"it has more than {_MAX_LINES} lines, or one of more than {_MAX_LINE_LENGTH:,} characters")
    return [_MARKUP.sub(lambda match: match[1] or "", line) for line in lines]


def _split_blocks(lines: list[str]) -> list[list[str]]:
    """Return the runs of lines between separators, or one empty block if there are none."""
    runs = itertools.groupby(lines, lambda line: bool(_SEPARATOR.fullmatch(line)))
    return [list(run) for is_separator, run in runs if not is_separator] or [[]]


def _parse_fields(lines: list[str]) -> dict[str, str]:
    """Return the values of "rarity", "item level" and, if it is there, "item class"."""
    fields: dict[str, str] = {}
    for match in filter(None, map(_FIELD.fullmatch, lines)):
        name = match[1].lower()
        if name in fields:
            raise InputError("it holds more than one item. Give one at a time")
        fields[name] = match[2]
    for name in ("rarity", "item level"):
        if name not in fields:
            raise InputError(
                f"it has no line '{name.title()}:'. Add one, or point at the item in an English client, "
                "press Ctrl+Alt+C, and paste all of it"
            )
    return fields


def _parse_body(item: CopiedItem, blocks: list[list[str]], catalog: Catalog) -> None:
    """Fill in the item's properties and modifiers from the blocks below its title."""
    body: list[BodyLine] = []
    affix_options: list[list[Affix]] = []  # for each header of a prefix or suffix, the affixes that it may be
    for block_index, block in enumerate(blocks):
        for header, lines in _split_at_headers(item, block):
            words = header_words(header)
            if any(side_name in words for side_name in SIDE_NAMES):
                affix_options.append(identify_affix(item, header, lines, catalog))
                body.append(BodyLine(block_index, _PLACEHOLDER, EXPLICIT))
            elif header and not lines:
                item.unread.append(header)
            else:
                body += [BodyLine(block_index, line, _marked_kind(words, line)) for line in lines]

    explicit_lines: list[ItemLine] = []
    lists_by_kind = {IMPLICIT: item.implicits, ENCHANT: item.enchants, RUNE: item.runes}
    for (_, line, _), kind in zip(body, classify_lines(body, item, catalog), strict=True):
        if line is _PLACEHOLDER:
            continue
        if kind in lists_by_kind:
            lists_by_kind[kind].append(line.text)
        elif kind == EXPLICIT and item.rarity != NORMAL:
            explicit_lines.append(line._replace(marks=line.marks - {EXPLICIT}))
        else:
            item.unread.append(line.text)
    if len(explicit_lines) + len(affix_options) > _MAX_EXPLICIT_LINES:
        raise InputError(f"it has more than {_MAX_EXPLICIT_LINES} lines of explicit modifiers")

    unrevealed = tuple(filter(None, map(parse_unrevealed, explicit_lines)))
    revealed_lines = [line for line in explicit_lines if not parse_unrevealed(line)]
    combinations = itertools.islice(itertools.product(*affix_options), _MAX_PARTIAL_READINGS)
    find_readings(item, revealed_lines, [affixes + unrevealed for affixes in combinations], catalog)
    if any("fractured" in affix.marks for affix in item.readings[0]):
        item.fractured_item = True


def _split_at_headers(item: CopiedItem, block: list[str]) -> list[tuple[str, list[ItemLine]]]:
    """Return each header in braces with the lines under it. The first header is empty. Properties go to `item`."""
    sections: list[tuple[str, list[ItemLine]]] = [("", [])]
    for text in block:
        if text.startswith("{") and text.endswith("}"):
            sections.append((text, []))
        elif not _parse_property(item, text):
            sections[-1][1].append(parse_line(text))
    return sections


def _parse_property(item: CopiedItem, line: str) -> bool:
    """If the line is about the item as a whole, record it in `item` and return True."""
    key = name_key(line)
    quality = _QUALITY.fullmatch(line)
    if quality:
        quality_type = quality[1]
        percent = int(quality[2])
        if quality_type:
            item.quality = Quality(quality_type.title().replace("Defense", "Defence"), percent)
        elif item.quality is None and percent:
            item.quality = Quality(None, percent)
        else:  # Path of Building writes "Quality: 0" beside a catalyst
            item.ignored.append(line)
    elif re.fullmatch(r"unidentified( ?\(.*\))?", line, re.IGNORECASE):
        item.identified = False
        item.name = None
    elif key in ("corrupted", "twicecorrupted"):
        item.corrupted = True
    elif key in ("mirrored", "sanctified", "unmodifiable"):
        item.sealed = line.lower()
    elif key in ("fractureditem", "fractured"):
        item.fractured_item = True
    elif _SOCKETS.fullmatch(line):
        item.has_sockets = True
        item.ignored.append(line)
    elif _IRRELEVANT.fullmatch(line):
        item.ignored.append(line)
    else:
        return False
    return True


def _marked_kind(header: list[str], line: ItemLine) -> str | None:
    """Return the kind that the words of the line's header or its own markers give it, if any."""
    words = set(header) | line.marks
    if RUNE in words or line.text.casefold().startswith("bonded:"):
        return RUNE
    if words & {ENCHANT, "enchantment", "enhancement", "corruption"}:
        return ENCHANT
    if IMPLICIT in words:
        return IMPLICIT
    if line.marks or parse_unrevealed(line):
        return EXPLICIT
    return None
