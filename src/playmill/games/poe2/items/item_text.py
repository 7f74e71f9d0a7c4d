"""The layout of an item's text: its title, its properties, and which lines are which kind of modifier."""

import itertools
import re
import unicodedata

from playmill import InputError
from playmill.games.poe2.crafting.catalog import MAGIC, NORMAL, RARITY_NAMES, SIDE_NAMES, Base, Catalog, name_key
from playmill.games.poe2.crafting.ring import MAX_ITEM_LEVEL
from playmill.games.poe2.items.advanced_copy import header_words, read_affix, unrevealed
from playmill.games.poe2.items.item import Affix, Item, Quality
from playmill.games.poe2.items.line_kinds import ENCHANT, EXPLICIT, IMPLICIT, RUNE, Entry, kinds_of
from playmill.games.poe2.items.lines import Line, read_line
from playmill.games.poe2.items.path_of_building import catalyst_quality, with_game_markers
from playmill.games.poe2.items.plain_copy import read_plain
from playmill.kit.text import quote

MAX_LINES, MAX_LINE_LENGTH = 200, 1000

_MAX_EXPLICIT_LINES = 24
_USUAL_SLOTS = (3, 3)
_SEPARATOR = re.compile(r"[-–—]{2,}|`{3}\w*")  # a chat's code fence parts the item from what is around it
_LINK = re.compile(r"\[(?:[^\[\]|]*\|)?([^\[\]|]*)\]|<<set:\w+>>")  # the game's own markup, as in [Evasion|Evasion]
_FIELD = re.compile(
    r"(item class|rarity|item level)(?: ?: ?| (?=(?:normal|magic|rare|unique|rings|\d+)$))(.*)", re.IGNORECASE
)
_QUALITY = re.compile(r"quality(?: ?\((.*?)(?: modifiers)?\))? ?:? ?\+?(\d{1,3})(?: ?%.*)?", re.IGNORECASE)
_SOCKETS = re.compile(r"sockets(?: ?:.*|(?: [a-z])+)", re.IGNORECASE)
_WARNING = re.compile(r"you cannot use this item.*", re.IGNORECASE)
_NO_BEARING = re.compile(
    r"(requires|requirements|level|str|dex|int|note) ?:.*|\(.*\)"
    # The trade site leaves colons out, repeats the class, and adds the seller's price.
    r"|requires .*|requirements|(level|str|dex|int) \d+.*|rings?|~(price|b/o) .*"
    # Path of Building's keys.
    r"|(unique id|league|levelreq|implicits|crafted|prefix|suffix|rune|catalyst ?(quality)?) ?:.*"
    r"|(levelreq|implicits) \d+",
    re.IGNORECASE,
)
_HEADED = read_line("")  # stands for a modifier under a header, among the lines that have none


def read_item_text(text: str, catalog: Catalog) -> Item:
    """Raises an `InputError` whose message finishes the sentence "Cannot read the item: ..."."""
    lines = [line for raw in unicodedata.normalize("NFC", text).split("\n") if (line := " ".join(raw.split()))]
    if len(lines) > MAX_LINES or any(len(line) > MAX_LINE_LENGTH for line in lines):
        raise InputError(f"it has more than {MAX_LINES} lines, or one of more than {MAX_LINE_LENGTH:,} characters")
    lines = [_LINK.sub(lambda found: found[1] or "", line) for line in lines]
    fields = _fields(lines)
    start = next(
        number for number, line in enumerate(lines) if line.casefold().startswith("rarity") and _FIELD.fullmatch(line)
    )
    warnings = [line for line in lines[start:] if _WARNING.fullmatch(line)]
    body = with_game_markers([line for line in lines[start:] if not _FIELD.fullmatch(line) and line not in warnings])
    runs = itertools.groupby(body, lambda line: bool(_SEPARATOR.fullmatch(line)))
    blocks = [list(block) for is_rule, block in runs if not is_rule] or [[]]

    title = _title(blocks[0], fields["rarity"], catalog)
    item = _titled(fields, title, catalog)
    item.ignored += warnings
    item.unread[:0] = [line for line in lines[:start] if not _FIELD.fullmatch(line) and not _SEPARATOR.fullmatch(line)]
    item.quality = catalyst_quality(lines)
    _read_body(item, [blocks[0][len(title) :], *blocks[1:]], catalog)
    return item


def _title(lines: list[str], rarity: str, catalog: Catalog) -> list[str]:
    """The lines that name the item. An identified Rare has a name above its base, and any other item one line."""
    if name_key(rarity) != "rare" or len(lines) < 2:
        return lines[:1]
    bases = {name_key(base.name) for base in catalog.bases}
    first, second = (name_key(line) for line in lines[:2])
    is_second_a_base = second in bases - {"ring"} or (first not in bases and not re.search(r"[\d:{]", lines[1]))
    return lines[:2] if is_second_a_base and second != "unidentified" else lines[:1]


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
                f"it has no line '{name.title()}:'. Add one, or point at the ring in an English client, "
                "press Ctrl+Alt+C, and paste all of it"
            )
    return fields


