"""From layers of settings to one `Config` that fits the game. What the user did not choose gives way to the rest."""

import math
from dataclasses import replace
from typing import Any, NamedTuple

from playmill.algorithms.demonstrations import check_source
from playmill.envs.make_env import AnyGame, channel_weights, usable_rows
from playmill.envs.python.game import PythonGame
from playmill.errors import InputError
from playmill.nn.settings import ARCHITECTURES
from playmill.training.choices import describe_choices
from playmill.training.config import Config
from playmill.training.effects import check_effects, unmet_requirements
from playmill.training.load_config import PRESET, Layers, training_values
from playmill.training.setup import check_settings, model_without_weights
from playmill.utils.settings import fill

_BATCHED_ENVS = 128  # a call of a vector env costs much the same for few sub-envs as for many
_MIN_STEPS = 16
_MIN_UPDATES = 64
_FIELD_SETTINGS = ("auxiliary", "time_gate", "pointers", "pca")  # they name or count parts of the observation


class Resolved(NamedTuple):
    config: Config
    choices: tuple[str, ...]
    """Lines for the start of a run: all that was chosen for the user, by where it comes from."""


def resolve_config(layers: Layers, game: AnyGame, *, strict: bool = False, debug: bool = False) -> Resolved:
    """Checked settings for a new run.

    With `strict`, each setting that the user requested must have an effect. A sweep's trials are not held to that, as
    a setting may matter in some of them only.
    """
    draft = _Draft(layers, game)
    draft.config.check_values()
    _fit_limit(draft)
    _fit_sharing(draft)
    _fit_encoders(draft)
    _fit_learner(draft)
    _fit_game(draft)
    _take_over_normalizing(draft)
    if strict:
        _make_requests_count(draft)
    _fit_rollout(draft, debug)
    _fit_shares(draft)
    draft.config.check()
    check_settings(game, draft.config)
    if strict:
        _check_num_envs(draft)
        check_effects(draft.config, game, layers.requested)
    return Resolved(draft.config, describe_choices(layers, game, draft.first, draft.config))


class _Draft:
    """Settings that are being fitted to one another."""

    def __init__(self, layers: Layers, game: AnyGame) -> None:
        self.layers = layers
        self.game = game
        self.config = fill(Config, training_values(layers, game))
        self.first = self.config
        self.defaults = fill(Config, training_values(Layers(), game))

    def is_free(self, name: str) -> bool:
        return name not in self.layers.chosen

    def adjust(self, name: str, value: Any) -> bool:
        """Change a setting unless the user chose it, and say whether it was free."""
        if self.is_free(name):
            self.config = replace(self.config, **{name: value})
        return self.is_free(name)

    def reset(self, name: str) -> bool:
        return self.adjust(name, getattr(self.defaults, name))


def _fit_limit(draft: _Draft) -> None:
    if draft.config.total_timesteps is None and draft.config.minutes is None:
        draft.reset("total_timesteps")


def _fit_sharing(draft: _Draft) -> None:
    """Widths for the value network need one that is not the policy's."""
    if draft.config.sharing == "all":
        draft.reset("value_hidden")
    config = draft.config
    if config.sharing == "all" and config.value_hidden is None:
        return
    if config.architecture == "shared" and not draft.reset("architecture"):
        return
    if config.sharing == "all":
        draft.adjust("sharing", "encoders" if config.beyond_perceptron else "none")


def _fit_encoders(draft: _Draft) -> None:
    config = draft.config
    width, heads = config.encoder_width, config.attention_heads
    if width % heads and not draft.adjust("attention_heads", math.gcd(width, heads)):
        draft.adjust("encoder_width", math.ceil(width / heads) * heads)
    if config.network.is_custom:
        draft.reset("pca")
        draft.reset("pointers")


def _fit_learner(draft: _Draft) -> None:
    config = draft.config
    if config.learner != "fused" or not config.torch_settings or draft.reset("learner"):
        return
    if config.device.startswith("cuda"):
        draft.reset("device")
    if draft.reset("architecture"):  # or else the user chose its settings with it
        for name in ARCHITECTURES["mlp"].keys() - {"sharing"}:
            draft.reset(name)


