"""The exact outcomes of one use on one item, by enumeration. `env.rules` samples from the same distribution."""

import dataclasses
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator

import numpy as np

from playmill.games.poe2.crafting import legality
from playmill.games.poe2.crafting.catalog import NORMAL, Catalog
from playmill.games.poe2.crafting.goal import Amounts, Goal, amount_probs, amounts_of, start_amounts
from playmill.games.poe2.crafting.item import Item
from playmill.games.poe2.crafting.modifier import EITHER, SIDES, UNREVEALED, Modifier, ModifierType
from playmill.games.poe2.crafting.offers import offer_distribution
from playmill.games.poe2.crafting.uses import (
    CORRUPT,
    DESECRATE,
    ESSENCE,
    FRACTURE,
    KEEP_RARITY,
    PLAIN_CHAOS,
    REVEAL,
    START_OVER,
    VAAL_MAX_REROLLS,
    VAAL_REROLL_PROB,
    Use,
)

ItemProbs = dict[Item, float]
WeightedItems = Iterable[tuple[Item, float]]  # the weights need not sum to 1


class OutcomeEnumerator:
    """Computes the probability that a use finishes an item.

    The tier and the values of a new modifier have no effect on later draws. So all the tiers of one type are merged
    into one modifier, and what it adds to the goal's clauses stays a distribution until the end.
    """

    def __init__(self, catalog: Catalog, goal: Goal) -> None:
        self._catalog = catalog
        self._goal = goal
        self._merged: dict[tuple[Modifier, ...], Modifier] = {}
        self._amount_probs: dict[Modifier, dict[Amounts, float]] = {}  # of each merged modifier
        self._pools: dict[tuple[int, int], list[Modifier]] = {}
        self._finish_probs: dict[object, float] = {}

    def refusal_reason(self, item: Item, use: Use) -> str | None:
        """Return why the game would refuse `use` on `item`, or None if it allows it."""
        summary = item.summary
        reason = legality.refusal_reason(summary, use)
        if reason:
            return reason
        essence_groups = frozenset().union(*(modifier.blocked_groups for modifier in use.essence_modifiers))
        for modifier in item.sorted_modifiers:
            if modifier.blocked_groups & essence_groups:
                return f"the item already has {modifier.show()}"
        if use.homogenises:
            side_by_group = {modifier.group: modifier.side for modifier in self._addable(item, use, item)}
            sides = list(side_by_group.values())
            num_possible = sum(min(sides.count(side), summary.free_slots(side, use)) for side in SIDES)
            if num_possible < use.num_added:
                return "too few modifiers share a tag with those on the item"
        return None

    def goal_probability(self, item: Item, use: Use) -> float:
        """Return the probability that the item meets the goal after an allowed use, if the best offer is taken."""
        outcomes = self.outcomes(item, use)
        if use.effect in (DESECRATE, REVEAL):
            chances = [self._finish_prob_by_reveal(outcome, use) for outcome in outcomes]
        else:
            chances = [self._finish_prob(outcome) for outcome in outcomes]
        if all(chance == 1 for chance in chances):
            return 1.0  # free of the sum's rounding
        return sum(prob * chance for prob, chance in zip(outcomes.values(), chances, strict=True))

    def outcomes(self, item: Item, use: Use) -> ItemProbs:
        """Return the probability of each item that an allowed use can give. A bone's modifier is left unrevealed."""
        if use.effect == START_OVER:
            return {Item(item.base, item.item_level, NORMAL): 1.0}
        if use.effect == REVEAL:
            return {item: 1.0}
        if use.effect == DESECRATE:
            return _advance({item: 1.0}, lambda before: _bone_outcomes(before, use))
        if use.effect == FRACTURE:
            candidates = [modifier for modifier in item.sorted_modifiers if modifier is not item.desecrated]
            return {item._replace(fractured=modifier): 1 / len(candidates) for modifier in candidates}
        if use.effect == CORRUPT:
            return self._apply_vaal_orb(item)
        if use.effect == ESSENCE:
            return _advance({item: 1.0}, lambda before: _essence_outcomes(before, use))
        return self._apply_orb({item: 1.0}, use, item)

    def _apply_orb(self, probs: ItemProbs, use: Use, original: Item) -> ItemProbs:
        """Return the distribution after an orb. `original` is the item before it, whose tags an omen may match."""

        def additions(item: Item) -> WeightedItems:
            return [(item.with_modifier(modifier), modifier.weight) for modifier in self._addable(item, use, original)]

        if use.clears:
            probs = {Item(original.base, original.item_level, original.rarity): 1.0}
        if use.removes_desecrated and original.desecrated:
            return {original.without_modifier(original.desecrated): 1.0}
        for _ in range(use.num_removed):
            probs = _advance(probs, lambda item: _removals(item, use.remove_side, use.whittles))
        if use.new_rarity != KEEP_RARITY:
            probs = _advance(probs, lambda item: [(item._replace(rarity=use.new_rarity), 1.0)])
        for _ in range(use.num_added):
            probs = _advance(probs, additions)
        return probs

    def _apply_vaal_orb(self, item: Item) -> ItemProbs:
        """Return the distribution after a Vaal Orb.

        An enchantment takes no slot and counts for no goal, so it is merged with the outcome of no change.
        """
        unchanged = item._replace(corrupted=True)
        if item.summary.num_removable(EITHER) == 0:
            return {unchanged: 1.0}
        probs = defaultdict(float, {unchanged: 1 - VAAL_REROLL_PROB})
        rerolled = {unchanged: 1.0}
        for _ in range(VAAL_MAX_REROLLS):
            rerolled = self._apply_orb(rerolled, PLAIN_CHAOS, item)
            for outcome, prob in rerolled.items():
                probs[outcome] += prob * VAAL_REROLL_PROB / VAAL_MAX_REROLLS
        return probs

    def _addable(self, item: Item, use: Use, original: Item) -> Iterator[Modifier]:
        """Yield each merged modifier that the orb can add to `item`."""
        summary = item.summary
        blocked = item.blocked_groups
        barred = item.barred_elements
        open_sides = [side for side in SIDES if use.add_side in (side, EITHER) and summary.free_slots(side, use) > 0]
        tags = frozenset().union(*(modifier.tags for modifier in original.modifiers))
        key = (item.item_level, use.min_modifier_level)
        if key not in self._pools:
            self._pools[key] = self._merge_by_type(self._catalog.rollable(*key))
        for modifier in self._pools[key]:
            fits = modifier.side in open_sides and modifier.group not in blocked and modifier.element not in barred
            if fits and (not use.homogenises or modifier.tags & tags):
                yield modifier

    def _merge_by_type(self, modifiers: Iterable[Modifier]) -> list[Modifier]:
        """Return one modifier for the tiers of each type, with their summed weight."""
        tiers_by_type: dict[ModifierType, list[Modifier]] = defaultdict(list)
        for modifier in modifiers:
            tiers_by_type[modifier.type].append(modifier)
        for tiers in map(tuple, tiers_by_type.values()):
            if tiers not in self._merged:
                weights = [tier.weight or 1 for tier in tiers]  # an exclusive modifier has none, and comes alone
                merged = dataclasses.replace(tiers[0], weight=sum(weights))
                probs: dict[Amounts, float] = defaultdict(float)
                for tier, weight in zip(tiers, weights, strict=True):
                    for amounts, prob in amount_probs(self._goal, tier).items():
                        probs[amounts] += prob * weight / merged.weight
                self._merged[tiers] = merged
                self._amount_probs[merged] = probs
        return [self._merged[tuple(tiers)] for tiers in tiers_by_type.values()]

    def _finish_prob(self, item: Item) -> float:
        """Return the probability that an item meets the goal, over the tiers and values that it does not fix."""
        rolls = dict(item.rolls)
        terms = []  # for each modifier that adds anything, the distribution of its amounts
        for modifier in item.sorted_modifiers:
            if modifier in rolls:
                probs = {amounts_of(self._goal, modifier, rolls[modifier]): 1.0}
            else:
                probs = self._amount_probs.get(modifier) or amount_probs(self._goal, modifier)
            if any(map(any, probs)):
                terms.append(tuple(probs.items()))
        key = (item.rarity, *terms)
        if key not in self._finish_probs:
            self._finish_probs[key] = self._prob_of_enough(start_amounts(self._goal, item.base, item.rarity), terms)
        return self._finish_probs[key]

    def _prob_of_enough(self, start: Amounts, terms: list[tuple[tuple[Amounts, float], ...]]) -> float:
        """Return the probability that `start` plus one draw from each of `terms` reaches what every clause needs."""
        # What a clause has in excess is dropped, so that fewer sums differ. Open slots only fall, and need no cap.
        caps = [max(clause.needed, amount) for clause, amount in zip(self._goal, start, strict=True)]
        sums = {start: 1.0}
        for term in terms:
            next_sums: dict[Amounts, float] = defaultdict(float)
            for before, prob in sums.items():
                for amounts, term_prob in term:
                    after = tuple(min(a + b, cap) for a, b, cap in zip(before, amounts, caps, strict=True))
                    next_sums[after] += prob * term_prob
            sums = next_sums
        enough = [
            prob
            for amounts, prob in sums.items()
            if all(amount >= clause.needed for clause, amount in zip(self._goal, amounts, strict=True))
        ]
        return 1.0 if len(enough) == len(sums) else sum(enough, 0.0)

    def _finish_prob_by_reveal(self, item: Item, use: Use) -> float:
        """Return the probability that one of the offers for the item's unrevealed modifier finishes it."""
        assert item.desecrated is not None
        side = item.desecrated.side
        before = item.without_modifier(item.desecrated)
        offers = offer_distribution(
            self._catalog,
            item.item_level,
            side,
            use.min_modifier_level,
            use.lord,
            before.blocked_groups,
            before.barred_elements,
        )
        misses = np.zeros(len(offers.candidates))
        for index, tiers in enumerate(offers.candidates):
            merged = self._merge_by_type(tiers)
            chances = [self._finish_prob(before.with_modifier(modifier)) for modifier in merged]
            misses[index] = 1 - np.average(chances, weights=[modifier.weight for modifier in merged])
        if misses.min() == 1:
            return 0.0
        all_miss = float(np.einsum("ijk,i,j,k", offers.probs, misses, misses, misses))
        return 1 - (all_miss**2 if use.echoes else all_miss)


