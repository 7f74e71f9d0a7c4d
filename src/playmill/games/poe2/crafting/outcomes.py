"""The exact outcomes of one use on one ring, by enumeration. `env.rules` samples from the same distribution."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator

from playmill.games.poe2.crafting import legality
from playmill.games.poe2.crafting.catalog import EITHER, NORMAL, SIDES, Catalog, Modifier
from playmill.games.poe2.crafting.goal import Goal, meets_goal
from playmill.games.poe2.crafting.ring import Ring
from playmill.games.poe2.crafting.uses import (
    CORRUPT,
    ESSENCE,
    FRACTURE,
    KEEP_RARITY,
    PLAIN_CHAOS,
    START_OVER,
    VAAL_MAX_REROLLS,
    VAAL_REROLL_PROB,
    Use,
)

RingProbs = dict[Ring, float]
WeightedRings = Iterable[tuple[Ring, float]]  # the weights need not sum to 1


class OutcomeEnumerator:
    """Lists the rings that a use can give, with their probabilities.

    To keep the list short, the tiers of a group that the goal cannot tell apart are merged into the best of them.
    """

    def __init__(self, catalog: Catalog, goal: Goal) -> None:
        self._catalog = catalog
        self._goal = goal
        self._merged_pools: dict[tuple[int, int], list[tuple[Modifier, int]]] = {}

    def refusal_reason(self, ring: Ring, use: Use) -> str | None:
        """Return why the game would refuse `use` on `ring`, or None if it allows it."""
        summary = ring.summary
        reason = legality.refusal_reason(summary, use)
        if reason:
            return reason
        conflicts = ring.blocked_groups & {modifier.group for modifier in use.essence_modifiers}
        if conflicts:
            return f"the ring already has {min(conflicts)}"
        if use.homogenises:
            side_by_group = {modifier.group: modifier.side for modifier, _ in self._addable(ring, use, ring)}
            sides = list(side_by_group.values())
            num_possible = sum(min(sides.count(side), summary.free_slots(side, use)) for side in SIDES)
            if num_possible < use.num_added:
                return "too few modifiers share a tag with those on the ring"
        return None

    def goal_probability(self, ring: Ring, use: Use) -> float:
        """Return the probability that the ring meets the goal after an allowed use."""
        outcomes = self.outcomes(ring, use)
        probs = [prob for outcome, prob in outcomes.items() if meets_goal(self._goal, outcome.modifiers)]
        if len(probs) == len(outcomes):
            return 1.0  # free of the sum's rounding
        return sum(probs, 0.0)

    def outcomes(self, ring: Ring, use: Use) -> RingProbs:
        """Return the probability of each ring that an allowed use can give."""
        if use.effect == START_OVER:
            return {Ring(ring.base, ring.item_level, NORMAL): 1.0}
        if use.effect == FRACTURE:
            candidates = _sorted_by_group(ring.modifiers - {ring.desecrated})
            return {ring._replace(fractured=modifier): 1 / len(candidates) for modifier in candidates}
        if use.effect == CORRUPT:
            return self._apply_vaal_orb(ring)
        if use.effect == ESSENCE:
            return _advance({ring: 1.0}, lambda before: _essence_outcomes(before, use))
        return self._apply_orb({ring: 1.0}, use, ring)

    def _apply_orb(self, probs: RingProbs, use: Use, original: Ring) -> RingProbs:
        """Return the distribution after an orb. `original` is the ring before it, whose tags an omen may match."""

        def additions(ring: Ring) -> WeightedRings:
            return [(ring.with_modifier(modifier), weight) for modifier, weight in self._addable(ring, use, original)]

        if use.clears:
            probs = {Ring(original.base, original.item_level, original.rarity): 1.0}
        for _ in range(use.num_removed):
            probs = _advance(probs, lambda ring: _removals(ring, use.remove_side, use.whittles))
        if use.new_rarity != KEEP_RARITY:
            probs = _advance(probs, lambda ring: [(ring._replace(rarity=use.new_rarity), 1.0)])
        for _ in range(use.num_added):
            probs = _advance(probs, additions)
        return probs

    def _apply_vaal_orb(self, ring: Ring) -> RingProbs:
        """Return the distribution after a Vaal Orb.

        An enchantment takes no slot and counts for no goal, so it is merged with the outcome of no change.
        """
        unchanged = ring._replace(corrupted=True)
        if ring.summary.num_removable(EITHER) == 0:
            return {unchanged: 1.0}
        probs = defaultdict(float, {unchanged: 1 - VAAL_REROLL_PROB})
        rerolled = {unchanged: 1.0}
        for _ in range(VAAL_MAX_REROLLS):
            rerolled = self._apply_orb(rerolled, PLAIN_CHAOS, ring)
            for outcome, prob in rerolled.items():
                probs[outcome] += prob * VAAL_REROLL_PROB / VAAL_MAX_REROLLS
        return probs

    def _addable(self, ring: Ring, use: Use, original: Ring) -> Iterator[tuple[Modifier, int]]:
        """Yield each modifier that the orb can add to `ring`, with its weight."""
        summary = ring.summary
        blocked = ring.blocked_groups
        open_sides = [side for side in SIDES if use.add_side in (side, EITHER) and summary.free_slots(side, use) > 0]
        tags = frozenset().union(*(modifier.tags for modifier in original.modifiers))
        for modifier, weight in self._merged_pool(ring.item_level, use.min_modifier_level):
            fits = modifier.side in open_sides and modifier.group not in blocked
            if fits and (not use.homogenises or modifier.tags & tags):
                yield modifier, weight

    def _merged_pool(self, item_level: int, min_modifier_level: int) -> list[tuple[Modifier, int]]:
        """Return the best of each set of tiers that match the same clauses, with the set's summed weight."""
        key = (item_level, min_modifier_level)
        if key not in self._merged_pools:
            equivalent: dict[object, list[Modifier]] = defaultdict(list)
            for group, tiers in self._catalog.pool(item_level, min_modifier_level).items():
                for tier in tiers:
                    equivalent[group, tuple(clause.matches(tier) for clause in self._goal)].append(tier)
            self._merged_pools[key] = [(tiers[0], sum(tier.weight for tier in tiers)) for tiers in equivalent.values()]
        return self._merged_pools[key]


