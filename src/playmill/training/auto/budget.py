"""Estimates of what a run's steps cost, and of how many it will take.

Costs are nominal, so that a command gives the same weights on any machine. A Python env's measured speed counts only if
the env is plainly slow, or if the run has a time limit and so cannot be repeated anyway.
"""

import functools
import math

from playmill.backends.muon import hidden_matrices, multiply_adds
from playmill.envs.spec import EnvSpec
from playmill.errors import GameError
from playmill.nn.graph import Graph
from playmill.training.config import Config
from playmill.utils.distributed import is_launched

SLOW_STEP_SECONDS = 0.01

_COMPILED_STEP_SECONDS = 1e-6
_PYTHON_STEP_SECONDS = 1e-4
_MULTIPLY_ADDS_PER_SECOND = 25e9  # of one core
_PASSES_PER_EPOCH = 3  # the backward pass costs twice the forward one


class Budget:
    """The costs of one game, under a run's limits and on its hardware. All times are seconds of one core."""

    def __init__(self, game: EnvSpec, config: Config, debug: bool) -> None:
        self._game = game
        self._runtime = config.runtime(debug)
        self._has_time_limit = config.minutes is not None

    @functools.cached_property
    def measured_step_seconds(self) -> float:
        """The time of a Python env's step, or 0. Ranks might measure different times, so they measure none."""
        if not self._game.steps_in_python or is_launched() or self._runtime.mode == "plain":
            return 0.0
        try:
            return self._game.seconds_per_step(self._runtime) or 0.0
        except GameError:  # training will report it
            return 0.0

    @property
    def is_slow(self) -> bool:
        return self.measured_step_seconds >= SLOW_STEP_SECONDS

    @property
    def step_seconds(self) -> float:
        """The time of an env's step. A measured one is rounded to a power of 4 times the nominal one."""
        if not self._game.steps_in_python:
            return _COMPILED_STEP_SECONDS
        if not (self._has_time_limit or self.is_slow):
            return _PYTHON_STEP_SECONDS
        ratio = max(self.measured_step_seconds / _PYTHON_STEP_SECONDS, 1.0)
        return _PYTHON_STEP_SECONDS * 4.0 ** round(math.log(ratio, 4))

    def expected_steps(self, config: Config, graph: Graph | None = None) -> float:
        """Return about how many steps the run will take with a network, or without one if that is not known."""
        if config.minutes is None:
            return config.total_timesteps or math.inf
        seconds_per_step = self.step_seconds
        if graph is not None:
            seconds_per_step += epoch_seconds(graph) * (1 + 1 / _PASSES_PER_EPOCH) + search_seconds(graph, config)
        return min(60 * config.minutes * self._runtime.threads / seconds_per_step, config.total_timesteps or math.inf)


def search_seconds(graph: Graph, config: Config) -> float:
    """Return what tree search takes for each sample."""
    return config.simulations * (graph.multiply_adds / _MULTIPLY_ADDS_PER_SECOND + _COMPILED_STEP_SECONDS / 2)


def epoch_seconds(graph: Graph) -> float:
    """Return what an epoch takes for each sample."""
    return _PASSES_PER_EPOCH * graph.multiply_adds / _MULTIPLY_ADDS_PER_SECOND


def muon_seconds(graph: Graph) -> float:
    """Return what Muon takes for each minibatch."""
    shapes = graph.weight_shapes
    return sum(multiply_adds(shapes[name]) for name in hidden_matrices(graph)) / _MULTIPLY_ADDS_PER_SECOND
