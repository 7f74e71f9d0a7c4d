"""Files of JSON objects: one on each line, or laid out freely, or in a list."""

import contextlib
import json
import re
import sys
from collections.abc import Iterator
from typing import Any

from playmill.basics.files import decode, read_text
from playmill.errors import InputError

MOST_MEGABYTES = 256
_BETWEEN = re.compile(r"[\s,]*")


def read_objects(file: str, what: str) -> list[tuple[str, Any]]:
    """Each with the words for its place. `-` is standard input."""
    if file != "-":
        text = read_text(file, what, MOST_MEGABYTES)
    elif len(content := sys.stdin.buffer.read(MOST_MEGABYTES * 2**20 + 1)) > MOST_MEGABYTES * 2**20:
        raise InputError(f"The {what} is larger than the limit of {MOST_MEGABYTES} MB.")
    else:
        text = decode(content, what)
    found, decoder, line, counted, end = [], json.JSONDecoder(), 1, 0, 0
    while (start := _BETWEEN.match(text, end).end()) < len(text):  # type: ignore[union-attr]
        line, counted = line + text.count("\n", counted, start), start
        try:
            value, end = decoder.raw_decode(text, start)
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


@contextlib.contextmanager
def errors_at(place: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{place}: {error}") from None
