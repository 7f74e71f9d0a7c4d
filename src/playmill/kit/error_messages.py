"""Turns a rule's failure, to compile or to run, into a short message: the user's file and line, the reason, and a hint.

Numba's own reports run to hundreds of lines, so they are searched for known patterns.
"""

import contextlib
import dataclasses
import dis
import linecache
import re
import traceback
from collections.abc import Iterator
from pathlib import Path
from types import FunctionType
from typing import Any, NamedTuple

import numba
from numba import types

from playmill.errors import InputError, suggest
from playmill.jit.exceptions import exception_at
from playmill.jit.fingerprint import reachable_functions
from playmill.jit.unsafe_rules import SourceLine, UnsafeRuleError
from playmill.kit.game import RULES_FOR_A_SEAT, Game
from playmill.utils.signatures import signature_of

_LIBRARY_FOLDERS = (Path(__file__).parent, Path(__file__).parents[1] / "jit", Path(numba.__file__).parent)
_MAX_REASON_LENGTH = 200  # characters

_ARGUMENTS_AFTER_TABLES = {
    "step": ("action", "reward"),
    "observe": ("out",),
    "legal": ("action", "slot", "mask"),
    "measure": ("out",),
    "scripted": ("action",),
}

_CONTAINER_HINT = "Use a tuple, or a NumPy array in the tables."
_GENERAL_HINT = "Keep to numbers, tuples, fields, loops and other rules. --debug runs the game as plain Python."
# A pattern in Numba's report, and the reason and hint to give for it. The first that matches is used.
_KNOWN_ERRORS = [
    (r"Untyped global name '\w+_rule'", "It is not marked as a rule.", "Put @kit.rule above it."),
    (r"Untyped global name '(\w+)'.*'function'", "`{0}` is not marked as a rule.", "Put @kit.rule above its `def`."),
    (
        r"Untyped global name '(\w+)'.*'type'",
        "A rule cannot make a `{0}`.",
        "Keep records in the state, and fill them.",
    ),
    (r"Untyped global name '(\w+)'.*class '([\w.]+)'", "`{0}` is a {1}, which a rule cannot use.", _CONTAINER_HINT),
    (r"reflected (\w+).*assigned to variable '(\w+)'", "`{1}` is a {0}, which a rule cannot use.", _CONTAINER_HINT),
    (
        r"yield in a closure",
        "Numba cannot compile `for` inside a call, as in any(x > 0 for x in items).",
        "Write a loop. any, all, sum, max and min take a whole array or a tuple.",
    ),
    (r"re-entrant to the same function", "This rule calls itself.", "Write it as a loop."),
    (
        r"NRT required|Only accept returning of array|'_allocate'",
        "This makes a new array, list or text, and a rule allocates nothing.",
        "Use numbers, tuples and loops. Keep arrays, scratch space too, in the state or in the tables.",
    ),
    (
        r">>> i?(?:add|sub)\(Record\(",
        "This does arithmetic on a whole record.",
        "Name one of its fields, as in `reward.score += 1`.",
    ),
    (r"Cannot modify readonly array", "The tables are read-only.", "Keep what changes in the state."),
    (r"Unsupported array index type float", "An index is not a whole number.", "Use // in place of /, or int(...)."),
    (r"lowering Row_\w+\.(\w+) =", "`{0}` is an array, and cannot be replaced.", "Fill it, as in out.{0}[0] = ..."),
    (r"lowering \w+\.(\w+) =", "The tables are read-only.", "Keep `{0}` in the state."),
    (r"Cannot unify .* for '(\w+)", "`{0}` holds values of different types.", "Use a variable for each type."),
    (r"variable '\$\w+\.?\d*' cannot be determined", "Numba cannot compile `:=`.", "Assign on a line of its own."),
    (r"Can't unify return type", "It returns values of different types.", "Return the same type on every path."),
    (r"large global array", "It reads a large global array.", "Pass the array in the tables."),
    (
        r"Unknown attribute '(\w+)' of type Module\(<module '([\w.]+)'",
        "A rule cannot use `{1}.{0}`.",
        "Use `math` and the functions of `kit`. Do other work beforehand, and pass the result in the tables.",
    ),
    (
        r"construct is not supported|unsupported opcode",
        "Numba cannot compile this kind of statement.",
        "Keep to assignments, if, for, while and return, and import at the top of the file.",
    ),
]

