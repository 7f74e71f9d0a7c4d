"""The rules of this layout: making the chosen move and those that go without saying, and then the next menu."""

from playmill import kit
from playmill.games.balatro import episode
from playmill.games.balatro import terms as t
from playmill.games.balatro.menu import deals
from playmill.games.balatro.menu import desk as d
from playmill.games.balatro.menu.desk import Desk, Guide, draft, offer
from playmill.games.balatro.menu.imagining import seat_owned
from playmill.games.balatro.menu.plays import offer_cards
from playmill.games.balatro.menu.strength import appraise, arrange, begin_appraisal
from playmill.games.balatro.rules import hiding
from playmill.games.balatro.rules.antes import begin
from playmill.games.balatro.rules.legality import BOSS_REROLL_COST
from playmill.games.balatro.rules.roster import settle


@kit.rule
def _offer_ways_on(desk: Desk) -> None:
    """From the shop, each of them leaves it first."""
    run = desk.run
    draft(desk, t.SKIP_PACK if run.phase == t.PACK else t.SELECT_BLIND, 0, 0)
    offer(desk, d.GO_ON, d.END)
    if run.phase != t.PACK and run.stage != t.BOSS:
        draft(desk, t.SKIP_BLIND, 0, 0).merit = -1.0
        offer(desk, d.SKIP, d.GO_ON)
    elif run.phase != t.PACK and run.perks[t.BOSS_REROLLS] > run.is_boss_rerolled and run.money >= BOSS_REROLL_COST:
        draft(desk, t.REROLL_BOSS, 0, 0).merit = -1.0
        offer(desk, d.REROLL_BOSS, d.SKIP)


@kit.rule
def _clear_menu(desk: Desk) -> None:
    desk.suggestion = d.GO_ON
    for row in range(d.END):
        desk.menu[row].verb = d.NO_MOVE


@kit.rule
def _make_menu(desk: Desk, guide: Guide, is_stale: bool) -> None:
    run = desk.run
    _clear_menu(desk)
    if run.phase == t.GAME_OVER:
        return
    if is_stale or run.phase != t.PLAY:
        appraise(desk, guide)
    if run.phase == t.SHOP or run.phase == t.PACK or run.curse == t.LEAF:
        begin_appraisal(desk)
        ahead = deals.outlook(desk, guide)
        if run.phase != t.PLAY:
            deals.offer_takes(desk, guide, ahead)
    if run.phase == t.SHOP or run.phase == t.PLAY:
        deals.offer_sales(desk, guide)
    if run.phase == t.SHOP:
        deals.offer_shop(desk, guide)
    deals.offer_uses(desk, guide)
    if run.phase == t.PLAY:
        offer_cards(desk, guide)
        desk.suggestion = d.PLAYS
    else:
        _offer_ways_on(desk)
    for row in range(d.END):
        if desk.menu[row].verb != d.NO_MOVE and desk.menu[row].merit > desk.menu[desk.suggestion].merit:
            desk.suggestion = row


@kit.rule
def arrange_jokers(desk: Desk, guide: Guide) -> None:
    run = desk.run
    begin_appraisal(desk)
    seat_owned(desk, guide, -1, 0.0)
    arrange(desk, guide)
    for place in range(run.joker_count):
        for other in range(place + 1, run.joker_count):
            if run.jokers[other].card.serial == desk.dream.jokers[place].card.serial:
                kit.swap(run.jokers, place, other)
    settle(run, guide.book)


@kit.rule
def _roster(desk: Desk) -> int:
    """A hash of the jokers in their order, and of the round. It also notes them as bought."""
    run, mixed = desk.run, desk.run.blinds_passed
    for place in range(run.joker_count):
        desk.bought[run.jokers[place].key] = 1
        mixed = (mixed * 8191 + run.jokers[place].card.serial) % 2**40
    return mixed


@kit.rule
def reset(desk: Desk, guide: Guide) -> None:
    book, desk.last_ante = guide.book, guide.last_antes[desk.stage]
    begin(desk.run, book, book.starts[kit.below(desk.run.rng, guide.start_counts[desk.stage])])
    _clear_menu(desk)
    _offer_ways_on(desk)


@kit.rule
def legal(desk: Desk, guide: Guide, action: kit.Action, slot: int, mask: kit.Mask) -> None:
    for row in range(d.END):
        mask[row] = desk.menu[row].verb != d.NO_MOVE


@kit.rule
def scripted(desk: Desk, guide: Guide, action: kit.Action) -> None:
    action.move = desk.suggestion


@kit.rule
def step(desk: Desk, guide: Guide, action: kit.Action, reward: kit.Channels) -> kit.Outcome:
    """A run that was put on the desk from outside has no menu yet. Any action then only makes one."""
    run, book, option, outcome = desk.run, guide.book, desk.menu[action.move], kit.ONGOING
    is_new = desk.menu[desk.suggestion].verb == d.NO_MOVE
    if option.verb == d.NO_MOVE and not is_new:
        reward.illegal += 1
        return outcome
    roster, is_leaving = _roster(desk), d.NO_MOVE < option.verb <= t.REROLL_BOSS
    if is_leaving:
        arrange_jokers(desk, guide)
    for turn in range(3 if is_new else 0, 4):
        verb, index, use, cards = option.verb, option.index, option.use, option.cards
        if turn == 0:
            verb, index, use, cards = t.SELL_JOKER if option.sale >= 0 else d.NO_MOVE, option.sale, 0, 0
        elif turn == 1:
            verb = t.NEXT_ROUND if is_leaving and run.phase == t.SHOP else d.NO_MOVE
        elif turn == 3:
            verb, index, use, cards = t.TAKE_PAYOUT if run.phase == t.CASH_OUT else d.NO_MOVE, 0, 0, 0
        if verb != d.NO_MOVE and outcome == kit.ONGOING:
            outcome = episode.attempt(run, book, verb, index, use, cards, reward)
    if outcome == kit.ONGOING and run.ante > desk.last_ante and not (run.has_won or book.is_endless):
        reward.win += 1
        outcome = kit.SUCCESS
    desk.are_jokers_weighed &= _roster(desk) == roster
    _make_menu(desk, guide, desk.strength == 0)
    return outcome


@kit.rule
def resample_hidden(desk: Desk, guide: Guide) -> None:
    hiding.resample_hidden(desk.run, guide.book)


@kit.rule
def measure(desk: Desk, guide: Guide, out: kit.Channels) -> None:
    episode.measure(desk.run, guide.book, out)
