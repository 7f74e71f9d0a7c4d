"""The constant arrays that the compiled rules read, built from a task.

Modifiers, groups and uses are referred to by index. A set of groups is a bitset: an integer that has bit i set for
the group `catalog.groups[i]`.
"""

import itertools
from collections.abc import Iterable
from typing import Annotated

import numpy as np

from playmill import kit
from playmill.games.poe2.crafting.catalog import EITHER, MAGIC, NORMAL, RARE, SIDES, Catalog, Modifier
from playmill.games.poe2.crafting.goal import MAX_CLAUSES, RESISTANCES
from playmill.games.poe2.crafting.legality import RingSummary, essence_fits
from playmill.games.poe2.crafting.uses import PLAIN_CHAOS
from playmill.games.poe2.task import Task
from playmill.kit.typing import BoolArray, Float64Array, Int64Array


class ModifierRow(kit.Record):
    """What the rules need to know about one modifier."""

    group_bit: kit.i64
    groups_sharing_tag: kit.i64  # for Homogenising Exaltation
    side: kit.i32
    level: kit.i32
    matches: Annotated[kit.Array[bool], MAX_CLAUSES]  # by clause: whether it counts towards that clause
    # By clause: the position of its group among the groups of all clauses, or -1 if that clause does not name it.
    wanted_index: Annotated[kit.Array[kit.i16], MAX_CLAUSES]


class UseRow(kit.Record):
    """One use. `Use` documents the fields that it shares with this record."""

    price: kit.f64
    effect: kit.i32
    clears: bool
    num_removed: kit.i32
    remove_side: kit.i32
    whittles: bool
    new_rarity: kit.i32
    num_added: kit.i32
    add_side: kit.i32
    pool: kit.i32  # the row of the weight tables for its minimum modifier level
    homogenises: bool
    essence_start: kit.i32  # its modifiers are essence_modifiers[essence_start:essence_stop]
    essence_stop: kit.i32


class CraftingTables(kit.Tables):
    """A task, as arrays."""

    # Modifiers
    modifiers: kit.Array[ModifierRow]  # in the order of `ordered_modifiers`
    group_starts: Int64Array  # (groups,): the first modifier of each group
    groups_by_side: Int64Array  # (sides,): the bitset of the groups that orbs can roll
    weights: Int64Array  # (pools, modifiers)
    group_weights: Int64Array  # (pools, groups)
    slots: Int64Array  # (rarities, sides)
    num_enchantments: int

    # The goal
    needed: Int64Array  # (clauses,): how many modifiers each asks for
    wanted_groups: int  # the bitset of the groups that any clause names
    resistance_groups: int  # a bitset, for the first stage
    stage_budgets: Float64Array  # (stages,)

    # Uses
    uses: kit.Array[UseRow]
    essence_modifiers: Int64Array  # the modifiers of all uses, concatenated
    conflicting_groups: Int64Array  # (uses,): the bitset of the groups that an essence cannot be used with
    homogenising_uses: Int64Array  # the uses with an Omen of Homogenising Exaltation that have a price
    plain_chaos: int  # the use that a Vaal Orb repeats
    can_start_over: bool
    scripted_uses: Int64Array  # see `scripted.find_scripted_uses`

    # Legality, for each `RingSummary`
    summary_indices: Int64Array  # indexed by [rarity, prefixes, suffixes, fractured side or EITHER, crafted, corrupted]
    is_legal: BoolArray  # (summaries, uses): `Task.is_legal`
    any_conflicting_groups: Int64Array  # (summaries,): the union of `conflicting_groups` over the legal uses
    essence_fits: BoolArray  # (summaries, len(essence_modifiers)): `legality.essence_fits`


def ordered_modifiers(catalog: Catalog) -> list[Modifier]:
    """Return the modifiers in the order in which the tables and the state index them."""
    return sorted(catalog.modifiers, key=lambda modifier: (modifier.group, modifier.side, modifier.tier))


def group_bits(catalog: Catalog, groups: Iterable[str]) -> int:
    """Return the bitset of `groups`. A group that crafting cannot add has no bit."""
    return sum(1 << catalog.groups.index(group) for group in set(groups) if group in catalog.groups)


