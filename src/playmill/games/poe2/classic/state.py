"""What the classic layout and the shaped rewards remember besides the item. Checkpoints store the fields' names."""

from typing import Annotated

from playmill import kit
from playmill.games.poe2.classic.tables import (
    FIRST_RESISTANCE,
    NUM_FAMILIES,
    NUM_OMENS,
    NUM_TRACKED_GROUPS,
    ClassicTables,
)
from playmill.games.poe2.crafting.catalog import RARE
from playmill.games.poe2.crafting.modifier import PREFIX, SUFFIX
from playmill.games.poe2.env.state import ItemState, clause_progress, free_slots


class ItemStats(kit.Record):
    """Statistics of an item. The shaped rewards pay for changes in them."""

    rarity: kit.i32
    count: kit.i32  # the number of modifiers
    gap: kit.i32  # the difference between the numbers of prefixes and suffixes
    resistances: kit.i32  # the number of resistance modifiers, of any tier
    tiers: Annotated[kit.Array[kit.i16], NUM_TRACKED_GROUPS]  # 0 where the group is absent
    full: Annotated[kit.Array[bool], 2]  # by side: whether it has modifiers and no free slot
    blocked: bool  # whether it is Rare, and its suffixes are full without the goal's resistances
    quality: kit.f64  # the mean over all modifiers
    score: kit.f64


class ClassicItemState(ItemState):
    """The item in hand, and the history of the episode. `RewardConstants` explains the terms."""

    before: ItemStats  # before the latest step
    now: ItemStats
    steps: kit.i32
    omens: kit.i32  # the bitset of the active omens
    omens_waiting: kit.i32  # the number of active omens
    omens_bought: kit.i32
    omen_steps: Annotated[kit.Array[kit.i32], NUM_OMENS]  # the step at which each was last activated
    family_uses: Annotated[kit.Array[kit.i32], NUM_FAMILIES]  # how often each family has been used
    idle_family: kit.i32  # the family of the latest step
    idle_run: kit.i32  # the number of idle steps in a row with that family
    deterministic_run: kit.i32  # the number of deterministic uses in a row
    has_advanced: bool  # whether any step was not idle
    steps_full: Annotated[kit.Array[kit.i32], 2]  # by side: for how many steps it has been congested
    churn: kit.i32


@kit.rule
def reset(item: ClassicItemState, tables: ClassicTables) -> None:
    update_stats(item, tables)


@kit.rule
def goal_share(item: ClassicItemState, tables: ClassicTables, of_resistances: bool) -> float:
    """Return the share of the goal's resistances that the item has or, if not `of_resistances`, of the goal's rest."""
    progress = 0
    needed = 0
    for clause in range(len(tables.needed)):
        if tables.is_resistance_clause[clause] == of_resistances:
            progress += clause_progress(item, tables, clause)
            needed += tables.sizes[clause]
    return progress / needed if needed else 1.0


@kit.rule
def update_stats(item: ClassicItemState, tables: ClassicTables) -> None:
    """Move `item.now` to `item.before`, and compute `item.now` for the item as it is."""
    kit.copy(item.before, item.now)
    now = item.now
    now.rarity = item.rarity
    now.count = item.count
    now.gap = abs(item.held[PREFIX] - item.held[SUFFIX])

    now.resistances = 0
    now.quality = 0.0
    now.tiers[:] = 0
    resistance_quality = 0.0
    for slot in range(item.count):
        modifier = tables.classic_modifiers[item.modifiers[slot]]
        now.quality += modifier.quality / item.count
        if modifier.tracked_group >= 0:
            now.tiers[modifier.tracked_group] = modifier.tier
        if modifier.tracked_group >= FIRST_RESISTANCE:
            now.resistances += 1
            resistance_quality += modifier.quality

    for side in range(2):
        now.full[side] = item.held[side] > 0 and free_slots(item, tables, side) == 0
    resistance_share = goal_share(item, tables, True)
    now.blocked = item.rarity == RARE and now.full[SUFFIX] != 0 and resistance_share < 1

    constants = tables.constants[0]
    now.score = (
        constants.score_life_share * goal_share(item, tables, False)
        + constants.score_resistance_share * resistance_share
        + constants.score_quality_share * min(resistance_quality / constants.score_full_quality, 1.0)
    )
