"""Who plays the other seats in training: the present policy and a pool of its past selves, or a fixed opponent."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from playmill.agents.agent import Actor, Agent
from playmill.agents.policy_agent import PolicyActor
from playmill.agents.seating import act_in_rows
from playmill.algorithms.settings import AlgorithmSettings
from playmill.envs.vec_env import VecEnv
from playmill.nn.model import Model
from playmill.nn.weights import Weights
from playmill.utils.array_types import BoolArray, Int64Array
from playmill.utils.seeding import Purpose, generator

_PAST_OPPONENTS = 2  # in each rollout. Each costs a forward pass of its own.


@dataclass(frozen=True)
class PastPolicy:
    """A copy of the policy from some point of its training."""

    steps: int
    seconds: float
    model: Model


class Pool:
    """Copies of the policy, which are taken at even intervals of the run."""

    def __init__(self) -> None:
        self.policies: list[PastPolicy] = []

    def add_if_due(self, model_now: Callable[[], Model], steps: int, seconds: float, config: AlgorithmSettings) -> None:
        """Add the present policy if the run has entered the next of its `pool_size` parts."""

        def part(steps: int, seconds: float) -> int:
            return int(config.progress(steps, seconds) * config.pool_size)

        latest = self.policies[-1] if self.policies else None
        if part(steps, seconds) <= (part(latest.steps, latest.seconds) if latest else 0):
            return
        self.policies.append(PastPolicy(steps, seconds, model_now().copy()))
        if len(self.policies) > config.pool_size:  # the run has been extended, so drop a copy where they are densest
            gaps = np.diff([0, *(policy.steps for policy in self.policies)])
            del self.policies[int(np.argmin(gaps[:-1] + gaps[1:]))]


def extrapolate(weights: Weights, previous: Weights, updates: float) -> Weights:
    """Return the weights after some more updates like the last. Those that `previous` lacks stay as they are.

    In a game such as rock-paper-scissors, a policy that learns against its present weights cycles away from the
    equilibrium. Against extrapolated ones it converges, as in optimistic gradient descent (Daskalakis and others,
    2018).
    """
    return weights | {
        name: weights[name] + np.float32(updates) * (weights[name] - old) for name, old in previous.items()
    }


def own_seats(config: AlgorithmSettings, players: int) -> Int64Array:
    """Return the learner's seat in each env."""
    return np.arange(config.num_envs) % players


def opening_moves(config: AlgorithmSettings, players: int) -> Int64Array:
    """Return how many random moves each env's episodes start with. All numbers up to the most are equally common."""
    groups = np.arange(config.num_envs) // players  # so that all seats meet each number
    return groups * (config.opening_moves + 1) // int(groups[-1] + 1)


class Opponents:
    """Chooses the moves of the other seats. Call it with the rows in which they are to move.

    Args:
        envs: This rank's envs, with all their seats.
        local: Their position among the envs of all ranks.
        model: The policy that is trained.
        fixed: An agent that plays all other seats, in place of the policy and its pool.
    """

    def __init__(self, envs: VecEnv, local: slice, model: Model, fixed: Agent | None) -> None:
        self._envs = envs
        self._local = local
        self._present: PolicyActor | None = None
        self._usual: Actor
        if fixed is None:
            self._usual = self._present = PolicyActor(model, envs, sample=True)
        else:
            self._usual = fixed.bind(envs)
        self._past: dict[int, Actor] = {}  # by the policy's steps
        self._actors = [(self._usual, np.ones(envs.num_envs, np.bool_))]

    def before_rollout(self, weights: Weights, pool: Pool, config: AlgorithmSettings, iteration: int) -> None:
        """Update the present policy, and draw the past ones that play in the last `pool_share` of the envs."""
        if self._present is None:
            return
        self._present.set_weights(weights)
        rng = generator(config.seed, Purpose.OPPONENTS, iteration)
        num_past_envs = int(config.pool_share * config.num_envs + rng.random())  # rounded at random, for few envs
        drawn = rng.permutation(len(pool.policies))[: min(_PAST_OPPONENTS, num_past_envs)]

        self._past = {each.steps: self._past[each.steps] for each in pool.policies if each.steps in self._past}
        actors = [self._usual]
        for index in drawn:
            policy = pool.policies[index]
            if policy.steps not in self._past:
                self._past[policy.steps] = PolicyActor(policy.model, self._envs, sample=True)
            actors.append(self._past[policy.steps])

        actor_of_env = np.zeros(config.num_envs, np.int64)
        for index in range(len(drawn)):
            actor_of_env[config.num_envs - num_past_envs * (len(drawn) - index) // len(drawn) :] = 1 + index
        self._actors = [(actor, actor_of_env[self._local] == index) for index, actor in enumerate(actors)]

    def __call__(self, is_moving: BoolArray) -> None:
        act_in_rows(self._envs, [(actor, is_moving & plays_in) for actor, plays_in in self._actors])
