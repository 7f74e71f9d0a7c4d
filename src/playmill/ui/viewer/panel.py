"""Draws the panel beside a game, with the episode's statistics, the value estimate and the action's probabilities.

Lengths are in canvas units. A `y` is the middle of a line of text.
"""

import math
from collections.abc import Mapping, Sequence

from playmill.kit.drawing import Canvas, Point, mix
from playmill.kit.observations import ObservationLayout
from playmill.ui.viewer.decisions import Decision, ShownOption, ShownReal
from playmill.utils.array_types import Float32Array
from playmill.utils.formatting import format_number

BACKGROUND = (8, 10, 20)
_PANEL = (17, 21, 36)
_EMPTY_BAR = (32, 39, 62)
_BRIGHT = (232, 236, 248)
_DIM = (132, 143, 174)
_ACCENT = (84, 200, 255)

_MARGIN = 22
_ROW_HEIGHT = 28
_FOOTER_ROW_HEIGHT = 22
_SECTION_GAP = 16

_CHART_HEIGHT = 90
_MIN_CHART_STEPS = 20  # a shorter episode fills only a part of the chart's width
_MAX_CHART_POINTS = 120
_MIN_CHART_RANGE = 0.05  # as a share of the highest value, so that a steady value looks steady

_OBSERVATION_ROWS = 22  # in each of two columns


def draw_panel(
    canvas: Canvas,
    size: Point,
    title: str,
    stats: Mapping[str, str],
    decision: Decision,
    values: Sequence[float],
    footer: Sequence[str],
) -> None:
    """Draw the panel from top to bottom. `values` are the episode's recent value estimates, oldest first."""
    width, height = size
    left = _MARGIN
    right = width - _MARGIN
    canvas.rect((0, 0), size, _PANEL)
    canvas.text(title, (left, 36), 24, _BRIGHT, room=right - left)

    y = 78.0
    for label, text in stats.items():
        canvas.text(label, (left, y), 16, _DIM)
        canvas.text(text, (right, y), 16, _BRIGHT, "right", room=right - left - 95)
        y += _ROW_HEIGHT

    if decision.value is not None:
        y += _SECTION_GAP
        canvas.text("value estimate", (left, y), 16, _DIM)
        canvas.text(format_number(decision.value), (right, y), 20, _ACCENT, "right")
        _draw_chart(canvas, (left, y + 18), (right - left, _CHART_HEIGHT), values)
        y += _CHART_HEIGHT + 2 * _SECTION_GAP

    _draw_slots(canvas, left, right, y, height - _FOOTER_ROW_HEIGHT * len(footer) - 40, decision)
    for index, line in enumerate(reversed(footer)):
        canvas.text(line, (left, height - 24 - _FOOTER_ROW_HEIGHT * index), 14, _DIM, room=right - left)


def _draw_chart(canvas: Canvas, corner: Point, size: Point, values: Sequence[float]) -> None:
    """Draw `values` as a line that is scaled to fit, with a dot on the last one."""
    width, height = size
    low = min(values)
    high = max(values)
    middle = (low + high) / 2
    x_scale = (width - 16) / max(len(values) - 1, _MIN_CHART_STEPS)
    y_scale = (height - 20) / max(high - low, _MIN_CHART_RANGE * abs(high), 1e-9)
    points = [
        (corner[0] + 8 + x_scale * index, corner[1] + height / 2 - y_scale * (value - middle))
        for index, value in enumerate(values)
    ]
    stride = 1 + len(points) // _MAX_CHART_POINTS
    canvas.rect(corner, size, BACKGROUND, rounding=6)
    canvas.line([*points[::stride], points[-1]], _ACCENT, width=2)
    canvas.circle(points[-1], 4, _BRIGHT)


