"""The fields `hazards` and `entities`, which show the nearest entity in each direction and of each group.

Rules cannot allocate, so the search for the nearest uses the output arrays as scratch space. An entry first holds the
highest *key* so far, which packs an entity's closeness above its id. Keys are below 2²⁴, so float32 is exact.
"""

import math

import numpy as np
from numpy.typing import NDArray

from playmill import kit
from playmill.games.npp import kinds
from playmill.games.npp.grid import UNIT_X, UNIT_Y
from playmill.games.npp.physics.interactions import RADII, entity_position
from playmill.games.npp.state import ARMED, IDLE, NINJA_RADIUS, PRIMED, TRIGGERED, NppState
from playmill.games.npp.tables import Entity, LevelMap, LevelTables, get_entity

MAX_ENTITIES = 4096  # in a level; a key has no room for higher ids
NUM_SECTORS = 16
ROW_SIZE = 5  # of `entities`: nearness, a vector of that length toward the entity, and its velocity or facing
THREAT_SIZE = 4  # of a row from `list_threats`: x, y, vx and vy

_GROUPS = (
    (kinds.MINE, kinds.TOGGLE_MINE),
    (kinds.ZAP_DRONE, kinds.MICRO_DRONE, kinds.DEATH_BALL),
    (kinds.FLOOR_GUARD,),
    (kinds.THWUMP,),
    (),  # mines that are not armed
    (kinds.BOUNCE_BLOCK,),
    (kinds.SHOVE_THWUMP,),
    (kinds.ONE_WAY,),
    (kinds.LAUNCH_PAD, kinds.BOOST_PAD),
    (kinds.TRAP_DOOR,),
)
NUM_GROUPS = len(_GROUPS)
_ARMED_MINES, _LAST_DEADLY_GROUP, _UNARMED_MINES = 0, 3, 4

_SIGHT = 160  # px
_MAX_SPEED = 3.0  # px/frame; observed velocities are clipped to this


def _group_table() -> NDArray[np.int8]:
    """Return each entity's group, or -1 if it is not shown, indexed by [kind, phase]."""
    table = np.full((len(kinds.NAMES), 4), -1, np.int8)
    for group, members in enumerate(_GROUPS):
        table[list(members)] = group
    table[[kinds.MINE, kinds.TOGGLE_MINE], ARMED + 1 :] = _UNARMED_MINES
    table[kinds.TRAP_DOOR, TRIGGERED:] = -1
    return table


def _sector_table() -> NDArray[np.int8]:
    """Return the sector of an offset from the ninja, indexed by [(dx + _SIGHT) // 4, (dy + _SIGHT) // 4]."""
    offsets = np.arange(-_SIGHT, _SIGHT + 1, 4) + 1.5
    turns = np.arctan2(offsets[None, :], offsets[:, None]) / math.tau
    sectors: NDArray[np.int8] = (turns * NUM_SECTORS).round().astype(np.int8) % NUM_SECTORS
    return sectors


_GROUP_OF = _group_table()
_SECTOR_OF = _sector_table()


@kit.rule
def _id_in_key(key: float) -> int:
    return int(key) % MAX_ENTITIES + 1


@kit.rule
def _nearness(state: NppState, entity: Entity) -> tuple[float, float, float]:
    """Return an entity's nearness, from about 2 when touching to 0 far away, and a vector of that length toward it."""
    x, y = entity_position(state, entity)
    dx, dy = x - state.ninja.x, y - state.ninja.y
    distance = math.sqrt(dx * dx + dy * dy) + 1e-6
    gap = max(distance - NINJA_RADIUS - RADII[entity.kind], 0.0)
    nearness = max(60 / (gap + 25) - 0.35, 0.0)
    return nearness, dx * (nearness / distance), dy * (nearness / distance)


