"""The goal of crafting: a tuple of clauses, all of which a finished ring meets."""

from collections.abc import Collection
from typing import NamedTuple

from playmill.games.poe2.crafting.catalog import Modifier

DEFAULT_GOAL = "life-and-two-resistances"
NAMED_GOALS = {
    DEFAULT_GOAL: "life t3, 2 resistances t3",
    "life-and-three-resistances": "life t3, 3 resistances t3",
    "life-and-resistance": "life t3, resistance t3",
    "two-resistances": "2 resistances t3",
}
MAX_CLAUSES = 12
ANY_TIER = 99

ELEMENTAL_RESISTANCES = ("FireResistance", "ColdResistance", "LightningResistance", "AllResistances")
RESISTANCES = (*ELEMENTAL_RESISTANCES, "ChaosResistance")

# Words that stand for one or several groups in a goal's expression.
GROUP_ALIASES = {
    "life": ("IncreasedLife",),
    "mana": ("IncreasedMana",),
    "resistance": RESISTANCES,
    "elemental-resistance": ELEMENTAL_RESISTANCES,
    "attribute": ("Strength", "Dexterity", "Intelligence", "AllAttributes"),
}


class Clause(NamedTuple):
    """Asks for at least `needed` explicit modifiers from `groups`, each of tier `max_tier` or better."""

    groups: tuple[str, ...]  # sorted
    max_tier: int
    needed: int

    def matches(self, modifier: Modifier) -> bool:
        """Return whether `modifier` counts towards this clause."""
        return modifier.tier <= self.max_tier and modifier.group in self.groups

    def __str__(self) -> str:
        """Return the clause as an expression that `load_goal` reads back, such as "2 resistances t3"."""
        text = "/".join(self.groups)
        for alias, groups in GROUP_ALIASES.items():
            if tuple(sorted(groups)) == self.groups:
                text = f"{alias}s" if self.needed > 1 else alias
        if self.needed > 1:
            text = f"{self.needed} {text}"
        if self.max_tier < ANY_TIER:
            text = f"{text} t{self.max_tier}"
        return text


Goal = tuple[Clause, ...]


def meets_goal(goal: Goal, modifiers: Collection[Modifier]) -> bool:
    """Return whether a ring with these explicit modifiers is finished."""
    return all(sum(map(clause.matches, modifiers)) >= clause.needed for clause in goal)


def describe_goal(goal: Goal) -> str:
    """Return the goal as an expression that `load_goal` reads back."""
    return ", ".join(map(str, goal))
