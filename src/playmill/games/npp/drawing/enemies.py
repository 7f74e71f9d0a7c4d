"""Drawing the enemies. Each kind has a shape of its own, so that colour is not needed to tell them apart."""

import math
from collections.abc import Callable

from playmill import kit
from playmill.games.npp import kinds
from playmill.games.npp.drawing import colors
from playmill.games.npp.drawing.beams import Beams
from playmill.games.npp.drawing.figures import draw_figure
from playmill.games.npp.drawing.placed import PlacedEntity
from playmill.games.npp.grid import UNIT_X, UNIT_Y
from playmill.games.npp.physics.guns import shot_direction
from playmill.games.npp.state import AIMING, FIRING, FOLLOWING, IDLE, RESTING
from playmill.kit.typing import Point

_WARNING = kit.mix(colors.BACKGROUND, colors.RED, 0.4)  # of a beam that does not kill yet
_SHOT_FRAMES = 5  # for which a gauss turret's shot stays in view


def draw_enemy(canvas: kit.Canvas, enemy: PlacedEntity, beams: Beams) -> None:
    """Draw an enemy of one of the kinds `ENEMIES`, with its aim or its beam."""
    ENEMIES[enemy.kind](canvas, enemy, beams)


def _star(enemy: PlacedEntity, radii: list[float], first_angle: float = 0.0) -> list[Point]:
    """Return the corners of a polygon around an enemy, at equal angles and at these distances."""
    angles = [first_angle + math.tau * corner / len(radii) for corner in range(len(radii))]
    return [
        enemy.ahead((math.cos(angle), math.sin(angle)), radius) for angle, radius in zip(angles, radii, strict=True)
    ]


def _heading(drone: PlacedEntity) -> Point:
    return UNIT_X[2 * drone.body.heading], UNIT_Y[2 * drone.body.heading]


def _aim(enemy: PlacedEntity) -> Point:
    return enemy.attack.dx, enemy.attack.dy


def _draw_zap_drone(canvas: kit.Canvas, drone: PlacedEntity, beams: Beams) -> None:
    radius = 4.5 if drone.kind == kinds.MICRO_DRONE else 8
    canvas.polygon(_star(drone, [radius] * 8, math.tau / 16), colors.TEAL)
    canvas.circle(drone.ahead(_heading(drone), radius / 2), radius / 3.5, colors.BLACK)


def _draw_seeker_drone(canvas: kit.Canvas, drone: PlacedEntity, beams: Beams) -> None:
    corners = [(9, 0), (-7, 8), (-3, 0), (-7, -8)]
    color = colors.RED if drone.body.chase else colors.TEAL
    canvas.polygon([drone.ahead(_heading(drone), *corner) for corner in corners], color)


def _draw_chaingun_drone(canvas: kit.Canvas, drone: PlacedEntity, beams: Beams) -> None:
    barrel = _heading(drone)
    if drone.phase == FIRING:
        barrel = shot_direction(drone.attack)
        canvas.line(beams.line(drone, barrel), colors.RED, 1)
    canvas.rect((drone.x - 7, drone.y - 7), (14, 14), colors.RED if drone.phase == AIMING else colors.BROWN, 2.5)
    for aside in (-2, 2):
        canvas.line([drone.ahead(barrel, 0, aside), drone.ahead(barrel, 12, aside)], colors.BLACK, 2)


def _draw_laser_drone(canvas: kit.Canvas, drone: PlacedEntity, beams: Beams) -> None:
    if drone.phase == AIMING:
        canvas.line(beams.line(drone, _aim(drone)), _WARNING, 1)
    elif drone.phase == FIRING:
        canvas.line(beams.line(drone, _aim(drone)), colors.RED, 3)
    canvas.polygon(_star(drone, [9] * 4), colors.PINK, 2.5)
    canvas.circle((drone.x, drone.y), 2.5, colors.BLACK)


def _draw_laser_turret(canvas: kit.Canvas, turret: PlacedEntity, beams: Beams) -> None:
    canvas.line(beams.line(turret, _aim(turret)), colors.RED, 1.5)
    corners = [(7, 0), (-5, 6), (-5, -6)]
    canvas.polygon([turret.ahead(_aim(turret), *corner) for corner in corners], colors.PINK)


