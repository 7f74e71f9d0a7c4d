"""A run as a picture. It shows nothing that a player could not see."""

import math
import textwrap
import zlib
from collections.abc import Callable, Sequence
from typing import Any

from playmill import kit
from playmill.games.balatro import terms as t
from playmill.games.balatro.book import THINGS
from playmill.games.balatro.episode import progress
from playmill.games.balatro.rules import items
from playmill.games.balatro.rules.rounds import blind_of, goal_of
from playmill.games.balatro.state import Book, Card, Item, Run
from playmill.games.balatro.text.names import HAND_NAMES
from playmill.games.balatro.text.notation import figure, first, hand_of, sticker_words
from playmill.games.balatro.text.wording import blind_text, tag_text, text_of
from playmill.kit import proxy
from playmill.kit.typing import Color, Point

SIZE = (960, 600)

_FELT, _PANEL, _PAPER, _INK, _DIM = (22, 52, 58), (14, 32, 38), (244, 240, 228), (30, 32, 44), (140, 165, 168)
_GOLD, _RED, _BLUE = (240, 190, 70), (214, 64, 72), (70, 140, 220)
_SUITS = (_INK, _RED, (30, 120, 90), (222, 120, 30))
_PAPERS = (
    _PAPER, (190, 215, 245), (245, 195, 195), (225, 205, 245), (205, 240, 240),
    (185, 192, 200), (140, 138, 134), (240, 212, 120), (200, 232, 175),
)  # fmt: skip
_EDITIONS = (_INK, (120, 190, 255), (255, 130, 170), (190, 130, 255), (0, 0, 0))
_SEALS = (_PAPER, _RED, _BLUE, _GOLD, (150, 80, 200))
_KINDS = {t.COMMON: _BLUE, t.UNCOMMON: (60, 160, 110), t.RARE: _RED, t.LEGENDARY: (160, 100, 200)}
_KINDS |= {t.TAROT: (130, 95, 170), t.PLANET: (50, 130, 160), t.SPECTRAL: (70, 90, 170), t.VOUCHER: (190, 110, 50)}
_LEFT, _ROOM = 236, 708  # of the table, beside the panel
_CARD, _TILE = (72, 100), (112, 150)


def _spread(count: int, width: float, left: float = _LEFT, room: float = _ROOM) -> list[float]:
    """Left edges. They overlap if they must."""
    step = min(width + 8, (room - width) / max(count - 1, 1))
    return [left + place * step for place in range(count)]


def _words(canvas: kit.Canvas, text: str, place: Point, width: float, size: float, color: Color, lines: int) -> None:
    for row, line in enumerate(textwrap.wrap(text, int(width / size * 1.9), max_lines=lines, placeholder=" …")):
        canvas.text(line, (place[0], place[1] + row * size * 1.1), size, color, "centre", width)


def _pip(canvas: kit.Canvas, suit: int, x: float, y: float, r: float) -> None:
    color, up = _SUITS[suit], -1 if suit == t.SPADES else 1
    if suit == t.DIAMONDS:
        canvas.polygon([(x, y - r), (x + 0.75 * r, y), (x, y + r), (x - 0.75 * r, y)], color)
    elif suit == t.CLUBS:
        for dx, dy in ((0, -0.55), (-0.5, 0.15), (0.5, 0.15)):
            canvas.circle((x + dx * r, y + dy * r), 0.47 * r, color)
    else:
        for dx in (-0.45, 0.45):
            canvas.circle((x + dx * r, y - 0.3 * r * up), 0.5 * r, color)
        canvas.polygon([(x - 0.86 * r, y), (x, y - 0.3 * r * up), (x + 0.86 * r, y), (x, y + r * up)], color)
    if suit in (t.SPADES, t.CLUBS):
        canvas.polygon([(x, y - 0.2 * r), (x + 0.3 * r, y + 1.1 * r), (x - 0.3 * r, y + 1.1 * r)], color)


def _back(canvas: kit.Canvas, x: float, y: float, size: Point) -> None:
    canvas.rect((x, y), size, (120, 44, 60), rounding=7)
    canvas.rect((x + 6, y + 6), (size[0] - 12, size[1] - 12), _PAPER, width=1.5, rounding=4)


