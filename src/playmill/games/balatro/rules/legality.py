"""Which moves are legal.

A move has four parts. The verb is its type. The index is the place of the item that it is about. The option is
where a joker moves to, or 1 to use a bought consumable at once. The cards are a bitmask of the hand.

Agents are denied three things that people may do: moving a joker to its own place, moving jokers many times in a
row, and trying Aura on a face-down card, whose refusal would tell that the card has an edition.
"""

import numpy as np

from playmill import kit
from playmill.games.balatro import constants as c
from playmill.games.balatro.rules.consumables import plain_jokers
from playmill.games.balatro.rules.items import has_consumable_room, has_joker_room, is_joker, price
from playmill.games.balatro.rules.rounds import forced_cards
from playmill.games.balatro.state import MAX_CHOSEN, Item, Run
from playmill.games.balatro.tables import RunTables

BOSS_REROLL_COST = 10
_ANY_TIME = (c.MOVE_JOKER, c.SELL_JOKER, c.USE_CONSUMABLE, c.SELL_CONSUMABLE)
_PHASE_VERBS = {
    c.BLIND_SELECT: (c.SELECT_BLIND, c.SKIP_BLIND, c.REROLL_BOSS, *_ANY_TIME),
    c.PLAY: (c.PLAY_HAND, c.DISCARD_HAND, *_ANY_TIME),
    c.CASH_OUT: (c.TAKE_PAYOUT, *_ANY_TIME),
    c.SHOP: (c.BUY_CARD, c.REDEEM_VOUCHER, c.OPEN_PACK, c.REROLL, c.NEXT_ROUND, *_ANY_TIME),
    c.PACK: (c.CHOOSE_ITEM, c.SKIP_PACK, *_ANY_TIME),
    c.GAME_OVER: (),
    c.BETWEEN: _ANY_TIME,
}
_VERBS_BY_PHASE = np.array([sum(1 << verb for verb in _PHASE_VERBS[phase]) for phase in sorted(_PHASE_VERBS)])


@kit.rule
def _can_pay(run: Run, cost: int) -> bool:
    """Return whether the run can afford a cost. What is free can be had even in debt."""
    return cost == 0 or cost <= run.money + run.perks[c.CREDIT]


@kit.rule
def takes_index(verb: int) -> bool:
    return c.MOVE_JOKER <= verb <= c.OPEN_PACK or verb == c.CHOOSE_ITEM


@kit.rule
def takes_option(verb: int) -> bool:
    return verb == c.MOVE_JOKER or verb == c.BUY_CARD


@kit.rule
def takes_cards(verb: int) -> bool:
    return verb == c.PLAY_HAND or verb == c.DISCARD_HAND or verb == c.USE_CONSUMABLE or verb == c.CHOOSE_ITEM


@kit.rule
def index_count(run: Run, verb: int) -> int:
    """Return the length of the list that a verb's index points into, or 0 if it takes no index."""
    if verb == c.MOVE_JOKER or verb == c.SELL_JOKER:
        return run.joker_count
    if verb == c.USE_CONSUMABLE or verb == c.SELL_CONSUMABLE:
        return run.consumable_count
    if verb == c.BUY_CARD:
        return run.offer_count
    if verb == c.REDEEM_VOUCHER:
        return run.voucher_count
    if verb == c.OPEN_PACK:
        return run.pack_count
    return run.pack_item_count if verb == c.CHOOSE_ITEM else 0


@kit.rule
def option_count(run: Run, verb: int) -> int:
    """Return how many values a verb's option has. A verb without an option has only 0."""
    if verb == c.MOVE_JOKER:
        return run.joker_count
    return 2 if verb == c.BUY_CARD else 1


@kit.rule
def _eligible_cards(run: Run, tables: RunTables, needs: int) -> int:
    """Return a bitmask of the held cards that a consumable with these `needs` may target."""
    eligible = (1 << run.held) - 1
    if needs & c.NEEDS_PLAIN_TARGET:
        for place in range(run.held):
            card = run.deck[run.hand[place]]
            if card.edition or (card.is_down and tables.is_for_agents):
                eligible ^= 1 << place
    return eligible


@kit.rule
def card_limits(run: Run, tables: RunTables, verb: int, index: int) -> tuple[int, int, int, int]:
    """Return the fewest and the most cards that a move takes, and bitmasks of those that it may and must include."""
    min_count = 1
    max_count = MAX_CHOSEN
    needs = 0
    if verb == c.USE_CONSUMABLE or verb == c.CHOOSE_ITEM:
        entry = tables.entries[run.consumables[index].key if verb == c.USE_CONSUMABLE else run.pack_items[index].key]
        min_count = entry.min_targets
        max_count = entry.max_targets
        needs = entry.needs
    if max_count == 0 or not takes_cards(verb):
        return 0, 0, 0, 0
    return min_count, max_count, _eligible_cards(run, tables, needs), forced_cards(run)


