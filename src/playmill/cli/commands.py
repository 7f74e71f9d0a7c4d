"""Each command reads its flags, calls the library, and returns its result as JSON and as text."""

import contextlib
import inspect
import re
import shlex
from collections.abc import Callable
from pathlib import Path
from typing import Any

from playmill.api import functions
from playmill.cli.flags import GAME_PREFIX, Arguments, split
from playmill.cli.options import (
    AuditFlags,
    BenchFlags,
    CheckFlags,
    EvalFlags,
    ExportFlags,
    NewFlags,
    PlayFlags,
    ResumeFlags,
    TrainFlags,
    WatchFlags,
)
from playmill.cli.output import Output, help_for, output
from playmill.diagnostics.audit.case import AuditFinding
from playmill.envs.sources import GameSource, find_game
from playmill.errors import InputError, quote
from playmill.runs.folder import SeedsFolder
from playmill.runs.policy_source import find_player
from playmill.training.config import Config
from playmill.training.load_config import load_layers, training_values
from playmill.training.run import TrainingResult
from playmill.ui import text
from playmill.ui.audit import describe_audit, describe_replay
from playmill.utils.formatting import format_columns, format_number
from playmill.utils.settings import build_settings, flag_name


def train(argv: list[str]) -> Output:
    """Train an agent and evaluate it. After GAME, --help shows that game's settings and its preset's values."""
    arguments = split(argv, "train GAME", TrainFlags, Config)
    if arguments.wants_help and not arguments.loose:
        return help_for(arguments, train, TrainFlags(), Config())
    source, flags = find_game(arguments.positional()), arguments.values(TrainFlags)
    if arguments.wants_help:
        layers = load_layers(source, flags.get("preset", "default"), flags.get("config"))
        values = layers.training
        with contextlib.suppress(InputError):  # help is wanted most where a setting is missing
            values = training_values(layers, source.build(layers.game).game)
        game = build_settings(source.settings_type, layers.game, GAME_PREFIX) if source.parameters is None else None
        usual = help_for(arguments, train, TrainFlags(), build_settings(Config, values), game=game)
        return Output("\n".join([usual.text, *_argument_lines(source)]))
    game_settings = game_flags(arguments, source)
    result = functions.train(source, **flags, game_settings=game_settings, **arguments.values(Config))
    return _trained(arguments, result)


def resume(argv: list[str]) -> Output:
    """Continue a run from its latest checkpoint, and end where an unbroken run would. It takes --game.NAME."""
    arguments = split(argv, "resume RUN", ResumeFlags)
    if arguments.wants_help:
        return help_for(arguments, resume, ResumeFlags())
    run = arguments.positional()
    flags = arguments.values(ResumeFlags)
    game_settings = {}
    if any(name.startswith(GAME_PREFIX) for name in arguments.flags):
        game_settings = game_flags(arguments, _game_of_run(run, flags.get("on")))
    else:
        arguments.check_known()
    result = functions.resume(run, game_settings=game_settings, **flags)
    return _trained(arguments, result)


def _game_of_run(run: str, on: str | None) -> GameSource:
    if on is not None:
        return find_game(on)
    folder = SeedsFolder(Path(run).expanduser())
    seeds = folder.seeds()
    return find_player(folder.run(seeds[0]).path if seeds else run).source(None)


def _trained(arguments: Arguments, result: TrainingResult | list[TrainingResult]) -> Output:
    results = result if isinstance(result, list) else [result]
    if results[0].rank:  # rank 0 speaks for all
        return Output("")
    words = text.describe_seeds(result) if isinstance(result, list) else text.describe_training(result)
    return output(arguments, words, *(each.to_json() for each in results))


def evaluate(argv: list[str]) -> Output:
    """Evaluate a run folder, a checkpoint, or GAME@random, @scripted, @optimal or @trained. It takes --game.NAME."""
    arguments = split(argv, "eval POLICY", EvalFlags)
    if arguments.wants_help:
        return help_for(arguments, evaluate, EvalFlags())
    named, flags = find_player(arguments.positional()), arguments.values(EvalFlags)
    result = functions.evaluate(named, game_settings=game_flags(arguments, named.source(flags.get("on"))), **flags)
    return output(arguments, text.describe_evaluation(result), result.to_json())


def audit(argv: list[str]) -> Output:
    """Play a policy and the baselines, and report how the reward can be gamed. A hack makes the exit status 1."""
    arguments = split(argv, "audit POLICY", AuditFlags)
    if arguments.wants_help:
        return help_for(arguments, audit, AuditFlags())
    named, flags = find_player(arguments.positional()), arguments.values(AuditFlags)
    replay = flags.pop("replay", None)
    if replay is not None and not re.fullmatch(r"\w+:[0-9]{1,9}", replay):
        raise InputError(f"--replay takes a player and an episode, as in policy:12, not {quote(replay)}.")
    result = functions.audit(named, game_settings=game_flags(arguments, named.source(flags.get("on"))), **flags)
    if replay is not None:
        steps = result.replay(replay.partition(":")[0], int(replay.partition(":")[2]))
        return output(arguments, describe_replay(steps), {"steps": [step._asdict() for step in steps]})

    def command(finding: AuditFinding) -> str:
        return shlex.join(["playmill", "audit", *argv, "--replay", f"{finding.player}:{finding.episode}"])

    findings = [{**finding.to_json(), "replay": command(finding)} for finding in result.findings]
    shown = output(arguments, describe_audit(result, command), {**result.to_json(), "findings": findings})
    return shown._replace(failed=result.found_hack)


