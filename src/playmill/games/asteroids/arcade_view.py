"""The arcade game as `playmill play` runs it."""

import cmath
import math
from collections.abc import Collection

from playmill import kit
from playmill.games.asteroids import art
from playmill.games.asteroids.arcade import FULL_ENERGY, SHOT_ENERGY, SPARK_FRAMES, Thing, World
from playmill.games.asteroids.arena import FRAME_RATE, HEIGHT, WIDTH, Rules
from playmill.kit.drawing import Point

_COLORS = {
    "player": art.PLAYER,
    "shot": (255, 244, 190),
    "asteroid": (176, 168, 190),
    "follower": (190, 120, 255),
    "shooter": art.PHASE_COLORS[1],
    "bolt": art.PHASE_COLORS[1],
    "hunter": art.PHASE_COLORS[2],
}
_SHAPES = {
    "follower": ((1.1, 0.0), (0.0, 0.85), (-0.9, 0.0), (0.0, -0.85)),
    "shooter": ((1.0, 0.0), (0.5, 0.87), (-0.5, 0.87), (-1.0, 0.0), (-0.5, -0.87), (0.5, -0.87)),
    "hunter": art.HUNTER_SHAPE,
}
_KILLERS = {"hunter": "The trained hunter caught you", "asteroid": "You hit an asteroid", "bolt": "A shooter got you"}
_HELP_FRAMES = 6 * FRAME_RATE
_CORNERS = 11  # of an asteroid


class AsteroidsArcade:
    width, height, ticks_per_second = WIDTH, HEIGHT, float(FRAME_RATE)

    def __init__(self, rules: Rules, agent: kit.Agent, seed: int) -> None:
        self.world = World(agent, rules, seed)

    def tick(self, keys: Collection[str]) -> None:
        self.world.tick(keys)

    def summary(self) -> dict[str, float]:
        world = self.world
        return {"score": world.score, "best_score": world.best_score, "games": world.games, "shots": world.shots_fired}

    def draw(self, canvas: kit.Canvas) -> None:
        world, middle = self.world, WIDTH / 2
        art.draw_sky(canvas, (WIDTH, HEIGHT))
        for thing in world.things:
            _draw_thing(canvas, thing, world.frames)
        if not world.killed_by:
            flame = art.flicker(world.frames) * bool(world.player.velocity)
            art.draw_trail(canvas, [_point(place) for place in world.player.trail][::2], art.PLAYER, 30)
            art.draw_ship(canvas, art.PLAYER_SHAPE, _point(world.player.place), world.facing, 20, art.PLAYER, flame)

        canvas.text(str(world.score), (36, 50), 46, art.INK)
        canvas.text(f"best {world.best_score}", (38, 94), 20, art.FAINT)
        canvas.text("energy", (WIDTH - 290, 46), 20, art.FAINT, "right")
        canvas.rect((WIDTH - 276, 36), (240, 20), (28, 34, 60), rounding=6)
        charge = art.PLAYER if world.energy >= 4 * SHOT_ENERGY else art.PHASE_COLORS[2]
        canvas.rect((WIDTH - 276, 36), (240 * world.energy / FULL_ENERGY, 20), charge, rounding=6)
        if world.killed_by:
            canvas.text("GAME OVER", (middle, 370), 80, art.INK, "centre")
            canvas.text(
                _KILLERS.get(world.killed_by, f"A {world.killed_by} rammed you"), (middle, 445), 28, art.INK, "centre"
            )
            canvas.text("enter: play again      esc: quit", (middle, 500), 22, art.FAINT, "centre")
        elif world.frames < _HELP_FRAMES:
            keys = "arrows: fly      space: shoot      p: pause      The red ship has learned to hunt you."
            canvas.text(keys, (middle, HEIGHT - 44), 22, art.FAINT, "centre")


def _point(place: complex) -> Point:
    return place.real, place.imag


def _draw_thing(canvas: kit.Canvas, thing: Thing, frame: int) -> None:
    centre = _point(thing.place)
    if thing.kind == "spark":
        canvas.circle(centre, thing.radius, kit.mix(art.SPACE, _COLORS[thing.of], thing.count / SPARK_FRAMES))
        return
    color = _COLORS[thing.kind]
    if thing.kind == "asteroid":
        sizes = [0.98 + 0.16 * math.sin(corner * corner * 1.3 + thing.look * 100) for corner in range(_CORNERS)]
        shape = [art.toward((0, 0), corner * math.tau / _CORNERS, size) for corner, size in enumerate(sizes)]
        spin = (thing.look - 0.5) * frame / 20
        outline = art.turned(shape, centre, spin, thing.radius)
        canvas.polygon(outline, (34, 32, 50))
        canvas.polygon(outline, color, 2.2)
        for angle, away, size in ((0.0, 0.4, 0.22), (2.4, 0.45, 0.13)):
            canvas.circle(art.toward(centre, spin + angle, away * thing.radius), size * thing.radius, (70, 66, 94), 2)
    elif thing.kind in _SHAPES:
        art.draw_trail(canvas, [_point(place) for place in thing.trail][::3], color, 30)
        flame = art.flicker(frame) * (thing.kind == "hunter")
        art.draw_ship(canvas, _SHAPES[thing.kind], centre, cmath.phase(thing.velocity), thing.radius, color, flame)
    else:
        art.draw_trail(canvas, [*map(_point, list(thing.trail)[-5:]), centre], color, 30)
        canvas.glow(centre, 5 * thing.radius, kit.mix((0, 0, 0), color, 0.6))
        canvas.circle(centre, thing.radius, color)
