"""The observations of the default and the basic layout. `docs/games/poe2.md` lists what each field holds.

The basic layout lacks the fields `totals`, `sides` and `offers`.
"""

import functools
from collections.abc import Callable
from typing import Any

from playmill import kit
from playmill.games.poe2.crafting.catalog import RARE, RARITY_NAMES
from playmill.games.poe2.crafting.goal import Total, clause_size
from playmill.games.poe2.crafting.modifier import PREFIX, SUFFIX
from playmill.games.poe2.crafting.offers import NUM_OFFERS
from playmill.games.poe2.env.changes import ABOVE_ANY_LEVEL
from playmill.games.poe2.env.desecration import offer_gain
from playmill.games.poe2.env.state import ItemState, amount_of, clause_amount, clause_progress
from playmill.games.poe2.env.tables import CraftingTables, groups_of, ordered_modifiers
from playmill.games.poe2.task import Task

Observer = Callable[[Any, CraftingTables, kit.Observation], None]

_NUM_MARKS = 4
_CORRUPTED, _CRAFTED, _FRACTURED, _FRACTURED_COUNTS = range(_NUM_MARKS)
_BLOCKED, _COUNTS = range(2)
_BAR_PARTS = 8

# Positions among one side's numbers in `sides`. A pair is for a modifier that does not count, and for one that does.
_SIDE_SIZE = 12
_NUM_JUNK, _NUM_GOOD, _BARS_GOAL, _IS_FRACTURED = range(4)
_CRAFTED_PAIR, _DESECRATED_PAIR, _LOWEST_PAIR, _LOWEST_OF_ALL_PAIR = range(4, _SIDE_SIZE, 2)

_IS_WAITING, _CAN_REROLL, _FIRST_OFFER = range(3)


def observation_fields(task: Task, is_basic: bool, with_ids: bool) -> dict[str, kit.Vector | kit.Ids]:
    goal = task.goal
    sizes = {
        "rarity": len(RARITY_NAMES),
        "prefixes": task.base.rare_slots[PREFIX] + 1,
        "suffixes": task.base.rare_slots[SUFFIX] + 1,
        "marks": _NUM_MARKS,
        "wanted": max(2 * sum(len(groups_of(clause, task.catalog)) for clause in goal), 1),
        "progress": sum(clause_size(clause) + 1 for clause in goal),
    }
    if not is_basic:
        sizes["totals"] = max(_BAR_PARTS * sum(isinstance(clause, Total) for clause in goal), 1)
        sizes["sides"] = 2 * _SIDE_SIZE
        sizes["offers"] = _FIRST_OFFER + NUM_OFFERS * (len(goal) + 1)
    fields: dict[str, kit.Vector | kit.Ids] = {name: kit.Vector(size, normalize=False) for name, size in sizes.items()}
    if with_ids:
        modifiers = task.catalog.modifiers if is_basic else ordered_modifiers(task.catalog)
        fields["modifiers"] = kit.Ids(sum(task.base.rare_slots), len(modifiers) + 1)
    return fields


@kit.rule
def observe_basics(item: ItemState, tables: CraftingTables, out: kit.Observation) -> None:
    """Write the fields of the basic layout but `modifiers`. `out` starts as zeros."""
    out.rarity[item.rarity] = 1
    out.prefixes[item.held[PREFIX]] = 1
    out.suffixes[item.held[SUFFIX]] = 1
    out.marks[_CORRUPTED] = item.corrupted
    out.marks[_CRAFTED] = item.crafted != 0
    out.marks[_FRACTURED] = item.fractured != 0

    start = 0
    for clause in range(len(tables.needed)):
        out.progress[start + clause_progress(item, tables, clause)] = 1
        start += tables.sizes[clause] + 1

    wanted = out.wanted
    for slot in range(item.count):
        modifier = tables.modifiers[item.modifiers[slot]]
        if not (modifier.is_wanted or modifier.group_bits & tables.wanted_groups):
            continue
        for clause in range(len(tables.needed)):
            if modifier.wanted_index[clause] < 0:
                continue
            amount = amount_of(tables, item.modifiers[slot], item.rolls[slot], clause)
            position = 2 * modifier.wanted_index[clause]
            if amount > 0:
                wanted[position + _COUNTS] = amount * tables.sizes[clause] / tables.needed[clause]
                if modifier.group_bits & item.fractured:
                    out.marks[_FRACTURED_COUNTS] = 1
            else:  # a poor tier matters too, because it blocks the good tiers of its group
                wanted[position + _BLOCKED] = 1


