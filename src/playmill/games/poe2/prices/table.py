"""Finds the rows of a CSV price list, and the currency that each price is given in.

A price's currency may stand in its own cell ("5 div"), in another cell of its row, in its column's heading, or in a
title above the table.
"""

import csv
import io
import itertools
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from playmill import InputError
from playmill.games.poe2.crafting.user_input import name_key
from playmill.games.poe2.prices.currencies import EXALTED, currency_named, loose_key, words_in
from playmill.kit.text import quote

_MAX_ROWS_TO_HEADER = 30
_MAX_PRICE_CELL_LENGTH = 200  # characters that are searched for a currency
_DELIMITERS = ",;\t|"

# Headings, as `name_key` spells them.
_NAME_HEADINGS = ("name", "item", "itemname")
_EXALTED_HEADINGS = ("exalted", "exalts", "ex", "priceinexalted", "priceexalted", "priceex")
_PRICE_HEADINGS = ("price", "cost")
_CURRENCY_HEADING = re.compile(r"(price|cost)?(currency|units?|denomination)(type|name)?|(priced)?in")
_PRICE_WORDS = frozenset({"price", "prices", "cost", "value", "amount", "equivalent", "each"})

_NO_PRICE = frozenset({"", "-", "–", "—", "n/a", "#n/a", "na", "none", "null", "unavailable"})
_CURRENCY_AFTER_AMOUNT = re.compile(r"(?P<amount>.*\d[.,]?)\s*(?P<currency>[^\W\d_]\D*)")
_CURRENCY_BEFORE_AMOUNT = re.compile(r"(?P<currency>[^\W\d_][^\d+-]*?)\s*(?P<amount>[+-]?[.,]?\d.*)")
_CURRENCY_IN_TITLE = re.compile(
    r"\b(?:in|currency|units?)\W+(\w{2,})|\((\w{2,})(?: orbs?)?\)|\b(\w{2,}) prices", re.IGNORECASE
)


class PriceCell(NamedTuple):
    amount: str  # as written
    currency: str | None  # None if the list does not say


class PriceRow(NamedTuple):
    line: int
    name: str
    prices: list[PriceCell]  # one for each price column that is filled, the preferred column first


class PriceTable(NamedTuple):
    rows: list[PriceRow]
    delimiter: str


class _Columns(NamedTuple):
    """What the columns of a table hold."""

    name: int  # the index of the column of names
    prices: dict[int, str | None]  # the currency in each price column's heading, by index, the preferred column first
    headings: list[str]  # as `name_key` spells them; all are empty if the table has no header


def read_table(text: str, names: Sequence[str], as_written: bool) -> PriceTable:
    """Return the rows of a price list. `names` are the items that matter, and `as_written` is as for `load_prices`."""
    delimiter, first_line, columns = _find_table(text, names, as_written)
    title_currency = None
    if not as_written and None in columns.prices.values():
        title_currency = _currency_in_title(text.split("\n")[: first_line - 1])

    first_data_line = first_line + 1 if any(columns.headings) else first_line
    has_unclosed_quote = text.count('"') % 2 == 1
    rows = []
    for line, cells in _csv_rows(text, delimiter):
        if line < first_data_line:
            continue
        cells = _fit_to_width(line, cells, len(columns.headings))
        if has_unclosed_quote and any("\n" in cell for cell in cells):
            raise InputError(f"a quotation mark before line {line} is never closed")
        rows.append(_read_row(line, cells, columns, title_currency, as_written))

    if title_currency is None and any(map(_CURRENCY_HEADING.fullmatch, columns.headings)):
        known = set(map(loose_key, names))
        _check_currency_column([row for row in rows if loose_key(row.name) in known])
    return PriceTable(rows, delimiter)


def _csv_rows(text: str, delimiter: str) -> Iterator[tuple[int, list[str]]]:
    """Yield the line number and the stripped cells of each row, leaving out empty rows and # comments."""
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
    for cells in reader:
        stripped = [cell.strip() for cell in cells]
        if any(stripped) and not stripped[0].startswith("#"):
            yield reader.line_num, stripped


def _fit_to_width(line: int, cells: list[str], width: int) -> list[str]:
    """Add or drop empty cells at the end of a row. A further cell that is filled may be the decimals of a price."""
    if any(cells[width:]):
        raise InputError(
            f"line {line} has {len(cells)} cells under {width} columns. "
            "Put quotes around a number with a comma, or write it with a point"
        )
    return (cells + [""] * width)[:width]


def _read_row(line: int, cells: list[str], columns: _Columns, title_currency: str | None, as_written: bool) -> PriceRow:
    prices = []
    for column, heading_currency in columns.prices.items():
        if cells[column].casefold() not in _NO_PRICE:
            amount, currency = _split_price(cells[column])
            if not as_written:
                currency = _currency_in_row(line, cells, columns, column, currency)
            prices.append(PriceCell(amount, currency or heading_currency or title_currency))
    return PriceRow(line, cells[columns.name], prices)


def _check_currency_column(rows: list[PriceRow]) -> None:
    """Refuse an empty cell in a column that names exalted orbs and another currency, since it may mean "as above"."""
    currencies = {row.line: row.prices[0].currency for row in rows if row.prices}
    named = set(currencies.values()) - {None}
    for line, currency in currencies.items():
        if currency is None and EXALTED in named and len(named) > 1:
            raise InputError(f"line {line} gives no currency, where other lines give several. Fill it in")


