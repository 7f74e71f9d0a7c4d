"""Drives a Gymnasium vector env, in any of its three autoreset modes."""

import copy
import math
from collections.abc import Collection, Sequence
from typing import Any

import gymnasium
import numpy as np
from gymnasium.spaces import Space
from gymnasium.vector import AsyncVectorEnv, AutoresetMode, SyncVectorEnv
from numpy.typing import NDArray

from playmill.envs.python.drivers import MASK_METHOD, Driver, unpacked
from playmill.envs.python.spaces import Misfit, row_of
from playmill.envs.python.step_buffer import MASK_KEY, Ledger, mask_in, numbers_in
from playmill.envs.python.wrappers import holds_envs
from playmill.errors import InputError, quote

_MODE_REMEDY = "Declare how it resets in metadata['autoreset_mode']"


def may_keep_restarts(inner: Any) -> bool:
    """Whether a reset may fail to cancel a pending autoreset, which then swallows the next step.

    Gymnasium 1.4 has that fault in this one case. The driver lets such a row idle for a step and then resets it again,
    which is right whether or not the step was swallowed.
    """
    return isinstance(inner, AsyncVectorEnv) and not inner.shared_memory


class VectorDriver(Driver):
    """In next-step mode, a row idles for the step that only resets it."""

    def __init__(self, env: Any, ledger: Ledger, first: int) -> None:
        super().__init__(env, ledger, first)
        inner = env.unwrapped
        self._count = self.count_rows(env)
        self._mode = _autoreset_mode(env)
        self._holds_envs = holds_envs(env)
        self._declares_mode = self._holds_envs or "autoreset_mode" in env.metadata
        self._gave_final = False  # whether the last step had info['final_obs'], as same-step envs do
        self._may_keep_restarts = may_keep_restarts(inner)
        self._postponed_seeds: list[int] | None = None  # while some rows have yet to be reset a second time
        self._restarting = np.zeros(self._count, np.bool_)
        self._counting = np.zeros(self._count, np.bool_)
        self._witnesses: list[_Witness] = []
        if isinstance(inner, SyncVectorEnv):
            self._witnesses = [each if isinstance(each, _Witness) else _Witness(each) for each in inner.envs]
            inner.envs = list(self._witnesses)
        if self.ask_mask is None and self._holds_envs and all(inner.call("has_wrapper_attr", MASK_METHOD)):
            self.ask_mask = lambda: list(inner.call(MASK_METHOD))

    @staticmethod
    def count_rows(env: Any) -> int:
        return int(env.num_envs)

    @staticmethod
    def spaces_of(env: Any) -> tuple[Space[Any], Space[Any]]:
        return env.single_observation_space, env.single_action_space

    @staticmethod
    def actions_for(drivers: Collection[Driver], ledger: Ledger) -> list[Any]:
        return [ledger.action.batched(ledger.buffers.actions[driver.rows]) for driver in drivers]

    def name(self, number: int, row: int | None) -> str:
        return f"Vector env {number}" if row is None else f"Env {number * self._count + row - self.first}"

    def begin(self, seeds: Sequence[int] | None) -> None:
        assert seeds is not None
        # From one number Gymnasium would seed neighbours alike, but other vector envs may take no list.
        observations, infos = unpacked(self.env.reset(seed=list(seeds) if self._holds_envs else seeds[0]), "reset")
        self._restarting &= self._may_keep_restarts
        self._postponed_seeds = list(seeds) if self._restarting.any() else None
        self._counting[:] = True
        self.ledger.show(self.rows, observations, (self._count,))
        self._allow(observations, infos, None)
        self.ledger.buffers.live[self.rows] = ~self._restarting

    def step(self, actions: Any) -> bool:
        buffers, live = self.ledger.buffers, self.ledger.buffers.live[self.rows]
        observations, *signals, infos = unpacked(self.env.step(actions), "step")
        rewards, terminated, truncated = map(self._column, signals, (float, bool, bool))
        ended = terminated | truncated
        if self._restarting.any() and not self._holds_envs:
            self._check_idled(ended, rewards)
        self._gave_final = isinstance(infos, dict) and "final_obs" in infos
        buffers.rewards[self.rows] = np.where(live, rewards, 0)
        self.ledger.show(self.rows, observations, (self._count,))

        finishing = live & ended
        if self.cap != math.inf:  # counted by row, as one may have idled first
            finishing |= live & (self.ledger.lengths[self.rows] >= self.cap)
            self._counting &= ~finishing
            self.playing = bool(self._counting.any())
        for index in np.flatnonzero(finishing).tolist():
            self._end(index, bool(terminated[index]), bool(ended[index]), infos)

        if self._mode == AutoresetMode.SAME_STEP or not ended.any():
            self._allow(observations, infos, None)
        else:
            self._allow(observations, infos, ~ended)
            buffers.observations[self.rows][ended] = 0  # a final state owes nobody a sound observation
            if self._mode == AutoresetMode.DISABLED:
                self._reset_some(ended)
        if self._postponed_seeds is not None:
            self._reset_some(self._restarting, self._postponed_seeds)
            self._postponed_seeds = None
            ended &= ~self._restarting
        self._restarting = ended & (self._mode == AutoresetMode.NEXT_STEP)
        live[:] = self._counting & ~self._restarting
        return not self.playing

    def _column(self, values: Any, kind: type) -> NDArray[Any]:
        column: NDArray[Any] = np.array(values, kind).ravel()
        if len(column) != self._count:
            raise Misfit(f"`step` returned {quote(values)} where {self._count} rewards or flags belong")
        return column

    def _check_idled(self, ended: NDArray[np.bool_], rewards: NDArray[np.float64]) -> None:
        """A wrapper or a time penalty may shift the zero, so a reward alone does not refute a declared mode."""
        is_doubtful = self._gave_final or not self._declares_mode
        eventful = ended | (rewards != 0) if is_doubtful else ended
        if (eventful & self._restarting).any():
            what = "another ending" if (ended & self._restarting).any() else "a reward"
            raise Misfit(f"the step after an ending gave {what}, where a next-step env only resets. {_MODE_REMEDY}")

    def _end(self, index: int, terminated: bool, ended: bool, infos: Any) -> None:
        buffers, row, info = self.ledger.buffers, self.first + index, _info_of(infos, index)
        if ended and self._mode == AutoresetMode.SAME_STEP:
            final = infos[index].get("final_obs") if isinstance(infos, list) else row_of(infos.get("final_obs"), index)
            if final is None and not terminated:
                raise Misfit("an episode was truncated, but a same-step env gave no info['final_obs']")
            if final is not None and (not terminated or self.ledger.thorough):
                self.ledger.show_final(row, final)
            info = info.get("final_info", info)
        else:
            buffers.final_observations[row] = buffers.observations[row]
        numbers = numbers_in({key: value for key, value in info.items() if key != "final_obs"})
        if ended and self._witnesses:
            numbers |= self._witnesses[index].last_numbers
        self.ledger.end(row, terminated, not ended, numbers)

    def _reset_some(self, which: NDArray[np.bool_], seeds: list[int] | None = None) -> None:
        observations, infos = unpacked(self.env.reset(seed=seeds, options={"reset_mask": which.copy()}), "reset")
        shown = self.ledger.buffers.observations[self.rows]
        kept = shown[~which]
        self.ledger.show(self.rows, observations, (self._count,))
        shown[~which] = kept
        self._allow(observations, infos, which, only=True)

    def _allow(self, observations: Any, infos: Any, which: NDArray[np.bool_] | None, only: bool = False) -> None:
        """Note the masks of some rows, or of all. The others may do anything, unless `only` leaves them alone."""
        ledger, given = self.ledger, np.ones(self._count, np.bool_) if which is None else which
        if self.ask_mask is not None:
            masks = self.ask_mask()
        elif isinstance(infos, list):
            masks = [
                mask_in(row_of(observations, index), info, self.mask_is_observed) for index, info in enumerate(infos)
            ]
        else:
            masks = mask_in(observations, infos, self.mask_is_observed)
            if not self.mask_is_observed:
                given = given & infos.get(f"_{MASK_KEY}", True)
        if not only and getattr(masks, "shape", None) == (self._count, ledger.action.mask_entries):
            ledger.allow(self.rows, np.where(given[:, None], masks, True))
        elif masks is not None or ledger.has_masks:
            if isinstance(masks, list | np.ndarray) and len(masks) != self._count:
                raise Misfit(f"there are {len(masks)} masks for {self._count} envs")
            for index in np.flatnonzero(which).tolist() if only and which is not None else range(self._count):
                ledger.allow(self.first + index, row_of(masks, index) if given[index] else None)


