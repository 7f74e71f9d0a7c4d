"""Draws an emblem for each family of items: a gold outline of its shape, with a gem in the colour of its rarity."""

import math

from playmill import kit
from playmill.kit.typing import Color, Point

_BLACK = (0, 0, 0)
_WHITE = (255, 255, 255)
_GOLD = (214, 170, 84)
_GEM_FACETS = 8

Outline = list[Point]  # in pixels from the emblem's centre


def _mirrored(right_half: Outline) -> Outline:
    return right_half + [(-x, y) for x, y in reversed(right_half)]


def _band(radius: float, width: float, centre_y: float, start: float = 0.0, stop: float = 1.0) -> Outline:
    """Return an arc of a circle, from `start` to `stop` turns clockwise from the top."""
    angles = [math.tau * (start + (stop - start) * step / 48) for step in range(49)]

    def arc(r: float) -> Outline:
        return [(r * math.sin(angle), centre_y - r * math.cos(angle)) for angle in angles]

    return arc(radius) + arc(radius - width)[::-1]


_SHIELD = _mirrored([(0, -90), (74, -66), (70, 10), (44, 62), (0, 94)])
_ROD = _mirrored([(16, -70), (7, -30), (6, 92)])
_HAMMER = _mirrored([(52, -92), (52, -30), (8, -30), (8, 94)])
_BOW = _band(92, 14, 50, -0.22, 0.22)

# Each family's outline and the position of its gem, by its noun. A family that is not here is drawn as a rod.
_EMBLEMS: dict[str, tuple[Outline, Point]] = {
    "ring": (_band(80, 18, 12), (0, -64)),
    "amulet": (_band(70, 7, -24), (0, 56)),
    "belt": (_mirrored([(130, -24), (130, 24)]), (0, 0)),
    "body armour": (_mirrored([(0, -62), (30, -86), (92, -60), (78, -14), (56, -22), (48, 40), (58, 88)]), (0, -8)),
    "helmet": (_mirrored([(0, -88), (46, -72), (70, -24), (70, 80), (26, 80), (26, 16), (0, 30)]), (0, -36)),
    "gloves": (
        [(-44, 90), (-50, -60), (-20, -88), (34, -80), (40, -6), (70, -30), (84, -8), (40, 50), (40, 90)],
        (-4, 8),
    ),
    "boots": ([(-58, -88), (16, -88), (12, 24), (84, 58), (84, 88), (-60, 88)], (-22, -40)),
    "shield": (_SHIELD, (0, -10)),
    "buckler": (_band(84, 84, 0), (0, 0)),
    "focus": (_mirrored([(0, -94), (74, 0), (0, 94)]), (0, 0)),
    "bow": (_BOW, (0, -36)),
    "crossbow": (_BOW, (0, -36)),
    "quiver": (_mirrored([(42, -88), (30, 90)]), (0, -20)),
    "one hand mace": (_HAMMER, (0, -60)),
    "two hand mace": (_HAMMER, (0, -60)),
}


def draw_emblem(canvas: kit.Canvas, noun: str, centre: Point, gem_color: Color) -> None:
    x, y = centre
    outline, (gem_x, gem_y) = _EMBLEMS.get(noun, (_ROD, (0, -66)))
    canvas.glow((x, y - 20), 190, kit.mix(_BLACK, gem_color, 0.45))
    canvas.polygon([(x + dx + 4, y + dy + 5) for dx, dy in outline], kit.mix(_GOLD, _BLACK, 0.6))  # its shadow
    canvas.polygon([(x + dx, y + dy) for dx, dy in outline], _GOLD)
    _draw_gem(canvas, (x + gem_x, y + gem_y), gem_color)


def _draw_gem(canvas: kit.Canvas, centre: Point, color: Color) -> None:
    x, y = centre
    canvas.circle(centre, 34, kit.mix(_GOLD, _BLACK, 0.3))
    angles = [(corner + 0.5) * math.tau / _GEM_FACETS for corner in range(_GEM_FACETS + 1)]
    outer = [(x + 29 * math.cos(angle), y + 29 * math.sin(angle)) for angle in angles]
    inner = [(x + 15 * math.cos(angle), y + 15 * math.sin(angle)) for angle in angles]
    for facet in range(_GEM_FACETS):
        shade = 0.35 + 0.22 * (math.cos(angles[facet]) + math.sin(angles[facet]))  # lit from the upper left
        corners = [outer[facet], outer[facet + 1], inner[facet + 1], inner[facet]]
        canvas.polygon(corners, kit.mix(color, _BLACK, shade))
    canvas.polygon(inner[:_GEM_FACETS], kit.mix(color, _WHITE, 0.3))
