"""Turns the fault that stopped a compiled loop into words."""

import numpy as np

from playmill.envs.step_kernels import Fault, Games
from playmill.errors import GameError
from playmill.kit.entry_points import TILE_SIZE, explain_raised
from playmill.kit.game import Game

# What Numba raises in the loop around `step`, if a path through that rule has no `return`.
_NO_OUTCOME = "the `step` rule raised TypeError: expected int64, got None."


def first_fault(games: Games) -> tuple[int, int, int] | None:
    """The fault, game and slot that the lowest tile recorded, if any did."""
    return next((tuple(record) for record in games.faults.tolist() if record[0]), None)


def explain(game: Game, games: Games) -> GameError:
    """The loop stops at once, so the board still holds what was wrong."""
    buffers = games.buffers
    code, index, slot = first_fault(games) or (Fault.RAISED, 0, 0)
    slot_name = game.action_layout.slot_names[slot]
    match Fault(code):
        case Fault.OBSERVATION:
            row, problem = game.observation_layout.find_problem(buffers.observations[index:]) or (0, "")
            index += row
        case Fault.REWARD:
            problem = _bad_reward(game, games, index)
        case Fault.METRIC:
            column = int(np.argmin(np.isfinite(buffers.metrics[index])))
            problem = f"the metric '{game.metrics[column]}' is {buffers.metrics[index, column]}"
        case Fault.ENDING:
            problem = f"`step` returned {buffers.outcomes[index]}, not kit.ONGOING, SUCCESS, FAILURE or CUTOFF"
        case Fault.EMPTY_MASK:
            problem = f"the mask of '{slot_name}' is empty, but the episode has not ended"
        case Fault.ILLEGAL_ACTION:
            values = buffers.real_actions if buffers.slots[slot].real_index >= 0 else buffers.actions
            problem = (
                f"the scripted or optimal player chose {values[index, slot]} for '{slot_name}', which is not legal"
            )
        case _:
            problem = explain_raised(game, buffers, index // TILE_SIZE) or "a rule raised an error"
            if problem == _NO_OUTCOME:
                problem = "`step` returned None, not kit.ONGOING, SUCCESS, FAILURE or CUTOFF"
    clause, _, source = problem.partition("\n")
    lines = [f"Game {index}, at step {buffers.lengths[index]} of its episode: {clause.rstrip('.')}.", source]
    if games.from_file[index]:
        lines.append("This episode began before the run was resumed, so the checkpoint may be damaged.")
    return GameError("\n".join(filter(None, lines)))


def _bad_reward(game: Game, games: Games, index: int) -> str:
    for name, value in zip(game.rewards, games.buffers.channels[index], strict=True):
        if not abs(value) <= float(np.finfo(np.float32).max):
            return f"the reward channel '{name}' is {value}"
    cause = "the potential makes the reward" if game.potential else "the weighted channels add up to"
    return f"{cause} {games.rewards[index]}"
