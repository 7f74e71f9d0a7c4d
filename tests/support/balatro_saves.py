"""Writes a simulated run as the real game would: as a save, or as a state of the mod BalatroBot."""

import itertools
import zlib

from playmill.games.balatro import catalog
from playmill.games.balatro import constants as c
from playmill.games.balatro.definitions import DEFINITIONS
from playmill.games.balatro.rules import items, streams
from playmill.games.balatro.rules.antes import has_orbitals
from playmill.games.balatro.rules.consumables import PLANETS
from playmill.games.balatro.rules.rounds import blind_of, goal_of
from playmill.games.balatro.saves.cards import COUNTER_PATHS
from playmill.games.balatro.state import ANTES_KEPT, MAX_STREAMS
from playmill.games.balatro.text.notation import first, hand_of
from playmill.games.balatro.text.parser import HAND_NAMES

SAVE_STATES = {c.PLAY: 1, c.GAME_OVER: 4, c.SHOP: 5, c.BLIND_SELECT: 7, c.CASH_OUT: 8, c.PACK: 999}
BOT_STATES = ("BLIND_SELECT", "SELECTING_HAND", "ROUND_EVAL", "SHOP", "SMODS_BOOSTER_OPENED", "GAME_OVER")
STAGES = ("Small", "Big", "Boss")
RANKS = ("", "", *map(str, range(2, 11)), "Jack", "Queen", "King", "Ace")
SUIT_NOMINALS = (0.004, 0.003, 0.002, 0.001)
SETS = (*["JOKER"] * 4, "TAROT", "PLANET", "SPECTRAL", "VOUCHER", "", "DEFAULT", "BOOSTER")


def lua(value):
    """Return a value as the game writes it. None is left out of a table, and a list is written last item first."""
    if isinstance(value, list):
        value = dict(reversed(list(enumerate(value, start=1))))
    if isinstance(value, dict):
        return "{" + "".join(f"[{lua(key)}]={lua(each)}," for key, each in value.items() if each is not None) + "}"
    if isinstance(value, str):
        return '"' + value.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\\n") + '"'
    return str(value).lower() if isinstance(value, bool) else f"{value:.14g}"


def deflated(text):
    compressor = zlib.compressobj(1, wbits=-15)
    return compressor.compress(text.encode()) + compressor.flush()


def save_bytes(save):
    return deflated("return " + lua(save))


def game_key(key):
    return DEFINITIONS[key].game_key + ("_1" if DEFINITIONS[key].kind == c.BOOSTER else "")


def seed_of(run):
    return bytes(first(run.streams.seed, run.streams.seed_length)).decode()


def _card(card, is_held=False):
    return {
        "save_fields": {
            "center": f"m_{c.ENHANCEMENTS[card.enhancement]}" if card.enhancement else "c_base",
            "card": f"{c.SUITS[card.suit]}_{c.RANKS[card.rank]}",
        },
        "sort_id": 3 * card.serial + 100,
        "base": {"suit_nominal_original": SUIT_NOMINALS[card.first_suit]},
        "edition": {"type": c.EDITIONS[card.edition]} if card.edition else None,
        "seal": c.SEALS[card.seal].split("_")[0].title() or None,
        "debuff": bool(is_held and card.is_debuffed),
        "facing": "front" if is_held and not card.is_down else "back",
        "ability": {
            "perma_bonus": card.chips,
            "played_this_ante": bool(card.was_played) or None,
            "forced_selection": bool(is_held and card.is_forced) or None,
        },
    }


def _item(run, tables, item):
    prices = {"cost": items.price(run, tables, item), "sell_cost": items.sell_value(run, tables, item)}
    if DEFINITIONS[item.key].kind == c.CARD:
        return _card(item.card) | prices
    key = game_key(item.key)
    ability = {
        "eternal": bool(item.is_eternal) or None,
        "rental": bool(item.is_rental) or None,
        "perishable": bool(item.is_perishable) or None,
        "perish_tally": item.rounds_left if item.is_perishable else None,
        "yorick_discards": item.countdown or None,
        "to_do_poker_hand": HAND_NAMES[int(item.counter)] if key == "j_todo_list" else None,
        "hands_played_at_create": run.hands_played - int(item.counter) % 6 if key == "j_loyalty_card" else 0,
    }
    if key in COUNTER_PATHS:
        outer, _, name = COUNTER_PATHS[key].rpartition(".")
        (ability.setdefault(outer, {}) if outer else ability)[name] = item.counter
    return prices | {
        "save_fields": {"center": key},
        "sort_id": 3 * item.card.serial + 100,
        "edition": {"type": c.EDITIONS[item.card.edition]} if item.card.edition else None,
        "debuff": bool(item.is_debuffed),
        "ability": ability,
    }