def _fit_game(draft: _Draft) -> None:
    """A preset is written for the game's usual settings. Under others, the game may lack what the preset uses."""
    game, config = draft.game, draft.config
    weights = {name: weight for name, weight in config.reward_weights.items() if name in game.rewards}
    draft.adjust("reward_weights", weights if any(channel_weights(game, weights).values()) else {})
    if config.focus and not game.cases:
        draft.reset("focus")
    if config.demonstrations != "none" and not _has_source(game, config.demonstrations):
        draft.reset("demonstrations")
    others = {name: getattr(draft.defaults, name) for name in _FIELD_SETTINGS}
    for name in filter(draft.is_free, _FIELD_SETTINGS):
        alone = replace(config, **others | {name: getattr(config, name)})
        if getattr(config, name) and not _has_fields(game, alone):
            draft.reset(name)


def _has_source(game: AnyGame, demonstrations: str) -> bool:
    try:
        check_source(game, demonstrations)
    except InputError:
        return False
    return True


def _has_fields(game: AnyGame, config: Config) -> bool:
    try:
        return bool(model_without_weights(game, config).fields)
    except InputError:
        return False


def _take_over_normalizing(draft: _Draft) -> None:
    """An env's own normalising wrappers are bypassed. Whoever turned ours off for them still wants it done once."""
    if not isinstance(draft.game, PythonGame):
        return
    if draft.game.needs_norm_obs:
        draft.config = replace(draft.config, norm_obs=True)
    if draft.game.needs_norm_reward:
        draft.config = replace(draft.config, norm_reward=True)


def _make_requests_count(draft: _Draft) -> None:
    """Undo what a preset has switched off, if the user gave a setting that needs it."""
    config, layers = draft.config, draft.layers
    if "memory_span" in layers.requested and config.memory != "none" and config.memory_span > config.num_steps:
        draft.adjust("num_steps", config.memory_span)
    for name, requirement in unmet_requirements(draft.config, None).items():
        needed = requirement.depends_on
        if name in layers.requested and needed and layers.origins.get(needed) == PRESET:
            draft.reset(needed)
    if "earlier_share" in layers.requested and config.earlier_share:
        draft.reset("curriculum")


def _fit_rollout(draft: _Draft, debug: bool) -> None:
    """An env with several agents or sub-envs decides which batch sizes there are, and a minibatch needs a sample."""
    game, config, stated = draft.game, draft.config, draft.layers.training
    is_resizable = isinstance(game, PythonGame) and game.resizable and "num_envs" not in stated
    rows = usable_rows(game, _BATCHED_ENVS if is_resizable else config.num_envs, config.runtime(debug))
    has_usual_steps = "num_steps" not in stated and config.num_steps == draft.first.num_steps
    is_resized = rows < config.num_envs or (rows > config.num_envs and "num_envs" not in stated)
    if is_resized and has_usual_steps:  # keep the size of a rollout, as far as that is sound
        steps = config.rollout_size / rows
        if rows < config.num_envs and config.total_timesteps:  # a short run needs its updates more than long rollouts
            steps = min(steps, max(config.total_timesteps / (_MIN_UPDATES * rows), config.num_steps))
        draft.adjust("num_steps", max(min(config.num_steps, _MIN_STEPS), round(steps)))
    draft.config = replace(draft.config, num_envs=rows)

    if draft.config.num_minibatches > draft.config.rollout_size:
        draft.adjust("num_minibatches", 1)
    if draft.config.rollout_size == 1:
        draft.adjust("norm_adv", False)
    config = draft.config
    samples = max(config.num_minibatches, 2 if config.norm_adv else 1)
    if samples > config.rollout_size and not draft.adjust("num_steps", math.ceil(samples / rows)):
        draft.adjust("num_envs", usable_rows(game, math.ceil(samples / config.num_steps), config.runtime(debug)))


def _fit_shares(draft: _Draft) -> None:
    """If focus and demonstration starts would take all envs, one takes its share of what the other leaves."""
    config = draft.config
    if config.unassisted_games < 1 and not draft.adjust("focus", config.focus * (1 - config.demonstration_starts)):
        draft.adjust("demonstration_starts", config.demonstration_starts * (1 - config.focus))


def _check_num_envs(draft: _Draft) -> None:
    game, wanted, rows = draft.game, draft.first.num_envs, draft.config.num_envs
    if not isinstance(game, PythonGame) or game.recipe.owned:
        return
    if "num_envs" in draft.layers.requested and wanted > rows:
        raise InputError(
            f"num-envs has no effect, as this env cannot be copied and gives {rows}. "
            "Pass a function that makes the env, or drop it."
        )
