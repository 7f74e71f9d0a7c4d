"""`kit.Canvas` on a pygame surface.

The extras of many envs install plain pygame over pygame-ce, so this uses only what both have. That leaves out
`aacircle`, and the width of `aaline`, so circles and thick lines are drawn as polygons.
"""

import functools
import itertools
import math
from collections.abc import Sequence
from typing import Literal

import numpy as np
import pygame
from numpy.typing import NDArray

from playmill.kit.drawing import Color, Point

_FONT_SCALE = 1.4  # pygame shrinks its built-in font by about this
_MAX_TEXT_LENGTH = 300
_TEXT_ANCHORS = {"left": "midleft", "centre": "center", "right": "midright"}
_PIXEL_ART_ZOOM = 3  # an image that is enlarged this much keeps its hard edges


class PygameCanvas:
    """A canvas of `width` × `height` units, as large as fits in the middle of a surface. It clips what is drawn."""

    def __init__(self, surface: pygame.Surface, width: float, height: float) -> None:
        self._scale = min(surface.get_width() / width, surface.get_height() / height)  # pixels for each unit
        area = pygame.Rect(0, 0, max(1, round(width * self._scale)), max(1, round(height * self._scale)))
        area.center = surface.get_rect().center
        self._surface = surface.subsurface(area.clip(surface.get_rect()))

    def subcanvas(self, corner: Point, size: Point, width: float, height: float) -> "PygameCanvas":
        """Return a canvas of `width` × `height` units of its own, fitted into a rectangle of this one."""
        area = self._to_rect(corner, size).clip(self._surface.get_rect())
        return PygameCanvas(self._surface.subsurface(area), width, height)

    def draw_image(self, pixels: NDArray[np.uint8]) -> None:
        """Fill the canvas with an RGB image of shape (height, width, 3)."""
        image = pygame.surfarray.make_surface(pixels.swapaxes(0, 1))
        is_pixel_art = self._surface.get_width() >= _PIXEL_ART_ZOOM * image.get_width()
        resize = pygame.transform.scale if is_pixel_art else pygame.transform.smoothscale
        self._surface.blit(resize(image, self._surface.get_size()), (0, 0))

    # The methods of `kit.Canvas`, which documents them.

    def rect(self, corner: Point, size: Point, color: Color, width: float = 0, rounding: float = 0) -> None:
        area = self._to_rect(corner, size)
        pygame.draw.rect(self._surface, color, area, self._whole_pixels(width), self._whole_pixels(rounding))

    def circle(self, centre: Point, radius: float, color: Color, width: float = 0) -> None:
        if not self._may_be_visible(centre, radius):
            return
        # An antialiased edge runs through the centres of the outermost pixels.
        outer_radius = max(radius * self._scale, 1) - 0.5
        inner_radius = outer_radius - (self._whole_pixels(width) - 1)
        outer = _circle_points(self._to_pixels(centre), outer_radius)
        if not width or inner_radius <= 0:
            _fill_antialiased(self._surface, color, outer)
        elif inner_radius == outer_radius:
            pygame.draw.aalines(self._surface, color, True, outer)
        else:  # a ring is one polygon, which runs round the outside and back round the inside
            inner = _circle_points(self._to_pixels(centre), inner_radius)
            _fill_antialiased(self._surface, color, [*outer, outer[0], inner[0], *reversed(inner)])

    def polygon(self, points: Sequence[Point], color: Color, width: float = 0) -> None:
        if not width:
            pygame.draw.polygon(self._surface, color, [self._to_pixels(point) for point in points])
            width = 1 / self._scale  # an outline of one pixel smooths the edge
        self.line([*points, points[0]], color, width)

    def line(self, points: Sequence[Point], color: Color, width: float = 1) -> None:
        thickness = self._whole_pixels(width)
        for start, end in itertools.pairwise(map(self._to_pixels, points)):
            length = math.dist(start, end)
            if thickness == 1 or length == 0:
                pygame.draw.aaline(self._surface, color, start, end)
                continue
            # (dx, dy) leads from the middle of the line to its edge, at a right angle.
            dx = (start[1] - end[1]) / length * (thickness - 1) / 2
            dy = (end[0] - start[0]) / length * (thickness - 1) / 2
            one_side = [(x + dx, y + dy) for x, y in (start, end)]
            other_side = [(x - dx, y - dy) for x, y in (end, start)]
            _fill_antialiased(self._surface, color, one_side + other_side)

    def glow(self, centre: Point, radius: float, color: Color) -> None:
        # The radius and the colour are rounded, so that the cache of glows gets more hits.
        pixel_radius = min(2 * round(radius * self._scale / 2), max(self._surface.get_size()))
        if pixel_radius > 0 and self._may_be_visible(centre, radius):
            glow = _make_glow(pixel_radius, tuple(channel // 8 * 8 for channel in color))
            self._surface.blit(glow, glow.get_rect(center=self._to_pixels(centre)), special_flags=pygame.BLEND_RGB_ADD)

    def text(
        self,
        words: str,
        place: Point,
        size: float,
        color: Color,
        align: Literal["left", "centre", "right"] = "left",
        room: float | None = None,
    ) -> None:
        font = _load_font(max(1, round(size * self._scale * _FONT_SCALE)))
        words = "".join(letter if letter.isprintable() else " " for letter in words[:_MAX_TEXT_LENGTH])
        if room is not None:
            words = _shorten(words, font, room * self._scale)
        image = font.render(words, True, color)
        self._surface.blit(image, image.get_rect(**{_TEXT_ANCHORS[align]: self._to_pixels(place)}))

    def _to_pixels(self, point: Point) -> Point:
        return point[0] * self._scale, point[1] * self._scale

    def _to_rect(self, corner: Point, size: Point) -> pygame.Rect:
        """Return a rectangle in pixels. Its edges are rounded, and not its size, so that neighbours leave no gap."""
        left, top = map(round, self._to_pixels(corner))
        right, bottom = map(round, self._to_pixels((corner[0] + size[0], corner[1] + size[1])))
        return pygame.Rect(left, top, right - left, bottom - top)

    def _whole_pixels(self, length: float) -> int:
        """Return a length in whole pixels. Only 0 becomes 0, which pygame takes to mean a filled shape."""
        return max(1, round(length * self._scale)) if length else 0

    def _may_be_visible(self, centre: Point, radius: float) -> bool:
        diameter = 2 * radius * self._scale + 4  # with room for the antialiased edge
        return self._surface.get_rect().inflate(diameter, diameter).collidepoint(self._to_pixels(centre))


def _fill_antialiased(surface: pygame.Surface, color: Color, points: Sequence[Point]) -> None:
    """Fill a polygon, and smooth its edges."""
    pygame.draw.polygon(surface, color, [(x + 0.5, y + 0.5) for x, y in points])  # pygame rounds the corners down
    pygame.draw.aalines(surface, color, True, points)


def _circle_points(centre: Point, radius: float) -> list[Point]:
    """Return the corners of a polygon that is within a fifth of a pixel of the circle."""
    num_corners = 6 + int(5 * math.sqrt(radius))
    return [(centre[0] + radius * x, centre[1] + radius * y) for x, y in _unit_circle(num_corners)]


@functools.lru_cache(maxsize=256)
def _unit_circle(num_corners: int) -> list[Point]:
    angles = [math.tau * index / num_corners for index in range(num_corners)]
    return [(math.cos(angle), math.sin(angle)) for angle in angles]


def _shorten(text: str, font: pygame.font.Font, max_pixels: float) -> str:
    """Return `text` with enough of its middle left out to fit, because long names tend to differ at their ends."""
    shortened = text
    letters_at_each_end = len(text) // 2
    while letters_at_each_end > 1 and font.size(shortened)[0] > max_pixels:
        letters_at_each_end -= 1
        shortened = f"{text[:letters_at_each_end]}…{text[-letters_at_each_end:]}"
    return shortened


@functools.lru_cache(maxsize=64)
def _load_font(pixels: int) -> pygame.font.Font:
    pygame.font.init()
    # An env that renders with pygame quits it on closing, and that makes every loaded font invalid.
    pygame.register_quit(_load_font.cache_clear)
    return pygame.font.Font(None, pixels)


@functools.lru_cache(maxsize=256)
def _make_glow(radius: int, color: Color) -> pygame.Surface:
    """Return a square image that fades from `color` at its centre to black at `radius` pixels."""
    offsets = np.linspace(-1, 1, 2 * radius, dtype=np.float32)
    strength = np.maximum(1 - np.hypot(*np.meshgrid(offsets, offsets)), 0) ** 2
    return pygame.surfarray.make_surface((strength[..., None] * np.array(color, np.float32)).astype(np.uint8))
