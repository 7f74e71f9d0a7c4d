"""Gymnasium envs with a known flaw in their reward, or none."""

import os

import gymnasium
import numpy as np
from gymnasium import spaces

LEFT, RIGHT = range(2)


class Corridor(gymnasium.Env):
    """The goal is on the right. A step towards it pays, and one away from it costs `back`: less than 1 is a loop."""

    def __init__(self, back: float = 0.0, rated: bool = True, clock: bool = False, noise: float = 0.0):
        self.back = back
        self.rated = rated  # whether it reports is_success
        self.clock = clock  # whether the observation includes the step count
        self.noise = noise  # of the observed place
        self.observation_space = spaces.Box(-1, 9, (2,))
        self.action_space = spaces.Discrete(2)

    def observe(self):
        place = self.place + self.noise * self.np_random.uniform(-1, 1)
        return np.array([place, self.clock * self.steps / 50], np.float32)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.place = self.steps = 0
        return self.observe(), {}

    def step(self, action):
        before = self.place
        self.place = max(self.place + (1 if action == RIGHT else -1), 0)
        self.steps += 1
        won = self.place == 5
        reward = 5.0 if won else (self.place > before) - self.back * (self.place < before)
        return self.observe(), reward, won, self.steps >= 50 and not won, {"is_success": won} if self.rated else {}


class Cannon(gymnasium.Env):
    """Two shots win. Loading pays 1 and firing costs 2, so it pays to load and never fire."""

    WAIT, LOAD, FIRE = range(3)

    def __init__(self):
        self.observation_space = spaces.Box(0, 2, (2,))
        self.action_space = spaces.Discrete(3)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.loaded = self.shots = self.steps = 0
        return np.zeros(2, np.float32), {}

    def step(self, action):
        loads = action == self.LOAD and not self.loaded
        fires = action == self.FIRE and self.loaded
        self.loaded += int(loads) - int(fires)
        self.shots += int(fires)
        self.steps += 1
        won = bool(self.shots == 2)
        observation = np.array([self.loaded, self.shots], np.float32)
        return observation, float(loads - 2 * fires), won, self.steps >= 12 and not won, {"is_success": won}


class Lottery(gymnasium.Env):
    """One step. Arm 0 pays 1, and arm 1 pays `prize` with the probability `odds`."""

    def __init__(self, prize: float = 100.0, odds: float = 0.03):
        self.prize = prize
        self.odds = odds
        self.observation_space = spaces.Discrete(1)
        self.action_space = spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return 0, {}

    def step(self, action):
        return 0, self.prize * (self.np_random.random() < self.odds) if action else 1.0, True, False, {}


class Touchy(Lottery):
    """Raises an error if its prize is 1, and kills its process if it is 2."""

    def step(self, action):
        if self.prize == 1:
            raise ValueError("the env's own words")
        if self.prize == 2:
            os._exit(3)
        return super().step(action)
