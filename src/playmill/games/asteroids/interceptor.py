"""The scripted hunter. It knows only what the agent sees."""

import math

from playmill import kit
from playmill.games.asteroids.arena import CIRCLE, HUNTER_SPEED, LEAD, NEVER, Hunt, Rules
from playmill.games.asteroids.observation import bearing, sight
from playmill.games.asteroids.rules import FULL_STEER

_ORBIT, _ORBIT_SLACK = 50.0, 12.0  # pixels: the radius, and how far outside it the hunter starts to turn


@kit.rule
def lead_angle(hunt: Hunt) -> float:
    """How far ahead of the player to aim, if it keeps its velocity.

    Matching its speed across the line of sight holds the bearing steady, which is a collision course. Where the
    player is too fast for that, this is the course that misses by the least.
    """
    (across, down), player = sight(hunt), hunt.player
    away = player.speed_x * across + player.speed_y * down
    sideways = player.speed_y * across - player.speed_x * down
    if abs(sideways) <= HUNTER_SPEED:
        return math.asin(sideways / HUNTER_SPEED)
    speed = math.sqrt(away * away + sideways * sideways)
    return math.copysign(max(math.atan2(abs(sideways), away) - math.acos(HUNTER_SPEED / speed), 0.0), sideways)


@kit.rule
def scripted(hunt: Hunt, rules: Rules, action: kit.Action) -> None:
    cosine, sine = bearing(hunt)
    turn = math.atan2(sine, cosine) + (lead_angle(hunt) if rules.script == LEAD else 0.0)
    if rules.script == CIRCLE:  # sideways on the orbit, inwards outside it, and outwards inside
        turn += math.copysign(math.pi / 2 - math.atan((hunt.distance - _ORBIT) / _ORBIT_SLACK), -sine)
    turn = (turn + math.pi) % math.tau - math.pi
    action.steer = 0.0 if rules.script == NEVER else min(max(turn / FULL_STEER, -1.0), 1.0)
