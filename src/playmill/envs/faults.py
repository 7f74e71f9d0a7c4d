"""Turns the fault that stopped a compiled loop into words."""

import numpy as np

from playmill.envs.stepping import Fault, Games
from playmill.errors import GameError
from playmill.kit.game import Game


def explain(game: Game, games: Games) -> GameError:
    """The loop stops at once, so the board still holds what was wrong. The lowest tile speaks."""
    board = games.board
    code, index, slot = next((record for record in games.faults.tolist() if record[0]), (Fault.RAISED, 0, 0))
    slot_name = game.action_layout.slot_names[slot]
    match Fault(code):
        case Fault.OBSERVATION:
            index, problem = _bad_observation(game, games, index)
        case Fault.REWARD:
            problem = _bad_reward(game, games, index)
        case Fault.METRIC:
            column = int(np.argmin(np.isfinite(board.metrics[index])))
            problem = f"the metric '{game.metrics[column]}' is {board.metrics[index, column]}"
        case Fault.ENDING:
            problem = f"`step` returned {board.endings[index]}, not kit.ONGOING, SUCCESS, FAILURE or CUTOFF"
        case Fault.EMPTY_MASK:
            problem = f"the mask of '{slot_name}' is empty, but the episode has not ended"
        case Fault.ILLEGAL_ACTION:
            values = board.reals if board.slots[slot].real >= 0 else board.actions
            problem = f"the scripted player chose {values[index, slot]} for '{slot_name}', which is not legal"
        case _:
            problem = "a rule raised the error printed above"
    return GameError(f"Game {index}, at step {board.lengths[index]} of its episode: {problem}.")


def _bad_observation(game: Game, games: Games, first: int) -> tuple[int, str]:
    rows = games.board.observations[first : games.count]
    bad = ~np.isfinite(rows)
    vocabularies = dict(games.id_columns.tolist())
    for column, vocabulary in vocabularies.items():
        bad[:, column] |= (rows[:, column] < 0) | (rows[:, column] >= vocabulary)
    row, column = np.argwhere(bad)[0].tolist()
    problem = f"the observation field {game.observation_layout.name_column(column)} is {rows[row, column]:g}"
    if column in vocabularies:
        problem += f", but its ids run from 0 to {vocabularies[column] - 1}"
    return first + row, problem


def _bad_reward(game: Game, games: Games, index: int) -> str:
    for name, value in zip(game.rewards, games.board.channels[index], strict=True):
        if not abs(value) <= float(np.finfo(np.float32).max):
            return f"the reward channel '{name}' is {value}"
    cause = "the potential makes the reward" if game.potential else "the weighted channels add up to"
    return f"{cause} {games.rewards[index]}"
