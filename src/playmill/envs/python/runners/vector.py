"""The runner for a Gymnasium vector env, in any of its autoreset modes."""

import copy
import math
from collections.abc import Collection, Sequence
from typing import Any

import gymnasium
import numpy as np
from gymnasium.spaces import Space
from gymnasium.vector import AsyncVectorEnv, AutoresetMode, SyncVectorEnv
from numpy.typing import NDArray

from playmill.envs.python.runners.base import MASK_METHOD, EnvRunner, check_return
from playmill.envs.python.step_buffer import StepBuffer, metrics_in
from playmill.envs.python.wrappers import has_sub_envs
from playmill.envs.spaces.codecs import MASK_KEY
from playmill.envs.spaces.leaves import InvalidValueError, unbatch
from playmill.errors import InputError, quote
from playmill.utils.array_types import BoolArray, Float64Array


def may_keep_pending_autoreset(unwrapped: Any) -> bool:
    """Return whether `reset` may fail to cancel a pending autoreset, which then swallows the next step.

    Gymnasium 1.4 has this bug in an `AsyncVectorEnv` without shared memory. `VectorRunner` leaves such a row idle for
    a step and then resets it again, which is right whether or not the step was swallowed.
    """
    return isinstance(unwrapped, AsyncVectorEnv) and not unwrapped.shared_memory