def _titled(fields: dict[str, str], title: list[str], catalog: Catalog) -> Item:
    rarity = next(
        (rarity for rarity, name in enumerate(RARITY_NAMES) if name_key(fields["rarity"]) == name.lower()), -1
    )
    if rarity < 0:
        raise InputError(f"its rarity is {quote(fields['rarity'])}, and only Normal, Magic and Rare rings are crafted")
    if not re.fullmatch(r"[0-9]{1,3}", level := fields["item level"]) or not 1 <= int(level) <= MAX_ITEM_LEVEL:
        raise InputError(f"its item level must be from 1 to {MAX_ITEM_LEVEL}, not {quote(level)}")
    if not title or re.search(r"[\d:{]", title[-1]):
        raise InputError("its name must follow its rarity. Paste it as the game copied it")

    named = [base for base in catalog.bases if f" {base.name} ".casefold() in f" {title[-1]} ".casefold()]
    if not named and "item class" not in fields:
        raise InputError(f"it is not a ring, but {quote(title[-1])}")
    base = max(named, key=lambda base: len(base.name), default=None)
    bare = re.sub(r"^(superior|exceptional) | \(.*\)$", "", title[-1], flags=re.IGNORECASE)
    is_known = base is not None and (rarity == MAGIC or name_key(bare) == name_key(base.name))
    item = Item(rarity, base if base and is_known else Base(bare, _USUAL_SLOTS), int(level))
    item.name = title[0] if len(title) > 1 or rarity == MAGIC else None
    item.unread += [] if is_known else [title[-1]]
    return item


def _read_property(item: Item, line: str) -> bool:
    """Whether the line is about the item as a whole."""
    if quality := _QUALITY.fullmatch(line):
        if quality[1]:
            item.quality = Quality(quality[1].title().replace("Defense", "Defence"), int(quality[2]))
        elif item.quality is None and int(quality[2]):  # Path of Building writes "Quality: 0" beside a catalyst
            item.quality = Quality(None, int(quality[2]))
        else:
            item.ignored.append(line)
    elif re.fullmatch(r"unidentified( ?\(.*\))?", line, re.IGNORECASE):
        item.identified, item.name = False, None
    elif name_key(line) in ("corrupted", "twicecorrupted"):
        item.corrupted = True
    elif name_key(line) in ("mirrored", "sanctified", "unmodifiable"):
        item.sealed = line.lower()
    elif name_key(line) in ("fractureditem", "fractured"):
        item.fractured_item = True
    elif _SOCKETS.fullmatch(line):
        item.has_sockets = True
        item.ignored.append(line)
    elif _NO_BEARING.fullmatch(line):
        item.ignored.append(line)
    else:
        return False
    return True


def _read_body(item: Item, blocks: list[list[str]], catalog: Catalog) -> None:
    entries: list[Entry] = []
    headed: list[list[Affix]] = []
    for number, block in enumerate(blocks):
        for header, lines in _sections(item, block):
            words = header_words(header)
            if any(side in words for side in SIDE_NAMES):
                headed.append(read_affix(item, header, lines, catalog))
                entries.append(Entry(number, _HEADED, EXPLICIT))
            else:
                entries += [Entry(number, line, _marked_kind(words, line)) for line in lines]
                item.unread += [header] * (bool(header) and not lines)

    bare: list[Line] = []
    slotless = {IMPLICIT: item.implicits, ENCHANT: item.enchants, RUNE: item.runes}
    for entry, kind in zip(entries, kinds_of(entries, item, catalog), strict=True):
        if entry.line is _HEADED:
            continue
        if kind in slotless:
            slotless[kind].append(entry.line.text)
        elif kind == EXPLICIT and item.rarity != NORMAL:
            bare.append(entry.line._replace(marks=entry.line.marks - {EXPLICIT}))
        else:
            item.unread.append(entry.line.text)
    if len(bare) + len(headed) > _MAX_EXPLICIT_LINES:
        raise InputError(f"it has more than {_MAX_EXPLICIT_LINES} lines of explicit modifiers")

    hidden = tuple(affix for line in bare if (affix := unrevealed(line)))
    starts = [(*picks, *hidden) for picks in itertools.islice(itertools.product(*headed), 64)]
    read_plain(item, [line for line in bare if not unrevealed(line)], starts, catalog)
    item.fractured_item |= any("fractured" in affix.marks for affix in item.readings[0])


def _sections(item: Item, block: list[str]) -> list[tuple[str, list[Line]]]:
    """Each header in braces with the lines under it, after the lines that have none. Properties go to the item."""
    sections: list[tuple[str, list[Line]]] = [("", [])]
    for text in block:
        if text.startswith("{") and text.endswith("}"):
            sections.append((text, []))
        elif not _read_property(item, text):
            sections[-1][1].append(read_line(text))
    return sections


def _marked_kind(header: list[str], line: Line) -> str | None:
    words = set(header) | line.marks
    if RUNE in words or line.text.casefold().startswith("bonded:"):
        return RUNE
    if words & {ENCHANT, "enchantment", "enhancement", "corruption"}:
        return ENCHANT
    if IMPLICIT in words or line.text.casefold().startswith("grants skill"):
        return IMPLICIT
    return EXPLICIT if line.marks or unrevealed(line) else None
