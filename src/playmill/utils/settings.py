"""Build and check settings, which are frozen dataclasses.

Flags, TOML files, stored runs and Python callers all give plain values. They all pass through `convert_value`, so
each source accepts the same spellings and gets the same error messages.
"""

import ast
import contextlib
import dataclasses
import functools
import inspect
import itertools
import math
import numbers
import os
import re
import typing
from collections.abc import Hashable, Mapping, Sequence
from pathlib import Path
from types import ModuleType, NoneType, UnionType
from typing import Annotated, Any, Literal, TypeVar

from playmill.errors import InputError, quote, suggest

FileName = Annotated[str, "may name a file"]
"""A text setting that may name a file. A run keeps a copy of that file, so the original may move or change."""

GAME_PREFIX = "game."
"""Goes before the names of a game's settings in flags and messages."""

SettingsT = TypeVar("SettingsT")

_SCALAR_DESCRIPTIONS = {
    bool: "true or false",
    int: "a whole number",
    float: "a number",
    str: "text",
    Path: "a path",
    NoneType: "none",
}
_BOOLEAN_WORDS = {"true": True, "false": False}


def flag_name(name: str) -> str:
    """Return a setting's name as flags, config files and messages spell it, with hyphens."""
    return name.replace("_", "-")


def build_settings(kind: type[SettingsT], values: Mapping[str, Any], prefix: str = "") -> SettingsT:
    """Return an instance of the dataclass `kind`, with `values` in place of its defaults.

    `prefix` goes before the names of settings in error messages.
    """
    converted = convert_settings(kind, values, prefix)
    for field in dataclasses.fields(kind):  # type: ignore[arg-type]
        if field.name not in converted and default_of(field) is dataclasses.MISSING:
            raise InputError(f"The setting {prefix}{flag_name(field.name)} has no default. Give it a value.")
    return kind(**converted)


