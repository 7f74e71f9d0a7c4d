"""Errors for rules that Numba would compile, but into code that silently gives wrong results."""

from typing import NamedTuple


class SourceLine(NamedTuple):
    file: str
    number: int


class UnsafeRuleError(Exception):
    """A rule was refused at compile time.

    This is not a subclass of Numba's errors, so Numba lets it through unchanged from any depth of calls.
    """

    def __init__(self, line: SourceLine, reason: str, hint: str) -> None:
        super().__init__(f'{reason} {hint} (File "{line.file}", line {line.number})')
        self.line = line
        self.reason = reason
        self.hint = hint


class OverwrittenViewError(UnsafeRuleError):
    """A rule may use a record or array after overwriting the memory that it views."""

    def __init__(self, line: SourceLine, variable: str) -> None:
        is_temporary = variable.startswith("$")
        victim = "a value that is still needed" if is_temporary else f"`{variable}`, which is used later"
        super().__init__(
            line,
            f"This may overwrite {victim}. A record or array is a view of its place in the state, and not a copy.",
            "Exchange items with kit.swap(items, i, j), and rows item by item. To keep a record, read its numbers "
            "first, or kit.copy it to a spare field of the state. To see the new contents, index again.",
        )
