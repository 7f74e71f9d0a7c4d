"""Errors for rules that Numba would compile, but into code that gives wrong results without a word."""

from typing import NamedTuple


class Line(NamedTuple):
    file: str
    number: int


class UnsafeRuleError(Exception):
    """It is none of Numba's errors, so Numba lets it out as it is, from any depth of calls."""

    def __init__(self, line: Line, reason: str, hint: str) -> None:
        super().__init__(f'{reason} {hint} (File "{line.file}", line {line.number})')
        self.line, self.reason, self.hint = line, reason, hint


class OverwrittenViewError(UnsafeRuleError):
    def __init__(self, line: Line, variable: str) -> None:
        held = "a value that is still needed" if variable.startswith("$") else f"`{variable}`, which is used later"
        super().__init__(
            line,
            f"This may overwrite {held}. A record or array is a view of its place in the state, and not a copy.",
            "Exchange items with kit.swap(items, i, j), and rows item by item. To keep a record, read its numbers "
            "first, or kit.copy it to a spare field of the state. To see the new contents, index again.",
        )
