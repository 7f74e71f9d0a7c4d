"""Checks that a task's goal can be reached with the best of luck, before anyone trains on it or solves it."""

import dataclasses
import functools
import operator
from typing import NamedTuple

from playmill import InputError
from playmill.games.poe2.crafting.catalog import NORMAL, RARE
from playmill.games.poe2.crafting.goal import (
    Amounts,
    Count,
    Goal,
    OpenSlots,
    amounts_of,
    describe_goal,
    is_wanted,
    start_amounts,
)
from playmill.games.poe2.crafting.item import Item
from playmill.games.poe2.crafting.legality import ItemSummary, bone_sides, essence_fits
from playmill.games.poe2.crafting.modifier import EITHER, PREFIX, SIDES, Modifier
from playmill.games.poe2.crafting.uses import DESECRATE, ESSENCE, ORB, Use
from playmill.games.poe2.task import Task


class _Capacity(NamedTuple):
    """A way to fill an item: its rarity, its numbers of modifiers, and whether an essence and a bone took part."""

    rarity: int
    affix_counts: tuple[int, int]
    essence_modifier: Modifier | None
    has_desecrated: bool


def check_reachable(task: Task) -> None:
    """Raise `InputError` if no luck could reach the goal."""
    reason = why_unreachable(task)
    if reason:
        raise InputError(reason)


def why_unreachable(task: Task, item: Item | None = None) -> str | None:
    """Return a message that says why no luck could reach the goal and what to change, or None if some luck could.

    If `item` is given, its wanted modifiers need not be crafted, and its fractured one must stay.
    """
    if item is not None and item.rarity == RARE:
        essence_modifiers = {each for use in task.uses if task.is_available(use) for each in use.essence_modifiers}
        full_items = {_Capacity(RARE, task.base.rare_slots, modifier, True) for modifier in (None, *essence_modifiers)}
        if _can_meet_goal(task, task.goal, full_items, item):
            return None
        return why_unreachable(task) or "Its fractured modifier is in the way."
    return _why_unreachable_on_new_base(task)


def _why_unreachable_on_new_base(task: Task) -> str | None:
    catalog = task.catalog
    obtainable = [modifier for modifier in catalog.all_modifiers if modifier.level <= task.item_level]
    essence_modifiers = {modifier for use in task.uses for modifier in use.essence_modifiers if modifier in obtainable}
    slots = task.base.rare_slots
    full_items = {_Capacity(RARE, slots, modifier, True) for modifier in (None, *essence_modifiers)}

    for clause in task.goal:
        if _can_meet_goal(task, (clause,), full_items):
            continue
        for level in sorted({modifier.level for modifier in catalog.all_modifiers if clause.concerns(modifier)}):
            if level > task.item_level and _can_meet_goal(
                dataclasses.replace(task, item_level=level), (clause,), full_items
            ):
                return (
                    f"The goal '{clause}' is unreachable at item level {task.item_level}. "
                    f"Raise the item level to {level} or ask for less."
                )
        if not isinstance(clause, Count) or clause.needed == 1:
            return f"The goal '{clause}' is unreachable: no {task.base.name} can have that much. Ask for less."

    if not _can_meet_goal(task, task.goal, full_items):
        prefixes, suffixes = slots
        return (
            f"The goal '{describe_goal(task.goal)}' is unreachable: each {task.base.name} holds {prefixes} prefixes "
            f"and {suffixes} suffixes, at most one of them from an essence and one from a bone, and some modifiers "
            "exclude each other. Ask for less, or pick another base."
        )

    if not _can_meet_goal(task, task.goal, _reachable_capacities(task)):
        return (
            f"The goal '{describe_goal(task.goal)}' is unreachable with the items that have a price. "
            "Give more orbs, essences or bones a price in the price list, or leave fewer methods out."
        )

    can_remove = any(use.effect == ORB and use.num_removed and task.price(use) is not None for use in task.uses)
    if not task.can_start_over and not can_remove:
        return (
            "With one item only, a bad roll could never be repaired. Give a base price, or price a Chaos Orb or "
            "an Orb of Annulment."
        )
    return None


def _add_to_side(counts: tuple[int, int], side: int, change: int) -> tuple[int, int]:
    prefixes, suffixes = counts
    return (prefixes + change, suffixes) if side == PREFIX else (prefixes, suffixes + change)


def _reachable_capacities(task: Task) -> set[_Capacity]:
    """Search the items that the available uses lead to from a Normal item, with every roll going as one wishes."""
    wanted = {modifier for modifier in task.catalog.modifiers if is_wanted(task.goal, modifier)}

    # With perfect luck, an orb's grade makes no difference, and nor does any omen except one that adds or removes a
    # second modifier. So the search keeps one use of each kind: the one with the fewest omens.
    distinct_uses = {
        (use.effect, use.rarities, use.clears, use.num_removed, use.num_added, use.essence_modifiers): use
        for use in sorted(task.uses, key=lambda use: -len(use.names))
        if use.effect in (ORB, ESSENCE, DESECRATE) and task.is_available(use) and not use.removes_desecrated
        if use.effect != ESSENCE or wanted.intersection(use.essence_modifiers) or use.new_rarity == RARE
    }

    # A node is an item, and the wanted modifier that an essence gave it, if any.
    frontier: list[tuple[ItemSummary, Modifier | None]] = [
        (ItemSummary(task.base, task.item_level, NORMAL, (0, 0)), None)
    ]
    visited = set(frontier)
    while frontier:
        item, essence_modifier = frontier.pop()
        for use in distinct_uses.values():
            if not task.is_legal(item, use):
                continue
            for next_item, added in _successors(item, use):
                kept = added if added in wanted else essence_modifier
                was_removed = kept is not None and next_item.affix_counts[kept.side] == 0
                if not was_removed and (next_item, kept) not in visited:
                    visited.add((next_item, kept))
                    frontier.append((next_item, kept))
    return {_Capacity(item.rarity, item.affix_counts, modifier, item.desecrated) for item, modifier in visited}


