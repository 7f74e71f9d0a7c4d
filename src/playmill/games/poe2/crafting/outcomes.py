"""The exact outcomes of one use, by enumeration. `rules.py` samples the same outcomes."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator

from playmill.games.poe2.crafting import legality
from playmill.games.poe2.crafting.catalog import EITHER, NORMAL, PREFIX, SUFFIX, Catalog, Modifier
from playmill.games.poe2.crafting.goal import Goal, holds
from playmill.games.poe2.crafting.ring import Ring
from playmill.games.poe2.crafting.uses import (
    CORRUPT,
    ESSENCE,
    FRACTURE,
    PLAIN_CHAOS,
    START_OVER,
    UNCHANGED,
    VAAL_MOST_REROLLS,
    VAAL_REROLLS,
    Use,
)

Chances = dict[Ring, float]
Branches = Iterable[tuple[Ring, float]]  # outcomes with weights that need not sum to one


class Workbench:
    """Rolled tiers of a group that the goal cannot tell apart are merged into the best of them."""

    def __init__(self, catalog: Catalog, goal: Goal) -> None:
        self._catalog = catalog
        self._goal = goal
        self._pools: dict[tuple[int, int], list[tuple[Modifier, int]]] = {}

    def refusal(self, ring: Ring, use: Use) -> str | None:
        """Why the game would refuse the use, or None."""
        if reason := legality.refusal(ring.outline, use):
            return reason
        if clash := sorted(ring.groups & {modifier.group for modifier in use.gives}):
            return f"the ring already has {clash[0]}"
        if use.homogenises:
            groups = {modifier.group: modifier.side for modifier, _ in self._candidates(ring, use, ring)}
            sides = list(groups.values())
            if sum(min(sides.count(side), ring.outline.room(side, use)) for side in (PREFIX, SUFFIX)) < use.adds:
                return "too few modifiers share a tag with those on the ring"
        return None

    def probability(self, ring: Ring, use: Use) -> float:
        """The chance that the goal holds after an allowed use."""
        outcomes = self.outcomes(ring, use)
        met = [chance for outcome, chance in outcomes.items() if holds(self._goal, tuple(outcome.modifiers))]
        return 1.0 if len(met) == len(outcomes) else sum(met, 0.0)

    def outcomes(self, ring: Ring, use: Use) -> Chances:
        if use.effect == START_OVER:
            return {Ring(ring.base, ring.item_level, NORMAL): 1.0}
        if use.effect == FRACTURE:
            picks = ring.modifiers - {ring.desecrated}
            return {ring._replace(fractured=modifier): 1 / len(picks) for modifier in _in_order(picks)}
        if use.effect == CORRUPT:
            return self._corrupt(ring)
        if use.effect == ESSENCE:
            return _then({ring: 1.0}, lambda before: _infuse(before, use))
        return self._roll({ring: 1.0}, use, ring)

    def _roll(self, chances: Chances, use: Use, original: Ring) -> Chances:
        if use.clears:
            chances = {Ring(original.base, original.item_level, original.rarity): 1.0}
        for _ in range(use.removes):
            chances = _then(chances, lambda ring: _removals(ring, use.remove_side, use.whittles))
        if use.makes != UNCHANGED:
            chances = _then(chances, lambda ring: [(ring._replace(rarity=use.makes), 1.0)])
        for _ in range(use.adds):
            chances = _then(
                chances,
                lambda ring: [(ring.adding(new), weight) for new, weight in self._candidates(ring, use, original)],
            )
        return chances

    def _corrupt(self, ring: Ring) -> Chances:
        """An enchantment takes no slot and counts for no goal, so here it equals no change."""
        rerolled = {ring._replace(corrupted=True): 1.0}
        if ring.outline.removable(EITHER) == 0:
            return rerolled
        chances = defaultdict(float, dict.fromkeys(rerolled, 1 - VAAL_REROLLS))
        for _ in range(VAAL_MOST_REROLLS):
            rerolled = self._roll(rerolled, PLAIN_CHAOS, ring)
            for outcome, chance in rerolled.items():
                chances[outcome] += chance * VAAL_REROLLS / VAAL_MOST_REROLLS
        return chances

    def _candidates(self, ring: Ring, use: Use, original: Ring) -> Iterator[tuple[Modifier, int]]:
        outline, taken = ring.outline, ring.groups
        sides = [side for side in (PREFIX, SUFFIX) if use.add_side in (side, EITHER) and outline.room(side, use) > 0]
        tags = frozenset().union(*(modifier.tags for modifier in original.modifiers))
        for modifier, weight in self._pool(ring.item_level, use.least_level):
            if modifier.side in sides and modifier.group not in taken and (not use.homogenises or modifier.tags & tags):
                yield modifier, weight

    def _pool(self, item_level: int, least_level: int) -> list[tuple[Modifier, int]]:
        if (item_level, least_level) not in self._pools:
            alike: dict[object, list[Modifier]] = defaultdict(list)
            for group, tiers in self._catalog.pool(item_level, least_level).items():
                for tier in tiers:
                    alike[group, tuple(clause.accepts(tier) for clause in self._goal)].append(tier)
            merged = [(tiers[0], sum(tier.weight for tier in tiers)) for tiers in alike.values()]
            self._pools[item_level, least_level] = merged
        return self._pools[item_level, least_level]


def _then(chances: Chances, branch: Callable[[Ring], Branches]) -> Chances:
    after: Chances = defaultdict(float)
    for ring, chance in chances.items():
        branches = list(branch(ring))
        total = sum(weight for _, weight in branches)
        for outcome, weight in branches:
            after[outcome] += chance * weight / total
    return after


def _in_order(modifiers: Iterable[Modifier]) -> list[Modifier]:
    """A set's order varies between runs, and the last digit of a sum would vary with it."""
    return sorted(modifiers, key=lambda modifier: modifier.group)


def _removals(ring: Ring, side: int, whittles: bool = False) -> list[tuple[Ring, float]]:
    picks = [pick for pick in _in_order(ring.modifiers) if pick is not ring.fractured and side in (pick.side, EITHER)]
    if whittles:
        lowest = min(pick.level for pick in picks)
        picks = [pick for pick in picks if pick.level == lowest]
    return [(ring.removing(pick), 1 / len(picks)) for pick in picks]


def _infuse(ring: Ring, use: Use) -> Branches:
    for modifier in use.gives:
        if not legality.essence_fits(ring.outline, use, modifier):
            continue
        side = legality.essence_removal_side(use.remove_side, modifier.side, ring.outline.room(modifier.side, use))
        for made_room, chance in _removals(ring, side) if use.removes else [(ring._replace(rarity=use.makes), 1.0)]:
            yield made_room.adding(modifier)._replace(crafted=modifier), chance
