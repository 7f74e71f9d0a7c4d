"""The public functions of `playmill.games.poe2`. Each command of `playmill poe2` calls one of them."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

from playmill import InputError
from playmill.games.poe2.crafting.database import DEFAULT_BASE, load_database
from playmill.games.poe2.crafting.goal import describe_goal
from playmill.games.poe2.crafting.outcomes import OutcomeEnumerator
from playmill.games.poe2.crafting.uses import Method, all_uses, find_use, item_names
from playmill.games.poe2.goals.explanation import ClauseExplanation, explain_goal
from playmill.games.poe2.goals.loader import DEFAULT_GOAL, GoalLike, base_of_goal, check_counts_fit, load_goal
from playmill.games.poe2.items.copied_item import CopiedItem
from playmill.games.poe2.items.hidden_values import readings_for_goal
from playmill.games.poe2.items.loader import ItemLike, check_understood, is_outcome_certain, load_item
from playmill.games.poe2.prices.price_list import load_prices
from playmill.games.poe2.reachability import check_reachable, why_unreachable
from playmill.games.poe2.task import DEFAULT_ITEM_LEVEL, TaskSettings, make_task
from playmill.kit.settings import build_settings

# The solver needs SciPy, which is slow to import, so `solve` and `advise` import it only when they are called.
if TYPE_CHECKING:
    from playmill.games.poe2.advisor.advice import Advice
    from playmill.games.poe2.advisor.strategy import Strategy

BasePrice = float | Literal["listed"] | None

_PROBABILITY_DECIMALS = 13  # the odds of two readings count as equal if they agree this far


@dataclass(frozen=True)
class Odds:
    """The chance that one orb, essence or bone, with any omens, finishes an item, as `odds` returns it."""

    probability: float
    """The probability that the item meets the goal afterwards."""
    use: tuple[str, ...]
    """The currency, and then its omens."""
    goal: str
    """The goal, as an expression."""
    price: float | None
    """The total price of the currency and its omens in exalted orbs, or None if one of them is unavailable."""
    estimated: bool
    """Whether the probability rests on unpublished rules, as that of desecration does."""
    understood: list[ClauseExplanation]
    """Each `clause` of the goal, with its `meaning` and the modifiers that it `counts`."""


def read(item: ItemLike, *, mods: str | None = None) -> CopiedItem:
    """Read an item, and identify its modifiers and their tiers.

    Args:
        item: The text that was copied from the game, the trade site or Path of Building; a file of such text or of
            JSON; "-" for standard input; or a mapping like the JSON in the example.
        mods: The path of a Craft of Exile export, to use in place of the built-in modifier tables.

    Returns:
        The item. Its `to_json()` gives what `playmill poe2 read --json` prints.

    Raises:
        InputError: If the item cannot be read, is not Normal, Magic or Rare, or is of a class without real weights.

    Example:
        >>> ring = {"rarity": "magic", "item_level": 82, "mods": [{"group": "IncreasedLife", "tier": 3}]}
        >>> read(ring).to_json()["open_suffixes"]
        1
    """
    return load_item(item, load_database(mods), DEFAULT_BASE)


def odds(
    item: ItemLike,
    use: str | Sequence[str],
    goal: GoalLike = DEFAULT_GOAL,
    *,
    base: str = DEFAULT_BASE,
    prices: str | None = None,
    mods: str | None = None,
) -> Odds:
    """Compute the probability that an item meets a goal after one orb, essence or bone.

    Args:
        item: The item, in any form that `read` takes.
        use: The name of an orb, essence or bone and those of any omens, as a sequence or joined by "+". A bone's
            modifier is revealed at once, and the best offer is taken. "Reveal" reveals one that the item has.
        goal: Words such as "T1 life, 30% fire res", a goal's name, the text of an item to match, a file that holds
            one of these, or a list of clauses such as `{"groups": ["IncreasedLife"], "max_tier": 3, "count": 1}`.
        base: The base or class of a JSON item that names none.
        prices: The path of a CSV price list, which changes the built-in prices that it names.
        mods: The path of a Craft of Exile export, to use in place of the built-in modifier tables.

    Returns:
        The probability, and the price of the currency and its omens.

    Raises:
        InputError: If the game would not allow `use` on this item, or if the text is ambiguous about the item's
            modifiers in a way that changes the odds.

    Example:
        >>> result = odds({"rarity": "normal", "item_level": 82}, "Orb of Transmutation", "life")
        >>> round(result.probability, 4)
        0.0495
    """
    database = load_database(mods)
    copied = load_item(item, database, base)
    catalog = copied.catalog
    check_understood(copied)
    if not copied.identified:
        raise InputError("The item is unidentified. Identify it, and copy it again.")
    uses = all_uses(catalog)
    chosen = find_use([use] if isinstance(use, str) else use, uses)
    clauses = load_goal(goal, catalog, database)
    check_counts_fit(clauses, copied.base)
    price = chosen.price(load_prices(prices, item_names(uses)).by_name)

    enumerator = OutcomeEnumerator(catalog, clauses)
    readings = readings_for_goal(copied, clauses)
    results: set[str | float] = set()  # for each reading, the reason for a refusal or else the probability
    for reading in readings:
        known = copied.to_item(reading)
        reason = enumerator.refusal_reason(known, chosen)
        results.add(reason or round(enumerator.goal_probability(known, chosen), _PROBABILITY_DECIMALS))
    if len(results) > 1:
        choices = "; or ".join(copied.describe_reading(reading, readings) for reading in readings)
        raise InputError(f"The odds depend on how the text is read: {choices}. {copied.remedy_for_ambiguity}")
    result = results.pop()
    if isinstance(result, str):
        raise InputError(f"The game refuses {chosen.label} on this item: {result}.")
    understood = explain_goal(clauses, catalog)
    return Odds(result, chosen.names, describe_goal(clauses), price, chosen.has_estimated_odds, understood)


def solve(
    goal: GoalLike = DEFAULT_GOAL,
    *,
    item_level: int = DEFAULT_ITEM_LEVEL,
    base: str | None = None,
    prices: str | None = None,
    base_price: BasePrice = "listed",
    mods: str | None = None,
    without: Sequence[Method] = (),
    also: Sequence[str] = (),
) -> "Strategy":
    """Find the least expected cost of crafting a goal on a Normal item, and the strategy that achieves it.

    The first item is not charged for. The solution is cached on disk, so only the first call for a task is slow.

    Args:
        goal: The goal, in any form that `odds` takes.
        item_level: The item level of every base, from 1 to 100.
        base: The name of a base, or of an item class. By default it is a Ring, or the base of the item to match.
        prices: The path of a CSV price list, which changes the built-in prices that it names. "zero" makes
            everything free.
        base_price: The price of a new base in exalted orbs. "listed" takes it from the prices, and None means that
            there is only one item.
        mods: The path of a Craft of Exile export, to use in place of the built-in modifier tables.
        without: Crafting methods to leave out: "desecration", "fracturing", "whittling" or "perfect-essences".
        also: The names of Perfect essences, corrupted essences or alloys to plan with, beside those that the solver
            chooses.

    Returns:
        The strategy, with its `expected_cost` in exalted orbs, its `first_action` and a short `recipe`.

    Raises:
        InputError: If the goal is unreachable, or has too many states for the solver.

    Example:
        >>> round(solve("life t3, 2 resistances t3").expected_cost, 1)
        108.5
    """
    from playmill.games.poe2.advisor.strategy import find_strategy

    settings = _task_settings(item_level, base, prices, base_price, mods, without)
    database = load_database(mods)
    task = make_task(settings, goal, database, database.base(base) if base else base_of_goal(goal, database))
    check_reachable(task)
    return find_strategy(task, also)


def advise(
    item: ItemLike,
    goal: GoalLike = DEFAULT_GOAL,
    *,
    item_level: int | None = None,
    base: str | None = None,
    prices: str | None = None,
    base_price: BasePrice = "listed",
    mods: str | None = None,
    without: Sequence[Method] = (),
    also: Sequence[str] = (),
    learn: bool = False,
) -> "Advice":
    """Find the best currency and omens to use next on an item, and rank the alternatives by expected cost.

    If the goal has too many states for the solver, an agent is trained on it instead, which takes a minute or two.

    Args:
        item: The item, in any form that `read` takes.
        goal: The goal, in any form that `odds` takes.
        item_level: The item level of the new bases that starting over would buy. By default it is the item's own,
            or 82 if the goal is unreachable at the item's level.
        base: The base of those new items, and of a JSON item that names none. By default it is the item's own, or
            one with the usual slots if the goal is unreachable on the item's base.
        prices: The path of a CSV price list, which changes the built-in prices that it names. "zero" makes
            everything free.
        base_price: The price of a new base in exalted orbs. "listed" takes it from the prices, and None means that
            there is only this item.
        mods: The path of a Craft of Exile export, to use in place of the built-in modifier tables.
        without: Crafting methods to leave out: "desecration", "fracturing", "whittling" or "perfect-essences".
        also: The names of Perfect essences, corrupted essences or alloys to plan with, beside those that the solver
            chooses.
        learn: Train an agent even if the solver could do the task.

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

    level = DEFAULT_ITEM_LEVEL if item_level is None else item_level
    settings = _task_settings(level, base, prices, base_price, mods, without)
    database = load_database(mods)
    copied = load_item(item, database, base or base_of_goal(goal, database).name)
    new_base = database.base(base) if base else copied.base
    if new_base.item_class != copied.base.item_class:
        raise InputError(
            f"The item is of the class {copied.base.item_class}, and the base {new_base.name} of "
            f"{new_base.item_class}. Name a base of the item's class, or none."
        )
    task = make_task(settings, goal, database, new_base)
    if not is_outcome_certain(copied, task.goal):
        check_understood(copied)

    # New bases get the base and item level of the player's item, where the arguments and the goal allow that.
    same_level = dataclasses.replace(task, item_level=item_level or copied.item_level)
    usual_slots = task if base else dataclasses.replace(task, base=database.base(new_base.item_class))
    chosen = next((each for each in (same_level, task) if not why_unreachable(each)), usual_slots)
    check_reachable(chosen)
    return Advisor(chosen, also, learn).advise(copied)


def _task_settings(
    item_level: int,
    base: str | None,
    prices: str | None,
    base_price: BasePrice,
    mods: str | None,
    without: Sequence[Method],
) -> TaskSettings:
    """Return the arguments as checked settings. The goal is left out, as it may be a list of clauses."""
    values = {"item_level": item_level, "base": base, "prices": prices, "base_price": base_price, "mods": mods}
    return build_settings(TaskSettings, {**values, "without": without})
