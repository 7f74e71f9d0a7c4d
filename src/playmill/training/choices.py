"""The lines at the start of a run that say which settings were chosen for the user, and where they came from."""

from collections.abc import Mapping
from typing import Any

from playmill.backends.fused.kernels.arithmetic import fastest_arithmetic
from playmill.envs.spec import EnvSpec
from playmill.training.config import Config
from playmill.training.draft import DraftConfig
from playmill.training.effects import unmet_requirements
from playmill.training.load_config import python_defaults
from playmill.utils.settings import GAME_PREFIX, flag_name, format_words


def describe_choices(draft: DraftConfig) -> tuple[str, ...]:
    """Return one line for each origin of the settings that the user did not give, and then any notices."""
    layers = draft.layers
    game = draft.game
    initial = draft.initial
    config = draft.config
    headings = {
        "python": "From the defaults for Python envs",
        "preset": "From the preset",
        "architecture": f"From the architecture {initial.architecture}",
        "automatic": "Chosen for this game",
        "adjusted": "Changed to fit the game and your settings",
    }
    origins: dict[str, str] = dict(layers.origins)
    if game.steps_in_python:
        origins |= {name: "python" for name in python_defaults() if name not in layers.training}
    origins |= dict.fromkeys(draft.automatic, "automatic")

    without_effect = unmet_requirements(config, game)
    by_origin: dict[str, dict[str, Any]] = {origin: {} for origin in headings}
    for name, value in vars(config).items():
        if value != getattr(initial, name) and name not in draft.automatic:
            by_origin["adjusted"][name] = value
        elif name in origins and name not in without_effect and value is not None:
            by_origin[origins[name]][name] = value
    by_origin["preset"] |= {GAME_PREFIX + name: value for name, value in layers.preset_game.items()}

    lines = []
    for origin, values in by_origin.items():
        if values:
            listed = ", ".join(f"{flag_name(name)} {_format_value(value)}" for name, value in values.items())
            lines.append(f"{headings[origin]}: {listed}.")
    return (*lines, *draft.reasons, *_notices(game, config))


def _notices(game: EnvSpec, config: Config) -> list[str]:
    lines = []
    for name in game.text_fields:
        lines.append(f"The observation's field '{name}' holds text, and is left out. A --wrapper can encode it.")
    if game.steps_in_python and game.players > 1:
        relation, other = ("one team", "opponents") if game.cooperative else ("opponents", "team")
        lines.append(f"The env's agents are played as {relation}. If they are not, give --agents-are {other}.")
    if game.needs_norm_obs:
        lines.append("NormalizeObservation is bypassed: the policy keeps the statistics, and takes raw observations.")
    if game.needs_norm_reward:
        lines.append("NormalizeReward is bypassed: training scales rewards itself, and returns are in the env's units.")
    if config.precision == "bfloat16" and config.learner_name == "fused" and fastest_arithmetic() != "bfloat16":
        lines.append("On this CPU the fused learner is slower in bfloat16 than with --precision auto.")
    return lines


def _format_value(value: Any) -> str:
    """Return a value as its flag takes it, with numbers rounded for reading."""
    if isinstance(value, float):
        return f"{value:g}"
    if isinstance(value, Mapping):
        value = {name: _format_value(number) for name, number in value.items()}
    return " ".join(format_words(value)) or "none"