def _card(canvas: kit.Canvas, card: Card, x: float, y: float, is_shown: bool = False) -> None:
    y -= 14 * card.is_forced
    if card.is_down and not is_shown:
        _back(canvas, x, y, _CARD)
        return
    canvas.rect((x, y), _CARD, _PAPERS[card.enhancement], rounding=7)
    canvas.rect((x, y), _CARD, _EDITIONS[card.edition], width=4 if card.edition else 1, rounding=7)
    if card.enhancement != t.STONE:
        canvas.text(t.RANKS[card.rank].replace("T", "10"), (x + 7, y + 17), 24, _SUITS[card.suit])
        _pip(canvas, card.suit, x + 36, y + 53, 17)
    label = f"{t.ENHANCEMENTS[card.enhancement]} {f'+{card.chips}' * (card.chips > 0)}".strip()
    canvas.text(label, (x + 36, y + 88), 13, _INK, "centre", 66)
    if card.seal:
        canvas.circle((x + 58, y + 15), 7, _SEALS[card.seal])
    if card.is_debuffed:
        canvas.line([(x + 8, y + 92), (x + 64, y + 8)], _RED, 3)


def _emblem(canvas: kit.Canvas, word: str, x: float, y: float) -> None:
    """A star of its own for each item, from its key."""
    bits = zlib.crc32(word.encode())
    points, inner, turn = 3 + bits % 6, 5 + (bits >> 4) % 8, (bits >> 8) % 7
    radii = [(17 if corner % 2 else inner, turn + math.pi * corner / points) for corner in range(2 * points)]
    color = (150 + (bits >> 12) % 106, 150 + (bits >> 18) % 106, 150 + (bits >> 24) % 106)
    canvas.polygon([(x + r * math.sin(angle), y + r * math.cos(angle)) for r, angle in radii], color)


def _tile(canvas: kit.Canvas, run: Run, book: Book, item: Item, x: float, y: float) -> None:
    thing, middle = THINGS[item.key], x + _TILE[0] / 2
    if thing.kind == t.CARD:
        _card(canvas, item.card, middle - _CARD[0] / 2, y + 25)
        return
    color = _DIM if item.is_debuffed else _KINDS.get(thing.kind, (170, 80, 130))
    canvas.rect((x, y), _TILE, kit.mix(color, _INK, 0.45), rounding=9)
    canvas.rect((x, y), _TILE, _EDITIONS[item.card.edition] if item.card.edition else color, width=3, rounding=9)
    canvas.text(thing.name, (middle, y + 15), min(14, 180 / len(thing.name)), _PAPER, "centre", _TILE[0] - 8)
    _emblem(canvas, thing.word, middle, y + 46)
    _words(canvas, text_of(run, book, item), (middle, y + 76), _TILE[0] - 8, 12, _PAPER, 5)
    canvas.text(" ".join(sticker_words(item)), (middle, y + 141), 11, _GOLD, "centre", _TILE[0] - 8)


def _panel(canvas: kit.Canvas, run: Run, book: Book) -> None:
    canvas.rect((0, 0), (220, SIZE[1]), _PANEL)
    in_round = run.phase in (t.PLAY, t.CASH_OUT, t.GAME_OVER)
    blind = run.blind if in_round else blind_of(run, book, run.stage)
    canvas.text(f"Ante {run.ante}", (16, 28), 26, _PAPER)
    canvas.text(f"${run.money:,}", (204, 28), 26, _GOLD, "right", 90)
    canvas.text(THINGS[blind].name, (110, 76), 22, _PAPER, "centre")
    _words(canvas, blind_text(run, book, blind), (110, 100), 196, 14, _DIM, 3)
    canvas.rect((16, 150), (188, 14), _FELT, rounding=7)
    if in_round and progress(run) > 0:
        canvas.rect((16, 150), (max(188 * progress(run), 14), 14), _GOLD, rounding=7)
    goal = run.goal if in_round else goal_of(run, book, blind)
    canvas.text(f"{figure(run.score if in_round else 0)} of {figure(goal)}", (110, 182), 18, _PAPER, "centre", 200)
    if in_round:
        canvas.text(f"hands {run.hands}", (16, 214), 18, _BLUE)
        canvas.text(f"discards {run.discards}", (204, 214), 18, _RED, "right")
    shown = [hand for hand in range(t.HAND_TYPES) if run.plays[hand] or run.levels[hand] > 1]
    for row, hand in enumerate(shown):
        canvas.text(HAND_NAMES[hand], (16, 256 + 20 * row), 14, _DIM)
        canvas.text(f"level {run.levels[hand]}, ×{run.plays[hand]}", (204, 256 + 20 * row), 14, _DIM, "right", 90)
    kept = first(run.tags, run.tag_count) + first(run.redeemed, run.redeemed_count)
    _words(canvas, ", ".join(THINGS[key].name for key in kept), (110, 512), 196, 13, _GOLD, 6)


