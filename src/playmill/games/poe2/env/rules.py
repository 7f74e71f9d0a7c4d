"""The compiled game's reset, action mask, step and metrics. An action is a use, or an answer to a reveal."""

from playmill import kit
from playmill.games.poe2.crafting.catalog import NORMAL
from playmill.games.poe2.crafting.modifier import EITHER
from playmill.games.poe2.env.desecration import REROLL, answer_reveal
from playmill.games.poe2.env.effects import apply_use
from playmill.games.poe2.env.state import (
    ItemState,
    free_slots,
    groups_with_tags,
    has_unrevealed,
    is_finished,
    summary_index,
    tags_of,
)
from playmill.games.poe2.env.tables import CraftingTables, UseRow


@kit.rule
def reset(item: ItemState, tables: CraftingTables) -> None:
    """Start with a Normal item, which is not charged for."""
    item.rarity = NORMAL


@kit.rule
def legal(item: ItemState, tables: CraftingTables, action: kit.Action, slot: int, mask: kit.Mask) -> None:
    """Fill the mask from the table for the item's summary, and then apply `modifiers_allow` where it can matter."""
    num_uses = len(tables.uses)
    for answer in range(len(mask) - num_uses):
        mask[num_uses + answer] = item.can_reroll if answer == REROLL else answer < item.num_offers
    if item.num_offers > 0 or has_unrevealed(item, tables):
        for use in range(num_uses):
            mask[use] = tables.revealing_uses[use] and item.num_offers == 0
        return

    summary = summary_index(item, tables)
    is_legal = tables.is_legal[summary]
    conflicting_groups = tables.conflicting_groups
    groups = item.groups
    for use in range(num_uses):
        mask[use] = is_legal[use]
    if groups & tables.any_conflicting_groups[summary]:
        for use in range(num_uses):
            mask[use] &= (conflicting_groups[use] & groups) == 0
    for use in tables.homogenising_uses:
        mask[use] = mask[use] and _can_homogenise(item, tables, tables.uses[use])
    if tables.guarded_fracture >= 0:
        mask[tables.guarded_fracture] = mask[tables.guarded_fracture] and _all_could_be_fractured(item, tables)


@kit.rule
def _all_could_be_fractured(item: ItemState, tables: CraftingTables) -> bool:
    """Return whether each modifier that a Fracturing Orb could pick is one that the goal wants."""
    for slot in range(item.count):
        if not tables.modifiers[item.modifiers[slot]].is_wanted and item.modifiers[slot] + 1 != item.desecrated:
            return False
    return True


@kit.rule
def step(item: ItemState, tables: CraftingTables, action: kit.Action, reward: kit.Channels) -> kit.Outcome:
    """Pay for the chosen use and carry it out, or else answer the reveal."""
    if action.use >= len(tables.uses):
        answer_reveal(item, tables, action.use - len(tables.uses))
    else:
        price = tables.uses[action.use].price
        item.spent += price
        reward.cost -= price
        apply_use(item, tables, action.use)
    return outcome(item, tables)


@kit.rule
def measure(item: ItemState, tables: CraftingTables, out: kit.Channels) -> None:
    out.cost = item.spent


@kit.rule
def outcome(item: ItemState, tables: CraftingTables) -> kit.Outcome:
    """Return success if the item meets the goal, and failure if it is the only item and no use is legal."""
    if item.num_offers > 0:
        return kit.ONGOING
    if is_finished(item, tables):
        return kit.SUCCESS
    if not tables.can_start_over and not _has_legal_use(item, tables):
        return kit.FAILURE
    return kit.ONGOING


@kit.rule
def modifiers_allow(item: ItemState, tables: CraftingTables, use_index: int) -> bool:
    """Return whether a use that is legal for the item's summary is also allowed by the modifiers on it."""
    if tables.conflicting_groups[use_index] & item.groups:
        return False
    use = tables.uses[use_index]
    return not use.homogenises or _can_homogenise(item, tables, use)


@kit.rule
def _can_homogenise(item: ItemState, tables: CraftingTables, use: UseRow) -> bool:
    """Return whether the item has room for as many modifiers with a shared tag as the use adds."""
    candidate_groups = groups_with_tags(item, tables, use.pool, tags_of(item, tables)) & ~item.groups
    num_possible = 0
    for side in range(2):
        if use.add_side == side or use.add_side == EITHER:
            # Count the side's candidate groups, up to its free slots, without a branch.
            groups = candidate_groups & tables.groups_by_side[side]
            for _ in range(free_slots(item, tables, side)):
                num_possible += groups != 0
                groups &= groups - 1  # clears the lowest set bit
    return num_possible >= use.num_added


@kit.rule
def _has_legal_use(item: ItemState, tables: CraftingTables) -> bool:
    is_legal = tables.is_legal[summary_index(item, tables)]
    for use in range(len(is_legal)):
        if is_legal[use] and modifiers_allow(item, tables, use):
            return True
    return False
