"""`kit.Canvas` on a pygame surface.

The extras of many envs install plain pygame over pygame-ce, so this uses only what both have. That leaves out
`aacircle`, and the width of `aaline`.
"""

import functools
import itertools
import math
from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
import pygame
from numpy.typing import NDArray

from playmill.kit.drawing import Color, Point

_FONT_SCALE = 1.4  # pygame shrinks its built-in font by about this


class PygameCanvas:
    """`width` × `height` units, as large as fits in the middle of the surface. Nothing is drawn outside them."""

    def __init__(self, surface: pygame.Surface, width: float, height: float) -> None:
        self._scale = scale = min(surface.get_width() / width, surface.get_height() / height)
        area = pygame.Rect(0, 0, max(1, round(width * scale)), max(1, round(height * scale)))
        area.center = surface.get_rect().center
        self._surface = surface.subsurface(area.clip(surface.get_rect()))

    def inner(self, corner: Point, size: Point, width: float, height: float) -> "PygameCanvas":
        """A canvas with units of its own, in a part of this one."""
        area = self._area(corner, size).clip(self._surface.get_rect())
        return PygameCanvas(self._surface.subsurface(area), width, height)

    def rect(self, corner: Point, size: Point, color: Color, width: float = 0, rounding: float = 0) -> None:
        pygame.draw.rect(self._surface, color, self._area(corner, size), self._stroke(width), self._stroke(rounding))

    def circle(self, centre: Point, radius: float, color: Color, width: float = 0) -> None:
        if not self._is_near(centre, radius):
            return
        # A smooth edge lies on the centres of the outermost pixels.
        outer_radius = max(radius * self._scale, 1) - 0.5
        inner_radius = outer_radius - (self._stroke(width) - 1)
        outer = _circle_points(self._at(centre), outer_radius)
        if not width or inner_radius <= 0:
            _fill(self._surface, color, outer)
        elif inner_radius == outer_radius:
            pygame.draw.aalines(self._surface, color, True, outer)
        else:
            inner = _circle_points(self._at(centre), inner_radius)
            _fill(self._surface, color, [*outer, outer[0], inner[0], *reversed(inner)])

    def polygon(self, points: Sequence[Point], color: Color, width: float = 0) -> None:
        if not width:
            pygame.draw.polygon(self._surface, color, [self._at(point) for point in points])
        self.line([*points, points[0]], color, width or 1 / self._scale)

    def line(self, points: Sequence[Point], color: Color, width: float = 1) -> None:
        pixels, stroke = [self._at(point) for point in points], self._stroke(width)
        for start, end in itertools.pairwise(pixels):
            length = math.dist(start, end)
            if stroke == 1 or not length:
                pygame.draw.aaline(self._surface, color, start, end)
                continue
            # From the middle of the line to its edge, at a right angle.
            dx = (start[1] - end[1]) / length * (stroke - 1) / 2
            dy = (end[0] - start[0]) / length * (stroke - 1) / 2
            one_side = [(x + dx, y + dy) for x, y in (start, end)]
            other_side = [(x - dx, y - dy) for x, y in (end, start)]
            _fill(self._surface, color, one_side + other_side)

    def glow(self, centre: Point, radius: float, color: Color) -> None:
        size = min(2 * round(radius * self._scale / 2), max(self._surface.get_size()))  # even, so that fewer are kept
        if size > 0 and self._is_near(centre, radius):
            light = _light(size, tuple(channel & ~7 for channel in color))
            self._surface.blit(light, light.get_rect(center=self._at(centre)), special_flags=pygame.BLEND_RGB_ADD)

    def text(
        self,
        words: str,
        place: Point,
        size: float,
        color: Color,
        align: Literal["left", "centre", "right"] = "left",
        room: float | None = None,
    ) -> None:
        font = _font(max(1, round(size * self._scale * _FONT_SCALE)))
        words = "".join(letter if letter.isprintable() else " " for letter in words[:300])
        whole, kept = words, len(words) // 2
        while room is not None and kept > 1 and font.size(words)[0] > room * self._scale:
            kept -= 1
            words = f"{whole[:kept]}…{whole[-kept:]}"  # long names tend to differ at their ends
        picture = font.render(words, True, color)
        anchor = {"left": "midleft", "centre": "center", "right": "midright"}[align]
        self._surface.blit(picture, picture.get_rect(**{anchor: self._at(place)}))

    def picture(self, pixels: NDArray[np.uint8]) -> None:
        """Fill the canvas with an array of (height, width, 3)."""
        source = pygame.surfarray.make_surface(pixels.swapaxes(0, 1))
        is_pixel_art = self._surface.get_width() >= 3 * source.get_width()
        resize = pygame.transform.scale if is_pixel_art else pygame.transform.smoothscale
        self._surface.blit(resize(source, self._surface.get_size()), (0, 0))

    def _at(self, point: Point) -> Point:
        return point[0] * self._scale, point[1] * self._scale

    def _area(self, corner: Point, size: Point) -> pygame.Rect:
        (left, top), (right, bottom) = self._at(corner), self._at((corner[0] + size[0], corner[1] + size[1]))
        return pygame.Rect(round(left), round(top), round(right) - round(left), round(bottom) - round(top))

    def _stroke(self, width: float) -> int:
        return max(1, round(width * self._scale)) if width else 0

    def _is_near(self, centre: Point, radius: float) -> bool:
        reach = 2 * radius * self._scale + 4
        return self._surface.get_rect().inflate(reach, reach).collidepoint(self._at(centre))


def _fill(surface: pygame.Surface, color: Color, points: Sequence[Point]) -> None:
    """A polygon with smooth edges. pygame rounds a filled one's corners down, hence the half pixel."""
    pygame.draw.polygon(surface, color, [(x + 0.5, y + 0.5) for x, y in points])
    pygame.draw.aalines(surface, color, True, points)


def _circle_points(centre: Point, radius: float) -> list[Point]:
    """The corners of a polygon that is within a fifth of a pixel of the circle."""
    return [(centre[0] + radius * x, centre[1] + radius * y) for x, y in _directions(6 + int(5 * math.sqrt(radius)))]


@functools.lru_cache(maxsize=256)
def _directions(count: int) -> list[Point]:
    return [(math.cos(math.tau * index / count), math.sin(math.tau * index / count)) for index in range(count)]


@functools.lru_cache(maxsize=64)
def _font(pixels: int) -> Any:
    pygame.font.init()
    pygame.register_quit(_font.cache_clear)  # an env that renders with pygame quits it on closing, and fonts die
    return pygame.font.Font(None, pixels)


@functools.lru_cache(maxsize=256)
def _light(radius: int, color: Color) -> pygame.Surface:
    offsets = np.linspace(-1, 1, 2 * radius, dtype=np.float32)
    strength = np.maximum(1 - np.hypot(*np.meshgrid(offsets, offsets)), 0) ** 2
    return pygame.surfarray.make_surface((strength[..., None] * np.array(color, np.float32)).astype(np.uint8))
