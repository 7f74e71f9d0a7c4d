"""The compiled game's reset, action mask, step and metrics. An action is the index of a use."""

from playmill import kit
from playmill.games.poe2.crafting.catalog import EITHER, NORMAL
from playmill.games.poe2.env.effects import apply_use
from playmill.games.poe2.env.state import RingState, free_slots, groups_sharing_tag, is_finished, summary_index
from playmill.games.poe2.env.tables import CraftingTables, UseRow


@kit.rule
def reset(ring: RingState, tables: CraftingTables) -> None:
    """Start with a Normal ring, which is not charged for."""
    ring.rarity = NORMAL


@kit.rule
def legal(ring: RingState, tables: CraftingTables, action: kit.Action, slot: int, mask: kit.Mask) -> None:
    """Fill the mask from the table for the ring's summary, and then apply `modifiers_allow` where it can matter."""
    summary = summary_index(ring, tables)
    is_legal = tables.is_legal[summary]
    conflicting_groups = tables.conflicting_groups
    groups = ring.groups
    for use in range(len(mask)):
        mask[use] = is_legal[use]
    if groups & tables.any_conflicting_groups[summary]:
        for use in range(len(mask)):
            mask[use] &= (conflicting_groups[use] & groups) == 0
    for use in tables.homogenising_uses:
        mask[use] = mask[use] and _can_homogenise(ring, tables, tables.uses[use])


@kit.rule
def step(ring: RingState, tables: CraftingTables, action: kit.Action, reward: kit.Channels) -> kit.Outcome:
    """Pay for the chosen use, and carry it out."""
    use = tables.uses[action.use]
    ring.spent += use.price
    reward.cost -= use.price
    apply_use(ring, tables, use)
    return outcome(ring, tables)


@kit.rule
def measure(ring: RingState, tables: CraftingTables, out: kit.Channels) -> None:
    out.cost = ring.spent


@kit.rule
def outcome(ring: RingState, tables: CraftingTables) -> kit.Outcome:
    """Return success if the ring meets the goal, and failure if it is the only ring and no use is legal."""
    if is_finished(ring, tables):
        return kit.SUCCESS
    if not tables.can_start_over and not _has_legal_use(ring, tables):
        return kit.FAILURE
    return kit.ONGOING


@kit.rule
def modifiers_allow(ring: RingState, tables: CraftingTables, use_index: int) -> bool:
    """Return whether a use that is legal for the ring's summary is also allowed by the modifiers on it."""
    if tables.conflicting_groups[use_index] & ring.groups:
        return False
    use = tables.uses[use_index]
    return not use.homogenises or _can_homogenise(ring, tables, use)


@kit.rule
def _can_homogenise(ring: RingState, tables: CraftingTables, use: UseRow) -> bool:
    """Return whether the ring has room for as many modifiers with a shared tag as the use adds."""
    candidate_groups = groups_sharing_tag(ring, tables) & ~ring.groups
    num_possible = 0
    for side in range(2):
        if use.add_side == side or use.add_side == EITHER:
            # Count the side's candidate groups, up to its free slots, without a branch.
            groups = candidate_groups & tables.groups_by_side[side]
            for _ in range(free_slots(ring, tables, side)):
                num_possible += groups != 0
                groups &= groups - 1  # clears the lowest set bit
    return num_possible >= use.num_added


@kit.rule
def _has_legal_use(ring: RingState, tables: CraftingTables) -> bool:
    is_legal = tables.is_legal[summary_index(ring, tables)]
    for use in range(len(is_legal)):
        if is_legal[use] and modifiers_allow(ring, tables, use):
            return True
    return False