def convert_settings(kind: type[Any], values: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """Return `values` under the field names of the dataclass `kind`, each converted to its field's type."""
    types = setting_types(kind)
    converted = {}
    for key, value in values.items():
        name = str(key).replace("-", "_")
        label = prefix + flag_name(name)
        if name not in types:
            known = [prefix + flag_name(other) for other in types]
            raise InputError(f"There is no setting '{label}'. {suggest(label, known)}")
        converted[name] = convert_value(label, value, types[name])
    return converted


def convert_value(label: str, value: Any, annotation: Any) -> Any:
    """Return `value` as the type `annotation`, or raise an `InputError` that calls the setting `label`.

    Text is read as a user would type it: "1e6" is a whole number, "false" is False, and "none" is None.
    """
    try:
        return _convert(value, annotation)
    except (TypeError, OverflowError):
        raise InputError(f"{label} must be {_describe_type(annotation)}, not {quote(value)}.") from None


def convert_words(label: str, words: Sequence[str], annotation: Any) -> Any:
    """Return the words that follow a flag as a value of the type `annotation`."""
    is_none = len(words) == 1 and is_none_word(words[0]) and NoneType in union_members(annotation)
    if takes_list(annotation) and not is_none:
        return convert_value(label, list(words), annotation)
    if len(words) != 1:
        raise InputError(f"--{label} takes one value, but was given {len(words)}.")
    return convert_value(label, words[0], annotation)


def format_words(value: Any) -> list[str]:
    """Return the words that follow a flag in order to give it `value`. This is the inverse of `convert_words`."""
    if isinstance(value, Mapping):
        return [f"{name}={number}" for name, number in value.items()]
    if isinstance(value, list | tuple):
        return [str(item) for item in value]
    if value is None or isinstance(value, bool):
        return [str(value).lower()]
    return [str(value)]


def plain_values(settings: Any) -> dict[str, Any]:
    """Return the settings as values that JSON can hold and that `build_settings` takes back."""
    values = {name: getattr(settings, name) for name in setting_types(type(settings))}
    return {name: os.fspath(value) if isinstance(value, Path) else value for name, value in values.items()}


def check_range(name: str, value: float | None, low: float, high: float = math.inf, *, above: bool = False) -> None:
    """Refuse a value outside `low` to `high`. With `above`, refuse `low` itself too. None always passes."""
    if value is None:
        return
    is_high_enough = value > low if above else value >= low
    if is_high_enough and value <= high:
        return
    if high == math.inf:
        bounds = f"above {low}" if above else f"at least {low}"
    else:
        bounds = f"above {low:,} and at most {high:,}" if above else f"from {low:,} to {high:,}"
    raise InputError(f"{flag_name(name)} must be {bounds}, not {value}.")


def check_ranges(settings: Any, names: list[str], low: float, high: float = math.inf, *, above: bool = False) -> None:
    """Apply `check_range` to each of the attributes `names` of `settings`."""
    for name in names:
        check_range(name, getattr(settings, name), low, high, above=above)


def read_number(text: str) -> float | None:
    """Return the int or float that `text` spells, or None if it is not a number."""
    for number_type in (int, float):
        with contextlib.suppress(ValueError):
            return number_type(text)
    return None


def is_none_word(value: Any) -> bool:
    """Return whether `value` is the text "none", which stands for None in flags and in TOML."""
    return isinstance(value, str) and value.lower() == "none"


def setting_types(kind: type[Any]) -> dict[str, Any]:
    """Return the type of each field of the dataclass `kind`, and refuse a type that a run could not store."""
    try:
        annotations = typing.get_type_hints(kind)
    except NameError as error:
        raise InputError(
            f"An annotation of the settings {kind.__name__} cannot be read: {error}. Settings are converted by their "
            "types, so import that name outside `if TYPE_CHECKING`."
        ) from None
    types = {field.name: annotations[field.name] for field in dataclasses.fields(kind)}
    for name, annotation in types.items():
        if not is_setting_type(annotation):
            raise InputError(
                f"The setting {kind.__name__}.{name} is annotated {annotation}, which a run cannot store. "
                "Use bool, int, float, str, Path, Literal[...], tuple[ITEM, ...], dict[str, float], "
                "or one of them or None."
            )
    return types


def is_setting_type(annotation: Any) -> bool:
    """Return whether `convert_value` can produce this type, and JSON can store it."""
    origin = typing.get_origin(annotation)
    arguments = typing.get_args(annotation)
    if origin in (typing.Union, UnionType):
        return all(is_setting_type(member) for member in arguments)
    if origin is tuple:
        return arguments[1:] == (...,) and arguments[0] is not Path and is_setting_type(arguments[0])
    if origin is Sequence:
        return arguments == (str,)
    if origin in (dict, Mapping):
        return arguments == (str, float)
    return origin is Literal or annotation in _SCALAR_DESCRIPTIONS


def union_members(annotation: Any) -> tuple[Any, ...]:
    """Return the members of a union, or the type alone if it is not a union."""
    if typing.get_origin(annotation) in (typing.Union, UnionType):
        return typing.get_args(annotation)
    return (annotation,)


def takes_list(annotation: Any) -> bool:
    """Return whether a setting of this type takes several values after its flag."""
    return any(typing.get_origin(member) in (tuple, Sequence, dict, Mapping) for member in union_members(annotation))


def default_of(field: "dataclasses.Field[Any]") -> Any:
    """Return a field's default, or `dataclasses.MISSING` if it has none."""
    if field.default_factory is not dataclasses.MISSING:
        return field.default_factory()
    return field.default


def setting_docs(kind: type[Any]) -> dict[str, str]:
    """Return the docstring under each field of the dataclass `kind`, for the fields that have one."""
    docs: dict[str, str] = {}
    for base in reversed(kind.__mro__):
        if dataclasses.is_dataclass(base):
            docs |= _attribute_docstrings(inspect.getmodule(base)).get(base.__name__, {})
    return docs


@functools.cache
def _attribute_docstrings(module: ModuleType | None) -> dict[str, dict[str, str]]:
    """Return the docstrings of attributes by class and attribute. Python discards them, so this reads the source."""
    try:
        tree = ast.parse(inspect.getsource(module))  # type: ignore[arg-type]
    except (OSError, TypeError):  # the source is not available, as at a prompt
        return {}
    docs: dict[str, dict[str, str]] = {}
    for definition in tree.body:
        if isinstance(definition, ast.ClassDef):
            docs[definition.name] = {}
            for statements in itertools.pairwise(definition.body):
                match statements:
                    case ast.AnnAssign(target=ast.Name(name)), ast.Expr(ast.Constant(str(text))):
                        docs[definition.name][name] = " ".join(text.split())
    return docs


def file_settings(kind: type[Any]) -> list[str]:
    """Return the names of the settings that are annotated `FileName` or `Path`."""
    annotations = typing.get_type_hints(kind, include_extras=True)
    return [name for name, annotation in annotations.items() if {FileName, Path} & {*union_members(annotation)}]


def named_files(settings: Any) -> dict[str, Path]:
    """Return the existing files and folders that the settings name, by setting."""
    files = {}
    for name in file_settings(type(settings)):
        value = getattr(settings, name)
        if not value:
            continue
        path = Path(value).expanduser()
        if os.path.isfile(path) or os.path.isdir(path):
            files[name] = path
    return files


def _describe_type(annotation: Any) -> str:
    """Return what a value of this type must be, in words that complete "NAME must be ..."."""
    origin = typing.get_origin(annotation)
    arguments = typing.get_args(annotation)
    if origin in (typing.Union, UnionType):
        return " or ".join(_describe_type(member) for member in arguments)
    if origin is Literal:
        return f"one of {', '.join(map(str, arguments))}"
    if origin in (tuple, Sequence):
        return f"a list, each item {_describe_type(arguments[0])}"
    if origin in (dict, Mapping):
        return "names with numbers, each name once, as in NAME=0.5 OTHER=2"
    return _SCALAR_DESCRIPTIONS[annotation]


def _convert(value: Any, annotation: Any) -> Any:
    """Return `value` as the type `annotation`, or raise `TypeError`."""
    origin = typing.get_origin(annotation)
    arguments = typing.get_args(annotation)
    if origin in (typing.Union, UnionType):
        return _convert_union(value, arguments)
    if origin is Literal:
        return _convert_choice(value, arguments)
    if origin is Sequence:
        return _convert([value] if isinstance(value, str) else list(value), tuple[str, ...])
    if origin is tuple and isinstance(value, list | tuple):
        return tuple(_convert(item, arguments[0]) for item in value)
    if origin in (dict, Mapping):
        return _convert_named_numbers(value)
    if annotation is bool:
        return _convert_boolean(value)
    if annotation in (int, float):
        return _convert_number(value, annotation)
    if annotation in (str, Path) and isinstance(value, str | os.PathLike):
        return annotation(os.fspath(value))
    if annotation is NoneType and value is None:
        return None
    raise TypeError


def _convert_union(value: Any, members: tuple[Any, ...]) -> Any:
    if NoneType in members and is_none_word(value):
        return None
    for member in members:
        with contextlib.suppress(TypeError):
            return _convert(value, member)
    raise TypeError


def _convert_choice(value: Any, choices: tuple[Any, ...]) -> Any:
    for choice in choices:
        if str(value).strip().casefold() == str(choice).casefold():
            return choice
    raise TypeError


def _convert_boolean(value: Any) -> bool:
    if isinstance(value, str):
        value = _BOOLEAN_WORDS.get(value.lower())
    if isinstance(value, Hashable) and value in (True, False):  # 0, 1 and NumPy's booleans equal these too
        return bool(value)
    raise TypeError


def _convert_number(value: Any, number_type: type[Any]) -> Any:
    if isinstance(value, str):
        value = read_number(value)
    if isinstance(value, bool) or not isinstance(value, numbers.Real) or not math.isfinite(value):
        raise TypeError
    if number_type is int and value % 1 != 0:
        raise TypeError
    return number_type(value)


def _convert_named_numbers(value: Any) -> dict[str, float]:
    """Convert a mapping, or text such as "time=0 catch = 2", to a dict of numbers."""
    if isinstance(value, Mapping):
        pairs = list(value.items())
    else:
        text = " ".join(_convert(value, Sequence[str]))
        words = re.sub(r"\s*=\s*", "=", text).split()
        pairs = [word.partition("=")[::2] for word in words]
    named = {str(name): _convert_number(number, float) for name, number in pairs}
    if len(named) < len(pairs):  # a name was given twice
        raise TypeError
    return named
