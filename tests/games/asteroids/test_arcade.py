import cmath
import math

import pytest

import playmill
from playmill.games.asteroids.arcade import Thing
from support import build

CENTRE = complex(800, 450)


@pytest.fixture
def world():
    return build("asteroids").arcade(playmill.load("asteroids@trained").act, 0).world


def run(world, frames, *keys):
    for _ in range(frames):
        world.tick(keys)


def all_of(world, kind):
    return [thing for thing in world.things if thing.kind == kind]


def test_the_ship_flies_turns_and_wraps(world):
    run(world, 30, "up")
    assert world.player.place == pytest.approx(CENTRE - 100j)
    run(world, 27, "right")
    run(world, 30, "down")
    assert world.player.place == pytest.approx(CENTRE - 100j - 100)
    world.player.place = complex(1, 450)
    run(world, 3, "down")
    assert world.player.place == pytest.approx(complex(1591, 450))


def test_shots_cost_energy_which_refills_after_a_pause(world):
    run(world, 170, "space")
    assert world.shots_fired == 20 + 1
    world.restart()
    run(world, 60, "space")
    assert world.energy == 50
    run(world, 19)
    assert world.energy == 50
    run(world, 60)
    assert world.energy == pytest.approx(80)


def test_a_shot_survives_three_bounces_and_slows_at_each(world):
    shot, speeds = Thing("shot", complex(100, 450), 500j, 5), set()
    while world._move(shot):
        speeds.add(round(abs(shot.velocity), 1))
    assert speeds == {500, 450, 405, 364.5}


@pytest.mark.parametrize(("kind", "radius", "score"), [("asteroid", 60, 1), ("asteroid", 20, 2), ("follower", 15, 5)])
def test_a_hit_scores_and_splits_an_asteroid(world, kind, radius, score):
    world.things = [Thing(kind, 200 + 200j, 100, radius), Thing("shot", 200 + 200j, 0, 5)]
    run(world, 1)
    assert (world.score, all_of(world, "shot")) == (score, [])
    pieces = all_of(world, "asteroid")
    assert [piece.radius for piece in pieces] == [40, 40] * (radius == 60)
    for piece, side in zip(pieces, (1, -1), strict=False):
        assert abs(piece.velocity) == pytest.approx(120)
        assert 20 <= side * math.degrees(cmath.phase(piece.velocity)) <= 50


def test_a_follower_chases_and_a_shooter_fires_only_when_near(world):
    near, far = Thing("follower", CENTRE + 590, 50j, 15), Thing("follower", 10 + 10j, 1j, 15)
    world.things = [near, far, Thing("shooter", CENTRE - 399, 0, 18), Thing("shooter", CENTRE + 401j, 0, 18)]
    run(world, 100)
    assert near.velocity == pytest.approx(-100, abs=6)
    assert far.velocity == 1j
    assert [bolt.velocity for bolt in all_of(world, "bolt")] == [pytest.approx(200)]
    run(world, 20)
    assert world.killed_by == "bolt"
    run(world, 1, "return")
    assert (world.killed_by, world.games, world.things) == (None, 2, [])


def test_things_arrive_every_three_seconds_with_at_most_two_enemies_and_one_hunter(world):
    world.player.radius = -1000  # nothing touches it
    run(world, 179)
    assert world.things == []
    run(world, 1 + 5 * 180)
    assert [len(all_of(world, kind)) for kind in ("asteroid", "hunter")] == [6, 1]
    assert len(all_of(world, "follower") + all_of(world, "shooter")) == 2


@pytest.mark.parametrize("place", [CENTRE, 60 + 60j, 1540 + 840j, 1500 + 100j])
def test_the_trained_hunter_finds_a_player_anywhere_and_returns_when_shot(world, place):
    world.player.place = place
    run(world, 240)
    world.things = [*all_of(world, "hunter"), Thing("shot", all_of(world, "hunter")[0].place, 0, 5)]
    run(world, 1)
    assert (world.score, all_of(world, "hunter")) == (5, [])
    while not world.killed_by and world.frames < 3000:
        world.things = all_of(world, "hunter")
        run(world, 1)
    assert world.killed_by == "hunter"
