"""The constant arrays that the compiled rules read, built from a task.

Modifiers, groups and uses are referred to by index. A set of groups is a bitset: an integer that has bit i set for
the group `catalog.groups[i]`. A modifier's *rolls* are its values, told apart only as far as the goal can.
"""

import itertools
from collections.abc import Iterable, Sequence
from typing import Annotated

import numpy as np

from playmill import InputError, kit
from playmill.games.poe2.crafting.catalog import MAGIC, NORMAL, RARE, Catalog
from playmill.games.poe2.crafting.goal import (
    MAX_CLAUSES,
    RESISTANCES,
    Clause,
    Total,
    clause_size,
    is_wanted,
    possible_rolls,
    start_amounts,
)
from playmill.games.poe2.crafting.item_classes import ELEMENTS, element_bits
from playmill.games.poe2.crafting.legality import ItemSummary, essence_fits
from playmill.games.poe2.crafting.modifier import ABYSSAL_MARK, EITHER, LORDS, SIDES, UNREVEALED, Modifier
from playmill.games.poe2.crafting.uses import FRACTURE, PLAIN_CHAOS, REVEAL
from playmill.games.poe2.task import Task
from playmill.kit.typing import BoolArray, Float64Array, Int64Array

NO_LORD = -1

_MAX_TAGS = 63  # one bit each; the shipped classes have up to 28


class ModifierRow(kit.Record):
    """What the rules need to know about one modifier."""

    group_bits: kit.i64
    tags: kit.i64  # a bitset, for Homogenising Exaltation
    side: kit.i32
    level: kit.i32
    lord: kit.i32  # an index into `LORDS`, or `NO_LORD`
    barred_elements: kit.i32  # a bitset
    first_roll: kit.i32  # its rolls are the rows of the roll tables from this one on
    num_rolls: kit.i32
    is_wanted: bool
    # By clause: the position of its group among the groups of all clauses, or -1 if that clause does not concern it.
    wanted_index: Annotated[kit.Array[kit.i16], MAX_CLAUSES]


class UseRow(kit.Record):
    """One use. `Use` documents the fields that it shares with this record."""

    price: kit.f64
    effect: kit.i32
    clears: bool
    num_removed: kit.i32
    remove_side: kit.i32
    whittles: bool
    removes_desecrated: bool
    new_rarity: kit.i32
    num_added: kit.i32
    add_side: kit.i32
    pool: kit.i32  # the row of the weight tables for its minimum modifier level
    homogenises: bool
    lord: kit.i32
    echoes: bool
    essence_start: kit.i32  # its modifiers are essence_modifiers[essence_start:essence_stop]
    essence_stop: kit.i32


