"""Which training settings have no effect, given the others and the game."""

from collections.abc import Collection, Iterator
from typing import Any, NamedTuple

from playmill.backends.fused.packing import is_paired
from playmill.envs.make_env import AnyGame
from playmill.envs.python.game import PythonGame
from playmill.errors import InputError
from playmill.training.config import Config
from playmill.training.setup import model_without_weights
from playmill.utils.settings import flag


class Requirement(NamedTuple):
    """Something that settings need in order to have an effect."""

    settings: tuple[str, ...]
    is_met: bool
    explanation: str
    """It follows "NAME has no effect", and ends with a remedy to which ", or drop it" can be added."""
    depends_on: str | None = None
    """The setting whose default would meet it, if a preset has changed that."""


# These values say that something is not done, which is true even where it could not be done.
_OFF: dict[str, Any] = {
    "accumulation": 1,
    "aux_coef": 0,
    "clip_coef": Config.clip_coef,  # it has no value for "off", and is often spelled out with PPO's other constants
    "clip_coef_vf": None,
    "convolution": (),
    "curriculum": False,
    "demonstration_starts": 0,
    "demonstrations": "none",
    "dropout": 0,
    "dueling": False,
    "earlier_share": 0,
    "embedding": 0,
    "ent_decay": 0,
    "env_timeout": None,
    "focus": 0,
    "frames": 1,
    "fusion": "concatenation",
    "graph_layers": 0,
    "imitation_steps": 0,
    "layer_norm": False,
    "recompute_advantages": False,
    "residual": False,
    "set_layers": 0,
    "target_kl": None,
    "wandb_entity": None,
    "workers": 0,
}
_ENCODERS = ("embedding", "convolution", "set_layers", "graph_layers", "graph", "fusion")
_ENCODER_SIZES = ("encoder_width", "attention_heads")


def unmet_requirements(config: Config, game: AnyGame | None) -> dict[str, Requirement]:
    """By setting, why it has no effect. Without a `game`, only what follows from the other settings is found."""
    requirements = [*_of_ppo(config), *_of_network(config), *_of_running(config)]
    if game is not None:
        requirements += [*_of_game(config, game), *_of_observation(config, game), *_of_precision(config, game)]
    unmet: dict[str, Requirement] = {}
    for requirement in requirements:
        for name in requirement.settings:
            is_off = name in _OFF and getattr(config, name) == _OFF[name]
            if not (requirement.is_met or is_off):
                unmet.setdefault(name, requirement)
    return unmet


def check_effects(config: Config, game: AnyGame, requested: Collection[str]) -> None:
    """Refuse the `requested` settings that have no effect."""
    unmet = unmet_requirements(config, game)
    messages = [no_effect_message(name, unmet[name]) for name in unmet if name in requested]
    if messages:
        raise InputError(" ".join(messages))


def no_effect_message(name: str, requirement: Requirement) -> str:
    return f"{flag(name)} has no effect {requirement.explanation}, or drop it."


def _of_ppo(config: Config) -> Iterator[Requirement]:
    yield Requirement(
        ("recompute_advantages",),
        config.update_epochs > 1,
        "with one pass over each rollout. Raise --update-epochs",
        "update_epochs",
    )
    yield Requirement(
        ("clip_coef", "clip_coef_vf", "target_kl"),
        config.update_epochs * config.num_minibatches > 1,
        "with one gradient step for each rollout. Raise --update-epochs or --num-minibatches",
        "update_epochs",
    )
    yield Requirement(("gae_lambda",), config.gamma > 0, "where gamma is 0. Raise --gamma", "gamma")
    yield Requirement(("gae_lambda",), config.num_steps > 1, "in rollouts of one step. Raise --num-steps", "num_steps")
    yield Requirement(("ent_decay",), config.ent_coef > 0, "without an entropy bonus. Raise --ent-coef", "ent_coef")
    yield Requirement(
        ("clip_coef_vf", "dueling"), config.vf_coef > 0, "without a value loss. Raise --vf-coef", "vf_coef"
    )
    yield Requirement(
        ("demonstration_count", "imitation_steps", "demonstration_starts"),
        config.demonstrations != "none",
        "without demonstrations. Add --demonstrations replays, search or scripted",
    )
    has_starts = config.focused_games.stop < config.num_envs
    yield Requirement(
        ("demonstration_starts",), has_starts, "as it is less than one env's share. Raise it or --num-envs"
    )
    yield Requirement(
        ("demonstrations", "demonstration_count"),
        has_starts or config.imitation_steps > 0,
        "with neither imitation nor starts along them. Raise --imitation-steps or --demonstration-starts",
        "demonstration_starts",
    )


