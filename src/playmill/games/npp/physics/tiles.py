"""The shapes of the 38 tiles, and what follows for a level: its surfaces, and the barriers that enemies steer by."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from playmill import kit
from playmill.games.npp.level import CELL

EMPTY, FULL, HALVES, SLOPES, CONVEX, CONCAVE = 0, 1, 2, 6, 10, 14
GENTLE_THIN, GENTLE_THICK, STEEP_THIN, STEEP_THICK, GLITCHES, TILES = 18, 22, 26, 30, 34, 38
TOP_LEFT, TOP_RIGHT, BOTTOM_RIGHT, BOTTOM_LEFT = range(4)  # added to a family: the corner that is solid
HALF = CELL // 2

LINE, CONVEX_ARC, CONCAVE_ARC, DOOR = range(4)
PLACES = 13  # for a surface in a cell: the slanted one, and then the pieces
UPRIGHT_DOOR, FLAT_DOOR = 0, 1  # their shapes, in the places of the empty tile
RIGHT_EDGE, LOWER_EDGE, FIRM_BELOW, RIGHT_DOOR, LOWER_DOOR = 1, 2, 4, 8, 16  # bits of a half-cell

CORNERS = ((0, 0), (CELL, 0), (CELL, CELL), (0, CELL))
_LINES = {  # from x, y to x, y for each corner; the open side is on the right hand
    SLOPES: ((0, 24, 24, 0), (0, 0, 24, 24), (24, 0, 0, 24), (24, 24, 0, 0)),
    GENTLE_THIN: ((0, 12, 24, 0), (0, 0, 24, 12), (24, 12, 0, 24), (24, 24, 0, 12)),
    GENTLE_THICK: ((0, 24, 24, 12), (0, 12, 24, 24), (24, 0, 0, 12), (24, 12, 0, 0)),
    STEEP_THIN: ((0, 24, 12, 0), (12, 0, 24, 24), (24, 0, 12, 24), (12, 24, 0, 0)),
    STEEP_THICK: ((12, 24, 24, 0), (0, 0, 12, 24), (12, 0, 0, 24), (24, 24, 12, 0)),
}
# Each piece is 12 px long: its top left end, and whether it is upright. This is the order in which ties are broken.
_PIECES = [(x, y, False) for x in (0, 12) for y in (0, 12, 24)] + [(x, y, True) for x in (0, 12, 24) for y in (0, 12)]
FLAT_PLACES = sum(2 << place for place, (_, _, upright) in enumerate(_PIECES) if not upright)


class Shape(kit.Record):
    """A surface, from its cell's corner. A line runs from (x, y) along (wx, wy); an arc has that centre and quarter."""

    kind: kit.i64
    x: kit.f64
    y: kit.f64
    wx: kit.f64
    wy: kit.f64
    length: kit.f64
    left: kit.f64
    top: kit.f64
    right: kit.f64
    bottom: kit.f64


def family_of(tile: int) -> tuple[int, int]:
    """The family of a tile from 2 on, and its corner or side."""
    return tile - (tile - HALVES) % 4, (tile - HALVES) % 4


def _is_solid(tile: int, x: Any, y: Any) -> Any:
    family, corner = family_of(tile)
    inside = (x > 0) & (x < CELL) & (y > 0) & (y < CELL)
    if tile < HALVES or tile >= GLITCHES:
        return inside & (tile == FULL)
    if family == HALVES:
        return inside & (y < HALF, x > HALF, y > HALF, x < HALF)[corner]
    if family in _LINES:
        ax, ay, bx, by = _LINES[family][corner]
        return inside & ((bx - ax) * (y - ay) - (by - ay) * (x - ax) < 0)
    cx, cy = CORNERS[corner if family == CONVEX else corner - 2]
    return inside & (((x - cx) ** 2 + (y - cy) ** 2 < CELL**2) == (family == CONVEX))


def _facing(tile: int, x: int, y: int, upright: bool) -> int:
    """1 if the tile has a piece here that is open to the right or downwards, -1 for the other way, or else 0."""
    family, side = family_of(tile)
    across = x if upright else y
    if tile >= GLITCHES:
        is_there = (upright, across) == ((False, 0), (True, CELL), (False, CELL), (True, 0))[side]
        return _facing(FULL, x, y, upright) * is_there
    if across == HALF and family != HALVES:
        return 0
    before, after = (_is_solid(tile, *((x + gap, y + 6) if upright else (x + 6, y + gap))) for gap in (-0.01, 0.01))
    return int(before) - int(after)


def _line(kind: int, ax: int, ay: int, bx: int, by: int) -> tuple[float, ...]:
    length = math.sqrt((bx - ax) ** 2 + (by - ay) ** 2)
    return kind, ax, ay, bx - ax, by - ay, length, min(ax, bx), min(ay, by), max(ax, bx), max(ay, by)