def _find_table(text: str, names: Sequence[str], as_written: bool) -> tuple[str, int, _Columns]:
    """Return the delimiter, the number of the table's first line, and its columns."""
    for delimiter in _DELIMITERS:
        for line, cells in itertools.islice(_csv_rows(text, delimiter), _MAX_ROWS_TO_HEADER):
            columns = _read_header(cells, as_written)
            if columns is not None:
                return delimiter, line, columns

    # A table without a header must start in the first row. Below a header that was not understood, the prices could be
    # in any currency.
    known = set(map(name_key, names))
    for delimiter in _DELIMITERS:
        line, cells = next(_csv_rows(text, delimiter), (0, []))
        ends_in_currency = len(cells) == 3 and currency_named(cells[2]) is not None
        if (len(cells) == 2 or ends_in_currency) and name_key(cells[0]) in known:
            return delimiter, line, _Columns(name=0, prices={1: None}, headings=[""] * len(cells))
    raise InputError(
        "it needs a header row with the columns 'name' and 'exalted' (or 'divine', or 'price' and 'currency'), "
        "above rows such as 'Chaos Orb,33.5'"
    )


def _read_header(cells: list[str], as_written: bool) -> _Columns | None:
    """Return the columns that a row declares, or None if it is not a header with a name and a price."""
    headings = [name_key(cell) for cell in cells]
    name_headings = _NAME_HEADINGS if as_written else (*_NAME_HEADINGS, "orb")
    name_columns = [headings.index(heading) for heading in name_headings if heading in headings]
    if headings[0] == "currency" and not as_written:  # further right, that heading means the price's currency
        name_columns.append(0)

    standard = [headings.index(heading) for heading in (*_EXALTED_HEADINGS, *_PRICE_HEADINGS) if heading in headings]
    price_columns: dict[int, str | None]
    price_columns = dict.fromkeys(standard[:1], EXALTED) if as_written else _find_price_columns(cells, standard)
    if not name_columns or not price_columns:
        return None
    for column in price_columns:
        if headings.count(headings[column]) > 1:
            raise InputError(f"it has two columns headed '{headings[column]}'")
    return _Columns(name_columns[0], price_columns, headings)


def _find_price_columns(header: list[str], standard: list[int]) -> dict[int, str | None]:
    """Return one price column for each currency that a heading names, and at most one whose heading names none.

    `standard` are the columns with the usual headings, which are tried first. Exalted orbs come first in the result.
    """
    by_currency: dict[str | None, int] = {}
    for column in [*standard, *range(len(header))]:
        words = words_in(header[column])
        other_words = [word for word in words if word not in _PRICE_WORDS]
        is_exalted = name_key(header[column]) in _EXALTED_HEADINGS
        currency = EXALTED if is_exalted else currency_named(" ".join(other_words))
        says_only_price = bool(words) and not other_words
        if currency or says_only_price or column in standard:
            by_currency.setdefault(currency, column)

    if None in by_currency:
        # Beside a column of prices, a heading such as "amount" means how many there are.
        is_quantity = by_currency[None] not in standard and len(by_currency) > 1
        if EXALTED in by_currency or is_quantity:
            del by_currency[None]
    order = sorted(by_currency, key=lambda currency: (currency != EXALTED, currency is not None))
    return {by_currency[currency]: currency for currency in order}


def _currency_in_title(lines: list[str]) -> str | None:
    """Return the currency that the lines above the table name, in words such as "Prices in divines"."""
    words = ["".join(groups) for line in lines for groups in _CURRENCY_IN_TITLE.findall(line)]
    currencies = set(map(currency_named, words)) - {None}
    if len(currencies) > 1:
        raise InputError("the lines above its table name several currencies. Head the price column with one of them")
    return currencies.pop() if currencies else None


def _split_price(cell: str) -> PriceCell:
    """Split "5 div" or "div 5". A cell whose words name no currency is left whole, to be refused as no number."""
    for pattern in (_CURRENCY_AFTER_AMOUNT, _CURRENCY_BEFORE_AMOUNT):
        match = pattern.fullmatch(cell[:_MAX_PRICE_CELL_LENGTH])
        if match and currency_named(match["currency"]):
            return PriceCell(match["amount"], currency_named(match["currency"]))
    return PriceCell(cell, None)


def _currency_in_row(
    line: int, cells: list[str], columns: _Columns, price_column: int, cell_currency: str | None
) -> str | None:
    """Return the currency that the other cells of a row give to one of its prices, or else `cell_currency`.

    `cell_currency` is the one that the price's own cell names. Text under a heading such as "currency" that names no
    known currency is returned as it is, to be refused later.
    """
    heading_currency = columns.prices[price_column]
    is_preferred = price_column == next(iter(columns.prices))
    if heading_currency and not is_preferred:
        return cell_currency

    currencies = set()
    for column, cell in enumerate(cells):
        if column == columns.name or column in columns.prices or cell.casefold() in _NO_PRICE:
            continue
        currency = currency_named(cell)
        if _CURRENCY_HEADING.fullmatch(columns.headings[column]) and (currency or not heading_currency):
            currencies.add(currency or cell)
        elif currency and not heading_currency and len(cell) > 1 and currency != currency_named(cells[columns.name]):
            # A currency under any heading counts, unless it repeats the row's own name, as a column of ids does.
            currencies.add(currency)
    if not currencies:
        return cell_currency

    stated_currency = cell_currency or heading_currency
    if stated_currency:
        currencies.add(stated_currency)
    if len(currencies) > 1:
        first, second = sorted(currencies)[:2]
        raise InputError(f"line {line} gives its price both in {quote(first)} and in {quote(second)}. Keep one")
    return currencies.pop()
