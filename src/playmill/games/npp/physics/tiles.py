"""The geometry of the 38 tiles.

The ninja and death balls collide with *surfaces*. A tile has at most one slanted line or quarter circle, and the
axis-aligned parts of its outline are cut into *edges* of 12 px. Other enemies steer by *barriers*, which outline the
half-cells that a tile covers. Where two neighbouring tiles have an edge or a barrier in the same place, both vanish.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from playmill import kit
from playmill.games.npp.grid import CELL_SIZE, HALF_CELL

EMPTY, FULL = 0, 1
# The other tiles come in families of four. A tile's id is its family's first id plus the index of its solid corner.
# Half tiles and glitch tiles (a single side, without area) add their solid side instead: top, right, bottom or left.
HALVES, SLOPES, CONVEX, CONCAVE = 2, 6, 10, 14
GENTLE_THIN, GENTLE_THICK, STEEP_THIN, STEEP_THICK, GLITCHES = 18, 22, 26, 30, 34
NUM_TILES = 38
TOP_LEFT, TOP_RIGHT, BOTTOM_RIGHT, BOTTOM_LEFT = range(4)

LINE, CONVEX_ARC, CONCAVE_ARC, DOOR = range(4)  # `Surface.kind`
SLOTS_PER_TILE = 13  # in the table of surfaces: the slanted line or arc, and then the 12 edges
VERTICAL_DOOR, HORIZONTAL_DOOR = 0, 1  # rows of that table, in the unused slots of the empty tile

# The bits of a half-cell in `LevelMap.barriers`. A floor is firm if it is a real edge, and not the box around a slope.
RIGHT_BARRIER, LOWER_BARRIER, FIRM_FLOOR, RIGHT_DOOR, LOWER_DOOR = 1, 2, 4, 8, 16

_CORNERS = ((0, 0), (CELL_SIZE, 0), (CELL_SIZE, CELL_SIZE), (0, CELL_SIZE))
_SLANTED_LINES = {  # by family and corner: (x0, y0, x1, y1), with the open side on the right hand
    SLOPES: ((0, 24, 24, 0), (0, 0, 24, 24), (24, 0, 0, 24), (24, 24, 0, 0)),
    GENTLE_THIN: ((0, 12, 24, 0), (0, 0, 24, 12), (24, 12, 0, 24), (24, 24, 0, 12)),
    GENTLE_THICK: ((0, 24, 24, 12), (0, 12, 24, 24), (24, 0, 0, 12), (24, 12, 0, 0)),
    STEEP_THIN: ((0, 24, 12, 0), (12, 0, 24, 24), (24, 0, 12, 24), (12, 24, 0, 0)),
    STEEP_THICK: ((12, 24, 24, 0), (0, 0, 12, 24), (12, 0, 0, 24), (24, 24, 12, 0)),
}


class Surface(kit.Record):
    """A line segment or quarter circle, relative to the top left corner of its cell or to the centre of its door.

    A line runs from (x, y) along the vector (wx, wy). An arc has its centre at (x, y), and lies in the quadrant
    with the signs (wx, wy).
    """

    kind: kit.i64
    x: kit.f64
    y: kit.f64
    wx: kit.f64
    wy: kit.f64
    length: kit.f64  # of a line
    left: kit.f64  # the bounding box
    top: kit.f64
    right: kit.f64
    bottom: kit.f64


class _TileEdge(NamedTuple):
    """A place in a cell where a tile can have an edge, given by its top left end."""

    x: int
    y: int
    is_vertical: bool

    @property
    def offset(self) -> int:
        """The edge's distance from the side of the cell that it is parallel to: 0, 12 or 24."""
        return self.x if self.is_vertical else self.y

    @property
    def bit(self) -> int:
        """The edge's bit in `MapCell.surfaces`."""
        return 2 << _EDGES.index(self)

    @property
    def half_cell_before(self) -> tuple[int, int]:
        """The column and row of the half-cell left of or above the edge, where the cell's own start at 1."""
        column, row = self.x // HALF_CELL, self.y // HALF_CELL
        return (column, row + 1) if self.is_vertical else (column + 1, row)


# Ties between equally near surfaces are broken in this order.
_HORIZONTAL_EDGES = [_TileEdge(x, y, False) for x in (0, 12) for y in (0, 12, 24)]
_EDGES = _HORIZONTAL_EDGES + [_TileEdge(x, y, True) for x in (0, 12, 24) for y in (0, 12)]
HORIZONTAL_EDGE_BITS = sum(edge.bit for edge in _HORIZONTAL_EDGES)


def _family_and_corner(tile: int) -> tuple[int, int]:
    corner = (tile - HALVES) % 4
    return tile - corner, corner


