"""What each kind of use does to the item, with one sampled outcome. The use must be legal."""

from playmill import kit
from playmill.games.poe2.crafting.catalog import NORMAL
from playmill.games.poe2.crafting.legality import essence_removal_side
from playmill.games.poe2.crafting.uses import (
    CORRUPT,
    DESECRATE,
    ESSENCE,
    FRACTURE,
    KEEP_RARITY,
    ORB,
    REVEAL,
    VAAL_ENCHANT_PROB,
    VAAL_MAX_REROLLS,
    VAAL_REROLL_PROB,
)
from playmill.games.poe2.env.changes import (
    ANY_TAGS,
    add_modifier,
    add_random_modifier,
    clear_modifiers,
    draw_roll,
    remove_modifier,
    remove_random_modifier,
)
from playmill.games.poe2.env.desecration import apply_bone, start_reveal
from playmill.games.poe2.env.state import ItemState, desecrated_slot, free_slots, summary_index, tags_of
from playmill.games.poe2.env.tables import CraftingTables, UseRow

# This makes the function callable from compiled code. It has no decorator, as its module must not import Numba.
kit.rule(essence_removal_side)


@kit.rule
def apply_use(item: ItemState, tables: CraftingTables, use_index: int) -> None:
    use = tables.uses[use_index]
    if use.effect == ORB:
        _apply_orb(item, tables, use)
    elif use.effect == ESSENCE:
        _apply_essence(item, tables, use)
    elif use.effect == FRACTURE:
        _apply_fracturing_orb(item, tables)
    elif use.effect == DESECRATE:
        apply_bone(item, tables, use.add_side)
        start_reveal(item, tables, use_index)
    elif use.effect == REVEAL:
        start_reveal(item, tables, use_index)
    elif use.effect == CORRUPT:
        _apply_vaal_orb(item, tables)
    else:  # START_OVER
        clear_modifiers(item)
        item.rarity = NORMAL
        item.corrupted = False
        item.enchantment = 0


@kit.rule
def _apply_orb(item: ItemState, tables: CraftingTables, use: UseRow) -> None:
    tags = tags_of(item, tables) if use.homogenises else ANY_TAGS
    if use.clears:
        clear_modifiers(item)
    if use.removes_desecrated:
        remove_modifier(item, tables, desecrated_slot(item))
    else:
        for _ in range(use.num_removed):
            remove_random_modifier(item, tables, use.remove_side, use.whittles)
    if use.new_rarity != KEEP_RARITY:
        item.rarity = use.new_rarity
    for _ in range(use.num_added):
        add_random_modifier(item, tables, use.pool, use.add_side, tags)


@kit.rule
def _apply_essence(item: ItemState, tables: CraftingTables, use: UseRow) -> None:
    # Choose uniformly among the essence's modifiers that fit, by reservoir sampling.
    fits = tables.essence_fits[summary_index(item, tables)]
    modifier = -1
    num_fitting = 0
    for option in range(use.essence_start, use.essence_stop):
        if fits[option]:
            num_fitting += 1
            if kit.below(item.rng, num_fitting) == 0:
                modifier = tables.essence_modifiers[option]

    if use.num_removed:
        side = tables.modifiers[modifier].side
        removal_side = essence_removal_side(use.remove_side, side, free_slots(item, tables, side))
        remove_random_modifier(item, tables, removal_side, False)
    else:
        item.rarity = use.new_rarity
    add_modifier(item, tables, modifier, draw_roll(item, tables, modifier))
    item.crafted = tables.modifiers[modifier].group_bits


@kit.rule
def _apply_fracturing_orb(item: ItemState, tables: CraftingTables) -> None:
    skipped_slot = desecrated_slot(item)
    slot = kit.below(item.rng, item.count - int(skipped_slot >= 0))
    if 0 <= skipped_slot <= slot:
        slot += 1
    item.fractured = tables.modifiers[item.modifiers[slot]].group_bits


@kit.rule
def _apply_vaal_orb(item: ItemState, tables: CraftingTables) -> None:
    item.corrupted = True
    draw = kit.random(item.rng)
    if draw < VAAL_REROLL_PROB:
        if item.groups != item.fractured:  # some modifier can be removed
            for _ in range(1 + kit.below(item.rng, VAAL_MAX_REROLLS)):
                _apply_orb(item, tables, tables.uses[tables.plain_chaos])
    elif draw < VAAL_REROLL_PROB + VAAL_ENCHANT_PROB and tables.num_enchantments > 0:
        item.enchantment = 1 + kit.below(item.rng, tables.num_enchantments)
