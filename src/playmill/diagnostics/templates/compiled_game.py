"""Walk through a maze to the exit. Change anything here, and train again."""

import numpy as np
from numpy.typing import NDArray

from playmill import kit

# "#" is a wall and "E" the exit. Keep a wall all round.
MAP = """
#########
#...#...#
#.#.#.#.#
#.#...#.#
#.#####.#
#.....#E#
#########
"""
ROW_STEPS, COLUMN_STEPS = (-1, 1, 0, 0), (0, 0, -1, 1)  # up, down, left, right
STEP_COST = 0.01
PRIZE = 1.0


class Level(kit.Tables):
    """What never changes. All copies of the game share it."""

    walls: NDArray[np.bool_]
    exits: NDArray[np.bool_]


class State(kit.Record):
    """All that changes as one copy of the game is played."""

    row: kit.i32
    column: kit.i32
    rng: kit.Rng


@kit.rule
def reset(state: State, level: Level) -> None:
    """Start an episode on a random free cell. The state starts as zeros, which here is a wall."""
    rows, columns = level.walls.shape
    while level.walls[state.row, state.column] or level.exits[state.row, state.column]:
        state.row = kit.below(state.rng, rows)
        state.column = kit.below(state.rng, columns)


@kit.rule
def legal(state: State, level: Level, action: kit.Action, slot: int, mask: kit.Mask) -> None:
    """Strike the moves into a wall. The agent never chooses those."""
    for move in range(len(mask)):
        mask[move] = not level.walls[state.row + ROW_STEPS[move], state.column + COLUMN_STEPS[move]]


@kit.rule
def step(state: State, level: Level, action: kit.Action, reward: kit.Channels) -> kit.Outcome:
    """Make a move, pay for it, and say whether the episode has ended."""
    state.row += ROW_STEPS[action.move]
    state.column += COLUMN_STEPS[action.move]
    reward.score -= STEP_COST
    if level.exits[state.row, state.column]:
        reward.score += PRIZE
        return kit.SUCCESS
    return kit.ONGOING


@kit.rule
def observe(state: State, level: Level, out: kit.Observation) -> None:
    """Show the agent the number of the cell that it stands on."""
    out.cell[0] = state.row * level.walls.shape[1] + state.column


def my_game() -> kit.Game:
    """Walk through a maze to the exit."""
    cells = np.array([list(line) for line in MAP.split()])
    return kit.Game(
        state=State,
        tables=Level(walls=cells == "#", exits=cells == "E"),
        observation={"cell": kit.Ids(1, cells.size)},
        action={"move": kit.Choice(["up", "down", "left", "right"])},
        reset=reset,
        legal=legal,
        step=step,
        observe=observe,
        max_steps=100,
        # The state holds nothing secret. If yours does, such as a pile of cards, give a `resample_hidden` rule instead.
        perfect_information=True,
    )
