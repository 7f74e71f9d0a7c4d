"""The errors that playmill raises on purpose. Each message names the cause and, if there is one, the remedy."""

import difflib
from collections.abc import Iterable

_MAX_LISTED = 12


class PlaymillError(Exception):
    """A fault during the work, such as a full disk. The command line exits with status 1."""


class InputError(PlaymillError, ValueError):
    """Bad input, found before any work starts. The command line exits with status 2."""


class GameError(PlaymillError):
    """A game broke its contract while it was played: a NaN, an empty mask or a rule that raised."""


def suggest(name: str, known: Iterable[str]) -> str:
    """A sentence that offers the known name nearest to `name`, or else lists them."""
    by_spelling = {option.casefold(): option for option in known}
    typed = name.casefold()[:100]
    nearest = difflib.get_close_matches(typed, by_spelling, n=1, cutoff=0.6)
    nearest += sorted((option for option in by_spelling if typed and typed in option), key=len)
    if nearest:
        return f"Did you mean '{by_spelling[nearest[0]]}'?"
    options = list(by_spelling.values())
    if not options:
        return "There are none."
    more = ", ..." if len(options) > _MAX_LISTED else "."
    return f"Choose from {', '.join(options[:_MAX_LISTED])}{more}"


def quote(value: object) -> str:
    """A user's value as it goes into a message: on one line, and cut if it is long."""
    text = repr(value)
    return text if len(text) <= 80 else f"{text[:77]}..."
