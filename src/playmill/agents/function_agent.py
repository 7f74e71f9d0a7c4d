"""The agent that asks a user's function for each action, such as the `predict` of a Stable-Baselines3 model."""

import contextlib
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from playmill.agents.agent import Actor
from playmill.agents.formats import formats_by_seat
from playmill.envs.vec_env import VecEnv
from playmill.errors import InputError, quote
from playmill.utils.array_types import BoolArray
from playmill.utils.signatures import signature_of

_MASK_PARAMETERS = ("mask", "action_masks")  # the second is sb3-contrib's


@dataclass(frozen=True)
class FunctionAgent:
    """Calls `function(observation)` for one env at a time, so the function must keep no state between calls.

    If the function has such parameters, it is also given `mask` or `action_masks`, `seat`, and `deterministic`.
    """

    function: Callable[..., Any]
    sample: bool = False

    name = "function"
    model = None

    def bind(self, envs: VecEnv) -> Actor:
        formats = formats_by_seat(envs.spec)
        parameters = self._parameter_names()
        mask_parameters = [name for name in _MASK_PARAMETERS if name in parameters]
        options: dict[str, Any] = {"deterministic": not self.sample} if "deterministic" in parameters else {}

        def act(needed: BoolArray | None = None) -> None:
            envs.sample_actions()  # for the rows that are not needed; it also fills in the masks
            live = envs.live[: envs.num_envs]  # a simulator shrinks as its episodes end
            rows = np.flatnonzero(live if needed is None else live & needed)
            for row in rows.tolist():
                action_format = formats[envs.seats[row]]
                masks = {name: action_format.decode_mask(envs.masks[row]) for name in mask_parameters}
                if "seat" in parameters:
                    options["seat"] = int(envs.seats[row])
                action = self.function(action_format.decode_observation(envs.observations[row]), **masks, **options)
                if isinstance(action, tuple) and len(action) == 2 and action[1] is None:  # SB3's (action, state)
                    action = action[0]
                try:
                    envs.actions[row] = action_format.encode_action(action)
                except (KeyError, IndexError, TypeError, ValueError):
                    raise InputError(
                        f"The function returned {quote(action)}, which is not an action of "
                        f"{action_format.describe_actions()}."
                    ) from None
            _refuse_illegal_actions(envs, rows)

        return act

    def stochastic(self) -> "FunctionAgent":
        return FunctionAgent(self.function, sample=True)

    def _parameter_names(self) -> set[str]:
        with contextlib.suppress(TypeError, ValueError):  # a function that is written in C may have no signature
            return set(signature_of(self.function).parameters)
        return set()


def _refuse_illegal_actions(envs: VecEnv, rows: Any) -> None:
    """Raise an `InputError` if the action of one of the rows is masked, since rules trust theirs to be legal."""
    layout = envs.spec.action_layout
    for index, slot in enumerate(layout.slots):
        masks = envs.compute_mask(index)
        if slot.real_index >= 0:
            continue
        options = envs.actions[rows, index]
        is_legal = masks[rows, options]
        if not is_legal.all():
            option = envs.spec.option_name(index, options[np.argmin(is_legal)], qualified=True)
            raise InputError(
                f"The function chose {option}, which the mask forbids. Give it a parameter named mask, and it is told "
                "which options are legal."
            )
