"""Monte Carlo tree search for zero-sum games of two players and perfect information.

The policy is the prior over moves, and the critic rates the leaves. Moves are selected by PUCT, as in AlphaZero (Silver
and others, 2018). For training, the root instead samples moves with Gumbel noise and divides the simulations among them
by sequential halving (Danihelka and others, 2022), which improves on the policy even with very few simulations.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from playmill.agents.agent import Actor, Agent
from playmill.backends.fused.kernels.arithmetic import Arithmetic
from playmill.backends.inference import make_predictor
from playmill.envs.make_env import make_simulator
from playmill.envs.runtime import check_memory
from playmill.envs.simulator import Simulator
from playmill.envs.spec import EnvSpec
from playmill.envs.vec_env import VecEnv
from playmill.errors import InputError
from playmill.jit.jobs import Job
from playmill.kit.entry_points import RuleMode
from playmill.kit.record_types import as_numpy, dtype_of, records
from playmill.kit.rng import Rng, next_word
from playmill.nn.graph import BOTH
from playmill.nn.model import Model
from playmill.nn.weights import Weights
from playmill.search.tree_kernels import (
    NO_NODE,
    PENDING,
    Edge,
    Node,
    Trees,
    backup_kernel,
    finish_kernel,
    select_kernel,
)
from playmill.utils.array_types import BoolArray, Float32Array, Float64Array, Int64Array
from playmill.utils.seeding import Purpose, derive_seeds

_MAX_CONSIDERED = 16  # moves at a Gumbel root
_PRIOR_TEMPERATURE = 2.0  # flattens the prior, so that a confident policy does not blind the search
_MAX_LEAVES_PER_WAVE = 16  # a divisor of the tile size
_MIN_WAVES = 64  # with fewer, too many leaves would be chosen before the earlier ones have values
_MAX_BYTES = 2**27  # of the trees that grow at once
_MAX_ROWS = 4096

_ZERO_SUM = "a zero-sum game, in which one player's reward is the other's penalty"
_TRIAL_ENVS = 64
_TRIAL_STEPS = 1000


def why_not_searchable(spec: EnvSpec, model: Model | None = None, mode: RuleMode | None = "compiled") -> str | None:
    """Return what keeps tree search from a game, as a clause that follows "needs", or None if nothing does.

    `mode` is how the rules run in a trial of whether the game is zero-sum. With None, there is no trial.
    """
    if not spec.can_snapshot:
        return "a compiled game, as a Python env cannot be copied"
    if spec.players != 2 or spec.cooperative:
        return "a game of two opponents"
    if not spec.perfect_information:
        return "players who take turns and see the whole state, which a game declares by `perfect_information=True`"
    if not spec.action_layout.is_one_choice:
        return "an action that is one kit.Choice"
    if model is not None and model.memory_size:
        return "a network without memory"
    if mode is not None and _typical_return(spec, {}, mode) is None:
        return _ZERO_SUM
    return None


def _typical_return(spec: EnvSpec, reward_weights: Mapping[str, float], mode: RuleMode) -> float | None:
    """Return the mean size of the returns that are not 0 in random play, or None if the game is not zero-sum."""
    envs = make_simulator(spec, _TRIAL_ENVS, mode=mode)
    envs.reset(derive_seeds(0, Purpose.CALIBRATION, _TRIAL_ENVS))
    weights = np.array(list(spec.reward_weights(reward_weights).values()))
    returns = np.zeros(_TRIAL_ENVS)
    is_playing = np.ones(_TRIAL_ENVS, np.bool_)
    for _ in range(_TRIAL_STEPS):
        envs.sample_actions()
        envs.step()
        rewards = weights @ envs.vec_buffers.buffers.seat_channels.reshape(_TRIAL_ENVS, len(weights), -1)  # by seat
        if not np.allclose(rewards[:, 0], -rewards[:, 1]):
            return None
        returns += rewards[:, 0] * is_playing
        is_playing &= ~envs.dones
        if not is_playing.any():
            break
    return float(abs(returns[returns != 0]).mean()) if returns.any() else 1.0


@dataclass(frozen=True)
class TreeSettings:
    """The budget of tree search, and the return that it maximises."""

    simulations: int
    gamma: float = 1.0
    """The discount of each move."""
    reward_weights: Mapping[str, float] = field(default_factory=dict)
    explores: bool = False
    """Whether to sample the root's moves, as training needs."""


