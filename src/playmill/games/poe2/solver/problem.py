"""The problem that the solver is given: a task, the uses that it may plan with, and how finely it tells items apart."""

import functools
from dataclasses import dataclass
from typing import NamedTuple

from playmill import InputError
from playmill.games.poe2.crafting.catalog import NORMAL
from playmill.games.poe2.crafting.goal import Amounts, Goal, amounts_of, is_wanted
from playmill.games.poe2.crafting.item import Item
from playmill.games.poe2.crafting.modifier import Modifier
from playmill.games.poe2.crafting.uses import Method, Use
from playmill.games.poe2.task import Task

_MIN_WHITTLING_LEVEL = 20  # below this, too few modifiers have a lower level for Whittling to be of use


class TooLargeError(InputError):
    """The problem has more states than the solver was allowed."""


class Resolution(NamedTuple):
    """How far the states aggregate items that are not quite alike. None aggregates nothing."""

    junk_families: int | None = None  # on each side, of the groups that the goal has no use for
    wanted_families: int | None = None  # of each set of groups that serve the goal alike
    buckets_per_tier: float | None = None  # of the values that count towards a total


EXACT = Resolution()
COARSEST = Resolution(1, 1, 1 / 3)  # good enough to compare methods, and to start from


class MarkedModifier(NamedTuple):
    """A modifier on an item, with what it adds to the goal's clauses and the marks that affect further crafting."""

    modifier: Modifier
    amounts: Amounts
    crafted: bool = False
    fractured: bool = False
    desecrated: bool = False


def marked_modifiers(item: Item, goal: Goal) -> list[MarkedModifier]:
    rolls = dict(item.rolls)
    return [
        MarkedModifier(
            modifier,
            amounts_of(goal, modifier, rolls.get(modifier)),
            crafted=modifier is item.crafted,
            fractured=modifier is item.fractured,
            desecrated=modifier is item.desecrated,
        )
        for modifier in item.sorted_modifiers
    ]


@dataclass(frozen=True, eq=False)
class Problem:
    """A task for the solver. The last three fields are for a player's item that no new base could become."""

    task: Task
    uses: tuple[Use, ...]
    resolution: Resolution = EXACT
    extra_modifiers: tuple[MarkedModifier, ...] = ()
    """The modifiers of the player's item that `uses` could not have put there, such as a fractured one."""
    min_rarity: int = NORMAL
    """The lowest rarity that the states include."""
    restart_cost: float | None = None
    """The expected cost of finishing a new base, if another problem covers that. Starting over then ends this one."""

    @functools.cached_property
    def methods(self) -> frozenset[Method]:
        """The optional methods among the uses. A state records a mark or a level only if one of them depends on it."""
        return frozenset(use.method for use in self.uses if use.method)

    @property
    def is_exact(self) -> bool:
        """Whether the states lose nothing. Those for desecration, fracturing and Whittling are always simplified."""
        return self.resolution == EXACT and self.methods <= {"perfect-essences"}

    @functools.cached_property
    def whittling_level(self) -> int:
        """The level from which a modifier counts as high, or 0 without Whittling. It is that of the lowest wanted tier.

        Clauses that accept very low tiers are passed over.
        """
        if "whittling" not in self.methods:
            return 0
        rollable = self.task.catalog.rollable(self.task.item_level)
        lowest_levels = [
            min((tier.level for tier in rollable if is_wanted((clause,), tier)), default=0) for clause in self.task.goal
        ]
        return min(
            (level for level in lowest_levels if level >= _MIN_WHITTLING_LEVEL), default=2 * _MIN_WHITTLING_LEVEL
        )
