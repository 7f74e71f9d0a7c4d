"""`playmill balatro advise`: reading a position, and ranking the menu's moves by their chance of winning."""

import os
import re
from typing import Any

import playmill
from playmill import InputError, kit
from playmill.games.balatro import constants as c
from playmill.games.balatro.definitions import DEFINITIONS
from playmill.games.balatro.menu import rows
from playmill.games.balatro.menu.episode import arrange_jokers, leaves_shop
from playmill.games.balatro.menu.state import NO_MOVE, MenuState, Option
from playmill.games.balatro.rules.legality import takes_index
from playmill.games.balatro.state import Run
from playmill.games.balatro.text import parser
from playmill.games.balatro.text.console import command_for, read_command, split_command
from playmill.games.balatro.text.json_input import errors_at
from playmill.games.balatro.text.notation import describe, first
from playmill.games.balatro.text.session import Move, Session
from playmill.games.balatro.text.starts import make_start
from playmill.games.balatro.text.traces import check_initial, read_traces
from playmill.kit.text import quote


def _replay_file(session: Session, file: str) -> None:
    """Play the one trace in a file."""
    trace, *others = read_traces(file)
    if others:
        raise InputError(f"{file} holds {len(others) + 1:,} runs. Give one.")
    session.begin(trace.start)
    check_initial(trace, describe(session.run, session.tables))
    for number, move in enumerate(trace.moves):
        with errors_at(f"{trace.location}: step {number}"):
            session.make(move)


def position(run: str, deck: str | None, stake: str | None, moves: str) -> Session:
    """Return the position after `run`, which is a seed or a file with one trace, and then some typed `moves`."""
    session = Session()
    if run == "-" or os.path.isfile(run) or re.search(r"[./\\]", run):
        if deck is not None or stake is not None:
            raise InputError("A file names its own deck and stake. Give --deck and --stake only with a seed.")
        _replay_file(session, run)
    else:
        deck_number = parser.read_deck("red" if deck is None else deck)
        stake_number = parser.read_stake(1 if stake is None else stake)
        session.begin(make_start(parser.read_seed(run), deck_number, stake_number))
    for typed in re.split(r"[;\n]", moves):
        words = split_command(typed)
        if not words:
            continue
        with errors_at(f"The move {quote(typed.strip())}"):
            command = read_command(session.run, session.tables, words)
            if isinstance(command, str):
                raise InputError("That command is not a move. Leave it out.")
            session.make(command)
    if session.run.phase == c.GAME_OVER or session.run.has_won:
        raise InputError(f"This run is already {'won' if session.run.has_won else 'lost'}. Leave out its last move.")
    return session


def moves_of(run: Run, option: Option, serials: list[int]) -> list[Move]:
    """Return all the moves that a row stands for. `serials` identify the jokers, in the next round's order."""
    moves = []
    if option.sale >= 0:
        moves.append(Move(c.SELL_JOKER, option.sale))
    if leaves_shop(option.verb):
        order = [joker.card.serial for joker in first(run.jokers, run.joker_count)]
        for place, serial in enumerate(serials):
            source = order.index(serial)
            if source != place:
                order.insert(place, order.pop(source))
                moves.append(Move(c.MOVE_JOKER, source, place))
        if run.phase == c.SHOP:
            moves.append(Move(c.NEXT_ROUND))
    return [*moves, Move(option.verb, option.index, option.use, option.cards)]


def describe_option(run: Run, option: Option, serials: list[int]) -> dict[str, Any]:
    """Return the `moves` to type for a row, and the names of the `items` that they concern."""
    item_names = []
    if option.sale >= 0:
        item_names.append(DEFINITIONS[run.jokers[option.sale].key].name)
    if takes_index(option.verb):
        item_names.append(DEFINITIONS[option.key].name)
    commands = [command_for(run, move) for move in moves_of(run, option, serials)]
    return {"moves": "; ".join(commands), "items": item_names}


def _distinct_rows(state: MenuState) -> list[int]:
    """Return the first row of each different move on the menu, by falling merit."""
    first_rows: dict[tuple[int, int, int], int] = {}
    for row in reversed(range(rows.COUNT)):
        option = state.menu[row]
        if option.verb != NO_MOVE:
            first_rows[option.verb, option.index, option.cards] = row
    return sorted(first_rows.values(), key=lambda row: -state.menu[row].merit)


def rank_moves(session: Session, policy: str, steps: int) -> list[dict[str, Any]]:
    """Return the menu's moves, best first, with how often `policy` wins after each in about `steps` steps in all."""
    settings = {"layout": "menu", "masks": True, "endless": False}
    ranker = playmill.ActionRanker(policy, on="balatro", game_settings=settings)
    env = kit.SingleEnv(ranker.game, ["reset", "step"])
    env.reset()
    env.state["run"] = session.record[0]
    env.state["menu"]["verb"] = NO_MOVE
    env.step(0)  # with an empty menu, this only makes one
    state = kit.proxy(env.state)
    candidates = _distinct_rows(state)
    results = ranker.rank(env, candidates, steps=steps)

    arrange_jokers(state, kit.proxy(ranker.game.tables))
    serials = [joker.card.serial for joker in first(state.run.jokers, state.run.joker_count)]
    ranked = []
    for result in results:
        advice = describe_option(session.run, state.menu[candidates[result.index]], serials)
        ranked.append(advice | {"chance": result.success.to_json(), "runs": result.rollouts})
    return ranked
