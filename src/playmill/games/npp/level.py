"""A level as its file holds it: a grid of tiles and a list of entity records."""

import functools
import hashlib
from dataclasses import dataclass
from typing import Final, NamedTuple

import numpy as np
from numpy.typing import NDArray

from playmill import InputError
from playmill.games.npp import kinds
from playmill.games.npp.grid import COLUMNS, ROWS

PIXELS_PER_UNIT: Final = 6  # of an entity record's coordinates
MAX_ENTITIES: Final = 4096
MAX_ACTORS: Final = 1024

JUMP, RIGHT, LEFT, SUICIDE = 1, 2, 4, 8  # the bits of an input byte


class EntityRecord(NamedTuple):
    """The five bytes that describe an entity in a level file. `x` and `y` are in units of 6 px."""

    kind: int
    x: int
    y: int
    orientation: int = 0
    mode: int = 0


RECORD_SIZE: Final = len(EntityRecord._fields)


@dataclass(frozen=True, eq=False)
class Level:
    """One level, with the inputs of an attempt at it if it comes from a replay."""

    tiles: NDArray[np.uint8]
    """The tile ids, of shape (ROWS, COLUMNS)."""
    records: NDArray[np.uint8]
    """One `EntityRecord` a row, in file order, which breaks ties in the physics."""
    title: str = ""
    source: str = ""
    """Where the level comes from, for messages."""
    inputs: bytes | None = None
    """One input byte for each frame of the attempt."""

    @property
    def digest(self) -> bytes:
        """A hash of the exact bytes of the tiles and records."""
        return hashlib.sha256(self.tiles.tobytes() + self.records.tobytes()).digest()

    @functools.cached_property
    def canonical_digest(self) -> bytes:
        """A hash that all copies of a level share, whatever their file format, title, inputs and order of entities."""
        entities = [
            (kind, x, y, orientation if kind in kinds.ORIENTED else 0, mode if kind in kinds.DRONES else 0)
            for kind, x, y, orientation, mode in self.records.tolist()
            if kind not in kinds.UNMODELLED
        ]
        return hashlib.sha256(self.tiles.tobytes() + np.array(sorted(entities), np.uint8).tobytes()).digest()

    @property
    def unmodelled(self) -> list[str]:
        """The names of the level's kinds of enemy that the simulator lacks."""
        return [kinds.NAMES[kind] for kind in sorted(kinds.UNMODELLED.intersection(self.records[:, 0].tolist()))]

    def count(self, *wanted_kinds: int) -> int:
        """Return the number of entities of the given kinds."""
        return sum(map(self.records[:, 0].tobytes().count, wanted_kinds))

    def check(self) -> "Level":
        """Return the level, or raise an `InputError` if it cannot be played.

        This covers every value that compiled code uses as an index, so that a bad file cannot crash the process.
        """
        problem = self._find_problem()
        if problem:
            raise InputError(f"{self.source or 'The level'} is not a playable N++ level: {problem}.")
        return self

    def _find_problem(self) -> str | None:
        if self.tiles.shape != (ROWS, COLUMNS) or self.records.shape[1:] != (RECORD_SIZE,):
            return f"it needs {ROWS} × {COLUMNS} tiles, and five bytes for each entity"
        if len(self.records) > MAX_ENTITIES:
            return f"it has {len(self.records):,} entities, and the limit is {MAX_ENTITIES:,}"
        for number, (kind, _, _, orientation, mode) in enumerate(self.records.tolist(), start=1):
            if kind >= len(kinds.NAMES):
                return f"entity {number} is of type {kind}, and the last type is {len(kinds.NAMES) - 1}"
            if (kind in kinds.ORIENTED and orientation > 7) or (kind in kinds.DRONES and mode > 3):
                return f"entity {number}, a {kinds.NAMES[kind]}, has the orientation {orientation} and the mode {mode}"
        if not self.count(kinds.NINJA):
            return "it has no ninja"
        for door in (kinds.LOCKED_DOOR, kinds.TRAP_DOOR):
            doors, switches = self.count(door), self.count(kinds.SWITCH_OF[door])
            if doors != switches:
                return f"it has {doors} of {kinds.NAMES[door]}, but {switches} switches for them"
        actors = self.count(*kinds.ACTORS)
        if actors > MAX_ACTORS:
            return f"it has {actors:,} moving entities, regular doors and boost pads, and the limit is {MAX_ACTORS:,}"
        return None


@dataclass(frozen=True)
class SkippedLevel:
    """A placeholder for a level of a pack or folder that cannot be played, so that the others keep their numbers."""

    source: str
    reason: str
    """Why it was skipped, in full sentences that name the source."""
    title: str = ""


LevelEntry = Level | SkippedLevel
