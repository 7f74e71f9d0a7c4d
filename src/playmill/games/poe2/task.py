"""A crafting task, and the settings that describe it."""

from dataclasses import dataclass
from typing import Literal

from playmill import InputError
from playmill.games.poe2.crafting.catalog import NORMAL, Catalog, RingBase
from playmill.games.poe2.crafting.craft_of_exile import load_catalog
from playmill.games.poe2.crafting.goal import DEFAULT_GOAL, Goal, describe_goal
from playmill.games.poe2.crafting.goal_parser import load_goal
from playmill.games.poe2.crafting.legality import RingSummary, refusal_reason
from playmill.games.poe2.crafting.uses import CORRUPT, NEW_BASE, START_OVER, Use, all_uses, item_names
from playmill.games.poe2.prices.price_list import MAX_PRICE, load_prices
from playmill.kit.settings import FileName

DEFAULT_BASE = "Ring"
DEFAULT_ITEM_LEVEL = 82


@dataclass(frozen=True)
class TaskSettings:
    """The settings that the game and the solver's commands share."""

    goal: FileName = DEFAULT_GOAL
    """A goal's name, an expression such as "life t3, 2 resistances t3", or a JSON file of clauses."""
    item_level: int = DEFAULT_ITEM_LEVEL
    """The item level of every base."""
    base: str = DEFAULT_BASE
    """The ring base. All have 3 prefix and 3 suffix slots, except Dusk, Gloam, Penumbra and Tenebrous Rings."""
    prices: FileName | None = None
    """A CSV file of names and prices, which changes the built-in prices that it names. "zero" makes everything free."""
    base_price: float | Literal["listed"] | None = "listed"
    """The price of a new base, in exalted orbs. "listed" takes it from the prices, and "none" means one ring only."""
    mods: FileName | None = None
    """A Craft of Exile export (poec_data.json, plain or gzipped), in place of the built-in modifier tables."""


@dataclass(frozen=True)
class Task:
    """A goal to reach from a Normal ring of one base and item level, at given prices."""

    catalog: Catalog
    goal: Goal
    base: RingBase
    item_level: int
    uses: tuple[Use, ...]  # every combination of a currency and omens, including those without a price
    prices: dict[str, float]  # in exalted orbs; an item that is missing cannot be bought
    price_source: str

    @property
    def about(self) -> str:
        """A line that describes the task and the sources of its data."""
        bases = f"new bases at {self.prices[NEW_BASE]:g}" if self.can_start_over else "one ring only"
        return (
            f"Goal: {describe_goal(self.goal)}. {self.base.name}, item level {self.item_level}, {bases}. "
            f"Modifiers of {self.catalog.source}; {self.price_source}, in exalted orbs."
        )

    @property
    def can_start_over(self) -> bool:
        """Whether new bases can be bought."""
        return NEW_BASE in self.prices

    def is_available(self, use: Use) -> bool:
        """Return whether `use` has a price and works at the task's item level."""
        return use.price(self.prices) is not None and use.min_item_level <= self.item_level

    def is_legal(self, ring: RingSummary, use: Use) -> bool:
        """Return whether the agent may choose `use`, as far as the ring's summary tells.

        Two uses that the game allows are masked out, because an agent that minimises cost would exploit them. One is
        swapping an untouched base for another, which can go on for ever if bases are free. The other is corrupting
        the only ring, which would end the episode, and so the spending, without the goal.
        """
        if use.effect == START_OVER and ring.rarity == NORMAL and not ring.corrupted:
            return False
        if use.effect == CORRUPT and not self.can_start_over:
            return False
        return use.price(self.prices) is not None and refusal_reason(ring, use) is None


def load_task(settings: TaskSettings, prices_as_written: bool = False) -> Task:
    """Read the files that the settings name, and return the task. `load_prices` explains `prices_as_written`."""
    catalog = load_catalog(settings.mods)
    base = catalog.base(settings.base)
    catalog.check_item_level(base, settings.item_level)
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
