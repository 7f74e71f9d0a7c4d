"""The two passes over a level's actors in each frame. As in the game, they go by kind, and then in file order."""

from playmill import kit
from playmill.games.npp import kinds
from playmill.games.npp.physics import chargers, drones, evil_ninjas, fliers, guns, lasers, objects
from playmill.games.npp.state import CRAWLING, IDLE, TRIGGERED, NppState
from playmill.games.npp.tables import LevelMap, LevelTables, get_entity


@kit.rule
def move(state: NppState, tables: LevelTables, level: LevelMap) -> None:
    """Run the move pass over drones, floor guards, thwumps, bounce blocks and boost pads."""
    for slot in range(level.num_actors):
        entity_id = get_entity(tables, level, slot).actor
        entity = get_entity(tables, level, entity_id)
        body = state.bodies[slot]
        if entity.kind in kinds.DRONES:
            if state.phases[entity_id] == IDLE:
                drones.move_drone(state, tables, level, entity, body, entity_id)
        elif entity.kind == kinds.FLOOR_GUARD and state.phases[entity_id] != IDLE:
            chargers.move_guard(state, tables, level, body, entity_id)
        elif entity.kind == kinds.THWUMP and state.phases[entity_id] != IDLE:
            chargers.move_thwump(state, tables, level, entity, body, entity_id)
        elif entity.kind == kinds.BOUNCE_BLOCK:
            objects.move_bounce_block(state, entity, body, entity_id)
        elif entity.kind == kinds.BOOST_PAD:
            objects.apply_boost_pad(state.ninja, body)


@kit.rule
def think(state: NppState, tables: LevelTables, level: LevelMap) -> None:
    """Run the think pass over regular doors, and over the enemies that react to the ninja."""
    for slot in range(level.num_actors):
        entity_id = get_entity(tables, level, slot).actor
        entity = get_entity(tables, level, entity_id)
        body = state.bodies[slot]
        kind = entity.kind
        phase = state.phases[entity_id]
        if kind in (kinds.ZAP_DRONE, kinds.MICRO_DRONE, kinds.BOUNCE_BLOCK):  # the commonest, which do nothing here
            continue
        if kind == kinds.REGULAR_DOOR and phase == TRIGGERED:
            objects.time_open_door(state, body, entity_id)
        elif kind == kinds.CHAINGUN_DRONE or kind == kinds.LASER_DRONE:
            guns.update_armed_drone(state, tables, level, entity, body, entity_id)
        elif kind == kinds.SEEKER_DRONE and not body.chase:
            drones.look_for_ninja(state, tables, level, entity, body)
        elif kind == kinds.FLOOR_GUARD and phase == IDLE:
            chargers.wake_guard(state, tables, level, body, entity_id)
        elif kind == kinds.ROCKET_LAUNCHER:
            guns.update_rocket_launcher(state, tables, level, entity, body, entity_id)
        elif kind == kinds.GAUSS_TURRET:
            guns.update_gauss_turret(state, tables, level, entity, entity_id)
        elif kind == kinds.THWUMP and phase == IDLE:
            chargers.wake_thwump(state, tables, level, entity, body, entity_id)
        elif kind == kinds.EVIL_NINJA and phase != IDLE:
            evil_ninjas.update_evil_ninja(state, level, body, state.attacks[entity.attack], entity_id)
        elif kind == kinds.LASER_TURRET and phase == CRAWLING:
            lasers.update_crawler(state, tables, level, body, state.attacks[entity.attack])
        elif kind == kinds.LASER_TURRET:
            lasers.update_spinner(state, tables, level, body, state.attacks[entity.attack])
        elif kind == kinds.DEATH_BALL:
            fliers.update_death_ball(state, tables, level, slot, entity_id)
        elif kind == kinds.MINI:
            fliers.update_mini(state, tables, level, body, entity_id)
        elif kind == kinds.SHOVE_THWUMP and phase != IDLE:
            chargers.move_shove_thwump(state, tables, level, entity, body, entity_id)
