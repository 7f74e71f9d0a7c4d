"""The menu's rows for buying, taking, using and selling items.

A merit here is a rise in log strength, plus heuristic worth, less what the money is worth. Strength is the score
that a build can expect in a round: see `strength.py`. `baseline` is the log strength without the move, as returned by
`weigh_jokers`. The small constants are rules of thumb.
"""

import math

from playmill import kit
from playmill.games.balatro import constants as c
from playmill.games.balatro.menu import rows
from playmill.games.balatro.menu.options import clip, insert_draft, new_draft, place_draft
from playmill.games.balatro.menu.preview import MAX_GOAL, add_preview_joker, set_preview_jokers
from playmill.games.balatro.menu.state import MenuState, Option
from playmill.games.balatro.menu.strength import log_strength
from playmill.games.balatro.menu.tables import TARGET_OFF_SUIT, MenuTables
from playmill.games.balatro.menu.targets import card_value, choose_targets, payment
from playmill.games.balatro.rules import legality
from playmill.games.balatro.rules.items import has_joker_room, is_joker, price, sell_value
from playmill.games.balatro.rules.rounds import RENT, goal_of
from playmill.games.balatro.state import Item

_DOLLAR = 0.014  # the merit of a dollar that earns interest
_SPARE_DOLLAR = 0.006  # the merit of a dollar that earns no interest
_INTEREST_ROUNDS = 3.0  # for how long lost interest is counted
_REROLL = 0.07  # the merit of a reroll
_MAX_ROUNDS_AHEAD = 6.0  # the most rounds over which a scaling joker's growth is counted
_MAX_INCOME_ROUNDS = 8


@kit.rule
def rounds_left(state: MenuState) -> int:
    """Return the number of rounds to the end of the episode's last ante, and at least 1."""
    return max(3 * (state.last_ante + 1 - state.run.ante) - state.run.stage, 1)


@kit.rule
def margin(state: MenuState, tables: MenuTables, blind: int) -> float:
    """Return the log of the ratio of the build's strength to a blind's goal, clipped to [-4, 4]."""
    return clip(math.log(state.strength / min(goal_of(state.run, tables.rules, blind), MAX_GOAL)), -4.0, 4.0)


@kit.rule
def _interest(state: MenuState, money: float) -> float:
    """Return the interest on so much money, without rounding."""
    perks = state.run.perks
    return 0.0 if perks[c.NO_INTEREST] else perks[c.INTEREST] * min(max(money, 0.0) / 5, perks[c.INTEREST_CAP])


@kit.rule
def _charge(state: MenuState, tables: MenuTables, option: Option, dollars: float) -> None:
    """Subtract the merit of `dollars`, which is negative for a gain, and write the PRICE and INTEREST features.

    Money counts for more while it earns interest, and for less when the boss looks too strong or the end is near.
    """
    money = state.run.money
    later_rounds = rounds_left(state) - 1
    lost_interest = _interest(state, float(money)) - _interest(state, money - dollars)
    thrift = clip(margin(state, tables, state.run.boss) + 0.4, 0.15, 1.5) * min(later_rounds / 3, 1.0)
    rate = _DOLLAR if lost_interest else _SPARE_DOLLAR
    option.merit -= thrift * rate * (dollars + lost_interest * min(_INTEREST_ROUNDS, later_rounds))
    option.figures[rows.PRICE] = clip(dollars / 8, -4.0, 4.0)
    option.figures[rows.INTEREST] = lost_interest / 2


@kit.rule
def lasting_worth(state: MenuState, tables: MenuTables, item: Item) -> float:
    """Return an item's merit besides its score: its heuristic worth, and its income less its rent."""
    heuristic = tables.heuristics[item.key]
    rounds = min(rounds_left(state) - 1, item.rounds_left if item.is_perishable else _MAX_INCOME_ROUNDS)
    income = heuristic.income - RENT if item.is_rental else heuristic.income
    return heuristic.worth + income * rounds * _DOLLAR * 0.6


