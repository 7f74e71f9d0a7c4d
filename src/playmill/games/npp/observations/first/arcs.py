"""The field `arcs`: for each move, a rough prediction of the ninja's path while that move is held.

A path is integrated over the occupancy map in steps of five frames, until it comes next to a tile. For speed it uses
fixed-point numbers: positions are in 1/4096 of a square, and velocities in those units per step.
"""

import math

from playmill import kit
from playmill.games.npp.grid import SQUARE_SIZE
from playmill.games.npp.moves import FIRST_JUMP_MOVE, NUM_MOVES, steer_of
from playmill.games.npp.navigation.distance_field import cost_from
from playmill.games.npp.navigation.occupancy import MINE_BITS, MINE_RANGE, NEXT_TO_SOLID, SOLID, occupancy_at
from playmill.games.npp.observations.common import FAST_FALL_SPEED
from playmill.games.npp.observations.first.entities import THREAT_SIZE
from playmill.games.npp.physics import control
from playmill.games.npp.physics.frame import DRAG, FALL_GRAVITY, JUMP_GRAVITY
from playmill.games.npp.state import JUMPING, NINJA_RADIUS, Ninja
from playmill.games.npp.tables import RouteLeg

ROW_SIZE = 4  # for each move: duration, landing speed, danger, and progress along the route

_MAX_STEPS = 16
_FRAMES_PER_STEP = 5
_FRACTION_BITS = 12
_POSITION_SCALE = 2**_FRACTION_BITS / SQUARE_SIZE  # fixed-point units in a px
_VELOCITY_SCALE = _POSITION_SCALE * _FRAMES_PER_STEP  # fixed-point units in a px/frame

# The physics' constants, for one step and in fixed point.
_DRAG = int(DRAG**_FRAMES_PER_STEP * 2**_FRACTION_BITS)
_SKID_DRAG = int(DRAG**_FRAMES_PER_STEP * 0.76 * 2**_FRACTION_BITS)  # with five frames of ground friction
_ACCELERATION = int(control.AIR_ACCELERATION * _FRAMES_PER_STEP * _VELOCITY_SCALE)
_JUMP_GRAVITY = int(JUMP_GRAVITY * _FRAMES_PER_STEP * _VELOCITY_SCALE)
_FALL_GRAVITY = int(FALL_GRAVITY * _FRAMES_PER_STEP * _VELOCITY_SCALE)
_MAX_SPEED = int((control.MAX_RUN_SPEED - 0.1) * _VELOCITY_SCALE)
_STOPPED_SPEED = int(_POSITION_SCALE / 2)
_FLOOR_PROBE = int((NINJA_RADIUS + 4) * _POSITION_SCALE)  # below the ninja's centre

_THREAT_RANGE = MINE_RANGE + 2  # px; enemies are larger than mines
_MAX_THREAT_FRAMES = 20  # enemies soon turn, so their motion is extrapolated only this far


@kit.rule
def observe_arcs(
    occupancy: kit.Array[int],
    leg: RouteLeg,
    ninja: Ninja,
    cost: float,
    threats: kit.Array[float],
    num_threats: int,
    out: kit.Array[float],
) -> None:
    """Fill a row of `out` for each move. `cost` is the current cost to the subgoal of `leg`."""
    can_jump = not ninja.holds_jump and (not ninja.airborne or ninja.wall_timer < control.GRACE_FRAMES)
    for move in range(NUM_MOVES):
        start = ROW_SIZE * move
        holds_jump = move >= FIRST_JUMP_MOVE
        if holds_jump and not (ninja.mode == JUMPING or can_jump):  # the button would do nothing
            for index in range(start, start + ROW_SIZE):
                out[index] = out[index - ROW_SIZE * FIRST_JUMP_MOVE]
            continue

        steer = steer_of(move)
        vx, vy = ninja.vx, ninja.vy
        jump_frames = 0
        if holds_jump and can_jump:
            vx, vy = _takeoff_velocity(ninja, steer)
            jump_frames = control.MAX_JUMP_FRAMES
        elif holds_jump:
            jump_frames = control.MAX_JUMP_FRAMES - ninja.jump_age
        x, y, end_vy, steps, danger = _predict(occupancy, ninja, vx, vy, steer, jump_frames, threats, num_threats)

        progress = cost - cost_from(leg, x, y)[0]
        out[start] = steps * (1 / _MAX_STEPS)
        out[start + 1] = min(max(end_vy - FAST_FALL_SPEED, 0.0), 2.0)
        out[start + 2] = min(max(danger - 16, 0), 15) * 0.1  # rises from 24 px away from a mine
        out[start + 3] = 2 * progress / (abs(progress) + 40)