def _draw_rocket_launcher(canvas: kit.Canvas, launcher: PlacedEntity, beams: Beams) -> None:
    canvas.circle(launcher.home, 7.5, colors.ORANGE, 3)
    if launcher.phase == FIRING:
        canvas.line([launcher.ahead(_aim(launcher), -7), launcher.ahead(_aim(launcher), -15)], colors.ORANGE, 2)
        corners = [(2, 0), (-8, 3), (-8, -3)]
        canvas.polygon([launcher.ahead(_aim(launcher), *corner) for corner in corners], colors.RED)
    else:
        canvas.circle(launcher.home, 3, colors.RED if launcher.phase == AIMING else colors.BLACK)


def _draw_gauss_turret(canvas: kit.Canvas, turret: PlacedEntity, beams: Beams) -> None:
    attack = turret.attack
    if turret.phase == RESTING and attack.timer < _SHOT_FRAMES:
        canvas.line(beams.line(turret, _aim(turret)), colors.RED, 2)
    canvas.polygon(_star(turret, [9, 3.5] * 4), colors.PURPLE)
    if turret.phase != IDLE:
        color = colors.RED if turret.phase == FIRING else colors.PURPLE
        canvas.circle((attack.x, attack.y), 5, color, 1)
        canvas.line([(attack.x - 8, attack.y), (attack.x + 8, attack.y)], color, 1)
        canvas.line([(attack.x, attack.y - 8), (attack.x, attack.y + 8)], color, 1)


def _draw_evil_ninja(canvas: kit.Canvas, enemy: PlacedEntity, beams: Beams) -> None:
    if enemy.phase == FOLLOWING:
        draw_figure(canvas, enemy.x, enemy.y, colors.RED)
    else:
        color = colors.GREY if enemy.phase == IDLE else colors.RED
        canvas.circle((enemy.x, enemy.y), 9, color, 1)
        corners = _star(enemy, [6] * 4, math.tau / 8)
        canvas.line(corners[::2], colors.BLACK, 2)
        canvas.line(corners[1::2], colors.BLACK, 2)


def _draw_death_ball(canvas: kit.Canvas, ball: PlacedEntity, beams: Beams) -> None:
    canvas.polygon(_star(ball, [8.5, 5] * 8), colors.BLACK)
    canvas.circle((ball.x, ball.y), 2.5, colors.RED)


def _draw_mini(canvas: kit.Canvas, mini: PlacedEntity, beams: Beams) -> None:
    canvas.polygon(_star(mini, [7, 2.5] * 3, math.tau / 4), colors.BLACK)


def _draw_floor_guard(canvas: kit.Canvas, guard: PlacedEntity, beams: Beams) -> None:
    x, y = guard.x, guard.y
    canvas.polygon([(x - 7, y + 6), (x - 4, y - 4), (x + 4, y - 4), (x + 7, y + 6)], colors.PURPLE)
    canvas.circle((x, y), 2, colors.TEXT)


def _draw_thwump(canvas: kit.Canvas, thwump: PlacedEntity, beams: Beams) -> None:
    canvas.rect((thwump.x - 9, thwump.y - 9), (18, 18), colors.GREY, rounding=2)
    canvas.line([thwump.ahead(thwump.facing, 8, -9), thwump.ahead(thwump.facing, 8, 9)], colors.RED, 3)


def _draw_shove_thwump(canvas: kit.Canvas, thwump: PlacedEntity, beams: Beams) -> None:
    canvas.rect((thwump.x - 12, thwump.y - 12), (24, 24), colors.GREY, rounding=2)
    canvas.circle((thwump.x, thwump.y), 4, colors.RED)


ENEMIES: dict[int, Callable[[kit.Canvas, PlacedEntity, Beams], None]] = {
    kinds.ZAP_DRONE: _draw_zap_drone,
    kinds.MICRO_DRONE: _draw_zap_drone,
    kinds.SEEKER_DRONE: _draw_seeker_drone,
    kinds.CHAINGUN_DRONE: _draw_chaingun_drone,
    kinds.LASER_DRONE: _draw_laser_drone,
    kinds.LASER_TURRET: _draw_laser_turret,
    kinds.ROCKET_LAUNCHER: _draw_rocket_launcher,
    kinds.GAUSS_TURRET: _draw_gauss_turret,
    kinds.EVIL_NINJA: _draw_evil_ninja,
    kinds.DEATH_BALL: _draw_death_ball,
    kinds.MINI: _draw_mini,
    kinds.FLOOR_GUARD: _draw_floor_guard,
    kinds.THWUMP: _draw_thwump,
    kinds.SHOVE_THWUMP: _draw_shove_thwump,
}
