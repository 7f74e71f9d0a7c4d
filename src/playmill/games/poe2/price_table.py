"""Finds the rows of a CSV price list, and the currency that each price is given in.

An `InputError` from here finishes the sentence "Cannot use the price list: ...".
"""

import csv
import io
import itertools
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from playmill import InputError
from playmill.games.poe2.crafting.user_input import name_key
from playmill.games.poe2.currencies import EXALTED, currency_named, loose_key, words_in
from playmill.kit.text import quote

_HEADER_WITHIN = 30  # lines
_DELIMITERS = ",;\t|"
_NAME_HEADINGS = ("name", "item", "itemname")
_EXALTED_HEADINGS = ("exalted", "exalts", "ex", "priceinexalted", "priceexalted", "priceex")
_PLAIN_HEADINGS = ("price", "cost")
_PRICE_WORDS = frozenset({"price", "prices", "cost", "value", "amount", "equivalent", "each"})
_UNIT_HEADING = re.compile(r"(price|cost)?(currency|units?|denomination)(type|name)?|(priced)?in")
_NO_PRICE = frozenset({"", "-", "–", "—", "n/a", "#n/a", "na", "none", "null", "unavailable"})
_UNIT_AFTER = re.compile(r"(?P<amount>.*\d[.,]?)\s*(?P<unit>[^\W\d_]\D*)")
_UNIT_BEFORE = re.compile(r"(?P<unit>[^\W\d_][^\d+-]*?)\s*(?P<amount>[+-]?[.,]?\d.*)")
_UNIT_IN_TITLE = re.compile(
    r"\b(?:in|currency|units?)\W+(\w{2,})|\((\w{2,})(?: orbs?)?\)|\b(\w{2,}) prices", re.IGNORECASE
)


class Quote(NamedTuple):
    amount: str  # as written
    currency: str | None  # None if the list does not say


class Row(NamedTuple):
    line: int
    name: str
    quotes: list[Quote]  # one for each price column that is filled, the preferred column first
    date: str


class Table(NamedTuple):
    rows: list[Row]
    delimiter: str


class _Columns(NamedTuple):
    name: int
    prices: dict[int, str | None]  # the currency in each price column's heading, the preferred column first
    headings: list[str]  # as keys; all are empty if the table has no header

    @property
    def has_header(self) -> bool:
        return any(self.headings)


def read_table(text: str, names: Sequence[str], as_written: bool) -> Table:
    """`names` are the items that matter. `as_written` reads every price as exalted."""
    delimiter, first_line, columns = _find_start(text, names, as_written)
    title_currency = None
    if not as_written and None in columns.prices.values():
        title_currency = _currency_in_title(text.split("\n")[: first_line - 1])
    rows = []
    for line, cells in _cells(text, delimiter):
        if line < first_line + columns.has_header:
            continue
        width = len(columns.headings)
        if any(cells[width:]):
            raise InputError(
                f"line {line} has {len(cells)} cells under {width} columns. "
                "Put quotes around a number with a comma, or write it with a point"
            )
        if any("\n" in cell for cell in cells) and text.count('"') % 2:
            raise InputError(f"a quotation mark before line {line} is never closed")
        padded = (cells + [""] * width)[:width]
        quotes = []
        for column, heading_currency in columns.prices.items():
            if padded[column].casefold() not in _NO_PRICE:
                amount, currency = _split_price(padded[column])
                if not as_written:
                    currency = _currency_of_row(line, padded, columns, column, currency)
                quotes.append(Quote(amount, currency or heading_currency or title_currency))
        date = padded[columns.headings.index("date")] if "date" in columns.headings else ""
        rows.append(Row(line, padded[columns.name], quotes, date))
    known = set(map(loose_key, names))
    _check_labels([row for row in rows if loose_key(row.name) in known], columns, title_currency)
    return Table(rows, delimiter)


def _check_labels(rows: list[Row], columns: _Columns, title_currency: str | None) -> None:
    """In a column that spells out exalted orbs and another currency, an empty cell may mean "as above"."""
    if title_currency or not any(map(_UNIT_HEADING.fullmatch, columns.headings)):
        return
    currencies = {row.line: row.quotes[0].currency for row in rows if row.quotes}
    named = set(currencies.values()) - {None}
    for line, currency in currencies.items():
        if currency is None and EXALTED in named and len(named) > 1:
            raise InputError(f"line {line} gives no currency, where other lines give several. Fill it in")


def _cells(text: str, delimiter: str) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
    for cells in reader:
        if any(cell.strip() for cell in cells) and not cells[0].lstrip().startswith("#"):
            yield reader.line_num, [cell.strip() for cell in cells]


