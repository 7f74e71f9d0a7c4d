"""The single changes of which every use is made: adding, removing and drawing one modifier."""

from playmill import kit
from playmill.games.poe2.crafting.goal import MAX_CLAUSES
from playmill.games.poe2.crafting.modifier import EITHER, PREFIX, SUFFIX
from playmill.games.poe2.env.state import ItemState, barred_elements, free_slots, groups_with_tags
from playmill.games.poe2.env.tables import CraftingTables

ANY_TAGS = -1
NO_MODIFIER = -1
ABOVE_ANY_LEVEL = 1 << 30


@kit.rule
def add_random_modifier(item: ItemState, tables: CraftingTables, pool: int, side: int, tags: int) -> None:
    """Add a modifier that has one of `tags` by one weighted draw, over both sides together if `side` is `EITHER`."""
    open_groups = 0
    for each in range(2):
        if (side == each or side == EITHER) and free_slots(item, tables, each) > 0:
            open_groups |= tables.groups_by_side[each]
    open_groups &= ~item.groups
    if tags != ANY_TAGS:
        open_groups &= groups_with_tags(item, tables, pool, tags)
    modifier = draw_modifier(item, tables, pool, open_groups)
    # The modifiers of one group can differ in their tags, as a wand's skill levels do.
    while tags != ANY_TAGS and modifier != NO_MODIFIER and not tables.modifiers[modifier].tags & tags:
        modifier = draw_modifier(item, tables, pool, open_groups)
    if modifier != NO_MODIFIER:
        add_modifier(item, tables, modifier, draw_roll(item, tables, modifier))


@kit.rule
def draw_modifier(item: ItemState, tables: CraftingTables, pool: int, groups: int) -> int:
    """Draw a modifier of one of `groups` by weight, or return `NO_MODIFIER`. It finds the group, and then the tier."""
    barred = barred_elements(item, tables)
    # `weight & -bit` is the weight if the bit is 1, and else 0. It avoids a branch that the CPU could not predict.
    group_weights = tables.group_weights[barred, pool]
    total_weight = 0
    for group in range(len(group_weights)):
        total_weight += group_weights[group] & -(groups >> group & 1)
    if total_weight == 0:
        return NO_MODIFIER

    weights = tables.weights[barred, pool]
    draw = kit.below(item.rng, total_weight)
    for group in range(len(group_weights)):
        weight = group_weights[group] & -(groups >> group & 1)
        if draw < weight:
            modifier = tables.group_starts[group]
            while draw >= weights[modifier]:
                draw -= weights[modifier]
                modifier += 1
            return int(modifier)
        draw -= weight
    return NO_MODIFIER


@kit.rule
def draw_roll(item: ItemState, tables: CraftingTables, modifier: int) -> int:
    row = tables.modifiers[modifier]
    roll = 0
    if row.num_rolls > 1:
        draw = kit.random(item.rng)
        while draw >= tables.roll_thresholds[row.first_roll + roll]:
            roll += 1
    return roll


@kit.rule
def remove_random_modifier(item: ItemState, tables: CraftingTables, side: int, whittles: bool) -> int:
    """Remove one of the modifiers on `side` that are not fractured, or if `whittles`, one of the lowest level.

    Return the side that it was on.
    """
    # The candidates are the slots of the lowest level so far, where all levels count as 0 without Whittling. Each
    # slot is written to the list, and kept only if the count then grows. That avoids unpredictable branches.
    num_candidates = 0
    lowest_level = ABOVE_ANY_LEVEL
    for slot in range(item.count):
        modifier = tables.modifiers[item.modifiers[slot]]
        is_removable = (modifier.group_bits & item.fractured == 0) & ((side == EITHER) | (side == modifier.side))
        level = modifier.level * whittles if is_removable else ABOVE_ANY_LEVEL + 1
        num_candidates = 0 if level < lowest_level else num_candidates
        lowest_level = min(level, lowest_level)
        item.candidates[num_candidates] = slot
        num_candidates += level == lowest_level
    return remove_modifier(item, tables, item.candidates[kit.below(item.rng, num_candidates)])


@kit.rule
def remove_modifier(item: ItemState, tables: CraftingTables, slot: int) -> int:
    """Remove the modifier in `slot`, and return the side that it was on."""
    modifier = item.modifiers[slot]
    _update_sums(item, tables, modifier, item.rolls[slot], -1)
    item.crafted &= ~tables.modifiers[modifier].group_bits
    if item.desecrated == modifier + 1:
        item.desecrated = 0
    kit.remove(item.rolls, slot, item.count)
    item.count = kit.remove(item.modifiers, slot, item.count)
    return int(tables.modifiers[modifier].side)


@kit.rule
def add_modifier(item: ItemState, tables: CraftingTables, modifier: int, roll: int) -> None:
    item.modifiers[item.count] = modifier
    item.rolls[item.count] = roll
    item.count += 1
    _update_sums(item, tables, modifier, roll, 1)


@kit.rule
def _update_sums(item: ItemState, tables: CraftingTables, modifier: int, roll: int, change: int) -> None:
    """Update `held`, `groups` and `found` for a modifier that is added (`change` is 1) or removed (-1)."""
    row = tables.modifiers[modifier]
    item.held[row.side] += change
    item.groups ^= row.group_bits
    for clause in range(MAX_CLAUSES):  # a fixed length and no branch, so that the compiler can unroll it
        item.found[clause] += change * tables.roll_amounts[row.first_roll + roll, clause]


@kit.rule
def clear_modifiers(item: ItemState) -> None:
    item.count = 0
    item.held[PREFIX] = 0
    item.held[SUFFIX] = 0
    item.found[:] = 0
    item.groups = 0
    item.fractured = 0
    item.crafted = 0
    item.desecrated = 0
