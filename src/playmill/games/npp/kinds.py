"""The kinds of entity, by their type ids in N++'s files."""

from collections.abc import Iterable

NINJA = 0
MINE = 1
GOLD = 2
EXIT = 3
EXIT_SWITCH = 4
REGULAR_DOOR = 5
LOCKED_DOOR = 6
LOCKED_SWITCH = 7
TRAP_DOOR = 8
TRAP_SWITCH = 9
LAUNCH_PAD = 10
ONE_WAY = 11
CHAINGUN_DRONE = 12
LASER_DRONE = 13
ZAP_DRONE = 14
SEEKER_DRONE = 15
FLOOR_GUARD = 16
BOUNCE_BLOCK = 17
ROCKET_LAUNCHER = 18
GAUSS_TURRET = 19
THWUMP = 20
TOGGLE_MINE = 21
EVIL_NINJA = 22
LASER_TURRET = 23
BOOST_PAD = 24
DEATH_BALL = 25
MICRO_DRONE = 26
MINI = 27
SHOVE_THWUMP = 28

NAMES = (
    "ninja", "mine", "gold", "exit", "exit_switch", "regular_door", "locked_door", "locked_switch", "trap_door",
    "trap_switch", "launch_pad", "one_way", "chaingun_drone", "laser_drone", "zap_drone", "seeker_drone",
    "floor_guard", "bounce_block", "rocket_launcher", "gauss_turret", "thwump", "toggle_mine", "evil_ninja",
    "laser_turret", "boost_pad", "death_ball", "micro_drone", "mini", "shove_thwump",
)  # fmt: skip
"""The name of each kind, indexed by type id."""

ATTACKERS = frozenset({CHAINGUN_DRONE, LASER_DRONE, ROCKET_LAUNCHER, GAUSS_TURRET, EVIL_NINJA, LASER_TURRET})
"""The enemies whose attack has a state of its own, such as an aim or a timer."""

IGNORABLE = ATTACKERS | {SEEKER_DRONE, MINI}
"""The enemies that `ignore_unmodelled` leaves out. Their rules rest on less evidence than those of the others."""

ACTORS = IGNORABLE.union(
    {REGULAR_DOOR, ZAP_DRONE, FLOOR_GUARD, BOUNCE_BLOCK, THWUMP, BOOST_PAD, DEATH_BALL, MICRO_DRONE, SHOVE_THWUMP}
)
"""The kinds that are updated in every frame, wherever the ninja is."""

DOORS = (REGULAR_DOOR, LOCKED_DOOR, TRAP_DOOR)
DRONES = (ZAP_DRONE, MICRO_DRONE, SEEKER_DRONE, CHAINGUN_DRONE, LASER_DRONE)
ORIENTED = (*DOORS, LAUNCH_PAD, ONE_WAY, THWUMP, LASER_TURRET, *DRONES)
"""The kinds whose orientation matters. In other records, that byte may hold anything."""
WITH_MODE = (LASER_TURRET, *DRONES)
"""The kinds whose mode matters, which is the way that they turn."""

SWITCH_OF = {EXIT: EXIT_SWITCH, LOCKED_DOOR: LOCKED_SWITCH, TRAP_DOOR: TRAP_SWITCH}


def plural_names(names: Iterable[str]) -> str:
    """Return a list of kinds for a message, such as "rocket launchers, gauss turrets"."""
    return ", ".join(f"{name.replace('_', ' ')}s" for name in names)
