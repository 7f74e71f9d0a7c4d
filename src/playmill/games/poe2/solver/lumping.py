"""The classes of modifiers for the items of one rarity. A state is a multiset of these classes.

Modifiers of one family that add the same to the goal, and that have the same marks, form a class. What a class uses up
is a set of *resources*: a slot on its side, a group of each family that it blocks, and each mark, of which an item has
only one. A multiset is possible if it stays within the capacity of every resource.
"""

import functools
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from playmill.games.poe2.crafting.catalog import RARE
from playmill.games.poe2.crafting.goal import amount_probs
from playmill.games.poe2.crafting.item_classes import element_bits
from playmill.games.poe2.crafting.modifier import ABYSSAL_MARK, EITHER, SIDES, Modifier
from playmill.games.poe2.solver.buckets import Bucket, Buckets
from playmill.games.poe2.solver.families import GroupProfile, chances_of_being_free, find_families
from playmill.games.poe2.solver.problem import MarkedModifier, Problem
from playmill.kit.typing import BoolArray, Float64Array, Int64Array

EMPTY = 0  # the class of an empty slot
RUINED = 1  # it stands alone, for every item whose fractured modifier is of no use to the goal
NO_CLASS = -1

# The resources after the two sides' slots. Those of the families follow them.
CRAFTED, FRACTURED, DESECRATED, FIRST_FAMILY = range(len(SIDES), len(SIDES) + 4)

_MAX_HASH = 2**59  # the sum over an item's slots must fit in an int64


class ModifierClass(NamedTuple):
    """Everything about a modifier that the solver takes to affect the cost of crafting."""

    side: int
    families: tuple[int, ...] = ()  # the family of each group that it blocks
    bucket: Bucket = ()
    element: int = 0  # a bit
    barred_elements: int = 0  # a bitset
    level: int = 0  # 1 if it is at least `Problem.whittling_level`. One of `own_modifiers` has its real level.
    crafted: bool = False
    fractured: bool = False
    desecrated: bool = False
    is_exclusive: bool = False
    is_abyssal: bool = False
    is_own: bool = False

    @property
    def is_wanted(self) -> bool:
        return any(amount > 0 for amounts, _ in self.bucket for amount in amounts)


