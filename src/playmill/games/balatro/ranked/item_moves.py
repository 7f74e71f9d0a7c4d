"""The moves with jokers, consumables, packs, vouchers and blinds. Merits are those of `menu/item_options.py`."""

import math

from playmill import kit
from playmill.games.balatro import constants as c
from playmill.games.balatro.menu import item_options, rows
from playmill.games.balatro.menu.options import clip
from playmill.games.balatro.menu.preview import add_preview_joker, set_preview_jokers
from playmill.games.balatro.menu.state import NO_MOVE, Option
from playmill.games.balatro.menu.tables import TARGET_ANY, TARGET_PAIR, TARGET_WORST, MenuTables
from playmill.games.balatro.menu.targets import best_target, card_value
from playmill.games.balatro.ranked import features as f
from playmill.games.balatro.ranked.build import level_gain, trial_strength
from playmill.games.balatro.ranked.ranking import insert_move, new_move
from playmill.games.balatro.ranked.state import RankedMove, RankedState
from playmill.games.balatro.rules import legality
from playmill.games.balatro.rules.items import is_joker, price
from playmill.games.balatro.rules.rounds import forced_cards
from playmill.games.balatro.state import Item

_SWAPPED = 0o01  # the order that exchanges two cards


@kit.rule
def _rounds_grown(tables: MenuTables, joker: Item) -> float:
    """Return a joker's counter in rounds of its usual growth, scaled to about 1."""
    growth = tables.heuristics[joker.key].growth
    return min(joker.counter / abs(growth) / 12, 4.0) if growth else 0.0


@kit.rule
def _write_gains(state: RankedState, tables: MenuTables, move: RankedMove, gain: float, later_gain: float) -> None:
    move.features[f.GAIN] = clip(2 * gain, -4.0, 4.0)
    move.features[f.LATER_GAIN] = clip(2 * later_gain, -4.0, 4.0)
    move.features[f.MARGIN] = math.tanh(item_options.margin(state, tables, state.run.boss) + gain)


@kit.rule
def _describe_sale(state: RankedState, tables: MenuTables, move: RankedMove, place: int) -> None:
    joker = state.run.jokers[place]
    move.ids[f.DETAIL] = f.SOLD_IDS + joker.key
    features = move.features
    features[f.SELLS] = 1
    features[f.SOLD_LOSS] = clip(2 * state.losses[place], -3.0, 3.0) if state.are_jokers_weighed else 0.0
    features[f.SOLD_COUNTER] = _rounds_grown(tables, joker)
    features[f.SOLD_PERISHES] = 1.2 - joker.rounds_left / 5 if joker.is_perishable else 0.0
    features[f.SOLD_RENTAL] = joker.is_rental


@kit.rule
def _aim_copy(state: RankedState, move: RankedMove) -> None:
    """Aim Death at the worst and the best face-up card, and swap them if the best is on the left."""
    run = state.run
    visible = 0
    for place in range(run.held):
        visible |= (not run.deck[run.hand[place]].is_down) << place
    worst = best_target(state, TARGET_WORST, visible)
    best = best_target(state, TARGET_ANY, visible & ~(1 << worst))
    move.option.cards = 1 << worst | 1 << best
    move.order = _SWAPPED if best < worst else 0


@kit.rule
def _describe_targets(state: RankedState, tables: MenuTables, move: RankedMove) -> None:
    run = state.run
    if tables.heuristics[move.option.key].targeting == TARGET_PAIR and not forced_cards(run):
        _aim_copy(state, move)
    for place in range(run.held):
        card = run.deck[run.hand[place]]
        if move.option.cards >> place & 1 and not card.is_down:
            move.features[f.TARGETS] += card_value(state, card) / kit.count_bits(move.option.cards) / 2


@kit.rule
def _item_move(state: RankedState, tables: MenuTables, option: Option) -> RankedMove:
    """Draft a move from an option of the menu, with the features that all items have."""
    run = state.run
    move = new_move(state, option)
    features = move.features
    features[f.MERIT] = clip(4 * option.merit, -2.0, 2.0)
    features[f.PRICE] = option.figures[rows.PRICE]
    features[f.INTEREST] = option.figures[rows.INTEREST]
    features[f.MONEY_LEFT] = math.tanh((run.money - 8 * option.figures[rows.PRICE]) / 30)
    features[f.INCOME] = option.figures[rows.INCOME]
    features[f.WORTH] = option.figures[rows.WORTH]
    features[f.FIT] = option.figures[rows.FIT]
    if state.strength:
        _write_gains(state, tables, move, 0.0, 0.0)
    if option.key:
        move.ids[f.SUBJECT] = f.KEY_IDS + option.key
    if option.key == tables.rules.fool and run.last_used:
        move.ids[f.DETAIL] = f.KEY_IDS + run.last_used
    if option.sale >= 0:
        _describe_sale(state, tables, move, option.sale)
    if option.cards:
        _describe_targets(state, tables, move)
    return move


@kit.rule
def _take_move(state: RankedState, tables: MenuTables, item: Item) -> RankedMove:
    """Draft a move from `state.draft`, which takes an item from the shop or the open pack."""
    move = _item_move(state, tables, state.draft)
    features = move.features
    features[f.COUNTER] = _rounds_grown(tables, item)
    features[f.NEGATIVE] = item.card.edition == c.NEGATIVE
    features[f.EDITION] = item.card.edition % c.NEGATIVE / 2
    features[f.ETERNAL] = item.is_eternal
    features[f.PERISHABLE] = item.is_perishable
    features[f.RENTAL] = item.is_rental
    if tables.rules.entries[item.key].kind == c.CARD:
        move.ids[f.SUBJECT] = f.ENHANCEMENT_IDS + item.card.enhancement
        move.ids[f.DETAIL] = f.SEAL_IDS + item.card.seal
    return move


