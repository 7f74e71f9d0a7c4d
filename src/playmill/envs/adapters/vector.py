"""A batch of a compiled game as a native Gymnasium vector env."""

from collections.abc import Sequence
from typing import Any

import gymnasium
import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space
from numpy.typing import NDArray

from playmill.envs.adapters.guarded import ILLEGAL_KEY, GuardedVecEnv
from playmill.envs.adapters.single import refuse_rendering
from playmill.envs.sources import GameLike
from playmill.errors import InputError, quote
from playmill.utils.array_types import BoolArray


class GameVectorEnv(VectorEnv[Any, Any, Any]):
    """`num_envs` of `GameEnv`, stepped in one compiled call, in any autoreset mode."""

    def __init__(
        self,
        game: GameLike,
        num_envs: int = 1,
        *,
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
        shaping_gamma: float | None = None,
        render_mode: None = None,
        **settings: Any,
    ) -> None:
        refuse_rendering(render_mode)
        if not isinstance(num_envs, int | np.integer) or num_envs < 1:
            raise InputError(f"num_envs must be a whole number from 1 up, not {quote(num_envs)}.")
        self.num_envs = int(num_envs)
        self.autoreset_mode = AutoresetMode(autoreset_mode)
        self.metadata = {"autoreset_mode": self.autoreset_mode, "render_modes": []}
        self._games = games = GuardedVecEnv(game, self.num_envs, shaping_gamma, settings)
        self.single_observation_space, self.single_action_space = games.observations.space, games.actions.space
        self.observation_space = batch_space(self.single_observation_space, self.num_envs)
        self.action_space = batch_space(self.single_action_space, self.num_envs)

    def reset(
        self, *, seed: int | Sequence[int | None] | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        """One seed gives each game an unrelated stream. With a list, a game plays as `GameEnv` does with its seed."""
        which = np.asarray((options or {}).get("reset_mask", np.ones(self.num_envs)), np.bool_)
        if which.shape != (self.num_envs,):
            raise InputError(f"reset_mask needs the shape ({self.num_envs},), not {which.shape}.")
        self._games.reset(seed, which)
        super().reset(seed=seed if isinstance(seed, int) else None)
        return self._observations(), _flagged({ILLEGAL_KEY: np.zeros(self.num_envs, np.bool_)}, which)

    def step(self, actions: Any) -> tuple[Any, Any, Any, Any, dict[str, Any]]:
        games, mode = self._games, self.autoreset_mode
        if not games.started or (mode == AutoresetMode.DISABLED and games.guard.held.any()):
            raise gymnasium.error.ResetNeeded("Some games have no episode under way. Call `reset` for them first.")
        rewards, terminated, truncated = games.step(actions)
        ended = terminated | truncated
        games.guard.held[:] = ended & (mode != AutoresetMode.SAME_STEP)
        infos = _flagged({ILLEGAL_KEY: games.guard.illegal}, np.ones(self.num_envs, np.bool_))
        if ended.any():
            last_infos = _flagged(games.last_numbers(), ended)
            infos |= self._endings(last_infos, ended) if mode == AutoresetMode.SAME_STEP else last_infos
        return self._observations(), rewards, terminated, truncated, infos

    def action_masks(self) -> NDArray[np.bool_]:
        """A row for each game, as from `GameEnv.action_masks`."""
        if not self._games.started:
            raise gymnasium.error.ResetNeeded("No episode is under way. Call `reset` before `action_masks`.")
        return self._games.masks()

    def _observations(self) -> Any:
        """A game that has ended restarts at once, but shows its final observation for as long as it is held."""
        envs, held = self._games.envs, self._games.guard.held
        rows = envs.buffers.observations
        return self._games.observations.copy_of(
            np.where(held[:, None], envs.games.final_observations, rows) if held.any() else rows
        )

    def _endings(self, last_infos: dict[str, Any], ended: BoolArray) -> dict[str, Any]:
        finals = np.full(self.num_envs, None, object)
        for index in np.flatnonzero(ended):
            finals[index] = self._games.observations.copy_of(self._games.envs.games.final_observations[index])
        return {"final_obs": finals, "_final_obs": ended.copy(), "final_info": last_infos, "_final_info": ended.copy()}


def _flagged(columns: dict[str, Any], given: BoolArray) -> dict[str, Any]:
    """As Gymnasium batches infos: zero where a game did not set a key, and `_KEY` saying which did."""
    infos = {}
    for name, column in columns.items():
        infos[name], infos[f"_{name}"] = column * given, given.copy()
    return infos
