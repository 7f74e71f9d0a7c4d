"""A ring as an immutable value, for exact calculations. The compiled game has its own record, in `env.state`."""

from collections.abc import Set
from typing import Any, NamedTuple

from playmill import InputError
from playmill.games.poe2.crafting.catalog import PREFIX, RARE, RARITY_NAMES, SIDE_NAMES, Modifier, RingBase
from playmill.games.poe2.crafting.legality import RingSummary

# The marks that an item's text can put on a modifier. Each is also a field of `Ring`.
MARKS = ("fractured", "crafted", "desecrated")


class Ring(NamedTuple):
    """A ring whose modifiers are all known. Their rolled values play no part in crafting."""

    base: RingBase
    item_level: int
    rarity: int
    modifiers: frozenset[Modifier] = frozenset()
    fractured: Modifier | None = None
    crafted: Modifier | None = None  # the modifier that came from an essence
    desecrated: Modifier | None = None
    corrupted: bool = False

    @property
    def summary(self) -> RingSummary:
        num_prefixes = sum(modifier.side == PREFIX for modifier in self.modifiers)
        return RingSummary(
            self.base,
            self.item_level,
            self.rarity,
            affix_counts=(num_prefixes, len(self.modifiers) - num_prefixes),
            fractured_side=self.fractured.side if self.fractured else None,
            crafted=self.crafted is not None,
            corrupted=self.corrupted,
        )

    @property
    def blocked_groups(self) -> frozenset[str]:
        """The groups that cannot be added, because the ring has a modifier of each."""
        return frozenset().union(*(modifier.blocked_groups for modifier in self.modifiers))

    def marks_of(self, modifier: Modifier) -> frozenset[str]:
        """Return the marks, such as "fractured", that `modifier` has on this ring."""
        return frozenset(mark for mark in MARKS if getattr(self, mark) is modifier)

    def with_modifier(self, modifier: Modifier) -> "Ring":
        return self._replace(modifiers=self.modifiers | {modifier})

    def without_modifier(self, modifier: Modifier) -> "Ring":
        return self._replace(
            modifiers=self.modifiers - {modifier},
            crafted=None if modifier is self.crafted else self.crafted,
            desecrated=None if modifier is self.desecrated else self.desecrated,
        )

    def with_checked_modifier(self, modifier: Modifier, marks: Set[str]) -> "Ring":
        """Return the ring with a modifier that a user says it has. Raise `InputError` if it cannot have it."""
        if modifier.blocked_groups & self.blocked_groups:
            raise InputError(f"The item has two modifiers of the group {modifier.group}; a ring holds only one.")
        slots = self.base.slots(self.rarity)[modifier.side]
        if self.summary.affix_counts[modifier.side] == slots:
            raise InputError(
                f"The item has too many {SIDE_NAMES[modifier.side]}es: "
                f"a {RARITY_NAMES[self.rarity]} {self.base.name} holds {slots}."
            )
        for mark in sorted(marks):
            if getattr(self, mark) is not None or self.rarity != RARE:
                raise InputError(f"Only a Rare ring has a {mark} modifier, and at most one.")
        marked_fields: dict[str, Any] = dict.fromkeys(marks, modifier)
        return self.with_modifier(modifier)._replace(**marked_fields)
