"""The menu layout's rules: making a row's move with the routine moves around it, and filling the next menu."""

from playmill import kit
from playmill.games.balatro import constants as c
from playmill.games.balatro import episode as run_episode
from playmill.games.balatro.menu import item_options, rows
from playmill.games.balatro.menu.card_options import offer_cards
from playmill.games.balatro.menu.options import new_draft, place_draft
from playmill.games.balatro.menu.preview import set_preview_jokers
from playmill.games.balatro.menu.state import NO_MOVE, MenuState, Option
from playmill.games.balatro.menu.strength import arrange, begin_estimate, estimate_build
from playmill.games.balatro.menu.tables import MenuTables
from playmill.games.balatro.rules import hidden
from playmill.games.balatro.rules.legality import BOSS_REROLL_COST
from playmill.games.balatro.rules.new_run import begin_run
from playmill.games.balatro.rules.passives import update_jokers


@kit.rule
def offer_exits(state: MenuState) -> None:
    """Fill the rows for going on, skipping the blind and rerolling the boss. In the shop, each first leaves it."""
    run = state.run
    new_draft(state, c.SKIP_PACK if run.phase == c.PACK else c.SELECT_BLIND, 0, 0)
    place_draft(state, rows.GO_ON)
    if run.phase == c.PACK:
        return
    if run.stage != c.BOSS:
        new_draft(state, c.SKIP_BLIND, 0, 0).merit = -1.0
        place_draft(state, rows.SKIP)
    elif run.perks[c.BOSS_REROLLS] > run.is_boss_rerolled and run.money >= BOSS_REROLL_COST:
        new_draft(state, c.REROLL_BOSS, 0, 0).merit = -1.0
        place_draft(state, rows.REROLL_BOSS)


@kit.rule
def clear_menu(state: MenuState) -> None:
    state.suggestion = rows.GO_ON
    for row in range(rows.COUNT):
        state.menu[row].verb = NO_MOVE


@kit.rule
def _make_menu(state: MenuState, tables: MenuTables) -> None:
    """Fill the menu for the run's present state, and find the row with the highest merit."""
    run = state.run
    clear_menu(state)
    if run.phase == c.GAME_OVER:
        return
    if state.strength == 0 or run.phase != c.PLAY:  # a round keeps the estimate with which it began
        estimate_build(state, tables)
    if run.phase == c.SHOP or run.phase == c.PACK or run.curse == c.LEAF:
        begin_estimate(state)
        baseline = item_options.weigh_jokers(state, tables)
        if run.phase != c.PLAY:
            item_options.offer_takes(state, tables, baseline)
    if run.phase == c.SHOP or run.phase == c.PLAY:
        item_options.offer_sales(state, tables)
    if run.phase == c.SHOP:
        item_options.offer_shop(state, tables)
    item_options.offer_uses(state, tables)
    if run.phase == c.PLAY:
        offer_cards(state, tables)
        state.suggestion = rows.PLAYS
    else:
        offer_exits(state)
    for row in range(rows.COUNT):
        if state.menu[row].verb != NO_MOVE and state.menu[row].merit > state.menu[state.suggestion].merit:
            state.suggestion = row


@kit.rule
def arrange_jokers(state: MenuState, tables: MenuTables) -> None:
    """Put the run's jokers in their best order."""
    run = state.run
    begin_estimate(state)
    set_preview_jokers(state, tables, -1, 0.0)
    arrange(state, tables, False)
    for place in range(run.joker_count):
        for other in range(place + 1, run.joker_count):
            if run.jokers[other].card.serial == state.dream.jokers[place].card.serial:
                kit.swap(run.jokers, place, other)
    update_jokers(run, tables.rules)


@kit.rule
def _jokers_hash(state: MenuState) -> int:
    """Return a hash of the round and of the jokers in their order, which tells when `state.losses` is stale."""
    run = state.run
    mixed = run.blinds_passed
    for place in range(run.joker_count):
        mixed = (mixed * 8191 + run.jokers[place].card.serial) % 2**40
    return mixed


