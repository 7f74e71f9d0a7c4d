"""Path of Building's item text: keys of its own, a count of implicit lines, and markers in braces."""

import math
import re

from playmill import InputError
from playmill.games.poe2.crafting.catalog import name_key
from playmill.games.poe2.items.item import Quality
from playmill.kit.text import quote

_IMPLICIT_COUNT = re.compile(r"implicits ?:? ?(\d{1,3})", re.IGNORECASE)
_CATALYST = re.compile(r"catalyst ?: ?(.*?)(?: catalyst)?", re.IGNORECASE)
_CATALYST_QUALITY = re.compile(r"catalyst ?quality ?: ?\+?(\d{1,3})%?", re.IGNORECASE)
_TAG = re.compile(r"\{([a-zA-Z]+)(?::([^{}]*))?\} ?")
_RANGE = re.compile(r"(?<![\d ])\((\d{1,9}(?:\.\d{1,9})?)-(\d{1,9}(?:\.\d{1,9})?)\)|(?<!\d) \((\d{1,9})-(\d{1,9})\)")
_MARKS = ("implicit", "enchant", "rune", "fractured", "crafted", "desecrated")
_DEFAULT_POSITION = 0.5  # along a range
_DEFAULT_CATALYST_QUALITY = 20
_QUALITY_TYPES = {
    "adaptive": "Attribute",
    "carapace": "Defence",
    "chayulas": "Chaos",
    "eshs": "Lightning",
    "flesh": "Life",
    "necrotic": "Minion",
    "neural": "Mana",
    "reaver": "Attack",
    "sibilant": "Caster",
    "skittering": "Speed",
    "tuls": "Cold",
    "uulnetols": "Physical",
    "xophs": "Fire",
}


def catalyst_quality(lines: list[str]) -> Quality | None:
    """The quality that the lines "Catalyst:" and "CatalystQuality:" give."""
    names = [found[1] for found in map(_CATALYST.fullmatch, lines) if found]
    percents = [int(found[1]) for found in map(_CATALYST_QUALITY.fullmatch, lines) if found]
    if not names:
        return None
    if name_key(names[0]) not in _QUALITY_TYPES:
        raise InputError(f"its catalyst {quote(names[0])} is not known. Copy the ring in the game with Ctrl+Alt+C")
    return Quality(_QUALITY_TYPES[name_key(names[0])], percents[0] if percents else _DEFAULT_CATALYST_QUALITY)


def with_game_markers(lines: list[str]) -> list[str]:
    """The lines with their markers at the end, as the game writes them. Text from elsewhere is left as it is."""
    rewritten = []
    implicits_left = None  # until "Implicits: N" is met
    for line in lines:
        count = _IMPLICIT_COUNT.fullmatch(line)
        text = _untagged(line)
        if count:
            implicits_left = int(count[1])
        elif implicits_left:
            text += " (implicit)"
            implicits_left -= 1
        elif implicits_left == 0 and re.search(r"\d", text) and ":" not in text:
            text += " (explicit)"
        rewritten.append(text)
    if implicits_left:
        raise InputError("it ends before all the lines that 'Implicits:' counts. Paste all of it")
    return rewritten


def _untagged(line: str) -> str:
    tags = {}
    while found := _TAG.match(line):
        tags[found[1].lower()] = found[2] or ""
        line = line[found.end() :]
    if "range" in tags and not re.fullmatch(r"0(\.\d*)?|1(\.0*)?|\.\d+", tags["range"]):
        raise InputError(f"the line {quote(line)} has a range position that is not from 0 to 1")
    position = float(tags.get("range", _DEFAULT_POSITION))
    text = _RANGE.sub(lambda found: _roll_at(found, position), line)
    # The program applies quality itself to a line that has tags or a range. Others were copied with it.
    is_before_quality = "tags" in tags or text != line
    markers = [mark for mark in _MARKS if mark in tags] + ["before quality"] * is_before_quality
    return text + "".join(f" ({marker})" for marker in markers)


def _roll_at(found: re.Match[str], position: float) -> str:
    """The value that far along a range, with as many decimals as its ends have."""
    low, high = [end for end in found.groups() if end]
    scale = 10 ** max(len(end.partition(".")[2]) for end in (low, high))
    value = float(low) + position * (float(high) - float(low))
    return f"{' ' * found[0].startswith(' ')}{math.floor(value * scale + 0.5) / scale:g}"
