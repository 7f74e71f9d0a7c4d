"""How `playmill watch` draws the cart and pole. This is plain Python, in canvas units, and y points down."""

import math
from collections.abc import Sequence

from playmill import kit
from playmill.games.cartpole.rules import MAX_POSITION, POLE_HALF_LENGTH, RIGHT, STEP_SECONDS
from playmill.kit.typing import Color

WIDTH = 960.0
HEIGHT = 720.0
UNITS_PER_METRE = 170.0
TRACK_Y = 470.0
HINGE_Y = TRACK_Y - 56  # the top of the cart

GREY = (70, 82, 120)
BLUE = (84, 200, 255)
AMBER = (255, 196, 110)
RED = (255, 84, 104)


def draw(canvas: kit.Canvas, moments: Sequence[kit.Moment]) -> None:
    """Draw the present moment, which is the last of `moments`."""
    state, action, outcome = moments[-1]
    cart_x = WIDTH / 2 + state.position * UNITS_PER_METRE
    _draw_track(canvas)
    _draw_cart(canvas, cart_x)
    _draw_pole(canvas, cart_x, state.angle, RED if outcome == kit.FAILURE else AMBER)
    if action is not None:  # an episode's first moment has none
        _draw_push(canvas, cart_x, 1 if action.push == RIGHT else -1)


def _draw_track(canvas: kit.Canvas) -> None:
    left = WIDTH / 2 - MAX_POSITION * UNITS_PER_METRE
    right = WIDTH / 2 + MAX_POSITION * UNITS_PER_METRE
    post_top = TRACK_Y - 24
    canvas.line([(left, post_top), (left, TRACK_Y), (right, TRACK_Y), (right, post_top)], GREY, width=4)


def _draw_cart(canvas: kit.Canvas, cart_x: float) -> None:
    canvas.rect((cart_x - 48, HINGE_Y), (96, 38), BLUE, rounding=8)
    for wheel_x in (cart_x - 28, cart_x + 28):
        canvas.circle((wheel_x, TRACK_Y - 13), 11, GREY)


def _draw_pole(canvas: kit.Canvas, cart_x: float, angle: float, color: Color) -> None:
    length = 2 * POLE_HALF_LENGTH * UNITS_PER_METRE
    hinge = (cart_x, HINGE_Y)
    tip = (cart_x + length * math.sin(angle), HINGE_Y - length * math.cos(angle))
    canvas.line([hinge, tip], color, width=9)
    canvas.circle(hinge, 8, GREY)


def _draw_push(canvas: kit.Canvas, cart_x: float, direction: int) -> None:
    """Draw an arrowhead behind the cart, pointing right for a `direction` of 1 and left for -1."""
    tip_x = cart_x - direction * 56
    base_x = cart_x - direction * 74
    canvas.polygon([(tip_x, HINGE_Y + 19), (base_x, HINGE_Y + 8), (base_x, HINGE_Y + 30)], AMBER)


DRAWING = kit.Drawing(draw, WIDTH, HEIGHT, steps_per_second=1 / STEP_SECONDS)
