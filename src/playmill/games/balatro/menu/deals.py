"""The menu of things to buy, take, use and sell. A merit is a rise in the logarithm of the build's strength."""

import math

from playmill import kit
from playmill.games.balatro import terms as t
from playmill.games.balatro.menu import desk as d
from playmill.games.balatro.menu import lore
from playmill.games.balatro.menu.desk import Desk, Guide, Option, draft, offer
from playmill.games.balatro.menu.imagining import seat, seat_owned
from playmill.games.balatro.menu.strength import log_strength
from playmill.games.balatro.menu.targets import choose_targets, payment, promise
from playmill.games.balatro.rules import legality
from playmill.games.balatro.rules.items import has_joker_room, is_joker, price, sell_value
from playmill.games.balatro.rules.rounds import goal_of
from playmill.games.balatro.state import Item

_DOLLAR, _SPARE_DOLLAR, _INTEREST_ROUNDS = 0.014, 0.006, 3.0
_REROLL = 0.07
_MAX_ROUNDS_AHEAD = 6.0


@kit.rule
def rounds_left(desk: Desk) -> int:
    return max(3 * (desk.last_ante + 1 - desk.run.ante) - desk.run.stage, 1)


@kit.rule
def margin(desk: Desk, guide: Guide, blind: int) -> float:
    """The logarithm of the build's strength ÷ the blind's goal."""
    return min(max(math.log(desk.strength / min(goal_of(desk.run, guide.book, blind), 1e300)), -4.0), 4.0)


@kit.rule
def _interest(desk: Desk, money: float) -> float:
    perks = desk.run.perks
    return 0.0 if perks[t.NO_INTEREST] else perks[t.INTEREST] * min(max(money, 0.0) / 5, perks[t.INTEREST_CAP])


@kit.rule
def _pay(desk: Desk, guide: Guide, option: Option, dollars: float) -> None:
    """Money is dear while it earns interest, and cheap when the boss looks too strong or the end is near."""
    money, left = desk.run.money, rounds_left(desk)
    lost = _interest(desk, float(money)) - _interest(desk, money - dollars)
    ease = min(max(margin(desk, guide, desk.run.boss) + 0.4, 0.15), 1.5) * min((left - 1) / 3, 1.0)
    rate = _DOLLAR if lost else _SPARE_DOLLAR
    option.merit -= ease * rate * (dollars + lost * min(_INTEREST_ROUNDS, left - 1))
    option.figures[d.PRICE], option.figures[d.INTEREST] = min(max(dollars / 8, -4.0), 4.0), lost / 2


@kit.rule
def _lasting_worth(desk: Desk, guide: Guide, item: Item) -> float:
    """What a joker or voucher brings besides score."""
    rounds = min(rounds_left(desk) - 1, item.rounds_left if item.is_perishable else 8)
    return guide.lore[item.key].worth + (guide.lore[item.key].income - 3 * item.is_rental) * rounds * _DOLLAR * 0.6


@kit.rule
def _describe(desk: Desk, guide: Guide, option: Option, item: Item, gain: float) -> None:
    figures, known, option.key = option.figures, guide.lore[item.key], item.key
    figures[d.GAIN], figures[d.INCOME], figures[d.WORTH] = (
        min(max(2 * gain, -4.0), 4.0),
        known.income / 4,
        2 * known.worth,
    )
    figures[d.EDITION] = item.card.edition / 2
    figures[d.COUNTER] = min(item.counter / abs(known.growth) / 12, 4.0) if known.growth else 0.0
    figures[d.STICKER] = item.is_eternal - 0.5 * item.is_perishable - item.is_rental
    option.merit = gain + (_lasting_worth(desk, guide, item) if is_joker(guide.book, item.key) else known.worth)


@kit.rule
def _horizon(desk: Desk) -> float:
    return min(rounds_left(desk) / 2, _MAX_ROUNDS_AHEAD)


