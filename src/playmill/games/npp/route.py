"""Reading what is worked out once for a level: its coarse map, and its route fields.

A field has, for each node, the cost of the way to a subgoal and that way's first step.
"""

import math

import numpy as np

from playmill import kit
from playmill.games.npp.level import CELL, EXIT
from playmill.games.npp.world import (
    HEIGHT,
    NODE,
    NODES_ACROSS,
    NODES_DOWN,
    SPOT,
    SPOTS_ACROSS,
    SPOTS_DOWN,
    WIDTH,
    Leg,
    Levels,
    Map,
    Run,
)

# An entry is cost × 8 + direction. A step along an easy floor costs 2.5, and dearer ways are stored as `FAR`.
ARRIVED, FAR, SOLID = 0, 8190, 8191
PIXELS_PER_COST = 4.8

# A spot is `ROCK` if it is solid, plus its nearness to a mine: `MINE_SIGHT` less the distance in pixels.
MINE_SIGHT, NEARNESS, ROCK = 40, 63, 64

STEPS_X, STEPS_Y = np.array([1, 1, 0, -1, -1, -1, 0, 1]), np.array([0, 1, 1, 1, 0, -1, -1, -1])
STEPS = STEPS_X * NODES_DOWN + STEPS_Y


@kit.rule
def is_solid(pixels: kit.Array[int], level: Map, x: int, y: int) -> bool:
    x, y = min(max(x, 0), WIDTH * CELL - 1), min(max(y, 0), HEIGHT * CELL - 1)
    column, row = x * 2731 >> 16, y * 2731 >> 16  # ÷ 24, as far as the world goes
    return pixels[level.cells[column * HEIGHT + row].tile, x - column * CELL, y - row * CELL] != 0


@kit.rule
def spot_at(level: Map, x: float, y: float) -> int:
    across, down = int(x * (1 / SPOT)), int(y * (1 / SPOT))
    return level.spots[min(max(across, 0), SPOTS_ACROSS - 1), min(max(down, 0), SPOTS_DOWN - 1)]


@kit.rule
def cost_at(leg: Leg, x: float, y: float) -> tuple[float, int]:
    """By way of the best of the four nodes around a place, and that node."""
    left = min(max(int(x * (1 / NODE)), 0), NODES_ACROSS - 2)
    top = min(max(int(y * (1 / NODE)), 0), NODES_DOWN - 2)
    least, best = float(SOLID), left * NODES_DOWN + top
    for across in range(left, left + 2):
        for down in range(top, top + 2):
            dx, dy, node = x - across * NODE, y - down * NODE, across * NODES_DOWN + down
            cost = (int(leg.field[node]) >> 3) + math.sqrt(dx * dx + dy * dy) * (1 / PIXELS_PER_COST)
            if cost < least:
                least, best = cost, node
    return least, best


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
