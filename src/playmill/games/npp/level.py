"""A level as its file holds it: a grid of tiles and a list of entity records."""

import functools
import hashlib
import itertools
from dataclasses import dataclass
from typing import Final, NamedTuple

import numpy as np
from numpy.typing import NDArray

from playmill import InputError
from playmill.games.npp import kinds
from playmill.games.npp.grid import COLUMNS, ROWS
from playmill.games.npp.ids import level_id

PIXELS_PER_UNIT: Final = 6  # of an entity record's coordinates
MAX_PER_KIND: Final = 2**16 - 1  # entities; a level file counts each kind in 16 bits
MAX_FRAMES: Final = 1_000_000  # of a replay or an episode, which is over four hours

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
    number: int | None = None
    """The game's number for a level of its campaign, from which `ids` makes the id that players use."""
    ignores_enemies: bool = False
    """Whether the level is played without its enemies of the kinds `kinds.IGNORABLE`."""

    @property
    def name(self) -> str:
        """Its id and title as far as it has them, or else its source."""
        return " ".join(filter(None, [level_id(self.number), self.title])) or self.source

    @property
    def inputs_before_suicide(self) -> bytes:
        """The inputs up to any press of the suicide button, which ends an attempt."""
        before = itertools.takewhile(lambda byte: not byte & SUICIDE, self.inputs or b"")
        return bytes(before)

    @property
    def played_records(self) -> list[EntityRecord]:
        """The records of the entities that are simulated."""
        left_out = kinds.IGNORABLE if self.ignores_enemies else ()
        return [EntityRecord(*record) for record in self.records.tolist() if record[0] not in left_out]

    @property
    def digest(self) -> bytes:
        """A hash of the exact bytes of the tiles and records."""
        return hashlib.sha256(self.tiles.tobytes() + self.records.tobytes()).digest()

    @functools.cached_property
    def canonical_digest(self) -> bytes:
        """A hash that all copies of a level share, whatever their file format, title, inputs and order of entities."""
        entities = [
            (kind, x, y, orientation if kind in kinds.ORIENTED else 0, mode if kind in kinds.WITH_MODE else 0)
            for kind, x, y, orientation, mode in self.played_records
        ]
        return hashlib.sha256(self.tiles.tobytes() + np.array(sorted(entities), np.uint8).tobytes()).digest()

    @property
    def ignorable(self) -> list[str]:
        """The names of the level's kinds of enemy that are among `kinds.IGNORABLE`."""
        return [kinds.NAMES[kind] for kind in sorted(kinds.IGNORABLE.intersection(self.records[:, 0].tolist()))]

    @property
    def ignored(self) -> list[str]:
        """The names of the kinds of enemy that the level is played without."""
        return self.ignorable if self.ignores_enemies else []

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
        counts = np.bincount(self.records[:, 0], minlength=1)
        if counts.max() > MAX_PER_KIND:
            return f"it has {counts.max():,} entities of type {counts.argmax()}, and the limit is {MAX_PER_KIND:,}"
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
        return None


@dataclass(frozen=True)
class SkippedLevel:
    """A placeholder for a level of a pack or folder that cannot be played, so that the others keep their numbers."""

    source: str
    reason: str
    """Why it was skipped, in full sentences that name the source."""
    title: str = ""
    number: int | None = None


LevelEntry = Level | SkippedLevel
