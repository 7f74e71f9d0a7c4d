"""Runners, each of which steps one env instance and writes the results into a `StepBuffer`.

There is a class for each API: Gymnasium envs, PettingZoo parallel envs and Gymnasium vector envs.
"""

import abc
import copy
import math
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any

import gymnasium
import numpy as np
from gymnasium.spaces import Dict, Space
from gymnasium.vector import AsyncVectorEnv, AutoresetMode, SyncVectorEnv, VectorEnv
from numpy.typing import NDArray

from playmill.envs.python.step_buffer import StepBuffer, metrics_in
from playmill.envs.python.wrappers import has_sub_envs
from playmill.envs.spaces.codecs import MASK_KEY
from playmill.envs.spaces.leaves import InvalidValueError, unbatch
from playmill.errors import InputError, quote
from playmill.utils.array_types import BoolArray, Float64Array
from playmill.utils.signatures import signature_of

MASK_METHOD = "action_masks"
STAGE_OPTION = "stage"  # in the options of `reset`

_RETURN_VALUES = {
    "reset": ("observation", "info"),
    "step": ("observation", "reward", "terminated", "truncated", "info"),
}


class EnvRunner(abc.ABC):
    """Steps one instance, which has the rows of the buffer from `first_row` on.

    In training, an episode that ends is followed by the next at once. After a `reset` with a step cap, as in
    evaluation, each row plays one episode and the runner then stops running.
    """

    required_attributes: tuple[str, ...]

    def __init__(self, env: Any, buffer: StepBuffer, first_row: int) -> None:
        self.env = env
        self.buffer = buffer
        self.first_row = first_row
        self.rows = slice(first_row, first_row + self.count_rows(env))
        self.is_running = False
        self.passes_stage = False  # whether `reset` is given the curriculum's stage
        self._step_cap = math.inf
        self._mask_method = _find_mask_method(env)
        observation_space, _ = self.spaces_of(env)
        self._mask_is_observed = isinstance(observation_space, Dict) and MASK_KEY in observation_space.spaces

    @staticmethod
    @abc.abstractmethod
    def count_rows(env: Any) -> int:
        """Return the number of rows that an instance fills."""

    @staticmethod
    @abc.abstractmethod
    def spaces_of(env: Any) -> tuple[Space[Any], Space[Any]]:
        """Return the observation space and the action space of one row."""

    @staticmethod
    @abc.abstractmethod
    def decode_actions(runners: Collection["EnvRunner"], buffer: StepBuffer) -> list[Any]:
        """Return the argument of each runner's `step`, from the actions in the buffer that they share."""

    @abc.abstractmethod
    def step(self, action: Any) -> bool:
        """Step the instance, and return whether the runner has stopped running."""

    @abc.abstractmethod
    def _reset_env(self, seeds: Sequence[int] | None) -> None:
        """Reset the instance, and write its first observations and masks."""

    def reset(self, seeds: Sequence[int], step_cap: int | None) -> None:
        """Start new episodes, from a seed for each row."""
        self.buffer.clear(self.rows)
        self.buffer.arrays.live[self.rows] = True
        self.is_running = True
        self._step_cap = step_cap or math.inf
        self._reset_env(seeds)

    def stop(self) -> None:
        """Discard the episodes in progress, and do nothing until the next `reset`."""
        self.buffer.clear(self.rows)
        self.buffer.arrays.live[self.rows] = False
        self.is_running = False

    def name(self, index: int, row: int | None) -> str:
        """Return how an error message names instance number `index`, or one of its rows."""
        return f"Env {index}"

    def mask_source(self) -> str | None:
        """Return where the instance's masks have come from so far, or None if it has given none."""
        if self._mask_method is not None:
            return f"{MASK_METHOD}()"
        if self._mask_is_observed:
            return f"observation['{MASK_KEY}']"
        return f"info['{MASK_KEY}']" if self.buffer.has_masks else None

    def _mask_in(self, observation: Any, info: Any) -> Any:
        """Return the mask in the observation, or else the one in the info, or else None."""
        if self._mask_is_observed:
            return observation[MASK_KEY]
        return info.get(MASK_KEY) if isinstance(info, Mapping) else None

    def _autoreset_or_stop(self) -> bool:
        """Go on after the end of an episode, and return whether the runner has stopped running."""
        if self._step_cap == math.inf:
            self._reset_env(None)
            return False
        self.buffer.arrays.live[self.rows] = False
        self.is_running = False
        return True


def _find_mask_method(env: Any) -> Callable[[], Any] | None:
    """Look for `action_masks` in each wrapper from the outside in, since wrappers do not forward attributes."""
    seen = set()
    while env is not None and id(env) not in seen:
        seen.add(id(env))
        method: Callable[[], Any] | None = getattr(env, MASK_METHOD, None)
        if callable(method):
            return method
        env = getattr(env, "env", None)
    return None


