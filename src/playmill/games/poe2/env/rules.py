"""The compiled rules of crafting. `legality.py` decides what is allowed; this carries it out."""

from typing import Annotated

from playmill import kit
from playmill.games.poe2.crafting.catalog import EITHER, NORMAL, PREFIX, SUFFIX
from playmill.games.poe2.crafting.craft_of_exile import MAX_SLOTS
from playmill.games.poe2.crafting.goal import MAX_CLAUSES
from playmill.games.poe2.crafting.legality import essence_removal_side
from playmill.games.poe2.crafting.uses import (
    CORRUPT,
    ESSENCE,
    FRACTURE,
    ORB,
    UNCHANGED,
    VAAL_ENCHANTS,
    VAAL_MOST_REROLLS,
    VAAL_REROLLS,
)
from playmill.games.poe2.env.tables import Crafting, ModifierRow, UseRow

_ALL_GROUPS = -1
_ANY_LEVEL = 1 << 30

kit.rule(essence_removal_side)  # its own file does without Numba


class State(kit.Record):
    """The ring in hand. All zeros is a Normal ring."""

    rarity: kit.i32
    count: kit.i32
    modifiers: Annotated[kit.Array[kit.i32], MAX_SLOTS]
    held: Annotated[kit.Array[kit.i32], 2]  # prefixes, suffixes
    found: Annotated[kit.Array[kit.i8], MAX_CLAUSES]  # modifiers that serve each clause
    groups: kit.i64
    fractured: kit.i64  # the group's bit, or 0
    crafted: kit.i64
    corrupted: bool
    enchantment: kit.i32  # counted from 1
    spent: kit.f64
    candidates: Annotated[kit.Array[kit.i8], MAX_SLOTS]  # scratch: the slots that a removal picks from
    rng: kit.Rng


@kit.rule
def _strip(ring: State) -> None:
    ring.count = ring.held[PREFIX] = ring.held[SUFFIX] = 0
    ring.groups = ring.fractured = ring.crafted = 0
    ring.found[:] = 0


@kit.rule
def room(ring: State, tables: Crafting, side: int) -> int:
    return int(tables.slots[ring.rarity, side] - ring.held[side])


@kit.rule
def outline_of(ring: State, tables: Crafting) -> int:
    fractured_side = EITHER
    for slot in range(ring.count if ring.fractured else 0):
        if tables.modifiers[ring.modifiers[slot]].group == ring.fractured:
            fractured_side = tables.modifiers[ring.modifiers[slot]].side
    crafted, corrupted = int(ring.crafted != 0), int(ring.corrupted)
    return int(tables.outlines[ring.rarity, ring.held[PREFIX], ring.held[SUFFIX], fractured_side, crafted, corrupted])


@kit.rule
def _kin(ring: State, tables: Crafting) -> int:
    groups = 0
    for slot in range(ring.count):
        groups |= tables.modifiers[ring.modifiers[slot]].kin
    return groups


@kit.rule
def _tally(ring: State, modifier: ModifierRow, change: int) -> None:
    """Keep the ring's summaries true as a modifier comes or goes."""
    ring.held[modifier.side] += change
    ring.groups ^= modifier.group
    for clause in range(MAX_CLAUSES):
        ring.found[clause] += change * modifier.serves[clause]


@kit.rule
def _add(ring: State, tables: Crafting, modifier: int) -> None:
    ring.modifiers[ring.count] = modifier
    ring.count += 1
    _tally(ring, tables.modifiers[modifier], 1)


@kit.rule
def _add_random(ring: State, tables: Crafting, use: UseRow, groups: int) -> None:
    """One weighted draw over both sides together: first the group, then the tier within it."""
    open_groups = 0
    for side in range(EITHER):
        if (use.add_side == side or use.add_side == EITHER) and room(ring, tables, side) > 0:
            open_groups |= tables.side_groups[side]
    open_groups &= groups & ~ring.groups

    group_weights = tables.group_weights[use.pool]
    total = 0
    for group in range(len(group_weights)):
        total += group_weights[group] & -(open_groups >> group & 1)
    ticket = kit.below(ring.rng, total)
    for group in range(len(group_weights)):
        weight = group_weights[group] & -(open_groups >> group & 1)
        if ticket < weight:
            modifier = tables.group_starts[group]
            while ticket >= tables.weights[use.pool, modifier]:
                ticket -= tables.weights[use.pool, modifier]
                modifier += 1
            _add(ring, tables, modifier)
            return
        ticket -= weight


@kit.rule
def _remove_random(ring: State, tables: Crafting, side: int, whittles: bool) -> None:
    candidates, lowest = 0, _ANY_LEVEL
    for slot in range(ring.count):
        modifier = tables.modifiers[ring.modifiers[slot]]
        removable = (modifier.group != ring.fractured) & ((side == EITHER) | (side == modifier.side))
        level = modifier.level * whittles if removable else _ANY_LEVEL + 1
        candidates, lowest = 0 if level < lowest else candidates, min(level, lowest)
        ring.candidates[candidates] = slot
        candidates += level == lowest
    pick = ring.candidates[kit.below(ring.rng, candidates)]
    removed = tables.modifiers[ring.modifiers[pick]]
    _tally(ring, removed, -1)
    ring.crafted &= ~removed.group
    ring.count = kit.remove(ring.modifiers, pick, ring.count)


