"""What entities do to the ninja.

While collisions are resolved, an entity can act as a *solid*, which pushes the ninja away. Afterwards it can act as a
*trigger*, which kills, is collected, opens a door, launches the ninja, or counts as a wall to slide on and jump off.
"""

import math

import numpy as np

from playmill import kit
from playmill.games.npp import kinds
from playmill.games.npp.grid import FACING_DOWN, FACING_RIGHT, UNIT_X, UNIT_Y, faces_sideways
from playmill.games.npp.physics.cell_lists import append_to_cell, remove_from_cell
from playmill.games.npp.physics.collision import square_penetration
from playmill.games.npp.state import (
    ARMED,
    DEAD,
    DORMANT,
    FALLING,
    FIRING,
    FOLLOWING,
    HELD,
    IDLE,
    NINJA_RADIUS,
    OPENING_EXITS,
    TIMER_OFF,
    TRIGGERED,
    WAKING,
    WON,
    ActorBody,
    Contacts,
    Ninja,
    NppState,
)
from playmill.games.npp.tables import Entity

_RADII = {
    kinds.MINE: 4,
    kinds.TOGGLE_MINE: 4,
    kinds.GOLD: 6,
    kinds.EXIT: 12,
    kinds.EXIT_SWITCH: 6,
    kinds.REGULAR_DOOR: 10,
    kinds.LOCKED_DOOR: 5,  # of its switch
    kinds.TRAP_DOOR: 5,
    kinds.LAUNCH_PAD: 6,
    kinds.ZAP_DRONE: 7.5,
    kinds.SEEKER_DRONE: 7.5,
    kinds.CHAINGUN_DRONE: 7.5,
    kinds.LASER_DRONE: 7.5,
    kinds.MICRO_DRONE: 4,
    kinds.ROCKET_LAUNCHER: 0,  # of its rocket
    kinds.EVIL_NINJA: 6,  # once it follows
    kinds.MINI: 5,
    kinds.FLOOR_GUARD: 6,
    kinds.DEATH_BALL: 5,
    kinds.SHOVE_THWUMP: 8,  # of its deadly core
}
RADII = np.array([_RADII.get(kind, 9) for kind in range(len(kinds.NAMES))], np.float64)
"""Each kind's radius in px. The other kinds have 9, the half-width of a thwump, which only observations use."""

_ALWAYS_DEADLY = (
    kinds.ZAP_DRONE,
    kinds.MICRO_DRONE,
    kinds.SEEKER_DRONE,
    kinds.FLOOR_GUARD,
    kinds.DEATH_BALL,
    kinds.MINI,
    kinds.THWUMP,
    kinds.SHOVE_THWUMP,
)

FLOOR_THRESHOLD = -0.0001  # a contact whose direction has a lower y is a floor
THWUMP_EXTENT = 11.0  # px from its centre to its deadly edge, and to the barriers that stop it

# Square entities collide with the ninja's centre, so their half-widths in px include its radius.
_BLOCK_HALF_WIDTH = 19.0  # bounce blocks and thwumps
_BLOCK_TRIGGER_HALF_WIDTH = 19.1
_SHOVE_THWUMP_HALF_WIDTH = 22.0
_SHOVE_THWUMP_TRIGGER_HALF_WIDTH = 22.1
_SHOVE_THWUMP_MIN_OVERLAP = 0.2  # px along the touched face
_THWUMP_EDGE_LENGTH = 14  # px
_THWUMP_KILL_DISTANCE = 12  # px from that edge
_BOUNCE_BLOCK_SHARE = 0.8  # the share of a push that moves the bounce block
_BOUNCE_NINJA_SHARE = 0.2  # the share that moves the ninja
_ONE_WAY_HALF_LENGTH = 12  # px
_ONE_WAY_MAX_START_DEPTH = 1.1  # px; a ninja that began the frame deeper in a one-way platform passes through
_SLEEPING_EVIL_NINJA_RADIUS = 10.0
_LAUNCH_SPEED = 36 / 7  # px/frame