@kit.rule
def _is_usable(run: Run, tables: RunTables, key: int, is_owned: bool) -> bool:
    """Return whether `key` is a consumable that can be used now. An owned one frees its own slot when it is used."""
    entry = tables.entries[key]
    needs = entry.needs
    if (
        not c.TAROT <= entry.kind <= c.SPECTRAL
        or (needs & c.NEEDS_CONSUMABLE_SLOT and not (is_owned or has_consumable_room(run)))
        or (needs & c.NEEDS_JOKER_SLOT and not has_joker_room(run))
        or (needs & c.NEEDS_JOKER and run.joker_count == 0)
        or (needs & c.NEEDS_PLAIN_JOKER and plain_jokers(run) == 0)
        or (needs & c.NEEDS_TWO_CARDS and run.held < 2)
        or (needs & c.NEEDS_LAST_USED and (run.last_used == 0 or run.last_used == tables.fool))
    ):
        return False
    if entry.max_targets == 0:
        return True
    eligible = _eligible_cards(run, tables, needs)
    return kit.count_bits(eligible) >= entry.min_targets and forced_cards(run) & ~eligible == 0


@kit.rule
def _fits(run: Run, tables: RunTables, item: Item) -> bool:
    """Return whether there is a slot for an item, or it needs none."""
    if item.card.edition == c.NEGATIVE or tables.entries[item.key].kind == c.CARD:
        return True
    return has_joker_room(run) if is_joker(tables, item.key) else has_consumable_room(run)


@kit.rule
def allows_option(run: Run, tables: RunTables, verb: int, index: int, option: int) -> bool:
    """Return whether an option is legal for a verb and index, leaving the price aside."""
    if verb == c.BUY_CARD:
        return (
            _is_usable(run, tables, run.offers[index].key, False) if option else _fits(run, tables, run.offers[index])
        )
    return verb != c.MOVE_JOKER or option != index or not tables.is_for_agents


@kit.rule
def allows_index(run: Run, tables: RunTables, verb: int, index: int) -> bool:
    """Return whether some move with this verb and index is legal, given that the verb is."""
    if verb == c.USE_CONSUMABLE:
        return _is_usable(run, tables, run.consumables[index].key, True)
    if verb == c.CHOOSE_ITEM:
        item = run.pack_items[index]
        if c.TAROT <= tables.entries[item.key].kind <= c.SPECTRAL:
            return _is_usable(run, tables, item.key, False)
        return _fits(run, tables, item)
    if verb == c.BUY_CARD:
        can_take = allows_option(run, tables, verb, index, 0) or allows_option(run, tables, verb, index, 1)
        return can_take and _can_pay(run, price(run, tables, run.offers[index]))
    if verb == c.REDEEM_VOUCHER or verb == c.OPEN_PACK:
        return _can_pay(run, price(run, tables, run.packs[index] if verb == c.OPEN_PACK else run.vouchers[index]))
    return verb != c.SELL_JOKER or not run.jokers[index].is_eternal


@kit.rule
def is_in_phase(run: Run, verb: int) -> bool:
    """Return whether a verb belongs to the run's phase."""
    return bool(_VERBS_BY_PHASE[run.phase] >> verb & 1)


@kit.rule
def allows_verb(run: Run, tables: RunTables, verb: int) -> bool:
    """Return whether some move with this verb is legal."""
    if not is_in_phase(run, verb):
        return False
    if verb == c.MOVE_JOKER and tables.is_for_agents:
        return run.joker_count > 1 and run.moves_in_a_row < tables.most_moves
    if takes_index(verb):
        for index in range(index_count(run, verb)):
            if allows_index(run, tables, verb, index):
                return True
        return False
    if verb == c.REROLL_BOSS:
        return _can_pay(run, BOSS_REROLL_COST) and run.perks[c.BOSS_REROLLS] > run.is_boss_rerolled
    if verb == c.REROLL:
        return _can_pay(run, run.reroll_cost)
    if verb == c.SKIP_BLIND:
        return run.stage != c.BOSS
    return verb != c.DISCARD_HAND or run.discards != 0


@kit.rule
def is_legal(run: Run, tables: RunTables, verb: int, index: int, option: int, cards: int) -> bool:
    """Return whether a whole move is legal."""
    if not allows_verb(run, tables, verb):
        return False
    if takes_index(verb) and not (0 <= index < index_count(run, verb) and allows_index(run, tables, verb, index)):
        return False
    if not (0 <= option < option_count(run, verb) and allows_option(run, tables, verb, index, option)):
        return False
    min_count, max_count, eligible, forced = card_limits(run, tables, verb, index)
    return min_count <= kit.count_bits(cards) <= max_count and cards & ~eligible == 0 and forced & ~cards == 0
