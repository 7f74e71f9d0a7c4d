"""The runner for a single Gymnasium env."""

from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
from gymnasium.spaces import Space

from playmill.envs.python.runners.base import STAGE_OPTION, EnvRunner, check_return, first_seed
from playmill.envs.python.step_buffer import StepBuffer, metrics_in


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
        arguments: dict[str, Any] = {"seed": first_seed(seeds)}
        if self.passes_stage:
            arguments["options"] = {STAGE_OPTION: int(self.buffer.arrays.stages[self.first_row])}
        observation, info = check_return("reset", self.env.reset(**arguments))
        self._write(observation, info)

    def step(self, action: Any) -> bool:
        # A cheap env's step takes a few microseconds, so the usual path through here calls no other function.
        row = self.first_row
        buffer = self.buffer
        result = self.env.step(action)
        try:
            observation, self._rewards[row], terminated, truncated, info = result
        except (TypeError, ValueError):
            observation, reward, terminated, truncated, info = check_return("step", result)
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
