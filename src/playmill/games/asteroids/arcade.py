"""The rules of the arcade game, in which a person flies among asteroids and enemies, and the trained hunter is one.

This is plain Python. Units are pixels, seconds and radians, and a vector is a complex number x + yj.
"""

import cmath
import math
import random
from collections import deque
from collections.abc import Collection
from dataclasses import dataclass, field
from types import SimpleNamespace
from typing import Literal, cast

from playmill import kit
from playmill.games.asteroids import observation
from playmill.games.asteroids.arena import (
    CENTRE_X,
    CENTRE_Y,
    FRAME_RATE,
    FRAME_SECONDS,
    HEIGHT,
    HUNTER_RADIUS,
    HUNTER_SPEED,
    MIN_DISTANCE,
    PLAYER_HIT_RADIUS,
    WIDTH,
    Hunt,
    HuntTables,
    Ship,
    is_inside,
)
from playmill.games.asteroids.rules import move_hunter, update_distance

CENTRE = complex(CENTRE_X, CENTRE_Y)

PLAYER_SPEED = 200.0
PLAYER_TURN_RATE = math.radians(200)
PLAYER_NOSE = 20  # shots start this far ahead of its centre

SHOT_RADIUS = 5.0
SHOT_SPEED = 500.0
SHOT_RELOAD_FRAMES = 6
SHOT_BOUNCE_SLOWDOWN = 0.9
MAX_SHOT_BOUNCES = 3

MAX_ENERGY = 100.0
SHOT_ENERGY = 5.0
REFILL_RATE = 30.0  # energy a second
REFILL_DELAY_FRAMES = 24  # after the last shot

# Each pair of numbers below is the range of a uniform draw.
ASTEROID_RADIUS_STEP = 20.0  # the radius of the smallest, and how much smaller a piece is than its parent
ASTEROID_SIZES = 3
ASTEROID_SPEEDS = (100.0, 150.0)
SPLIT_DEGREES = (20.0, 50.0)  # between the course of a piece and that of its parent
SPLIT_SPEEDUP = 1.2

FOLLOWER_RADIUS = 15.0
FOLLOWER_SPEEDS = (40.0, 60.0)  # as it enters
CHASE_RANGE = 600.0
CHASE_SPEED = 100.0
CHASE_EASING = 2.0  # per second: how fast a follower's velocity approaches the velocity of a direct chase

SHOOTER_RADIUS = 18.0
SHOOTER_SPEEDS = (64.0, 96.0)
FIRE_RANGE = 400.0
FIRE_RELOAD_FRAMES = 2 * FRAME_RATE
BOLT_RADIUS = 4.0
BOLT_SPEED = 200.0

SPAWN_FRAMES = 3 * FRAME_RATE  # between two arrivals
SPAWN_SPREAD = math.radians(30)  # to either side of straight inward
MIN_SPAWN_DISTANCE = 200  # from the player
MAX_SCRIPTED_ENEMIES = 2

ASTEROID_SCORE = 1
SMALLEST_ASTEROID_SCORE = 2
ENEMY_SCORE = 5

SPARK_RADIUS = 2.5
SPARK_SPEEDS = (60, 320)
SPARK_SLOWDOWN = 0.96  # in each frame
SPARK_FRAMES = 40
PLAYER_SPARKS = 40
TARGET_SPARKS = 16

TRAIL_FRAMES = 40

# The player fires shots, and a shooter fires bolts. Sparks are harmless.
SpriteKind = Literal["player", "shot", "asteroid", "follower", "shooter", "bolt", "hunter", "spark"]
SCRIPTED_ENEMIES: tuple[SpriteKind, ...] = ("follower", "shooter")
SHOOTABLE: tuple[SpriteKind, ...] = (*SCRIPTED_ENEMIES, "asteroid", "hunter")
DEADLY: tuple[SpriteKind, ...] = (*SHOOTABLE, "bolt")


@dataclass(eq=False)
class Sprite:
    """Anything that moves in the arena. It collides as a circle."""

    kind: SpriteKind
    position: complex
    velocity: complex
    radius: float
    bounces: int = 0  # of a shot
    countdown: int = 0  # frames until a shooter may fire, or until a spark goes out
    appearance: float = 0.0  # a number from 0 to 1 that decides an asteroid's outline and spin
    source: SpriteKind = "spark"  # what a spark came from, which gives it its colour
    trail: deque[complex] = field(default_factory=lambda: deque(maxlen=TRAIL_FRAMES))  # past positions, oldest first


