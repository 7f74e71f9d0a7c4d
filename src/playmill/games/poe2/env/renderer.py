"""Draws the game for the viewer: on the left the item, its tooltip and the goal, and on the right the latest uses."""

import dataclasses
import math
from collections.abc import Sequence
from typing import NamedTuple

from playmill import kit
from playmill.games.poe2.crafting.catalog import RARITY_NAMES
from playmill.games.poe2.crafting.goal import HUNDREDTHS, Total, possible_rolls, start_amounts
from playmill.games.poe2.crafting.modifier import SIDE_NAMES
from playmill.games.poe2.env.emblems import draw_emblem
from playmill.games.poe2.env.state import ItemState
from playmill.games.poe2.env.tables import group_bits, ordered_modifiers
from playmill.games.poe2.task import Task
from playmill.kit.typing import Color

# Positions and sizes are in pixels.
_WIDTH = 960.0
_HEIGHT = 720.0
_ITEM_X = 300.0  # the centre of the item and of its tooltip
_TOOLTIP_WIDTH = 520
_HISTORY_X = 610.0  # the left edge of the list of uses
_USES_SHOWN = 10
_CLAUSES_PER_COLUMN = 3

_BLACK = (0, 0, 0)
_BACKGROUND = (14, 11, 10)
_PANEL = (28, 24, 22)
_TOOLTIP = (4, 4, 6)
_TEXT = (232, 224, 208)
_FAINT_TEXT = (140, 128, 112)
_GOLD = (214, 170, 84)
_MAGIC_BLUE = (136, 136, 255)
_GREEN = (110, 226, 140)
_RED = (226, 70, 70)
_BONE = (150, 200, 120)
_RARITY_COLORS = ((205, 205, 205), _MAGIC_BLUE, (255, 240, 110))

# A currency has the colour of the first of these words that is in its name.
_CURRENCY_COLORS = {
    "Transmutation": (90, 130, 235),
    "Augmentation": (120, 190, 220),
    "Regal": (200, 180, 250),
    "Alchemy": (235, 150, 60),
    "Exalted": (250, 214, 110),
    "Chaos": (206, 150, 50),
    "Annulment": (220, 232, 240),
    "Fracturing": (190, 140, 110),
    "Vaal": _RED,
    "Essence": (70, 214, 180),
    "bone": _BONE,
    "Rib": _BONE,
    "offer": _BONE,
}


class _TooltipRow(NamedTuple):
    left: str
    text: str
    tier: str
    counts: bool  # whether it counts for the goal


def make_drawing(task: Task, items_by_action: Sequence[tuple[str, ...]]) -> kit.Drawing:
    renderer = _CraftingRenderer(task, items_by_action)
    return kit.Drawing(renderer.draw, _WIDTH, _HEIGHT, steps_per_second=2.5, memory=_USES_SHOWN)


