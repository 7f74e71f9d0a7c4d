"""How a run begins: its seed, deck and stake, and whatever a custom start adds."""

from typing import Any

import numpy as np

from playmill import InputError, kit
from playmill.games.balatro import catalog
from playmill.games.balatro import constants as c
from playmill.games.balatro.definitions import DEFINITIONS, KEYS, perk_row
from playmill.games.balatro.state import MAX_CONSUMABLES, MAX_JOKERS, VOUCHERS
from playmill.games.balatro.tables import RunStart
from playmill.games.balatro.text import parser
from playmill.games.balatro.text.json_input import read_fields, read_int, read_list
from playmill.kit.text import quote

# For each of these fields of a custom start: its perk, and its highest value.
_EXTRAS = {
    "extra_hands": (c.HANDS, 1000),
    "extra_joker_slots": (c.JOKER_SLOTS, MAX_JOKERS - 7),
    "extra_consumable_slots": (c.CONSUMABLE_SLOTS, MAX_CONSUMABLES - 3),
}
_LISTS = {"vouchers": VOUCHERS, "jokers": MAX_JOKERS, "consumables": MAX_CONSUMABLES - 2}  # the longest of each
_CARD_FIELDS = ("enhancement", "edition", "seal", "chips")


def make_start(seed: str, deck: int, stake: int, custom: Any = None) -> Any:
    """Return an array of one `RunStart`. An empty seed means a random one, and `custom` is a trace's `start`."""
    given = read_fields({} if custom is None else custom, "start", ["money", "level", "cards", *_EXTRAS, *_LISTS])
    extra_perks = {perk: read_int(given.get(name, 0), name, 0, high) for name, (perk, high) in _EXTRAS.items()}
    deck_spec = list(catalog.DECKS.values())[deck]
    stake_perks = list(catalog.STAKES.values())[:stake]

    starts: Any = np.zeros(1, kit.dtype_of(RunStart))
    start = starts[0]
    start["seed"][: len(seed)] = list(seed.encode())
    start["seed_length"] = len(seed)
    start["deck"] = deck
    start["stake"] = stake
    start["perks"] = perk_row(catalog.BASE_PERKS, deck_spec.perks, extra_perks, *stake_perks)
    start["gifts"][: len(deck_spec.gifts)] = [KEYS[game_key] for game_key in deck_spec.gifts]
    start["gift_count"] = len(deck_spec.gifts)
    if deck_spec.flag:
        start[deck_spec.flag] = True
    start["money"] = read_int(given.get("money", deck_spec.money), "money", -(10**12), 10**12)
    start["level"] = read_int(given.get("level", 1), "level", 1, 10**8)

    for pair in read_list(given.get("cards", []), "cards", 1000):
        _modify_card(start, pair)
    for field, max_length in _LISTS.items():
        for text in read_list(given.get(field, []), field, max_length):
            key, edition = _read_extra(field, text)
            if field == "vouchers" and key in start["extras"][:, 0]:
                raise InputError(f"A start cannot redeem {DEFINITIONS[key].name} twice.")
            start["extras"][start["extra_count"]] = key, edition
            start["extra_count"] += 1
    return starts


def _modify_card(start: Any, pair: Any) -> None:
    """Give a card of the start the modifiers in a pair such as [0, "steel red_seal"]."""
    if len(read_list(pair, "Each of the cards", 2)) < 2:
        raise InputError("Each of the cards must be a number and its modifiers.")
    number = read_int(pair[0], "A card's number", 0, 39 if start["has_no_faces"] else 51)
    card = start["modifiers"][number]
    for name, value in parser.read_modifiers(pair[1]).items():
        if name not in _CARD_FIELDS:
            raise InputError(
                f"In a start, a card cannot be {quote(pair[1])}: debuff, down and forced come from a round's boss."
            )
        if card[name] not in (0, value):
            raise InputError(f"Card {number} of the start has more than one {name}.")
        card[name] = value


def _read_extra(field: str, text: Any) -> tuple[int, int]:
    """Return the key and the edition of a voucher, joker or consumable."""
    if field == "vouchers":
        return parser.read_voucher(text), 0
    item = parser.read_item(text, parser.JOKER_KINDS, "joker") if field == "jokers" else parser.read_consumable(text)
    if item.pop("is_perishable") or set(item) - {"key", "edition"}:
        raise InputError(f"In a start, {DEFINITIONS[item['key']].name} may have an edition and nothing else.")
    return item["key"], item.get("edition", 0)
