"""The commands `watch` and `play`."""

from playmill.api import viewer
from playmill.cli.command_line import CommandLine
from playmill.cli.commands import Output
from playmill.envs.sources import GameSource, find_game
from playmill.runs.replay_source import read_policy_or_replay
from playmill.ui.text import describe_viewing
from playmill.utils.formatting import format_columns, format_number


def watch(command_line: CommandLine) -> Output:
    """See a policy play, with its action probabilities and value estimate. A window follows a run that is training.

    POLICY may also be a replay that one of the games can read. --game.NAME VALUE changes a setting of the game.
    """
    viewing = command_line.call(viewer.watch, _find_game_to_watch)
    return Output(describe_viewing(viewing), [viewing.to_json()])


def _find_game_to_watch(policy: str, on: str | None) -> GameSource:
    return read_policy_or_replay(policy, on).game_source(on)


def play(command_line: CommandLine) -> Output:
    """Play a game from the keyboard, against a trained agent. --game.NAME VALUE changes one of its settings."""
    summary = command_line.call(viewer.play, lambda game, on: find_game(game))
    rows = [[name.replace("_", " "), format_number(value)] for name, value in summary.items()]
    return Output("\n".join(format_columns(rows)), [summary])
