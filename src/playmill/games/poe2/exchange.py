"""Converts the prices of a list to exalted orbs, at the list's own rates.

An `InputError` from here finishes the sentence "Cannot use the price list: ...".
"""

import statistics
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from playmill import InputError
from playmill.games.poe2.currencies import CHAOS, CURRENCIES, DIVINE, EXALTED
from playmill.kit.text import quote

_SAY_CURRENCY = "Head the price column with its currency, as in 'exalted' or 'divine'"
_UNNAMED = "unit of the list"
_CLEARLY_NOT_EXALTED = 0.1  # an Exalted Orb that costs less than this is priced in something else
_SUSPICIOUS_RATIO = 20  # to the built-in prices; a Chaos Orb is worth about 30 exalted orbs, a Divine Orb 300
_ROWS_FOR_SUSPICION = 3
_MAX_DISAGREEMENT = 1.5  # between two prices of one thing, which may be rounded or of different days


class Price(NamedTuple):
    line: int
    item: str
    amount: float
    currency: str | None  # None if the list does not say


class Converted(NamedTuple):
    values: list[tuple[Price, float]]  # each row's preferred price, and its value in exalted orbs
    rates: dict[str, float]  # exalted orbs for one of each other currency that was used


def convert(prices: Sequence[Price], usual: Mapping[str, float]) -> Converted:
    """The prices of one line come in order of preference. `usual` only serves to notice an unnamed currency."""
    preferred: dict[int, Price] = {}
    unnamed = _unnamed_currency([price for price in prices if price.currency is None], usual)
    prices = [price._replace(currency=price.currency or unnamed) for price in prices]
    for price in prices:
        preferred.setdefault(price.line, price)
    rates = _rates(list(preferred.values()))
    values = {line: _value(price, rates) for line, price in preferred.items()}
    for price in prices:
        # A fraction in a second column may be rounded to almost nothing.
        is_comparable = price.currency in rates and price.amount >= 1
        if is_comparable and not _agree(price.amount * rates[str(price.currency)], values[price.line]):
            raise InputError(f"line {price.line} gives {price.item} two prices that disagree. Keep one")
    used = {price.currency for price in preferred.values()} - {EXALTED}
    return Converted(
        values=[(price, values[line]) for line, price in preferred.items()],
        rates={currency: rate for currency, rate in rates.items() if currency in used},
    )


def _unnamed_currency(prices: Sequence[Price], usual: Mapping[str, float]) -> str:
    """The currency of bare numbers. It is exalted orbs, unless the prices of the currencies show otherwise."""
    amounts = {price.item: price.amount for price in prices}
    exalted = amounts.get(EXALTED)
    if exalted == 1:
        return EXALTED
    if amounts.get(DIVINE) == 1:
        return DIVINE
    if exalted and amounts.get(CHAOS) == 1:
        return CHAOS
    if exalted and exalted < _CLEARLY_NOT_EXALTED:
        return _UNNAMED
    if exalted and exalted < 1:
        raise InputError(f"an Exalted Orb costs {exalted:g} in it, so its currency is unclear. {_SAY_CURRENCY}")
    ratios = [usual[item] / amount for item, amount in amounts.items() if amount and item in usual]
    if len(ratios) >= _ROWS_FOR_SUSPICION and statistics.median(ratios) > _SUSPICIOUS_RATIO:
        raise InputError(
            f"it names no currency, and its prices are about 1/{statistics.median(ratios):.0f} of the usual ones "
            f"in exalted orbs. {_SAY_CURRENCY}"
        )
    return EXALTED


def _rates(prices: Sequence[Price]) -> dict[str, float]:
    """The worth of each currency in exalted orbs, from the rows that price one currency in another."""
    links = [(each.item, each.amount, str(each.currency)) for each in prices if each.item in CURRENCIES and each.amount]
    rates = {EXALTED: 1.0}
    while True:
        # "Divine Orb, 342 exalted" goes first, as it is less often rounded than "Exalted Orb, 0.003 divine".
        found = [(item, amount * rates[unit]) for item, amount, unit in links if unit in rates and item not in rates]
        found += [(unit, rates[item] / amount) for item, amount, unit in links if item in rates and unit not in rates]
        if not found:
            return rates
        currency, rate = found[0]
        rates[currency] = rate


def _value(price: Price, rates: Mapping[str, float]) -> float:
    line, item, amount, currency = price
    if currency not in (*CURRENCIES, _UNNAMED):
        raise InputError(
            f"line {line} prices {item} in {quote(currency)}, which is no currency that is known. "
            "Write exalted, divine or chaos"
        )
    if currency not in rates:
        raise InputError(
            f"line {line} prices {item} in another currency, the {currency}, and no row says what that is worth in "
            f"exalted orbs. Give '{currency}' a row with a price such as '300 exalted'"
        )
    value = amount * rates[currency]
    if item == EXALTED and currency == EXALTED:
        if 0 < amount < _CLEARLY_NOT_EXALTED:
            raise InputError(f"line {line} says that an Exalted Orb costs {amount:g} exalted orbs. {_SAY_CURRENCY}")
        return amount
    if item in rates and amount:
        if not _agree(value, rates[item]):
            raise InputError(
                f"line {line} gives {item} a second, different price: {value:g} exalted orbs, where other rows "
                f"make it {rates[item]:g}. Correct one of them"
            )
        if item == EXALTED:
            return 1.0
    return value


def _agree(first: float, second: float) -> bool:
    return max(first, second) <= _MAX_DISAGREEMENT * min(first, second)
