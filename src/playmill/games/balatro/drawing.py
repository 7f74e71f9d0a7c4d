"""The picture of a run. It shows nothing that a player could not see. Lengths are in pixels."""

import math
import textwrap
import zlib
from collections.abc import Callable, Sequence
from typing import Any

from playmill import kit
from playmill.games.balatro import constants as c
from playmill.games.balatro.definitions import DEFINITIONS
from playmill.games.balatro.episode import progress
from playmill.games.balatro.rules import items
from playmill.games.balatro.rules.rounds import blind_of, goal_of
from playmill.games.balatro.state import Card, Item, Run
from playmill.games.balatro.tables import RunTables
from playmill.games.balatro.text.descriptions import blind_text, tag_text, text_of
from playmill.games.balatro.text.notation import first, format_score, hand_of, sticker_words
from playmill.games.balatro.text.parser import HAND_NAMES
from playmill.kit.typing import Color, Point

SIZE = (960, 600)

_FELT = (22, 52, 58)
_PANEL = (14, 32, 38)
_PAPER = (244, 240, 228)
_INK = (30, 32, 44)
_DIM = (140, 165, 168)
_GOLD = (240, 190, 70)
_RED = (214, 64, 72)
_BLUE = (70, 140, 220)
_SUIT_COLORS = (_INK, _RED, (30, 120, 90), (222, 120, 30))
_ENHANCEMENT_COLORS = (
    _PAPER, (190, 215, 245), (245, 195, 195), (225, 205, 245), (205, 240, 240),
    (185, 192, 200), (140, 138, 134), (240, 212, 120), (200, 232, 175),
)  # fmt: skip
_EDITION_COLORS = (_INK, (120, 190, 255), (255, 130, 170), (190, 130, 255), (0, 0, 0))
_SEAL_COLORS = (_PAPER, _RED, _BLUE, _GOLD, (150, 80, 200))
_KIND_COLORS = {
    c.COMMON: _BLUE,
    c.UNCOMMON: (60, 160, 110),
    c.RARE: _RED,
    c.LEGENDARY: (160, 100, 200),
    c.TAROT: (130, 95, 170),
    c.PLANET: (50, 130, 160),
    c.SPECTRAL: (70, 90, 170),
    c.VOUCHER: (190, 110, 50),
    c.BOOSTER: (170, 80, 130),
}
_TABLE_LEFT = 236  # the table is the area to the right of the side panel
_TABLE_WIDTH = 708
_CARD_SIZE = (72, 100)
_ITEM_SIZE = (112, 150)


def _spread(count: int, width: float) -> list[float]:
    """Return the left edges of `count` things in a row on the table. They overlap if they must."""
    step = min(width + 8, (_TABLE_WIDTH - width) / max(count - 1, 1))
    return [_TABLE_LEFT + place * step for place in range(count)]


def _draw_text(
    canvas: kit.Canvas, text: str, place: Point, width: float, size: float, color: Color, lines: int
) -> None:
    """Draw text wrapped to `width`, in at most `lines` centred lines."""
    for row, line in enumerate(textwrap.wrap(text, int(width / size * 1.9), max_lines=lines, placeholder=" …")):
        canvas.text(line, (place[0], place[1] + row * size * 1.1), size, color, "centre", width)


def _draw_suit(canvas: kit.Canvas, suit: int, x: float, y: float, r: float) -> None:
    """Draw a suit's symbol, with its centre at (x, y) and the radius `r`."""
    color = _SUIT_COLORS[suit]
    up = -1 if suit == c.SPADES else 1  # a spade is a heart upside down, with a stem
    if suit == c.DIAMONDS:
        canvas.polygon([(x, y - r), (x + 0.75 * r, y), (x, y + r), (x - 0.75 * r, y)], color)
    elif suit == c.CLUBS:
        for dx, dy in ((0, -0.55), (-0.5, 0.15), (0.5, 0.15)):
            canvas.circle((x + dx * r, y + dy * r), 0.47 * r, color)
    else:
        for dx in (-0.45, 0.45):
            canvas.circle((x + dx * r, y - 0.3 * r * up), 0.5 * r, color)
        canvas.polygon([(x - 0.86 * r, y), (x, y - 0.3 * r * up), (x + 0.86 * r, y), (x, y + r * up)], color)
    if suit in (c.SPADES, c.CLUBS):
        canvas.polygon([(x, y - 0.2 * r), (x + 0.3 * r, y + 1.1 * r), (x - 0.3 * r, y + 1.1 * r)], color)


def _draw_back(canvas: kit.Canvas, x: float, y: float, size: Point) -> None:
    """Draw the back of a card or joker."""
    canvas.rect((x, y), size, (120, 44, 60), rounding=7)
    canvas.rect((x + 6, y + 6), (size[0] - 12, size[1] - 12), _PAPER, width=1.5, rounding=4)


