"""Describes a failure that an experiment survives, such as a crashed trial or a missing part of a report."""

from playmill.errors import PlaymillError


def summarize_error(error: Exception) -> str:
    """Return an exception on one line, made of its message's first line and its last, which often has the cause."""
    message = str(error) if isinstance(error, PlaymillError) else f"{type(error).__name__}: {error}"
    lines = message.strip().splitlines()
    return f"{lines[0]} {lines[-1]}" if len(lines) > 1 else message.strip()
