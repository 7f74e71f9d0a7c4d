"""PPO's rollout and update for any game, from the run's budget and what the network costs."""

import math

from playmill.nn.graph import Graph
from playmill.training.auto.budget import Budget, epoch_seconds, muon_seconds, search_seconds
from playmill.training.draft import DraftConfig

_NUM_STEPS = 64
_MIN_NUM_STEPS = 16
_MAX_NUM_STEPS = 2048
_MIN_ROLLOUT = 256
_MAX_ROLLOUT = 2**16
_MAX_ROLLOUT_NUMBERS = 2**27  # in its observations
_MIN_COMPILED_ENVS = 128  # a tile of envs for each of two threads
_PYTHON_ENVS = (16, 64)  # the fewest and the most
_SLOW_ENVS = 8

_NUM_MINIBATCHES = 8
_MIN_NUM_MINIBATCHES = 4
_MIN_MINIBATCH = 64
_MAX_MINIBATCH = 8192
_MAX_EPOCHS = 5
_MIN_PYTHON_EPOCHS = 2
_SPARE_SECONDS = 12.0  # what a run may spend on further epochs, however cheap its steps are
_SEARCH_SHARE = 0.35  # and this fraction of the time of tree search

_LEARNING_RATE = 2e-3  # with minibatches of `_REFERENCE_MINIBATCH` samples, and `_MAX_EPOCHS`
_REFERENCE_MINIBATCH = 128
_MAX_LEARNING_RATE = 0.015
_MAX_KL = 0.05
_BARRIER_COEF = 0.002


def power_of_two(value: float, low: int, high: int) -> int:
    """Return the power of 2 that is nearest to a value, or the bound that this passes."""
    return min(max(1 << max(round(math.log2(min(max(value, 1), high))), 0), low), high)


def choose_rollout(draft: DraftConfig, budget: Budget, graph: Graph | None, steps: float) -> None:
    """Let both the size of a rollout and the number of iterations grow with the budget."""
    game = draft.game
    largest = power_of_two(_MAX_ROLLOUT_NUMBERS / game.observation_layout.size, _MIN_ROLLOUT, _MAX_ROLLOUT)
    wanted = max(steps**0.75 / 8, _MIN_NUM_MINIBATCHES * _smallest_minibatch(budget, graph))
    size = power_of_two(wanted, _MIN_ROLLOUT, largest)

    config = draft.config
    min_num_steps = config.memory_span if config.memory != "none" else _MIN_NUM_STEPS
    num_envs = size / (_NUM_STEPS if draft.is_open("num_steps") else config.num_steps)
    if not game.steps_in_python:
        draft.choose(num_envs=power_of_two(num_envs, min(_MIN_COMPILED_ENVS, size // _MIN_NUM_STEPS), size))
    elif budget.is_slow:
        draft.choose(num_envs=_SLOW_ENVS)
    else:
        draft.choose(num_envs=power_of_two(num_envs, *_PYTHON_ENVS))
    draft.choose(num_steps=power_of_two(size / draft.config.num_envs, min_num_steps, _MAX_NUM_STEPS))


def choose_update(draft: DraftConfig, budget: Budget, graph: Graph | None, steps: float) -> None:
    """Choose the optimiser and its work on a rollout. `graph` is None for a user's own module."""
    config = draft.config
    if draft.layers.origins.get("learning_rate") != "architecture" and graph is not None and muon_seconds(graph):
        draft.choose(optimizer="muon", weight_decay=0.03)

    size = config.rollout_size
    minibatch = max(min(size / _NUM_MINIBATCHES, _MAX_MINIBATCH), _smallest_minibatch(budget, graph))
    draft.choose(num_minibatches=power_of_two(size / minibatch, min(_MIN_NUM_MINIBATCHES, size), size))

    # Epochs are worth their time for as long as they cost no more than the steps that they learn from.
    if draft.is_open("update_epochs"):
        seconds = budget.step_seconds + _SPARE_SECONDS / steps
        if graph:
            seconds += _SEARCH_SHARE * search_seconds(graph, config)
        epochs = round(seconds / epoch_seconds(graph)) if graph else _MAX_EPOCHS
        epochs = min(max(epochs, _MIN_PYTHON_EPOCHS if draft.game.steps_in_python else 1), _MAX_EPOCHS)
        draft.choose(update_epochs=epochs, recompute_advantages=epochs > _MIN_PYTHON_EPOCHS)

    # A larger minibatch has a less noisy gradient, and with fewer epochs each step has to go further.
    config = draft.config
    relative_size = size / config.num_minibatches / _REFERENCE_MINIBATCH
    rate = _LEARNING_RATE * relative_size**0.5 * (_MAX_EPOCHS / config.update_epochs) ** 0.25
    rate = min(rate, _MAX_LEARNING_RATE) * (1 if config.optimizer == "muon" else 0.4)
    draft.choose(learning_rate=round_to_two_digits(rate))
    if draft.is_open("learning_rate"):  # a rate that somebody gives is used as it is
        draft.choose(max_kl=_MAX_KL)

    layout = draft.game.action_layout
    draft.choose(ent_coef=0.005 if layout.num_reals else 0.02, ent_decay=1.0)
    if layout.has_choices and draft.config.ent_coef > 0:
        draft.choose(barrier_coef=_BARRIER_COEF)
    if layout.num_reals:
        draft.choose(initial_std=0.7)


def _smallest_minibatch(budget: Budget, graph: Graph | None) -> float:
    """Return the size at which a minibatch's samples cost twice as much as Muon's step."""
    if graph is None:
        return _MIN_MINIBATCH
    return max(2 * muon_seconds(graph) / (epoch_seconds(graph) + budget.step_seconds / _MAX_EPOCHS), _MIN_MINIBATCH)


def round_to_two_digits(value: float) -> float:
    """Round to two significant digits."""
    return float(f"{value:.2g}")