class Lumping:
    """The classes of a problem's items of one rarity.

    A Magic item keeps all its groups apart, because an essence is refused if its group is there. So does any lumping
    with `own_modifiers`, which are those of one real item. Each of these gets a class with its exact value and level.
    """

    def __init__(self, problem: Problem, rarity: int, own_modifiers: Sequence[MarkedModifier] | None = None) -> None:
        self.problem = problem
        self.rarity = rarity
        self.slots = problem.task.base.slots(rarity)
        self.knows_levels = own_modifiers is not None
        task = problem.task
        self._rollable = task.catalog.rollable(task.item_level)
        self._special = list(self._special_modifiers())
        known = [*self._rollable, *(each.modifier for each in (*self._special, *problem.extra_modifiers))]
        self._buckets = Buckets(task.goal, known, problem.resolution.buckets_per_tier)
        self.families = self._find_families(by_group=rarity != RARE or self.knows_levels)
        self._family_by_group = {group: index for index, groups in enumerate(self.families) for group in groups}

        self.classes = [ModifierClass(EITHER), ModifierClass(EITHER, fractured=True)]  # EMPTY and RUINED
        self.examples: dict[int, MarkedModifier] = {}  # one modifier of each other class
        self._indices: dict[ModifierClass, int] = {}
        if sum(self.slots):
            for marked in self._addable_modifiers():
                self._register(marked, self._classify(marked))
        self._num_addable = len(self.classes)
        if own_modifiers is None:
            self.start = [self._register(marked, self._classify(marked)) for marked in problem.extra_modifiers]
        else:
            self.start = [self._register(marked, self._own_class(marked)) for marked in own_modifiers]
        self.fractured_classes = self._register_fractured()

    def __len__(self) -> int:
        return len(self.classes)

    def class_index(self, marked: MarkedModifier) -> int:
        """Return the index of the modifier's class, or `NO_CLASS` if no state has one like it."""
        return self._indices.get(self._classify(marked), NO_CLASS)

    def class_probs(self, marked: MarkedModifier) -> dict[int, float]:
        """Return the probability of each class for a new modifier with these marks, over all its rolls."""
        probs: dict[int, float] = defaultdict(float)
        for amounts, prob in amount_probs(self.problem.task.goal, marked.modifier).items():
            probs[self.class_index(marked._replace(amounts=amounts))] += prob
        return probs

    def classes_in(self, other: "Lumping") -> Int64Array:
        """Return, for each class, the class that contains it in a coarser lumping or in that of a higher rarity."""
        indices = {index: other.class_index(marked) for index, marked in self.examples.items()}
        if self.knows_levels and other.knows_levels and self.start:  # both have the same item's own classes
            indices |= dict(zip(self.start, other.start, strict=True))
        return np.array([EMPTY, RUINED, *indices.values()], np.int64)

    def column(self, field: str) -> Int64Array:
        """Return one field of every class."""
        return np.array([getattr(each, field) for each in self.classes], np.int64)

    @functools.cached_property
    def hashes(self) -> Int64Array:
        """A random number for each class. Their sum identifies a multiset, as in Zobrist hashing."""
        return np.append(0, np.random.default_rng(0).integers(_MAX_HASH, size=len(self) - 1))

    @functools.cached_property
    def capacities(self) -> Int64Array:
        """How much there is of each resource. Each class that cannot be added is a resource of its own, at the end."""
        unaddable = [self.start.count(index) for index in range(self._num_addable, len(self)) if index in self.start]
        return np.array([*self.slots, 1, 1, 1, *map(len, self.families), *unaddable], np.int64)

    @functools.cached_property
    def usage(self) -> Int64Array:
        """How much of each resource a class uses, as (classes, resources)."""
        usage = np.zeros((len(self), len(self.capacities)), np.int64)
        usage[RUINED] = self.capacities
        usage[RUINED, FRACTURED] = 1 + ("fracturing" not in self.problem.methods or self.rarity != RARE)
        next_resource = FIRST_FAMILY + len(self.families)
        for index in self.examples:
            each = self.classes[index]
            usage[index, [each.side, CRAFTED, FRACTURED, DESECRATED]] = 1, each.crafted, each.fractured, each.desecrated
            for family, count in Counter(each.families).items():
                usage[index, FIRST_FAMILY + family] = count
            if index >= self._num_addable and index in self.start:
                usage[index, next_resource] = 1
                next_resource += 1
        for index, fractured in enumerate(self.fractured_classes):
            if fractured > RUINED and fractured not in self.start:
                usage[fractured, FIRST_FAMILY:] = usage[index, FIRST_FAMILY:]
        return usage

    @property
    def is_rolled(self) -> BoolArray:
        """Whether an orb can add each class."""
        is_rolled: BoolArray = self.weights(0).sum(axis=1) > 0
        return is_rolled

    @functools.cache  # noqa: B019 (lumpings are few and small)
    def weights(self, min_modifier_level: int, desecrated: bool = False) -> Float64Array:
        """Return the weight with which each class is drawn, as (classes, groups taken of its family)."""
        task = self.problem.task
        pool = task.catalog.pool(task.item_level, min_modifier_level)
        weights = np.zeros((len(self), 1 + max(map(len, self.families))))
        for groups in self.families:
            if groups[0] not in pool:
                continue
            free = chances_of_being_free(np.array([self.group_weight(group) for group in groups]))
            for group, chances in zip(groups, free.T, strict=True):
                for tier in pool[group]:
                    for index, prob in self.class_probs(MarkedModifier(tier, (), desecrated=desecrated)).items():
                        weights[index, : len(chances)] += tier.weight * prob * chances
        return weights

    def group_weight(self, group: str) -> float:
        """Return a group's mean weight over the pools that the problem's uses draw from."""
        return self._profiles[group].mean_weight

    def _special_modifiers(self) -> Iterator[MarkedModifier]:
        """Yield the modifiers that essences and bones can add, with their marks but without amounts."""
        task = self.problem.task
        for use in self.problem.uses:
            yield from (MarkedModifier(modifier, (), crafted=True) for modifier in use.essence_modifiers)
        if "desecration" in self.problem.methods:
            exclusives = [each for side in SIDES for each in task.catalog.exclusives_on(side, task.item_level)]
            yield from (MarkedModifier(modifier, (), desecrated=True) for modifier in self._rollable + exclusives)

    def _addable_modifiers(self) -> Iterator[MarkedModifier]:
        plain = [MarkedModifier(modifier, ()) for modifier in self._rollable]
        for marked in dict.fromkeys(plain + self._special if self.rarity == RARE else plain):
            for amounts in amount_probs(self.problem.task.goal, marked.modifier):
                yield marked._replace(amounts=amounts)

    @functools.cached_property
    def _profiles(self) -> dict[str, GroupProfile]:
        """The profile of each group that orbs roll. Only the uses on Rare items draw from a family."""
        task = self.problem.task
        levels = sorted({0, *(use.min_modifier_level for use in self.problem.uses if use.rarities == (RARE,))})
        profiles = {}
        for group in task.catalog.pool(task.item_level):
            weights: dict[tuple[int, ModifierClass], float] = defaultdict(float)
            for level in levels:
                for tier in task.catalog.pool(task.item_level, level)[group]:
                    for amounts, prob in amount_probs(task.goal, tier).items():
                        weights[level, self._features(tier, amounts)] += tier.weight * prob
            outcomes = [outcome for _, outcome in weights]
            profiles[group] = GroupProfile(
                role=frozenset(outcome._replace(level=0) for outcome in outcomes),
                is_wanted=any(outcome.is_wanted for outcome in outcomes),
                weights=frozenset((key, round(weight, 6)) for key, weight in weights.items()),
                mean_weight=sum(weights.values()) / len(levels),
            )
        return profiles

    def _find_families(self, by_group: bool) -> list[list[str]]:
        """Return the groups of each family. An essence for Rare items has its own, to tell when it is refused."""
        essence_groups = [
            group
            for use in self.problem.uses
            if use.method == "perfect-essences"
            for modifier in use.essence_modifiers
            for group in sorted(modifier.blocked_groups)
        ]
        alone = list(dict.fromkeys([*(self._profiles if by_group else ()), *essence_groups]))
        others = {group: profile for group, profile in self._profiles.items() if group not in alone}
        return [[group] for group in alone] + find_families(others, self.problem.resolution)

    def _features(self, modifier: Modifier, amounts: tuple[int, ...]) -> ModifierClass:
        """Return the class of a modifier without marks, but for its families."""
        return ModifierClass(
            side=modifier.side,
            bucket=self._buckets.bucket_of(modifier, amounts),
            element=element_bits([modifier.element]),
            barred_elements=element_bits(modifier.barred_elements),
            level=int(0 < self.problem.whittling_level <= modifier.level),
            is_exclusive=modifier.is_exclusive,
            is_abyssal=modifier.group == ABYSSAL_MARK and "desecration" in self.problem.methods,
        )

    def _classify(self, marked: MarkedModifier) -> ModifierClass:
        groups = marked.modifier.blocked_groups & self._family_by_group.keys()
        methods = self.problem.methods
        modifier_class = self._features(marked.modifier, marked.amounts)._replace(
            families=tuple(sorted(self._family_by_group[group] for group in groups)),
            # Only the mark keeps an item from having a modifier twice that blocks no family.
            crafted=marked.crafted and ("perfect-essences" in methods or not groups),
            fractured=marked.fractured,
            desecrated=marked.desecrated and "desecration" in methods,
        )
        return modifier_class._replace(level=0, is_abyssal=False) if marked.fractured else modifier_class

    def _own_class(self, marked: MarkedModifier) -> ModifierClass:
        return self._classify(marked)._replace(
            bucket=((marked.amounts, 1.0),), level=marked.modifier.level, is_own=True
        )

    def _register(self, marked: MarkedModifier, modifier_class: ModifierClass) -> int:
        """Return the index of a class, and add the class if it is new."""
        if modifier_class not in self._indices:
            self._indices[modifier_class] = len(self.classes)
            self.examples[len(self.classes)] = marked
            self.classes.append(modifier_class)
        return self._indices[modifier_class]

    def _register_fractured(self) -> list[int]:
        """Return the class that each class becomes if a Fracturing Orb picks it, or `NO_CLASS` if it cannot."""
        fractured_classes = [NO_CLASS] * len(self)
        if "fracturing" in self.problem.methods and self.rarity == RARE:
            for index, marked in list(self.examples.items()):
                each = self.classes[index]
                if each.desecrated or each.fractured:
                    continue
                fractured_classes[index] = RUINED
                if each.is_wanted:
                    fractured = each._replace(fractured=True, level=0)
                    fractured_classes[index] = self._register(marked._replace(fractured=True), fractured)
        return fractured_classes + [NO_CLASS] * (len(self) - len(fractured_classes))
