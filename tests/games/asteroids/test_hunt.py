import math

import numpy as np
import pytest

import playmill
from playmill import InputError, kit
from support import build, started

CENTRE = complex(800, 450)


def places(body):
    return body["x"] + 1j * body["y"]


def velocities(body):
    return body["speed_x"] + 1j * body["speed_y"]


def rate(player, phase, episodes=2000, **settings):
    return playmill.evaluate(f"asteroids@{player}", game_settings={"phase": phase, **settings}, episodes=episodes)


@pytest.mark.parametrize(("phase", "nearest", "farthest"), [(1, 100, 200), (2, 150, 300), (3, 200, 400)])
def test_a_hunt_starts_at_the_phases_distance_with_a_random_heading(phase, nearest, farthest):
    for faces_player in (False, True):
        envs = started(build("asteroids", phase=phase, faces_player=faces_player), 2000)
        hunter = places(envs.states["hunter"])
        distances = abs(places(envs.states["player"]) - hunter)
        assert (distances.min(), distances.max()) == pytest.approx((nearest, farthest), abs=2)
        assert abs(hunter.real - 800).max() <= 750
        assert abs(hunter.imag - 450).max() <= 400
        assert envs.buffers.observations[:, 0].mean() == pytest.approx(float(faces_player), abs=0.06)


@pytest.mark.parametrize(("steer", "turn"), [(0.0, 0.0), (0.02, 0.02 * math.pi / 2), (1.0, 0.05), (-0.5, -0.05)])
def test_the_hunter_flies_a_pixel_a_frame_and_turns_at_most_3_radians_a_second(steer, turn):
    envs = started(build("asteroids", phase=1), 1)
    before = envs.states["hunter"].copy()
    envs.buffers.real_actions[:] = steer
    envs.step()
    after = envs.states["hunter"]
    assert velocities(after) == pytest.approx(velocities(before) * np.exp(1j * turn))
    assert places(after) - places(before) == pytest.approx(velocities(after) / 60)


def players_paths(phase, frames=300):
    """Clock, place and velocity, each (frames, games), of hunts whose hunter is kept out of the way."""
    envs, rows = started(build("asteroids", phase=phase, lost_distance=1e6), 64), []
    for _ in range(frames):
        envs.states["hunter"]["x"] = envs.states["hunter"]["y"] = -50
        envs.step()
        rows.append((envs.states["clock"].copy(), places(envs.states["player"]), velocities(envs.states["player"])))
    return map(np.array, zip(*rows, strict=True))


def test_the_player_follows_its_patterns():
    clock, place, velocity = players_paths(1)
    assert (place == CENTRE).all()
    clock, place, velocity = players_paths(2)
    assert place == pytest.approx(CENTRE + 100 * np.exp(0.8j * clock / 60))
    assert abs(velocity) == pytest.approx(80)

    clock, place, velocity = players_paths(3)
    t, pattern = clock / 60, clock // 600 % 4
    eight = CENTRE + 150 * np.sin(t) + 75j * np.sin(2 * t)
    spiral = CENTRE + (50 + clock % 1200 / 12) * np.exp(1j * t)
    assert set(pattern.flat) == {0, 1, 2, 3}
    assert place[pattern == 0] == pytest.approx(eight[pattern == 0])
    assert place[pattern == 1] == pytest.approx(spiral[pattern == 1])
    assert abs(velocity[pattern == 2]) == pytest.approx(100)
    assert {(abs(each.real), abs(each.imag)) for each in velocity[pattern == 3]} == {(100, 80)}
    assert abs(place.real - 800).max() < 752
    assert abs(place.imag - 450).max() < 402
    steady = pattern[1:] == pattern[:-1]
    assert abs(np.diff(place, axis=0) * 60 - velocity[1:])[steady].max() < 3  # the velocity that is shown is true


def hunt_from(offset, heading, steer=0.0, **settings):
    """One step in phase 1, from a hunter at `offset` from the player."""
    envs = started(build("asteroids", phase=1, **settings), 1)
    hunter = envs.states["hunter"]
    hunter["x"], hunter["y"], hunter["speed_x"], hunter["speed_y"] = 800 + offset, 450, 60 * heading, 0
    envs.states["distance"], envs.buffers.real_actions[:] = abs(offset), steer
    envs.step()
    return envs


def test_a_hunt_ends_in_a_catch_a_loss_or_the_frame_limit():
    assert hunt_from(-30.1, 1).buffers.outcomes[0] == kit.ONGOING
    assert hunt_from(-29.9, 1).buffers.outcomes[0] == kit.SUCCESS
    assert hunt_from(600, 1, lost_distance=600).buffers.outcomes[0] == kit.FAILURE
    assert hunt_from(600, 1, frame_limits=[1, 9, 9]).buffers.outcomes[0] == kit.CUTOFF


@pytest.mark.parametrize(
    ("offset", "heading", "steer", "reward"),
    [
        (-29.5, 1, 0, 500 + 5 - 0.2 + 2 + 30),
        (-50, 1, 0, 5 - 0.2 + 2 + 15),
        (-80, -1, 0, -5 - 0.2 - 2 - 3 + 8),
        (-120, 1, 0.6, 5 - 0.2 + 2 + 1 - 0.5),
        (-200, 1, 0.5, 5 - 0.2 + 2),
        (-500, 1, 0, 5 - 0.2 + 2 - 2),
    ],
)
def test_the_classic_reward(offset, heading, steer, reward):
    assert hunt_from(offset, heading, steer, reward="classic").games.rewards[0] == pytest.approx(reward, abs=0.02)


@pytest.mark.parametrize("phase", [1, 2, 3])
def test_each_phase_is_winnable_but_not_by_flying_straight_on(phase):
    assert rate("scripted", phase).success.low > 0.9
    assert rate("scripted", phase, script="never").success.high < 0.2


@pytest.mark.parametrize("phase", [1, 2, 3])
def test_the_shipped_hunter_matches_the_interceptor_and_beats_pursuit(phase):
    trained = rate("trained", phase)
    assert trained.success.mean >= trained.scripted.success.mean - 0.01
    assert phase == 1 or trained.success.low > rate("scripted", phase, script="straight").success.high


def test_the_preset_passes_all_phases(tmp_path):
    result = playmill.train(
        "asteroids", out=tmp_path, total_timesteps=6_000_000, threads=2, final_episodes=500, quiet=True
    )
    assert result.curriculum.passed == 3
    assert result.evaluation.success.low > 0.9


@pytest.mark.parametrize("settings", [{"phase": 0}, {"phase": 4}, {"frame_limits": [5, 5]}, {"lost_distance": 0}])
def test_bad_settings_are_refused(settings):
    with pytest.raises(InputError, match=next(iter(settings)).replace("_", "-")):
        build("asteroids", **settings)
