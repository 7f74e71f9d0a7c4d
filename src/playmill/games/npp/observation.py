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
    MAX_ENTITIES,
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
    BRINK,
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
    spot_of,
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
    Entity,
    Leg,
    Levels,
    Map,
    Ninja,
    Run,
)
from playmill.kit import lowest_bit
from playmill.kit.typing import Field

_RAYS, _SECTORS = 16, 16
_RAY_X, _RAY_Y = (turn(np.arange(_RAYS) * math.tau / _RAYS).round(9) for turn in (np.cos, np.sin))
_RAY_STOPS, _RAY_STRIDE = np.array([3, 5, 8, 12, 16, 20, 24, 28, 32, 36, 40]), 4  # spots
_RAY_ACROSS, _RAY_DOWN = (np.outer(turn, np.arange(_RAY_STOPS[-1] + 1)).round() for turn in (_RAY_X, _RAY_Y))
_RAY_SPOTS = (_RAY_ACROSS * SPOTS_DOWN + _RAY_DOWN).astype(np.int16)  # by ray and distance, as steps down the map
_PATCH_ACROSS, _PATCH_DOWN, _PATCH_STRIDE = 9, 7, CELL // SPOT
_SPOT_VALUES = np.array([spot // ROCK - max((spot & NEARNESS) - 18, 0) / 10 for spot in range(2 * ROCK)], np.float32)
_WAYPOINTS = np.array([2, 4, 7, 11, 17, 26])  # nodes along the route

# An arc's places count in 4,096ths of a spot, and its speeds in those for a step.
_ARC_STEPS, _ARC_FRAMES, _FINE = 16, 5, 12
_PER_PIXEL = 2**_FINE / SPOT
_PER_SPEED = _PER_PIXEL * _ARC_FRAMES
_ARC_DRAG, _ARC_SKID = (int(DRAG**_ARC_FRAMES * friction * 2**_FINE) for friction in (1, 0.76))
_ARC_PUSH, _ARC_RISE, _ARC_FALL = (
    int(each * _ARC_FRAMES * _PER_SPEED) for each in (AIR_ACCELERATION, JUMPING_GRAVITY, FALLING_GRAVITY)
)
_ARC_TOP, _ARC_STILL, _TO_FLOOR = (
    int((TOP_SPEED - 0.1) * _PER_SPEED),
    int(_PER_PIXEL / 2),
    int((RADIUS + 4) * _PER_PIXEL),
)

_THREAT_SIGHT, _STEADY_FRAMES = MINE_SIGHT + 2, 20  # enemies are larger than mines, and soon turn
_SIGHT = 160  # pixels, for entities
_OFFSETS = np.arange(-_SIGHT, _SIGHT + 1, 4) + 1.5
_SECTOR_OF = (np.arctan2(_OFFSETS, _OFFSETS[:, None]) / math.tau * _SECTORS).round().astype(np.int8) % _SECTORS

# The nearest entity of each group has a row. The empty one is for mines that are not armed.
_ENEMIES = (ZAP_DRONE, MICRO_DRONE, DEATH_BALL)
_GROUPS = ((MINE, TOGGLE_MINE), _ENEMIES, (FLOOR_GUARD,), (THWUMP,), (), (BOUNCE_BLOCK,), (SHOVE_THWUMP,))
_GROUPS_BY_FACING = ((ONE_WAY,), (LAUNCH_PAD, BOOST_PAD), (TRAP_DOOR,))
_LAST_DEADLY, _UNARMED, _ROW = 3, 4, 5
_GROUP_OF = np.full((len(NAMES), 4), -1, np.int8)  # by kind and phase
for _group, _kinds in enumerate(_GROUPS + _GROUPS_BY_FACING):
    _GROUP_OF[list(_kinds)] = _group
_GROUP_OF[[MINE, TOGGLE_MINE], ARMED + 1 :], _GROUP_OF[TRAP_DOOR, 1:] = _UNARMED, -1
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
    # The rays and tiles are written last, and serve as scratch space until then.
    sectors = _see_entities(run, levels, level, out.hazards, out.entities, out.rays)
    count = _list_threats(run, levels, level, sectors, out.rays, out.tiles)
    _see_arcs(level, leg, ninja, cost, out.tiles, count, out.arcs)
    _see_tiles(level, ninja, out.rays, out.tiles)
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
    across, down = spot_of(ninja.x, ninja.y)
    x, y = ninja.x - (across + 0.5) * SPOT, ninja.y - (down + 0.5) * SPOT  # from the middle of its spot
    for ray in range(_RAYS):
        for index in range(len(_RAY_STOPS)):
            stop = _RAY_STOPS[index]
            if spot_at(level, across, down + _RAY_SPOTS[ray, stop]) >= ROCK:
                clear = stop - _RAY_STRIDE
                for between in range(
                    stop - _RAY_STRIDE + 1, stop
                ):  # not by halving, where each look waits for the last
                    clear += spot_at(level, across, down + _RAY_SPOTS[ray, between]) < ROCK
                reach = (clear + 0.5) * SPOT - x * _RAY_X[ray] - y * _RAY_Y[ray]
                mine = spot_at(level, across, down + _RAY_SPOTS[ray, max(clear, 0)]) & NEARNESS
                rays[ray], rays[_RAYS + ray] = 80 / (abs(reach) + 30), mine * (1.5 / MINE_SIGHT)
                break
    for line in range(_PATCH_DOWN):
        row = min(max(down + _PATCH_STRIDE * (line - _PATCH_DOWN // 2), 0), SPOTS_DOWN - 1)
        for place in range(_PATCH_ACROSS):
            column = min(max(across + _PATCH_STRIDE * (place - _PATCH_ACROSS // 2), 0), SPOTS_ACROSS - 1)
            patch[line * _PATCH_ACROSS + place] = _SPOT_VALUES[level.spots[column * SPOTS_DOWN + row]]


@kit.rule
def _see_arcs(
    level: Map, leg: Leg, ninja: Ninja, cost: float, threats: kit.Array[float], count: int, out: kit.Array[float]
) -> None:
    """Roughly where holding each move leads, up to the first tile: when, how hard, past what dangers, to what gain."""
    can_jump = not ninja.holds_jump and (not ninja.airborne or ninja.wall_timer < GRACE)
    for move in range(6):
        steer, vx, vy = -1 if move % 3 == 1 else move % 3 // 2, ninja.vx, ninja.vy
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
        x, y, vy, steps, danger = _fly(level, ninja, vx, vy, steer, rising, threats, count)
        gain = cost - cost_at(leg, x, y)[0]
        out[4 * move], out[4 * move + 1] = steps * (1 / _ARC_STEPS), min(max(vy - 3.5, 0.0), 2.0)
        out[4 * move + 2], out[4 * move + 3] = min(max(danger - 16, 0), 15) * 0.1, 2 * gain / (abs(gain) + 40)


@kit.rule
def _list_threats(
    run: Run, levels: Levels, level: Map, sectors: int, ranks: kit.Array[float], out: kit.Array[float]
) -> int:
    """The place and velocity of each deadly thing that the map does not show, and is the nearest in its sector."""
    count = 0
    while sectors:
        sector, sectors = lowest_bit(sectors), sectors & sectors - 1
        entity, ranks[sector] = levels.entities[level.entity_base + int(ranks[sector]) % MAX_ENTITIES + 1], 0
        if count < len(out) // 4:
            out[4 * count], out[4 * count + 1] = _place(run, entity)
            if entity.body >= 0:
                out[4 * count + 2], out[4 * count + 3] = run.bodies[entity.body].vx, run.bodies[entity.body].vy
            count += 1
    return count


@kit.rule
def _threat(threats: kit.Array[float], count: int, x: int, y: int, step: int) -> int:
    """The nearness of the nearest, as for a mine, at a step of an arc."""
    if count == 0:
        return 0
    least, frames = float(_THREAT_SIGHT**2), min(_ARC_FRAMES * (step + 1), _STEADY_FRAMES)
    for at in range(0, 4 * count, 4):
        dx = threats[at] + frames * threats[at + 2] - x * (1 / _PER_PIXEL)
        dy = threats[at + 1] + frames * threats[at + 3] - y * (1 / _PER_PIXEL)
        least = min(least, dx * dx + dy * dy)
    return int(_THREAT_SIGHT - math.sqrt(least))


@kit.rule
def _fly(
    level: Map, ninja: Ninja, vx: float, vy: float, steer: int, rising: int, threats: kit.Array[float], count: int
) -> tuple[float, float, float, int, int]:
    """Where an arc ends and how fast it falls there, its steps, and its greatest nearness to a mine or threat."""
    x, y, dx, dy = int(ninja.x * _PER_PIXEL), int(ninja.y * _PER_PIXEL), int(vx * _PER_SPEED), int(vy * _PER_SPEED)
    steps, danger, push = 0, 0, steer * _ARC_PUSH
    if not ninja.airborne and rising == 0:
        while steps < _ARC_STEPS and spot_at(level, x >> _FINE, y + _TO_FLOOR >> _FINE) >= ROCK:
            dx, dy = (dx * (_ARC_DRAG if steer else _ARC_SKID) >> _FINE) + push * (abs(dx) < _ARC_TOP), 0
            spot = spot_at(level, x + dx >> _FINE, y >> _FINE)
            danger = max(danger, spot & NEARNESS, _threat(threats, count, x + dx, y, steps))
            if spot >= BRINK:
                return x * (1 / _PER_PIXEL), ninja.y, 0.0, steps, danger
            x, steps = x + dx, steps + 1 if steer or abs(dx) > _ARC_STILL else _ARC_STEPS
    while steps < _ARC_STEPS:
        dx = (dx * _ARC_DRAG >> _FINE) + push * (abs(dx) < _ARC_TOP)
        dy = (dy * _ARC_DRAG >> _FINE) + (_ARC_RISE if steps * _ARC_FRAMES < rising else _ARC_FALL)
        spot = spot_at(level, x + dx >> _FINE, y + dy >> _FINE)
        danger = max(danger, spot & NEARNESS, _threat(threats, count, x + dx, y + dy, steps))
        if spot >= BRINK:
            break
        x, y, steps = x + dx, y + dy, steps + 1
    return x * (1 / _PER_PIXEL), y * (1 / _PER_PIXEL), dy * (1 / _PER_SPEED), steps, danger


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
def _place(run: Run, entity: Entity) -> tuple[float, float]:
    if entity.body >= 0:
        return run.bodies[entity.body].x, run.bodies[entity.body].y
    return float(entity.x), float(entity.y)


@kit.rule
def _sighting(run: Run, entity: Entity) -> tuple[float, float, float]:
    """Its nearness, and that as a vector toward it."""
    x, y = _place(run, entity)
    dx, dy = x - run.ninja.x, y - run.ninja.y
    distance = math.sqrt(dx * dx + dy * dy) + 1e-6
    nearness = max(60 / (max(distance - RADIUS - RADII[entity.kind], 0.0) + 25) - 0.35, 0.0)
    return nearness, dx * (nearness / distance), dy * (nearness / distance)


@kit.rule
def _see_entities(
    run: Run, levels: Levels, level: Map, hazards: kit.Array[float], out: kit.Array[float], threats: kit.Array[float]
) -> int:
    """A sector gives how near its nearest deadly thing is. A row gives nearness, direction, and motion or facing.

    `threats` gets each sector's best rank among all but plain mines. Returns the sectors that have one, as bits.
    """
    x, y, sectors, groups, threatened = int(run.ninja.x), int(run.ninja.y), 0, 0, 0
    for number in range(1, level.entities + 1):  # first, each place holds the rank of its nearest
        entity = levels.entities[level.entity_base + number]
        dx, dy = entity.x - x, entity.y - y
        if entity.body >= 0:
            dx, dy = int(run.bodies[entity.body].x) - x, int(run.bodies[entity.body].y) - y
        if dx * dx + dy * dy < _SIGHT * _SIGHT and _GROUP_OF[entity.kind, run.phases[number] & 3] >= 0:
            group = int(_GROUP_OF[entity.kind, run.phases[number] & 3])
            rank = (_SIGHT * _SIGHT - dx * dx - dy * dy >> 3) * MAX_ENTITIES + number - 1
            out[_ROW * group], groups = max(int(out[_ROW * group]), rank), groups | 1 << group
            if group <= _LAST_DEADLY:
                sector = int(_SECTOR_OF[dx + _SIGHT >> 2, dy + _SIGHT >> 2])
                hazards[sector], sectors = max(int(hazards[sector]), rank), sectors | 1 << sector
                if entity.kind != MINE and entity.kind != THWUMP:
                    threats[sector], threatened = max(int(threats[sector]), rank), threatened | 1 << sector
    while sectors:
        sector, sectors = lowest_bit(sectors), sectors & sectors - 1
        number = int(hazards[sector]) % MAX_ENTITIES + 1
        hazards[sector] = _sighting(run, levels.entities[level.entity_base + number])[0]
    while groups:
        group, groups = lowest_bit(groups), groups & groups - 1
        row = _ROW * group
        number = int(out[row]) % MAX_ENTITIES + 1
        entity, phase = levels.entities[level.entity_base + number], run.phases[number]
        u, v = COSINES[entity.orientation], SINES[entity.orientation]
        if group == 0 or group == _UNARMED:
            u, v = 1.0 * (phase == PRIMED), 0.0
        elif entity.body >= 0 and (entity.kind != THWUMP or phase):
            body = run.bodies[entity.body]
            u, v = min(max(body.vx, -3.0), 3.0), min(max(body.vy, -3.0), 3.0)
        (out[row], out[row + 1], out[row + 2]), out[row + 3], out[row + 4] = _sighting(run, entity), u, v
    return threatened
