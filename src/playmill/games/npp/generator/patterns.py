"""Regular patterns of mines and platforms across a large layout. Positions named x and y are in record units."""

import numpy as np

from playmill.games.npp import kinds
from playmill.games.npp.generator.draft import (
    ABOVE,
    BELOW,
    ON_LEFT,
    ON_RIGHT,
    UNITS_PER_TILE,
    Direction,
    LevelDraft,
    TileStrip,
    centre,
)
from playmill.games.npp.generator.placement import points_along
from playmill.games.npp.grid import COLUMNS, FACING_DOWN, FACING_LEFT, FACING_RIGHT, FACING_UP, ROWS
from playmill.games.npp.physics import tiles

_CLEARANCE = 5  # between a goal and a mine
_HALF_TILE = UNITS_PER_TILE // 2
_WALLS = (ON_LEFT, ON_RIGHT)
_SIDE_CHOICES = (
    (BELOW,),
    (BELOW,),
    (ABOVE,),
    _WALLS,
    _WALLS,
    (BELOW, ABOVE),
    (ABOVE, *_WALLS),
    (BELOW, ABOVE, *_WALLS),
)


def _slant_midpoint(tile: int) -> tuple[int, int]:
    """Return the point of a tile's slanted or round side that is nearest to its centre, as an offset from that."""
    solid = tiles.SOLID_PIXELS[tile]
    on_edge = np.argwhere((solid[:-1, :-1] != solid[1:, 1:]) | (solid[:-1, 1:] != solid[1:, :-1])) + 1 - 12
    x, y = np.rint(on_edge.mean(axis=0) / 6).astype(int).tolist()
    return x, y


_SLANT_MIDPOINTS = {tile: _slant_midpoint(tile) for tile in range(tiles.SLOPES, tiles.GLITCHES)}


def _region(draft: LevelDraft, whole_percent: int = 35) -> tuple[range, range]:
    """Return the x and y of the whole level, or more often of a part of it around the path."""
    rng = draft.rng
    x, y = centre(rng.choice(draft.path))
    half_width, half_height = (200, 200) if rng.chance(whole_percent) else (rng.randint(10, 60), rng.randint(8, 50))
    xs = range(max(x - half_width, UNITS_PER_TILE), min(x + half_width, UNITS_PER_TILE * (COLUMNS + 1)) + 1)
    return xs, range(max(y - half_height, UNITS_PER_TILE), min(y + half_height, UNITS_PER_TILE * (ROWS + 1)) + 1)


def _strips(draft: LevelDraft, sides: tuple[Direction, ...]) -> list[TileStrip]:
    return [strip for side in sides for strip in draft.strips(side)]


def line_surfaces(draft: LevelDraft, kind: int) -> None:
    """Line the floors, walls or ceilings of a region with mines: in runs with gaps, singly, or some of them wholly."""
    rng = draft.rng
    xs, ys = _region(draft)
    sides = rng.choice(_SIDE_CHOICES)
    spacing = rng.choice([2, 2, 3, 4, 4])
    covered, free = rng.choice(
        [
            (rng.randint(4, 20), rng.randint(8, 24)),
            (rng.randint(4, 20), rng.randint(8, 24)),
            (spacing, rng.randint(7, 24)),
        ]
    )
    percent = rng.randint(60, 110)
    if rng.chance(30):
        free = 0
        percent = 100 if sides == (ABOVE,) else rng.randint(20, 60)
    for strip in _strips(draft, sides):
        phase = rng.randint(0, covered + free)
        if rng.chance(percent):
            for index, (x, y) in enumerate(points_along(strip, spacing, _HALF_TILE)):
                if x in xs and y in ys and (phase + spacing * index) % (covered + free) < covered:
                    draft.add(kind, x, y, clearance=_CLEARANCE)


def mine_corners(draft: LevelDraft, kind: int) -> None:
    """Put one to three mines on the ends of a region's floors, walls or ceilings."""
    rng = draft.rng
    xs, ys = _region(draft)
    count = rng.choice([1, 1, 2, 3])
    percent = rng.randint(30, 100)
    for strip in _strips(draft, rng.choice(_SIDE_CHOICES)):
        points = list(points_along(strip, 2, _HALF_TILE))
        for end in (points[:count], points[-count:]):
            if end[0][0] in xs and end[0][1] in ys and rng.chance(percent):
                for x, y in end:
                    draft.add(kind, x, y, clearance=_CLEARANCE)


def mine_slopes(draft: LevelDraft, kind: int) -> None:
    """Put mines on a region's slanted and round tiles."""
    xs, ys = _region(draft)
    percent = draft.rng.choice([20, 40, 70, 100])
    for row, column in np.argwhere(draft.tiles >= tiles.SLOPES).tolist():
        x, y = centre((column, row))
        dx, dy = _SLANT_MIDPOINTS[int(draft.tiles[row, column])]
        if x in xs and y in ys and draft.rng.chance(percent):
            draft.add(kind, x + dx, y + dy, clearance=_CLEARANCE)