def _areas(run, tables):
    def area(cards, limit=None):
        return {"cards": cards, "config": {"card_limit": limit}}

    def listed(array, count, limit=None):
        return area([_item(run, tables, item) for item in first(array, count)], limit)

    pile = first(run.pile, run.pile_size)
    used = set(range(run.deck_size)) - set(pile) - set(first(run.hand, run.held))
    areas = {
        "deck": area([_card(run.deck[number]) for number in pile], run.deck_size),
        "hand": area([_card(card, is_held=True) for card in hand_of(run)], run.hand_size),
        "discard": area([_card(run.deck[number]) for number in sorted(used)]),
        "jokers": listed(run.jokers, run.joker_count, run.joker_slots),
        "consumeables": listed(run.consumables, run.consumable_count, items.consumable_slots(run)),
    }
    if run.phase == c.SHOP or (run.phase == c.PACK and run.phase_after_pack == c.SHOP):
        areas["shop_jokers"] = listed(run.offers, run.offer_count)
        areas["shop_vouchers"] = listed(run.vouchers, run.voucher_count)
        areas["shop_booster"] = listed(run.packs, run.pack_count)
    return areas


def _streams(run):
    """Return the states of the streams by the game's names, which are spelt from the keys of the run's hash table."""
    named = {"seed": seed_of(run), "hashed_seed": 0.5}
    for place in range(MAX_STREAMS):
        if key := int(run.streams.keys[place]):
            attempt, ante, source, name = (key - 1) >> 19, (key - 1) >> 12 & 127, (key - 1) >> 7 & 31, (key - 1) & 127
            text = streams.NAMES[name].replace("@", str(ante - 8)).replace("#", streams.SOURCES[source])
            named[text + (f"_resample{attempt + 1}" if attempt else "")] = run.streams.states[place]
    return named


def _blind_states(run):
    passed = 3 if run.phase == c.CASH_OUT and run.stage == c.SMALL else run.stage
    present = {c.PLAY: "Current", c.BLIND_SELECT: "Select"}.get(run.phase, "Upcoming")
    return list(itertools.islice(itertools.chain(["Defeated"] * passed, [present, "Upcoming", "Upcoming"]), 3))


def _hands(run):
    return {
        name: {"level": run.levels[hand], "played": run.plays[hand], "played_this_round": run.round_plays[hand]}
        for hand, name in enumerate(HAND_NAMES)
    }


def _game(run):
    orbitals = {name: HAND_NAMES[run.orbitals[run.ante % ANTES_KEPT, stage]] for stage, name in enumerate(STAGES)}
    return {
        "pseudorandom": _streams(run),
        "stake": run.stake,
        "dollars": run.money,
        "won": bool(run.has_won),
        "chips": run.score,
        "round": run.blinds_passed,
        "hands": _hands(run),
        "hands_played": run.hands_played,
        "unused_discards": run.unused_discards,
        "skips": run.skips,
        "last_hand_played": HAND_NAMES[run.last_hand],
        "last_tarot_planet": game_key(run.last_used) or None,
        "consumeable_usage_total": {"tarot": run.tarots_used},
        "consumeable_usage": {f"c_{each.key}": {} for each in PLANETS if run.planets_used >> each.amount & 1},
        "ecto_minus": run.ectoplasms + 1,
        "starting_deck_size": run.first_deck_size,
        "first_shop_buffoon": bool(run.has_seen_packs) or None,
        "pool_flags": {"gros_michel_extinct": bool(run.has_seen_extinction) or None},
        "used_vouchers": {game_key(key): True for key in first(run.redeemed, run.redeemed_count)},
        "bosses_used": {each.game_key: run.marks[key] for key, each in enumerate(DEFINITIONS) if each.kind == c.BLIND},
        "orbital_choices": {run.ante: orbitals} if has_orbitals(run) else {},
        "round_resets": {
            "ante": run.ante,
            "hands": run.perks[c.HANDS],
            "discards": run.perks[c.DISCARDS],
            "temp_handsize": run.extra_hand_size + (run.curse == c.MANACLE) or None,
            "temp_reroll_cost": 0 if run.has_d6 else None,
            "boss_rerolled": bool(run.is_boss_rerolled),
            "blind_states": dict(zip(STAGES, _blind_states(run), strict=True)),
            "blind_choices": {"Small": "bl_small", "Big": "bl_big", "Boss": game_key(run.boss)},
            "blind_tags": {"Small": game_key(run.skip_tags[0]), "Big": game_key(run.skip_tags[1])},
        },
        "current_round": {
            "hands_left": run.hands,
            "discards_left": run.discards,
            "hands_played": run.hands_used,
            "discards_used": run.discards_used,
            "reroll_cost": run.reroll_cost,
            "reroll_cost_increase": run.paid_rerolls,
            "free_rerolls": run.free_rerolls,
            "voucher": game_key(run.voucher) or None,
            "most_played_poker_hand": HAND_NAMES[run.ox_hand],
            "idol_card": {"rank": RANKS[run.idol_rank], "suit": c.SUIT_NAMES[run.idol_suit]},
            "mail_card": {"rank": RANKS[run.mail_rank]},
            "ancient_card": {"suit": c.SUIT_NAMES[run.ancient_suit]},
            "castle_card": {"suit": c.SUIT_NAMES[run.castle_suit]},
        },
    }


