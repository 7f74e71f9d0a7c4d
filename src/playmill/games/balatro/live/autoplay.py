"""`playmill balatro autoplay`: playing a run of the real game with the adviser's picks."""

import sys
from typing import Any

from playmill import InputError
from playmill.games.balatro import constants as c
from playmill.games.balatro.advice.adviser import Advice, Adviser
from playmill.games.balatro.advice.report import pick_sentence
from playmill.games.balatro.live.calls import calls_for
from playmill.games.balatro.live.client import Bot, RefusalError
from playmill.games.balatro.saves import bot_state
from playmill.games.balatro.saves.table import Table
from playmill.games.balatro.state import Run

_MAX_REPEATS = 3  # of one state, before a game that takes moves without changing is given up on


def _make_best_possible(bot: Bot, run: Run, ranked: list[Advice]) -> Advice:
    """Make the best move that the game accepts, and return it."""
    for advice in ranked:
        calls_made = 0
        try:
            for call in calls_for(run, advice.moves):
                bot.call(call.method, **call.params)
                calls_made += 1
        except RefusalError as error:
            print(error, file=sys.stderr)
        if calls_made:  # even a part of a move changes the position
            return advice
    raise InputError("BalatroBot made none of the advised moves. Make this one yourself, and start autoplay again.")


def _is_over(state: Table, had_won: bool) -> bool:
    name = state.text("state")
    return name == bot_state.MENU or bot_state.PHASES[name] == c.GAME_OVER or (state.flag("won") and not had_won)


def autoplay(bot: Bot, adviser: Adviser, start: dict[str, str], max_moves: int) -> dict[str, Any]:
    """Play until the run is won or lost, or for `max_moves`, and return how it stands.

    If the game is in its menu, `start` has the parameters of a new run. A run in progress is never given up for that.
    """
    state = bot.state()
    if state.text("state") == bot_state.MENU:
        bot.call("start", **{"deck": "RED", "stake": "WHITE"} | start)
        state = bot.state()
    elif start:
        raise InputError("A run is in progress. Leave out --deck, --stake and --seed, or go to the game's menu first.")
    had_won = state.flag("won")
    moves = repeats = 0
    notes: list[str] = []
    while moves < max_moves and not _is_over(state, had_won):
        position = bot.position(state)
        run = position.session.run
        for note in position.notes:
            if note not in notes:
                notes.append(note)
                print(f"Note: {note}", file=sys.stderr)
        made = _make_best_possible(bot, run, adviser.advise(position.session))
        print(f"Ante {run.ante}, ${run.money}. {pick_sentence(made)}", file=sys.stderr)
        moves += 1
        before = state
        state = bot.state()
        repeats = repeats + 1 if state == before else 0
        if repeats == _MAX_REPEATS:
            raise InputError(f"The game has not changed after {_MAX_REPEATS} moves. Make this one yourself.")
    end = "won" if state.flag("won") else "cut"
    if bot_state.PHASES.get(state.text("state")) == c.GAME_OVER:
        end = "lost"
    return {"end": end, "ante": state.integer("ante_num", low=-2), "moves": moves}
