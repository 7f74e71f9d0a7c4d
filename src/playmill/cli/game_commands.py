"""A game's own commands. They do not wait for the trainer to be imported."""

import inspect
from collections.abc import Mapping
from typing import Any

from playmill.cli.flags import split
from playmill.cli.output import Output, help_for, output
from playmill.errors import InputError, quote, suggest
from playmill.utils.formatting import format_columns


def run_game_command(game: str, commands: Mapping[str, Any], argv: list[str]) -> Output:
    """A command is a dataclass of flags. Its `argument` names its positional argument, or is None, and its `run`
    takes that and returns the result as JSON and as text. An argument such as FILE... may be given often, and
    the JSON may be a list of results."""
    usages = {name: f"{game} {name} {kind.argument or ''}".rstrip() for name, kind in commands.items()}
    name, *rest = argv or ["--help"]
    if name in ("-h", "--help"):
        rows = [[f"playmill {usages[name]}", inspect.getdoc(kind) or ""] for name, kind in commands.items()]
        return Output("\n".join(format_columns(rows)))
    if name not in commands:
        raise InputError(f"{game} has no command {quote(name)}. {suggest(name, commands)}")
    kind = commands[name]
    arguments = split(rest, usages[name], kind)
    if arguments.wants_help:
        return help_for(arguments, kind, kind())
    arguments.check_known()
    arguments.check_loose(max(len(arguments.loose), 1) if usages[name].endswith("...") else int(bool(kind.argument)))
    result, words = kind(**arguments.values(kind)).run(*arguments.loose)
    return output(arguments, words, *(result if isinstance(result, list) else [result]))
