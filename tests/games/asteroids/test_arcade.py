"""The rules of the arcade game, without a window."""

import cmath
import math
from unittest import mock

import pytest

import playmill
from playmill import kit
from playmill.games.asteroids.arcade import DEADLY, Sprite
from support import build

CENTRE = complex(800, 450)


@pytest.fixture(scope="module")
def hunter_policy():
    return playmill.load("asteroids@trained")


@pytest.fixture
def arcade(hunter_policy):
    return build("asteroids").arcade(hunter_policy.act, 0)


@pytest.fixture
def world(arcade):
    return arcade.world


def play(world, frames, *keys):
    for _ in range(frames):
        world.tick(keys)


def of_kind(world, *kinds):
    return [sprite for sprite in world.sprites if sprite.kind in kinds]


def test_the_ship_flies_turns_and_wraps(world):
    play(world, 30, "up")
    assert world.player.position == pytest.approx(CENTRE - 100j)
    play(world, 27, "right")
    play(world, 30, "down")
    assert world.player.position == pytest.approx(CENTRE - 100j - 100)
    world.player.position = complex(1, 450)
    play(world, 3, "down")
    assert world.player.position == pytest.approx(complex(1591, 450))


def test_shots_cost_energy_which_refills_after_a_pause(world):
    play(world, 170, "space")
    assert world.shots_fired == 20 + 1  # a full charge, and one shot after the pause
    world.restart()
    play(world, 60, "space")
    assert world.energy == 50
    play(world, 19)
    assert world.energy == 50
    play(world, 60)
    assert world.energy == pytest.approx(80)


def test_a_shot_survives_three_bounces_and_slows_at_each(world):
    shot = Sprite("shot", complex(100, 450), 500j, radius=5)
    world.sprites = [shot]
    speeds = set()
    while shot in world.sprites:
        speeds.add(round(abs(shot.velocity), 1))
        world.sprites = [shot]  # without the arrivals, which it might hit
        play(world, 1)
    assert speeds == {500, 450, 405, 364.5}


@pytest.mark.parametrize(
    ("kind", "radius", "score", "piece_radii"),
    [("asteroid", 60, 1, [40, 40]), ("asteroid", 20, 2, []), ("follower", 15, 5, [])],
)
def test_a_hit_scores_and_splits_a_large_asteroid(world, kind, radius, score, piece_radii):
    world.sprites = [Sprite(kind, 200 + 200j, 100, radius), Sprite("shot", 200 + 200j, 0, radius=5)]
    play(world, 1)
    assert world.score == score
    assert not of_kind(world, "shot")
    pieces = of_kind(world, "asteroid")
    assert [piece.radius for piece in pieces] == piece_radii
    for piece, side in zip(pieces, (1, -1), strict=False):
        assert abs(piece.velocity) == pytest.approx(120)
        assert 20 <= side * math.degrees(cmath.phase(piece.velocity)) <= 50


def test_a_follower_chases_and_a_shooter_fires_only_when_near(world):
    near = Sprite("follower", CENTRE + 590, 50j, radius=15)
    far = Sprite("follower", 10 + 10j, 1j, radius=15)
    shooters = [Sprite("shooter", CENTRE + offset, 0, radius=18) for offset in (-399, 401j)]
    world.sprites = [near, far, *shooters]
    play(world, 100)
    assert near.velocity == pytest.approx(-100, abs=6)
    assert far.velocity == 1j
    assert [bolt.velocity for bolt in of_kind(world, "bolt")] == [pytest.approx(200)]
    play(world, 20)
    assert world.killed_by == "bolt"


@pytest.mark.parametrize("kind", DEADLY)
def test_a_collision_ends_the_game_and_enter_starts_another(arcade, world, kind):
    world.sprites = [Sprite(kind, CENTRE + 5, 60, radius=15)]
    play(world, 1)
    canvas = mock.Mock(kit.Canvas)
    arcade.draw(canvas)
    assert world.killed_by == kind
    assert "GAME OVER" in [call.args[0] for call in canvas.text.call_args_list]
    play(world, 1, "return")
    assert (world.killed_by, arcade.summary()["games"], world.sprites) == (None, 2, [])


def test_sprites_arrive_every_three_seconds_with_at_most_two_enemies_and_one_hunter(world):
    world.player.radius = -1000  # nothing touches it
    play(world, 179)
    assert world.sprites == []
    play(world, 1 + 5 * 180)
    assert len(of_kind(world, "asteroid")) == 6
    assert len(of_kind(world, "follower", "shooter")) == 2
    assert len(of_kind(world, "hunter")) == 1


@pytest.mark.parametrize("position", [CENTRE, 60 + 60j, 1540 + 840j, 1500 + 100j])
def test_the_trained_hunter_returns_when_shot_and_finds_a_player_anywhere(world, position):
    world.player.position = position
    play(world, 240)
    [hunter] = of_kind(world, "hunter")
    world.sprites = [hunter, Sprite("shot", hunter.position, 0, radius=5)]
    play(world, 1)
    assert world.score == 5
    assert not of_kind(world, "hunter")
    while not world.killed_by and world.frames < 3000:
        world.sprites = of_kind(world, "hunter")
        play(world, 1)
    assert world.killed_by == "hunter"
