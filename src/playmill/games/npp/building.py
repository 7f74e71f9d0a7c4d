"""From levels to the tables that the rules read."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from playmill import kit
from playmill.games.npp.level import (
    ACTORS,
    BOUNCE_BLOCK,
    EXIT,
    EXIT_SWITCH,
    LOCKED_DOOR,
    NINJA,
    ONE_WAY,
    REGULAR_DOOR,
    SHOVE_THWUMP,
    SWITCH_OF,
    THWUMP,
    TOGGLE_MINE,
    TRAP_DOOR,
    UNIT,
    UNMODELLED,
    Level,
)
from playmill.games.npp.physics import tiles
from playmill.games.npp.physics.objects import COSINES, SINES
from playmill.games.npp.route import BRINK, ROCK
from playmill.games.npp.routing import MAX_DOORS, Routing, Scratch, routing_kernel
from playmill.games.npp.world import HEIGHT, SPOT, SPOTS_DOWN, Entity, Leg, Levels, Map, cell_x, cell_y
from playmill.kit import dtype_of
from playmill.kit.lowlevel import Job, available_cores

NEVER = 2**31 - 1  # as a number of frames

_AT_ONCE = 512  # levels whose tiles are worked on together
_SKIPPED = {NINJA, *SWITCH_OF.values(), *UNMODELLED}
_ROCKS = tiles.PIXELS[:, SPOT // 2 :: SPOT, SPOT // 2 :: SPOT] != 0
_KIND, _X, _Y, _ORIENTATION, _MODE, _BODY, _DOOR_X, _DOOR_Y, _NEXT_DOOR, _ACTOR = range(10)  # as in `Entity`


def build_tables(
    levels: Sequence[Level], stages: Sequence[int] = (), max_frames: int = NEVER, patience: int = NEVER
) -> Levels:
    """`stages` has each level's, if they are generated."""
    return as_tables(lay_out(levels), stages, max_frames, patience)


def as_tables(
    laid_out: Sequence[Any], stages: Sequence[int] = (), max_frames: int = NEVER, patience: int = NEVER
) -> Levels:
    """From what `lay_out` gives, or its bytes."""
    kinds = (Map, Entity, Leg)
    maps, entities, legs = (each.view(dtype_of(kind), np.recarray) for each, kind in zip(laid_out, kinds, strict=True))
    return Levels(
        maps=maps,
        entities=entities,
        legs=legs,
        shapes=tiles.shapes(),
        pixels=tiles.PIXELS,
        stage_of=np.array(stages or [0] * len(maps), np.int32),
        stages=max(stages, default=-1) + 1,
        max_frames=max_frames,
        patience=patience,
    )


def lay_out(levels: Sequence[Level]) -> list[Any]:
    """The maps, entities and legs."""
    maps: Any = np.zeros(len(levels), dtype_of(Map))
    for first in range(0, len(levels), _AT_ONCE):
        _lay_tiles(maps[first : first + _AT_ONCE], levels[first : first + _AT_ONCE])
    rows = [_furnish(each, level) for each, level in zip(maps, levels, strict=True)]
    most_legs = [2 + min(level.count(LOCKED_DOOR), MAX_DOORS) for level in levels]
    maps["entity_base"], maps["first_leg"] = (
        np.cumsum([0, *sizes[:-1]]) for sizes in (list(map(len, rows)), most_legs)
    )
    entities: Any = np.concatenate(rows).view(dtype_of(Entity))[:, 0]
    legs, threads = kit.records(Leg, sum(most_legs)), min(available_cores(), len(levels))
    routing = Routing(
        maps=maps, entities=entities, legs=legs, pixels=tiles.PIXELS, scratch=kit.records(Scratch, threads)
    )
    if not Job(routing_kernel, routing, threads).run(len(levels)):
        raise AssertionError("routing raised")
    return [maps, entities, legs]


def _lay_tiles(maps: Any, levels: Sequence[Level]) -> None:
    inner = np.stack([level.tiles.T for level in levels])
    worlds = np.pad(inner * (inner < tiles.TILES), ((0, 0), (1, 1), (1, 1)), constant_values=tiles.FULL)
    maps["cells"]["tile"] = worlds.reshape(len(levels), -1)
    maps["cells"]["surfaces"] = tiles.surfaces(worlds).reshape(len(levels), -1)
    maps["barriers"] = tiles.barriers(worlds)
    rocks = _ROCKS[worlds].swapaxes(2, 3).reshape(len(levels), -1)
    spots = np.zeros(rocks.shape, np.uint8)
    for shift in (-SPOTS_DOWN, -1, 1, SPOTS_DOWN):
        spots |= np.roll(rocks, shift, axis=1)
    maps["spots"] = np.maximum(spots * np.uint8(BRINK), rocks * np.uint8(ROCK))


def _entity_rows(records: list[list[int]]) -> Iterator[list[int]]:
    """The n-th switch of a kind belongs to the n-th door or exit. An exit without one never opens."""
    switches = {door: iter([each for each in records if each[_KIND] == kind]) for door, kind in SWITCH_OF.items()}
    for kind, x, y, orientation, mode in records:
        if kind in SWITCH_OF:
            if (switch := next(switches[kind], None)) is None:
                continue
            place = [UNIT * switch[_X], UNIT * switch[_Y]]
            yield [EXIT_SWITCH if kind == EXIT else kind, *place, orientation % 8, 0, -1, UNIT * x, UNIT * y, 0, 0]
        if kind == EXIT or (kind not in _SKIPPED and kind not in SWITCH_OF):
            yield [kind, UNIT * x, UNIT * y, orientation % 8, mode % 4, -1, UNIT * x, UNIT * y, 0, 0]


def _furnish(level_map: Any, level: Level) -> Any:
    """Fill in what the map says of entities, and return their rows, from number 0, which is none."""
    records = level.records.tolist()
    rows = [[0] * (_ACTOR + 1), *_entity_rows(records)]
    actors = sorted((row[_KIND], number) for number, row in enumerate(rows) if row[_KIND] in ACTORS)
    for slot, (_, number) in enumerate(actors):
        rows[slot][_ACTOR], rows[number][_BODY] = number, slot
    for number, row in reversed(list(enumerate(rows))):
        if row[_KIND] in (REGULAR_DOOR, LOCKED_DOOR, TRAP_DOOR):
            _file_door(level_map, row, number)
    spawn = next(each for each in records if each[_KIND] == NINJA)
    level_map["spawn_x"], level_map["spawn_y"] = UNIT * spawn[_X], UNIT * spawn[_Y]
    level_map["entities"], level_map["actors"] = len(rows) - 1, len(actors)
    level_map["has_solids"] = level.count(ONE_WAY, BOUNCE_BLOCK, THWUMP, SHOVE_THWUMP) > 0
    level_map["has_toggles"] = level.count(TOGGLE_MINE) > 0
    return np.array(rows, np.int16)


def _file_door(level_map: Any, door: list[int], number: int) -> None:
    orientation, first_doors = door[_ORIENTATION], level_map["cells"]["first_door"]
    x = cell_x(door[_DOOR_X] - tiles.HALF * COSINES[orientation])
    y = cell_y(door[_DOOR_Y] - tiles.HALF * SINES[orientation])
    door[_NEXT_DOOR], first_doors[x * HEIGHT + y] = first_doors[x * HEIGHT + y], number
    if orientation % 4 == 0:
        level_map["barriers"][2 * x + 1, 2 * y : 2 * y + 2] |= tiles.RIGHT_DOOR
    else:
        level_map["barriers"][2 * x : 2 * x + 2, 2 * y + 1] |= tiles.LOWER_DOOR
