"""Turning levels into the tables that compiled code reads."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple, cast

import numpy as np
from numpy.typing import NDArray

from playmill import kit
from playmill.games.npp import kinds
from playmill.games.npp.grid import (
    HALF_CELL,
    NUM_SQUARES,
    UNIT_X,
    UNIT_Y,
    WORLD_ROWS,
    cell_column,
    cell_row,
    faces_sideways,
)
from playmill.games.npp.level import MAX_FRAMES, PIXELS_PER_UNIT, EntityRecord, Level
from playmill.games.npp.navigation.occupancy import tile_occupancy
from playmill.games.npp.navigation.planner import MAX_ROUTE_DOORS, plan_routes
from playmill.games.npp.navigation.wall_distances import wall_distances
from playmill.games.npp.physics import tiles
from playmill.games.npp.state import EVIL_NINJA_DELAY, Capacity
from playmill.games.npp.tables import NO_LIMIT, Entity, LevelMap, LevelTables, RouteLeg

_CHUNK_SIZE = 128  # levels whose tiles are processed together, which bounds the temporary arrays
_POTENTIAL_PER_COST = 1e-5  # it guides search at any scale, and is kept small so that it does not disturb learning
_WITHOUT_ROW = {kinds.NINJA, *kinds.SWITCH_OF.values()}
_SOLIDS = (kinds.ONE_WAY, kinds.BOUNCE_BLOCK, kinds.THWUMP, kinds.SHOVE_THWUMP)

# Entities are built as lists with these columns, since setting the fields of NumPy records one by one is slow.
_KIND, _X, _Y, _ORIENTATION, _MODE, _DOOR_X, _DOOR_Y, _BODY, _ATTACK, _NEXT_DOOR, _ACTOR = range(11)


class TableOptions(NamedTuple):
    """Which of the maps that only observations read to build, and how to plan routes."""

    wall_distances: bool = True
    occupancy: bool = False
    first_planner: bool = False
    """Plan the routes that policies of the game's versions 1 and 2 were trained with."""
    goals: tuple[int, ...] = ()
    """For a single level, the ids of the entities that its route must visit in turn, up to an exit."""


WITHOUT_OBSERVATIONS = TableOptions(wall_distances=False)
_DEFAULT_OPTIONS = TableOptions()


def build_tables(levels: Sequence[Level], options: TableOptions = _DEFAULT_OPTIONS) -> LevelTables:
    """Return the tables for playing these levels, without stages or time limits."""
    return tables_from_arrays(build_arrays(levels, options))


def tables_from_arrays(arrays: Sequence[NDArray[Any]], stage_of: Sequence[int] = ()) -> LevelTables:
    """Return the tables for the result of `build_arrays`, or its raw bytes. Generated levels each have a stage."""
    maps, entities, legs, distances, occupancy = arrays
    level_maps: Any = maps.view(kit.dtype_of(LevelMap), np.recarray)
    return LevelTables(
        maps=level_maps,
        entities=cast(Any, entities.view(kit.dtype_of(Entity), np.recarray)),
        legs=cast(Any, legs.view(kit.dtype_of(RouteLeg), np.recarray)),
        wall_distances=distances.view(np.int8).reshape(-1, NUM_SQUARES),
        occupancy=occupancy.reshape(-1, NUM_SQUARES),
        surfaces=tiles.surface_table(),
        tile_pixels=tiles.SOLID_PIXELS,
        stage_of=np.array(stage_of or [0] * len(level_maps), np.int32),
        num_stages=max(stage_of, default=-1) + 1,
        max_frames=NO_LIMIT,
        patience=NO_LIMIT,
        clock=NO_LIMIT,
        min_gold=0,
        potential_per_cost=_POTENTIAL_PER_COST,
        recorded_moves=np.zeros(0, np.uint8),
        first_recorded_move=np.zeros(0, np.int64),
    )


def capacity_for(tables: LevelTables) -> Capacity:
    """Return the sizes of a state that has room for each of the levels."""
    maps: Any = tables.maps
    needed = (maps.num_entities + 1, maps.num_actors, maps.num_attackers, maps.trail_length)
    return Capacity(*(int(sizes.max()) for sizes in needed)).rounded_up()


def build_arrays(levels: Sequence[Level], options: TableOptions) -> list[NDArray[Any]]:
    """Return the maps, entities, route legs, wall distances and occupancy. This is the slow part of building tables."""
    maps: Any = np.zeros(len(levels), kit.dtype_of(LevelMap))
    distances = np.zeros((len(levels) * options.wall_distances, NUM_SQUARES), np.int8)
    occupancy = np.zeros((len(levels) * options.occupancy, NUM_SQUARES), np.uint8)
    for start in range(0, len(levels), _CHUNK_SIZE):
        chunk = slice(start, start + _CHUNK_SIZE)
        worlds = _add_tiles(maps[chunk], levels[chunk])
        if options.wall_distances:
            distances[chunk] = wall_distances(worlds)
        if options.occupancy:
            occupancy[chunk] = tile_occupancy(worlds)

    entity_rows = [_add_entities(level_map, level) for level_map, level in zip(maps, levels, strict=True)]
    maps["entity_base"] = np.cumsum([0, *map(len, entity_rows[:-1])])
    entities: Any = np.zeros(sum(map(len, entity_rows)), kit.dtype_of(Entity))  # with its padding, which is cached too
    for name, column in zip(entities.dtype.names, np.concatenate(entity_rows).T, strict=True):
        entities[name] = column

    max_legs = [2 + len(options.goals) + min(level.count(kinds.LOCKED_DOOR), MAX_ROUTE_DOORS) for level in levels]
    maps["first_leg"] = np.cumsum([0, *max_legs[:-1]])
    legs: Any = np.zeros(sum(max_legs), kit.dtype_of(RouteLeg))
    plan_routes(maps, entities, legs, occupancy, options.first_planner, options.goals)
    return [maps, entities, legs, distances, occupancy]


