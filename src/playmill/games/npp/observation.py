"""What the agent sees by default. All is relative to the ninja, and of order one."""

import math

import numpy as np

from playmill import kit
from playmill.games.npp.level import (
    BOOST_PAD,
    BOUNCE_BLOCK,
    CELL,
    DEATH_BALL,
    EXIT,
    EXIT_SWITCH,
    FLOOR_GUARD,
    LAUNCH_PAD,
    LOCKED_DOOR,
    MICRO_DRONE,
    MINE,
    NAMES,
    ONE_WAY,
    SHOVE_THWUMP,
    THWUMP,
    TOGGLE_MINE,
    TRAP_DOOR,
    ZAP_DRONE,
)
from playmill.games.npp.physics.control import AIR_ACCELERATION, GRACE, LONGEST_JUMP, TOP_SPEED
from playmill.games.npp.physics.frame import DRAG, FALLING_GRAVITY, JUMPING_GRAVITY
from playmill.games.npp.physics.objects import ARMED, COSINES, PRIMED, RADII, SINES
from playmill.games.npp.route import (
    ARRIVED,
    FAR,
    MINE_SIGHT,
    NEARNESS,
    ROCK,
    STEPS,
    STEPS_X,
    STEPS_Y,
    cost_at,
    is_pending,
    spot_at,
)
from playmill.games.npp.world import (
    DEAD,
    JUMPING,
    NODE,
    NODES_ACROSS,
    NODES_DOWN,
    RADIUS,
    SPOT,
    SPOTS_ACROSS,
    SPOTS_DOWN,
    WALL_SLIDING,
    Leg,
    Levels,
    Map,
    Ninja,
    Run,
)
from playmill.kit.observations import Field

