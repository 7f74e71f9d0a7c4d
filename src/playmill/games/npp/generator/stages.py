"""What each stage's levels are made of."""

import functools
from collections.abc import Callable
from typing import NamedTuple

from playmill.games.npp.generator import furnishing, mazes, terrain
from playmill.games.npp.generator.sketch import Sketch, UnfitError
from playmill.games.npp.level import TOGGLE_MINE, Level

Carving = Callable[[Sketch], object]

_CLIFFS = functools.partial(terrain.terraces, tallest=8)
_OPEN: list[Carving] = [terrain.terraces, _CLIFFS, terrain.tunnels, terrain.caves, terrain.hills]
_OPEN += [terrain.chambers] * 3 + [terrain.islands] * 3


def _landscape(sketch: Sketch, carvings: list[Carving], aloft: int, bevelled: int = 60) -> None:
    dice = sketch.dice
    (carve := dice.pick(carvings))(sketch)
    if carve not in (terrain.hills, mazes.maze) and dice.chance(25):
        terrain.mirror(sketch)
    if carve is terrain.caves or dice.chance(bevelled):
        terrain.bevel(sketch, 100 if carve is terrain.caves else dice.pick([40, 70, 100]))
    if bevelled and dice.chance(15):
        terrain.halve(sketch)
    furnishing.goals(sketch, aloft)
    _repeat(sketch, furnishing.gold, 0, 3)


def _repeat(sketch: Sketch, furnish: Callable[[Sketch], None], fewest: int, most: int) -> None:
    for _ in range(sketch.dice.roll(fewest, most)):
        furnish(sketch)


def _walk(sketch: Sketch) -> None:
    _landscape(sketch, [terrain.hall], aloft=0, bevelled=0)


def _jumps(sketch: Sketch) -> None:
    _landscape(sketch, [terrain.terraces], aloft=1, bevelled=0)


def _wall_jumps(sketch: Sketch) -> None:
    _landscape(sketch, [_CLIFFS, terrain.chambers, terrain.tunnels, terrain.islands], aloft=30, bevelled=0)


def _slopes(sketch: Sketch) -> None:
    _landscape(sketch, [terrain.hills, terrain.hills, terrain.caves, terrain.chambers], aloft=20, bevelled=100)


def _mines(sketch: Sketch) -> None:
    _landscape(sketch, _OPEN, aloft=25)
    _repeat(sketch, furnishing.in_pit, 0, 1)
    _repeat(sketch, furnishing.mines, 2, 7)


def _toggle_mines(sketch: Sketch) -> None:
    _landscape(sketch, _OPEN, aloft=15)
    _repeat(sketch, functools.partial(furnishing.mines, kind=TOGGLE_MINE), 1, 4)
    _repeat(sketch, furnishing.mines, 0, 2)


def _mazes(sketch: Sketch) -> None:
    _landscape(sketch, [functools.partial(mazes.maze, fewest_rooms=sketch.dice.roll(8, 24))], aloft=10, bevelled=30)


def _doors(sketch: Sketch) -> None:
    mazes.locked_maze(sketch)
    _repeat(sketch, furnishing.gold, 0, 3)


def _mixed(sketch: Sketch) -> None:
    dice = sketch.dice
    _landscape(sketch, _OPEN, aloft=40)
    _repeat(sketch, furnishing.in_pit, 0, 1)
    _repeat(sketch, furnishing.mines, 1, 7)
    for percent, furnish, most in ((40, furnishing.drones, 3), (30, furnishing.enemy, 2), (40, furnishing.aid, 4)):
        if dice.chance(percent):
            _repeat(sketch, furnish, 1, most)
    if dice.chance(15):
        furnishing.mines(sketch, TOGGLE_MINE)


class Stage(NamedTuple):
    draw: Callable[[Sketch], None]
    share: int
    """Of the training levels, in percent."""
    effort: int = 0
    """Most levels that search finishes in fewer steps are dropped, as their hazards are seldom in the way."""


STAGES = {
    "walk": Stage(_walk, 1),
    "jumps": Stage(_jumps, 3),
    "wall-jumps": Stage(_wall_jumps, 7),
    "slopes": Stage(_slopes, 6),
    "mines": Stage(_mines, 24, effort=1600),
    "toggle-mines": Stage(_toggle_mines, 6, effort=600),
    "mazes": Stage(_mazes, 3),
    "doors": Stage(_doors, 4),
    "mixed": Stage(_mixed, 46, effort=1600),
}


def draw(stage: str, name: str) -> Level | None:
    """It may have no solution. None if what was carved has no room for the rest."""
    sketch = Sketch(f"{stage} {name}")
    try:
        STAGES[stage].draw(sketch)
    except UnfitError:
        return None
    return sketch.level()