class VectorRunner(EnvRunner):
    """Runs a Gymnasium vector env, in any of the three autoreset modes. Each sub-env has a row.

    In next-step mode, a row is idle for the step that only resets it.
    """

    required_attributes = ("num_envs", "single_observation_space", "single_action_space")

    def __init__(self, env: Any, buffer: StepBuffer, first_row: int) -> None:
        super().__init__(env, buffer, first_row)
        unwrapped = env.unwrapped
        self._num_envs = self.count_rows(env)
        self._mode = _autoreset_mode(env)
        self._has_sub_envs = has_sub_envs(env)
        self._declares_mode = self._has_sub_envs or "autoreset_mode" in env.metadata
        self._gave_final_obs = False  # whether the last step had info['final_obs'], as same-step envs do
        self._autoresets_next = np.zeros(self._num_envs, np.bool_)  # rows whose next step only resets them
        self._unfinished = np.zeros(self._num_envs, np.bool_)  # rows that still have an episode to play
        self._may_keep_pending_autoreset = may_keep_pending_autoreset(unwrapped)
        self._postponed_seeds: list[int] | None = None  # for the second reset; see `may_keep_pending_autoreset`

        self._recorders: list[_FinalStepRecorder] = []
        if isinstance(unwrapped, SyncVectorEnv):
            self._recorders = [
                each if isinstance(each, _FinalStepRecorder) else _FinalStepRecorder(each) for each in unwrapped.envs
            ]
            unwrapped.envs = list(self._recorders)
        if self._mask_method is None and self._has_sub_envs and all(unwrapped.call("has_wrapper_attr", MASK_METHOD)):
            self._mask_method = lambda: list(unwrapped.call(MASK_METHOD))

    @staticmethod
    def count_rows(env: Any) -> int:
        return int(env.num_envs)

    @staticmethod
    def spaces_of(env: Any) -> tuple[Space[Any], Space[Any]]:
        return env.single_observation_space, env.single_action_space

    @staticmethod
    def decode_actions(runners: Collection[EnvRunner], buffer: StepBuffer) -> list[Any]:
        return [buffer.action.decode_batch(buffer.arrays.actions[runner.rows]) for runner in runners]

    def name(self, index: int, row: int | None) -> str:
        if row is None:
            return f"Vector env {index}"
        return f"Env {index * self._num_envs + row - self.first_row}"

    def _reset_env(self, seeds: Sequence[int] | None) -> None:
        assert seeds is not None, "a vector env resets its own sub-envs"
        # From one number, Gymnasium would give its sub-envs consecutive seeds. Other vector envs may take no list.
        seed = list(seeds) if self._has_sub_envs else seeds[0]
        observations, infos = check_return("reset", self.env.reset(seed=seed))
        self._autoresets_next &= self._may_keep_pending_autoreset
        self._postponed_seeds = list(seeds) if self._autoresets_next.any() else None
        self._unfinished[:] = True
        self.buffer.write_observation(self.rows, observations, (self._num_envs,))
        self._write_masks(observations, infos)
        self.buffer.arrays.live[self.rows] = ~self._autoresets_next

    def step(self, action: Any) -> bool:
        arrays = self.buffer.arrays
        live = arrays.live[self.rows]
        observations, rewards, terminated, truncated, infos = check_return("step", self.env.step(action))
        rewards = self._as_array(rewards, float)
        terminated = self._as_array(terminated, bool)
        done = terminated | self._as_array(truncated, bool)
        if self._autoresets_next.any() and not self._has_sub_envs:
            self._check_next_step_mode(done, rewards)
        self._gave_final_obs = isinstance(infos, dict) and "final_obs" in infos
        arrays.rewards[self.rows] = np.where(live, rewards, 0)
        self.buffer.write_observation(self.rows, observations, (self._num_envs,))

        finished = live & done
        if self._step_cap != math.inf:
            # Steps are counted by row, since a row may have been idle at first.
            finished |= live & (self.buffer.episode_lengths[self.rows] >= self._step_cap)
            self._unfinished &= ~finished
            self.is_running = bool(self._unfinished.any())
        for index in np.flatnonzero(finished).tolist():
            self._end_episode(index, bool(terminated[index]), bool(done[index]), infos)

        if self._mode == AutoresetMode.SAME_STEP or not done.any():
            self._write_masks(observations, infos)
        else:
            # Nothing acts on a final state, so its mask and observation need not be valid.
            self._write_masks(observations, infos, ~done)
            arrays.observations[self.rows][done] = 0
            if self._mode == AutoresetMode.DISABLED:
                self._reset_rows(done)
        if self._postponed_seeds is not None:
            self._reset_rows(self._autoresets_next, self._postponed_seeds)
            self._postponed_seeds = None
            done &= ~self._autoresets_next

        self._autoresets_next = done & (self._mode == AutoresetMode.NEXT_STEP)
        live[:] = self._unfinished & ~self._autoresets_next
        return not self.is_running

    def _as_array(self, values: Any, dtype: type) -> NDArray[Any]:
        array: NDArray[Any] = np.array(values, dtype).ravel()
        if len(array) != self._num_envs:
            raise InvalidValueError(f"`step` returned {quote(values)} in place of {self._num_envs} rewards or flags")
        return array

    def _check_next_step_mode(self, done: BoolArray, rewards: Float64Array) -> None:
        """Refuse an env that is taken to be in next-step mode, but plays a real step where it should only reset.

        A wrapper or a time penalty may add to that step's reward, so a reward alone does not refute a declared mode.
        """
        is_mode_in_doubt = self._gave_final_obs or not self._declares_mode
        if (done & self._autoresets_next).any():
            event = "another ending"
        elif is_mode_in_doubt and rewards[self._autoresets_next].any():
            event = "a reward"
        else:
            return
        raise InvalidValueError(
            f"the step after an ending gave {event}, but a next-step env only resets there. "
            "Declare how it resets in metadata['autoreset_mode']"
        )

    def _end_episode(self, index: int, terminated: bool, done: bool, infos: Any) -> None:
        """Record the end of a sub-env's episode. If it is not `done`, the step cap has stopped it."""
        buffer = self.buffer
        row = self.first_row + index
        info = _sub_env_info(infos, index)
        if done and self._mode == AutoresetMode.SAME_STEP:
            final = infos[index].get("final_obs") if isinstance(infos, list) else unbatch(infos.get("final_obs"), index)
            if final is None and not terminated:
                raise InvalidValueError("an episode was truncated, but a same-step env gave no info['final_obs']")
            if final is not None and (not terminated or buffer.keeps_terminal_observations):
                buffer.write_final_observation(row, final)
            info = info.get("final_info", info)
        else:
            buffer.arrays.final_observations[row] = buffer.arrays.observations[row]
        metrics = metrics_in({key: value for key, value in info.items() if key != "final_obs"})
        if done and self._recorders:
            metrics |= self._recorders[index].final_metrics
        buffer.end_episode(row, terminated, not done, metrics)

    def _reset_rows(self, reset_mask: BoolArray, seeds: list[int] | None = None) -> None:
        """Reset some sub-envs, and leave the observations and masks of the others as they are."""
        result = self.env.reset(seed=seeds, options={"reset_mask": reset_mask.copy()})
        observations, infos = check_return("reset", result)
        rows = self.buffer.arrays.observations[self.rows]
        others = rows[~reset_mask]
        self.buffer.write_observation(self.rows, observations, (self._num_envs,))
        rows[~reset_mask] = others
        masks, has_mask = self._read_masks(observations, infos)
        self._write_each_mask(masks, has_mask, np.flatnonzero(reset_mask).tolist())

    def _write_masks(self, observations: Any, infos: Any, is_valid: BoolArray | None = None) -> None:
        """Write the masks of all rows. Everything is allowed in a row that has none, or whose mask is not valid."""
        masks, has_mask = self._read_masks(observations, infos)
        if is_valid is not None:
            has_mask = has_mask & is_valid
        if getattr(masks, "shape", None) == (self._num_envs, self.buffer.action.mask_size):
            self.buffer.write_mask(self.rows, np.where(has_mask[:, None], masks, True))
        else:
            self._write_each_mask(masks, has_mask, range(self._num_envs))

    def _read_masks(self, observations: Any, infos: Any) -> tuple[Any, BoolArray]:
        """Return the batched masks or None, and whether each sub-env has set its own."""
        has_mask = np.ones(self._num_envs, np.bool_)
        if self._mask_method is not None:
            return self._mask_method(), has_mask
        if isinstance(infos, list):
            return [self._mask_in(unbatch(observations, index), info) for index, info in enumerate(infos)], has_mask
        if not self._mask_is_observed:
            has_mask = has_mask & infos.get(f"_{MASK_KEY}", True)
        return self._mask_in(observations, infos), has_mask

    def _write_each_mask(self, masks: Any, has_mask: BoolArray, indices: Sequence[int]) -> None:
        if masks is None and not self.buffer.has_masks:
            return
        if isinstance(masks, list | np.ndarray) and len(masks) != self._num_envs:
            raise InvalidValueError(f"there are {len(masks)} masks for {self._num_envs} envs")
        for index in indices:
            self.buffer.write_mask(self.first_row + index, unbatch(masks, index) if has_mask[index] else None)


