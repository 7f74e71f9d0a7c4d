"""Reads a column of numbers as spreadsheets and people write them, with a decimal point or a decimal comma."""

import re
import unicodedata
from collections.abc import Sequence

_GROUPING_ONLY = re.compile(r"(?<=\d)[\s'’](?=\d{3}(?!\d))")  # noqa: RUF001


def _pattern(decimal: str, grouping: str) -> re.Pattern[str]:
    whole = rf"(\d+|[1-9]\d{{0,2}}([{grouping}]\d{{3}})+)"
    return re.compile(rf"[+-]?({whole}([{decimal}]\d*)?|[{decimal}]\d+)([eE][+-]?\d+)?")


_STYLES = {".": _pattern(".", ","), ",": _pattern(",", ".")}


class NumberError(ValueError):
    """The message completes a sentence that starts with the cell."""

    def __init__(self, index: int, message: str) -> None:
        super().__init__(message)
        self.index = index


def read_numbers(cells: Sequence[str], point_is_decimal: bool) -> list[float]:
    """The column's clear cells settle what "1,234" or "1.234" means; if they cannot, that is an error.

    `point_is_decimal` settles "1.234" where nothing else does, as it should in a comma-separated file.
    """
    readings = [_readings(cell) for cell in cells]
    evidence = {mark for reading in readings if len(reading) == 1 for mark in reading}
    numbers = []
    for index, (cell, reading) in enumerate(zip(cells, readings, strict=True)):
        values = set(reading.values())
        if not values:
            raise NumberError(index, "is not a number")
        if len(values) == 1:
            numbers.append(values.pop())
        elif len(evidence) == 1:
            numbers.append(reading[next(iter(evidence))])
        elif point_is_decimal and not evidence and "." in cell:
            numbers.append(reading["."])
        else:
            small, large = sorted(values, key=abs)
            raise NumberError(index, f"could mean {small:g} or {large:g}. Write {small:.4f} or {large:.0f}")
    return numbers


def _readings(cell: str) -> dict[str, float]:
    """The cell's value under each decimal mark that it can be read with."""
    text = _GROUPING_ONLY.sub("", unicodedata.normalize("NFKC", cell).strip().replace("−", "-"))
    return {
        mark: float(text.replace("," if mark == "." else ".", "").replace(",", "."))
        for mark, pattern in _STYLES.items()
        if len(text) <= 50 and pattern.fullmatch(text)
    }
