"""What the hunter sees. A vector is given along its line of sight to the player, and then across it."""

from playmill import kit
from playmill.games.asteroids.arena import CATCH_DISTANCE, CENTRE_X, CENTRE_Y, HUNTER_SPEED, Hunt, Rules

FIELDS = {
    "bearing": kit.Vector(2, normalize=False),
    "range": kit.Vector(2, normalize=False),
    "velocity": kit.Vector(2, normalize=False),
    "offset": kit.Vector(2, normalize=False),
}

_FAR, _FAST = 400.0, 100.0


@kit.rule
def sight(hunt: Hunt) -> tuple[float, float]:
    """The unit vector from the hunter to the player."""
    scale = 1 / hunt.distance
    return (hunt.player.x - hunt.hunter.x) * scale, (hunt.player.y - hunt.hunter.y) * scale


@kit.rule
def bearing(hunt: Hunt) -> tuple[float, float]:
    """The cosine and sine of the turn that would face the player."""
    across, down = sight(hunt)
    ahead_x, ahead_y = hunt.hunter.speed_x * (1 / HUNTER_SPEED), hunt.hunter.speed_y * (1 / HUNTER_SPEED)
    return ahead_x * across + ahead_y * down, ahead_x * down - ahead_y * across


@kit.rule
def observe(hunt: Hunt, rules: Rules, out: kit.Observation) -> None:
    out.bearing[0], out.bearing[1] = bearing(hunt)
    out.range[0] = hunt.distance * (1 / _FAR)
    out.range[1] = min(2 * CATCH_DISTANCE * (1 / hunt.distance), 2.0)
    across, down = sight(hunt)
    # Without the player's place, a far player that will come back looks like one that will not, and training drifts.
    x, y = (hunt.player.x - CENTRE_X) * (1 / _FAR), (hunt.player.y - CENTRE_Y) * (1 / _FAR)
    out.offset[0], out.offset[1] = x * across + y * down, y * across - x * down
    if rules.sees_velocity:
        out.velocity[0] = (hunt.player.speed_x * across + hunt.player.speed_y * down) * (1 / _FAST)
        out.velocity[1] = (hunt.player.speed_y * across - hunt.player.speed_x * down) * (1 / _FAST)