@kit.rule
def _describe(state: MenuState, tables: MenuTables, option: Option, item: Item, gain: float) -> None:
    """Write an option's item, its features and its merit before the cost. `gain` is the change in log strength."""
    heuristic = tables.heuristics[item.key]
    option.key = item.key
    figures = option.figures
    figures[rows.GAIN] = clip(2 * gain, -4.0, 4.0)
    figures[rows.INCOME] = heuristic.income / 4
    figures[rows.WORTH] = 2 * heuristic.worth
    figures[rows.EDITION] = item.card.edition / 2
    figures[rows.COUNTER] = min(item.counter / abs(heuristic.growth) / 12, 4.0) if heuristic.growth else 0.0
    figures[rows.STICKER] = item.is_eternal - 0.5 * item.is_perishable - item.is_rental
    option.merit = gain + (lasting_worth(state, tables, item) if is_joker(tables.rules, item.key) else heuristic.worth)


@kit.rule
def horizon(state: MenuState) -> float:
    """Return the number of rounds of growth with which scaling jokers are judged."""
    return min(rounds_left(state) / 2, _MAX_ROUNDS_AHEAD)


@kit.rule
def _grown_log_strength(state: MenuState, tables: MenuTables, excluded: int) -> float:
    """Return the log strength after `horizon` rounds of growth, without the joker at `excluded`, which may be -1."""
    set_preview_jokers(state, tables, excluded, horizon(state))
    return log_strength(state, tables)


@kit.rule
def weigh_jokers(state: MenuState, tables: MenuTables) -> float:
    """Return the log strength that the build will have grown to, and update `state.growth` and `state.losses`."""
    run = state.run
    has_growth = False
    for place in range(run.joker_count):
        has_growth |= tables.heuristics[run.jokers[place].key].growth != 0
    baseline = _grown_log_strength(state, tables, -1) if has_growth else math.log(state.strength)
    state.growth = baseline - math.log(state.strength)
    if not state.are_jokers_weighed:
        for place in range(run.joker_count):
            state.losses[place] = baseline - _grown_log_strength(state, tables, place)
        state.are_jokers_weighed = True
    return baseline


@kit.rule
def weakest_joker(state: MenuState, tables: MenuTables, excluded: int) -> int:
    """Return the place of the best joker to sell for a free slot, other than `excluded`, or -1 if there is none."""
    run = state.run
    if run.joker_count != run.joker_slots:
        return -1
    weakest = -1
    lowest_worth = math.inf
    for place in range(run.joker_count):
        joker = run.jokers[place]
        acts_when_sold = tables.rules.entries[joker.key].events >> c.SOLD & 1
        if joker.is_eternal or joker.card.edition == c.NEGATIVE or acts_when_sold or place == excluded:
            continue
        worth = state.losses[place] + lasting_worth(state, tables, joker)
        if worth < lowest_worth:
            weakest = place
            lowest_worth = worth
    return weakest


@kit.rule
def needs_sale(state: MenuState, joker: Item) -> bool:
    """Return whether another joker must be sold to make room for this one."""
    return not has_joker_room(state.run) and joker.card.edition != c.NEGATIVE


@kit.rule
def can_afford(state: MenuState, tables: MenuTables, cost: int, sale: int) -> bool:
    """Return whether the run can pay a cost after selling the joker at `sale`, which may be -1."""
    run = state.run
    rules = tables.rules
    funds = run.money + run.perks[c.CREDIT]
    if sale >= 0:
        funds += sell_value(run, rules, run.jokers[sale]) - rules.entries[run.jokers[sale].key].perks[c.CREDIT]
    return cost <= max(funds, 0)


