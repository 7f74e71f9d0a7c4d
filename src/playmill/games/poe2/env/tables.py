"""A task as the tables that the compiled rules read."""

import itertools
from collections.abc import Iterable
from typing import Annotated

import numpy as np
from numpy.typing import NDArray

from playmill import kit
from playmill.games.poe2.crafting.catalog import EITHER, MAGIC, NORMAL, PREFIX, RARE, SUFFIX, Catalog, Modifier
from playmill.games.poe2.crafting.goal import MAX_CLAUSES, RESISTANCES
from playmill.games.poe2.crafting.legality import Outline, essence_fits
from playmill.games.poe2.crafting.uses import NEW_BASE, PLAIN_CHAOS
from playmill.games.poe2.task import Task
from playmill.kit.typing import Int64Array


class ModifierRow(kit.Record):
    group: kit.i64  # a set of groups is an integer with one bit for each
    kin: kit.i64  # the groups that share a tag with it
    side: kit.i32
    level: kit.i32
    serves: Annotated[kit.Array[bool], MAX_CLAUSES]
    wanted_as: Annotated[kit.Array[kit.i16], MAX_CLAUSES]  # its group's place among all clauses' groups, or -1


class UseRow(kit.Record):
    """The fields of `Use`, as numbers."""

    price: kit.f64
    effect: kit.i32
    clears: bool
    removes: kit.i32
    remove_side: kit.i32
    whittles: bool
    makes: kit.i32
    adds: kit.i32
    add_side: kit.i32
    pool: kit.i32  # which minimum level
    homogenises: bool
    first_gift: kit.i32
    gifts: kit.i32


class Crafting(kit.Tables):
    modifiers: kit.Array[ModifierRow]  # sorted by group
    group_starts: Int64Array  # (groups + 1,): each group's first modifier
    side_groups: Int64Array  # by side: the groups that orbs can roll there
    weights: Int64Array  # (pools, modifiers)
    group_weights: Int64Array  # (pools, groups)
    slots: Int64Array  # (rarities, sides)
    needed: Int64Array  # by clause
    wanted_groups: int
    enchantments: int
    resistances: int  # their groups
    budgets: NDArray[np.float64]  # by stage

    uses: kit.Array[UseRow]
    gifts: Int64Array  # the modifiers that essences give
    clashes: Int64Array  # by use: groups that rule it out
    homogenising: Int64Array  # the priced uses that homogenise
    plain_chaos: int
    one_ring: bool
    recipe: Int64Array  # the uses of the scripted player

    outlines: Int64Array  # [rarity, prefixes, suffixes, fractured side, crafted, corrupted]: a row of the next three
    offered: NDArray[np.bool_]  # (outlines, uses)
    outline_clashes: Int64Array  # (outlines,): the groups that rule out any offered use
    gift_fits: NDArray[np.bool_]  # (outlines, gifts)


def ordered_modifiers(catalog: Catalog) -> list[Modifier]:
    """As the tables and a ring's state number them."""
    return sorted(catalog.modifiers, key=lambda modifier: (modifier.group, modifier.side, modifier.tier))


