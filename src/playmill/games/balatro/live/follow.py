"""Waiting for a save or a running game to change. Each function yields every new position, and never returns."""

import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from playmill import InputError
from playmill.games.balatro.live.client import Bot
from playmill.games.balatro.saves import files
from playmill.games.balatro.saves.position import Position
from playmill.games.balatro.text.json_input import errors_at

_POLL_SECONDS = 0.3


def _follow(look: Callable[[], Any], read: Callable[[Any], Position]) -> Iterator[Position]:
    """Yield `read` of each new value of `look`.

    A problem is printed once, and only if it lasts for two looks, as a save that is being written does not.
    """
    seen = None
    problems = ["", ""]  # of the last two looks
    while True:
        problem = ""
        try:
            found = look()
            position = read(found) if found != seen else None
        except InputError as error:
            problem = str(error)
            if problem == problems[1] != problems[0]:
                print(f"{problem} Waiting for that to change.", file=sys.stderr)
        else:
            seen = found
            if position:
                yield position
        problems = [problems[1], problem]
        time.sleep(_POLL_SECONDS)


def follow_save(path: str | Path) -> Iterator[Position]:
    """Yield the run in a save whenever its content changes. The file may be missing or half written in between."""
    if not Path(path).expanduser().parent.is_dir():
        raise InputError(f"There is no folder {Path(path).parent}, so no save can appear in it.")

    def read(content: bytes) -> Position:
        with errors_at(str(path)):
            return files.position_in(content)

    return _follow(lambda: files.read_content(path), read)


def follow_game(bot: Bot) -> Iterator[Position]:
    """Yield the run of a live game whenever its state changes. The game must answer at the start."""
    bot.state()
    return _follow(bot.state, bot.position)
