"""Gather a run's settings in layers: the defaults, then the game's preset, then a config file, then the caller's."""

import os
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, Self

from playmill.envs.adjustments import EnvAdjustments
from playmill.envs.registry import PYTHON_DEFAULTS, general_presets
from playmill.envs.sources import GameSource
from playmill.envs.spec import EnvSpec
from playmill.errors import InputError, quote, suggest
from playmill.nn.settings import ARCHITECTURES, USER_MODULE_SETTINGS, NetworkSettings
from playmill.nn.user_module import find_architecture
from playmill.training.config import Config
from playmill.utils.files import read_text
from playmill.utils.settings import convert_settings, file_settings, is_none_word, plain_values, setting_types

NO_PRESET = "none"
SWEEP_CONFIG = "best.toml"

SettingsLayer = tuple[dict[str, Any], dict[str, Any]]
"""The training settings and the game's settings from one preset or config file."""

_LIMITS = ("total_timesteps", "minutes")
_MAX_CONFIG_MEGABYTES = 1


@dataclass
class LayeredSettings:
    """The merged values of the layers so far, not yet checked, and where each came from."""

    training: dict[str, Any] = field(default_factory=dict)
    """Values for `Config`."""
    game: dict[str, Any] = field(default_factory=dict)
    """Values for the game's settings."""
    chosen: set[str] = field(default_factory=set)
    """The training settings that the user gave, as arguments or in a config file. Only the others may be adjusted."""
    requested: set[str] = field(default_factory=set)
    """The subset of `chosen` that must have an effect. It leaves out what a config file merely restates."""
    origins: dict[str, Literal["preset", "architecture"]] = field(default_factory=dict)
    """Where each training setting came from that the user did not give."""
    preset_game: dict[str, Any] = field(default_factory=dict)
    """The game's settings that come from the preset."""

    def add(self, training: Mapping[str, Any], game: Mapping[str, Any], *, is_preset: bool = False) -> Self:
        """Merge one more layer on top, in place, and return this object."""
        training = _with_underscores(training)
        game = _with_underscores(game)

        # A layer that sets one limit replaces both, or else --minutes would still stop at the preset's steps.
        limits = [training.get(name) for name in _LIMITS]
        if any(limit is not None and not is_none_word(limit) for limit in limits):
            self.training |= dict.fromkeys(_LIMITS)
        if training.get("architecture") is not None:
            self._add_architecture(str(training["architecture"]))

        if is_preset:
            self.origins |= dict.fromkeys(training, "preset")
            self.preset_game |= game
        else:
            self.chosen |= training.keys()
            self.requested |= training.keys()
            self.origins = {name: origin for name, origin in self.origins.items() if name not in training}
            self.preset_game = {name: value for name, value in self.preset_game.items() if name not in game}

        if training.get("sharing") == "all" and "value_hidden" not in self.chosen:
            self.training["value_hidden"] = None
        self.training |= training
        self.game |= game
        return self

    def add_below(self, automatic: Mapping[str, Any]) -> None:
        """Put earlier automatic choices under all layers, as a preset of their own, and have no more made."""
        values = {name: value for name, value in automatic.items() if name not in self.training}
        self.training |= values | {"auto_settings": False}
        if self.training.get("architecture") == "auto":
            self.training["architecture"] = "mlp"  # the same network, given the other choices
        self.origins |= dict.fromkeys(values, "preset")

    def fix(self, training: Mapping[str, Any]) -> None:
        """Set values that nothing may adjust, although the user did not give them and they need have no effect."""
        self.training |= training
        self.chosen |= training.keys()
        self.requested -= training.keys()
        self.origins = {name: origin for name, origin in self.origins.items() if name not in training}

    def _add_architecture(self, architecture: str) -> None:
        """Apply an architecture's settings. They replace the preset's, which were meant for another network."""
        if architecture.strip().lower() == "auto":
            for name in setting_types(NetworkSettings).keys() - self.chosen:
                self.training.pop(name, None)
                self.origins.pop(name, None)
        for name, value in ARCHITECTURES.get(architecture.strip().lower(), USER_MODULE_SETTINGS).items():
            if name in self.chosen:
                continue
            # An architecture also turns off the features that it lacks. Report that only if they were on before.
            default = getattr(Config, name)
            if name == "learning_rate" or value != default or value != self.training.get(name, default):
                self.origins[name] = "architecture"
            self.training[name] = value


