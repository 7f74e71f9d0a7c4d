"""The families of items that can be crafted, and what the rules say of each."""

import re
from collections.abc import Iterable
from typing import NamedTuple


class ItemFamily(NamedTuple):
    """What the line "Item Class:" of a copied item names. It covers one or several item classes."""

    name: str  # as in that line
    noun: str
    bone: str
    classes: str  # a regular expression for the names of its classes


_ATTRIBUTES = r" \((STR|DEX|INT)(/DEX|/INT)?\)"
_ELEMENT = "((Fire|Ice|Lightning|Chaos|Physical) )?"

FAMILIES = (
    ItemFamily("Rings", "ring", "Collarbone", "Ring"),
    ItemFamily("Amulets", "amulet", "Collarbone", "Amulet"),
    ItemFamily("Belts", "belt", "Collarbone", "Belt"),
    ItemFamily("Body Armours", "body armour", "Rib", f"Body Armour{_ATTRIBUTES}"),
    ItemFamily("Helmets", "helmet", "Rib", f"Helmet{_ATTRIBUTES}"),
    ItemFamily("Gloves", "gloves", "Rib", f"Gloves{_ATTRIBUTES}"),
    ItemFamily("Boots", "boots", "Rib", f"Boots{_ATTRIBUTES}"),
    ItemFamily("Bucklers", "buckler", "Rib", r"Shield \(DEX\)"),
    ItemFamily("Shields", "shield", "Rib", f"Shield{_ATTRIBUTES}"),
    ItemFamily("Foci", "focus", "Rib", "Focus"),
    ItemFamily("Bows", "bow", "Jawbone", "Bow"),
    ItemFamily("Crossbows", "crossbow", "Jawbone", "Crossbow"),
    ItemFamily("Spears", "spear", "Jawbone", "Spear"),
    ItemFamily("Talismans", "talisman", "Jawbone", "Talisman"),
    ItemFamily("One Hand Maces", "one hand mace", "Jawbone", "One Hand Mace"),
    ItemFamily("Two Hand Maces", "two hand mace", "Jawbone", "Two Hand Mace"),
    ItemFamily("Quarterstaves", "quarterstaff", "Jawbone", "Warstaff"),
    ItemFamily("Wands", "wand", "Jawbone", f"{_ELEMENT}Wand"),
    ItemFamily("Staves", "staff", "Jawbone", f"{_ELEMENT}Staff"),
    ItemFamily("Sceptres", "sceptre", "Jawbone", "Sceptre"),
    ItemFamily("Quivers", "quiver", "Jawbone", "Quiver"),
)

# On these classes, a modifier of one damage type bars the typed modifiers of the others. The export does not say so.
CLASSES_WITH_ELEMENTS = ("Wand", "Staff")
ELEMENTS = ("fire", "cold", "lightning", "chaos", "physical")
AILMENT_GROUPS = ("IgniteChanceIncrease", "FreezeDamageIncrease", "ShockChanceIncrease")  # they do not bar physical
TYPED_GROUPS = ("WeaponDamageTypePrefix", "IncreaseSocketedGemLevel", *AILMENT_GROUPS)


def element_bits(elements: Iterable[str]) -> int:
    """Return some different damage types as a bitset over `ELEMENTS`. An empty name adds nothing."""
    return sum(1 << ELEMENTS.index(element) for element in elements if element)


def family_of(item_class: str) -> ItemFamily | None:
    """Return the family of an item class, or None if the rules do not cover it."""
    return next((family for family in FAMILIES if re.fullmatch(family.classes, item_class)), None)
