"""What search may not know of a hunt."""

import numpy as np

from playmill.games.asteroids import patterns
from playmill.utils.seeding import Purpose, derive_seeds
from support import build, started


def test_the_players_plans_are_redrawn_and_its_motion_is_kept():
    envs = started(build("asteroids", phase=3), 400)
    before = envs.states.copy()
    envs.resample_hidden(derive_seeds(1, Purpose.EVALUATION, envs.count))
    after = envs.states

    pattern = before.clock % patterns.ROTATION_FRAMES // patterns.PATTERN_FRAMES
    assert np.array_equal(after.clock % patterns.ROTATION_FRAMES // patterns.PATTERN_FRAMES, pattern)
    assert np.array_equal(after.player, before.player)
    assert (after.waypoint_x != before.waypoint_x).all()
    times = [each.clock[pattern != patterns.SPIRAL] % patterns.PATTERN_FRAMES for each in (before, after)]
    assert abs(np.corrcoef(times)[0, 1]) < 0.2

    seeking = after[pattern == patterns.WAYPOINTS]
    course = np.arctan2(seeking.player.speed_y, seeking.player.speed_x)
    bearing = np.arctan2(seeking.waypoint_y - seeking.player.y, seeking.waypoint_x - seeking.player.x)
    assert np.isclose(course, bearing).mean() > 0.95
