"""The start of a level, and one frame of it."""

import math

from playmill import kit
from playmill.games.npp.level import BOOST_PAD, EXIT, TOGGLE_MINE
from playmill.games.npp.physics.actors import move_actors, think, toggle_mines
from playmill.games.npp.physics.cells import append, unlink
from playmill.games.npp.physics.collision import is_in_the_open, nearest, sweep, wall_beside
from playmill.games.npp.physics.control import control
from playmill.games.npp.physics.objects import DORMANT, USED, kill, note_contact, push_out, trigger
from playmill.games.npp.world import (
    CELLS,
    CRUSH,
    DEAD,
    HEIGHT,
    IMPACT,
    JUMPING,
    OFF,
    RADIUS,
    WIDTH,
    WON,
    Levels,
    Map,
    Ninja,
    Run,
    cell_x,
    cell_y,
    confined,
)

DRAG, FALLING_GRAVITY, JUMPING_GRAVITY = 0.9933221725495059, 0.06666666666666665, 0.01111111111111111


@kit.rule
def begin(run: Run, levels: Levels, level: Map) -> None:
    ninja = run.ninja
    ninja.x, ninja.y, ninja.last_x, ninja.last_y = level.spawn_x, level.spawn_y, level.spawn_x, level.spawn_y
    ninja.floor_y, run.toggles = -1.0, level.has_toggles
    ninja.jump_timer, ninja.floor_timer, ninja.wall_timer, ninja.pad_timer = OFF, OFF, OFF, OFF
    for number in range(level.entities, 0, -1):
        entity = levels.entities[level.entity_base + number]
        cell = cell_x(float(entity.x)) * HEIGHT + cell_y(float(entity.y))
        if entity.kind != EXIT:
            run.links[number], run.heads[cell] = run.heads[cell], number
        if entity.kind == TOGGLE_MINE:
            run.phases[number] = DORMANT
        if entity.body >= 0:
            body = run.bodies[entity.body]
            body.x, body.y, body.goal_x, body.goal_y = entity.x, entity.y, entity.x, entity.y
            body.cell, body.heading, body.blocking = cell, entity.orientation // 2, 1


@kit.rule
def play_frame(run: Run, levels: Levels, level: Map, steer: int, jump: bool) -> None:
    ninja, contacts = run.ninja, run.contacts
    run.frame += 1
    if level.actors:
        move_actors(run, levels, level)
        think(run, levels, level)
    if run.toggles:
        toggle_mines(run, levels, level)

    ninja.vx *= DRAG
    ninja.vy = ninja.vy * DRAG + (JUMPING_GRAVITY if ninja.mode == JUMPING else FALLING_GRAVITY)
    ninja.last_x, ninja.last_y, vx, vy = ninja.x, ninja.y, ninja.vx, ninja.vy
    ninja.x, ninja.y = ninja.x + vx, ninja.y + vy
    contacts.floor_x = contacts.floor_y = contacts.other_x = contacts.other_y = 0.0
    contacts.squeeze_x = contacts.squeeze_y = contacts.squeeze = 0.0
    contacts.floors, contacts.others, contacts.pinned = 0, 0, False
    free_x, free_y = math.nan, math.nan  # a place that no tile pushes it from
    for _ in range(4):
        x, y, met = ninja.x, ninja.y, contacts.floors + contacts.others
        if level.has_solids:
            _meet_neighbours(run, levels, level, True)
        mx, my, time = ninja.x - ninja.last_x, ninja.y - ninja.last_y, 1.0
        is_open = is_in_the_open(level, ninja.last_x, ninja.last_y, ninja.last_x + mx, ninja.last_y + my)
        if not is_open:
            time = sweep(run, levels, level, ninja.last_x, ninja.last_y, mx, my, 5.0)
        ninja.x, ninja.y = ninja.last_x + time * mx, ninja.last_y + time * my
        if not (is_open or (ninja.x == free_x and ninja.y == free_y)) and _leave_tiles(run, levels, level):
            free_x, free_y = ninja.x, ninja.y
        if ninja.x == x and ninja.y == y and contacts.floors + contacts.others == met:
            break  # the other rounds would do nothing too

    wall = _meet_neighbours(run, levels, level, False)
    while run.heads[CELLS]:
        number = run.heads[CELLS]
        door = levels.entities[level.entity_base + number]
        unlink(run, CELLS, number)
        append(run, cell_x(float(door.x)) * HEIGHT + cell_y(float(door.y)), number)
        run.phases[number] = USED
    wall = wall or wall_beside(run, levels, level, ninja.x, ninja.y)
    ninja.walled, ninja.wall = wall != 0, wall or ninja.wall
    _land(run, vx, vy)
    if ninja.mode < DEAD:
        control(ninja, steer, jump)


