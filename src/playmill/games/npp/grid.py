"""The dimensions of the world, which is a grid of square cells with a solid border, and its eight orientations."""

import math
from typing import Final

import numpy as np

from playmill import kit

CELL_SIZE: Final = 24  # px; a cell holds one tile
HALF_CELL: Final = CELL_SIZE // 2

ROWS: Final = 23  # of tiles in a level file, which leaves out the border
COLUMNS: Final = 42
WORLD_ROWS: Final = ROWS + 2
WORLD_COLUMNS: Final = COLUMNS + 2
NUM_CELLS: Final = WORLD_COLUMNS * WORLD_ROWS
WORLD_WIDTH: Final = WORLD_COLUMNS * CELL_SIZE  # px
WORLD_HEIGHT: Final = WORLD_ROWS * CELL_SIZE

# Two finer grids serve navigation: the nodes of the distance fields, and the squares of the occupancy map.
# Like the cells, both are stored column by column.
NODE_SPACING: Final = 12  # px
NODE_COLUMNS: Final = WORLD_WIDTH // NODE_SPACING + 1
NODE_ROWS: Final = WORLD_HEIGHT // NODE_SPACING + 1
NUM_NODES: Final = NODE_COLUMNS * NODE_ROWS
SQUARE_SIZE: Final = 6  # px
SQUARE_COLUMNS: Final = WORLD_WIDTH // SQUARE_SIZE
SQUARE_ROWS: Final = WORLD_HEIGHT // SQUARE_SIZE
NUM_SQUARES: Final = SQUARE_COLUMNS * SQUARE_ROWS

# An orientation counts eighths of a turn, clockwise on the screen. The physics compares the components of these unit
# vectors for equality, so they cannot come from cos and sin.
FACING_RIGHT, FACING_DOWN, FACING_LEFT, FACING_UP = 0, 2, 4, 6
_DIAGONAL = math.sqrt(2) / 2
UNIT_X = np.array([1, _DIAGONAL, 0, -_DIAGONAL, -1, -_DIAGONAL, 0, _DIAGONAL])
UNIT_Y = np.roll(UNIT_X, 2)


@kit.rule
def faces_sideways(orientation: int) -> bool:
    """Return whether an orientation is left or right. Such a door is vertical, and such a thwump moves along x."""
    return orientation % 4 == 0


@kit.rule
def cell_column(x: float) -> int:
    """Return the column of the cell that holds `x`, clamped to the world."""
    return min(max(int(x), 0), WORLD_WIDTH - 1) * 2731 >> 16  # equals // 24 within the world


@kit.rule
def cell_row(y: float) -> int:
    """Return the row of the cell that holds `y`, clamped to the world."""
    return min(max(int(y), 0), WORLD_HEIGHT - 1) * 2731 >> 16


@kit.rule
def cell_index(x: float, y: float) -> int:
    """Return the index of the cell that holds a point. Cells are stored column by column."""
    return cell_column(x) * WORLD_ROWS + cell_row(y)
