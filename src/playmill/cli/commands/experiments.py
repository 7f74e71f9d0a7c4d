"""The commands `compare`, `report` and `sweep`."""

from playmill.api import experiments
from playmill.api.arguments import expand_path
from playmill.cli.command_line import CommandLine
from playmill.cli.commands import Output
from playmill.cli.commands.training import config_flags
from playmill.cli.flags import function_flags
from playmill.envs.sources import GameSource, find_game
from playmill.experiments.collection import collect_runs
from playmill.ui.comparison import describe_comparison
from playmill.ui.experiments import describe_report, describe_sweep


def compare(command_line: CommandLine) -> Output:
    """Say which settings are better over seeds, or that the seeds cannot tell.

    RUN is a run folder, or a folder of runs. --game.NAME VALUE evaluates them again in a changed game.
    """
    comparison = command_line.call(experiments.compare, _find_game_of_runs)
    return Output(describe_comparison(comparison), [comparison.to_json()])


def report(command_line: CommandLine) -> Output:
    """Write one HTML page on what some runs learned, and what to change.

    RUN is a run folder, or a folder of runs. --game.NAME VALUE evaluates them again in a changed game.
    """
    written = command_line.call(experiments.report, _find_game_of_runs)
    return Output(describe_report(written), [written.to_json()])


def sweep(command_line: CommandLine) -> Output:
    """Search for good settings. It starts from those that train would use, and also takes --game.NAME VALUE."""
    flags = function_flags(experiments.sweep)
    own_names = {flag.name for flag in flags}
    flags += [flag for flag in config_flags() if flag.name not in own_names]
    positionals, values = command_line.parse(flags, lambda game, on: find_game(game))
    source = find_game(positionals[0])
    found = experiments.sweep(source, **values)
    return Output(describe_sweep(found, source.name), [found.to_json()])


def _find_game_of_runs(runs: str, on: str | None) -> GameSource:
    first_run = collect_runs([expand_path(runs)], finished_only=False).groups[0].runs[0]
    return first_run.game.source(on)
