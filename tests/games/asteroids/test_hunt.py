"""The rules of a hunt, and how well the scripted and trained hunters play it. Vectors are complex numbers."""

import math

import numpy as np
import pytest

import playmill
from playmill import InputError, kit
from playmill.games.asteroids.patterns import BOUNCE, EIGHT, PATTERN_FRAMES, SPIRAL, WAYPOINTS
from playmill.utils.seeding import Purpose, derive_seeds
from support import build, started

CENTRE = complex(800, 450)


def position_of(ship):
    return ship["x"] + 1j * ship["y"]


def velocity_of(ship):
    return ship["speed_x"] + 1j * ship["speed_y"]


def pattern_at(clock):
    return clock // 600 % 4


def start_hunts(num_envs, **settings):
    return started(build("asteroids", **settings), num_envs)


def step(envs, steer):
    envs.real_actions[:] = steer
    envs.step()


def evaluate(agent, phase, **settings):
    return playmill.evaluate(f"asteroids@{agent}", game_settings={"phase": phase, **settings}, episodes=1000)


@pytest.mark.parametrize("faces_player", [False, True])
@pytest.mark.parametrize(("phase", "min_distance", "max_distance"), [(1, 100, 200), (2, 150, 300), (3, 200, 400)])
def test_a_hunt_starts_at_the_phases_distance_and_inside_the_walls(phase, min_distance, max_distance, faces_player):
    states = start_hunts(2000, phase=phase, faces_player=faces_player).states
    hunter = position_of(states["hunter"])
    to_player = position_of(states["player"]) - hunter
    assert (abs(to_player).min(), abs(to_player).max()) == pytest.approx((min_distance, max_distance), abs=2)
    assert abs(hunter.real - 800).max() <= 750
    assert abs(hunter.imag - 450).max() <= 400
    bearing = np.angle(to_player / velocity_of(states["hunter"]))
    assert np.cos(bearing).mean() == pytest.approx(1 if faces_player else 0, abs=0.06)


@pytest.mark.parametrize(("steer", "turn"), [(0.0, 0.0), (0.02, 0.02 * math.pi / 2), (1.0, 0.05), (-0.5, -0.05)])
def test_the_hunter_flies_a_pixel_a_frame_and_turns_at_most_3_radians_a_second(steer, turn):
    envs = start_hunts(1, phase=1)
    before = envs.states["hunter"].copy()
    step(envs, steer)
    after = envs.states["hunter"]
    assert velocity_of(after) == pytest.approx(velocity_of(before) * np.exp(1j * turn))
    assert position_of(after) - position_of(before) == pytest.approx(velocity_of(after) / 60)


@pytest.mark.parametrize("sees_velocity", [False, True])
def test_the_observation_is_relative_to_the_line_of_sight(sees_velocity):
    envs = start_hunts(64, phase=3, sees_velocity=sees_velocity)
    hunter = envs.states["hunter"]
    player = envs.states["player"]
    to_player = position_of(player) - position_of(hunter)
    sight = to_player / abs(to_player)
    bearing, distances, velocity, offset = envs.observations[:64].view(np.complex64).T
    assert bearing == pytest.approx(sight / (velocity_of(hunter) / 60))
    assert distances == pytest.approx(abs(to_player) / 400 + 58j / abs(to_player))
    assert velocity == pytest.approx(velocity_of(player) / 100 / sight if sees_velocity else 0)
    assert offset == pytest.approx((position_of(player) - CENTRE) / 400 / sight)


def record_player(phase):
    """Return the player's clock, position and velocity, each of shape (frames, envs)."""
    envs = start_hunts(64, phase=phase, lost_distance=1e6)
    history = []
    for _ in range(300):
        envs.states["hunter"]["x"] = envs.states["hunter"]["y"] = -50  # out of the way
        step(envs, 0.0)
        history.append(envs.states.copy())
    states = np.stack(history)
    return states["clock"], position_of(states["player"]), velocity_of(states["player"])


def test_the_player_stands_still_in_phase_1():
    _, position, _ = record_player(1)
    assert (position == CENTRE).all()


def test_the_player_circles_in_phase_2():
    clock, position, velocity = record_player(2)
    np.testing.assert_allclose(position, CENTRE + 100 * np.exp(0.8j * clock / 60))
    np.testing.assert_allclose(abs(velocity), 80)