def save_of(session):
    """Return the tables of a save of a session's run."""
    run = session.run
    blind = {"config_blind": "", "chips": 0, "disabled": False}
    if run.phase == c.PLAY:
        blind = {
            "config_blind": game_key(run.blind),
            "chips": run.goal,
            "disabled": bool(run.is_boss_off),
            "only_hand": run.curse == c.MOUTH and run.hands_used > 0 and HAND_NAMES[run.only_hand],
            "hands_sub": run.taken_hands,
            "discards_sub": run.taken_discards,
        }
    elif run.phase == c.CASH_OUT:
        blind = {"config_blind": game_key(run.blind), "chips": run.goal, "disabled": True}
    return {
        "VERSION": "1.0.1o-FULL",
        "STATE": SAVE_STATES[run.phase],
        "BACK": {"key": f"b_{list(catalog.DECKS)[run.deck_number]}"},
        "BLIND": blind,
        "GAME": _game(run),
        "tags": [{"key": game_key(key)} for key in first(run.tags, run.tag_count)],
        "cardAreas": _areas(run, session.tables),
    }


def _bot_card(stored, uses_keys):
    names = stored["save_fields"]
    ability = stored["ability"]
    edition = stored["edition"] and stored["edition"]["type"]
    enhancement = names["center"].startswith("m_") and names["center"]
    modifier = {
        "seal": stored.get("seal") if uses_keys else (stored.get("seal") or "").upper(),
        "edition": edition and (f"e_{edition}" if uses_keys else edition.upper()),
        "enhancement": enhancement and (enhancement if uses_keys else enhancement[2:].upper()),
        "eternal": ability.get("eternal"),
        "rental": ability.get("rental"),
        "perishable": ability.get("perish_tally"),
    }
    flags = {"debuff": stored["debuff"], "hidden": stored.get("facing") == "back"}
    kinds = [each.kind for each in DEFINITIONS if names["center"] in (each.game_key, each.game_key + "_1")]
    return {
        "id": stored["sort_id"],
        "key": names.get("card", names["center"]),
        "set": SETS[kinds[0]] if kinds else "ENHANCED" if enhancement else "DEFAULT",
        "cost": {"buy": stored.get("cost", 1), "sell": stored.get("sell_cost", 1)},
        "modifier": {name: value for name, value in modifier.items() if value} or [],
        "state": {name: True for name, is_set in flags.items() if is_set} or [],
    }


def _bot_blinds(run, tables, uses_keys):
    blinds = {}
    for stage, status in enumerate(_blind_states(run)):
        key = blind_of(run, tables, stage)
        goal = run.goal if status == "Current" else goal_of(run, tables, key)
        blind = {
            "type": c.STAGES[stage].upper(),
            "status": status.upper(),
            "name": DEFINITIONS[key].name,
            "score": goal,
        }
        tag = DEFINITIONS[run.skip_tags[stage] if stage < c.BOSS else 0]
        if uses_keys:
            blind |= {"key": game_key(key), "tag": {"key": tag.game_key, "name": tag.name} if tag.name else []}
        else:
            blind["tag_name"] = tag.name
        blinds[c.STAGES[stage]] = blind
    return blinds


def state_of(session, uses_keys=False):
    """Return BalatroBot's state of a session's run. `uses_keys` spells it as the revisions after 1.5.2 do."""
    run = session.run
    tables = session.tables
    deck = list(catalog.DECKS)[run.deck_number]
    stake = list(catalog.STAKES)[run.stake - 1]
    stored = _areas(run, tables)
    if run.phase == c.PACK:
        cards = [_item(run, tables, item) for item in first(run.pack_items, run.pack_item_count)]
        stored["pack"] = {"cards": cards, "config": {"card_limit": tables.entries[run.pack].size}}
    names = {"deck": "cards", "consumeables": "consumables", "shop_jokers": "shop"}
    names |= {"shop_vouchers": "vouchers", "shop_booster": "packs"}
    areas = {
        names.get(name, name): {
            "count": len(area["cards"]),
            "limit": 2 if area["config"]["card_limit"] is None else area["config"]["card_limit"],
            "cards": [_bot_card(card, uses_keys) for card in area["cards"]],
        }
        for name, area in stored.items()
        if name != "discard"
    }
    return areas | {
        "state": BOT_STATES[run.phase],
        "seed": seed_of(run),
        "deck": f"b_{deck}" if uses_keys else deck.upper(),
        "stake": f"stake_{stake}" if uses_keys else stake.upper(),
        "ante_num": run.ante,
        "round_num": run.blinds_passed,
        "money": run.money,
        "won": bool(run.has_won),
        "round": {
            "hands_left": run.hands,
            "hands_played": run.hands_used,
            "discards_left": run.discards,
            "discards_used": run.discards_used,
            "reroll_cost": run.reroll_cost,
            "chips": run.score,
        },
        "blinds": _bot_blinds(run, tables, uses_keys),
        "hands": _hands(run),
        "used_vouchers": {game_key(key): "" for key in first(run.redeemed, run.redeemed_count)} or [],
    }
