"""The records: what changes in an episode, and the tables of levels, which all games share."""

from typing import Annotated, Final

import numpy as np
from numpy.typing import NDArray

from playmill import kit
from playmill.games.npp.level import CELL, COLUMNS, MAX_ACTORS, MAX_ENTITIES, ROWS
from playmill.games.npp.physics.tiles import Shape

WIDTH: Final = COLUMNS + 2  # in cells, with the border
HEIGHT: Final = ROWS + 2
CELLS: Final = WIDTH * HEIGHT
NODE: Final = 12  # pixels between the nodes of a route field
NODES_ACROSS: Final = WIDTH * CELL // NODE + 1
NODES_DOWN: Final = HEIGHT * CELL // NODE + 1
SPOT: Final = 6  # pixels; the side of a square in the coarse map that the agent sees
SPOTS_ACROSS: Final = WIDTH * CELL // SPOT
SPOTS_DOWN: Final = HEIGHT * CELL // SPOT
SPOTS: Final = SPOTS_ACROSS * SPOTS_DOWN
RADIUS: Final = 10.0  # the ninja's

STANDING, RUNNING, SKIDDING, JUMPING, FALLING, WALL_SLIDING, DEAD = range(7)
WON = 8
IMPACT, CRUSH = 29, 30  # causes of death; the others are kinds of entity
OFF = 100  # as a timer's age


class Ninja(kit.Record):
    x: kit.f64
    y: kit.f64
    vx: kit.f64
    vy: kit.f64
    last_x: kit.f64  # before this frame's move
    last_y: kit.f64
    floor_x: kit.f64  # the normal of the floor that it last stood on
    floor_y: kit.f64
    wall: kit.f64  # the x of the last wall's normal
    pad_x: kit.f64  # the direction of the last launch
    pad_y: kit.f64
    mode: kit.i32
    cause: kit.i32
    jump_age: kit.i32
    jump_timer: kit.i32  # frames since it was started
    floor_timer: kit.i32
    wall_timer: kit.i32
    pad_timer: kit.i32
    airborne: bool
    walled: bool
    holds_jump: bool


class Contacts(kit.Record):
    """Tallies of one frame. `other` is ceilings and walls."""

    floor_x: kit.f64
    floor_y: kit.f64
    other_x: kit.f64
    other_y: kit.f64
    squeeze_x: kit.f64
    squeeze_y: kit.f64
    squeeze: kit.f64
    floors: kit.i32
    others: kit.i32
    pinned: bool


class Body(kit.Record):
    """What changes about an actor."""

    x: kit.f64
    y: kit.f64
    vx: kit.f64  # of a bounce block or death ball; for the others, only how they are seen to move
    vy: kit.f64
    blocking: kit.i32  # a regular door stops enemies unless this is 0
    goal_x: kit.i16  # a drone's
    goal_y: kit.i16
    cell: kit.i16
    heading: kit.i8  # in quarter turns from the right, clockwise
    counter: kit.i8  # a regular door's frames open; whether a boost pad or shove thwump is being touched


class Run(kit.Record):
    """Entities are numbered from 1 within their level, so that 0 ends a list."""

    ninja: Ninja
    contacts: Contacts
    rng: kit.Rng
    remaining: kit.f64  # the route's cost from here to the exit
    least_remaining: kit.f64
    stalled: kit.i32  # frames since that fell
    leg: kit.i32
    later_legs: kit.f64
    stage: kit.i32
    case: kit.i32
    level: kit.i32
    frame: kit.i32
    gold: kit.i32
    switches: kit.i64  # a hash of those that have been pressed
    toggles: bool  # whether any mine may be unarmed
    heads: Annotated[kit.Array[kit.i16], CELLS + 1]  # each cell's list; the last is of exits that open in this frame
    phases: Annotated[kit.Array[kit.i8], MAX_ENTITIES + 1]  # 0 is as it starts
    links: Annotated[kit.Array[kit.i16], MAX_ENTITIES + 1]
    bodies: Annotated[kit.Array[Body], MAX_ACTORS]


class Entity(kit.Record):
    """A door and its switch are one, placed where it is triggered. An exit follows its switch."""

    kind: kit.i16
    x: kit.i16
    y: kit.i16
    orientation: kit.i16
    mode: kit.i16
    body: kit.i16  # -1 unless it is an actor
    door_x: kit.i16
    door_y: kit.i16
    next_door: kit.i16  # that is filed under the same cell
    actor: kit.i16  # unrelated to the rest: in row n, the number of the level's n-th actor


class Cell(kit.Record):
    tile: kit.i16
    surfaces: kit.i16  # a bit for each place
    first_door: kit.i16


class Map(kit.Record):
    entity_base: kit.i64  # the row in the entities before its first
    first_leg: kit.i64
    legs: kit.i32
    entities: kit.i32
    actors: kit.i32
    spawn_x: kit.i32
    spawn_y: kit.i32
    has_solids: bool
    has_toggles: bool
    cells: Annotated[kit.Array[Cell], CELLS]  # column by column
    barriers: Annotated[kit.Array[kit.i8], 2 * WIDTH, 2 * HEIGHT]
    spots: Annotated[kit.Array[Annotated[int, np.uint8]], SPOTS]  # column by column; see `route.py`


class Leg(kit.Record):
    """The way to one subgoal from anywhere."""

    target: kit.i32
    cost: kit.f32  # from the subgoal before
    field: Annotated[kit.Array[Annotated[int, np.uint16]], NODES_ACROSS * NODES_DOWN]  # see `route.py`


class Levels(kit.Tables):
    maps: kit.Array[Map]
    entities: kit.Array[Entity]
    legs: kit.Array[Leg]
    shapes: kit.Array[Shape]
    pixels: NDArray[np.int8]
    stage_of: NDArray[np.int32]  # by level
    stages: int  # that have levels of their own
    max_frames: int
    patience: int  # an episode is cut off after so many frames without progress


@kit.rule
def confined(coordinate: float) -> float:
    """Outside the world, each push from a surface can double the distance, up to infinity. No fall gets this far."""
    return min(max(coordinate, -1e8), 1e8)


@kit.rule
def cell_x(x: float) -> int:
    return min(max(int(x), 0), WIDTH * CELL - 1) * 2731 >> 16  # ÷ 24, as far as the world goes


@kit.rule
def cell_y(y: float) -> int:
    return min(max(int(y), 0), HEIGHT * CELL - 1) * 2731 >> 16