_TERMINAL_COLOR = re.compile(r"\x1b\[[0-9;]*m")
_UNDEFINED_NAME = re.compile(r"name '(\w+)' is not defined")
_UNKNOWN_ATTRIBUTE = re.compile(
    r"(?:Unknown attribute '|Cannot resolve setattr: \(.*\)\.)(?P<name>\w+)(?:' of type)? ?(?P<owner>\S*)"
)
_NUMBA_REASON = re.compile(r"^\s*((?:Cannot|Invalid|Unsupported|Unknown|No conversion|Argument) .*)", re.MULTILINE)
_RECORD_TYPE = re.compile(r"Record\(.*;(?:True|False)\)")
# Numba gives a location either as a traceback does, or as "at FILE (LINE)".
_LOCATION = re.compile(r'File "(.+?)", line (\d+)|(?: at|Raised from) ((?:(?! at ).)+?) \((\d+)\)$', re.MULTILINE)


class _Explanation(NamedTuple):
    reason: str
    hint: str
    name: str = ""  # the identifier at fault, by which the line is found if Numba gives none


@contextlib.contextmanager
def explain_compile_errors(game: Game, rule_name: str) -> Iterator[None]:
    """Turn any error in this block, which compiles one of a game's rules, into an `InputError` with it as the cause."""
    rule = getattr(game, rule_name)
    seat = ["seat"] if game.players > 1 and rule_name in RULES_FOR_A_SEAT else []
    arguments = ("state", "tables", *seat, *_ARGUMENTS_AFTER_TABLES.get(rule_name, ()))
    try:
        signature_of(rule).bind(*arguments)
    except TypeError:
        hint = f"It is called as {rule_name}({', '.join(arguments)})."
        raise _compile_error(rule_name, _def_line(rule), _Explanation("It takes the wrong arguments.", hint)) from None
    try:
        yield
    except UnsafeRuleError as error:
        line = error.line if _is_user_file(error.line.file) else _def_line(rule)
        raise _compile_error(rule_name, line, _Explanation(error.reason, error.hint)) from error
    except Exception as error:  # Numba raises KeyError and others besides its own errors
        report = _TERMINAL_COLOR.sub("", str(error))
        explanation = _explain_typo(game, rule, error, report) or _explain_report(report)
        line = (
            _line_in_report(report)
            or _line_in_frames(error)
            or _line_that_uses(explanation.name, rule)
            or _def_line(rule)
        )
        if game.simultaneous and rule_name == "step" and _takes_actions_for_one(rule, line):
            explanation = _Explanation("The actions are an array by seat.", "Index it, as in `actions[seat].move`.")
        raise _compile_error(rule_name, line, explanation) from error


def explain_exception(game: Game, rule_name: str, address: int) -> str:
    """Describe the exception that a compiled rule has returned the address of.

    The text starts in lower case, to finish a sentence. The file and line follow if they are known.
    """
    error, site = exception_at(address)
    summary = traceback.format_exception_only(error)[-1].strip().rstrip(".")
    message = f"the `{rule_name}` rule raised {summary}."
    location = site.locate(reachable_functions(getattr(game, rule_name))) if site else None
    if location is None:
        return message
    function, number = location
    heading, source = _traceback_lines(SourceLine(function.__code__.co_filename, number))
    return f"{message}\n{heading}, in {function.__name__}\n{source}"


def _compile_error(rule_name: str, line: SourceLine | None, explanation: _Explanation) -> InputError:
    lines = [f"The game's `{rule_name}` rule cannot be compiled."]
    if line is not None:
        lines += _traceback_lines(line)
    lines += [explanation.reason, f"Hint: {explanation.hint}"]
    return InputError("\n".join(lines))


def _traceback_lines(line: SourceLine) -> tuple[str, str]:
    """Return a line's location and its source, as a traceback shows them."""
    linecache.checkcache(line.file)
    source = linecache.getline(line.file, line.number).strip()
    return f'  File "{line.file}", line {line.number}', f"    {source}"


def _takes_actions_for_one(step: Any, line: SourceLine | None) -> bool:
    """Return whether a line of a simultaneous game's `step` asks the array of actions for a part of one action."""
    name = list(signature_of(step).parameters)[2]
    return line is not None and re.search(rf"\b{name}\.", linecache.getline(line.file, line.number)) is not None