def _draw_slots(canvas: Canvas, left: float, right: float, top: float, bottom: float, decision: Decision) -> None:
    """Draw as many of the action's slots as fit between `top` and `bottom`."""
    y = top
    for name, slot in decision.slots.items():
        if y + 2 * _ROW_HEIGHT > bottom:
            return
        y += _SECTION_GAP
        canvas.text(name, (left, y), 16, _DIM, room=right - left - 70)
        if isinstance(slot, ShownReal):
            _draw_real(canvas, left, right, y, slot)
            y += 2.5 * _ROW_HEIGHT
        else:
            rows_left = int((bottom - y) // _ROW_HEIGHT)
            for option in slot[:rows_left]:
                y += _ROW_HEIGHT
                _draw_option(canvas, left, right, y, option)
            y += _ROW_HEIGHT / 2


def _draw_option(canvas: Canvas, left: float, right: float, y: float, option: ShownOption) -> None:
    """Draw an option's name on a bar that is as long as its probability, and brighter if it was chosen."""
    corner = (left, y - _ROW_HEIGHT / 2 + 2)
    width = right - left
    height = _ROW_HEIGHT - 4
    filled_width = width if option.prob is None else width * option.prob
    fill_color = mix(_EMPTY_BAR, _ACCENT, 0.55 if option.is_chosen else 0.2)
    canvas.rect(corner, (width, height), _EMPTY_BAR, rounding=4)
    canvas.rect(corner, (filled_width, height), fill_color, rounding=4)
    canvas.text(option.label, (left + 8, y), 14, _BRIGHT if option.is_chosen else _DIM, room=width - 62)
    if option.prob is not None:
        canvas.text(f"{option.prob:.0%}", (right - 8, y), 14, _BRIGHT, "right")


def _draw_real(canvas: Canvas, left: float, right: float, y: float, real: ShownReal) -> None:
    """Draw a continuous action as a marker on a scale, over a band that shows the policy's spread."""
    # An unbounded scale reaches as far as what is drawn on it.
    extent = max(1.0, abs(real.value), *map(abs, real.spread or ()))
    low = real.low if math.isfinite(real.low) else -extent
    high = real.high if math.isfinite(real.high) else extent

    def to_x(value: float) -> float:
        return left + (right - left) * (value - low) / max(high - low, 1e-9)

    canvas.text(f"{real.value:+.2f}", (right, y), 16, _BRIGHT, "right")
    canvas.rect((left, y + 18), (right - left, 20), _EMPTY_BAR, rounding=4)
    if real.spread:
        start, end = map(to_x, real.spread)
        canvas.rect((start, y + 18), (end - start, 20), mix(_EMPTY_BAR, _ACCENT, 0.5), rounding=4)
    canvas.rect((to_x(real.value) - 2, y + 14), (4, 28), _BRIGHT, rounding=2)
    canvas.text(format_number(low), (left, y + 52), 13, _DIM)
    canvas.text(format_number(high), (right, y + 52), 13, _DIM, "right")


def draw_observation(
    canvas: Canvas, size: Point, layout: ObservationLayout, observation: Float32Array, reason: str
) -> None:
    """Draw the first numbers of an observation as bars. `reason` is a sentence on why the env has no picture."""
    canvas.text(f"{reason} The agent sees:", (40, 40), 18, _DIM)
    names = (f"{block.name}[{index}]" for block in layout.blocks for index in range(block.size))
    values = observation[: 2 * _OBSERVATION_ROWS].tolist()
    for index, (name, value) in enumerate(zip(names, values, strict=False)):
        column, row = divmod(index, _OBSERVATION_ROWS)
        x = 40 + size[0] / 2 * column
        y = 86 + _ROW_HEIGHT * row
        length = 70 * math.tanh(value) if math.isfinite(value) else 0  # from the middle of the bar
        canvas.text(name, (x, y), 15, _DIM, room=170)
        canvas.rect((x + 180, y - 8), (140, 16), _EMPTY_BAR)
        canvas.rect((x + 250 + min(length, 0), y - 8), (abs(length), 16), _ACCENT)
        canvas.text(format_number(value), (x + 400, y), 15, _BRIGHT, "right")