@kit.rule
def touches(ninja: Ninja, x: float, y: float, radius: float) -> bool:
    """Return whether the ninja overlaps a circle."""
    dx, dy = ninja.x - x, ninja.y - y
    return math.sqrt(dx * dx + dy * dy) < radius + NINJA_RADIUS


@kit.rule
def kill(ninja: Ninja, cause: int) -> None:
    """Kill the ninja, unless it has already died or won."""
    if ninja.mode < DEAD:
        ninja.mode = DEAD
        ninja.cause = cause


@kit.rule
def entity_position(state: NppState, entity: Entity) -> tuple[float, float]:
    """Return an entity's current position."""
    if entity.body >= 0:
        return state.bodies[entity.body].x, state.bodies[entity.body].y
    return float(entity.x), float(entity.y)


@kit.rule
def thwump_direction(orientation: int) -> int:
    """Return the sign of the direction in which a thwump charges along its axis."""
    return 1 if orientation == FACING_RIGHT or orientation == FACING_DOWN else -1


@kit.rule
def add_contact(contacts: Contacts, nx: float, ny: float, is_floor: bool) -> None:
    if is_floor:
        contacts.floor_x += nx
        contacts.floor_y += ny
        contacts.floors += 1
    else:
        contacts.other_x += nx
        contacts.other_y += ny
        contacts.others += 1


@kit.rule
def add_squeeze(contacts: Contacts, nx: float, ny: float, depth: float) -> None:
    """Count a push toward crushing the ninja."""
    contacts.squeeze_x += nx * depth
    contacts.squeeze_y += ny * depth
    contacts.squeeze += depth


@kit.rule
def _one_way_depth(ninja: Ninja, platform: Entity) -> float:
    """Return how far a one-way platform pushes the ninja out, or -1 if it lets the ninja through."""
    nx, ny = UNIT_X[platform.orientation], UNIT_Y[platform.orientation]
    dx, dy = ninja.x - platform.x, ninja.y - platform.y
    along = nx * dy - ny * dx
    height = dx * nx + dy * ny
    moves_to_middle = (nx * ninja.vy - ny * ninja.vx) * along < 0
    overhang = 0.9 if moves_to_middle else 0.51  # the fraction of its radius by which the ninja may be past the end
    is_over = abs(along) < overhang * NINJA_RADIUS + _ONE_WAY_HALF_LENGTH and 0 < height <= NINJA_RADIUS
    start_depth = NINJA_RADIUS - ((ninja.last_x - platform.x) * nx + (ninja.last_y - platform.y) * ny)
    if is_over and ninja.vx * nx + ninja.vy * ny <= 0 and start_depth <= _ONE_WAY_MAX_START_DEPTH:
        return float(NINJA_RADIUS - height)
    return -1.0


@kit.rule
def _is_held_face(shove_thwump: ActorBody, nx: float, ny: float) -> bool:
    """Return whether (nx, ny) is the normal of the face on which a shove thwump was first touched."""
    return bool(UNIT_X[2 * shove_thwump.heading] == nx and UNIT_Y[2 * shove_thwump.heading] == ny)


@kit.rule
def act_as_solid(state: NppState, entity: Entity, entity_id: int) -> None:
    """Push the ninja out of an entity, if the entity is solid and they overlap."""
    ninja = state.ninja
    kind = entity.kind
    is_shove_thwump = kind == kinds.SHOVE_THWUMP
    if kind == kinds.ONE_WAY:
        depth = _one_way_depth(ninja, entity)
        if depth < 0:
            return
        nx, ny = UNIT_X[entity.orientation], UNIT_Y[entity.orientation]
        tangential = ninja.vx * ny - ninja.vy * nx
        ninja.vx, ninja.vy = tangential * ny, tangential * -nx
    elif kind == kinds.BOUNCE_BLOCK or kind == kinds.THWUMP or (is_shove_thwump and state.phases[entity_id] <= HELD):
        body = state.bodies[entity.body]
        half_width = _SHOVE_THWUMP_HALF_WIDTH if is_shove_thwump else _BLOCK_HALF_WIDTH
        nx, ny, depth, _ = square_penetration(ninja.x - body.x, ninja.y - body.y, half_width)
        if depth == 0 or (is_shove_thwump and state.phases[entity_id] == HELD and not _is_held_face(body, nx, ny)):
            return
        if kind == kinds.BOUNCE_BLOCK:
            push_x, push_y = nx * depth * _BOUNCE_BLOCK_SHARE, ny * depth * _BOUNCE_BLOCK_SHARE
            body.x, body.y = body.x - push_x, body.y - push_y
            body.vx, body.vy = body.vx - push_x, body.vy - push_y
            depth *= _BOUNCE_NINJA_SHARE
        ninja.vx += nx * depth
        ninja.vy += ny * depth
    else:
        return
    ninja.x += nx * depth
    ninja.y += ny * depth
    if kind != kinds.BOUNCE_BLOCK:
        add_squeeze(state.contacts, nx, ny, depth)
    if kind == kinds.THWUMP:
        state.contacts.pinned = True
    add_contact(state.contacts, nx, ny, ny < FLOOR_THRESHOLD)