def read_preset(source: GameSource, preset: str) -> SettingsLayer:
    """Return the settings of a preset. They are empty for "none", and for "default" if the game has no such preset."""
    presets = general_presets() | source.presets
    if preset in presets:
        return _read_config(Path(presets[preset]).expanduser(), source)
    if preset in (NO_PRESET, "default"):
        return {}, {}
    raise InputError(f"{source.name} has no preset {quote(preset)}. {suggest(str(preset), [*presets, NO_PRESET])}")


def load_layers(
    source: GameSource, preset: str | SettingsLayer, config: str | os.PathLike[str] | None
) -> LayeredSettings:
    """Return the settings of a preset, given by name or by content, with the file `config` on top."""
    training, game = preset if isinstance(preset, tuple) else read_preset(source, preset)
    layers = LayeredSettings().add(training, game, is_preset=True)
    if config is None:
        return layers

    path = Path(config).expanduser()
    training, game = _read_config(path, source)
    if path.name == SWEEP_CONFIG:  # a sweep's winner is complete, given the fixed defaults
        training.setdefault("auto_settings", False)
    values = convert_settings(Config, training)
    layers.add(training, game)
    if path.name == SWEEP_CONFIG:  # a sweep's winner holds all that was searched, whether it mattered or not
        layers.requested -= values.keys()
    else:  # a file may list all settings, and so restate defaults that have no effect
        defaults = plain_values(Config())
        layers.requested -= {name for name, value in values.items() if value == defaults[name]}
    return layers


def load_layers_with_overrides(
    source: GameSource,
    preset: str | SettingsLayer,
    config: str | os.PathLike[str] | None,
    settings: Mapping[str, Any],
    game_settings: Mapping[str, Any],
) -> tuple[LayeredSettings, type | None]:
    """Return `load_layers` with the caller's settings on top, and the class that they give as architecture, if any."""
    settings = dict(settings)
    module = None
    if isinstance(settings.get("architecture"), type):
        settings["architecture"], module = find_architecture(settings["architecture"])
    layers = load_layers(source, preset, config).add(settings, game_settings)
    asked = convert_settings(Config, {"world_model": layers.training.get("world_model", False)})
    if asked["world_model"] and preset == "default":  # its training settings are for millions of real steps
        _, preset_game = read_preset(source, "default")
        layers = load_layers(source, ({}, preset_game), config).add(settings, game_settings)
    return layers, module


def training_values(layers: LayeredSettings, game: EnvSpec) -> dict[str, Any]:
    """Return the layers' training settings over the defaults for this kind of game, known only once it is built."""
    if game.steps_in_python:
        return over_python_defaults(layers.training)
    return layers.training


def over_python_defaults(training: Mapping[str, Any]) -> dict[str, Any]:
    """Return the defaults for Python envs, with `training` on top."""
    return LayeredSettings(python_defaults()).add(training, {}).training


def python_defaults() -> dict[str, Any]:
    """Return the training settings whose defaults differ for Python envs."""
    return _with_underscores(tomllib.loads(PYTHON_DEFAULTS.read_text(encoding="utf-8")))


def _read_config(path: Path, source: GameSource) -> SettingsLayer:
    """Read a TOML file of settings. A file that a game's setting names is looked for beside it first."""
    try:
        training = _with_underscores(tomllib.loads(read_text(path, "config file", _MAX_CONFIG_MEGABYTES)))
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"The config file {path} is not valid TOML: {error}.") from None
    except RecursionError:
        raise InputError(f"The config file {path} is nested too deeply.") from None

    game = training.pop("game", {})
    adjustments = {name: training.pop(name) for name in setting_types(EnvAdjustments) if name in training}
    if not isinstance(game, dict):
        raise InputError(f"In {path}, 'game' must be a table of the game's settings, headed [game].")
    game = _with_underscores(game) | adjustments  # these are written as their flags are, or among the game's settings
    if source.parameters is not None:  # TOML has no None, and constructor arguments are not converted later
        for name, value in game.items():
            if is_none_word(value) and not source.parameters.is_text(name):
                game[name] = None
    for name in file_settings(source.settings_type):
        if isinstance(game.get(name), str) and os.path.isfile(path.parent / game[name]):
            game[name] = str(path.parent / game[name])
    return training, game


def _with_underscores(values: Mapping[str, Any]) -> dict[str, Any]:
    """Return `values` with underscores in place of the hyphens in its keys."""
    renamed = {}
    for key, value in values.items():
        name = str(key).replace("-", "_")
        if name in renamed:
            raise InputError(f"The setting {key} is given twice, with hyphens and with underscores.")
        renamed[name] = value
    return renamed
