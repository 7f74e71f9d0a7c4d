"""The scripted agent, `poe2@scripted`: a hand-written recipe for the default goal.

It rolls a Magic ring with two modifiers. If one of them is good life, it adds a resistance with an essence, and if
one is a good resistance, it adds life. It then uses Exalted Orbs while a suffix is free. In any other case it starts
over.
"""

from playmill import kit
from playmill.games.poe2.crafting.catalog import MAGIC, NORMAL, SUFFIX
from playmill.games.poe2.crafting.goal import DEFAULT_GOAL
from playmill.games.poe2.crafting.goal_parser import load_goal
from playmill.games.poe2.crafting.uses import NEW_BASE
from playmill.games.poe2.env.state import RingState, clause_progress, free_slots
from playmill.games.poe2.env.tables import CraftingTables
from playmill.games.poe2.task import Task

# The clauses of the default goal.
_LIFE_CLAUSE, _RESISTANCES_CLAUSE = range(2)

# The items of the recipe, and their positions in that list.
_ITEMS = (
    "Greater Orb of Transmutation",
    "Greater Orb of Augmentation",
    "Greater Essence of Insulation",
    "Greater Essence of Grounding",
    "Essence of the Body",
    "Greater Exalted Orb",
    NEW_BASE,
)
_TRANSMUTE, _AUGMENT, _FIRE_ESSENCE, _LIGHTNING_ESSENCE, _LIFE_ESSENCE, _EXALT, _START_OVER = range(len(_ITEMS))


def find_scripted_uses(task: Task) -> list[int]:
    """Return the index of the use for each of the recipe's items, or an empty list if it does not suit the task."""
    if task.goal != load_goal(DEFAULT_GOAL, task.catalog) or task.base.rare_slots[SUFFIX] < 2:
        return []
    available = {use.label: index for index, use in enumerate(task.uses) if task.is_available(use)}
    if any(item not in available for item in _ITEMS):
        return []
    return [available[item] for item in _ITEMS]


@kit.rule
def choose_action(ring: RingState, tables: CraftingTables, action: kit.Action) -> None:
    action.use = tables.scripted_uses[_next_item(ring, tables)]


@kit.rule
def _next_item(ring: RingState, tables: CraftingTables) -> int:
    if ring.rarity == NORMAL:
        return _TRANSMUTE
    if ring.rarity != MAGIC:
        return _EXALT if free_slots(ring, tables, SUFFIX) > 0 else _START_OVER
    if ring.count < 2:
        return _AUGMENT
    if clause_progress(ring, tables, _LIFE_CLAUSE) > 0:
        return _LIGHTNING_ESSENCE if _has_group_of(ring, tables, _FIRE_ESSENCE) else _FIRE_ESSENCE
    if clause_progress(ring, tables, _RESISTANCES_CLAUSE) > 0 and not _has_group_of(ring, tables, _LIFE_ESSENCE):
        return _LIFE_ESSENCE
    return _START_OVER


@kit.rule
def _has_group_of(ring: RingState, tables: CraftingTables, essence: int) -> bool:
    """Return whether the ring already has the group of one of the recipe's essences."""
    return bool(ring.groups & tables.conflicting_groups[tables.scripted_uses[essence]])
