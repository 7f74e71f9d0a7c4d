"""Parses the numbers of a price list, which may be written with a decimal point or a decimal comma.

The rule is that a list has one decimal mark: the one with which all of its prices are numbers. A price such as 1,672
that is a number with either mark is refused unless that rule decides. In a comma-separated file, 1.672 is a decimal.
"""

import re
from collections.abc import Sequence

_MAX_LENGTH = 50  # characters
_THOUSANDS_MARKS = {".": ",", ",": "."}  # by the decimal mark
_THOUSANDS_SPACE = re.compile(r"(?<=\d)[\s'\N{RIGHT SINGLE QUOTATION MARK}](?=\d{3}(?!\d))")


class PriceSyntaxError(ValueError):
    """The price at `index` cannot be read. The message finishes a sentence that starts with that price."""

    def __init__(self, index: int, message: str) -> None:
        super().__init__(message)
        self.index = index


def parse_prices(cells: Sequence[str], delimiter: str) -> list[float]:
    """Return the value of each cell, given all the price cells of a list and the delimiter between its columns."""
    marks = [mark for mark in ".," if all(_parse(cell, mark) is not None for cell in cells)]
    if len(marks) == 2 and delimiter == "," and not any("," in cell for cell in cells):
        marks = ["."]

    # If no mark suits the whole list, a price is still read where it has only one meaning.
    meanings = [_meanings(cell, marks or [".", ","]) for cell in cells]
    if [] in meanings:
        raise PriceSyntaxError(meanings.index([]), "is not a number")
    for index, values in enumerate(meanings):
        if len(values) == 2:
            small, large = values
            raise PriceSyntaxError(index, f"could mean {small:g} or {large:g}. Write {small:.4f} or {large:.0f}")
    return [values[0] for values in meanings]


def _meanings(cell: str, decimal_marks: list[str]) -> list[float]:
    """Return the different values that a cell has under these decimal marks, the smallest first."""
    values = (_parse(cell, mark) for mark in decimal_marks)
    return sorted({value for value in values if value is not None}, key=abs)


def _parse(cell: str, decimal_mark: str) -> float | None:
    """Return the value of a cell under one decimal mark, or None if it is not a number with that mark."""
    thousands_mark = _THOUSANDS_MARKS[decimal_mark]
    text = _THOUSANDS_SPACE.sub("", cell.strip())
    whole = rf"(\d+|[1-9]\d{{0,2}}([{thousands_mark}]\d{{3}})+)"
    number = rf"[+-]?({whole}([{decimal_mark}]\d*)?|[{decimal_mark}]\d+)([eE][+-]?\d+)?"
    if len(text) > _MAX_LENGTH or not re.fullmatch(number, text):
        return None
    return float(text.replace(thousands_mark, "").replace(decimal_mark, "."))
