"""What moves or changes by itself, in two passes a frame."""

import math

import numpy as np

from playmill import kit
from playmill.games.npp.level import (
    BOOST_PAD,
    BOUNCE_BLOCK,
    DEATH_BALL,
    FLOOR_GUARD,
    MICRO_DRONE,
    MINE,
    REGULAR_DOOR,
    SHOVE_THWUMP,
    THWUMP,
    TOGGLE_MINE,
    ZAP_DRONE,
)
from playmill.games.npp.physics.cells import refile
from playmill.games.npp.physics.collision import is_closed, nearest, sweep
from playmill.games.npp.physics.objects import (
    ARMED,
    COSINES,
    DORMANT,
    FLYING,
    HELD,
    IDLE,
    PRIMED,
    RADII,
    RETURNING,
    SINES,
    touches,
)
from playmill.games.npp.physics.tiles import FIRM_BELOW, HALF, LOWER_DOOR, LOWER_EDGE, RIGHT_DOOR, RIGHT_EDGE
from playmill.games.npp.world import HEIGHT, WIDTH, Body, Entity, Levels, Map, Run, cell_x, cell_y, confined

_TURNS = np.array([[1, 0, 3, 2], [3, 0, 1, 2], [0, 1, 3, 2], [0, 3, 1, 2]])  # a drone's preferences, by its mode
_GUARD_SPEED = 3.428571428571428


@kit.rule
def _half(coordinate: float) -> int:
    return math.floor(coordinate) // HALF