_RAYS, _SECTORS = 16, 16
_RAY_X, _RAY_Y = (turn(np.arange(_RAYS) * math.tau / _RAYS).round(9) for turn in (np.cos, np.sin))
_RAY_STOPS = np.array([10.0, 14, 22, 32, 44, 58, 76, 98, 122, 146, 170, 194, 218, 242])  # pixels
_PATCH_ACROSS, _PATCH_DOWN, _PATCH_STRIDE = 9, 7, CELL // SPOT
_SPOT_VALUES = np.array([spot // ROCK - max(spot % ROCK - 18, 0) / 10 for spot in range(2 * ROCK)], np.float32)
_WAYPOINTS = np.array([2, 4, 7, 11, 17, 26])  # nodes along the route
_ARC_STEPS, _ARC_FRAMES = 16, 5
_ARC_DRAG = DRAG**_ARC_FRAMES
_SIGHT = 160  # pixels, for entities

# The nearest entity of each group has a row. The empty one is for mines that are not armed.
_ENEMIES = (ZAP_DRONE, MICRO_DRONE, DEATH_BALL)
_GROUPS = ((MINE, TOGGLE_MINE), _ENEMIES, (FLOOR_GUARD,), (THWUMP,), (), (BOUNCE_BLOCK,), (SHOVE_THWUMP,))
_GROUPS_BY_FACING = ((ONE_WAY,), (LAUNCH_PAD, BOOST_PAD), (TRAP_DOOR,))
_GROUP_OF = np.array(
    [
        next((row for row, each in enumerate(_GROUPS + _GROUPS_BY_FACING) if kind in each), -1)
        for kind in range(len(NAMES))
    ]
)
_LAST_DEADLY, _UNARMED, _ROW = 3, 4, 5
_SUBGOALS = (LOCKED_DOOR, EXIT_SWITCH, EXIT)


def fields(objectives: int) -> dict[str, Field]:
    sizes = {
        "ninja": 19,
        "rays": 2 * _RAYS,
        "tiles": _PATCH_ACROSS * _PATCH_DOWN,
        "arcs": 6 * 4,
        "route": 2 * len(_WAYPOINTS) + 16 + 5,
        "hazards": _SECTORS,
        "entities": _ROW * len(_GROUPS + _GROUPS_BY_FACING),
        "time_left": 1,
    }
    vectors: dict[str, Field] = {name: kit.Vector(size, normalize=False) for name, size in sizes.items()}
    return vectors | {"objectives": kit.Set(objectives, 4), "next_subgoal": kit.Target(len(_SUBGOALS))}


@kit.rule
def observe(run: Run, levels: Levels, out: kit.Observation) -> None:
    level, ninja = levels.maps[run.level], run.ninja
    leg = levels.legs[level.first_leg + run.leg]
    cost, node = cost_at(leg, ninja.x, ninja.y)
    _see_ninja(ninja, out.ninja)
    _see_tiles(level, ninja, out.rays, out.tiles)
    _see_arcs(level, leg, ninja, cost, out.arcs)
    _see_entities(run, levels, level, out.hazards, out.entities)
    if level.legs:
        _see_route(run, levels, level, leg, cost, node, out.route)
    out.time_left[0] = 1 - run.frame / levels.max_frames

    row, out.next_subgoal[0] = 0, -1
    for index in range(level.legs - 1, run.leg - 1, -1):
        leg = levels.legs[level.first_leg + index]
        if is_pending(run, levels, level, leg):
            kind = levels.entities[level.entity_base + leg.target].kind
            out.next_subgoal[0] = (kind == EXIT_SWITCH) + 2 * (kind == EXIT)
    for index in range(run.leg, level.legs):
        leg = levels.legs[level.first_leg + index]
        if row < len(out.objectives) and is_pending(run, levels, level, leg):
            target = levels.entities[level.entity_base + leg.target]
            out.objectives[row, 0], out.objectives[row, 1] = _squash(target.x - ninja.x), _squash(target.y - ninja.y)
            out.objectives[row, 2], out.objectives[row, 3] = target.kind == EXIT, 1 / (1 + row)
            out.objectives_present[row], row = 1, row + 1


@kit.rule
def _squash(pixels: float) -> float:
    return pixels / (abs(pixels) + 100)


@kit.rule
def _see_ninja(ninja: Ninja, out: kit.Array[float]) -> None:
    if ninja.mode < DEAD:
        out[ninja.mode] = 1
    out[6], out[7], out[8] = min(max(ninja.vx / 2, -4.0), 4.0), min(max(ninja.vy / 2, -4.0), 4.0), ninja.airborne
    out[9], out[10] = ninja.wall * ninja.walled, ninja.wall * (ninja.wall_timer < GRACE)
    out[11], out[12] = ninja.floor_x * (ninja.floor_timer < GRACE), ninja.floor_timer < GRACE
    out[13], out[14], out[15] = ninja.holds_jump, ninja.jump_timer < GRACE, ninja.pad_timer < GRACE
    out[16] = 1 - ninja.jump_age / LONGEST_JUMP if ninja.mode == JUMPING else 0.0
    out[17], out[18] = min(max(ninja.vy - 3.5, 0.0), 3.0), ninja.walled  # landing kills from 4.67 on


@kit.rule
def _see_tiles(level: Map, ninja: Ninja, rays: kit.Array[float], patch: kit.Array[float]) -> None:
    """A ray gives how near its surface is, and how near to a mine. In the patch, 1 is solid and -1 a mine."""
    x, y = ninja.x, ninja.y
    for ray in range(_RAYS):
        dx, dy, stop = _RAY_X[ray], _RAY_Y[ray], 1
        while stop < len(_RAY_STOPS) and spot_at(level, x + dx * _RAY_STOPS[stop], y + dy * _RAY_STOPS[stop]) < ROCK:
            stop += 1
        if stop < len(_RAY_STOPS):
            before, gap, clear = _RAY_STOPS[stop - 1], (_RAY_STOPS[stop] - _RAY_STOPS[stop - 1]) * 0.25, 0
            for quarter in range(1, 4):  # not by halving, in which each look waits for the last
                reach = before + quarter * gap
                clear += spot_at(level, x + dx * reach, y + dy * reach) < ROCK
            reach = before + clear * gap
            rays[ray] = 80 / (reach + 30)
            rays[_RAYS + ray] = (spot_at(level, x + dx * reach, y + dy * reach) & NEARNESS) * (1.5 / MINE_SIGHT)
    left = int(x * (1 / SPOT)) - _PATCH_STRIDE * (_PATCH_ACROSS // 2)
    top = int(y * (1 / SPOT)) - _PATCH_STRIDE * (_PATCH_DOWN // 2)
    for down in range(_PATCH_DOWN):
        row = min(max(top + _PATCH_STRIDE * down, 0), SPOTS_DOWN - 1)
        for across in range(_PATCH_ACROSS):
            column = min(max(left + _PATCH_STRIDE * across, 0), SPOTS_ACROSS - 1)
            patch[down * _PATCH_ACROSS + across] = _SPOT_VALUES[level.spots[column, row] & (ROCK | NEARNESS)]


@kit.rule
def _see_arcs(level: Map, leg: Leg, ninja: Ninja, cost: float, out: kit.Array[float]) -> None:
    """Roughly where holding each move leads, up to the first tile: when, how hard, past what mines, to what gain."""
    can_jump = not ninja.holds_jump and (not ninja.airborne or ninja.wall_timer < GRACE)
    for move in range(6):
        steer, x, y, vx, vy = -1 if move % 3 == 1 else move % 3 // 2, ninja.x, ninja.y, ninja.vx, ninja.vy
        if move >= 3 and not (ninja.mode == JUMPING or can_jump):
            for entry in range(4 * move, 4 * move + 4):
                out[entry] = out[entry - 12]
            continue
        rising = LONGEST_JUMP - ninja.jump_age if move >= 3 and ninja.mode == JUMPING else 0
        if move >= 3 and can_jump and not ninja.airborne:
            rising, vy = LONGEST_JUMP, min(vy, 0.0) - 2
        elif move >= 3 and can_jump:
            clings = ninja.mode == WALL_SLIDING and steer * ninja.wall < 0
            rising, vx = LONGEST_JUMP, ninja.wall * (2 / 3 if clings else 1.0)
            vy = min(vy, 0.0) - (1.0 if clings else 1.4)
        is_on_foot, steps, danger = not ninja.airborne and rising == 0, 0, 0
        while steps < _ARC_STEPS:
            vx = vx * _ARC_DRAG + (steer * AIR_ACCELERATION * _ARC_FRAMES if abs(vx) < TOP_SPEED - 0.1 else 0.0)
            vx *= 0.76 if is_on_foot and steer == 0 else 1.0
            is_on_foot = is_on_foot and spot_at(level, x, y + RADIUS + 4) >= ROCK
            gravity = JUMPING_GRAVITY if steps * _ARC_FRAMES < rising else FALLING_GRAVITY
            vy = 0.0 if is_on_foot else vy * _ARC_DRAG + gravity * _ARC_FRAMES
            next_x, next_y = x + vx * _ARC_FRAMES, y + vy * _ARC_FRAMES
            danger = max(danger, spot_at(level, next_x, next_y) & NEARNESS)
            if spot_at(level, next_x + math.copysign(7, vx), next_y + math.copysign(7, vy)) >= ROCK:
                break
            x, y, steps = next_x, next_y, steps + 1
        gain = cost - cost_at(leg, x, y)[0]
        out[4 * move], out[4 * move + 1] = steps * (1 / _ARC_STEPS), min(max(vy - 3.5, 0.0), 2.0)
        out[4 * move + 2], out[4 * move + 3] = min(max(danger - 16, 0) * 0.1, 1.5), 2 * gain / (abs(gain) + 40)


@kit.rule
def _see_route(run: Run, levels: Levels, level: Map, leg: Leg, cost: float, node: int, out: kit.Array[float]) -> None:
    ninja, target, here, walked = run.ninja, levels.entities[level.entity_base + leg.target], node, 0
    for index in range(len(_WAYPOINTS)):
        while walked < _WAYPOINTS[index] and ARRIVED < leg.field[node] >> 3 <= FAR:
            node, walked = node + STEPS[leg.field[node] & 7], walked + 1
        x, y = node // NODES_DOWN * NODE, node % NODES_DOWN * NODE
        if walked < _WAYPOINTS[index]:
            x, y = target.x, target.y
        scale = 1.5 / max(_WAYPOINTS[index] * NODE, abs(x - ninja.x), abs(y - ninja.y))
        out[2 * index], out[2 * index + 1] = (x - ninja.x) * scale, (y - ninja.y) * scale
    first = 2 * len(_WAYPOINTS)
    for index in range(16):
        reach = 2 if index < 8 else 5
        across = min(max(here // NODES_DOWN + reach * STEPS_X[index % 8], 0), NODES_ACROSS - 1)
        down = min(max(here % NODES_DOWN + reach * STEPS_Y[index % 8], 0), NODES_DOWN - 1)
        there = int(leg.field[across * NODES_DOWN + down]) >> 3
        out[first + index] = (cost - there) / (abs(cost - there) + 3 * reach) if there <= FAR else 0.0
    dx, dy = target.x - ninja.x, target.y - ninja.y
    closeness = 60 / (dx * dx + dy * dy + 900)
    out[first + 16], out[first + 17], out[first + 18] = dx * closeness, dy * closeness, 50 / (cost + 50)
    out[first + 19], out[first + 20] = min(run.stalled, 300) / 200, 200 / (run.remaining + 200)


@kit.rule
def _see_entities(run: Run, levels: Levels, level: Map, hazards: kit.Array[float], out: kit.Array[float]) -> None:
    """A sector gives how near its nearest deadly thing is. A row gives nearness, direction, and motion or facing."""
    x, y = run.ninja.x, run.ninja.y
    for number in range(1, level.entities + 1):
        entity = levels.entities[level.entity_base + number]
        dx, dy, group, phase = entity.x - x, entity.y - y, _GROUP_OF[entity.kind], run.phases[number]
        if entity.body >= 0:
            dx, dy = run.bodies[entity.body].x - x, run.bodies[entity.body].y - y
        if dx * dx + dy * dy > _SIGHT * _SIGHT or group < 0 or (entity.kind == TRAP_DOOR and phase):
            continue
        group = _UNARMED if group == 0 and phase != ARMED else group
        distance = math.sqrt(dx * dx + dy * dy) + 1e-6
        nearness = 60 / (max(distance - RADIUS - RADII[entity.kind], 0.0) + 25) - 0.35
        if group <= _LAST_DEADLY:
            diamond = dy / (abs(dx) + abs(dy) + 1e-6)  # an angle, without the arc tangent
            sector = int((2 - diamond if dx < 0 else 4 + diamond) * (_SECTORS / 4) + 0.5) % _SECTORS
            hazards[sector] = max(hazards[sector], nearness)
        row = _ROW * group
        if nearness > out[row]:
            u, v = COSINES[entity.orientation], SINES[entity.orientation]
            if group == 0 or group == _UNARMED:
                u, v = 1.0 * (phase == PRIMED), 0.0
            elif entity.body >= 0 and (entity.kind != THWUMP or phase):
                body = run.bodies[entity.body]
                u, v = min(max(body.vx, -3.0), 3.0), min(max(body.vy, -3.0), 3.0)
            out[row], out[row + 1], out[row + 2] = nearness, dx * nearness / distance, dy * nearness / distance
            out[row + 3], out[row + 4] = u, v
