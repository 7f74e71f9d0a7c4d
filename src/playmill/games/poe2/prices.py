"""The prices of a task: the built-in ones, with the changes of the user's price list."""

import csv
import difflib
import os
from collections.abc import Sequence
from typing import NamedTuple

from playmill import InputError
from playmill.games.poe2.crafting.catalog import DATA_DIR
from playmill.games.poe2.crafting.user_input import name_key
from playmill.games.poe2.crafting.uses import NEW_BASE
from playmill.games.poe2.currencies import CURRENCIES, loose_key
from playmill.games.poe2.exchange import Price, convert
from playmill.games.poe2.price_numbers import PriceSyntaxError, parse_prices
from playmill.games.poe2.price_table import Row, read_table
from playmill.kit.files import read_text
from playmill.kit.text import quote

MAX_PRICE = 1e12
ALL_FREE = "zero"
EVERYTHING_ELSE = "Everything else"

_MAX_MEGABYTES = 4
_MAX_NAMED = 3  # items in the line that describes a list
_TYPO_LIKENESS = 0.9  # real items that rings do not use, such as other essences, stay below this
_BASE_NAMES = ("base", "ring base", "new base", "normal base", "white base", "normal ring", "white ring", "base price")


class Prices(NamedTuple):
    by_name: dict[str, float]  # in exalted orbs; an item that is not here is unavailable
    source: str


class _PriceList(NamedTuple):
    by_name: dict[str, float]
    unavailable: list[str]
    rates: dict[str, float]
    ignored: list[str]
    dates: list[str]


def load_prices(path: str | None, items: Sequence[str], as_written: bool = False) -> Prices:
    """The built-in prices of `items`, changed by the list at `path`.

    With `as_written`, the list replaces them all, and its numbers count as exalted orbs whatever else it says.
    """
    if path == ALL_FREE and not os.path.isfile(path):
        return Prices(dict.fromkeys(items, 0.0), "all prices zero")
    built_in = _read_list(str(DATA_DIR / "prices.csv"), items, {}, as_written=True)
    usual = f"prices of {min(built_in.dates)} to {max(built_in.dates)}"
    if not path:
        return Prices(built_in.by_name, usual)

    listed = _read_list(path, items, built_in.by_name, as_written)
    is_complete = as_written or EVERYTHING_ELSE in listed.unavailable
    kept = [] if is_complete else [item for item in built_in.by_name if item not in listed.by_name]
    kept = [item for item in kept if item not in listed.unavailable]
    notes = ["taken as written, and nothing else is available"] if as_written else []
    notes += [f"1 {currency} = {rate:.4g} exalted" for currency, rate in listed.rates.items()]
    if listed.unavailable:
        notes.append(f"unavailable: {_some(listed.unavailable)}")
    if kept:
        notes.append(f"built-in {usual} for {_some(kept)}")
    if listed.ignored:
        notes.append(f"other rows ignored: {len(listed.ignored)}, such as {quote(listed.ignored[0])}")
    source = f"prices from {path}" + (f" ({'; '.join(notes)})" if notes else "")
    return Prices({item: built_in.by_name[item] for item in kept} | listed.by_name, source)


def _some(names: list[str]) -> str:
    more = f" and {len(names) - _MAX_NAMED} more" if len(names) > _MAX_NAMED else ""
    return ", ".join(names[:_MAX_NAMED]) + more


def _read_list(path: str, items: Sequence[str], usual: dict[str, float], as_written: bool) -> _PriceList:
    text = read_text(path, "price list", _MAX_MEGABYTES)
    try:
        return _parse_list(text, items, usual, as_written)
    except (InputError, csv.Error) as error:
        raise InputError(f"Cannot use the price list {path}: {error}.") from None


def _parse_list(text: str, items: Sequence[str], usual: dict[str, float], as_written: bool) -> _PriceList:
    names = items if as_written else [*items, *CURRENCIES, EVERYTHING_ELSE]
    table = read_table(text, names, as_written)
    exact = {name_key(name): name for name in names}
    loose = {loose_key(name): name for name in names} | dict.fromkeys(map(loose_key, _BASE_NAMES), NEW_BASE)
    named: list[tuple[str, Row]] = []
    strangers = []
    for row in table.rows:
        name = exact.get(name_key(row.name))
        if name is None and not as_written:
            name = loose.get(loose_key(row.name))
        if name is not None:
            named.append((name, row))
        elif row.name:
            strangers.append(row)
    listed = dict(named)
    _check_typos([name for name in names if name not in listed], strangers)
    if EVERYTHING_ELSE in listed and listed[EVERYTHING_ELSE].quotes:
        raise InputError(f"the row '{EVERYTHING_ELSE}' can only have the price 'none'")

    prices = _read_amounts(named, table.delimiter)
    values, rates = ([(price, price.amount) for price in prices], {}) if as_written else convert(prices, usual)
    by_name: dict[str, float] = {}
    for price, value in values:
        if price.item in (*items, *rates):
            _check_range(price, value)
            if by_name.setdefault(price.item, value) != value:
                raise InputError(f"line {price.line} gives {price.item} a second, different price")
    by_name = {name: value for name, value in by_name.items() if name in items}
    unavailable = [name for name in listed if name in (*items, EVERYTHING_ELSE) and name not in by_name]
    forbids_some = bool(unavailable) and len(unavailable) < len(usual)  # all is a column that was left empty
    if not by_name and not forbids_some:
        raise InputError("it gives no price for anything that works on rings, such as 'Chaos Orb'")
    unused = [row for name, row in named if name not in (*items, *rates, EVERYTHING_ELSE)]
    ignored = [row.name for row in sorted(strangers + unused)]
    return _PriceList(by_name, unavailable, rates, ignored, [row.date for row in table.rows if row.date])


def _check_typos(unlisted: list[str], strangers: list[Row]) -> None:
    by_key = {name_key(row.name): row for row in strangers}
    for name in unlisted:
        key = name_key(name)
        alike = [other for other in by_key if abs(len(other) - len(key)) <= 3]
        for typo in difflib.get_close_matches(key, alike, n=1, cutoff=_TYPO_LIKENESS):
            row = by_key[typo]
            raise InputError(f"line {row.line} names {quote(row.name)}. Correct it to '{name}' or remove it")


def _read_amounts(named: list[tuple[str, Row]], delimiter: str) -> list[Price]:
    cells = [(row.line, name, each) for name, row in named for each in row.quotes]
    try:
        amounts = parse_prices([each.amount for _, _, each in cells], delimiter)
    except PriceSyntaxError as error:
        line, name, each = cells[error.index]
        raise InputError(f"on line {line}, the price {quote(each.amount)} of {name} {error}") from None
    prices = [
        Price(line, name, amount, each.currency) for (line, name, each), amount in zip(cells, amounts, strict=True)
    ]
    for price in prices:
        _check_range(price, price.amount)
    return prices


def _check_range(price: Price, value: float) -> None:
    if not 0 <= value <= MAX_PRICE:
        raise InputError(f"on line {price.line}, the price of {price.item} must be from 0 to {MAX_PRICE:g}")