def _advance(probs: ItemProbs, successors: Callable[[Item], WeightedItems]) -> ItemProbs:
    """Return the distribution after one random change, which takes each item to one of its `successors`."""
    next_probs: ItemProbs = defaultdict(float)
    for item, prob in probs.items():
        outcomes = list(successors(item))
        total_weight = sum(weight for _, weight in outcomes)
        for outcome, weight in outcomes:
            next_probs[outcome] += prob * weight / total_weight
    return next_probs


def _removals(item: Item, side: int, whittles: bool = False) -> list[tuple[Item, float]]:
    """Return each result of removing one modifier from `side`, with its probability."""
    candidates = [
        modifier
        for modifier in item.sorted_modifiers
        if modifier is not item.fractured and side in (modifier.side, EITHER)
    ]
    if whittles:
        lowest_level = min(modifier.level for modifier in candidates)
        candidates = [modifier for modifier in candidates if modifier.level == lowest_level]
    return [(item.without_modifier(modifier), 1 / len(candidates)) for modifier in candidates]


def _essence_outcomes(item: Item, use: Use) -> WeightedItems:
    """Yield each result of an essence. Those of its modifiers that fit are equally likely."""
    summary = item.summary
    for modifier in use.essence_modifiers:
        if not legality.essence_fits(summary, use, modifier):
            continue
        if use.num_removed:
            free_slots = summary.free_slots(modifier.side, use)
            prepared = _removals(item, legality.essence_removal_side(use.remove_side, modifier.side, free_slots))
        else:
            prepared = [(item._replace(rarity=use.new_rarity), 1.0)]
        for with_room, prob in prepared:
            yield with_room.with_modifier(modifier)._replace(crafted=modifier), prob


def _bone_outcomes(item: Item, use: Use) -> WeightedItems:
    """Yield each result of a bone, with its modifier unrevealed."""
    summary = item.summary
    for side in legality.bone_sides(summary, use):
        if item.abyssal_mark:
            prepared = [item.without_modifier(item.abyssal_mark)]
        elif summary.free_slots(side, use) > 0:
            prepared = [item]
        else:  # each modifier that could go is equally likely, whichever side it is on
            prepared = [with_room for with_room, _ in _removals(item, side)]
        for with_room in prepared:
            yield with_room.with_modifier(UNREVEALED[side])._replace(desecrated=UNREVEALED[side]), 1.0
