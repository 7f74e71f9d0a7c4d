"""Small envs whose true model is known, for the tests of world models."""

import os
import signal
from pathlib import Path

import gymnasium
import numpy as np
from gymnasium import spaces

SMALL = {"world_model": True, "imagined_steps": 1024, "imagined_envs": 64, "horizon": 8, "model_updates": 16}
SMALL |= {"model_hidden": [16], "model_members": 2, "hidden": [16], "final_episodes": 0, "threads": 1, "quiet": True}


class Casino(gymnasium.Env):
    """A walk over four tables. Action 0 pays 0.5 for sure. Action 1 pays 4 with probability 1/4, and otherwise nothing.

    Both lamps light after a win, and never one alone. Action 2 ends the episode, and is legal at the last table only.
    """

    observation_space = spaces.Box(0, 3, (3,))
    action_space = spaces.Discrete(3)

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        self.table = 0
        self.age = 0
        return np.zeros(3, np.float32), {}

    def action_masks(self):
        return np.array([True, True, self.table == 3])

    def step(self, action):
        assert self.action_masks()[action]
        has_won = bool(action == 1 and self.np_random.random() < 0.25)
        self.table = (self.table + 1) % 4
        self.age += 1
        observation = np.array([self.table, has_won, has_won], np.float32)
        return observation, 0.5 * (action == 0) + 4.0 * has_won, bool(action == 2), self.age == 20, {}


class Slider(gymnasium.Env):
    """A point on a line, which the action moves, with noise. It pays for being near 0.

    Each step adds a byte to the file `tally`. The process is killed in the step that would make that `kill_at` bytes.
    """

    observation_space = spaces.Box(-np.inf, np.inf, (1,))
    action_space = spaces.Box(-1, 1, (1,))
    NOISE = 0.05

    def __init__(self, tally="", kill_at=-1, pull=0.0, limit=10):
        self.tally = tally
        self.kill_at = kill_at
        self.pull = pull
        self.limit = limit

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        self.position = self.np_random.uniform(-1, 1)
        self.age = 0
        return np.array([self.position], np.float32), {}

    def step(self, action):
        if self.tally:
            with Path(self.tally).open("ab") as file:
                file.write(b".")
            if Path(self.tally).stat().st_size == self.kill_at:
                os.kill(os.getpid(), signal.SIGKILL)
        self.position += 0.5 * float(action[0]) + self.NOISE * self.np_random.normal() + self.pull
        self.age += 1
        return np.array([self.position], np.float32), -abs(self.position), False, self.age == self.limit, {}


class Jumper(gymnasium.Env):
    """A point in a plane, which trembles, and with probability 0.3 jumps by 1 in both coordinates."""

    observation_space = spaces.Box(-np.inf, np.inf, (2,))
    action_space = spaces.Discrete(2)

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        self.position = self.np_random.uniform(-1, 1, 2)
        self.age = 0
        return self.position.astype(np.float32), {}

    def step(self, action):
        self.position += (self.np_random.random() < 0.3) + 0.05 * self.np_random.normal(size=2)
        self.age += 1
        return self.position.astype(np.float32), 0.0, False, self.age == 3, {}


class Mine(gymnasium.Env):
    """Digging pays less each time, for good, and nothing shows that. So the past always promises too much."""

    observation_space = spaces.Discrete(2)
    action_space = spaces.Discrete(2)

    def __init__(self):
        self.digs = 0

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        self.age = 0
        return 0, {}

    def step(self, action):
        self.digs += int(action)
        self.age += 1
        return self.age % 2, float(action) * 0.98**self.digs, False, self.age == 16, {}
