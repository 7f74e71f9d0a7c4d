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
ZAP_DRONE = 14
FLOOR_GUARD = 16
BOUNCE_BLOCK = 17
THWUMP = 20
TOGGLE_MINE = 21
BOOST_PAD = 24
DEATH_BALL = 25
MICRO_DRONE = 26
SHOVE_THWUMP = 28

NAMES = (
    "ninja", "mine", "gold", "exit", "exit_switch", "regular_door", "locked_door", "locked_switch", "trap_door",
    "trap_switch", "launch_pad", "one_way", "chaingun_drone", "laser_drone", "zap_drone", "seeker_drone",
    "floor_guard", "bounce_block", "rocket_launcher", "gauss_turret", "thwump", "toggle_mine", "evil_ninja",
    "laser_turret", "boost_pad", "death_ball", "micro_drone", "mini", "shove_thwump",
)  # fmt: skip
"""The name of each kind, indexed by type id."""

UNMODELLED = frozenset({12, 13, 15, 18, 19, 22, 23, 27})
"""The enemies that the simulator lacks."""

ACTORS = frozenset(
    {REGULAR_DOOR, ZAP_DRONE, FLOOR_GUARD, BOUNCE_BLOCK, THWUMP, BOOST_PAD, DEATH_BALL, MICRO_DRONE, SHOVE_THWUMP}
)
"""The kinds that are updated in every frame, wherever the ninja is."""

DOORS = (REGULAR_DOOR, LOCKED_DOOR, TRAP_DOOR)
DRONES = (ZAP_DRONE, MICRO_DRONE)
ORIENTED = (*DOORS, LAUNCH_PAD, ONE_WAY, THWUMP, *DRONES)
"""The kinds whose orientation matters. In other records, that byte may hold anything."""

SWITCH_OF = {EXIT: EXIT_SWITCH, LOCKED_DOOR: LOCKED_SWITCH, TRAP_DOOR: TRAP_SWITCH}


def plural_names(names: Iterable[str]) -> str:
    """Return a list of kinds for a message, such as "rocket launchers, gauss turrets"."""
    return ", ".join(f"{name.replace('_', ' ')}s" for name in names)
