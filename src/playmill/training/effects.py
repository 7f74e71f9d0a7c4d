"""Find the training settings that have no effect, given the other settings and the game.

`train` refuses such a setting if the user gave it, since the user would otherwise believe that it had been applied.
"""

import dataclasses
from collections.abc import Collection, Iterator
from typing import Any, NamedTuple

from playmill.algorithms.settings import WorldModelSettings
from playmill.backends.fused.precision import ops_in_16_bits
from playmill.backends.muon import hidden_matrices
from playmill.envs.spec import EnvSpec
from playmill.errors import InputError
from playmill.nn.settings import EncoderSettings
from playmill.training.config import Config
from playmill.training.setup import model_without_weights
from playmill.utils.settings import flag_name


class Requirement(NamedTuple):
    """A condition that some settings need in order to have an effect."""

    settings: tuple[str, ...]
    is_met: bool
    explanation: str
    """The cause and the remedy, which go between "NAME has no effect" and ", or drop it."."""
    depends_on: str | None = None
    """The setting to reset in order to meet the condition, if a preset has changed it."""


# These values turn a feature off. They are always accepted, even where the feature is not available.
_OFF_VALUES: dict[str, Any] = {
    "accumulation": 1,
    "aux_coef": 0,
    "barrier_coef": 0,
    "center_channel": None,
    "clip_coef": Config.clip_coef,  # it has no value for "off", and is often spelled out with PPO's other constants
    "clip_coef_vf": None,
    "convolution": (),
    "curiosity": 0,
    "curriculum": False,
    "demonstration_starts": 0,
    "demonstrations": "none",
    "dropout": 0,
    "dueling": False,
    "earlier_share": 0,
    "embedding": 0,
    "ent_coef": 0,
    "ent_decay": 0,
    "env_timeout": None,
    "epsilon": 0,
    "eval_seconds": None,
    "exploring_starts": 0,
    "final_ent_coef": 0,
    "fit_gamma": False,
    "focus": 0,
    "frames": 1,
    "fusion": "concatenation",
    "graph_layers": 0,
    "imitation_steps": 0,
    "initial_gamma": None,
    "layer_norm": False,
    "max_kl": None,
    "opening_moves": 0,
    "optimism": 0,
    "optimizer": "adam",
    "pool_share": 0,
    "quantiles": 0,
    "recompute_advantages": False,
    "relative_values": False,
    "residual": False,
    "risk": 0,
    "set_layers": 0,
    "target_kl": None,
    "wandb_entity": None,
    "workers": 0,
}
PPO_ONLY_SETTINGS = (
    *("pool_share", "optimism", "clip_coef", "norm_adv", "norm_reward", "recompute_advantages", "curiosity", "risk"),
    *("quantiles", "dueling", "relative_values"),
)
"""The settings that learning from search has no use for."""
_ENCODER_SETTINGS = tuple(field.name for field in dataclasses.fields(EncoderSettings))


def unmet_requirements(config: Config, game: EnvSpec | None) -> dict[str, Requirement]:
    """Return the first unmet requirement of each setting that has no effect.

    Without a `game`, only the requirements that follow from the other settings are checked.
    """
    requirements = [
        *_ppo_requirements(config),
        *_demonstration_requirements(config),
        *_self_play_requirements(config),
        *_world_model_requirements(config),
        *_network_requirements(config),
        *_run_requirements(config),
    ]
    if game is not None:
        requirements += _game_requirements(config, game)
        requirements += _encoder_requirements(config, game)
        requirements += _precision_requirements(config, game)

    unmet: dict[str, Requirement] = {}
    for requirement in requirements:
        if requirement.is_met:
            continue
        for name in requirement.settings:
            is_off = name in _OFF_VALUES and getattr(config, name) == _OFF_VALUES[name]
            if not is_off:
                unmet.setdefault(name, requirement)
    return unmet


def check_effects(config: Config, game: EnvSpec, requested: Collection[str]) -> None:
    """Refuse the `requested` settings that have no effect."""
    unmet = unmet_requirements(config, game)
    messages = [no_effect_message(name, unmet[name]) for name in unmet if name in requested]
    if messages:
        raise InputError(" ".join(messages))


def no_effect_message(name: str, requirement: Requirement) -> str:
    """Return the error message for a setting whose requirement is not met."""
    return f"{flag_name(name)} has no effect {requirement.explanation}, or drop it."


