"""The ranked layout's rules: making the chosen move, and listing the next ones."""

from playmill import kit
from playmill.games.balatro import constants as c
from playmill.games.balatro.menu import episode as menu_episode
from playmill.games.balatro.menu import item_options
from playmill.games.balatro.menu.options import new_draft
from playmill.games.balatro.menu.state import NO_MOVE
from playmill.games.balatro.menu.tables import MenuTables
from playmill.games.balatro.ranked.build import begin_build, estimate_run
from playmill.games.balatro.ranked.card_moves import list_cards
from playmill.games.balatro.ranked.features import MAX_MOVES
from playmill.games.balatro.ranked.item_moves import list_menu_rows, list_takes
from playmill.games.balatro.ranked.joker_weights import weigh_jokers
from playmill.games.balatro.ranked.state import RankedState
from playmill.games.balatro.rules.piles import reorder


@kit.rule
def _estimate(state: RankedState, tables: MenuTables) -> None:
    """Bring the estimates of the build up to date. A round keeps them from one play or discard to the next."""
    run = state.run
    is_round = run.phase == c.PLAY
    if is_round and state.is_round_estimated:
        return
    begin_build(state)
    needs_weights = not is_round or not state.has_weights or run.curse == c.LEAF
    if needs_weights:
        estimate_run(state, tables, c.NO_BOSS_EFFECT)
        if not state.are_jokers_weighed:
            weigh_jokers(state, tables)
    if is_round:
        estimate_run(state, tables, run.curse)
    state.is_round_estimated = is_round


@kit.rule
def _clear_moves(state: RankedState) -> None:
    state.move_count = 0
    for row in range(MAX_MOVES):
        state.moves[row].option.verb = NO_MOVE


@kit.rule
def list_moves(state: RankedState, tables: MenuTables) -> None:
    """List the moves for the run's present state."""
    run = state.run
    _clear_moves(state)
    if run.phase == c.GAME_OVER:
        return
    menu_episode.clear_menu(state)
    _estimate(state, tables)
    if run.phase == c.SHOP or run.phase == c.PACK:
        list_takes(state, tables)
    if run.phase == c.SHOP or run.phase == c.PLAY:
        item_options.offer_sales(state, tables)
    if run.phase == c.SHOP:
        item_options.offer_shop(state, tables)
    item_options.offer_uses(state, tables)
    if run.phase == c.PLAY:
        list_cards(state, tables)
    else:
        menu_episode.offer_exits(state)
    list_menu_rows(state, tables)


@kit.rule
def reset(state: RankedState, tables: MenuTables) -> None:
    """Begin a run from a random start of the curriculum's stage."""
    menu_episode.reset(state, tables)
    _clear_moves(state)
    list_menu_rows(state, tables)


@kit.rule
def legal(state: RankedState, tables: MenuTables, action: kit.Action, slot: int, mask: kit.Mask) -> None:
    """Allow the rows that hold a move."""
    for row in range(MAX_MOVES):
        mask[row] = row < state.move_count


@kit.rule
def scripted(state: RankedState, tables: MenuTables, action: kit.Action) -> None:
    """Choose the move with the highest merit."""
    action.move = 0


@kit.rule
def step(state: RankedState, tables: MenuTables, action: kit.Action, reward: kit.Channels) -> kit.Outcome:
    """Make the chosen move, and list the next ones.

    A run that was copied into the state from outside, as for advice, has no moves. Any action then only cashes out if
    need be, and lists them.
    """
    if 0 < state.move_count <= action.move:
        reward.illegal += 1
        return kit.ONGOING
    option = new_draft(state, NO_MOVE, 0, 0)
    if state.move_count:
        kit.copy(option, state.moves[action.move].option)
        reorder(state.run, option.cards, state.moves[action.move].order)
    if option.verb != c.PLAY_HAND and option.verb != c.DISCARD_HAND:
        state.is_round_estimated = False
    outcome = menu_episode.advance(state, tables, option, reward)
    list_moves(state, tables)
    return outcome
