"""Barriers between half-cells, by which drones, floor guards and thwumps steer.

These enemies move along one axis. `along` is the coordinate on that axis, `across` the other coordinate, and `sign` the
direction of travel.
"""

import math

from playmill import kit
from playmill.games.npp.grid import HALF_CELL, WORLD_COLUMNS, WORLD_ROWS, faces_sideways
from playmill.games.npp.physics.collision import is_closed
from playmill.games.npp.physics.tiles import LOWER_BARRIER, LOWER_DOOR, RIGHT_BARRIER, RIGHT_DOOR
from playmill.games.npp.state import NppState
from playmill.games.npp.tables import LevelMap, LevelTables, get_entity


@kit.rule
def half_cell(coordinate: float) -> int:
    return math.floor(coordinate) // HALF_CELL


@kit.rule
def is_blocked(
    state: NppState,
    tables: LevelTables,
    level: LevelMap,
    along_x: bool,
    index: int,
    sign: int,
    across: float,
    extent: float,
) -> bool:
    """Return whether a barrier or door stops an enemy that spans `across` ± `extent` from leaving half-cell `index`."""
    if sign < 0:
        index -= 1  # a half-cell stores only the barriers on its right and below it
    for other in range(half_cell(across - extent), half_cell(across + extent) + 1):
        x, y = (index, other) if along_x else (other, index)
        x = min(max(x, 0), 2 * WORLD_COLUMNS - 1)
        y = min(max(y, 0), 2 * WORLD_ROWS - 1)
        if level.barriers[x, y] & (RIGHT_BARRIER if along_x else LOWER_BARRIER):
            return True
        if level.barriers[x, y] & (RIGHT_DOOR if along_x else LOWER_DOOR):
            closed_count = 0
            door_id = level.cells[x // 2 * WORLD_ROWS + y // 2].first_door
            while door_id:
                door = get_entity(tables, level, door_id)
                if faces_sideways(door.orientation) == along_x:
                    if door.body >= 0:
                        closed_count += state.bodies[door.body].blocking
                    elif is_closed(state, door, door_id):
                        closed_count += 1
                door_id = door.next_door
            if closed_count != 0:
                return True
    return False


@kit.rule
def is_clear_lane(
    state: NppState,
    tables: LevelTables,
    level: LevelMap,
    along_x: bool,
    start: float,
    end: float,
    across: float,
    extent: float,
) -> bool:
    """Return whether nothing blocks an enemy on its way from the half-cell of `start` to that of `end`."""
    sign = 1 if end > start else -1
    first = half_cell(start)
    # Outside the world all half-cells are alike, so the loop can stop just past its edge.
    last = min(max(half_cell(end), min(first, 0) - 2), max(first, 2 * WORLD_COLUMNS) + 2)
    index = first
    while index != last and not is_blocked(state, tables, level, along_x, index, sign, across, extent):
        index += sign
    return index == last
