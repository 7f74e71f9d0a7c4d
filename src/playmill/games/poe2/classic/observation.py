"""The 99 numbers that the classic layout shows, each from 0 to about 1.

| Field | Content |
|---|---|
| `ring` | The rarity, one-hot; each side's modifiers and slots; corrupted, fractured, item level, quality, omens. |
| `groups` | For each tracked group: its count, tier score, relative roll and presence. |
| `totals` | The modifiers, the share of prefixes, summed quality, and the count and goal share of each category. |
| `tags` | For each side and tag: whether a modifier has it. |
| `goal` | For each category: the goal share, mean tier score and count, and whether that part of the goal is met. |

The two categories are life and resistances. Some numbers are repeated, as they are in the original design.
"""

from playmill import kit
from playmill.games.poe2.classic.state import ClassicItemState, goal_share
from playmill.games.poe2.classic.tables import FIRST_RESISTANCE, NUM_OMENS, NUM_TAGS, NUM_TRACKED_GROUPS, ClassicTables
from playmill.games.poe2.crafting.catalog import MAX_ITEM_LEVEL
from playmill.games.poe2.crafting.modifier import PREFIX, SUFFIX

# Positions in `ring`. The first three are the rarity. No action gives the item quality, so that stays 0.
_PREFIXES, _PREFIX_SLOTS, _SUFFIXES, _SUFFIX_SLOTS = range(3, 7)
_CORRUPTED, _FRACTURED, _ITEM_LEVEL, _ITEM_QUALITY, _ACTIVE_OMENS = range(7, 12)

# Positions among one group's numbers in `groups`.
_GROUP_SIZE = 4
_GROUP_COUNT, _GROUP_TIER, _GROUP_ROLL, _GROUP_PRESENT = range(_GROUP_SIZE)

# Positions in `totals` and `goal`. A pair has one number for each category, and is named by its first position.
_LIFE, _RESISTANCES = range(2)
_TOTAL_MODIFIERS, _PREFIX_SHARE, _TOTAL_QUALITY = range(3)
_TOTAL_COUNT_PAIR, _TOTAL_SHARE_PAIR = range(3, 7, 2)
_GOAL_SHARE_PAIR, _GOAL_TIER_PAIR, _GOAL_COUNT_PAIR, _GOAL_MET_PAIR = range(0, 8, 2)

_SIZES = {"ring": 12, "groups": _GROUP_SIZE * NUM_TRACKED_GROUPS, "totals": 7, "tags": 2 * NUM_TAGS, "goal": 8}
FIELDS = {name: kit.Vector(size, normalize=False) for name, size in _SIZES.items()}

# Counts are divided by the usual numbers of slots.
_SIDE_SLOTS = 3
_ITEM_SLOTS = 6
_NUM_TIERS = 10


@kit.rule
def _tier_score(tier: int) -> float:
    """Return 1 for the best tier, and a tenth less for each tier below it, down to a tenth."""
    return max(_NUM_TIERS + 1 - tier, 1) / _NUM_TIERS


@kit.rule
def observe(item: ClassicItemState, tables: ClassicTables, out: kit.Observation) -> None:
    basics = out.ring
    basics[item.rarity] = 1
    basics[_PREFIXES] = item.held[PREFIX] / _SIDE_SLOTS
    basics[_PREFIX_SLOTS] = tables.slots[item.rarity, PREFIX] / _SIDE_SLOTS
    basics[_SUFFIXES] = item.held[SUFFIX] / _SIDE_SLOTS
    basics[_SUFFIX_SLOTS] = tables.slots[item.rarity, SUFFIX] / _SIDE_SLOTS
    basics[_CORRUPTED] = item.corrupted
    basics[_FRACTURED] = item.fractured != 0
    basics[_ITEM_LEVEL] = tables.item_level / MAX_ITEM_LEVEL
    basics[_ACTIVE_OMENS] = item.omens_waiting / NUM_OMENS

    groups = out.groups
    totals = out.totals
    tags = out.tags
    goal = out.goal
    for slot in range(item.count):
        modifier = tables.classic_modifiers[item.modifiers[slot]]
        totals[_TOTAL_QUALITY] += modifier.quality / _ITEM_SLOTS
        first_tag = tables.modifiers[item.modifiers[slot]].side * NUM_TAGS
        for tag in range(NUM_TAGS):
            tags[first_tag + tag] = max(tags[first_tag + tag], modifier.tags[tag])
        if modifier.tracked_group >= 0:
            start = _GROUP_SIZE * modifier.tracked_group
            groups[start + _GROUP_COUNT] = 1
            groups[start + _GROUP_TIER] = _tier_score(modifier.tier)
            groups[start + _GROUP_ROLL] = modifier.relative_roll
            groups[start + _GROUP_PRESENT] = 1
            # These two are sums for now, and are divided below.
            category = _RESISTANCES if modifier.tracked_group >= FIRST_RESISTANCE else _LIFE
            goal[_GOAL_TIER_PAIR + category] += _tier_score(modifier.tier)
            goal[_GOAL_COUNT_PAIR + category] += 1

    totals[_TOTAL_MODIFIERS] = item.count / _ITEM_SLOTS
    totals[_PREFIX_SHARE] = item.held[PREFIX] / max(item.count, 1)
    for category in range(2):
        count = goal[_GOAL_COUNT_PAIR + category]
        share = goal_share(item, tables, category == _RESISTANCES)
        goal[_GOAL_SHARE_PAIR + category] = share
        goal[_GOAL_TIER_PAIR + category] /= max(count, 1)
        goal[_GOAL_COUNT_PAIR + category] = count / _SIDE_SLOTS
        goal[_GOAL_MET_PAIR + category] = share == 1
        totals[_TOTAL_COUNT_PAIR + category] = count / _SIDE_SLOTS
        totals[_TOTAL_SHARE_PAIR + category] = share
