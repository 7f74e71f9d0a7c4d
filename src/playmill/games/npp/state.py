"""The state of an episode: the ninja, the entities that change, and the progress along the route.

Checkpoints hold these records' bytes. After a change to them, add the former layout to `stored_states`.
"""

import functools
from typing import Annotated, Final, NamedTuple

from playmill import kit
from playmill.games.npp import kinds
from playmill.games.npp.grid import NUM_CELLS
from playmill.games.npp.level import MAX_FRAMES

NINJA_RADIUS: Final = 10.0  # px

# `Ninja.mode`, numbered as the game's community numbers the ninja's states. Traces show these numbers.
STANDING, RUNNING, SKIDDING, JUMPING, FALLING, WALL_SLIDING, DEAD = range(7)
WON = 8

# `Ninja.cause` is the kind of the entity that killed it, or one of these.
IMPACT, CRUSH, CLOCK = 29, 30, 31
CAUSE_NAMES = dict(enumerate(kinds.NAMES)) | {IMPACT: "impact", CRUSH: "crush", CLOCK: "clock"}

TIMER_OFF = 100  # frames; timers stop at this age, which is past every grace period

# The values of `NppState.phases`, whose meaning depends on the entity's kind.
UNTRIGGERED, TRIGGERED = 0, 1  # gold that is collected, a switch that is pressed, an open exit or regular door
ARMED, DORMANT, PRIMED = range(3)  # mines and toggle mines
IDLE, HELD, CHARGING, RETURNING = range(4)  # thwumps, shove thwumps and floor guards; only a shove thwump is held
AIMING, FIRING, RESTING = range(1, 4)  # with IDLE: rocket launchers, gauss turrets, chaingun drones and laser drones
WAKING, FOLLOWING = range(1, 3)  # with IDLE: evil ninjas
SPINNING, CRAWLING = range(2)  # laser turrets

EVIL_NINJA_DELAY: Final = 120  # frames by which each evil ninja follows the one that was woken before it

OPENING_EXITS = NUM_CELLS  # the index in `NppState.heads` of the list of exits whose switch was pressed in this frame


class Ninja(kit.Record):
    """The ninja's motion, contacts and input buffers."""

    x: kit.f64
    y: kit.f64
    vx: kit.f64
    vy: kit.f64
    last_x: kit.f64  # the position before this frame's move
    last_y: kit.f64
    floor_x: kit.f64  # the normal of the last floor that it stood on
    floor_y: kit.f64
    wall: kit.f64  # the x of the normal of the last wall that it touched
    pad_x: kit.f64  # the direction in which a launch pad last threw it
    pad_y: kit.f64
    mode: kit.i32
    cause: kit.i32  # of death
    jump_age: kit.i32  # frames of the current jump
    jump_timer: kit.i32  # frames since jump was pressed in the air
    floor_timer: kit.i32  # frames since it was on a floor
    wall_timer: kit.i32  # frames since it was at a wall
    pad_timer: kit.i32  # frames since it was launched
    airborne: bool
    walled: bool  # whether it touches a wall
    holds_jump: bool


class Contacts(kit.Record):
    """Sums over the ninja's collisions in one frame. "Other" contacts are those with ceilings and walls."""

    floor_x: kit.f64  # the sum of the floor normals
    floor_y: kit.f64
    other_x: kit.f64  # the sum of the other normals
    other_y: kit.f64
    squeeze_x: kit.f64  # the vector sum of the pushes
    squeeze_y: kit.f64
    squeeze: kit.f64  # the sum of the pushes' lengths
    floors: kit.i32  # the number of contacts
    others: kit.i32
    pinned: bool  # whether a thwump pushed


class ActorBody(kit.Record):
    """The changing part of an actor, which is an entity that is updated in every frame."""

    x: kit.f64
    y: kit.f64
    vx: kit.f64  # thwumps and shove thwumps store a velocity only so that it can be observed
    vy: kit.f64
    blocking: kit.i32  # a regular door stops enemies unless this is 0
    goal_x: kit.i16  # where a drone next chooses a heading
    goal_y: kit.i16
    cell: kit.i16  # the cell whose list holds it
    heading: kit.i8  # quarter turns clockwise from the right; for a shove thwump, the face that was touched
    counter: kit.i8  # frames that a regular door has been open, or whether a boost pad or shove thwump is touched
    chase: kit.i8  # for a seeker that chases the ninja, its heading for that plus one