class CraftingTables(kit.Tables):
    """A task, as arrays."""

    # Modifiers
    modifiers: kit.Array[ModifierRow]  # in the order of `ordered_modifiers`
    first_unrevealed: int  # the unrevealed prefix, which the unrevealed suffix follows
    exclusives: Int64Array  # the exclusive modifiers that the item level allows
    group_starts: Int64Array  # (groups,): the first modifier of each group
    groups_by_side: Int64Array  # (sides,): the bitset of the groups that orbs can roll
    abyssal_group: int  # a bit
    weights: Int64Array  # (bitsets of barred elements, pools, modifiers); only the empty bitset if nothing bars
    group_weights: Int64Array  # (bitsets of barred elements, pools, groups)
    slots: Int64Array  # (rarities, sides)
    num_enchantments: int

    # The goal
    needed: Int64Array  # (clauses,)
    sizes: Int64Array  # (clauses,): `goal.clause_size`
    start_amounts: Int64Array  # (rarities, clauses): `goal.start_amounts`
    roll_amounts: kit.Array[kit.i32]  # (rolls, MAX_CLAUSES)
    roll_thresholds: Float64Array  # (rolls,): the cumulative probability among the rolls of one modifier
    wanted_groups: int  # the bitset of the groups that any clause concerns
    wanted_elements: int  # the bitset of the damage types of the modifiers that count
    wanted_modifiers: Int64Array  # those that count for the goal, and that the item level allows
    total_clauses: Int64Array  # the clauses that are a `Total`
    first_stage_groups: int  # a bitset
    stage_budgets: Float64Array  # (stages,)

    # Uses
    uses: kit.Array[UseRow]
    essence_modifiers: Int64Array  # the modifiers of all uses, concatenated
    conflicting_groups: Int64Array  # (uses,): the bitset of the groups that an essence cannot be used with
    homogenising_uses: Int64Array  # the uses with an Omen of Homogenising Exaltation that have a price
    revealing_uses: BoolArray  # (uses,): whether it reveals a modifier, and has a price
    plain_chaos: int  # the use that a Vaal Orb repeats
    guarded_fracture: int  # the Fracturing Orb, if it is allowed only where it cannot rule the goal out, or else -1
    can_start_over: bool
    scripted_uses: Int64Array  # see `scripted.find_scripted_uses`

    # Legality, for each `ItemSummary`
    summary_indices: Int64Array  # see `_enumerate_summaries`
    is_legal: BoolArray  # (summaries, uses): `Task.is_legal`
    any_conflicting_groups: Int64Array  # (summaries,): the union of `conflicting_groups` over the legal uses
    essence_fits: BoolArray  # (summaries, len(essence_modifiers)): `legality.essence_fits`


def ordered_modifiers(catalog: Catalog) -> list[Modifier]:
    """Return the modifiers in the order in which the tables and the state index them. Stored runs rely on it."""
    crafted = sorted(catalog.modifiers, key=lambda modifier: (modifier.type, modifier.tier))
    return [*crafted, *catalog.exclusives, *UNREVEALED]


def group_bits(catalog: Catalog, modifiers: Iterable[Modifier]) -> int:
    """Return the bitset of the modifiers' groups. A group that cannot block anything has no bit."""
    groups = {group for modifier in modifiers for group in modifier.blocked_groups}
    return sum(1 << catalog.groups.index(group) for group in groups if group in catalog.groups)


def groups_of(clause: Clause, catalog: Catalog) -> list[str]:
    """Return the groups of the modifiers that a clause concerns, in the order in which they are observed."""
    return sorted({modifier.group for modifier in catalog.all_modifiers if clause.concerns(modifier)})


