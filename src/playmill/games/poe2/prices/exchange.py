"""Converts the prices of a list to exalted orbs, at the list's own rates."""

import statistics
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from playmill import InputError
from playmill.games.poe2.prices.currencies import CHAOS, CURRENCIES, DIVINE, EXALTED
from playmill.kit.text import quote

_NAME_THE_CURRENCY = "Head the price column with its currency, as in 'exalted' or 'divine'"
_UNKNOWN_UNIT = "unit of the list"  # a currency that is known only by what an Exalted Orb costs in it
_MIN_EXALTED_PRICE = 0.1  # an Exalted Orb that costs less than this is priced in something else
# A list that is this many times cheaper than the built-in prices is probably in another currency: a Chaos Orb is worth
# about 30 exalted orbs, and a Divine Orb 300.
_SUSPICIOUS_RATIO = 20
_MIN_ROWS_TO_COMPARE = 3
_MAX_DISAGREEMENT = 1.5  # the largest ratio between two prices of one item, allowing for rounding and dates


class Price(NamedTuple):
    """One price as the list gives it."""

    line: int
    item: str
    amount: float
    currency: str | None  # None if the list does not say


class ConvertedPrices(NamedTuple):
    """The prices of a list in exalted orbs."""

    values: list[tuple[Price, float]]  # each row's preferred price, and its value in exalted orbs
    rates: dict[str, float]  # exalted orbs for one of each other currency that was used


def convert(prices: Sequence[Price], built_in: Mapping[str, float]) -> ConvertedPrices:
    """Convert each line's first (preferred) price, and check that the line's other prices agree with it.

    The `built_in` prices serve only to notice a list that is in another currency without saying so.
    """
    default_currency = _infer_currency([price for price in prices if price.currency is None], built_in)
    prices = [price._replace(currency=price.currency or default_currency) for price in prices]
    preferred: dict[int, Price] = {}
    for price in prices:
        preferred.setdefault(price.line, price)
    rates = _exchange_rates(list(preferred.values()))
    values = {line: _to_exalted(price, rates) for line, price in preferred.items()}

    for line, item, amount, currency in prices:
        # An amount under 1 in a second column may have been rounded to almost nothing, so it is not compared.
        if currency in rates and amount >= 1 and not _agree(amount * rates[currency], values[line]):
            raise InputError(f"line {line} gives {item} two prices that disagree. Keep one")
    used = {price.currency for price in preferred.values()} - {EXALTED}
    return ConvertedPrices(
        values=[(price, values[line]) for line, price in preferred.items()],
        rates={currency: rate for currency, rate in rates.items() if currency in used},
    )


def _infer_currency(prices: Sequence[Price], built_in: Mapping[str, float]) -> str:
    """Return the currency of the prices that name none: exalted orbs, unless the orbs' own prices show otherwise."""
    amounts = {price.item: price.amount for price in prices}
    exalted = amounts.get(EXALTED)
    if exalted == 1:
        return EXALTED
    if amounts.get(DIVINE) == 1:
        return DIVINE
    if exalted and amounts.get(CHAOS) == 1:
        return CHAOS
    if exalted and exalted < _MIN_EXALTED_PRICE:
        return _UNKNOWN_UNIT
    if exalted and exalted < 1:
        raise InputError(f"an Exalted Orb costs {exalted:g} in it, so its currency is unclear. {_NAME_THE_CURRENCY}")
    ratios = [built_in[item] / amount for item, amount in amounts.items() if amount and item in built_in]
    if len(ratios) >= _MIN_ROWS_TO_COMPARE and statistics.median(ratios) > _SUSPICIOUS_RATIO:
        raise InputError(
            f"it names no currency, and its prices are about 1/{statistics.median(ratios):.0f} of the usual ones "
            f"in exalted orbs. {_NAME_THE_CURRENCY}"
        )
    return EXALTED


def _exchange_rates(prices: Sequence[Price]) -> dict[str, float]:
    """Return the value of each currency in exalted orbs, from the rows that price one currency in another."""
    quotes = [(item, amount, str(unit)) for _, item, amount, unit in prices if item in CURRENCIES and amount]
    rates = {EXALTED: 1.0}
    while True:
        # "Divine Orb, 342 exalted" goes first, as it is less often rounded than "Exalted Orb, 0.003 divine".
        new_rates = [
            (item, amount * rates[unit]) for item, amount, unit in quotes if unit in rates and item not in rates
        ]
        new_rates += [
            (unit, rates[item] / amount) for item, amount, unit in quotes if item in rates and unit not in rates
        ]
        if not new_rates:
            return rates
        currency, rate = new_rates[0]
        rates[currency] = rate


def _to_exalted(price: Price, rates: Mapping[str, float]) -> float:
    """Return the price in exalted orbs. If it is that of a currency, it must agree with the rates."""
    line, item, amount, currency = price
    if currency not in (*CURRENCIES, _UNKNOWN_UNIT):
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
        if 0 < amount < _MIN_EXALTED_PRICE:
            raise InputError(
                f"line {line} says that an Exalted Orb costs {amount:g} exalted orbs. {_NAME_THE_CURRENCY}"
            )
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
