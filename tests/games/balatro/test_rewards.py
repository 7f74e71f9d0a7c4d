"""No reward, objective or metric pays for going back an ante."""

import numpy as np
import pytest

from playmill import kit
from playmill.games.balatro import constants as c
from playmill.games.balatro import episode
from playmill.games.balatro.definitions import KEYS
from playmill.games.balatro.rules.items import create_item
from support import build
from support.balatro import Scenario


class RewardTally:
    """A run in plain Python that wins any blind with one hand, and sums the channels that all layouts share."""

    def __init__(self, reward):
        self.scenario = Scenario(level=10**4)
        self.scenario.tables.is_classic_reward = reward == "classic"
        self.weights = episode.REWARDS[reward]
        self.channels = np.rec.array([(0.0,) * len(self.weights)], names=list(self.weights))[0]

    def make(self, verb, cards=0):
        return episode.attempt(self.scenario.run, self.scenario.tables, verb, 0, 0, cards, self.channels)

    def play(self, blinds, back_after=()):
        run = self.scenario.run
        for number in range(1, blinds + 1):
            run.boss = KEYS["bl_wall"]
            self.make(c.SELECT_BLIND)
            if self.make(c.PLAY_HAND, 0b11111) == kit.SUCCESS:
                break
            self.make(c.TAKE_PAYOUT)
            if number in back_after:
                create_item(run, self.scenario.tables, run.vouchers[0], KEYS["v_petroglyph"])
                run.money = 100
                self.make(c.REDEEM_VOUCHER)
            self.make(c.NEXT_ROUND)
        return self

    def lose(self, share):
        self.scenario.run.boss = KEYS["bl_wall"]
        self.make(c.SELECT_BLIND)
        run = self.scenario.run
        run.levels[:] = 1
        run.hands = 1
        run.goal = 1e6
        run.score = share * 1e6
        assert self.make(c.PLAY_HAND, 1) == kit.FAILURE
        return self

    @property
    def figures(self):
        """Return the training reward, the objective of the compact and classic layouts, and the metric."""
        assert self.channels.illegal == 0
        metrics = np.rec.array([(0.0,) * len(episode.METRICS)], names=list(episode.METRICS))[0]
        episode.measure(self.scenario.run, self.scenario.tables, metrics)
        total = sum(weight * self.channels[name] for name, weight in self.weights.items())
        return np.array([total, self.channels.blinds, metrics.blinds])


@pytest.mark.parametrize("reward", episode.REWARDS)
@pytest.mark.slow
def test_a_win_pays_the_same_after_going_back(reward):
    direct = RewardTally(reward).play(24)
    roundabout = RewardTally(reward).play(30, back_after=(1, 11))
    assert roundabout.scenario.run.has_won
    assert roundabout.figures == pytest.approx(direct.figures)
    assert direct.figures[2] == 24


@pytest.mark.parametrize("reward", episode.REWARDS)
def test_nearly_passing_an_old_blind_pays_less_than_failing_at_a_new_one(reward):
    failed = RewardTally(reward).play(4).lose(0.0)
    for replayed in range(3):
        assert (RewardTally(reward).play(4 + replayed, back_after=[4]).lose(0.99).figures < failed.figures).all()


@pytest.mark.parametrize("layout", ["menu", "compact", "classic"])
def test_each_layout_declares_its_metrics_and_its_hidden_cards(layout):
    game = build("balatro", layout=layout)
    assert {*game.higher_is_better, *game.lower_is_better} == set(game.metrics)
    assert game.resample_hidden is not None
    assert not game.perfect_information
