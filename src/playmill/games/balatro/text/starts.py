"""How a run begins, from its seed, deck and stake, and the extras of a rich start."""

from typing import Any

import numpy as np

from playmill import InputError
from playmill.games.balatro import catalog
from playmill.games.balatro import terms as t
from playmill.games.balatro.book import KEYS, THINGS, perk_row
from playmill.games.balatro.state import MAX_CONSUMABLES, MAX_JOKERS, VOUCHERS, Start
from playmill.games.balatro.text import names
from playmill.kit import dtype_of
from playmill.kit.text import quote

_EXTRAS = {
    "extra_hands": (t.HANDS, 1000),
    "extra_joker_slots": (t.JOKER_SLOTS, MAX_JOKERS - 7),
    "extra_consumable_slots": (t.CONSUMABLE_SLOTS, MAX_CONSUMABLES - 3),
}
_LISTS = {"vouchers": VOUCHERS, "jokers": MAX_JOKERS, "consumables": MAX_CONSUMABLES - 2}
_CARD_FIELDS = ("enhancement", "edition", "seal", "chips")


def make_start(seed: str, deck: int, stake: int, rich: Any = None) -> Any:
    """An array of one `Start`. `rich` is a trace's `start`."""
    starts: Any = np.zeros(1, dtype_of(Start))
    start, own = starts[0], list(catalog.DECKS.values())[deck]
    given = names.fields_of({} if rich is None else rich, "start", ["money", "level", "cards", *_EXTRAS, *_LISTS])
    extras = {perk: names.whole(given.get(name, 0), name, 0, most) for name, (perk, most) in _EXTRAS.items()}
    start["seed"][: len(seed)], start["seed_length"] = list(seed.encode()), len(seed)
    start["deck"], start["stake"] = deck, stake
    start["perks"] = perk_row(catalog.FIRST_PERKS, own.perks, extras, *list(catalog.STAKES.values())[:stake])
    start["gifts"][: len(own.gifts)], start["gift_count"] = [KEYS[word] for word in own.gifts], len(own.gifts)
    if own.flag:
        start[own.flag] = True
    start["money"] = names.whole(given.get("money", own.money), "money", -(10**12), 10**12)
    start["level"] = names.whole(given.get("level", 1), "level", 1, 10**8)

    for pair in names.listed(given.get("cards", []), "cards", 1000):
        _modify_card(start, pair)
    for field, most in _LISTS.items():
        for text in names.listed(given.get(field, []), field, most):
            key, edition = _read_extra(field, text)
            if field == "vouchers" and key in start["extras"][:, 0]:
                raise InputError(f"A start cannot redeem {THINGS[key].name} twice.")
            start["extras"][start["extra_count"]] = key, edition
            start["extra_count"] += 1
    return starts


def _modify_card(start: Any, pair: Any) -> None:
    if len(names.listed(pair, "Each of the cards", 2)) < 2:
        raise InputError("Each of the cards must be a number and its modifiers.")
    number = names.whole(pair[0], "A card's number", 0, 39 if start["has_no_faces"] else 51)
    card = start["modifiers"][number]
    for name, value in names.read_modifiers(pair[1]).items():
        if name not in _CARD_FIELDS:
            raise InputError(
                f"In a start, a card cannot be {quote(pair[1])}: debuff, down and forced come from a round's boss."
            )
        if card[name] not in (0, value):
            raise InputError(f"Card {number} of the start has more than one {name}.")
        card[name] = value


def _read_extra(field: str, text: Any) -> tuple[int, int]:
    """The key and the edition of a voucher, joker or consumable."""
    if field == "vouchers":
        return names.read_voucher(text), 0
    item = names.read_item(text, names.JOKER_KINDS, "joker") if field == "jokers" else names.read_consumable(text)
    if item.pop("is_perishable") or set(item) - {"key", "edition"}:
        raise InputError(f"In a start, {THINGS[item['key']].name} may have an edition and nothing else.")
    return item["key"], item.get("edition", 0)
