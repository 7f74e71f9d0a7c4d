"""Declare flags to tyro, which splits a command line among them and formats their help.

tyro returns each flag's words, and `utils.settings` converts them. So flags, TOML and Python share their spellings and
error messages. Given the real types, tyro would also import typeguard, which doubles what it adds to start-up.
"""

import contextlib
import io
import itertools
import sys
import typing
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import MISSING
from typing import Annotated, Any, Literal, NotRequired, TypedDict

import tyro

from playmill.cli.flags import Flag
from playmill.errors import InputError
from playmill.utils.settings import flag_name, format_words, read_number, takes_list, union_members

# Repeating a flag of one of these types adds to its value. For any other flag, the last value counts.
_CUMULATIVE_TYPES = (tuple[str, ...], Sequence[str], dict[str, float], Mapping[str, float])


def split_arguments(arguments: list[str], flags: list[Flag]) -> tuple[dict[Flag, list[str]], list[str]]:
    """Return the words of each flag that was given, and the arguments that no flag took.

    A switch gets the word "true" or "false".
    """
    arguments = _normalize(arguments, flags)
    counts = Counter(argument.partition("=")[0] for argument in arguments)
    # tyro takes time for each flag that is declared, so it is told only of those that occur.
    given = [flag for flag in flags if counts[flag.spelling] or (flag.is_switch and counts[flag.negated_spelling])]
    repeated = [flag for flag in given if counts[flag.spelling] > 1 and _is_cumulative(flag)]

    fields = {}
    for index, flag in enumerate(given):
        if flag in repeated:
            fields[f"flag{index}"] = Annotated[list[list[str]], tyro.conf.UseAppendAction, _tyro_options(flag)]
        else:
            fields[f"flag{index}"] = _tyro_field(flag)
    try:
        parsed, leftovers = _run_tyro(
            fields, args=arguments, return_unknown_args=True, add_help=False, console_outputs=False
        )
    except SystemExit:  # with flags declared in this way, tyro can only fail on a missing value
        raise InputError(_missing_value_message(arguments, given)) from None

    words = {}
    for index, flag in enumerate(given):
        value = parsed.get(f"flag{index}")
        if flag in repeated:
            words[flag] = list(itertools.chain(*value))
        elif value is not None:
            words[flag] = format_words(value)
    return words, leftovers


def format_help(usage: str, description: str, flags: list[Flag]) -> str:
    """Return a command's help, with its flags grouped under their headings."""
    groups: dict[str, dict[str, Any]] = {"": {}}
    for index, flag in enumerate(flags):
        groups.setdefault(flag.heading, {})[f"flag{index}"] = _tyro_field(flag)
    fields = groups.pop("")
    for index, (heading, group) in enumerate(groups.items()):
        fields[f"group{index}"] = Annotated[_typed_dict(group), tyro.conf.arg(name=heading)]
    with contextlib.redirect_stdout(io.StringIO()) as printed, contextlib.suppress(SystemExit):
        _run_tyro(fields, args=["--help"], prog=usage, description=description)
    return printed.getvalue().rstrip()


def _normalize(arguments: list[str], flags: list[Flag]) -> list[str]:
    """Spell flags with hyphens, and rewrite `--switch false` as `--no-switch`, since tyro's switches take no value."""
    opposites = {flag.spelling: flag.negated_spelling for flag in flags if flag.is_switch}
    opposites |= {negated: spelling for spelling, negated in opposites.items()}
    normalized: list[str] = []
    for argument in arguments:
        if argument.startswith("--"):
            name, equals, value = argument.partition("=")
            name = flag_name(name)
            if not (equals and name in opposites):
                normalized.append(name + equals + value)
                continue
            normalized.append(name)
            argument = value
        follows_switch = bool(normalized) and normalized[-1] in opposites
        if follows_switch and argument.lower() == "false":
            normalized[-1] = opposites[normalized[-1]]
        elif not (follows_switch and argument.lower() == "true"):
            normalized.append(argument)
    return normalized


def _is_cumulative(flag: Flag) -> bool:
    return any(member in _CUMULATIVE_TYPES for member in union_members(flag.type))


def _takes_one_word(flag: Flag) -> bool:
    return not (flag.is_switch or flag.type is Any or takes_list(flag.type))


def _missing_value_message(arguments: list[str], flags: list[Flag]) -> str:
    need_value = {flag.spelling for flag in flags if _takes_one_word(flag)}
    for argument, following in itertools.pairwise([*arguments, "--"]):
        looks_like_flag = following.startswith("-") and following != "-" and read_number(following) is None
        if argument in need_value and looks_like_flag:
            return f"{argument} takes one value. Write {argument}=VALUE if the value starts with a dash."
    return "The flags cannot be read. Add --help to see them."


def _run_tyro(fields: dict[str, Any], **options: Any) -> Any:
    # None in `sys.modules` blocks an import. tyro would take it to mean that the module is loaded, and import it.
    blocked = [name for name, module in sys.modules.copy().items() if module is None]
    for name in blocked:
        del sys.modules[name]
    try:
        return tyro.cli(_typed_dict(fields), **options)
    finally:
        sys.modules.update(dict.fromkeys(blocked))  # type: ignore[arg-type]


def _typed_dict(fields: dict[str, Any]) -> Any:
    return TypedDict("Flags", fields)  # type: ignore[operator]


def _tyro_field(flag: Flag) -> Any:
    """Return the annotation that declares an optional flag, whose value is a bool or a list of words."""
    if flag.is_switch:
        return NotRequired[Annotated[bool, _tyro_options(flag)]]
    words = tyro.constructors.PrimitiveConstructorSpec[Any](
        nargs=1 if _takes_one_word(flag) else "*",
        metavar=_metavar(flag.type),
        instance_from_str=list,
        is_instance=lambda value: True,
        str_from_instance=list,
    )
    return NotRequired[Annotated[object, words, _tyro_options(flag)]]


def _tyro_options(flag: Flag) -> object:
    return tyro.conf.arg(name=flag.name, prefix_name=False, help=flag.help, help_behavior_hint=_default_hint(flag))


def _default_hint(flag: Flag) -> str:
    if flag.default is MISSING:
        return "(required)"
    default = "" if flag.default is None else " ".join(format_words(flag.default))
    return f"(default: {default})" if default else ""


def _metavar(annotation: Any) -> str:
    """Return what stands for a value of this type in help, such as INT or {tanh,relu}."""
    annotation = union_members(annotation)[0]
    origin = typing.get_origin(annotation)
    arguments = typing.get_args(annotation)
    if origin is Literal:
        return f"{{{','.join(map(str, arguments))}}}"
    if origin in (dict, Mapping):
        return "NAME=FLOAT ..."
    if origin in (tuple, Sequence):
        return f"{_metavar(arguments[0])} ..."
    return "VALUE" if annotation is Any else annotation.__name__.upper()
