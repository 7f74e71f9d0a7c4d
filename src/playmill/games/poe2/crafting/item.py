"""An item as an immutable value, for exact calculations. The compiled game has its own record, in `env.state`."""

from collections.abc import Set
from typing import Any, NamedTuple

from playmill import InputError
from playmill.games.poe2.crafting.catalog import RARE, RARITY_NAMES, Base
from playmill.games.poe2.crafting.legality import ItemSummary
from playmill.games.poe2.crafting.modifier import ABYSSAL_MARK, PREFIX, SIDE_NAMES, UNREVEALED, Modifier, Values
from playmill.kit.text import quote

# The marks that an item's text can put on a modifier. Each is also a field of `Item`.
MARKS = ("fractured", "crafted", "desecrated")


class Item(NamedTuple):
    """An item whose modifiers are all known."""

    base: Base
    item_level: int
    rarity: int
    modifiers: frozenset[Modifier] = frozenset()
    fractured: Modifier | None = None
    crafted: Modifier | None = None  # the modifier that came from an essence
    desecrated: Modifier | None = None  # the modifier that came from a bone
    corrupted: bool = False
    rolls: frozenset[tuple[Modifier, Values]] = frozenset()  # the values of the modifiers for which they are known

    @property
    def summary(self) -> ItemSummary:
        num_prefixes = sum(modifier.side == PREFIX for modifier in self.modifiers)
        return ItemSummary(
            self.base,
            self.item_level,
            self.rarity,
            affix_counts=(num_prefixes, len(self.modifiers) - num_prefixes),
            fractured_side=self.fractured.side if self.fractured else None,
            crafted=self.crafted is not None,
            corrupted=self.corrupted,
            desecrated=self.desecrated is not None,
            unrevealed_side=self.desecrated.side if self.desecrated and self.desecrated in UNREVEALED else None,
            abyssal_side=self.abyssal_mark.side if self.abyssal_mark else None,
        )

    @property
    def abyssal_mark(self) -> Modifier | None:
        """The mark of an Essence of the Abyss, if the item has one that a bone can replace."""
        marks = (modifier for modifier in self.modifiers if modifier.group == ABYSSAL_MARK)
        return next((mark for mark in marks if mark is not self.fractured), None)

    @property
    def sorted_modifiers(self) -> list[Modifier]:
        """The modifiers in a fixed order. That of a set varies between runs, as would the last digit of a sum."""
        return sorted(self.modifiers, key=lambda modifier: (modifier.side, modifier.group))

    @property
    def barred_elements(self) -> frozenset[str]:
        """The damage types whose modifiers cannot be added."""
        return frozenset().union(*(modifier.barred_elements for modifier in self.modifiers))

    @property
    def blocked_groups(self) -> frozenset[str]:
        """The groups that cannot be added, because the item has a modifier of each."""
        return frozenset().union(*(modifier.blocked_groups for modifier in self.modifiers))

    def marks_of(self, modifier: Modifier) -> frozenset[str]:
        """Return the marks, such as "fractured", that `modifier` has on this item."""
        return frozenset(mark for mark in MARKS if getattr(self, mark) is modifier)

    def with_modifier(self, modifier: Modifier) -> "Item":
        return self._replace(modifiers=self.modifiers | {modifier})

    def without_modifier(self, modifier: Modifier) -> "Item":
        return self._replace(
            modifiers=self.modifiers - {modifier},
            crafted=None if modifier is self.crafted else self.crafted,
            desecrated=None if modifier is self.desecrated else self.desecrated,
            rolls=frozenset(pair for pair in self.rolls if pair[0] is not modifier),
        )

    def with_replaced_modifier(self, old: Modifier, new: Modifier) -> "Item":
        """Return the item with `new` in place of `old`, with the same marks and values."""
        marked_fields: dict[str, Any] = dict.fromkeys(self.marks_of(old), new)
        rolls = frozenset((new if modifier is old else modifier, values) for modifier, values in self.rolls)
        return self._replace(modifiers=self.modifiers - {old} | {new}, rolls=rolls, **marked_fields)

    def with_checked_modifier(self, modifier: Modifier, marks: Set[str]) -> "Item":
        """Return the item with a modifier that a user says it has. Raise `InputError` if it cannot have it."""
        if modifier.blocked_groups & self.blocked_groups:
            raise InputError(
                f"The item has two modifiers that exclude each other, of which one is {quote(modifier.show())}."
            )
        slots = self.base.slots(self.rarity)[modifier.side]
        if self.summary.affix_counts[modifier.side] == slots:
            raise InputError(
                f"The item has too many {SIDE_NAMES[modifier.side]}es: "
                f"a {RARITY_NAMES[self.rarity]} {self.base.name} holds {slots}."
            )
        for mark in sorted(marks):
            if getattr(self, mark) is not None or self.rarity != RARE:
                raise InputError(f"Only a Rare item has a {mark} modifier, and at most one.")
        marked_fields: dict[str, Any] = dict.fromkeys(marks, modifier)
        return self.with_modifier(modifier)._replace(**marked_fields)
