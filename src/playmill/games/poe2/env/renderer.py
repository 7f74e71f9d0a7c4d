"""Draws the game for the viewer: on the left the ring, its tooltip and the goal, and on the right the latest uses."""

import math
import re
from collections.abc import Sequence

from playmill import kit
from playmill.games.poe2.crafting.catalog import RARITY_NAMES, SIDE_NAMES
from playmill.games.poe2.crafting.uses import NEW_BASE
from playmill.games.poe2.env.state import RingState
from playmill.games.poe2.env.tables import group_bits, ordered_modifiers
from playmill.games.poe2.task import Task
from playmill.kit.typing import Color, Point

# Positions and sizes are in pixels.
_WIDTH = 960.0
_HEIGHT = 720.0
_RING_X = 300.0  # the centre of the ring and of its tooltip
_TOOLTIP_WIDTH = 520
_HISTORY_X = 610.0  # the left edge of the list of uses
_USES_SHOWN = 10
_CLAUSES_PER_COLUMN = 3
_GEM_FACETS = 8

_BLACK = (0, 0, 0)
_WHITE = (255, 255, 255)
_BACKGROUND = (14, 11, 10)
_PANEL = (28, 24, 22)
_TOOLTIP = (4, 4, 6)
_TEXT = (232, 224, 208)
_FAINT_TEXT = (140, 128, 112)
_GOLD = (214, 170, 84)
_MAGIC_BLUE = (136, 136, 255)
_GREEN = (110, 226, 140)
_RED = (226, 70, 70)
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
}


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
        ring, _, outcome = moments[-1]
        canvas.rect((0, 0), (_WIDTH, _HEIGHT), _BACKGROUND)
        _draw_ring(canvas, (_RING_X, 160), _RED if ring.corrupted else _RARITY_COLORS[ring.rarity])
        self._draw_tooltip(canvas, ring)
        self._draw_goal(canvas, ring)

        canvas.text("spent", (_HISTORY_X, 48), 18, _FAINT_TEXT)
        canvas.text(f"{ring.spent:,.1f} exalted", (_WIDTH - 30, 48), 30, _GOLD, "right")
        latest_first = [moment.action.use for moment in reversed(moments) if moment.action is not None]
        for age, action in enumerate(latest_first):
            self._draw_use(canvas, self._items_by_action[action], age)

        if outcome == kit.SUCCESS:
            canvas.text("CRAFTED", (40, 48), 30, _GREEN)
        elif outcome != kit.ONGOING:
            canvas.text("NO SUCCESS", (40, 48), 30, _RED)

    def _draw_tooltip(self, canvas: kit.Canvas, ring: RingState) -> None:
        """Draw the ring's name and modifiers. Those that count for the goal are green."""
        color = _RARITY_COLORS[ring.rarity]
        left = _RING_X - _TOOLTIP_WIDTH / 2
        right = _RING_X + _TOOLTIP_WIDTH / 2
        corner = (left, 270)
        canvas.rect(corner, (_TOOLTIP_WIDTH, 290), _TOOLTIP, rounding=8)
        canvas.rect(corner, (_TOOLTIP_WIDTH, 50), kit.mix(_BACKGROUND, color, 0.18), rounding=8)
        canvas.rect(corner, (_TOOLTIP_WIDTH, 290), kit.mix(_BACKGROUND, color, 0.6), 2, rounding=8)
        title = f"{RARITY_NAMES[ring.rarity]} {self._task.base.name}"
        if ring.corrupted:
            title = f"Corrupted {title}"
        canvas.text(title, (_RING_X, 296), 24, color, "centre", room=490)

        modifiers = [self._modifiers[ring.modifiers[slot]] for slot in range(ring.count)]
        for row, modifier in enumerate(sorted(modifiers, key=lambda modifier: modifier.side)):
            y = 350 + min(36, 220 / len(modifiers)) * row
            is_wanted = any(clause.matches(modifier) for clause in self._task.goal)
            name = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", modifier.group)  # "IncreasedLife" becomes "Increased Life"
            if ring.fractured == group_bits(self._task.catalog, [modifier.group]):
                name += " (fractured)"
            canvas.text(SIDE_NAMES[modifier.side], (left + 20, y), 14, _FAINT_TEXT)
            canvas.text(name, (_RING_X, y), 20, _GREEN if is_wanted else _MAGIC_BLUE, "centre", room=360)
            canvas.text(f"T{modifier.tier}", (right - 20, y), 18, _GREEN if is_wanted else _FAINT_TEXT, "right")

    def _draw_goal(self, canvas: kit.Canvas, ring: RingState) -> None:
        """Draw each clause with its progress, and with a dot that is filled once the clause holds."""
        canvas.text("goal", (40, 592), 16, _FAINT_TEXT)
        column_width = _TOOLTIP_WIDTH / math.ceil(len(self._task.goal) / _CLAUSES_PER_COLUMN)
        for index, clause in enumerate(self._task.goal):
            column, row = divmod(index, _CLAUSES_PER_COLUMN)
            x = 52 + column_width * column
            y = 624 + 32 * row
            progress = min(ring.found[index], clause.needed)
            holds = progress == clause.needed
            color = _GREEN if holds else _TEXT
            canvas.circle((x, y), 9, color, 0 if holds else 2)
            canvas.text(f"{progress}/{clause.needed}   {clause}", (x + 22, y), 19, color, room=column_width - 44)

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

        if currency == NEW_BASE:
            canvas.circle((x, y), radius - 3, faded(_GOLD), 4)
        else:  # a sphere: its shadow, its lit side and a highlight
            canvas.circle((x, y), radius, faded(kit.mix(color, _BACKGROUND, 0.45)))
            canvas.circle((x - 0.12 * radius, y - 0.12 * radius), 0.8 * radius, faded(color))
            canvas.circle((x - 0.36 * radius, y - 0.36 * radius), 0.22 * radius, faded(_TEXT))

        price = sum(self._task.prices.get(item, 0) for item in items)
        details = ", ".join([f"{price:,.2f}", *(omen.removeprefix("Omen of ") for omen in omens)])
        canvas.text(currency, (_HISTORY_X + 60, y - 10), 16, faded(_TEXT), room=270)
        canvas.text(details, (_HISTORY_X + 60, y + 12), 14, faded(_FAINT_TEXT), room=270)


