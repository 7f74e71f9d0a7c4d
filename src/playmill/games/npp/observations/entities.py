"""The fields `entities`, `hazards` and `hazard_map`, which show entities by group, by direction and by place."""

import math
from typing import Annotated

import numpy as np
from numpy.typing import NDArray

from playmill import kit
from playmill.games.npp import kinds
from playmill.games.npp.grid import UNIT_X, UNIT_Y
from playmill.games.npp.observations import threats
from playmill.games.npp.observations.arcs import Forecast
from playmill.games.npp.observations.surroundings import splat
from playmill.games.npp.physics.guns import GAUSS_FULL_CHARGE, ROCKET_ARMING_FRAMES
from playmill.games.npp.physics.interactions import RADII, entity_position, is_deadly
from playmill.games.npp.physics.lasers import SPIN_RATE
from playmill.games.npp.state import (
    AIMING,
    ARMED,
    CRAWLING,
    DORMANT,
    FIRING,
    FOLLOWING,
    IDLE,
    NINJA_RADIUS,
    PRIMED,
    RESTING,
    UNTRIGGERED,
    NppState,
)
from playmill.games.npp.tables import Entity, LevelMap, LevelTables, get_entity

NUM_SECTORS = 16
_MAP_COLUMNS, _MAP_ROWS = 9, 7
MAP_SIZE = _MAP_COLUMNS * _MAP_ROWS

ROW_SIZE = 6  # of `entities`: nearness, a vector of that length toward the entity, its motion or facing, and its phase

_ANY = (0, 1, 2, 3)
_GROUPS: tuple[tuple[int, dict[int, tuple[int, ...]]], ...] = (  # how many rows it has, and its phases of each kind
    (2, {kinds.MINE: (ARMED,), kinds.TOGGLE_MINE: (ARMED,)}),
    (1, {kinds.MINE: (DORMANT, PRIMED), kinds.TOGGLE_MINE: (DORMANT, PRIMED)}),
    (3, {kinds.ZAP_DRONE: _ANY, kinds.MICRO_DRONE: _ANY, kinds.SEEKER_DRONE: _ANY, kinds.EVIL_NINJA: (FOLLOWING,)}),
    (2, {kinds.ROCKET_LAUNCHER: (FIRING,), kinds.DEATH_BALL: _ANY, kinds.MINI: _ANY}),
    (1, {kinds.ROCKET_LAUNCHER: (IDLE, AIMING)}),
    (1, {kinds.FLOOR_GUARD: _ANY}),
    (1, {kinds.THWUMP: _ANY, kinds.SHOVE_THWUMP: _ANY}),
    (2, {kinds.BOUNCE_BLOCK: _ANY}),
    (1, {kinds.ONE_WAY: _ANY}),
    (1, {kinds.LAUNCH_PAD: _ANY, kinds.BOOST_PAD: _ANY}),
    (1, {kinds.TRAP_DOOR: (UNTRIGGERED,), kinds.EVIL_NINJA: (IDLE,)}),
    (1, {kinds.GAUSS_TURRET: (AIMING, FIRING, RESTING)}),  # by its aim point
    (2, {kinds.LASER_TURRET: _ANY, kinds.LASER_DRONE: (AIMING, FIRING), kinds.CHAINGUN_DRONE: (AIMING, FIRING)}),
)
_FIRST_ROW = np.cumsum([0, *(rows for rows, _ in _GROUPS)])
NUM_ROWS = int(_FIRST_ROW[-1])
_MINES, _GAUSS_TURRETS, _BEAMS = 0, len(_GROUPS) - 2, len(_GROUPS) - 1  # a beam is shown by its nearest point

_SIGHT = 200  # px
_MAX_SPEED = 3.5  # px/frame; observed velocities are clipped to this


class NearEntity(kit.Record):
    """The entity that a row of `entities` will show, and the offset from the ninja at which it is shown."""

    closeness: kit.f64  # the squared sight less the squared distance, or 0 if there is no entity
    dx: kit.f64
    dy: kit.f64
    entity_id: kit.i64


class NearestEntities(kit.Record):
    """Each group's rows, the nearest first."""

    rows: Annotated[kit.Array[NearEntity], NUM_ROWS]