@kit.rule
def act_as_trigger(state: NppState, entity: Entity, entity_id: int, cell: int) -> float:
    """Apply an entity's effect if the ninja touches it. Return the x of its normal if it acts as a wall, or else 0."""
    ninja = state.ninja
    kind = entity.kind
    x, y = entity_position(state, entity)
    if kind == kinds.ONE_WAY:
        is_wall = faces_sideways(entity.orientation) and _one_way_depth(ninja, entity) >= 0
        return float(UNIT_X[entity.orientation]) if is_wall else 0.0
    if kind == kinds.BOUNCE_BLOCK:
        return square_penetration(ninja.x - x, ninja.y - y, _BLOCK_TRIGGER_HALF_WIDTH)[0]
    if kind == kinds.THWUMP:
        return _trigger_thwump(ninja, entity.orientation, x, y)
    if kind == kinds.SHOVE_THWUMP and state.phases[entity_id] <= HELD:
        nx, ny, depth, cross_depth = square_penetration(ninja.x - x, ninja.y - y, _SHOVE_THWUMP_TRIGGER_HALF_WIDTH)
        if depth > 0:
            return _trigger_shove_thwump(state, state.bodies[entity.body], entity_id, nx, ny, cross_depth)
    is_asleep = kind == kinds.EVIL_NINJA and state.phases[entity_id] == IDLE
    if not touches(ninja, x, y, _SLEEPING_EVIL_NINJA_RADIUS if is_asleep else RADII[kind]):
        return 0.0

    if kind == kinds.EXIT_SWITCH or kind == kinds.LOCKED_DOOR or kind == kinds.TRAP_DOOR:
        state.phases[entity_id] = TRIGGERED
        state.switches += entity_id * entity_id * 7919 + 1  # a sum, so that the order of the switches does not matter
        remove_from_cell(state, cell, entity_id)
        if kind == kinds.EXIT_SWITCH:
            append_to_cell(state, OPENING_EXITS, entity_id + 1)
    elif kind == kinds.REGULAR_DOOR:
        state.phases[entity_id] = TRIGGERED
        door = state.bodies[entity.body]
        door.counter = 0
        door.blocking -= 1  # in every frame of a touch, as in the game, so it can go negative and block for good
    elif ninja.mode == WON:
        pass  # the remaining kinds ignore a ninja that has won
    elif kind == kinds.EXIT:
        if ninja.mode < DEAD:
            ninja.mode = WON
    elif kind == kinds.GOLD:
        state.phases[entity_id] = TRIGGERED
        state.gold += 1
        remove_from_cell(state, cell, entity_id)
    elif kind == kinds.LAUNCH_PAD:
        _trigger_launch_pad(state, entity)
    elif is_asleep:
        state.phases[entity_id] = WAKING
    elif is_deadly(kind, state.phases[entity_id]):
        kill(ninja, kind)
        if kind == kinds.ROCKET_LAUNCHER:
            burst_rocket(state, entity, entity_id)
        elif kind == kinds.MINE or kind == kinds.TOGGLE_MINE:
            state.phases[entity_id] = DORMANT
            state.toggles = True
    return 0.0


