"""What the crafter sees: flags, and on request its modifiers as ids."""

from playmill import kit
from playmill.games.poe2.crafting.catalog import PREFIX, RARE, SUFFIX
from playmill.games.poe2.env.rules import State, progress
from playmill.games.poe2.env.tables import Crafting
from playmill.games.poe2.task import Task

CORRUPTED, CRAFTED, FRACTURED, FRACTURED_IS_GOOD = range(4)
POOR, GOOD = range(2)


def fields(task: Task, with_ids: bool) -> dict[str, kit.Vector | kit.Ids]:
    sizes = {
        "rarity": RARE + 1,
        "prefixes": task.base.rare_slots[PREFIX] + 1,
        "suffixes": task.base.rare_slots[SUFFIX] + 1,
        "marks": FRACTURED_IS_GOOD + 1,
        "wanted": 2 * sum(len(clause.groups) for clause in task.goal),
        "progress": sum(clause.needed + 1 for clause in task.goal),
    }
    ids = {"modifiers": kit.Ids(sum(task.base.rare_slots), len(task.catalog.modifiers) + 1)} if with_ids else {}
    return {**{name: kit.Vector(size, normalize=False) for name, size in sizes.items()}, **ids}


@kit.rule
def observe(ring: State, tables: Crafting, out: kit.Observation) -> None:
    out.rarity[ring.rarity] = 1
    out.prefixes[ring.held[PREFIX]] = 1
    out.suffixes[ring.held[SUFFIX]] = 1
    out.marks[CORRUPTED] = ring.corrupted
    out.marks[CRAFTED] = ring.crafted != 0
    out.marks[FRACTURED] = ring.fractured != 0

    start = 0
    for clause in range(len(tables.needed)):
        out.progress[start + progress(ring, tables, clause)] = 1
        start += tables.needed[clause] + 1

    wanted = out.wanted
    for slot in range(ring.count):
        modifier = tables.modifiers[ring.modifiers[slot]]
        if not modifier.group & tables.wanted_groups:
            continue
        for clause in range(len(tables.needed)):
            if modifier.wanted_as[clause] >= 0:  # a poor tier matters too: it blocks the good ones
                wanted[2 * modifier.wanted_as[clause] + (GOOD if modifier.serves[clause] else POOR)] = 1
            if modifier.serves[clause] and modifier.group == ring.fractured:
                out.marks[FRACTURED_IS_GOOD] = 1


@kit.rule
def observe_with_ids(ring: State, tables: Crafting, out: kit.Observation) -> None:
    """The prefixes' slots and then the suffixes', each sorted, as the order of rolling means nothing. 0 is empty."""
    observe(ring, tables, out)
    for slot in range(ring.count):
        side = tables.modifiers[ring.modifiers[slot]].side
        place = side * tables.slots[RARE, PREFIX]
        for other in range(ring.count):
            place += (
                ring.modifiers[other] < ring.modifiers[slot] and tables.modifiers[ring.modifiers[other]].side == side
            )
        out.modifiers[place] = ring.modifiers[slot] + 1
