"""The scripted agent, `poe2@scripted`: a hand-written recipe for the default goal.

It rolls a Magic item with two modifiers. If one of them is good life, it adds a resistance with an essence, and if
one is a good resistance, it adds life. It then uses Exalted Orbs while a suffix is free. In any other case it starts
over.
"""

from playmill import kit
from playmill.games.poe2.crafting.catalog import MAGIC, NORMAL
from playmill.games.poe2.crafting.goal import describe_goal
from playmill.games.poe2.crafting.modifier import SUFFIX
from playmill.games.poe2.env.state import ItemState, clause_progress, free_slots
from playmill.games.poe2.env.tables import CraftingTables
from playmill.games.poe2.goals.loader import DEFAULT_GOAL, NAMED_GOALS
from playmill.games.poe2.task import Task

# The clauses of the default goal.
_LIFE_CLAUSE, _RESISTANCES_CLAUSE = range(2)

# The currencies of the recipe, and their positions in that list. A new base follows them.
_ITEMS = (
    "Greater Orb of Transmutation",
    "Greater Orb of Augmentation",
    "Greater Essence of Insulation",
    "Greater Essence of Grounding",
    "Essence of the Body",
    "Greater Exalted Orb",
)
_TRANSMUTE, _AUGMENT, _FIRE_ESSENCE, _LIGHTNING_ESSENCE, _LIFE_ESSENCE, _EXALT, _START_OVER = range(len(_ITEMS) + 1)


def find_scripted_uses(task: Task) -> list[int]:
    """Return the index of the use for each of the recipe's items, or an empty list if it does not suit the task."""
    if describe_goal(task.goal) != NAMED_GOALS[DEFAULT_GOAL] or task.base.rare_slots[SUFFIX] < 2:
        return []
    available = {use.label: index for index, use in enumerate(task.uses) if task.is_available(use)}
    names = (*_ITEMS, task.catalog.new_base)
    return [available[name] for name in names] if available.keys() >= set(names) else []


@kit.rule
def choose_action(item: ItemState, tables: CraftingTables, action: kit.Action) -> None:
    action.use = tables.scripted_uses[_next_item(item, tables)]


@kit.rule
def _next_item(item: ItemState, tables: CraftingTables) -> int:
    if item.rarity == NORMAL:
        return _TRANSMUTE
    if item.rarity != MAGIC:
        return _EXALT if free_slots(item, tables, SUFFIX) > 0 else _START_OVER
    if item.count < 2:
        return _AUGMENT
    if clause_progress(item, tables, _LIFE_CLAUSE) > 0:
        return _LIGHTNING_ESSENCE if _has_group_of(item, tables, _FIRE_ESSENCE) else _FIRE_ESSENCE
    if clause_progress(item, tables, _RESISTANCES_CLAUSE) > 0 and not _has_group_of(item, tables, _LIFE_ESSENCE):
        return _LIFE_ESSENCE
    return _START_OVER


@kit.rule
def _has_group_of(item: ItemState, tables: CraftingTables, essence: int) -> bool:
    """Return whether the item already has the group of one of the recipe's essences."""
    return bool(item.groups & tables.conflicting_groups[tables.scripted_uses[essence]])
