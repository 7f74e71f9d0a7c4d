"""Making a move. `legality.py` describes the four parts of one."""

from playmill import kit
from playmill.games.balatro import constants as c
from playmill.games.balatro.rules import antes, shop
from playmill.games.balatro.rules.consumables import use_consumable
from playmill.games.balatro.rules.hands import discard, play
from playmill.games.balatro.rules.items import add_item, price, return_to_pool, sell_value
from playmill.games.balatro.rules.legality import BOSS_REROLL_COST
from playmill.games.balatro.rules.packs import close_pack, open_pack
from playmill.games.balatro.rules.passives import disable_boss, update_jokers
from playmill.games.balatro.rules.piles import add_card
from playmill.games.balatro.rules.rounds import end_round, is_goal_met, refill, start_round
from playmill.games.balatro.rules.triggers import trigger_jokers, trigger_one_joker
from playmill.games.balatro.state import Item, Run
from playmill.games.balatro.tables import RunTables


@kit.rule
def _take_out(run: Run, items: kit.Array[Item], index: int, count: int) -> int:
    """Move an item out of its list into `run.in_use`, and return the list's new length."""
    kit.copy(run.in_use, items[index])
    return kit.remove(items, index, count)


@kit.rule
def _take(run: Run, tables: RunTables, is_used: bool, cards: int) -> None:
    """Add `run.in_use` to the deck or its slots. If `is_used` and it is a consumable, use it on `cards` instead."""
    kind = tables.entries[run.in_use.key].kind
    if kind == c.CARD:
        add_card(run, tables, run.in_use.card, False)
    elif is_used and kind >= c.TAROT:
        use_consumable(run, tables, run.in_use.key, cards)
    else:
        add_item(run, tables, run.in_use)


@kit.rule
def _sell(run: Run, tables: RunTables, verb: int, index: int) -> None:
    """Sell a joker or a consumable."""
    if verb == c.SELL_JOKER:
        run.money += sell_value(run, tables, run.jokers[index])
        trigger_one_joker(run, tables, c.SOLD, index)
        run.jokers[index].is_doomed = True
        if run.curse == c.LEAF:
            disable_boss(run, tables)
        update_jokers(run, tables)
    else:
        run.consumable_count = _take_out(run, run.consumables, index, run.consumable_count)
        run.money += sell_value(run, tables, run.in_use)
        return_to_pool(run, run.in_use.key)
    trigger_jokers(run, tables, c.OTHER_SOLD)


@kit.rule
def _buy(run: Run, tables: RunTables, verb: int, index: int, is_used: bool) -> None:
    """Pay for a card, voucher or pack of the shop, and take, redeem or open it."""
    if verb == c.BUY_CARD:
        run.offer_count = _take_out(run, run.offers, index, run.offer_count)
    elif verb == c.REDEEM_VOUCHER:
        run.voucher_count = _take_out(run, run.vouchers, index, run.voucher_count)
        run.voucher = 0
    else:
        run.pack_count = _take_out(run, run.packs, index, run.pack_count)
    run.money -= price(run, tables, run.in_use)
    if verb == c.BUY_CARD:
        _take(run, tables, is_used, 0)
    elif verb == c.REDEEM_VOUCHER:
        shop.redeem(run, tables, run.in_use.key)
    else:
        open_pack(run, tables, run.in_use.key)


@kit.rule
def _apply_move(run: Run, tables: RunTables, verb: int, index: int, option: int, cards: int) -> None:
    """Do what the move itself does."""
    if verb == c.PLAY_HAND:
        run.last_score = play(run, tables, cards)
        run.score += run.last_score
    elif verb == c.DISCARD_HAND:
        discard(run, tables, cards, False)
        run.discards -= 1
        run.discards_used += 1
    elif verb == c.SELECT_BLIND:
        start_round(run, tables)
    elif verb == c.SKIP_BLIND:
        antes.skip_blind(run, tables)
    elif verb == c.REROLL_BOSS:
        run.money -= BOSS_REROLL_COST
        run.is_boss_rerolled = True
        antes.draw_boss(run, tables)
    elif verb == c.TAKE_PAYOUT:
        antes.cash_out(run, tables)
    elif verb == c.MOVE_JOKER:
        step = 1 if option > index else -1
        for place in range(index, option, step):
            kit.swap(run.jokers, place, place + step)
    elif verb == c.SELL_JOKER or verb == c.SELL_CONSUMABLE:
        _sell(run, tables, verb, index)
    elif verb == c.USE_CONSUMABLE:
        run.consumable_count = _take_out(run, run.consumables, index, run.consumable_count)
        _take(run, tables, True, cards)
    elif verb == c.REROLL:
        shop.reroll(run, tables)
    elif verb == c.NEXT_ROUND:
        shop.leave_shop(run, tables)
        antes.enter_blind_select(run, tables)
    elif verb == c.CHOOSE_ITEM:
        run.pack_item_count = _take_out(run, run.pack_items, index, run.pack_item_count)
        run.picks -= 1
        _take(run, tables, True, cards)
    elif verb == c.SKIP_PACK:
        run.picks = 0
        trigger_jokers(run, tables, c.PACK_SKIPPED)
    else:
        _buy(run, tables, verb, index, option == 1)


@kit.rule
def make_move(run: Run, tables: RunTables, verb: int, index: int, option: int, cards: int) -> None:
    """Make a legal move, and do all that follows from it until the player must decide again."""
    run.moves_in_a_row = run.moves_in_a_row + 1 if verb == c.MOVE_JOKER else 0
    _apply_move(run, tables, verb, index, option, cards)
    update_jokers(run, tables)
    if run.phase == c.PACK and run.picks == 0:
        close_pack(run)
    antes.resolve_tags(run, tables)
    if run.phase == c.PLAY:
        is_over = is_goal_met(run) or run.hands <= 0
        if not is_over and (verb == c.PLAY_HAND or verb == c.DISCARD_HAND or run.held == 0):
            refill(run, tables, verb == c.PLAY_HAND)
        if is_over or run.held == 0:
            end_round(run, tables)
