"""The commands `games`, `new`, `check` and `bench`."""

from playmill.api import games as api
from playmill.cli.command_line import CommandLine
from playmill.cli.commands import Output
from playmill.envs.sources import find_game
from playmill.ui.text import describe_checkup, describe_new_game, describe_speed
from playmill.utils.formatting import format_columns


def games(command_line: CommandLine) -> Output:
    """List the installed games."""
    installed = command_line.call(api.list_games)
    rows = [[game["name"], game["summary"]] for game in installed]
    return Output("\n".join(format_columns(rows)), installed)


def new(command_line: CommandLine) -> Output:
    """Write a small working game to NAME.py, as a starting point for your own."""
    game = command_line.call(api.new)
    return Output(describe_new_game(game), [game.to_json()])


def check(command_line: CommandLine) -> Output:
    """Play a game at random and report what is wrong with it. The exit status is 1 if that includes an error.

    --game.NAME VALUE changes one of its settings.
    """
    checkup = command_line.call(api.check, lambda game, on: find_game(game))
    return Output(describe_checkup(checkup), [checkup.to_json()], failed=not checkup.passed)


def bench(command_line: CommandLine) -> Output:
    """Measure a game's steps per second under random legal play. --game.NAME VALUE changes one of its settings."""
    speed = command_line.call(api.bench, lambda game, on: find_game(game))
    return Output(describe_speed(speed), [speed.to_json()])
