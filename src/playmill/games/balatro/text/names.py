"""Reading what people type: seeds, decks, stakes, cards and items. A mistake gets the nearest match."""

import functools
import math
import re
from collections.abc import Collection, Mapping
from typing import Any

from playmill import InputError
from playmill.games.balatro import catalog
from playmill.games.balatro import terms as t
from playmill.games.balatro.book import THINGS
from playmill.games.balatro.state import SEED_LENGTH
from playmill.kit.text import quote, suggest

Kinds = range | tuple[int, ...]
JOKER_KINDS, CONSUMABLE_KINDS = range(t.COMMON, t.LEGENDARY + 1), range(t.TAROT, t.SPECTRAL + 1)
HAND_NAMES = [kind.name for kind in catalog.HAND_TYPES]

_FACES = {f"{t.RANKS[rank]}{t.SUITS[suit]}": (rank, suit) for rank in range(2, t.ACE + 1) for suit in range(4)}
_SYMBOLS = str.maketrans("♠♥♣♦♤♡♧♢", t.SUITS * 2, "\ufe0f")
_EDITIONS = {word: ("edition", number) for number, word in enumerate(t.EDITIONS) if word}
_EDITIONS |= {"holographic": ("edition", t.HOLO)}
_CARD_WORDS: dict[str, tuple[str, int]] = {
    **{word: ("enhancement", number) for number, word in enumerate(t.ENHANCEMENTS) if word},
    **{word: meaning for word, meaning in _EDITIONS.items() if word != "negative"},
    **{word: ("seal", number) for number, word in enumerate(t.SEALS) if word},
    "debuff": ("is_debuffed", 1),
    "down": ("is_down", 1),
    "forced": ("is_forced", 1),
}
_ITEM_WORDS: dict[str, tuple[str, int]] = _EDITIONS | {
    "eternal": ("is_eternal", 1),
    "rental": ("is_rental", 1),
    "debuff": ("is_debuffed", 1),
}
_ITEM_NUMBERS = {"perish": ("rounds_left", 0, 5), "left": ("countdown", 1, 23), "sell": ("sell", 0, 10**9)}


def _plain(text: str) -> str:
    return re.sub(r"[\W_]+", "", text.casefold())


def look_up(given: Any, known: Mapping[str, int], what: str) -> int:
    """Letter case, spaces and punctuation do not matter."""
    if isinstance(given, str):
        if given in known:
            return known[given]
        for name, number in known.items():
            if _plain(given[:100]) in (_plain(name), _plain(name.removeprefix("The "))):
                return number
    raise InputError(f"There is no {what} {quote(given)}. {suggest(str(given), known)}")


def whole(given: Any, what: str, low: int, high: int) -> int:
    if isinstance(given, str) and re.fullmatch(r"\s*[-+]?[0-9]{1,15}\s*", given):
        given = int(given)
    if isinstance(given, bool) or not isinstance(given, int | float) or not low <= given <= high or given % 1:
        raise InputError(f"{what} must be a whole number from {low:,} to {high:,}, not {quote(given)}.")
    return int(given)


def listed(given: Any, what: str, most: int) -> list[Any]:
    if not isinstance(given, list) or len(given) > most:
        raise InputError(f"{what} must be a list of at most {most:,}, not {quote(given)}.")
    return given


def fields_of(given: Any, what: str, known: Collection[str]) -> dict[str, Any]:
    """A JSON object, less its nulls."""
    if not isinstance(given, dict):
        raise InputError(f"{what} must be a JSON object, not {quote(given)}.")
    for name in given:
        if name not in known:
            raise InputError(f"{what} has no field {quote(name)}. {suggest(name, known)}")
    return {name: value for name, value in given.items() if value is not None}


def read_seed(given: Any) -> str:
    """As the game's own box takes it: in capitals, and with O for 0."""
    seed = str(given).strip().upper().replace("0", "O") if type(given) in (str, int) else ""
    nearest = re.sub("[^A-Z1-9]", "", seed)[:SEED_LENGTH]
    if not nearest or nearest != seed:
        hint = f" Did you mean '{nearest}'?" if nearest else ""
        raise InputError(f"A seed has 1 to {SEED_LENGTH} letters and digits, unlike {quote(given)}.{hint}")
    return seed


def _unsuffixed(given: Any, suffix: str) -> Any:
    return re.sub(rf"^b_|[\s_-]*{suffix}$", "", given.strip()[:100], flags=re.I) if isinstance(given, str) else given


def read_deck(given: Any) -> int:
    return look_up(_unsuffixed(given, "deck"), {name: number for number, name in enumerate(catalog.DECKS)}, "deck")


def read_stake(given: Any) -> int:
    """From 1."""
    if isinstance(given, str) and not re.search("[0-9]", given):
        return look_up(_unsuffixed(given, "stake"), {name: at + 1 for at, name in enumerate(catalog.STAKES)}, "stake")
    return whole(given, "The stake", 1, len(catalog.STAKES))


