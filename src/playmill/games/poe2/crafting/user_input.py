"""Tolerant matching of the names and numbers that a user types."""

import re
import unicodedata
from collections.abc import Mapping
from typing import Any, TypeVar

from playmill import InputError
from playmill.kit.text import quote, suggest

T = TypeVar("T")


def name_key(name: str) -> str:
    """Return the name without case, spacing or punctuation, so that different spellings of it are equal."""
    return re.sub(r"[\W_]+", "", unicodedata.normalize("NFKC", name)).casefold()


def look_up(name: str, known: Mapping[str, T], what: str) -> T:
    """Return the value that `known` has under any spelling of `name`. `what` is the noun for the error message."""
    key = name_key(name)
    for known_name, value in known.items():
        if name_key(known_name) == key:
            return value
    raise InputError(f"There is no {what} {quote(name)}. {suggest(name, known)}")


def parse_whole_number(value: Any, what: str) -> int:
    """Return a JSON value as a non-negative integer. Tools also write 3 as 3.0 or "3"."""
    text = str(value).strip()
    if not re.fullmatch(r"\d{1,9}(\.0+)?", text):
        raise InputError(f"{what} must be a whole number, not {quote(value)}.")
    return int(float(text))
