"""Exploring starts: random items that are already partly crafted, on which some envs begin each rollout.

A policy that never gets near the goal learns nothing about the last steps, and one that avoids a kind of item never
learns what that item is worth. These starts show it both. Evaluation always begins on a Normal item.
"""

from playmill import kit
from playmill.games.poe2.crafting.catalog import MAGIC, NORMAL, RARE
from playmill.games.poe2.crafting.modifier import EITHER, PREFIX, SUFFIX
from playmill.games.poe2.crafting.uses import DESECRATE
from playmill.games.poe2.env.changes import ANY_TAGS, add_modifier, add_random_modifier, clear_modifiers, draw_roll
from playmill.games.poe2.env.effects import apply_use
from playmill.games.poe2.env.state import ItemState, amount_of, barred_elements, free_slots, is_finished, summary_index
from playmill.games.poe2.env.tables import CraftingTables

_MAGIC_PROB = 0.25
_WANTED_PROB = 0.6  # of each modifier
_MARK_PROB = 0.3  # of a crafted modifier, and of a desecrated one
_FRACTURE_PROB = 0.05
_REVEAL_PROB = 0.1
_PLAIN_POOL = 0


@kit.rule
def reset(item: ItemState, tables: CraftingTables) -> None:
    item.rarity = MAGIC if kit.random(item.rng) < _MAGIC_PROB else RARE
    num_slots = tables.slots[item.rarity, PREFIX] + tables.slots[item.rarity, SUFFIX]
    for _ in range(1 + kit.below(item.rng, num_slots)):
        if not (kit.random(item.rng) < _WANTED_PROB and _try_to_add_wanted(item, tables)):
            add_random_modifier(item, tables, _PLAIN_POOL, EITHER, ANY_TAGS)
    if item.rarity == RARE:
        _add_marks(item, tables)
        if kit.random(item.rng) < _REVEAL_PROB:
            _try_to_use_bone(item, tables)
    if is_finished(item, tables):
        clear_modifiers(item)
        item.rarity = NORMAL
        item.num_offers = 0
        item.can_reroll = False


@kit.rule
def _try_to_add_wanted(item: ItemState, tables: CraftingTables) -> bool:
    """Draw a modifier that counts for a random clause, add it if it fits, and return whether it did."""
    clause = kit.below(item.rng, len(tables.needed))
    modifier = -1
    total_amount = 0
    for candidate in tables.wanted_modifiers:  # reservoir sampling, by the amount of the best roll
        amount = max(amount_of(tables, candidate, tables.modifiers[candidate].num_rolls - 1, clause), 0)
        total_amount += amount
        if amount > 0 and kit.below(item.rng, total_amount) < amount:
            modifier = candidate
    if modifier < 0:
        return False
    row = tables.modifiers[modifier]
    is_barred = tables.weights[barred_elements(item, tables), _PLAIN_POOL, modifier] == 0
    if is_barred or row.group_bits & item.groups or free_slots(item, tables, row.side) == 0:
        return False
    add_modifier(item, tables, modifier, draw_roll(item, tables, modifier))
    return True


@kit.rule
def _add_marks(item: ItemState, tables: CraftingTables) -> None:
    """Mark up to three different modifiers. Only a wanted one is fractured, as another could rule the goal out."""
    first = tables.modifiers[item.modifiers[0]]
    if first.is_wanted and kit.random(item.rng) < _FRACTURE_PROB:
        item.fractured = first.group_bits
    if item.count > 1 and kit.random(item.rng) < _MARK_PROB:
        item.crafted = tables.modifiers[item.modifiers[1]].group_bits
    if item.count > 2 and kit.random(item.rng) < _MARK_PROB:
        item.desecrated = item.modifiers[2] + 1


@kit.rule
def _try_to_use_bone(item: ItemState, tables: CraftingTables) -> None:
    """Use a random one of the legal bones, if there is one, so that the episode starts with a choice of offers."""
    is_legal = tables.is_legal[summary_index(item, tables)]
    chosen = -1
    num_legal = 0
    for use in range(len(tables.uses)):
        if is_legal[use] and tables.uses[use].effect == DESECRATE:
            num_legal += 1
            if kit.below(item.rng, num_legal) == 0:
                chosen = use
    if chosen >= 0:
        apply_use(item, tables, chosen)
