"""Walk through a maze to the exit. Change anything here, and train again.

This is a plain Gymnasium env. After an edit, `playmill check` looks for mistakes. With `--debug`, the env runs in the
main process, so that `breakpoint()` works.
"""

from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

# "#" is a wall and "E" is the exit. Keep a wall all the way round.
MAP = """
#########
#...#...#
#.#.#.#.#
#.#...#.#
#.#####.#
#.....#E#
#########
"""

EXIT_REWARD = 1.0
STEP_COST = 0.01  # so that a shorter way earns more


class MyGame(gymnasium.Env[Any, Any]):
    """Walk through a maze to the exit.

    The observation is the number of the cell that the agent stands on, counted row by row. The actions are up, down,
    left and right. Each argument of the constructor can be set from the command line, as in `--game.max-steps 50`.
    """

    def __init__(self, max_steps: int = 100) -> None:
        lines = MAP.split()
        width = len(lines[0])
        self.cells = "".join(lines)
        self.moves = (-width, width, -1, 1)  # what each action adds to the number of the cell
        self.max_steps = max_steps
        self.observation_space = spaces.Discrete(len(self.cells))
        self.action_space = spaces.Discrete(len(self.moves))

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[int, dict[str, Any]]:
        """Start an episode on a random free cell."""
        # This seeds `self.np_random`. Draw all random numbers from there, so that runs can be reproduced.
        super().reset(seed=seed)
        free = [cell for cell, symbol in enumerate(self.cells) if symbol == "."]
        self.cell = free[self.np_random.integers(len(free))]
        self.steps = 0
        return self.cell, {}

    def action_masks(self) -> NDArray[np.bool_]:
        """Return which actions are legal, so that the agent never chooses the others. This method is optional."""
        return np.array([self.cells[self.cell + move] != "#" for move in self.moves])

    def step(self, action: int) -> tuple[int, float, bool, bool, dict[str, Any]]:
        """Make a move, and return the observation, the reward, `terminated`, `truncated` and `info`."""
        target = self.cell + self.moves[action]
        if self.cells[target] != "#":  # a caller other than playmill may ignore the mask
            self.cell = target
        self.steps += 1

        terminated = self.cells[self.cell] == "E"
        truncated = self.steps >= self.max_steps
        reward = -STEP_COST
        if terminated:
            reward += EXIT_REWARD
        info = {"is_success": terminated}  # from this, playmill reports a success rate
        return self.cell, reward, terminated, truncated, info
