"""Parsing the text of a save, which is one Lua table of strings, numbers and booleans. Nothing in it is run."""

import re
from collections.abc import Iterator
from typing import Any

from playmill import InputError

MAX_DEPTH = 100  # the game's own saves go about 8 deep

_STRING = r'"[^"\\]*(?:\\.[^"\\]*)*"'
_NUMBER = r"-?(?:[0-9]{1,400}(?:\.[0-9]{0,400})?(?:[eE][-+]?[0-9]{1,4})?|inf|nan)"
# An entry or the end of a table, with the comma that may come before it.
_ENTRY = re.compile(
    rf"\s*(?:,\s*)?(?:\}}|\[(?P<key>{_STRING}|{_NUMBER})\]\s*=\s*(?P<value>\{{|{_STRING}|{_NUMBER}|true|false))", re.S
)
_START = re.compile(r"\s*return\s*\{")
_ESCAPE = re.compile(r"\\([0-9]{1,3}|.)", re.S)
_ESCAPED_LETTERS = {"n": "\n", "r": "\r"}
_BOOLEANS = {"true": True, "false": False}


def _unescaped(escape: re.Match[str]) -> str:
    code = escape[1]
    return chr(int(code)) if code.isascii() and code.isdigit() else _ESCAPED_LETTERS.get(code, code)


def _scalar(token: str) -> str | bool | int | float:
    """Return the value of a string, a boolean or a number. Whole numbers are integers, so that they work as keys."""
    if token[0] == '"':
        return _ESCAPE.sub(_unescaped, token[1:-1])
    if token in _BOOLEANS:
        return _BOOLEANS[token]
    number = float(token)
    return int(number) if number.is_integer() and abs(number) < 2**53 else number


def _entries(text: str, position: int) -> Iterator[re.Match[str]]:
    """Yield the entries and ends of tables from a position on, until the text stops being one."""
    while match := _ENTRY.match(text, position):
        yield match
        position = match.end()
    if not text[position:].strip(", \t\r\n") or "}" not in text[position:]:
        raise InputError("It stops before its end, so it may be only half written.")
    raise InputError(f"Its text is not a plain table from character {position:,} on, so it is damaged or from a mod.")


def parse_table(text: str) -> dict[Any, Any]:
    """Return the table that the text `return {...}` describes. A list comes as a dict with the keys 1, 2 and so on."""
    start = _START.match(text)
    if not start:
        raise InputError("It does not begin as a save does, so it is damaged or only half written.")
    root: dict[Any, Any] = {}
    open_tables = [root]
    for match in _entries(text, start.end()):
        if match["key"] is None:
            open_tables.pop()
        elif match["value"] == "{":
            if len(open_tables) == MAX_DEPTH:
                raise InputError(f"Its tables are nested more than {MAX_DEPTH} deep.")
            inner: dict[Any, Any] = {}
            open_tables[-1][_scalar(match["key"])] = inner
            open_tables.append(inner)
        else:
            open_tables[-1][_scalar(match["key"])] = _scalar(match["value"])
        if not open_tables:
            if text[match.end() :].strip():
                raise InputError("More text follows its table, so it is damaged or from a mod.")
            break
    return root
