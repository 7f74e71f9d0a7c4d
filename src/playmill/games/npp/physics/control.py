"""What the buttons do to the ninja. `steer` is -1 for left, 0 for neither and 1 for right."""

import math

from playmill import kit
from playmill.games.npp.state import FALLING, JUMPING, RUNNING, SKIDDING, STANDING, TIMER_OFF, WALL_SLIDING, Ninja

GROUND_ACCELERATION = 0.06666666666666665  # px/frame²
AIR_ACCELERATION = 0.04444444444444444
MAX_RUN_SPEED = 3.333333333333333  # px/frame; steering cannot exceed it, but pads and slopes can
MAX_JUMP_FRAMES = 45
GRACE_FRAMES = 4  # how long a press in the air is buffered, and how long a floor or wall can still be jumped off
_PAD_GRACE_FRAMES = 3

# Jump impulses, in px/frame.
FLOOR_JUMP_SPEED = 2.0
WALL_JUMP_SPEED = 1.4  # upward; the ninja also leaves the wall at 1 px/frame
SLIDE_JUMP_SPEED = 1.0  # upward, out of a wall slide
SLIDE_JUMP_SIDE_SPEED = 2 / 3
SLOPE_JUMP_SIDE_SPEED = 2 / 3  # times the x of the floor's normal
UPHILL_JUMP_SPEED = 1.4

# The fraction of the speed that is left after one frame.
GROUND_FRICTION = 0.9459290248857720
_STANDING_FRICTION = 0.8617738760127536
WALL_FRICTION = 0.9113380468927672
_STANDING_SPEED = 0.1  # px/frame; a slower ninja stops skidding


@kit.rule
def apply_input(ninja: Ninja, steer: int, jump: bool) -> None:
    """Update the ninja's timers, velocity and mode for this frame's buttons."""
    is_press = jump and not ninja.holds_jump
    ninja.holds_jump = jump

    # The timers age and are read before this frame's events restart them.
    ninja.jump_timer = min(ninja.jump_timer + 1, TIMER_OFF)
    ninja.floor_timer = min(ninja.floor_timer + 1, TIMER_OFF)
    ninja.wall_timer = min(ninja.wall_timer + 1, TIMER_OFF)
    ninja.pad_timer = min(ninja.pad_timer + 1, TIMER_OFF)
    wants_jump = is_press or ninja.jump_timer <= GRACE_FRAMES
    had_floor = ninja.floor_timer <= GRACE_FRAMES
    had_wall = ninja.wall_timer <= GRACE_FRAMES
    if is_press and ninja.airborne:
        ninja.jump_timer = 0
    if not ninja.airborne:
        ninja.floor_timer = 0
    if ninja.walled:
        ninja.wall_timer = 0

    new_vx = ninja.vx + (AIR_ACCELERATION if ninja.airborne else GROUND_ACCELERATION) * steer
    can_accelerate = abs(new_vx) < MAX_RUN_SPEED
    if can_accelerate:
        ninja.vx = new_vx

    if not ninja.airborne:
        if ninja.mode >= JUMPING:  # it has just landed
            ninja.mode = RUNNING if ninja.vx * steer > 0 else SKIDDING
        if wants_jump:
            _floor_jump(ninja, steer)
        else:
            _move_on_ground(ninja, steer, can_accelerate)
        return

    if ninja.mode == JUMPING:
        ninja.jump_age += 1
    if ninja.mode < JUMPING or (ninja.mode == JUMPING and (not jump or ninja.jump_age > MAX_JUMP_FRAMES)):
        ninja.mode = FALLING  # it has run off a ledge, or its jump is over
    elif wants_jump and (ninja.walled or had_wall):
        _wall_jump(ninja, steer)
    elif wants_jump and had_floor:
        _floor_jump(ninja, steer)
    elif is_press and ninja.pad_timer <= _PAD_GRACE_FRAMES:
        _pad_jump(ninja)
    elif ninja.mode == WALL_SLIDING:
        if ninja.walled and steer * ninja.wall <= 0:
            ninja.vy *= WALL_FRICTION
        else:
            ninja.mode = FALLING
    elif ninja.walled and ninja.vy > 0 and steer * ninja.wall < 0:
        ninja.mode = WALL_SLIDING