def lattice(
    draft: LevelDraft, pitch_x: int, pitch_y: int, percent: int, whole_percent: int = 35
) -> list[tuple[int, int]]:
    """Return this percentage of the points of a lattice that lie in a region's empty tiles. It may be irregular."""
    rng = draft.rng
    xs, ys = _region(draft, whole_percent)
    stagger = rng.choice([0, pitch_x // 2])
    jitter = rng.choice([0, 0, 2, 4])
    points = []
    for row, y in enumerate(ys[::-pitch_y]):
        for x in xs[stagger * (row % 2) :: pitch_x]:
            point = (x // 2 * 2 + rng.randint(-jitter, jitter), y // 2 * 2 + rng.randint(-jitter, jitter))
            if draft.is_empty_at(*point) and rng.chance(percent):
                points.append(point)
    return points


def mine_air(draft: LevelDraft, kind: int) -> None:
    """Hang mines in the air of a region, singly or in short lines."""
    rng = draft.rng
    dx, dy = rng.choice([(2, 0), (4, 0), (0, 2), (0, 4), (2, 2), (2, -2)])
    length = rng.choice([1, 1, 1, 2, 3, 5])
    pitch_x, pitch_y = dx * (length - 1) + rng.randint(9, 26), abs(dy) * (length - 1) + rng.randint(9, 22)
    for x, y in lattice(draft, pitch_x, pitch_y, rng.randint(50, 110)):
        for index in range(length):
            if draft.is_empty_at(x + index * dx, y + index * dy):
                draft.add(kind, x + index * dx, y + index * dy, clearance=_CLEARANCE + 1)


def mine_barriers(draft: LevelDraft, kind: int) -> None:
    """Draw lines of mines from wall to wall or from floor to ceiling across the path, each with one gap."""
    rng = draft.rng
    is_vertical = rng.chance(55)
    dx, dy = (0, 1) if is_vertical else (1, 0)
    spacing = rng.choice([2, 4, 4])
    gap = rng.randint(7, 16)
    for tile in draft.path[rng.randint(3, 10) :: rng.randint(7, 30)]:
        x, y = centre(tile)
        start = end = 0
        while draft.is_empty_at(x + dx * (start - 1), y + dy * (start - 1)):
            start -= 1
        while draft.is_empty_at(x + dx * end, y + dy * end):
            end += 1
        gap_start = rng.randint(max(start, end - 24) - 1 if is_vertical else start - 1, end - gap + 1)
        for offset in range(start, end + 1, spacing):
            if not gap_start < offset < gap_start + gap:
                draft.add(kind, x + dx * offset, y + dy * offset, clearance=_CLEARANCE + 1)


def add_platform_field(draft: LevelDraft, fills_level: bool = False) -> None:
    """Fill a region with bounce blocks or short one-way platforms that are a jump apart."""
    rng = draft.rng
    kind = rng.choice([kinds.BOUNCE_BLOCK] * 3 + [kinds.ONE_WAY] * 2)
    length = rng.choice([1, 1, 1, 2, 3]) if kind == kinds.BOUNCE_BLOCK else rng.randint(1, 4)
    pitch_x = UNITS_PER_TILE * length + rng.randint(8, 34)
    for x, y in lattice(draft, pitch_x, rng.randint(9, 18), rng.randint(45, 110), 100 if fills_level else 20):
        for offset in range(0, UNITS_PER_TILE * length, UNITS_PER_TILE):
            if draft.is_empty_at(x + offset, y):
                draft.add(kind, x + offset, y, FACING_UP, clearance=_CLEARANCE)


def add_one_way_gate(draft: LevelDraft) -> None:
    """Close the path with one-way platforms, which let the ninja on but not back."""
    index = draft.rng.randint(1, len(draft.path) - 1)
    (x0, y0), (x1, y1) = centre(draft.path[index - 1]), centre(draft.path[index])
    step = ((x1 - x0) // UNITS_PER_TILE, (y1 - y0) // UNITS_PER_TILE)
    orientation = {ON_RIGHT: FACING_RIGHT, BELOW: FACING_DOWN, ON_LEFT: FACING_LEFT, ABOVE: FACING_UP}[step]
    for sign in (-1, 1):
        for offset in range(sign > 0, 5):
            dx, dy = (sign * offset * UNITS_PER_TILE * abs(along) for along in reversed(step))
            if not draft.is_empty_at(x1 + dx, y1 + dy):
                break
            draft.add(kinds.ONE_WAY, (x0 + x1) // 2 + dx, (y0 + y1) // 2 + dy, orientation)


def add_pads(draft: LevelDraft) -> None:
    """Put launch pads on the floors under the path, or boost pads along it."""
    rng = draft.rng
    is_boost = rng.chance(25)
    for _ in range(rng.randint(1, 4)):
        column, row = rng.choice(draft.path)
        while not is_boost and draft.tile(column, row + 1) == tiles.EMPTY:
            row += 1
        x, y = centre((column, row))
        if is_boost:
            draft.add(kinds.BOOST_PAD, x, y, clearance=_CLEARANCE)
        elif draft.tile(column, row + 1) == tiles.FULL:
            orientation = FACING_UP + rng.choice([0, 0, 0, 0, -1, 1])
            draft.add(kinds.LAUNCH_PAD, x, y + _HALF_TILE, orientation, clearance=_CLEARANCE)