def build_tables(task: Task, scripted_uses: list[int], stage_budgets: list[float]) -> CraftingTables:
    catalog = task.catalog
    modifiers = ordered_modifiers(catalog)
    modifier_indices = {modifier: index for index, modifier in enumerate(modifiers)}
    group_starts = np.searchsorted([modifier.group for modifier in modifiers], catalog.groups).astype(np.int64)
    rollable = [tiers[0] for tiers in catalog.pool(task.item_level).values()]  # one modifier of each group

    pool_levels = sorted({use.min_modifier_level for use in task.uses})
    weights = np.zeros((len(pool_levels), len(modifiers)), np.int64)
    for pool, min_modifier_level in enumerate(pool_levels):
        for modifier in itertools.chain(*catalog.pool(task.item_level, min_modifier_level).values()):
            weights[pool, modifier_indices[modifier]] = modifier.weight

    essence_pairs = [(use, modifier) for use in task.uses for modifier in use.essence_modifiers]
    conflicting_groups = _int64_array(
        group_bits(catalog, (modifier.group for modifier in use.essence_modifiers)) for use in task.uses
    )
    summaries, summary_indices = _enumerate_summaries(task)
    is_legal = np.array([[task.is_legal(summary, use) for use in task.uses] for summary in summaries])

    return CraftingTables(
        modifiers=_modifier_rows(task, modifiers, rollable),
        group_starts=group_starts,
        groups_by_side=_int64_array(
            group_bits(catalog, (modifier.group for modifier in rollable if modifier.side == side)) for side in SIDES
        ),
        weights=weights,
        group_weights=np.add.reduceat(weights, group_starts, axis=1),
        slots=np.array([task.base.slots(rarity) for rarity in (NORMAL, MAGIC, RARE)], np.int64),
        num_enchantments=len(catalog.enchantments),
        needed=_int64_array(clause.needed for clause in task.goal),
        wanted_groups=group_bits(catalog, (group for clause in task.goal for group in clause.groups)),
        resistance_groups=group_bits(catalog, RESISTANCES),
        stage_budgets=np.array(stage_budgets, np.float64),
        uses=_use_rows(task, pool_levels),
        essence_modifiers=_int64_array(modifier_indices[modifier] for _, modifier in essence_pairs),
        conflicting_groups=conflicting_groups,
        homogenising_uses=_int64_array(
            index for index, use in enumerate(task.uses) if use.homogenises and use.price(task.prices) is not None
        ),
        plain_chaos=task.uses.index(PLAIN_CHAOS),
        can_start_over=task.can_start_over,
        scripted_uses=_int64_array(scripted_uses),
        summary_indices=summary_indices,
        is_legal=is_legal,
        any_conflicting_groups=np.bitwise_or.reduce(np.where(is_legal, conflicting_groups, 0), axis=1),
        essence_fits=np.array(
            [[essence_fits(summary, use, modifier) for use, modifier in essence_pairs] for summary in summaries],
            np.bool_,
        ),
    )


def _modifier_rows(task: Task, modifiers: list[Modifier], rollable: list[Modifier]) -> kit.Array[ModifierRow]:
    groups_sharing_tag = {
        tags: group_bits(task.catalog, (other.group for other in rollable if other.tags & tags))
        for tags in {modifier.tags for modifier in modifiers}
    }
    wanted = [(clause_index, group) for clause_index, clause in enumerate(task.goal) for group in clause.groups]
    wanted_indices = {pair: index for index, pair in enumerate(wanted)}

    rows = kit.records(ModifierRow, len(modifiers))
    for row, modifier in zip(rows, modifiers, strict=True):
        row.group_bit = group_bits(task.catalog, [modifier.group])
        row.groups_sharing_tag = groups_sharing_tag[modifier.tags]
        row.side = modifier.side
        row.level = modifier.level
        for clause_index, clause in enumerate(task.goal):
            row.matches[clause_index] = clause.matches(modifier)
            row.wanted_index[clause_index] = wanted_indices.get((clause_index, modifier.group), -1)
    return rows


def _use_rows(task: Task, pool_levels: list[int]) -> kit.Array[UseRow]:
    rows = kit.records(UseRow, len(task.uses))
    num_essence_modifiers = 0
    for row, use in zip(rows, task.uses, strict=True):
        row.price = use.price(task.prices) or 0.0  # a use without a price is never legal
        row.effect = use.effect
        row.clears = use.clears
        row.num_removed = use.num_removed
        row.remove_side = use.remove_side
        row.whittles = use.whittles
        row.new_rarity = use.new_rarity
        row.num_added = use.num_added
        row.add_side = use.add_side
        row.pool = pool_levels.index(use.min_modifier_level)
        row.homogenises = use.homogenises
        row.essence_start = num_essence_modifiers
        num_essence_modifiers += len(use.essence_modifiers)
        row.essence_stop = num_essence_modifiers
    return rows


def _enumerate_summaries(task: Task) -> tuple[list[RingSummary], Int64Array]:
    """Return every summary that a ring can have, and `summary_indices`. All corrupted rings share the index 0."""
    max_prefixes, max_suffixes = task.base.rare_slots
    indices = np.zeros((RARE + 1, max_prefixes + 1, max_suffixes + 1, EITHER + 1, 2, 2), np.int64)
    summaries = [RingSummary(task.base, task.item_level, NORMAL, (0, 0), corrupted=True)]
    for rarity, prefixes, suffixes, side, crafted in np.ndindex(indices.shape[:-1]):
        prefix_slots, suffix_slots = task.base.slots(rarity)
        fractured_side = None if side == EITHER else side
        has_marks = fractured_side is not None or crafted
        if prefixes > prefix_slots or suffixes > suffix_slots or (has_marks and rarity != RARE):
            continue
        indices[rarity, prefixes, suffixes, side, crafted, 0] = len(summaries)
        summaries.append(
            RingSummary(task.base, task.item_level, rarity, (prefixes, suffixes), fractured_side, bool(crafted))
        )
    return summaries, indices


def _int64_array(values: Iterable[int]) -> Int64Array:
    return np.fromiter(values, np.int64)
