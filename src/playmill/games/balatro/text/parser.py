"""Reading what people type: seeds, decks, stakes, cards and items. An error suggests the nearest match."""

import functools
import math
import re
from collections.abc import Mapping
from typing import Any

from playmill import InputError
from playmill.games.balatro import catalog
from playmill.games.balatro import constants as c
from playmill.games.balatro.definitions import DEFINITIONS
from playmill.games.balatro.state import SEED_LENGTH
from playmill.games.balatro.text.json_input import read_int
from playmill.kit.text import quote, suggest

Kinds = range | tuple[int, ...]
JOKER_KINDS = range(c.COMMON, c.LEGENDARY + 1)
CONSUMABLE_KINDS = range(c.TAROT, c.SPECTRAL + 1)
HAND_NAMES = [kind.name for kind in catalog.HAND_TYPES]

_FACES = {f"{c.RANKS[rank]}{c.SUITS[suit]}": (rank, suit) for rank in range(2, c.ACE + 1) for suit in range(4)}
_SYMBOLS = str.maketrans("♠♥♣♦♤♡♧♢", c.SUITS * 2, "\ufe0f")
_EDITIONS = {word: ("edition", number) for number, word in enumerate(c.EDITIONS) if word}
_EDITIONS |= {"holographic": ("edition", c.HOLO)}
# These map a word to the field that it sets, and its value.
_CARD_WORDS: dict[str, tuple[str, int]] = {
    **{word: ("enhancement", number) for number, word in enumerate(c.ENHANCEMENTS) if word},
    **{word: meaning for word, meaning in _EDITIONS.items() if word != "negative"},
    **{word: ("seal", number) for number, word in enumerate(c.SEALS) if word},
    "debuff": ("is_debuffed", 1),
    "down": ("is_down", 1),
    "forced": ("is_forced", 1),
}
_ITEM_WORDS: dict[str, tuple[str, int]] = _EDITIONS | {
    "eternal": ("is_eternal", 1),
    "rental": ("is_rental", 1),
    "debuff": ("is_debuffed", 1),
}
# This maps the name in NAME=N to the field that it sets, and its lowest and highest values.
_ITEM_NUMBERS = {"perish": ("rounds_left", 0, 5), "left": ("countdown", 1, 23), "sell": ("sell", 0, 10**9)}


def _normalized(text: str) -> str:
    return re.sub(r"[\W_]+", "", text.casefold())


def look_up(given: Any, known: Mapping[str, int], what: str) -> int:
    """Return the number of a known name, ignoring case, spaces, punctuation and a leading The."""
    if isinstance(given, str):
        if given in known:
            return known[given]
        for name, number in known.items():
            if _normalized(given[:100]) in (_normalized(name), _normalized(name.removeprefix("The "))):
                return number
    raise InputError(f"There is no {what} {quote(given)}. {suggest(str(given), known)}")


def read_seed(given: Any, keeps_zeros: bool = False) -> str:
    """Return a seed as the game's text box reads it: in capitals, and with O for 0. A mod can keep the zeros."""
    seed = str(given).strip().upper() if type(given) in (str, int) else ""
    if not keeps_zeros:
        seed = seed.replace("0", "O")
    nearest = re.sub("[^A-Z0-9]", "", seed)[:SEED_LENGTH]
    if not nearest or nearest != seed:
        hint = f" Did you mean '{nearest}'?" if nearest else ""
        raise InputError(f"A seed has 1 to {SEED_LENGTH} letters and digits, unlike {quote(given)}.{hint}")
    return seed


def _unsuffixed(given: Any, suffix: str) -> Any:
    """Strip the game's prefix b_ and a last word such as "deck" from a name."""
    return re.sub(rf"^b_|[\s_-]*{suffix}$", "", given.strip()[:100], flags=re.I) if isinstance(given, str) else given


def read_deck(given: Any) -> int:
    """Return a deck's index in `catalog.DECKS`."""
    return look_up(_unsuffixed(given, "deck"), {name: number for number, name in enumerate(catalog.DECKS)}, "deck")


def read_stake(given: Any) -> int:
    """Return a stake's number, from 1, given as that number or as a colour."""
    if isinstance(given, str) and not re.search("[0-9]", given):
        return look_up(_unsuffixed(given, "stake"), {name: at + 1 for at, name in enumerate(catalog.STAKES)}, "stake")
    return read_int(given, "The stake", 1, len(catalog.STAKES))


@functools.cache
def _spellings(kinds: Kinds) -> dict[str, int]:
    """Return the key for each way to write an item of these kinds: j_blueprint, Blueprint and blueprint."""
    things = [(key, definition) for key, definition in enumerate(DEFINITIONS) if definition.kind in kinds]
    return {
        name: key
        for key, definition in things
        for name in (definition.game_key, definition.name, definition.game_key.partition("_")[2])
    }


def read_key(given: Any, kinds: Kinds, what: str) -> int:
    """Return the key of an item of one of these kinds, given by its name or by the game's key."""
    return look_up(given, _spellings(kinds), what)


