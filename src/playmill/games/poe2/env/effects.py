"""What each kind of use does to the ring, with one sampled outcome. The use must be legal."""

from playmill import kit
from playmill.games.poe2.crafting.catalog import EITHER, NORMAL, PREFIX, SUFFIX
from playmill.games.poe2.crafting.goal import MAX_CLAUSES
from playmill.games.poe2.crafting.legality import essence_removal_side
from playmill.games.poe2.crafting.uses import (
    CORRUPT,
    ESSENCE,
    FRACTURE,
    KEEP_RARITY,
    ORB,
    VAAL_ENCHANT_PROB,
    VAAL_MAX_REROLLS,
    VAAL_REROLL_PROB,
)
from playmill.games.poe2.env.state import RingState, free_slots, groups_sharing_tag, summary_index
from playmill.games.poe2.env.tables import CraftingTables, ModifierRow, UseRow

_ALL_GROUPS = -1  # every bit is set
_MAX_LEVEL = 1 << 30  # above that of any modifier

# This makes the function callable from compiled code. It has no decorator, as its module must not import Numba.
kit.rule(essence_removal_side)


@kit.rule
def apply_use(ring: RingState, tables: CraftingTables, use: UseRow) -> None:
    if use.effect == ORB:
        _apply_orb(ring, tables, use)
    elif use.effect == ESSENCE:
        _apply_essence(ring, tables, use)
    elif use.effect == FRACTURE:
        slot = kit.below(ring.rng, ring.count)
        ring.fractured = tables.modifiers[ring.modifiers[slot]].group_bit
    elif use.effect == CORRUPT:
        _apply_vaal_orb(ring, tables)
    else:  # START_OVER
        _clear_modifiers(ring)
        ring.rarity = NORMAL
        ring.corrupted = False
        ring.enchantment = 0


@kit.rule
def _apply_orb(ring: RingState, tables: CraftingTables, use: UseRow) -> None:
    allowed_groups = groups_sharing_tag(ring, tables) if use.homogenises else _ALL_GROUPS
    if use.clears:
        _clear_modifiers(ring)
    for _ in range(use.num_removed):
        _remove_random_modifier(ring, tables, use.remove_side, use.whittles)
    if use.new_rarity != KEEP_RARITY:
        ring.rarity = use.new_rarity
    for _ in range(use.num_added):
        _add_random_modifier(ring, tables, use, allowed_groups)


@kit.rule
def _apply_essence(ring: RingState, tables: CraftingTables, use: UseRow) -> None:
    # Choose uniformly among the essence's modifiers that fit, by reservoir sampling.
    fits = tables.essence_fits[summary_index(ring, tables)]
    modifier = -1
    num_fitting = 0
    for option in range(use.essence_start, use.essence_stop):
        if fits[option]:
            num_fitting += 1
            if kit.below(ring.rng, num_fitting) == 0:
                modifier = tables.essence_modifiers[option]

    if use.num_removed:
        side = tables.modifiers[modifier].side
        removal_side = essence_removal_side(use.remove_side, side, free_slots(ring, tables, side))
        _remove_random_modifier(ring, tables, removal_side, False)
    else:
        ring.rarity = use.new_rarity
    _add_modifier(ring, tables, modifier)
    ring.crafted = tables.modifiers[modifier].group_bit


@kit.rule
def _apply_vaal_orb(ring: RingState, tables: CraftingTables) -> None:
    ring.corrupted = True
    draw = kit.random(ring.rng)
    if draw < VAAL_REROLL_PROB:
        if ring.groups != ring.fractured:  # some modifier can be removed
            for _ in range(1 + kit.below(ring.rng, VAAL_MAX_REROLLS)):
                _apply_orb(ring, tables, tables.uses[tables.plain_chaos])
    elif draw < VAAL_REROLL_PROB + VAAL_ENCHANT_PROB and tables.num_enchantments > 0:
        ring.enchantment = 1 + kit.below(ring.rng, tables.num_enchantments)


@kit.rule
def _add_random_modifier(ring: RingState, tables: CraftingTables, use: UseRow, allowed_groups: int) -> None:
    """Add a modifier by one weighted draw over both sides together. The draw finds the group, and then the tier."""
    open_groups = 0
    for side in range(2):
        if (use.add_side == side or use.add_side == EITHER) and free_slots(ring, tables, side) > 0:
            open_groups |= tables.groups_by_side[side]
    open_groups &= allowed_groups & ~ring.groups

    # `weight & -bit` is the weight if the bit is 1, and else 0. It avoids a branch that the CPU could not predict.
    group_weights = tables.group_weights[use.pool]
    total_weight = 0
    for group in range(len(group_weights)):
        total_weight += group_weights[group] & -(open_groups >> group & 1)

    draw = kit.below(ring.rng, total_weight)
    for group in range(len(group_weights)):
        weight = group_weights[group] & -(open_groups >> group & 1)
        if draw < weight:
            modifier = tables.group_starts[group]
            while draw >= tables.weights[use.pool, modifier]:
                draw -= tables.weights[use.pool, modifier]
                modifier += 1
            _add_modifier(ring, tables, modifier)
            return
        draw -= weight


@kit.rule
def _remove_random_modifier(ring: RingState, tables: CraftingTables, side: int, whittles: bool) -> None:
    """Remove one of the modifiers on `side` that are not fractured, or if `whittles`, one of the lowest level."""
    # The candidates are the slots of the lowest level so far, where all levels count as 0 without Whittling. Each
    # slot is written to the list, and kept only if the count then grows. That avoids unpredictable branches.
    num_candidates = 0
    lowest_level = _MAX_LEVEL
    for slot in range(ring.count):
        modifier = tables.modifiers[ring.modifiers[slot]]
        is_removable = (modifier.group_bit != ring.fractured) & ((side == EITHER) | (side == modifier.side))
        level = modifier.level * whittles if is_removable else _MAX_LEVEL + 1
        num_candidates = 0 if level < lowest_level else num_candidates
        lowest_level = min(level, lowest_level)
        ring.candidates[num_candidates] = slot
        num_candidates += level == lowest_level

    chosen_slot = ring.candidates[kit.below(ring.rng, num_candidates)]
    removed = tables.modifiers[ring.modifiers[chosen_slot]]
    _update_counts(ring, removed, -1)
    ring.crafted &= ~removed.group_bit
    ring.count = kit.remove(ring.modifiers, chosen_slot, ring.count)


@kit.rule
def _add_modifier(ring: RingState, tables: CraftingTables, modifier: int) -> None:
    ring.modifiers[ring.count] = modifier
    ring.count += 1
    _update_counts(ring, tables.modifiers[modifier], 1)


@kit.rule
def _update_counts(ring: RingState, modifier: ModifierRow, change: int) -> None:
    """Update `held`, `groups` and `found` for a modifier that is added (`change` is 1) or removed (-1)."""
    ring.held[modifier.side] += change
    ring.groups ^= modifier.group_bit
    for clause in range(MAX_CLAUSES):  # a fixed length and no branch, so that the compiler can unroll it
        ring.found[clause] += change * modifier.matches[clause]


@kit.rule
def _clear_modifiers(ring: RingState) -> None:
    ring.count = 0
    ring.held[PREFIX] = 0
    ring.held[SUFFIX] = 0
    ring.found[:] = 0
    ring.groups = 0
    ring.fractured = 0
    ring.crafted = 0
