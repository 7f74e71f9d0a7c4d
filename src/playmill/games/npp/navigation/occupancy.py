"""The occupancy map, with one byte for each square of 6 px, from which the first observation reads tiles and mines.

The high bits of a byte say whether the square is solid, or next to one that is. The low bits are its nearness to the
nearest mine: `MINE_RANGE` less the distance in px, or 0.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from playmill import kit
from playmill.games.npp.grid import (
    CELL_SIZE,
    NUM_SQUARES,
    SQUARE_COLUMNS,
    SQUARE_ROWS,
    SQUARE_SIZE,
    WORLD_HEIGHT,
    WORLD_ROWS,
    WORLD_WIDTH,
    cell_column,
    cell_row,
)
from playmill.games.npp.physics.tiles import SOLID_PIXELS
from playmill.games.npp.tables import LevelMap

SOLID = 128
NEXT_TO_SOLID = 64
MINE_BITS = 63
MINE_RANGE = 40  # px

_SOLID_SQUARES = SOLID_PIXELS[:, SQUARE_SIZE // 2 :: SQUARE_SIZE, SQUARE_SIZE // 2 :: SQUARE_SIZE] != 0


def tile_occupancy(worlds: NDArray[Any]) -> NDArray[np.uint8]:
    """Return the occupancy maps, without mines, for tile ids of shape (levels, WORLD_COLUMNS, WORLD_ROWS)."""
    is_solid = _SOLID_SQUARES[worlds].swapaxes(2, 3).reshape(len(worlds), NUM_SQUARES)
    has_solid_neighbour = np.zeros(is_solid.shape, np.uint8)
    for shift in (-SQUARE_ROWS, -1, 1, SQUARE_ROWS):
        has_solid_neighbour |= np.roll(is_solid, shift, axis=1)
    return np.where(is_solid, np.uint8(SOLID), has_solid_neighbour * np.uint8(NEXT_TO_SOLID))


@kit.rule
def add_mine(occupancy: kit.Array[int], x: int, y: int) -> None:
    """Raise the nearness of the squares around a mine at (x, y)."""
    reach = MINE_RANGE // SQUARE_SIZE + 1
    for column in range(max(x // SQUARE_SIZE - reach, 0), min(x // SQUARE_SIZE + reach, SQUARE_COLUMNS)):
        for row in range(max(y // SQUARE_SIZE - reach, 0), min(y // SQUARE_SIZE + reach, SQUARE_ROWS)):
            distance = math.sqrt(((column + 0.5) * SQUARE_SIZE - x) ** 2 + ((row + 0.5) * SQUARE_SIZE - y) ** 2)
            nearness = occupancy_at(occupancy, column, row) & MINE_BITS
            occupancy[column * SQUARE_ROWS + row] += max(int(MINE_RANGE - distance) - nearness, 0)


@kit.rule
def square_of(x: float, y: float) -> tuple[int, int]:
    """Return the column and row of the square that holds a point, clamped to the world."""
    column = min(max(int(x * (1 / SQUARE_SIZE)), 0), SQUARE_COLUMNS - 1)
    row = min(max(int(y * (1 / SQUARE_SIZE)), 0), SQUARE_ROWS - 1)
    return column, row


@kit.rule
def occupancy_at(occupancy: kit.Array[int], column: int, row: int) -> int:
    """Return a square's byte. A row just outside the world wraps into the next column's border, which is solid too."""
    return int(occupancy[min(max(column * SQUARE_ROWS + row, 0), NUM_SQUARES - 1)])


@kit.rule
def is_solid_pixel(tile_pixels: kit.Array[int], level: LevelMap, x: int, y: int) -> bool:
    """Return whether a pixel is inside a tile. This reads the tiles' exact shapes, and not the occupancy map."""
    x = min(max(x, 0), WORLD_WIDTH - 1)
    y = min(max(y, 0), WORLD_HEIGHT - 1)
    column, row = cell_column(x), cell_row(y)
    return tile_pixels[level.cells[column * WORLD_ROWS + row].tile, x - column * CELL_SIZE, y - row * CELL_SIZE] != 0
