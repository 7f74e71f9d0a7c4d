"""Reads the prices of a task, in exalted orbs: the built-in ones, changed by a user's CSV price list.

- `price_list` is the entry point. It matches the rows to items, and merges them with the built-in prices.
- `table` finds the list's rows and columns, and the currency of each price.
- `amounts` parses the numbers, which may have a decimal point or a decimal comma.
- `exchange` converts them to exalted orbs, at the list's own rates.
- `currencies` knows the names that players give to the orbs.

While a list is parsed, an `InputError`'s message completes the sentence "Cannot use the price list: ...".
"""
