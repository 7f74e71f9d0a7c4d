"""The colours, shapes and drawing functions that the hunt and the arcade game share."""

import math
import random
from collections.abc import Sequence

from playmill import kit
from playmill.kit.typing import Color, Point

BLACK = (0, 0, 0)
BACKGROUND = (6, 8, 20)
WHITE = (226, 234, 255)
GREY = (120, 132, 170)
BLUE = (90, 210, 255)
GREEN = (96, 232, 140)
AMBER = (255, 190, 70)
RED = (255, 84, 104)
_FLAME = (255, 196, 110)
_FADED_TRAIL = (14, 16, 36)

OUTLINE_WIDTH = 2.2
PLAYER_RADIUS = 20.0  # as drawn; a smaller circle counts for hits
JUMP_DISTANCE = 30  # a ship that moves this many pixels between two points of its trail has jumped or wrapped

# A shape is a polygon with a radius of about 1, facing right.
PLAYER_SHAPE = ((1.0, 0.0), (-0.75, 0.68), (-0.4, 0.0), (-0.75, -0.68))
HUNTER_SHAPE = (
    (1.25, 0.0), (0.1, 0.4), (0.35, 1.0), (-0.9, 0.75), (-0.5, 0.0), (-0.9, -0.75), (0.35, -1.0), (0.1, -0.4),
)  # fmt: skip

# Positions in the sky are fractions of the canvas.
_star_rng = random.Random(7)
_STARS = [(_star_rng.random(), _star_rng.random(), _star_rng.random() ** 2) for _ in range(150)]  # x, y, nearness
_CLOUDS = ((0.2, 0.25, 0.55, (24, 8, 48)), (0.85, 0.8, 0.6, (0, 24, 48)))  # x, y, radius, colour


def point_at(origin: Point, angle: float, distance: float) -> Point:
    """Return the point that lies at `distance` from `origin`, in the direction `angle`."""
    return origin[0] + distance * math.cos(angle), origin[1] + distance * math.sin(angle)


def transform(shape: Sequence[Point], centre: Point, angle: float, radius: float) -> list[Point]:
    """Return the corners of `shape`, scaled to `radius`, rotated by `angle` and moved to `centre`."""
    cosine = radius * math.cos(angle)
    sine = radius * math.sin(angle)
    return [(centre[0] + x * cosine - y * sine, centre[1] + x * sine + y * cosine) for x, y in shape]


def flame_length(frame: int) -> float:
    """Return the length of an engine's flickering flame in this frame, in radii of its ship."""
    return 0.55 + 0.25 * math.sin(frame * 1.7) * math.sin(frame * 0.6)


def draw_sky(canvas: kit.Canvas, size: Point, camera_focus: Point = (0.0, 0.0)) -> None:
    """Fill the canvas with clouds and stars. Nearer stars are brighter, and move faster when the camera does."""
    width, height = size
    canvas.rect((0, 0), size, BACKGROUND)
    for x, y, radius, color in _CLOUDS:
        canvas.glow((x * width, y * height), radius * height, color)
    for x, y, nearness in _STARS:
        parallax = 0.1 + 0.4 * nearness
        star_x = (x * width - camera_focus[0] * parallax) % width
        star_y = (y * height - camera_focus[1] * parallax) % height
        canvas.circle((star_x, star_y), 0.8 + 1.2 * nearness, kit.mix(BACKGROUND, WHITE, 0.2 + 0.6 * nearness))


def draw_ship(
    canvas: kit.Canvas, shape: Sequence[Point], centre: Point, angle: float, radius: float, color: Color, flame: float
) -> None:
    """Draw a glowing ship that faces `angle`. `flame` is the length of its engine's flame, or 0 for none."""
    canvas.glow(centre, 3.2 * radius, kit.mix(BLACK, color, 0.45))
    if flame:
        flame_shape = ((-0.5, 0.26), (-0.7 - flame, 0.0), (-0.5, -0.26))
        canvas.polygon(transform(flame_shape, centre, angle, radius), _FLAME)
    hull = transform(shape, centre, angle, radius)
    canvas.polygon(hull, kit.mix(BACKGROUND, color, 0.3))
    canvas.polygon(hull, color, OUTLINE_WIDTH)
    cockpit = point_at(centre, angle, 0.15 * radius)
    canvas.circle(cockpit, 0.13 * radius, WHITE)


def draw_trail(canvas: kit.Canvas, points: Sequence[Point], color: Color, zoom: float = 1.0) -> None:
    """Draw a line through `points`, oldest first, that fades toward the oldest and breaks where the ship jumped."""
    for index in range(1, len(points)):
        segment = points[index - 1 : index + 1]
        if math.dist(*segment) < JUMP_DISTANCE * zoom:
            recency = index / len(points)
            canvas.line(segment, kit.mix(_FADED_TRAIL, color, 0.75 * recency), 1 + 2.5 * recency)
