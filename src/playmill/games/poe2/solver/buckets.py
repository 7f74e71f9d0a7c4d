"""Groups the rolls of each modifier into buckets, within which the solver does not tell them apart.

Two values are equivalent if they complete a total together with just the same values of the other modifiers. Replacing
each by the lowest that is equivalent loses nothing. Where that leaves too many, neighbouring values share a bucket, and
a state then records whether each total is met, but not by how much.
"""

import bisect
import math
from collections import defaultdict
from collections.abc import Iterable

from playmill.games.poe2.crafting.goal import Amounts, Goal, Total, amount_probs
from playmill.games.poe2.crafting.modifier import Modifier, ModifierType

Bucket = tuple[tuple[Amounts, float], ...]  # each of its amounts, with its probability

_PROB_DECIMALS = 12  # so that equal buckets of different groups compare as equal


class Buckets:
    """The buckets of the modifiers that a problem can meet. `buckets_per_tier` is as in `Resolution`."""

    def __init__(self, goal: Goal, modifiers: Iterable[Modifier], buckets_per_tier: float | None) -> None:
        self._goal = goal
        self._buckets_per_tier = buckets_per_tier
        self._totals = [index for index, clause in enumerate(goal) if isinstance(clause, Total)]
        self._tiers_by_type: dict[ModifierType, list[Modifier]] = defaultdict(list)
        self._amounts_by_group: dict[int, dict[str, set[int]]] = {index: defaultdict(set) for index in self._totals}
        for modifier in dict.fromkeys(modifiers):
            self._tiers_by_type[modifier.type].append(modifier)
            for index in self._totals:
                self._amounts_by_group[index][modifier.group] |= {each[index] for each in amount_probs(goal, modifier)}
        self._lowest_equivalents: dict[tuple[int, str], dict[int, int]] = {}
        self._buckets: dict[ModifierType, dict[Modifier, dict[Amounts, Bucket]]] = {}

    def bucket_of(self, modifier: Modifier, amounts: Amounts) -> Bucket:
        """Return the bucket of one roll. A roll outside the modifier's range gets that of the nearest within it."""
        if modifier not in self._tiers_by_type.get(modifier.type, ()):
            return ((amounts, 1.0),)
        if modifier.type not in self._buckets:
            self._buckets[modifier.type] = self._divide(self._tiers_by_type[modifier.type])
        by_amounts = self._buckets[modifier.type][modifier]
        return by_amounts.get(amounts) or by_amounts[min(by_amounts, key=lambda other: math.dist(other, amounts))]

    def _divide(self, tiers: list[Modifier]) -> dict[Modifier, dict[Amounts, Bucket]]:
        """Return the bucket of each roll of each of one modifier's tiers."""
        keys: dict[Modifier, dict[Amounts, object]] = {}
        weights: dict[object, dict[Amounts, float]] = defaultdict(lambda: defaultdict(float))
        for tier in tiers:
            probs = amount_probs(self._goal, tier)
            keys[tier] = {}
            for rank, (amounts, prob) in enumerate(probs.items()):
                lowest = self._lowest_equivalent(tier.group, amounts)
                keys[tier][amounts] = self._key(tier, lowest, position=tier.tier - (rank + 0.5) / len(probs))
                weights[keys[tier][amounts]][lowest] += prob * (tier.weight or 1)

        buckets = {
            key: tuple(
                (amounts, round(weight / sum(by_amounts.values()), _PROB_DECIMALS))
                for amounts, weight in sorted(by_amounts.items())
            )
            for key, by_amounts in weights.items()
        }
        return {tier: {amounts: buckets[key] for amounts, key in keys[tier].items()} for tier in tiers}

    def _key(self, tier: Modifier, amounts: Amounts, position: float) -> object:
        """Return a value that is equal for the rolls of one bucket. `position` counts tiers from the best roll."""
        is_partial = [
            index in self._totals and 0 < amounts[index] < self._goal[index].needed for index in range(len(amounts))
        ]
        if self._buckets_per_tier is None or not any(is_partial):
            return amounts
        whole_amounts = tuple(None if partial else amount for amount, partial in zip(amounts, is_partial, strict=True))
        return whole_amounts, math.floor(position * self._buckets_per_tier), bool(tier.weight)

    def _lowest_equivalent(self, group: str, amounts: Amounts) -> Amounts:
        lowest = list(amounts)
        for index in self._totals:
            if amounts[index]:
                if (index, group) not in self._lowest_equivalents:
                    self._lowest_equivalents[index, group] = self._find_lowest_equivalents(index, group)
                lowest[index] = self._lowest_equivalents[index, group][amounts[index]]
        return tuple(lowest)

    def _find_lowest_equivalents(self, clause_index: int, group: str) -> dict[int, int]:
        """Return, for each amount that a group can add to a total, the lowest that is equivalent to it, or 0."""
        needed = self._goal[clause_index].needed
        amounts_by_group = self._amounts_by_group[clause_index]
        sums = {0}  # of the other groups, as far as they fall short
        for other, amounts in amounts_by_group.items():
            if other != group:
                sums |= {total + amount for total in sums for amount in amounts if total + amount < needed}
        thresholds = sorted(needed - total for total in sums)

        lowest_by_rank: dict[int, int] = {}
        return {
            amount: lowest_by_rank.setdefault(bisect.bisect_right(thresholds, amount), amount)
            for amount in sorted({0, *amounts_by_group[group]})
        }