def _of_network(config: Config) -> Iterator[Requirement]:
    network = config.network
    depth = max(len(network.hidden), len(network.value_widths))
    yield Requirement(("memory_size", "memory_span"), config.memory != "none", "without memory. Add --memory gru")
    yield Requirement(("memory_span",), config.memory_span <= config.num_steps, "beyond a rollout. Raise --num-steps")
    yield Requirement(("aux_coef",), bool(config.auxiliary), "without predictions. Add --auxiliary NAME")
    yield Requirement(("quantiles",), config.quantiles != 1, "at 1, which is the usual value head. Raise it")
    yield Requirement(
        ("activation", "layer_norm", "dropout"), depth > 0, "without hidden layers. Add --hidden 64", "hidden"
    )
    yield Requirement(("residual",), depth > 1, "with fewer than two hidden layers. Add --hidden 64 64", "hidden")
    yield Requirement(
        ("sharing", "value_hidden"),
        config.architecture != "shared" or config.sharing == "all",
        "in the architecture shared. Use --architecture mlp",
    )
    yield Requirement(
        (*_ENCODERS, *_ENCODER_SIZES),
        not network.is_custom,
        "beside your own architecture, which replaces the encoders. Build it into your module",
    )


def _of_running(config: Config) -> Iterator[Requirement]:
    yield Requirement(
        ("accumulation",), config.learner_name == "torch", "in the fused learner. Add --learner torch", "learner"
    )
    yield Requirement(
        ("eval_episodes",),
        config.eval_freq is not None,
        "without evaluations during training. Add --eval-freq N, use --final-episodes for the one at the end",
    )
    yield Requirement(("wandb_project_name", "wandb_entity"), config.track, "without tracking. Add --track")


def _of_game(config: Config, game: AnyGame) -> Iterator[Requirement]:
    is_python = isinstance(game, PythonGame)
    yield Requirement(("workers",), is_python, "in a compiled game, which runs in threads. Use --threads")
    yield Requirement(("env_timeout",), is_python, "in a compiled game. Use it with a Python env")
    yield Requirement(
        ("initial_std",), game.action_layout.num_reals > 0, "without real actions. To explore more, raise --ent-coef"
    )
    yield Requirement(
        ("curriculum", "earlier_share"), len(game.stages) > 1, "in a game without stages. Give the game some"
    )
    yield Requirement(("earlier_share",), config.curriculum, "without the curriculum. Add --curriculum", "curriculum")
    yield Requirement(("focus",), game.cases > 0, "without numbered cases, such as levels. Give the game some")
    has_focus = config.focused_games.start < config.focused_games.stop
    yield Requirement(("focus",), has_focus, "as it is less than one env's share. Raise it or --num-envs")


def _of_observation(config: Config, game: AnyGame) -> Iterator[Requirement]:
    if config.network.is_custom:
        return
    fields = model_without_weights(game, config).fields
    has_embedding = any(piece.vocabulary for piece in fields.flat)
    has_attention = bool(fields.sets) or config.fusion == "attention"
    has_encoder = has_attention or bool(fields.grids or fields.graphs)
    for name, has_field, kind in (
        ("embedding", has_embedding, "ids"),
        ("convolution", bool(fields.grids), "grids or pictures"),
        ("set_layers", bool(fields.sets), "sets"),
        ("graph_layers", bool(fields.graphs), "graphs"),
    ):
        yield Requirement((name,), has_field, f"as the observation has no {kind}. Show the agent some")
    yield Requirement(
        ("graph",), bool(fields.graphs), "without a graph's encoder. Add --graph-layers 2 for a game with a graph"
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


def _of_precision(config: Config, game: AnyGame) -> Iterator[Requirement]:
    if config.precision != "bfloat16":
        return
    if config.learner_name == "fused":
        layers = model_without_weights(game, config).layers
        is_used = any(is_paired(layer, config.activation, "bfloat16") for layer in layers)
        yield Requirement(("precision",), is_used, "on layers this narrow. Use --hidden 64 64 or wider")
    else:
        from playmill.backends.torch.devices import has_bfloat16, pick_device  # PyTorch is optional, and slow to import

        is_used = has_bfloat16(pick_device(config.device))
        yield Requirement(("precision",), is_used, "as this device has no bfloat16. Use --precision float32")
