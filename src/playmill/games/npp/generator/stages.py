"""The generator's stages, and what the levels of each are made of."""

import functools
from collections.abc import Callable, Sequence
from typing import NamedTuple

from playmill.games.npp import kinds
from playmill.games.npp.generator import large_stages, mazes, placement, terrain
from playmill.games.npp.generator.draft import LevelDraft, NoRoomError
from playmill.games.npp.level import Level

DraftEdit = Callable[[LevelDraft], object]

_OPEN_TERRAINS: list[DraftEdit] = [
    terrain.terraces,
    terrain.cliffs,
    terrain.tunnels,
    terrain.caves,
    terrain.hills,
    *[terrain.chambers] * 3,
    *[terrain.islands] * 3,
]


def _build_base(draft: LevelDraft, terrains: Sequence[DraftEdit], midair_percent: int, bevel_percent: int = 60) -> None:
    """Carve one of the terrains, and add the goals and some gold.

    The percentages are the chances of a switch in mid-air, and of bevelled corners.
    """
    rng = draft.rng
    carve = rng.choice(terrains)
    carve(draft)
    if carve is not terrain.hills and rng.chance(25):
        terrain.mirror(draft)
    if carve is terrain.caves:
        terrain.bevel(draft, 100)
    elif rng.chance(bevel_percent):
        terrain.bevel(draft, rng.choice([40, 70, 100]))
    if bevel_percent and rng.chance(15):
        terrain.add_half_tiles(draft)
    placement.add_goals(draft, midair_percent)
    _repeat(draft, placement.add_gold, 0, 3)


def _repeat(draft: LevelDraft, edit: DraftEdit, min_times: int, max_times: int) -> None:
    for _ in range(draft.rng.randint(min_times, max_times)):
        edit(draft)


def _walk(draft: LevelDraft) -> None:
    _build_base(draft, [terrain.hall], midair_percent=0, bevel_percent=0)


def _jumps(draft: LevelDraft) -> None:
    _build_base(draft, [terrain.terraces], midair_percent=1, bevel_percent=0)


def _wall_jumps(draft: LevelDraft) -> None:
    terrains = [terrain.cliffs, terrain.chambers, terrain.tunnels, terrain.islands]
    _build_base(draft, terrains, midair_percent=30, bevel_percent=0)


def _slopes(draft: LevelDraft) -> None:
    terrains = [terrain.hills, terrain.hills, terrain.caves, terrain.chambers]
    _build_base(draft, terrains, midair_percent=20, bevel_percent=100)


def _mines(draft: LevelDraft) -> None:
    _build_base(draft, _OPEN_TERRAINS, midair_percent=25)
    _repeat(draft, placement.add_pit_mines, 0, 1)
    _repeat(draft, placement.add_mines, 2, 7)


def _toggle_mines(draft: LevelDraft) -> None:
    _build_base(draft, _OPEN_TERRAINS, midair_percent=15)
    _repeat(draft, functools.partial(placement.add_mines, kind=kinds.TOGGLE_MINE), 1, 4)
    _repeat(draft, placement.add_mines, 0, 2)


def _mazes(draft: LevelDraft) -> None:
    maze = functools.partial(mazes.carve_maze, min_rooms=draft.rng.randint(8, 24))
    _build_base(draft, [maze], midair_percent=10, bevel_percent=30)


def _doors(draft: LevelDraft) -> None:
    mazes.build_locked_maze(draft)
    _repeat(draft, placement.add_gold, 0, 3)


def _mixed(draft: LevelDraft) -> None:
    rng = draft.rng
    _build_base(draft, _OPEN_TERRAINS, midair_percent=40)
    _repeat(draft, placement.add_pit_mines, 0, 1)
    _repeat(draft, placement.add_mines, 1, 7)
    if rng.chance(40):
        _repeat(draft, placement.add_drones, 1, 3)
    if rng.chance(30):
        _repeat(draft, placement.add_enemies, 1, 2)
    if rng.chance(40):
        _repeat(draft, placement.add_objects, 1, 4)
    if rng.chance(15):
        placement.add_mines(draft, kinds.TOGGLE_MINE)


class GeneratorStage(NamedTuple):
    """One kind of generated level."""

    build: DraftEdit
    training_percent: int
    """The stage's share of the training levels."""
    first_percent: int = 0
    """Its share in the game's versions 1 and 2, which lack the stages that have none."""
    min_search_steps: int = 0
    """Most levels that the search solves in fewer steps are dropped, since their hazards are seldom in the way."""


STAGES = {
    "walk": GeneratorStage(_walk, 1, 1),
    "jumps": GeneratorStage(_jumps, 1, 3),
    "wall-jumps": GeneratorStage(_wall_jumps, 1, 7),
    "slopes": GeneratorStage(_slopes, 1, 6),
    "mines": GeneratorStage(_mines, 3, 24, min_search_steps=1600),
    "toggle-mines": GeneratorStage(_toggle_mines, 1, 6, min_search_steps=600),
    "mazes": GeneratorStage(_mazes, 1, 3),
    "doors": GeneratorStage(_doors, 1, 4),
    "mixed": GeneratorStage(_mixed, 4, 46, min_search_steps=1600),
    "corridors": GeneratorStage(large_stages.corridors, 15, min_search_steps=3000),
    "arenas": GeneratorStage(large_stages.arenas, 20, min_search_steps=3000),
    "drones": GeneratorStage(large_stages.drones, 16, min_search_steps=3000),
    "turrets": GeneratorStage(large_stages.turrets, 18, min_search_steps=3000),
    "gauntlets": GeneratorStage(large_stages.gauntlets, 17, min_search_steps=3000),
}
FIRST_STAGES = tuple(name for name, stage in STAGES.items() if stage.first_percent)


def generate_level(stage: str, seed: str) -> Level | None:
    """Return the level for a seed, which may be unwinnable, or None if its terrain has no room for its entities."""
    draft = LevelDraft(f"{stage} {seed}")
    try:
        STAGES[stage].build(draft)
    except NoRoomError:
        return None
    return draft.to_level()