def build_tables(task: Task, is_basic: bool, scripted_uses: list[int], stage_budgets: list[float]) -> CraftingTables:
    catalog = task.catalog
    goal = task.goal
    modifiers = ordered_modifiers(catalog)
    indices = {modifier: index for index, modifier in enumerate(modifiers)}
    rollable = catalog.rollable(task.item_level)
    exclusives = [modifier for side in SIDES for modifier in catalog.exclusives_on(side, task.item_level)]
    concerned = [modifier for modifier in modifiers if any(clause.concerns(modifier) for clause in goal)]
    resistances = [modifier for modifier in rollable if modifier.group in RESISTANCES]

    pool_levels = sorted({use.min_modifier_level for use in task.uses})
    weights, group_weights = _weight_tables(task, modifiers, pool_levels)
    first_indices = {modifier.group: index for modifier, index in reversed(indices.items())}
    roll_amounts, roll_thresholds = _roll_tables(task, modifiers)

    essence_pairs = [(use, modifier) for use in task.uses for modifier in use.essence_modifiers]
    conflicting_groups = _int64_array(group_bits(catalog, use.essence_modifiers) for use in task.uses)
    fracturing_orb = next(index for index, use in enumerate(task.uses) if use.effect == FRACTURE)
    summaries, summary_indices = _enumerate_summaries(task)
    is_legal = np.array([[task.is_legal(summary, use) for use in task.uses] for summary in summaries])

    return CraftingTables(
        modifiers=_modifier_rows(task, modifiers),
        first_unrevealed=indices[UNREVEALED[0]],
        exclusives=_int64_array(indices[modifier] for modifier in exclusives),
        group_starts=_int64_array(first_indices.get(group, 0) for group in catalog.groups),
        groups_by_side=_int64_array(
            group_bits(catalog, (modifier for modifier in rollable if modifier.side == side)) for side in SIDES
        ),
        abyssal_group=group_bits(catalog, (modifier for modifier in modifiers if modifier.group == ABYSSAL_MARK)),
        weights=weights,
        group_weights=group_weights,
        slots=np.array([task.base.slots(rarity) for rarity in (NORMAL, MAGIC, RARE)], np.int64),
        num_enchantments=catalog.num_enchantments,
        needed=_int64_array(clause.needed for clause in goal),
        sizes=_int64_array(map(clause_size, goal)),
        start_amounts=np.array([start_amounts(goal, task.base, rarity) for rarity in (NORMAL, MAGIC, RARE)], np.int64),
        roll_amounts=roll_amounts,
        roll_thresholds=roll_thresholds,
        wanted_groups=group_bits(catalog, concerned),
        wanted_elements=element_bits({modifier.element for modifier in concerned}),
        wanted_modifiers=_int64_array(indices[modifier] for modifier in rollable if is_wanted(goal, modifier)),
        total_clauses=_int64_array(index for index, clause in enumerate(goal) if isinstance(clause, Total)),
        first_stage_groups=group_bits(catalog, resistances or concerned),
        stage_budgets=np.array(stage_budgets, np.float64),
        uses=_use_rows(task, pool_levels),
        essence_modifiers=_int64_array(indices[modifier] for _, modifier in essence_pairs),
        conflicting_groups=conflicting_groups,
        homogenising_uses=_int64_array(
            index for index, use in enumerate(task.uses) if use.homogenises and task.price(use) is not None
        ),
        revealing_uses=np.array([use.effect == REVEAL and task.price(use) is not None for use in task.uses]),
        plain_chaos=task.uses.index(PLAIN_CHAOS),
        guarded_fracture=-1 if is_basic or task.can_start_over else fracturing_orb,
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


def _weight_tables(task: Task, modifiers: list[Modifier], pool_levels: Sequence[int]) -> tuple[Int64Array, Int64Array]:
    """Return the tables `weights` and `group_weights`."""
    catalog = task.catalog
    elements = _int64_array(element_bits([modifier.element]) for modifier in modifiers)
    barred = np.arange(2 ** len(ELEMENTS) if elements.any() else 1)
    pools = [set(catalog.rollable(task.item_level, level)) for level in pool_levels]
    unbarred = np.array([[modifier.weight * (modifier in pool) for modifier in modifiers] for pool in pools], np.int64)
    weights = unbarred * ((barred[:, None, None] & elements) == 0)

    last_rolled = max(map(catalog.groups.index, catalog.pool(task.item_level)))
    groups = catalog.groups[: last_rolled + 1]
    is_member = np.array([[modifier.group == group for group in groups] for modifier in modifiers])
    return weights, weights @ is_member


def _roll_tables(task: Task, modifiers: list[Modifier]) -> tuple[kit.Array[kit.i32], Float64Array]:
    """Return the tables `roll_amounts` and `roll_thresholds`."""
    rolls = [possible_rolls(task.goal, modifier) for modifier in modifiers]
    all_amounts = list(itertools.chain(*rolls))
    amounts = np.zeros((len(all_amounts), MAX_CLAUSES), np.int32)
    amounts[:, : len(task.goal)] = all_amounts
    counts = [np.cumsum([len(values) for values in each.values()]) for each in rolls]
    return amounts, np.concatenate([cumulative / cumulative[-1] for cumulative in counts])


def _modifier_rows(task: Task, modifiers: list[Modifier]) -> kit.Array[ModifierRow]:
    catalog = task.catalog
    rollable = catalog.rollable(task.item_level)
    tags = sorted(frozenset().union(*(modifier.tags for modifier in rollable)))
    if len(tags) > _MAX_TAGS:
        raise InputError(f"The modifiers of {catalog.item_class} have {len(tags)} tags, and the limit is {_MAX_TAGS}.")
    wanted = [(index, group) for index, clause in enumerate(task.goal) for group in groups_of(clause, catalog)]
    wanted_indices = {pair: index for index, pair in enumerate(wanted)}

    rows = kit.records(ModifierRow, len(modifiers))
    num_rolls = 0
    for row, modifier in zip(rows, modifiers, strict=True):
        row.group_bits = group_bits(catalog, [modifier])
        row.tags = sum(1 << bit for bit, tag in enumerate(tags) if tag in modifier.tags)
        row.side = modifier.side
        row.level = modifier.level
        row.lord = next((index for index, lord in enumerate(LORDS) if modifier.belongs_to(lord)), NO_LORD)
        row.barred_elements = element_bits(modifier.barred_elements)
        row.first_roll = num_rolls
        row.num_rolls = len(possible_rolls(task.goal, modifier))
        num_rolls += row.num_rolls
        row.is_wanted = is_wanted(task.goal, modifier)
        for clause_index in range(len(task.goal)):
            positions = [wanted_indices.get((clause_index, group), -1) for group in sorted(modifier.blocked_groups)]
            row.wanted_index[clause_index] = wanted_indices.get((clause_index, modifier.group), max(positions))
    return rows


def _use_rows(task: Task, pool_levels: list[int]) -> kit.Array[UseRow]:
    rows = kit.records(UseRow, len(task.uses))
    num_essence_modifiers = 0
    for row, use in zip(rows, task.uses, strict=True):
        row.price = task.price(use) or 0.0  # a use without a price is never legal
        row.effect = use.effect
        row.clears = use.clears
        row.num_removed = use.num_removed
        row.remove_side = use.remove_side
        row.whittles = use.whittles
        row.removes_desecrated = use.removes_desecrated
        row.new_rarity = use.new_rarity
        row.num_added = use.num_added
        row.add_side = use.add_side
        row.pool = pool_levels.index(use.min_modifier_level)
        row.homogenises = use.homogenises
        row.lord = LORDS.index(use.lord) if use.lord else NO_LORD
        row.echoes = use.echoes
        row.essence_start = num_essence_modifiers
        num_essence_modifiers += len(use.essence_modifiers)
        row.essence_stop = num_essence_modifiers
    return rows


def _enumerate_summaries(task: Task) -> tuple[list[ItemSummary], Int64Array]:
    """Return every summary of an item with no unrevealed modifier, and the index of each. A corrupted item has 0.

    The indices are by rarity, prefixes, suffixes, fractured side, crafted, desecrated and abyssal side. A side is
    `EITHER` where there is no such modifier.
    """
    max_prefixes, max_suffixes = task.base.rare_slots
    indices = np.zeros((RARE + 1, max_prefixes + 1, max_suffixes + 1, EITHER + 1, 2, 2, EITHER + 1), np.int64)
    summaries = {ItemSummary(task.base, task.item_level, NORMAL, (0, 0), corrupted=True): 0}
    for index in np.ndindex(indices.shape):
        rarity, prefixes, suffixes, fractured_side, crafted, desecrated, abyssal_side = index
        prefix_slots, suffix_slots = task.base.slots(rarity)
        has_marks = fractured_side != EITHER or crafted or desecrated
        if prefixes > prefix_slots or suffixes > suffix_slots or (has_marks and rarity != RARE):
            continue
        mark_matters = abyssal_side != EITHER and crafted and not desecrated
        summary = ItemSummary(
            task.base,
            task.item_level,
            rarity,
            (prefixes, suffixes),
            fractured_side=None if fractured_side == EITHER else fractured_side,
            crafted=bool(crafted),
            desecrated=bool(desecrated),
            abyssal_side=abyssal_side if mark_matters else None,
        )
        indices[index] = summaries.setdefault(summary, len(summaries))
    return list(summaries), indices


def _int64_array(values: Iterable[int]) -> Int64Array:
    return np.fromiter(values, np.int64)
