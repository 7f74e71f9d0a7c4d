"""Turning a game state of the BalatroBot mod into the tables of a save, so that one reader serves both.

A state lacks much that a save holds, such as the jokers' counters. Only a state shows a pack that is partly used. So a
state may be laid over a save of the same run, which then fills its gaps.
"""

import collections
from typing import Any

from playmill import InputError
from playmill.games.balatro import catalog
from playmill.games.balatro import constants as c
from playmill.games.balatro.definitions import DEFINITIONS
from playmill.games.balatro.saves.cards import FOR_SALE, HAND_TYPES, OPEN_PACK, all_cards, key_of
from playmill.games.balatro.saves.position import STATES
from playmill.games.balatro.saves.rounds import STAGE_NAMES
from playmill.games.balatro.saves.table import Table, unknown_content
from playmill.games.balatro.state import MAX_CARDS
from playmill.kit.text import quote

Fields = dict[Any, Any]

PHASES = {
    "BLIND_SELECT": c.BLIND_SELECT,
    "SELECTING_HAND": c.PLAY,
    "ROUND_EVAL": c.CASH_OUT,
    "SHOP": c.SHOP,
    "SMODS_BOOSTER_OPENED": c.PACK,
    "GAME_OVER": c.GAME_OVER,
}
MENU = "MENU"
STATE_ONLY = (
    "A BalatroBot state lacks the jokers' counters and targets, the cards already used in a round, and the random "
    "streams. Counters are taken as new, and used cards as plain. A save has them all."
)

_AREAS = {  # a save's name for each area
    "cards": "deck",
    "hand": "hand",
    "jokers": "jokers",
    "consumables": "consumeables",
    "shop": "shop_jokers",
    "vouchers": "shop_vouchers",
    "packs": "shop_booster",
}
_STAKES = {name: number for number, name in enumerate(catalog.STAKES, start=1)}
_FACES = [f"{suit}_{rank}" for suit in c.SUITS for rank in c.RANKS[2:]]


def is_state(value: Any) -> bool:
    """Return whether a JSON value is a game state, or a whole answer of BalatroBot's."""
    return isinstance(value, dict) and ("jsonrpc" in value or "ante_num" in value)


def state_in(value: Fields) -> Table:
    """Return the game state in a JSON object, which is that state or a whole answer."""
    if "error" in value:
        raise InputError(f"It holds no run, but the error {quote(value['error'])}.")
    return Table(value.get("result", value))


def _word(text: str, prefix: str) -> str:
    """Return a name in lower case. BalatroBot writes RED, or in later revisions the game's own b_red."""
    return text.lower().removeprefix(prefix)


def _game_key(table: Table, key_field: str, name_field: str, kind: int, what: str) -> str:
    """Return the game's key of a blind or a tag, which a state gives by that key or by its English name."""
    if key_field in table:
        return table.text(key_field)
    names = {each.name: each.game_key for each in DEFINITIONS if each.kind == kind} | {"Skip Tag": "tag_skip"}
    return table.look_up(name_field, names, what)


def _card(given: Table, known: dict[float, Table]) -> Fields:
    """Return a card as a save holds it. What the state lacks comes from the `known` card with the same serial."""
    modifier = given.optional("modifier")
    names = {"center": given.text("key")}
    if given.text("set", "") in ("DEFAULT", "ENHANCED") or names["center"] in _FACES:
        enhancement = _word(modifier.text("enhancement", ""), "m_")
        names = {"center": f"m_{enhancement}" if enhancement else "c_base", "card": given.text("key")}
    stored = known.get(given.number("id"), Table({}))
    stickers: Fields = {name: modifier.flag(name) for name in ("eternal", "rental")}
    if "perishable" in modifier:
        stickers |= {"perishable": True, "perish_tally": modifier.integer("perishable")}
    return stored.fields | {
        "save_fields": names,
        "sort_id": given.number("id"),
        "edition": {"type": _word(modifier.text("edition", ""), "e_")},
        "seal": modifier.text("seal", "").title(),
        "debuff": given.optional("state").flag("debuff"),
        "facing": "back" if given.optional("state").flag("hidden") else "front",
        "cost": given.optional("cost").fields.get("buy"),
        "sell_cost": given.optional("cost").fields.get("sell"),
        "ability": stored.optional("ability").fields | stickers,
    }


def _used_cards(state: Table, seen: list[Fields]) -> list[Fields]:
    """Return stand-ins for the cards that a state only counts: those of a standard deck that it shows least often."""
    missing = state["cards"].integer("limit", len(seen), high=MAX_CARDS) - len(seen)
    counts = collections.Counter(card["save_fields"].get("card") for card in seen)
    faces = sorted(_FACES, key=lambda face: (counts[face], face[-1] in "JQK"))
    return [{"save_fields": {"center": "c_base", "card": faces[at % 52]}, "sort_id": 0} for at in range(missing)]


