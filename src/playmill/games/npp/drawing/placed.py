"""The entities of a state as plain Python values, which are much faster to read than records."""

from typing import Any, NamedTuple

import numpy as np

from playmill.games.npp import kinds
from playmill.games.npp.grid import HALF_CELL, UNIT_X, UNIT_Y, faces_sideways
from playmill.games.npp.state import UNTRIGGERED, NppState
from playmill.games.npp.tables import LevelMap
from playmill.kit.typing import Point

_FIELDS = ["kind", "x", "y", "orientation", "door_x", "door_y", "body", "attack"]


class PlacedEntity(NamedTuple):
    """An entity at its present position."""

    kind: int
    phase: int
    x: float
    y: float
    orientation: int
    home: Point
    """Where the level places it."""
    door: Point
    """The middle of its door, if it is one."""
    body: Any
    """Its `ActorBody`, or None."""
    attack: Any
    """Its `Attack`, or None."""

    @property
    def facing(self) -> Point:
        return UNIT_X[self.orientation], UNIT_Y[self.orientation]

    @property
    def is_closed_door(self) -> bool:
        return self.kind in kinds.DOORS and (self.phase == UNTRIGGERED) != (self.kind == kinds.TRAP_DOOR)

    @property
    def door_ends(self) -> list[Point]:
        x, y = self.door
        dx, dy = (0, HALF_CELL) if faces_sideways(self.orientation) else (HALF_CELL, 0)
        return [(x - dx, y - dy), (x + dx, y + dy)]

    def ahead(self, direction: Point, forward: float, aside: float = 0.0) -> Point:
        """Return the point that is so many px along a unit vector from the entity, and so many to its right."""
        ux, uy = direction
        return self.x + forward * ux - aside * uy, self.y + forward * uy + aside * ux


def placed_entities(state: NppState, tables: Any, level: LevelMap) -> list[PlacedEntity]:
    """Return all the entities of a state's level."""
    rows = tables.entities[level.entity_base + 1 :][: level.num_entities][_FIELDS].tolist()
    phases = np.asarray(state.phases)[1 : level.num_entities + 1].tolist()
    bodies, attacks = state.bodies, state.attacks
    entities = []
    for phase, (kind, x, y, orientation, door_x, door_y, body_index, attack_index) in zip(phases, rows, strict=True):
        home = (x, y)
        body = bodies[body_index] if body_index >= 0 else None
        attack = attacks[attack_index] if attack_index >= 0 else None
        if body is not None:
            x, y = body.x, body.y
        entities.append(PlacedEntity(kind, phase, x, y, orientation, home, (door_x, door_y), body, attack))
    return entities
