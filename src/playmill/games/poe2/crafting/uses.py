"""The table of everything that can be used on an item. A *use* is one currency with the omens that act on it."""

import dataclasses
import itertools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from playmill import InputError
from playmill.games.poe2.crafting.catalog import MAGIC, MAX_ITEM_LEVEL, NORMAL, RARE, Catalog
from playmill.games.poe2.crafting.modifier import EITHER, LORDS, PREFIX, SUFFIX, Modifier
from playmill.games.poe2.crafting.user_input import look_up

# Values of `Use.effect`. DESECRATE is a bone together with the reveal, and REVEAL is the reveal alone.
ORB, ESSENCE, FRACTURE, CORRUPT, START_OVER, DESECRATE, REVEAL = range(7)

REVEAL_NAME = "Reveal"  # it is free, so it is not on price lists

# The crafting methods that a user can leave out. Perfect essences stand for all that work on Rare items.
Method = Literal["desecration", "fracturing", "whittling", "perfect-essences"]

KEEP_RARITY = -1

# A Vaal Orb adds an enchantment, rerolls as one or more Chaos Orbs would, or changes nothing. The probabilities are
# unpublished, and these are the usual estimates.
VAAL_ENCHANT_PROB = 0.25
VAAL_REROLL_PROB = 0.25
VAAL_MAX_REROLLS = 3


@dataclass(frozen=True)
class Use:
    """One currency with its omens. An orb clears, removes, changes the rarity and adds, in that order."""

    names: tuple[str, ...]  # the currency, and then its omens
    rarities: tuple[int, ...]  # the rarities of the items that it can be used on
    effect: int = ORB
    clears: bool = False  # whether it first removes every modifier
    num_removed: int = 0
    remove_side: int = EITHER
    whittles: bool = False  # whether it removes the modifier of the lowest level, rather than a random one
    new_rarity: int = KEEP_RARITY
    num_added: int = 0  # random modifiers; an essence's own modifier is not counted
    add_side: int = EITHER
    min_modifier_level: int = 0  # above 0 for Greater and Perfect orbs
    homogenises: bool = False  # whether it adds only modifiers that share a tag with the item as it was
    essence_modifiers: tuple[Modifier, ...] = ()  # an essence adds one of these
    removes_desecrated: bool = False  # whether it removes the desecrated modifier, rather than a random one
    max_item_level: int = MAX_ITEM_LEVEL
    lord: str = ""  # the lord whose modifier is the first of a bone's offers
    lord_modifiers: tuple[Modifier, ...] = ()  # that lord's modifiers on this class
    echoes: bool = False  # whether the offers may be rerolled once

    @property
    def label(self) -> str:
        """The name of the use, such as "Exalted Orb + Omen of Dextral Exaltation"."""
        return " + ".join(self.names)

    @property
    def min_item_level(self) -> int:
        return max([self.min_modifier_level, *(modifier.level for modifier in self.essence_modifiers)])

    @property
    def method(self) -> Method | None:
        """The optional method that it belongs to, or None for the usual orbs, omens and essences."""
        if self.effect in (DESECRATE, REVEAL) or self.removes_desecrated:
            return "desecration"
        if self.effect == FRACTURE:
            return "fracturing"
        if self.whittles:
            return "whittling"
        if self.effect == ESSENCE and self.rarities == (RARE,):
            return "perfect-essences"
        return None

    @property
    def has_estimated_odds(self) -> bool:
        """Whether its odds rest on unpublished rules, as well as on the modifiers' weights."""
        return self.effect in (DESECRATE, REVEAL, CORRUPT) or self.homogenises

    def rarity_after(self, rarity: int) -> int:
        """Return the rarity that this use leaves an item of `rarity` with."""
        if self.effect == START_OVER:
            return NORMAL
        return rarity if self.new_rarity == KEEP_RARITY else self.new_rarity

    def price(self, prices: Mapping[str, float]) -> float | None:
        """Return the summed price of the currency and its omens, or None if one of them has no price."""
        bought = [name for name in self.names if name != REVEAL_NAME]
        if any(name not in prices for name in bought):
            return None
        return sum((prices[name] for name in bought), 0.0)


# Omens that exclude one another, each with the fields of `Use` that it changes.
OmenChoice = Mapping[str, Mapping[str, Any]]


def _side_omens(kind: str, field: str) -> OmenChoice:
    return {f"Omen of Sinistral {kind}": {field: PREFIX}, f"Omen of Dextral {kind}": {field: SUFFIX}}


_EXALTED_OMENS: list[OmenChoice] = [
    _side_omens("Exaltation", "add_side"),
    {"Omen of Greater Exaltation": {"num_added": 2}},
    {"Omen of Homogenising Exaltation": {"homogenises": True}},
]
_CHAOS_OMENS: list[OmenChoice] = [
    _side_omens("Erasure", "remove_side"),
    {"Omen of Whittling": {"whittles": True}},
]
_ANNULMENT_OMENS: list[OmenChoice] = [
    _side_omens("Annulment", "remove_side"),
    {"Omen of Greater Annulment": {"num_removed": 2}},
]
_ESSENCE_OMENS: list[OmenChoice] = [_side_omens("Crystallisation", "remove_side")]
_ECHOES: OmenChoice = {"Omen of Abyssal Echoes": {"echoes": True}}
_LORD_OMENS = dict(zip(("Omen of the Sovereign", "Omen of the Liege", "Omen of the Blackblooded"), LORDS, strict=True))
_BONE_GRADES: dict[str, dict[str, Any]] = {
    "Gnawed": {"max_item_level": 64},
    "Preserved": {},
    "Ancient": {"min_modifier_level": 40},
}