@kit.rule
def _write_type_gains(state: RankedState, move: RankedMove) -> None:
    """Write how each hand type's score differs in `state.trial`."""
    for hand in range(c.FULL_HOUSE, c.HAND_TYPES):
        gain = math.log((state.trial.scores[hand] + 1) / (state.build.scores[hand] + 1))
        move.features[f.TYPE_GAINS + hand - c.FULL_HOUSE] = clip(2 * gain, -3.0, 3.0)


@kit.rule
def _gain_with(state: RankedState, tables: MenuTables, joker: Item, sale: int, rounds: float) -> float:
    """Return the log strength that a joker adds in place of the one at `sale`, after `rounds` of its growth."""
    set_preview_jokers(state, tables, sale, 0.0)
    if is_joker(tables.rules, joker.key):
        add_preview_joker(state, tables, joker, rounds)
    return trial_strength(state, tables) - math.log(state.strength)


@kit.rule
def _list_joker(state: RankedState, tables: MenuTables, verb: int, index: int, item: Item, cost: int) -> None:
    """List taking a joker, or The Soul. If the slots are full, it is listed in place of each of the two weakest."""
    run = state.run
    weakest = -1
    second = -1
    if item_options.needs_sale(state, item):
        weakest = item_options.weakest_joker(state, tables, -1)
        if weakest < 0:
            return
        second = item_options.weakest_joker(state, tables, weakest)
    if not item_options.can_afford(state, tables, cost, weakest):
        return
    grows = tables.heuristics[item.key].growth != 0
    later_gain = _gain_with(state, tables, item, weakest, item_options.horizon(state)) if grows else 0.0
    gain = _gain_with(state, tables, item, weakest, 0.0)
    if not grows:
        later_gain = gain

    for sale in (weakest, second):
        present = gain
        later = later_gain
        if sale >= 0:  # the gains with the second weakest are estimated from what each of the two adds
            present += state.present_losses[weakest] - state.present_losses[sale]
            later += state.present_losses[weakest] - state.losses[sale]
        item_options.draft_joker(state, tables, verb, index, item, cost, sale, later)
        move = _take_move(state, tables, item)
        move.features[f.FILLS_SLOTS] = run.joker_count + 1 == run.joker_slots
        _write_gains(state, tables, move, present, later)
        _write_type_gains(state, move)
        insert_move(state)
        if second < 0 or not item_options.can_afford(state, tables, cost, second):
            break


@kit.rule
def _list_other(state: RankedState, tables: MenuTables, verb: int, index: int, item: Item, cost: int) -> None:
    """List taking a consumable or a playing card."""
    entry = tables.rules.entries[item.key]
    if not legality.allows_index(state.run, tables.rules, verb, index):
        return
    gain = level_gain(state, tables, entry.amount) if entry.kind == c.PLANET else 0.0
    if item_options.draft_other(state, tables, verb, index, item, cost, gain):
        move = _take_move(state, tables, item)
        if entry.kind == c.PLANET:
            move.features[f.LEVEL] = math.log(state.run.levels[entry.amount])
            _write_gains(state, tables, move, gain, gain)
            _write_type_gains(state, move)
        insert_move(state)


@kit.rule
def list_takes(state: RankedState, tables: MenuTables) -> None:
    """List the cards of the shop or of the open pack."""
    run = state.run
    is_shop = run.phase == c.SHOP
    verb = c.BUY_CARD if is_shop else c.CHOOSE_ITEM
    for index in range(legality.index_count(run, verb)):
        item = run.offers[index] if is_shop else run.pack_items[index]
        cost = price(run, tables.rules, item) if is_shop else 0
        if is_joker(tables.rules, item.key) or (item.key == tables.rules.soul and not is_shop):
            _list_joker(state, tables, verb, index, item, cost)
        else:
            _list_other(state, tables, verb, index, item, cost)


@kit.rule
def list_menu_rows(state: RankedState, tables: MenuTables) -> None:
    """List the rows of `state.menu` that are neither plays, discards nor takes."""
    run = state.run
    for row in range(rows.USES, rows.COUNT):
        if state.menu[row].verb == NO_MOVE:
            continue
        option = state.menu[row]
        move = _item_move(state, tables, option)
        entry = tables.rules.entries[option.key]
        if option.verb == c.SELL_JOKER:
            move.ids[f.SUBJECT] = 0
            _describe_sale(state, tables, move, option.index)
            if state.are_jokers_weighed:
                _write_gains(state, tables, move, -state.present_losses[option.index], -state.losses[option.index])
        elif option.verb == c.SELL_CONSUMABLE:
            move.ids[f.SUBJECT] = f.SOLD_IDS + option.key
        elif option.verb == c.SKIP_BLIND:
            move.ids[f.SUBJECT] = f.KEY_IDS + run.skip_tags[run.stage]
        elif option.verb == c.REROLL_BOSS:
            move.ids[f.SUBJECT] = f.KEY_IDS + run.boss
            _write_gains(state, tables, move, -state.boss_effect, 0.0)
        elif option.verb == c.OPEN_PACK and entry.amount == c.PLANET:
            move.features[f.LATER_GAIN] = 2 * state.planet_gain
        insert_move(state)
