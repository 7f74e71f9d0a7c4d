"""The episode around the physics: choosing a level, applying a move, masking moves, and the reward."""

import math
from typing import Any

from playmill import kit
from playmill.games.npp.clock import frames_left, level_score
from playmill.games.npp.grid import NODE_SPACING
from playmill.games.npp.moves import FIRST_JUMP_MOVE, MOVES, NUM_MOVES, steer_of
from playmill.games.npp.navigation.distance_field import MAX_COST, cost_from, is_pending, select_leg
from playmill.games.npp.observations import default
from playmill.games.npp.physics.control import GRACE_FRAMES
from playmill.games.npp.physics.frame import advance_frame, start_level
from playmill.games.npp.physics.interactions import kill
from playmill.games.npp.state import CLOCK, DEAD, JUMPING, WON, NppState, state_record
from playmill.games.npp.table_builder import capacity_for
from playmill.games.npp.tables import LevelTables, get_leg

DEFAULT_OBJECTIVES = 4
PROGRESS_WEIGHT = 2.0

_MAX_LEVEL_DRAWS = 200
_COST_UPDATE_FRAMES = 4  # between updates of the route's remaining cost
_PROGRESS_PER_COST = 0.001  # this makes 1 for about 200 tiles of running
_MAX_COST_GAIN = 20.0  # in one update; a route's cost also jumps where it passes a mine or a door


def base_game(tables: LevelTables, **overrides: Any) -> kit.Game:
    """Return the game for these levels, with no drawing or curriculum. `overrides` are arguments of `kit.Game`."""
    arguments: dict[str, Any] = {
        "state": state_record(capacity_for(tables)),
        "tables": tables,
        "cases": len(tables.maps),
        "action": {"move": kit.Choice(MOVES)},
        "observation": default.fields(DEFAULT_OBJECTIVES),
        "rewards": {"finish": 1.0, "progress": PROGRESS_WEIGHT},
        "metrics": ["frames", "death", "gold", "score"],
        "lower_is_better": ["frames", "death"],
        "higher_is_better": ["gold", "score"],
        "perfect_information": True,
        "reset": reset,
        "step": step,
        "observe": default.observe,
        "legal": legal,
        "potential": potential,
        "measure": measure,
        "cell": cell,
    }
    return kit.Game(**(arguments | overrides))


@kit.rule
def reset(state: NppState, tables: LevelTables) -> None:
    """Start the level that `state.case` names, or else a random one."""
    state.level = state.case if state.case >= 0 else _sample_level(state, tables)
    level = tables.maps[state.level]
    start_level(state, tables, level)
    select_leg(state, tables, level)
    cost = cost_from(get_leg(tables, level, 0), state.ninja.x, state.ninja.y)[0]
    state.remaining = state.least_remaining = state.later_legs + (cost if cost < MAX_COST else 0.0)


@kit.rule
def _sample_level(state: NppState, tables: LevelTables) -> int:
    """Draw a level of the curriculum's current stage by rejection sampling. The last stage takes any level.

    After `_MAX_LEVEL_DRAWS` misses, the last draw is used whatever its stage.
    """
    index = kit.below(state.rng, len(tables.maps))
    if state.stage < tables.num_stages:
        for _ in range(_MAX_LEVEL_DRAWS):
            if tables.stage_of[index] == state.stage:
                break
            index = kit.below(state.rng, len(tables.maps))
    return index


@kit.rule
def legal(state: NppState, tables: LevelTables, action: kit.Action, slot: int, mask: kit.Mask) -> None:
    """Mask the jump moves while the button is held from a finished jump, as holding it only blocks a new jump."""
    ninja = state.ninja
    if ninja.holds_jump and ninja.mode != JUMPING and ninja.jump_timer >= GRACE_FRAMES:
        for move in range(FIRST_JUMP_MOVE, NUM_MOVES):
            mask[move] = False


@kit.rule
def step(state: NppState, tables: LevelTables, action: kit.Action, reward: kit.Channels) -> kit.Outcome:
    """Play one frame, and track the progress along the route."""
    ninja = state.ninja
    level = tables.maps[state.level]
    old_switches = state.switches
    advance_frame(state, tables, level, steer_of(action.move), action.move >= FIRST_JUMP_MOVE)

    state.stalled += 1
    has_passed_leg = level.num_legs > 0 and not is_pending(state, tables, level, get_leg(tables, level, state.leg))
    is_new_leg = state.switches != old_switches or has_passed_leg  # the solver's routes also lead to gold
    if is_new_leg:
        select_leg(state, tables, level)
    if is_new_leg or state.frame % _COST_UPDATE_FRAMES == 0:
        cost = cost_from(get_leg(tables, level, state.leg), ninja.x, ninja.y)[0]
        if cost < MAX_COST:
            state.remaining = state.later_legs + cost
        if is_new_leg or state.remaining < state.least_remaining:
            gain = min(max(state.least_remaining - state.remaining, 0.0), _MAX_COST_GAIN)
            reward.progress += _PROGRESS_PER_COST * gain
            state.least_remaining = state.remaining
            state.stalled = 0

    if frames_left(state, tables) <= 0:
        kill(ninja, CLOCK)
    if ninja.mode == WON and state.gold >= tables.min_gold:
        reward.finish += 1.0
        return kit.SUCCESS
    if ninja.mode >= DEAD:
        return kit.FAILURE
    return kit.CUTOFF if state.stalled >= tables.patience or _is_end_of_replay(state, tables) else kit.ONGOING


@kit.rule
def _is_end_of_replay(state: NppState, tables: LevelTables) -> bool:
    first = tables.first_recorded_move
    return len(first) > 0 and bool(first[state.level] + state.frame >= first[state.level + 1])


@kit.rule
def play_back(state: NppState, tables: LevelTables, action: kit.Action) -> None:
    """Choose the move that the level's replay has recorded for this frame."""
    action.move = tables.recorded_moves[tables.first_recorded_move[state.level] + state.frame]


@kit.rule
def potential(state: NppState, tables: LevelTables) -> float:
    """Return the potential for reward shaping, which rises as the route's remaining cost falls."""
    return -tables.potential_per_cost * state.remaining


@kit.rule
def cell(state: NppState, tables: LevelTables) -> int:
    """Return the state's cell for Go-Explore: the pressed switches, the leg, and the coarse position and motion."""
    ninja = state.ninja
    position = math.floor(ninja.x / NODE_SPACING) * 64 + math.floor(ninja.y / NODE_SPACING)
    velocity = math.floor(ninja.vx / 1.2 + 0.5) * 16 + math.floor(ninja.vy / 1.5)
    flags = 2 * int(ninja.mode == JUMPING) + int(ninja.airborne)
    return (((state.switches * 1024 + state.leg) * 8192 + position) * 256 + velocity) * 4 + flags


@kit.rule
def measure(state: NppState, tables: LevelTables, out: kit.Channels) -> None:
    out.frames = state.frame
    out.death = state.ninja.mode == DEAD
    out.gold = state.gold
    out.score = level_score(state.frame, state.gold) if state.ninja.mode == WON else 0.0
