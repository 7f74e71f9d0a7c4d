"""Turn the arguments of one command into the positional and keyword arguments of a function."""

import contextlib
import inspect
import itertools
from collections.abc import Callable, Sequence
from dataclasses import MISSING
from typing import TYPE_CHECKING, Any, TypeVar

from playmill.cli.commands import HELP_FLAGS, HelpRequest
from playmill.cli.flags import Flag, dataclass_flags, function_flags, game_flags
from playmill.errors import InputError, quote, suggest
from playmill.utils.settings import GAME_PREFIX, convert_words, flag_name, read_number

if TYPE_CHECKING:  # it imports Numba, which a game's own commands need not wait for
    from playmill.envs.sources import GameSource

GameFinder = Callable[[str, str | None], "GameSource"]
"""Returns the game that a command is about, from its first positional argument and the value of --on."""

_ResultT = TypeVar("_ResultT")

_JSON_FLAG = Flag(
    "json", bool, False, "Print one line of JSON for each result. Progress goes to standard error either way.", "other"
)
_MAX_QUOTED_CHARACTERS = 80


class CommandLine:
    """The arguments that one command was given.

    Attributes:
        arguments: The words after the command's name.
        wants_help: Whether they include --help.
        wants_json: Whether they include --json. `parse` sets this.
    """

    def __init__(self, name: str, positional: str, description: str | None, arguments: list[str]) -> None:
        """`positional` is the name of the positional argument, such as "GAME", "RUN..." or "[SAVE]", or empty."""
        self.arguments = [argument for argument in arguments if argument not in HELP_FLAGS]
        self.wants_help = len(self.arguments) < len(arguments)
        self.wants_json = False
        self._positional = positional
        self._usage = f"playmill {name} {positional}".rstrip()
        self._description = inspect.cleandoc(description or "")

    def call(
        self, function: Callable[..., _ResultT], find_game: GameFinder | None = None, flags: list[Flag] | None = None
    ) -> _ResultT:
        """Call a public function with these arguments. By default, the flags are the function's parameters."""
        positionals, values = self.parse(function_flags(function) if flags is None else flags, find_game)
        return function(*positionals, **values)

    def parse(self, flags: list[Flag], find_game: GameFinder | None = None) -> tuple[list[str], dict[str, Any]]:
        """Return the positional arguments, and the values of only those flags that were given.

        With `find_game`, the command also takes --game.NAME flags, whose values are returned as `game_settings`.
        So are those of --wrapper and --ignore-field.

        Raises:
            HelpRequest: The arguments include --help.
            InputError: They do not fit the command.
        """
        adjustment_flags = _adjustment_flags() if find_game else []
        flags = [*flags, *adjustment_flags, _JSON_FLAG]
        if self.wants_help:
            from playmill.cli.tyro_parser import format_help

            raise HelpRequest(format_help(self._usage, self._description, flags))

        # The types of the game's flags depend on the game, so a first pass finds the game with those flags untyped.
        untyped = self._untyped_game_flags() if find_game else []
        words, leftovers = self._split(flags + untyped)
        self._check_leftovers(leftovers, flags, find_game)
        values = _convert(words, flags)
        if find_game and untyped:
            source = find_game(leftovers[0], values.get("on"))
            if source.parameters is None:
                typed = game_flags(source)
                words, leftovers = self._split(flags + typed)
                self._check_leftovers(leftovers, flags + typed, None)
                values["game_settings"] = _without_prefix(_convert(words, typed))
            else:
                given = {flag.name: words[flag] for flag in untyped if flag in words}
                values["game_settings"] = source.parameters.read_flags(_without_prefix(given))
        for flag in adjustment_flags:
            if flag.name in values:
                values.setdefault("game_settings", {})[flag.name] = values.pop(flag.name)

        for flag in flags:
            if flag.default is MISSING and flag.name not in values:
                raise InputError(f"{flag.spelling} is required. {flag.help}".rstrip())
        self.wants_json = values.pop(_JSON_FLAG.name, False)
        return leftovers, values

    def peek(self, flags: list[Flag]) -> tuple[list[str], dict[str, Any]]:
        """Return what `parse` would, but ignore --help and the game's flags, and allow anything to be missing."""
        words, leftovers = self._split([*flags, *_adjustment_flags(), _JSON_FLAG, *self._untyped_game_flags()])
        return _before_unknown_flag(leftovers), _convert(words, flags)

    def _untyped_game_flags(self) -> list[Flag]:
        """Return a flag of type `Any` for each --game.NAME among the arguments."""
        spellings = [argument.partition("=")[0] for argument in self.arguments]
        names = [each.removeprefix("--").replace("-", "_") for each in spellings if each.startswith(f"--{GAME_PREFIX}")]
        return [Flag(name, Any) for name in dict.fromkeys(names)]

    def _split(self, flags: list[Flag]) -> tuple[dict[Flag, list[str]], list[str]]:
        """Return the words of each flag that was given, and the other arguments."""
        if not any(argument.startswith("--") for argument in self.arguments):
            return {}, list(self.arguments)
        from playmill.cli.tyro_parser import split_arguments  # tyro takes about 50 ms to import

        words, leftovers = split_arguments(self.arguments, flags)
        if self._positional.endswith("...") or (self._positional and not leftovers):
            leftovers += _take_back_positionals(words)
        if self._positional and not leftovers:
            leftovers += _take_back_last_word(words)
        return words, leftovers

    def _check_leftovers(self, leftovers: list[str], flags: list[Flag], find_game: GameFinder | None) -> None:
        """Refuse unknown flags, and too few or too many positional arguments."""
        positionals = _before_unknown_flag(leftovers)
        if len(positionals) < len(leftovers):
            if find_game and positionals:  # suggest --game.NAME too, as the user may have typed --NAME
                with contextlib.suppress(InputError):
                    flags = flags + game_flags(find_game(positionals[0], None))
            raise _unknown_flag_error(leftovers[len(positionals)], flags)

        expected = 1 if self._positional else 0
        if len(positionals) < expected and not self._positional.startswith("["):
            raise InputError(f"{self._positional} is missing. The usage is: {self._usage} [FLAGS]")
        if len(positionals) > expected and not self._positional.endswith("..."):
            raise InputError(f"Unexpected argument {quote(positionals[expected])}. The usage is: {self._usage} [FLAGS]")


