"""A compiled game as a Gymnasium env."""

from typing import Any

import gymnasium
import numpy as np
from numpy.typing import NDArray

from playmill.envs.adapters.guarded import ILLEGAL_KEY, GuardedVecEnv
from playmill.envs.sources import GameLike
from playmill.errors import InputError, quote


def refuse_rendering(render_mode: str | None) -> None:
    if render_mode is not None:
        raise InputError(f"This env does not render, so render_mode must be None, not {quote(render_mode)}.")


class GameEnv(gymnasium.Env[Any, Any]):
    """`game` is what `playmill.train` takes, and `settings` are its settings.

    The reward is the weighted sum of the game's channels. Give your trainer's discount as `shaping_gamma` to add the
    game's shaping. An illegal action changes nothing, earns nothing, and sets `info["illegal_action"]`.
    """

    def __init__(
        self, game: GameLike, *, shaping_gamma: float | None = None, render_mode: None = None, **settings: Any
    ) -> None:
        refuse_rendering(render_mode)
        self._games = GuardedVecEnv(game, 1, shaping_gamma, settings)
        self.observation_space, self.action_space = self._games.observations.space, self._games.actions.space

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        games = self._games
        games.reset(seed, np.ones(1, np.bool_))
        return games.observations.copy_of(games.envs.buffers.observations[0]), {ILLEGAL_KEY: False}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        games = self._games
        if not games.started or games.guard.held[0]:
            raise gymnasium.error.ResetNeeded("No episode is under way. Call `reset` before `step`.")
        reward, terminated, truncated = (column.item() for column in games.step(action))
        info, shown = {ILLEGAL_KEY: games.guard.illegal.item()}, games.envs.buffers.observations
        if terminated or truncated:
            games.guard.held[0], shown = True, games.envs.games.final_observations
            info |= {name: column.item() for name, column in games.last_numbers().items()}
        return games.observations.copy_of(shown[0]), reward, bool(terminated), bool(truncated), info

    def action_masks(self) -> NDArray[np.bool_]:
        """An entry for each option, and two (off, on) for each switch. All are true once the episode has ended."""
        if not self._games.started:
            raise gymnasium.error.ResetNeeded("No episode is under way. Call `reset` before `action_masks`.")
        mask: NDArray[np.bool_] = self._games.masks()[0]
        return mask