def _autoreset_mode(env: Any) -> AutoresetMode:
    # Gymnasium's own classes may share one metadata dict among envs of different modes.
    own = holds_envs(env)
    mode = env.unwrapped.autoreset_mode if own else env.metadata.get("autoreset_mode", AutoresetMode.NEXT_STEP)
    try:
        return AutoresetMode(mode)
    except ValueError:
        raise InputError(
            f"metadata['autoreset_mode'] is {quote(mode)}, not a gymnasium.vector.AutoresetMode."
        ) from None


def _info_of(infos: Any, index: int) -> dict[Any, Any]:
    """What one env put into a batched info. `_KEY` says which envs set KEY."""
    if isinstance(infos, list):
        return dict(infos[index])
    info: dict[Any, Any] = {}
    for key, values in infos.items():
        if str(key).startswith("_") or (f"_{key}" in infos and not infos[f"_{key}"][index]):
            continue
        if isinstance(values, dict):
            info[key] = _info_of(values, index)
        elif isinstance(values, list) or getattr(values, "shape", None):
            info[key] = values[index] if index < len(values) else None
    return info


class _Witness(gymnasium.Wrapper[Any, Any, Any, Any]):
    """Saves a sub-env's ending from `SyncVectorEnv`.

    That resets an env before it copies the final observation, and rounds all envs' numbers if the first is whole.
    """

    def __init__(self, env: gymnasium.Env[Any, Any]) -> None:
        super().__init__(env)
        self.last_numbers: dict[str, float] = {}

    def step(self, action: Any) -> Any:
        observation, reward, terminated, truncated, info = self.env.step(action)
        if terminated or truncated:
            observation, self.last_numbers = copy.deepcopy(observation), numbers_in(info)
        return observation, reward, terminated, truncated, info
