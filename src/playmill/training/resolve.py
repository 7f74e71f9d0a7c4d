"""Turn layered settings into one `Config` that fits the game.

What nobody has given is chosen by `auto/`. Presets and defaults are written for typical runs, so they can conflict
with the user's settings or with the game. Such a setting is adjusted here. A setting that the user gave is kept, and a
conflict among those is an error.
"""

import math
from dataclasses import replace
from typing import Any, NamedTuple

from playmill.algorithms.demonstrations import check_source, has_enough_replays
from playmill.envs.spec import EnvSpec
from playmill.errors import InputError
from playmill.nn.encoders import num_strided_layers
from playmill.nn.fields import input_fields
from playmill.training.auto.chooser import Chooser
from playmill.training.choices import describe_choices
from playmill.training.config import Config
from playmill.training.draft import DraftConfig
from playmill.training.effects import check_effects, unmet_requirements
from playmill.training.load_config import LayeredSettings
from playmill.training.setup import check_settings, has_exploring_starts, model_without_weights
from playmill.utils.settings import plain_values

_DEFAULT_VECTOR_ENV_SIZE = 128  # a step of a user's vector env costs about the same for few sub-envs as for many
_MIN_NUM_STEPS = 16  # a rollout is not shortened below this to make up for more envs
_MIN_ITERATIONS = 64  # a rollout is not lengthened so far that the run has fewer iterations than this
# These name or count parts of the observation.
_OBSERVATION_SETTINGS = ("auxiliary", "time_gate", "pointers", "pca", "center_channel")


class ResolvedConfig(NamedTuple):
    """Checked settings, and what was chosen for the user."""

    config: Config
    choices: tuple[str, ...]  # lines for the start of the run
    automatic: dict[str, Any]  # the settings that `auto/` chose


def resolve_config(
    layers: LayeredSettings, game: EnvSpec, *, strict: bool = False, debug: bool = False
) -> ResolvedConfig:
    """Return checked settings for a new run of `game`.

    With `strict`, each setting that the user requested must have an effect. A sweep's trials are not strict, since a
    setting may matter in only some of them.
    """
    draft = DraftConfig(layers, game, debug)
    draft.config.check_values()
    _adjust_limit(draft)
    _drop_what_the_game_lacks(draft)
    chooser = Chooser(draft)
    chooser.choose_network()
    _adjust_sharing(draft)
    _adjust_encoders(draft)
    _adjust_convolution(draft)
    _adjust_learner(draft)
    _drop_observation_settings(draft)
    _replace_normalizing_wrappers(draft)
    chooser.choose_rollout()
    if strict:
        _enable_what_requests_need(draft)
    _adjust_num_envs(draft)
    chooser.choose_update()
    _adjust_to_small_rollout(draft)
    _adjust_start_state_shares(draft)

    draft.config.check()
    check_settings(game, draft.config)
    if strict:
        _check_num_envs(draft)
        check_effects(draft.config, game, layers.requested)
    automatic = {name: value for name, value in plain_values(draft.config).items() if name in draft.automatic}
    return ResolvedConfig(draft.config, describe_choices(draft), automatic)


def _adjust_limit(draft: DraftConfig) -> None:
    """Fall back on the default number of steps if the user has removed the preset's only limit."""
    if draft.config.total_timesteps is None and draft.config.minutes is None:
        draft.reset("total_timesteps")


def _adjust_sharing(draft: DraftConfig) -> None:
    """Resolve the conflict between shared hidden layers and separate widths for the value network."""
    if draft.config.sharing == "all":
        draft.reset("value_hidden")
    config = draft.config
    if config.sharing == "all" and config.value_hidden is None:
        return
    if config.architecture == "shared":
        if not draft.can_adjust("architecture"):
            return
        draft.reset("architecture")
    if config.sharing == "all":
        draft.adjust("sharing", "none" if config.is_mlp else "encoders")


