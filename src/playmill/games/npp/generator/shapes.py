"""Drawing rooms and islands with slanted and round sides, and turning the drawing into tiles.

A sketch has four by four samples for each tile. Shapes have their corners on the tiles' corners, and sides with the
slopes that tiles have, so that the tiles which match the samples best join without steps. Sizes are in tiles.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from playmill.games.npp.generator.draft import StableRandom
from playmill.games.npp.grid import COLUMNS, ROWS
from playmill.games.npp.physics.tiles import GLITCHES, SOLID_PIXELS

_SAMPLES = 4  # along a tile's side
_UNITS = 2 * _SAMPLES  # in a tile's side, so that samples have odd coordinates
_ROUND = (-1, -1)

# Whether each tile's samples are surely solid or surely open, by [sample, tile]. One on a slope's edge is neither.
_AROUND_SAMPLES = SOLID_PIXELS[:GLITCHES].reshape(-1, _SAMPLES, 6, _SAMPLES, 6)[:, :, 2:4, :, 2:4]
_SURELY_SOLID = np.transpose(_AROUND_SAMPLES.all(axis=(2, 4))).reshape(-1, GLITCHES)
_SURELY_OPEN = ~np.transpose(_AROUND_SAMPLES.any(axis=(2, 4))).reshape(-1, GLITCHES)
_BITS = 1 << np.arange(_SAMPLES**2)

Cut = tuple[int, int]  # the width and height that are cut off a corner, or `_ROUND`


class Box(NamedTuple):
    """A rectangle of tiles."""

    left: int
    top: int
    width: int
    height: int

    @property
    def right(self) -> int:
        return self.left + self.width

    @property
    def bottom(self) -> int:
        return self.top + self.height

    def shrunk(self, margin: int) -> "Box":
        return Box(self.left + margin, self.top + margin, self.width - 2 * margin, self.height - 2 * margin)


def random_box(rng: StableRandom, widths: tuple[int, int], heights: tuple[int, int]) -> Box:
    """Return a box at a random place in the level, with a size from these ranges."""
    width, height = min(rng.randint(*widths), COLUMNS), min(rng.randint(*heights), ROWS)
    return Box(rng.randint(0, COLUMNS - width), rng.randint(0, ROWS - height), width, height)


def random_cut(rng: StableRandom, box: Box) -> Cut:
    """Return a cut that fits each corner of a box. It may be none."""
    largest = min(box.width, box.height) // 2
    if largest < 1 or rng.chance(30):
        return 0, 0
    if rng.chance(10):
        return _ROUND
    size = rng.choice([1, 1, rng.randint(1, largest), rng.randint(1, largest)])
    options = [(size, size)] * 4
    options += [(2 * size, size)] * (4 * size <= box.width) + [(size, 2 * size)] * (4 * size <= box.height)
    return rng.choice(options)


class Sketch:
    """The open space of a level under construction. It starts out all solid."""

    def __init__(self) -> None:
        self.is_open = np.zeros((_SAMPLES * ROWS, _SAMPLES * COLUMNS), np.bool_)

    def draw(self, box: Box, is_open: bool = True, upper_cut: Cut = (0, 0), lower_cut: Cut = (0, 0)) -> None:
        """Open or fill a box, less what is cut off its upper and its lower corners."""
        rows, columns, x, y = self._window(box)
        across = np.minimum(x, _UNITS * box.width - x)
        inside = _is_left_by(upper_cut, across, y) & _is_left_by(lower_cut, across, _UNITS * box.height - y)
        self.is_open[rows, columns][inside] = is_open

    def draw_ramp(self, left: int, top: int, length: int, half_slope: int, height: int, is_open: bool = True) -> None:
        """Open or fill a band that starts at a column, and sinks by `half_slope` half tiles in each column."""
        rows, columns, x, y = self._window(Box(left, 0, length, ROWS))
        depth = 2 * (y - _UNITS * top) - half_slope * x
        self.is_open[rows, columns][(depth > 0) & (depth < 2 * _UNITS * height)] = is_open

    def mirror(self) -> None:
        """Copy the level's left half onto its right half."""
        middle = _SAMPLES * COLUMNS // 2
        self.is_open[:, middle:] = self.is_open[:, :middle][:, ::-1]

    def flip(self) -> None:
        """Turn the level upside down."""
        self.is_open = self.is_open[::-1].copy()

    def tiles(self) -> NDArray[np.uint8]:
        """Return the tiles that contradict the fewest samples."""
        samples = self.is_open.reshape(ROWS, _SAMPLES, COLUMNS, _SAMPLES).swapaxes(1, 2).reshape(ROWS * COLUMNS, -1)
        patterns, pattern_of = np.unique(samples @ _BITS, return_inverse=True)
        is_open = ((patterns[:, None] & _BITS) != 0).astype(np.int64)
        errors = is_open @ _SURELY_SOLID + (1 - is_open) @ _SURELY_OPEN
        tiles: NDArray[np.uint8] = errors.argmin(axis=1).astype(np.uint8)[pattern_of].reshape(ROWS, COLUMNS)
        return tiles

    def _window(self, box: Box) -> tuple[slice, slice, NDArray[np.int64], NDArray[np.int64]]:
        """Return the rows and columns of a box's samples within the level, and their x and y from its top left."""
        rows = np.arange(_SAMPLES * max(box.top, 0), _SAMPLES * min(box.bottom, ROWS))
        columns = np.arange(_SAMPLES * max(box.left, 0), _SAMPLES * min(box.right, COLUMNS))
        first_row, first_column = _SAMPLES * max(box.top, 0), _SAMPLES * max(box.left, 0)
        x = 2 * columns[None, :] + 1 - _UNITS * box.left
        y = 2 * rows[:, None] + 1 - _UNITS * box.top
        return slice(first_row, first_row + len(rows)), slice(first_column, first_column + len(columns)), x, y


def _is_left_by(cut: Cut, x: NDArray[np.int64], y: NDArray[np.int64]) -> NDArray[np.bool_]:
    """Return which samples at (x, y) from a corner remain after a cut."""
    if cut == _ROUND:
        return np.asarray(np.maximum(_UNITS - x, 0) ** 2 + np.maximum(_UNITS - y, 0) ** 2 < _UNITS**2)
    width, height = cut
    return x * height + y * width >= _UNITS * width * height