@kit.rule
def is_deadly(kind: int, phase: int) -> bool:
    """Return whether an entity in this phase has a part that kills on touch."""
    if kind == kinds.MINE or kind == kinds.TOGGLE_MINE:
        return phase == ARMED
    if kind == kinds.ROCKET_LAUNCHER:
        return phase == FIRING
    if kind == kinds.EVIL_NINJA:
        return phase == FOLLOWING
    return kind in _ALWAYS_DEADLY


@kit.rule
def burst_rocket(state: NppState, launcher: Entity, entity_id: int) -> None:
    """Make a launcher idle. Its rocket stays in the list of its last cell, where it does nothing."""
    state.phases[entity_id] = IDLE
    rocket = state.bodies[launcher.body]
    rocket.x, rocket.y = launcher.x, launcher.y
    rocket.vx = rocket.vy = 0.0


@kit.rule
def _trigger_thwump(ninja: Ninja, orientation: int, x: float, y: float) -> float:
    """Kill the ninja if it touches the deadly edge of a thwump at (x, y). Return the x of the touched face's normal."""
    nx, _, depth, _ = square_penetration(ninja.x - x, ninja.y - y, _BLOCK_TRIGGER_HALF_WIDTH)
    if depth == 0 or ninja.mode == WON:
        return 0.0
    ahead = THWUMP_EXTENT * thwump_direction(orientation)
    if faces_sideways(orientation):
        height = ninja.x - (x + ahead)
        position = ninja.y
        edge_start = y - _THWUMP_EDGE_LENGTH / 2
    else:
        height = ninja.y - (y + ahead)
        position = ninja.x
        edge_start = x - _THWUMP_EDGE_LENGTH / 2
    # This is the nearest point on a line, with the same rounding as for surfaces.
    fraction = (position - edge_start) * _THWUMP_EDGE_LENGTH / (_THWUMP_EDGE_LENGTH * _THWUMP_EDGE_LENGTH)
    beside = position - (edge_start + min(max(fraction, 0.0), 1.0) * _THWUMP_EDGE_LENGTH)
    if height * height + beside * beside < _THWUMP_KILL_DISTANCE * _THWUMP_KILL_DISTANCE:
        kill(ninja, kinds.THWUMP)
    return nx


@kit.rule
def _trigger_shove_thwump(
    state: NppState, body: ActorBody, entity_id: int, nx: float, ny: float, cross_depth: float
) -> float:
    """Mark a shove thwump as touched on the face with this normal. Return `nx` if that face is solid, or else 0."""
    if state.phases[entity_id] == HELD and not _is_held_face(body, nx, ny):
        return 0.0
    if state.phases[entity_id] == IDLE and cross_depth > _SHOVE_THWUMP_MIN_OVERLAP:
        state.phases[entity_id] = HELD
        body.heading = int(1 - nx if nx else 2 - ny)  # the normal, in quarter turns
    body.counter = 1
    return nx


@kit.rule
def launch_velocity(nx: float, ny: float) -> tuple[float, float]:
    """Return the velocity that a launch pad with this normal gives the ninja."""
    upward_boost = 1 - ny if ny < 0 else 1.0
    return nx * _LAUNCH_SPEED * 2 / 3, ny * _LAUNCH_SPEED * upward_boost * 2 / 3


@kit.rule
def _trigger_launch_pad(state: NppState, pad: Entity) -> None:
    """Throw the ninja. This overwrites its mode, and so undoes a kill earlier in the frame, as the game does."""
    ninja = state.ninja
    nx, ny = UNIT_X[pad.orientation], UNIT_Y[pad.orientation]
    depth = (pad.x - (ninja.x - NINJA_RADIUS * nx)) * nx + (pad.y - (ninja.y - NINJA_RADIUS * ny)) * ny
    if depth < -0.1:  # it has not reached the pad's face
        return
    vx, vy = launch_velocity(nx, ny)
    speed = math.sqrt(vx * vx + vy * vy)
    ninja.x += vx
    ninja.y += vy
    ninja.vx, ninja.vy = vx, vy
    ninja.pad_x, ninja.pad_y = vx / speed, vy / speed
    ninja.mode = FALLING
    ninja.floor_timer = TIMER_OFF
    ninja.pad_timer = 0
    state.contacts.floors = 0
