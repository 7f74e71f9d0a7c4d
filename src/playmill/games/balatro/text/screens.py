"""What the terminal shows of a run. Lists count from 1."""

from collections import Counter
from typing import Any

from playmill.games.balatro import terms as t
from playmill.games.balatro.book import THINGS
from playmill.games.balatro.rules import items
from playmill.games.balatro.rules.poker import is_visible
from playmill.games.balatro.rules.rounds import blind_of, goal_of
from playmill.games.balatro.rules.scoring import base_of
from playmill.games.balatro.state import Book, Card, Item, Run
from playmill.games.balatro.text.names import HAND_NAMES
from playmill.games.balatro.text.notation import card_words, figure, first, hand_of, sticker_words
from playmill.games.balatro.text.wording import blind_text, name_of, tag_text, text_of
from playmill.kit.text import format_columns, plural


def _listing(run: Run, book: Book, title: str, things: list[Item], money: Any) -> list[str]:
    rows = []
    for number, item in enumerate(things, start=1):
        stickers = "" if THINGS[item.key].kind == t.CARD else ", ".join(sticker_words(item))
        name = name_of(item) + f" ({stickers})" * bool(stickers)
        rows.append([str(number), name, f"${money(run, book, item)}" if money else "", text_of(run, book, item)])
    return [title, *format_columns(rows)] if rows else []


def _seen(card: Card) -> str:
    return "??" + " forced" * card.is_forced if card.is_down else card_words(card)


def _blinds(run: Run, book: Book) -> list[str]:
    rows = []
    for stage in range(run.stage, t.BOSS + 1):
        blind = blind_of(run, book, stage)
        about = blind_text(run, book, blind)
        if stage != t.BOSS:
            about = f"Skip for the {THINGS[run.skip_tags[stage]].name}: {tag_text(run, book, stage)}"
        rows.append([">" * (stage == run.stage), THINGS[blind].name, figure(goal_of(run, book, blind)), about])
    return format_columns(rows)


def screen(run: Run, book: Book) -> list[str]:
    tags = [THINGS[key].name for key in first(run.tags, run.tag_count)]
    lines = [", ".join([f"Ante {run.ante}", f"${run.money}", *tags])]
    title = f"Jokers, {run.joker_count} of {run.joker_slots}"
    if run.curse == t.ACORN:
        lines.append(f"{title}, face down")
    else:
        lines += _listing(run, book, title, first(run.jokers, run.joker_count), items.sell_value)
    title = f"Consumables, {run.consumable_count} of {items.consumable_slots(run)}"
    lines += _listing(run, book, title, first(run.consumables, run.consumable_count), items.sell_value)
    if run.phase == t.BLIND_SELECT:
        lines += _blinds(run, book)
    elif run.phase == t.PLAY:
        about = "It is switched off." if run.is_boss_off else blind_text(run, book, run.blind)
        lines.append(f"{THINGS[run.blind].name}: {figure(run.score)} of {figure(run.goal)}. {about}".strip())
        lines.append(f"{plural(run.hands, 'hand')}, {plural(run.discards, 'discard')}, {run.pile_size} cards to draw")
    elif run.phase == t.CASH_OUT:
        lines.append(f"Passed with {figure(run.score)}. It pays ${run.payout}.")
    elif run.phase == t.SHOP:
        lines += _listing(run, book, "Cards", first(run.offers, run.offer_count), items.price)
        lines += _listing(run, book, "Vouchers", first(run.vouchers, run.voucher_count), items.price)
        lines += _listing(run, book, "Packs", first(run.packs, run.pack_count), items.price)
        lines.append(f"A reroll costs ${run.reroll_cost}.")
    elif run.phase == t.PACK:
        title = f"{THINGS[run.pack].name}: take {run.picks}"
        lines += _listing(run, book, title, first(run.pack_items, run.pack_item_count), None)
    if run.held:
        lines.append("  " + "  ".join(f"{at}:{_seen(card)}" for at, card in enumerate(hand_of(run), start=1)))
    return lines


def overview(run: Run, book: Book) -> list[str]:
    rows = [
        [
            name,
            f"level {run.levels[hand]}",
            "{} × {}".format(*base_of(book, hand, run.levels[hand])),
            plural(run.plays[hand], "play"),
        ]
        for hand, name in enumerate(HAND_NAMES)
        if is_visible(run, hand)
    ]
    vouchers = ", ".join(THINGS[key].name for key in first(run.redeemed, run.redeemed_count))
    return [*format_columns(rows), f"Vouchers: {vouchers or 'none'}", *_blinds(run, book)]


def unseen(run: Run) -> list[str]:
    """In a round, the cards that it has not shown. Otherwise the deck."""
    cards = first(run.deck, run.deck_size)
    if run.phase == t.PLAY:
        cards = [cards[number] for number in first(run.pile, run.pile_size)] + [c for c in hand_of(run) if c.is_down]
    lines = []
    for suit in range(4):
        ordered = sorted((-card.rank, card_words(card, in_hand=False)) for card in cards if card.suit == suit)
        counts = Counter(words for _, words in ordered)
        lines.append("  " + ", ".join(words + f" ×{count}" * (count > 1) for words, count in counts.items()))
    return lines