@kit.rule
def _blocked(
    run: Run, levels: Levels, level: Map, along_x: bool, index: int, sign: int, across: float, reach: float
) -> bool:
    """Whether a barrier or door stops an enemy, which spans `across` ± `reach`, from leaving a half-cell."""
    index -= sign < 0
    for other in range(_half(across - reach), _half(across + reach) + 1):
        x, y = (index, other) if along_x else (other, index)
        x, y = min(max(x, 0), 2 * WIDTH - 1), min(max(y, 0), 2 * HEIGHT - 1)
        if level.barriers[x, y] & (RIGHT_EDGE if along_x else LOWER_EDGE):
            return True
        if level.barriers[x, y] & (RIGHT_DOOR if along_x else LOWER_DOOR):
            count, number = 0, level.cells[x // 2 * HEIGHT + y // 2].first_door
            while number:
                door = levels.entities[level.entity_base + number]
                if (door.orientation % 4 == 0) == along_x:
                    count += run.bodies[door.body].blocking if door.body >= 0 else is_closed(run, door, number)
                number = door.next_door
            if count != 0:
                return True
    return False


@kit.rule
def move_actors(run: Run, levels: Levels, level: Map) -> None:
    ninja = run.ninja
    for slot in range(level.actors):
        number, body = levels.entities[level.entity_base + slot].actor, run.bodies[slot]
        entity = levels.entities[level.entity_base + number]
        if entity.kind == ZAP_DRONE or entity.kind == MICRO_DRONE:
            _move_drone(run, levels, level, entity, body, number)
        elif entity.kind == FLOOR_GUARD and run.phases[number] != IDLE:
            _move_guard(run, levels, level, body, number)
        elif entity.kind == THWUMP and run.phases[number] != IDLE:
            _move_thwump(run, levels, level, entity, body, number)
        elif entity.kind == BOUNCE_BLOCK and (body.vx or body.vy or body.x != entity.x or body.y != entity.y):
            body.vx, body.vy = body.vx * 0.98, body.vy * 0.98
            body.x, body.y = body.x + body.vx, body.y + body.vy
            fx, fy = 0.02222222222222222 * (entity.x - body.x), 0.02222222222222222 * (entity.y - body.y)
            body.x, body.y, body.vx, body.vy = body.x + fx, body.y + fy, body.vx + fx, body.vy + fy
            refile(run, body, number)
        elif entity.kind == BOOST_PAD:
            is_touched = touches(ninja, body.x, body.y, 6.0)
            speed = math.sqrt(ninja.vx * ninja.vx + ninja.vy * ninja.vy)
            if is_touched and not body.counter and speed > 0:
                ninja.vx, ninja.vy = ninja.vx + 2 * ninja.vx / speed, ninja.vy + 2 * ninja.vy / speed
            body.counter = is_touched


@kit.rule
def _move_drone(run: Run, levels: Levels, level: Map, drone: Entity, body: Body, number: int) -> None:
    speed, stride = (8 / 7, 24) if drone.kind == ZAP_DRONE else (1.3, 12)
    gx, gy = body.goal_x - body.x, body.goal_y - body.y
    x, y, square = body.x + body.vx, body.y + body.vy, gx * gx + gy * gy
    if (square > 1e-11 or math.sqrt(square) >= 1e-6) and gx * (body.goal_x - x) + gy * (body.goal_y - y) >= 0:
        body.x, body.y = x, y
        refile(run, body, number)
        return
    body.x, body.y, body.vx, body.vy = body.goal_x, body.goal_y, 0.0, 0.0
    radius, gap = RADII[drone.kind], math.sqrt(square)
    for choice in range(4):
        heading = (body.heading + _TURNS[drone.mode, choice]) % 4
        along_x, sign = heading % 2 == 0, 1 if heading < 2 else -1
        along, across = (body.x, body.y) if along_x else (body.y, body.x)
        index, last = _half(along + sign * radius), _half(along + sign * stride + sign * radius)
        while index != last and not _blocked(run, levels, level, along_x, index, sign, across, radius):
            index += sign
        if index == last:
            dx, dy = COSINES[2 * heading], SINES[2 * heading]
            body.heading, body.vx, body.vy = heading, speed * dx, speed * dy
            body.goal_x, body.goal_y = int(body.x + stride * dx), int(body.y + stride * dy)
            body.x, body.y = body.x + (speed - gap) * dx, body.y + (speed - gap) * dy
            return


@kit.rule
def _move_guard(run: Run, levels: Levels, level: Map, body: Body, number: int) -> None:
    sign = 1 if body.vx > 0 else -1
    x, row = body.x + body.vx, min(_half(body.y), 2 * HEIGHT - 1)
    index, following = _half(body.x + 6 * sign), _half(x + 6 * sign)
    if index != following:
        has_floor = 0 <= following < 2 * WIDTH and level.barriers[following, row] & FIRM_BELOW
        if not has_floor or _blocked(run, levels, level, True, index, sign, body.y, 0.0):
            x = HALF * (index + 1) - 6.01 if sign > 0 else HALF * index + 6.01
            run.phases[number], body.vx = IDLE, 0.0
    body.x = x
    refile(run, body, number)


@kit.rule
def _move_thwump(run: Run, levels: Levels, level: Map, thwump: Entity, body: Body, number: int) -> None:
    along_x, is_returning = thwump.orientation % 4 == 0, run.phases[number] == RETURNING
    sign = 1 if (thwump.orientation == 0 or thwump.orientation == 2) != is_returning else -1
    along, across, rest = (body.x, body.y, thwump.x) if along_x else (body.y, body.x, thwump.y)
    speed = sign * (8 / 7 if is_returning else 20 / 7)
    moved, index = along + speed, _half(along + 11 * sign)
    if is_returning and (moved - rest) * (along - rest) < 0:
        run.phases[number], body.x, body.y, body.vx, body.vy = IDLE, thwump.x, thwump.y, 0.0, 0.0
    elif index != _half(moved + 11 * sign) and _blocked(run, levels, level, along_x, index, sign, across, 11.0):
        run.phases[number] = RETURNING
    else:
        body.x, body.y, body.vx, body.vy = (moved, across, speed, 0.0) if along_x else (across, moved, 0.0, speed)
        refile(run, body, number)


@kit.rule
def toggle_mines(run: Run, levels: Levels, level: Map) -> None:
    """A primed mine was touched in the last frame, so it lies beside where the ninja was then."""
    ninja = run.ninja
    left, right = cell_x(min(ninja.x, ninja.last_x) - 15), cell_x(max(ninja.x, ninja.last_x) + 15)
    top, bottom = cell_y(min(ninja.y, ninja.last_y) - 15), cell_y(max(ninja.y, ninja.last_y) + 15)
    for column in range(left, right + 1):
        for row in range(top, bottom + 1):
            number = run.heads[column * HEIGHT + row]
            while number:
                mine = levels.entities[level.entity_base + number]
                if (mine.kind == MINE or mine.kind == TOGGLE_MINE) and run.phases[number] != ARMED:
                    is_dormant = run.phases[number] == DORMANT
                    if touches(ninja, float(mine.x), float(mine.y), 3.5 if is_dormant else 4.5) == is_dormant:
                        run.phases[number] = PRIMED if is_dormant else ARMED
                number = run.links[number]


@kit.rule
def think(run: Run, levels: Levels, level: Map) -> None:
    for slot in range(level.actors):
        number, body = levels.entities[level.entity_base + slot].actor, run.bodies[slot]
        entity = levels.entities[level.entity_base + number]
        if entity.kind == REGULAR_DOOR and not is_closed(run, entity, number):
            body.counter += 1
            if body.counter > 5:
                run.phases[number], body.blocking = 0, body.blocking + 1
        elif entity.kind == FLOOR_GUARD and run.phases[number] == IDLE:
            _rouse_guard(run, levels, level, body, number)
        elif entity.kind == THWUMP and run.phases[number] == IDLE:
            _rouse_thwump(run, levels, level, entity, body, number)
        elif entity.kind == DEATH_BALL:
            _chase(run, levels, level, slot, number)
        elif entity.kind == SHOVE_THWUMP and run.phases[number] != IDLE:
            _shove(run, levels, level, entity, body, number)


@kit.rule
def _rouse_guard(run: Run, levels: Levels, level: Map, body: Body, number: int) -> None:
    ninja = run.ninja
    if not body.y + 6 - 24 <= ninja.y <= body.y + 6 or ninja.x == body.x:
        return
    sign = 1 if ninja.x > body.x else -1
    first, last = _half(body.x), _half(ninja.x)
    last = min(max(last, min(first, 0) - 2), max(first, 2 * WIDTH) + 2)  # beyond the world, all half-cells are alike
    for index in range(first, last, sign):
        if _blocked(run, levels, level, True, index, sign, body.y, 0.0):
            return
    run.phases[number], body.vx = FLYING, sign * _GUARD_SPEED


@kit.rule
def _rouse_thwump(run: Run, levels: Levels, level: Map, thwump: Entity, body: Body, number: int) -> None:
    along_x, sign = thwump.orientation % 4 == 0, 1 if thwump.orientation == 0 or thwump.orientation == 2 else -1
    along, across = (body.x, body.y) if along_x else (body.y, body.x)
    ninja_along, ninja_across = (run.ninja.x, run.ninja.y) if along_x else (run.ninja.y, run.ninja.x)
    first = _half(along - 11 * sign)
    ahead = (_half(ninja_along) - first) * sign
    if abs(ninja_across - across) >= 38 or ahead < 0:
        return
    clear = 0
    while clear < 100 and not _blocked(run, levels, level, along_x, first + sign * clear, sign, across, 11.0):
        clear += 1
    if clear > 0 and ahead <= clear % 100:
        run.phases[number] = FLYING


@kit.rule
def _shove(run: Run, levels: Levels, level: Map, entity: Entity, body: Body, number: int) -> None:
    if run.phases[number] == HELD:
        if body.counter:
            body.counter = 0
            return
        run.phases[number] = FLYING
    speed = -4 if run.phases[number] == FLYING else 1
    if speed == 1 and abs(body.x - entity.x) + abs(body.y - entity.y) < 1:
        run.phases[number], body.x, body.y, body.vx, body.vy = IDLE, entity.x, entity.y, 0.0, 0.0
        return
    body.vx, body.vy = speed * COSINES[2 * body.heading], speed * SINES[2 * body.heading]
    along_x = body.heading % 2 == 0
    along, across, step = (body.x, body.y, body.vx) if along_x else (body.y, body.x, body.vy)
    index, sign = _half(along), 1 if step > 0 else -1
    if index != _half(along + step) and _blocked(run, levels, level, along_x, index, sign, across, 8.0):
        run.phases[number] = RETURNING
    else:
        body.x, body.y = body.x + body.vx, body.y + body.vy
        refile(run, body, number)


@kit.rule
def _chase(run: Run, levels: Levels, level: Map, slot: int, number: int) -> None:
    ball = run.bodies[slot]
    dx, dy = run.ninja.x - ball.x, run.ninja.y - ball.y
    distance = math.sqrt(dx * dx + dy * dy)
    if distance > 0:
        ball.vx, ball.vy = ball.vx + dx / distance * 0.04, ball.vy + dy / distance * 0.04
    speed = math.sqrt(ball.vx * ball.vx + ball.vy * ball.vy)
    if speed > 0.85:
        excess = (speed - 0.85) * 0.9
        slower = (excess if excess > 0.01 else 0.0) + 0.85
        ball.vx, ball.vy = ball.vx / speed * slower, ball.vy / speed * slower
    time = sweep(run, levels, level, ball.x, ball.y, ball.vx, ball.vy, 4.0)
    ball.x, ball.y = ball.x + time * ball.vx, ball.y + time * ball.vy

    nx = ny = 0.0
    for _ in range(16):
        qx, qy, side = nearest(run, levels, level, ball.x, ball.y, 8.0)
        dx, dy = ball.x - qx, ball.y - qy
        distance = math.sqrt(dx * dx + dy * dy)
        depth = 8 - distance * side
        if side == 0 or depth < 1e-7:
            break
        if distance == 0:
            return
        ball.x, ball.y = confined(ball.x + dx / distance * depth), confined(ball.y + dy / distance * depth)
        nx, ny = nx + dx / distance, ny + dy / distance
    length = math.sqrt(nx * nx + ny * ny)
    if length > 0:
        nx, ny = nx / length, ny / length
        inward = ball.vx * nx + ball.vy * ny
        if inward < 0:
            bounce = 1 if math.sqrt(ball.vx * ball.vx + ball.vy * ball.vy) <= 1.35 else 2
            ball.vx, ball.vy = ball.vx - nx * inward * bounce, ball.vy - ny * inward * bounce

    for later in range(slot + 1, level.actors):
        if levels.entities[level.entity_base + levels.entities[level.entity_base + later].actor].kind != DEATH_BALL:
            break
        other = run.bodies[later]
        dx, dy = ball.x - other.x, ball.y - other.y
        distance = math.sqrt(dx * dx + dy * dy)
        if 0 < distance < 16:
            ball.vx, ball.vy = ball.vx + dx / distance * 4, ball.vy + dy / distance * 4
            other.vx, other.vy = other.vx - dx / distance * 4, other.vy - dy / distance * 4
    refile(run, ball, number)