@kit.rule
def outlook(desk: Desk, guide: Guide) -> float:
    """The logarithm of the strength that the build will have grown to, and what it would lose with each joker."""
    run, grows, ahead = desk.run, False, math.log(desk.strength)
    for place in range(run.joker_count):
        grows |= guide.lore[run.jokers[place].key].growth != 0
    for place in range(-1 if grows else 0, 0 if desk.are_jokers_weighed else run.joker_count):
        seat_owned(desk, guide, place, _horizon(desk))
        if place < 0:
            ahead = log_strength(desk, guide)
        else:
            desk.losses[place] = ahead - log_strength(desk, guide)
    desk.are_jokers_weighed, desk.growth = True, ahead - math.log(desk.strength)
    return ahead


@kit.rule
def _weakest(desk: Desk, guide: Guide) -> int:
    """The joker to sell for a free slot, or -1."""
    run, best, least = desk.run, -1, math.inf
    for place in range(run.joker_count if run.joker_count == run.joker_slots else 0):
        joker = run.jokers[place]
        entry, worth = guide.book.entries[joker.key], desk.losses[place] + _lasting_worth(desk, guide, joker)
        is_plain = not (joker.is_eternal or joker.card.edition == t.NEGATIVE or entry.events >> t.SOLD & 1)
        if is_plain and worth < least:
            best, least = place, worth
    return best


@kit.rule
def _draft_joker(desk: Desk, guide: Guide, verb: int, index: int, item: Item, cost: int, ahead: float) -> bool:
    run, book, sale, funds = desk.run, guide.book, -1, desk.run.money + desk.run.perks[t.CREDIT]
    if not (has_joker_room(run) or item.card.edition == t.NEGATIVE):
        sale = _weakest(desk, guide)
        if sale < 0:
            return False
        funds += sell_value(run, book, run.jokers[sale]) - book.entries[run.jokers[sale].key].perks[t.CREDIT]
    if cost > max(funds, 0):
        return False
    seat_owned(desk, guide, sale, _horizon(desk))
    seat(desk, guide, item, _horizon(desk))
    gain, option = log_strength(desk, guide) - ahead, draft(desk, verb, index, 0)
    _describe(desk, guide, option, item, gain)
    option.merit += 0.1 * (item.card.edition == t.NEGATIVE) - 0.1 * item.is_eternal - 0.4 * gain * item.is_perishable
    if sale >= 0:
        option.sale, option.figures[d.LOSS] = sale, 0.5 + min(2 * desk.losses[sale], 3.0)
        option.merit -= _lasting_worth(desk, guide, run.jokers[sale]) + 0.02
        cost -= sell_value(run, book, run.jokers[sale])
    _pay(desk, guide, option, float(cost))
    return True


@kit.rule
def _draft_other(desk: Desk, guide: Guide, verb: int, index: int, item: Item, cost: int, ahead: float) -> bool:
    """A consumable or a playing card. One from the shop is used at once, if it can be."""
    run, book, entry, gain = desk.run, guide.book, guide.book.entries[item.key], 0.0
    if not legality.allows_index(run, book, verb, index):
        return False
    cards = choose_targets(desk, guide, item.key, legality.card_limits(run, book, verb, index))
    if entry.kind == t.PLANET and verb != t.USE_CONSUMABLE:
        desk.dream.levels[entry.amount] += 1
        seat_owned(desk, guide, -1, _horizon(desk))
        gain = log_strength(desk, guide) - ahead
        desk.dream.levels[entry.amount] -= 1
    option = draft(desk, verb, index, cards)
    option.use = verb == t.BUY_CARD and legality.allows_option(run, book, verb, index, 1)
    _describe(desk, guide, option, item, gain)
    if entry.kind == t.PLANET:
        option.figures[d.FIT] = run.plays[entry.amount] / (run.hands_played + 1) + (entry.amount == desk.plan)
        option.merit += 0.02 * option.figures[d.FIT] + 0.002
    elif entry.kind == t.CARD:
        option.figures[d.FIT] = promise(desk, item.card) / 2
        option.merit += 0.01 * (promise(desk, item.card) - 1.5)
    elif guide.lore[item.key].aim == lore.OFF_SUIT:
        option.figures[d.FIT] = (entry.amount == desk.suit) * (1 + (desk.plan == t.FLUSH)) / 2
        option.merit *= 2 * option.figures[d.FIT] - 0.5
    _pay(desk, guide, option, cost - payment(desk, guide, item.key))
    return cards >= 0


