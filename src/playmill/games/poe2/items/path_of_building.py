"""Rewrites Path of Building's item text in the game's form.

That program counts the implicit lines instead of marking them, puts its markers in braces before a line, and may give
a value as a position along its range:

    Catalyst: Tul's
    Implicits: 1
    {tags:cold}{range:0.4}+(20-30)% to Cold Resistance
    {fractured}+32% to Fire Resistance
"""

import math
import re

from playmill import InputError
from playmill.games.poe2.crafting.user_input import name_key
from playmill.games.poe2.items.copied_item import Quality
from playmill.kit.text import quote

_IMPLICIT_COUNT = re.compile(r"implicits ?:? ?(\d{1,3})", re.IGNORECASE)
_CATALYST = re.compile(r"catalyst ?: ?(.*?)(?: catalyst)?", re.IGNORECASE)
_CATALYST_QUALITY = re.compile(r"catalyst ?quality ?: ?\+?(\d{1,3})%?", re.IGNORECASE)
_TAG = re.compile(r"\{([a-zA-Z]+)(?::([^{}]*))?\} ?")
_FROM_ZERO_TO_ONE = re.compile(r"0(\.\d*)?|1(\.0*)?|\.\d+")
# A range that has no value before it. The game's own ranges have one, as in "24(20-30)".
_BARE_RANGE = re.compile(
    r"(?<![\d ])\((\d{1,9}(?:\.\d{1,9})?)-(\d{1,9}(?:\.\d{1,9})?)\)|(?<!\d) \((\d{1,9})-(\d{1,9})\)"
)
_MARKERS = ("implicit", "enchant", "rune", "fractured", "crafted", "desecrated")
_DEFAULT_RANGE_POSITION = 0.5
_DEFAULT_CATALYST_QUALITY = 20
_QUALITY_TYPE_BY_CATALYST = {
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


def parse_catalyst_quality(lines: list[str]) -> Quality | None:
    """Return the quality that the lines "Catalyst:" and "CatalystQuality:" give, or None if there is no catalyst."""
    catalysts = [match[1] for match in map(_CATALYST.fullmatch, lines) if match]
    if not catalysts:
        return None
    quality_type = _QUALITY_TYPE_BY_CATALYST.get(name_key(catalysts[0]))
    if quality_type is None:
        raise InputError(f"its catalyst {quote(catalysts[0])} is not known. Copy the item in the game with Ctrl+Alt+C")
    percents = [int(match[1]) for match in map(_CATALYST_QUALITY.fullmatch, lines) if match]
    return Quality(quality_type, percents[0] if percents else _DEFAULT_CATALYST_QUALITY)


def with_game_markers(lines: list[str]) -> list[str]:
    """Return the lines with their markers at the end, as the game writes them. Text from elsewhere is unchanged."""
    rewritten = []
    implicits_left = None  # until the line "Implicits: N"
    for line in lines:
        implicit_count = _IMPLICIT_COUNT.fullmatch(line)
        text = _rewrite_tags(line)
        if implicit_count:
            implicits_left = int(implicit_count[1])
        elif implicits_left:
            text += " (implicit)"
            implicits_left -= 1
        elif implicits_left == 0 and re.search(r"\d", text) and ":" not in text:
            text += " (explicit)"
        rewritten.append(text)
    if implicits_left:
        raise InputError("it ends before all the lines that 'Implicits:' counts. Paste all of it")
    return rewritten


def _rewrite_tags(line: str) -> str:
    """Return the line with a value in place of each bare range, and with markers in place of its leading tags."""
    tags = {}
    while tag := _TAG.match(line):
        tags[tag[1].lower()] = tag[2] or ""
        line = line[tag.end() :]
    if "range" in tags and not _FROM_ZERO_TO_ONE.fullmatch(tags["range"]):
        raise InputError(f"the line {quote(line)} has a range position that is not from 0 to 1")
    position = float(tags.get("range", _DEFAULT_RANGE_POSITION))
    text = _BARE_RANGE.sub(lambda match: _value_in_range(match, position), line)

    markers = [marker for marker in _MARKERS if marker in tags]
    # The program itself applies quality to a line that has tags or a range. Other lines were copied with quality.
    if "tags" in tags or text != line:
        markers.append("before quality")
    return text + "".join(f" ({marker})" for marker in markers)


def _value_in_range(match: re.Match[str], position: float) -> str:
    """Return the value at `position` along a range, rounded to as many decimals as the range's ends have."""
    low, high = [end for end in match.groups() if end]
    scale = 10 ** max(len(end.partition(".")[2]) for end in (low, high))
    value = float(low) + position * (float(high) - float(low))
    leading_space = " " if match[0].startswith(" ") else ""
    return f"{leading_space}{math.floor(value * scale + 0.5) / scale:g}"
