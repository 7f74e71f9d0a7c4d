"""The stages whose levels are like those of the game's campaign: large, regular, and with a theme or two."""

from collections.abc import Callable, Sequence

from playmill.games.npp import kinds
from playmill.games.npp.generator import enemies, goals, layouts, patterns, placement, terrain
from playmill.games.npp.generator.draft import LevelDraft
from playmill.games.npp.generator.shapes import Sketch

_MINE_PATTERNS = [
    *[patterns.line_surfaces] * 6,
    *[patterns.mine_corners] * 2,
    *[patterns.mine_air] * 2,
    patterns.mine_slopes,
    patterns.mine_barriers,
    *[placement.add_mines] * 2,
]
_PATROLS = [
    *[enemies.add_patrols] * 8,
    *[enemies.add_floor_guards] * 3,
    enemies.add_special_drones,
    enemies.add_thwumps,
]
_TURRETS = [
    *[enemies.add_rocket_launchers] * 6,
    *[enemies.add_gauss_turrets] * 3,
    *[enemies.add_laser_turrets] * 3,
    *[enemies.add_fliers] * 2,
    enemies.add_evil_ninjas,
]
_OBJECTS = [
    *[goals.add_locked_doors] * 3,
    *[patterns.add_pads] * 2,
    patterns.add_platform_field,
    patterns.add_one_way_gate,
    placement.add_objects,
]


def _add_layout(draft: LevelDraft, choices: Sequence[layouts.Layout], midair_percent: int, pit_percent: int) -> None:
    rng = draft.rng
    sketch = Sketch()
    rng.choice(choices)(rng, sketch)
    if rng.chance(15):
        sketch.flip()
    if rng.chance(30):
        sketch.mirror()
    draft.tiles = sketch.tiles()
    if rng.chance(55):
        terrain.bevel(draft, rng.choice([40, 100, 100]))
    if rng.chance(10):
        terrain.add_half_tiles(draft)
    has_pit = rng.chance(pit_percent)
    goals.add_distant_goals(draft, midair_percent, has_pit)
    if has_pit:
        placement.add_pit_mines(draft)
    for _ in range(rng.randint(1, 3)):
        placement.add_gold(draft)


def _add_mines(draft: LevelDraft, min_patterns: int, max_patterns: int) -> None:
    rng = draft.rng
    for _ in range(rng.randint(min_patterns, max_patterns)):
        rng.choice(_MINE_PATTERNS)(draft, kinds.TOGGLE_MINE if rng.chance(17) else kinds.MINE)


def _maybe_add(draft: LevelDraft, percent: int, choices: Sequence[Callable[[LevelDraft], None]]) -> None:
    if draft.rng.chance(percent):
        draft.rng.choice(choices)(draft)


def corridors(draft: LevelDraft) -> None:
    _add_layout(draft, layouts.NARROW, midair_percent=25, pit_percent=15)
    _maybe_add(draft, 30, _OBJECTS)
    _add_mines(draft, 1, 4)


def arenas(draft: LevelDraft) -> None:
    has_platforms = draft.rng.chance(30)
    _add_layout(draft, [layouts.bare_hall] if has_platforms else layouts.OPEN, midair_percent=40, pit_percent=70)
    if has_platforms:
        patterns.add_platform_field(draft, fills_level=True)
    _maybe_add(draft, 35, _OBJECTS)
    _add_mines(draft, 0, 4)


def drones(draft: LevelDraft) -> None:
    _add_layout(draft, layouts.NARROW + layouts.OPEN, midair_percent=25, pit_percent=15)
    _maybe_add(draft, 30, _OBJECTS)
    _add_mines(draft, 0, 2)
    _maybe_add(draft, 100, _PATROLS)
    _maybe_add(draft, 40, _PATROLS)


def turrets(draft: LevelDraft) -> None:
    _add_layout(draft, layouts.NARROW + layouts.OPEN, midair_percent=25, pit_percent=15)
    _maybe_add(draft, 30, _OBJECTS)
    _add_mines(draft, 0, 3)
    _maybe_add(draft, 100, _TURRETS)
    _maybe_add(draft, 25, _TURRETS)


def gauntlets(draft: LevelDraft) -> None:
    _add_layout(draft, layouts.NARROW + layouts.OPEN, midair_percent=30, pit_percent=30)
    _maybe_add(draft, 50, _OBJECTS)
    _maybe_add(draft, 25, [patterns.add_platform_field])
    _add_mines(draft, 1, 4)
    _maybe_add(draft, 65, _PATROLS)
    _maybe_add(draft, 65, _TURRETS)
