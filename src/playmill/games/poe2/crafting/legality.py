"""When the game refuses a use, as far as that does not depend on which modifiers an item has.

A base has only some hundreds of different `ItemSummary` values, so the compiled game looks these answers up in a
table. Two refusals do depend on the modifiers: an essence whose group is already on the item, and a Homogenising
Exaltation with no tag to match. `outcomes` and `env.rules` check those.
"""

from typing import NamedTuple

from playmill.games.poe2.crafting.catalog import RARITY_NAMES, Base
from playmill.games.poe2.crafting.modifier import EITHER, PREFIX, SIDE_NAMES, SIDES, SUFFIX, Modifier
from playmill.games.poe2.crafting.uses import DESECRATE, ESSENCE, FRACTURE, ORB, REVEAL, START_OVER, Use

MIN_MODIFIERS_TO_FRACTURE = 4
_PLURAL_BY_SIDE = {PREFIX: "prefixes", SUFFIX: "suffixes", EITHER: "modifiers"}


class ItemSummary(NamedTuple):
    """The properties of an item that decide most refusals. It records how many modifiers there are, but not which."""

    base: Base
    item_level: int
    rarity: int
    affix_counts: tuple[int, int]  # prefixes, suffixes
    fractured_side: int | None = None
    crafted: bool = False  # whether a modifier came from an essence
    corrupted: bool = False
    desecrated: bool = False  # whether a modifier came from a bone, be it revealed or not
    unrevealed_side: int | None = None
    abyssal_side: int | None = None  # the side of a mark that the next bone replaces

    def num_removable(self, side: int) -> int:
        """Return how many modifiers on `side` are not fractured."""
        if side == EITHER:
            return self.num_removable(PREFIX) + self.num_removable(SUFFIX)
        count = self.affix_counts[side]
        return count - 1 if self.fractured_side == side else count

    def free_slots(self, side: int, use: Use) -> int:
        """Return how many slots on `side` are free once `use` has changed the rarity."""
        if side == EITHER:
            return self.free_slots(PREFIX, use) + self.free_slots(SUFFIX, use)
        return self.base.slots(use.rarity_after(self.rarity))[side] - self.affix_counts[side]


def essence_removal_side(omen_side: int, modifier_side: int, free_slots: int) -> int:
    """Return the side from which an essence removes a modifier of a Rare item.

    A Crystallisation omen chooses the side. Without one, the essence must make room on its own modifier's side if
    that has no `free_slots`, and otherwise removes from either. The compiled rules call this too.
    """
    return modifier_side if omen_side == EITHER and free_slots == 0 else omen_side


def essence_fits(item: ItemSummary, use: Use, modifier: Modifier) -> bool:
    """Return whether the essence `use` can carry out its removal, if it has one, and then has room for `modifier`."""
    free_slots = item.free_slots(modifier.side, use)
    if not use.num_removed:
        return free_slots > 0
    side = essence_removal_side(use.remove_side, modifier.side, free_slots)
    return item.num_removable(side) > 0 and (free_slots > 0 or side == modifier.side)


def bone_sides(item: ItemSummary, use: Use) -> list[int]:
    """Return the sides on which a bone may put its modifier. If they are full, it first removes a modifier there."""
    allowed = [side for side in SIDES if use.add_side in (side, EITHER)]
    if item.abyssal_side is not None:
        return [side for side in allowed if side == item.abyssal_side]
    with_room = [side for side in allowed if item.free_slots(side, use) > 0]
    return with_room or [side for side in allowed if item.num_removable(side) > 0]


def refusal_reason(item: ItemSummary, use: Use) -> str | None:
    """Return why `use` cannot be carried out in full, or None if the item's summary allows it."""
    if use.effect == START_OVER:
        return None
    if item.corrupted:
        return "the item is corrupted"
    if item.rarity not in use.rarities:
        wanted = " or ".join(RARITY_NAMES[rarity] for rarity in use.rarities)
        return f"it needs a {wanted} item, and this one is {RARITY_NAMES[item.rarity]}"
    if item.item_level < use.min_item_level:
        return f"it needs item level {use.min_item_level}"
    if item.item_level > use.max_item_level:
        return f"it works only up to item level {use.max_item_level}"
    if use.removes_desecrated and not item.desecrated:
        return "the item has no desecrated modifier"
    if item.num_removable(use.remove_side) < use.num_removed:
        return f"the item has too few {_PLURAL_BY_SIDE[use.remove_side]} that can be removed"

    if use.effect == ORB:
        makes_room = use.clears or use.num_removed > 0
        if not makes_room and item.free_slots(use.add_side, use) < use.num_added:
            return f"the item has too few free slots for {_PLURAL_BY_SIDE[use.add_side]}"
    elif use.effect == ESSENCE:
        if item.crafted:
            return "the item already has a crafted modifier"
        if not any(essence_fits(item, use, modifier) for modifier in use.essence_modifiers):
            return "there would be no room for its modifier"
    elif use.effect == FRACTURE:
        has_too_few = sum(item.affix_counts) < MIN_MODIFIERS_TO_FRACTURE
        if has_too_few or item.fractured_side is not None:
            return f"it needs at least {MIN_MODIFIERS_TO_FRACTURE} modifiers, none of them fractured"
    elif use.effect == DESECRATE:
        return _bone_refusal(item, use)
    elif use.effect == REVEAL and item.unrevealed_side is None:
        return "the item has no unrevealed modifier"
    return None


def _bone_refusal(item: ItemSummary, use: Use) -> str | None:
    if item.desecrated:
        return "the item already has a desecrated modifier"
    sides = bone_sides(item, use)
    if not sides:
        return "there would be no room for its modifier"
    for side in sides:
        if use.lord and not any(each.side == side and each.level <= item.item_level for each in use.lord_modifiers):
            return f"{use.lord} has no {SIDE_NAMES[side]} for this item"
    return None