def _find_start(text: str, names: Sequence[str], as_written: bool) -> tuple[str, int, _Columns]:
    """The delimiter, the number of the table's first line, and its columns."""
    for delimiter in _DELIMITERS:
        for line, cells in itertools.islice(_cells(text, delimiter), _HEADER_WITHIN):
            columns = _read_header(cells, as_written)
            if columns:
                return delimiter, line, columns
    known = set(map(name_key, names))
    for delimiter in _DELIMITERS:
        # Only the first row is tried: below a header that was not understood, the prices may be in any currency.
        for line, cells in itertools.islice(_cells(text, delimiter), 1):
            has_unit = len(cells) == 3 and currency_named(cells[2]) is not None
            if (len(cells) == 2 or has_unit) and name_key(cells[0]) in known:
                return delimiter, line, _Columns(0, {1: None}, [""] * len(cells))
    raise InputError(
        "it needs a header row with the columns 'name' and 'exalted' (or 'divine', or 'price' and 'currency'), "
        "above rows such as 'Chaos Orb,33.5'"
    )


def _read_header(cells: list[str], as_written: bool) -> _Columns | None:
    keys = [name_key(cell) for cell in cells]
    name_headings = _NAME_HEADINGS if as_written else (*_NAME_HEADINGS, "orb")
    names = [keys.index(heading) for heading in name_headings if heading in keys]
    if keys[0] == "currency" and not as_written:  # further right, that heading is the price's currency
        names.append(0)
    usual = [keys.index(heading) for heading in (*_EXALTED_HEADINGS, *_PLAIN_HEADINGS) if heading in keys]
    prices: dict[int, str | None] = dict.fromkeys(usual[:1], EXALTED) if as_written else _price_columns(cells, usual)
    if not names or not prices:
        return None
    for column in prices:
        if keys.count(keys[column]) > 1:
            raise InputError(f"it has two columns headed '{keys[column]}'")
    return _Columns(names[0], prices, keys)


def _price_columns(cells: list[str], preferred: list[int]) -> dict[int, str | None]:
    """One column for each currency that a heading names, and one whose heading names none. Exalted orbs come first."""
    by_currency: dict[str | None, int] = {}
    for column in [*preferred, *range(len(cells))]:
        words = words_in(cells[column])
        others = [word for word in words if word not in _PRICE_WORDS]
        currency = EXALTED if name_key(cells[column]) in _EXALTED_HEADINGS else currency_named(" ".join(others))
        is_plain = column in preferred or (words and not others)
        if currency or is_plain:
            by_currency.setdefault(currency, column)
    if EXALTED in by_currency or None not in by_currency:
        by_currency.pop(None, None)
    elif by_currency[None] not in preferred and len(by_currency) > 1:
        del by_currency[None]  # beside a column of prices, "amount" is how many there are
    order = sorted(by_currency, key=lambda currency: (currency != EXALTED, currency is not None))
    return {by_currency[currency]: currency for currency in order}


def _currency_in_title(lines: list[str]) -> str | None:
    """From words such as "Prices in divines" above the table."""
    named = {currency_named("".join(groups)) for line in lines for groups in _UNIT_IN_TITLE.findall(line)} - {None}
    if len(named) > 1:
        raise InputError("the lines above its table name several currencies. Head the price column with one of them")
    return named.pop() if named else None


def _split_price(cell: str) -> Quote:
    """A cell whose words are no currency is left whole, to be refused as no number."""
    for pattern in (_UNIT_AFTER, _UNIT_BEFORE):
        found = pattern.fullmatch(cell[:200])
        if found and currency_named(found["unit"]):
            return Quote(found["amount"], currency_named(found["unit"]))
    return Quote(cell, None)


def _currency_of_row(line: int, cells: list[str], columns: _Columns, price: int, own: str | None) -> str | None:
    """The currency that the row's other cells give to a price, whose own cell names `own`.

    Text under a heading such as "currency" is returned as it is, if it names no currency that is known.
    """
    heading_currency = columns.prices[price]
    if heading_currency and price != next(iter(columns.prices)):
        return own
    named = set()
    for column, cell in enumerate(cells):
        if column == columns.name or column in columns.prices or cell.casefold() in _NO_PRICE:
            continue
        currency = currency_named(cell)
        if _UNIT_HEADING.fullmatch(columns.headings[column]) and (currency or not heading_currency):
            named.add(currency or cell)
        elif currency and not heading_currency and len(cell) > 1 and currency != currency_named(cells[columns.name]):
            named.add(currency)  # under any heading, unless it is the row's own name again, as in a column of ids
    if named and (own or heading_currency):
        named.add(own or str(heading_currency))
    if len(named) > 1:
        first, second = sorted(named)[:2]
        raise InputError(f"line {line} gives its price both in {quote(first)} and in {quote(second)}. Keep one")
    return named.pop() if named else own