def _explain_typo(game: Game, rule: Any, error: Exception, report: str) -> _Explanation | None:
    """Explain an error that comes from an unknown variable or field, and suggest the nearest known one."""
    undefined = _UNDEFINED_NAME.search(report)
    if undefined:
        name = undefined[1]
        known: list[str] = []
        for function in _user_functions(rule):
            known += [*function.__globals__, *function.__code__.co_varnames]
        return _Explanation(f"`{name}` is not defined.", suggest(name, known), name)

    attribute = _UNKNOWN_ATTRIBUTE.search(report)
    if isinstance(error, KeyError):  # that is how Numba fails on an unknown field of a record
        name = str(error.args[0])
        records = [value for value in _frame_locals(error) if isinstance(value, types.Record)]
        known = list(records[0].fields) if records else []
    elif attribute and not attribute["owner"].startswith("Module"):
        name = attribute["name"]
        known = _bundle_field_names(game, attribute["owner"])
    else:
        return None
    return _Explanation(f"There is no field `{name}`.", suggest(name, known) if known else _GENERAL_HINT, name)


def _bundle_field_names(game: Game, type_name: str) -> list[str]:
    """Return the fields of the game's tables or observation, if `type_name` is Numba's name for one of them."""
    if type_name.startswith(type(game.tables).__name__):
        return [field.name for field in dataclasses.fields(game.tables)]
    if "Observation" in type_name:
        return [block.name for block in game.observation_layout.blocks]
    return []


def _explain_report(report: str) -> _Explanation:
    """Explain Numba's report by the first known pattern in it, or else quote its reason."""
    for pattern, reason, hint in _KNOWN_ERRORS:
        match = re.search(pattern, report)
        if match:
            groups = match.groups()
            return _Explanation(reason.format(*groups), hint.format(*groups), groups[0] if groups else "")
    return _Explanation(f"Numba says: {_innermost_reason(report)[:_MAX_REASON_LENGTH]}", _GENERAL_HINT)


def _innermost_reason(report: str) -> str:
    """Return the original reason in a report. Numba wraps it in one "No implementation" for each caller."""
    reason = _NUMBA_REASON.search(report)
    if reason:
        return reason[1]
    failed_calls = re.findall(r">>> (.*)", _RECORD_TYPE.sub("record", report))
    if failed_calls:
        return f"there is no {failed_calls[-1]}"
    return report.strip().partition("\n")[0]


def _is_user_file(file: str) -> bool:
    return not any(Path(file).resolve().is_relative_to(folder.resolve()) for folder in _LIBRARY_FOLDERS)


def _frame_locals(error: BaseException) -> Iterator[Any]:
    """Yield the values of the local variables in an error's traceback, from the innermost frame outward."""
    for frame, _ in reversed(list(traceback.walk_tb(error.__traceback__))):
        yield from frame.f_locals.values()


def _line_in_report(report: str) -> SourceLine | None:
    """Return the first of the user's lines that Numba's report names, which is the innermost."""
    for match in _LOCATION.finditer(report):
        file = match[1] or match[3]
        number = int(match[2] or match[4])
        if number and _is_user_file(file):
            return SourceLine(str(Path(file).resolve()), number)
    return None


def _line_in_frames(error: BaseException) -> SourceLine | None:
    """Return the user's line that Numba was working on, for an error whose report names none."""
    for value in _frame_locals(error):
        if not type(value).__module__.startswith("numba.core"):
            continue
        location: Any = getattr(value, "__dict__", {}).get("loc")
        if getattr(location, "line", None) and Path(location.filename).is_file() and _is_user_file(location.filename):
            return SourceLine(location.filename, location.line)
    return None


def _line_that_uses(name: str, rule: Any) -> SourceLine | None:
    """Return the first line that uses `name`, in the rule or in its callees."""
    if not name:
        return None
    for function in _user_functions(rule):
        for instruction in dis.get_instructions(function):
            if instruction.argval == name and instruction.positions and instruction.positions.lineno:
                return SourceLine(function.__code__.co_filename, instruction.positions.lineno)
    return None


def _def_line(rule: Any) -> SourceLine | None:
    if not isinstance(rule, FunctionType):
        return None
    file = rule.__code__.co_filename
    number = rule.__code__.co_firstlineno
    if linecache.getline(file, number).lstrip().startswith("@"):
        number += 1
    return SourceLine(file, number)


def _user_functions(rule: Any) -> list[FunctionType]:
    """Return the rule, and then the user's functions that it may call."""
    return [function for function in reachable_functions(rule) if _is_user_file(function.__code__.co_filename)]
