"""The modifiers, essences and bases of one item class."""

import functools
from collections.abc import Mapping
from dataclasses import dataclass

from playmill import InputError
from playmill.games.poe2.crafting.modifier import SIDE_NAMES, SIDES, Modifier

NORMAL, MAGIC, RARE = range(3)
RARITY_NAMES = ("Normal", "Magic", "Rare")

USUAL_RARE_SLOTS = (3, 3)  # prefixes, suffixes
MAX_SLOTS = 12  # of any base, on both sides together
MAX_GROUPS = 63  # the compiled game holds a set of groups as the bits of one int64
MAX_ITEM_LEVEL = 100


@dataclass(frozen=True)
class Base:
    """A base type, such as the Sapphire Ring."""

    name: str
    item_class: str  # such as "Ring" or "Boots (STR/DEX)"
    rare_slots: tuple[int, int] = USUAL_RARE_SLOTS
    implicits: tuple[str, ...] = ()  # lines such as "+(20-30)% to Fire Resistance"

    def slots(self, rarity: int) -> tuple[int, int]:
        """Return how many prefixes and suffixes an item of this base and rarity can hold."""
        if rarity == RARE:
            return self.rare_slots
        return (1, 1) if rarity == MAGIC else (0, 0)


@dataclass(frozen=True, eq=False)
class Catalog:
    """Everything that can be on the items of one class."""

    source: str  # the patch or the export's file name, for messages
    item_class: str
    noun: str  # what players call such an item, such as "ring" or "boots"
    bone: str  # the kind of bone that desecrates it, such as "Collarbone"
    modifiers: tuple[Modifier, ...]  # those that orbs and essences add
    exclusives: tuple[Modifier, ...]  # those that only desecration adds
    num_enchantments: int  # how many a Vaal Orb chooses from
    essences: Mapping[str, tuple[Modifier, ...]]  # each essence or alloy adds one of its modifiers
    bases: tuple[Base, ...]

    @property
    def all_modifiers(self) -> tuple[Modifier, ...]:
        return self.modifiers + self.exclusives

    @property
    def new_base(self) -> str:
        """The name under which a new base is bought, such as "Normal ring base"."""
        return f"Normal {self.noun} base"

    @functools.cached_property
    def groups(self) -> tuple[str, ...]:
        """The groups in which two modifiers can meet: those of orbs and essences, and then those that exclusives share.

        An item has at most one exclusive modifier, so a group of one such modifier alone never blocks anything.
        """
        crafted = {group for modifier in self.modifiers for group in modifier.blocked_groups}
        exclusive = [group for modifier in self.exclusives for group in modifier.blocked_groups - crafted]
        return (*sorted(crafted), *sorted({group for group in exclusive if exclusive.count(group) > 1}))

    @functools.lru_cache(maxsize=256)  # noqa: B019 (catalogs are few and small)
    def pool(self, item_level: int, min_modifier_level: int = 0) -> dict[str, list[Modifier]]:
        """Return the modifiers that an orb can roll, by group, with the best tier first.

        Greater and Perfect orbs have a minimum modifier level. A group with no tier at that level keeps the tiers of
        its highest level, at their own weights.
        """
        tiers_by_group: dict[str, list[Modifier]] = {}
        for modifier in sorted(self.modifiers, key=lambda modifier: (modifier.group, modifier.tier)):
            if modifier.weight and modifier.level <= item_level:
                tiers_by_group.setdefault(modifier.group, []).append(modifier)
        pool = {}
        for group, tiers in tiers_by_group.items():
            lowest_level = min(min_modifier_level, max(tier.level for tier in tiers))
            pool[group] = [tier for tier in tiers if tier.level >= lowest_level]
        return pool

    def rollable(self, item_level: int, min_modifier_level: int = 0) -> list[Modifier]:
        """Return the modifiers of `pool` as one list."""
        return [tier for tiers in self.pool(item_level, min_modifier_level).values() for tier in tiers]

    def exclusives_on(self, side: int, item_level: int) -> list[Modifier]:
        """Return the exclusive modifiers that desecration can offer on one side."""
        return [modifier for modifier in self.exclusives if modifier.side == side and modifier.level <= item_level]

    def check_item_level(self, base: Base, item_level: int) -> None:
        """Refuse an item level that is out of range, or at which too few groups roll to fill the base.

        The rules assume that a free slot can always be filled.
        """
        if not 1 <= item_level <= MAX_ITEM_LEVEL:
            raise InputError(f"The item level must be from 1 to {MAX_ITEM_LEVEL}, not {item_level}.")
        for side in SIDES:
            groups = {tier.group for tier in self.rollable(item_level) if tier.side == side and not tier.element}
            if len(groups) < base.rare_slots[side]:
                raise InputError(
                    f"At item level {item_level}, {self.source} has {len(groups)} {SIDE_NAMES[side]} groups, too few "
                    f"to fill one {base.name}. Raise the item level or use other modifier data."
                )
