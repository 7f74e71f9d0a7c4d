"""How drones patrol, and how a seeker chases. A heading counts quarter turns clockwise from the right."""

import math

import numpy as np

from playmill import kit
from playmill.games.npp import kinds
from playmill.games.npp.grid import CELL_SIZE, HALF_CELL, UNIT_X, UNIT_Y
from playmill.games.npp.physics.barriers import is_clear_lane
from playmill.games.npp.physics.cell_lists import update_cell
from playmill.games.npp.physics.interactions import RADII
from playmill.games.npp.state import ActorBody, NppState
from playmill.games.npp.tables import Entity, LevelMap, LevelTables

NO_HEADING = -1

_SPEED_OF_KIND = {
    kinds.ZAP_DRONE: 8 / 7,
    kinds.MICRO_DRONE: 1.3,
    kinds.SEEKER_DRONE: 8 / 7,
    kinds.CHAINGUN_DRONE: 4 / 7,
    kinds.LASER_DRONE: 2 / 7,
}
SPEEDS = np.array([_SPEED_OF_KIND.get(kind, 0.0) for kind in range(len(kinds.NAMES))])
"""The speed at which each kind of drone patrols, in px/frame."""
_CHASE_SPEED = 16 / 7
_SEEKER_SIGHT_HALF_WIDTH = 12  # px

_TURNS = np.array([[1, 0, 3, 2], [3, 0, 1, 2], [0, 1, 3, 2], [0, 3, 1, 2]])
"""For each mode, the quarter turns clockwise that a drone tries, in order."""


@kit.rule
def stride_of(drone: Entity) -> int:
    """Return how far a drone moves between two choices of a heading, in px."""
    return HALF_CELL if drone.kind == kinds.MICRO_DRONE else CELL_SIZE


@kit.rule
def move_drone(
    state: NppState, tables: LevelTables, level: LevelMap, drone: Entity, body: ActorBody, entity_id: int
) -> None:
    """Move a drone toward its goal. On arrival, set a new goal one stride along the heading that it then chooses."""
    to_goal_x, to_goal_y = body.goal_x - body.x, body.goal_y - body.y
    squared_distance = to_goal_x * to_goal_x + to_goal_y * to_goal_y
    x, y = body.x + body.vx, body.y + body.vy
    is_away = squared_distance > 1e-11 or math.sqrt(squared_distance) >= 1e-6  # the first test saves the square root
    if is_away and to_goal_x * (body.goal_x - x) + to_goal_y * (body.goal_y - y) >= 0:
        body.x, body.y = x, y
        update_cell(state, body, entity_id)
    else:
        _arrive(state, tables, level, drone, body, math.sqrt(squared_distance))


@kit.rule
def _arrive(
    state: NppState, tables: LevelTables, level: LevelMap, drone: Entity, body: ActorBody, distance: float
) -> None:
    """Put a drone onto its goal, which was `distance` away, and spend the rest of its move on the next stride."""
    body.x, body.y = body.goal_x, body.goal_y
    body.vx = body.vy = 0.0
    if drone.kind == kinds.SEEKER_DRONE:
        _update_chase(state, tables, level, drone, body)
    heading = body.chase - 1 if body.chase else next_heading(state, tables, level, drone, body.x, body.y, body.heading)
    if heading == NO_HEADING:
        return
    speed = _CHASE_SPEED if body.chase else SPEEDS[drone.kind]
    dx, dy = UNIT_X[2 * heading], UNIT_Y[2 * heading]
    body.heading = heading
    body.vx, body.vy = speed * dx, speed * dy
    body.goal_x, body.goal_y = int(body.x + stride_of(drone) * dx), int(body.y + stride_of(drone) * dy)
    rest_of_move = max(speed - distance, 0.0)
    body.x += rest_of_move * dx
    body.y += rest_of_move * dy


@kit.rule
def next_heading(
    state: NppState, tables: LevelTables, level: LevelMap, drone: Entity, x: float, y: float, heading: int
) -> int:
    """Return the first open heading that the mode of a drone at (x, y) prefers, or `NO_HEADING`."""
    for choice in range(4):
        turned = (heading + int(_TURNS[drone.mode, choice])) % 4
        if _is_open(state, tables, level, drone, x, y, turned):
            return turned
    return NO_HEADING


@kit.rule
def _is_open(
    state: NppState, tables: LevelTables, level: LevelMap, drone: Entity, x: float, y: float, heading: int
) -> bool:
    """Return whether a drone at (x, y) has room for a stride."""
    along_x = heading % 2 == 0
    sign = 1 if heading < 2 else -1
    along, across = (x, y) if along_x else (y, x)
    radius = RADII[drone.kind]
    end = along + sign * stride_of(drone) + sign * radius
    return is_clear_lane(state, tables, level, along_x, along + sign * radius, end, across, radius)


@kit.rule
def look_for_ninja(state: NppState, tables: LevelTables, level: LevelMap, seeker: Entity, body: ActorBody) -> None:
    """Start a seeker's chase if it spots the ninja from its goal. It speeds up at once, but turns only on arrival."""
    heading = _spot(state, tables, level, seeker, body, float(body.goal_x), float(body.goal_y), int(body.heading))
    if heading != NO_HEADING:
        body.chase = heading + 1
        body.vx = _CHASE_SPEED * UNIT_X[2 * body.heading]
        body.vy = _CHASE_SPEED * UNIT_Y[2 * body.heading]


@kit.rule
def _update_chase(state: NppState, tables: LevelTables, level: LevelMap, seeker: Entity, body: ActorBody) -> None:
    """Let a seeker that has arrived chase on while its way is open, and otherwise look for the ninja again."""
    heading = int(body.heading)
    if body.chase:
        heading = body.chase - 1
        if _is_open(state, tables, level, seeker, body.x, body.y, heading):
            return
        body.heading = (heading - _TURNS[seeker.mode, 0]) % 4
    body.chase = _spot(state, tables, level, seeker, body, body.x, body.y, heading) + 1


@kit.rule
def _spot(
    state: NppState,
    tables: LevelTables,
    level: LevelMap,
    seeker: Entity,
    body: ActorBody,
    x: float,
    y: float,
    heading: int,
) -> int:
    """Return the heading to the left, ahead or to the right along which the ninja is seen from (x, y), if any."""
    ninja = state.ninja
    for turn in range(-1, 2):
        turned = (heading + turn) % 4
        along_x = turned % 2 == 0
        along, across = (x, y) if along_x else (y, x)
        ninja_along, ninja_across = (ninja.x, ninja.y) if along_x else (ninja.y, ninja.x)
        is_ahead = ninja_along > along if turned < 2 else ninja_along < along
        if not is_ahead or abs(ninja_across - across) > _SEEKER_SIGHT_HALF_WIDTH:
            continue
        is_visible = is_clear_lane(state, tables, level, along_x, along, ninja_along, across, 0.0)
        if is_visible and _is_open(state, tables, level, seeker, body.x, body.y, turned):
            return turned
    return NO_HEADING
