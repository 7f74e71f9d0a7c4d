"""The state of the compiled game, which is the item in hand, and the functions that read it."""

from typing import Annotated

from playmill import kit
from playmill.games.poe2.crafting.catalog import MAX_SLOTS
from playmill.games.poe2.crafting.goal import MAX_CLAUSES
from playmill.games.poe2.crafting.modifier import EITHER, PREFIX, SUFFIX
from playmill.games.poe2.crafting.offers import NUM_OFFERS
from playmill.games.poe2.env.tables import CraftingTables


class ItemState(kit.Record):
    """The item in hand. All zeros is a Normal item. Checkpoints store the fields' names, types and order."""

    rarity: kit.i32
    count: kit.i32  # the number of modifiers
    modifiers: Annotated[kit.Array[kit.i32], MAX_SLOTS]  # the first `count` are indices into the tables' modifiers
    rolls: Annotated[kit.Array[kit.i32], MAX_SLOTS]  # by slot: the modifier's roll, counted from its `first_roll`
    held: Annotated[kit.Array[kit.i32], 2]  # the numbers of prefixes and of suffixes
    found: Annotated[kit.Array[kit.i32], MAX_CLAUSES]  # by clause: the sum of the modifiers' amounts
    groups: kit.i64  # the bitset of the modifiers' groups
    fractured: kit.i64  # the group bits of the fractured modifier, or 0
    crafted: kit.i64  # the group bits of the modifier that came from an essence, or 0
    desecrated: kit.i32  # the index of the modifier that came from a bone, plus 1, or 0
    corrupted: bool
    enchantment: kit.i32  # counted from 1, or 0 for none

    # A reveal, which waits for the agent's choice while `num_offers` is above 0.
    num_offers: kit.i32
    offers: Annotated[kit.Array[kit.i32], NUM_OFFERS]  # modifiers, the one that adds most to the goal first
    offer_rolls: Annotated[kit.Array[kit.i32], NUM_OFFERS]
    offering_use: kit.i32
    can_reroll: bool

    spent: kit.f64  # exalted orbs in this episode, including those spent on earlier bases
    candidates: Annotated[kit.Array[kit.i8], MAX_SLOTS]  # scratch: the slots that a removal chooses from
    rng: kit.Rng


@kit.rule
def free_slots(item: ItemState, tables: CraftingTables, side: int) -> int:
    return int(tables.slots[item.rarity, side] - item.held[side])


@kit.rule
def summary_index(item: ItemState, tables: CraftingTables) -> int:
    """Return the item's row in the legality tables."""
    fractured_side = EITHER
    if item.fractured:
        for slot in range(item.count):
            modifier = tables.modifiers[item.modifiers[slot]]
            if modifier.group_bits == item.fractured:
                fractured_side = modifier.side
    if item.corrupted:
        return 0
    prefixes = item.held[PREFIX]
    suffixes = item.held[SUFFIX]
    crafted = int(item.crafted != 0)
    desecrated = int(item.desecrated != 0)
    slot = abyssal_slot(item, tables)
    abyssal_side = EITHER if slot < 0 else tables.modifiers[item.modifiers[slot]].side
    indices = tables.summary_indices
    return int(indices[item.rarity, prefixes, suffixes, fractured_side, crafted, desecrated, abyssal_side])


@kit.rule
def abyssal_slot(item: ItemState, tables: CraftingTables) -> int:
    """Return the slot of the mark that the next bone replaces, or -1."""
    if item.groups & tables.abyssal_group & ~item.fractured:
        for slot in range(item.count):
            if tables.modifiers[item.modifiers[slot]].group_bits == tables.abyssal_group:
                return slot
    return -1


@kit.rule
def desecrated_slot(item: ItemState) -> int:
    """Return the slot of the modifier that came from a bone, or -1."""
    for slot in range(item.count):
        if item.modifiers[slot] + 1 == item.desecrated:
            return slot
    return -1


@kit.rule
def has_unrevealed(item: ItemState, tables: CraftingTables) -> bool:
    return bool(item.desecrated > tables.first_unrevealed)


@kit.rule
def barred_elements(item: ItemState, tables: CraftingTables) -> int:
    """Return the bitset of the damage types whose modifiers cannot be added."""
    barred = 0
    if len(tables.weights) > 1:
        for slot in range(item.count):
            barred |= tables.modifiers[item.modifiers[slot]].barred_elements
    return barred


@kit.rule
def tags_of(item: ItemState, tables: CraftingTables) -> int:
    """Return the bitset of the tags of the item's modifiers."""
    tags = 0
    for slot in range(item.count):
        tags |= tables.modifiers[item.modifiers[slot]].tags
    return tags


@kit.rule
def groups_with_tags(item: ItemState, tables: CraftingTables, pool: int, tags: int) -> int:
    """Return the bitset of the groups from which the item could roll a modifier with one of `tags`."""
    weights = tables.weights[barred_elements(item, tables), pool]
    groups = 0
    for modifier in range(len(weights)):
        if weights[modifier] > 0 and tables.modifiers[modifier].tags & tags:
            groups |= tables.modifiers[modifier].group_bits
    return groups


@kit.rule
def amount_of(tables: CraftingTables, modifier: int, roll: int, clause: int) -> int:
    """Return what one roll of a modifier adds to a clause."""
    return int(tables.roll_amounts[tables.modifiers[modifier].first_roll + roll, clause])


@kit.rule
def clause_amount(item: ItemState, tables: CraftingTables, clause: int) -> int:
    """Return the item's amount for a clause, up to what the clause needs."""
    return int(min(tables.start_amounts[item.rarity, clause] + item.found[clause], tables.needed[clause]))


@kit.rule
def clause_progress(item: ItemState, tables: CraftingTables, clause: int) -> int:
    """Return how many of a clause's parts the item has. `goal.clause_size` explains them."""
    amount = clause_amount(item, tables, clause)
    if tables.sizes[clause] == tables.needed[clause]:
        return amount
    return int(amount == tables.needed[clause])


@kit.rule
def is_finished(item: ItemState, tables: CraftingTables) -> bool:
    """Return whether the item meets the goal."""
    for clause in range(len(tables.needed)):
        if clause_amount(item, tables, clause) < tables.needed[clause]:
            return False
    return True
