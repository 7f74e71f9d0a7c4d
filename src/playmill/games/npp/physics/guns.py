"""The enemies that wait until they see the ninja, aim, and fire: rocket launchers, gauss turrets and armed drones.

Each does the work of one phase in a frame. None of them is harmful to touch.
"""

import math

from playmill import kit
from playmill.games.npp import kinds
from playmill.games.npp.grid import cell_index
from playmill.games.npp.physics.cell_lists import append_to_cell, remove_from_cell, update_cell
from playmill.games.npp.physics.collision import sweep_circle
from playmill.games.npp.physics.interactions import burst_rocket, kill
from playmill.games.npp.physics.rays import hits_ninja, sees_ninja
from playmill.games.npp.state import AIMING, FIRING, IDLE, RESTING, ActorBody, Attack, Ninja, NppState
from playmill.games.npp.tables import Entity, LevelMap, LevelTables

_LEAD_FRAMES = 1.5  # rockets and gauss turrets aim this far ahead of the ninja

ROCKET_ARMING_FRAMES = 15
ROCKET_MAX_SPEED = 16 / 7  # px/frame
_ROCKET_FIRST_ACCELERATION = 2 / 45  # px/frame²
_ROCKET_ACCELERATION_GROWTH = 1.0656022367666107
_ROCKET_TURN_RATE = 1 / 15

GAUSS_FULL_CHARGE = 90
GAUSS_LOCKED_FRAMES = 15  # from the moment at which its aim freezes to the shot
_GAUSS_RESTING_FRAMES = 15
_GAUSS_TRACKING = ((96.0, 0.02, 0.0), (42.0, 7 / 300, 0.5), (24.0, 1 / 30, 1.5), (0.0, 1 / 30, 3.5))
"""For an aim that is at least so many px off: the fraction of that which it moves in a frame, and the charge gained."""

CHAINGUN_AIMING_FRAMES = 53
LASER_AIMING_FRAMES = 46
_DRONE_FIRING_FRAMES = 80
_CHAINGUN_RESTING_FRAMES = 90
_LASER_RESTING_FRAMES = 60
_FRAMES_PER_SHOT = 4
_SHOTS_ACROSS_FAN = 18
_FAN_WIDTH = 0.3  # rad, about


@kit.rule
def _enter_phase(state: NppState, attack: Attack, entity_id: int, phase: int) -> None:
    state.phases[entity_id] = phase
    attack.timer = 0.0


@kit.rule
def _aim(attack: Attack, dx: float, dy: float) -> bool:
    """Point an attack along (dx, dy). If that has no length, leave it as it is and return False."""
    length = math.sqrt(dx * dx + dy * dy)
    if length > 0:
        attack.dx, attack.dy = dx / length, dy / length
    return length > 0


@kit.rule
def update_rocket_launcher(
    state: NppState, tables: LevelTables, level: LevelMap, launcher: Entity, rocket: ActorBody, entity_id: int
) -> None:
    """Update a launcher and its one rocket, whose body is at the launcher while it does not fly."""
    attack = state.attacks[launcher.attack]
    phase = state.phases[entity_id]
    if phase == FIRING:
        _fly_rocket(state, tables, level, launcher, rocket, entity_id)
    elif phase == AIMING:
        attack.timer += 1
        if attack.timer == ROCKET_ARMING_FRAMES:
            _enter_phase(state, attack, entity_id, FIRING)
            attack.dx, attack.dy = 1.0, 0.0
            _aim(attack, state.ninja.x - rocket.x, state.ninja.y - rocket.y)
            attack.speed = 0.0
            attack.acceleration = _ROCKET_FIRST_ACCELERATION
            remove_from_cell(state, rocket.cell, entity_id)
            rocket.cell = cell_index(rocket.x, rocket.y)
            append_to_cell(state, rocket.cell, entity_id)
    elif sees_ninja(state, tables, level, rocket.x, rocket.y):
        _enter_phase(state, attack, entity_id, AIMING)


@kit.rule
def _fly_rocket(
    state: NppState, tables: LevelTables, level: LevelMap, launcher: Entity, rocket: ActorBody, entity_id: int
) -> None:
    """Speed a rocket up, move it unless it bursts on a surface, and turn it toward the ninja."""
    ninja = state.ninja
    attack = state.attacks[launcher.attack]
    if attack.speed < ROCKET_MAX_SPEED:
        attack.acceleration *= _ROCKET_ACCELERATION_GROWTH
    attack.speed = min(attack.speed + attack.acceleration, ROCKET_MAX_SPEED)
    ux, uy = attack.dx, attack.dy
    rocket.vx, rocket.vy = ux * attack.speed, uy * attack.speed
    if sweep_circle(state, tables, level, rocket.x, rocket.y, rocket.vx, rocket.vy, 0.0) < 1:
        burst_rocket(state, launcher, entity_id)
        return
    rocket.x += rocket.vx
    rocket.y += rocket.vy
    update_cell(state, rocket, entity_id)

    dx = (ninja.vx * _LEAD_FRAMES + ninja.x) - (rocket.vx * _LEAD_FRAMES + rocket.x)
    dy = (ninja.vy * _LEAD_FRAMES + ninja.y) - (rocket.vy * _LEAD_FRAMES + rocket.y)
    distance = math.sqrt(dx * dx + dy * dy)
    if distance > 0:
        sine = (dy / distance) * ux - (dx / distance) * uy
        _aim(attack, -uy * sine * _ROCKET_TURN_RATE + ux, ux * sine * _ROCKET_TURN_RATE + uy)


