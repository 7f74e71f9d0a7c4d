"""Settings come from the defaults, then the game's preset, then a config file, then the caller."""

import os
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from playmill.envs.make_env import AnyGame
from playmill.envs.python.game import PythonGame
from playmill.envs.registry import PYTHON_DEFAULTS, general_presets
from playmill.envs.sources import GameSource
from playmill.errors import InputError, quote, suggest
from playmill.nn.settings import ARCHITECTURES, CUSTOM
from playmill.nn.user_module import find_architecture
from playmill.training.config import Config
from playmill.utils.files import read_text
from playmill.utils.settings import convert, file_settings, plain_values

NO_PRESET = "none"
SWEEP_CONFIG = "best.toml"
PRESET, ARCHITECTURE = "preset", "architecture"

Layer = tuple[dict[str, Any], dict[str, Any]]  # of training, and of the game

_LIMITS = ("total_timesteps", "minutes")


@dataclass
class Layers:
    """Plain values for `Config` and for the game's settings, not yet checked, and who set each."""

    training: dict[str, Any] = field(default_factory=dict)
    game: dict[str, Any] = field(default_factory=dict)
    chosen: set[str] = field(default_factory=set)
    """Training settings from the caller or a config file. All others give way to these."""
    requested: set[str] = field(default_factory=set)
    """Those of `chosen` that the user wrote in order to change something, so that they must have an effect."""
    origins: dict[str, str] = field(default_factory=dict)
    """For each training setting that was chosen for the user: PRESET or ARCHITECTURE."""
    preset_game: dict[str, Any] = field(default_factory=dict)
    """The game's settings that come from the preset."""

    def add(self, training: Mapping[str, Any], game: Mapping[str, Any], *, is_preset: bool = False) -> "Layers":
        training = _underscored(training)
        game = _underscored(game)
        if any(training.get(limit) is not None for limit in _LIMITS):  # asking for minutes is not also for steps
            self.training |= dict.fromkeys(_LIMITS)
        if training.get("architecture") is not None:
            self._add_architecture(str(training["architecture"]))
        if is_preset:
            self.origins |= dict.fromkeys(training, PRESET)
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

    def _add_architecture(self, architecture: str) -> None:
        """Its settings replace the preset's, which are meant for another network."""
        for name, value in ARCHITECTURES.get(architecture.strip().lower(), CUSTOM).items():
            if name in self.chosen:
                continue
            # Every architecture switches off the parts that it lacks, which is news only if they were on.
            default = getattr(Config, name)
            if name == "learning_rate" or value != default or value != self.training.get(name, default):
                self.origins[name] = ARCHITECTURE
            self.training[name] = value


def read_preset(source: GameSource, preset: str) -> Layer:
    presets = general_presets() | source.presets
    if preset not in (NO_PRESET, "default", *presets):
        known = [*presets, NO_PRESET]
        raise InputError(f"{source.name} has no preset {quote(preset)}. {suggest(str(preset), known)}")
    return _read_config(Path(presets[preset]).expanduser(), source) if preset in presets else ({}, {})


def stored_layers(source: GameSource, preset: str | Layer, config: str | os.PathLike[str] | None) -> Layers:
    layers = Layers().add(*(preset if isinstance(preset, tuple) else read_preset(source, preset)), is_preset=True)
    if config is None:
        return layers
    path = Path(config).expanduser()
    training, game = _read_config(path, source)
    usual = plain_values(Config())
    # A file may list settings in full, and a sweep's winner holds all that was searched, whether it mattered or not.
    restated = {
        name for name, value in convert(Config, training).items() if path.name == SWEEP_CONFIG or value == usual[name]
    }
    layers.add(training, game)
    layers.requested -= restated
    return layers


def users_layers(
    source: GameSource,
    preset: str | Layer,
    config: str | os.PathLike[str] | None,
    settings: Mapping[str, Any],
    game_settings: Mapping[str, Any],
) -> tuple[Layers, type | None]:
    """All the layers, and the class that the caller passed as the architecture, if any."""
    module = given if isinstance(given := settings.get("architecture"), type) else None
    named = {"architecture": find_architecture(module)[0]} if module else {}
    return stored_layers(source, preset, config).add({**settings, **named}, game_settings), module


def training_values(layers: Layers, game: AnyGame) -> dict[str, Any]:
    """The layers over the defaults for this kind of game, which shows only once the game is built."""
    return over_python_defaults(layers.training) if isinstance(game, PythonGame) else layers.training


def over_python_defaults(training: Mapping[str, Any]) -> dict[str, Any]:
    return Layers(python_defaults()).add(training, {}).training


def python_defaults() -> dict[str, Any]:
    return _underscored(tomllib.loads(PYTHON_DEFAULTS.read_text(encoding="utf-8")))


def _read_config(path: Path, source: GameSource) -> Layer:
    try:
        training = _underscored(tomllib.loads(read_text(path, "config file", 1)))
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"The config file {path} is not valid TOML: {error}.") from None
    except RecursionError:
        raise InputError(f"The config file {path} is nested too deeply.") from None
    game = training.pop("game", {})
    if not isinstance(game, dict):
        raise InputError(f"In {path}, 'game' must be a table of the game's settings, headed [game].")
    game = _underscored(game)
    for name in file_settings(source.settings_type):
        if isinstance(game.get(name), str) and os.path.isfile(path.parent / game[name]):
            game[name] = str(path.parent / game[name])
    return training, game


def _underscored(values: Mapping[str, Any]) -> dict[str, Any]:
    renamed = {str(name).replace("-", "_"): value for name, value in values.items()}
    if len(renamed) < len(values):
        twice = next(name for name in values if "-" in name and name.replace("-", "_") in values)
        raise InputError(f"The setting {twice} is given twice, with hyphens and with underscores.")
    return renamed