def _ppo_requirements(config: Config) -> Iterator[Requirement]:
    yield Requirement(
        ("recompute_advantages",),
        config.update_epochs > 1,
        "with one epoch for each rollout. Raise --update-epochs",
        depends_on="update_epochs",
    )
    yield Requirement(
        ("clip_coef", "clip_coef_vf", "target_kl", "max_kl"),
        config.update_epochs * config.num_minibatches > 1,
        "with one gradient step for each rollout. Raise --update-epochs or --num-minibatches",
        depends_on="update_epochs",
    )
    yield Requirement(("lr_schedule",), config.anneal_lr, "without annealing. Add --anneal-lr", depends_on="anneal_lr")
    yield Requirement(("gae_lambda",), config.gamma > 0, "where gamma is 0. Raise --gamma", depends_on="gamma")
    yield Requirement(
        ("gae_lambda",),
        config.for_ppo.num_steps > 1,
        f"in rollouts of one step. Raise {'--horizon' if config.world_model else '--num-steps'}",
        depends_on="num_steps",
    )
    yield Requirement(("initial_gamma",), config.anneals_gamma, "unless gamma lies between it and 1. Change --gamma")
    yield Requirement(
        ("ent_decay",),
        config.ent_coef > 0 or config.final_ent_coef > 0 or config.barrier_coef > 0,
        "without an entropy bonus. Raise --ent-coef",
        depends_on="ent_coef",
    )
    yield Requirement(
        ("final_ent_coef",), config.ent_decay > 0, "without decay. Add --ent-decay 1", depends_on="ent_decay"
    )
    yield Requirement(
        ("clip_coef_vf", "dueling"), config.vf_coef > 0, "without a value loss. Raise --vf-coef", depends_on="vf_coef"
    )


def _demonstration_requirements(config: Config) -> Iterator[Requirement]:
    yield Requirement(
        ("demonstration_count", "imitation_steps", "demonstration_starts"),
        config.demonstrations != "none",
        "without demonstrations. Add --demonstrations replays, search or scripted",
    )
    has_starts = config.num_demonstration_envs > 0
    yield Requirement(
        ("demonstration_starts",), has_starts, "as it is less than one env's share. Raise it or --num-envs"
    )
    yield Requirement(
        ("demonstrations", "demonstration_count"),
        has_starts or config.imitation_steps > 0,
        "with neither imitation nor demonstration starts. Raise --imitation-steps or --demonstration-starts",
        depends_on="demonstration_starts",
    )


def _self_play_requirements(config: Config) -> Iterator[Requirement]:
    yield Requirement(("pool_share", "optimism"), config.opponent is None, "against a fixed opponent. Drop --opponent")
    yield Requirement(
        PPO_ONLY_SETTINGS, config.simulations == 0, "when training learns from search. Add --simulations 0"
    )


def _world_model_requirements(config: Config) -> Iterator[Requirement]:
    settings = [field.name for field in dataclasses.fields(WorldModelSettings) if field.name != "world_model"]
    yield Requirement((*settings, "eval_seconds"), config.world_model, "without a world model. Add --world-model")


def _network_requirements(config: Config) -> Iterator[Requirement]:
    network = config.network
    depth = max(len(network.hidden), len(network.value_widths))
    yield Requirement(("memory_size", "memory_span"), config.memory != "none", "without memory. Add --memory gru")
    yield Requirement(("memory_span",), config.memory_span <= config.num_steps, "beyond a rollout. Raise --num-steps")
    yield Requirement(("aux_coef",), bool(config.auxiliary), "without auxiliary targets. Add --auxiliary NAME")
    yield Requirement(("quantiles",), config.quantiles != 1, "at 1, which is the usual value head. Raise it")
    yield Requirement(
        ("activation", "layer_norm", "dropout"),
        depth > 0,
        "without hidden layers. Add --hidden 64",
        depends_on="hidden",
    )
    yield Requirement(
        ("residual",), depth > 1, "with fewer than two hidden layers. Add --hidden 64 64", depends_on="hidden"
    )
    yield Requirement(
        ("sharing", "value_hidden"),
        config.architecture != "shared" or config.sharing == "all",
        "in the architecture shared. Use --architecture mlp",
    )
    yield Requirement(
        _ENCODER_SETTINGS,
        not network.is_custom,
        "beside your own architecture, which replaces the encoders. Build it into your module",
    )


def _run_requirements(config: Config) -> Iterator[Requirement]:
    yield Requirement(
        ("eval_episodes",),
        config.eval_freq is not None or config.has_target,
        "without evaluations during training. Add --eval-freq N, use --final-episodes for the one at the end",
    )
    yield Requirement(("wandb_project_name", "wandb_entity"), config.track, "without tracking. Add --track")


