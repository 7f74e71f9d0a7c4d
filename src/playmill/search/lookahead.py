"""One-step lookahead with Monte Carlo rollouts, which improves on the actions of any agent.

Each of a few candidate actions is tried in many copies of the env, in which the future's randomness and all hidden
state are redrawn. The agent plays on from there to a fixed depth, where its critic, if it has one, values the rest.
An env that cannot be copied is searched in a learned model of it.
"""

import queue
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from playmill.agents.agent import Actor, Agent
from playmill.backends.inference import make_predictor, make_sampler
from playmill.envs.make_env import make_simulator
from playmill.envs.simulator import Simulator
from playmill.envs.spec import EnvSpec
from playmill.envs.vec_env import VecEnv
from playmill.errors import InputError
from playmill.kit.game import CUTOFF, ONGOING, SUCCESS
from playmill.kit.record_types import as_numpy
from playmill.kit.rng import next_word
from playmill.nn.graph import POLICY, VALUE
from playmill.nn.model import Model
from playmill.search.elimination import EliminationResult, successive_elimination
from playmill.utils.array_types import BoolArray, Float32Array, Float64Array, Int64Array
from playmill.utils.settings import check_ranges

_NUM_ENVS = 128  # that a planner plays its rollouts in
_MAX_CANDIDATES = 6
_CANDIDATE_TEMPERATURE = 2.0  # flattens the policy, so that less probable actions are tried too
_MIN_CANDIDATE_SHARE = 0.03  # a candidate must be drawn at least this often, relative to the commonest
# A batch has one rollout for this many steps of the budget, so that whole-episode rollouts fill a few batches.
_BUDGET_PER_BATCH_ROLLOUT = 600
_MIN_BATCH_ROLLOUTS_PER_ACTION = 512  # where returns are compared, which vary more than successes
_BATCHES = 3  # that short rollouts fill

MakeWorldModel = Callable[[int, int], Simulator]
"""Takes a number of envs and of threads, and returns a simulator of a learned model."""


@dataclass(frozen=True)
class LookaheadSettings:
    """The budget of lookahead, and the return that it maximises."""

    search_steps: int | None = None
    """About how many steps to simulate for each decision. The default is the game's `search_steps`."""
    search_depth: int | None = None
    """The steps of a rollout before the critic estimates the rest. The default is the game's `search_depth`."""
    gamma: float = 1.0
    """The discount factor, which should be the one that the critic was trained with."""
    reward_weights: dict[str, float] = field(default_factory=dict)
    """The weights of reward channels that the critic was trained with, where they differ from the game's."""

    def __post_init__(self) -> None:
        check_ranges(self, ["search_steps", "search_depth"], 1, 10**9)


