"""Small N++ levels, written as text, and the reference's cases."""

import gzip
import json
from dataclasses import replace

import numpy as np

from playmill.games.npp import kinds
from playmill.games.npp.formats import level_file, parse
from playmill.games.npp.grid import COLUMNS, ROWS
from playmill.games.npp.level import Level
from playmill.games.npp.replay import replay_levels

_ENTITIES = {"n": kinds.NINJA, "s": kinds.EXIT_SWITCH, "e": kinds.EXIT, "*": kinds.MINE, "$": kinds.GOLD}
_TILES = {"#": 1, "/": 8, "\\": 9}

REST, JUMP, RIGHT, LEFT, JUMP_RIGHT, JUMP_LEFT = (bytes([buttons]) for buttons in (0, 1, 2, 4, 3, 5))
"""One frame of input each, to multiply and add."""


def at(column, row, dx=0, dy=0):
    """Return a record's x and y for a tile's centre, moved by (dx, dy) units of 6 px."""
    return 4 * column + 6 + dx, 4 * row + 6 + dy


def level_of(text, *extra_records, title="test level"):
    """Return the level that `text` draws, with | between rows. All around it is solid.

    An extra record is a tuple of kind, x and y, and optionally orientation and mode.
    """
    tiles = np.ones((ROWS, COLUMNS), np.uint8)
    records = []
    for row, line in enumerate(text.split("|")):
        for column, letter in enumerate(line):
            tiles[row, column] = _TILES.get(letter, 0)
            if letter in _ENTITIES:
                records.append((_ENTITIES[letter], *at(column, row)))
    padded = [(*record, 0, 0)[:5] for record in [*sorted(records), *extra_records]]
    return Level(tiles, np.array(padded, np.uint8), title, title).check()


def hall(length, *extra_records):
    """Return a corridor with `length` empty tiles between the switch and the exit."""
    return level_of("ns" + "." * length + "e", *extra_records, title=f"hall {length}")


def write_levels(folder, levels):
    """Write level files into a new folder, and return its path as a setting's value."""
    folder.mkdir()
    for number, level in enumerate(levels):
        (folder / str(number)).write_bytes(level_file(level))
    return str(folder)


def play(level, inputs):
    """Return the result of replaying inputs on a level."""
    return next(replay_levels([replace(level, inputs=inputs)]))


def read_cases(*files):
    """Return the reference's cases in these files, and their levels with their inputs."""
    cases = [json.loads(line) for file in files for line in gzip.decompress(file.read_bytes()).splitlines()]
    levels = [parse(bytes.fromhex(case["level"]), case["id"])[0] for case in cases]
    inputs = [bytes(map(int, case["inputs"])) for case in cases]
    return cases, [replace(level, inputs=each) for level, each in zip(levels, inputs, strict=True)]


def assert_as_in_reference(cases, levels):
    for case, result in zip(cases, replay_levels(levels), strict=True):
        for key in ("outcome", "cause", "final_frame", "gold", "trace"):
            assert getattr(result, key) == case[key], case["id"]
