"""The potential that shapes the default reward, and the classic reward that `--game.reward classic` pays instead."""

import math

from playmill import kit
from playmill.games.asteroids.arena import MAX_TURN, Hunt, HuntTables
from playmill.games.asteroids.observation import bearing
from playmill.games.asteroids.rules import FULL_STEER, step

DEFAULT_WEIGHTS = {"catch": 1.0}
QUARTER_TURN_FRAMES = math.pi / 2 / MAX_TURN
HALF_POTENTIAL_FRAMES = 300.0  # a catch that is this far away has a potential of 1/2

CLASSIC_WEIGHTS = {"catch": 500.0, "closing": 1.0, "time": 1.0, "alignment": 1.0, "nearness": 1.0, "turning": 1.0}
CLOSING_REWARD = 5.0  # for each pixel
TIME_PENALTY = 0.2
ALIGNMENT_REWARD = 2.0  # times the cosine of the bearing
FACING_AWAY_COSINE = -0.5
FACING_AWAY_PENALTY = 3.0
NEARNESS_BANDS = ((30.0, 30.0), (60.0, 15.0), (100.0, 8.0), (150.0, 1.0), (400.0, 0.0))  # (distance, reward within it)
FAR_PENALTY = 2.0  # beyond the last band
SHARP_TURN = math.pi / 4
SHARP_TURN_PENALTY = 0.5


@kit.rule
def potential(hunt: Hunt, tables: HuntTables) -> float:
    """Return roughly the discounted value of the catch, if the player stood still."""
    cosine, _ = bearing(hunt)
    frames_to_catch = hunt.distance + QUARTER_TURN_FRAMES * (1 - cosine)  # the hunter flies one pixel a frame
    return HALF_POTENTIAL_FRAMES / (HALF_POTENTIAL_FRAMES + frames_to_catch)


@kit.rule
def classic_step(hunt: Hunt, tables: HuntTables, action: kit.Action, reward: kit.Channels) -> kit.Outcome:
    """Play `step`, and also pay the classic reward's channels.

    This reward can be hacked: at a discount of 0.99, staying near the player pays more than the catch.
    """
    distance_before = hunt.distance
    outcome = step(hunt, tables, action, reward)
    reward.closing += CLOSING_REWARD * (distance_before - hunt.distance)
    reward.time -= TIME_PENALTY
    reward.nearness += _nearness_reward(hunt.distance)

    cosine, _ = bearing(hunt)
    penalty = FACING_AWAY_PENALTY if cosine < FACING_AWAY_COSINE else 0.0
    reward.alignment += ALIGNMENT_REWARD * cosine - penalty

    turn_left_over = abs(action.steer) * FULL_STEER - MAX_TURN
    reward.turning -= SHARP_TURN_PENALTY if turn_left_over > SHARP_TURN else 0.0
    return outcome


@kit.rule
def _nearness_reward(distance: float) -> float:
    for band_distance, band_reward in NEARNESS_BANDS:
        if distance < band_distance:
            return band_reward
    return -FAR_PENALTY
