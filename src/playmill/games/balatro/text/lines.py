"""Files of JSON objects: one on each line, or laid out freely, or in a list."""

import contextlib
import json
import re
from collections.abc import Iterator
from typing import Any

from playmill import InputError
from playmill.kit.files import read_standard_input, read_text
from playmill.kit.text import quote

MAX_MEGABYTES = 256
_BETWEEN = re.compile(r"[\s,]*")


def read_objects(file: str, what: str) -> list[tuple[str, Any]]:
    """Each with the words for its place. `-` is standard input."""
    text = read_standard_input(what, MAX_MEGABYTES) if file == "-" else read_text(file, what, MAX_MEGABYTES)
    found, decoder, line, counted, end = [], json.JSONDecoder(object_pairs_hook=_without_repeats), 1, 0, 0
    while (start := _BETWEEN.match(text, end).end()) < len(text):  # type: ignore[union-attr]
        line, counted = line + text.count("\n", counted, start), start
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
    """The `json` module would keep only the last value of a field."""
    fields = {}
    for name, value in pairs:
        if name in fields:
            raise InputError(f"The field {quote(name)} is given twice. Keep one.")
        fields[name] = value
    return fields


@contextlib.contextmanager
def errors_at(place: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{place}: {error}") from None
