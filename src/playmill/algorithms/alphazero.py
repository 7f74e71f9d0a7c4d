"""Learning from tree search, as AlphaZero does, with Gumbel's policy improvement (Danihelka and others, 2022).

Search makes the moves of both seats, and the network learns to predict what search found:

    loss = cross_entropy(search's probabilities, policy) + vf_coef * 0.5 * (value - return) ** 2

The return is a λ-return whose bootstrap values are those of the search. All else is as in `PPO`.
"""

from dataclasses import dataclass

import numpy as np

from playmill.algorithms.ppo import PPO
from playmill.backends.learner import Objective
from playmill.envs.simulator import Simulator
from playmill.envs.wrapper import VecEnvWrapper
from playmill.kit.game import CUTOFF, ONGOING
from playmill.kit.record_types import as_numpy
from playmill.search.tree import TreeSearch
from playmill.utils.array_types import BoolArray, Float32Array, Float64Array, Int64Array

_OPENING_TEMPERATURE = 0.3  # in units of a typical game's return


@dataclass(frozen=True)
class SearchedStep:
    """What search found in one step, with a row for each env."""

    probs: Float32Array  # (envs, options)
    values: Float32Array  # for the seat to play
    seats: Int64Array
    potentials: Float64Array  # of the seat to play
    is_random: BoolArray  # whether the move was a random one of the opening, and not the search's


class SearchingVecEnv(VecEnvWrapper):
    """Plays the moves of tree search whatever actions it is given, and records the search's results.

    Args:
        envs: The vector env, which this one closes.
        search: A search that explores.
        opening_moves: For each env, the number of moves at the start of an episode that are random.
    """

    inner: Simulator

    def __init__(self, envs: Simulator, search: TreeSearch, opening_moves: Int64Array) -> None:
        super().__init__(envs)
        self.search = search
        self.steps: list[SearchedStep] = []
        self._opening_moves = opening_moves
        envs.set_shaping_discount(1.0)

    def set_shaping_discount(self, discount: float) -> None:
        self.search.set_gamma(discount)

    def step_async(self, part: int) -> None:
        envs = self.inner
        envs.sample_actions()
        seeds = ~as_numpy(envs.agent_rngs).view(np.uint64, np.ndarray)  # inverted, to start streams of their own
        results = self.search.search(np.arange(envs.num_envs), seeds)
        # An opening's move is a sample of softmax(q / temperature). It ignores the policy, and seldom ends the game.
        random_actions = np.argmax(
            results.gumbels + results.q_values / (_OPENING_TEMPERATURE * self.search.return_size), axis=1
        )
        is_random = (envs.episode_lengths < self._opening_moves) & (random_actions != results.actions)
        envs.actions[:, 0] = np.where(is_random, random_actions, results.actions)
        self.steps.append(SearchedStep(results.probs, results.values, envs.seats.copy(), results.potentials, is_random))
        envs.step()
        envs.rewards[:] = envs.channel_rewards @ self._vec.reward_weights  # seat 0's, without shaping


def search_returns(
    rewards: Float32Array, values: Float32Array, outcomes: Int64Array, is_random: BoolArray, gamma: float, decay: float
) -> Float32Array:
    """Return the λ-return of each step. All arrays have the shape (num_steps, num_envs), and are for one seat.

        return[t] = (1 - decay) * values[t] + decay * (rewards[t] + gamma * return[t + 1])

    Nothing follows a terminated episode. Where the next return is unknown or follows a random move, it is values[t].
    """
    returns = np.empty_like(values)
    following = np.zeros_like(values[0])
    for step in reversed(range(len(values))):
        is_ongoing = outcomes[step] == ONGOING
        is_known = ~is_random[step] & (outcomes[step] != CUTOFF) & ~(is_ongoing & (step + 1 == len(values)))
        played = rewards[step] + gamma * following * is_ongoing
        returns[step] = values[step] + decay * is_known * (played - values[step])
        following = returns[step]
    return returns


@dataclass
class AlphaZero(PPO):
    """PPO's loop, with the search's targets in place of advantages."""

    envs: SearchingVecEnv

    def collect(self) -> None:
        self.envs.search.set_weights(self.learner.weights())
        self.envs.steps.clear()
        self.learner.collect()

    def update_reward_scale(self, gamma: float) -> None:
        self.statistics.set_reward_scale(self.envs.search.return_size)

    def compute_advantages(self, progress: float) -> None:
        rollout = self.rollout
        steps = self.envs.steps
        signs = 1 - 2 * np.array([step.seats for step in steps], np.float32)  # between seat 0 and the seat to play
        returns = signs * search_returns(
            rewards=rollout.rewards.reshape(-1, rollout.num_envs)[: len(steps)],
            values=signs * np.array([step.values for step in steps]),
            outcomes=rollout.outcomes.reshape(-1, rollout.num_envs)[: len(steps)],
            is_random=np.array([step.is_random for step in steps]),
            gamma=self.config.gamma_at(progress),
            decay=self.config.gae_lambda,
        )
        returns -= np.array([step.potentials for step in steps])  # as PPO's critic learns them, which search expects
        rollout.returns[: returns.size] = returns.ravel() / self.statistics.reward_scale
        rollout.target_probs[: returns.size] = np.concatenate([step.probs for step in steps])
        self.learner.prepare_update(self.config.gamma_at(progress), self.config.gae_lambda)

    def objective(self, progress: float) -> Objective:
        """The advantages stay 0, so the clipped surrogate adds nothing."""
        return super().objective(progress)._replace(distillation_coef=1.0)