@kit.rule
def observe(item: ItemState, tables: CraftingTables, out: kit.Observation) -> None:
    """Write the fields of the default layout but `modifiers`."""
    observe_basics(item, tables, out)
    for index in range(len(tables.total_clauses)):
        clause = tables.total_clauses[index]
        length = _BAR_PARTS * clause_amount(item, tables, clause) / tables.needed[clause]
        for part in range(_BAR_PARTS):
            out.totals[_BAR_PARTS * index + part] = min(max(length - part, 0.0), 1.0)
    _observe_sides(item, tables, out)

    offers = out.offers
    offers[_IS_WAITING] = item.num_offers > 0
    offers[_CAN_REROLL] = item.can_reroll
    num_clauses = len(tables.needed)
    for offer in range(item.num_offers):
        start = _FIRST_OFFER + offer * (num_clauses + 1)
        for clause in range(num_clauses):
            offers[start + clause] = offer_gain(item, tables, offer, clause) * tables.sizes[clause]
        offers[start + num_clauses] = tables.modifiers[item.offers[offer]].group_bits & tables.wanted_groups != 0


@kit.rule
def _observe_sides(item: ItemState, tables: CraftingTables, out: kit.Observation) -> None:
    """For each side, count the modifiers that count for the goal and those that do not, and show the special ones.

    These are one whose damage type bars a wanted modifier, the fractured, the crafted and the desecrated one, and those
    that Whittling would remove from that side and from the whole item.
    """
    sides = out.sides
    lowest_prefix = _lowest_level(item, tables, PREFIX)
    lowest_suffix = _lowest_level(item, tables, SUFFIX)
    for slot in range(item.count):
        modifier = tables.modifiers[item.modifiers[slot]]
        counts = 0
        for clause in range(len(tables.needed) * modifier.is_wanted):
            counts |= amount_of(tables, item.modifiers[slot], item.rolls[slot], clause) > 0
        start = modifier.side * _SIDE_SIZE
        sides[start + _NUM_JUNK + counts] += 1
        if modifier.barred_elements & tables.wanted_elements:
            sides[start + _BARS_GOAL] = 1
        if modifier.group_bits & item.crafted:
            sides[start + _CRAFTED_PAIR + counts] = 1
        if item.modifiers[slot] + 1 == item.desecrated:
            sides[start + _DESECRATED_PAIR + counts] = 1
        if modifier.group_bits & item.fractured:
            sides[start + _IS_FRACTURED] = 1
        elif modifier.level == (lowest_prefix if modifier.side == PREFIX else lowest_suffix):
            sides[start + _LOWEST_PAIR + counts] = 1
            if modifier.level == min(lowest_prefix, lowest_suffix):
                sides[start + _LOWEST_OF_ALL_PAIR + counts] = 1


@kit.rule
def _lowest_level(item: ItemState, tables: CraftingTables, side: int) -> int:
    lowest = ABOVE_ANY_LEVEL
    for slot in range(item.count):
        modifier = tables.modifiers[item.modifiers[slot]]
        is_removable = (modifier.side == side) & (modifier.group_bits & item.fractured == 0)
        lowest = min(lowest, modifier.level if is_removable else ABOVE_ANY_LEVEL)
    return lowest


@kit.rule
def observe_ids(item: ItemState, tables: CraftingTables, out: kit.Observation) -> None:
    """Write `modifiers`. The prefixes' ids come first, and each side is sorted, as the order of rolls means nothing."""
    for slot in range(item.count):
        modifier = item.modifiers[slot]
        side = tables.modifiers[modifier].side
        position = 0 if side == PREFIX else tables.slots[RARE, PREFIX]
        for other_slot in range(item.count):
            other = item.modifiers[other_slot]
            if other < modifier and tables.modifiers[other].side == side:
                position += 1
        out.modifiers[position] = modifier + 1


@functools.cache
def joined(first: Observer, second: Observer) -> Observer:
    """Return a rule that writes the fields of two others."""

    @kit.rule
    def observe_both(item: ItemState, tables: CraftingTables, out: kit.Observation) -> None:
        first(item, tables, out)
        second(item, tables, out)

    return observe_both
