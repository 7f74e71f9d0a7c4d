"""A bone, and the reveal that follows it. `crafting.offers` states how the offers are drawn.

The agent answers a reveal with one of the actions that come after the uses: it takes an offer, or rerolls them. Two
answers need no thought, and are given for it: an offer that finishes the item is taken, and a reroll that has been paid
for is used if no offer adds to the goal.

While a reveal waits, its first offer is already on the item. A critic can then value it as it does any other item.
"""

from playmill import kit
from playmill.games.poe2.crafting.modifier import EITHER, PREFIX, SUFFIX
from playmill.games.poe2.crafting.offers import EXCLUSIVE_COUNT_PROBS, NUM_OFFERS
from playmill.games.poe2.env.changes import (
    NO_MODIFIER,
    add_modifier,
    draw_modifier,
    draw_roll,
    remove_modifier,
    remove_random_modifier,
)
from playmill.games.poe2.env.state import (
    ItemState,
    abyssal_slot,
    amount_of,
    desecrated_slot,
    free_slots,
    is_finished,
)
from playmill.games.poe2.env.tables import NO_LORD, CraftingTables

REVEAL_ACTIONS = ("Take the first offer", "Take the second offer", "Take the third offer", "Reroll the offers")
REROLL = NUM_OFFERS  # its position among those

_ONE_EXCLUSIVE_PROB, _, _THREE_EXCLUSIVES_PROB = EXCLUSIVE_COUNT_PROBS
_BLOCKING_PENALTY = 1e-6  # it only breaks ties


@kit.rule
def apply_bone(item: ItemState, tables: CraftingTables, side: int) -> None:
    """Add an unrevealed modifier on `side`, or on either, and first make room for it if there is none."""
    mark_slot = abyssal_slot(item, tables)
    has_free_prefix = side != SUFFIX and free_slots(item, tables, PREFIX) > 0
    has_free_suffix = side != PREFIX and free_slots(item, tables, SUFFIX) > 0
    if mark_slot >= 0:
        side = remove_modifier(item, tables, mark_slot)
    elif has_free_prefix and has_free_suffix:
        side = kit.below(item.rng, EITHER)
    elif has_free_prefix or has_free_suffix:
        side = PREFIX if has_free_prefix else SUFFIX
    else:
        side = remove_random_modifier(item, tables, side, False)
    add_modifier(item, tables, tables.first_unrevealed + side, 0)
    item.desecrated = tables.first_unrevealed + side + 1


@kit.rule
def start_reveal(item: ItemState, tables: CraftingTables, use_index: int) -> None:
    item.offering_use = use_index
    item.can_reroll = tables.uses[use_index].echoes
    _draw_offers(item, tables)
    if item.can_reroll and _offer_score(item, tables, 0) <= 0:
        item.can_reroll = False
        _draw_offers(item, tables)
    _place_first_offer(item, tables)


@kit.rule
def answer_reveal(item: ItemState, tables: CraftingTables, choice: int) -> None:
    """Take the offer at position `choice`, or reroll the offers if that is `REROLL`."""
    item.can_reroll = False
    if choice == REROLL:
        side = tables.modifiers[item.desecrated - 1].side
        _replace_desecrated(item, tables, tables.first_unrevealed + side, 0)
        _draw_offers(item, tables)
        _place_first_offer(item, tables)
    else:
        _replace_desecrated(item, tables, item.offers[choice], item.offer_rolls[choice])
        item.num_offers = 0


@kit.rule
def _place_first_offer(item: ItemState, tables: CraftingTables) -> None:
    """Put the first offer on the item, and end the reveal if that finishes it. If any offer does, the first does."""
    _replace_desecrated(item, tables, item.offers[0], item.offer_rolls[0])
    if is_finished(item, tables):
        item.num_offers = 0
        item.can_reroll = False


@kit.rule
def _replace_desecrated(item: ItemState, tables: CraftingTables, modifier: int, roll: int) -> None:
    remove_modifier(item, tables, desecrated_slot(item))
    add_modifier(item, tables, modifier, roll)
    item.desecrated = modifier + 1


@kit.rule
def offer_gain(item: ItemState, tables: CraftingTables, offer: int, clause: int) -> float:
    """Return the share of a clause that an offer supplies, and that the item's other modifiers leave missing."""
    slot = desecrated_slot(item)
    others = item.found[clause] - amount_of(tables, item.modifiers[slot], item.rolls[slot], clause)
    amount = amount_of(tables, item.offers[offer], item.offer_rolls[offer], clause)
    return float(max(min(amount, tables.needed[clause] - others), 0) / tables.needed[clause])


@kit.rule
def _draw_offers(item: ItemState, tables: CraftingTables) -> None:
    use = tables.uses[item.offering_use]
    side = item.desecrated - 1 - tables.first_unrevealed
    draw = kit.random(item.rng)
    num_exclusive = 1 + int(draw >= _ONE_EXCLUSIVE_PROB) + int(draw >= 1 - _THREE_EXCLUSIVES_PROB)

    blocked_groups = item.groups
    item.num_offers = 0
    for position in range(NUM_OFFERS):
        modifier = NO_MODIFIER
        if position == 0 and use.lord != NO_LORD:
            modifier = _draw_exclusive(item, tables, side, blocked_groups, use.lord)
        if modifier == NO_MODIFIER and position < num_exclusive:
            modifier = _draw_exclusive(item, tables, side, blocked_groups, NO_LORD)
        if modifier == NO_MODIFIER:
            modifier = draw_modifier(item, tables, use.pool, tables.groups_by_side[side] & ~blocked_groups)
        if modifier != NO_MODIFIER:
            blocked_groups |= tables.modifiers[modifier].group_bits
            _insert_offer(item, tables, modifier)


@kit.rule
def _draw_exclusive(item: ItemState, tables: CraftingTables, side: int, blocked_groups: int, lord: int) -> int:
    """Draw evenly among the exclusive modifiers that are left, by reservoir sampling. `lord` may be `NO_LORD`."""
    chosen = NO_MODIFIER
    num_left = 0
    for modifier in tables.exclusives:
        row = tables.modifiers[modifier]
        is_left = row.side == side and row.group_bits & blocked_groups == 0 and (lord == NO_LORD or lord == row.lord)
        for offer in range(item.num_offers):
            is_left = is_left and item.offers[offer] != modifier
        if is_left:
            num_left += 1
            if kit.below(item.rng, num_left) == 0:
                chosen = modifier
    return chosen


@kit.rule
def _insert_offer(item: ItemState, tables: CraftingTables, modifier: int) -> None:
    """Add an offer, and keep the offers sorted by `_offer_score`. Their order in the game means nothing."""
    position = item.num_offers
    item.offers[position] = modifier
    item.offer_rolls[position] = draw_roll(item, tables, modifier)
    item.num_offers += 1
    while position > 0 and _offer_score(item, tables, position) > _offer_score(item, tables, position - 1):
        kit.swap(item.offers, position, position - 1)
        kit.swap(item.offer_rolls, position, position - 1)
        position -= 1


@kit.rule
def _offer_score(item: ItemState, tables: CraftingTables, offer: int) -> float:
    """Return an offer's summed gains. One that gains nothing scores lowest if it blocks a group of the goal."""
    score = 0.0
    for clause in range(len(tables.needed)):
        score += offer_gain(item, tables, offer, clause)
    if tables.modifiers[item.offers[offer]].group_bits & tables.wanted_groups:
        score -= _BLOCKING_PENALTY
    return score
