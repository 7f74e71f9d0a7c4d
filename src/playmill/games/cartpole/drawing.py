"""The cart on its track."""

import math
from collections.abc import Sequence

from playmill import kit
from playmill.games.cartpole.rules import HALF_POLE, RIGHT, TICK, TRACK_END

_WIDTH, _HEIGHT, _FLOOR = 960.0, 720.0, 470.0
_SCALE = 170.0  # canvas units a metre
_STEEL, _CART, _POLE, _FALLEN = (70, 82, 120), (84, 200, 255), (255, 196, 110), (255, 84, 104)


def draw(canvas: kit.Canvas, moments: Sequence[kit.Moment]) -> None:
    state, action, outcome = moments[-1]
    left, right = _WIDTH / 2 - TRACK_END * _SCALE, _WIDTH / 2 + TRACK_END * _SCALE
    canvas.line([(left, _FLOOR - 24), (left, _FLOOR), (right, _FLOOR), (right, _FLOOR - 24)], _STEEL, 4)
    x, y, length = _WIDTH / 2 + state.position * _SCALE, _FLOOR - 56, 2 * HALF_POLE * _SCALE
    canvas.rect((x - 48, y), (96, 38), _CART, rounding=8)
    for side in (-1, 1):
        canvas.circle((x + 28 * side, _FLOOR - 13), 11, _STEEL)
    tip = (x + length * math.sin(state.angle), y - length * math.cos(state.angle))
    canvas.line([(x, y), tip], _FALLEN if outcome == kit.FAILURE else _POLE, 9)
    canvas.circle((x, y), 8, _STEEL)
    if action is not None:
        side = 1 if action.push == RIGHT else -1
        canvas.polygon([(x - side * 56, y + 19), (x - side * 74, y + 8), (x - side * 74, y + 30)], _POLE)


DRAWING = kit.Drawing(draw, _WIDTH, _HEIGHT, steps_per_second=1 / TICK)
