"""The 99 numbers that the classic layout shows, each from 0 to about 1. docs/rewards.md lists them."""

from playmill import kit
from playmill.games.poe2.classic.state import ClassicState, goal_share
from playmill.games.poe2.classic.tables import FIRST_RESISTANCE, OMEN_COUNT, TAG_COUNT, WATCHED_GROUPS, Classic
from playmill.games.poe2.crafting.catalog import PREFIX, SUFFIX
from playmill.games.poe2.crafting.ring import MAX_ITEM_LEVEL

_SIZES = {"ring": 12, "groups": 4 * WATCHED_GROUPS, "totals": 7, "tags": 2 * TAG_COUNT, "goal": 8}
FIELDS = {name: kit.Vector(size, normalize=False) for name, size in _SIZES.items()}

_SIDE, _ALL = 3, 6  # the usual slots, by which counts are divided
_TIERS = 10


@kit.rule
def _grade(tier: int) -> float:
    """1 for the best tier, and a tenth less for each below it."""
    return max(_TIERS + 1 - tier, 1) / _TIERS


@kit.rule
def observe(ring: ClassicState, tables: Classic, out: kit.Observation) -> None:
    head, groups, totals, goal = out.ring, out.groups, out.totals, out.goal
    head[ring.rarity] = 1
    for side in range(2):
        head[3 + 2 * side] = ring.held[side] / _SIDE
        head[4 + 2 * side] = tables.slots[ring.rarity, side] / _SIDE
    head[7], head[8] = ring.corrupted, ring.fractured != 0
    head[9] = tables.item_level / MAX_ITEM_LEVEL  # quality follows, and no action here raises it from 0
    head[11] = ring.omens_waiting / OMEN_COUNT

    for slot in range(ring.count):
        traits, side = tables.traits[ring.modifiers[slot]], tables.modifiers[ring.modifiers[slot]].side
        totals[2] += traits.quality / _ALL
        for tag in range(TAG_COUNT):
            out.tags[side * TAG_COUNT + tag] = max(out.tags[side * TAG_COUNT + tag], traits.tags[tag])
        if traits.watched >= 0:
            first, kind = 4 * traits.watched, int(traits.watched >= FIRST_RESISTANCE)
            groups[first], groups[first + 1], groups[first + 2], groups[first + 3] = (
                1,
                _grade(traits.tier),
                traits.value,
                1,
            )
            goal[2 + kind] += _grade(traits.tier)
            goal[4 + kind] += 1

    totals[0], totals[1] = ring.count / _ALL, ring.held[PREFIX] / max(ring.held[PREFIX] + ring.held[SUFFIX], 1)
    for kind in range(2):  # life, then resistances
        goal[2 + kind] /= max(goal[4 + kind], 1)
        totals[3 + kind] = goal[4 + kind] = goal[4 + kind] / _SIDE
        totals[5 + kind] = goal[kind] = goal_share(ring, tables, kind == 1)
        goal[6 + kind] = goal[kind] == 1