@kit.rule
def _takeoff_velocity(ninja: Ninja, steer: int) -> tuple[float, float]:
    """Return the ninja's velocity after a jump off a wall, or off a floor that is taken to be flat."""
    vy = min(ninja.vy, 0.0)
    if not ninja.airborne:
        return ninja.vx, vy - control.FLOOR_JUMP_SPEED
    if control.is_slide_jump(ninja, steer):
        return ninja.wall * control.SLIDE_JUMP_SIDE_SPEED, vy - control.SLIDE_JUMP_SPEED
    return ninja.wall, vy - control.WALL_JUMP_SPEED


@kit.rule
def _threat_nearness(threats: kit.Array[float], num_threats: int, x: int, y: int, step: int) -> int:
    """Return the nearness, on the scale of mines, of a fixed-point position to the nearest threat after this step."""
    if num_threats == 0:
        return 0
    frames = min(_FRAMES_PER_STEP * (step + 1), _MAX_THREAT_FRAMES)
    min_squared_distance = float(_THREAT_RANGE**2)
    for start in range(0, THREAT_SIZE * num_threats, THREAT_SIZE):
        dx = threats[start] + frames * threats[start + 2] - x * (1 / _POSITION_SCALE)
        dy = threats[start + 1] + frames * threats[start + 3] - y * (1 / _POSITION_SCALE)
        min_squared_distance = min(min_squared_distance, dx * dx + dy * dy)
    return int(_THREAT_RANGE - math.sqrt(min_squared_distance))


@kit.rule
def _predict(
    occupancy: kit.Array[int],
    ninja: Ninja,
    start_vx: float,
    start_vy: float,
    steer: int,
    jump_frames: int,
    threats: kit.Array[float],
    num_threats: int,
) -> tuple[float, float, float, int, int]:
    """Integrate a path along the floor, if it starts there, and then through the air.

    Return the x, y and vy at its end in px, its number of steps, and its greatest nearness to a mine or threat.
    """
    x, y = int(ninja.x * _POSITION_SCALE), int(ninja.y * _POSITION_SCALE)
    vx, vy = int(start_vx * _VELOCITY_SCALE), int(start_vy * _VELOCITY_SCALE)
    acceleration = steer * _ACCELERATION  # multiplied by a comparison below, to avoid an unpredictable branch
    steps = 0
    danger = 0
    if not ninja.airborne and jump_frames == 0:
        drag = _DRAG if steer else _SKID_DRAG
        while steps < _MAX_STEPS and _occupancy(occupancy, x, y + _FLOOR_PROBE) >= SOLID:
            vx = ((vx * drag) >> _FRACTION_BITS) + acceleration * (abs(vx) < _MAX_SPEED)
            vy = 0
            square = _occupancy(occupancy, x + vx, y)
            danger = max(danger, square & MINE_BITS, _threat_nearness(threats, num_threats, x + vx, y, steps))
            if square >= NEXT_TO_SOLID:
                return x * (1 / _POSITION_SCALE), ninja.y, 0.0, steps, danger
            x += vx
            steps = steps + 1 if steer or abs(vx) > _STOPPED_SPEED else _MAX_STEPS
    while steps < _MAX_STEPS:
        gravity = _JUMP_GRAVITY if steps * _FRAMES_PER_STEP < jump_frames else _FALL_GRAVITY
        vx = ((vx * _DRAG) >> _FRACTION_BITS) + acceleration * (abs(vx) < _MAX_SPEED)
        vy = ((vy * _DRAG) >> _FRACTION_BITS) + gravity
        square = _occupancy(occupancy, x + vx, y + vy)
        danger = max(danger, square & MINE_BITS, _threat_nearness(threats, num_threats, x + vx, y + vy, steps))
        if square >= NEXT_TO_SOLID:
            break
        x += vx
        y += vy
        steps += 1
    return x * (1 / _POSITION_SCALE), y * (1 / _POSITION_SCALE), vy * (1 / _VELOCITY_SCALE), steps, danger


@kit.rule
def _occupancy(occupancy: kit.Array[int], x: int, y: int) -> int:
    """Return the occupancy map's byte at a fixed-point position."""
    return occupancy_at(occupancy, x >> _FRACTION_BITS, y >> _FRACTION_BITS)