def _draw_ring(canvas: kit.Canvas, centre: Point, gem_color: Color) -> None:
    """Draw a gold band with a cut gem on top."""
    x, y = centre
    canvas.glow((x, y - 30), 190, kit.mix(_BLACK, gem_color, 0.45))
    band_centre = (x, y + 10)
    canvas.circle(band_centre, 78, kit.mix(_GOLD, _BACKGROUND, 0.55), 22)
    canvas.circle(band_centre, 75, _GOLD, 15)
    canvas.circle(band_centre, 70, kit.mix(_GOLD, _TEXT, 0.7), 3)

    gem_y = y - 66
    canvas.circle((x, gem_y), 42, kit.mix(_GOLD, _BACKGROUND, 0.25))
    angles = [(corner + 0.5) * math.tau / _GEM_FACETS for corner in range(_GEM_FACETS + 1)]
    outer = [(x + 36 * math.cos(angle), gem_y + 36 * math.sin(angle)) for angle in angles]
    inner = [(x + 19 * math.cos(angle), gem_y + 19 * math.sin(angle)) for angle in angles]
    for facet in range(_GEM_FACETS):
        shade = 0.35 + 0.22 * (math.cos(angles[facet]) + math.sin(angles[facet]))  # lit from the upper left
        corners = [outer[facet], outer[facet + 1], inner[facet + 1], inner[facet]]
        canvas.polygon(corners, kit.mix(gem_color, _BACKGROUND, shade))
    canvas.polygon(inner[:_GEM_FACETS], kit.mix(gem_color, _WHITE, 0.3))
