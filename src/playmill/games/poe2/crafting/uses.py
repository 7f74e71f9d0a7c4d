"""Everything that can be used on a ring. A use is one currency with the omens that act on it."""

import dataclasses
import itertools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from playmill import InputError
from playmill.games.poe2.crafting.catalog import EITHER, MAGIC, NORMAL, PREFIX, RARE, SUFFIX, Catalog, Modifier, look_up

NEW_BASE = "Normal ring base"

ORB, ESSENCE, FRACTURE, CORRUPT, START_OVER = range(5)
UNCHANGED = -1

# What a Vaal Orb does. The odds are unpublished; these are the usual estimate.
VAAL_ENCHANTS = VAAL_REROLLS = 0.25
VAAL_MOST_REROLLS = 3


@dataclass(frozen=True)
class Use:
    """An orb clears, removes, changes the rarity and adds, in that order."""

    names: tuple[str, ...]
    works_on: tuple[int, ...]  # rarities
    effect: int = ORB
    clears: bool = False
    removes: int = 0
    remove_side: int = EITHER
    whittles: bool = False  # removes the modifier of lowest level
    makes: int = UNCHANGED
    adds: int = 0
    add_side: int = EITHER
    least_level: int = 0
    homogenises: bool = False  # adds only modifiers that share a tag with the ring as it was
    gives: tuple[Modifier, ...] = ()  # an essence gives one of these

    @property
    def label(self) -> str:
        return " + ".join(self.names)

    @property
    def level(self) -> int:
        """The lowest item level that it works on."""
        return max([self.least_level, *(modifier.level for modifier in self.gives)])

    def price(self, prices: Mapping[str, float]) -> float | None:
        """None if any of its items has no price."""
        return sum(prices[name] for name in self.names) if all(name in prices for name in self.names) else None


Omens = Mapping[str, Mapping[str, Any]]  # omens that exclude one another, and what each changes in a use


def _sided(kind: str, field: str) -> Omens:
    return {f"Omen of Sinistral {kind}": {field: PREFIX}, f"Omen of Dextral {kind}": {field: SUFFIX}}


_EXALTED_OMENS: list[Omens] = [
    _sided("Exaltation", "add_side"),
    {"Omen of Greater Exaltation": {"adds": 2}},
    {"Omen of Homogenising Exaltation": {"homogenises": True}},
]
_CHAOS_OMENS: list[Omens] = [_sided("Erasure", "remove_side"), {"Omen of Whittling": {"whittles": True}}]
_ANNULMENT_OMENS: list[Omens] = [_sided("Annulment", "remove_side"), {"Omen of Greater Annulment": {"removes": 2}}]
_ESSENCE_OMENS: list[Omens] = [_sided("Crystallisation", "remove_side")]

PLAIN_CHAOS = Use(("Chaos Orb",), (RARE,), removes=1, adds=1)

# Each orb, the minimum modifier levels of its Greater and Perfect grades, and its omens.
_ORBS: list[tuple[Use, tuple[int, ...], list[Omens]]] = [
    (Use(("Orb of Transmutation",), (NORMAL,), makes=MAGIC, adds=1), (44, 70), []),
    (Use(("Orb of Augmentation",), (MAGIC,), adds=1), (44, 70), []),
    (Use(("Regal Orb",), (MAGIC,), makes=RARE, adds=1), (35, 50), []),
    (Use(("Orb of Alchemy",), (NORMAL, MAGIC), clears=True, makes=RARE, adds=4), (), []),
    (Use(("Exalted Orb",), (RARE,), adds=1), (35, 50), _EXALTED_OMENS),
    (PLAIN_CHAOS, (35, 50), _CHAOS_OMENS),
    (Use(("Orb of Annulment",), (MAGIC, RARE), removes=1), (), _ANNULMENT_OMENS),
]
_CORRUPTED_ESSENCES = ("Hysteria", "Abyss", "Breach", "Delirium", "Horror", "Insanity")


def all_uses(catalog: Catalog) -> tuple[Use, ...]:
    """In the order of the game's actions, which stored policies rely on."""
    uses: list[Use] = []
    for orb, levels, omens in _ORBS:
        for grade, level in zip(("", "Greater ", "Perfect "), (0, *levels), strict=False):
            uses += _with_omens(dataclasses.replace(orb, names=(grade + orb.names[0],), least_level=level), omens)
    for name, gives in sorted(catalog.essences.items()):
        crystallises = name.startswith("Perfect ") or name.endswith(_CORRUPTED_ESSENCES)
        if crystallises or name.endswith("Alloy"):
            essence = Use((name,), (RARE,), ESSENCE, removes=1, gives=gives)
            uses += _with_omens(essence, _ESSENCE_OMENS if crystallises else [])
        else:
            uses.append(Use((name,), (MAGIC,), ESSENCE, makes=RARE, gives=gives))
    return (
        *uses,
        Use(("Fracturing Orb",), (RARE,), FRACTURE),
        Use(("Vaal Orb",), (NORMAL, MAGIC, RARE), CORRUPT),
        Use((NEW_BASE,), (NORMAL, MAGIC, RARE), START_OVER),
    )


def _with_omens(use: Use, kinds: list[Omens]) -> Iterator[Use]:
    for picks in itertools.product(*([None, *kind] for kind in kinds)):
        omens = {name: kind[name] for name, kind in zip(picks, kinds, strict=True) if name}
        changes = {field: value for change in omens.values() for field, value in change.items()}
        yield dataclasses.replace(use, names=(*use.names, *omens), **changes)


def item_names(uses: Sequence[Use]) -> list[str]:
    return list(dict.fromkeys(name for use in uses for name in use.names))


def find_use(names: Sequence[str], uses: Sequence[Use]) -> Use:
    """The use made of these items, in any order. "A + B" in one name counts as two."""
    if not names:
        raise InputError('Say what to use on the ring, as in --use "Exalted Orb".')
    known = {name: name for name in item_names(uses)}
    wanted = sorted(look_up(part.strip(), known, "orb, essence or omen") for name in names for part in name.split("+"))
    for use in uses:
        if sorted(use.names) == wanted:
            return use
    raise InputError(
        f"{' + '.join(wanted)} is not one use. Name one orb or essence and any omens that act on it, "
        "but not a Sinistral and a Dextral omen together."
    )
