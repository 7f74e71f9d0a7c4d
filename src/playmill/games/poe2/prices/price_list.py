"""The prices of a task: the built-in ones, changed by the user's price list."""

import csv
import difflib
import functools
import os
import re
from collections.abc import Sequence
from typing import NamedTuple

from playmill import InputError
from playmill.games.poe2.crafting.tables import DATA_DIR, read_rows
from playmill.games.poe2.crafting.user_input import name_key
from playmill.games.poe2.prices.amounts import PriceSyntaxError, parse_prices
from playmill.games.poe2.prices.currencies import CURRENCIES, loose_key
from playmill.games.poe2.prices.exchange import Price, convert
from playmill.games.poe2.prices.table import PriceRow, read_table
from playmill.kit.files import read_text
from playmill.kit.text import quote

MAX_PRICE = 1e12
ALL_FREE = "zero"  # the value of the `prices` setting that makes everything free
EVERYTHING_ELSE = "Everything else"  # a row of this name, priced "none", makes all unlisted items unavailable

_MAX_MEGABYTES = 4
_MAX_NAMES_SHOWN = 3
_MIN_TYPO_SIMILARITY = 0.9  # real items that a class does not use, such as other essences, stay below this
_MAX_TYPO_LENGTH_DIFFERENCE = 3  # characters
_NEW_BASE = re.compile(r"Normal (.+) base")  # see `Catalog.new_base`
_ANY_BASE = "Normal base"  # the row of the built-in list that prices the bases of every class
_BASE_NAMES = ("base", "new base", "normal base", "white base", "base price")
_NAMES_OF_ONE_BASE = ("{} base", "normal {}", "white {}")  # each with the noun of the item's class


class Prices(NamedTuple):
    """The prices of a task."""

    by_name: dict[str, float]
    """The price of each item in exalted orbs. An item that is not here is unavailable."""
    source: str
    """A description of where the prices come from, to show to the user."""


class _PriceList(NamedTuple):
    """What one file says."""

    by_name: dict[str, float]  # in exalted orbs
    unavailable: list[str]  # items that are listed without a price
    rates: dict[str, float]  # exalted orbs for one of each other currency that the list prices in
    ignored: list[str]  # the names in rows that crafting has no use for


def load_prices(path: str | None, items: Sequence[str], as_written: bool = False) -> Prices:
    """Return the built-in prices of `items`, changed by the price list at `path` if one is given.

    With `as_written`, the list replaces all built-in prices, its names must be exact, and its numbers count as exalted
    orbs whatever else it says. Runs of the first release read their lists in that way.
    """
    if path == ALL_FREE and not os.path.isfile(path):
        return Prices(dict.fromkeys(items, 0.0), "all prices zero")
    built_in = _built_in_prices(items)
    dates = [row["date"] for row in _built_in_rows() if row["date"]]
    built_in_source = f"prices of {min(dates)} to {max(dates)}"
    if not path:
        return Prices(built_in, built_in_source)

    listed = _read_list(path, items, built_in, as_written)
    defaults = {}
    if not as_written and EVERYTHING_ELSE not in listed.unavailable:
        named = {*listed.by_name, *listed.unavailable}
        defaults = {item: price for item, price in built_in.items() if item not in named}

    notes = []
    if as_written:
        notes.append("taken as written, and nothing else is available")
    notes += [f"1 {currency} = {rate:.4g} exalted" for currency, rate in listed.rates.items()]
    if listed.unavailable:
        notes.append(f"unavailable: {_abbreviate(listed.unavailable)}")
    if defaults:
        notes.append(f"built-in {built_in_source} for {_abbreviate(list(defaults))}")
    if listed.ignored:
        notes.append(f"other rows ignored: {len(listed.ignored)}, such as {quote(listed.ignored[0])}")
    source = f"prices from {path} ({'; '.join(notes)})" if notes else f"prices from {path}"
    return Prices(defaults | listed.by_name, source)


@functools.cache
def _built_in_rows() -> list[dict[str, str]]:
    return read_rows(DATA_DIR / "prices.csv")


def _built_in_prices(items: Sequence[str]) -> dict[str, float]:
    prices = {row["name"]: float(row["exalted"]) for row in _built_in_rows()}
    prices |= dict.fromkeys(filter(_NEW_BASE.fullmatch, items), prices[_ANY_BASE])
    return {name: price for name, price in prices.items() if name in items}


def _abbreviate(names: list[str]) -> str:
    shown = ", ".join(names[:_MAX_NAMES_SHOWN])
    return f"{shown} and {len(names) - _MAX_NAMES_SHOWN} more" if len(names) > _MAX_NAMES_SHOWN else shown


def _read_list(path: str, items: Sequence[str], built_in: dict[str, float], as_written: bool) -> _PriceList:
    text = read_text(path, "price list", _MAX_MEGABYTES)
    try:
        return _parse_list(text, items, built_in, as_written)
    except (InputError, csv.Error) as error:
        raise InputError(f"Cannot use the price list {path}: {error}.") from None


