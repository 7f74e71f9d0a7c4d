"""Chooses the viewer's actions, and reports the probabilities and the value estimate behind each one.

An action is made of slots, each of which is one discrete choice among options, or one real number.
"""

import math
from typing import NamedTuple

import numpy as np

from playmill.agents.agent import Agent
from playmill.backends.inference import make_predictor
from playmill.envs.compiled import CompiledVecEnv
from playmill.envs.vec_env import VecEnv
from playmill.nn.graph import BOTH
from playmill.nn.weights import LOG_STD

_MAX_SLOTS_SHOWN = 12
_MAX_OPTIONS_SHOWN = 6  # of one slot


class ShownOption(NamedTuple):
    """One legal option of a discrete slot."""

    label: str
    prob: float | None  # None if the agent is not a policy
    is_chosen: bool


class ShownReal(NamedTuple):
    """The value that was chosen for a continuous slot, and the slot's bounds."""

    low: float
    high: float
    value: float
    spread: tuple[float, float] | None  # one standard deviation to either side of a policy's mean


class Decision(NamedTuple):
    """What the panel shows of one action."""

    slots: dict[str, list[ShownOption] | ShownReal]  # by the slot's name
    value: float | None  # the critic's estimate in the game's units, if the agent is a policy


class DecisionMaker:
    """Lets an agent choose the actions of `envs`, and describes each choice."""

    def __init__(self, envs: VecEnv, agent: Agent) -> None:
        self._envs = envs
        self._act = agent.bind(envs)
        self._model = agent.model
        if self._model is not None:
            self._predictor = make_predictor(self._model, threads=1)

    def decide(self) -> Decision:
        """Write the next actions into `envs.actions`, and describe the action of the first live row."""
        envs = self._envs
        row = int(np.argmax(envs.live))
        value = None
        if self._model is not None:
            memory = envs.memory_to_play(np.arange(envs.num_envs), self._model.memory_size)  # only `_act` updates it
            self._outputs, values = self._predictor.predict(envs.observations, BOTH, memory)
            # The critic learns shaped returns, which are the real ones minus the potential.
            value = float(values[row] * self._model.reward_scale + self._model.value_offset + envs.potentials[row])
        self._act()

        layout = envs.spec.action_layout
        slots: dict[str, list[ShownOption] | ShownReal] = {}
        for index, name in enumerate(layout.slot_names[:_MAX_SLOTS_SHOWN]):
            is_real = layout.slots[index].real_index >= 0
            slots[name] = self._describe_real(row, index) if is_real else self._describe_options(row, index)
        return Decision(slots, value)

    def _describe_real(self, row: int, index: int) -> ShownReal:
        slot = self._envs.spec.action_layout.slots[index]
        spread = None
        if self._model is not None:
            mean = float(self._outputs[row, slot.start])
            std = math.exp(self._model.weights[LOG_STD][slot.real_index])
            scale = self._model.action_scale
            spread = (scale.to_action(slot, mean - std), scale.to_action(slot, mean + std))
        return ShownReal(float(slot.low), float(slot.high), float(self._envs.real_actions[row, index]), spread)

    def _option_name(self, row: int, index: int, option: int) -> str:
        envs = self._envs
        game = envs.spec.compiled_game
        if isinstance(envs, CompiledVecEnv) and game and game.drawing and game.drawing.name_option:
            return game.drawing.name_option(envs.states[row], index, option)
        return envs.spec.option_name(index, option)

    def _describe_options(self, row: int, index: int) -> list[ShownOption]:
        """Return the legal options of a slot. If there are too many, return the chosen one and the most probable."""
        spec = self._envs.spec
        chosen = int(self._envs.actions[row, index])
        if self._model is None:
            return [ShownOption(self._option_name(row, index, chosen), prob=None, is_chosen=True)]

        slot = spec.action_layout.slots[index]
        columns = slice(slot.start, slot.start + slot.width)
        mask = self._envs.masks[row, columns]
        logits = np.where(mask, self._outputs[row, columns].astype(np.float64), -np.inf)
        probs = np.exp(logits - np.logaddexp.reduce(logits))
        options = np.flatnonzero(mask).tolist()
        if len(options) > _MAX_OPTIONS_SHOWN:
            options.sort(key=lambda option: (option != chosen, -probs[option]))
        return [
            ShownOption(self._option_name(row, index, option), float(probs[option]), is_chosen=option == chosen)
            for option in options[:_MAX_OPTIONS_SHOWN]
        ]
