"""Formatting numbers and tables as plain text."""

import math
from collections.abc import Sequence


def format_count(value: float) -> str:
    """Format a count with three significant digits and a prefix, as in 950, 12.3k or 1.20M."""
    for size, prefix in ((1e9, "G"), (1e6, "M"), (1e3, "k")):
        if value >= 0.9995 * size:  # from here on it rounds to 1.00
            return f"{value / size:#.3g}".rstrip(".") + prefix
    return f"{value:.0f}"


def format_number(value: float) -> str:
    """Format a number with about four significant digits, as in 0.1235 or 12,346. NaN and infinity become "-"."""
    if not math.isfinite(value):
        return "-"
    return f"{value:,.0f}" if 1000 <= abs(value) < 1e12 else f"{value:.4g}"


def plural(amount: int, noun: str) -> str:
    """Return an amount with its noun, as in "1 level" or "1,200 levels"."""
    ending = "" if amount == 1 else "s"
    return f"{amount:,} {noun}{ending}"


def format_duration(seconds: float) -> str:
    """Format a time as in 4:05, or as in 1:04:05 from an hour on."""
    minutes, whole_seconds = divmod(round(seconds), 60)
    hours, minutes = divmod(minutes, 60)
    return f"{hours}:{minutes:02d}:{whole_seconds:02d}" if hours else f"{minutes}:{whole_seconds:02d}"


def format_columns(rows: Sequence[Sequence[str]]) -> list[str]:
    """Return an indented line for each row, with the cells left-aligned in columns. All rows must be equally long."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  " + "   ".join(map(str.ljust, row, widths)).rstrip() for row in rows]


def printable(text: str) -> str:
    """Escape the control characters in a user's text, so that printing it cannot steer the terminal."""
    return "".join(character if character.isprintable() else ascii(character)[1:-1] for character in text)
