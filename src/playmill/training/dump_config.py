"""A run's settings written out again, as a command or as a config file."""

import dataclasses
import json
import shlex
from collections.abc import Callable, Mapping
from typing import Any

from playmill.envs.make_env import AnyGame
from playmill.envs.sources import GameSource
from playmill.training.config import Config
from playmill.training.effects import unmet_requirements
from playmill.training.load_config import Layers, over_python_defaults
from playmill.utils.settings import fill, flag, plain_values


def departures(
    config: Config, is_python: bool, *starts: Callable[[], Layers], game: AnyGame | None = None
) -> dict[str, Any]:
    """Few settings that make `config` when they are put over any of `starts`.

    One setting can move others, as an architecture does, so they are gathered until nothing is missing. Those without
    effect are left out, as `train` would refuse them. With the `game`, that includes those for what it lacks.
    """
    if config.memory != "none" and config.memory_span != Config.memory_span:
        config = dataclasses.replace(config, memory_span=min(config.memory_span, config.num_steps))
    if config.demonstrations != "none" and config.focused_games.stop == config.num_envs:
        config = dataclasses.replace(config, demonstration_starts=0.0)
    without_effect = unmet_requirements(config, game)
    wanted = {name: value for name, value in plain_values(config).items() if name not in without_effect}
    given: dict[str, Any] = {}
    while True:
        missing: dict[str, Any] = {}
        for start in starts:
            values = start().add(given, {}).training
            found = plain_values(fill(Config, over_python_defaults(values) if is_python else values))
            missing |= {name: value for name, value in wanted.items() if found[name] != value}
        if not missing.keys() - given.keys():
            return {name: given[name] for name in wanted if name in given}
        given |= {"architecture": missing["architecture"]} if "architecture" in missing else missing


def game_departures(settings: Mapping[str, Any], source: GameSource | None) -> dict[str, Any]:
    """Those that are not at the game's default, if the game is at hand."""
    if source is None or source.parameters is not None:
        return dict(settings)
    defaults = {each.name: each.default for each in dataclasses.fields(source.settings_type)}
    return {
        name: value
        for name, value in settings.items()
        if json.dumps(value) != json.dumps(defaults.get(name, dataclasses.MISSING), default=str)
    }


def as_command(game: str, training: Mapping[str, Any], settings: Mapping[str, Any], are_literals: bool) -> str:
    """For a POSIX shell. `are_literals` says that the game's settings are a constructor's arguments."""
    words = ["playmill", "train", game, "--preset", "none"]
    for name, value in training.items():
        words += _flag_words(flag(name), value)
    for name, value in settings.items():
        if are_literals and not isinstance(value, str):
            value = repr(value)
        words += _flag_words(f"game.{flag(name)}", value)
    return shlex.join(words)


def _flag_words(name: str, value: Any) -> list[str]:
    if isinstance(value, Mapping):
        return [f"--{name}", *(f"{key}={each}" for key, each in value.items())]
    if isinstance(value, list | tuple):
        return [f"--{name}", *map(str, value)]
    text = str(value).lower() if value is None or isinstance(value, bool) else str(value)
    return [f"--{name}={text}"] if text.startswith("-") else [f"--{name}", text]


def as_toml(training: Mapping[str, Any], settings: Mapping[str, Any]) -> str:
    import tomli_w

    def table(values: Mapping[str, Any]) -> dict[str, Any]:
        return {flag(name): "none" if value is None else value for name, value in values.items()}

    return tomli_w.dumps(table(training) | ({"game": table(settings)} if settings else {}))