def test_the_player_follows_four_patterns_in_phase_3():
    clock, position, velocity = record_player(3)
    seconds = clock / 60
    pattern = pattern_at(clock)
    assert set(pattern.flat) == {EIGHT, SPIRAL, WAYPOINTS, BOUNCE}

    eight = CENTRE + 150 * np.sin(seconds) + 75j * np.sin(2 * seconds)
    spiral = CENTRE + (50 + clock % 1200 / 12) * np.exp(1j * seconds)
    np.testing.assert_allclose(position[pattern == EIGHT], eight[pattern == EIGHT])
    np.testing.assert_allclose(position[pattern == SPIRAL], spiral[pattern == SPIRAL])
    np.testing.assert_allclose(abs(velocity[pattern == WAYPOINTS]), 100)
    assert {(abs(each.real), abs(each.imag)) for each in velocity[pattern == BOUNCE]} == {(100, 80)}
    assert abs(position.real - 800).max() < 752
    assert abs(position.imag - 450).max() < 402

    # Except when the pattern changes, the stored velocity is the one at which the player moves.
    same_pattern = pattern[1:] == pattern[:-1]
    velocity_error = np.diff(position, axis=0) * 60 - velocity[1:]
    assert abs(velocity_error[same_pattern]).max() < 3


def test_search_resamples_the_players_plans_and_keeps_its_motion():
    envs = start_hunts(400, phase=3)
    before = envs.states.copy()
    envs.resample_hidden(derive_seeds(1, Purpose.EVALUATION, 400))
    after = envs.states

    pattern = pattern_at(before.clock)
    assert np.array_equal(pattern_at(after.clock), pattern)
    assert np.array_equal(after.player, before.player)
    assert (after.waypoint_x != before.waypoint_x).all()
    frames_into_pattern = [states.clock[pattern != SPIRAL] % PATTERN_FRAMES for states in (before, after)]
    assert abs(np.corrcoef(frames_into_pattern)[0, 1]) < 0.2

    seeking = after[pattern == WAYPOINTS]
    to_waypoint = seeking.waypoint_x + 1j * seeking.waypoint_y - position_of(seeking.player)
    assert np.isclose(np.angle(to_waypoint), np.angle(velocity_of(seeking.player))).mean() > 0.95


def step_from(distance, direction, steer=0.0, **settings):
    """Play one step of phase 1, with the hunter at `distance` and flying toward the player (1) or away (-1)."""
    envs = start_hunts(1, phase=1, **settings)
    envs.states["hunter"] = (CENTRE.real - distance, CENTRE.imag, 60 * direction, 0)
    envs.states["distance"] = distance
    step(envs, steer)
    return envs


@pytest.mark.parametrize(
    ("distance", "direction", "settings", "outcome"),
    [
        (30.1, 1, {}, kit.ONGOING),
        (29.9, 1, {}, kit.SUCCESS),
        (600, -1, {"lost_distance": 600}, kit.FAILURE),
        (600, -1, {"frame_limits": [1, 9, 9]}, kit.CUTOFF),
    ],
)
def test_a_hunt_ends_in_a_catch_a_loss_or_the_frame_limit(distance, direction, settings, outcome):
    assert step_from(distance, direction, **settings).outcomes[0] == outcome


@pytest.mark.parametrize(
    ("distance", "direction", "steer", "reward"),
    [
        (29.5, 1, 0, 500 + 5 - 0.2 + 2 + 30),
        (50, 1, 0, 5 - 0.2 + 2 + 15),
        (80, -1, 0, -5 - 0.2 - 2 - 3 + 8),
        (120, 1, 0.6, 5 - 0.2 + 2 + 1 - 0.5),
        (200, 1, 0.5, 5 - 0.2 + 2),
        (500, 1, 0, 5 - 0.2 + 2 - 2),
    ],
)
def test_the_classic_reward(distance, direction, steer, reward):
    envs = step_from(distance, direction, steer, reward="classic")
    assert envs.rewards[0] == pytest.approx(reward, abs=0.02)


@pytest.mark.parametrize("phase", [1, 2, 3])
def test_each_phase_is_winnable_but_not_by_flying_straight_on(phase):
    assert evaluate("scripted", phase).success.low > 0.9
    assert evaluate("scripted", phase, script="never").success.high < 0.2


@pytest.mark.parametrize("phase", [1, 2, 3])
def test_the_shipped_hunter_matches_the_interceptor_and_beats_pursuit(phase):
    trained = evaluate("trained", phase)
    assert trained.success.mean >= trained.scripted.success.mean - 0.01
    if phase > 1:  # pursuit always catches a still player
        assert trained.success.low > evaluate("scripted", phase, script="straight").success.high


@pytest.mark.slow
def test_the_preset_passes_all_phases(tmp_path):
    result = playmill.train(
        "asteroids", out=tmp_path, total_timesteps=6_000_000, threads=2, final_episodes=500, quiet=True
    )
    assert result.curriculum.passed == 3
    assert result.evaluation.success.low > 0.9


@pytest.mark.parametrize(
    ("settings", "flag"),
    [
        ({"phase": 0}, "phase"),
        ({"phase": 4}, "phase"),
        ({"frame_limits": [5, 5]}, "frame-limits"),
        ({"lost_distance": 0}, "lost-distance"),
    ],
)
def test_bad_settings_are_refused(settings, flag):
    with pytest.raises(InputError, match=flag):
        build("asteroids", **settings)
