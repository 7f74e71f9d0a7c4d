"""Settings are frozen dataclasses. This fills one from the plain values of a file or a caller."""

import contextlib
import dataclasses
import math
import numbers
import os
import re
import typing
from collections.abc import Mapping
from pathlib import Path
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, TypeVar

from playmill.errors import InputError, quote, suggest

FileName = Annotated[str, "may name a file"]
"""A text setting that may name a file. A run keeps a copy of that file, so it can move or change."""

Settings = TypeVar("Settings")

_WORDS = {bool: "true or false", int: "a whole number", float: "a number", str: "text", Path: "a path"}


def flag(name: str) -> str:
    return name.replace("_", "-")


def fill(kind: type[Settings], values: Mapping[str, Any], prefix: str = "") -> Settings:
    """An instance of `kind` with `values` over its defaults. `prefix` goes before names in messages."""
    filled = convert(kind, values, prefix)
    for field in dataclasses.fields(kind):  # type: ignore[arg-type]
        if field.name not in filled and field.default is field.default_factory is dataclasses.MISSING:
            raise InputError(f"The setting {prefix}{flag(field.name)} has no default. Give it a value.")
    return kind(**filled)


def convert(kind: type[Any], values: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """`values` under the names and types of the fields of `kind`."""
    hints = hints_of(kind)
    filled = {}
    for spelling, value in values.items():
        name = str(spelling).replace("-", "_")
        if name not in hints:
            known = [prefix + flag(known) for known in hints]
            raise InputError(f"There is no setting '{prefix}{flag(name)}'. {suggest(prefix + flag(name), known)}")
        try:
            filled[name] = _convert(value, hints[name])
        except (TypeError, OverflowError):
            raise InputError(f"{prefix}{flag(name)} must be {describe(hints[name])}, not {quote(value)}.") from None
    return filled


def plain_values(settings: Any) -> dict[str, Any]:
    """The settings as JSON can hold them, and as `fill` takes them back."""
    values = {name: getattr(settings, name) for name in hints_of(type(settings))}
    return {name: os.fspath(value) if isinstance(value, Path) else value for name, value in values.items()}


def hints_of(kind: type[Any]) -> dict[str, Any]:
    try:
        hints = typing.get_type_hints(kind)
    except NameError as error:
        raise InputError(
            f"An annotation of the settings {kind.__name__} cannot be read: {error}. Settings are converted by their "
            "types, so import that name outside `if TYPE_CHECKING`."
        ) from None
    for field in dataclasses.fields(kind):
        if not _is_storable(hints[field.name]):
            raise InputError(
                f"The setting {kind.__name__}.{field.name} is annotated {hints[field.name]}, which a run cannot store. "
                "Use bool, int, float, str, Path, Literal[...], tuple[ITEM, ...], dict[str, float], "
                "or one of them or None."
            )
    return {field.name: hints[field.name] for field in dataclasses.fields(kind)}


def _is_storable(hint: Any) -> bool:
    origin, arguments = typing.get_origin(hint), typing.get_args(hint)
    if origin in (typing.Union, UnionType):
        return all(map(_is_storable, arguments))
    if origin is tuple:
        return arguments[1:] == (...,) and arguments[0] is not Path and _is_storable(arguments[0])
    if origin is dict:
        return arguments == (str, float)
    return origin is Literal or hint is NoneType or hint in _WORDS


def takes_list(hint: Any) -> bool:
    return any(typing.get_origin(each) in (tuple, dict) for each in (hint, *typing.get_args(hint)))


def file_settings(kind: type[Any]) -> list[str]:
    """The settings that are annotated `FileName` or `Path`."""
    hints = typing.get_type_hints(kind, include_extras=True)
    return [name for name, hint in hints.items() if {FileName, Path} & {hint, *typing.get_args(hint)}]


def named_files(settings: Any) -> dict[str, Path]:
    """The existing files and folders that the settings name."""
    paths = {name: Path(getattr(settings, name) or "").expanduser() for name in file_settings(type(settings))}
    return {name: path for name, path in paths.items() if getattr(settings, name) and _is_there(path)}


def _is_there(path: Path) -> bool:
    return os.path.isfile(path) or os.path.isdir(path)


def describe(hint: Any) -> str:
    origin, arguments = typing.get_origin(hint), typing.get_args(hint)
    if origin in (typing.Union, UnionType):
        return " or ".join(describe(argument) for argument in arguments)
    if origin is Literal:
        return f"one of {', '.join(map(str, arguments))}"
    if origin is tuple:
        return f"a list, each item {describe(arguments[0])}"
    if origin is dict:
        return "names with numbers, each name once, as in NAME=0.5 OTHER=2"
    return "none" if hint is NoneType else _WORDS.get(hint, str(hint))


def read_number(text: str) -> float | None:
    for kind in (int, float):
        with contextlib.suppress(ValueError):
            return kind(text)
    return None


def _convert(value: Any, hint: Any) -> Any:
    origin, arguments = typing.get_origin(hint), typing.get_args(hint)
    if origin in (typing.Union, UnionType):
        if NoneType in arguments and (value is None or (isinstance(value, str) and value.lower() == "none")):
            return None
        for argument in arguments:
            try:
                return _convert(value, argument)
            except TypeError:
                continue
    elif origin is Literal:
        for option in arguments:
            if str(value).strip().casefold() == str(option).casefold():
                return option
    elif origin is tuple:
        if isinstance(value, list | tuple):
            return tuple(_convert(item, arguments[0]) for item in value)
    elif origin is dict:
        pairs = list(value.items()) if isinstance(value, Mapping) else _pairs(value)
        if len(named := {str(name): _convert(number, arguments[1]) for name, number in pairs}) == len(pairs):
            return named
    elif hint in (int, float):
        value = read_number(value) if isinstance(value, str) else value
        is_number = isinstance(value, numbers.Real) and not isinstance(value, bool) and math.isfinite(value)
        if is_number and (hint is float or value == int(value)):
            return hint(value)
    elif hint in (str, Path):
        if isinstance(value, str | os.PathLike):
            return hint(os.fspath(value))
    elif isinstance(value, hint):
        return value
    raise TypeError


def _pairs(words: Any) -> list[tuple[str, str]]:
    texts = _convert([words] if isinstance(words, str) else words, tuple[str, ...])
    return [pair.partition("=")[::2] for text in texts for pair in re.sub(r"\s*=\s*", "=", text).split()]


def check_ranges(settings: Any, names: list[str], low: float, high: float = math.inf, *, above: bool = False) -> None:
    """Refuse a named setting outside `low` to `high`, or equal to `low` if it must be `above`. None passes."""
    for name in names:
        value = getattr(settings, name)
        if value is not None and not ((value > low if above else value >= low) and value <= high):
            bounds = f"from {low:,} to {high:,}" if high < math.inf else f"{'above' if above else 'at least'} {low}"
            raise InputError(f"{flag(name)} must be {bounds}, not {value}.")
