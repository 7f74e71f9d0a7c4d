"""The command `export`."""

from playmill.api import policies
from playmill.cli.command_line import CommandLine
from playmill.cli.commands import Output
from playmill.ui.text import describe_export


def export(command_line: CommandLine) -> Output:
    """Export a whole policy as ONNX. Raw observations and masks go in, and the game's greedy actions come out."""
    exported = command_line.call(policies.export)
    return Output(describe_export(exported), [exported.to_json()])
