"""Where a drawn beam or shot ends. This is right to a pixel, and much faster than the simulator's rays in Python."""

import functools
import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from playmill.games.npp.drawing.placed import PlacedEntity
from playmill.games.npp.grid import WORLD_HEIGHT, WORLD_WIDTH
from playmill.kit.typing import Point

_DISTANCES = np.arange(math.hypot(WORLD_WIDTH, WORLD_HEIGHT))  # px


class Beams:
    """The beams of one state, which stop at tiles and closed doors."""

    def __init__(self, solid_pixels: NDArray[np.bool_], entities: Sequence[PlacedEntity]) -> None:
        self._solid_pixels = solid_pixels
        self._entities = entities

    @functools.cached_property
    def _is_blocked(self) -> NDArray[np.bool_]:
        is_blocked = self._solid_pixels.copy()
        for entity in self._entities:
            if entity.is_closed_door:
                (left, top), (right, bottom) = np.maximum(entity.door_ends, 1).astype(int)
                is_blocked[left - 1 : right + 1, top - 1 : bottom + 1] = True
        return is_blocked

    def line(self, source: PlacedEntity, direction: Point) -> list[Point]:
        """Return the ends of a beam from an entity along a unit vector."""
        x = np.clip(source.x + direction[0] * _DISTANCES, 0, WORLD_WIDTH - 1).astype(int)
        y = np.clip(source.y + direction[1] * _DISTANCES, 0, WORLD_HEIGHT - 1).astype(int)
        length = float(_DISTANCES[self._is_blocked[x, y].argmax()])  # the world's border is solid
        return [(source.x, source.y), source.ahead(direction, length)]
