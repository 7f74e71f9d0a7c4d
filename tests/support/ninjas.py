"""N++ levels from pictures."""

from dataclasses import replace

import numpy as np

from playmill.games.npp import level as kinds
from playmill.games.npp.level import COLUMNS, ROWS, Level
from playmill.games.npp.playing import replay_levels

_LETTERS = {"n": kinds.NINJA, "s": kinds.EXIT_SWITCH, "e": kinds.EXIT, "*": kinds.MINE, "$": kinds.GOLD}
_TILES = {"#": 1, "/": 8, "\\": 9}
REST, JUMP, RIGHT, LEFT = (bytes([each]) for each in (0, 1, 2, 4))


def at(column, row, dx=0, dy=0):
    """A record's coordinates: a tile's centre, moved by steps of 6 px."""
    return 4 * column + 6 + dx, 4 * row + 6 + dy


def level_of(picture, *more, title="picture"):
    """Rows are parted by |, and all around is solid. `more` are records without their trailing zeros."""
    tiles, records = np.ones((ROWS, COLUMNS), np.uint8), []
    for row, line in enumerate(picture.split("|")):
        for column, letter in enumerate(line):
            tiles[row, column] = _TILES.get(letter, 0)
            if letter in _LETTERS:
                records.append((_LETTERS[letter], *at(column, row)))
    rows = [(*each, 0, 0)[:5] for each in [*sorted(records), *more]]
    return Level(tiles, np.array(rows, np.uint8), title, title).check()


def play(level, inputs):
    return next(replay_levels([replace(level, inputs=inputs)]))