def _check_return(method: str, result: Any) -> Any:
    """Return the result of `reset` or `step`, once it is known to have the right number of values."""
    names = _RETURN_VALUES[method]
    if not (isinstance(result, tuple | list) and len(result) == len(names)):
        raise InvalidValueError(
            f"`{method}` returned {quote(result)}, not the {len(names)} values ({', '.join(names)})"
        )
    return result


def _first_seed(seeds: Sequence[int] | None) -> int | None:
    """Return the seed for `reset`. Even None must be passed: a default seed would start every episode alike."""
    return None if seeds is None else seeds[0]


class GymnasiumRunner(EnvRunner):
    """Runs a single Gymnasium env."""

    required_attributes = ("observation_space", "action_space")

    def __init__(self, env: Any, buffer: StepBuffer, first_row: int) -> None:
        super().__init__(env, buffer, first_row)
        self._steps = 0
        self._rewards = buffer.arrays.rewards.data  # a memoryview is quicker to assign to than an array
        # Where an observation only has to be copied: the array to copy it into, and the shape that it must have.
        self._direct_view: Any = None
        self._direct_shape: tuple[int, ...] | None = None

    @staticmethod
    def count_rows(env: Any) -> int:
        return 1

    @staticmethod
    def spaces_of(env: Any) -> tuple[Space[Any], Space[Any]]:
        return env.observation_space, env.action_space

    @staticmethod
    def decode_actions(runners: Collection[EnvRunner], buffer: StepBuffer) -> list[Any]:
        return buffer.action.decode_each(buffer.arrays.actions)

    def reset(self, seeds: Sequence[int], step_cap: int | None) -> None:
        self._direct_view = None if self._mask_method or self._mask_is_observed else self.buffer.direct_view
        self._direct_shape = None if self._direct_view is None else self._direct_view.shape[1:]
        super().reset(seeds, step_cap)

    def _reset_env(self, seeds: Sequence[int] | None) -> None:
        self._steps = 0
        arguments: dict[str, Any] = {"seed": _first_seed(seeds)}
        if self.passes_stage:
            arguments["options"] = {STAGE_OPTION: int(self.buffer.arrays.stages[self.first_row])}
        observation, info = _check_return("reset", self.env.reset(**arguments))
        self._write(observation, info)

    def step(self, action: Any) -> bool:
        # A cheap env's step takes a few microseconds, so the usual path through here calls no other function.
        row = self.first_row
        buffer = self.buffer
        result = self.env.step(action)
        try:
            observation, self._rewards[row], terminated, truncated, info = result
        except (TypeError, ValueError):
            observation, reward, terminated, truncated, info = _check_return("step", result)
            buffer.write_reward(row, reward)
        self._steps += 1

        if terminated or truncated or self._steps >= self._step_cap:
            if not terminated or buffer.keeps_terminal_observations:
                buffer.write_final_observation(row, observation)
            capped = not (terminated or truncated)
            buffer.end_episode(row, terminated, capped, metrics_in(info) if info else {})
            return self._autoreset_or_stop()

        is_plain_array = type(observation) is np.ndarray and observation.shape == self._direct_shape
        if is_plain_array and not (info or buffer.has_masks):
            self._direct_view[row] = observation
        else:
            self._write(observation, info)
        return False

    def _write(self, observation: Any, info: Any) -> None:
        """Write the observation and the mask for the next step."""
        buffer = self.buffer
        buffer.write_observation(self.first_row, observation)
        if self._mask_method is not None:
            buffer.write_mask(self.first_row, self._mask_method())
        elif info or self._mask_is_observed or buffer.has_masks:
            buffer.write_mask(self.first_row, self._mask_in(observation, info))