def _open_pack(state: Table, save: Table, known: dict[float, Table]) -> Fields:
    """Return the area of the open pack. Its kind comes from the save that opened it, or else from its cards."""
    cards = [_card(card, known) for card in state["pack"].optional("cards").as_list()]
    if not cards:
        raise InputError("Its open pack is empty.")
    size = state["pack"].integer("limit", len(cards))
    names = known.get(save.optional("ACTION").number("card", 0), Table({})).optional("save_fields")
    if "center" in names:
        key = key_of(names.text("center"), (c.BOOSTER,), "pack")
        picks = DEFINITIONS[key].fields["picks"] - (DEFINITIONS[key].fields["size"] - len(cards))
        return {"cards": cards, "key": DEFINITIONS[key].game_key, "picks": min(max(picks, 1), len(cards))}
    last = cards[-1]["save_fields"]
    kind = c.CARD if "card" in last else DEFINITIONS[key_of(last["center"], FOR_SALE, "card")].kind
    holds = c.COMMON if kind <= c.LEGENDARY else kind
    pack = min((pack for pack in catalog.PACKS if pack.holds == holds), key=lambda pack: abs(pack.size - size))
    return {"cards": cards, "key": f"p_{pack.key}", "picks": 1}


def _areas(state: Table, save: Table) -> Fields:
    known = {card.number("sort_id"): card for card in all_cards(save)}
    areas: Fields = {}
    for name, area in _AREAS.items():
        if name in state:
            cards = [_card(card, known) for card in state[name].optional("cards").as_list()]
            areas[area] = {"cards": cards, "config": {"card_limit": state[name].fields.get("limit")}}
    seen = [card for area in ("deck", "hand") for card in areas.get(area, {}).get("cards", [])]
    if PHASES[state.text("state")] == c.PACK:
        areas[OPEN_PACK] = _open_pack(state, save, known)
    elif PHASES[state.text("state")] in (c.PLAY, c.CASH_OUT):
        areas["discard"] = {"cards": _used_cards(state, seen)}
    return areas


def _blind_fields(state: Table) -> Fields:
    """Return the fields of `round_resets` that say which blinds the ante has, and how far it has come."""
    blinds = {name: state["blinds"][name.lower()] for name in STAGE_NAMES}
    tags = {}
    for name in STAGE_NAMES[: c.BOSS]:
        if blinds[name].optional("tag").fields:
            tags[name] = _game_key(blinds[name]["tag"], "key", "name", c.TAG, "tag")
        elif blinds[name].text("tag_name", ""):
            tags[name] = _game_key(blinds[name], "tag_key", "tag_name", c.TAG, "tag")
        else:  # a blind that lies behind may show none, and then any will do
            tags[name] = "tag_skip"
    return {
        "blind_states": {name: blind.text("status").title() for name, blind in blinds.items()},
        "blind_choices": {"Boss": _game_key(blinds["Boss"], "key", "name", c.BLIND, "blind")},
        "blind_tags": tags,
    }


def _game(state: Table, stored: Table) -> Fields:
    """Return the save's table `GAME`."""
    this_round = state["round"]
    stake = _word(state.text("stake"), "stake_")
    if stake not in _STAKES:
        raise unknown_content("stake", state.text("stake"))
    defaults = {
        "pseudorandom": {"seed": state.text("seed")},
        "hands_played": sum(state["hands"][name].integer("played", 0) for name in HAND_TYPES),
        "first_shop_buffoon": state.integer("round_num", 0) > 1 or "packs" in state,
        "last_tarot_planet": state.text("last_tarot_planet", "") or None,
        "starting_deck_size": state.fields.get("starting_deck_size"),
    }
    turns = ("hands_left", "hands_played", "discards_left", "discards_used", "reroll_cost")
    current: Fields = {name: this_round.integer(name, 0) for name in turns}
    if "most_played_hand" in this_round:
        current["most_played_poker_hand"] = this_round.text("most_played_hand")
    return (defaults | stored.fields) | {
        "stake": _STAKES[stake],
        "dollars": state.fields.get("money"),
        "won": state.flag("won"),
        "challenge": state.fields.get("challenge") or None,
        "round": state.integer("round_num", 0),
        "chips": this_round.number("chips", 0),
        "hands": state["hands"].fields,
        "used_vouchers": dict.fromkeys(state.optional("used_vouchers").fields, True),
        "current_round": stored.optional("current_round").fields | current,
        "round_resets": stored.optional("round_resets").fields
        | _blind_fields(state)
        | {"ante": state.fields.get("ante_num")},
    }


def as_save(state: Table, save: Table | None = None) -> Table:
    """Return the tables of a save for a game state. `save` is an earlier one of the same shop or choice of blind."""
    name = state.text("state")
    if name == MENU:
        raise InputError("It holds no run, as the game is in its menu.")
    if name not in PHASES:
        raise InputError(f"It is of a passing moment, {quote(name)}. Ask for the state again.")
    save = save or Table({})
    phase = PHASES[name]
    if phase == c.PACK:
        phase = c.SHOP if "ACTION" in save or state.optional("shop").fields else c.BLIND_SELECT
    played = [each for each in map(state["blinds"].optional, c.STAGES) if each.text("status", "") == "CURRENT"]
    tags = [{"key": _game_key(tag, "key", "name", c.TAG, "tag")} for tag in state.optional("tags").as_list()]
    return Table(
        {
            "STATE": STATES[phase],
            "BACK": {"key": "b_" + _word(state.text("deck"), "b_")},
            "BLIND": {"chips": played[0].number("score", 0) if played else 0},
            "GAME": _game(state, save.optional("GAME")),
            "cardAreas": _areas(state, save),
            "tags": tags or save.optional("tags").fields,
        }
    )