class ArcadeWorld:
    """The state and rules of the arcade game. `agent` steers the hunter."""

    def __init__(self, agent: kit.ArcadeAgent, tables: HuntTables, seed: int) -> None:
        self._agent = agent
        self._tables = tables
        self._rng = random.Random(seed)
        self._hunt = kit.records(Hunt, 1)[0]  # scratch, for calling the rules of the hunt
        self.best_score = 0
        self.games_played = 0
        self.shots_fired = 0
        self.restart()

    def restart(self) -> None:
        """Start a new game in an empty arena."""
        self.player = Sprite("player", CENTRE, 0j, PLAYER_HIT_RADIUS)
        self.sprites: list[Sprite] = []  # all but the player
        self.heading = -math.pi / 2  # the player faces up
        self.energy = MAX_ENERGY
        self.frames = 0
        self.score = 0
        self.killed_by: SpriteKind | None = None
        self.games_played += 1
        self._last_shot_frame = -REFILL_DELAY_FRAMES
        self._hunter_spawn_frame = SPAWN_FRAMES

    def tick(self, keys: Collection[str]) -> None:
        """Advance by one frame, with `keys` held down. After the player's death, everything else drifts on."""
        if self.killed_by and "return" in keys:
            self.restart()
        self.frames += 1
        if not self.killed_by:
            self._fly_player(keys)
            self._shoot_or_refill(keys)
            self._spawn_arrivals()
        for sprite in self.sprites:
            self._move(sprite)
        self.sprites = [sprite for sprite in self.sprites if not _has_expired(sprite)]
        if not self.killed_by:
            self._fire_bolts()
            self._resolve_collisions()

    def _of_kind(self, *kinds: SpriteKind) -> list[Sprite]:
        return [sprite for sprite in self.sprites if sprite.kind in kinds]

    def _fly_player(self, keys: Collection[str]) -> None:
        turn = _key_axis(keys, positive={"right", "d"}, negative={"left", "a"})
        thrust = _key_axis(keys, positive={"up", "w"}, negative={"down", "s"})
        self.heading += turn * PLAYER_TURN_RATE * FRAME_SECONDS
        self.player.velocity = cmath.rect(thrust * PLAYER_SPEED, self.heading)
        self._move(self.player)

    def _shoot_or_refill(self, keys: Collection[str]) -> None:
        frames_since_shot = self.frames - self._last_shot_frame
        if "space" in keys and frames_since_shot >= SHOT_RELOAD_FRAMES and self.energy >= SHOT_ENERGY:
            nose = self.player.position + cmath.rect(PLAYER_NOSE, self.heading)
            self.sprites.append(Sprite("shot", nose, cmath.rect(SHOT_SPEED, self.heading), SHOT_RADIUS))
            self.energy -= SHOT_ENERGY
            self.shots_fired += 1
            self._last_shot_frame = self.frames
        elif frames_since_shot > REFILL_DELAY_FRAMES:
            self.energy = min(MAX_ENERGY, self.energy + REFILL_RATE * FRAME_SECONDS)

    def _spawn_arrivals(self) -> None:
        """Add the asteroid, the scripted enemy and the hunter, if they are due in this frame."""
        rng = self._rng
        if self.frames % SPAWN_FRAMES == 0:
            radius = ASTEROID_RADIUS_STEP * rng.randint(1, ASTEROID_SIZES)
            self._spawn("asteroid", radius, rng.uniform(*ASTEROID_SPEEDS))
            if len(self._of_kind(*SCRIPTED_ENEMIES)) < MAX_SCRIPTED_ENEMIES:
                if rng.random() < 0.5:
                    self._spawn("follower", FOLLOWER_RADIUS, rng.uniform(*FOLLOWER_SPEEDS))
                else:
                    self._spawn("shooter", SHOOTER_RADIUS, rng.uniform(*SHOOTER_SPEEDS))
        if self.frames == self._hunter_spawn_frame:
            hunter = self._spawn("hunter", HUNTER_RADIUS, HUNTER_SPEED)
            hunter.velocity = _with_length(self.player.position - hunter.position, HUNTER_SPEED)

    def _spawn(self, kind: SpriteKind, radius: float, speed: float) -> Sprite:
        """Add and return a sprite just outside a random edge, away from the player, that heads roughly inward."""
        rng = self._rng
        while True:
            edge = rng.randrange(4)  # left, top, right or bottom
            x = rng.uniform(0, WIDTH)
            y = rng.uniform(0, HEIGHT)
            entry_points = [(-radius, y), (x, -radius), (WIDTH + radius, y), (x, HEIGHT + radius)]
            position = complex(*entry_points[edge])
            if abs(position - self.player.position) >= MIN_SPAWN_DISTANCE:
                break
        inward = edge * math.pi / 2
        velocity = cmath.rect(speed, inward + rng.uniform(-SPAWN_SPREAD, SPAWN_SPREAD))
        sprite = Sprite(kind, position, velocity, radius, appearance=rng.random())
        self.sprites.append(sprite)
        return sprite

    def _move(self, sprite: Sprite) -> None:
        """Move a sprite for one frame, in the way of its kind."""
        sprite.trail.append(sprite.position)
        if sprite.kind == "hunter":
            self._move_hunter(sprite)
            return
        to_player = self.player.position - sprite.position
        if sprite.kind == "follower" and abs(to_player) < CHASE_RANGE and not self.killed_by:
            chase_velocity = _with_length(to_player, CHASE_SPEED)
            sprite.velocity += (chase_velocity - sprite.velocity) * CHASE_EASING * FRAME_SECONDS
        sprite.position += sprite.velocity * FRAME_SECONDS
        match sprite.kind:
            case "player":
                _wrap_around(sprite, margin=0.0)
            case "follower" | "shooter":
                _wrap_around(sprite, margin=sprite.radius)  # an enemy enters from just outside
            case "asteroid":
                _bounce_off_walls(sprite)
            case "shot":
                if _bounce_off_walls(sprite):
                    sprite.velocity *= SHOT_BOUNCE_SLOWDOWN
                    sprite.bounces += 1
            case "spark":
                sprite.velocity *= SPARK_SLOWDOWN
                sprite.countdown -= 1

    def _move_hunter(self, hunter: Sprite) -> None:
        """Let the agent steer the hunter, by the rules that it was trained with."""
        steer = float(self._agent(self._observe(hunter))["steer"])
        ship = self._hunt.hunter
        _set_motion(ship, hunter.position, hunter.velocity)
        move_hunter(ship, steer)
        hunter.position = complex(ship.x, ship.y)
        hunter.velocity = complex(ship.speed_x, ship.speed_y)

    def _observe(self, hunter: Sprite) -> dict[str, list[float]]:
        """Return the hunter's observation, by field name.

        A scripted player away from the centre soon comes back, and the hunter has learned to wait for that. A person
        need not come back, so the hunter is shown an arena that has the player at its centre.
        """
        hunt = self._hunt
        _set_motion(hunt.hunter, hunter.position - self.player.position + CENTRE, hunter.velocity)
        _set_motion(hunt.player, CENTRE, self.player.velocity)
        update_distance(hunt)
        fields = {name: [0.0] * vector.size for name, vector in observation.FIELDS.items()}
        observation.observe(hunt, self._tables, cast(kit.Observation, SimpleNamespace(**fields)))
        return fields

    def _fire_bolts(self) -> None:
        """Let each shooter that has reloaded fire at the player, if the player is in range."""
        for shooter in self._of_kind("shooter"):
            shooter.countdown = max(shooter.countdown - 1, 0)
            to_player = self.player.position - shooter.position
            if shooter.countdown == 0 and abs(to_player) < FIRE_RANGE:
                shooter.countdown = FIRE_RELOAD_FRAMES
                self.sprites.append(Sprite("bolt", shooter.position, _with_length(to_player, BOLT_SPEED), BOLT_RADIUS))

    def _resolve_collisions(self) -> None:
        """Destroy what the shots have hit, and then end the game if anything deadly touches the player."""
        for shot in self._of_kind("shot"):
            target = self._first_touching(shot, SHOOTABLE)
            if target:
                self.sprites.remove(shot)
                self._destroy(target)
        killer = self._first_touching(self.player, DEADLY)
        if killer:
            self.killed_by = killer.kind
            self.player.velocity = 0j
            self._emit_sparks(self.player, PLAYER_SPARKS)

    def _first_touching(self, sprite: Sprite, kinds: Collection[SpriteKind]) -> Sprite | None:
        for other in self._of_kind(*kinds):
            if abs(other.position - sprite.position) < other.radius + sprite.radius:
                return other
        return None

    def _destroy(self, target: Sprite) -> None:
        """Remove a sprite that was shot, and score it. A large asteroid splits, and the hunter returns later."""
        self.sprites.remove(target)
        self._emit_sparks(target, TARGET_SPARKS)
        if target.kind == "hunter":
            self._hunter_spawn_frame = self.frames + SPAWN_FRAMES
        if target.kind != "asteroid":
            self.score += ENEMY_SCORE
        elif target.radius <= ASTEROID_RADIUS_STEP:
            self.score += SMALLEST_ASTEROID_SCORE
        else:
            self.score += ASTEROID_SCORE
            self._split(target)
        self.best_score = max(self.best_score, self.score)

    def _split(self, asteroid: Sprite) -> None:
        """Add two smaller and faster asteroids, which veer off to either side."""
        angle = math.radians(self._rng.uniform(*SPLIT_DEGREES))
        radius = asteroid.radius - ASTEROID_RADIUS_STEP
        for turn in (angle, -angle):
            velocity = asteroid.velocity * cmath.rect(SPLIT_SPEEDUP, turn)
            self.sprites.append(Sprite("asteroid", asteroid.position, velocity, radius, appearance=self._rng.random()))

    def _emit_sparks(self, source: Sprite, count: int) -> None:
        for _ in range(count):
            angle = self._rng.uniform(0, math.tau)
            velocity = cmath.rect(self._rng.uniform(*SPARK_SPEEDS), angle)
            spark = Sprite("spark", source.position, velocity, SPARK_RADIUS, countdown=SPARK_FRAMES, source=source.kind)
            self.sprites.append(spark)


