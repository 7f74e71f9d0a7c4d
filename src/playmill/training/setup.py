"""What a run needs before its first step: checks of its settings, a model and a learner."""

import math
from dataclasses import replace

from playmill.algorithms.demonstrations import check_source
from playmill.backends.fused.arithmetic import fastest_arithmetic
from playmill.backends.fused.learner import FusedLearner
from playmill.backends.learner import Learner, Rollout, TorchOptions
from playmill.envs.spec import EnvSpec
from playmill.envs.vec_env import VecEnv
from playmill.errors import InputError
from playmill.nn.architecture import initial_weights, weight_shapes
from playmill.nn.model import Model, require_torch
from playmill.nn.preprocessor import Preprocessor
from playmill.nn.settings import CLOCK
from playmill.training.config import Config
from playmill.training.memory_estimate import check_perceptron_fits
from playmill.utils.distributed import ProcessGroup
from playmill.utils.extras import require
from playmill.utils.seeding import Purpose, generator


def check_settings(game: EnvSpec, config: Config) -> None:
    """Refuse a run that needs a missing package, device or env."""
    if not any(game.reward_weights(config.reward_weights).values()) and config.reward_weights and not config.curiosity:
        raise InputError("With these reward weights, every reward is 0. Give a channel a weight.")
    if config.demonstrations != "none":
        check_source(game, config.demonstrations)
    if config.focus and not game.cases:
        raise InputError("focus needs a game with numbered cases, such as levels. Drop it.")
    if config.track:
        require("Tracking", "wandb")
    if config.learner_name == "torch":
        require_torch("The torch learner")
        from playmill.backends.torch.devices import pick_device

        pick_device(config.device)


def model_without_weights(game: EnvSpec, config: Config, module: type | None = None) -> Model:
    """`module` is the user's own, if the architecture names one."""
    observation, action, architecture = game.observation_layout, game.action_layout, config.network
    if config.time_gate == CLOCK:
        if game.max_steps is None:
            raise InputError(
                "time-gate clock needs a step limit, and this game has none. Name a field with the time left."
            )
        architecture = replace(architecture, time_limit=math.ceil(game.max_steps / game.frame_skip))
    spaces = game.spaces
    encoder = Preprocessor(observation, config.norm_obs, config.pca)
    return Model(observation, action, architecture, encoder, {}, spaces=spaces, module=module)


def new_model(game: EnvSpec, config: Config, module: type | None = None) -> Model:
    model = model_without_weights(game, config, module)
    action = model.action
    rng = generator(config.seed, Purpose.WEIGHTS)
    if model.architecture.is_mlp:
        check_perceptron_fits(sum(map(math.prod, weight_shapes(model.layers, action.num_reals).values())))
        model.weights = initial_weights(model.layers, action.num_reals, config.initial_std, rng)
    else:
        from playmill.backends.torch import sizing

        model.weights = sizing.initial_weights(model, config.initial_std, int(rng.integers(2**62)))
    return model


def make_learner(config: Config, model: Model, envs: VecEnv, rollout: Rollout, group: ProcessGroup) -> Learner:
    if config.learner_name == "fused":
        arithmetic = fastest_arithmetic() if config.precision == "auto" else config.precision
        return FusedLearner(model, envs, rollout, group=group, arithmetic=arithmetic)
    from playmill.backends.torch.learner import TorchLearner  # PyTorch is optional, and slow to import

    return TorchLearner(model, envs, rollout, TorchOptions(config.device, config.precision, config.accumulation), group)