def _draw_card(canvas: kit.Canvas, card: Card, x: float, y: float, is_shown: bool = False) -> None:
    """Draw a playing card. `is_shown` turns a face-down one over."""
    if card.is_forced:
        y -= 14
    if card.is_down and not is_shown:
        _draw_back(canvas, x, y, _CARD_SIZE)
        return
    canvas.rect((x, y), _CARD_SIZE, _ENHANCEMENT_COLORS[card.enhancement], rounding=7)
    canvas.rect((x, y), _CARD_SIZE, _EDITION_COLORS[card.edition], width=4 if card.edition else 1, rounding=7)
    if card.enhancement != c.STONE:
        canvas.text(c.RANKS[card.rank].replace("T", "10"), (x + 7, y + 17), 24, _SUIT_COLORS[card.suit])
        _draw_suit(canvas, card.suit, x + 36, y + 53, 17)
    label = c.ENHANCEMENTS[card.enhancement]
    if card.chips:
        label = f"{label} +{card.chips}".strip()
    canvas.text(label, (x + 36, y + 88), 13, _INK, "centre", 66)
    if card.seal:
        canvas.circle((x + 58, y + 15), 7, _SEAL_COLORS[card.seal])
    if card.is_debuffed:
        canvas.line([(x + 8, y + 92), (x + 64, y + 8)], _RED, 3)


def _draw_emblem(canvas: kit.Canvas, game_key: str, x: float, y: float) -> None:
    """Draw a star in place of an item's art. A hash of its key decides the shape and the colour."""
    bits = zlib.crc32(game_key.encode())
    points = 3 + bits % 6
    inner_radius = 5 + (bits >> 4) % 8
    rotation = (bits >> 8) % 7
    color = (150 + (bits >> 12) % 106, 150 + (bits >> 18) % 106, 150 + (bits >> 24) % 106)
    corners = []
    for corner in range(2 * points):
        radius = 17 if corner % 2 else inner_radius
        angle = rotation + math.pi * corner / points
        corners.append((x + radius * math.sin(angle), y + radius * math.cos(angle)))
    canvas.polygon(corners, color)


def _draw_item(canvas: kit.Canvas, run: Run, tables: RunTables, item: Item, x: float, y: float) -> None:
    """Draw an item, with its name, text and stickers."""
    definition = DEFINITIONS[item.key]
    middle = x + _ITEM_SIZE[0] / 2
    if definition.kind == c.CARD:
        _draw_card(canvas, item.card, middle - _CARD_SIZE[0] / 2, y + 25)
        return
    color = _DIM if item.is_debuffed else _KIND_COLORS[definition.kind]
    canvas.rect((x, y), _ITEM_SIZE, kit.mix(color, _INK, 0.45), rounding=9)
    canvas.rect(
        (x, y), _ITEM_SIZE, _EDITION_COLORS[item.card.edition] if item.card.edition else color, width=3, rounding=9
    )
    canvas.text(
        definition.name, (middle, y + 15), min(14, 180 / len(definition.name)), _PAPER, "centre", _ITEM_SIZE[0] - 8
    )
    _draw_emblem(canvas, definition.game_key, middle, y + 46)
    _draw_text(canvas, text_of(run, tables, item), (middle, y + 76), _ITEM_SIZE[0] - 8, 12, _PAPER, 5)
    canvas.text(" ".join(sticker_words(item)), (middle, y + 141), 11, _GOLD, "centre", _ITEM_SIZE[0] - 8)


def _draw_panel(canvas: kit.Canvas, run: Run, tables: RunTables) -> None:
    """Draw the side panel: the ante, money, blind, score, hand levels, tags and vouchers."""
    canvas.rect((0, 0), (220, SIZE[1]), _PANEL)
    in_round = run.phase in (c.PLAY, c.CASH_OUT, c.GAME_OVER)
    blind = run.blind if in_round else blind_of(run, tables, run.stage)
    canvas.text(f"Ante {run.ante}", (16, 28), 26, _PAPER)
    canvas.text(f"${run.money:,}", (204, 28), 26, _GOLD, "right", 90)
    canvas.text(DEFINITIONS[blind].name, (110, 76), 22, _PAPER, "centre")
    _draw_text(canvas, blind_text(run, tables, blind), (110, 100), 196, 14, _DIM, 3)
    canvas.rect((16, 150), (188, 14), _FELT, rounding=7)
    if in_round and progress(run) > 0:
        canvas.rect((16, 150), (max(188 * progress(run), 14), 14), _GOLD, rounding=7)
    goal = run.goal if in_round else goal_of(run, tables, blind)
    canvas.text(
        f"{format_score(run.score if in_round else 0)} of {format_score(goal)}", (110, 182), 18, _PAPER, "centre", 200
    )
    if in_round:
        canvas.text(f"hands {run.hands}", (16, 214), 18, _BLUE)
        canvas.text(f"discards {run.discards}", (204, 214), 18, _RED, "right")
    shown = [hand for hand in range(c.HAND_TYPES) if run.plays[hand] or run.levels[hand] > 1]
    for row, hand in enumerate(shown):
        canvas.text(HAND_NAMES[hand], (16, 256 + 20 * row), 14, _DIM)
        canvas.text(f"level {run.levels[hand]}, ×{run.plays[hand]}", (204, 256 + 20 * row), 14, _DIM, "right", 90)
    kept = first(run.tags, run.tag_count) + first(run.redeemed, run.redeemed_count)
    _draw_text(canvas, ", ".join(DEFINITIONS[key].name for key in kept), (110, 512), 196, 13, _GOLD, 6)


