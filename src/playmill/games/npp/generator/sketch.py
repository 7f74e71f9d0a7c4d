"""A level while it is being made, and the dice that decide it."""

import random
from collections.abc import Sequence
from typing import NamedTuple, TypeVar

import numpy as np

from playmill.games.npp.level import COLUMNS, LOCKED_SWITCH, ROWS, TRAP_SWITCH, Level, Placed
from playmill.games.npp.physics.tiles import EMPTY, FULL

Item = TypeVar("Item")
Spot = tuple[int, int]  # a tile's column and row
Side = tuple[int, int]

BELOW, ABOVE, ON_LEFT, ON_RIGHT = (0, 1), (0, -1), (-1, 0), (1, 0)
UNITS = 4  # of a record's coordinates in a tile


class UnfitError(Exception):
    """This draw has no room for what it needs."""


class Dice:
    """All comes from `random`, the one method whose sequence Python promises to keep."""

    def __init__(self, name: str) -> None:
        self._draw = random.Random(name).random

    def roll(self, low: int, high: int) -> int:
        """Both ends included."""
        return low + int(self._draw() * max(high - low + 1, 1))

    def chance(self, percent: int) -> bool:
        return self._draw() * 100 < percent

    def pick(self, options: Sequence[Item]) -> Item:
        if not options:
            raise UnfitError
        return options[int(self._draw() * len(options))]


class Stretch(NamedTuple):
    """Empty tiles in a line, each with a full one on the same side."""

    spots: list[Spot]
    side: Side


def centre(spot: Spot) -> tuple[int, int]:
    return UNITS * spot[0] + 6, UNITS * spot[1] + 6


class Sketch:
    def __init__(self, name: str) -> None:
        self.name, self.dice = name, Dice(name)
        self.tiles = np.full((ROWS, COLUMNS), FULL, np.uint8)
        self.records: list[Placed] = []
        self.keep_clear: list[tuple[int, int]] = []

    def tile(self, column: int, row: int) -> int:
        return int(self.tiles[row, column]) if 0 <= column < COLUMNS and 0 <= row < ROWS else FULL

    def fill(self, column: int, row: int, width: int, height: int, tile: int = EMPTY) -> None:
        self.tiles[max(row, 0) : max(row + height, 0), max(column, 0) : max(column + width, 0)] = tile

    def beside(self, side: Side) -> np.ndarray[tuple[int, int], np.dtype[np.uint8]]:
        """Each tile's neighbour."""
        padded = np.full((ROWS + 2, COLUMNS + 2), FULL, np.uint8)
        padded[1:-1, 1:-1] = self.tiles
        return padded[1 + side[1] :, 1 + side[0] :][:ROWS, :COLUMNS]

    def spots(self, side: Side | None = None) -> list[Spot]:
        """The empty tiles, or those with a full one on that side."""
        wanted = self.tiles == EMPTY if side is None else (self.tiles == EMPTY) & (self.beside(side) == FULL)
        rows, columns = np.nonzero(wanted)
        return list(zip(columns.tolist(), rows.tolist(), strict=True))

    def stretches(self, side: Side) -> list[Stretch]:
        found: list[Stretch] = []
        for column, row in sorted(self.spots(side)) if side[0] else self.spots(side):
            if not found or found[-1].spots[-1] != (column - abs(side[1]), row - abs(side[0])):
                found.append(Stretch([], side))
            found[-1].spots.append((column, row))
        return found

    def put(self, kind: int, x: int, y: int, orientation: int = 0, mode: int = 0, *, clearance: int = 0) -> None:
        """Unless it is outside the world, or within `clearance` of the ninja, a switch or the exit."""
        is_clear = all(abs(x - cx) >= clearance or abs(y - cy) >= clearance for cx, cy in self.keep_clear)
        if is_clear and UNITS <= x <= UNITS * (COLUMNS + 1) and UNITS <= y <= UNITS * (ROWS + 1):
            self.records.append(Placed(kind, x, y, orientation, mode))

    def put_goal(self, kind: int, x: int, y: int) -> None:
        self.records.append(Placed(kind, x, y))
        self.keep_clear.append((x, y))

    def level(self) -> Level:
        """In the game's own order: by type, with each door's switch right after it."""
        ordered = sorted(self.records, key=lambda each: each.kind - (each.kind in (LOCKED_SWITCH, TRAP_SWITCH)))
        return Level(self.tiles, np.array(ordered, np.uint8), self.name, f"The generated level {self.name}")
