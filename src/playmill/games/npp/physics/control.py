"""What the buttons do to the ninja."""

import math

from playmill import kit
from playmill.games.npp.world import FALLING, JUMPING, OFF, RUNNING, SKIDDING, STANDING, WALL_SLIDING, Ninja

GROUND_ACCELERATION, AIR_ACCELERATION, TOP_SPEED = 0.06666666666666665, 0.04444444444444444, 3.333333333333333
LONGEST_JUMP, GRACE = 45, 4  # frames

_GROUND_FRICTION, _STILL_FRICTION, _WALL_FRICTION = 0.9459290248857720, 0.8617738760127536, 0.9113380468927672
_PAD_GRACE = 3


@kit.rule
def control(ninja: Ninja, steer: int, jump: bool) -> None:
    is_press = jump and not ninja.holds_jump
    ninja.holds_jump = jump
    ninja.jump_timer, ninja.floor_timer = min(ninja.jump_timer + 1, OFF), min(ninja.floor_timer + 1, OFF)
    ninja.wall_timer, ninja.pad_timer = min(ninja.wall_timer + 1, OFF), min(ninja.pad_timer + 1, OFF)
    wants_jump = is_press or ninja.jump_timer <= GRACE
    had_floor, had_wall = ninja.floor_timer <= GRACE, ninja.wall_timer <= GRACE
    if is_press and ninja.airborne:
        ninja.jump_timer = 0
    if not ninja.airborne:
        ninja.floor_timer = 0
    if ninja.walled:
        ninja.wall_timer = 0

    faster = ninja.vx + (AIR_ACCELERATION if ninja.airborne else GROUND_ACCELERATION) * steer
    if abs(faster) < TOP_SPEED:
        ninja.vx = faster
    if not ninja.airborne:
        if ninja.mode >= JUMPING:
            ninja.mode = RUNNING if ninja.vx * steer > 0 else SKIDDING
        if wants_jump:
            _floor_jump(ninja, steer)
        else:
            _on_foot(ninja, steer, abs(faster) < TOP_SPEED)
        return

    ninja.jump_age += ninja.mode == JUMPING
    if ninja.mode < JUMPING or (ninja.mode == JUMPING and (not jump or ninja.jump_age > LONGEST_JUMP)):
        ninja.mode = FALLING
    elif wants_jump and (ninja.walled or had_wall):
        _wall_jump(ninja, steer)
    elif wants_jump and had_floor:
        _floor_jump(ninja, steer)
    elif is_press and ninja.pad_timer <= _PAD_GRACE:
        _pad_jump(ninja)
    elif ninja.mode == WALL_SLIDING:
        if ninja.walled and steer * ninja.wall <= 0:
            ninja.vy *= _WALL_FRICTION
        else:
            ninja.mode = FALLING
    elif ninja.walled and ninja.vy > 0 and steer * ninja.wall < 0:
        ninja.mode = WALL_SLIDING


@kit.rule
def _on_foot(ninja: Ninja, steer: int, below_limit: bool) -> None:
    fx, fy = ninja.floor_x, ninja.floor_y
    along = abs(ninja.vy * fx - ninja.vx * fy)
    is_driving = steer * along * ninja.vx > 0
    if ninja.mode == STANDING:
        if steer != 0:
            ninja.mode = RUNNING
        elif along < 0.1:
            ninja.vx *= _STILL_FRICTION
        else:
            ninja.mode = SKIDDING
    elif ninja.mode == RUNNING:
        if not is_driving:
            ninja.mode = SKIDDING
        elif steer * fx < 0 and below_limit:
            boost = GROUND_ACCELERATION / 2 * steer
            ninja.vx += boost * fy * fy
            ninja.vy += boost * fy * -fx
    elif is_driving:
        ninja.mode = RUNNING
    elif along < 0.1 and fx == 0:
        ninja.mode = STANDING
    elif ninja.vy < 0 and fx != 0:
        speed = math.sqrt(ninja.vx * ninja.vx + ninja.vy * ninja.vy)
        slower = speed - abs(ninja.vx * (1 - _GROUND_FRICTION) * fy) * (fy * fy)
        if speed > 0:
            ninja.vx, ninja.vy = ninja.vx / speed * slower, ninja.vy / speed * slower
    else:
        ninja.vx *= _GROUND_FRICTION


@kit.rule
def _leap(ninja: Ninja, jx: float, jy: float) -> None:
    ninja.vx, ninja.vy = ninja.vx + jx, min(ninja.vy, 0.0) + jy
    ninja.x, ninja.y = ninja.x + jx, ninja.y + jy
    ninja.mode, ninja.jump_age, ninja.jump_timer, ninja.pad_timer = JUMPING, 0, OFF, OFF


@kit.rule
def _floor_jump(ninja: Ninja, steer: int) -> None:
    is_uphill, jx, jy = ninja.vx * ninja.floor_x < 0, 2 / 3 * ninja.floor_x, 2 * ninja.floor_y
    if ninja.floor_x == 0:
        jx, jy = 0.0, -2.0
    elif ninja.vx * steer > 0 if is_uphill else ninja.vx * steer < 0:
        jx, jy = 0.0, -1.4
    elif is_uphill:
        ninja.vx = 0.0
    ninja.floor_timer = OFF
    _leap(ninja, jx, jy)


@kit.rule
def _wall_jump(ninja: Ninja, steer: int) -> None:
    clings = ninja.mode == WALL_SLIDING and steer * ninja.wall < 0
    if ninja.vx * ninja.wall < 0:
        ninja.vx = 0.0
    ninja.wall_timer = OFF
    _leap(ninja, 2 / 3 * ninja.wall if clings else ninja.wall, -1.0 if clings else -1.4)


@kit.rule
def _pad_jump(ninja: Ninja) -> None:
    strength = 2 * abs(ninja.pad_x) + 2
    strength = 1.7 if strength == 2 else strength
    ninja.vx += ninja.pad_x * strength * 2 / 3
    ninja.vy += ninja.pad_y * strength * 2 / 3
    ninja.jump_timer, ninja.floor_timer, ninja.wall_timer, ninja.pad_timer = OFF, OFF, OFF, OFF
