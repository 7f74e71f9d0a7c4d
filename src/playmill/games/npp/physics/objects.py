"""What each entity does to the ninja: as a solid, and as a trigger."""

import math

import numpy as np

from playmill import kit
from playmill.games.npp.level import (
    BOUNCE_BLOCK,
    DEATH_BALL,
    EXIT,
    EXIT_SWITCH,
    FLOOR_GUARD,
    GOLD,
    LAUNCH_PAD,
    LOCKED_DOOR,
    MICRO_DRONE,
    MINE,
    NAMES,
    ONE_WAY,
    REGULAR_DOOR,
    SHOVE_THWUMP,
    THWUMP,
    TOGGLE_MINE,
    TRAP_DOOR,
    ZAP_DRONE,
)
from playmill.games.npp.physics.cells import append, unlink
from playmill.games.npp.physics.collision import box
from playmill.games.npp.world import CELLS, DEAD, FALLING, OFF, RADIUS, WON, Body, Entity, Ninja, Run

USED = 1  # the phase of gold, of a switch, and of an exit that is open
ARMED, DORMANT, PRIMED = range(3)
IDLE, HELD, FLYING, RETURNING = range(4)  # a thwump that charges, or a floor guard that runs, is flying

_DIAGONAL = math.sqrt(2) / 2
COSINES = np.array([1, _DIAGONAL, 0, -_DIAGONAL, -1, -_DIAGONAL, 0, _DIAGONAL])  # by orientation
SINES = np.roll(COSINES, 2)

_RADII = {MINE: 4, TOGGLE_MINE: 4, GOLD: 6, EXIT: 12, EXIT_SWITCH: 6, REGULAR_DOOR: 10, LOCKED_DOOR: 5, TRAP_DOOR: 5}
_RADII |= {LAUNCH_PAD: 6, FLOOR_GUARD: 6, DEATH_BALL: 5, MICRO_DRONE: 4, SHOVE_THWUMP: 8}
RADII = np.array([7.5 if kind == ZAP_DRONE else _RADII.get(kind, 9) for kind in range(len(NAMES))], np.float64)


@kit.rule
def touches(ninja: Ninja, x: float, y: float, radius: float) -> bool:
    dx, dy = ninja.x - x, ninja.y - y
    return math.sqrt(dx * dx + dy * dy) < radius + RADIUS


@kit.rule
def kill(ninja: Ninja, cause: int) -> None:
    if ninja.mode < DEAD:
        ninja.mode, ninja.cause = DEAD, cause


@kit.rule
def _holds(ninja: Ninja, platform: Entity) -> float:
    """How far a one-way platform pushes the ninja out, or -1 if it lets it through."""
    nx, ny = COSINES[platform.orientation], SINES[platform.orientation]
    dx, dy = ninja.x - platform.x, ninja.y - platform.y
    along, height = nx * dy - ny * dx, dx * nx + dy * ny
    overhang = 0.9 if (nx * ninja.vy - ny * ninja.vx) * along < 0 else 0.51
    came_from_front = RADIUS - ((ninja.last_x - platform.x) * nx + (ninja.last_y - platform.y) * ny) <= 1.1
    is_over = abs(along) < overhang * RADIUS + 12 and 0 < height <= RADIUS
    return RADIUS - height if is_over and ninja.vx * nx + ninja.vy * ny <= 0 and came_from_front else -1.0


@kit.rule
def _is_face(body: Body, nx: float, ny: float) -> bool:
    return bool(COSINES[2 * body.heading] == nx and SINES[2 * body.heading] == ny)


@kit.rule
def push_out(run: Run, entity: Entity, number: int) -> None:
    """An entity as a solid."""
    ninja, contacts, kind = run.ninja, run.contacts, entity.kind
    if kind == ONE_WAY:
        nx, ny, depth = COSINES[entity.orientation], SINES[entity.orientation], _holds(ninja, entity)
        if depth < 0:
            return
        along = ninja.vx * ny - ninja.vy * nx
        ninja.vx, ninja.vy = along * ny, along * -nx
    elif kind == BOUNCE_BLOCK or kind == THWUMP or (kind == SHOVE_THWUMP and run.phases[number] <= HELD):
        body = run.bodies[entity.body]
        nx, ny, depth, _ = box(ninja.x - body.x, ninja.y - body.y, 22.0 if kind == SHOVE_THWUMP else 19.0)
        if depth == 0 or (kind == SHOVE_THWUMP and run.phases[number] == HELD and not _is_face(body, nx, ny)):
            return
        if kind == BOUNCE_BLOCK:
            body.x, body.y = body.x - nx * depth * 0.8, body.y - ny * depth * 0.8
            body.vx, body.vy = body.vx - nx * depth * 0.8, body.vy - ny * depth * 0.8
            depth *= 0.2
        ninja.vx, ninja.vy = ninja.vx + nx * depth, ninja.vy + ny * depth
    else:
        return
    ninja.x, ninja.y = ninja.x + nx * depth, ninja.y + ny * depth
    if kind != BOUNCE_BLOCK:
        contacts.squeeze_x, contacts.squeeze_y = contacts.squeeze_x + nx * depth, contacts.squeeze_y + ny * depth
        contacts.squeeze += depth
    contacts.pinned |= kind == THWUMP
    note_contact(run, nx, ny, ny < -0.0001)


