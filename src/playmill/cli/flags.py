"""Flags to settings. Their values are checked by `basics.settings`, as those of files and Python callers are."""

import contextlib
import dataclasses
import io
import typing
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from playmill.errors import InputError, quote, suggest
from playmill.utils.settings import convert_settings, flag_name, read_number, setting_types, takes_list

GAME_PREFIX = "game."

_HELP = ("-h", "--help")
_NAMED_NUMBERS = (dict[str, float], dict[str, float] | None)
_WORD_LISTS = (tuple[str, ...], *_NAMED_NUMBERS)  # a repeated flag adds to these


@dataclass(frozen=True)
class OutputFlags:
    json: bool = False
    """Print one line of JSON for each result. Progress goes to standard error either way."""


@dataclass
class Arguments:
    """A command's arguments, as text. Only flags that were given appear, so presets keep the rest."""

    usage: str
    kinds: tuple[type[Any], ...]  # the dataclasses whose fields are the flags
    loose: list[str] = field(default_factory=list)
    flags: dict[str, list[str]] = field(default_factory=dict)
    wants_help: bool = False

    def positional(self) -> str:
        self.check_loose(1)
        return self.loose[0]

    def check_loose(self, expected: int) -> None:
        if len(self.loose) != expected:
            extra = self.loose[expected:]
            problem = f"Unexpected argument {quote(extra[0])}" if extra else f"{self.usage.split()[-1]} is missing"
            raise InputError(f"{problem}. The usage is: playmill {self.usage} [FLAGS]")

    def check_known(self, game: type[Any] | None = None, others: Iterable[str] = ()) -> None:
        known = [*others, *(name for kind in self.kinds for name in _spellings(kind))]
        known += _spellings(game, GAME_PREFIX) if game else []
        for name in self.flags:
            if name not in known:
                raise InputError(
                    f"There is no setting --{name[:80]}. {suggest(f'--{name}', [f'--{k}' for k in known])}"
                )

    def values(self, kind: type[Any], prefix: str = "") -> dict[str, Any]:
        """What the flags say about the fields of `kind`."""
        spellings = _spellings(kind, prefix)
        values = {}
        for spelling, texts in self.flags.items():
            if spelling in spellings:
                name, hint = spellings[spelling]
                values[name] = _value(spelling, texts, hint, negated=spelling != prefix + flag_name(name))
        return convert_settings(kind, values, prefix)


def split(arguments: list[str], usage: str, *kinds: type[Any]) -> Arguments:
    """Give each flag its values, so that the positional argument may stand before or after them."""
    result = Arguments(usage, (OutputFlags, *kinds))
    hints = {spelling: hint for kind in result.kinds for spelling, (_, hint) in _spellings(kind).items()}
    name = None
    for argument in arguments:
        if argument in _HELP:
            result.wants_help, name = True, None
        elif argument.startswith("--"):
            spelling, equals, attached = argument[2:].partition("=")
            name = flag_name(spelling)
            earlier = result.flags.pop(name, []) if hints.get(name) in _WORD_LISTS else []
            result.flags[name] = earlier + [attached] * bool(equals)
        elif name is not None and _takes(hints.get(name), result.flags[name], argument):
            result.flags[name].append(argument)
        else:
            result.loose.append(argument)
            name = None
    return result


def help_text(usage: str, about: str | None, *defaults: Any, game: Any = None) -> str:
    """List the fields of these dataclass instances as flags, with their docstrings and present values."""
    import tyro  # slow to import, so only here

    groups = [(f"group{index}", each, tyro.conf.arg(name="")) for index, each in enumerate((OutputFlags(), *defaults))]
    groups += [("game", game, tyro.conf.arg())] if game else []
    fields = [
        (name, typing.Annotated[type(each), marker], field(default_factory=lambda each=each: each))  # type: ignore[misc]
        for name, each, marker in groups
    ]
    with contextlib.redirect_stdout(io.StringIO()) as printed, contextlib.suppress(SystemExit):
        tyro.cli(
            dataclasses.make_dataclass("Flags", fields), args=["--help"], prog=f"playmill {usage}", description=about
        )
    return printed.getvalue().rstrip()


def _spellings(kind: type[Any], prefix: str = "") -> dict[str, tuple[str, Any]]:
    return {
        f"{prefix}{negation}{flag_name(name)}": (name, hint)
        for name, hint in setting_types(kind).items()
        for negation in (("", "no-") if hint is bool else ("",))
    }


def _takes(hint: Any, texts: list[str], argument: str) -> bool:
    if hint is bool:
        return not texts and argument.lower() in ("true", "false")
    if hint in _NAMED_NUMBERS and "=" in argument:
        return True
    return not texts or hint == tuple[str, ...] or read_number(argument) is not None


def _value(spelling: str, texts: list[str], hint: Any, negated: bool) -> Any:
    if hint is bool and [text.lower() for text in texts] in ([], ["true"], ["false"]):
        return (not texts or texts[0].lower() == "true") != negated
    if takes_list(hint) and [text.lower() for text in texts] != ["none"]:
        return texts
    if len(texts) != 1:
        raise InputError(f"--{spelling} takes one value, but was given {len(texts)}.")
    return texts[0]
