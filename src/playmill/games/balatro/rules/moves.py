"""Making a legal move."""

from playmill import kit
from playmill.games.balatro import terms as t
from playmill.games.balatro.rules import antes, shop
from playmill.games.balatro.rules.consumables import use
from playmill.games.balatro.rules.firing import fire, fire_one
from playmill.games.balatro.rules.items import gain, price, release, sell_value
from playmill.games.balatro.rules.legality import BOSS_REROLL_COST
from playmill.games.balatro.rules.packs import close_pack, open_pack
from playmill.games.balatro.rules.piles import add_card
from playmill.games.balatro.rules.roster import settle, switch_boss_off
from playmill.games.balatro.rules.rounds import end_round, is_goal_met, refill, start_round
from playmill.games.balatro.rules.scoring import discard, play
from playmill.games.balatro.state import Book, Item, Run


@kit.rule
def _lift(run: Run, items: kit.Array[Item], index: int, count: int) -> int:
    """Out of its list, into `in_use`. Returns the new count."""
    kit.copy(run.in_use, items[index])
    return kit.remove(items, index, count)


@kit.rule
def _take(run: Run, book: Book, is_used: bool, cards: int) -> None:
    kind = book.entries[run.in_use.key].kind
    if kind == t.CARD:
        add_card(run, book, run.in_use.card, False)
    elif is_used and kind >= t.TAROT:
        use(run, book, run.in_use.key, cards)
    else:
        gain(run, book, run.in_use)


@kit.rule
def _sell(run: Run, book: Book, verb: int, index: int) -> None:
    if verb == t.SELL_JOKER:
        run.money += sell_value(run, book, run.jokers[index])
        fire_one(run, book, t.SOLD, index)
        run.jokers[index].is_doomed = True
        if run.curse == t.LEAF:
            switch_boss_off(run, book)
        settle(run, book)
    else:
        run.consumable_count = _lift(run, run.consumables, index, run.consumable_count)
        run.money += sell_value(run, book, run.in_use)
        release(run, run.in_use.key)
    fire(run, book, t.OTHER_SOLD)


@kit.rule
def _buy(run: Run, book: Book, verb: int, index: int, is_used: bool) -> None:
    if verb == t.BUY_CARD:
        run.offer_count = _lift(run, run.offers, index, run.offer_count)
    elif verb == t.REDEEM_VOUCHER:
        run.voucher_count, run.voucher = _lift(run, run.vouchers, index, run.voucher_count), 0
    else:
        run.pack_count = _lift(run, run.packs, index, run.pack_count)
    run.money -= price(run, book, run.in_use)
    if verb == t.BUY_CARD:
        _take(run, book, is_used, 0)
    elif verb == t.REDEEM_VOUCHER:
        shop.redeem(run, book, run.in_use.key)
    else:
        open_pack(run, book, run.in_use.key)


@kit.rule
def _begin_move(run: Run, book: Book, verb: int, index: int, option: int, cards: int) -> None:
    if verb == t.PLAY_HAND:
        run.last_score = play(run, book, cards)
        run.score += run.last_score
    elif verb == t.DISCARD_HAND:
        discard(run, book, cards, False)
        run.discards, run.discards_used = run.discards - 1, run.discards_used + 1
    elif verb == t.SELECT_BLIND:
        start_round(run, book)
    elif verb == t.SKIP_BLIND:
        antes.skip_blind(run, book)
    elif verb == t.REROLL_BOSS:
        run.money, run.is_boss_rerolled = run.money - BOSS_REROLL_COST, True
        antes.draw_boss(run, book)
    elif verb == t.TAKE_PAYOUT:
        antes.cash_out(run, book)
    elif verb == t.MOVE_JOKER:
        step = 1 if option > index else -1
        for place in range(index, option, step):
            kit.swap(run.jokers, place, place + step)
    elif verb == t.SELL_JOKER or verb == t.SELL_CONSUMABLE:
        _sell(run, book, verb, index)
    elif verb == t.USE_CONSUMABLE:
        run.consumable_count = _lift(run, run.consumables, index, run.consumable_count)
        _take(run, book, True, cards)
    elif verb == t.REROLL:
        shop.reroll(run, book)
    elif verb == t.NEXT_ROUND:
        shop.leave_shop(run, book)
        antes.enter_blind_select(run, book)
    elif verb == t.CHOOSE_ITEM:
        run.pack_item_count, run.picks = _lift(run, run.pack_items, index, run.pack_item_count), run.picks - 1
        _take(run, book, True, cards)
    elif verb == t.SKIP_PACK:
        run.picks = 0
        fire(run, book, t.PACK_SKIPPED)
    else:
        _buy(run, book, verb, index, option == 1)


@kit.rule
def perform(run: Run, book: Book, verb: int, index: int, option: int, cards: int) -> None:
    run.moves_in_a_row = run.moves_in_a_row + 1 if verb == t.MOVE_JOKER else 0
    _begin_move(run, book, verb, index, option, cards)
    settle(run, book)
    if run.phase == t.PACK and run.picks == 0:
        close_pack(run)
    antes.resolve_tags(run, book)
    if run.phase == t.PLAY:
        is_over = is_goal_met(run) or run.hands <= 0
        if not is_over and (verb == t.PLAY_HAND or verb == t.DISCARD_HAND or run.held == 0):
            refill(run, book, verb == t.PLAY_HAND)
        if is_over or run.held == 0:
            end_round(run, book)