def watch(argv: list[str]) -> Output:
    """See a policy play, with its action probabilities and value estimate. A window follows a run in progress."""
    arguments = split(argv, "watch POLICY", WatchFlags)
    if arguments.wants_help:
        return help_for(arguments, watch, WatchFlags())
    named, flags = find_player(arguments.positional()), arguments.values(WatchFlags)
    viewing = functions.watch(named, game_settings=game_flags(arguments, named.source(flags.get("on"))), **flags)
    return output(arguments, text.describe_viewing(viewing), viewing.to_json())


def export(argv: list[str]) -> Output:
    """Write the whole policy as ONNX: raw observations and masks go in, and playable actions come out."""
    arguments = split(argv, "export POLICY", ExportFlags)
    if arguments.wants_help:
        return help_for(arguments, export, ExportFlags())
    arguments.check_known()
    policy, flags = arguments.positional(), arguments.values(ExportFlags)
    if flags.get("out") is None:
        raise InputError("Say where to write it, as in --out policy.onnx.")
    written = functions.export(policy, **flags)
    return output(arguments, text.describe_export(written), written.to_json())


def play(argv: list[str]) -> Output:
    """Play a game from the keyboard, against a trained agent."""
    arguments = split(argv, "play GAME", PlayFlags)
    if arguments.wants_help:
        return help_for(arguments, play, PlayFlags())
    source = find_game(arguments.positional())
    summary = functions.play(source, game_settings=game_flags(arguments, source), **arguments.values(PlayFlags))
    rows = [[name.replace("_", " "), format_number(value)] for name, value in summary.items()]
    return output(arguments, "\n".join(format_columns(rows)), summary)


def bench(argv: list[str]) -> Output:
    """Measure a game's steps a second under random legal play. --game.NAME changes one of its settings."""
    arguments = split(argv, "bench GAME", BenchFlags)
    if arguments.wants_help:
        return help_for(arguments, bench, BenchFlags())
    source = find_game(arguments.positional())
    speed = functions.bench(source, game_settings=game_flags(arguments, source), **arguments.values(BenchFlags))
    return output(arguments, text.describe_speed(speed), speed.to_json())


def check(argv: list[str]) -> Output:
    """Play a game at random and report what is wrong with it. The exit status is 1 if that includes an error."""
    arguments = split(argv, "check GAME", CheckFlags)
    if arguments.wants_help:
        return help_for(arguments, check, CheckFlags())
    source = find_game(arguments.positional())
    checkup = functions.check(source, game_settings=game_flags(arguments, source), **arguments.values(CheckFlags))
    return output(arguments, text.describe_checkup(checkup), checkup.to_json())._replace(failed=not checkup.passed)


def new(argv: list[str]) -> Output:
    """Write a small working game to NAME.py, as a start for your own."""
    arguments = split(argv, "new NAME", NewFlags)
    if arguments.wants_help:
        return help_for(arguments, new, NewFlags())
    arguments.check_known()
    game = functions.new(arguments.positional(), **arguments.values(NewFlags))
    return output(arguments, text.describe_new_game(game), game.to_json())


def games(argv: list[str]) -> Output:
    """List the installed games."""
    arguments = split(argv, "games")
    if arguments.wants_help:
        return help_for(arguments, games)
    arguments.check_known()
    arguments.check_loose(0)
    listed = functions.list_games()
    return output(arguments, "\n".join(format_columns([[game["name"], game["summary"]] for game in listed])), *listed)


BY_NAME: dict[str, Callable[[list[str]], Output]] = {
    "train": train,
    "resume": resume,
    "eval": evaluate,
    "audit": audit,
    "watch": watch,
    "export": export,
    "play": play,
    "bench": bench,
    "check": check,
    "new": new,
    "games": games,
}


def game_flags(arguments: Arguments, source: GameSource) -> dict[str, Any]:
    if source.parameters is None:
        arguments.check_known(game=source.settings_type)
        return arguments.values(source.settings_type, GAME_PREFIX)
    given = {name: texts for name, texts in arguments.flags.items() if name.startswith(GAME_PREFIX)}
    arguments.check_known(others=[*given, *(GAME_PREFIX + flag_name(name) for name in source.parameters.defaults)])
    return source.parameters.read_flags({name.removeprefix(GAME_PREFIX): texts for name, texts in given.items()})


def _argument_lines(source: GameSource) -> list[str]:
    """tyro lists only dataclasses, and a constructor's arguments are none."""
    rows = [
        [f"--{GAME_PREFIX}{flag_name(name)}", "required" if default is inspect.Parameter.empty else quote(default)]
        for name, default in (source.parameters.defaults if source.parameters else {}).items()
    ]
    return ["The game's own settings, and their defaults:", *format_columns(rows)] if rows else []
