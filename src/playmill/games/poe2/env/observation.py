"""The observation of the default layout. Every field but the last consists of zeros and ones.

| Field | Content |
|---|---|
| `rarity` | The rarity, one-hot. |
| `prefixes`, `suffixes` | The number of modifiers on that side, one-hot. |
| `marks` | Whether the ring is corrupted, has a crafted modifier, has a fractured one, and that one matches a clause. |
| `wanted` | For each group of each clause: whether the ring has it at too low a tier, and whether at a good tier. |
| `progress` | For each clause: how many of its modifiers the ring has, one-hot. |
| `modifiers` | Only with `modifier_ids`: the id of the modifier in each slot, or 0 if the slot is empty. |
"""

from playmill import kit
from playmill.games.poe2.crafting.catalog import PREFIX, RARE, RARITY_NAMES, SUFFIX
from playmill.games.poe2.env.state import RingState, clause_progress
from playmill.games.poe2.env.tables import CraftingTables
from playmill.games.poe2.task import Task

_NUM_MARKS = 4
_CORRUPTED, _CRAFTED, _FRACTURED, _FRACTURED_MATCHES = range(_NUM_MARKS)
_POOR_TIER, _GOOD_TIER = range(2)


def observation_fields(task: Task, with_ids: bool) -> dict[str, kit.Vector | kit.Ids]:
    sizes = {
        "rarity": len(RARITY_NAMES),
        "prefixes": task.base.rare_slots[PREFIX] + 1,
        "suffixes": task.base.rare_slots[SUFFIX] + 1,
        "marks": _NUM_MARKS,
        "wanted": 2 * sum(len(clause.groups) for clause in task.goal),
        "progress": sum(clause.needed + 1 for clause in task.goal),
    }
    fields: dict[str, kit.Vector | kit.Ids] = {name: kit.Vector(size, normalize=False) for name, size in sizes.items()}
    if with_ids:
        fields["modifiers"] = kit.Ids(sum(task.base.rare_slots), len(task.catalog.modifiers) + 1)
    return fields


@kit.rule
def observe(ring: RingState, tables: CraftingTables, out: kit.Observation) -> None:
    """Write every field but `modifiers`. `out` starts as zeros."""
    out.rarity[ring.rarity] = 1
    out.prefixes[ring.held[PREFIX]] = 1
    out.suffixes[ring.held[SUFFIX]] = 1
    out.marks[_CORRUPTED] = ring.corrupted
    out.marks[_CRAFTED] = ring.crafted != 0
    out.marks[_FRACTURED] = ring.fractured != 0

    start = 0
    for clause in range(len(tables.needed)):
        out.progress[start + clause_progress(ring, tables, clause)] = 1
        start += tables.needed[clause] + 1

    wanted = out.wanted
    for slot in range(ring.count):
        modifier = tables.modifiers[ring.modifiers[slot]]
        if not modifier.group_bit & tables.wanted_groups:
            continue
        for clause in range(len(tables.needed)):
            if modifier.wanted_index[clause] >= 0:
                # A poor tier matters too, because it blocks the good tiers of its group.
                grade = _GOOD_TIER if modifier.matches[clause] else _POOR_TIER
                wanted[2 * modifier.wanted_index[clause] + grade] = 1
            if modifier.matches[clause] and modifier.group_bit == ring.fractured:
                out.marks[_FRACTURED_MATCHES] = 1


@kit.rule
def observe_with_ids(ring: RingState, tables: CraftingTables, out: kit.Observation) -> None:
    """Write every field. The prefixes' ids come first, and each side is sorted, as the order of rolls means nothing."""
    observe(ring, tables, out)
    for slot in range(ring.count):
        modifier = ring.modifiers[slot]
        side = tables.modifiers[modifier].side
        position = 0 if side == PREFIX else tables.slots[RARE, PREFIX]
        for other_slot in range(ring.count):
            other = ring.modifiers[other_slot]
            if other < modifier and tables.modifiers[other].side == side:
                position += 1
        out.modifiers[position] = modifier + 1
