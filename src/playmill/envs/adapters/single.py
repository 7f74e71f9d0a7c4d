"""A compiled game as a Gymnasium env."""

from typing import Any

import gymnasium
import numpy as np

from playmill.envs.adapters.guarded import ILLEGAL_KEY, GuardedEnvs, refuse_rendering
from playmill.envs.sources import GameLike
from playmill.utils.array_types import BoolArray


class GameEnv(gymnasium.Env[Any, Any]):
    """A compiled game as a Gymnasium env.

    The reward is the weighted sum of the game's channels. An illegal action changes nothing, earns nothing, and sets
    `info["illegal_action"]`. An episode's last info also holds `is_success`, `objective` and the game's metrics.

    Args:
        game: A compiled game, named in any way that `playmill.train` takes.
        shaping_gamma: Your trainer's discount. If it is given, the game's shaping is added to the reward.
        render_mode: Must be None, since the env does not render.
        **settings: The game's settings.

    Example:
        >>> env = GameEnv("cartpole")
        >>> observation, info = env.reset(seed=0)
        >>> observation, reward, terminated, truncated, info = env.step(1)
    """

    def __init__(
        self, game: GameLike, *, shaping_gamma: float | None = None, render_mode: None = None, **settings: Any
    ) -> None:
        refuse_rendering(render_mode)
        self._guarded = GuardedEnvs(game, 1, shaping_gamma, settings)
        self.observation_space = self._guarded.observations.space
        self.action_space = self._guarded.actions.space

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        guarded = self._guarded
        guarded.reset(seed, np.ones(1, np.bool_))
        return guarded.observations.from_rows(guarded.envs.observations[0]), {ILLEGAL_KEY: False}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        guarded = self._guarded
        if not guarded.has_started or guarded.is_paused[0]:
            raise gymnasium.error.ResetNeeded("No episode is in progress. Call `reset` before `step`.")
        reward, terminated, truncated = (array.item() for array in guarded.step(action))
        info = {ILLEGAL_KEY: guarded.is_illegal.item()}
        if terminated or truncated:
            guarded.is_paused[0] = True
            row = guarded.envs.final_observations[0]
            info |= {name: array.item() for name, array in guarded.final_infos().items()}
        else:
            row = guarded.envs.observations[0]
        return guarded.observations.from_rows(row), reward, bool(terminated), bool(truncated), info

    def action_masks(self) -> BoolArray:
        """Return which options are legal, in the form that `MaskablePPO` takes.

        Returns:
            An entry for each option of each choice, and two (off, on) for each switch. Where a mask depends on earlier
            parts of the action, an option is true if it is legal after some choice of those. All are true once the
            episode has ended.
        """
        mask: BoolArray = self._guarded.action_masks()[0]
        return mask
