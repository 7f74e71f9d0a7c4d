"""`EnvRunner`, the base class of the runners, and the checks that they share."""

import abc
import math
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any

from gymnasium.spaces import Dict, Space

from playmill.envs.python.step_buffer import StepBuffer
from playmill.envs.spaces.codecs import MASK_KEY
from playmill.envs.spaces.leaves import InvalidValueError
from playmill.errors import quote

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
        self.is_competitive = False  # whether the instance's agents play against each other
        self._step_cap = math.inf
        self._mask_method = find_mask_method(env)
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


def find_mask_method(env: Any) -> Callable[[], Any] | None:
    """Look for `action_masks` in each wrapper from the outside in, since wrappers do not forward attributes."""
    seen = set()
    while env is not None and id(env) not in seen:
        seen.add(id(env))
        method: Callable[[], Any] | None = getattr(env, MASK_METHOD, None)
        if callable(method):
            return method
        env = getattr(env, "env", None)
    return None


def check_return(method: str, result: Any) -> Any:
    """Return the result of `reset` or `step`, once it is known to have the right number of values."""
    names = _RETURN_VALUES[method]
    if not (isinstance(result, tuple | list) and len(result) == len(names)):
        raise InvalidValueError(
            f"`{method}` returned {quote(result)}, not the {len(names)} values ({', '.join(names)})"
        )
    return result


def first_seed(seeds: Sequence[int] | None) -> int | None:
    """Return the seed for `reset`. Even None must be passed: a default seed would start every episode alike."""
    return None if seeds is None else seeds[0]