def _autoreset_mode(env: Any) -> AutoresetMode:
    if has_sub_envs(env):  # Gymnasium's own classes may share one metadata dict among envs of different modes
        mode = env.unwrapped.autoreset_mode
    else:
        mode = env.metadata.get("autoreset_mode", AutoresetMode.NEXT_STEP)
    try:
        return AutoresetMode(mode)
    except ValueError:
        raise InputError(
            f"metadata['autoreset_mode'] is {quote(mode)}, not a gymnasium.vector.AutoresetMode."
        ) from None


def _sub_env_info(infos: Any, index: int) -> dict[Any, Any]:
    """Return what one sub-env put into a batched info, in which `_KEY` says which sub-envs have set KEY."""
    if isinstance(infos, list):
        return dict(infos[index])
    info: dict[Any, Any] = {}
    for key, values in infos.items():
        if str(key).startswith("_") or (f"_{key}" in infos and not infos[f"_{key}"][index]):
            continue
        if isinstance(values, dict):
            info[key] = _sub_env_info(values, index)
        elif isinstance(values, list) or getattr(values, "shape", None):
            info[key] = values[index] if index < len(values) else None
    return info


class _FinalStepRecorder(gymnasium.Wrapper[Any, Any, Any, Any]):
    """Preserves the last step of a sub-env's episode, which `SyncVectorEnv` may corrupt in two ways.

    It resets a sub-env before it copies the final observation, whose array the sub-env may reuse. And it rounds an
    info's numbers for all sub-envs if the first sub-env's is an integer.
    """

    def __init__(self, env: gymnasium.Env[Any, Any]) -> None:
        super().__init__(env)
        self.final_metrics: dict[str, float] = {}

    def step(self, action: Any) -> Any:
        observation, reward, terminated, truncated, info = self.env.step(action)
        if terminated or truncated:
            observation = copy.deepcopy(observation)
            self.final_metrics = metrics_in(info)
        return observation, reward, terminated, truncated, info