def _draw_blinds(canvas: kit.Canvas, run: Run, tables: RunTables) -> None:
    """Draw the ante's three blinds."""
    for stage, x in enumerate(_spread(3, 228)):
        blind = blind_of(run, tables, stage)
        color = _PAPER if stage >= run.stage else _DIM
        canvas.rect((x, 230), (228, 250), _PANEL, rounding=12)
        if stage == run.stage:
            canvas.rect((x, 230), (228, 250), _GOLD, width=3, rounding=12)
        canvas.text(DEFINITIONS[blind].name, (x + 114, 262), 22, color, "centre")
        _draw_emblem(canvas, DEFINITIONS[blind].game_key, x + 114, 308)
        canvas.text(format_score(goal_of(run, tables, blind)), (x + 114, 356), 26, color, "centre", 210)
        about = blind_text(run, tables, blind) if stage == c.BOSS else f"Skip: {tag_text(run, tables, stage)}"
        _draw_text(canvas, about, (x + 114, 398), 208, 16, _DIM, 4)


def _draw_offers(canvas: kit.Canvas, run: Run, tables: RunTables) -> None:
    """Draw the shop or the open pack."""
    is_shop = run.phase == c.SHOP
    if is_shop:
        title = f"Shop: a reroll costs ${run.reroll_cost}"
        shelves = [
            first(run.offers, run.offer_count),
            first(run.vouchers, run.voucher_count) + first(run.packs, run.pack_count),
        ]
    else:
        title = f"{DEFINITIONS[run.pack].name}: take {run.picks}"
        shelves = [first(run.pack_items, run.pack_item_count)]
    canvas.text(title, (_TABLE_LEFT, 204), 20, _PAPER)
    for row, shelf in enumerate(shelves):
        for item, x in zip(shelf, _spread(len(shelf), _ITEM_SIZE[0]), strict=True):
            _draw_item(canvas, run, tables, item, x, 226 + 184 * row)
            if is_shop:
                canvas.text(f"${items.price(run, tables, item)}", (x + 56, 391 + 184 * row), 18, _GOLD, "centre")


def _draw_last_cards(canvas: kit.Canvas, before: Run, run: Run, action: Any) -> None:
    """Draw the cards that the last action played or discarded, if it did either."""
    switches = action.cards if "cards" in dir(action) else action.first
    cards = [card for card, is_on in zip(hand_of(before), switches, strict=False) if is_on]
    if run.hands_played > before.hands_played:
        canvas.text(f"{HAND_NAMES[run.last_hand]}: {format_score(run.last_score)}", (_TABLE_LEFT, 232), 26, _GOLD)
    elif run.discards_used > before.discards_used:
        canvas.text("Discarded", (_TABLE_LEFT, 232), 22, _DIM)
    else:
        return
    for card, x in zip(cards, _spread(len(cards), _CARD_SIZE[0]), strict=True):
        _draw_card(canvas, card, x, 272, is_shown=run.hands_played > before.hands_played)


def drawing_of(
    paint: Callable[[kit.Canvas, Sequence[kit.Moment]], None], name_option: Callable[[Any, int, int], str] | None = None
) -> kit.Drawing:
    """Return the `kit.Drawing` for a function that draws the last two moments."""
    return kit.Drawing(paint, *SIZE, steps_per_second=1.25, memory=2, name_option=name_option)


def draw(tables: RunTables, canvas: kit.Canvas, moments: Sequence[kit.Moment]) -> None:
    """Draw the latest moment of a run."""
    run = kit.proxy(moments[-1].state)
    tables = kit.proxy(tables)
    canvas.rect((0, 0), SIZE, _FELT)
    _draw_panel(canvas, run, tables)
    owned = first(run.jokers, run.joker_count) + first(run.consumables, run.consumable_count)
    for place, (item, x) in enumerate(zip(owned, _spread(len(owned), _ITEM_SIZE[0]), strict=True)):
        if run.curse == c.ACORN and place < run.joker_count:
            _draw_back(canvas, x, 16, _ITEM_SIZE)
        else:
            _draw_item(canvas, run, tables, item, x, 16)
    if run.phase == c.BLIND_SELECT:
        _draw_blinds(canvas, run, tables)
    elif run.phase in (c.SHOP, c.PACK):
        _draw_offers(canvas, run, tables)
    elif len(moments) > 1:
        _draw_last_cards(canvas, kit.proxy(moments[-2].state), run, moments[-1].action)
    for card, x in zip(hand_of(run), _spread(run.held, _CARD_SIZE[0]), strict=True):
        _draw_card(canvas, card, x, 470)
    if run.phase == c.CASH_OUT:
        canvas.text(f"The blind pays ${run.payout}", (_TABLE_LEFT, 500), 30, _GOLD)
