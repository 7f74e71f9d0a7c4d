"""The panel beside a game: how the episode stands, and what the policy thinks."""

import math
from collections.abc import Mapping, Sequence

from playmill.kit.drawing import Canvas, Point, mix
from playmill.kit.observations import ObservationLayout
from playmill.ui.viewer.thoughts import Dial, Option, Thought
from playmill.utils.array_types import Float32Array
from playmill.utils.formatting import format_number

BACKGROUND, _PANEL, _TROUGH = (8, 10, 20), (17, 21, 36), (32, 39, 62)
_BRIGHT, _DIM, _ACCENT = (232, 236, 248), (132, 143, 174), (84, 200, 255)

_MARGIN, _ROW = 22, 28
_CHART_HEIGHT = 90
_MAX_NUMBERS_SHOWN = 44


def draw_panel(
    canvas: Canvas,
    size: Point,
    title: str,
    facts: Mapping[str, str],
    thought: Thought,
    values: Sequence[float],
    footer: Sequence[str],
) -> None:
    left, right = _MARGIN, size[0] - _MARGIN
    canvas.rect((0, 0), size, _PANEL)
    canvas.text(title, (left, 36), 24, _BRIGHT, room=right - left)
    y = 78.0
    for name, text in facts.items():
        canvas.text(name, (left, y), 16, _DIM)
        canvas.text(text, (right, y), 16, _BRIGHT, "right", room=right - left - 95)
        y += _ROW
    if thought.value is not None:
        y += 16
        canvas.text("value estimate", (left, y), 16, _DIM)
        canvas.text(format_number(thought.value), (right, y), 20, _ACCENT, "right")
        _draw_chart(canvas, (left, y + 18), (right - left, _CHART_HEIGHT), values)
        y += _CHART_HEIGHT + 32
    bottom = size[1] - 22 * len(footer) - 40
    for name, slot in thought.slots.items():
        if y + 2 * _ROW > bottom:
            break
        y += 16
        canvas.text(name, (left, y), 16, _DIM, room=right - left - 70)
        if isinstance(slot, Dial):
            _draw_dial(canvas, left, right, y, slot)
            y += 2.5 * _ROW
        else:
            for option in slot[: int((bottom - y) // _ROW)]:
                y += _ROW
                _draw_option(canvas, left, right, y, option)
            y += _ROW / 2
    for index, line in enumerate(reversed(footer)):
        canvas.text(line, (left, size[1] - 24 - 22 * index), 14, _DIM, room=right - left)


def _draw_chart(canvas: Canvas, corner: Point, size: Point, values: Sequence[float]) -> None:
    canvas.rect(corner, size, BACKGROUND, rounding=6)
    low, high = min(values), max(values)
    span = max(high - low, 0.05 * abs(high), 1e-9)
    points = [
        (
            corner[0] + 8 + (size[0] - 16) * index / max(len(values) - 1, 20),
            corner[1] + size[1] / 2 - (size[1] - 20) * (value - (low + high) / 2) / span,
        )
        for index, value in enumerate(values)
    ]
    canvas.line([*points[:: 1 + len(points) // 120], points[-1]], _ACCENT, 2)
    canvas.circle(points[-1], 4, _BRIGHT)


def _draw_option(canvas: Canvas, left: float, right: float, y: float, option: Option) -> None:
    corner, height = (left, y - _ROW / 2 + 2), _ROW - 4
    canvas.rect(corner, (right - left, height), _TROUGH, rounding=4)
    fill = mix(_TROUGH, _ACCENT, 0.55 if option.chosen else 0.2)
    canvas.rect(corner, ((right - left) * (1 if option.chance is None else option.chance), height), fill, rounding=4)
    canvas.text(option.label, (left + 8, y), 14, _BRIGHT if option.chosen else _DIM, room=right - left - 62)
    if option.chance is not None:
        canvas.text(f"{option.chance:.0%}", (right - 8, y), 14, _BRIGHT, "right")


def _draw_dial(canvas: Canvas, left: float, right: float, y: float, dial: Dial) -> None:
    reach = max(1.0, *map(abs, (dial.value, *(dial.spread or ()))))
    low, high = dial.low if math.isfinite(dial.low) else -reach, dial.high if math.isfinite(dial.high) else reach

    def x_of(value: float) -> float:
        return left + (right - left) * (value - low) / max(high - low, 1e-9)

    canvas.text(f"{dial.value:+.2f}", (right, y), 16, _BRIGHT, "right")
    canvas.rect((left, y + 18), (right - left, 20), _TROUGH, rounding=4)
    if dial.spread:
        start, end = map(x_of, dial.spread)
        canvas.rect((start, y + 18), (end - start, 20), mix(_TROUGH, _ACCENT, 0.5), rounding=4)
    canvas.rect((x_of(dial.value) - 2, y + 14), (4, 28), _BRIGHT, rounding=2)
    canvas.text(format_number(low), (left, y + 52), 13, _DIM)
    canvas.text(format_number(high), (right, y + 52), 13, _DIM, "right")


def draw_observation(canvas: Canvas, size: Point, layout: ObservationLayout, row: Float32Array, why: str) -> None:
    """In place of a picture: the first numbers of the observation, as bars."""
    canvas.text(f"{why} The agent sees:", (40, 40), 18, _DIM)
    names = [
        f"{block.name}[{index}]" for block in layout.blocks for index in range(min(block.size, _MAX_NUMBERS_SHOWN))
    ]
    lines = _MAX_NUMBERS_SHOWN // 2
    for index, (name, value) in enumerate(zip(names[:_MAX_NUMBERS_SHOWN], row.tolist(), strict=False)):
        x, y = 40 + size[0] / 2 * (index // lines), 86 + _ROW * (index % lines)
        length = 70 * math.tanh(value) if math.isfinite(value) else 0
        canvas.text(name, (x, y), 15, _DIM, room=170)
        canvas.rect((x + 180, y - 8), (140, 16), _TROUGH)
        canvas.rect((x + 250 + min(length, 0), y - 8), (abs(length), 16), _ACCENT)
        canvas.text(format_number(value), (x + 400, y), 15, _BRIGHT, "right")
