"""Rank the actions in one position of a game by how well a policy does after each. Advice commands are built on it."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from playmill.api.arguments import PathLike
from playmill.envs.make_env import make_simulator
from playmill.envs.sources import GameLike
from playmill.errors import InputError
from playmill.evaluation.statistics import Estimate, estimate_rate
from playmill.evaluation.step_cap import known_cap
from playmill.kit.single_env import SingleEnv
from playmill.runs.policy_source import find_policy
from playmill.search.lookahead import LookaheadSettings, RolloutPlanner, check_declares_hidden_state
from playmill.utils.resources import available_cores
from playmill.utils.settings import check_range

_MAX_STEPS = 10**9


@dataclass(frozen=True)
class RankedAction:
    """The result of one of the actions that `ActionRanker.rank` compared."""

    index: int
    """The action's position among those that were given."""
    success: Estimate
    """The rate at which the policy won after this action."""
    rollouts: int
    """The number of episodes that this rate rests on. Poor actions are dropped early, and have few."""


class ActionRanker:
    """Compares actions by letting a policy play the rest of the episode after each, many times.

    Hidden state and future luck are redrawn for each rollout, so the ranking uses only what a player could know. A
    policy with memory starts each rollout without any.

    Args:
        policy: A run folder, a checkpoint file, or "GAME@random", "GAME@scripted", "GAME@optimal" or "GAME@trained".
        on: The game to play. The default is the one that the policy was trained on, if that is an installed game.
        game_settings: Changes to the game's settings from those of training.

    Attributes:
        game: The `kit.Game` that the policy plays, in which to set up the position.

    Raises:
        InputError: There is no such policy, or the game does not fit it or cannot be searched.

    Example:
        ```python
        ranker = playmill.ActionRanker("cartpole@random")
        env = kit.SingleEnv(ranker.game, ["reset"])
        env.reset(seed=1)
        best, *others = ranker.rank(env, [0, 1], steps=20_000)
        print(best.index, best.success.mean)
        ```
    """

    def __init__(
        self, policy: PathLike, *, on: GameLike | None = None, game_settings: Mapping[str, Any] | None = None
    ) -> None:
        source = find_policy(policy)
        self._agent = source.agent()
        self._spec = source.open_game(on, game_settings or {})
        if self._spec.compiled_game is None:
            raise InputError("Ranking actions needs a compiled game, as a Python env cannot be copied.")
        if self._spec.players > 1:
            raise InputError("Ranking actions needs a game for one player. With several, use playmill.Advisor.")
        check_declares_hidden_state(self._spec)
        self.game = self._spec.compiled_game

    def rank(self, env: SingleEnv, actions: ArrayLike, *, steps: int = 200_000, seed: int = 0) -> list[RankedAction]:
        """Rank some actions by the return that follows them, and estimate the chance of success after each.

        Args:
            env: An env of `game` that is in the position. It is not changed.
            actions: The actions, each as `kit.SingleEnv.step` takes it. They must be legal in the position. The first
                is ranked best unless another is shown to be better, so put the likeliest there.
            steps: About how many steps to simulate in all. More give narrower intervals.
            seed: The seed of the rollouts.

        Returns:
            A result for each action, the best first. The others follow by how long they stayed in contention.
        """
        check_range("steps", steps, 1, _MAX_STEPS)
        rows = self._action_rows(actions)
        root = make_simulator(self._spec, 1)
        if self._agent.model is not None:
            self._agent.model.prepare_envs(root)
        root.reset(np.zeros(1, np.uint64))
        root.states[0] = env.state
        root.episode_lengths[:] = env.buffers.lengths

        settings = LookaheadSettings(search_steps=steps, search_depth=known_cap(self._spec, self._agent.model))
        planner = RolloutPlanner(self._spec, self._agent, settings, available_cores())
        best, successes = planner.compare_actions(root, rows, seed)
        results = [
            RankedAction(index, estimate_rate(float(wins.sum()), len(wins)), len(wins))
            for index, wins in enumerate(successes)
        ]
        return sorted(results, key=lambda result: (result.index != best, -result.rollouts, -result.success.mean))

    def _action_rows(self, actions: ArrayLike) -> NDArray[np.int32]:
        """Return the actions as (actions, slots), and refuse options that the game's rules could not index with."""
        slots = self._spec.action_layout.slots
        rows = np.array(actions, np.int32, ndmin=1)
        if rows.ndim == 1 and len(slots) == 1:
            rows = rows[:, None]
        if rows.shape[1:] != (len(slots),) or not len(rows):
            raise InputError(f"Give one or more actions of {len(slots)} slots each, not the shape {rows.shape}.")
        for slot, name, options in zip(slots, self._spec.action_layout.slot_names, rows.T, strict=True):
            if slot.real_index < 0 and ((options < 0) | (options >= slot.width)).any():
                raise InputError(f"The options of '{name}' must be from 0 to {slot.width - 1}.")
        return rows
