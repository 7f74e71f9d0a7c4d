"""Reading files of JSON objects, and checking the values in them."""

import contextlib
import json
import re
from collections.abc import Collection, Iterator
from typing import Any

from playmill import InputError
from playmill.kit.files import read_standard_input, read_text
from playmill.kit.text import quote, suggest

MAX_MEGABYTES = 256
_VALUE_START = re.compile(r"[^\s,]")


def read_objects(file: str, what: str) -> list[tuple[str, Any]]:
    """Return the values in a file, each with its location for error messages. The file `-` is standard input.

    The values may be on a line each, indented, or in a list. `what` names the kind of file in messages.
    """
    text = read_standard_input(what, MAX_MEGABYTES) if file == "-" else read_text(file, what, MAX_MEGABYTES)
    decoder = json.JSONDecoder(object_pairs_hook=_without_repeats)
    found = []
    line = 1
    start = end = 0  # of the last value
    while match := _VALUE_START.search(text, end):
        line += text.count("\n", start, match.start())
        start = match.start()
        try:
            value, end = decoder.raw_decode(text, start)
        except InputError as error:
            raise InputError(f"{file}, line {line}: {error}") from None
        except json.JSONDecodeError as error:
            raise InputError(
                f"{file} is not valid JSON: {error.msg} at line {error.lineno}, column {error.colno}."
            ) from None
        except (RecursionError, ValueError):
            raise InputError(f"{file}, line {line} is nested too deeply or holds an absurdly long number.") from None
        if isinstance(value, list):
            found += [(f"{file}, item {number}", each) for number, each in enumerate(value, start=1)]
        else:
            found.append((f"{file}, line {line}", value))
    if not found:
        raise InputError(f"The {what} {file} is empty.")
    return found


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """Return an object's fields, refusing a repeated one, of which `json` would silently keep the last."""
    fields = {}
    for name, value in pairs:
        if name in fields:
            raise InputError(f"The field {quote(name)} is given twice. Keep one.")
        fields[name] = value
    return fields


@contextlib.contextmanager
def errors_at(location: str) -> Iterator[None]:
    """Prefix the message of any `InputError` in the block with a location."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{location}: {error}") from None


def read_int(given: Any, what: str, low: int, high: int) -> int:
    """Return an integer from `low` to `high`, which may be given as text. `what` names it in the error."""
    if isinstance(given, str) and re.fullmatch(r"\s*[-+]?[0-9]{1,15}\s*", given):
        given = int(given)
    if isinstance(given, bool) or not isinstance(given, int | float) or not low <= given <= high or given % 1:
        raise InputError(f"{what} must be a whole number from {low:,} to {high:,}, not {quote(given)}.")
    return int(given)


def read_list(given: Any, what: str, max_length: int) -> list[Any]:
    """Return a JSON list of at most `max_length` values."""
    if not isinstance(given, list) or len(given) > max_length:
        raise InputError(f"{what} must be a list of at most {max_length:,}, not {quote(given)}.")
    return given


def read_fields(given: Any, what: str, known: Collection[str]) -> dict[str, Any]:
    """Return a JSON object without its nulls, refusing any field that is not `known`."""
    if not isinstance(given, dict):
        raise InputError(f"{what} must be a JSON object, not {quote(given)}.")
    for name in given:
        if name not in known:
            raise InputError(f"{what} has no field {quote(name)}. {suggest(name, known)}")
    return {name: value for name, value in given.items() if value is not None}
