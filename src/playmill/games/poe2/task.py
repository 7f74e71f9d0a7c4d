"""A crafting task, and the settings that describe it."""

from dataclasses import dataclass
from typing import Literal

from playmill import InputError
from playmill.games.poe2.crafting.catalog import NORMAL, Base, Catalog
from playmill.games.poe2.crafting.craft_of_exile import load_catalog
from playmill.games.poe2.crafting.goal import DEFAULT_GOAL, Goal, describe, load_goal
from playmill.games.poe2.crafting.legality import Outline, refusal
from playmill.games.poe2.crafting.ring import check_item_level
from playmill.games.poe2.crafting.uses import CORRUPT, NEW_BASE, START_OVER, Use, all_uses, item_names
from playmill.games.poe2.prices import MAX_PRICE, load_prices
from playmill.kit.settings import FileName

DEFAULT_BASE = "Ring"
DEFAULT_ITEM_LEVEL = 82


@dataclass(frozen=True)
class TaskSettings:
    goal: FileName = DEFAULT_GOAL
    """A goal's name, an expression such as "life t3, 2 resistances t3", or a JSON file of clauses."""
    item_level: int = DEFAULT_ITEM_LEVEL
    """The item level of every base."""
    base: str = DEFAULT_BASE
    """The ring base. Only Dusk, Gloam, Penumbra and Tenebrous Rings have other than 3 + 3 slots."""
    prices: FileName | None = None
    """A CSV file of names and prices, which changes the built-in prices that it names. "zero": all is free."""
    base_price: float | Literal["listed"] | None = "listed"
    """What another base costs, in exalted orbs. "listed" takes it from the prices; "none" means one ring only."""
    mods: FileName | None = None
    """A Craft of Exile export (poec_data.json, plain or gzipped), in place of the built-in modifier tables."""


@dataclass(frozen=True)
class Task:
    catalog: Catalog
    goal: Goal
    base: Base
    item_level: int
    uses: tuple[Use, ...]
    prices: dict[str, float]
    price_source: str

    @property
    def about(self) -> str:
        bases = f"new bases at {self.prices[NEW_BASE]:g}" if NEW_BASE in self.prices else "one ring only"
        return (
            f"Goal: {describe(self.goal)}. {self.base.name}, item level {self.item_level}, {bases}. "
            f"Modifiers of {self.catalog.source}; {self.price_source}, in exalted orbs."
        )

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


def load_task(settings: TaskSettings, prices_as_written: bool = False) -> Task:
    catalog = load_catalog(settings.mods)
    base = catalog.base(settings.base)
    check_item_level(catalog, base, settings.item_level)
    goal = load_goal(settings.goal, catalog)
    uses = all_uses(catalog)
    prices, price_source = load_prices(settings.prices, item_names(uses), prices_as_written)
    if settings.base_price is None:
        prices.pop(NEW_BASE, None)
    elif settings.base_price != "listed":
        if not 0 <= settings.base_price <= MAX_PRICE:
            raise InputError(f"The base price must be from 0 to {MAX_PRICE:g}, or none, not {settings.base_price:g}.")
        prices[NEW_BASE] = settings.base_price
    return Task(catalog, goal, base, settings.item_level, uses, prices, price_source)
