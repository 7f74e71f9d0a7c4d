"""What a run needs before its first step: checks of its settings, a model and a learner."""

import math
from dataclasses import replace

from playmill.basics.extras import require
from playmill.envs.batch import Batch
from playmill.envs.opening import AnyGame, channel_weights
from playmill.envs.python.game import PythonGame
from playmill.errors import InputError
from playmill.kit.rng import Purpose, generator
from playmill.policy.architecture import initial_weights, weight_shapes
from playmill.policy.encoding import Encoder
from playmill.policy.fused.arithmetic import fastest_arithmetic
from playmill.policy.fused.learner import FusedLearner
from playmill.policy.learner import Learner, Rollout, TorchOptions
from playmill.policy.model import Model, require_torch
from playmill.policy.settings import CLOCK
from playmill.policy.team import Team
from playmill.train.config import Config
from playmill.train.demonstrations import check_source
from playmill.train.footprint import check_perceptron_fits


def check_settings(game: AnyGame, config: Config) -> None:
    """Refuse a run that needs a missing package, device or env."""
    if (
        not any(channel_weights(game, config.reward_weights).values())
        and config.reward_weights
        and not config.curiosity
    ):
        raise InputError("With these reward weights, every reward is 0. Give a channel a weight.")
    if config.demonstrations != "none":
        check_source(game, config.demonstrations)
    if config.focus and (isinstance(game, PythonGame) or not game.cases):
        raise InputError("focus needs a game with numbered cases, such as levels. Drop it.")
    if config.track:
        require("Tracking", "wandb")
    if config.learner_name == "torch":
        require_torch("The torch learner")
        from playmill.policy.torch.devices import pick_device

        pick_device(config.device)


def model_without_weights(game: AnyGame, config: Config, module: type | None = None) -> Model:
    """`module` is the user's own, if the architecture names one."""
    observation, action, architecture = game.observation_layout, game.action_layout, config.network
    if config.time_gate == CLOCK:
        if game.max_steps is None:
            raise InputError(
                "time-gate clock needs a step limit, and this game has none. Name a field with the time left."
            )
        architecture = replace(architecture, time_limit=math.ceil(game.max_steps / game.frame_skip))
    spaces = game.spaces if isinstance(game, PythonGame) else None
    encoder = Encoder(observation, config.norm_obs, config.pca)
    return Model(observation, action, architecture, encoder, {}, spaces=spaces, module=module)


def new_model(game: AnyGame, config: Config, module: type | None = None) -> Model:
    model = model_without_weights(game, config, module)
    action = model.action
    rng = generator(config.seed, Purpose.WEIGHTS)
    if model.architecture.is_perceptron:
        check_perceptron_fits(sum(map(math.prod, weight_shapes(model.layers, action.reals).values())))
        model.weights = initial_weights(model.layers, action.reals, config.initial_std, rng)
    else:
        from playmill.policy.torch import sizing

        model.weights = sizing.initial_weights(model, config.initial_std, int(rng.integers(2**62)))
    return model


def make_learner(config: Config, model: Model, batch: Batch, rollout: Rollout, team: Team) -> Learner:
    if config.learner_name == "fused":
        arithmetic = fastest_arithmetic() if config.precision == "auto" else config.precision
        return FusedLearner(model, batch, rollout, team=team, arithmetic=arithmetic)
    from playmill.policy.torch.learner import TorchLearner  # PyTorch is optional, and slow to import

    return TorchLearner(model, batch, rollout, TorchOptions(config.device, config.precision, config.accumulation), team)