class _CraftingRenderer:
    """Draws the frames of one task."""

    def __init__(self, task: Task, items_by_action: Sequence[tuple[str, ...]]) -> None:
        self._task = task
        self._items_by_action = items_by_action
        self._modifiers = ordered_modifiers(task.catalog)

    def draw(self, canvas: kit.Canvas, moments: Sequence[kit.Moment]) -> None:
        item, _, outcome = moments[-1]
        canvas.rect((0, 0), (_WIDTH, _HEIGHT), _BACKGROUND)
        gem_color = _RED if item.corrupted else _RARITY_COLORS[item.rarity]
        draw_emblem(canvas, self._task.catalog.noun, (_ITEM_X, 160), gem_color)
        self._draw_tooltip(canvas, item)
        self._draw_goal(canvas, item)

        canvas.text("spent", (_HISTORY_X, 48), 18, _FAINT_TEXT)
        canvas.text(f"{item.spent:,.1f} exalted", (_WIDTH - 30, 48), 30, _GOLD, "right")
        latest_first = [moment.action.use for moment in reversed(moments) if moment.action is not None]
        for age, action in enumerate(latest_first):
            self._draw_use(canvas, self._items_by_action[action], age)

        if outcome == kit.SUCCESS:
            canvas.text("CRAFTED", (40, 48), 30, _GREEN)
        elif outcome != kit.ONGOING:
            canvas.text("NO SUCCESS", (40, 48), 30, _RED)

    def _draw_tooltip(self, canvas: kit.Canvas, item: ItemState) -> None:
        """Draw the item's name and modifiers. Those that count for the goal are green."""
        color = _RARITY_COLORS[item.rarity]
        left = _ITEM_X - _TOOLTIP_WIDTH / 2
        right = _ITEM_X + _TOOLTIP_WIDTH / 2
        corner = (left, 270)
        canvas.rect(corner, (_TOOLTIP_WIDTH, 290), _TOOLTIP, rounding=8)
        canvas.rect(corner, (_TOOLTIP_WIDTH, 50), kit.mix(_BACKGROUND, color, 0.18), rounding=8)
        canvas.rect(corner, (_TOOLTIP_WIDTH, 290), kit.mix(_BACKGROUND, color, 0.6), 2, rounding=8)
        title = f"{RARITY_NAMES[item.rarity]} {self._task.base.name}"
        if item.corrupted:
            title = f"Corrupted {title}"
        canvas.text(title, (_ITEM_X, 296), 24, color, "centre", room=490)

        slots = [
            slot for slot in range(item.count) if not (item.num_offers and item.modifiers[slot] + 1 == item.desecrated)
        ]
        rows = [self._describe(item, item.modifiers[slot], item.rolls[slot]) for slot in slots]
        rows.sort(key=lambda row: row.left)
        rows += [
            self._describe(item, item.offers[offer], item.offer_rolls[offer])._replace(left=f"offer {offer + 1}")
            for offer in range(item.num_offers)
        ]
        for index, row in enumerate(rows):
            y = 350 + min(36, 220 / len(rows)) * index
            canvas.text(row.left, (left + 16, y), 14, _FAINT_TEXT)
            canvas.text(row.text, (_ITEM_X + 10, y), 19, _GREEN if row.counts else _MAGIC_BLUE, "centre", room=390)
            canvas.text(row.tier, (right - 16, y), 18, _GREEN if row.counts else _FAINT_TEXT, "right")

    def _describe(self, item: ItemState, index: int, roll: int) -> _TooltipRow:
        """Return a modifier's row. A value that the goal does not pin down is shown as the range that it may be in."""
        modifier = self._modifiers[index]
        amounts, rolls = list(possible_rolls(self._task.goal, modifier).items())[roll]
        read = {position for clause in self._task.goal for position in clause.positions_read(modifier)}
        spans = [
            (min(values), max(values)) if position in read else modifier.ranges[position]
            for position, values in enumerate(zip(*rolls, strict=True))
        ]
        text = dataclasses.replace(modifier, ranges=tuple(spans)).show()
        if item.fractured & group_bits(self._task.catalog, [modifier]):
            text += " (fractured)"
        if item.desecrated == index + 1 and not item.num_offers:
            text += " (desecrated)"
        tier = f"T{modifier.tier}" if modifier.weight else ""
        return _TooltipRow(SIDE_NAMES[modifier.side], text, tier, max(amounts) > 0)

    def _draw_goal(self, canvas: kit.Canvas, item: ItemState) -> None:
        """Draw each clause with its progress, and with a dot that is filled once the clause holds."""
        canvas.text("goal", (40, 592), 16, _FAINT_TEXT)
        column_width = _TOOLTIP_WIDTH / math.ceil(len(self._task.goal) / _CLAUSES_PER_COLUMN)
        starts = start_amounts(self._task.goal, self._task.base, item.rarity)
        for index, clause in enumerate(self._task.goal):
            column, row = divmod(index, _CLAUSES_PER_COLUMN)
            x = 52 + column_width * column
            y = 624 + 32 * row
            amount = min(starts[index] + item.found[index], clause.needed)
            holds = amount == clause.needed
            unit = HUNDREDTHS if isinstance(clause, Total) else 1
            progress = f"{amount / unit:g}/{clause.needed / unit:g}"
            color = _GREEN if holds else _TEXT
            canvas.circle((x, y), 9, color, 0 if holds else 2)
            canvas.text(f"{progress}   {clause}", (x + 22, y), 19, color, room=column_width - 44)

    def _draw_use(self, canvas: kit.Canvas, items: tuple[str, ...], age: int) -> None:
        """Draw the use of `age` steps ago. The latest is highlighted, and older ones fade out."""

        def faded(color: Color) -> Color:
            return kit.mix(color, _BACKGROUND, age / (_USES_SHOWN + 2))

        currency, *omens = items
        color = next((color for word, color in _CURRENCY_COLORS.items() if word in currency), _FAINT_TEXT)
        x = _HISTORY_X + 24
        if age == 0:
            y = 124
            radius = 24
            canvas.rect((_HISTORY_X - 12, y - 36), (_WIDTH - _HISTORY_X - 6, 72), _PANEL, rounding=10)
            canvas.glow((x, y), 60, kit.mix(_BLACK, color, 0.6))
        else:
            y = 138 + 58 * age
            radius = 17

        if currency == self._task.catalog.new_base:
            canvas.circle((x, y), radius - 3, faded(_GOLD), 4)
        else:  # a sphere: its shadow, its lit side and a highlight
            canvas.circle((x, y), radius, faded(kit.mix(color, _BACKGROUND, 0.45)))
            canvas.circle((x - 0.12 * radius, y - 0.12 * radius), 0.8 * radius, faded(color))
            canvas.circle((x - 0.36 * radius, y - 0.36 * radius), 0.22 * radius, faded(_TEXT))

        price = sum(self._task.prices.get(item, 0) for item in items)
        details = ", ".join([f"{price:,.2f}", *(omen.removeprefix("Omen of ") for omen in omens)])
        canvas.text(currency, (_HISTORY_X + 60, y - 10), 16, faded(_TEXT), room=270)
        canvas.text(details, (_HISTORY_X + 60, y + 12), 14, faded(_FAINT_TEXT), room=270)
