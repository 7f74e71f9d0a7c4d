"""What a run needs before its first step: checks of its settings, a model and a learner."""

import math
from dataclasses import replace

from playmill.algorithms.demonstrations import check_source
from playmill.algorithms.world_model.table import why_not_modelable
from playmill.backends.fused.data_parallel import DataParallelFusedLearner
from playmill.backends.fused.kernels.arithmetic import Arithmetic, fastest_arithmetic
from playmill.backends.fused.learner import FusedLearner
from playmill.backends.learner import Learner, Rollout, TorchOptions
from playmill.envs.spec import EnvSpec
from playmill.envs.vec_env import VecEnv
from playmill.errors import InputError
from playmill.nn.model import Model, check_network_fits, require_torch
from playmill.nn.preprocessor import Preprocessor
from playmill.nn.settings import CLOCK
from playmill.search.tree import why_not_searchable
from playmill.training.config import Config
from playmill.utils.distributed import ProcessGroup
from playmill.utils.extras import require
from playmill.utils.seeding import Purpose, generator


def check_settings(spec: EnvSpec, config: Config) -> None:
    """Refuse settings that need something that the game or this machine lacks."""
    has_reward = any(spec.reward_weights(config.reward_weights).values()) or config.curiosity
    if config.reward_weights and not has_reward:
        raise InputError("With these reward weights, every reward is 0. Give a channel a weight.")
    if config.demonstrations != "none":
        check_source(spec, config.demonstrations)
    if config.focus and not spec.cases:  # `focus` is level replay, and cases are the game's numbered levels
        raise InputError("focus needs a game with numbered cases, such as levels. Drop it.")
    if config.exploring_starts and not has_exploring_starts(spec):
        raise InputError("exploring-starts needs a compiled game with the rule `exploring_reset`. Drop it.")
    if config.relative_values and spec.players > 1:
        raise InputError("relative-values is for a game with one player. Drop it.")
    if config.simulations:
        obstacle = why_not_searchable(spec.for_training(), model_without_weights(spec, config), mode=None)
        if obstacle:
            raise InputError(f"Tree search needs {obstacle}. Drop simulations.")
    if config.world_model:
        _check_world_model(spec, config)
    if config.opponent is not None and spec.players == 1:
        raise InputError("opponent has no effect in a game for one player. Drop it.")
    if config.track:
        require("Tracking", "wandb")
    if config.learner_name == "torch":
        require_torch("The torch learner")
        from playmill.backends.torch.devices import pick_device

        pick_device(config.device)


def _check_world_model(spec: EnvSpec, config: Config) -> None:
    obstacle = why_not_modelable(spec)
    if obstacle:
        raise InputError(f"A world model needs {obstacle}. Drop --world-model.")
    conflicts = {
        "memory": config.memory != "none",
        "frames": config.frames > 1,
        "time-gate clock": config.time_gate == CLOCK,
        "pca": config.pca is not None,
        "curiosity": config.curiosity > 0,
        "curriculum": config.curriculum and bool(spec.stages),
        "focus": config.focus > 0,
        "demonstrations": config.demonstrations != "none",
        "exploring-starts": config.exploring_starts > 0,
        "relative-values": config.relative_values,
    }
    for name, is_used in conflicts.items():
        if is_used:
            raise InputError(
                f"{name} does not work with a world model, whose episodes are short, and start from single real "
                "observations. Drop one of the two."
            )


def has_exploring_starts(spec: EnvSpec) -> bool:
    game = spec.for_training().compiled_game
    return game is not None and game.exploring_reset is not None


def model_without_weights(spec: EnvSpec, config: Config, module: type | None = None) -> Model:
    """Return a run's model with no weights yet. `module` is the user's own network class, if there is one."""
    architecture = config.network
    if config.time_gate == CLOCK:
        if spec.players > 1:
            raise InputError(
                "time-gate clock counts one player's steps. With several, name a field with the time left."
            )
        if spec.max_steps is None:
            raise InputError(
                "time-gate clock needs a step limit, and this game has none. Name a field with the time left."
            )
        architecture = replace(architecture, time_limit=math.ceil(spec.max_steps / spec.frame_skip))
    preprocessor = Preprocessor(spec.observation_layout, config.norm_obs, config.pca)
    return Model(
        spec.observation_layout, spec.action_layout, architecture, preprocessor, {}, spaces=spec.spaces, module=module
    )


def new_model(spec: EnvSpec, config: Config, module: type | None = None) -> Model:
    """Return a run's model, with initial weights that are drawn from its seed."""
    model = model_without_weights(spec, config, module)
    rng = generator(config.seed, Purpose.WEIGHTS)
    if model.architecture.is_custom:
        from playmill.backends.torch import actor_critic  # PyTorch is optional, and slow to import

        model.weights = actor_critic.initial_weights(model, config.initial_std, rng)
    else:
        check_network_fits(model.graph)
        model.weights = model.graph.initial_weights(config.initial_std, rng)
    return model


def fused_arithmetic(config: Config) -> Arithmetic:
    return fastest_arithmetic() if config.precision == "auto" else config.precision


def make_learner(config: Config, model: Model, envs: VecEnv, rollout: Rollout, group: ProcessGroup) -> Learner:
    """Return the learner that the settings choose. It will collect from `envs` into `rollout`."""
    if config.learner_name == "fused":
        arithmetic = fused_arithmetic(config)
        learner_class = DataParallelFusedLearner if group.world_size > 1 else FusedLearner
        return learner_class(
            model, envs, rollout, config.memory_span, arithmetic=arithmetic, optimizer=config.optimizer, group=group
        )

    # PyTorch is optional, and slow to import.
    from playmill.backends.torch.data_parallel import DataParallelTorchLearner
    from playmill.backends.torch.learner import TorchLearner

    options = TorchOptions(config.device, config.precision, config.accumulation, config.optimizer)
    if group.world_size > 1:
        return DataParallelTorchLearner(model, envs, rollout, options, group)
    return TorchLearner(model, envs, rollout, options)
