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
from playmill.evaluation.statistics import Estimate, estimate_mean, estimate_rate
from playmill.evaluation.step_cap import known_cap
from playmill.kit.single_env import SingleEnv
from playmill.runs.policy_source import find_policy
from playmill.search.elimination import EliminationResult, paired_difference
from playmill.search.lookahead import LookaheadSettings, RolloutPlanner, check_declares_hidden_state
from playmill.utils.array_types import Float64Array
from playmill.utils.resources import available_cores
from playmill.utils.seeding import Purpose, derive_seeds
from playmill.utils.settings import check_range

_MAX_STEPS = 10**9
_RETURN_ENVS = 4096  # whole episodes differ so much in length that a small batch would mostly wait for its last
_CLOSE_ERRORS = 2.0  # a shortfall of so many standard errors may be luck
_CLOSE_SHARE = 0.01


@dataclass(frozen=True)
class RankedAction:
    """The result of one of the actions that `ActionRanker.rank` compared."""

    index: int
    """The action's position among those that were given."""
    success: Estimate
    """The policy's chance of success after this action: that of the best action, less this one's shortfall in the same
    futures. An action that leads the best by no more than luck explains is put level with it."""
    rollouts: int
    """The number of rollouts that this chance rests on. Poor actions are dropped early, and have few."""
    is_close: bool
    """Whether the rollouts cannot tell this action from the best, or put it within 1% of that one's chance."""


@dataclass(frozen=True)
class ActionReturn:
    """The result of one of the actions that `ActionRanker.rank_by_return` compared."""

    index: int
    """The action's position among those that were given."""
    episode_return: Estimate
    """The policy's undiscounted return from this action on. That of the best comes from rollouts that had no part in
    choosing it. Each other's is that, less its shortfall in the same futures, and is put level if it leads by luck."""
    returns: Float64Array
    """The return of each rollout that the estimate rests on."""
    capped: int
    """For the best action, how many of those rollouts had not ended at the step cap, where the critic gave the rest."""


