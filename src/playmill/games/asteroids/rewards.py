"""The default reward's shaping, and the classic reward."""

import math

from playmill import kit
from playmill.games.asteroids import rules as hunting
from playmill.games.asteroids.arena import MAX_TURN, Hunt, Rules
from playmill.games.asteroids.observation import bearing

CLASSIC_WEIGHTS = {"catch": 500.0, "closing": 1.0, "time": 1.0, "alignment": 1.0, "nearness": 1.0, "turning": 1.0}

_NEARNESS_BANDS = ((30.0, 30.0), (60.0, 15.0), (100.0, 8.0), (150.0, 1.0), (400.0, 0.0))  # under this, so much
_TURN_FRAMES = math.pi / 2 / MAX_TURN  # a quarter turn takes this long
_HALVING_FRAMES = 300.0


@kit.rule
def potential(hunt: Hunt, rules: Rules) -> float:
    """About the discounted catch, if the player stood still: the hunter flies a pixel a frame, and must turn first."""
    frames = hunt.distance + _TURN_FRAMES * (1 - bearing(hunt)[0])
    return _HALVING_FRAMES / (_HALVING_FRAMES + frames)


@kit.rule
def classic_step(hunt: Hunt, rules: Rules, action: kit.Action, reward: kit.Channels) -> kit.Outcome:
    before = hunt.distance
    outcome = hunting.step(hunt, rules, action, reward)
    alignment = bearing(hunt)[0]
    reward.closing += 5 * (before - hunt.distance)
    reward.time -= 0.2
    reward.alignment += 2 * alignment - 3 * (alignment < -0.5)
    reward.nearness += _nearness(hunt.distance)
    reward.turning -= 0.5 * (abs(action.steer) * hunting.FULL_STEER - MAX_TURN > math.pi / 4)
    return outcome


@kit.rule
def _nearness(distance: float) -> float:
    for limit, pay in _NEARNESS_BANDS:
        if distance < limit:
            return pay
    return -2.0
