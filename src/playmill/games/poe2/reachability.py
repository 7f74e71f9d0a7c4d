"""Checks that a task's goal can be reached with the best of luck, before anyone trains on it or solves it."""

import functools
from collections import Counter
from typing import NamedTuple

from playmill import InputError
from playmill.games.poe2.crafting.catalog import EITHER, NORMAL, PREFIX, SIDES, Modifier
from playmill.games.poe2.crafting.goal import Goal, describe_goal
from playmill.games.poe2.crafting.legality import RingSummary, essence_fits
from playmill.games.poe2.crafting.uses import ESSENCE, ORB, Use
from playmill.games.poe2.task import Task


class _Capacity(NamedTuple):
    """A way to fill a ring: its numbers of randomly rolled prefixes and suffixes, and any modifier from an essence."""

    prefixes: int
    suffixes: int
    essence_modifier: Modifier | None


def check_reachable(task: Task) -> None:
    """Raise `InputError` if no luck could reach the goal."""
    reason = why_unreachable(task)
    if reason:
        raise InputError(reason)


def why_unreachable(task: Task) -> str | None:
    """Return a message that says why no luck could reach the goal and what to change, or None if some luck could."""
    best_tiers = [tiers[0] for tiers in task.catalog.pool(task.item_level).values()]
    from_essences = [
        modifier for use in task.uses for modifier in use.essence_modifiers if modifier.level <= task.item_level
    ]

    for clause in task.goal:
        groups = {modifier.group for modifier in best_tiers + from_essences if clause.matches(modifier)}
        if len(groups) < clause.needed:
            higher_levels = [
                modifier.level
                for modifier in task.catalog.modifiers
                if clause.matches(modifier) and modifier.group not in groups
            ]
            remedy = "Ask for less."
            if higher_levels:
                remedy = f"Raise the item level to {min(higher_levels)} or ask for less."
            return (
                f"The goal '{clause}' is unreachable: at item level {task.item_level}, crafting can give "
                f"{len(groups)} such modifiers, and it asks for {clause.needed}. {remedy}"
            )

    slots = task.base.rare_slots
    full_rings = {_capacity(slots, modifier) for modifier in (None, *from_essences)}
    if not _can_meet_goal(task.goal, best_tiers, full_rings):
        prefixes, suffixes = slots
        return (
            f"The goal '{describe_goal(task.goal)}' is unreachable: a {task.base.name} holds {prefixes} prefixes "
            f"and {suffixes} suffixes, at most one of them from an essence. Ask for less, or pick another base."
        )

    if not _can_meet_goal(task.goal, best_tiers, _reachable_capacities(task)):
        return (
            f"The goal '{describe_goal(task.goal)}' is unreachable with the items that have a price. "
            "Give more orbs or essences a price in the price list."
        )

    can_remove = any(use.effect == ORB and use.num_removed and use.price(task.prices) is not None for use in task.uses)
    if not task.can_start_over and not can_remove:
        return (
            "With one ring only, a bad roll could never be repaired. Give a base price, or price a Chaos Orb or "
            "an Orb of Annulment."
        )
    return None


def _capacity(affix_counts: tuple[int, int], essence_modifier: Modifier | None) -> _Capacity:
    """Return the capacity of a ring with `affix_counts` modifiers, of which `essence_modifier` is one."""
    if essence_modifier is not None:
        affix_counts = _add_to_side(affix_counts, essence_modifier.side, -1)
    return _Capacity(*affix_counts, essence_modifier)


def _add_to_side(counts: tuple[int, int], side: int, change: int) -> tuple[int, int]:
    prefixes, suffixes = counts
    return (prefixes + change, suffixes) if side == PREFIX else (prefixes, suffixes + change)


