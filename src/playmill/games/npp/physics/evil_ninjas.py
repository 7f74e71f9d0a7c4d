"""Evil ninjas, which sleep until they are touched, and then retrace the ninja's own path."""

from playmill import kit
from playmill.games.npp.physics.cell_lists import update_cell
from playmill.games.npp.state import EVIL_NINJA_DELAY, FOLLOWING, ActorBody, Attack, NppState
from playmill.games.npp.tables import LevelMap


@kit.rule
def record_position(state: NppState, level: LevelMap) -> None:
    """Add the ninja's position at the end of this frame to its trail."""
    index = state.frame % level.trail_length
    state.trail[index, 0] = state.ninja.x
    state.trail[index, 1] = state.ninja.y


@kit.rule
def future_position(state: NppState, level: LevelMap, attack: Attack, frames: int) -> tuple[float, float]:
    """Return where a following evil ninja will be in so many frames, which must be fewer than its delay."""
    index = (state.frame + frames - attack.delay + 1) % level.trail_length
    return state.trail[index, 0], state.trail[index, 1]


@kit.rule
def update_evil_ninja(state: NppState, level: LevelMap, body: ActorBody, attack: Attack, entity_id: int) -> None:
    """Update an evil ninja that has been touched. The n-th to wake appears after n delays, and stays as far behind."""
    if attack.delay == 0:
        state.woken += 1
        attack.delay = state.woken * EVIL_NINJA_DELAY
    attack.timer += 1
    if attack.timer >= attack.delay:
        state.phases[entity_id] = FOLLOWING
        body.x, body.y = future_position(state, level, attack, 0)
        update_cell(state, body, entity_id)
