"""The field `dangers`: how near each predicted arc comes to mines, and to where enemies and beams will then be.

An enemy is taken to move in a straight line, with at most one turn. No enemy is taken to react to the arc.
"""

import math

import numpy as np

from playmill import kit
from playmill.games.npp import kinds
from playmill.games.npp.grid import UNIT_X, UNIT_Y
from playmill.games.npp.moves import NUM_MOVES
from playmill.games.npp.observations.arcs import FRAMES_PER_STEP, NUM_POINTS, NUM_STEPS, Forecast
from playmill.games.npp.physics import drones, guns
from playmill.games.npp.physics.evil_ninjas import future_position
from playmill.games.npp.physics.interactions import RADII
from playmill.games.npp.physics.lasers import SPIN_RATE
from playmill.games.npp.physics.rays import cast_ray, sees_ninja
from playmill.games.npp.state import AIMING, CRAWLING, FIRING, NINJA_RADIUS, ActorBody, NppState
from playmill.games.npp.tables import Entity, LevelMap, LevelTables

_WINDOW_ENDS = (2, 4, 7, NUM_STEPS)  # steps; a row has the nearest approach within each window
ROW_SIZE = 2 * len(_WINDOW_ENDS) + 2

_HORIZON = NUM_STEPS * FRAMES_PER_STEP  # frames
_FRAMES = (np.arange(NUM_POINTS) // NUM_MOVES + 1.0) * FRAMES_PER_STEP  # until each point is reached
_FAR = 2.5  # a threat is not shown beyond this many times the distance at which it kills
_MINE_SCALE = 1 / (NINJA_RADIUS + float(RADII[kinds.MINE])) ** 2

_DRONE_TURN_SIGHT = 110  # px; the turns of a drone that is farther away are not looked for
_DRONE_TURN_FRAMES = 36  # nor are later ones
_EVIL_NINJA_TURN_FRAMES = 20
_THWUMP_EDGE_OFFSET = 9  # px from its centre to a disc that stands for its deadly edge
_THWUMP_EDGE_RADIUS = 5.0
_BEAM_RADIUS = 2.0  # px, as a margin for the coarse steps
_SHOT_MARGIN = 3  # frames before and after a gauss turret's shot, likewise
_BEAM_SWEEP = 60  # px beyond the ninja that a turning beam is taken to reach, if its turret sees the ninja


@kit.rule
def clear_threats(forecast: Forecast) -> None:
    for point in range(NUM_POINTS):
        forecast.to_mines[point] = forecast.to_enemies[point] = _FAR * _FAR
    for move in range(NUM_MOVES):
        forecast.landing_to_mines[move] = _FAR * _FAR


@kit.rule
def add_mine_to_landings(forecast: Forecast, x: float, y: float) -> None:
    for move in range(NUM_MOVES):
        dx, dy = forecast.landing_x[move] - x, forecast.landing_y[move] - y
        forecast.landing_to_mines[move] = min(forecast.landing_to_mines[move], (dx * dx + dy * dy) * _MINE_SCALE)


@kit.rule
def add_mine(forecast: Forecast, x: float, y: float) -> None:
    for point in range(NUM_POINTS):
        dx, dy = forecast.x[point] - x, forecast.y[point] - y
        forecast.to_mines[point] = min(forecast.to_mines[point], (dx * dx + dy * dy) * _MINE_SCALE)


@kit.rule
def _add_disc(
    forecast: Forecast,
    x: float,
    y: float,
    radius: float,
    velocity: tuple[float, float],
    turn: tuple[float, float, float],
) -> None:
    """Add a deadly disc that moves. `turn` holds the frames after which its velocity changes, and the new one."""
    scale = 1 / (NINJA_RADIUS + radius) ** 2
    vx, vy = velocity
    turn_frames, later_vx, later_vy = turn
    for point in range(NUM_POINTS):
        before = min(_FRAMES[point], turn_frames)
        after = _FRAMES[point] - before
        dx = forecast.x[point] - (x + vx * before + later_vx * after)
        dy = forecast.y[point] - (y + vy * before + later_vy * after)
        forecast.to_enemies[point] = min(forecast.to_enemies[point], (dx * dx + dy * dy) * scale)


@kit.rule
def add_enemy(state: NppState, tables: LevelTables, level: LevelMap, forecast: Forecast, enemy: Entity) -> None:
    """Add an enemy that kills on touch."""
    body = state.bodies[enemy.body]
    x, y = body.x, body.y
    radius = RADII[enemy.kind]
    velocity = enemy_velocity(state, level, enemy)
    turn = (float(_HORIZON), 0.0, 0.0)
    if enemy.kind in kinds.DRONES:
        if max(abs(x - state.ninja.x), abs(y - state.ninja.y)) < _DRONE_TURN_SIGHT:
            turn = _next_turn(state, tables, level, enemy, body)
    elif enemy.kind == kinds.EVIL_NINJA:
        turn_x, turn_y = future_position(state, level, state.attacks[enemy.attack], _EVIL_NINJA_TURN_FRAMES)
        end_x, end_y = future_position(state, level, state.attacks[enemy.attack], _HORIZON)
        frames = _HORIZON - _EVIL_NINJA_TURN_FRAMES
        turn = (float(_EVIL_NINJA_TURN_FRAMES), (end_x - turn_x) / frames, (end_y - turn_y) / frames)
    elif enemy.kind == kinds.THWUMP:
        x += _THWUMP_EDGE_OFFSET * UNIT_X[enemy.orientation]
        y += _THWUMP_EDGE_OFFSET * UNIT_Y[enemy.orientation]
        radius = _THWUMP_EDGE_RADIUS
    _add_disc(forecast, x, y, radius, velocity, turn)


@kit.rule
def enemy_velocity(state: NppState, level: LevelMap, enemy: Entity) -> tuple[float, float]:
    """Return the velocity with which an enemy that kills on touch will move in the near future."""
    body = state.bodies[enemy.body]
    if enemy.kind == kinds.EVIL_NINJA:
        x, y = future_position(state, level, state.attacks[enemy.attack], _EVIL_NINJA_TURN_FRAMES)
        return (x - body.x) / _EVIL_NINJA_TURN_FRAMES, (y - body.y) / _EVIL_NINJA_TURN_FRAMES
    if enemy.kind == kinds.ROCKET_LAUNCHER:
        attack = state.attacks[enemy.attack]
        speed = (attack.speed + 2 * guns.ROCKET_MAX_SPEED) / 3  # it is still speeding up
        return attack.dx * speed, attack.dy * speed
    return body.vx, body.vy


@kit.rule
def _next_turn(
    state: NppState, tables: LevelTables, level: LevelMap, drone: Entity, body: ActorBody
) -> tuple[float, float, float]:
    """Return the frames until a drone's next turn, and its velocity after that."""
    speed = abs(body.vx) + abs(body.vy)
    x, y = float(body.goal_x), float(body.goal_y)
    frames = (abs(x - body.x) + abs(y - body.y)) / speed if speed else 0.0
    speed = speed or drones.SPEEDS[drone.kind]
    stride = drones.stride_of(drone)
    while frames < _DRONE_TURN_FRAMES:
        heading = body.chase - 1 if body.chase else drones.next_heading(state, tables, level, drone, x, y, body.heading)
        if heading == drones.NO_HEADING:
            return frames, 0.0, 0.0
        if heading != body.heading or frames == 0:
            return frames, speed * UNIT_X[2 * heading], speed * UNIT_Y[2 * heading]
        x += stride * UNIT_X[2 * heading]
        y += stride * UNIT_Y[2 * heading]
        frames += stride / speed
    return float(_HORIZON), 0.0, 0.0


@kit.rule
def beam_direction(state: NppState, enemy: Entity, phase: int) -> tuple[float, float]:
    """Return the unit vector along which a laser turret, gauss turret or armed drone shines, fires or aims."""
    attack = state.attacks[enemy.attack]
    body = state.bodies[enemy.body]
    if enemy.kind == kinds.CHAINGUN_DRONE and phase == FIRING:
        return guns.shot_direction(attack)
    if enemy.kind == kinds.LASER_TURRET or enemy.kind == kinds.LASER_DRONE:
        return attack.dx, attack.dy
    x, y = (attack.x, attack.y) if enemy.kind == kinds.GAUSS_TURRET else (state.ninja.x, state.ninja.y)
    length = math.sqrt((x - body.x) ** 2 + (y - body.y) ** 2)
    return ((x - body.x) / length, (y - body.y) / length) if length > 0 else (1.0, 0.0)


@kit.rule
def frames_to_fire(state: NppState, enemy: Entity, phase: int) -> float:
    """Return the frames until an enemy's beam or shots can kill, which is 0 if they can now. It may be infinite."""
    timer = state.attacks[enemy.attack].timer
    if enemy.kind == kinds.LASER_TURRET:
        return 0.0
    if enemy.kind == kinds.GAUSS_TURRET:
        return guns.GAUSS_LOCKED_FRAMES - timer if phase == FIRING else math.inf
    if phase == AIMING:
        return (guns.LASER_AIMING_FRAMES if enemy.kind == kinds.LASER_DRONE else guns.CHAINGUN_AIMING_FRAMES) - timer
    return 0.0 if phase == FIRING else math.inf


@kit.rule
def add_beam(
    state: NppState, tables: LevelTables, level: LevelMap, forecast: Forecast, enemy: Entity, phase: int
) -> float:
    """Add the beam or line of fire of an enemy whose `frames_to_fire` is finite, and return its length."""
    body = state.bodies[enemy.body]
    ux, uy = beam_direction(state, enemy, phase)
    length = cast_ray(state, tables, level, body.x, body.y, ux, uy, math.inf)
    start = frames_to_fire(state, enemy, phase) - _SHOT_MARGIN
    end = start + 2 * _SHOT_MARGIN if enemy.kind == kinds.GAUSS_TURRET else math.inf
    vx = vy = turn_rate = 0.0
    if enemy.kind == kinds.LASER_TURRET:
        if phase == CRAWLING:
            vx, vy = body.vx, body.vy
        else:
            turn_rate = state.attacks[enemy.attack].spin * SPIN_RATE
        if phase != CRAWLING and sees_ninja(state, tables, level, body.x, body.y):
            length = max(length, math.hypot(state.ninja.x - body.x, state.ninja.y - body.y) + _BEAM_SWEEP)

    scale = 1 / (NINJA_RADIUS + _BEAM_RADIUS) ** 2
    x, y = body.x, body.y
    for point in range(NUM_POINTS):
        frames = _FRAMES[point]
        dx, dy = forecast.x[point] - (x + vx * frames), forecast.y[point] - (y + vy * frames)
        along = dx * ux + dy * uy
        across = dy * ux - dx * uy - along * turn_rate * frames  # the angle is small
        beyond = max(along - length, 0.0) + max(-along, 0.0)
        squared = (across * across + beyond * beyond) * scale if start <= frames <= end else math.inf
        forecast.to_enemies[point] = min(forecast.to_enemies[point], squared)
    return length


@kit.rule
def observe_dangers(forecast: Forecast, out: kit.Array[float]) -> None:
    """Write each move's nearness to mines and enemies by window, to mines at its landing, and how soon it dies.

    A nearness of 1 is a touch.
    """
    for move in range(NUM_MOVES):
        start = ROW_SIZE * move
        death = NUM_STEPS
        step = 0
        for window in range(len(_WINDOW_ENDS)):
            to_mines = to_enemies = _FAR * _FAR
            while step < _WINDOW_ENDS[window]:
                to_mines = min(to_mines, forecast.to_mines[step * NUM_MOVES + move])
                to_enemies = min(to_enemies, forecast.to_enemies[step * NUM_MOVES + move])
                death = min(death, step if min(to_mines, to_enemies) < 1 else NUM_STEPS)
                step += 1
            out[start + 2 * window] = (_FAR - math.sqrt(to_mines)) / (_FAR - 1)
            out[start + 2 * window + 1] = (_FAR - math.sqrt(to_enemies)) / (_FAR - 1)
        out[start + ROW_SIZE - 2] = (_FAR - math.sqrt(forecast.landing_to_mines[move])) / (_FAR - 1)
        out[start + ROW_SIZE - 1] = 0.0 if death == NUM_STEPS else 2 - 1.5 * death / NUM_STEPS
