"""Chooses an action for a scene, and keeps what the policy thought of it."""

import math
from typing import NamedTuple

import numpy as np

from playmill.envs.batch import Batch
from playmill.envs.opening import option_name
from playmill.judge.acting import actor
from playmill.judge.searching import Manner, Searcher
from playmill.kit.native.pool import available_cores
from playmill.policy.architecture import BOTH, LOG_STD
from playmill.policy.model import Model, predict_for
from playmill.runs.players import Player

_MOST_SLOTS, _MOST_OPTIONS = 12, 6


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
    def __init__(self, batch: Batch, player: Player, manner: Manner) -> None:
        sample, lookahead = manner
        self._searcher = lookahead and Searcher(batch, player, sample, lookahead, available_cores())
        self._batch, self._model = batch, player if isinstance(player, Model) else None
        if self._model is None:
            self._act = actor(batch, player, sample)
        else:
            self._network = self._model.network(1)
            self._chooser = self._model.chooser(batch, greedy=not sample)

    def choose(self) -> None:
        memory = self._batch.memory.copy()
        self._choose_at_once()
        if self._searcher:
            self._searcher.improve(np.array([self._row]), memory)

    def _choose_at_once(self) -> None:
        self._row = int(np.argmax(self._batch.live))
        if self._model is None:
            self._act()
            return
        self._outputs, values = predict_for(self._batch, self._network, BOTH)
        self._chooser.choose(self._outputs)
        # Shaping takes the potential off what the critic expects, so it is put back.
        self.value = float(values[self._row] * self._model.reward_scale + self._batch.games.last_potentials[self._row])

    def thought(self) -> Thought:
        """Of the last choice, for the first row in play. It must be asked for before the step."""
        layout = self._batch.game.action_layout
        shown = {name: self._slot(index) for index, name in enumerate(layout.slot_names[:_MOST_SLOTS])}
        return Thought(shown, self.value if self._model else None)

    def _slot(self, index: int) -> list[Option] | Dial:
        board, row, model = self._batch.board, self._row, self._model
        slot = board.slots[index]
        columns = slice(slot.start, slot.start + slot.width)
        if slot.real_index >= 0:
            spread = None
            if model is not None:
                mean, std = float(self._outputs[row, slot.start]), math.exp(model.weights[LOG_STD][slot.real_index])
                spread = (model.action_scale.action(slot, mean - std), model.action_scale.action(slot, mean + std))
            return Dial(float(slot.low), float(slot.high), float(board.reals[row, index]), spread)
        chosen = int(board.actions[row, index])
        if model is None:
            return [Option(option_name(self._batch.game, index, chosen), None, True)]
        logits = np.where(board.masks[row, columns], self._outputs[row, columns].astype(np.float64), -np.inf)
        chances = np.exp(logits - np.logaddexp.reduce(logits))
        legal = np.flatnonzero(board.masks[row, columns]).tolist()
        if len(legal) > _MOST_OPTIONS:
            legal = sorted(legal, key=lambda option: (option != chosen, -chances[option]))[:_MOST_OPTIONS]
        return [
            Option(option_name(self._batch.game, index, option), float(chances[option]), option == chosen)
            for option in legal
        ]
