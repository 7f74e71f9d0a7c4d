"""A crafting task, and the settings that describe it."""

import dataclasses
from dataclasses import dataclass
from typing import Literal

from playmill import InputError
from playmill.games.poe2.crafting.catalog import NORMAL, Base, Catalog
from playmill.games.poe2.crafting.database import Database, load_database
from playmill.games.poe2.crafting.goal import Goal, describe_goal
from playmill.games.poe2.crafting.legality import ItemSummary, refusal_reason
from playmill.games.poe2.crafting.uses import CORRUPT, REVEAL, START_OVER, Method, Use, all_uses, item_names
from playmill.games.poe2.goals.loader import DEFAULT_GOAL, GoalLike, base_of_goal, load_goal
from playmill.games.poe2.prices.price_list import MAX_PRICE, load_prices
from playmill.kit.settings import FileName

DEFAULT_ITEM_LEVEL = 82


@dataclass(frozen=True)
class TaskSettings:
    """The settings that the game and the solver's commands share."""

    goal: FileName = DEFAULT_GOAL
    """What to craft: words such as "T1 life, 30% fire res", a goal's name, or a file with an item to match or JSON."""
    item_level: int = DEFAULT_ITEM_LEVEL
    """The item level of every base."""
    base: str | None = None
    """A base such as "Warmonger Bow", or a class such as "Boots (INT)". By default a Ring, or the item to match."""
    prices: FileName | None = None
    """A CSV file of names and prices, which changes the built-in prices that it names. "zero" makes everything free."""
    base_price: float | Literal["listed"] | None = "listed"
    """The price of a new base, in exalted orbs. "listed" takes it from the prices, and "none" means one item only."""
    mods: FileName | None = None
    """A Craft of Exile export (poec_data.json, plain or gzipped), in place of the built-in modifier tables."""
    without: tuple[Method, ...] = dataclasses.field(default=(), metadata={"added_later": True})
    """Crafting methods to leave out: desecration, fracturing, whittling or perfect-essences."""


@dataclass(frozen=True)
class Task:
    """A goal to reach from a Normal item of one base and item level, at given prices."""

    catalog: Catalog
    goal: Goal
    base: Base
    item_level: int
    uses: tuple[Use, ...]  # every combination of a currency and omens, including those without a price
    prices: dict[str, float]  # in exalted orbs; an item that is missing cannot be bought
    price_source: str
    without: tuple[Method, ...] = ()

    @property
    def about(self) -> str:
        """A line that describes the task and the sources of its data."""
        bases = f"new bases at {self.base_price:g}" if self.can_start_over else f"one {self.catalog.noun} only"
        return (
            f"Goal: {describe_goal(self.goal)}. {self.base.name}, item level {self.item_level}, {bases}. "
            f"Modifiers of {self.catalog.source}; {self.price_source}, in exalted orbs."
        )

    @property
    def base_price(self) -> float:
        return self.prices[self.catalog.new_base]

    @property
    def can_start_over(self) -> bool:
        """Whether new bases can be bought."""
        return self.catalog.new_base in self.prices

    def price(self, use: Use) -> float | None:
        """Return the price of a use, or None if it has none or its method is left out."""
        return None if use.method in self.without and use.effect != REVEAL else use.price(self.prices)

    def is_available(self, use: Use) -> bool:
        """Return whether `use` has a price and works at the task's item level."""
        return self.price(use) is not None and use.min_item_level <= self.item_level <= use.max_item_level

    def is_legal(self, item: ItemSummary, use: Use) -> bool:
        """Return whether the agent may choose `use`, as far as the item's summary tells.

        Two uses that the game allows are masked out, because an agent that minimises cost would exploit them. One is
        swapping an untouched base for another, which can go on for ever if bases are free. The other is corrupting
        the only item, which would end the episode, and so the spending, without the goal.
        """
        if use.effect == START_OVER and item.rarity == NORMAL and not item.corrupted:
            return False
        if use.effect == CORRUPT and not self.can_start_over:
            return False
        return self.price(use) is not None and refusal_reason(item, use) is None


def load_task(settings: TaskSettings, prices_as_written: bool = False) -> Task:
    """Read the files that the settings name, and return the task. `load_prices` explains `prices_as_written`."""
    database = load_database(settings.mods)
    base = base_of_goal(settings.goal, database) if settings.base is None else database.base(settings.base)
    return make_task(settings, settings.goal, database, base, prices_as_written)


def make_task(
    settings: TaskSettings, goal: GoalLike, database: Database, base: Base, prices_as_written: bool = False
) -> Task:
    """Return the task for a goal and a base that are given apart from the other settings."""
    catalog = database.catalog(base)
    catalog.check_item_level(base, settings.item_level)
    clauses = load_goal(goal, catalog, database)
    uses = all_uses(catalog)
    prices, price_source = load_prices(settings.prices, item_names(uses), prices_as_written)
    if settings.base_price is None:
        prices.pop(catalog.new_base, None)
    elif settings.base_price != "listed":
        if not 0 <= settings.base_price <= MAX_PRICE:
            raise InputError(f"The base price must be from 0 to {MAX_PRICE:g}, or none, not {settings.base_price:g}.")
        prices[catalog.new_base] = settings.base_price
    return Task(catalog, clauses, base, settings.item_level, uses, prices, price_source, settings.without)
