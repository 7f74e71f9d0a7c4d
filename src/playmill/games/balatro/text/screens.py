"""What the terminal shows of a run, as lists of lines. Items are numbered from 1."""

from collections import Counter
from collections.abc import Callable

from playmill.games.balatro import catalog
from playmill.games.balatro import constants as c
from playmill.games.balatro.definitions import DEFINITIONS
from playmill.games.balatro.rules import items
from playmill.games.balatro.rules.poker import is_visible
from playmill.games.balatro.rules.rounds import blind_of, goal_of
from playmill.games.balatro.rules.score import base_score
from playmill.games.balatro.state import Card, Item, Run
from playmill.games.balatro.tables import RunTables
from playmill.games.balatro.text.descriptions import blind_text, name_of, tag_text, text_of
from playmill.games.balatro.text.notation import card_words, first, format_score, hand_of, sticker_words
from playmill.games.balatro.text.parser import HAND_NAMES
from playmill.kit.text import format_columns, plural


def _listing(
    run: Run,
    tables: RunTables,
    title: str,
    listed_items: list[Item],
    price_of: Callable[[Run, RunTables, Item], int] | None,
) -> list[str]:
    """Return a titled table of items, with their prices or sell values, or no lines if there are no items."""
    rows = []
    for number, item in enumerate(listed_items, start=1):
        name = name_of(item)
        if DEFINITIONS[item.key].kind != c.CARD and sticker_words(item):
            name += f" ({', '.join(sticker_words(item))})"
        dollars = f"${price_of(run, tables, item)}" if price_of else ""
        rows.append([str(number), name, dollars, text_of(run, tables, item)])
    return [title, *format_columns(rows)] if rows else []


def _seen(card: Card) -> str:
    """Return a held card as the player sees it."""
    if not card.is_down:
        return card_words(card)
    return "?? forced" if card.is_forced else "??"


def _blinds(run: Run, tables: RunTables) -> list[str]:
    """Return a table of the ante's remaining blinds."""
    rows = []
    for stage in range(run.stage, c.BOSS + 1):
        blind = blind_of(run, tables, stage)
        about = blind_text(run, tables, blind)
        if stage != c.BOSS:
            about = f"Skip for the {DEFINITIONS[run.skip_tags[stage]].name}: {tag_text(run, tables, stage)}"
        rows.append(
            [
                ">" if stage == run.stage else "",
                DEFINITIONS[blind].name,
                format_score(goal_of(run, tables, blind)),
                about,
            ]
        )
    return format_columns(rows)


def setup_words(run: Run) -> str:
    """Return the run's deck and stake, as in "Red Deck, White Stake"."""
    return f"{list(catalog.DECKS)[run.deck_number].title()} Deck, {list(catalog.STAKES)[run.stake - 1].title()} Stake"


def screen(run: Run, tables: RunTables) -> list[str]:
    """Return the main screen: the money, jokers and consumables, what the phase offers, and the hand."""
    tags = [DEFINITIONS[key].name for key in first(run.tags, run.tag_count)]
    lines = [", ".join([f"Ante {run.ante}", f"${run.money}", *tags])]
    title = f"Jokers, {run.joker_count} of {run.joker_slots}"
    if run.curse == c.ACORN:
        lines.append(f"{title}, face down")
    else:
        lines += _listing(run, tables, title, first(run.jokers, run.joker_count), items.sell_value)
    title = f"Consumables, {run.consumable_count} of {items.consumable_slots(run)}"
    lines += _listing(run, tables, title, first(run.consumables, run.consumable_count), items.sell_value)
    if run.phase == c.BLIND_SELECT:
        lines += _blinds(run, tables)
    elif run.phase == c.PLAY:
        about = "It is switched off." if run.is_boss_off else blind_text(run, tables, run.blind)
        lines.append(
            f"{DEFINITIONS[run.blind].name}: {format_score(run.score)} of {format_score(run.goal)}. {about}".strip()
        )
        lines.append(
            f"{plural(run.hands, 'hand')}, {plural(run.discards, 'discard')}, {plural(run.pile_size, 'card')} to draw"
        )
    elif run.phase == c.CASH_OUT:
        lines.append(f"Passed with {format_score(run.score)}. It pays ${run.payout}.")
    elif run.phase == c.SHOP:
        lines += _listing(run, tables, "Cards", first(run.offers, run.offer_count), items.price)
        lines += _listing(run, tables, "Vouchers", first(run.vouchers, run.voucher_count), items.price)
        lines += _listing(run, tables, "Packs", first(run.packs, run.pack_count), items.price)
        lines.append(f"A reroll costs ${run.reroll_cost}.")
    elif run.phase == c.PACK:
        title = f"{DEFINITIONS[run.pack].name}: take {run.picks}"
        lines += _listing(run, tables, title, first(run.pack_items, run.pack_item_count), None)
    if run.held:
        lines.append("  " + "  ".join(f"{at}:{_seen(card)}" for at, card in enumerate(hand_of(run), start=1)))
    return lines


def overview(run: Run, tables: RunTables) -> list[str]:
    """Return the screen of `info`: hand levels, vouchers and blinds."""
    rows = [
        [
            name,
            f"level {run.levels[hand]}",
            "{} × {}".format(*base_score(tables, hand, run.levels[hand])),
            plural(run.plays[hand], "play"),
        ]
        for hand, name in enumerate(HAND_NAMES)
        if is_visible(run, hand)
    ]
    vouchers = ", ".join(DEFINITIONS[key].name for key in first(run.redeemed, run.redeemed_count))
    return [*format_columns(rows), f"Vouchers: {vouchers or 'none'}", *_blinds(run, tables)]


def unseen(run: Run) -> list[str]:
    """Return the screen of `deck`, a line for each suit: in a round the unseen cards, and otherwise all."""
    cards = first(run.deck, run.deck_size)
    if run.phase == c.PLAY:
        cards = [run.deck[number] for number in first(run.pile, run.pile_size)]
        cards += [card for card in hand_of(run) if card.is_down]
    lines = []
    for suit in range(4):
        ordered = sorted((-card.rank, card_words(card, in_hand=False)) for card in cards if card.suit == suit)
        counts = Counter(words for _, words in ordered)
        lines.append("  " + ", ".join(f"{words} ×{count}" if count > 1 else words for words, count in counts.items()))
    return lines