def _group_table() -> NDArray[np.int8]:
    """Return each entity's group, or -1 if it is not shown, indexed by [kind, phase]."""
    table = np.full((len(kinds.NAMES), len(_ANY)), -1, np.int8)
    for group, (_, members) in enumerate(_GROUPS):
        for kind, phases in members.items():
            table[kind, list(phases)] = group
    return table


_GROUP_OF = _group_table()
_SECTOR_X = np.cos(np.arange(NUM_SECTORS) * math.tau / NUM_SECTORS).round(9)
_SECTOR_Y = np.sin(np.arange(NUM_SECTORS) * math.tau / NUM_SECTORS).round(9)
_HAZARD_SIGHT = 120  # px, of `hazards`


@kit.rule
def observe_entities(
    state: NppState,
    tables: LevelTables,
    level: LevelMap,
    nearest: NearestEntities,
    forecast: Forecast,
    out: kit.Observation,
) -> None:
    """Fill the three fields, and add the threats in sight to a forecast that has its points."""
    ninja = state.ninja
    threats.clear_threats(forecast)
    for entity_id in range(1, level.num_entities + 1):
        entity = get_entity(tables, level, entity_id)
        phase = state.phases[entity_id]
        group = int(_GROUP_OF[entity.kind, phase & 3])
        if group < 0:
            continue
        x, y = entity_position(state, entity)
        if group == _MINES:
            threats.add_mine_to_landings(forecast, x, y)
        elif group >= _GAUSS_TURRETS:
            x, y = _aimed_point(state, tables, level, forecast, entity, phase)
        dx, dy = x - ninja.x, y - ninja.y
        closeness = _SIGHT * _SIGHT - dx * dx - dy * dy
        if closeness <= 0:
            continue
        _insert(nearest, group, entity_id, closeness, dx, dy)
        if not is_deadly(entity.kind, phase) or (entity.kind == kinds.SHOVE_THWUMP and phase == IDLE):
            continue
        if group == _MINES:
            threats.add_mine(forecast, x, y)
        else:
            threats.add_enemy(state, tables, level, forecast, entity)
        if closeness > _SIGHT * _SIGHT - _HAZARD_SIGHT * _HAZARD_SIGHT:
            splat(out.hazard_map, _MAP_COLUMNS, _MAP_ROWS, dx, dy)
            _add_to_sectors(out.hazards, dx, dy, NINJA_RADIUS + RADII[entity.kind])

    for row in range(NUM_ROWS):
        if nearest.rows[row].closeness > 0:
            _write_row(state, tables, level, nearest.rows[row], out.entities, ROW_SIZE * row)


@kit.rule
def _aimed_point(
    state: NppState, tables: LevelTables, level: LevelMap, forecast: Forecast, enemy: Entity, phase: int
) -> tuple[float, float]:
    """Add an enemy's beam to the forecast. Return its point nearest to the ninja, or a gauss turret's aim point."""
    length = 0.0
    if threats.frames_to_fire(state, enemy, phase) < math.inf:
        length = threats.add_beam(state, tables, level, forecast, enemy, phase)
    if enemy.kind == kinds.GAUSS_TURRET:
        return state.attacks[enemy.attack].x, state.attacks[enemy.attack].y
    body = state.bodies[enemy.body]
    ux, uy = threats.beam_direction(state, enemy, phase)
    along = min(max((state.ninja.x - body.x) * ux + (state.ninja.y - body.y) * uy, 0.0), length)
    return body.x + along * ux, body.y + along * uy


@kit.rule
def _insert(nearest: NearestEntities, group: int, entity_id: int, closeness: float, dx: float, dy: float) -> None:
    """Put an entity into its group's rows, if it is among the nearest."""
    row = int(_FIRST_ROW[group + 1]) - 1
    if closeness <= nearest.rows[row].closeness:
        return
    while row > _FIRST_ROW[group] and closeness > nearest.rows[row - 1].closeness:
        nearest.rows[row] = nearest.rows[row - 1]
        row -= 1
    entry = nearest.rows[row]
    entry.closeness = closeness
    entry.dx, entry.dy = dx, dy
    entry.entity_id = entity_id