def _successors(item: ItemSummary, use: Use) -> list[tuple[ItemSummary, Modifier | None]]:
    """Return each summary that `use` can lead to, with the modifier that it added if it is an essence."""

    def change_count(items: set[ItemSummary], allowed_side: int, change: int) -> set[ItemSummary]:
        changed = set()
        for before in items:
            for side in SIDES:
                limit = before.free_slots(side, use) if change > 0 else before.affix_counts[side]
                if allowed_side in (side, EITHER) and limit > 0:
                    changed.add(before._replace(affix_counts=_add_to_side(before.affix_counts, side, change)))
        return changed

    if use.effect == DESECRATE:
        desecrated = item._replace(desecrated=True)
        return [
            (after, None)
            for side in bone_sides(item, use)
            for after in change_count({desecrated}, side, 1) or [desecrated]
        ]
    items = {item._replace(affix_counts=(0, 0)) if use.clears else item}
    for _ in range(use.num_removed):
        items = change_count(items, use.remove_side, -1)
    items = {before._replace(rarity=use.rarity_after(item.rarity)) for before in items}
    if use.effect == ESSENCE:
        return [
            (after._replace(crafted=True), modifier)
            for modifier in use.essence_modifiers
            if essence_fits(item, use, modifier)
            for after in change_count(items, modifier.side, 1)
        ]
    for _ in range(use.num_added):
        items = change_count(items, use.add_side, 1)
    return [(after, None) for after in items]


class _Candidate(NamedTuple):
    """The best tier of a modifier that the goal wants."""

    modifier: Modifier
    amounts: Amounts


def _can_meet_goal(task: Task, goal: Goal, capacities: set[_Capacity], item: Item | None = None) -> bool:
    """Return whether some modifiers fit one of the capacities, and meet every clause with their best rolls.

    This is a depth-first search with memoisation. It takes or leaves each wanted modifier in turn. Those of `item` are
    candidates too, and its fractured one is always taken.
    """
    modifiers = task.catalog.rollable(task.item_level)
    modifiers += [modifier for side in SIDES for modifier in task.catalog.exclusives_on(side, task.item_level)]
    modifiers += item.sorted_modifiers if item else []
    best_tiers = {modifier.type: modifier for modifier in sorted(modifiers, key=lambda modifier: -modifier.tier)}
    candidates = [_Candidate(tier, amounts_of(goal, tier)) for tier in best_tiers.values() if is_wanted(goal, tier)]

    # Only these groups can still block a candidate, so the search forgets the others.
    later_groups = [
        frozenset().union(*(candidate.modifier.blocked_groups for candidate in candidates[first:]))
        for first in range(len(candidates) + 1)
    ]

    @functools.cache
    def can_fill(
        first: int, missing: Amounts, free: tuple[int, int], blocked: frozenset[str], element: str, has_bone: bool
    ) -> bool:
        """Return whether the candidates from `first` on can supply what each clause is `missing`."""
        if max(missing) <= 0:
            return True
        if first == len(candidates) or sum(free) == 0:
            return False
        modifier, amounts = candidates[first]
        fits = free[modifier.side] > 0 and not modifier.blocked_groups & blocked
        suits_element = not (element and modifier.element) or element == modifier.element
        if fits and suits_element and (has_bone or not modifier.is_exclusive):
            still_missing = tuple(map(operator.sub, missing, amounts))
            if can_fill(
                first + 1,
                tuple(max(need, lowest) for need, lowest in zip(still_missing, lowest_missing, strict=True)),
                _add_to_side(free, modifier.side, -1),
                (blocked | modifier.blocked_groups) & later_groups[first + 1],
                element or modifier.element,
                has_bone and not modifier.is_exclusive,
            ):
                return True
        return can_fill(first + 1, missing, free, blocked & later_groups[first + 1], element, has_bone)

    # What a clause has in excess is dropped, so that fewer states differ. Spare open slots must be kept.
    lowest_missing = [-sum(task.base.rare_slots) if isinstance(clause, OpenSlots) else 0 for clause in goal]

    for rarity, free, essence_modifier, has_bone in sorted(capacities, key=lambda each: -sum(each.affix_counts)):
        amounts = start_amounts(goal, task.base, rarity)
        blocked: frozenset[str] = frozenset()
        element = ""
        if essence_modifier is not None and not is_wanted(goal, essence_modifier):
            continue
        for modifier in filter(None, (item and item.fractured, essence_modifier)):
            if not modifier.blocked_groups & blocked and free[modifier.side] > 0:
                values = dict(item.rolls).get(modifier) if item and modifier is item.fractured else None
                amounts = tuple(map(operator.add, amounts, amounts_of(goal, modifier, values)))
                free = _add_to_side(free, modifier.side, -1)
                blocked |= modifier.blocked_groups
                element = element or modifier.element
        missing = tuple(clause.needed - amount for clause, amount in zip(goal, amounts, strict=True))
        if can_fill(0, missing, free, blocked, element, has_bone):
            return True
    return False