def build_crafting(task: Task, recipe: list[int], budgets: list[float]) -> Crafting:
    catalog, uses = task.catalog, task.uses
    modifiers = ordered_modifiers(catalog)
    numbers = {modifier: number for number, modifier in enumerate(modifiers)}
    rolled = {group: tiers[0] for group, tiers in catalog.pool(task.item_level).items()}

    def bits(groups: Iterable[str]) -> int:
        return sum(1 << catalog.groups.index(group) for group in set(groups))

    modifier_rows = kit.records(ModifierRow, len(modifiers))
    wanted = [(index, group) for index, clause in enumerate(task.goal) for group in clause.groups]
    kin = {tags: bits(group for group in rolled if rolled[group].tags & tags) for tags in {m.tags for m in modifiers}}
    for row, modifier in zip(modifier_rows, modifiers, strict=True):
        row.group, row.kin = bits([modifier.group]), kin[modifier.tags]
        row.side, row.level = modifier.side, modifier.level
        for index, clause in enumerate(task.goal):
            row.serves[index] = clause.accepts(modifier)
            row.wanted_as[index] = wanted.index((index, modifier.group)) if modifier.group in clause.groups else -1

    least_levels = sorted({use.least_level for use in uses})
    weights = np.zeros((len(least_levels), len(modifiers)), np.int64)
    for pool, least_level in enumerate(least_levels):
        for modifier in itertools.chain(*catalog.pool(task.item_level, least_level).values()):
            weights[pool, numbers[modifier]] = modifier.weight
    group_starts = np.searchsorted([modifier.group for modifier in modifiers], catalog.groups)

    use_rows = kit.records(UseRow, len(uses))
    gifts = [(use, modifier) for use in uses for modifier in use.gives]
    first_gifts = itertools.accumulate((len(use.gives) for use in uses), initial=0)
    for use_row, use, first_gift in zip(use_rows, uses, first_gifts, strict=False):
        for name in UseRow.__annotations__.keys() & vars(use).keys():
            setattr(use_row, name, getattr(use, name))
        use_row.price, use_row.pool = use.price(task.prices) or 0.0, least_levels.index(use.least_level)
        use_row.first_gift, use_row.gifts = first_gift, len(use.gives)

    outlines, outline_numbers = _outlines(task)
    offered = np.array([[task.offers(outline, use) for use in uses] for outline in outlines])
    clashes = _integers(bits(modifier.group for modifier in use.gives) for use in uses)
    return Crafting(
        modifiers=modifier_rows,
        group_starts=np.append(group_starts, len(modifiers)).astype(np.int64),
        side_groups=_integers(
            bits(group for group in rolled if rolled[group].side == side) for side in (PREFIX, SUFFIX)
        ),
        weights=weights,
        group_weights=np.add.reduceat(weights, group_starts, axis=1),
        slots=np.array([task.base.slots(rarity) for rarity in (NORMAL, MAGIC, RARE)], np.int64),
        needed=_integers(clause.needed for clause in task.goal),
        wanted_groups=bits(group for _, group in wanted if group in catalog.groups),
        enchantments=len(catalog.enchantments),
        resistances=bits(group for group in RESISTANCES if group in catalog.groups),
        budgets=np.array(budgets, np.float64),
        uses=use_rows,
        gifts=_integers(numbers[modifier] for _, modifier in gifts),
        clashes=clashes,
        homogenising=_integers(
            number for number, use in enumerate(uses) if use.homogenises and use.price(task.prices) is not None
        ),
        plain_chaos=uses.index(PLAIN_CHAOS),
        one_ring=NEW_BASE not in task.prices,
        recipe=_integers(recipe),
        outlines=outline_numbers,
        offered=offered,
        outline_clashes=np.bitwise_or.reduce(offered * clashes, axis=1),
        gift_fits=np.array([[essence_fits(outline, *gift) for gift in gifts] for outline in outlines], np.bool_),
    )


def _integers(values: Iterable[int]) -> Int64Array:
    return np.fromiter(values, np.int64)


def _outlines(task: Task) -> tuple[list[Outline], Int64Array]:
    """Every outline that a ring can have, and the table that finds its number. Corrupted rings share the first."""
    prefixes, suffixes = task.base.rare_slots
    index = np.zeros((RARE + 1, prefixes + 1, suffixes + 1, EITHER + 1, 2, 2), np.int64)
    outlines = [Outline(task.base, task.item_level, NORMAL, (0, 0), corrupted=True)]
    for rarity, *held, fractured, crafted in np.ndindex(index.shape[:-1]):
        fits = all(count <= slots for count, slots in zip(held, task.base.slots(rarity), strict=True))
        if fits and (rarity == RARE or (fractured == EITHER and not crafted)):
            index[rarity, *held, fractured, crafted, 0] = len(outlines)
            side = None if fractured == EITHER else fractured
            outlines.append(Outline(task.base, task.item_level, rarity, (held[0], held[1]), side, bool(crafted)))
    return outlines, index
