"""What `v=` on a joker means in a score case: the joker's own counter, or a count of the run that the joker shows."""

import math
from typing import Any, NamedTuple

from playmill import InputError
from playmill.games.balatro.definitions import DEFINITIONS
from playmill.games.balatro.jokers import JOKERS
from playmill.games.balatro.jokers.spec import TIMES_COUNTER
from playmill.games.balatro.text import parser
from playmill.games.balatro.text.json_input import read_int


class _Shown(NamedTuple):
    """The joker shows `base + step * count`, where `count` is the case's `field`."""

    field: str
    base: float
    step: float


_SHOWN = {
    "j_stone": _Shown("stone_cards", 0, 25),
    "j_steel_joker": _Shown("steel_cards", 1, 0.2),
    "j_drivers_license": _Shown("enhanced_cards", 0, 1),
    "j_erosion": _Shown("missing_cards", 0, 4),
    "j_blue_joker": _Shown("draw_pile", 0, 2),
    "j_throwback": _Shown("blinds_skipped", 1, 0.25),
    "j_fortune_teller": _Shown("tarots_used", 0, 1),
}
_ALTERNATIVES = {  # these jokers have no counter, and the error message names what to give instead
    "j_bull": "money",
    "j_bootstraps": "money",
    "j_banner": "discards_left",
    "j_supernova": "times_played",
    "j_stencil": "joker_slots",
    "j_abstract": "all of the jokers",
    "j_swashbuckler": "sell=N on the other jokers",
    "j_egg": "sell=N",
    "j_hiker": "+CHIPS on the cards",
    "j_misprint": "seed",
}
_WHOLE_COUNTERS = {"j_loyalty_card": (0, 5), "j_selzer": (1, 10), "j_turtle_bean": (1, 5)}  # the lowest and highest
_JOKERS = {joker.key: joker for joker in JOKERS}


def read_joker(text: Any, counts: dict[str, int]) -> dict[str, Any]:
    """Return a joker's fields, as `parser.read_item` does. If its `v` shows a count, add that to `counts`."""
    fields = parser.read_item(text, parser.JOKER_KINDS, "joker")
    joker = _JOKERS[DEFINITIONS[fields["key"]].game_key]
    if "countdown" in fields and not joker.countdown:
        raise InputError(f"{joker.name} has no countdown, so left= would do nothing. Its counter, if any, is v=.")
    if "counter" not in fields:
        return fields
    if joker.key in _SHOWN:
        _add_count(joker.name, _SHOWN[joker.key], fields.pop("counter"), counts)
    elif joker.counter is None:
        remedy = f"Give {_ALTERNATIVES[joker.key]} instead." if joker.key in _ALTERNATIVES else "Leave it out."
        raise InputError(f"{joker.name} has no counter, so v= would do nothing. {remedy}")
    elif joker.key in _WHOLE_COUNTERS:
        read_int(fields["counter"], f"{joker.name}'s v", *_WHOLE_COUNTERS[joker.key])
    elif TIMES_COUNTER in joker.effects and fields["counter"] < 1:
        raise InputError(f"{joker.name}'s v is what it multiplies by, so it is at least 1, not {fields['counter']:g}.")
    return fields


def _add_count(name: str, shown: _Shown, value: float, counts: dict[str, int]) -> None:
    """Work out the count behind the `value` that a joker shows, and add it to `counts`. Refuse a conflict."""
    count = round((value - shown.base) / shown.step)
    if count < 0 or not math.isclose(shown.base + shown.step * count, value):
        raise InputError(
            f"{name}'s v is the figure that it shows, which starts at {shown.base:g} and rises in steps of "
            f"{shown.step:g}, so it cannot be {value:g}. To give the count behind it, use {shown.field}."
        )
    if counts.setdefault(shown.field, count) != count:
        raise InputError(
            f"{name} v={value:g} means that {shown.field} is {count:,}, but the hand also gives it as "
            f"{counts[shown.field]:,}. Keep one of them."
        )
