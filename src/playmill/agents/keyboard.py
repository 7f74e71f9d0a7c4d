"""`KeyboardAgent`, a person who plays one seat of a game in the terminal."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np

from playmill.agents.agent import Actor
from playmill.envs.vec_env import VecEnv
from playmill.utils.array_types import BoolArray

_QUIT_WORDS = ("q", "quit")
_MAX_OPTIONS_SHOWN = 40


class QuitRequest(Exception):  # noqa: N818 (it is not an error)
    """The person wants to stop playing."""


@dataclass(frozen=True)
class KeyboardAgent:
    """Asks for each slot of the action in the first env, until the answer is legal.

    Attributes:
        show: Prints a line.
    """

    show: Callable[[str], None]

    name = "person"
    model = None

    def bind(self, envs: VecEnv) -> Actor:
        def act(needed: BoolArray | None = None) -> None:
            envs.actions[:] = 0
            for index, slot in enumerate(envs.spec.action_layout.slots):
                mask = envs.compute_mask(index)[0]
                if slot.real_index < 0:
                    envs.actions[0, index] = self._ask_for_option(envs, index, np.flatnonzero(mask).tolist())
                elif mask[0]:
                    envs.real_actions[0, index] = self._ask_for_number(envs, index, slot.low, slot.high)

        return act

    def stochastic(self) -> Self:
        return self

    def _ask_for_option(self, envs: VecEnv, slot: int, legal: list[int]) -> int:
        layout = envs.spec.action_layout
        if len(legal) == 1 and len(layout.slots) > 1:
            return legal[0]
        options = {envs.spec.option_name(slot, option).casefold(): option for option in legal}
        listed = ", ".join(list(options)[:_MAX_OPTIONS_SHOWN]) + (", ..." if len(options) > _MAX_OPTIONS_SHOWN else "")
        while True:
            answer = self._ask(f"Your {layout.slot_names[slot]} ({listed}):", options)
            is_abbreviation = answer not in options and answer and not answer.isdigit()
            matches = [name for name in options if (name.startswith(answer) if is_abbreviation else name == answer)]
            if len(matches) == 1:
                return options[matches[0]]
            self.show("Type one of those, or q to stop.")

    def _ask_for_number(self, envs: VecEnv, slot: int, low: float, high: float) -> float:
        while True:
            try:
                number = float(self._ask(f"Your {envs.spec.action_layout.slot_names[slot]} ({low:g} to {high:g}):", {}))
            except ValueError:
                number = math.nan
            if low <= number <= high and math.isfinite(number):
                return number
            self.show("Type a number in that range, or q to stop.")

    def _ask(self, question: str, options: dict[str, int]) -> str:
        self.show(question)
        try:
            answer = input().strip().casefold()
        except EOFError:
            raise QuitRequest from None
        if answer in _QUIT_WORDS and answer not in options:
            raise QuitRequest
        return answer
