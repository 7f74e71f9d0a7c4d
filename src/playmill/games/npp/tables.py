"""The read-only tables that describe a set of levels to compiled code. All envs share them."""

from typing import Annotated

import numpy as np
from numpy.typing import NDArray

from playmill import kit
from playmill.games.npp.grid import NUM_CELLS, NUM_NODES, WORLD_COLUMNS, WORLD_ROWS
from playmill.games.npp.physics.tiles import Surface

NO_LIMIT = 2**31 - 1  # for `max_frames`, `patience` and `clock`


class Entity(kit.Record):
    """The constant part of an entity, with positions in px.

    A door and its switch are one entity, whose `x` and `y` are the switch's. An exit's id is its switch's plus one.
    """

    kind: kit.i16
    x: kit.i16
    y: kit.i16
    orientation: kit.i16
    mode: kit.i16  # the way that a drone or a laser turret turns
    door_x: kit.i16
    door_y: kit.i16
    body: kit.i32  # the index in `NppState.bodies`, or -1 if it is not an actor
    attack: kit.i32  # the index in `NppState.attacks`, or -1
    next_door: kit.i32  # the id of the next door in the same cell, or 0
    actor: kit.i32  # not about this entity: row n of a level holds the id of the entity whose body is n


class MapCell(kit.Record):
    """One cell's tile, and the surfaces in it that things collide with."""

    tile: kit.i16
    surfaces: kit.i16  # a bit for each of the tile's surface slots that is in use
    first_door: kit.i32  # an entity id, or 0


class LevelMap(kit.Record):
    """One level's geometry, and where its entities and route are in the other tables."""

    entity_base: kit.i64  # the row of `LevelTables.entities` for the id 0, which is no entity
    first_leg: kit.i64  # a row of `LevelTables.legs`
    num_legs: kit.i32  # 0 if the level has no exit with a switch
    num_entities: kit.i32
    num_actors: kit.i32
    num_attackers: kit.i32
    trail_length: kit.i32  # how many of the ninja's past positions its evil ninjas can need
    spawn_x: kit.i32
    spawn_y: kit.i32
    has_solid_entities: bool
    has_toggle_mines: bool
    has_platforms: bool  # whether it has solid entities, doors or launch pads
    cells: Annotated[kit.Array[MapCell], NUM_CELLS]
    barriers: Annotated[kit.Array[kit.i8], 2 * WORLD_COLUMNS, 2 * WORLD_ROWS]  # by half-cell; see `physics.tiles`


class RouteLeg(kit.Record):
    """One subgoal of a level's route, with the distance field that leads to it from anywhere."""

    target: kit.i32  # the subgoal's entity id
    cost: kit.f32  # of the path from the previous subgoal
    field: Annotated[kit.Array[Annotated[int, np.uint16]], NUM_NODES]  # see `navigation.distance_field`


class LevelTables(kit.Tables):
    """All the levels of a game, and the settings that its rules read."""

    maps: kit.Array[LevelMap]
    entities: kit.Array[Entity]
    legs: kit.Array[RouteLeg]
    wall_distances: NDArray[np.int8]  # [level, square], or no rows if nothing observes it; see `navigation`
    occupancy: NDArray[np.uint8]  # likewise
    surfaces: kit.Array[Surface]
    tile_pixels: NDArray[np.int8]  # [tile, x, y]: whether the pixel is solid
    stage_of: NDArray[np.int32]  # by level, the generator's stage
    num_stages: int  # curriculum stages below this number draw their own levels, and the last stage draws any
    max_frames: int
    patience: int  # an episode is truncated after this many frames without progress
    clock: int  # the frames that the game's clock starts with
    min_gold: int  # reaching the exit with fewer pieces is a failure
    potential_per_cost: float
    recorded_moves: NDArray[np.uint8]  # those of all levels, if their replays are being played back
    first_recorded_move: NDArray[np.int64]  # by level and one more, an index into those; otherwise it is empty


@kit.rule
def get_entity(tables: LevelTables, level: LevelMap, entity_id: int) -> Entity:
    return tables.entities[level.entity_base + entity_id]


@kit.rule
def get_leg(tables: LevelTables, level: LevelMap, index: int) -> RouteLeg:
    return tables.legs[level.first_leg + index]