@dataclass(frozen=True)
class LookaheadAgent:
    """Plays the action of a `base` agent, unless rollouts show that another is better.

    The rollouts' seeds come from each env's agent generator, so no result depends on the number of envs or threads.
    """

    base: Agent
    settings: LookaheadSettings = field(default_factory=LookaheadSettings)
    threads: int | None = None
    """The threads that search. By default, as many as the vector env has."""
    world_model: MakeWorldModel | None = None
    """What the rollouts are played in, if not in copies of the env."""

    name = "search"

    @property
    def model(self) -> Model | None:
        return self.base.model

    def bind(self, envs: VecEnv) -> Actor:
        base_act = self.base.bind(envs)
        if self.world_model is None:
            _check_fair_copies(envs)
        threads = self.threads or envs.threads
        num_planners = min(threads, envs.num_envs)
        idle_planners: queue.SimpleQueue[RolloutPlanner] = queue.SimpleQueue()
        for _ in range(num_planners):
            planner = RolloutPlanner(envs.spec, self.base, self.settings, threads // num_planners, self.world_model)
            idle_planners.put(planner)

        def improve(row: int, memory: Float32Array) -> None:
            planner = idle_planners.get()
            try:
                seed = int(next_word(envs.agent_rngs[row]))
                envs.actions[row] = planner.best_action(envs, row, memory, seed)
            finally:
                idle_planners.put(planner)

        def act(needed: BoolArray | None = None) -> None:
            rows = np.arange(envs.num_envs) if needed is None else np.flatnonzero(needed)
            memory_before = envs.agent_memory[rows]  # a copy
            base_act(needed)
            with ThreadPoolExecutor(num_planners) as pool:
                list(pool.map(improve, rows.tolist(), memory_before))  # reading the results raises any error

        return act

    def stochastic(self) -> Agent:
        return self.base.stochastic()


def _check_fair_copies(envs: VecEnv) -> None:
    """Raise an `InputError` unless an env can be copied without revealing what its agent cannot see."""
    if not isinstance(envs, Simulator):
        raise InputError(
            "Search needs a compiled game, as a Python env cannot be copied, or else a policy that was trained with "
            "--world-model. Drop --search."
        )
    check_declares_hidden_state(envs.spec)


def check_declares_hidden_state(spec: EnvSpec) -> None:
    """Raise an `InputError` unless the game declares its hidden state, which rollouts must redraw to be fair."""
    if not spec.declares_hidden_state:
        raise InputError(
            "Search plays on in copies of the game's state, so it would read whatever that hides from the agent, "
            "and this game does not say what is hidden. Give its kit.Game a `resample_hidden` rule that redraws "
            "those parts, or `perfect_information=True` if nothing is hidden but the luck to come."
        )


class RolloutResults(NamedTuple):
    """What some rollouts came to."""

    returns: Float64Array  # discounted, for each rollout
    successes: BoolArray  # whether each rollout ended in success within the depth
    has_ended: BoolArray  # whether it ended within the depth at all
    steps: int  # of all rollouts together


class RolloutPlanner:
    """Compares actions in one state by rollouts of an agent, in a simulator of its own. It is not thread-safe."""

    def __init__(
        self,
        spec: EnvSpec,
        agent: Agent,
        settings: LookaheadSettings,
        threads: int = 1,
        world_model: MakeWorldModel | None = None,
        num_envs: int = _NUM_ENVS,
    ) -> None:
        self._num_envs = num_envs
        if world_model is None:
            self._envs = make_simulator(spec, num_envs, threads, settings.gamma)
        else:
            self._envs = world_model(num_envs, threads)
        self._truncation_is_early = world_model is not None  # a model truncates where it stops being trusted
        self._envs.set_reward_weights(settings.reward_weights)
        self._gamma = settings.gamma
        self._step_budget = settings.search_steps or self._envs.spec.search_steps
        self._depth = settings.search_depth or self._envs.spec.search_depth
        self._act = agent.bind(self._envs)
        self._model = agent.model
        if self._model is not None:
            self._predictor = make_predictor(self._model, threads)
            self._sampler = make_sampler(self._model, self._envs, greedy=False)

    def set_budget(self, steps: int, depth: int) -> None:
        """Change the steps that a comparison may take in all, and those of each rollout."""
        self._step_budget = steps
        self._depth = depth

    def best_action(self, root: VecEnv, row: int, memory: Float32Array, seed: int) -> NDArray[np.int32]:
        """Return the best action for one env of `root`, whose `actions` must hold the agent's own choice.

        `memory` is the agent's memory of that env from before it made that choice.
        """
        rng = np.random.default_rng(seed)
        candidates = self.candidates(root, row, memory, rng)

        def play(indices: Int64Array, seeds: NDArray[np.uint64]) -> tuple[Float64Array, int]:
            results = self._play_rollouts(root, row, candidates[indices], seeds)
            return results.returns, results.steps

        best = 0
        if len(candidates) > 1:
            best = successive_elimination(play, len(candidates), _NUM_ENVS, self._step_budget, rng).best
        return np.array(candidates[best])

    def compare_actions(
        self, root: Simulator, actions: NDArray[np.int32], contenders: int | None, seed: int
    ) -> tuple[int, list[Float64Array]]:
        """Compare the given actions in the first env of `root`. Only the first `contenders` may be the best.

        Returns:
            The index of the best action, and for each action, the success of each of its rollouts: 1 or 0 if that
            ended, and otherwise its return, which is the chance of success if the reward is only that.
        """
        successes: list[list[float]] = [[] for _ in actions]

        def play(indices: Int64Array, seeds: NDArray[np.uint64]) -> tuple[Float64Array, int]:
            results = self.play_many(root, actions[indices], seeds)
            returns = np.where(results.has_ended, results.successes, results.returns.clip(0, 1))
            for index, success in zip(indices, returns, strict=True):
                successes[index].append(success)
            return returns, results.steps

        batch_size = self._step_budget // min(_BATCHES * self._depth, _BUDGET_PER_BATCH_ROLLOUT)
        result = successive_elimination(
            play, len(actions), batch_size, self._step_budget, np.random.default_rng(seed), contenders
        )
        return result.best, [np.array(each) for each in successes]

    def compare_returns(self, root: Simulator, actions: NDArray[np.int32], seed: int) -> EliminationResult:
        """Compare the given actions in the first env of `root`, by the returns of their rollouts."""

        def play(indices: Int64Array, seeds: NDArray[np.uint64]) -> tuple[Float64Array, int]:
            results = self.play_many(root, actions[indices], seeds)
            return results.returns, results.steps

        batch_size = _MIN_BATCH_ROLLOUTS_PER_ACTION * len(actions)
        return successive_elimination(play, len(actions), batch_size, self._step_budget, np.random.default_rng(seed))

    def play_many(self, root: Simulator, first_actions: NDArray[np.int32], seeds: NDArray[np.uint64]) -> RolloutResults:
        """Play any number of rollouts from the first env of `root`, one for each pair of a first action and a seed."""
        chunks = [slice(start, start + self._num_envs) for start in range(0, len(seeds), self._num_envs)]
        results = [self._play_rollouts(root, 0, first_actions[chunk], seeds[chunk]) for chunk in chunks]
        returns, successes, has_ended, steps = zip(*results, strict=True)
        return RolloutResults(np.concatenate(returns), np.concatenate(successes), np.concatenate(has_ended), sum(steps))

    def _copy_root(self, root: VecEnv, row: int, seeds: NDArray[np.uint64]) -> None:
        """Make a copy of one env of `root` for each seed, and redraw its hidden state from that seed."""
        envs = self._envs
        envs.resize(len(seeds))
        envs.copy_env(root, row)
        envs.resample_hidden(seeds)

    def candidates(self, root: VecEnv, row: int, memory: Float32Array, rng: np.random.Generator) -> NDArray[np.int32]:
        """Return the actions to compare: the agent's own, and then the commonest of many sampled actions.

        The samples come from the policy at a raised temperature, or are uniformly random if the agent has no network.
        """
        envs = self._envs
        self._copy_root(root, row, rng.integers(2**63, size=_NUM_ENVS, dtype=np.uint64))
        if self._model is None:
            envs.sample_actions()
        else:
            outputs, _ = self._predictor.predict(envs.observations[:1], POLICY, memory[None].copy())
            slots = as_numpy(envs.spec.action_layout.slots)
            is_logit = np.repeat(slots["real_index"] < 0, slots["width"])  # the other outputs are means
            outputs = np.where(is_logit, outputs / _CANDIDATE_TEMPERATURE, outputs)
            self._sampler.sample(np.tile(outputs, (_NUM_ENVS, 1)))

        own_action = root.actions[row]
        drawn, first_draws, counts = np.unique(envs.actions, axis=0, return_index=True, return_counts=True)
        candidates = [own_action]
        for index in np.lexsort((first_draws, -counts)):  # by value, real actions would all come from one end
            if counts[index] >= _MIN_CANDIDATE_SHARE * counts.max() and (drawn[index] != own_action).any():
                candidates.append(drawn[index])
        return np.array(candidates[:_MAX_CANDIDATES])

    def _play_rollouts(
        self, root: VecEnv, row: int, first_actions: NDArray[np.int32], seeds: NDArray[np.uint64]
    ) -> RolloutResults:
        """Play a rollout from one env of `root` for each pair of a first action and a seed."""
        envs = self._envs
        self._copy_root(root, row, seeds)
        envs.actions[:] = first_actions
        # A critic with relative values gives the difference from an offset, and only that difference is discounted.
        offset = 0.0 if self._model is None else self._model.value_offset
        returns = np.full(len(seeds), offset)
        successes = np.zeros(len(seeds), np.bool_)
        has_ended = np.zeros(len(seeds), np.bool_)
        rollout_of_row = np.arange(len(seeds))  # rollouts that have ended are dropped from the simulator
        steps = 0
        for depth in range(self._depth):
            if depth > 0:
                self._act()
            envs.step()
            steps += envs.num_envs
            returns[rollout_of_row] += self._gamma**depth * (envs.rewards - offset * (envs.outcomes != ONGOING))
            successes[rollout_of_row] = envs.outcomes == SUCCESS
            has_ended[rollout_of_row] = envs.outcomes != ONGOING
            if self._truncation_is_early and self._model is not None:
                cut_rows = np.flatnonzero(envs.outcomes == CUTOFF)
                _, values = self._predictor.predict(envs.final_observations[cut_rows], VALUE)
                returns[rollout_of_row[cut_rows]] += self._gamma ** (depth + 1) * self._model.reward_scale * values
            ongoing_rows = np.flatnonzero(envs.outcomes == ONGOING)
            if not len(ongoing_rows):
                return RolloutResults(returns, successes, has_ended, steps)
            rollout_of_row = rollout_of_row[envs.keep(ongoing_rows)]

        if self._model is not None:
            _, values = self._predictor.predict(envs.observations, VALUE, envs.agent_memory[: envs.num_envs])
            returns[rollout_of_row] += self._gamma**self._depth * self._model.reward_scale * values
        return RolloutResults(returns, successes, has_ended, steps)