@kit.rule
def _move_on_ground(ninja: Ninja, steer: int, can_accelerate: bool) -> None:
    """Switch between standing, running and skidding, and apply friction or the boost for running uphill."""
    nx, ny = ninja.floor_x, ninja.floor_y
    ground_speed = abs(ninja.vy * nx - ninja.vx * ny)
    steers_forward = steer * ground_speed * ninja.vx > 0
    if ninja.mode == STANDING:
        if steer != 0:
            ninja.mode = RUNNING
        elif ground_speed < _STANDING_SPEED:
            ninja.vx *= _STANDING_FRICTION
        else:
            ninja.mode = SKIDDING
    elif ninja.mode == RUNNING:
        if not steers_forward:
            ninja.mode = SKIDDING
        elif steer * nx < 0 and can_accelerate:  # uphill
            boost = GROUND_ACCELERATION / 2 * steer
            ninja.vx += boost * ny * ny
            ninja.vy += boost * ny * -nx
    elif steers_forward:
        ninja.mode = RUNNING
    elif ground_speed < _STANDING_SPEED and nx == 0:
        ninja.mode = STANDING
    elif ninja.vy < 0 and nx != 0:  # skidding uphill
        speed = math.sqrt(ninja.vx * ninja.vx + ninja.vy * ninja.vy)
        new_speed = speed - abs(ninja.vx * (1 - GROUND_FRICTION) * ny) * (ny * ny)
        if speed > 0:
            ninja.vx = ninja.vx / speed * new_speed
            ninja.vy = ninja.vy / speed * new_speed
    else:
        ninja.vx *= GROUND_FRICTION


@kit.rule
def _start_jump(ninja: Ninja, impulse_x: float, impulse_y: float) -> None:
    """Stop any fall, and add the impulse to both the velocity and the position."""
    ninja.vx += impulse_x
    ninja.vy = min(ninja.vy, 0.0) + impulse_y
    ninja.x += impulse_x
    ninja.y += impulse_y
    ninja.mode = JUMPING
    ninja.jump_age = 0
    ninja.jump_timer = ninja.pad_timer = TIMER_OFF


@kit.rule
def _floor_jump(ninja: Ninja, steer: int) -> None:
    """Jump straight up from flat ground or when steering up a slope, and otherwise away from the slope."""
    moves_uphill = ninja.vx * ninja.floor_x < 0
    steers_uphill = ninja.vx * steer > 0 if moves_uphill else ninja.vx * steer < 0
    if ninja.floor_x == 0:
        impulse_x, impulse_y = 0.0, -FLOOR_JUMP_SPEED
    elif steers_uphill:
        impulse_x, impulse_y = 0.0, -UPHILL_JUMP_SPEED
    else:
        impulse_x, impulse_y = SLOPE_JUMP_SIDE_SPEED * ninja.floor_x, FLOOR_JUMP_SPEED * ninja.floor_y
        if moves_uphill:
            ninja.vx = 0.0
    ninja.floor_timer = TIMER_OFF
    _start_jump(ninja, impulse_x, impulse_y)


@kit.rule
def is_slide_jump(ninja: Ninja, steer: int) -> bool:
    """Return whether a wall jump would be the weaker kind, made while sliding and steering into the wall."""
    return ninja.mode == WALL_SLIDING and steer * ninja.wall < 0


@kit.rule
def _wall_jump(ninja: Ninja, steer: int) -> None:
    if ninja.vx * ninja.wall < 0:
        ninja.vx = 0.0
    ninja.wall_timer = TIMER_OFF
    if is_slide_jump(ninja, steer):
        _start_jump(ninja, SLIDE_JUMP_SIDE_SPEED * ninja.wall, -SLIDE_JUMP_SPEED)
    else:
        _start_jump(ninja, ninja.wall, -WALL_JUMP_SPEED)


@kit.rule
def _pad_jump(ninja: Ninja) -> None:
    """Add speed in the direction of the launch pad that just fired. The ninja's mode does not change."""
    strength = 2 * abs(ninja.pad_x) + 2
    if strength == 2:  # the pad points straight up or down
        strength = 1.7
    ninja.vx += ninja.pad_x * strength * 2 / 3
    ninja.vy += ninja.pad_y * strength * 2 / 3
    ninja.jump_timer = ninja.floor_timer = ninja.wall_timer = ninja.pad_timer = TIMER_OFF
