"""The settings of `poe2`, and the crafting task that they describe."""

from dataclasses import dataclass
from typing import Literal

from playmill import kit
from playmill.errors import InputError
from playmill.games.poe2.catalog import NORMAL, Base, Catalog
from playmill.games.poe2.export import load_catalog
from playmill.games.poe2.goal import DEFAULT_GOAL, Goal, describe, load_goal
from playmill.games.poe2.legality import Outline, refusal
from playmill.games.poe2.prices import MOST_PRICE, load_prices
from playmill.games.poe2.ring import check_item_level
from playmill.games.poe2.uses import CORRUPT, NEW_BASE, START_OVER, Use, all_uses, item_names
from playmill.kit.settings import check_ranges

DEFAULT_BASE = "Ring"


@dataclass(frozen=True)
class Settings:
    goal: kit.FileName = DEFAULT_GOAL
    """A goal's name, an expression such as "life t3, 2 resistances t3", or a JSON file of clauses."""
    item_level: int = 82
    """The item level of every base."""
    base: str = DEFAULT_BASE
    """The ring base. Only Dusk, Gloam, Penumbra and Tenebrous Rings have other than 3 + 3 slots."""
    prices: kit.FileName | None = None
    """A CSV file with the columns name and exalted, in place of the built-in prices."""
    base_price: float | Literal["listed"] | None = "listed"
    """What another base costs, in exalted orbs. "listed" takes it from the prices; "none" means one ring only."""
    mods: kit.FileName | None = None
    """A Craft of Exile export (poec_data.json, plain or gzipped), in place of the built-in modifier tables."""
    layout: Literal["default"] = "default"
    """How the agent sees and acts. By default, an orb with its omens is one action."""
    reward: Literal["cost"] = "cost"
    """What the agent is paid: minus the price of what it uses."""
    stages: bool = False
    """Train in stages, from any one resistance up to the goal. Success then means finishing within a budget."""
    budget: float = 250.0
    """With stages: the last one's budget, in exalted orbs. Earlier ones get less."""


@dataclass(frozen=True)
class Task:
    catalog: Catalog
    goal: Goal
    base: Base
    item_level: int
    uses: tuple[Use, ...]
    prices: dict[str, float]
    about: str
    budgets: tuple[float, ...] = ()  # by stage

    def offers(self, ring: Outline, use: Use) -> bool:
        """Whether the agent may pick this use, as far as the ring's outline tells.

        Two uses that the game allows are held back, because an agent that minimises cost would hide in them:
        swapping an untouched base for its like, which goes on for ever if bases are free, and corrupting
        the only ring, which would end the bill without the goal.
        """
        if use.effect == START_OVER and ring.rarity == NORMAL and not ring.corrupted:
            return False
        if use.effect == CORRUPT and NEW_BASE not in self.prices:
            return False
        return use.price(self.prices) is not None and refusal(ring, use) is None


def load_task(settings: Settings) -> Task:
    catalog = load_catalog(settings.mods)
    base = catalog.base(settings.base)
    check_item_level(catalog, base, settings.item_level)
    goal = load_goal(settings.goal, catalog)
    uses = all_uses(catalog)
    prices, price_source = load_prices(settings.prices, item_names(uses))
    if settings.base_price is None:
        prices.pop(NEW_BASE, None)
    elif settings.base_price != "listed":
        if not 0 <= settings.base_price <= MOST_PRICE:
            raise InputError(f"The base price must be from 0 to {MOST_PRICE:g}, or none, not {settings.base_price:g}.")
        prices[NEW_BASE] = settings.base_price
    bases = f"new bases at {prices[NEW_BASE]:g}" if NEW_BASE in prices else "one ring only"
    about = (
        f"Goal: {describe(goal)}. {base.name}, item level {settings.item_level}, {bases}. "
        f"Modifiers of {catalog.source}; {price_source}, in exalted orbs."
    )
    check_ranges(settings, ["budget"], 0, MOST_PRICE)
    wanted = sum(clause.needed for clause in goal)
    # A stage that asks for a share of the goal's modifiers gets that share, squared, of the budget.
    budgets = tuple(settings.budget * (max(count, 0.5) / wanted) ** 2 for count in range(wanted + 1))
    return Task(catalog, goal, base, settings.item_level, uses, prices, about, budgets)
