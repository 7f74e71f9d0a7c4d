"""A run's state in the notation of a trace."""

import math
from typing import Any

from playmill.games.balatro import constants as c
from playmill.games.balatro.definitions import DEFINITIONS
from playmill.games.balatro.jokers import JOKERS
from playmill.games.balatro.rules import items
from playmill.games.balatro.state import Card, Item, Run
from playmill.games.balatro.tables import RunTables
from playmill.games.balatro.text.parser import HAND_NAMES

_HAS_COUNTER = {joker.key for joker in JOKERS if joker.counter is not None}


def first(array: Any, count: int) -> list[Any]:
    """Return the part of one of a run's lists that is in use."""
    return [array[place] for place in range(count)]


def hand_of(run: Run) -> list[Card]:
    return [run.deck[number] for number in first(run.hand, run.held)]


def as_json(score: float) -> int | float | str:
    """Return a score as JSON can hold it: an integer where that is exact, and the text inf for infinity."""
    if math.isinf(score):
        return "inf"
    return int(score) if score < 2**53 and score % 1 == 0 else score


def format_score(number: float) -> str:
    """Format a score with commas and up to two decimals, or in scientific notation if it is huge."""
    return f"{number:,.2f}".rstrip("0").rstrip(".") if number < 1e12 else f"{number:.3e}"


def face_words(rank: int, suit: int) -> str:
    return c.RANKS[rank] + c.SUITS[suit]


def card_words(card: Card, in_hand: bool = True) -> str:
    """Return a card as text such as "KH glass foil". Its debuff and the like count only if it is `in_hand`."""
    words = [
        face_words(card.rank, card.suit),
        c.ENHANCEMENTS[card.enhancement],
        c.EDITIONS[card.edition],
        c.SEALS[card.seal],
        f"+{card.chips}" if card.chips else "",
    ]
    if in_hand:
        flags = {"debuff": card.is_debuffed, "down": card.is_down, "forced": card.is_forced}
        words += [word for word, is_set in flags.items() if is_set]
    return " ".join(word for word in words if word)


def counter_words(item: Item) -> str:
    """Return a joker's counter as text, which for To Do List is a hand type."""
    return HAND_NAMES[int(item.counter)] if DEFINITIONS[item.key].fields.get("names_hand") else f"{item.counter:.10g}"


def sticker_words(item: Item) -> list[str]:
    """Return the words for an item's edition, stickers and debuff."""
    flags = {
        c.EDITIONS[item.card.edition]: item.card.edition != 0,
        "eternal": item.is_eternal,
        f"perish={item.rounds_left}": item.is_perishable,
        "rental": item.is_rental,
        "debuff": item.is_debuffed,
    }
    return [word for word, is_set in flags.items() if is_set]


def item_words(item: Item, sell: int | None = None) -> str:
    """Return an item as text such as "j_runner foil v=30 sell=2". Pass `sell` for an owned one."""
    definition = DEFINITIONS[item.key]
    if definition.kind == c.CARD:
        return card_words(item.card)
    is_owned = sell is not None
    words = [definition.game_key, *sticker_words(item)]
    if definition.game_key in _HAS_COUNTER and (is_owned or definition.fields["names_hand"]):
        words.append(f"v={counter_words(item).replace(' ', '_')}")
    if is_owned and item.countdown:
        words.append(f"left={item.countdown}")
    if is_owned:
        words.append(f"sell={sell}")
    return " ".join(words)


def describe(run: Run, tables: RunTables) -> dict[str, Any]:
    """Return a run's state as a trace holds it. The fields depend on the phase."""

    def owned(array: Any, count: int) -> list[str]:
        return [item_words(item, items.sell_value(run, tables, item)) for item in first(array, count)]

    def priced(array: Any, count: int) -> list[list[Any]]:
        return [[item_words(item), items.price(run, tables, item)] for item in first(array, count)]

    def game_keys(keys: Any, count: int) -> list[str]:
        return [DEFINITIONS[key].game_key for key in first(keys, count)]

    state: dict[str, Any] = {
        "phase": c.PHASES[run.phase],
        "ante": run.ante,
        "money": run.money,
        "won": run.has_won,
        "jokers": owned(run.jokers, run.joker_count),
    }
    if run.phase == c.GAME_OVER:
        return state | {"score": as_json(run.score)}
    idol = face_words(run.idol_rank, run.idol_suit)
    state |= {
        "consumables": owned(run.consumables, run.consumable_count),
        "joker_slots": run.joker_slots,
        "consumable_slots": items.consumable_slots(run),
        "tags": game_keys(run.tags, run.tag_count),
        "vouchers": game_keys(run.redeemed, run.redeemed_count),
        "levels": first(run.levels, c.HAND_TYPES),
        "deck_size": run.deck_size,
        "targets": f"{idol} {c.RANKS[run.mail_rank]} {c.SUITS[run.ancient_suit]} {c.SUITS[run.castle_suit]}",
    }
    hand = [card_words(card) for card in hand_of(run)]
    if run.phase == c.BLIND_SELECT:
        return state | {
            "next_blind": c.STAGES[run.stage],
            "boss": DEFINITIONS[run.boss].game_key,
            "skip_tags": game_keys(run.skip_tags, 2),
        }
    if run.phase == c.PLAY:
        return state | {
            "blind": DEFINITIONS[run.blind].game_key,
            "goal": as_json(run.goal),
            "score": as_json(run.score),
            "hands": run.hands,
            "discards": run.discards,
            "hand_size": run.hand_size,
            "draw_pile": run.pile_size,
            "hand": hand,
        }
    if run.phase == c.CASH_OUT:
        return state | {"score": as_json(run.score), "payout": run.payout}
    if run.phase == c.SHOP:
        return state | {
            "reroll_cost": run.reroll_cost,
            "shop": priced(run.offers, run.offer_count),
            "shop_vouchers": priced(run.vouchers, run.voucher_count),
            "shop_packs": priced(run.packs, run.pack_count),
        }
    return state | {
        "pack": DEFINITIONS[run.pack].game_key,
        "picks": run.picks,
        "pack_items": [item_words(item) for item in first(run.pack_items, run.pack_item_count)],
        "hand": hand,
    }
