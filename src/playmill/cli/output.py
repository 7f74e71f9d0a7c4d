"""What a command gives back: its result, or its help."""

import inspect
from typing import Any, NamedTuple

from playmill.cli.flags import Arguments, OutputFlags, help_text


class Output(NamedTuple):
    text: str
    json: list[dict[str, Any]] | None = None  # one for each line, if JSON was asked for
    failed: bool = False


def help_for(arguments: Arguments, command: object, *defaults: Any, game: Any = None) -> Output:
    return Output(help_text(arguments.usage, inspect.getdoc(command), *defaults, game=game))


def output(arguments: Arguments, words: str, *results: dict[str, Any]) -> Output:
    return Output(words, list(results) if arguments.values(OutputFlags).get("json") else None)
