"""The public functions of `playmill.games.poe2`. Each command of `playmill poe2` calls one of them."""

import dataclasses
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

from playmill import InputError
from playmill.games.poe2.crafting.craft_of_exile import load_catalog
from playmill.games.poe2.crafting.goal import DEFAULT_GOAL, describe_goal
from playmill.games.poe2.crafting.goal_parser import check_counts_fit, load_goal
from playmill.games.poe2.crafting.outcomes import OutcomeEnumerator
from playmill.games.poe2.crafting.uses import all_uses, find_use, item_names
from playmill.games.poe2.items.item import CopiedItem
from playmill.games.poe2.items.loader import ItemLike, check_understood, is_outcome_certain, load_item
from playmill.games.poe2.prices.price_list import load_prices
from playmill.games.poe2.reachability import check_reachable, why_unreachable
from playmill.games.poe2.task import DEFAULT_BASE, DEFAULT_ITEM_LEVEL, Task, TaskSettings, load_task
from playmill.kit.settings import build_settings

# The solver needs SciPy, which is slow to import, so `solve` and `advise` import it only when they are called.
if TYPE_CHECKING:
    from playmill.games.poe2.advisor.advice import Advice
    from playmill.games.poe2.advisor.strategy import Strategy

GoalLike = str | os.PathLike[str] | Sequence[Mapping[str, Any]]
BasePrice = float | Literal["listed"] | None

_PROBABILITY_DECIMALS = 15  # the odds of two readings count as equal if they agree this far


@dataclass(frozen=True)
class Odds:
    """The chance that one orb or essence, with any omens, finishes a ring, as `odds` returns it."""

    probability: float
    """The probability that the ring meets the goal afterwards."""
    use: tuple[str, ...]
    """The currency, and then its omens."""
    goal: str
    """The goal, as an expression."""
    price: float | None
    """The total price of the currency and its omens in exalted orbs, or None if one of them is unavailable."""


