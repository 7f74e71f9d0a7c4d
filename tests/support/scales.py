"""An env whose numbers are all awkwardly scaled. Stored samples were trained on it, so it must not change."""

import gymnasium
import numpy as np
from gymnasium import spaces


class Awkward(gymnasium.Env):
    """Each field shows the same level from 0 to 3, and each part of the action should follow it."""

    def __init__(self):
        self.observation_space = spaces.Dict(
            board=spaces.Box(0, 255, (3, 3, 2), np.uint8),
            clock=spaces.Box(0, np.inf, (1,), np.float64),
            heights=spaces.Box(-np.inf, np.inf, (1, 3, 3), np.float32),
            pair=spaces.Tuple([spaces.Box(0, 2**63 - 1, (), np.int64), spaces.Box(0, 2**64 - 1, (1,), np.uint64)]),
            sensors=spaces.Box(-np.inf, np.inf, (2,), np.float64),
        )
        self.action_space = spaces.Dict(
            count=spaces.Box(0, 3, (1,), np.int64),
            push=spaces.Box(np.float32([-1e6, 5, -1]), np.float32([1e6, np.inf, 1])),
        )

    def _show(self):
        self.level = level = int(self.np_random.integers(4))
        board = np.zeros((3, 3, 2), np.uint8)
        board[level // 2, level % 2] = 1, 2
        echo = 1e7 if self.np_random.random() < 0.05 else level
        return {
            "board": board,
            "clock": np.array([3e9 + level / 8]),
            "heights": np.full((1, 3, 3), 900.0 * level, np.float32),
            "pair": (np.array(2**62 + level), np.array([2**63 + 5 + level], np.uint64)),
            "sensors": np.array([2e-7 * level, echo]),
        }

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.steps = 0
        return self._show(), {}

    def step(self, action):
        wanted = np.array([0.2, 5.2, -0.4]) + self.level / 4
        miss = abs(int(action["count"][0]) - self.level) / 4 + np.abs(action["push"] - wanted).sum()
        self.steps += 1
        return self._show(), -float(miss), False, self.steps == 4, {}


def first_observations(count=6):
    return [Awkward().reset(seed=seed)[0] for seed in range(count)]


def flat_action(action):
    return [*action["count"].tolist(), *action["push"].tolist()]
