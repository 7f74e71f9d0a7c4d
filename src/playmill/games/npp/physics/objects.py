"""What objects do by themselves: regular doors, bounce blocks, boost pads and toggle mines."""

import math

from playmill import kit
from playmill.games.npp import kinds
from playmill.games.npp.grid import WORLD_ROWS, cell_column, cell_row
from playmill.games.npp.physics.cell_lists import update_cell
from playmill.games.npp.physics.interactions import touches
from playmill.games.npp.state import ARMED, DORMANT, PRIMED, UNTRIGGERED, ActorBody, Ninja, NppState
from playmill.games.npp.tables import Entity, LevelMap, LevelTables, get_entity

_BOUNCE_BLOCK_DRAG = 0.98
_BOUNCE_BLOCK_STIFFNESS = 0.02222222222222222  # 1/frame²
_BOOST_PAD_RADIUS = 6.0
_BOOST_SPEED = 2
_DOOR_OPEN_FRAMES = 5  # after the last touch

_DORMANT_MINE_RADIUS = 3.5
_PRIMED_MINE_RADIUS = 4.5
_MINE_REACH = 15  # more than the ninja's radius plus either of the two radii above


@kit.rule
def time_open_door(state: NppState, door: ActorBody, entity_id: int) -> None:
    """Count a frame in which a regular door is open, and close it when its time is up."""
    door.counter += 1
    if door.counter > _DOOR_OPEN_FRAMES:
        state.phases[entity_id] = UNTRIGGERED
        door.blocking += 1


@kit.rule
def move_bounce_block(state: NppState, block: Entity, body: ActorBody, entity_id: int) -> None:
    """Move a bounce block on its damped spring."""
    if body.vx == 0 and body.vy == 0 and body.x == block.x and body.y == block.y:
        return
    body.vx *= _BOUNCE_BLOCK_DRAG
    body.vy *= _BOUNCE_BLOCK_DRAG
    body.x += body.vx
    body.y += body.vy
    pull_x = _BOUNCE_BLOCK_STIFFNESS * (block.x - body.x)
    pull_y = _BOUNCE_BLOCK_STIFFNESS * (block.y - body.y)
    body.x, body.y = body.x + pull_x, body.y + pull_y
    body.vx, body.vy = body.vx + pull_x, body.vy + pull_y
    update_cell(state, body, entity_id)


@kit.rule
def apply_boost_pad(ninja: Ninja, pad: ActorBody) -> None:
    """Speed the ninja up in the first frame in which it touches the pad."""
    is_touched = touches(ninja, pad.x, pad.y, _BOOST_PAD_RADIUS)
    speed = math.sqrt(ninja.vx * ninja.vx + ninja.vy * ninja.vy)
    if is_touched and not pad.counter and speed > 0:
        ninja.vx += _BOOST_SPEED * ninja.vx / speed
        ninja.vy += _BOOST_SPEED * ninja.vy / speed
    pad.counter = is_touched


@kit.rule
def update_toggle_mines(state: NppState, tables: LevelTables, level: LevelMap) -> None:
    """Prime the dormant mines that the ninja touches, and arm the primed ones that it has left.

    A primed mine was touched in the last frame, so only the cells around the ninja's last move need a look.
    """
    ninja = state.ninja
    left = cell_column(min(ninja.x, ninja.last_x) - _MINE_REACH)
    right = cell_column(max(ninja.x, ninja.last_x) + _MINE_REACH)
    top = cell_row(min(ninja.y, ninja.last_y) - _MINE_REACH)
    bottom = cell_row(max(ninja.y, ninja.last_y) + _MINE_REACH)
    for column in range(left, right + 1):
        for row in range(top, bottom + 1):
            entity_id = state.heads[column * WORLD_ROWS + row]
            while entity_id:
                entity = get_entity(tables, level, entity_id)
                if entity.kind == kinds.MINE or entity.kind == kinds.TOGGLE_MINE:
                    x, y = float(entity.x), float(entity.y)
                    phase = state.phases[entity_id]
                    if phase == DORMANT and touches(ninja, x, y, _DORMANT_MINE_RADIUS):
                        state.phases[entity_id] = PRIMED
                    elif phase == PRIMED and not touches(ninja, x, y, _PRIMED_MINE_RADIUS):
                        state.phases[entity_id] = ARMED
                entity_id = state.links[entity_id]
