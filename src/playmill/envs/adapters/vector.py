"""A compiled game as a native Gymnasium vector env."""

from collections.abc import Sequence
from typing import Any

import gymnasium
import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from playmill.envs.adapters.guarded import ILLEGAL_KEY, GuardedEnvs, refuse_rendering
from playmill.envs.sources import GameLike
from playmill.errors import InputError, quote
from playmill.utils.array_types import BoolArray


class GameVectorEnv(VectorEnv[Any, Any, Any]):
    """Many copies of a `GameEnv`, which are stepped in one compiled call.

    Args:
        game: A compiled game, named in any way that `playmill.train` takes.
        num_envs: The number of copies.
        autoreset_mode: Any of Gymnasium's three modes.
        shaping_gamma: Your trainer's discount. If it is given, the game's shaping is added to the reward.
        render_mode: Must be None, since the env does not render.
        **settings: The game's settings.

    Example:
        >>> envs = GameVectorEnv("cartpole", 1024)
        >>> observations, infos = envs.reset(seed=0)
        >>> observations, rewards, terminated, truncated, infos = envs.step(envs.action_space.sample())
    """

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
        self._guarded = GuardedEnvs(game, self.num_envs, shaping_gamma, settings)
        self.single_observation_space = self._guarded.observations.space
        self.single_action_space = self._guarded.actions.space
        self.observation_space = batch_space(self.single_observation_space, self.num_envs)
        self.action_space = batch_space(self.single_action_space, self.num_envs)

    def reset(
        self, *, seed: int | Sequence[int | None] | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        """Start new episodes, and return the observations and infos.

        Args:
            seed: One seed gives each env an unrelated stream. With a list, each env plays as a `GameEnv` does with
                that env's seed.
            options: With a boolean array under `"reset_mask"`, only those envs are reset.
        """
        reset_mask = np.asarray((options or {}).get("reset_mask", np.ones(self.num_envs)), np.bool_)
        if reset_mask.shape != (self.num_envs,):
            raise InputError(f"reset_mask needs the shape ({self.num_envs},), not {reset_mask.shape}.")
        self._guarded.reset(seed, reset_mask)
        super().reset(seed=seed if isinstance(seed, int) else None)
        return self._observations(), _batch_infos({ILLEGAL_KEY: np.zeros(self.num_envs, np.bool_)}, reset_mask)

    def step(self, actions: Any) -> tuple[Any, Any, Any, Any, dict[str, Any]]:
        guarded = self._guarded
        awaits_reset = self.autoreset_mode == AutoresetMode.DISABLED and guarded.is_paused.any()
        if awaits_reset or not guarded.has_started:
            raise gymnasium.error.ResetNeeded("Some envs have no episode in progress. Call `reset` for them first.")
        rewards, terminated, truncated = guarded.step(actions)
        dones = terminated | truncated
        is_same_step = self.autoreset_mode == AutoresetMode.SAME_STEP
        if not is_same_step:
            guarded.is_paused[:] = dones  # in next-step mode, a pause lasts for one step
        infos = _batch_infos({ILLEGAL_KEY: guarded.is_illegal}, np.ones(self.num_envs, np.bool_))
        if dones.any():
            final_infos = _batch_infos(guarded.final_infos(), dones)
            infos |= self._same_step_infos(final_infos, dones) if is_same_step else final_infos
        return self._observations(), rewards, terminated, truncated, infos

    def action_masks(self) -> BoolArray:
        """Return a row for each env, as `GameEnv.action_masks` gives it."""
        return self._guarded.action_masks()

    def _observations(self) -> Any:
        """Return the batched observation, in which a paused env shows its final one."""
        guarded = self._guarded
        rows = guarded.envs.observations
        if guarded.is_paused.any():
            rows = np.where(guarded.is_paused[:, None], guarded.envs.final_observations, rows)
        return guarded.observations.from_rows(rows)

    def _same_step_infos(self, final_infos: dict[str, Any], dones: BoolArray) -> dict[str, Any]:
        final_rows = self._guarded.envs.final_observations
        final_observations = np.full(self.num_envs, None, object)
        for index in np.flatnonzero(dones):
            final_observations[index] = self._guarded.observations.from_rows(final_rows[index])
        return {
            "final_obs": final_observations,
            "_final_obs": dones.copy(),
            "final_info": final_infos,
            "_final_info": dones.copy(),
        }


def _batch_infos(arrays: dict[str, Any], is_set: BoolArray) -> dict[str, Any]:
    """Batch infos as Gymnasium does: a value is zero where an env has not set KEY, and `_KEY` says which have."""
    infos = {}
    for name, array in arrays.items():
        infos[name] = array * is_set
        infos[f"_{name}"] = is_set.copy()
    return infos
