"""What a run needs before its first step: a model, a learner, and enough memory."""

import importlib.util
import math

from playmill.envs.batch import Batch, check_memory
from playmill.errors import InputError
from playmill.kit.game import Game
from playmill.kit.native.pool import available_cores
from playmill.kit.rng import Purpose, generator
from playmill.policy.architecture import initial_weights, weight_shapes
from playmill.policy.encoding import Encoder
from playmill.policy.fused.learner import FusedLearner, chunk_count
from playmill.policy.learner import Learner, Rollout
from playmill.policy.policy import Model
from playmill.train.config import Config

_PARAMETER_COPIES = 12  # besides the gradients: weights, their transposes, Adam's state, and a checkpoint's copies


def check_resources(game: Game, config: Config) -> None:
    """Refuse a run that needs a missing package or device, or more memory than the machine has."""
    if config.learner_name == "torch":
        if importlib.util.find_spec("torch") is None:
            raise InputError('The torch learner needs PyTorch. Install it with: pip install "torch>=2.6"')
        from playmill.policy.torch.learner import pick_device

        pick_device(config.device)
    observation, action = game.observation_layout, game.action_layout
    shapes = weight_shapes(config.network.layers(observation.one_hot_size, action.width), action.reals)
    copies = _PARAMETER_COPIES + chunk_count(config.threads or available_cores())
    sample_bytes = 8 * observation.size + action.width + 4 * len(action.slots) + 64
    check_memory(
        config.num_envs * Batch.bytes_per_game(game)
        + config.rollout_size * sample_bytes
        + 4 * copies * sum(map(math.prod, shapes.values())),
        remedy="Lower num-envs, num-steps or hidden.",
    )


def new_model(game: Game, config: Config) -> Model:
    observation, action = game.observation_layout, game.action_layout
    layers = config.network.layers(observation.one_hot_size, action.width)
    weights = initial_weights(layers, action.reals, config.initial_std, generator(config.seed, Purpose.WEIGHTS))
    return Model(observation, action, config.network, Encoder(observation, config.norm_obs), weights)


def make_learner(config: Config, model: Model, batch: Batch, rollout: Rollout) -> Learner:
    if config.learner_name == "fused":
        return FusedLearner(model, batch, rollout)
    from playmill.policy.torch.learner import TorchLearner  # PyTorch is optional, and slow to import

    return TorchLearner(model, batch, rollout, config.device)
