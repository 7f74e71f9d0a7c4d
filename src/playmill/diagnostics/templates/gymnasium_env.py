"""Walk through a maze to the exit. Change anything here, and train again."""

from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces

# "#" is a wall and "E" the exit. Keep a wall all round.
MAP = """
#########
#...#...#
#.#.#.#.#
#.#...#.#
#.#####.#
#.....#E#
#########
"""
STEP_COST = 0.01
PRIZE = 1.0


class MyGame(gymnasium.Env[Any, Any]):
    """Walk through a maze to the exit."""

    def __init__(self, max_steps: int = 100) -> None:
        """Each argument is a setting: --game.max-steps 50"""
        lines = MAP.split()
        self.cells = "".join(lines)
        self.moves = (-len(lines[0]), len(lines[0]), -1, 1)  # up, down, left, right
        self.max_steps = max_steps
        self.observation_space = spaces.Discrete(len(self.cells))  # the cell that the agent stands on
        self.action_space = spaces.Discrete(len(self.moves))

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[int, dict[str, Any]]:
        """Start an episode on a random free cell."""
        super().reset(seed=seed)  # seeds self.np_random: take all chance from there
        free = [cell for cell, sign in enumerate(self.cells) if sign == "."]
        self.cell = free[self.np_random.integers(len(free))]
        self.steps = 0
        return self.cell, {}

    def action_masks(self) -> np.ndarray[Any, Any]:
        """Which moves are legal. The agent never chooses the others."""
        return np.array([self.cells[self.cell + move] != "#" for move in self.moves])

    def step(self, action: int) -> tuple[int, float, bool, bool, dict[str, Any]]:
        """Make a move. Returns the observation, the reward, whether the game is over, and whether time is up."""
        if self.cells[self.cell + self.moves[action]] != "#":
            self.cell += self.moves[action]
        self.steps += 1
        escaped = self.cells[self.cell] == "E"
        reward = PRIZE * escaped - STEP_COST
        return self.cell, reward, escaped, self.steps >= self.max_steps, {"is_success": escaped}
