"""`playmill balatro advise`: reading a position, and ranking the menu's moves by their chance of winning."""

import os
import re
from typing import Any

import numpy as np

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
from playmill.kit.lowlevel import available_cores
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
    """Return all the moves that a row stands for. `serials` are the jokers', in their order for the next round."""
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
    # These are slow to import, and the other commands do without them.
    from playmill.envs.compiled import CompiledVecEnv
    from playmill.evaluation.statistics import estimate_rate
    from playmill.runs.policy_source import find_policy
    from playmill.search.lookahead import LookaheadSettings, RolloutPlanner

    source = find_policy(policy)
    game: Any = source.open_game("balatro", {"layout": "menu", "masks": True, "endless": False})
    origin = CompiledVecEnv(game.compiled_game, 1)
    origin.reset(np.zeros(1, np.uint64))
    origin.states["run"][0] = session.record[0]
    origin.states["menu"]["verb"] = NO_MOVE
    origin.step()  # with an empty menu, this only makes one
    state = kit.proxy(np.asarray(origin.states).copy()[0])
    candidates = _distinct_rows(state)
    futures = RolloutPlanner(game, source.agent(), LookaheadSettings(steps, game.max_steps), available_cores())
    best, wins = futures.compare_actions(origin, np.array(candidates, np.int32)[:, None], seed=0)

    arrange_jokers(state, kit.proxy(game.compiled_game.tables))
    serials = [joker.card.serial for joker in first(state.run.jokers, state.run.joker_count)]
    # The search's choice comes first. Poor moves drop out early, so the others go by their number of runs.
    order = sorted(range(len(candidates)), key=lambda at: (at != best, -len(wins[at]), -wins[at].mean()))
    ranked = []
    for at in order:
        estimate = estimate_rate(float(wins[at].sum()), len(wins[at]))
        advice = describe_option(session.run, state.menu[candidates[at]], serials)
        ranked.append(advice | {"chance": estimate.to_json(), "runs": len(wins[at])})
    return ranked