@kit.rule
def note_contact(run: Run, nx: float, ny: float, is_floor: bool) -> None:
    contacts = run.contacts
    if is_floor:
        contacts.floor_x, contacts.floor_y = contacts.floor_x + nx, contacts.floor_y + ny
        contacts.floors += 1
    else:
        contacts.other_x, contacts.other_y = contacts.other_x + nx, contacts.other_y + ny
        contacts.others += 1


@kit.rule
def trigger(run: Run, entity: Entity, number: int, cell: int) -> float:
    """An entity as a trigger. Returns the x of the wall normal that it offers, or 0."""
    ninja, kind = run.ninja, entity.kind
    x, y = float(entity.x), float(entity.y)
    if entity.body >= 0:
        x, y = run.bodies[entity.body].x, run.bodies[entity.body].y
    if kind == ONE_WAY:
        return float(COSINES[entity.orientation]) if entity.orientation % 4 == 0 and _holds(ninja, entity) >= 0 else 0.0
    if kind == BOUNCE_BLOCK:
        return box(ninja.x - x, ninja.y - y, 19.1)[0]
    if kind == THWUMP:
        return _meet_thwump(ninja, entity.orientation, x, y)
    if kind == SHOVE_THWUMP and run.phases[number] <= HELD:
        nx, ny, depth, cross_depth = box(ninja.x - x, ninja.y - y, 22.1)
        if depth > 0:
            return _press_shove_thwump(run, run.bodies[entity.body], number, nx, ny, cross_depth)
    if not touches(ninja, x, y, RADII[kind]):
        return 0.0

    if kind == EXIT_SWITCH or kind == LOCKED_DOOR or kind == TRAP_DOOR:
        run.phases[number], run.switches = USED, run.switches + number * number * 7919 + 1
        unlink(run, cell, number)
        if kind == EXIT_SWITCH:
            append(run, CELLS, number + 1)
    elif kind == REGULAR_DOOR:
        door = run.bodies[entity.body]
        run.phases[number], door.counter, door.blocking = USED, 0, door.blocking - 1
    elif ninja.mode == WON:
        pass
    elif kind == EXIT:
        ninja.mode = WON if ninja.mode < DEAD else DEAD
    elif kind == GOLD:
        run.phases[number], run.gold = USED, run.gold + 1
        unlink(run, cell, number)
    elif kind == LAUNCH_PAD:
        _launch(run, entity)
    elif kind != MINE and kind != TOGGLE_MINE:
        kill(ninja, kind)
    elif run.phases[number] == ARMED:
        run.phases[number], run.toggles = DORMANT, True
        kill(ninja, kind)
    return 0.0


@kit.rule
def _meet_thwump(ninja: Ninja, orientation: int, x: float, y: float) -> float:
    nx, _, depth, _ = box(ninja.x - x, ninja.y - y, 19.1)
    if depth == 0 or ninja.mode == WON:
        return 0.0
    ahead = 11.0 if orientation == 0 or orientation == 2 else -11.0
    along, across = ninja.y - (y + ahead), ninja.x
    start = x - 7
    if orientation % 4 == 0:
        along, across, start = ninja.x - (x + ahead), ninja.y, y - 7
    across -= start + min(max((across - start) * 14 / 196, 0.0), 1.0) * 14
    if along * along + across * across < 144:
        kill(ninja, THWUMP)
    return nx


@kit.rule
def _press_shove_thwump(run: Run, body: Body, number: int, nx: float, ny: float, cross_depth: float) -> float:
    if run.phases[number] == HELD and not _is_face(body, nx, ny):
        return 0.0
    if run.phases[number] == IDLE and cross_depth > 0.2:
        run.phases[number], body.heading = HELD, int(1 - nx if nx else 2 - ny)
    body.counter = 1
    return nx


@kit.rule
def _launch(run: Run, pad: Entity) -> None:
    """It sets the mode whatever that was, and so undoes a kill earlier in the frame, as the game does."""
    ninja, nx, ny = run.ninja, COSINES[pad.orientation], SINES[pad.orientation]
    if (pad.x - (ninja.x - RADIUS * nx)) * nx + (pad.y - (ninja.y - RADIUS * ny)) * ny < -0.1:
        return
    kx, ky = nx * (36 / 7) * 2 / 3, ny * (36 / 7) * (1 - ny if ny < 0 else 1.0) * 2 / 3
    strength = math.sqrt(kx * kx + ky * ky)
    ninja.x, ninja.y, ninja.vx, ninja.vy = ninja.x + kx, ninja.y + ky, kx, ky
    ninja.pad_x, ninja.pad_y = kx / strength, ky / strength
    run.contacts.floors, ninja.floor_timer, ninja.pad_timer, ninja.mode = 0, OFF, 0, FALLING