def _arc_centre(family: int, corner: int) -> tuple[int, int]:
    """Return the solid corner of a convex tile, or the opposite corner of a concave one."""
    return _CORNERS[corner if family == CONVEX else (corner + 2) % 4]


def _is_solid(tile: int, x: Any, y: Any) -> Any:
    """Return whether points, given as numbers or arrays, are strictly inside a tile's solid part."""
    family, corner = _family_and_corner(tile)
    in_cell = (x > 0) & (x < CELL_SIZE) & (y > 0) & (y < CELL_SIZE)
    if tile < HALVES or tile >= GLITCHES:
        return in_cell & (tile == FULL)
    if family == HALVES:
        return in_cell & (y < HALF_CELL, x > HALF_CELL, y > HALF_CELL, x < HALF_CELL)[corner]
    if family in _SLANTED_LINES:
        x0, y0, x1, y1 = _SLANTED_LINES[family][corner]
        return in_cell & ((x1 - x0) * (y - y0) - (y1 - y0) * (x - x0) < 0)
    centre_x, centre_y = _arc_centre(family, corner)
    in_circle = (x - centre_x) ** 2 + (y - centre_y) ** 2 < CELL_SIZE**2
    return in_cell & (in_circle == (family == CONVEX))


def _edge_normal(tile: int, edge: _TileEdge) -> int:
    """Return 1 if the tile has this edge and it faces right or down, -1 if it faces left or up, and otherwise 0."""
    family, side = _family_and_corner(tile)
    if tile >= GLITCHES:
        sides = ((False, 0), (True, CELL_SIZE), (False, CELL_SIZE), (True, 0))
        return _edge_normal(FULL, edge) if (edge.is_vertical, edge.offset) == sides[side] else 0
    if edge.offset == HALF_CELL and family != HALVES:
        return 0
    # Sample the tile just before and just after the edge's midpoint.
    if edge.is_vertical:
        before, after = (_is_solid(tile, edge.x + gap, edge.y + 6) for gap in (-0.01, 0.01))
    else:
        before, after = (_is_solid(tile, edge.x + 6, edge.y + gap) for gap in (-0.01, 0.01))
    return int(before) - int(after)


SOLID_PIXELS = np.array(
    [_is_solid(tile, *(np.indices((CELL_SIZE, CELL_SIZE)) + 0.5)) for tile in range(NUM_TILES)], np.int8
)
"""Whether each pixel is solid, indexed by [tile, x, y]."""

_EDGE_NORMALS = [{edge: _edge_normal(tile, edge) for edge in _EDGES} for tile in range(NUM_TILES)]
_EDGE_BITS = np.array([sum(edge.bit for edge in _EDGES if normals[edge]) for normals in _EDGE_NORMALS], np.int16)


