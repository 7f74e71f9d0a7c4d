"""The command `playmill connect4 advise`."""

import re
from dataclasses import dataclass
from typing import Any, ClassVar

import playmill
from playmill import InputError, kit
from playmill.kit.files import read_standard_input, read_text
from playmill.kit.text import quote

_EMPTY_BOARD = "start"
_MAX_MEGABYTES = 16
_MOVES = re.compile(r"[1-7]+|[1-7]([\s,;]+[1-7])+")


@dataclass(frozen=True)
class AdviseCommand:
    """Say which column to play in each position of a file. FILE may be - for standard input.

    A line holds the columns that have been played, from 1 to 7, as in 4453. The empty board is written as start.
    """

    argument: ClassVar[str] = "FILE"

    policy: str = "connect4@trained"
    """The agent: a run folder, a checkpoint, or connect4@scripted."""
    search: bool = True
    """Improve on the policy by tree search."""
    search_steps: int | None = None
    """The simulations for each position. The default takes less than a tenth of a second."""

    def run(self, file: str) -> tuple[list[dict[str, Any]], str]:
        what = "list of positions"
        text = read_standard_input(what, _MAX_MEGABYTES) if file == "-" else read_text(file, what, _MAX_MEGABYTES)
        lines = {number: line.strip() for number, line in enumerate(text.splitlines(), 1) if line.strip()}
        if not lines:
            raise InputError(f"{file} holds no position. Write one on each line, such as 4453 or {_EMPTY_BOARD}.")

        advisor = playmill.Advisor(self.policy, on="connect4", search=self.search, search_steps=self.search_steps)
        env = kit.SingleEnv(advisor.game, ["reset", "step"])
        positions = []
        moves = []
        for number, line in lines.items():
            try:
                moves.append(_read_moves(line))
                positions.append(_play(env, moves[-1]))
            except InputError as error:
                raise InputError(f"Line {number} of {file}: {error}") from None

        columns = (advisor.moves(positions).column + 1).tolist()
        results = [{"moves": played, "column": column} for played, column in zip(moves, columns, strict=True)]
        return results, "\n".join(f"{each['moves'] or _EMPTY_BOARD}: play {each['column']}" for each in results)


def _read_moves(line: str) -> str:
    """Return a line's columns as one string of digits."""
    if line.casefold() == _EMPTY_BOARD:
        return ""
    if not _MOVES.fullmatch(line):
        raise InputError(f"{quote(line)} is not a list of columns from 1 to 7, such as 4453.")
    return re.sub(r"\D", "", line)


def _play(env: kit.SingleEnv, moves: str) -> kit.Position:
    from playmill.games.connect4.rules import ROWS  # it imports Numba, which help need not wait for

    env.reset()
    for index, column in enumerate(moves, 1):
        if moves.count(column, 0, index) > ROWS:
            raise InputError(f"move {index} is in column {column}, which is full.")
        if env.step(int(column) - 1) != kit.ONGOING:
            raise InputError(f"the game is over after move {index}, so there is nothing to advise.")
    return env.position()


COMMANDS = {"advise": AdviseCommand}