def _add_tiles(maps: Any, levels: Sequence[Level]) -> NDArray[np.uint8]:
    """Fill in the parts of the maps that follow from the levels' tiles. Return those tiles by [level, column, row]."""
    inner = np.stack([level.tiles.T for level in levels])
    inner[inner >= tiles.NUM_TILES] = tiles.EMPTY
    worlds = np.pad(inner, ((0, 0), (1, 1), (1, 1)), constant_values=tiles.FULL)
    maps["cells"]["tile"] = worlds.reshape(len(levels), -1)
    maps["cells"]["surfaces"] = tiles.surface_bits(worlds).reshape(len(levels), -1)
    maps["barriers"] = tiles.barriers(worlds)
    return worlds


def _add_entities(level_map: Any, level: Level) -> NDArray[np.int32]:
    """Fill in the parts of a map that follow from the level's entities, and return their rows, indexed by id."""
    records = level.played_records
    rows = [[0] * (_ACTOR + 1), *_entity_rows(records)]
    # The game updates actors by kind, and in file order within a kind.
    actors = sorted((row[_KIND], entity_id) for entity_id, row in enumerate(rows) if row[_KIND] in kinds.ACTORS)
    for slot, (_, entity_id) in enumerate(actors):
        rows[slot][_ACTOR] = entity_id
        rows[entity_id][_BODY] = slot
    attackers = [entity_id for kind, entity_id in actors if kind in kinds.ATTACKERS]
    for slot, entity_id in enumerate(attackers):
        rows[entity_id][_ATTACK] = slot
    for entity_id in reversed(range(len(rows))):  # prepending in reverse leaves each cell's doors in file order
        if rows[entity_id][_KIND] in kinds.DOORS:
            _add_door(level_map, rows[entity_id], entity_id)

    ninja = next(record for record in records if record.kind == kinds.NINJA)
    num_evil_ninjas = sum(kind == kinds.EVIL_NINJA for kind, _ in actors)
    level_map["spawn_x"] = PIXELS_PER_UNIT * ninja.x
    level_map["spawn_y"] = PIXELS_PER_UNIT * ninja.y
    level_map["num_entities"] = len(rows) - 1
    level_map["num_actors"] = len(actors)
    level_map["num_attackers"] = len(attackers)
    level_map["trail_length"] = min(EVIL_NINJA_DELAY * num_evil_ninjas, MAX_FRAMES + 1)
    level_map["has_solid_entities"] = level.count(*_SOLIDS)
    level_map["has_toggle_mines"] = level.count(kinds.TOGGLE_MINE)
    level_map["has_platforms"] = level.count(*_SOLIDS, *kinds.DOORS, kinds.LAUNCH_PAD)
    return np.array(rows, np.int32)


def _entity_rows(records: list[EntityRecord]) -> Iterator[list[int]]:
    """Yield a row for each entity that is simulated. The n-th switch of a kind belongs to the n-th door or exit."""
    switches = {
        door: iter([record for record in records if record.kind == switch]) for door, switch in kinds.SWITCH_OF.items()
    }
    for record in records:
        if record.kind not in kinds.SWITCH_OF:
            if record.kind not in _WITHOUT_ROW:
                yield _entity_row(record.kind, record, record, record.mode)
            continue
        switch = next(switches[record.kind], None)
        if switch is None:  # an exit without a switch never opens
            continue
        if record.kind == kinds.EXIT:
            yield _entity_row(kinds.EXIT_SWITCH, record, switch)
            yield _entity_row(kinds.EXIT, record, record, record.mode)
        else:
            yield _entity_row(record.kind, record, switch)


def _entity_row(kind: int, record: EntityRecord, trigger: EntityRecord, mode: int = 0) -> list[int]:
    """Return the fields of an `Entity` that the ninja touches at the position of `trigger`."""
    x, y = PIXELS_PER_UNIT * trigger.x, PIXELS_PER_UNIT * trigger.y
    door_x, door_y = PIXELS_PER_UNIT * record.x, PIXELS_PER_UNIT * record.y
    return [kind, x, y, record.orientation % 8, mode, door_x, door_y, -1, -1, 0, 0]


def _add_door(level_map: Any, door: list[int], door_id: int) -> None:
    """Prepend a door to the list of the cell behind it, and mark that cell's side as a possible barrier."""
    orientation = door[_ORIENTATION]
    column = cell_column(door[_DOOR_X] - HALF_CELL * UNIT_X[orientation])
    row = cell_row(door[_DOOR_Y] - HALF_CELL * UNIT_Y[orientation])
    first_doors = level_map["cells"]["first_door"]
    door[_NEXT_DOOR] = first_doors[column * WORLD_ROWS + row]
    first_doors[column * WORLD_ROWS + row] = door_id
    if faces_sideways(orientation):
        level_map["barriers"][2 * column + 1, 2 * row : 2 * row + 2] |= tiles.RIGHT_DOOR
    else:
        level_map["barriers"][2 * column : 2 * column + 2, 2 * row + 1] |= tiles.LOWER_DOOR