def _reachable_capacities(task: Task) -> set[_Capacity]:
    """Search the rings that the available uses lead to from a Normal ring, with every roll going as one wishes."""
    wanted = {modifier for modifier in task.catalog.modifiers if any(clause.matches(modifier) for clause in task.goal)}

    # With perfect luck, an orb's grade makes no difference, and nor does any omen except one that adds or removes a
    # second modifier. So the search keeps one use of each kind: the one with the fewest omens.
    distinct_uses = {
        (use.rarities, use.clears, use.num_removed, use.num_added, use.essence_modifiers): use
        for use in sorted(task.uses, key=lambda use: -len(use.names))
        if use.effect in (ORB, ESSENCE) and task.is_available(use)
    }

    # A node is a ring, and the wanted modifier that an essence gave it, if any.
    frontier: list[tuple[RingSummary, Modifier | None]] = [
        (RingSummary(task.base, task.item_level, NORMAL, (0, 0)), None)
    ]
    visited = set(frontier)
    while frontier:
        ring, essence_modifier = frontier.pop()
        for use in distinct_uses.values():
            if not task.is_legal(ring, use):
                continue
            for next_ring, added in _successors(ring, use):
                kept = added if added in wanted else essence_modifier
                was_removed = kept is not None and next_ring.affix_counts[kept.side] == 0
                if not was_removed and (next_ring, kept) not in visited:
                    visited.add((next_ring, kept))
                    frontier.append((next_ring, kept))
    return {_capacity(ring.affix_counts, essence_modifier) for ring, essence_modifier in visited}


def _successors(ring: RingSummary, use: Use) -> list[tuple[RingSummary, Modifier | None]]:
    """Return each summary that `use` can lead to, with the modifier that it added if it is an essence."""

    def change_count(rings: set[RingSummary], allowed_side: int, change: int) -> set[RingSummary]:
        changed = set()
        for before in rings:
            for side in SIDES:
                limit = before.free_slots(side, use) if change > 0 else before.affix_counts[side]
                if allowed_side in (side, EITHER) and limit > 0:
                    changed.add(before._replace(affix_counts=_add_to_side(before.affix_counts, side, change)))
        return changed

    rings = {ring._replace(affix_counts=(0, 0)) if use.clears else ring}
    for _ in range(use.num_removed):
        rings = change_count(rings, use.remove_side, -1)
    rings = {before._replace(rarity=use.rarity_after(ring.rarity)) for before in rings}
    if use.effect == ESSENCE:
        return [
            (after._replace(crafted=True), modifier)
            for modifier in use.essence_modifiers
            if essence_fits(ring, use, modifier)
            for after in change_count(rings, modifier.side, 1)
        ]
    for _ in range(use.num_added):
        rings = change_count(rings, use.add_side, 1)
    return [(after, None) for after in rings]


def _can_meet_goal(goal: Goal, best_tiers: list[Modifier], capacities: set[_Capacity]) -> bool:
    """Return whether one of the capacities can be filled from `best_tiers` so that every clause holds.

    This is a depth-first search with memoisation. Groups on the same side that match the same clauses are
    interchangeable, so it chooses how many to take of each such class, rather than which ones.
    """

    def matches(modifier: Modifier | None) -> tuple[int, ...]:
        return tuple(int(modifier is not None and clause.matches(modifier)) for clause in goal)

    @functools.cache
    def classes(blocked_group: str | None) -> list[tuple[tuple[int, tuple[int, ...]], int]]:
        """Return ((side, matches by clause), number of groups) for each class of useful groups."""
        useful = (tier for tier in best_tiers if tier.group != blocked_group and any(matches(tier)))
        return list(Counter((tier.side, matches(tier)) for tier in useful).items())

    @functools.cache
    def can_fill(blocked_group: str | None, first: int, missing: tuple[int, ...], free_slots: tuple[int, int]) -> bool:
        """Return whether the classes from `first` on can supply what each clause is `missing`."""
        if max(missing) <= 0:
            return True
        if first == len(classes(blocked_group)) or max(missing) > sum(free_slots):
            return False
        (side, matched), num_groups = classes(blocked_group)[first]
        for taken in range(min(num_groups, free_slots[side]), -1, -1):
            still_missing = tuple(max(need - taken * match, 0) for need, match in zip(missing, matched, strict=True))
            if can_fill(blocked_group, first + 1, still_missing, _add_to_side(free_slots, side, -taken)):
                return True
        return False

    # The largest capacities without an essence are the likeliest to be enough, so they come first.
    for prefixes, suffixes, essence_modifier in sorted(
        capacities, key=lambda capacity: (capacity.essence_modifier is not None, -capacity.prefixes - capacity.suffixes)
    ):
        matched = matches(essence_modifier)
        if essence_modifier is not None and not any(matched):
            continue
        missing = tuple(clause.needed - match for clause, match in zip(goal, matched, strict=True))
        blocked_group = essence_modifier.group if essence_modifier else None
        if can_fill(blocked_group, 0, missing, (prefixes, suffixes)):
            return True
    return False