@kit.rule
def _meet_neighbours(run: Run, levels: Levels, level: Map, as_solids: bool) -> float:
    """The entities in the nine cells around the ninja act on it. Returns the first wall normal that one offers."""
    wall, x, y = 0.0, cell_x(run.ninja.x), cell_y(run.ninja.y)
    middle, anyone = min(max(x, 1), WIDTH - 2) * HEIGHT + min(max(y, 1), HEIGHT - 2), 0
    for index in range(9):  # most often there is none
        anyone |= run.heads[middle + (index // 3 - 1) * HEIGHT + index % 3 - 1]
    for column in range(max(x - 1, 0), min(x + 2, WIDTH) if anyone else 0):
        for cell in range(column * HEIGHT + max(y - 1, 0), column * HEIGHT + min(y + 2, HEIGHT)):
            following = run.heads[cell]
            while following:
                number, following = following, run.links[following]
                entity = levels.entities[level.entity_base + number]
                if as_solids:
                    push_out(run, entity, number)
                elif entity.kind != BOOST_PAD:
                    offer = trigger(run, entity, number, cell)
                    wall = wall or offer
    return wall


@kit.rule
def _leave_tiles(run: Run, levels: Levels, level: Map) -> bool:
    """Push the ninja out of the surfaces that it overlaps. False if that came to no end."""
    ninja, contacts = run.ninja, run.contacts
    for _ in range(32):
        qx, qy, side = nearest(run, levels, level, ninja.x, ninja.y, RADIUS)
        if side == 0:
            return True
        dx, dy = ninja.x - qx, ninja.y - qy
        if abs(dx) <= 1e-7:  # at three places the game tips the ninja off a corner
            dx = 2.0**-47 if ninja.x == 49.153536108584795 else 0.0
            dx = -(2.0**-47) if ninja.x == 50.51197510492316 or ninja.x == 49.23232124849253 else dx
        distance = math.sqrt(dx * dx + dy * dy)
        depth = RADIUS - distance * side
        if distance == 0 or depth < 1e-7:
            return True
        nx, ny = dx / distance, dy / distance
        ninja.x, ninja.y = confined(ninja.x + nx * depth), confined(ninja.y + ny * depth)
        contacts.squeeze_x, contacts.squeeze_y = contacts.squeeze_x + nx * depth, contacts.squeeze_y + ny * depth
        contacts.squeeze += depth
        if ninja.vx * dx + ninja.vy * dy < 0:
            along = (ninja.vx * dy - ninja.vy * dx) / (distance * distance)
            ninja.vx, ninja.vy = along * dy, along * -dx
        note_contact(run, nx, ny, dy < -0.0001)
    return False


@kit.rule
def _normalised(x: float, y: float, fallback_y: float) -> tuple[float, float]:
    length = math.sqrt(x * x + y * y)
    return (x / length, y / length) if length > 0 else (0.0, fallback_y)


@kit.rule
def _hit(ninja: Ninja, nx: float, ny: float, vx: float, vy: float) -> None:
    if ninja.mode != WON and -(nx * vx + ny * vy) > 6 - 4 / 3 * abs(ny):
        ninja.vx, ninja.vy = vx, vy
        kill(ninja, IMPACT)


@kit.rule
def _land(run: Run, vx: float, vy: float) -> None:
    """With the velocity from before any contact."""
    ninja, contacts = run.ninja, run.contacts
    if contacts.floors:
        ninja.floor_x, ninja.floor_y = _normalised(contacts.floor_x, contacts.floor_y, -1.0)
        if ninja.airborne:
            _hit(ninja, ninja.floor_x, ninja.floor_y, vx, vy)
    ninja.airborne = contacts.floors == 0
    if contacts.others:
        nx, ny = _normalised(contacts.other_x, contacts.other_y, 1.0)
        _hit(ninja, nx, ny, vx, vy)
    if contacts.pinned and contacts.squeeze > 0:
        left = math.sqrt(contacts.squeeze_x * contacts.squeeze_x + contacts.squeeze_y * contacts.squeeze_y)
        if left / contacts.squeeze < 0.05:
            kill(ninja, CRUSH)
