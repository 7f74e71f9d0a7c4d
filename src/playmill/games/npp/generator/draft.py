"""A level under construction, and the random number generator that decides it.

Tiles are addressed by column and row, without the border. Entities are placed in *record units*, the units of a level
file's entity records: one is 6 px, or a quarter of a tile. The *goals* are the ninja, the switches and the exit.
"""

import random
from collections.abc import Sequence
from typing import NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from playmill.games.npp import kinds
from playmill.games.npp.grid import CELL_SIZE, COLUMNS, ROWS
from playmill.games.npp.level import PIXELS_PER_UNIT, EntityRecord, Level
from playmill.games.npp.physics.tiles import EMPTY, FULL

Item = TypeVar("Item")
TilePosition = tuple[int, int]  # column and row
Direction = tuple[int, int]  # from a tile to a neighbour

BELOW, ABOVE, ON_LEFT, ON_RIGHT = (0, 1), (0, -1), (-1, 0), (1, 0)
UNITS_PER_TILE = CELL_SIZE // PIXELS_PER_UNIT


class NoRoomError(Exception):
    """The terrain has no room for something that the level needs, so this seed gives no level."""


class StableRandom:
    """Random draws that rely only on `random.random`, the one method whose sequence Python promises not to change."""

    def __init__(self, seed: str) -> None:
        self._random = random.Random(seed).random

    def randint(self, low: int, high: int) -> int:
        """Return an integer from `low` to `high`, both included. If that range is empty, return `low`."""
        return low + int(self._random() * max(high - low + 1, 1))

    def chance(self, percent: int) -> bool:
        return self._random() * 100 < percent

    def choice(self, options: Sequence[Item]) -> Item:
        if not options:
            raise NoRoomError
        return options[int(self._random() * len(options))]


class TileStrip(NamedTuple):
    """A straight run of empty tiles along a floor, ceiling or wall."""

    tiles: list[TilePosition]
    side: Direction
    """The direction from the strip to the full tiles that it runs along."""


def centre(position: TilePosition) -> tuple[int, int]:
    """Return a tile's centre in record units, which count the border too."""
    column, row = position
    offset = UNITS_PER_TILE + UNITS_PER_TILE // 2
    return UNITS_PER_TILE * column + offset, UNITS_PER_TILE * row + offset


class LevelDraft:
    """The tiles and entities of a level under construction. It starts out all solid."""

    def __init__(self, seed: str) -> None:
        self.seed = seed
        self.rng = StableRandom(seed)
        self.tiles = np.full((ROWS, COLUMNS), FULL, np.uint8)
        self.records: list[EntityRecord] = []
        self.goals: list[tuple[int, int]] = []
        """The positions of the ninja, the switches and the exit, which hazards keep clear of."""
        self.path: list[TilePosition] = []
        """The tiles of a shortest way through the goals, for a ninja that could fly. Only large layouts have it."""

    def tile(self, column: int, row: int) -> int:
        """Return a tile's id. Everything outside the level is full."""
        return int(self.tiles[row, column]) if 0 <= column < COLUMNS and 0 <= row < ROWS else FULL

    def is_empty_at(self, x: int, y: int) -> bool:
        """Return whether a point in record units lies in an empty tile."""
        return self.tile(x // UNITS_PER_TILE - 1, y // UNITS_PER_TILE - 1) == EMPTY

    def fill(self, column: int, row: int, width: int, height: int, tile: int = EMPTY) -> None:
        """Set a rectangle of tiles, clipped to the level."""
        self.tiles[max(row, 0) : max(row + height, 0), max(column, 0) : max(column + width, 0)] = tile

    def neighbours(self, direction: Direction) -> NDArray[np.uint8]:
        """Return an array like `tiles` that holds each tile's neighbour in one direction."""
        dx, dy = direction
        padded = np.full((ROWS + 2, COLUMNS + 2), FULL, np.uint8)
        padded[1:-1, 1:-1] = self.tiles
        return padded[1 + dy : 1 + dy + ROWS, 1 + dx : 1 + dx + COLUMNS]

    def empty_tiles(self, side: Direction | None = None) -> list[TilePosition]:
        """Return the empty tiles row by row. Given a side, return only those with a full tile on that side."""
        mask = self.tiles == EMPTY
        if side is not None:
            mask &= self.neighbours(side) == FULL
        rows, columns = np.nonzero(mask)
        return list(zip(columns.tolist(), rows.tolist(), strict=True))

    def strips(self, side: Direction) -> list[TileStrip]:
        """Return all the floors, ceilings, left walls or right walls."""
        is_wall = side in (ON_LEFT, ON_RIGHT)
        positions = sorted(self.empty_tiles(side)) if is_wall else self.empty_tiles(side)
        strips: list[TileStrip] = []
        for column, row in positions:
            previous = (column, row - 1) if is_wall else (column - 1, row)
            if not strips or strips[-1].tiles[-1] != previous:
                strips.append(TileStrip([], side))
            strips[-1].tiles.append((column, row))
        return strips

    def add(self, kind: int, x: int, y: int, orientation: int = 0, mode: int = 0, *, clearance: int = 0) -> None:
        """Add an entity, unless it would be outside the level or nearer than `clearance` units to a goal."""
        is_clear = all(abs(x - goal_x) >= clearance or abs(y - goal_y) >= clearance for goal_x, goal_y in self.goals)
        is_inside = 1 <= x / UNITS_PER_TILE <= COLUMNS + 1 and 1 <= y / UNITS_PER_TILE <= ROWS + 1
        if is_clear and is_inside:
            self.records.append(EntityRecord(kind, x, y, orientation, mode))

    def add_goal(self, kind: int, x: int, y: int) -> None:
        """Add the ninja, a switch or the exit."""
        self.records.append(EntityRecord(kind, x, y))
        self.goals.append((x, y))

    def to_level(self) -> Level:
        """Return the level, with its records in the game's order: by type, with each door's switch right after it."""
        sorts_as = {kinds.LOCKED_SWITCH: kinds.LOCKED_DOOR, kinds.TRAP_SWITCH: kinds.TRAP_DOOR}
        records = sorted(self.records, key=lambda record: sorts_as.get(record.kind, record.kind))
        return Level(self.tiles, np.array(records, np.uint8), self.seed, f"The generated level {self.seed}")
