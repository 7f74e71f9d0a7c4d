"""The position to advise on: from a seed, a trace or a save, and after the moves that the player has made since."""

import os
import re

from playmill import InputError
from playmill.games.balatro import constants as c
from playmill.games.balatro.text import parser
from playmill.games.balatro.text.console import read_command, split_command
from playmill.games.balatro.text.json_input import errors_at
from playmill.games.balatro.text.notation import describe
from playmill.games.balatro.text.session import Session
from playmill.games.balatro.text.starts import make_start
from playmill.games.balatro.text.traces import check_initial, read_traces
from playmill.kit.text import quote


def is_file_name(run: str) -> bool:
    """Return whether the argument of `advise` names a file, and not a seed."""
    return run == "-" or os.path.isfile(run) or re.search(r"[./\\]", run) is not None


def from_seed(seed: str, deck: str | None, stake: str | None) -> Session:
    session = Session()
    deck_number = parser.read_deck("red" if deck is None else deck)
    session.begin(make_start(parser.read_seed(seed), deck_number, parser.read_stake(1 if stake is None else stake)))
    return session


def from_trace(file: str) -> Session:
    """Return the position after the one trace in a file."""
    if file != "-" and not os.path.exists(os.path.expanduser(file)):  # noqa: PTH111 (this allows an unknown user)
        raise InputError(f"There is no file {file}. Give a save, a seed, or a file with a run as replay takes it.")
    trace, *others = read_traces(file)
    if others:
        raise InputError(f"{file} holds {len(others) + 1:,} runs. Give one.")
    session = Session()
    session.begin(trace.start)
    check_initial(trace, describe(session.run, session.tables))
    for number, move in enumerate(trace.moves):
        with errors_at(f"{trace.location}: step {number}"):
            session.make(move)
    return session


def make_typed_moves(session: Session, moves: str) -> None:
    """Make moves that are written as in the terminal, and separated by semicolons. The run must not be lost by them."""
    for typed in re.split(r"[;\n]", moves):
        words = split_command(typed)
        if not words:
            continue
        with errors_at(f"The move {quote(typed.strip())}"):
            command = read_command(session.run, session.tables, words)
            if isinstance(command, str):
                raise InputError("That command is not a move. Leave it out.")
            session.make(command)
    if session.run.phase == c.GAME_OVER:
        raise InputError("This run is already lost. Leave out its last move.")
