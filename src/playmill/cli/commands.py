"""Each command reads its flags, calls the library, and returns its result as JSON and as text."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from playmill import api
from playmill.cli.flags import GAME_PREFIX, Arguments, OutputFlags, help_text, split
from playmill.errors import InputError, quote, suggest
from playmill.games.registry import GameSource, find_game
from playmill.kit.settings import fill
from playmill.show import text
from playmill.train.config import Config
from playmill.train.layering import stored_layers


class Output(NamedTuple):
    text: str
    json: list[dict[str, Any]] | None = None  # one for each line, if JSON was asked for


@dataclass(frozen=True)
class TrainFlags:
    out: str | None = None
    """The run's folder, which must be new or empty. By default, a new one under runs/."""
    preset: str = "default"
    """One of the game's presets, or "none"."""
    config: str | None = None
    """A TOML file of settings, applied after the preset and before the flags."""


@dataclass(frozen=True)
class ResumeFlags:
    total_timesteps: int | None = None
    """A new limit, counted from the run's very start. Schedules stretch to it."""
    minutes: float | None = None
    """A new limit on the training time, counted likewise."""
    threads: int | None = None
    """Another thread count than the run's. It changes how sums round, and so the weights."""
    on: str | None = None
    """The game, if it is not an installed one: a checkpoint never runs code by itself."""


@dataclass(frozen=True)
class EvalFlags:
    on: str | None = None
    """The game to play, if not the installed one that the policy was trained on."""
    episodes: int = 1000
    """How many episodes to play."""
    seed: int = 1
    """Picks the episodes. No seed gives episodes that training saw."""
    sample: bool = False
    """Sample actions as in training, where the default is the greedy action."""
    max_steps: int | None = None
    """Stop an episode here and report it as capped. By default, the game's own limit, or else 10,000."""
    num_envs: int | None = None
    """Games played side by side. The result does not depend on it."""
    threads: int | None = None
    """By default, one for each core. The result does not depend on it."""


@dataclass(frozen=True)
class BenchFlags:
    num_envs: int = 1024
    """Games played side by side."""
    threads: int | None = None
    """By default, one for each core."""
    seconds: float = 2.0
    """How long to measure."""


def train(argv: list[str]) -> Output:
    """Train an agent and evaluate it. After GAME, --help shows that game's settings and its preset's values."""
    arguments = split(argv, "train GAME", TrainFlags, Config)
    if arguments.wants_help and not arguments.loose:
        return _help(arguments, train, TrainFlags(), Config())
    source, flags = find_game(arguments.positional()), arguments.values(TrainFlags)
    if arguments.wants_help:
        layers = stored_layers(source, flags.get("preset", "default"), flags.get("config"))
        game = fill(source.settings_type, layers.game, GAME_PREFIX)
        return _help(arguments, train, TrainFlags(), fill(Config, layers.training), game=game)
    game_settings = _game_settings(arguments, source)
    result = api.train(arguments.positional(), **flags, game_settings=game_settings, **arguments.values(Config))
    return _output(arguments, text.describe_training(result), result.to_json())


def resume(argv: list[str]) -> Output:
    """Continue a run from its latest checkpoint, and end where an unbroken run would."""
    arguments = split(argv, "resume RUN", ResumeFlags)
    if arguments.wants_help:
        return _help(arguments, resume, ResumeFlags())
    arguments.check_known()
    result = api.resume(arguments.positional(), **arguments.values(ResumeFlags))
    return _output(arguments, text.describe_training(result), result.to_json())


def evaluate(argv: list[str]) -> Output:
    """Evaluate a run folder, a checkpoint file, GAME@random or GAME@scripted. --game.NAME changes a game's setting."""
    arguments = split(argv, "eval POLICY", EvalFlags)
    if arguments.wants_help:
        return _help(arguments, evaluate, EvalFlags())
    flags = arguments.values(EvalFlags)
    game_settings = _game_settings(arguments, api.policy_source(arguments.positional(), flags.get("on")))
    result = api.evaluate(arguments.positional(), game_settings=game_settings, **flags)
    return _output(arguments, text.describe_evaluation(result), result.to_json())


def bench(argv: list[str]) -> Output:
    """Measure a game's steps a second under random legal play. --game.NAME changes one of its settings."""
    arguments = split(argv, "bench GAME", BenchFlags)
    if arguments.wants_help:
        return _help(arguments, bench, BenchFlags())
    game_settings = _game_settings(arguments, find_game(arguments.positional()))
    speed = api.bench(arguments.positional(), game_settings=game_settings, **arguments.values(BenchFlags))
    return _output(arguments, text.describe_speed(speed), speed.to_json())


def games(argv: list[str]) -> Output:
    """List the installed games."""
    arguments = split(argv, "games")
    if arguments.wants_help:
        return _help(arguments, games)
    arguments.check_known()
    arguments.check_loose(0)
    listed = api.list_games()
    return _output(arguments, "\n".join(text.columns([[game["name"], game["summary"]] for game in listed])), *listed)


def game_command(game: str, commands: Mapping[str, Any], argv: list[str]) -> Output:
    """A game's command is a dataclass of flags. It has `argument`, which names its positional argument,
    and `run(argument)`, which returns the result as JSON and as text."""
    name, *rest = argv or ["--help"]
    if name in ("-h", "--help"):
        rows = [
            [f"playmill {game} {name} {kind.argument}", inspect.getdoc(kind) or ""] for name, kind in commands.items()
        ]
        return Output("\n".join(text.columns(rows)))
    if name not in commands:
        raise InputError(f"{game} has no command {quote(name)}. {suggest(name, commands)}")
    kind = commands[name]
    arguments = split(rest, f"{game} {name} {kind.argument}", kind)
    if arguments.wants_help:
        return _help(arguments, kind, kind())
    arguments.check_known()
    result, words = kind(**arguments.values(kind)).run(arguments.positional())
    return _output(arguments, words, result)


BY_NAME: dict[str, Callable[[list[str]], Output]] = {
    "train": train,
    "resume": resume,
    "eval": evaluate,
    "bench": bench,
    "games": games,
}


def _game_settings(arguments: Arguments, source: GameSource) -> dict[str, Any]:
    arguments.check_known(game=source.settings_type)
    return arguments.values(source.settings_type, GAME_PREFIX)


def _help(arguments: Arguments, command: object, *defaults: Any, game: Any = None) -> Output:
    return Output(help_text(arguments.usage, inspect.getdoc(command), *defaults, game=game))


def _output(arguments: Arguments, words: str, *results: dict[str, Any]) -> Output:
    return Output(words, list(results) if arguments.values(OutputFlags).get("json") else None)
