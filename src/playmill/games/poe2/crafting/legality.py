"""When the game refuses a use, as far as that does not depend on which modifiers a ring has.

A base has only about a hundred different `RingSummary` values, so the compiled game looks these answers up in a
table. Two refusals do depend on the modifiers: an essence whose group is already on the ring, and a Homogenising
Exaltation with no tag to match. `outcomes` and `env.rules` check those.
"""

from typing import NamedTuple

from playmill.games.poe2.crafting.catalog import EITHER, PREFIX, RARITY_NAMES, SUFFIX, Modifier, RingBase
from playmill.games.poe2.crafting.uses import ESSENCE, FRACTURE, ORB, START_OVER, Use

_MIN_MODIFIERS_TO_FRACTURE = 4
_PLURAL_BY_SIDE = {PREFIX: "prefixes", SUFFIX: "suffixes", EITHER: "modifiers"}


class RingSummary(NamedTuple):
    """The properties of a ring that decide most refusals. It records how many modifiers there are, but not which."""

    base: RingBase
    item_level: int
    rarity: int
    affix_counts: tuple[int, int]  # prefixes, suffixes
    fractured_side: int | None = None
    crafted: bool = False  # whether a modifier came from an essence
    corrupted: bool = False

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
    """Return the side from which an essence removes a modifier of a Rare ring.

    A Crystallisation omen chooses the side. Without one, the essence must make room on its own modifier's side if
    that has no `free_slots`, and otherwise removes from either. The compiled rules call this too.
    """
    return modifier_side if omen_side == EITHER and free_slots == 0 else omen_side


def essence_fits(ring: RingSummary, use: Use, modifier: Modifier) -> bool:
    """Return whether the essence `use` can carry out its removal, if it has one, and then has room for `modifier`."""
    free_slots = ring.free_slots(modifier.side, use)
    if not use.num_removed:
        return free_slots > 0
    side = essence_removal_side(use.remove_side, modifier.side, free_slots)
    return ring.num_removable(side) > 0 and (free_slots > 0 or side == modifier.side)


def refusal_reason(ring: RingSummary, use: Use) -> str | None:
    """Return why `use` cannot be carried out in full, or None if the ring's summary allows it."""
    if use.effect == START_OVER:
        return None
    if ring.corrupted:
        return "the ring is corrupted"
    if ring.rarity not in use.rarities:
        wanted = " or ".join(RARITY_NAMES[rarity] for rarity in use.rarities)
        return f"it needs a {wanted} ring, and this one is {RARITY_NAMES[ring.rarity]}"
    if ring.item_level < use.min_item_level:
        return f"it needs item level {use.min_item_level}"
    if ring.num_removable(use.remove_side) < use.num_removed:
        return f"the ring has too few {_PLURAL_BY_SIDE[use.remove_side]} that can be removed"

    if use.effect == ORB:
        makes_room = use.clears or use.num_removed > 0
        if not makes_room and ring.free_slots(use.add_side, use) < use.num_added:
            return f"the ring has too few free slots for {_PLURAL_BY_SIDE[use.add_side]}"
    elif use.effect == ESSENCE:
        if ring.crafted:
            return "the ring already has a crafted modifier"
        if not any(essence_fits(ring, use, modifier) for modifier in use.essence_modifiers):
            return "there would be no room for its modifier"
    elif use.effect == FRACTURE:
        has_too_few = sum(ring.affix_counts) < _MIN_MODIFIERS_TO_FRACTURE
        if has_too_few or ring.fractured_side is not None:
            return f"it needs at least {_MIN_MODIFIERS_TO_FRACTURE} modifiers, none of them fractured"
    return None
