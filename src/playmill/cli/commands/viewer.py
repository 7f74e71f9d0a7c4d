"""The commands `watch` and `play`."""

from playmill.api import viewer
from playmill.cli.command_line import CommandLine
from playmill.cli.commands import Output
from playmill.cli.commands.evaluation import find_game_of_policy
from playmill.envs.sources import find_game
from playmill.ui.text import describe_viewing
from playmill.utils.formatting import format_columns, format_number


def watch(command_line: CommandLine) -> Output:
    """See a policy play, with its action probabilities and value estimate. A window follows a run that is training.

    --game.NAME VALUE changes a setting of the game.
    """
    viewing = command_line.call(viewer.watch, find_game_of_policy)
    return Output(describe_viewing(viewing), [viewing.to_json()])


def play(command_line: CommandLine) -> Output:
    """Play a game from the keyboard, against a trained agent. --game.NAME VALUE changes one of its settings."""
    summary = command_line.call(viewer.play, lambda game, on: find_game(game))
    rows = [[name.replace("_", " "), format_number(value)] for name, value in summary.items()]
    return Output("\n".join(format_columns(rows)), [summary])