def shapes() -> kit.Array[Shape]:
    """Row `tile × PLACES + place`."""
    table: Any = kit.records(Shape, TILES * PLACES)
    table[UPRIGHT_DOOR], table[FLAT_DOOR] = _line(DOOR, 0, -HALF, 0, HALF), _line(DOOR, -HALF, 0, HALF, 0)
    for tile in range(FULL, TILES):
        family, corner = family_of(tile)
        if family in _LINES:
            table[tile * PLACES] = _line(LINE, *_LINES[family][corner])
        elif family in (CONVEX, CONCAVE):
            kind, (x, y) = (CONVEX_ARC, CORNERS[corner]) if family == CONVEX else (CONCAVE_ARC, CORNERS[corner - 2])
            table[tile * PLACES] = (kind, x, y, -1 if x else 1, -1 if y else 1, 0, 0, 0, CELL, CELL)
        for place, (x, y, upright) in enumerate(_PIECES):
            if facing := _FACINGS[tile, place]:
                start, end = (x, y), (x, y + HALF) if upright else (x + HALF, y)
                is_reversed = (facing > 0) == upright
                table[tile * PLACES + 1 + place] = _line(LINE, *((*end, *start) if is_reversed else (*start, *end)))
    shaped: kit.Array[Shape] = table
    return shaped


def _barrier_places(tile: int) -> list[bool]:
    """For each piece's place, whether it lies on the outline of the half-cells that the tile covers at least partly."""
    covered = np.pad(PIXELS[tile].reshape(2, HALF, 2, HALF).any(axis=(1, 3)), 1)
    if tile >= GLITCHES:
        return list(_FACINGS[tile] != 0)
    return [
        covered[x // HALF + 1, y // HALF + 1] != covered[x // HALF + (not upright), y // HALF + upright]
        for x, y, upright in _PIECES
    ]


PIXELS = np.array([_is_solid(tile, *(np.indices((CELL, CELL)) + 0.5)) for tile in range(TILES)], np.int8)
"""[tile, x, y]: whether it is solid."""
_FACINGS = np.array([[_facing(tile, *piece) for piece in _PIECES] for tile in range(TILES)])
_BITS = 2 << np.arange(len(_PIECES))
_OWN_PIECES, _OUTLINES = (_FACINGS != 0) @ _BITS, np.array([_barrier_places(tile) for tile in range(TILES)]) @ _BITS


def _bit(x: int, y: int, upright: bool) -> int:
    return int(_BITS[_PIECES.index((x, y, upright))])


def _unshared(own: NDArray[Any], tiles: NDArray[Any]) -> NDArray[np.int16]:
    """Each cell's bits, less those that its neighbour has in the same place. Beyond the world all is full."""
    padded = own.astype(np.int16)[np.pad(tiles, ((0, 0), (1, 1), (1, 1)), constant_values=FULL)]
    bits: NDArray[np.int16] = padded[:, 1:-1, 1:-1].copy()
    for x, y, upright in _PIECES:
        if (across := x if upright else y) != HALF:
            dx, dy = (across // HALF - 1, 0) if upright else (0, across // HALF - 1)
            beside = np.roll(padded, (-dx, -dy), axis=(1, 2))[:, 1:-1, 1:-1]
            bits[beside & _bit(x - CELL * dx, y - CELL * dy, upright) != 0] &= ~_bit(x, y, upright)
    return bits


def surfaces(tiles: NDArray[Any]) -> NDArray[Any]:
    """For (levels, x, y) of whole worlds: a bit for each place in the cell that has a surface."""
    found: NDArray[Any] = _unshared(_OWN_PIECES, tiles) | ((tiles >= SLOPES) & (tiles < GLITCHES))
    return found


def barriers(tiles: NDArray[Any]) -> NDArray[np.int8]:
    """The same by half-cell: the edges on its right and below it that stop enemies."""
    count, width, height = tiles.shape
    edges = np.zeros((count, 2 * width + 1, 2 * height + 1), np.int8)  # shifted by one, for the world's top and left
    outlines, own = _unshared(_OUTLINES, tiles), _OWN_PIECES.astype(np.int16)[tiles]
    for x, y, upright in _PIECES:
        is_there, is_firm = (bits & _bit(x, y, upright) != 0 for bits in (outlines, own))
        found = is_there * np.int8(RIGHT_EDGE) if upright else is_there * (is_firm * np.int8(FIRM_BELOW) | LOWER_EDGE)
        edges[:, x // HALF + (not upright) :: 2, y // HALF + upright :: 2][:, :width, :height] |= found
    return edges[:, 1:, 1:]


def outline(tile: int) -> list[tuple[float, float]]:
    """For drawing. A full tile's corners go clockwise from the top left."""
    family, corner = family_of(tile)
    if tile < HALVES:
        return list(CORNERS[: 4 * tile])
    if family in (HALVES, GLITCHES):
        depth, (ax, ay), (bx, by) = 1 / 2 if family == HALVES else 1 / CELL, CORNERS[corner], CORNERS[corner - 3]
        dx, dy = (ay - by) * depth, (bx - ax) * depth
        return [(ax, ay), (bx, by), (bx + dx, by + dy), (ax + dx, ay + dy)]
    if family in _LINES:
        ax, ay, bx, by = _LINES[family][corner]
        points = [(ax, ay), (bx, by), *((x, y) for x, y in CORNERS if (bx - ax) * (y - ay) < (by - ay) * (x - ax))]
        x0, y0 = np.mean(points, axis=0)
        return sorted(points, key=lambda point: math.atan2(point[1] - y0, point[0] - x0))
    cx, cy = CORNERS[corner if family == CONVEX else corner - 2]
    turns = np.linspace(0, math.pi / 2, 9).tolist()
    return [CORNERS[corner], *((abs(cx - CELL * math.cos(each)), abs(cy - CELL * math.sin(each))) for each in turns)]
