"""What a run needs before its first step: a model, a learner, and enough memory."""

import importlib.util
import logging
import math
from collections.abc import Collection
from dataclasses import replace

from playmill.envs.batch import Batch, check_memory
from playmill.envs.opening import AnyGame, bytes_per_game, channel_weights, rows_for
from playmill.envs.python.game import PythonGame
from playmill.errors import InputError
from playmill.kit.rng import Purpose, generator
from playmill.policy.architecture import initial_weights, weight_shapes
from playmill.policy.encoding import Encoder
from playmill.policy.fused.learner import FusedLearner, chunk_count
from playmill.policy.learner import Learner, Rollout
from playmill.policy.model import Model
from playmill.train.config import Config

_PARAMETER_COPIES = 12  # besides the gradients: weights, their transposes, Adam's state, and a checkpoint's copies
_BATCHED_ENVS = 128  # a call of a vector env costs much the same for few sub-envs as for many
_FEWEST_STEPS = 16

_log = logging.getLogger("playmill")


def fit_to_game(config: Config, game: AnyGame, given: Collection[str]) -> Config:
    """An env with several agents or sub-envs decides which batch sizes there are. `given` settings are no defaults."""
    is_free = isinstance(game, PythonGame) and game.resizable and "num_envs" not in given
    rows = rows_for(game, _BATCHED_ENVS if is_free else config.num_envs)
    if rows == config.num_envs:
        return config
    steps = config.num_steps
    if "num_steps" not in given and "num_envs" not in given:  # keep the size of a rollout, as far as that is sound
        steps = max(min(steps, _FEWEST_STEPS), round(config.rollout_size / rows))
    _log.info(f"To fit this env, num-envs is {rows} and num-steps is {steps}.")
    fitted = replace(config, num_envs=rows, num_steps=steps)
    fitted.check()
    return fitted


def check_resources(game: AnyGame, config: Config) -> None:
    """Refuse a run that needs a missing package, device or env, or more memory than the machine has."""
    if config.eval_freq and isinstance(game, PythonGame) and not game.recipe.owned:
        raise InputError("eval-freq needs a second env, and this one cannot be copied. Pass a function that makes it.")
    if config.learner_name == "torch":
        if importlib.util.find_spec("torch") is None:
            raise InputError('The torch learner needs PyTorch. Install it with: pip install "torch>=2.6"')
        from playmill.policy.torch.learner import pick_device

        pick_device(config.device)
    observation, action = game.observation_layout, game.action_layout
    if (
        not any(channel_weights(game, config.reward_weights).values())
        and config.reward_weights
        and not config.curiosity
    ):
        raise InputError("With these reward weights, every reward is 0. Give a channel a weight.")
    inputs = Encoder(observation, config.norm_obs, config.pca).encoding.inputs
    shapes = weight_shapes(config.network.layers(inputs, action.width), action.reals)
    copies = _PARAMETER_COPIES + chunk_count(config.runtime().threads)
    sample_bytes = 8 * observation.size + action.width + 4 * len(action.slots) + 64
    check_memory(
        config.num_envs * bytes_per_game(game)
        + config.rollout_size * sample_bytes
        + 4 * copies * sum(map(math.prod, shapes.values())),
        remedy="Lower num-envs, num-steps or hidden.",
    )


def new_model(game: AnyGame, config: Config) -> Model:
    observation, action = game.observation_layout, game.action_layout
    encoder = Encoder(observation, config.norm_obs, config.pca)
    layers = config.network.layers(encoder.encoding.inputs, action.width)
    weights = initial_weights(layers, action.reals, config.initial_std, generator(config.seed, Purpose.WEIGHTS))
    spaces = game.spaces if isinstance(game, PythonGame) else None
    return Model(observation, action, config.network, encoder, weights, spaces=spaces)


def make_learner(config: Config, model: Model, batch: Batch, rollout: Rollout) -> Learner:
    if config.learner_name == "fused":
        return FusedLearner(model, batch, rollout)
    from playmill.policy.torch.learner import TorchLearner  # PyTorch is optional, and slow to import

    return TorchLearner(model, batch, rollout, config.device)