class SearchResults(NamedTuple):
    """Each array has a row for each root. Values are for the seat to play, in the game's units."""

    actions: Int64Array
    probs: Float32Array  # (roots, options): the policy, improved by the search's values
    q_values: Float32Array  # (roots, options); an untried move has the root's value
    visits: NDArray[np.int32]  # (roots, options)
    gumbels: Float32Array  # (roots, options): the noise with which moves were sampled, or -inf for an illegal one
    potentials: Float64Array

    @property
    def values(self) -> Float32Array:
        values: Float32Array = (self.probs * self.q_values).sum(axis=1)
        return values


class TreeSearch:
    """Searches many positions at once. The result for one depends only on it and its seed.

    Args:
        roots: The envs whose positions will be searched. They are not changed.
        model: The network. Without one, the prior is uniform and a leaf is worth 0 unless the game ends there.
        settings: The budget.
        threads: The number of threads.
        arithmetic: The precision of the network's large layers.
    """

    def __init__(
        self,
        roots: VecEnv,
        model: Model | None,
        settings: TreeSettings,
        threads: int,
        arithmetic: Arithmetic = "float32",
    ) -> None:
        spec = roots.spec
        obstacle = why_not_searchable(spec, model, mode=None)
        if obstacle or not isinstance(roots, Simulator) or spec.state_dtype is None:
            raise InputError(f"Tree search needs {obstacle}.")
        # Indices are checked even if the game opts out, since the roots may come from anybody's checkpoint.
        mode: RuleMode = "plain" if roots.mode == "plain" else "checked"
        return_size = _typical_return(spec, settings.reward_weights, mode)
        if return_size is None:
            raise InputError(f"Tree search needs {_ZERO_SUM}.")
        self._roots = roots
        self.return_size = return_size
        """The size of a typical game's return, which is the unit of the search's values."""
        self._model = model
        self._predictor = None if model is None else make_predictor(model, threads, arithmetic)

        leaves_per_wave = _leaves_per_wave(settings)
        self._num_waves = math.ceil(settings.simulations / leaves_per_wave)
        nodes_per_tree = 1 + self._num_waves * leaves_per_wave
        width = spec.action_layout.width
        node_bytes = spec.state_dtype.itemsize + dtype_of(Node).itemsize + width * dtype_of(Edge).itemsize
        tree_bytes = nodes_per_tree * node_bytes
        check_memory(tree_bytes, "Search with fewer simulations.")
        num_trees = max(min(roots.num_envs, _MAX_BYTES // tree_bytes, _MAX_ROWS // leaves_per_wave), 1)
        num_nodes = num_trees * nodes_per_tree
        num_rows = num_trees * leaves_per_wave

        self._envs = make_simulator(spec, num_rows, threads, mode=mode)
        self._envs.set_reward_weights(settings.reward_weights)
        self._trees = Trees(
            vec=self._envs.vec_buffers,
            leaves_per_wave=leaves_per_wave,
            nodes_per_tree=nodes_per_tree,
            gamma=settings.gamma,
            reward_scale=1 / return_size,
            value_scale=1.0,
            prior_temperature=_PRIOR_TEMPERATURE,
            uses_gumbel=settings.explores,
            nodes=records(Node, num_nodes),
            edges=as_numpy(records(Edge, num_nodes * width)).reshape(num_nodes, width),
            states=np.zeros((num_nodes, spec.state_dtype.itemsize), np.uint8),
            sizes=np.zeros(num_trees, np.int64),
            rngs=records(Rng, num_trees),
            gumbels=np.zeros((num_trees, width), np.float32),
            halving_visits=halving_visits(settings.simulations if settings.explores else 0),
            leaves=np.zeros(num_rows, np.int64),
            logits=np.zeros((num_rows, width), np.float32),
            values=np.zeros(num_rows, np.float32),
            actions=np.zeros(num_trees, np.int64),
            improved_probs=np.zeros((num_trees, width), np.float32),
            q_values=np.zeros((num_trees, width), np.float32),
        )
        self._select_job = Job(select_kernel, self._trees, threads)
        self._backup_job = Job(backup_kernel, self._trees, threads)
        self._finish_job = Job(finish_kernel, self._trees, threads)

    def set_weights(self, weights: Weights) -> None:
        assert self._predictor is not None
        self._predictor.set_weights(weights)

    def set_gamma(self, gamma: float) -> None:
        self._trees.gamma = gamma

    def search(self, rows: Int64Array, seeds: NDArray[np.uint64]) -> SearchResults:
        """Search the present positions in some rows of the roots. Each row has a seed."""
        self._envs.max_steps = self._roots.max_steps
        batch_size = len(self._trees.sizes)
        batches = [
            self._search_batch(rows[start : start + batch_size], seeds[start : start + batch_size])
            for start in range(0, len(rows), batch_size)
        ]
        return SearchResults._make(map(np.concatenate, zip(*batches, strict=True)))

    def _search_batch(self, rows: Int64Array, seeds: NDArray[np.uint64]) -> SearchResults:
        roots = self._roots
        trees = self._trees
        envs = self._envs
        count = len(rows)
        root_nodes = trees.nodes_per_tree * np.arange(count)
        nodes = np.zeros(count, dtype_of(Node))
        nodes["status"] = PENDING
        nodes["parent"] = NO_NODE
        nodes["seat"] = roots.seats[rows]
        nodes["length"] = roots.episode_lengths[rows]
        as_numpy(trees.nodes)[root_nodes] = nodes
        trees.states[root_nodes] = roots.state_arrays()["states"][rows]
        trees.sizes[:] = 1
        as_numpy(trees.rngs).view(np.uint64)[:count] = seeds
        if self._model is not None:
            trees.value_scale = self._model.reward_scale / self.return_size

        envs.resize(count * trees.leaves_per_wave)
        for wave in range(self._num_waves + 1):
            trees.wave = wave
            envs.run(self._select_job)
            if wave == 0:
                potentials = trees.vec.buffers.potentials[: envs.num_envs : trees.leaves_per_wave].copy()
            if self._predictor is None:
                trees.logits[:] = 0
            else:
                trees.logits, trees.values = self._predictor.predict(envs.observations, BOTH)
            envs.run(self._backup_job)
        self._finish_job.run(count)

        edges = as_numpy(trees.edges)[root_nodes]
        return SearchResults(
            actions=trees.actions[:count].copy(),
            probs=trees.improved_probs[:count].copy(),
            q_values=trees.q_values[:count] * np.float32(self.return_size),
            visits=edges["visits"],
            gumbels=np.where(edges["logit"] > -np.inf, trees.gumbels[:count], -np.inf),
            potentials=potentials,
        )


def _leaves_per_wave(settings: TreeSettings) -> int:
    """Return how many leaves a tree grows at once. Several make better use of the network if there are few trees."""
    most = 1 if settings.explores else min(max(settings.simulations // _MIN_WAVES, 1), _MAX_LEAVES_PER_WAVE)
    return 1 << (most.bit_length() - 1)


def halving_visits(simulations: int) -> Int64Array:
    """Return the schedule of sequential halving, with a row for each number of moves that are considered at first.

    An entry says how many visits the move that a simulation tries has had so far. Each phase gets an equal share of the
    simulations, spreads it evenly over the remaining moves, and then drops the worse half, down to two moves.
    """
    schedule = np.zeros((_MAX_CONSIDERED + 1, simulations), np.int64)
    for num_moves in range(1, _MAX_CONSIDERED + 1):
        num_phases = max(math.ceil(math.log2(num_moves)), 1)
        remaining = num_moves
        visits: list[int] = []
        while len(visits) < simulations:
            for _ in range(max(simulations // (num_phases * remaining), 1)):
                visits += [visits[-1] + 1 if visits else 0] * remaining
            remaining = max(remaining // 2, min(num_moves, 2))
        schedule[num_moves] = visits[:simulations]
    return schedule


def draw_seeds(envs: VecEnv, rows: Int64Array) -> NDArray[np.uint64]:
    """Return a seed for each of some rows, from its agent's generator."""
    return np.array([next_word(envs.agent_rngs[row]) for row in rows], np.uint64)


@dataclass(frozen=True)
class TreeSearchAgent:
    """Plays the move that tree search visits most, with the network of a `base` agent if that has one."""

    base: Agent
    settings: TreeSettings
    threads: int | None = None
    """The threads that search. By default, as many as the vector env has."""

    name = "search"

    @property
    def model(self) -> Model | None:
        return self.base.model

    def bind(self, envs: VecEnv) -> Actor:
        search = TreeSearch(envs, self.model, self.settings, self.threads or envs.threads)

        def act(needed: BoolArray | None = None) -> None:
            envs.sample_actions()  # for the rows that are not needed; it also fills in the masks
            rows = np.arange(envs.num_envs) if needed is None else np.flatnonzero(needed)
            if len(rows):
                envs.actions[rows, 0] = search.search(rows, draw_seeds(envs, rows)).actions

        return act

    def stochastic(self) -> Agent:
        return self.base.stochastic()