class ActionRanker:
    """Compares actions by letting a policy play on after each, many times.

    Hidden state and future luck are redrawn for each rollout, so the ranking uses only what a player could know. A
    policy with memory starts each rollout without any.

    Args:
        policy: A run folder, a checkpoint file, or "GAME@random", "GAME@scripted", "GAME@optimal" or "GAME@trained".
        on: The game to play. The default is the one that the policy was trained on, if that is an installed game.
        game_settings: Changes to the game's settings from those of training.

    Attributes:
        game: The `kit.Game` that the policy plays, in which to set up the position.
        critic_weights: The weight of each reward channel in the undiscounted return that the policy's critic predicts.
            It is None without a critic, or if that discounts.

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
        trained = source.lookahead_settings(True, None, None) or LookaheadSettings()
        self.critic_weights: dict[str, float] | None = None
        if self._agent.model is not None and trained.gamma == 1:
            self.critic_weights = {**self.game.rewards, **trained.reward_weights}

        self._root = make_simulator(self._spec, 1)
        self._act_in_root = self._agent.bind(self._root)
        self._planner = RolloutPlanner(self._spec, self._agent, trained, available_cores())

    def candidates(self, env: SingleEnv, *, seed: int = 0) -> NDArray[np.int32]:
        """Return the actions that `--search` would compare in the position of `env`, as (actions, slots).

        The policy's own action is first, and the others that it finds plausible follow.
        """
        self._set_root(env)
        memory = self._root.agent_memory[0].copy()
        self._act_in_root()
        return self._planner.candidates(self._root, 0, memory, np.random.default_rng(seed))

    def rank(
        self,
        env: SingleEnv,
        actions: ArrayLike,
        *,
        steps: int = 200_000,
        depth: int | None = None,
        contenders: int | None = None,
        seed: int = 0,
    ) -> list[RankedAction]:
        """Rank some actions by the chance of success after each.

        Args:
            env: An env of `game` that is in the position. It is not changed.
            actions: The actions, each as `kit.SingleEnv.step` takes it. They must be legal in the position. The first
                is ranked best unless another is shown to be better, so put the likeliest there.
            steps: About how many steps to simulate in all. More give narrower intervals.
            depth: Stop each rollout after this many steps, and take the critic's value as the chance of success. That
                is right only if the critic has learned a reward of 1 for success and no other: see `critic_weights`.
            contenders: Only so many of the first actions may be ranked best. A critic is least reliable after actions
                that its policy never takes, so put the `candidates` first, and give their number.
            seed: The seed of the rollouts.

        Returns:
            A result for each action, by falling chance of success, so that the best is first.
        """
        check_range("steps", steps, 1, _MAX_STEPS)
        if depth is not None and self.critic_weights is None:
            raise InputError("depth needs a policy with a critic that was trained with gamma 1. Leave it out.")
        rows = self._action_rows(actions)
        self._planner.set_budget(steps, known_cap(self._spec, self._agent.model) if depth is None else depth)
        self._set_root(env)
        best, successes = self._planner.compare_actions(self._root, rows, contenders, seed)
        results = [_result(index, successes, best) for index in range(len(rows))]
        return sorted(results, key=lambda result: (result.index != best, -result.success.mean))

    def rank_by_return(
        self,
        env: SingleEnv,
        actions: ArrayLike,
        *,
        steps: int = 2_000_000,
        rollouts: int = 2000,
        max_steps: int | None = None,
        seed: int = 0,
    ) -> list[ActionReturn]:
        """Rank some actions by the policy's return after each, to the end of the episode.

        Args:
            env: An env of `game` that is in the position. It is not changed.
            actions: The actions, as for `rank`. The first is ranked best unless another is shown to be better.
            steps: About how many steps to simulate in comparing the actions.
            rollouts: The number of further rollouts that measure the best action's return.
            max_steps: The step cap of a rollout. The default is that of an evaluation.
            seed: The seed of the rollouts.

        Returns:
            A result for each action, by falling return, so that the best is first.
        """
        check_range("steps", steps, 1, _MAX_STEPS)
        check_range("rollouts", rollouts, 2, _MAX_STEPS)
        check_range("max_steps", max_steps, 1, _MAX_STEPS)
        rows = self._action_rows(actions)
        planner = RolloutPlanner(self._spec, self._agent, LookaheadSettings(), available_cores(), None, _RETURN_ENVS)
        planner.set_budget(steps, max_steps or known_cap(self._spec, self._agent.model))
        self._set_root(env)
        compared = planner.compare_returns(self._root, rows, seed) if len(rows) > 1 else EliminationResult([], 0)

        seeds = derive_seeds(seed, Purpose.EVALUATION, rollouts)
        measured = planner.play_many(self._root, rows[[compared.best] * rollouts], seeds)
        best = ActionReturn(
            compared.best, estimate_mean(measured.returns), measured.returns, int((~measured.has_ended).sum())
        )
        others = []
        for index, returns in enumerate(compared.returns):
            if index != best.index:
                shortfall, _ = paired_difference(compared.returns[best.index], returns)
                own = estimate_mean(returns)
                shift = best.episode_return.mean - max(shortfall, 0.0) - own.mean
                others.append(
                    ActionReturn(index, Estimate(own.mean + shift, own.low + shift, own.high + shift), returns, 0)
                )
        return [best, *sorted(others, key=lambda result: -result.episode_return.mean)]

    def _set_root(self, env: SingleEnv) -> None:
        """Copy the position of `env` into the env from which rollouts start."""
        root = self._root
        root.reset(np.zeros(1, np.uint64))
        root.set_states(np.array([env.state], env.state.dtype))
        root.episode_lengths[:] = env.buffers.lengths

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


def _result(index: int, successes: list[Float64Array], best: int) -> RankedAction:
    """Return the result of one action, from the successes of each action's rollouts."""
    own = successes[index]
    is_binary = bool(np.isin(own, (0, 1)).all())
    estimate = estimate_rate(float(own.sum()), len(own)) if is_binary else estimate_mean(own)
    best_chance = float(successes[best].mean())
    shortfall, standard_error = paired_difference(successes[best], own)
    shift = best_chance - max(shortfall, 0.0) - estimate.mean
    chance = min(max(best_chance - max(shortfall, 0.0), 0.0), 1.0)
    low = min(max(estimate.low + shift, 0.0), chance)
    high = max(min(estimate.high + shift, 1.0), chance)
    is_close = index != best and shortfall <= max(_CLOSE_ERRORS * standard_error, _CLOSE_SHARE * best_chance)
    return RankedAction(index, Estimate(chance, low, high), len(own), is_close)
