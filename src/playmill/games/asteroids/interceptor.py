"""The scripted hunter, `asteroids@scripted`. It uses only what the agent sees with the default settings."""

import math
import typing
from typing import Literal

from playmill import kit
from playmill.games.asteroids.arena import HUNTER_SPEED, Hunt, HuntTables
from playmill.games.asteroids.observation import along_and_across, bearing, line_of_sight
from playmill.games.asteroids.rules import FULL_STEER

ScriptName = Literal["lead", "straight", "never", "circle"]
SCRIPTS = typing.get_args(ScriptName)
LEAD, STRAIGHT, NEVER, CIRCLE = range(len(SCRIPTS))

ORBIT_RADIUS = 50.0  # the distance at which the script CIRCLE flies round the player
ORBIT_TOLERANCE = 12.0  # this far off the orbit, it heads back at 45°


@kit.rule
def scripted(hunt: Hunt, tables: HuntTables, action: kit.Action) -> None:
    """Steer by the script that the settings name."""
    if tables.script == NEVER:
        action.steer = 0.0
        return

    cosine, sine = bearing(hunt)
    turn = math.atan2(sine, cosine)  # to face the player, which is all that STRAIGHT does
    if tables.script == LEAD:
        turn += lead_angle(hunt)
    elif tables.script == CIRCLE:
        # A right angle to the line of sight follows the orbit. A smaller one closes in, and a larger one backs off.
        angle = math.pi / 2 - math.atan((hunt.distance - ORBIT_RADIUS) / ORBIT_TOLERANCE)
        turn += math.copysign(angle, -sine)
    turn = (turn + math.pi) % math.tau - math.pi  # the shorter way round
    action.steer = min(max(turn / FULL_STEER, -1.0), 1.0)


@kit.rule
def lead_angle(hunt: Hunt) -> float:
    """Return the angle by which to aim ahead of the player, if it keeps its velocity.

    Matching the player's speed across the line of sight holds the bearing steady, which is a collision course. Where
    the player is too fast for that, the angle gives the course that misses by the least.
    """
    along, across = along_and_across(hunt.player.speed_x, hunt.player.speed_y, line_of_sight(hunt))
    if abs(across) <= HUNTER_SPEED:
        return math.asin(across / HUNTER_SPEED)
    player_speed = math.sqrt(along * along + across * across)
    angle = math.atan2(abs(across), along) - math.acos(HUNTER_SPEED / player_speed)
    return math.copysign(max(angle, 0.0), across)
