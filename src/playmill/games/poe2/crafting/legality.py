"""When a use is refused, judged by a ring's outline. The compiled game tabulates these answers."""

from typing import NamedTuple

from playmill.games.poe2.crafting.catalog import EITHER, PREFIX, RARITY_NAMES, SUFFIX, Base, Modifier
from playmill.games.poe2.crafting.uses import ESSENCE, FRACTURE, ORB, START_OVER, UNCHANGED, Use

_FRACTURE_NEEDS = 4  # modifiers
_WORDS = ("prefixes", "suffixes", "modifiers")


class Outline(NamedTuple):
    """All that decides whether a use is allowed, except which groups are on the ring."""

    base: Base
    item_level: int
    rarity: int
    held: tuple[int, int]  # prefixes, suffixes
    fractured_side: int | None = None
    crafted: bool = False
    corrupted: bool = False

    def removable(self, side: int) -> int:
        if side == EITHER:
            return self.removable(PREFIX) + self.removable(SUFFIX)
        return self.held[side] - (self.fractured_side == side)

    def room(self, side: int, use: Use) -> int:
        """Free slots, under the rarity that `use` leaves."""
        if side == EITHER:
            return self.room(PREFIX, use) + self.room(SUFFIX, use)
        return self.base.slots(self.rarity if use.makes == UNCHANGED else use.makes)[side] - self.held[side]


def essence_removal_side(omen_side: int, own_side: int, room: int) -> int:
    """Where an essence removes from: its omen's side, else its own side if that is full, else anywhere."""
    return own_side if omen_side == EITHER and room == 0 else omen_side


def essence_fits(ring: Outline, use: Use, modifier: Modifier) -> bool:
    room = ring.room(modifier.side, use)
    if not use.removes:
        return room > 0
    side = essence_removal_side(use.remove_side, modifier.side, room)
    return ring.removable(side) > 0 and (room > 0 or side == modifier.side)


def refusal(ring: Outline, use: Use) -> str | None:
    """Why the use cannot be carried out in full, or None if the outline allows it."""
    if use.effect == START_OVER:
        return None
    if ring.corrupted:
        return "the ring is corrupted"
    if ring.rarity not in use.works_on:
        wanted = " or ".join(RARITY_NAMES[rarity] for rarity in use.works_on)
        return f"it needs a {wanted} ring, and this one is {RARITY_NAMES[ring.rarity]}"
    if ring.item_level < use.level:
        return f"it needs item level {use.level}"
    if ring.removable(use.remove_side) < use.removes:
        return f"the ring has too few {_WORDS[use.remove_side]} that can be removed"
    if use.effect == ORB and not (use.clears or use.removes) and ring.room(use.add_side, use) < use.adds:
        return f"the ring has too few free slots for {_WORDS[use.add_side]}"
    if use.effect == ESSENCE and ring.crafted:
        return "the ring already has a crafted modifier"
    if use.effect == ESSENCE and not any(essence_fits(ring, use, modifier) for modifier in use.gives):
        return "there would be no room for its modifier"
    if use.effect == FRACTURE and (ring.fractured_side is not None or sum(ring.held) < _FRACTURE_NEEDS):
        return f"it needs at least {_FRACTURE_NEEDS} modifiers, none of them fractured"
    return None
