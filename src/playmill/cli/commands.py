"""Each command reads its flags, calls the library, and returns its result as JSON and as text."""

import contextlib
import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from playmill import api
from playmill.cli.flags import GAME_PREFIX, Arguments, OutputFlags, help_text, split
from playmill.envs.batch import DEFAULT_ENV_TIMEOUT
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


@dataclass(frozen=True)
class DebugFlags:
    debug: bool = False
    """For pdb: run rules as plain Python, or a Python env in this process and with no time limit."""


@dataclass(frozen=True)
class EnvFlags:
    workers: int | None = None
    """Processes that step a Python env; 0 steps it in this one. The result does not depend on it."""
    env_timeout: float | None = DEFAULT_ENV_TIMEOUT
    """Seconds that a Python env may take to start, reset or step before it counts as hung."""


@dataclass(frozen=True)
class TrainFlags(DebugFlags):
    out: str | None = None
    """The run's folder, which must be new or empty. By default, a new one under runs/."""
    preset: str = "default"
    """One of the game's presets, or "none"."""
    config: str | None = None
    """A TOML file of settings, applied after the preset and before the flags."""


@dataclass(frozen=True)
class ResumeFlags(DebugFlags):
    total_timesteps: int | None = None
    """A new limit, counted from the run's very start. Schedules stretch to it."""
    minutes: float | None = None
    """A new limit on the training time, counted likewise."""
    threads: int | None = None
    """Another thread count than the run's. It changes how sums round, and so the weights."""
    workers: int | None = None
    """Another number of workers than the run's."""
    env_timeout: float | None = None
    """Another time limit for a Python env than the run's."""
    on: str | None = None
    """The game, if it is not an installed one: a checkpoint never runs code by itself."""


@dataclass(frozen=True)
class EvalFlags(DebugFlags, EnvFlags):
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
class WatchFlags:
    on: str | None = None
    """The game to play, if not the installed one that the policy was trained on."""
    video: str | None = None
    """Write this .mp4 or .gif file, and open no window."""
    seconds: float | None = None
    """Stop after this long. A video stops after 20 s, unless this or --episodes says otherwise."""
    episodes: int | None = None
    """Stop after this many episodes."""
    seed: int = 1
    """Picks the episodes. They are those that eval plays with this seed."""
    sample: bool = False
    """Sample actions as in training, where the default is the greedy action."""
    speed: float = 1.0
    """A multiple of the game's own pace."""
    width: int | None = None
    """Of a video, in pixels: 1,280 for MP4 and 640 for GIF."""


@dataclass(frozen=True)
class PlayFlags:
    policy: str | None = None
    """A run folder or checkpoint to play against, in place of the agent that ships with the game."""
    seed: int | None = None
    """By default, each game is new."""


@dataclass(frozen=True)
class BenchFlags(EnvFlags):
    num_envs: int | None = None
    """Games played side by side. By default 1,024, or fewer of a slow Python env."""
    threads: int | None = None
    """By default, one for each core."""
    seconds: float = 2.0
    """How long to measure."""


@dataclass(frozen=True)
class CheckFlags(DebugFlags):
    seed: int = 1
    """Picks the episodes."""
    seconds: float = 3.0
    """About how long to play. Longer finds rarer faults."""
    env_timeout: float | None = DEFAULT_ENV_TIMEOUT
    """Seconds that the game may take to answer before it counts as hung."""


@dataclass(frozen=True)
class NewFlags:
    gymnasium: bool = False
    """Write a plain Gymnasium env, and not a compiled game."""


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
