"""The start-up lines that say which settings were chosen for the user, and by what."""

from collections.abc import Mapping
from typing import Any

from playmill.backends.fused.arithmetic import fastest_arithmetic
from playmill.envs.make_env import AnyGame
from playmill.envs.python.game import PythonGame
from playmill.training.config import Config
from playmill.training.effects import unmet_requirements
from playmill.training.load_config import ARCHITECTURE, PRESET, Layers, python_defaults
from playmill.utils.settings import flag

_PYTHON_DEFAULTS, _ADJUSTED = "Python defaults", "adjusted"


def describe_choices(layers: Layers, game: AnyGame, layered: Config, config: Config) -> tuple[str, ...]:
    """A line for each origin. `layered` is what the layers said, before it was fitted into `config`."""
    origins = dict(layers.origins)
    if isinstance(game, PythonGame):
        origins |= {name: _PYTHON_DEFAULTS for name in python_defaults() if name not in layers.training}
    without_effect = unmet_requirements(config, game)
    groups: dict[str, dict[str, Any]] = {_PYTHON_DEFAULTS: {}, PRESET: {}, ARCHITECTURE: {}, _ADJUSTED: {}}
    for name, value in vars(config).items():
        if value != getattr(layered, name):
            groups[_ADJUSTED][flag(name)] = value
        elif name in origins and name not in without_effect and value is not None:
            groups[origins[name]][flag(name)] = value
    groups[PRESET] |= {f"game.{flag(name)}": value for name, value in layers.preset_game.items()}
    headings = {
        _PYTHON_DEFAULTS: "From the defaults for Python envs",
        PRESET: "From the preset",
        ARCHITECTURE: f"From the architecture {layered.architecture}",
        _ADJUSTED: "Changed to fit the game and your settings",
    }
    lines = []
    for origin, values in groups.items():
        if values:
            listed = ", ".join(f"{name} {_describe_value(value)}" for name, value in values.items())
            lines.append(f"{headings[origin]}: {listed}.")
    if isinstance(game, PythonGame) and game.needs_norm_obs:
        lines.append("NormalizeObservation is bypassed: the policy keeps the statistics, and takes raw observations.")
    if isinstance(game, PythonGame) and game.needs_norm_reward:
        lines.append("NormalizeReward is bypassed: training scales rewards itself, and returns are in the env's units.")
    if config.precision == "bfloat16" and config.learner_name == "fused" and fastest_arithmetic() != "bfloat16":
        lines.append("On this CPU the fused learner is slower in bfloat16 than with --precision auto.")
    return tuple(lines)


def _describe_value(value: Any) -> str:
    if isinstance(value, Mapping):
        return " ".join(f"{name}={each:g}" for name, each in value.items()) or "none"
    if isinstance(value, tuple | list):
        return " ".join(map(str, value)) or "none"
    if isinstance(value, float):
        return f"{value:g}"
    return str(value).lower() if value is None or isinstance(value, bool) else str(value)