def _adjust_encoders(draft: DraftConfig) -> None:
    """Make the attention heads divide the encoder width, and drop what a user's own module replaces."""
    width = draft.config.encoder_width
    heads = draft.config.attention_heads
    if width % heads:
        if draft.can_adjust("attention_heads"):
            draft.adjust("attention_heads", math.gcd(width, heads))
        else:
            draft.adjust("encoder_width", math.ceil(width / heads) * heads)
    if draft.config.network.is_custom:
        draft.reset("pca")
        draft.reset("pointers")


def _adjust_convolution(draft: DraftConfig) -> None:
    """Keep only those of a named architecture's convolutions that shrink the largest grid, and at least one.

    On a small grid, further layers cost a CPU several times what they gain.
    """
    if draft.layers.origins.get("convolution") != "architecture":
        return
    game = draft.game
    grids = [field for field in input_fields(game.observation_layout, game.spaces) if field.grid_scale]
    if grids:
        depth = max(1, *map(num_strided_layers, grids))
        draft.adjust("convolution", draft.config.convolution[:depth])


def _adjust_learner(draft: DraftConfig) -> None:
    """Resolve the conflict between the fused learner and settings that need PyTorch."""
    config = draft.config
    if config.learner != "fused" or not config.torch_settings:
        return
    if draft.can_adjust("learner"):
        draft.reset("learner")
        return
    if config.device.startswith("cuda"):
        draft.reset("device")
    draft.reset("accumulation")
    if config.network.is_custom:
        draft.reset("architecture")


def _drop_what_the_game_lacks(draft: DraftConfig) -> None:
    """Drop a preset's settings that need something which the game lacks under the user's game settings."""
    game = draft.game
    config = draft.config

    weights = {name: weight for name, weight in config.reward_weights.items() if name in game.rewards}
    has_reward = any(game.reward_weights(weights).values())
    draft.adjust("reward_weights", weights if has_reward else {})

    if config.focus and not game.cases:  # `focus` is level replay, and cases are the game's numbered levels
        draft.reset("focus")
    if game.is_competitive and config.opponent is None:  # both follow successes, and self-play wins half its games
        draft.reset("focus")
        if game.stages:
            draft.adjust("curriculum", False)
    if config.world_model and game.stages:  # one model could not stand for several stages
        draft.adjust("curriculum", False)
    if config.exploring_starts and (config.world_model or not has_exploring_starts(game)):
        draft.reset("exploring_starts")
    if config.world_model or config.simulations:
        draft.reset("relative_values")
    if draft.can_adjust("demonstrations") and not _has_demonstrations(game, config.demonstrations):
        draft.reset("demonstrations")


def _drop_observation_settings(draft: DraftConfig) -> None:
    """Drop a preset's settings that name something which the observation lacks under the user's game settings."""
    game = draft.game
    config = draft.config
    all_off = {name: getattr(draft.defaults, name) for name in _OBSERVATION_SETTINGS}
    for name in _OBSERVATION_SETTINGS:
        value = getattr(config, name)
        if value and draft.can_adjust(name):
            only_this_one = replace(config, **(all_off | {name: value}))
            if not _fits_observation(game, only_this_one):
                draft.reset(name)


def _has_demonstrations(game: EnvSpec, source: str) -> bool:
    if source == "none":
        return False
    try:
        check_source(game, source)
    except InputError:
        return False
    assert game.compiled_game is not None
    return source != "replays" or has_enough_replays(game.compiled_game.for_training)


def _fits_observation(game: EnvSpec, config: Config) -> bool:
    try:
        return bool(model_without_weights(game, config).fields)
    except InputError:
        return False


def _replace_normalizing_wrappers(draft: DraftConfig) -> None:
    """Turn on normalisation where the env's own normalising wrapper is bypassed.

    This overrides the user, who will have turned it off only to avoid normalising twice.
    """
    if draft.game.needs_norm_obs:
        draft.config = replace(draft.config, norm_obs=True)
    if draft.game.needs_norm_reward:
        draft.config = replace(draft.config, norm_reward=True)


