"""Reading what is worked out once for a level: its coarse map, and its route fields.

A field has, for each node, the cost of the way to a subgoal and that way's first step.
"""

import numpy as np

from playmill import kit
from playmill.games.npp.level import CELL, EXIT
from playmill.games.npp.world import (
    HEIGHT,
    NODE,
    NODES_ACROSS,
    NODES_DOWN,
    SPOT,
    SPOTS,
    SPOTS_ACROSS,
    SPOTS_DOWN,
    WIDTH,
    Leg,
    Levels,
    Map,
    Run,
    cell_x,
    cell_y,
)

# An entry is cost × 8 + direction. A step along an easy floor costs 2.5, and dearer ways are stored as `FAR`.
ARRIVED, FAR, SOLID = 0, 8190, 8191
PIXELS_PER_COST = 4.8

# A spot is `ROCK` if it is solid, or `BRINK` if one beside it is. To that comes its nearness to a mine: `MINE_SIGHT`
# less the distance in pixels.
MINE_SIGHT, NEARNESS, BRINK, ROCK = 40, 63, 64, 128

STEPS_X, STEPS_Y = np.array([1, 1, 0, -1, -1, -1, 0, 1]), np.array([0, 1, 1, 1, 0, -1, -1, -1])
STEPS = STEPS_X * NODES_DOWN + STEPS_Y

_FINE = 6  # binary places of a cost
_GAPS = np.arange(0.25, NODE + 0.5, 0.5)[:, None] - np.array([[0, 0, NODE, NODE], [0, NODE, 0, NODE]])[:, None]
_DETOURS = np.ascontiguousarray(np.hypot(_GAPS[0, :, None], _GAPS[1]) / PIXELS_PER_COST * 2**_FINE, np.int16)
"""[x, y, corner]: the cost from a place between four nodes, in half pixels, to each of them."""


@kit.rule
def is_solid(pixels: kit.Array[int], level: Map, x: int, y: int) -> bool:
    x, y = min(max(x, 0), WIDTH * CELL - 1), min(max(y, 0), HEIGHT * CELL - 1)
    column, row = cell_x(x), cell_y(y)
    return pixels[level.cells[column * HEIGHT + row].tile, x - column * CELL, y - row * CELL] != 0


@kit.rule
def spot_of(x: float, y: float) -> tuple[int, int]:
    return min(max(int(x * (1 / SPOT)), 0), SPOTS_ACROSS - 1), min(max(int(y * (1 / SPOT)), 0), SPOTS_DOWN - 1)


@kit.rule
def spot_at(level: Map, across: int, down: int) -> int:
    """A place just above or below the world reads as the border of the next column, which is solid too."""
    return int(level.spots[min(max(across * SPOTS_DOWN + down, 0), SPOTS - 1)])


@kit.rule
def cost_at(leg: Leg, x: float, y: float) -> tuple[float, int]:
    """By way of the best of the four nodes around a place, and that node."""
    left = min(max(int(x * (1 / NODE)), 0), NODES_ACROSS - 2)
    top = min(max(int(y * (1 / NODE)), 0), NODES_DOWN - 2)
    least, first = SOLID << _FINE + 2, left * NODES_DOWN + top
    dx, dy = min(max(int(2 * x) - 2 * NODE * left, 0), 2 * NODE), min(max(int(2 * y) - 2 * NODE * top, 0), 2 * NODE)
    for corner in range(4):
        cost = (int(leg.field[first + corner // 2 * NODES_DOWN + corner % 2]) >> 3 << _FINE) + int(
            _DETOURS[dx, dy, corner]
        )
        least = min(least, cost << 2 | corner)
    return (least >> 2) * (1 / 2**_FINE), first + (least & 2) // 2 * NODES_DOWN + least % 2


@kit.rule
def is_pending(run: Run, levels: Levels, level: Map, leg: Leg) -> bool:
    return run.phases[leg.target] == 0 or levels.entities[level.entity_base + leg.target].kind == EXIT


@kit.rule
def choose_leg(run: Run, levels: Levels, level: Map) -> None:
    """The first whose subgoal is not reached. The ninja may have reached later ones on its way."""
    run.leg, run.later_legs = -1, 0.0
    for index in range(level.legs):
        leg = levels.legs[level.first_leg + index]
        if is_pending(run, levels, level, leg):
            if run.leg < 0:
                run.leg = index
            else:
                run.later_legs += leg.cost
    run.leg = max(run.leg, 0)
