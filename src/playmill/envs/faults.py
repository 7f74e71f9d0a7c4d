"""Turns the fault that stopped a compiled loop into an error message."""

import numpy as np

from playmill.envs.spaces.codecs import MAX_FLOAT32
from playmill.envs.spec import EnvSpec
from playmill.envs.step_kernels import Fault, VecBuffers
from playmill.errors import GameError
from playmill.kit.buffers import TILE_SIZE
from playmill.kit.entry_points import explain_raised

# What Numba raises in the loop around `step`, if a path through that rule has no `return`.
_MISSING_RETURN = "the `step` rule raised TypeError: expected int64, got None."
_VALID_OUTCOMES = "kit.ONGOING, SUCCESS, FAILURE or CUTOFF"  # CUTOFF is truncation


def explain_fault(spec: EnvSpec, vec: VecBuffers) -> GameError:
    """Return the error for the fault of the lowest tile that has one. The buffers still hold the faulty values."""
    buffers = vec.buffers
    code, env, slot = next((record for record in vec.faults.tolist() if record[0]), (Fault.RULE_RAISED, 0, 0))
    slot_name = spec.action_layout.slot_names[slot]
    match Fault(code):
        case Fault.INVALID_OBSERVATION:  # only the first env of those that were checked together is recorded
            row, problem = spec.observation_layout.find_problem(buffers.observations[env:]) or (0, "")
            env += row
        case Fault.INVALID_REWARD:
            problem = _describe_reward(spec, vec, env)
        case Fault.INVALID_METRIC:
            column = int(np.argmin(np.isfinite(buffers.metrics[env])))
            problem = f"the metric '{spec.metrics[column]}' is {buffers.metrics[env, column]}"
        case Fault.INVALID_OUTCOME:
            problem = f"`step` returned {buffers.outcomes[env]}, not {_VALID_OUTCOMES}"
        case Fault.EMPTY_MASK:
            problem = f"the mask of '{slot_name}' is empty, but the episode has not ended"
        case Fault.ILLEGAL_ACTION:
            actions = buffers.real_actions if buffers.slots[slot].real_index >= 0 else buffers.actions
            problem = f"the scripted or optimal agent chose {actions[env, slot]} for '{slot_name}', which is not legal"
        case _:
            problem = _describe_exception(spec, vec, env)

    clause, _, source_line = problem.partition("\n")
    lines = [f"Env {env}, at step {buffers.lengths[env]} of its episode: {clause.rstrip('.')}."]
    if source_line:
        lines.append(source_line)
    if vec.is_untrusted[env]:
        lines.append("This episode began before the run was resumed, so the checkpoint may be damaged.")
    return GameError("\n".join(lines))


def _describe_reward(spec: EnvSpec, vec: VecBuffers, env: int) -> str:
    for name, value in zip(spec.rewards, vec.buffers.channels[env], strict=True):
        if not abs(value) <= MAX_FLOAT32:
            return f"the reward channel '{name}' is {value}"
    cause = "the potential makes the reward" if vec.buffers.potential else "the weighted channels add up to"
    return f"{cause} {vec.rewards[env]}"


def _describe_exception(spec: EnvSpec, vec: VecBuffers, env: int) -> str:
    assert spec.compiled_game is not None, "only compiled rules raise inside a kernel"
    problem = explain_raised(spec.compiled_game, vec.buffers, env // TILE_SIZE)
    if problem == _MISSING_RETURN:
        return f"`step` returned None, not {_VALID_OUTCOMES}"
    return problem or "a rule raised an error"