def _words(given: Any, what: str) -> list[str]:
    """Split a card or item into words, keeping "red seal" as one."""
    if not isinstance(given, str) or len(given) > 200:
        raise InputError(f"A {what} must be a few words of text, not {quote(given)}.")
    return re.sub(r"\s+seal\b", "_seal", given, flags=re.I).split()


def _set(fields: dict[str, Any], name: str, value: float | str, given: str) -> None:
    """Set a field, refusing a second and different value."""
    if fields.setdefault(name, value) != value:
        raise InputError(f"{quote(given)} has more than one {name.replace('_', ' ')}.")


def read_modifiers(given: Any) -> dict[str, Any]:
    """Return the fields of a `Card` that words such as "glass foil +10" set."""
    fields: dict[str, Any] = {}
    for word in _words(given, "card"):
        if word.startswith("+"):
            _set(fields, "chips", read_int(word, "A card's added chips", 0, 10**8), given)
        elif word.lower() in _CARD_WORDS:
            _set(fields, *_CARD_WORDS[word.lower()], given)
        else:
            raise InputError(f"A card cannot be {quote(word)}. {suggest(word, _CARD_WORDS)}")
    return fields


def read_face(given: str) -> tuple[int, int]:
    """Return the rank and suit of a card such as KS, 10h or Q♦."""
    face = given.translate(_SYMBOLS).upper().replace("10", "T")
    if face in _FACES:
        return _FACES[face]
    near = [face[::-1]] if face[::-1] in _FACES else [each for each in _FACES if set(each) & set(face[:3])]
    hint = f"Did you mean '{near[0]}'? " if near else ""
    raise InputError(f"There is no card {quote(given)}. {hint}Give a rank (2-9, T, J, Q, K, A) and S, H, C or D.")


def read_card(given: Any) -> dict[str, Any]:
    """Return the fields of a `Card` that text such as "KH glass foil red_seal +10" sets."""
    face, *words = _words(given, "card") or [""]
    rank, suit = read_face(face)
    return {"rank": rank, "suit": suit, "first_suit": suit} | read_modifiers(" ".join(words))


def read_item(given: Any, kinds: Kinds, what: str) -> dict[str, Any]:
    """Return the fields of an `Item` that text such as "Runner foil v=30" sets, and any `edition` and `sell` value."""
    words = _words(given, what)
    fields: dict[str, Any] = {}
    # A name may have several words, so the modifiers are taken from the end.
    while len(words) > 1 and ("=" in words[-1] or words[-1].lower() in _ITEM_WORDS):
        name, _, value = words.pop().lower().partition("=")
        if name in _ITEM_WORDS and not value:
            _set(fields, *_ITEM_WORDS[name], given)
        elif name in _ITEM_NUMBERS:
            field, low, high = _ITEM_NUMBERS[name]
            _set(fields, field, read_int(value, name, low, high), given)
        elif name == "v":
            _set(fields, "v", value, given)
        else:
            raise InputError(f"A {what} has no {quote(name)}. {suggest(name, [*_ITEM_NUMBERS, 'v'])}")
    if len(words) > 1 and words[0] in _spellings(kinds) and "_" in words[0]:  # a whole key, and then something else
        raise InputError(f"A {what} cannot be {quote(words[-1])}. {suggest(words[-1], _ITEM_WORDS)}")
    fields["key"] = read_key(" ".join(words), kinds, what)
    if "v" in fields:
        fields["counter"] = _read_counter(fields.pop("v"), DEFINITIONS[fields["key"]].fields.get("names_hand", False))
    return fields | {"is_perishable": "rounds_left" in fields}


def read_hand_type(given: Any) -> int:
    return look_up(given, {name: hand for hand, name in enumerate(HAND_NAMES)}, "hand type")


def read_voucher(given: Any) -> int:
    """Return a voucher's key."""
    item = read_item(given, (c.VOUCHER,), "voucher")
    if item.pop("is_perishable") or len(item) > 1:
        raise InputError(f"A voucher takes no modifiers, so {quote(given)} is not valid. Give only its name.")
    return int(item["key"])


def read_consumable(given: Any) -> dict[str, Any]:
    """Return a consumable's fields, as `read_item` does."""
    item = read_item(given, CONSUMABLE_KINDS, "consumable")
    if item.keys() - {"key", "edition", "sell", "is_perishable"} or item.get("edition", c.NEGATIVE) != c.NEGATIVE:
        raise InputError(f"A consumable may only be negative and have a sell value, unlike {quote(given)}.")
    return item


def _read_counter(text: str, names_hand: bool) -> float:
    """Return the value of `v=`: a number or, if `names_hand`, a hand type."""
    if names_hand:
        return read_hand_type(text)
    try:
        number = float(text)
    except ValueError:
        number = math.nan
    if not 0 <= number <= 1e15:
        raise InputError(f"v must be a number from 0 to 1e15, not {quote(text)}.")
    return number
