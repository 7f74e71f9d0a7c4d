"""The errors that playmill raises on purpose. Each message names the cause and, if there is one, the remedy."""

import difflib
from collections.abc import Iterable

_MAX_LISTED_NAMES = 12
_MAX_COMPARED_LENGTH = 100  # characters; difflib is slow on long text
_MAX_QUOTED_LENGTH = 80


class PlaymillError(Exception):
    """The base class of playmill's errors, and a failure during the work, such as a full disk. The exit status is 1."""


class InputError(PlaymillError, ValueError):
    """Bad input, such as a wrong setting or an unreadable file, found before any work starts. The exit status is 2."""


class GameError(PlaymillError):
    """A game broke its contract while it was played, such as by a NaN, an empty mask or a rule that raised."""


def suggest(name: str, known: Iterable[str]) -> str:
    """Return a sentence for an error message that offers the nearest known name, or else lists the known names.

    Example:
        ```python
        raise InputError(f"There is no deck {quote(name)}. {suggest(name, DECKS)}")
        ```
    """
    options = {option.casefold(): option for option in known}
    if not options:
        return "There are none."
    typed = name.casefold()[:_MAX_COMPARED_LENGTH]
    similar = difflib.get_close_matches(typed, options, n=1)
    containing = sorted((option for option in options if typed and typed in option), key=len)
    if similar or containing:
        return f"Did you mean '{options[(similar or containing)[0]]}'?"
    listed = ", ".join(list(options.values())[:_MAX_LISTED_NAMES])
    return f"Choose from {listed}, ..." if len(options) > _MAX_LISTED_NAMES else f"Choose from {listed}."


def quote(value: object) -> str:
    """Return the `repr` of a user's value for an error message, cut short if it is long."""
    text = repr(value)
    return text if len(text) <= _MAX_QUOTED_LENGTH else f"{text[: _MAX_QUOTED_LENGTH - 3]}..."
