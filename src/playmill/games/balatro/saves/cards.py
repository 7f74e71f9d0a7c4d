"""Reading a save's playing cards, jokers, consumables, vouchers and packs into a run."""

import functools
import re
from typing import Any

from playmill import InputError, kit
from playmill.games.balatro import constants as c
from playmill.games.balatro.definitions import DEFINITIONS, KEYS
from playmill.games.balatro.rules.items import price, sell_value
from playmill.games.balatro.saves.table import Table, unknown_content
from playmill.games.balatro.state import MAX_CARDS, MAX_HELD, Card, Item, Run
from playmill.games.balatro.tables import RunTables
from playmill.games.balatro.text.parser import HAND_NAMES, Kinds

HAND_TYPES = {name: hand for hand, name in enumerate(HAND_NAMES)}
FOR_SALE = (*range(c.SPECTRAL + 1), c.CARD)  # the kinds of card in the shop or in a pack
OPEN_PACK = "open_pack"
"""The area of an open pack's cards. The game stores none, but `bot_state.py` adds it, with the `key` and `picks`."""

_FACES = {f"{c.SUITS[suit]}_{c.RANKS[rank]}": (rank, suit) for rank in range(2, c.ACE + 1) for suit in range(4)}
_ENHANCEMENTS = {"c_base": c.PLAIN} | {f"m_{name}": number for number, name in enumerate(c.ENHANCEMENTS) if name}
_EDITIONS = {name: number for number, name in enumerate(c.EDITIONS)}
_SEALS = {name.removesuffix("_seal").title(): number for number, name in enumerate(c.SEALS)}
# By `base.suit_nominal_original`, which Steamodded makes ten times as large.
_FIRST_SUITS = {
    round(scale * (place + 1), 3): suit
    for scale in (0.001, 0.01)
    for place, suit in enumerate((c.DIAMONDS, c.CLUBS, c.HEARTS, c.SPADES))
}
_PILES = ("deck", "hand", "discard", "play")
_AREAS = (*_PILES, "jokers", "consumeables", "shop_jokers", "shop_vouchers", "shop_booster", OPEN_PACK)
_LOYALTY_PERIOD = 6
_MAX_COUNTER = 1e300

# Where under `ability` each joker keeps its counter.
COUNTER_PATHS = {
    **{f"j_{name}": "mult" for name in ("ceremonial", "ride_the_bus", "green_joker", "red_card", "flash")},
    **{f"j_{name}": "mult" for name in ("trousers", "popcorn")},
    **{f"j_{name}": "x_mult" for name in ("constellation", "hologram", "ramen", "glass", "lucky_cat", "campfire")},
    **{f"j_{name}": "x_mult" for name in ("vampire", "madness", "obelisk", "hit_the_road", "yorick")},
    **{f"j_{name}": "extra.chips" for name in ("runner", "ice_cream", "square", "castle", "wee")},
    "j_selzer": "extra",
    "j_rocket": "extra.dollars",
    "j_turtle_bean": "extra.h_size",
    "j_invisible": "invis_rounds",
    "j_caino": "caino_xmult",
}
_COUNTER_LIMITS = {"j_turtle_bean": MAX_HELD, "j_rocket": 10**9}  # these become whole numbers of other things


def key_of(game_key: Any, kinds: Kinds, what: str) -> int:
    """Return the key of an item, tag or blind of one of these kinds. A pack's key may end in the number of its art."""
    key = KEYS.get(re.sub(r"^(p_\w+)_[0-9]$", r"\1", str(game_key)[:100]), 0)
    if DEFINITIONS[key].kind not in kinds:
        raise unknown_content(what, game_key)
    return key


def cards_in(save: Table, area: str) -> list[Table]:
    """Return the cards of one of a save's areas, from left to right."""
    return save.optional("cardAreas").optional(area).optional("cards").as_list()


def all_cards(save: Table) -> list[Table]:
    """Return the cards of all the areas that the game itself has. Mods add others."""
    return [card for area in _AREAS for card in cards_in(save, area)]


def _edition(stored: Table) -> int:
    """Return a card's edition. The game sets its `type` and a flag of that name. An edited save may lack the type."""
    edition = stored.optional("edition")
    flagged = next((name for name in _EDITIONS if name in edition), "")
    return edition.look_up("type", _EDITIONS, "edition", flagged)


