"""What the hunter sees. Vectors are given relative to its line of sight to the player, so rotation changes nothing.

Divisions are written as multiplications by a reciprocal, which are faster.
"""

from playmill import kit
from playmill.games.asteroids.arena import CATCH_DISTANCE, CENTRE_X, CENTRE_Y, HUNTER_SPEED, Hunt, HuntTables

FIELDS = {
    "bearing": kit.Vector(2, normalize=False),  # the cosine and sine of the turn that would face the player
    "range": kit.Vector(2, normalize=False),  # the distance, and its reciprocal, which resolves the last few pixels
    "velocity": kit.Vector(2, normalize=False),  # the player's, along the line of sight and across it
    "offset": kit.Vector(2, normalize=False),  # from the arena's centre to the player, along and across
}

# These bring the observations to about 1.
DISTANCE_SCALE = 1 / 400.0
SPEED_SCALE = 1 / 100.0


@kit.rule
def line_of_sight(hunt: Hunt) -> tuple[float, float]:
    """Return the unit vector from the hunter to the player."""
    scale = 1 / hunt.distance
    return (hunt.player.x - hunt.hunter.x) * scale, (hunt.player.y - hunt.hunter.y) * scale


@kit.rule
def along_and_across(x: float, y: float, direction: tuple[float, float]) -> tuple[float, float]:
    """Return the components of the vector (x, y) along the unit vector `direction`, and across it."""
    direction_x, direction_y = direction
    return x * direction_x + y * direction_y, y * direction_x - x * direction_y


@kit.rule
def bearing(hunt: Hunt) -> tuple[float, float]:
    """Return the cosine and sine of the turn that would make the hunter face the player."""
    heading = (hunt.hunter.speed_x * (1 / HUNTER_SPEED), hunt.hunter.speed_y * (1 / HUNTER_SPEED))
    sight_x, sight_y = line_of_sight(hunt)
    return along_and_across(sight_x, sight_y, heading)


@kit.rule
def observe(hunt: Hunt, tables: HuntTables, out: kit.Observation) -> None:
    """Write the `FIELDS` into `out`."""
    player = hunt.player
    sight = line_of_sight(hunt)
    out.bearing[0], out.bearing[1] = bearing(hunt)
    out.range[0] = hunt.distance * DISTANCE_SCALE
    out.range[1] = min(2 * CATCH_DISTANCE * (1 / hunt.distance), 2.0)

    # Without the offset, a distant player that will come back looks like one that will not, and training drifts.
    offset_x = (player.x - CENTRE_X) * DISTANCE_SCALE
    offset_y = (player.y - CENTRE_Y) * DISTANCE_SCALE
    out.offset[0], out.offset[1] = along_and_across(offset_x, offset_y, sight)

    if tables.sees_velocity:
        along, across = along_and_across(player.speed_x, player.speed_y, sight)
        out.velocity[0] = along * SPEED_SCALE
        out.velocity[1] = across * SPEED_SCALE