def _game_requirements(config: Config, game: EnvSpec) -> Iterator[Requirement]:
    is_python = game.steps_in_python
    yield Requirement(("workers",), is_python, "in a compiled game, which runs in threads. Use --threads")
    yield Requirement(
        ("pool_share", "pool_size", "optimism", "opening_moves"),
        game.players > 1,
        "in a game for one player. Give it `players`",
    )
    yield Requirement(("env_timeout",), is_python, "in a compiled game. Use it with a Python env")
    yield Requirement(
        ("initial_std", "final_std"),
        game.action_layout.num_reals > 0,
        "without continuous actions. To explore more, raise --ent-coef",
    )
    yield Requirement(
        ("epsilon",), game.action_layout.has_choices, "without discrete actions. To explore more, raise --ent-coef"
    )
    yield Requirement(
        ("ent_coef",),
        game.action_layout.has_choices or not config.world_model,
        "on continuous actions in a world model. To explore more, raise --initial-std or --final-std",
    )
    yield Requirement(
        ("curriculum", "earlier_share"), len(game.stages) > 1, "in a game without stages. Give the game some"
    )
    yield Requirement(
        ("curriculum", "earlier_share", "focus"),
        not game.is_competitive or config.opponent is not None,
        "in self-play, where the rate of wins shows no progress. Add --opponent",
    )
    yield Requirement(
        ("earlier_share",), config.curriculum, "without the curriculum. Add --curriculum", depends_on="curriculum"
    )
    # `focus` is the share of the envs that do level replay, and a game's cases are its numbered levels.
    yield Requirement(("focus",), game.cases > 0, "without numbered cases, such as levels. Give the game some")
    has_exploring_envs = config.exploring_envs.start < config.exploring_envs.stop
    yield Requirement(
        ("exploring_starts",), has_exploring_envs, "as it is less than one env's share. Raise it or --num-envs"
    )
    has_focus = config.focus_envs.start < config.focus_envs.stop
    yield Requirement(("focus",), has_focus, "as it is less than one env's share. Raise it or --num-envs")


def _encoder_requirements(config: Config, game: EnvSpec) -> Iterator[Requirement]:
    if config.network.is_custom:  # `_network_requirements` has refused all the encoder settings
        return
    model = model_without_weights(game, config)
    yield Requirement(("optimizer",), bool(hidden_matrices(model.graph)), "without hidden layers. Add --hidden 64")
    fields = model.fields
    has_embedding = any(piece.vocabulary for piece in fields.flat)
    has_attention = (bool(fields.sets) and config.set_encoder == "attention") or config.fusion == "attention"
    has_encoder = has_attention or bool(fields.sets or (fields.grids and config.convolution) or fields.graphs)
    for name, has_field, kind in (
        ("embedding", has_embedding, "ids"),
        ("convolution", bool(fields.grids), "grids or images"),
        ("center_channel", bool(fields.grids), "grids or images"),
        ("set_layers", bool(fields.sets), "sets"),
        ("graph_layers", bool(fields.graphs), "graphs"),
    ):
        yield Requirement((name,), has_field, f"as the observation has no {kind}. Add some to it")
    yield Requirement(
        ("set_encoder",), bool(fields.sets), "without a set encoder. Add --set-layers 1 for a game with a set"
    )
    yield Requirement(
        ("graph",), bool(fields.graphs), "without a graph encoder. Add --graph-layers 2 for a game with a graph"
    )
    yield Requirement(
        ("encoder_width",),
        has_encoder,
        "without an encoder. Add --fusion attention, or --convolution, --set-layers or --graph-layers for such a field",
    )
    yield Requirement(
        ("attention_heads",),
        has_attention or (bool(fields.graphs) and config.graph == "attention"),
        "without attention. Add --fusion attention, or --set-layers or --graph-layers for such a field",
    )
    yield Requirement(
        ("frames",), bool(fields.flat or fields.grids), "on sets and graphs, which are not stacked. Use --memory gru"
    )
    has_shared_part = has_encoder or config.memory != "none" or (has_embedding and config.embedding > 0)
    yield Requirement(
        ("sharing",),
        config.sharing != "encoders" or has_shared_part,
        "as this network has neither encoders nor memory to share. Use --sharing all",
    )


def _precision_requirements(config: Config, game: EnvSpec) -> Iterator[Requirement]:
    if config.precision != "bfloat16":
        return
    if config.learner_name == "fused":
        is_used = bool(ops_in_16_bits(model_without_weights(game, config).graph, "bfloat16"))
        yield Requirement(("precision",), is_used, "on layers this narrow. Use --hidden 64 64 or wider")
    else:
        from playmill.backends.torch.devices import has_bfloat16, pick_device  # PyTorch is optional, and slow to import

        is_used = has_bfloat16(pick_device(config.device))
        yield Requirement(("precision",), is_used, "as this device has no bfloat16. Use --precision float32")