def _enable_what_requests_need(draft: DraftConfig) -> None:
    """Undo what a preset has switched off, if a setting that the user gave needs it."""
    config = draft.config
    requested = draft.layers.requested
    if "memory_span" in requested and config.memory != "none" and config.memory_span > config.num_steps:
        draft.adjust("num_steps", config.memory_span)
    for name, requirement in unmet_requirements(draft.config, None).items():
        needed = requirement.depends_on
        if name in requested and needed and draft.layers.origins.get(needed) == "preset":
            draft.reset(needed)
    if "earlier_share" in requested and config.earlier_share:
        draft.reset("curriculum")


def _adjust_num_envs(draft: DraftConfig) -> None:
    """Set `num_envs` to a number that the env allows, and change `num_steps` to keep the rollout's size.

    An env with several agents or sub-envs allows only multiples of their number.
    """
    game = draft.game
    config = draft.config
    has_default_envs = "num_envs" not in draft.layers.training
    has_default_steps = "num_steps" not in draft.layers.training and config.num_steps == draft.initial.num_steps

    wanted = config.num_envs
    if game.is_resizable_vector_env and has_default_envs and not config.world_model:
        wanted = _DEFAULT_VECTOR_ENV_SIZE
    num_envs = game.usable_num_envs(wanted, config.runtime(draft.debug))

    has_shrunk = num_envs < config.num_envs
    has_grown = num_envs > config.num_envs and has_default_envs
    if has_default_steps and (has_shrunk or has_grown):
        num_steps = config.rollout_size / num_envs
        if has_shrunk and config.total_timesteps:  # a short run needs its iterations more than long rollouts
            longest = max(config.total_timesteps / (_MIN_ITERATIONS * num_envs), config.num_steps)
            num_steps = min(num_steps, longest)
        shortest = min(config.num_steps, _MIN_NUM_STEPS)
        draft.adjust("num_steps", max(shortest, round(num_steps)))
    draft.config = replace(draft.config, num_envs=num_envs)


def _adjust_to_small_rollout(draft: DraftConfig) -> None:
    """Make sure that each minibatch has a sample, and that there are two advantages to normalise."""
    if draft.config.world_model:
        if draft.config.num_minibatches > draft.config.for_ppo.rollout_size:
            draft.adjust("num_minibatches", 1)
        return
    if draft.config.num_minibatches > draft.config.rollout_size:
        draft.adjust("num_minibatches", 1)
    if draft.config.rollout_size == 1:
        draft.adjust("norm_adv", False)

    config = draft.config
    min_samples = max(config.num_minibatches, 2 if config.norm_adv else 1)
    if config.rollout_size >= min_samples:
        return
    if draft.can_adjust("num_steps"):
        draft.adjust("num_steps", math.ceil(min_samples / config.num_envs))
    else:
        wanted = math.ceil(min_samples / config.num_steps)
        draft.adjust("num_envs", draft.game.usable_num_envs(wanted, config.runtime(draft.debug)))


def _adjust_start_state_shares(draft: DraftConfig) -> None:
    """If the envs with starts of their own would be all of them, scale down a share that the user did not give."""
    config = draft.config
    if config.num_regular_envs >= 1:
        return
    if config.exploring_starts and draft.can_adjust("exploring_starts"):
        others = config.focus + config.num_demonstration_envs / config.num_envs
        draft.adjust("exploring_starts", config.exploring_starts * max(1 - others, 0))
    elif draft.can_adjust("focus"):
        draft.adjust("focus", config.focus * (1 - config.demonstration_starts))
    else:
        draft.adjust("demonstration_starts", config.demonstration_starts * (1 - config.focus))


def _check_num_envs(draft: DraftConfig) -> None:
    """Refuse a request for more envs than an env object that cannot be copied provides."""
    game = draft.game
    if game.can_copy:
        return
    if "num_envs" in draft.layers.requested and draft.initial.num_envs > draft.config.num_envs:
        raise InputError(
            f"num-envs has no effect, as this env cannot be copied and gives {draft.config.num_envs}. "
            "Pass a function that makes the env, or drop it."
        )