class CardReader:
    """Reads the cards of one save into a run.

    The game's serials start again whenever it is launched, so two cards may share one. The run gets new serials in the
    same order.
    """

    def __init__(self, save: Table, run: Run, tables: RunTables) -> None:
        self._save = save
        self._run = run
        self._tables = tables

    @functools.cached_property
    def _serials(self) -> dict[int, int]:
        """The serial of each card, by the identity of its table."""
        cards = all_cards(self._save)
        cards.sort(key=lambda card: card.number("sort_id"))
        self._run.serial = len(cards)
        return {id(card.fields): serial for serial, card in enumerate(cards, start=1)}

    def read_deck(self) -> None:
        """Read the playing cards, the draw pile and the hand."""
        run = self._run
        piles = {area: cards_in(self._save, area) for area in _PILES}
        cards = [card for pile in piles.values() for card in pile]
        if not 0 < len(cards) <= MAX_CARDS or len(piles["hand"]) > MAX_HELD:
            raise InputError(
                f"It has {len(cards):,} playing cards, with {len(piles['hand']):,} in the hand. playmill takes 1 to "
                f"{MAX_CARDS}, and up to {MAX_HELD} in the hand."
            )
        cards.sort(key=lambda card: self._serials[id(card.fields)])
        numbers = {id(card.fields): number for number, card in enumerate(cards)}
        for number, card in enumerate(cards):
            self._read_card(card, run.deck[number])
        for place, card in enumerate(piles["deck"]):
            run.pile[place] = numbers[id(card.fields)]
        for place, card in enumerate(piles["hand"]):
            run.hand[place] = numbers[id(card.fields)]
            held = run.deck[run.hand[place]]
            held.is_down = card.text("facing", "front") == "back"
            held.is_forced = card.optional("ability").flag("forced_selection")
            held.was_played |= card.flag("debuff") and run.curse == c.PILLAR
        run.deck_size = len(cards)
        run.pile_size = len(piles["deck"])
        run.held = len(piles["hand"])

    def read_items(self, area: str, items: Any, kinds: Kinds, what: str) -> int:
        """Read an area's cards into a list of `Item`, and return their number. `what` names one in messages."""
        cards = cards_in(self._save, area)
        if len(cards) > len(items):
            raise InputError(f"It has {len(cards):,} cards in {area}, and playmill takes up to {len(items)}.")
        for place, card in enumerate(cards):
            self._read_item(card, items[place], kinds, what)
        return len(cards)

    def read_prices(self, area: str, items: Any) -> None:
        """Make free what is free in an area of the shop."""
        for place, card in enumerate(cards_in(self._save, area)):
            items[place].is_free = card.number("cost", 1) == 0 and price(self._run, self._tables, items[place]) > 0

    def read_sell_values(self, area: str, items: Any) -> None:
        """Give an area's items their stored sell values, which hold what Egg and Gift Card have added."""
        for place, card in enumerate(cards_in(self._save, area)):
            usual = sell_value(self._run, self._tables, items[place])
            items[place].extra_value = card.integer("sell_cost", usual) - usual

    def _read_card(self, stored: Table, card: Card) -> None:
        names = stored["save_fields"]
        ability = stored.optional("ability")
        card.serial = self._serials[id(stored.fields)]
        card.enhancement = names.look_up("center", _ENHANCEMENTS, "enhancement")
        card.rank, card.suit = names.look_up("card", _FACES, "playing card")
        card.first_suit = _FIRST_SUITS.get(stored.optional("base").number("suit_nominal_original", 0), card.suit)
        card.edition = _edition(stored)
        card.seal = stored.look_up("seal", _SEALS, "seal", "")
        card.chips = ability.integer("perma_bonus", 0)
        card.was_played = ability.flag("played_this_ante")
        if card.edition == c.NEGATIVE:
            raise unknown_content("playing card's edition", "negative")

    def _read_item(self, stored: Table, item: Item, kinds: Kinds, what: str) -> None:
        kit.copy(item, self._tables.blank[0])
        names = stored["save_fields"]
        if c.CARD in kinds and names.text("center") in _ENHANCEMENTS:
            item.key = KEYS["card"]
            self._read_card(stored, item.card)
            return
        ability = stored.optional("ability")
        item.key = key_of(names.text("center"), kinds, what)
        item.card.serial = self._serials[id(stored.fields)]
        item.card.edition = _edition(stored)
        item.is_eternal = ability.flag("eternal")
        item.is_rental = ability.flag("rental")
        item.is_perishable = ability.flag("perishable")
        item.rounds_left = ability.integer("perish_tally", 5, high=100) if item.is_perishable else 0
        item.is_victim = stored.flag("debuff") and not (item.is_perishable and item.rounds_left == 0)
        item.counter = self._counter(item.key, ability)
        if self._tables.entries[item.key].countdown:
            item.countdown = ability.integer("yorick_discards", self._tables.entries[item.key].countdown, 1, 100)

    def _counter(self, key: int, ability: Table) -> float:
        """Return a joker's counter, or its first value if the save does not give it."""
        entry = self._tables.entries[key]
        game_key = DEFINITIONS[key].game_key
        if entry.names_hand:
            return ability.look_up("to_do_poker_hand", HAND_TYPES, "poker hand", "High Card")
        if game_key == "j_loyalty_card":
            hands_played = self._run.hands_played
            return (hands_played - ability.integer("hands_played_at_create", hands_played)) % _LOYALTY_PERIOD
        if game_key not in COUNTER_PATHS:
            return 0.0
        outer, _, name = COUNTER_PATHS[game_key].rpartition(".")
        # Old versions give some of these jokers a plain number as `extra`.
        holder = ability.optional(outer) if isinstance(ability.fields.get(outer), dict) else ability
        return min(holder.number(name, entry.counter), _COUNTER_LIMITS.get(game_key, _MAX_COUNTER))