@kit.rule
def offer_takes(desk: Desk, guide: Guide, ahead: float) -> None:
    """From the shop, or from the open pack."""
    run, is_shop = desk.run, desk.run.phase == t.SHOP
    for index in range(run.offer_count if is_shop else run.pack_item_count):
        item, verb = run.offers[index] if is_shop else run.pack_items[index], t.BUY_CARD if is_shop else t.CHOOSE_ITEM
        cost = price(run, guide.book, item) if is_shop else 0
        if is_joker(guide.book, item.key):
            is_possible = _draft_joker(desk, guide, verb, index, item, cost, ahead)
        else:
            is_possible = _draft_other(desk, guide, verb, index, item, cost, ahead)
        if is_possible:
            offer(desk, d.TAKES, d.SALES)


@kit.rule
def offer_uses(desk: Desk, guide: Guide) -> None:
    """In a round, one that does good comes before any play."""
    run, book = desk.run, guide.book
    for index in range(run.consumable_count):
        item = run.consumables[index]
        if _draft_other(desk, guide, t.USE_CONSUMABLE, index, item, 0, 0.0):
            desk.draft.merit = (20 if run.phase == t.PLAY else 2) + desk.draft.merit if desk.draft.merit > 0 else -1.0
            offer(desk, d.USES, d.TAKES)
        if run.phase == t.SHOP:
            option = draft(desk, t.SELL_CONSUMABLE, index, 0)
            option.key, option.merit = item.key, -guide.lore[item.key].worth - 0.05 * (guide.lore[item.key].pays > 0)
            _pay(desk, guide, option, -float(sell_value(run, book, item)))
            offer(desk, d.DROP, d.DROP + 1)


@kit.rule
def offer_sales(desk: Desk, guide: Guide) -> None:
    """In a round, only those that switch the boss off."""
    run, book, is_round = desk.run, guide.book, desk.run.phase == t.PLAY
    for place in range(run.joker_count if not is_round or (run.curse != t.NO_CURSE and run.curse != t.ACORN) else 0):
        joker = run.jokers[place]
        if not joker.is_eternal and (
            not is_round or run.curse == t.LEAF or book.entries[joker.key].events >> t.SOLD & 1
        ):
            option, loss = draft(desk, t.SELL_JOKER, place, 0), desk.losses[place] * desk.are_jokers_weighed
            _describe(desk, guide, option, joker, -loss)
            option.merit = (15 if run.curse == t.LEAF else -0.05) - loss - _lasting_worth(desk, guide, joker)
            _pay(desk, guide, option, -float(sell_value(run, book, joker)))
            offer(desk, d.SALES, d.PACKS)


@kit.rule
def offer_shop(desk: Desk, guide: Guide) -> None:
    """Its packs, voucher and reroll."""
    run, book, has_room = desk.run, guide.book, has_joker_room(desk.run)
    for number in range(run.pack_count + run.voucher_count):
        is_pack = number < run.pack_count
        verb, index = (t.OPEN_PACK, number) if is_pack else (t.REDEEM_VOUCHER, number - run.pack_count)
        if legality.allows_index(run, book, verb, index):
            item, option = run.packs[index] if is_pack else run.vouchers[index], draft(desk, verb, index, 0)
            _describe(desk, guide, option, item, 0.0)
            option.merit = _lasting_worth(desk, guide, item)
            if is_pack and book.entries[item.key].amount == t.COMMON and has_room:
                option.merit *= 2.5
            _pay(desk, guide, option, float(price(run, book, item)))
            offer(desk, d.PACKS if is_pack else d.REDEEM, d.REDEEM + (not is_pack))
    if legality.allows_verb(run, book, t.REROLL):
        option = draft(desk, t.REROLL, 0, 0)
        option.merit = _REROLL * (1 + has_room) * (run.money - run.reroll_cost >= 5) + 1e-3 * (run.reroll_cost == 0)
        _pay(desk, guide, option, float(run.reroll_cost))
        option.merit = min(option.merit, 0.005) - 1e-4  # what is on offer comes first
        offer(desk, d.REROLL, d.REROLL + 1)
