"""Reading the fields of a save's tables. Each error names the field by its path, such as GAME.dollars."""

import math
from collections.abc import Mapping
from typing import Any, TypeVar

from playmill import InputError
from playmill.games.balatro.text.json_input import read_int
from playmill.kit.text import quote

_Value = TypeVar("_Value")
_MAX_COUNT = 10**9  # fits the records' int32


def unknown_content(what: str, name: Any) -> InputError:
    """Return the error for something that the game does not have without mods."""
    return InputError(f"It has the {what} {quote(name)}, which comes from a mod. Only the game's own content is known.")


class Table:
    """A table of a save, or an object of BalatroBot's JSON. A field without a `default` must be there."""

    def __init__(self, fields: Any, path: str = "") -> None:
        if isinstance(fields, list):  # JSON has lists, and BalatroBot writes an empty object as one
            fields = dict(enumerate(fields, start=1))
        if not isinstance(fields, dict):
            raise InputError(f"{path or 'It'} should be a table, but is {quote(fields)}.")
        self.fields: dict[Any, Any] = fields
        self._path = path

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Table) and self.fields == other.fields

    def __contains__(self, name: Any) -> bool:
        """Return whether a field is set. As in Lua, one that is false is not."""
        return self.fields.get(name) is not None and self.fields[name] is not False

    def __getitem__(self, name: Any) -> "Table":
        """Return an inner table."""
        return Table(self._value(name, None), self._path_of(name))

    def optional(self, name: Any) -> "Table":
        """Return an inner table, or an empty one if there is none."""
        return Table(self.fields.get(name) or {}, self._path_of(name))

    def as_list(self) -> list["Table"]:
        """Return the inner tables that have numbers as their keys, in order."""
        return [self[key] for key in sorted(key for key in self.fields if type(key) is int)]

    def flag(self, name: Any) -> bool:
        return name in self

    def text(self, name: Any, default: str | None = None) -> str:
        value = self._value(name, default)
        if not isinstance(value, str):
            raise InputError(f"{self._path_of(name)} should be text, but is {quote(value)}.")
        return value

    def integer(self, name: Any, default: int | None = None, low: int = 0, high: int = _MAX_COUNT) -> int:
        return read_int(self._value(name, default), self._path_of(name), low, high)

    def number(self, name: Any, default: float | None = None) -> float:
        """Return a number that is not negative. The game's NaN comes from an overflow, and so counts as infinite."""
        value = self._value(name, default)
        if isinstance(value, bool) or not isinstance(value, int | float) or value < 0:
            raise InputError(f"{self._path_of(name)} should be a number from 0 up, but is {quote(value)}.")
        return float(value) if value < 1e308 else math.inf

    def look_up(self, name: Any, known: Mapping[str, _Value], what: str, default: str | None = None) -> _Value:
        """Return what `known` holds for a field's text. `what` names the kind of thing if that is unknown."""
        text = self.text(name, default)
        if text not in known:
            raise unknown_content(what, text)
        return known[text]

    def _value(self, name: Any, default: Any) -> Any:
        if name in self:
            return self.fields[name]
        if default is None:
            raise InputError(f"{self._path_of(name)} is missing, so it is damaged or was edited.")
        return default

    def _path_of(self, name: Any) -> str:
        return f"{self._path}.{name}" if self._path else str(name)