@kit.rule
def _roll(ring: State, tables: Crafting, use: UseRow) -> None:
    groups = _kin(ring, tables) if use.homogenises else _ALL_GROUPS
    if use.clears:
        _strip(ring)
    for _ in range(use.removes):
        _remove_random(ring, tables, use.remove_side, use.whittles)
    if use.makes != UNCHANGED:
        ring.rarity = use.makes
    for _ in range(use.adds):
        _add_random(ring, tables, use, groups)


@kit.rule
def _infuse(ring: State, tables: Crafting, use: UseRow) -> None:
    fits = tables.gift_fits[outline_of(ring, tables)]
    modifier, candidates = -1, 0
    for gift in range(use.first_gift, use.first_gift + use.gifts):
        if fits[gift]:
            candidates += 1
            modifier = tables.gifts[gift] if kit.below(ring.rng, candidates) == 0 else modifier
    side = tables.modifiers[modifier].side
    if use.removes:
        _remove_random(ring, tables, essence_removal_side(use.remove_side, side, room(ring, tables, side)), False)
    else:
        ring.rarity = use.makes
    _add(ring, tables, modifier)
    ring.crafted = tables.modifiers[modifier].group


@kit.rule
def _corrupt(ring: State, tables: Crafting) -> None:
    ring.corrupted = True
    fate = kit.random(ring.rng)
    if fate < VAAL_REROLLS:
        if ring.groups != ring.fractured:
            for _ in range(1 + kit.below(ring.rng, VAAL_MOST_REROLLS)):
                _roll(ring, tables, tables.uses[tables.plain_chaos])
    elif fate < VAAL_REROLLS + VAAL_ENCHANTS and tables.enchantments > 0:
        ring.enchantment = 1 + kit.below(ring.rng, tables.enchantments)


@kit.rule
def progress(ring: State, tables: Crafting, clause: int) -> int:
    """How many of the modifiers that a clause needs are on the ring."""
    return int(min(ring.found[clause], tables.needed[clause]))


@kit.rule
def _can_homogenise(ring: State, tables: Crafting, use: UseRow) -> bool:
    kin = _kin(ring, tables) & ~ring.groups
    possible = 0
    for side in range(EITHER):
        if use.add_side == side or use.add_side == EITHER:
            groups = kin & tables.side_groups[side]
            for _ in range(room(ring, tables, side)):
                possible += groups != 0
                groups &= groups - 1
    return possible >= use.adds


@kit.rule
def suits_groups(ring: State, tables: Crafting, number: int) -> bool:
    """Whether a use that the ring's outline allows is also allowed by its modifiers."""
    use = tables.uses[number]
    return not tables.clashes[number] & ring.groups and (not use.homogenises or _can_homogenise(ring, tables, use))


@kit.rule
def _is_stuck(ring: State, tables: Crafting) -> bool:
    offered = tables.offered[outline_of(ring, tables)]
    for number in range(len(offered)):
        if offered[number] and suits_groups(ring, tables, number):
            return False
    return True


@kit.rule
def reset(ring: State, tables: Crafting) -> None:
    """The first ring is already in hand, and is not charged."""
    ring.rarity = NORMAL


@kit.rule
def legal(ring: State, tables: Crafting, action: kit.Action, slot: int, mask: kit.Mask) -> None:
    outline = outline_of(ring, tables)
    offered, clashes, groups = tables.offered[outline], tables.clashes, ring.groups
    for use in range(len(mask)):
        mask[use] = offered[use]
    if groups & tables.outline_clashes[outline]:
        for use in range(len(mask)):
            mask[use] &= clashes[use] & groups == 0
    for use in tables.homogenising:
        mask[use] = mask[use] and _can_homogenise(ring, tables, tables.uses[use])


@kit.rule
def apply(ring: State, tables: Crafting, use: UseRow) -> None:
    if use.effect == ORB:
        _roll(ring, tables, use)
    elif use.effect == ESSENCE:
        _infuse(ring, tables, use)
    elif use.effect == FRACTURE:
        ring.fractured = tables.modifiers[ring.modifiers[kit.below(ring.rng, ring.count)]].group
    elif use.effect == CORRUPT:
        _corrupt(ring, tables)
    else:
        _strip(ring)
        ring.rarity, ring.corrupted, ring.enchantment = NORMAL, False, 0


@kit.rule
def is_finished(ring: State, tables: Crafting) -> bool:
    for clause in range(len(tables.needed)):
        if ring.found[clause] < tables.needed[clause]:
            return False
    return True


@kit.rule
def outcome(ring: State, tables: Crafting) -> kit.Outcome:
    if is_finished(ring, tables):
        return kit.SUCCESS
    return kit.FAILURE if tables.one_ring and _is_stuck(ring, tables) else kit.ONGOING


@kit.rule
def step(ring: State, tables: Crafting, action: kit.Action, reward: kit.Channels) -> kit.Outcome:
    use = tables.uses[action.use]
    ring.spent += use.price
    reward.cost -= use.price
    apply(ring, tables, use)
    return outcome(ring, tables)


@kit.rule
def measure(ring: State, tables: Crafting, out: kit.Channels) -> None:
    out.cost = ring.spent