@kit.rule
def update_gauss_turret(state: NppState, tables: LevelTables, level: LevelMap, turret: Entity, entity_id: int) -> None:
    """Update a turret whose aim point closes in on the ninja, and which fires one shot through that point."""
    attack = state.attacks[turret.attack]
    x, y = float(turret.x), float(turret.y)
    phase = state.phases[entity_id]
    if phase == FIRING or phase == RESTING:
        attack.timer += 1
        if attack.timer < (GAUSS_LOCKED_FRAMES if phase == FIRING else _GAUSS_RESTING_FRAMES):
            return

    if phase == FIRING:
        has_aim = _aim(attack, attack.x - x, attack.y - y)
        if has_aim and hits_ninja(state, tables, level, x, y, attack.dx, attack.dy):
            kill(state.ninja, kinds.GAUSS_TURRET)
        _enter_phase(state, attack, entity_id, RESTING)
    elif not sees_ninja(state, tables, level, x, y):
        _enter_phase(state, attack, entity_id, IDLE)
        attack.x, attack.y = x, y
    elif phase != AIMING:
        _enter_phase(state, attack, entity_id, AIMING)
    else:
        _track(attack, state.ninja)
        if attack.timer > GAUSS_FULL_CHARGE:
            _enter_phase(state, attack, entity_id, FIRING)


@kit.rule
def _track(attack: Attack, ninja: Ninja) -> None:
    """Pull a gauss turret's aim point toward the ninja. The nearer it is, the faster the turret charges."""
    dx = (ninja.vx * _LEAD_FRAMES + ninja.x) - attack.x
    dy = (ninja.vy * _LEAD_FRAMES + ninja.y) - attack.y
    for distance, pull, charge in _GAUSS_TRACKING:
        if dx * dx + dy * dy >= distance * distance:
            attack.timer += charge
            attack.x += pull * dx
            attack.y += pull * dy
            return


@kit.rule
def update_armed_drone(
    state: NppState, tables: LevelTables, level: LevelMap, drone: Entity, body: ActorBody, entity_id: int
) -> None:
    """Update the weapon of a chaingun drone or a laser drone. The drone patrols only while that is idle."""
    ninja = state.ninja
    attack = state.attacks[drone.attack]
    is_laser = drone.kind == kinds.LASER_DRONE
    phase = state.phases[entity_id]
    attack.timer += 1
    if phase == AIMING:
        if attack.timer == (LASER_AIMING_FRAMES if is_laser else CHAINGUN_AIMING_FRAMES):
            _enter_phase(state, attack, entity_id, FIRING)
            if not is_laser:
                _aim_chaingun(attack, body, ninja)
    elif phase == FIRING:
        if _drone_hits(state, tables, level, body, attack, is_laser):
            kill(ninja, drone.kind)
        if attack.timer == _DRONE_FIRING_FRAMES:
            _enter_phase(state, attack, entity_id, RESTING)
    elif phase == IDLE or attack.timer == (_LASER_RESTING_FRAMES if is_laser else _CHAINGUN_RESTING_FRAMES):
        sees = sees_ninja(state, tables, level, body.x, body.y)
        _enter_phase(state, attack, entity_id, AIMING if sees else IDLE)
        if sees and is_laser:
            _aim(attack, ninja.x - body.x, ninja.y - body.y)


@kit.rule
def _aim_chaingun(attack: Attack, body: ActorBody, ninja: Ninja) -> None:
    """Aim at the ninja, with a fan of shots that sweeps the way it is moving."""
    if _aim(attack, ninja.x - body.x, ninja.y - body.y):
        side = 1 if attack.dx * ninja.vy - attack.dy * ninja.vx >= 0 else -1
        attack.nx, attack.ny = -side * attack.dy, side * attack.dx
    else:
        attack.nx = attack.ny = 0.0
        attack.dx, attack.dy = 1.0, 0.0
        _aim(attack, ninja.vx, ninja.vy)


@kit.rule
def shot_direction(attack: Attack) -> tuple[float, float]:
    """Return the unit vector of a firing chaingun's latest shot."""
    offset = (attack.timer // _FRAMES_PER_SHOT / _SHOTS_ACROSS_FAN - 0.5) * _FAN_WIDTH
    wx, wy = offset * attack.nx + attack.dx, offset * attack.ny + attack.dy
    length = math.sqrt(wx * wx + wy * wy)
    return wx / length, wy / length


@kit.rule
def _drone_hits(
    state: NppState, tables: LevelTables, level: LevelMap, body: ActorBody, attack: Attack, is_laser: bool
) -> bool:
    """Return whether a firing drone's beam, or a shot that leaves in this frame, meets the ninja."""
    if is_laser:
        return hits_ninja(state, tables, level, body.x, body.y, attack.dx, attack.dy)
    if attack.timer % _FRAMES_PER_SHOT or attack.timer == _DRONE_FIRING_FRAMES:
        return False
    ux, uy = shot_direction(attack)
    return hits_ninja(state, tables, level, body.x, body.y, ux, uy)
