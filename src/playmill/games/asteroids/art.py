"""The look that the hunt and the arcade game share."""

import math
import random
from collections.abc import Sequence
from typing import NamedTuple

from playmill import kit
from playmill.kit.drawing import Color, Point

SPACE, INK, FAINT = (6, 8, 20), (226, 234, 255), (120, 132, 170)
PLAYER = (90, 210, 255)
PHASE_COLORS = ((96, 232, 140), (255, 190, 70), (255, 84, 104))

PLAYER_SHAPE = ((1.0, 0.0), (-0.75, 0.68), (-0.4, 0.0), (-0.75, -0.68))
HUNTER_SHAPE = (
    (1.25, 0.0),
    (0.1, 0.4),
    (0.35, 1.0),
    (-0.9, 0.75),
    (-0.5, 0.0),
    (-0.9, -0.75),
    (0.35, -1.0),
    (0.1, -0.4),
)

_sky = random.Random(7)
_STARS = [(_sky.random(), _sky.random(), _sky.random() ** 2) for _ in range(150)]  # x, y and nearness
_CLOUDS = ((0.2, 0.25, 0.55, (24, 8, 48)), (0.85, 0.8, 0.6, (0, 24, 48)))  # x, y, radius and colour


class Camera(NamedTuple):
    """Puts the arena's `focus` at the canvas's `middle`."""

    focus: Point = (0.0, 0.0)
    middle: Point = (0.0, 0.0)
    zoom: float = 1.0

    def at(self, x: float, y: float) -> Point:
        return self.middle[0] + (x - self.focus[0]) * self.zoom, self.middle[1] + (y - self.focus[1]) * self.zoom


def toward(point: Point, angle: float, distance: float) -> Point:
    return point[0] + distance * math.cos(angle), point[1] + distance * math.sin(angle)


def turned(shape: Sequence[Point], centre: Point, angle: float, size: float) -> list[Point]:
    cosine, sine = size * math.cos(angle), size * math.sin(angle)
    return [(centre[0] + x * cosine - y * sine, centre[1] + x * sine + y * cosine) for x, y in shape]


def draw_sky(canvas: kit.Canvas, size: Point, drift: Point = (0.0, 0.0)) -> None:
    canvas.rect((0, 0), size, SPACE)
    for x, y, radius, color in _CLOUDS:
        canvas.glow((x * size[0], y * size[1]), radius * size[1], color)
    for x, y, nearness in _STARS:
        depth = 0.1 + 0.4 * nearness
        place = ((x * size[0] - drift[0] * depth) % size[0], (y * size[1] - drift[1] * depth) % size[1])
        canvas.circle(place, 0.8 + 1.2 * nearness, kit.mix(SPACE, INK, 0.2 + 0.6 * nearness))


def draw_ship(
    canvas: kit.Canvas, shape: Sequence[Point], centre: Point, angle: float, size: float, color: Color, flame: float = 0
) -> None:
    canvas.glow(centre, 3.2 * size, kit.mix((0, 0, 0), color, 0.45))
    if flame:
        fire = ((-0.5, 0.26), (-0.7 - flame, 0.0), (-0.5, -0.26))
        canvas.polygon(turned(fire, centre, angle, size), (255, 196, 110))
    outline = turned(shape, centre, angle, size)
    canvas.polygon(outline, kit.mix(SPACE, color, 0.3))
    canvas.polygon(outline, color, 2.2)
    canvas.circle(toward(centre, angle, 0.15 * size), 0.13 * size, INK)


def draw_trail(canvas: kit.Canvas, points: Sequence[Point], color: Color, longest_step: float) -> None:
    """It fades toward its oldest point, and breaks where the ship jumped."""
    for index in range(1, len(points)):
        if math.dist(points[index - 1], points[index]) < longest_step:
            age = index / len(points)
            canvas.line(points[index - 1 : index + 1], kit.mix((14, 16, 36), color, 0.75 * age), 1 + 2.5 * age)


def flicker(frame: int) -> float:
    return 0.55 + 0.25 * math.sin(frame * 1.7) * math.sin(frame * 0.6)
