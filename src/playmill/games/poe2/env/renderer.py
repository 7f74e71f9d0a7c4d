"""The ring as the game would show it, the goal, and each orb as it is used."""

import math
import re
from collections.abc import Sequence

from playmill import kit
from playmill.games.poe2.crafting.catalog import PREFIX, RARITY_NAMES
from playmill.games.poe2.crafting.uses import NEW_BASE
from playmill.games.poe2.env.rules import State
from playmill.games.poe2.env.tables import ordered_modifiers
from playmill.games.poe2.task import Task
from playmill.kit.typing import Color, Point

_WIDTH, _HEIGHT = 960.0, 720.0
_CARD, _LIST = 300.0, 610.0  # the ring's middle, and the left of the list of uses
_USES_SHOWN = 10

_DARK, _SLATE, _INK, _FAINT = (14, 11, 10), (28, 24, 22), (232, 224, 208), (140, 128, 112)
_GOLD, _MOD, _GOOD, _BAD = (214, 170, 84), (136, 136, 255), (110, 226, 140), (226, 70, 70)
_RARITY_COLORS = ((205, 205, 205), _MOD, (255, 240, 110))
# By the first of these words in a use's name.
_ORB_COLORS = {
    "Transmutation": (90, 130, 235),
    "Augmentation": (120, 190, 220),
    "Regal": (200, 180, 250),
    "Alchemy": (235, 150, 60),
    "Exalted": (250, 214, 110),
    "Chaos": (206, 150, 50),
    "Annulment": (220, 232, 240),
    "Fracturing": (190, 140, 110),
    "Vaal": _BAD,
    "Essence": (70, 214, 180),
}


def drawing_of(task: Task, actions: Sequence[tuple[str, ...]]) -> kit.Drawing:
    """`actions` holds the items that each action uses."""
    return kit.Drawing(_Bench(task, actions).draw, _WIDTH, _HEIGHT, steps_per_second=2.5, memory=_USES_SHOWN)


