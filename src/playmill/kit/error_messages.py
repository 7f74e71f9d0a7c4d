"""Turns a rule's failure, to compile or to run, into the user's file and line, the reason, and a hint."""

import contextlib
import dataclasses
import dis
import linecache
import re
import traceback
from collections.abc import Iterator
from pathlib import Path
from types import FunctionType, ModuleType
from typing import Any, NamedTuple

import numba
from numba import types

from playmill.errors import InputError, suggest
from playmill.jit.exceptions import exception_at
from playmill.jit.fingerprint import functions_behind
from playmill.jit.unsafe_rules import UnsafeRuleError
from playmill.kit.game import Game
from playmill.utils.signatures import signature_of

_NOT_THE_USERS = (Path(__file__).parent, Path(__file__).parents[1] / "jit", Path(numba.__file__).parent)
_MAX_REASON_CHARACTERS = 200

_FURTHER_ARGUMENTS = {
    "step": ("action", "reward"),
    "observe": ("out",),
    "legal": ("action", "slot", "mask"),
    "measure": ("out",),
    "scripted": ("action",),
}
_ALLOCATES = (
    "This makes a new array, list or text, and a rule allocates nothing.",
    "Use numbers, tuples and loops. Keep arrays, scratch space too, in the state or in the tables.",
)
_NOT_DATA = "Use a tuple, or a NumPy array in the tables."
# What Numba says, and then our reason and hint. The first that matches speaks.
_KNOWN = [
    (r"Untyped global name '\w+_rule'", "It is not marked as a rule.", "Put @kit.rule above it."),
    (r"Untyped global name '(\w+)'.*'function'", "`{0}` is not marked as a rule.", "Put @kit.rule above its `def`."),
    (
        r"Untyped global name '(\w+)'.*'type'",
        "A rule cannot make a `{0}`.",
        "Keep records in the state, and fill them.",
    ),
    (r"Untyped global name '(\w+)'.*class '([\w.]+)'", "`{0}` is a {1}, which a rule cannot use.", _NOT_DATA),
    (r"reflected (\w+).*assigned to variable '(\w+)'", "`{1}` is a {0}, which a rule cannot use.", _NOT_DATA),
    (r"re-entrant to the same function", "This rule calls itself.", "Write it as a loop."),
    (r"NRT required|Only accept returning of array|'_allocate'", *_ALLOCATES),
    (r"Cannot modify readonly array", "The tables are read-only.", "Keep what changes in the state."),
    (r"Unsupported array index type float", "An index is not a whole number.", "Use // in place of /, or int(...)."),
    (r"lowering Row_\w+\.(\w+) =", "`{0}` is an array, and cannot be replaced.", "Fill it, as in out.{0}[0] = ..."),
    (r"lowering \w+\.(\w+) =", "The tables are read-only.", "Keep `{0}` in the state."),
    (r"Cannot unify .* for '(\w+)", "`{0}` holds different kinds of value.", "Give each kind a name of its own."),
    (r"variable '\$\w+\.?\d*' cannot be determined", "Numba cannot compile `:=`.", "Assign on a line of its own."),
    (r"Can't unify return type", "It returns different kinds of value.", "Return one kind on every path."),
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
_LAST_HINT = "Keep to numbers, tuples, fields, loops and other rules. --debug runs the game as plain Python."


class _Place(NamedTuple):
    file: str
    line: int


@contextlib.contextmanager
def explained_failure(game: Game, name: str) -> Iterator[None]:
    """Around the compiling of one of a game's rules. Numba's own error stays as the cause."""
    rule = getattr(game, name)
    expected = ("state", "tables", *_FURTHER_ARGUMENTS.get(name, ()))
    try:
        signature_of(rule).bind(*expected)
    except TypeError:
        hint = f"It is called as {name}({', '.join(expected)})."
        raise InputError(_message(name, _definition(rule), "It takes the wrong arguments.", hint)) from None
    try:
        yield
    except UnsafeRuleError as error:
        place = _Place(*error.line) if _is_users(error.line.file) else _definition(rule)
        raise InputError(_message(name, place, error.reason, error.hint)) from error
    except Exception as error:  # Numba lets out KeyError and others too
        report = re.sub(r"\x1b\[[0-9;]*m", "", str(error))
        word, reason, hint = _unknown_name(game, rule, error, report) or _diagnose(report)
        place = _place_in_text(report) or _place_in_frames(error) or _place_of_word(rule, word) or _definition(rule)
        raise InputError(_message(name, place, reason, hint)) from error


def explain_exception(game: Game, name: str, address: int) -> str:
    """A clause on what one of a game's compiled rules has raised, and then its file and line if they are known."""
    error, origin = exception_at(address)
    lines = [f"the `{name}` rule raised {traceback.format_exception_only(error)[-1].strip().rstrip('.')}."]
    for function in functions_behind(getattr(game, name)):
        if origin and (function.__module__, function.__qualname__) == (origin.module, origin.function):
            where, source = _quoted(_Place(function.__code__.co_filename, origin.line))
            lines += [f"{where}, in {function.__name__}", source]
            break
    return "\n".join(lines)


def _message(name: str, place: _Place | None, reason: str, hint: str) -> str:
    quoted = _quoted(place) if place else ()
    return "\n".join([f"The game's `{name}` rule cannot be compiled.", *quoted, reason, f"Hint: {hint}"])


def _quoted(place: _Place) -> tuple[str, str]:
    """The two lines of a traceback."""
    linecache.checkcache(place.file)
    return f'  File "{place.file}", line {place.line}', f"    {linecache.getline(*place).strip()}"


def _unknown_name(game: Game, rule: Any, error: Exception, report: str) -> tuple[str, str, str] | None:
    """The name, the reason and the hint, if a name was mistyped."""
    if found := re.search(r"name '(\w+)' is not defined", report):
        known = [
            name for function in _reachable(rule) for name in (*function.__globals__, *function.__code__.co_varnames)
        ]
        return found[1], f"`{found[1]}` is not defined.", suggest(found[1], known)
    if isinstance(error, KeyError):
        records = [value for value in _locals_in(error) if isinstance(value, types.Record)]
        word, known = str(error.args[0]), list(records[0].fields) if records else []
    elif found := re.search(
        r"(?:Unknown attribute '|Cannot resolve setattr: \(.*\)\.)(\w+)(?:' of type)? ?(\S*)", report
    ):
        if found[2].startswith("Module"):
            return None
        is_table = found[2].startswith(type(game.tables).__name__)
        fields = dataclasses.fields(game.tables) if is_table else game.observation_layout.blocks
        word, known = found[1], [field.name for field in fields] if is_table or "Observation" in found[2] else []
    else:
        return None
    return word, f"There is no field `{word}`.", suggest(word, known) if known else _LAST_HINT


def _diagnose(report: str) -> tuple[str, str, str]:
    for pattern, reason, hint in _KNOWN:
        if found := re.search(pattern, report):
            return next(iter(found.groups()), ""), reason.format(*found.groups()), hint.format(*found.groups())
    return "", f"Numba says: {_innermost_reason(report)[:_MAX_REASON_CHARACTERS]}", _LAST_HINT


def _innermost_reason(report: str) -> str:
    """Numba wraps an error in one "No implementation" for each caller."""
    calls = re.findall(r">>> (.*)", re.sub(r"Record\(.*;(?:True|False)\)", "record", report))
    if found := re.search(
        r"^\s*((?:Cannot|Invalid|Unsupported|Unknown|No conversion|Argument) .*)", report, re.MULTILINE
    ):
        return found[1]
    return f"there is no {calls[-1]}" if calls else report.strip().partition("\n")[0]


def _is_users(file: str) -> bool:
    return not any(Path(file).resolve().is_relative_to(folder.resolve()) for folder in _NOT_THE_USERS)


def _locals_in(error: BaseException) -> Iterator[Any]:
    """The compiler's local variables, from the innermost frame out."""
    for frame, _ in reversed(list(traceback.walk_tb(error.__traceback__))):
        yield from frame.f_locals.values()


def _place_in_frames(error: BaseException) -> _Place | None:
    """For an error that Numba did not wrap, the statement that it was working on."""
    for value in _locals_in(error):
        is_numbas = type(value).__module__.startswith("numba.core")
        location: Any = getattr(value, "__dict__", {}).get("loc") if is_numbas else None
        if getattr(location, "line", None) and Path(location.filename).is_file() and _is_users(location.filename):
            return _Place(location.filename, location.line)
    return None


def _place_in_text(report: str) -> _Place | None:
    """The innermost place comes first."""
    for found in re.finditer(
        r'File "(.+?)", line (\d+)|(?: at|Raised from) ((?:(?! at ).)+?) \((\d+)\)$', report, re.MULTILINE
    ):
        file, line = found[1] or found[3], found[2] or found[4]
        if int(line) and _is_users(file):
            return _Place(str(Path(file).resolve()), int(line))
    return None


def _place_of_word(rule: Any, word: str) -> _Place | None:
    for function in _reachable(rule) if word else ():
        for instruction in dis.get_instructions(function):
            if instruction.argval == word and instruction.positions and instruction.positions.lineno:
                return _Place(function.__code__.co_filename, instruction.positions.lineno)
    return None


def _definition(rule: Any) -> _Place | None:
    if not isinstance(rule, FunctionType):
        return None
    file, line = rule.__code__.co_filename, rule.__code__.co_firstlineno
    return _Place(file, line + linecache.getline(file, line).lstrip().startswith("@"))


def _reachable(rule: Any) -> list[FunctionType]:
    """The rule, and the user's functions that it may call."""
    functions = [rule] if isinstance(rule, FunctionType) else []
    for function in functions:  # it grows meanwhile
        names = function.__code__.co_names
        named = [function.__globals__.get(name) for name in names]
        named += [vars(module).get(name) for module in named if isinstance(module, ModuleType) for name in names]
        for value in named:
            if isinstance(value, FunctionType) and value not in functions and _is_users(value.__code__.co_filename):
                functions.append(value)
    return functions
