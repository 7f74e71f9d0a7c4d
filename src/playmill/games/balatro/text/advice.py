"""For `balatro advise`: the position that a user describes, and moves of the menu in the terminal's words."""

import os
import re
from typing import Any

from playmill import InputError
from playmill.games.balatro import terms as t
from playmill.games.balatro.book import THINGS
from playmill.games.balatro.menu.desk import Option
from playmill.games.balatro.rules.legality import takes_index
from playmill.games.balatro.state import Run
from playmill.games.balatro.text import names
from playmill.games.balatro.text.console import command_for, read_command
from playmill.games.balatro.text.lines import errors_at
from playmill.games.balatro.text.notation import describe
from playmill.games.balatro.text.sitting import Move, Sitting
from playmill.games.balatro.text.starts import make_start
from playmill.games.balatro.text.traces import check_initial, read_traces
from playmill.kit.text import quote


def position(run: str, deck: str | None, stake: str | None, moves: str) -> Sitting:
    """`run` is a seed, or a file with one run. `moves` come after that, as the terminal takes them."""
    sitting = Sitting()
    if run == "-" or os.path.isfile(run) or re.search(r"[./\\]", run):
        if deck is not None or stake is not None:
            raise InputError("A file names its own deck and stake. Give --deck and --stake only with a seed.")
        trace, *others = read_traces(run)
        if others:
            raise InputError(f"{run} holds {len(others) + 1:,} runs. Give one.")
        sitting.begin(trace.start)
        check_initial(trace, describe(sitting.run, sitting.book))
        for number, move in enumerate(trace.moves):
            with errors_at(f"{trace.place}: step {number}"):
                sitting.make(move)
    else:
        deck_number = names.read_deck("red" if deck is None else deck)
        stake_number = names.read_stake(1 if stake is None else stake)
        sitting.begin(make_start(names.read_seed(run), deck_number, stake_number))
    for typed in filter(None, map(str.strip, re.split(r"[;\n]", moves))):
        with errors_at(f"The move {quote(typed)}"):
            made = read_command(sitting.run, sitting.book, re.findall(r"[^\s,]+", typed.lower()) or [typed])
            if isinstance(made, str):
                raise InputError("It is no move.")
            sitting.make(made)
    if sitting.run.phase == t.GAME_OVER or sitting.run.has_won:
        raise InputError(f"This run is already {'won' if sitting.run.has_won else 'lost'}. Leave out its last move.")
    return sitting


def moves_of(run: Run, option: Option, serials: list[int]) -> list[Move]:
    """All that an option stands for. `serials` are those of the jokers, in the order for the next round."""
    moves = [Move(t.SELL_JOKER, option.sale)] * (option.sale >= 0)
    if option.verb <= t.REROLL_BOSS:
        order = [run.jokers[place].card.serial for place in range(run.joker_count)]
        for place, serial in enumerate(serials):
            if (source := order.index(serial)) != place:
                order.insert(place, order.pop(source))
                moves.append(Move(t.MOVE_JOKER, source, place))
        moves += [Move(t.NEXT_ROUND)] * (run.phase == t.SHOP)
    return [*moves, Move(option.verb, option.index, option.use, option.cards)]


def described(run: Run, option: Option, moves: list[Move]) -> dict[str, Any]:
    names_of = [THINGS[run.jokers[option.sale].key].name] if option.sale >= 0 else []
    names_of += [THINGS[option.key].name] if takes_index(option.verb) else []
    return {"moves": "; ".join(command_for(run, move) for move in moves), "items": names_of}