def read(item: ItemLike, *, mods: str | None = None) -> CopiedItem:
    """Read a ring, and identify its modifiers and their tiers.

    Args:
        item: The text that was copied from the game, the trade site or Path of Building; a file of such text or of
            JSON; "-" for standard input; or a mapping like the JSON in the example.
        mods: The path of a Craft of Exile export, to use in place of the built-in modifier tables.

    Returns:
        The item. Its `to_json()` gives what `playmill poe2 read --json` prints.

    Raises:
        InputError: If the item cannot be read, or is not a Normal, Magic or Rare ring.

    Example:
        >>> ring = {"rarity": "magic", "item_level": 82, "mods": [{"group": "IncreasedLife", "tier": 3}]}
        >>> read(ring).to_json()["open_suffixes"]
        1
    """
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
    """Compute the exact probability that a ring meets a goal after one orb or essence.

    Args:
        item: The ring, in any form that `read` takes.
        use: The name of an orb or essence and those of any omens, as a sequence or joined by "+".
        goal: A goal's name, an expression such as "life t3, 2 resistances t3", a JSON file of clauses, or a list of
            clauses such as `{"groups": ["IncreasedLife"], "max_tier": 3, "count": 1}`.
        base: The ring base of a JSON item that names none.
        prices: The path of a CSV price list, which changes the built-in prices that it names.
        mods: The path of a Craft of Exile export, to use in place of the built-in modifier tables.

    Returns:
        The probability, and the price of the currency and its omens.

    Raises:
        InputError: If the game would not allow `use` on this ring, or if the text is ambiguous about the ring's
            modifiers in a way that changes the odds.

    Example:
        >>> result = odds({"rarity": "normal", "item_level": 82}, "Orb of Transmutation", "life")
        >>> round(result.probability, 4)
        0.0495
    """
    catalog = load_catalog(mods)
    copied = load_item(item, catalog, base)
    check_understood(copied, catalog)
    if not copied.identified:
        raise InputError("The ring is unidentified. Identify it, and copy it again.")
    uses = all_uses(catalog)
    chosen = find_use([use] if isinstance(use, str) else use, uses)
    clauses = load_goal(goal, catalog)
    check_counts_fit(clauses, catalog, copied.base)
    price = chosen.price(load_prices(prices, item_names(uses)).by_name)

    enumerator = OutcomeEnumerator(catalog, clauses)
    readings = copied.readings_with_fractures()
    results: set[str | float] = set()  # for each reading, the reason for a refusal or else the probability
    for reading in readings:
        ring = copied.to_ring(reading, catalog)
        reason = enumerator.refusal_reason(ring, chosen)
        results.add(reason or round(enumerator.goal_probability(ring, chosen), _PROBABILITY_DECIMALS))
    if len(results) > 1:
        choices = "; or ".join(map(copied.describe_reading, readings))
        raise InputError(f"The odds depend on how the text is read: {choices}. Copy the ring with Ctrl+Alt+C.")
    result = results.pop()
    if isinstance(result, str):
        raise InputError(f"The game refuses {chosen.label} on this ring: {result}.")
    return Odds(result, chosen.names, describe_goal(clauses), price)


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
    """Find the least expected cost of crafting a goal on a Normal ring, and the strategy that achieves it.

    The first ring is not charged for. The solution is cached on disk, so only the first call for a task is slow.

    Args:
        goal: The goal, in any form that `odds` takes.
        item_level: The item level of every base, from 1 to 100.
        base: The name of the ring base.
        prices: The path of a CSV price list, which changes the built-in prices that it names. "zero" makes
            everything free.
        base_price: The price of a new base in exalted orbs. "listed" takes it from the prices, and None means that
            there is only one ring.
        mods: The path of a Craft of Exile export, to use in place of the built-in modifier tables.
        also: The names of Perfect essences, corrupted essences or alloys to plan with too. Each slows the solver.

    Returns:
        The strategy, with its `expected_cost` in exalted orbs, its `first_action` and a short `recipe`.

    Raises:
        InputError: If the goal is unreachable, or has too many states for the solver.

    Example:
        >>> round(solve("life t3, 2 resistances t3").expected_cost, 1)
        108.5
    """
    from playmill.games.poe2.advisor.strategy import summarize_strategy
    from playmill.games.poe2.solver.problem import make_problem
    from playmill.games.poe2.solver.solution import ExactSolution

    task = _make_task(goal, item_level=item_level, base=base, prices=prices, base_price=base_price, mods=mods)
    check_reachable(task)
    return summarize_strategy(ExactSolution(make_problem(task, also)))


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
    """Find the best currency and omens to use next on a ring, and rank the alternatives by expected cost.

    Args:
        item: The ring, in any form that `read` takes.
        goal: The goal, in any form that `odds` takes.
        item_level: The item level of the new bases that starting over would buy. By default it is the ring's own,
            or 82 if the goal is unreachable at the ring's level.
        base: The ring base of those new bases, and of a JSON item that names none. By default it is the ring's own,
            or a plain Ring if the goal is unreachable on the ring's base.
        prices: The path of a CSV price list, which changes the built-in prices that it names. "zero" makes
            everything free.
        base_price: The price of a new base in exalted orbs. "listed" takes it from the prices, and None means that
            there is only this ring.
        mods: The path of a Craft of Exile export, to use in place of the built-in modifier tables.
        also: The names of Perfect essences, corrupted essences or alloys to plan with too. Each slows the solver.

    Returns:
        The advice, with a `status`, a `message`, the `ranked` actions and the `cost` of finishing in exalted orbs.

    Raises:
        InputError: If a line of the item that matters was not understood, or no new base could reach the goal.

    Example:
        >>> ring = {"rarity": "magic", "item_level": 82, "mods": [{"group": "IncreasedLife", "tier": 3}]}
        >>> advise(ring).status
        'craft'
    """
    from playmill.games.poe2.advisor.advice import Advisor

    default_task = _make_task(
        goal,
        item_level=DEFAULT_ITEM_LEVEL if item_level is None else item_level,
        base=base or DEFAULT_BASE,
        prices=prices,
        base_price=base_price,
        mods=mods,
    )
    copied = load_item(item, default_task.catalog, default_task.base.name)
    if not is_outcome_certain(copied, default_task.goal, default_task.catalog):
        check_understood(copied, default_task.catalog)

    # New bases get the base and item level of the player's ring, where the arguments and the goal allow that.
    same_base = dataclasses.replace(default_task, base=default_task.base if base else copied.base)
    same_base_and_level = dataclasses.replace(same_base, item_level=item_level or copied.item_level)
    for task in (same_base_and_level, same_base):
        if not why_unreachable(task):
            return Advisor(task, also).advise(copied)
    check_reachable(default_task)
    return Advisor(default_task, also).advise(copied)


def _make_task(goal: GoalLike, **settings: Any) -> Task:
    """Return the task for a function's arguments. The goal is loaded separately, as it may be a list of clauses."""
    task = load_task(build_settings(TaskSettings, settings))
    return dataclasses.replace(task, goal=load_goal(goal, task.catalog))