@kit.rule
def draft_joker(
    state: MenuState, tables: MenuTables, verb: int, index: int, item: Item, cost: int, sale: int, gain: float
) -> None:
    """Draft taking a joker, after selling the one at `sale` unless that is -1."""
    run = state.run
    rules = tables.rules
    is_negative = item.card.edition == c.NEGATIVE
    option = new_draft(state, verb, index, 0)
    _describe(state, tables, option, item, gain)
    option.merit += 0.1 * is_negative - 0.1 * item.is_eternal - 0.4 * gain * item.is_perishable
    if sale >= 0:
        option.sale = sale
        option.figures[rows.LOSS] = 0.5 + min(2 * state.losses[sale], 3.0)
        option.merit -= lasting_worth(state, tables, run.jokers[sale]) + 0.02
        cost -= sell_value(run, rules, run.jokers[sale])
    _charge(state, tables, option, float(cost))


@kit.rule
def draft_other(
    state: MenuState, tables: MenuTables, verb: int, index: int, item: Item, cost: int, gain: float
) -> bool:
    """Draft a move with a consumable or a playing card, and return whether it is possible.

    A consumable from the shop is used at once if it can be.
    """
    run = state.run
    rules = tables.rules
    entry = rules.entries[item.key]
    if not legality.allows_index(run, rules, verb, index):
        return False
    cards = choose_targets(state, tables, item.key, legality.card_limits(run, rules, verb, index))
    option = new_draft(state, verb, index, cards)
    option.use = verb == c.BUY_CARD and legality.allows_option(run, rules, verb, index, 1)
    _describe(state, tables, option, item, gain)
    if entry.kind == c.PLANET:
        option.figures[rows.FIT] = run.plays[entry.amount] / (run.hands_played + 1) + (entry.amount == state.plan)
        option.merit += 0.02 * option.figures[rows.FIT] + 0.002
    elif entry.kind == c.CARD:
        option.figures[rows.FIT] = card_value(state, item.card) / 2
        option.merit += 0.01 * (card_value(state, item.card) - 1.5)
    elif tables.heuristics[item.key].targeting == TARGET_OFF_SUIT:
        if entry.amount == state.suit:
            option.figures[rows.FIT] = 1.0 if state.plan == c.FLUSH else 0.5
        option.merit *= 2 * option.figures[rows.FIT] - 0.5
    _charge(state, tables, option, cost - payment(state, tables, item.key))
    return cards >= 0


@kit.rule
def _offer_joker(
    state: MenuState, tables: MenuTables, verb: int, index: int, item: Item, cost: int, baseline: float
) -> None:
    """List taking a joker if that is possible, after selling the weakest if the slots are full."""
    sale = weakest_joker(state, tables, -1) if needs_sale(state, item) else -1
    if (sale >= 0 or not needs_sale(state, item)) and can_afford(state, tables, cost, sale):
        set_preview_jokers(state, tables, sale, horizon(state))
        add_preview_joker(state, tables, item, horizon(state))
        draft_joker(state, tables, verb, index, item, cost, sale, log_strength(state, tables) - baseline)
        insert_draft(state, rows.TAKES, rows.SALES)


@kit.rule
def _planet_gain(state: MenuState, tables: MenuTables, item: Item, baseline: float) -> float:
    """Return the log strength that an item would add if it is a Planet, and else 0."""
    entry = tables.rules.entries[item.key]
    if entry.kind != c.PLANET:
        return 0.0
    state.dream.levels[entry.amount] += 1
    gain = _grown_log_strength(state, tables, -1) - baseline
    state.dream.levels[entry.amount] -= 1
    return gain


@kit.rule
def offer_takes(state: MenuState, tables: MenuTables, baseline: float) -> None:
    """Fill the rows for the cards of the shop or of the open pack."""
    run = state.run
    is_shop = run.phase == c.SHOP
    verb = c.BUY_CARD if is_shop else c.CHOOSE_ITEM
    for index in range(legality.index_count(run, verb)):
        item = run.offers[index] if is_shop else run.pack_items[index]
        cost = price(run, tables.rules, item) if is_shop else 0
        if is_joker(tables.rules, item.key):
            _offer_joker(state, tables, verb, index, item, cost, baseline)
        elif draft_other(state, tables, verb, index, item, cost, _planet_gain(state, tables, item, baseline)):
            insert_draft(state, rows.TAKES, rows.SALES)


