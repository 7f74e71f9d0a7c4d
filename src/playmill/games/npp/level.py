"""A level as its file holds it: tiles, and records of entities."""

import functools
import hashlib
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Final, NamedTuple

import numpy as np
from numpy.typing import NDArray

from playmill import InputError

ROWS, COLUMNS = 23, 42  # of tiles, without the border
CELL: Final = 24  # pixels
UNIT: Final = 6  # pixels in a step of a record's coordinates
MAX_ENTITIES, MAX_ACTORS = 4096, 1024

NINJA, MINE, GOLD, EXIT, EXIT_SWITCH, REGULAR_DOOR, LOCKED_DOOR, LOCKED_SWITCH, TRAP_DOOR, TRAP_SWITCH = range(10)
LAUNCH_PAD, ONE_WAY, ZAP_DRONE, FLOOR_GUARD, BOUNCE_BLOCK, THWUMP, TOGGLE_MINE = 10, 11, 14, 16, 17, 20, 21
BOOST_PAD, DEATH_BALL, MICRO_DRONE, SHOVE_THWUMP = 24, 25, 26, 28

NAMES = (
    "ninja", "mine", "gold", "exit", "exit_switch", "regular_door", "locked_door", "locked_switch", "trap_door",
    "trap_switch", "launch_pad", "one_way", "chaingun_drone", "laser_drone", "zap_drone", "seeker_drone",
    "floor_guard", "bounce_block", "rocket_launcher", "gauss_turret", "thwump", "toggle_mine", "evil_ninja",
    "laser_turret", "boost_pad", "death_ball", "micro_drone", "mini", "shove_thwump",
)  # fmt: skip
UNMODELLED = frozenset({12, 13, 15, 18, 19, 22, 23, 27})
SWITCH_OF = {EXIT: EXIT_SWITCH, LOCKED_DOOR: LOCKED_SWITCH, TRAP_DOOR: TRAP_SWITCH}
ACTORS = frozenset(
    {REGULAR_DOOR, ZAP_DRONE, FLOOR_GUARD, BOUNCE_BLOCK, THWUMP, BOOST_PAD, DEATH_BALL, MICRO_DRONE, SHOVE_THWUMP}
)
"""They do something in every frame, wherever the ninja is."""

JUMP, RIGHT, LEFT, SUICIDE = 1, 2, 4, 8  # bits of an input

_DRONES = (ZAP_DRONE, MICRO_DRONE)
_ORIENTED = (REGULAR_DOOR, LOCKED_DOOR, TRAP_DOOR, LAUNCH_PAD, ONE_WAY, THWUMP, *_DRONES)


class Placed(NamedTuple):
    kind: int
    x: int
    y: int
    orientation: int = 0
    mode: int = 0


@dataclass(frozen=True, eq=False)
class Level:
    tiles: NDArray[np.uint8]
    """(ROWS, COLUMNS)"""
    records: NDArray[np.uint8]
    """A row for each `Placed`, in the order of the file, which breaks ties in the physics."""
    title: str = ""
    source: str = ""
    """Where it is from, for messages."""
    inputs: bytes | None = None
    """An attempt at it: a byte for each frame."""

    @property
    def placed(self) -> list[Placed]:
        return list(map(Placed._make, self.records.tolist()))

    @property
    def digest(self) -> bytes:
        return hashlib.sha256(self.tiles.tobytes() + self.records.tobytes()).digest()

    @functools.cached_property
    def identity(self) -> bytes:
        """A hash that all copies of a level share, whatever their file format, title, inputs and order of entities."""
        entities = [
            (kind, x, y, orientation if kind in _ORIENTED else 0, mode if kind in _DRONES else 0)
            for kind, x, y, orientation, mode in self.records.tolist()
            if kind not in UNMODELLED
        ]
        return hashlib.sha256(self.tiles.tobytes() + np.array(sorted(entities), np.uint8).tobytes()).digest()

    def count(self, *kinds: int) -> int:
        return sum(map(self.records[:, 0].tobytes().count, kinds))

    def check(self) -> "Level":
        """All that the physics indexes by is checked here, so that a bad file is refused and not a crash."""
        if problem := self._problem():
            raise InputError(f"{self.source or 'The level'} is no playable N++ level: {problem}.")
        return self

    def _problem(self) -> str:
        if self.tiles.shape != (ROWS, COLUMNS) or self.records.shape[1:] != (len(Placed._fields),):
            return f"it needs {ROWS} × {COLUMNS} tiles, and five bytes for each entity"
        if len(self.records) > MAX_ENTITIES:
            return f"it has {len(self.records):,} entities, and the limit is {MAX_ENTITIES:,}"
        for number, (kind, _, _, orientation, mode) in enumerate(self.records.tolist(), start=1):
            if kind >= len(NAMES):
                return f"entity {number} is of type {kind}, and the types end at {len(NAMES) - 1}"
            if (kind in _ORIENTED and orientation > 7) or (kind in _DRONES and mode > 3):
                return f"entity {number}, a {NAMES[kind]}, has the orientation {orientation} and the mode {mode}"
        if not self.count(NINJA):
            return "it has no ninja"
        for door in (LOCKED_DOOR, TRAP_DOOR):
            if (doors := self.count(door)) != (switches := self.count(SWITCH_OF[door])):
                return f"it has {doors} of {NAMES[door]}, but {switches} switches for them"
        if (actors := self.count(*ACTORS)) > MAX_ACTORS:
            return f"it has {actors:,} moving entities, regular doors and boost pads, and the limit is {MAX_ACTORS:,}"
        return ""

    @property
    def unmodelled(self) -> list[str]:
        """The kinds of its enemies that the physics leaves out."""
        return [NAMES[kind] for kind in sorted(UNMODELLED.intersection(self.records[:, 0].tolist()))]


@dataclass(frozen=True)
class Skipped:
    """Stands in a pack or a folder for a level that cannot be played."""

    source: str
    reason: str
    """Full sentences, which name the source."""
    title: str = ""


def in_words(kinds: Iterable[str]) -> str:
    """Such as "rocket launchers, gauss turrets"."""
    return ", ".join(f"{kind.replace('_', ' ')}s" for kind in kinds)