@kit.rule
def reset(state: MenuState, tables: MenuTables) -> None:
    """Begin a run from a random start of the curriculum's stage."""
    rules = tables.rules
    state.last_ante = tables.last_antes[state.stage]
    begin_run(state.run, rules, rules.starts[kit.below(state.run.rng, tables.start_counts[state.stage])])
    clear_menu(state)
    offer_exits(state)


@kit.rule
def legal(state: MenuState, tables: MenuTables, action: kit.Action, slot: int, mask: kit.Mask) -> None:
    """Allow the rows that hold a move."""
    for row in range(rows.COUNT):
        mask[row] = state.menu[row].verb != NO_MOVE


@kit.rule
def scripted(state: MenuState, tables: MenuTables, action: kit.Action) -> None:
    """Choose the row with the highest merit."""
    action.move = state.suggestion


@kit.rule
def _note_owned_jokers(state: MenuState) -> None:
    """Record the run's jokers in `state.bought`, for the report."""
    for place in range(state.run.joker_count):
        state.bought[state.run.jokers[place].key] = 1


@kit.rule
def leaves_shop(verb: int) -> bool:
    """Return whether a row with this verb first arranges the jokers and, in the shop, leaves it."""
    return verb == c.SELECT_BLIND or verb == c.SKIP_BLIND or verb == c.REROLL_BOSS


@kit.rule
def _make_moves(state: MenuState, tables: MenuTables, option: Option, reward: kit.Channels) -> kit.Outcome:
    """Make a row's move. First sell a joker or leave the shop if the row needs that."""
    run = state.run
    rules = tables.rules
    if leaves_shop(option.verb):
        arrange_jokers(state, tables)
        if run.phase == c.SHOP:
            run_episode.attempt(run, rules, c.NEXT_ROUND, 0, 0, 0, reward)
    elif option.sale >= 0:
        run_episode.attempt(run, rules, c.SELL_JOKER, option.sale, 0, 0, reward)
    return run_episode.attempt(run, rules, option.verb, option.index, option.use, option.cards, reward)


@kit.rule
def advance(state: MenuState, tables: MenuTables, option: Option, reward: kit.Channels) -> kit.Outcome:
    """Make a row's moves and cash out after a won round. An empty row only cashes out, if that is due."""
    run = state.run
    _note_owned_jokers(state)
    jokers_before = _jokers_hash(state)
    outcome = kit.ONGOING
    if option.verb != NO_MOVE:
        outcome = _make_moves(state, tables, option, reward)
    if outcome == kit.ONGOING and run.phase == c.CASH_OUT:
        run_episode.attempt(run, tables.rules, c.TAKE_PAYOUT, 0, 0, 0, reward)
    if outcome == kit.ONGOING and run.ante > state.last_ante and not (run.has_won or tables.rules.is_endless):
        reward.win += 1  # an early stage of the curriculum is passed
        outcome = kit.SUCCESS

    _note_owned_jokers(state)
    if _jokers_hash(state) != jokers_before:
        state.are_jokers_weighed = False
    return outcome


@kit.rule
def step(state: MenuState, tables: MenuTables, action: kit.Action, reward: kit.Channels) -> kit.Outcome:
    """Make the chosen row's moves, and fill the next menu.

    A run that was copied into the state from outside, as for advice, has an empty menu. Any action then only cashes
    out if need be, and makes a menu.
    """
    option = state.menu[action.move]
    if option.verb == NO_MOVE and state.menu[state.suggestion].verb != NO_MOVE:
        reward.illegal += 1
        return kit.ONGOING
    outcome = advance(state, tables, option, reward)
    _make_menu(state, tables)
    return outcome


@kit.rule
def resample_hidden(state: MenuState, tables: MenuTables) -> None:
    hidden.resample_hidden(state.run, tables.rules)


@kit.rule
def measure(state: MenuState, tables: MenuTables, out: kit.Channels) -> None:
    run_episode.measure(state.run, tables.rules, out)