PLAIN_CHAOS = Use(("Chaos Orb",), (RARE,), num_removed=1, num_added=1)

# Each orb, the minimum modifier levels of its Greater and Perfect grades, and its omens.
_ORBS: list[tuple[Use, dict[str, int], list[OmenChoice]]] = [
    (Use(("Orb of Transmutation",), (NORMAL,), new_rarity=MAGIC, num_added=1), {"Greater": 44, "Perfect": 70}, []),
    (Use(("Orb of Augmentation",), (MAGIC,), num_added=1), {"Greater": 44, "Perfect": 70}, []),
    (Use(("Regal Orb",), (MAGIC,), new_rarity=RARE, num_added=1), {"Greater": 35, "Perfect": 50}, []),
    (Use(("Orb of Alchemy",), (NORMAL, MAGIC), clears=True, new_rarity=RARE, num_added=4), {}, []),
    (Use(("Exalted Orb",), (RARE,), num_added=1), {"Greater": 35, "Perfect": 50}, _EXALTED_OMENS),
    (PLAIN_CHAOS, {"Greater": 35, "Perfect": 50}, _CHAOS_OMENS),
    (Use(("Orb of Annulment",), (MAGIC, RARE), num_removed=1), {}, _ANNULMENT_OMENS),
]
_CORRUPTED_ESSENCES = ("Hysteria", "Abyss", "Breach", "Delirium", "Horror", "Insanity")


def all_uses(catalog: Catalog) -> tuple[Use, ...]:
    """Return every use, in the order of the game's actions. Stored policies rely on that order."""
    uses: list[Use] = []
    for orb, grades, omens in _ORBS:
        uses += _with_omens(orb, omens)
        for grade, level in grades.items():
            graded = dataclasses.replace(orb, names=(f"{grade} {orb.names[0]}",), min_modifier_level=level)
            uses += _with_omens(graded, omens)

    for name, modifiers in sorted(catalog.essences.items()):
        on_rare = Use((name,), (RARE,), ESSENCE, num_removed=1, essence_modifiers=modifiers)
        if name.startswith("Perfect ") or name.endswith(_CORRUPTED_ESSENCES):
            uses += _with_omens(on_rare, _ESSENCE_OMENS)
        elif name.endswith("Alloy"):
            uses.append(on_rare)
        else:
            uses.append(Use((name,), (MAGIC,), ESSENCE, new_rarity=RARE, essence_modifiers=modifiers))

    return (
        *uses,
        *_desecration_uses(catalog),
        Use(("Fracturing Orb",), (RARE,), FRACTURE),
        Use(("Vaal Orb",), (NORMAL, MAGIC, RARE), CORRUPT),
        Use((catalog.new_base,), (NORMAL, MAGIC, RARE), START_OVER),
    )


def _desecration_uses(catalog: Catalog) -> Iterator[Use]:
    lords: dict[str, dict[str, Any]] = {}
    if catalog.bone != "Rib":
        for omen, lord in _LORD_OMENS.items():
            modifiers = tuple(modifier for modifier in catalog.exclusives if modifier.belongs_to(lord))
            lords[omen] = {"lord": lord, "lord_modifiers": modifiers}
    for grade, fields in _BONE_GRADES.items():
        bone = Use((f"{grade} {catalog.bone}",), (RARE,), DESECRATE, **fields)
        yield from _with_omens(bone, [_side_omens("Necromancy", "add_side"), lords, _ECHOES])
    yield from _with_omens(Use((REVEAL_NAME,), (RARE,), REVEAL), [_ECHOES])
    yield Use(("Orb of Annulment", "Omen of Light"), (RARE,), num_removed=1, removes_desecrated=True)


def _with_omens(use: Use, choices: list[OmenChoice]) -> Iterator[Use]:
    """Yield `use` with every allowed combination of omens, starting with none."""
    for omens in itertools.product(*([None, *choice] for choice in choices)):
        combined = use
        for omen, choice in zip(omens, choices, strict=True):
            if omen is not None:
                combined = dataclasses.replace(combined, names=(*combined.names, omen), **choice[omen])
        yield combined


def item_names(uses: Sequence[Use]) -> list[str]:
    """Return the names of everything that must be bought for `uses`, each once."""
    return list(dict.fromkeys(name for use in uses for name in use.names if name != REVEAL_NAME))


def find_use(names: Sequence[str], uses: Sequence[Use]) -> Use:
    """Return the use that is made of the named currency and omens, in any order. "A + B" counts as two names."""
    if not names:
        raise InputError('Say what to use on the item, as in --use "Exalted Orb".')
    known = {name: name for use in uses for name in use.names}
    parts = [part.strip() for name in names for part in name.split("+")]
    wanted = sorted(
        look_up(part, known, "orb, essence, bone or omen that works on this item class, and is called")
        for part in parts
    )
    for use in uses:
        if sorted(use.names) == wanted:
            return use
    raise InputError(
        f"{' + '.join(wanted)} is not one use. Name one orb, essence or bone and any omens that act on it, "
        "but not a Sinistral and a Dextral omen together."
    )
