"""A game's own commands, `playmill GAME COMMAND`. They start quickly, as they do not import the trainer.

A package registers a mapping from names to commands in the entry point group `playmill.commands`. Each command is a
dataclass:

- Its docstring is its description, and its fields are its flags.
- The class attribute `argument` names its positional argument, or is None. A name such as FILE... takes several, and
  one such as [FILE] may be left out.
- Its method `run` takes those arguments, and returns the result as a dict or a list of dicts for JSON, and as text.
  To report as it goes, it returns an iterator of such pairs.
"""

import functools
import inspect
import itertools
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from playmill.cli.command_line import CommandLine
from playmill.cli.commands import HELP_FLAGS, HelpRequest, Output
from playmill.cli.flags import dataclass_flags
from playmill.errors import InputError, quote, suggest
from playmill.utils.formatting import format_columns


def find_game_command(
    game: str, commands: Mapping[str, Any], arguments: list[str]
) -> tuple[Callable[[CommandLine], Output], CommandLine]:
    """Return the function that runs the command which the first argument names, and the command line to pass to it."""
    name, *rest = arguments or ["--help"]
    if name in HELP_FLAGS:
        raise HelpRequest(_overview(game, commands))
    if name not in commands:
        raise InputError(f"{game} has no command {quote(name)}. {suggest(name, commands)}")
    command = commands[name]
    command_line = CommandLine(f"{game} {name}", command.argument or "", command.__doc__, rest)
    return functools.partial(_run, command), command_line


def _run(command: type[Any], command_line: CommandLine) -> Output:
    positionals, values = command_line.parse(dataclass_flags(command))
    returned = command(**values).run(*positionals)
    if isinstance(returned, Iterator):
        return Output("", later=itertools.starmap(_as_output, returned))
    return _as_output(*returned)


def _as_output(result: dict[str, Any] | list[dict[str, Any]], text: str) -> Output:
    return Output(text, result if isinstance(result, list) else [result])


def _overview(game: str, commands: Mapping[str, Any]) -> str:
    rows = []
    for name, command in commands.items():
        summary = (inspect.getdoc(command) or "").partition("\n")[0]
        rows.append([f"playmill {game} {name} {command.argument or ''}".rstrip(), summary])
    return "\n".join(format_columns(rows))
