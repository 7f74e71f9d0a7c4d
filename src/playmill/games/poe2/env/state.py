"""The state of the compiled game, which is the ring in hand, and the functions that read it."""

from typing import Annotated

from playmill import kit
from playmill.games.poe2.crafting.catalog import EITHER, MAX_SLOTS, PREFIX, SUFFIX
from playmill.games.poe2.crafting.goal import MAX_CLAUSES
from playmill.games.poe2.env.tables import CraftingTables


class RingState(kit.Record):
    """The ring in hand. All zeros is a Normal ring. Checkpoints store the fields' names, types and order."""

    rarity: kit.i32
    count: kit.i32  # the number of modifiers
    modifiers: Annotated[kit.Array[kit.i32], MAX_SLOTS]  # the first `count` are indices into the tables' modifiers
    held: Annotated[kit.Array[kit.i32], 2]  # the numbers of prefixes and of suffixes
    found: Annotated[kit.Array[kit.i8], MAX_CLAUSES]  # by clause: the number of modifiers that match it
    groups: kit.i64  # the bitset of the modifiers' groups
    fractured: kit.i64  # the group bit of the fractured modifier, or 0
    crafted: kit.i64  # the group bit of the modifier that came from an essence, or 0
    corrupted: bool
    enchantment: kit.i32  # counted from 1, or 0 for none
    spent: kit.f64  # exalted orbs in this episode, including those spent on earlier bases
    candidates: Annotated[kit.Array[kit.i8], MAX_SLOTS]  # scratch: the slots that a removal chooses from
    rng: kit.Rng


@kit.rule
def free_slots(ring: RingState, tables: CraftingTables, side: int) -> int:
    return int(tables.slots[ring.rarity, side] - ring.held[side])


@kit.rule
def summary_index(ring: RingState, tables: CraftingTables) -> int:
    """Return the ring's row in the legality tables."""
    fractured_side = EITHER
    if ring.fractured:
        for slot in range(ring.count):
            modifier = tables.modifiers[ring.modifiers[slot]]
            if modifier.group_bit == ring.fractured:
                fractured_side = modifier.side
    prefixes = ring.held[PREFIX]
    suffixes = ring.held[SUFFIX]
    crafted = int(ring.crafted != 0)
    return int(tables.summary_indices[ring.rarity, prefixes, suffixes, fractured_side, crafted, int(ring.corrupted)])


@kit.rule
def groups_sharing_tag(ring: RingState, tables: CraftingTables) -> int:
    """Return the bitset of the groups that share a tag with any of the ring's modifiers."""
    groups = 0
    for slot in range(ring.count):
        groups |= tables.modifiers[ring.modifiers[slot]].groups_sharing_tag
    return groups


@kit.rule
def clause_progress(ring: RingState, tables: CraftingTables, clause: int) -> int:
    """Return how many of the modifiers that a clause needs are on the ring."""
    return int(min(ring.found[clause], tables.needed[clause]))


@kit.rule
def is_finished(ring: RingState, tables: CraftingTables) -> bool:
    """Return whether the ring meets the goal."""
    for clause in range(len(tables.needed)):
        if ring.found[clause] < tables.needed[clause]:
            return False
    return True
