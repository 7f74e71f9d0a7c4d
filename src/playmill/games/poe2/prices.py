"""Reads a price list: a CSV file with a column of item names and one of prices in exalted orbs."""

import csv
import difflib
import io
import itertools
import os
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from playmill.basics.files import read_text
from playmill.basics.numbers import NumberError, read_numbers
from playmill.errors import InputError, quote
from playmill.games.poe2.catalog import DATA, name_key

MOST_PRICE = 1e12
ALL_FREE = "zero"

_MOST_MEGABYTES = 4
_HEADER_WITHIN = 30  # lines
_DELIMITERS = ",;\t|"
_NAME_HEADINGS = ("name", "item", "itemname")
_PRICE_HEADINGS = ("exalted", "exalts", "ex", "priceinexalted", "priceexalted", "priceex", "price", "cost")
_NO_PRICE = frozenset({"", "-", "–", "—", "n/a", "#n/a", "na", "none", "null"})
_UNIT = re.compile(r"\s*(ex|exalts?|exalted( orbs?)?)$", re.IGNORECASE)
_TYPO_LIKENESS = 0.9  # real items that rings do not use, such as other essences, stay below this


class Prices(NamedTuple):
    by_name: dict[str, float]  # an item that is not here is unavailable
    source: str


class _Row(NamedTuple):
    line: int
    name: str
    price: str
    date: str


def load_prices(path: str | None, items: Sequence[str]) -> Prices:
    """The prices of `items`, from `path` or else the built-in list. Other rows are ignored."""
    if path == ALL_FREE and not os.path.isfile(path):
        return Prices(dict.fromkeys(items, 0.0), "all prices zero")
    text = read_text(path or DATA / "prices.csv", "price list", _MOST_MEGABYTES)
    try:
        delimiter = _find_delimiter(text, items)
        rows = list(_read_rows(text, delimiter, items))
        by_name = _match(rows, items, delimiter)
    except (InputError, csv.Error) as error:
        raise InputError(f"Cannot use the price list {path}: {error}.") from None
    if path:
        known = set(map(name_key, items))
        others = [row.name for row in rows if row.name and name_key(row.name) not in known]
        ignored = f" (other rows ignored: {len(others)}, such as {quote(others[0])})" if others else ""
        return Prices(by_name, f"prices from {path}{ignored}")
    dates = sorted(row.date for row in rows if row.date)
    return Prices(by_name, f"prices of {dates[0]} to {dates[-1]}")


def _cells(text: str, delimiter: str) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
    for cells in reader:
        if any(cell.strip() for cell in cells) and not cells[0].lstrip().startswith("#"):
            yield reader.line_num, [cell.strip() for cell in cells]


def _columns(cells: list[str], items: Sequence[str]) -> tuple[int, int, bool] | None:
    """If this row starts the table: its name column, its price column, and whether it is a header."""
    keys = [name_key(cell) for cell in cells]
    name = next((keys.index(heading) for heading in _NAME_HEADINGS if heading in keys), None)
    price = next((heading for heading in _PRICE_HEADINGS if heading in keys), None)
    if name is not None and price is not None:
        if keys.count(price) > 1:
            raise InputError(f"it has two columns headed '{price}'")
        return name, keys.index(price), True
    if len(cells) == 2 and keys[0] in map(name_key, items):
        return 0, 1, False
    return None


def _find_delimiter(text: str, items: Sequence[str]) -> str:
    for has_header, delimiter in itertools.product((True, False), _DELIMITERS):
        for index, (_, cells) in enumerate(itertools.islice(_cells(text, delimiter), _HEADER_WITHIN)):
            columns = _columns(cells, items)
            # Below an unknown header, the prices may be in any currency.
            if columns and columns[2] == has_header and (has_header or index == 0):
                return delimiter
    raise InputError("it needs a header row with the columns 'name' and 'exalted', as in 'Chaos Orb,33.5'")


def _read_rows(text: str, delimiter: str, items: Sequence[str]) -> Iterator[_Row]:
    lines = _cells(text, delimiter)
    first, (name, price, has_header) = next((line, found) for line in lines if (found := _columns(line[1], items)))
    headings = [name_key(cell) for cell in first[1]]
    for line, cells in lines if has_header else itertools.chain([first], lines):
        if any(cells[len(headings) :]):
            raise InputError(
                f"line {line} has {len(cells)} cells under {len(headings)} columns. "
                "Put quotes around a number with a comma, or write it with a point"
            )
        if any("\n" in cell for cell in cells) and text.count('"') % 2:
            raise InputError(f"a quotation mark before line {line} is never closed")
        cells += [""] * len(headings)
        yield _Row(line, cells[name], cells[price], cells[headings.index("date")] if "date" in headings else "")


def _match(rows: list[_Row], items: Sequence[str], delimiter: str) -> dict[str, float]:
    known = {name_key(item): item for item in items}
    listed = {name_key(row.name): row for row in rows}
    unlisted = [key for key in known if key not in listed]
    for key in unlisted:
        strangers = [other for other in listed if other not in known and abs(len(other) - len(key)) <= 3]
        if typos := difflib.get_close_matches(key, strangers, n=1, cutoff=_TYPO_LIKENESS):
            row = listed[typos[0]]
            raise InputError(f"line {row.line} names {quote(row.name)}. Correct it to '{known[key]}' or remove it")

    priced = [row for row in rows if name_key(row.name) in known and row.price.casefold() not in _NO_PRICE]
    if not priced:
        raise InputError("it gives no price for anything that works on rings, such as 'Chaos Orb'")
    try:
        values = read_numbers([_UNIT.sub("", row.price) for row in priced], point_is_decimal=delimiter == ",")
    except NumberError as error:
        row = priced[error.index]
        raise InputError(f"on line {row.line}, the price {quote(row.price)} of {row.name} {error}") from None

    by_name: dict[str, float] = {}
    for row, value in zip(priced, values, strict=True):
        if not 0 <= value <= MOST_PRICE:
            raise InputError(f"on line {row.line}, the price of {row.name} must be from 0 to {MOST_PRICE:g}")
        if by_name.setdefault(known[name_key(row.name)], value) != value:
            raise InputError(f"line {row.line} gives {known[name_key(row.name)]} a second, different price")
    return by_name