def _barrier_bits(tile: int) -> int:
    """Return the bits of the edges on the outline of the half-cells that the tile covers at least partly."""
    if tile >= GLITCHES:
        return int(_EDGE_BITS[tile])
    covered = np.pad(SOLID_PIXELS[tile].reshape(2, HALF_CELL, 2, HALF_CELL).any(axis=(1, 3)), 1)
    return sum(
        edge.bit
        for edge in _EDGES
        if covered[edge.half_cell_before] != covered[edge.x // HALF_CELL + 1, edge.y // HALF_CELL + 1]
    )


_BARRIER_BITS = np.array([_barrier_bits(tile) for tile in range(NUM_TILES)], np.int16)


def _line(kind: int, x0: int, y0: int, x1: int, y1: int) -> tuple[float, ...]:
    """Return the fields of the `Surface` that runs from (x0, y0) to (x1, y1)."""
    length = math.sqrt((x1 - x0) ** 2 + (y1 - y0) ** 2)
    return kind, x0, y0, x1 - x0, y1 - y0, length, min(x0, x1), min(y0, y1), max(x0, x1), max(y0, y1)


def _arc(family: int, corner: int) -> tuple[float, ...]:
    """Return the fields of the `Surface` of a convex or concave tile."""
    kind = CONVEX_ARC if family == CONVEX else CONCAVE_ARC
    x, y = _arc_centre(family, corner)
    return kind, x, y, -1 if x else 1, -1 if y else 1, 0, 0, 0, CELL_SIZE, CELL_SIZE


def surface_table() -> kit.Array[Surface]:
    """Return every surface that a tile can have, in the row `tile * SLOTS_PER_TILE + slot`."""
    table = kit.records(Surface, NUM_TILES * SLOTS_PER_TILE)
    rows: Any = table
    rows[VERTICAL_DOOR] = _line(DOOR, 0, -HALF_CELL, 0, HALF_CELL)
    rows[HORIZONTAL_DOOR] = _line(DOOR, -HALF_CELL, 0, HALF_CELL, 0)
    for tile in range(FULL, NUM_TILES):
        family, corner = _family_and_corner(tile)
        if family in _SLANTED_LINES:
            rows[tile * SLOTS_PER_TILE] = _line(LINE, *_SLANTED_LINES[family][corner])
        elif family in (CONVEX, CONCAVE):
            rows[tile * SLOTS_PER_TILE] = _arc(family, corner)
        for slot, (edge, normal) in enumerate(_EDGE_NORMALS[tile].items(), start=1):
            if normal == 0:
                continue
            start = (edge.x, edge.y)
            end = (edge.x, edge.y + HALF_CELL) if edge.is_vertical else (edge.x + HALF_CELL, edge.y)
            if (normal > 0) == edge.is_vertical:  # put the open side on the right hand
                start, end = end, start
            rows[tile * SLOTS_PER_TILE + slot] = _line(LINE, *start, *end)
    return table


def _without_shared_edges(bits_by_tile: NDArray[np.int16], worlds: NDArray[Any]) -> NDArray[np.int16]:
    """Return each cell's edge bits, less those that the neighbouring cell has too. Outside the world all is full."""
    padded = bits_by_tile[np.pad(worlds, ((0, 0), (1, 1), (1, 1)), constant_values=FULL)]
    bits: NDArray[np.int16] = padded[:, 1:-1, 1:-1].copy()
    for edge in _EDGES:
        if edge.offset == HALF_CELL:
            continue
        sign = -1 if edge.offset == 0 else 1
        dx, dy = (sign, 0) if edge.is_vertical else (0, sign)
        neighbours = np.roll(padded, (-dx, -dy), axis=(1, 2))[:, 1:-1, 1:-1]
        same_edge = _TileEdge(edge.x - CELL_SIZE * dx, edge.y - CELL_SIZE * dy, edge.is_vertical)
        bits[(neighbours & same_edge.bit) != 0] &= ~edge.bit
    return bits


def surface_bits(worlds: NDArray[Any]) -> NDArray[Any]:
    """Return `MapCell.surfaces` for tile ids of shape (levels, WORLD_COLUMNS, WORLD_ROWS)."""
    has_slant = (worlds >= SLOPES) & (worlds < GLITCHES)
    bits: NDArray[Any] = _without_shared_edges(_EDGE_BITS, worlds) | has_slant
    return bits


def barriers(worlds: NDArray[Any]) -> NDArray[np.int8]:
    """Return `LevelMap.barriers`, without doors, for tile ids of shape (levels, WORLD_COLUMNS, WORLD_ROWS)."""
    count, columns, rows = worlds.shape
    half_cells = np.zeros((count, 2 * columns + 1, 2 * rows + 1), np.int8)  # with a margin at the top and left
    barrier_bits = _without_shared_edges(_BARRIER_BITS, worlds)
    edge_bits = _EDGE_BITS[worlds]
    for edge in _EDGES:
        if edge.is_vertical:
            flags: Any = np.int8(RIGHT_BARRIER)
        else:
            flags = np.where(edge_bits & edge.bit, np.int8(LOWER_BARRIER | FIRM_FLOOR), np.int8(LOWER_BARRIER))
        column, row = edge.half_cell_before
        half_cells[:, column::2, row::2][:, :columns, :rows] |= ((barrier_bits & edge.bit) != 0) * flags
    return half_cells[:, 1:, 1:]


def outline(tile: int) -> list[tuple[float, float]]:
    """Return a tile's polygon, for drawing. A full tile's corners go clockwise from the top left."""
    if tile == EMPTY:
        return []
    if tile == FULL:
        return list(_CORNERS)
    family, corner = _family_and_corner(tile)
    if family in (HALVES, GLITCHES):
        thickness = 1 / 2 if family == HALVES else 1 / CELL_SIZE  # as a fraction of the cell
        x0, y0 = _CORNERS[corner]
        x1, y1 = _CORNERS[(corner + 1) % 4]
        dx, dy = (y0 - y1) * thickness, (x1 - x0) * thickness
        return [(x0, y0), (x1, y1), (x1 + dx, y1 + dy), (x0 + dx, y0 + dy)]
    if family in _SLANTED_LINES:
        x0, y0, x1, y1 = _SLANTED_LINES[family][corner]
        solid_corners = [(x, y) for x, y in _CORNERS if (x1 - x0) * (y - y0) < (y1 - y0) * (x - x0)]
        points = [(x0, y0), (x1, y1), *solid_corners]
        mean_x, mean_y = np.mean(points, axis=0)
        return sorted(points, key=lambda point: math.atan2(point[1] - mean_y, point[0] - mean_x))
    x, y = _arc_centre(family, corner)
    angles = np.linspace(0, math.pi / 2, 9).tolist()
    arc = [(abs(x - CELL_SIZE * math.cos(angle)), abs(y - CELL_SIZE * math.sin(angle))) for angle in angles]
    return [_CORNERS[corner], *arc]
