"""Drawing ninjas as stick figures."""

import math

from playmill import kit
from playmill.games.npp.drawing import colors
from playmill.games.npp.state import DEAD, WALL_SLIDING, Ninja
from playmill.kit.typing import Color


def draw_ninja(canvas: kit.Canvas, ninja: Ninja) -> None:
    """Draw the player, which is red and ringed once it has died."""
    color = colors.BLACK
    if ninja.mode == DEAD:
        color = colors.RED
        canvas.circle((ninja.x, ninja.y), 15, color, 1.5)
    wall = ninja.wall if ninja.mode == WALL_SLIDING else 0.0
    draw_figure(canvas, ninja.x, ninja.y, color, ninja.vx, ninja.airborne, wall)


def draw_figure(
    canvas: kit.Canvas, x: float, y: float, color: Color, vx: float = 0.0, airborne: bool = True, wall: float = 0.0
) -> None:
    """Draw a figure that leans with its speed and swings its limbs. `wall` is the normal of a wall that it holds."""
    lean = min(max(vx, -3), 3)
    stride = 4 if airborne else 1.5 + 4 * math.sin(x / 6) * abs(lean) / 3
    right_foot = (x + stride, y + (7 if airborne else 10))
    right_hand = (x + stride + lean, y - 4 if airborne else y)
    other_hand = (x - 10 * wall, y - 6) if wall else (x - stride + lean, y)
    canvas.circle((x + lean, y - 7), 3.2, color)  # head
    canvas.line([(x + lean, y - 5), (x, y + 2)], color, 3)  # body
    canvas.line([(x - stride, y + 10), (x, y + 2), right_foot], color, 2)  # legs
    canvas.line([other_hand, (x + lean, y - 3), right_hand], color, 1.5)  # arms