def _blinds(canvas: kit.Canvas, run: Run, book: Book) -> None:
    for stage, x in enumerate(_spread(3, 228)):
        blind, color = blind_of(run, book, stage), _PAPER if stage >= run.stage else _DIM
        canvas.rect((x, 230), (228, 250), _PANEL, rounding=12)
        if stage == run.stage:
            canvas.rect((x, 230), (228, 250), _GOLD, width=3, rounding=12)
        canvas.text(THINGS[blind].name, (x + 114, 262), 22, color, "centre")
        _emblem(canvas, THINGS[blind].word, x + 114, 308)
        canvas.text(figure(goal_of(run, book, blind)), (x + 114, 356), 26, color, "centre", 210)
        about = blind_text(run, book, blind) if stage == t.BOSS else f"Skip: {tag_text(run, book, stage)}"
        _words(canvas, about, (x + 114, 398), 208, 16, _DIM, 4)


def _offers(canvas: kit.Canvas, run: Run, book: Book) -> None:
    rows = [first(run.pack_items, run.pack_item_count)]
    if run.phase == t.SHOP:
        rows = [
            first(run.offers, run.offer_count),
            first(run.vouchers, run.voucher_count) + first(run.packs, run.pack_count),
        ]
    title = (
        f"Shop: a reroll costs ${run.reroll_cost}"
        if run.phase == t.SHOP
        else f"{THINGS[run.pack].name}: take {run.picks}"
    )
    canvas.text(title, (_LEFT, 204), 20, _PAPER)
    for row, things in enumerate(rows):
        for item, x in zip(things, _spread(len(things), _TILE[0]), strict=True):
            _tile(canvas, run, book, item, x, 226 + 184 * row)
            if run.phase == t.SHOP:
                canvas.text(f"${items.price(run, book, item)}", (x + 56, 391 + 184 * row), 18, _GOLD, "centre")


def _last_cards(canvas: kit.Canvas, before: Run, run: Run, action: Any) -> None:
    switches = action.cards if "cards" in dir(action) else action.first
    cards = [card for card, is_on in zip(hand_of(before), switches, strict=False) if is_on]
    if run.hands_played > before.hands_played:
        canvas.text(f"{HAND_NAMES[run.last_hand]}: {figure(run.last_score)}", (_LEFT, 232), 26, _GOLD)
    elif run.discards_used > before.discards_used:
        canvas.text("Discarded", (_LEFT, 232), 22, _DIM)
    else:
        return
    for card, x in zip(cards, _spread(len(cards), _CARD[0]), strict=True):
        _card(canvas, card, x, 272, is_shown=run.hands_played > before.hands_played)


def drawing_of(paint: Callable[[kit.Canvas, Sequence[kit.Moment]], None]) -> kit.Drawing:
    return kit.Drawing(paint, *SIZE, steps_per_second=1.25, memory=2)


def draw(book: Book, canvas: kit.Canvas, moments: Sequence[kit.Moment]) -> None:
    run, book = proxy(moments[-1].state), proxy(book)
    canvas.rect((0, 0), SIZE, _FELT)
    _panel(canvas, run, book)
    owned = first(run.jokers, run.joker_count) + first(run.consumables, run.consumable_count)
    for place, (item, x) in enumerate(zip(owned, _spread(len(owned), _TILE[0]), strict=True)):
        if run.curse == t.ACORN and place < run.joker_count:
            _back(canvas, x, 16, _TILE)
        else:
            _tile(canvas, run, book, item, x, 16)
    if run.phase == t.BLIND_SELECT:
        _blinds(canvas, run, book)
    elif run.phase in (t.SHOP, t.PACK):
        _offers(canvas, run, book)
    elif len(moments) > 1:
        _last_cards(canvas, proxy(moments[-2].state), run, moments[-1].action)
    for card, x in zip(hand_of(run), _spread(run.held, _CARD[0]), strict=True):
        _card(canvas, card, x, 470)
    if run.phase == t.CASH_OUT:
        canvas.text(f"The blind pays ${run.payout}", (_LEFT, 500), 30, _GOLD)
