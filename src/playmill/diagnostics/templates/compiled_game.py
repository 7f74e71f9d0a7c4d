"""Walk through a maze to the exit. Change anything here, and train again.

A game is a record of its state and a few functions, called rules. playmill compiles the rules with Numba, and plays
many copies of the game at once. A rule works with numbers, arrays and other rules. It changes its arguments in place,
and cannot make lists or new arrays.

After an edit, `playmill check` looks for mistakes. With `--debug`, the rules run as plain Python, so that `print` and
`breakpoint()` work.
"""

import numpy as np
from numpy.typing import NDArray

from playmill import kit

# "#" is a wall and "E" is the exit. Keep a wall all the way round.
MAP = """
#########
#...#...#
#.#.#.#.#
#.#...#.#
#.#####.#
#.....#E#
#########
"""

# The moves, and how each changes the row and the column. Rules can read tuples, but not lists or dicts.
MOVES = ("up", "down", "left", "right")
ROW_STEPS = (-1, 1, 0, 0)
COLUMN_STEPS = (0, 0, -1, 1)

EXIT_REWARD = 1.0
STEP_COST = 0.01  # so that a shorter way earns more


class Level(kit.Tables):
    """The data that never changes. All copies of the game share it."""

    walls: NDArray[np.bool_]  # (rows, columns)
    exits: NDArray[np.bool_]


class State(kit.Record):
    """Everything that changes as one copy of the game is played."""

    row: kit.i32
    column: kit.i32
    rng: kit.Rng  # playmill seeds it. Draw all random numbers from here, so that runs can be reproduced.


@kit.rule
def reset(state: State, level: Level) -> None:
    """Start an episode on a random free cell."""
    rows, columns = level.walls.shape
    while True:
        state.row = kit.below(state.rng, rows)
        state.column = kit.below(state.rng, columns)
        if not level.walls[state.row, state.column] and not level.exits[state.row, state.column]:
            return


@kit.rule
def legal(state: State, level: Level, action: kit.Action, slot: int, mask: kit.Mask) -> None:
    """Mask out the moves into a wall, so that the agent never chooses them.

    `action` and `slot` matter only if the action has several parts: they say which part this mask is for, and what
    was chosen for the earlier ones.
    """
    for move in range(len(mask)):
        mask[move] = not level.walls[state.row + ROW_STEPS[move], state.column + COLUMN_STEPS[move]]


@kit.rule
def step(state: State, level: Level, action: kit.Action, reward: kit.Channels) -> kit.Outcome:
    """Make a move and add its reward. Return `kit.ONGOING`, or end the episode with `kit.SUCCESS` or `kit.FAILURE`."""
    state.row += ROW_STEPS[action.move]
    state.column += COLUMN_STEPS[action.move]
    reward.score -= STEP_COST
    if level.exits[state.row, state.column]:
        reward.score += EXIT_REWARD
        return kit.SUCCESS
    return kit.ONGOING


@kit.rule
def observe(state: State, level: Level, out: kit.Observation) -> None:
    """Write what the agent sees, which is the number of the cell that it stands on."""
    out.cell[0] = state.row * level.walls.shape[1] + state.column


def my_game() -> kit.Game:
    """Walk through a maze to the exit."""
    cells = np.array([list(line) for line in MAP.split()])
    return kit.Game(
        state=State,
        tables=Level(walls=cells == "#", exits=cells == "E"),
        # These names become the fields of `out` and of `action`. For real numbers, observe a `kit.Vector(size)`.
        observation={"cell": kit.Ids(size=1, vocabulary=cells.size)},
        action={"move": kit.Choice(MOVES)},
        reset=reset,
        legal=legal,
        step=step,
        observe=observe,
        max_steps=100,  # a longer episode is truncated
        # The state holds nothing secret. If yours does, such as a pile of cards, give a `resample_hidden` rule instead.
        perfect_information=True,
    )
