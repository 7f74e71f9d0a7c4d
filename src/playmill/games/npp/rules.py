"""The episode around the physics: choosing a level, the six actions, and the reward."""

import math

from playmill import kit
from playmill.games.npp.level import JUMP, LEFT, RIGHT
from playmill.games.npp.physics.control import GRACE
from playmill.games.npp.physics.frame import begin, play_frame
from playmill.games.npp.route import FAR, choose_leg, cost_at
from playmill.games.npp.world import DEAD, JUMPING, NODE, WON, Levels, Run

MOVES = ("nothing", "left", "right", "jump", "jump left", "jump right")
INPUTS = bytes([0, LEFT, RIGHT, JUMP, JUMP | LEFT, JUMP | RIGHT])
"""Each move's byte in a replay."""
MOVE_OF = bytes(3 * (byte & JUMP) + (1 if byte & LEFT else 2 if byte & RIGHT else 0) for byte in range(256))

_ROUTE_FRAMES = 4  # between looks at the cost that remains
_POTENTIAL_PER_COST = 0.001  # finishing is then worth as much as 200 tiles of easy way


@kit.rule
def reset(run: Run, levels: Levels) -> None:
    """Levels of the stages take turns, so one of the wanted stage is never far. The last stage has them all."""
    count = len(levels.maps)
    run.level = run.case if run.case >= 0 else kit.below(run.rng, count)
    for _ in range(200 if run.case < 0 and run.stage < levels.stages else 0):
        if levels.stage_of[run.level] == run.stage:
            break
        run.level = kit.below(run.rng, count)
    level = levels.maps[run.level]
    begin(run, levels, level)
    choose_leg(run, levels, level)
    cost = cost_at(levels.legs[level.first_leg], run.ninja.x, run.ninja.y)[0]
    run.remaining = run.least_remaining = run.later_legs + (cost if cost < FAR else 0.0)


@kit.rule
def legal(run: Run, levels: Levels, action: kit.Action, slot: int, mask: kit.Mask) -> None:
    """Holding jump after the jump is over does nothing but prevent the next one."""
    ninja = run.ninja
    if ninja.holds_jump and ninja.mode != JUMPING and ninja.jump_timer >= GRACE:
        mask[3] = mask[4] = mask[5] = False


@kit.rule
def step(run: Run, levels: Levels, action: kit.Action, reward: kit.Channels) -> kit.Outcome:
    level, ninja, switches, sideways = levels.maps[run.level], run.ninja, run.switches, action.move % 3
    play_frame(run, levels, level, -1 if sideways == 1 else sideways // 2, action.move >= 3)
    run.stalled += 1
    if run.switches != switches:
        choose_leg(run, levels, level)
    if run.switches != switches or run.frame % _ROUTE_FRAMES == 0:
        cost = cost_at(levels.legs[level.first_leg + run.leg], ninja.x, ninja.y)[0]
        if cost < FAR:
            run.remaining = run.later_legs + cost
        if run.remaining < run.least_remaining or run.switches != switches:
            run.stalled, run.least_remaining = 0, run.remaining
    if ninja.mode == WON:
        reward.finish += 1.0
        return kit.SUCCESS
    return kit.FAILURE if ninja.mode == DEAD else kit.CUTOFF if run.stalled >= levels.patience else kit.ONGOING


@kit.rule
def potential(run: Run, levels: Levels) -> float:
    return -_POTENTIAL_PER_COST * run.remaining


@kit.rule
def cell(run: Run, levels: Levels) -> int:
    """For search: the ninja's place and rough velocity, and the switches."""
    ninja = run.ninja
    place = math.floor(ninja.x / NODE) * 64 + math.floor(ninja.y / NODE)
    motion = math.floor(ninja.vx / 1.2 + 0.5) * 16 + math.floor(ninja.vy / 1.5)
    return ((run.switches * 8192 + place) * 256 + motion) * 4 + 2 * (ninja.mode == JUMPING) + ninja.airborne


@kit.rule
def measure(run: Run, levels: Levels, out: kit.Channels) -> None:
    out.frames, out.death, out.gold = run.frame, run.ninja.mode == DEAD, run.gold