def _advance(probs: RingProbs, successors: Callable[[Ring], WeightedRings]) -> RingProbs:
    """Return the distribution after one random change, which takes each ring to one of its `successors`."""
    next_probs: RingProbs = defaultdict(float)
    for ring, prob in probs.items():
        outcomes = list(successors(ring))
        total_weight = sum(weight for _, weight in outcomes)
        for outcome, weight in outcomes:
            next_probs[outcome] += prob * weight / total_weight
    return next_probs


def _sorted_by_group(modifiers: Iterable[Modifier]) -> list[Modifier]:
    # A set's order varies between runs, and the last digit of a sum of probabilities would vary with it.
    return sorted(modifiers, key=lambda modifier: modifier.group)


def _removals(ring: Ring, side: int, whittles: bool = False) -> list[tuple[Ring, float]]:
    """Return each result of removing one modifier from `side`, with its probability."""
    candidates = [
        modifier
        for modifier in _sorted_by_group(ring.modifiers)
        if modifier is not ring.fractured and side in (modifier.side, EITHER)
    ]
    if whittles:
        lowest_level = min(modifier.level for modifier in candidates)
        candidates = [modifier for modifier in candidates if modifier.level == lowest_level]
    return [(ring.without_modifier(modifier), 1 / len(candidates)) for modifier in candidates]


def _essence_outcomes(ring: Ring, use: Use) -> WeightedRings:
    """Yield each result of an essence. Those of its modifiers that fit are equally likely."""
    summary = ring.summary
    for modifier in use.essence_modifiers:
        if not legality.essence_fits(summary, use, modifier):
            continue
        if use.num_removed:
            free_slots = summary.free_slots(modifier.side, use)
            prepared = _removals(ring, legality.essence_removal_side(use.remove_side, modifier.side, free_slots))
        else:
            prepared = [(ring._replace(rarity=use.new_rarity), 1.0)]
        for with_room, prob in prepared:
            yield with_room.with_modifier(modifier)._replace(crafted=modifier), prob
