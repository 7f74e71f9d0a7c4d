"""A state in the words of a trace."""

import math
from typing import Any

from playmill.games.balatro import terms as t
from playmill.games.balatro.book import THINGS
from playmill.games.balatro.jokers import JOKERS
from playmill.games.balatro.rules import items
from playmill.games.balatro.state import Book, Card, Item, Run
from playmill.games.balatro.text.names import HAND_NAMES

_COUNTING = {joker.key for joker in JOKERS if joker.counter is not None}


def first(things: Any, count: int) -> list[Any]:
    return [things[place] for place in range(count)]


def hand_of(run: Run) -> list[Card]:
    return [run.deck[number] for number in first(run.hand, run.held)]


def as_json(score: float) -> int | float | str:
    """JSON has no infinity."""
    return "inf" if math.isinf(score) else int(score) if score < 2**53 and score % 1 == 0 else score


def figure(number: float) -> str:
    return f"{number:,.2f}".rstrip("0").rstrip(".") if number < 1e12 else f"{number:.3e}"


def card_words(card: Card, in_hand: bool = True) -> str:
    words = [t.RANKS[card.rank] + t.SUITS[card.suit], t.ENHANCEMENTS[card.enhancement], t.EDITIONS[card.edition]]
    words += [t.SEALS[card.seal], f"+{card.chips}" if card.chips else ""]
    words += ["debuff" * card.is_debuffed, "down" * card.is_down, "forced" * card.is_forced] * in_hand
    return " ".join(filter(None, words))


def counter_words(item: Item) -> str:
    return HAND_NAMES[int(item.counter)] if THINGS[item.key].fields.get("names_hand") else f"{item.counter:.10g}"


def sticker_words(item: Item) -> list[str]:
    words = [
        t.EDITIONS[item.card.edition],
        "eternal" * item.is_eternal,
        f"perish={item.rounds_left}" * item.is_perishable,
    ]
    return list(filter(None, [*words, "rental" * item.is_rental, "debuff" * item.is_debuffed]))


def item_words(item: Item, sell: int | None = None) -> str:
    """An owned one has a `sell` value."""
    thing = THINGS[item.key]
    if thing.kind == t.CARD:
        return card_words(item.card)
    words = [thing.word, *sticker_words(item)]
    if thing.word in _COUNTING and (sell is not None or thing.fields["names_hand"]):
        words.append(f"v={counter_words(item).replace(' ', '_')}")
    if sell is not None:
        words += [f"left={item.countdown}"] * (item.countdown > 0) + [f"sell={sell}"]
    return " ".join(words)


def describe(run: Run, book: Book) -> dict[str, Any]:
    def owned(things: Any, count: int) -> list[str]:
        return [item_words(item, items.sell_value(run, book, item)) for item in first(things, count)]

    def priced(things: Any, count: int) -> list[list[Any]]:
        return [[item_words(item), items.price(run, book, item)] for item in first(things, count)]

    def words(keys: Any, count: int) -> list[str]:
        return [THINGS[key].word for key in first(keys, count)]

    phase = run.phase
    told: dict[str, Any] = {"phase": t.PHASES[phase], "ante": run.ante, "money": run.money, "won": run.has_won}
    told["jokers"] = owned(run.jokers, run.joker_count)
    if phase == t.GAME_OVER:
        return told | {"score": as_json(run.score)}
    idol, suits = t.RANKS[run.idol_rank] + t.SUITS[run.idol_suit], (t.SUITS[run.ancient_suit], t.SUITS[run.castle_suit])
    told |= {
        "consumables": owned(run.consumables, run.consumable_count),
        "joker_slots": run.joker_slots,
        "consumable_slots": items.consumable_slots(run),
        "tags": words(run.tags, run.tag_count),
        "vouchers": words(run.redeemed, run.redeemed_count),
        "levels": first(run.levels, t.HAND_TYPES),
        "deck_size": run.deck_size,
        "targets": " ".join([idol, t.RANKS[run.mail_rank], *suits]),
    }
    if phase == t.BLIND_SELECT:
        told |= {"next_blind": t.STAGES[run.stage], "boss": THINGS[run.boss].word, "skip_tags": words(run.skip_tags, 2)}
    elif phase == t.PLAY:
        told |= {"blind": THINGS[run.blind].word, "goal": as_json(run.goal), "score": as_json(run.score)}
        told |= {"hands": run.hands, "discards": run.discards, "hand_size": run.hand_size, "draw_pile": run.pile_size}
    elif phase == t.CASH_OUT:
        told |= {"score": as_json(run.score), "payout": run.payout}
    elif phase == t.SHOP:
        told |= {"reroll_cost": run.reroll_cost, "shop": priced(run.offers, run.offer_count)}
        told |= {
            "shop_vouchers": priced(run.vouchers, run.voucher_count),
            "shop_packs": priced(run.packs, run.pack_count),
        }
    else:
        told |= {"pack": THINGS[run.pack].word, "picks": run.picks}
        told["pack_items"] = list(map(item_words, first(run.pack_items, run.pack_item_count)))
    return told | ({"hand": list(map(card_words, hand_of(run)))} if phase in (t.PLAY, t.PACK) else {})