def _key_axis(keys: Collection[str], positive: set[str], negative: set[str]) -> int:
    """Return 1 if a key of `positive` is held, -1 if one of `negative` is, and 0 for both or neither."""
    axis = 0
    if positive.intersection(keys):
        axis += 1
    if negative.intersection(keys):
        axis -= 1
    return axis


def _with_length(vector: complex, length: float) -> complex:
    return vector * (length / max(abs(vector), MIN_DISTANCE))


def _set_motion(ship: Ship, position: complex, velocity: complex) -> None:
    ship.x, ship.y = position.real, position.imag
    ship.speed_x, ship.speed_y = velocity.real, velocity.imag


def _has_expired(sprite: Sprite) -> bool:
    match sprite.kind:
        case "shot":
            return sprite.bounces > MAX_SHOT_BOUNCES
        case "bolt":
            return not is_inside(sprite.position.real, sprite.position.imag, margin=0.0)
        case "spark":
            return sprite.countdown <= 0
    return False


def _bounce_off_walls(sprite: Sprite) -> bool:
    """Reflect the sprite off any wall that it touches, and return whether it bounced.

    Only outward motion is reflected, so that a sprite can enter from outside.
    """
    x, y = sprite.position.real, sprite.position.imag
    speed_x, speed_y = sprite.velocity.real, sprite.velocity.imag
    bounces_x = (x < sprite.radius and speed_x < 0) or (x > WIDTH - sprite.radius and speed_x > 0)
    bounces_y = (y < sprite.radius and speed_y < 0) or (y > HEIGHT - sprite.radius and speed_y > 0)
    sprite.velocity = complex(-speed_x if bounces_x else speed_x, -speed_y if bounces_y else speed_y)
    return bounces_x or bounces_y


def _wrap_around(sprite: Sprite, margin: float) -> None:
    """Bring a sprite that is more than `margin` past an edge to the opposite edge."""
    x = (sprite.position.real + margin) % (WIDTH + 2 * margin) - margin
    y = (sprite.position.imag + margin) % (HEIGHT + 2 * margin) - margin
    sprite.position = complex(x, y)