class _Bench:
    def __init__(self, task: Task, actions: Sequence[tuple[str, ...]]) -> None:
        self._task, self._actions, self._modifiers = task, actions, ordered_modifiers(task.catalog)

    def draw(self, canvas: kit.Canvas, moments: Sequence[kit.Moment]) -> None:
        ring, _, outcome = moments[-1]
        canvas.rect((0, 0), (_WIDTH, _HEIGHT), _DARK)
        _draw_ring(canvas, (_CARD, 160), _BAD if ring.corrupted else _RARITY_COLORS[ring.rarity])
        self._draw_card(canvas, ring)
        self._draw_goal(canvas, ring)
        canvas.text("spent", (_LIST, 48), 18, _FAINT)
        canvas.text(f"{ring.spent:,.1f} exalted", (_WIDTH - 30, 48), 30, _GOLD, "right")
        uses = [self._actions[moment.action.use] for moment in reversed(moments) if moment.action is not None]
        for age, use in enumerate(uses):
            self._draw_use(canvas, use, 124 + 58 * age + 14 * (age > 0), age)
        if outcome != kit.ONGOING:
            words, color = ("CRAFTED", _GOOD) if outcome == kit.SUCCESS else ("NO SUCCESS", _BAD)
            canvas.text(words, (40, 48), 30, color)

    def _draw_card(self, canvas: kit.Canvas, ring: State) -> None:
        color, left, right = _RARITY_COLORS[ring.rarity], _CARD - 260, _CARD + 260
        canvas.rect((left, 270), (520, 290), (4, 4, 6), rounding=8)
        canvas.rect((left, 270), (520, 50), kit.mix(_DARK, color, 0.18), rounding=8)
        canvas.rect((left, 270), (520, 290), kit.mix(_DARK, color, 0.6), 2, rounding=8)
        title = f"{'Corrupted ' * ring.corrupted}{RARITY_NAMES[ring.rarity]} {self._task.base.name}"
        canvas.text(title, (_CARD, 296), 24, color, "centre", room=490)
        held = sorted((self._modifiers[ring.modifiers[slot]] for slot in range(ring.count)), key=lambda each: each.side)
        for row, modifier in enumerate(held):
            y, serves = 350 + min(36, 220 / len(held)) * row, any(each.accepts(modifier) for each in self._task.goal)
            name = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", modifier.group)
            name += " (fractured)" * (ring.fractured == 1 << self._task.catalog.groups.index(modifier.group))
            canvas.text("prefix" if modifier.side == PREFIX else "suffix", (left + 20, y), 14, _FAINT)
            canvas.text(name, (_CARD, y), 20, _GOOD if serves else _MOD, "centre", room=360)
            canvas.text(f"T{modifier.tier}", (right - 20, y), 18, _GOOD if serves else _FAINT, "right")

    def _draw_goal(self, canvas: kit.Canvas, ring: State) -> None:
        canvas.text("goal", (40, 592), 16, _FAINT)
        columns = math.ceil(len(self._task.goal) / 3)
        for index, clause in enumerate(self._task.goal):
            x, y, found = (
                52 + 520 / columns * (index // 3),
                624 + 32 * (index % 3),
                min(ring.found[index], clause.needed),
            )
            color = _GOOD if found == clause.needed else _INK
            canvas.circle((x, y), 9, color, 0 if found == clause.needed else 2)
            canvas.text(f"{found}/{clause.needed}   {clause}", (x + 22, y), 19, color, room=520 / columns - 44)

    def _draw_use(self, canvas: kit.Canvas, names: tuple[str, ...], y: float, age: int) -> None:
        def faded(color: Color) -> Color:
            return kit.mix(color, _DARK, age / (_USES_SHOWN + 2))

        color = next((color for word, color in _ORB_COLORS.items() if word in names[0]), _FAINT)
        centre, radius = (_LIST + 24, y), 17 if age else 24
        if age == 0:
            canvas.rect((_LIST - 12, y - 36), (_WIDTH - _LIST - 6, 72), _SLATE, rounding=10)
            canvas.glow(centre, 60, kit.mix((0, 0, 0), color, 0.6))
        if names[0] == NEW_BASE:
            canvas.circle(centre, radius - 3, faded(_GOLD), 4)
        else:
            canvas.circle(centre, radius, faded(kit.mix(color, _DARK, 0.45)))
            canvas.circle((centre[0] - 0.12 * radius, y - 0.12 * radius), 0.8 * radius, faded(color))
            canvas.circle((centre[0] - 0.36 * radius, y - 0.36 * radius), 0.22 * radius, faded(_INK))
        canvas.text(names[0], (_LIST + 60, y - 10), 16, faded(_INK), room=270)
        details = "".join(f", {omen.removeprefix('Omen of ')}" for omen in names[1:])
        price = f"{sum(self._task.prices.get(name, 0) for name in names):,.2f}{details}"
        canvas.text(price, (_LIST + 60, y + 12), 14, faded(_FAINT), room=270)


def _draw_ring(canvas: kit.Canvas, centre: Point, gem: Color) -> None:
    x, y = centre
    canvas.glow((x, y - 30), 190, kit.mix((0, 0, 0), gem, 0.45))
    for radius, width, shade in ((78, 22, 0.55), (75, 15, 0.0)):
        canvas.circle((x, y + 10), radius, kit.mix(_GOLD, _DARK, shade), width)
    canvas.circle((x, y + 10), 70, kit.mix(_GOLD, _INK, 0.7), 3)
    stone = (x, y - 66)
    canvas.circle(stone, 42, kit.mix(_GOLD, _DARK, 0.25))
    corners = [
        (math.cos((corner + 0.5) * math.tau / 8), math.sin((corner + 0.5) * math.tau / 8)) for corner in range(9)
    ]
    rim, table = ([(stone[0] + size * across, stone[1] + size * down) for across, down in corners] for size in (36, 19))
    for facet in range(8):
        shade = 0.35 + 0.22 * (corners[facet][0] + corners[facet][1])
        canvas.polygon([rim[facet], rim[facet + 1], table[facet + 1], table[facet]], kit.mix(gem, _DARK, shade))
    canvas.polygon(table[:8], kit.mix(gem, (255, 255, 255), 0.3))