def _adjustment_flags() -> list[Flag]:
    from playmill.envs.adjustments import EnvAdjustments  # see the import of `GameSource`

    return dataclass_flags(EnvAdjustments, heading="Python env")


def _convert(words: dict[Flag, list[str]], flags: list[Flag]) -> dict[str, Any]:
    """Return the value of each of `flags` that was given."""
    return {flag.name: convert_words(flag_name(flag.name), words[flag], flag.type) for flag in flags if flag in words}


def _without_prefix(values: dict[str, Any]) -> dict[str, Any]:
    return {name.removeprefix(GAME_PREFIX): value for name, value in values.items()}


def _take_back_positionals(words: dict[Flag, list[str]]) -> list[str]:
    """Remove and return any positional arguments that a flag with several values has swallowed.

    In `--hidden 8 8 GAME`, for example, the parser gives GAME to --hidden.
    """
    positionals: list[str] = []
    for flag, taken in words.items():
        if flag.type in (tuple[str, ...], Sequence[str]):  # any word could be one of its values
            continue
        while len(taken) > 1 and read_number(taken[-1]) is None and "=" not in taken[-1]:
            positionals.insert(0, taken.pop())
    return positionals


def _take_back_last_word(words: dict[Flag, list[str]]) -> list[str]:
    """Remove and return the positional argument in `--wrapper NAME GAME`, if only one flag can have swallowed it."""
    candidates = [taken for flag, taken in words.items() if flag.type == Sequence[str] and len(taken) > 1]
    return [candidates[0].pop()] if len(candidates) == 1 else []


def _before_unknown_flag(leftovers: list[str]) -> list[str]:
    """Return the leftover arguments before the first unknown flag. Later ones may be that flag's values."""
    return list(itertools.takewhile(lambda word: not word.startswith("--"), leftovers))


def _unknown_flag_error(argument: str, flags: list[Flag]) -> InputError:
    spelling = argument.partition("=")[0][:_MAX_QUOTED_CHARACTERS]
    known = [flag.spelling for flag in flags] + [flag.negated_spelling for flag in flags if flag.is_switch]
    name = spelling.removeprefix("--")
    # A game's setting without its prefix, or initials such as --lr, are likelier than a flag that is spelt similarly.
    likely = [each for each in known if each == f"--{GAME_PREFIX}{name}" or _initials(each) == name]
    hint = f"Did you mean '{likely[0]}'?" if likely else suggest(spelling, known)
    return InputError(f"There is no setting {spelling}. {hint}")


def _initials(spelling: str) -> str:
    """Return the first letters of a flag's words, such as "lr" for --learning-rate."""
    return "".join(word[:1] for word in spelling.split("-"))
