"""The signed distance to the nearest tile, at the top left corner of each square of 6 px.

It is negative inside tiles, and clipped at one cell. Between the corners it is interpolated, which is exact beside a
straight surface. Its gradient is that surface's normal.
"""

import functools
import itertools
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
    WORLD_COLUMNS,
    WORLD_ROWS,
)
from playmill.games.npp.physics.tiles import FULL, NUM_TILES, SOLID_PIXELS

UNITS_PER_PIXEL = 5  # of a stored distance

_SQUARES_PER_CELL = CELL_SIZE // SQUARE_SIZE  # along each side


@functools.cache
def _distances_to(is_solid: bool) -> NDArray[np.int8]:
    """Return the distances from a cell's 16 corners to the solid or open part of a tile that is at most one cell away.

    The result is indexed by [the tile's column offset + 1, its row offset + 1, tile, corner].
    """
    corners = np.arange(_SQUARES_PER_CELL) * SQUARE_SIZE - np.array([[-1], [0], [1]]) * CELL_SIZE  # [offset, corner]
    gaps = np.maximum(abs(corners[..., None] - (np.arange(CELL_SIZE) + 0.5)) - 0.5, 0) ** 2  # and then [pixel]
    is_other = np.where(is_solid == SOLID_PIXELS, 0.0, np.inf)  # [tile, x, y]
    along_y = (is_other[:, :, None, None] + gaps).min(axis=-1)  # [tile, x, row offset, corner's y]
    squared = (gaps[:, :, None, :, None, None] + along_y).min(axis=3)  # [column offset, corner's x, tile, ...]
    distances = np.minimum(np.sqrt(squared), CELL_SIZE) * UNITS_PER_PIXEL
    stored: NDArray[np.int8] = distances.round().astype(np.int8).transpose(0, 3, 2, 1, 4).reshape(3, 3, NUM_TILES, -1)
    return stored


def wall_distances(worlds: NDArray[Any]) -> NDArray[np.int8]:
    """Return each level's distances, for tile ids of shape (levels, WORLD_COLUMNS, WORLD_ROWS)."""
    padded = np.pad(worlds, ((0, 0), (1, 1), (1, 1)), constant_values=FULL)

    def nearest(is_solid: bool) -> NDArray[np.int8]:
        by_neighbour = (
            _distances_to(is_solid)[i, j].take(padded[:, i : i + WORLD_COLUMNS, j : j + WORLD_ROWS], axis=0)
            for i, j in itertools.product(range(3), repeat=2)
        )
        nearest: NDArray[np.int8] = functools.reduce(np.minimum, by_neighbour)
        return nearest

    signed = (nearest(True) - nearest(False)).reshape(*worlds.shape, _SQUARES_PER_CELL, _SQUARES_PER_CELL)
    return signed.swapaxes(2, 3).reshape(len(worlds), NUM_SQUARES)


@kit.rule
def rough_distance(distances: kit.Array[int], x: float, y: float) -> float:
    """Return the distance in px at the corner nearest to a point."""
    column = min(max(int(x * (1 / SQUARE_SIZE) + 0.5), 0), SQUARE_COLUMNS - 1)
    row = min(max(int(y * (1 / SQUARE_SIZE) + 0.5), 0), SQUARE_ROWS - 1)
    return distances[column * SQUARE_ROWS + row] * (1 / UNITS_PER_PIXEL)


@kit.rule
def distance_and_gradient(distances: kit.Array[int], x: float, y: float) -> tuple[float, float, float]:
    """Return the distance in px from a point to the nearest tile, and the x and y of its gradient."""
    x = min(max(x * (1 / SQUARE_SIZE), 0.0), SQUARE_COLUMNS - 1.001)
    y = min(max(y * (1 / SQUARE_SIZE), 0.0), SQUARE_ROWS - 1.001)
    index = int(x) * SQUARE_ROWS + int(y)
    right, down = x - math.floor(x), y - math.floor(y)
    top_left, bottom_left = float(distances[index]), float(distances[index + 1])
    top_slope = distances[index + SQUARE_ROWS] - top_left
    bottom_slope = distances[index + SQUARE_ROWS + 1] - bottom_left
    top, bottom = top_left + right * top_slope, bottom_left + right * bottom_slope
    scale = 1 / (UNITS_PER_PIXEL * SQUARE_SIZE)
    slope_x = top_slope + down * (bottom_slope - top_slope)
    return (top + down * (bottom - top)) * (1 / UNITS_PER_PIXEL), slope_x * scale, (bottom - top) * scale
