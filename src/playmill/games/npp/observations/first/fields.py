"""The fields of the first observation, and the rule that fills them."""

import math

import numpy as np

from playmill import kit
from playmill.games.npp.grid import CELL_SIZE, SQUARE_COLUMNS, SQUARE_ROWS, SQUARE_SIZE
from playmill.games.npp.moves import NUM_MOVES
from playmill.games.npp.navigation import distance_field
from playmill.games.npp.navigation.occupancy import MINE_BITS, MINE_RANGE, SOLID, occupancy_at, square_of
from playmill.games.npp.observations import common
from playmill.games.npp.observations.first import arcs, entities
from playmill.games.npp.state import Ninja, NppState
from playmill.games.npp.tables import LevelTables, get_leg
from playmill.kit.typing import Field

# A ray samples the occupancy map at these distances in squares, and then refines its first hit.
_NUM_RAYS = 16
_RAY_SAMPLES = np.array([3, 5, 8, 12, 16, 20, 24, 28, 32, 36, 40])
_RAY_MAX_GAP = 4  # between samples
_RAY_ANGLES = np.arange(_NUM_RAYS) * math.tau / _NUM_RAYS
_RAY_X = np.cos(_RAY_ANGLES).round(9)
_RAY_Y = np.sin(_RAY_ANGLES).round(9)
_RAY_DISTANCES = np.arange(_RAY_SAMPLES[-1] + 1)
_RAY_OFFSETS = (
    np.outer(_RAY_X, _RAY_DISTANCES).round() * SQUARE_ROWS + np.outer(_RAY_Y, _RAY_DISTANCES).round()
).astype(np.int16)
"""The change of a square's index along a ray, by [ray, distance]."""

_PATCH_COLUMNS, _PATCH_ROWS = 9, 7  # of `tiles`
_PATCH_STRIDE = CELL_SIZE // SQUARE_SIZE
_PATCH_VALUES = np.array([byte // SOLID - max((byte & MINE_BITS) - 18, 0) / 10 for byte in range(256)], np.float32)
"""What `tiles` shows for each byte of the occupancy map: 1 if it is solid, and below 0 near a mine."""


def fields(num_objectives: int) -> dict[str, Field]:
    """Return the fields, with this many rows in the set of subgoals."""
    sizes = {
        "ninja": common.NINJA_SIZE,
        "rays": 2 * _NUM_RAYS,
        "tiles": _PATCH_COLUMNS * _PATCH_ROWS,
        "arcs": NUM_MOVES * arcs.ROW_SIZE,
        "route": common.ROUTE_SIZE,
        "hazards": entities.NUM_SECTORS,
        "entities": entities.NUM_GROUPS * entities.ROW_SIZE,
        "time_left": 1,
    }
    return common.make_fields(sizes, num_objectives)


@kit.rule
def observe(state: NppState, tables: LevelTables, out: kit.Observation) -> None:
    """Fill the fields that `fields` declares."""
    ninja = state.ninja
    level = tables.maps[state.level]
    occupancy = tables.occupancy[state.level]
    leg = get_leg(tables, level, state.leg)
    cost, node = distance_field.cost_from(leg, ninja.x, ninja.y)
    common.observe_ninja(ninja, out.ninja)

    # `out.rays` and `out.tiles` serve as scratch space for the threats, so they are filled afterwards.
    threat_sectors = entities.observe_entities(state, tables, level, out.hazards, out.entities, out.rays)
    num_threats = entities.list_threats(state, tables, level, threat_sectors, out.rays, out.tiles)
    arcs.observe_arcs(occupancy, leg, ninja, cost, out.tiles, num_threats, out.arcs)
    _observe_rays(occupancy, ninja, out.rays)
    _observe_tiles(occupancy, ninja, out.tiles)

    if level.num_legs:
        common.observe_route(state, tables, level, leg, cost, node, out.route)
    out.time_left[0] = 1 - state.frame / tables.max_frames
    common.observe_subgoals(state, tables, level, out)


@kit.rule
def _observe_rays(occupancy: kit.Array[int], ninja: Ninja, out: kit.Array[float]) -> None:
    """Write the nearness of the first solid tile along each ray, and then each hit point's nearness to a mine."""
    column, row = square_of(ninja.x, ninja.y)
    dx, dy = ninja.x - (column + 0.5) * SQUARE_SIZE, ninja.y - (row + 0.5) * SQUARE_SIZE  # from the square's centre
    for ray in range(_NUM_RAYS):
        for index in range(len(_RAY_SAMPLES)):
            sample = _RAY_SAMPLES[index]
            if occupancy_at(occupancy, column, row + _RAY_OFFSETS[ray, sample]) < SOLID:
                continue
            # Counting the free squares before the hit beats bisection, in which each read waits for the last.
            last_free = sample - _RAY_MAX_GAP
            for between in range(sample - _RAY_MAX_GAP + 1, sample):
                last_free += occupancy_at(occupancy, column, row + _RAY_OFFSETS[ray, between]) < SOLID
            distance = (last_free + 0.5) * SQUARE_SIZE - dx * _RAY_X[ray] - dy * _RAY_Y[ray]
            mine_nearness = occupancy_at(occupancy, column, row + _RAY_OFFSETS[ray, max(last_free, 0)]) & MINE_BITS
            out[ray] = 80 / (abs(distance) + 30)
            out[_NUM_RAYS + ray] = mine_nearness * (1.5 / MINE_RANGE)
            break


@kit.rule
def _observe_tiles(occupancy: kit.Array[int], ninja: Ninja, out: kit.Array[float]) -> None:
    """Write a patch of the occupancy map centred on the ninja, row by row, with one sample for each tile."""
    centre_column, centre_row = square_of(ninja.x, ninja.y)
    for i in range(_PATCH_ROWS):
        row = min(max(centre_row + _PATCH_STRIDE * (i - _PATCH_ROWS // 2), 0), SQUARE_ROWS - 1)
        for j in range(_PATCH_COLUMNS):
            column = min(max(centre_column + _PATCH_STRIDE * (j - _PATCH_COLUMNS // 2), 0), SQUARE_COLUMNS - 1)
            out[i * _PATCH_COLUMNS + j] = _PATCH_VALUES[occupancy[column * SQUARE_ROWS + row]]
