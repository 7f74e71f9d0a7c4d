"""The arcade game as `playmill play` runs and draws it. A canvas unit is one pixel of the arena."""

import cmath
import math
from collections.abc import Collection

from playmill import kit
from playmill.games.asteroids import art
from playmill.games.asteroids.arcade import MAX_ENERGY, SHOT_ENERGY, SPARK_FRAMES, ArcadeWorld, Sprite
from playmill.games.asteroids.arena import FRAME_RATE, HEIGHT, WIDTH, HuntTables
from playmill.kit.typing import Point

_COLORS = {
    "player": art.BLUE,
    "shot": (255, 244, 190),
    "asteroid": (176, 168, 190),
    "follower": (190, 120, 255),
    "shooter": art.AMBER,
    "bolt": art.AMBER,
    "hunter": art.RED,
}
_ENEMY_SHAPES = {
    "follower": ((1.1, 0.0), (0.0, 0.85), (-0.9, 0.0), (0.0, -0.85)),
    "shooter": ((1.0, 0.0), (0.5, 0.87), (-0.5, 0.87), (-1.0, 0.0), (-0.5, -0.87), (0.5, -0.87)),
    "hunter": art.HUNTER_SHAPE,
}

_ASTEROID_CORNERS = 11
_ASTEROID_FILL = (34, 32, 50)
_CRATER_COLOR = (70, 66, 94)
_CRATERS = ((0.0, 0.4, 0.22), (2.4, 0.45, 0.13))  # the angle, then the distance and radius in radii of the asteroid

_ENERGY_BAR_CORNER = (WIDTH - 276, 36)
_ENERGY_BAR_SIZE = (240, 20)
_EMPTY_BAR_COLOR = (28, 34, 60)
_LOW_ENERGY = 4 * SHOT_ENERGY  # below this the bar is red

_HELP = "arrows: fly      space: shoot      p: pause      The red ship has learned to hunt you."
_HELP_FRAMES = 6 * FRAME_RATE
_DEATH_MESSAGES = {
    "hunter": "The trained hunter caught you",
    "asteroid": "You hit an asteroid",
    "bolt": "A shooter got you",
    "follower": "A follower rammed you",
    "shooter": "A shooter rammed you",
}


class AsteroidsArcade:
    """The `kit.Arcade` of asteroids."""

    width = WIDTH
    height = HEIGHT
    ticks_per_second = float(FRAME_RATE)

    def __init__(self, tables: HuntTables, agent: kit.ArcadeAgent, seed: int) -> None:
        self.world = ArcadeWorld(agent, tables, seed)

    def tick(self, keys: Collection[str]) -> None:
        self.world.tick(keys)

    def summary(self) -> dict[str, float]:
        return {
            "score": self.world.score,
            "best_score": self.world.best_score,
            "games": self.world.games_played,
            "shots": self.world.shots_fired,
        }

    def draw(self, canvas: kit.Canvas) -> None:
        world = self.world
        art.draw_sky(canvas, (WIDTH, HEIGHT))
        for sprite in world.sprites:
            _draw_sprite(canvas, sprite, world.frames)
        if not world.killed_by:
            _draw_player(canvas, world)

        canvas.text(str(world.score), (36, 50), 46, art.WHITE)
        canvas.text(f"best {world.best_score}", (38, 94), 20, art.GREY)
        _draw_energy_bar(canvas, world.energy)
        if world.killed_by:
            canvas.text("GAME OVER", (WIDTH / 2, 370), 80, art.WHITE, "centre")
            canvas.text(_DEATH_MESSAGES[world.killed_by], (WIDTH / 2, 445), 28, art.WHITE, "centre")
            canvas.text("enter: play again      esc: quit", (WIDTH / 2, 500), 22, art.GREY, "centre")
        elif world.frames < _HELP_FRAMES:
            canvas.text(_HELP, (WIDTH / 2, HEIGHT - 44), 22, art.GREY, "centre")


def _point(position: complex) -> Point:
    return position.real, position.imag


def _trail(sprite: Sprite) -> list[Point]:
    return [_point(position) for position in sprite.trail]


def _draw_energy_bar(canvas: kit.Canvas, energy: float) -> None:
    width, height = _ENERGY_BAR_SIZE
    color = art.RED if energy < _LOW_ENERGY else art.BLUE
    canvas.text("energy", (WIDTH - 290, 46), 20, art.GREY, "right")
    canvas.rect(_ENERGY_BAR_CORNER, _ENERGY_BAR_SIZE, _EMPTY_BAR_COLOR, rounding=6)
    canvas.rect(_ENERGY_BAR_CORNER, (width * energy / MAX_ENERGY, height), color, rounding=6)


def _draw_player(canvas: kit.Canvas, world: ArcadeWorld) -> None:
    player = world.player
    flame = art.flame_length(world.frames) if player.velocity else 0.0
    art.draw_trail(canvas, _trail(player)[::2], art.BLUE)
    art.draw_ship(canvas, art.PLAYER_SHAPE, _point(player.position), world.heading, art.PLAYER_RADIUS, art.BLUE, flame)


def _draw_sprite(canvas: kit.Canvas, sprite: Sprite, frame: int) -> None:
    match sprite.kind:
        case "asteroid":
            _draw_asteroid(canvas, sprite, frame)
        case "follower" | "shooter" | "hunter":
            _draw_enemy(canvas, sprite, frame)
        case "shot" | "bolt":
            _draw_projectile(canvas, sprite)
        case "spark":
            fading_color = kit.mix(art.BACKGROUND, _COLORS[sprite.source], sprite.countdown / SPARK_FRAMES)
            canvas.circle(_point(sprite.position), sprite.radius, fading_color)


def _draw_asteroid(canvas: kit.Canvas, asteroid: Sprite, frame: int) -> None:
    """Draw a slowly spinning, lumpy rock with two craters."""
    shape = []
    for corner in range(_ASTEROID_CORNERS):
        noise = math.sin(corner * corner * 1.3 + asteroid.appearance * 100)
        shape.append(art.point_at((0, 0), corner * math.tau / _ASTEROID_CORNERS, 0.98 + 0.16 * noise))
    centre = _point(asteroid.position)
    rotation = (asteroid.appearance - 0.5) * frame / 20
    outline = art.transform(shape, centre, rotation, asteroid.radius)
    canvas.polygon(outline, _ASTEROID_FILL)
    canvas.polygon(outline, _COLORS["asteroid"], art.OUTLINE_WIDTH)
    for angle, distance, radius in _CRATERS:
        crater = art.point_at(centre, rotation + angle, distance * asteroid.radius)
        canvas.circle(crater, radius * asteroid.radius, _CRATER_COLOR, width=2)


def _draw_enemy(canvas: kit.Canvas, enemy: Sprite, frame: int) -> None:
    color = _COLORS[enemy.kind]
    heading = cmath.phase(enemy.velocity)
    flame = art.flame_length(frame) if enemy.kind == "hunter" else 0.0
    art.draw_trail(canvas, _trail(enemy)[::3], color)
    art.draw_ship(canvas, _ENEMY_SHAPES[enemy.kind], _point(enemy.position), heading, enemy.radius, color, flame)


def _draw_projectile(canvas: kit.Canvas, projectile: Sprite) -> None:
    centre = _point(projectile.position)
    color = _COLORS[projectile.kind]
    art.draw_trail(canvas, [*_trail(projectile)[-5:], centre], color)
    canvas.glow(centre, 5 * projectile.radius, kit.mix(art.BLACK, color, 0.6))
    canvas.circle(centre, projectile.radius, color)
