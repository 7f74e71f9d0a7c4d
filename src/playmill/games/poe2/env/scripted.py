"""The scripted player: a hand recipe for the default goal."""

from playmill import kit
from playmill.games.poe2.crafting.catalog import MAGIC, NORMAL, SUFFIX
from playmill.games.poe2.crafting.goal import DEFAULT_GOAL, load_goal
from playmill.games.poe2.crafting.uses import NEW_BASE
from playmill.games.poe2.env.rules import State, progress, room
from playmill.games.poe2.env.tables import Crafting
from playmill.games.poe2.task import Task

_LIFE, _RESISTANCES = range(2)  # the default goal's clauses
_TRANSMUTE, _AUGMENT, _FIRE, _LIGHTNING, _BODY, _EXALT, _START_OVER = range(7)
_ITEMS = (
    "Greater Orb of Transmutation",
    "Greater Orb of Augmentation",
    "Greater Essence of Insulation",
    "Greater Essence of Grounding",
    "Essence of the Body",
    "Greater Exalted Orb",
    NEW_BASE,
)


def recipe_uses(task: Task) -> list[int]:
    """The actions that the recipe takes, or none if it does not suit the task."""
    usable = {
        use.label: number
        for number, use in enumerate(task.uses)
        if use.price(task.prices) is not None and use.level <= task.item_level
    }
    suits = task.goal == load_goal(DEFAULT_GOAL, task.catalog) and task.base.rare_slots[SUFFIX] > 1
    return [usable[item] for item in _ITEMS] if suits and usable.keys() >= set(_ITEMS) else []


@kit.rule
def _next_item(ring: State, tables: Crafting) -> int:
    if ring.rarity == NORMAL:
        return _TRANSMUTE
    if ring.rarity != MAGIC:
        return _EXALT if room(ring, tables, SUFFIX) > 0 else _START_OVER
    if ring.count < 2:
        return _AUGMENT
    if progress(ring, tables, _LIFE) > 0:
        return _LIGHTNING if ring.groups & tables.clashes[tables.recipe[_FIRE]] else _FIRE
    if progress(ring, tables, _RESISTANCES) > 0 and not ring.groups & tables.clashes[tables.recipe[_BODY]]:
        return _BODY
    return _START_OVER


@kit.rule
def scripted(ring: State, tables: Crafting, action: kit.Action) -> None:
    action.use = tables.recipe[_next_item(ring, tables)]
