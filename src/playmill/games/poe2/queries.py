"""Questions about one ring."""

import os
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from playmill.errors import InputError
from playmill.games.poe2.exact import Workbench
from playmill.games.poe2.export import load_catalog
from playmill.games.poe2.goal import DEFAULT_GOAL, describe, load_goal
from playmill.games.poe2.prices import load_prices
from playmill.games.poe2.ring import read_ring
from playmill.games.poe2.task import DEFAULT_BASE
from playmill.games.poe2.uses import all_uses, find_use, item_names
from playmill.kit.files import decode, parse_json, read_text

_MOST_MEGABYTES = 1


@dataclass(frozen=True)
class Odds:
    probability: float
    """That the goal holds after the use."""
    use: tuple[str, ...]
    goal: str
    price: float | None
    """Of the use, in exalted orbs; None if the price list lacks one of its items."""


def odds(
    item: str | os.PathLike[str] | Mapping[str, Any],
    use: str | Sequence[str],
    goal: str | os.PathLike[str] | Sequence[Mapping[str, Any]] = DEFAULT_GOAL,
    *,
    base: str = DEFAULT_BASE,
    prices: str | None = None,
    mods: str | None = None,
) -> Odds:
    """The exact chance that `goal` holds after one use: an orb or essence, with any omens.

    `item` is a JSON file, "-" for standard input, or the mapping that such a file holds.
    """
    catalog = load_catalog(mods)
    ring = read_ring(dict(item) if isinstance(item, Mapping) else _read_item(os.fspath(item)), catalog, base)
    uses = all_uses(catalog)
    chosen = find_use([use] if isinstance(use, str) else use, uses)
    clauses = load_goal(goal, catalog)
    price = chosen.price(load_prices(prices, item_names(uses)).by_name)
    workbench = Workbench(catalog, clauses)
    if reason := workbench.refusal(ring, chosen):
        raise InputError(f"The game refuses {chosen.label} on this ring: {reason}.")
    return Odds(workbench.probability(ring, chosen), chosen.names, describe(clauses), price)


def _read_item(path: str) -> Any:
    if path == "-":
        what = "item on standard input"
        text = decode(sys.stdin.buffer.read(_MOST_MEGABYTES * 2**20), what)
    else:
        what, text = f"item {path}", read_text(path, "item", _MOST_MEGABYTES)
    if text.lstrip().startswith(("Item Class:", "Rarity:")):
        raise InputError(f"The {what} is text copied from the game. This version reads JSON items only.")
    return parse_json(text, what)
