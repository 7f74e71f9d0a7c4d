"""Chooses an action for a scene, and keeps what the policy thought of it."""

import math
from typing import NamedTuple

import numpy as np

from playmill.agents.agent import actor
from playmill.envs.vec_env import VecEnv
from playmill.nn.architecture import BOTH, LOG_STD
from playmill.nn.model import Model, predict_for
from playmill.runs.policy_source import Player
from playmill.search.lookahead import Manner, Searcher
from playmill.utils.resources import available_cores

_MAX_SLOTS, _MAX_OPTIONS = 12, 6


class Option(NamedTuple):
    label: str
    chance: float | None  # None for a player that is no policy
    chosen: bool


class Dial(NamedTuple):
    """A real number: its bounds, its value, and the range of one standard deviation about the policy's mean."""

    low: float
    high: float
    value: float
    spread: tuple[float, float] | None


class Thought(NamedTuple):
    slots: dict[str, list[Option] | Dial]
    value: float | None


class Thinker:
    def __init__(self, envs: VecEnv, player: Player, manner: Manner) -> None:
        sample, lookahead = manner
        self._searcher = lookahead and Searcher(envs, player, sample, lookahead, available_cores())
        self._envs, self._model = envs, player if isinstance(player, Model) else None
        if self._model is None:
            self._act = actor(envs, player, sample)
        else:
            self._network = self._model.network(1)
            self._chooser = self._model.chooser(envs, greedy=not sample)

    def choose(self) -> None:
        memory = self._envs.agent_memory.copy()
        self._choose_at_once()
        if self._searcher:
            self._searcher.improve(np.array([self._row]), memory)

    def _choose_at_once(self) -> None:
        self._row = int(np.argmax(self._envs.live))
        if self._model is None:
            self._act()
            return
        self._outputs, values = predict_for(self._envs, self._network, BOTH)
        self._chooser.choose(self._outputs)
        # Shaping takes the potential off what the critic expects, so it is put back.
        self.value = float(values[self._row] * self._model.reward_scale + self._envs.potentials[self._row])

    def thought(self) -> Thought:
        """Of the last choice, for the first row in play. It must be asked for before the step."""
        layout = self._envs.spec.action_layout
        shown = {name: self._slot(index) for index, name in enumerate(layout.slot_names[:_MAX_SLOTS])}
        return Thought(shown, self.value if self._model else None)

    def _slot(self, index: int) -> list[Option] | Dial:
        envs, row, model = self._envs, self._row, self._model
        slot = envs.spec.action_layout.slots[index]
        columns = slice(slot.start, slot.start + slot.width)
        if slot.real_index >= 0:
            spread = None
            if model is not None:
                mean, std = float(self._outputs[row, slot.start]), math.exp(model.weights[LOG_STD][slot.real_index])
                spread = (model.action_scale.action(slot, mean - std), model.action_scale.action(slot, mean + std))
            return Dial(float(slot.low), float(slot.high), float(envs.real_actions[row, index]), spread)
        chosen = int(envs.actions[row, index])
        if model is None:
            return [Option(self._envs.spec.option_name(index, chosen), None, True)]
        logits = np.where(envs.masks[row, columns], self._outputs[row, columns].astype(np.float64), -np.inf)
        chances = np.exp(logits - np.logaddexp.reduce(logits))
        legal = np.flatnonzero(envs.masks[row, columns]).tolist()
        if len(legal) > _MAX_OPTIONS:
            legal = sorted(legal, key=lambda option: (option != chosen, -chances[option]))[:_MAX_OPTIONS]
        return [
            Option(self._envs.spec.option_name(index, option), float(chances[option]), option == chosen)
            for option in legal
        ]
