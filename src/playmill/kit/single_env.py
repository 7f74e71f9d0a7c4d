"""One compiled game, played from Python: for replays, search and the keyboard."""

import ctypes
from collections.abc import Iterable
from typing import Any

import numpy as np

from playmill.errors import GameError
from playmill.jit.bundle import location
from playmill.jit.jobs import STATUS_OK
from playmill.kit.entry_points import RULES, buffers_for, compile_rules
from playmill.kit.error_messages import explain_exception
from playmill.kit.game import CASE_FIELD, Game
from playmill.kit.records import dtype_of
from playmill.kit.rng import Rng, next_word, stream_offsets
from playmill.kit.stages import STAGE_FIELD

_ENTRY_POINT = ctypes.CFUNCTYPE(ctypes.c_int64, *[ctypes.c_int64] * 4)


class SingleEnv:
    """Nothing restarts by itself, and actions are trusted. Only the rules in `names` are compiled."""

    def __init__(self, game: Game, names: Iterable[str] = RULES, check_bounds: bool = False) -> None:
        self.game, self.buffers = game, buffers_for(game, 1)
        compile_rules(game, self.buffers, check_bounds=check_bounds, names=names)
        self.state: Any = self.buffers.states.view(dtype_of(game.state)).view(np.recarray)[0, 0]
        self._streams = list(stream_offsets(self.state.dtype))
        self._entry_points = {name: _ENTRY_POINT(getattr(self.buffers, name)) for name in RULES}

    def reset(self, seed: int = 0, case: int = -1) -> None:
        """Begin the episode that a batch would, in the last stage."""
        self.buffers.states[:], self.buffers.lengths[:] = 0, 0
        self._seed_streams(seed)
        if self.game.stages:
            self.state[STAGE_FIELD] = len(self.game.stages) - 1
        if self.game.cases:
            self.state[CASE_FIELD] = case
        self._call("reset")

    def resample_hidden(self, seed: int) -> None:
        """Redraw the luck to come, and whatever else a player cannot see."""
        self._seed_streams(seed)
        if self.game.resample_hidden:
            self._call("resample_hidden")

    def _seed_streams(self, seed: int) -> None:
        seeder: Any = np.array([(seed,)], dtype_of(Rng)).view(np.recarray)[0]
        next_word(seeder)  # the player's
        for offset in self._streams:
            self.buffers.states[0, offset : offset + 8].view(np.uint64)[0] = next_word(seeder)

    def step(self, action: Any, hold: int = 0) -> int:
        """Play a row of the board's actions for `hold` calls of `step`, or else the frame skip. Returns the outcome."""
        self.buffers.actions[0] = action
        self._call("step", hold)
        return int(self.buffers.outcomes[0])

    def observe(self) -> dict[str, Any]:
        self.buffers.observations[:] = 0
        self._call("observe")
        row = self.buffers.observations[0]
        return {block.name: row[columns].reshape(block.shape) for block, columns in self.game.observation_layout}

    def potential(self) -> float:
        self._call("potential")
        return float(self.buffers.potentials[0])

    def _call(self, name: str, slot: int = 0) -> None:
        result = self._entry_points[name](location(self.buffers), 0, 1, slot)
        if result != STATUS_OK:
            problem = explain_exception(self.game, name, result)
            raise GameError(f"At step {self.buffers.lengths[0]} of the episode, {problem}")