@functools.cache
def _spellings(kinds: Kinds) -> dict[str, int]:
    things = [(key, thing) for key, thing in enumerate(THINGS) if thing.kind in kinds]
    return {name: key for key, thing in things for name in (thing.word, thing.name, thing.word.partition("_")[2])}


def read_key(given: Any, kinds: Kinds, what: str) -> int:
    """From its key, as j_blueprint, or its name."""
    return look_up(given, _spellings(kinds), what)


def _words(given: Any, what: str) -> list[str]:
    if not isinstance(given, str) or len(given) > 200:
        raise InputError(f"A {what} must be a few words of text, not {quote(given)}.")
    return re.sub(r"\s+seal\b", "_seal", given, flags=re.I).split()


def _set(fields: dict[str, Any], name: str, value: float | str, given: str) -> None:
    if fields.setdefault(name, value) != value:
        raise InputError(f"{quote(given)} has more than one {name.replace('_', ' ')}.")


def read_modifiers(given: Any) -> dict[str, Any]:
    """Fields of a `Card`."""
    fields: dict[str, Any] = {}
    for word in _words(given, "card"):
        if word.startswith("+"):
            _set(fields, "chips", whole(word, "A card's added chips", 0, 10**8), given)
        elif word.lower() in _CARD_WORDS:
            _set(fields, *_CARD_WORDS[word.lower()], given)
        else:
            raise InputError(f"A card cannot be {quote(word)}. {suggest(word, _CARD_WORDS)}")
    return fields


def read_face(given: str) -> tuple[int, int]:
    face = given.translate(_SYMBOLS).upper().replace("10", "T")
    if face not in _FACES:
        near = [each for each in _FACES if each == face[::-1]] + [each for each in _FACES if set(each) & set(face[:3])]
        hint = f"Did you mean '{near[0]}'? " if near else ""
        raise InputError(f"There is no card {quote(given)}. {hint}Give a rank (2-9, T, J, Q, K, A) and S, H, C or D.")
    return _FACES[face]


def read_card(given: Any) -> dict[str, Any]:
    face, *words = _words(given, "card") or [""]
    rank, suit = read_face(face)
    return {"rank": rank, "suit": suit, "first_suit": suit} | read_modifiers(" ".join(words))


def read_item(given: Any, kinds: Kinds, what: str) -> dict[str, Any]:
    """Fields of an `Item`, with its `edition` and `sell` value."""
    words, fields = _words(given, what), dict[str, Any]()
    while len(words) > 1 and ("=" in words[-1] or words[-1].lower() in _ITEM_WORDS):
        name, _, value = words.pop().lower().partition("=")
        if name in _ITEM_WORDS and not value:
            _set(fields, *_ITEM_WORDS[name], given)
        elif name in _ITEM_NUMBERS:
            field, low, high = _ITEM_NUMBERS[name]
            _set(fields, field, whole(value, name, low, high), given)
        elif name == "v":
            _set(fields, "v", value, given)
        else:
            raise InputError(f"A {what} has no {quote(name)}. {suggest(name, [*_ITEM_NUMBERS, 'v'])}")
    if len(words) > 1 and words[0] in _spellings(kinds) and "_" in words[0]:
        raise InputError(f"A {what} cannot be {quote(words[-1])}. {suggest(words[-1], _ITEM_WORDS)}")
    fields["key"] = read_key(" ".join(words), kinds, what)
    if "v" in fields:
        fields["counter"] = _read_counter(fields.pop("v"), THINGS[fields["key"]].fields.get("names_hand", False))
    return fields | {"is_perishable": "rounds_left" in fields}


def read_hand_type(given: Any) -> int:
    return look_up(given, {name: hand for hand, name in enumerate(HAND_NAMES)}, "hand type")


def read_voucher(given: Any) -> int:
    """Its key."""
    item = read_item(given, (t.VOUCHER,), "voucher")
    if item.pop("is_perishable") or len(item) > 1:
        raise InputError(f"A voucher is only its name, unlike {quote(given)}.")
    return int(item["key"])


def read_consumable(given: Any) -> dict[str, Any]:
    """As `read_item`."""
    item = read_item(given, CONSUMABLE_KINDS, "consumable")
    if item.keys() - {"key", "edition", "sell", "is_perishable"} or item.get("edition", t.NEGATIVE) != t.NEGATIVE:
        raise InputError(f"A consumable may only be negative and have a sell value, unlike {quote(given)}.")
    return item


def _read_counter(text: str, names_hand: bool) -> float:
    if names_hand:
        return read_hand_type(text)
    try:
        number = float(text)
    except ValueError:
        number = math.nan
    if not 0 <= number <= 1e15:
        raise InputError(f"v must be a number from 0 to 1e15, not {quote(text)}.")
    return number
