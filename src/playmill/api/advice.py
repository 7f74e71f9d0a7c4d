"""Ask an agent for its moves in given positions."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from playmill.agents.agent import Actor
from playmill.envs.make_env import make_simulator
from playmill.envs.simulator import Simulator
from playmill.envs.sources import GameLike
from playmill.errors import InputError
from playmill.kit.single_env import Position
from playmill.runs.policy_source import PolicyLike, find_policy
from playmill.search.choice import with_search
from playmill.utils.resources import available_cores
from playmill.utils.seeding import Purpose, derive_seeds
from playmill.utils.settings import check_range

_MAX_POSITIONS_AT_ONCE = 4096


class Advisor:
    """Gives an agent's moves in positions of a compiled game. Advice commands are built on it.

    Args:
        policy: A run folder, a checkpoint file, or "GAME@random", "GAME@scripted" or "GAME@trained".
        on: The game. The default is the one that the policy was trained on, if that is an installed game.
        game_settings: Changes to the game's settings from those of training.
        search: Whether to improve on the policy by search.
        search_steps: Roughly how many steps search may simulate for each move. The game sets the default.

    Attributes:
        game: The `kit.Game` that the policy plays, in which to set up the positions.

    Raises:
        InputError: There is no such policy, the game does not fit it, or the policy needs the moves that came before.

    Example:
        ```python
        advisor = playmill.Advisor("connect4@scripted")
        env = kit.SingleEnv(advisor.game, ["reset", "step"])
        env.reset()
        env.step(3)
        print(advisor.moves([env.position()])[0].column)
        ```
    """

    def __init__(
        self,
        policy: PolicyLike,
        *,
        on: GameLike | None = None,
        game_settings: Mapping[str, Any] | None = None,
        search: bool = False,
        search_steps: int | None = None,
    ) -> None:
        source = find_policy(policy)
        self._spec = source.open_game(on, game_settings or {})
        if self._spec.compiled_game is None or self._spec.compiled_game.simultaneous:
            raise InputError("Advice needs a compiled game, in which one player moves at a time.")
        self.game = self._spec.compiled_game
        agent = source.agent_in(self._spec)
        if agent.model is not None and agent.model.memory_size:
            raise InputError("This policy has memory, so a position alone does not say what it would do.")
        self._agent = with_search(agent, self._spec, source.lookahead_settings(search, search_steps, None))
        self._bound: tuple[Simulator, Actor] | None = None

    def moves(self, positions: Sequence[Position], *, seed: int = 0) -> np.recarray[Any, Any]:
        """Return the agent's action in each of some positions, in none of which the game may be over.

        Args:
            positions: What `kit.SingleEnv.position` returned.
            seed: The seed of any randomness in the agent's choices.

        Returns:
            A record for each position, with a field for each part of the action.
        """
        check_range("seed", seed, 0)
        actions = np.zeros(len(positions), self._spec.action_layout.dtype).view(np.recarray)
        if not positions:
            return actions
        envs, act = self._bound_to(min(len(positions), _MAX_POSITIONS_AT_ONCE))
        seeds = derive_seeds(seed, Purpose.EVALUATION, len(positions))
        for start in range(0, len(positions), _MAX_POSITIONS_AT_ONCE):
            rows = slice(start, start + _MAX_POSITIONS_AT_ONCE)
            envs.resize(len(positions[rows]))
            envs.reset(seeds[rows])
            envs.set_states(np.array([position.state for position in positions[rows]]))
            envs.episode_lengths[:] = [position.steps for position in positions[rows]]
            act()
            actions[rows] = envs.action_records
        return actions

    def _bound_to(self, num_envs: int) -> tuple[Simulator, Actor]:
        """Return a simulator with room for so many positions, and the agent's actor in it. Both are kept for reuse."""
        if self._bound is None or len(self._bound[0].live) < num_envs:
            envs = make_simulator(self._spec, num_envs, available_cores())
            self._bound = envs, self._agent.bind(envs)
        return self._bound
