"""The arcade game: a person flies the player's ship among asteroids and enemies, one of which is the trained hunter."""

import math
import random
from collections import deque
from collections.abc import Collection
from dataclasses import dataclass, field
from types import SimpleNamespace
from typing import Any, Literal

from playmill import kit
from playmill.games.asteroids import observation
from playmill.games.asteroids.arena import (
    CENTRE_X,
    CENTRE_Y,
    FRAME_RATE,
    HEIGHT,
    HUNTER_RADIUS,
    HUNTER_SPEED,
    PLAYER_HIT_RADIUS,
    TICK,
    WIDTH,
    Body,
    Hunt,
    Rules,
)
from playmill.games.asteroids.rules import fly, measure_distance

PLAYER_SPEED, PLAYER_TURN = 200.0, math.radians(200)
SHOT_RADIUS, SHOT_SPEED, SHOT_BOUNCES, SHOT_KEPT_SPEED, SHOT_FRAMES = 5.0, 500.0, 3, 0.9, 6
FULL_ENERGY, SHOT_ENERGY, REFILL_RATE, REFILL_FRAMES = 100.0, 5.0, 30.0, 24
SMALLEST_ASTEROID, ASTEROID_SPEEDS, SPLIT_TURNS, SPLIT_GAIN = 20.0, (100.0, 150.0), (20.0, 50.0), 1.2
FOLLOWER_RADIUS, FOLLOWER_SPEEDS, CHASE_SPEED, CHASE_RANGE, CHASE_EASE = 15.0, (40.0, 60.0), 100.0, 600.0, 2.0
SHOOTER_RADIUS, SHOOTER_SPEEDS, FIRE_RANGE, FIRE_FRAMES = 18.0, (64.0, 96.0), 400.0, 2 * FRAME_RATE
BOLT_RADIUS, BOLT_SPEED = 4.0, 200.0
ARRIVAL_FRAMES, MAX_ENEMIES, ENTRY_SPREAD = 3 * FRAME_RATE, 2, math.radians(30)
ASTEROID_SCORE, SMALLEST_SCORE, ENEMY_SCORE = 1, 2, 5
SPARK_FRAMES = 40

Kind = Literal["player", "shot", "asteroid", "follower", "shooter", "bolt", "hunter", "spark"]

_SHOOTABLE: tuple[Kind, ...] = ("asteroid", "follower", "shooter", "hunter")
_DEADLY: tuple[Kind, ...] = (*_SHOOTABLE, "bolt")


@dataclass(eq=False)
class Thing:
    """Places and velocities are complex numbers: x + yj."""

    kind: Kind
    place: complex
    velocity: complex
    radius: float
    count: int = 0  # a shot's bounces, frames until a shooter may fire, or frames that a spark has left
    look: float = 0.0  # decides an asteroid's outline and spin
    of: Kind = "spark"  # what a spark came from
    trail: deque[complex] = field(default_factory=lambda: deque(maxlen=40))


def _unit(angle: float) -> complex:
    return complex(math.cos(angle), math.sin(angle))


def _along(vector: complex, length: float) -> complex:
    return vector * (length / max(abs(vector), 1e-9))