class PettingZooRunner(EnvRunner):
    """Runs a PettingZoo parallel env. Each possible agent has a row, which is idle while the agent is out of play."""

    required_attributes = ("possible_agents", "observation_space")

    def __init__(self, env: Any, buffer: StepBuffer, first_row: int) -> None:
        super().__init__(env, buffer, first_row)
        self._row_of = {agent: row for row, agent in enumerate(env.possible_agents, first_row)}
        self._acting: list[Any] = []  # the agents whose rows are live
        self._done: set[Any] = set()  # those whose episodes have ended, but that the env still lists in `agents`
        self._steps = 0

    @staticmethod
    def count_rows(env: Any) -> int:
        return len(env.possible_agents)

    @staticmethod
    def spaces_of(env: Any) -> tuple[Space[Any], Space[Any]]:
        if not env.possible_agents:
            raise InputError("The env's possible_agents is empty.")
        first, *others = env.possible_agents
        for role, space_of in (("observation", env.observation_space), ("action", env.action_space)):
            for agent in others:
                if space_of(agent) != space_of(first):
                    raise InputError(
                        f"All agents share one policy, but the {role} space of {quote(agent)} is "
                        f"{quote(space_of(agent))} and that of {quote(first)} is {quote(space_of(first))}. "
                        "Pad them to one space."
                    )
        return env.observation_space(first), env.action_space(first)

    @staticmethod
    def decode_actions(runners: Collection[EnvRunner], buffer: StepBuffer) -> list[Any]:
        """Give every runner the actions of all rows, from which it takes those of its agents."""
        return [buffer.action.decode_each(buffer.arrays.actions)] * len(runners)

    def name(self, index: int, row: int | None) -> str:
        if row is None:
            return f"Env {index}"
        return f"Env {index}, agent {quote(self.env.possible_agents[row - self.first_row])}"

    def _reset_env(self, seeds: Sequence[int] | None) -> None:
        self._done = set()
        self._steps = 0
        observations, infos = _check_return("reset", self.env.reset(seed=_first_seed(seeds)))
        self._write(observations, infos)
        if not self._acting:
            raise InvalidValueError("`agents` is empty after `reset`")

    def step(self, action: Any) -> bool:
        buffer = self.buffer
        result = self.env.step({agent: action[self._row_of[agent]] for agent in self.env.agents})
        observations, rewards, terminations, truncations, infos = _check_return("step", result)
        self._steps += 1
        at_cap = self._steps == self._step_cap

        remaining = set(self.env.agents)
        for agent in self._acting:
            row = self._row_of[agent]
            truncated = truncations.get(agent, False)
            left_silently = not truncated and agent not in remaining
            terminated = terminations.get(agent, False) or left_silently
            buffer.write_reward(row, rewards.get(agent, 0.0))
            if terminated or truncated or at_cap:
                if not terminated or (buffer.keeps_terminal_observations and agent in observations):
                    buffer.write_final_observation(row, _observation_of(agent, observations))
                capped = not (terminated or truncated)
                buffer.end_episode(row, terminated, capped, metrics_in(infos.get(agent)))
                self._done.add(agent)
        self._done &= remaining  # an agent that has left may come back for a new episode of its own

        self._write(observations, infos)
        if self._acting and not at_cap:
            return False
        return self._autoreset_or_stop()

    def _write(self, observations: Any, infos: Any) -> None:
        """Mark the rows of the agents that act next as live, and write their observations and masks."""
        buffer = self.buffer
        self._acting = [agent for agent in self.env.agents if agent not in self._done]
        buffer.arrays.live[self.rows] = False
        masks = self._mask_method() if self._mask_method and self._acting else None
        if not isinstance(masks, Mapping | None):
            raise InvalidValueError(f"{MASK_METHOD}() returned {quote(masks)}, not a dict of masks by agent")
        for agent in self._acting:
            if agent not in self._row_of:
                raise InvalidValueError(f"the agent {quote(agent)} is not among the possible_agents")
            row = self._row_of[agent]
            observation = _observation_of(agent, observations)
            info = (infos or {}).get(agent)
            buffer.arrays.live[row] = True
            buffer.write_observation(row, observation)
            buffer.write_mask(row, masks.get(agent) if masks else self._mask_in(observation, info))


def _observation_of(agent: Any, observations: Any) -> Any:
    if agent not in observations:
        raise InvalidValueError(f"there is no observation for the agent {quote(agent)}")
    return observations[agent]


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
        observations, infos = _check_return("reset", self.env.reset(seed=seed))
        self._autoresets_next &= self._may_keep_pending_autoreset
        self._postponed_seeds = list(seeds) if self._autoresets_next.any() else None
        self._unfinished[:] = True
        self.buffer.write_observation(self.rows, observations, (self._num_envs,))
        self._write_masks(observations, infos)
        self.buffer.arrays.live[self.rows] = ~self._autoresets_next

    def step(self, action: Any) -> bool:
        arrays = self.buffer.arrays
        live = arrays.live[self.rows]
        observations, rewards, terminated, truncated, infos = _check_return("step", self.env.step(action))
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
        observations, infos = _check_return("reset", result)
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


def runner_class_for(env: Any) -> type[EnvRunner] | None:
    """Return the runner class for an object, or None if it is not an env. PettingZoo need not be installed.

    Raises:
        InputError: The object is an env, but cannot be run.
    """
    if isinstance(env, type) or not (hasattr(env, "step") and hasattr(env, "reset")):
        return None
    if hasattr(type(env), "agent_iter"):
        raise InputError(
            "This is a PettingZoo env of the turn-taking (AEC) kind. Give its `parallel_env`, or convert it with "
            "pettingzoo.utils.aec_to_parallel or turn_based_aec_to_parallel."
        )
    runner_class: type[EnvRunner]
    if isinstance(env, VectorEnv):
        runner_class = VectorRunner
    elif callable(getattr(env, "action_space", None)):
        runner_class = PettingZooRunner
    else:
        runner_class = GymnasiumRunner

    for name in runner_class.required_attributes:
        if getattr(env, name, None) is None:
            raise InputError(f"{type(env).__name__} has no `{name}`. Set it in its __init__.")
    if not _takes_seed(env.reset):
        raise InputError(f"{type(env).__name__}.reset takes no seed. Write it as reset(self, seed=None, options=None).")
    return runner_class


def _takes_seed(reset: Any) -> bool:
    try:
        signature_of(reset).bind_partial(seed=0)
    except TypeError:
        return False
    except ValueError:  # a method that is written in C has no signature
        pass
    return True