class Attack(kit.Record):
    """What an enemy of the kinds `kinds.ATTACKERS` has besides its body."""

    dx: kit.f64  # the unit vector along which a rocket flies, a beam shines or shots leave
    dy: kit.f64
    x: kit.f64  # a gauss turret's aim point, or the point of a surface that a crawler stands on
    y: kit.f64
    nx: kit.f64  # the normal of that surface, or the direction in which a chaingun's shots fan out
    ny: kit.f64
    angle: kit.f64  # of a laser turret's beam
    speed: kit.f64  # of a rocket
    acceleration: kit.f64
    timer: kit.f64  # frames in the current phase, or a gauss turret's charge
    spin: kit.i32  # a laser turret's: 1 for clockwise, or -1
    delay: kit.i32  # frames by which an evil ninja follows


class Capacity(NamedTuple):
    """The sizes of a state's arrays. The defaults fit nearly all of the game's own levels."""

    entities: int = 2048  # with the unused id 0
    actors: int = 512
    attackers: int = 128
    trail: int = 16 * EVIL_NINJA_DELAY

    def rounded_up(self) -> "Capacity":
        """Return sizes that are at least these, in steps of 8 from the defaults, as each is compiled separately."""
        sizes = []
        for needed, size in zip(self, Capacity(), strict=True):
            while size < needed:
                size *= 8
            sizes.append(size)
        capacity = Capacity(*sizes)
        return capacity._replace(trail=min(capacity.trail, MAX_FRAMES + 1))


_DEFAULT = Capacity()


class NppState(kit.Record):
    """The whole state of one episode. Entity ids count from 1 within a level, so that 0 can end a linked list."""

    ninja: Ninja
    contacts: Contacts
    rng: kit.Rng  # only chooses the level
    remaining: kit.f64  # the route's cost from the ninja to the exit
    least_remaining: kit.f64  # its lowest value since the last switch
    stalled: kit.i32  # frames since `least_remaining` changed
    leg: kit.i32  # the index of the route's current leg
    later_legs: kit.f64  # the cost of the legs after it
    stage: kit.i32  # the curriculum's stage, set before `reset`
    case: kit.i32  # the level to play, or -1 for a random one, set before `reset`
    level: kit.i32
    frame: kit.i32
    gold: kit.i32
    switches: kit.i64  # a hash of the set of pressed switches
    toggles: bool  # whether any mine may be unarmed
    woken: kit.i32  # the number of evil ninjas that have woken
    heads: Annotated[kit.Array[kit.i32], NUM_CELLS + 1]  # by cell, the first entity of its linked list
    phases: Annotated[kit.Array[kit.i8], _DEFAULT.entities]  # by entity id
    links: Annotated[kit.Array[kit.i32], _DEFAULT.entities]  # by entity id, the next entity in the same cell
    bodies: Annotated[kit.Array[ActorBody], _DEFAULT.actors]  # indexed by `Entity.body`
    attacks: Annotated[kit.Array[Attack], _DEFAULT.attackers]  # indexed by `Entity.attack`
    trail: Annotated[kit.Array[kit.f64], _DEFAULT.trail, 2]  # a ring of the ninja's positions, for evil ninjas


@functools.cache
def state_record(capacity: Capacity) -> type[NppState]:
    """Return `NppState` with arrays of other sizes."""
    arrays = {
        "phases": Annotated[kit.Array[kit.i8], capacity.entities],
        "links": Annotated[kit.Array[kit.i32], capacity.entities],
        "bodies": Annotated[kit.Array[ActorBody], capacity.actors],
        "attacks": Annotated[kit.Array[Attack], capacity.attackers],
        "trail": Annotated[kit.Array[kit.f64], capacity.trail, 2],
    }
    return type(NppState.__name__, (NppState,), {"__annotations__": arrays})