class World:
    def __init__(self, agent: kit.Agent, rules: Rules, seed: int) -> None:
        self._agent, self._rules, self._random = agent, rules, random.Random(seed)
        self._hunt = kit.records(Hunt, 1)[0]
        self.best_score = self.games = self.shots_fired = 0
        self.restart()

    def restart(self) -> None:
        self.player = Thing("player", complex(CENTRE_X, CENTRE_Y), 0j, PLAYER_HIT_RADIUS)
        self.things: list[Thing] = []
        self.facing, self.energy = -math.pi / 2, FULL_ENERGY
        self.frames = self.score = 0
        self.killed_by: Kind | None = None
        self._shot_at, self._hunter_due = -REFILL_FRAMES, ARRIVAL_FRAMES
        self.games += 1

    def tick(self, keys: Collection[str]) -> None:
        if self.killed_by and "return" in keys:
            self.restart()
        self.frames += 1
        if not self.killed_by:
            self._pilot(keys)
            self._arrive()
        self.things = [thing for thing in list(self.things) if self._move(thing)] + self._bolts()
        self._collide()

    def _pilot(self, keys: Collection[str]) -> None:
        def pressed(*names: str) -> bool:
            return any(name in keys for name in names)

        self.facing += (pressed("right", "d") - pressed("left", "a")) * PLAYER_TURN * TICK
        self.player.velocity = _unit(self.facing) * PLAYER_SPEED * (pressed("up", "w") - pressed("down", "s"))
        self._move(self.player)
        since_shot = self.frames - self._shot_at
        if pressed("space") and since_shot >= SHOT_FRAMES and self.energy >= SHOT_ENERGY:
            nose = self.player.place + _unit(self.facing) * 20
            self.things.append(Thing("shot", nose, _unit(self.facing) * SHOT_SPEED, SHOT_RADIUS))
            self.energy, self._shot_at, self.shots_fired = self.energy - SHOT_ENERGY, self.frames, self.shots_fired + 1
        elif since_shot > REFILL_FRAMES:
            self.energy = min(FULL_ENERGY, self.energy + REFILL_RATE * TICK)

    def _arrive(self) -> None:
        draw = self._random
        if self.frames % ARRIVAL_FRAMES == 0:
            self._enter("asteroid", SMALLEST_ASTEROID * draw.randint(1, 3), draw.uniform(*ASTEROID_SPEEDS))
            if sum(thing.kind in ("follower", "shooter") for thing in self.things) < MAX_ENEMIES:
                if draw.random() < 0.5:
                    self._enter("follower", FOLLOWER_RADIUS, draw.uniform(*FOLLOWER_SPEEDS))
                else:
                    self._enter("shooter", SHOOTER_RADIUS, draw.uniform(*SHOOTER_SPEEDS))
        if self.frames == self._hunter_due:
            hunter = self._enter("hunter", HUNTER_RADIUS, HUNTER_SPEED)
            hunter.velocity = _along(self.player.place - hunter.place, HUNTER_SPEED)

    def _enter(self, kind: Kind, radius: float, speed: float) -> Thing:
        """From just outside an edge, roughly inward, and not on top of the player."""
        draw, place, edge = self._random, self.player.place, 0
        while abs(place - self.player.place) < 200:
            edge, x, y = draw.randrange(4), draw.uniform(0, WIDTH), draw.uniform(0, HEIGHT)
            place = complex(*[(-radius, y), (x, -radius), (WIDTH + radius, y), (x, HEIGHT + radius)][edge])
        velocity = _unit(edge * math.pi / 2 + draw.uniform(-ENTRY_SPREAD, ENTRY_SPREAD)) * speed
        self.things.append(Thing(kind, place, velocity, radius, look=draw.random()))
        return self.things[-1]

    def _move(self, thing: Thing) -> bool:
        """False if the thing is gone."""
        thing.trail.append(thing.place)
        if thing.kind == "hunter":
            self._steer(thing)
            return True
        gap = self.player.place - thing.place
        if thing.kind == "follower" and abs(gap) < CHASE_RANGE and not self.killed_by:
            thing.velocity += (_along(gap, CHASE_SPEED) - thing.velocity) * CHASE_EASE * TICK
        thing.place += thing.velocity * TICK
        match thing.kind:
            case "asteroid":
                _bounce(thing)
            case "shot" if _bounce(thing):
                thing.velocity, thing.count = thing.velocity * SHOT_KEPT_SPEED, thing.count + 1
                return thing.count <= SHOT_BOUNCES
            case "bolt":
                return 0 <= thing.place.real <= WIDTH and 0 <= thing.place.imag <= HEIGHT
            case "spark":
                thing.velocity, thing.count = thing.velocity * 0.96, thing.count - 1
                return thing.count > 0
            case "player" | "follower" | "shooter":
                _wrap(thing)
        return True

    def _steer(self, hunter: Thing) -> None:
        """By the rules that it was trained with.

        A scripted player away from the centre soon comes back, and the hunter has learned to wait for that. A person
        need not, so the hunter is shown an arena that has them at its centre.
        """
        hunt, centre = self._hunt, complex(CENTRE_X, CENTRE_Y)
        _embody(hunt.hunter, hunter.place - self.player.place + centre, hunter.velocity)
        _embody(hunt.player, centre, self.player.velocity)
        measure_distance(hunt)
        seen: Any = SimpleNamespace(**{name: [0.0] * each.size for name, each in observation.FIELDS.items()})
        observation.observe(hunt, self._rules, seen)
        _embody(hunt.hunter, hunter.place, hunter.velocity)
        fly(hunt.hunter, float(self._agent(vars(seen))["steer"]))
        hunter.place = complex(hunt.hunter.x, hunt.hunter.y)
        hunter.velocity = complex(hunt.hunter.speed_x, hunt.hunter.speed_y)

    def _bolts(self) -> list[Thing]:
        bolts = []
        for shooter in (thing for thing in self.things if thing.kind == "shooter"):
            shooter.count, gap = max(shooter.count - 1, 0), self.player.place - shooter.place
            if shooter.count == 0 and abs(gap) < FIRE_RANGE and not self.killed_by:
                shooter.count = FIRE_FRAMES
                bolts.append(Thing("bolt", shooter.place, _along(gap, BOLT_SPEED), BOLT_RADIUS))
        return bolts

    def _collide(self) -> None:
        if self.killed_by:
            return
        for shot in [thing for thing in self.things if thing.kind == "shot"]:
            if target := self._touching(shot, _SHOOTABLE):
                self.things.remove(shot)
                self._destroy(target)
        if killer := self._touching(self.player, _DEADLY):
            self.killed_by, self.player.velocity = killer.kind, 0j
            self._scatter(self.player, 40)

    def _touching(self, one: Thing, kinds: Collection[Kind]) -> Thing | None:
        near = (other for other in self.things if abs(other.place - one.place) < other.radius + one.radius)
        return next((other for other in near if other.kind in kinds), None)

    def _destroy(self, thing: Thing) -> None:
        self.things.remove(thing)
        self._scatter(thing, 16)
        if thing.kind == "hunter":
            self._hunter_due = self.frames + ARRIVAL_FRAMES
        if thing.kind != "asteroid":
            self.score += ENEMY_SCORE
        elif thing.radius <= SMALLEST_ASTEROID:
            self.score += SMALLEST_SCORE
        else:
            self.score += ASTEROID_SCORE
            turn, radius = math.radians(self._random.uniform(*SPLIT_TURNS)), thing.radius - SMALLEST_ASTEROID
            for side in (turn, -turn):
                velocity = thing.velocity * _unit(side) * SPLIT_GAIN
                self.things.append(Thing("asteroid", thing.place, velocity, radius, look=self._random.random()))
        self.best_score = max(self.best_score, self.score)

    def _scatter(self, thing: Thing, sparks: int) -> None:
        for _ in range(sparks):
            velocity = _unit(self._random.uniform(0, math.tau)) * self._random.uniform(60, 320)
            self.things.append(Thing("spark", thing.place, velocity, 2.5, SPARK_FRAMES, of=thing.kind))


def _embody(body: Body, place: complex, velocity: complex) -> None:
    body.x, body.y, body.speed_x, body.speed_y = place.real, place.imag, velocity.real, velocity.imag


def _bounce(thing: Thing) -> bool:
    """Only what is moving outward turns, so a newcomer gets in."""
    place, (x, y), reach = thing.place, (thing.velocity.real, thing.velocity.imag), thing.radius
    across = (place.real < reach and x < 0) or (place.real > WIDTH - reach and x > 0)
    down = (place.imag < reach and y < 0) or (place.imag > HEIGHT - reach and y > 0)
    thing.velocity = complex(-x if across else x, -y if down else y)
    return across or down


def _wrap(thing: Thing) -> None:
    reach = 0.0 if thing.kind == "player" else thing.radius  # an enemy enters from just outside
    x, y = thing.place.real + reach, thing.place.imag + reach
    thing.place = complex(x % (WIDTH + 2 * reach) - reach, y % (HEIGHT + 2 * reach) - reach)
