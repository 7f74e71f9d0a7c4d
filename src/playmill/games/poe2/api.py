"""Questions about rings and goals. Each command of `playmill poe2` calls one."""

import dataclasses
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

from playmill import InputError
from playmill.games.poe2.crafting.craft_of_exile import load_catalog
from playmill.games.poe2.crafting.goal import DEFAULT_GOAL, check_room, describe, load_goal
from playmill.games.poe2.crafting.outcomes import Workbench
from playmill.games.poe2.crafting.uses import all_uses, find_use, item_names
from playmill.games.poe2.items.item import Item
from playmill.games.poe2.items.loader import ItemLike, check_understood, is_settled, load_item
from playmill.games.poe2.prices import load_prices
from playmill.games.poe2.reachability import check_reachable
from playmill.games.poe2.task import DEFAULT_BASE, DEFAULT_ITEM_LEVEL, Task, TaskSettings, load_task
from playmill.kit.settings import build_settings

if TYPE_CHECKING:  # they bring in SciPy, which is slow to import
    from playmill.games.poe2.advisor.advice import Advice
    from playmill.games.poe2.advisor.strategy import Strategy

GoalLike = str | os.PathLike[str] | Sequence[Mapping[str, Any]]
BasePrice = float | Literal["listed"] | None


@dataclass(frozen=True)
class Odds:
    probability: float
    """That the goal holds after the use."""
    use: tuple[str, ...]
    goal: str
    price: float | None
    """Of the use, in exalted orbs; None if one of its items is unavailable."""


def read(item: ItemLike, *, mods: str | None = None) -> Item:
    """What an item says. `item` is a file, "-" for standard input, the copied text, or the mapping of a JSON item."""
    return load_item(item, load_catalog(mods), DEFAULT_BASE)


def odds(
    item: ItemLike,
    use: str | Sequence[str],
    goal: GoalLike = DEFAULT_GOAL,
    *,
    base: str = DEFAULT_BASE,
    prices: str | None = None,
    mods: str | None = None,
) -> Odds:
    """The exact chance that `goal` holds after one use: an orb or essence, with any omens."""
    catalog = load_catalog(mods)
    check_understood(found := load_item(item, catalog, base), catalog)
    if not found.identified:
        raise InputError("The ring is unidentified. Identify it, and copy it again.")
    uses = all_uses(catalog)
    chosen = find_use([use] if isinstance(use, str) else use, uses)
    clauses = load_goal(goal, catalog)
    check_room(clauses, catalog, found.base)
    price = chosen.price(load_prices(prices, item_names(uses)).by_name)
    workbench, possibilities = Workbench(catalog, clauses), found.possibilities()
    rings = [found.ring(reading, catalog) for reading in possibilities]
    answers = [workbench.refusal(ring, chosen) or round(workbench.probability(ring, chosen), 15) for ring in rings]
    if len(set(answers)) > 1:
        readings = "; or ".join(" and ".join(map(str, each)) for each in found.differences(possibilities))
        raise InputError(f"The odds depend on how the text is read: {readings}. Copy the ring with Ctrl+Alt+C.")
    if isinstance(answers[0], str):
        raise InputError(f"The game refuses {chosen.label} on this ring: {answers[0]}.")
    return Odds(answers[0], chosen.names, describe(clauses), price)


def solve(
    goal: GoalLike = DEFAULT_GOAL,
    *,
    item_level: int = DEFAULT_ITEM_LEVEL,
    base: str = DEFAULT_BASE,
    prices: str | None = None,
    base_price: BasePrice = "listed",
    mods: str | None = None,
    also: Sequence[str] = (),
) -> "Strategy":
    """The least expected cost of `goal` from a Normal ring in hand, and how to reach it."""
    from playmill.games.poe2.advisor.strategy import strategy_of
    from playmill.games.poe2.solver.problem import pose
    from playmill.games.poe2.solver.solution import Plan

    check_reachable(
        task := _task(goal, item_level=item_level, base=base, prices=prices, base_price=base_price, mods=mods)
    )
    return strategy_of(Plan(pose(task, also)))


def advise(
    item: ItemLike,
    goal: GoalLike = DEFAULT_GOAL,
    *,
    item_level: int | None = None,
    base: str | None = None,
    prices: str | None = None,
    base_price: BasePrice = "listed",
    mods: str | None = None,
    also: Sequence[str] = (),
) -> "Advice":
    """The best next use on a ring, and the others. `item_level` and `base` are those of new bases.

    By default they are the ring's own, or else, if those cannot reach the goal, the usual ones.
    """
    from playmill.games.poe2.advisor.advice import Adviser, unreachable

    level = DEFAULT_ITEM_LEVEL if item_level is None else item_level
    usual = _task(goal, item_level=level, base=base or DEFAULT_BASE, prices=prices, base_price=base_price, mods=mods)
    found = load_item(item, usual.catalog, usual.base.name)
    if not is_settled(found, usual.goal, usual.catalog):
        check_understood(found, usual.catalog)
    own_base, own_level = usual.base if base else found.base, item_level or found.item_level
    tasks = [dataclasses.replace(usual, base=own_base, item_level=each) for each in (own_level, level)]
    if (task := next((task for task in tasks if not unreachable(task)), None)) is None:
        check_reachable(task := usual)
    return Adviser(task, also).advise(found)


def _task(goal: GoalLike, **settings: Any) -> Task:
    task = load_task(build_settings(TaskSettings, settings))
    return dataclasses.replace(task, goal=load_goal(goal, task.catalog))