@kit.rule
def observe_entities(
    state: NppState,
    tables: LevelTables,
    level: LevelMap,
    hazards: kit.Array[float],
    rows: kit.Array[float],
    threat_keys: kit.Array[float],
) -> int:
    """Fill `hazards` with the nearness of each sector's nearest deadly entity, and `rows` with each group's nearest.

    Also leave in `threat_keys` the key of each sector's nearest threat, which is a deadly entity other than a plain
    mine or a thwump. Return a bit for each sector that has a threat.
    """
    x, y = int(state.ninja.x), int(state.ninja.y)
    hazard_sectors = threat_sectors = groups = 0  # bit sets
    for entity_id in range(1, level.num_entities + 1):
        entity = get_entity(tables, level, entity_id)
        dx, dy = entity.x - x, entity.y - y
        if entity.body >= 0:
            dx, dy = int(state.bodies[entity.body].x) - x, int(state.bodies[entity.body].y) - y
        closeness = _SIGHT * _SIGHT - dx * dx - dy * dy
        if closeness <= 0:
            continue
        group = int(_GROUP_OF[entity.kind, state.phases[entity_id] & 3])
        if group < 0:
            continue
        key = (closeness >> 3) * MAX_ENTITIES + entity_id - 1
        rows[ROW_SIZE * group] = max(int(rows[ROW_SIZE * group]), key)
        groups |= 1 << group
        if group <= _LAST_DEADLY_GROUP:
            sector = int(_SECTOR_OF[(dx + _SIGHT) >> 2, (dy + _SIGHT) >> 2])
            hazards[sector] = max(int(hazards[sector]), key)
            hazard_sectors |= 1 << sector
            if entity.kind != kinds.MINE and entity.kind != kinds.THWUMP:
                threat_keys[sector] = max(int(threat_keys[sector]), key)
                threat_sectors |= 1 << sector

    while hazard_sectors:
        sector = kit.lowest_bit(hazard_sectors)
        hazard_sectors &= hazard_sectors - 1
        hazards[sector] = _nearness(state, get_entity(tables, level, _id_in_key(hazards[sector])))[0]

    while groups:
        group = kit.lowest_bit(groups)
        groups &= groups - 1
        start = ROW_SIZE * group
        entity_id = _id_in_key(rows[start])
        entity = get_entity(tables, level, entity_id)
        rows[start], rows[start + 1], rows[start + 2] = _nearness(state, entity)
        rows[start + 3], rows[start + 4] = _motion(state, entity, state.phases[entity_id], group)
    return threat_sectors


@kit.rule
def _motion(state: NppState, entity: Entity, phase: int, group: int) -> tuple[float, float]:
    """Return an entity's velocity if it moves, and otherwise its facing. For a mine, return whether it is primed."""
    if group == _ARMED_MINES or group == _UNARMED_MINES:
        return 1.0 if phase == PRIMED else 0.0, 0.0
    if entity.body >= 0 and (entity.kind != kinds.THWUMP or phase != IDLE):
        body = state.bodies[entity.body]
        return min(max(body.vx, -_MAX_SPEED), _MAX_SPEED), min(max(body.vy, -_MAX_SPEED), _MAX_SPEED)
    return UNIT_X[entity.orientation], UNIT_Y[entity.orientation]


@kit.rule
def list_threats(
    state: NppState,
    tables: LevelTables,
    level: LevelMap,
    sectors: int,
    threat_keys: kit.Array[float],
    threats: kit.Array[float],
) -> int:
    """Write the threats that `observe_entities` found as rows of `threats`, and return how many fit.

    This sets `threat_keys` back to zero.
    """
    count = 0
    while sectors:
        sector = kit.lowest_bit(sectors)
        sectors &= sectors - 1
        entity = get_entity(tables, level, _id_in_key(threat_keys[sector]))
        threat_keys[sector] = 0
        if count < len(threats) // THREAT_SIZE:
            start = THREAT_SIZE * count
            threats[start], threats[start + 1] = entity_position(state, entity)
            if entity.body >= 0:
                threats[start + 2], threats[start + 3] = state.bodies[entity.body].vx, state.bodies[entity.body].vy
            count += 1
    return count