@kit.rule
def offer_uses(state: MenuState, tables: MenuTables) -> None:
    """Fill the rows for using consumables and, in the shop, for selling one. A useful one comes before other moves."""
    run = state.run
    for index in range(run.consumable_count):
        item = run.consumables[index]
        if draft_other(state, tables, c.USE_CONSUMABLE, index, item, 0, 0.0):
            if state.draft.merit > 0:
                state.draft.merit += 20 if run.phase == c.PLAY else 2
            else:
                state.draft.merit = -1.0
            insert_draft(state, rows.USES, rows.TAKES)
        if run.phase == c.SHOP:
            option = new_draft(state, c.SELL_CONSUMABLE, index, 0)
            option.key = item.key
            option.merit = -tables.heuristics[item.key].worth
            if tables.heuristics[item.key].pays:
                option.merit -= 0.05
            _charge(state, tables, option, -float(sell_value(run, tables.rules, item)))
            place_draft(state, rows.SELL_CONSUMABLE)


@kit.rule
def offer_sales(state: MenuState, tables: MenuTables) -> None:
    """Fill the rows for selling jokers. In a round, only sales that may disable the boss are listed."""
    run = state.run
    is_round = run.phase == c.PLAY
    if is_round and (run.curse == c.NO_BOSS_EFFECT or run.curse == c.ACORN):
        return
    for place in range(run.joker_count):
        joker = run.jokers[place]
        acts_when_sold = tables.rules.entries[joker.key].events >> c.SOLD & 1
        if joker.is_eternal or (is_round and run.curse != c.LEAF and not acts_when_sold):
            continue
        loss = state.losses[place] if state.are_jokers_weighed else 0.0
        option = new_draft(state, c.SELL_JOKER, place, 0)
        _describe(state, tables, option, joker, -loss)
        option.merit = (15 if run.curse == c.LEAF else -0.05) - loss - lasting_worth(state, tables, joker)
        _charge(state, tables, option, -float(sell_value(run, tables.rules, joker)))
        insert_draft(state, rows.SALES, rows.PACKS)


@kit.rule
def _draft_purchase(state: MenuState, tables: MenuTables, verb: int, index: int, item: Item) -> None:
    """Draft buying a pack or a voucher."""
    run = state.run
    option = new_draft(state, verb, index, 0)
    _describe(state, tables, option, item, 0.0)
    option.merit = lasting_worth(state, tables, item)
    is_buffoon_pack = verb == c.OPEN_PACK and tables.rules.entries[item.key].amount == c.COMMON
    if is_buffoon_pack and has_joker_room(run):
        option.merit *= 2.5
    _charge(state, tables, option, float(price(run, tables.rules, item)))


@kit.rule
def offer_shop(state: MenuState, tables: MenuTables) -> None:
    """Fill the rows for the shop's packs, its voucher and a reroll."""
    run = state.run
    for index in range(run.pack_count):
        if legality.allows_index(run, tables.rules, c.OPEN_PACK, index):
            _draft_purchase(state, tables, c.OPEN_PACK, index, run.packs[index])
            insert_draft(state, rows.PACKS, rows.REDEEM)
    for index in range(run.voucher_count):
        if legality.allows_index(run, tables.rules, c.REDEEM_VOUCHER, index):
            _draft_purchase(state, tables, c.REDEEM_VOUCHER, index, run.vouchers[index])
            place_draft(state, rows.REDEEM)
    if legality.allows_verb(run, tables.rules, c.REROLL):
        option = new_draft(state, c.REROLL, 0, 0)
        if run.money - run.reroll_cost >= 5:  # enough is left to buy something
            option.merit = 2 * _REROLL if has_joker_room(run) else _REROLL
        if run.reroll_cost == 0:
            option.merit += 1e-3
        _charge(state, tables, option, float(run.reroll_cost))
        option.merit = min(option.merit, 0.005) - 1e-4  # so that what is already on offer is bought first
        place_draft(state, rows.REROLL)