def _parse_list(text: str, items: Sequence[str], built_in: dict[str, float], as_written: bool) -> _PriceList:
    """Parse a price list. The `built_in` prices serve only to notice a list that is implausible as a whole."""
    known_names = items if as_written else [*items, *CURRENCIES, EVERYTHING_ELSE]
    table = read_table(text, known_names, as_written)
    known_rows, unknown_rows = _match_names(table.rows, known_names, as_written)
    listed = dict(known_rows)
    _check_typos([name for name in known_names if name not in listed], unknown_rows)
    if EVERYTHING_ELSE in listed and listed[EVERYTHING_ELSE].prices:
        raise InputError(f"the row '{EVERYTHING_ELSE}' can only have the price 'none'")

    prices = _parse_amounts(known_rows, table.delimiter)
    if as_written:
        in_exalted = [(price, price.amount) for price in prices]
        rates: dict[str, float] = {}
    else:
        in_exalted, rates = convert(prices, built_in)

    by_name: dict[str, float] = {}
    for price, value in in_exalted:
        if price.item in items or price.item in rates:
            _check_range(price, value)
            if by_name.setdefault(price.item, value) != value:
                raise InputError(f"line {price.line} gives {price.item} a second, different price")
    by_name = {name: value for name, value in by_name.items() if name in items}

    unavailable = [name for name in listed if name in (*items, EVERYTHING_ELSE) and name not in by_name]
    # A list may do nothing but forbid some items. If it forbids all, its price column was left empty by mistake.
    if not by_name and not 0 < len(unavailable) < len(built_in):
        raise InputError("it gives no price for anything that works on this item, such as 'Chaos Orb'")

    unused_rows = [row for name, row in known_rows if name not in (*items, *rates, EVERYTHING_ELSE)]
    ignored = [row.name for row in sorted(unknown_rows + unused_rows, key=lambda row: row.line)]
    return _PriceList(by_name, unavailable, rates, ignored)


def _match_names(
    rows: list[PriceRow], known_names: Sequence[str], as_written: bool
) -> tuple[list[tuple[str, PriceRow]], list[PriceRow]]:
    """Return the rows that name a known item, each with the item's proper name, and then the other rows."""
    exact = {name_key(name): name for name in known_names}
    loose = {loose_key(name): name for name in known_names}
    for new_base in filter(None, map(_NEW_BASE.fullmatch, known_names)):
        base_names = [*_BASE_NAMES, *(name.format(new_base[1]) for name in _NAMES_OF_ONE_BASE)]
        loose |= dict.fromkeys(map(loose_key, base_names), new_base[0])
    known_rows = []
    unknown_rows = []
    for row in rows:
        name = exact.get(name_key(row.name))
        if name is None and not as_written:
            name = loose.get(loose_key(row.name))
        if name is not None:
            known_rows.append((name, row))
        elif row.name:
            unknown_rows.append(row)
    return known_rows, unknown_rows


def _check_typos(unlisted_names: list[str], unknown_rows: list[PriceRow]) -> None:
    """Refuse a row whose name is nearly that of an item which the list lacks."""
    real_items = {name_key(row["name"]) for row in _built_in_rows()}  # which other classes use
    rows_by_key = {name_key(row.name): row for row in unknown_rows if name_key(row.name) not in real_items}
    for name in unlisted_names:
        key = name_key(name)
        candidates = [other for other in rows_by_key if abs(len(other) - len(key)) <= _MAX_TYPO_LENGTH_DIFFERENCE]
        typos = difflib.get_close_matches(key, candidates, n=1, cutoff=_MIN_TYPO_SIMILARITY)
        if typos:
            row = rows_by_key[typos[0]]
            raise InputError(f"line {row.line} names {quote(row.name)}. Correct it to '{name}' or remove it")


def _parse_amounts(known_rows: list[tuple[str, PriceRow]], delimiter: str) -> list[Price]:
    """Return every price in the rows as a number, still in the currency that the list gives it in."""
    cells = [(row.line, name, cell) for name, row in known_rows for cell in row.prices]
    try:
        amounts = parse_prices([cell.amount for _, _, cell in cells], delimiter)
    except PriceSyntaxError as error:
        line, name, cell = cells[error.index]
        raise InputError(f"on line {line}, the price {quote(cell.amount)} of {name} {error}") from None
    prices = []
    for (line, name, cell), amount in zip(cells, amounts, strict=True):
        prices.append(Price(line, name, amount, cell.currency))
        _check_range(prices[-1], amount)
    return prices


def _check_range(price: Price, value: float) -> None:
    if not 0 <= value <= MAX_PRICE:
        raise InputError(f"on line {price.line}, the price of {price.item} must be from 0 to {MAX_PRICE:g}")