@kit.rule
def _add_to_sectors(hazards: kit.Array[float], dx: float, dy: float, kill_distance: float) -> None:
    """Raise the nearness of each direction in which the ninja would run into a hazard at (dx, dy)."""
    distance = math.sqrt(dx * dx + dy * dy)
    nearness = max(50 / (max(distance - kill_distance, 0.0) + 20) - 0.4, 0.0)
    width = max(kill_distance, 0.2 * distance)  # so that no hazard falls between two directions
    for sector in range(NUM_SECTORS):
        along = dx * _SECTOR_X[sector] + dy * _SECTOR_Y[sector]
        across = dx * _SECTOR_Y[sector] - dy * _SECTOR_X[sector]
        hazards[sector] = max(hazards[sector], nearness * (along > 0) * (abs(across) <= width))


@kit.rule
def _write_row(
    state: NppState, tables: LevelTables, level: LevelMap, near: NearEntity, out: kit.Array[float], start: int
) -> None:
    entity = get_entity(tables, level, near.entity_id)
    distance = math.sqrt(near.dx * near.dx + near.dy * near.dy) + 1e-6
    nearness = 80 / (distance + 30) - 0.3
    vx, vy = motion_of(state, level, entity, near.entity_id)
    out[start] = nearness
    out[start + 1] = near.dx * (nearness / distance)
    out[start + 2] = near.dy * (nearness / distance)
    out[start + 3] = min(max(vx, -_MAX_SPEED), _MAX_SPEED)
    out[start + 4] = min(max(vy, -_MAX_SPEED), _MAX_SPEED)
    out[start + 5] = detail_of(state, entity, state.phases[near.entity_id])


@kit.rule
def motion_of(state: NppState, level: LevelMap, entity: Entity, entity_id: int) -> tuple[float, float]:
    """Return an entity's velocity if it moves, and otherwise its facing or aim, if it has one.

    For a laser turret, return the velocity of its beam where that passes the ninja.
    """
    kind = entity.kind
    phase = state.phases[entity_id]
    if kind == kinds.LASER_TURRET and phase != CRAWLING:
        attack = state.attacks[entity.attack]
        speed = math.hypot(state.ninja.x - entity.x, state.ninja.y - entity.y) * attack.spin * SPIN_RATE
        return -attack.dy * speed, attack.dx * speed
    if kind == kinds.GAUSS_TURRET or kind == kinds.LASER_DRONE or kind == kinds.CHAINGUN_DRONE:
        return threats.beam_direction(state, entity, phase)
    if kind == kinds.ONE_WAY or kind == kinds.LAUNCH_PAD or (kind == kinds.THWUMP and phase == IDLE):
        return UNIT_X[entity.orientation], UNIT_Y[entity.orientation]
    if entity.body < 0:
        return 0.0, 0.0
    if is_deadly(kind, phase):
        return threats.enemy_velocity(state, level, entity)
    return state.bodies[entity.body].vx, state.bodies[entity.body].vy


@kit.rule
def detail_of(state: NppState, entity: Entity, phase: int) -> float:
    """Return how soon an entity will strike, or else what tells it from the other kinds of its group."""
    kind = entity.kind
    if kind == kinds.MINE or kind == kinds.TOGGLE_MINE:
        return 1.0 if phase == PRIMED else 0.0
    if kind == kinds.GAUSS_TURRET:
        timer = state.attacks[entity.attack].timer
        return 1 + timer / 15 if phase == FIRING else (timer / GAUSS_FULL_CHARGE if phase == AIMING else -0.5)
    if kind == kinds.ROCKET_LAUNCHER:
        return 0.5 + state.attacks[entity.attack].timer / ROCKET_ARMING_FRAMES if phase == AIMING else 0.0
    if kind == kinds.LASER_DRONE or kind == kinds.CHAINGUN_DRONE:
        return 0.5 + min(threats.frames_to_fire(state, entity, phase), 60.0) / 50
    if kind in (kinds.SEEKER_DRONE, kinds.DEATH_BALL, kinds.SHOVE_THWUMP, kinds.BOOST_PAD):
        return 1.0
    if kind in (kinds.EVIL_NINJA, kinds.MINI):
        return -1.0
    return 0.0
