"""Each command reads its flags, calls the library, and returns its result as JSON and as text."""

import contextlib
import inspect
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from playmill import api
from playmill.cli.flags import GAME_PREFIX, Arguments, OutputFlags, help_text, split
from playmill.cli.options import (
    BenchFlags,
    CheckFlags,
    EvalFlags,
    NewFlags,
    PlayFlags,
    ResumeFlags,
    TrainFlags,
    WatchFlags,
)
from playmill.envs.sources import GameSource, find_game
from playmill.errors import InputError, quote, suggest
from playmill.kit.settings import fill, flag
from playmill.runs.players import find_player
from playmill.show import text
from playmill.train.config import Config
from playmill.train.layering import stored_layers, training_values


class Output(NamedTuple):
    text: str
    json: list[dict[str, Any]] | None = None  # one for each line, if JSON was asked for
    failed: bool = False


def train(argv: list[str]) -> Output:
    """Train an agent and evaluate it. After GAME, --help shows that game's settings and its preset's values."""
    arguments = split(argv, "train GAME", TrainFlags, Config)
    if arguments.wants_help and not arguments.loose:
        return _help(arguments, train, TrainFlags(), Config())
    source, flags = find_game(arguments.positional()), arguments.values(TrainFlags)
    if arguments.wants_help:
        layers = stored_layers(source, flags.get("preset", "default"), flags.get("config"))
        values = layers.training
        with contextlib.suppress(InputError):  # help is wanted most where a setting is missing
            values = training_values(layers, source, source.build(layers.game).game)
        game = fill(source.settings_type, layers.game, GAME_PREFIX) if source.parameters is None else None
        usual = _help(arguments, train, TrainFlags(), fill(Config, values), game=game)
        return Output("\n".join([usual.text, *_argument_lines(source)]))
    game_settings = _game_settings(arguments, source)
    result = api.train(source, **flags, game_settings=game_settings, **arguments.values(Config))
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
    """Evaluate a run folder, a checkpoint, or GAME@random, @scripted or @trained. --game.NAME changes a setting."""
    arguments = split(argv, "eval POLICY", EvalFlags)
    if arguments.wants_help:
        return _help(arguments, evaluate, EvalFlags())
    named, flags = find_player(arguments.positional()), arguments.values(EvalFlags)
    result = api.evaluate(named, game_settings=_game_settings(arguments, named.source(flags.get("on"))), **flags)
    return _output(arguments, text.describe_evaluation(result), result.to_json())


def watch(argv: list[str]) -> Output:
    """See a policy play, with its action probabilities and value estimate. A window follows a run in progress."""
    arguments = split(argv, "watch POLICY", WatchFlags)
    if arguments.wants_help:
        return _help(arguments, watch, WatchFlags())
    named, flags = find_player(arguments.positional()), arguments.values(WatchFlags)
    viewing = api.watch(named, game_settings=_game_settings(arguments, named.source(flags.get("on"))), **flags)
    return _output(arguments, text.describe_viewing(viewing), viewing.to_json())


def play(argv: list[str]) -> Output:
    """Play a game from the keyboard, against a trained agent."""
    arguments = split(argv, "play GAME", PlayFlags)
    if arguments.wants_help:
        return _help(arguments, play, PlayFlags())
    source = find_game(arguments.positional())
    summary = api.play(source, game_settings=_game_settings(arguments, source), **arguments.values(PlayFlags))
    rows = [[name.replace("_", " "), text.number(value)] for name, value in summary.items()]
    return _output(arguments, "\n".join(text.columns(rows)), summary)


def bench(argv: list[str]) -> Output:
    """Measure a game's steps a second under random legal play. --game.NAME changes one of its settings."""
    arguments = split(argv, "bench GAME", BenchFlags)
    if arguments.wants_help:
        return _help(arguments, bench, BenchFlags())
    source = find_game(arguments.positional())
    speed = api.bench(source, game_settings=_game_settings(arguments, source), **arguments.values(BenchFlags))
    return _output(arguments, text.describe_speed(speed), speed.to_json())


def check(argv: list[str]) -> Output:
    """Play a game at random and report what is wrong with it. The exit status is 1 if that includes an error."""
    arguments = split(argv, "check GAME", CheckFlags)
    if arguments.wants_help:
        return _help(arguments, check, CheckFlags())
    source = find_game(arguments.positional())
    checkup = api.check(source, game_settings=_game_settings(arguments, source), **arguments.values(CheckFlags))
    return _output(arguments, text.describe_checkup(checkup), checkup.to_json())._replace(failed=not checkup.passed)


def new(argv: list[str]) -> Output:
    """Write a small working game to NAME.py, as a start for your own."""
    arguments = split(argv, "new NAME", NewFlags)
    if arguments.wants_help:
        return _help(arguments, new, NewFlags())
    arguments.check_known()
    game = api.new(arguments.positional(), **arguments.values(NewFlags))
    return _output(arguments, text.describe_new_game(game), game.to_json())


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
    "watch": watch,
    "play": play,
    "bench": bench,
    "check": check,
    "new": new,
    "games": games,
}


def _game_settings(arguments: Arguments, source: GameSource) -> dict[str, Any]:
    if source.parameters is None:
        arguments.check_known(game=source.settings_type)
        return arguments.values(source.settings_type, GAME_PREFIX)
    given = {name: texts for name, texts in arguments.flags.items() if name.startswith(GAME_PREFIX)}
    arguments.check_known(others=[*given, *(GAME_PREFIX + flag(name) for name in source.parameters.defaults)])
    return source.parameters.read_flags({name.removeprefix(GAME_PREFIX): texts for name, texts in given.items()})


def _argument_lines(source: GameSource) -> list[str]:
    """tyro lists only dataclasses, and a constructor's arguments are none."""
    rows = [
        [f"--{GAME_PREFIX}{flag(name)}", "required" if default is inspect.Parameter.empty else quote(default)]
        for name, default in (source.parameters.defaults if source.parameters else {}).items()
    ]
    return ["The game's own settings, and their defaults:", *text.columns(rows)] if rows else []


def _help(arguments: Arguments, command: object, *defaults: Any, game: Any = None) -> Output:
    return Output(help_text(arguments.usage, inspect.getdoc(command), *defaults, game=game))


def _output(arguments: Arguments, words: str, *results: dict[str, Any]) -> Output:
    return Output(words, list(results) if arguments.values(OutputFlags).get("json") else None)
