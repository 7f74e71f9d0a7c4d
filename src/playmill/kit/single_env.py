"""One env of a compiled game, stepped from Python. Replays, search and keyboard play use it."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from playmill.errors import GameError
from playmill.jit.bundle import bundle_address
from playmill.jit.jobs import STATUS_OK
from playmill.kit.buffers import buffers_for
from playmill.kit.entry_points import ENTRY_POINT_PROTOTYPE, RULES, compile_rules
from playmill.kit.error_messages import explain_exception
from playmill.kit.game import CASE_FIELD, Game
from playmill.kit.record_types import dtype_of
from playmill.kit.rng import Rng, next_word, stream_offsets
from playmill.kit.stages import STAGE_FIELD

_RNG_BYTES = dtype_of(Rng).itemsize


class Position(NamedTuple):
    """A point in an episode, as `SingleEnv.position` returns it."""

    state: Any
    """A copy of the state."""
    steps: int
    """The calls of `step` that led to it."""


class SingleEnv:
    """Runs one env of a game's compiled rules. It does not reset by itself, and does not check that actions are legal.

    Args:
        game: The game to play.
        names: The rules to compile. Leave out those that will not be called, to save time.
        check_bounds: Whether to check indices even if the game opts out.

    Attributes:
        state: The env's state, as a NumPy record that can be read and changed between calls.

    Example:
        ```python
        env = kit.SingleEnv(game, ["reset", "step"])
        env.reset(seed=1)
        while env.step(RIGHT) == kit.ONGOING:
            print(env.state.x)
        ```
    """

    def __init__(self, game: Game, names: Iterable[str] = RULES, check_bounds: bool = False) -> None:
        self.game = game
        self.buffers = buffers_for(game, 1)
        compile_rules(game, self.buffers, check_bounds=check_bounds, names=names)
        self.state: Any = self.buffers.states.view(dtype_of(game.state)).view(np.recarray)[0, 0]
        self._stream_offsets = list(stream_offsets(self.state.dtype))
        addresses = {name: getattr(self.buffers, name) for name in RULES}
        self._entry_points = {name: ENTRY_POINT_PROTOTYPE(address) for name, address in addresses.items() if address}

    def reset(self, seed: int = 0, case: int = -1) -> None:
        """Start the episode that a vector env would start from this seed, in the game's last stage.

        `case` is the index of one of the game's `cases` (its numbered levels), or -1 to let the game choose.
        """
        self.buffers.states[:] = 0
        self.buffers.lengths[:] = 0
        self._seed_streams(seed)
        if self.game.stages:
            self.state[STAGE_FIELD] = len(self.game.stages) - 1
        if self.game.cases:
            self.state[CASE_FIELD] = case
        self._call("reset")

    def step(self, action: Any, hold: int = 0) -> int:
        """Play an action, and return the outcome. With several players, it is the action of the seat to play.

        Args:
            action: An int32 for each slot, or one integer if there is one slot. A real number is given by the bits of
                its float32.
            hold: How many calls of the `step` rule to hold the action for, or 0 for the game's `frame_skip`.
        """
        self.buffers.actions[0] = action
        self._call("step", hold)
        return int(self.buffers.outcomes[0])

    def observe(self) -> dict[str, Any]:
        """Return the observation's arrays by name. They are views, which the next call overwrites."""
        self.buffers.observations[:] = 0
        self._call("observe")
        return self.game.observation_layout.split(self.buffers.observations[0])

    def position(self) -> Position:
        """Return the present position, which later steps do not change."""
        return Position(self.buffers.states.view(dtype_of(self.game.state)).copy()[0, 0], int(self.buffers.lengths[0]))

    def potential(self) -> float:
        """Return the game's `potential` of the present state."""
        self._call("potential")
        return float(self.buffers.potentials[0])

    def resample_hidden(self, seed: int) -> None:
        """Reseed the state's random streams, and redraw whatever else a player cannot see."""
        self._seed_streams(seed)
        if self.game.resample_hidden:
            self._call("resample_hidden")

    def _seed_streams(self, seed: int) -> None:
        seeder: Any = np.array([(seed,)], dtype_of(Rng)).view(np.recarray)[0]
        next_word(seeder)  # a vector env seeds the agent's stream first
        for offset in self._stream_offsets:
            self.buffers.states[0, offset : offset + _RNG_BYTES].view(np.uint64)[0] = next_word(seeder)

    def _call(self, name: str, argument: int = 0) -> None:
        if name not in self._entry_points:
            raise GameError(f"The game has no `{name}` rule, or it is not among the names given to SingleEnv.")
        result = self._entry_points[name](bundle_address(self.buffers), 0, 1, argument)
        if result != STATUS_OK:
            problem = explain_exception(self.game, name, result)
            raise GameError(f"At step {self.buffers.lengths[0]} of the episode, {problem}")
