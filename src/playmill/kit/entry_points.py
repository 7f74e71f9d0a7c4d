"""A game's entry points: the compiled functions that each run one rule on a tile of envs.

They are the only code that is compiled for each game. The loops that serve every game call them by address. So a new
loop never compiles the rules again, and rules never inherit a loop's fastmath flags.

Every entry point is a C function `(buffers, first, last, argument)` that runs its rule on the envs `first` to
`last` - 1, which lie in one tile. It returns `STATUS_OK`, or the address of an exception. `argument` is the slot for
`legal`. For `step` it overrides the frame skip, unless it is 0. The others ignore it.
"""

import ctypes
import os
from collections.abc import Callable, Iterable
from typing import Any, Literal

from numba import types
from numba.core import cgutils
from numpy.typing import NDArray

from playmill.errors import InputError
from playmill.jit import cache
from playmill.jit.bundle import Bundle, bundle_address, bundle_caster, numba_type, offset_bundle
from playmill.jit.compiler import bounds_checks, fastmath, intrinsic, rule
from playmill.jit.jobs import STATUS_OK
from playmill.jit.memory import WORD, address, array_at, call, copy_bytes, fill_bytes, flat_slice, record_at, row_slice
from playmill.jit.unsafe_rules import OverwrittenViewError
from playmill.kit.buffers import (
    CURRENT_ENV,
    EXCEPTION,
    FAILED_ENTRY_POINT,
    TILE_SIZE,
    EnvBuffers,
    buffers_for,
    float64_record,
    reward_record,
)
from playmill.kit.error_messages import explain_compile_errors, explain_exception
from playmill.kit.game import CUTOFF, ONGOING, Game
from playmill.kit.record_types import dtype_of
from playmill.kit.seats import clear_seat_rewards, finish_step, start_game, submit_action
from playmill.utils.array_types import Float32Array

RULES = ("reset", "step", "observe", "legal", "potential", "measure", "scripted", "cell", "resample_hidden")
_RULES_THAT_CHANGE_STATE = ("reset", "step", "resample_hidden")

RuleMode = Literal["compiled", "checked", "plain"]
"""How rules run: as machine code, as machine code that checks its indices even if the game opts out, or as Python."""

ENTRY_POINT_PROTOTYPE = ctypes.CFUNCTYPE(ctypes.c_int64, *[ctypes.c_int64] * 4)


def compile_rules(game: Game, buffers: EnvBuffers, *, check_bounds: bool = False, names: Iterable[str] = RULES) -> None:
    """Compile the entry points of the rules in `names`, or load them from the cache, and set them in `buffers`.

    Indices are checked unless the game opts out. `check_bounds` overrules that, as does PLAYMILL_CHECK_INDICES=1.
    """
    check_bounds = check_bounds or game.check_indices or os.environ.get("PLAYMILL_CHECK_INDICES") == "1"
    observation_fields = _observation_bundle(game, buffers.observations[0])
    buffers.tables = bundle_address(game.tables)
    buffers.observation_fields = bundle_address(observation_fields)
    vars(buffers)["_keep_alive"] = (game.tables, observation_fields)  # so that those addresses stay valid

    entry_points = _define_entry_points(game, observation_fields)
    argument_types = [numba_type(buffers), types.int64, types.int64, types.int64]
    for name in names:
        if getattr(game, name) is not None:
            with explain_compile_errors(game, name), bounds_checks(check_bounds):
                setattr(buffers, name, cache.address_of(entry_points[name], argument_types, exact=True))


def refuse_overwritten_views(game: Game) -> None:
    """Raise an `InputError` if a rule uses a record after overwriting it. Call this before interpreting the rules.

    Records are views in plain Python too, but only the compiler can find this mistake. A rule that fails to compile
    for another reason, such as a breakpoint, is let through.
    """
    buffers = buffers_for(game, 1)
    for name in _RULES_THAT_CHANGE_STATE:
        try:
            compile_rules(game, buffers, names=[name])
        except InputError as error:
            if isinstance(error.__cause__, OverwrittenViewError):
                raise


@fastmath
def call_rule(buffers: EnvBuffers, entry_point: int, first: int, last: int, argument: int) -> bool:
    """Call an entry point from compiled code. If the rule raises, record that for `explain_raised` and return False."""
    result = call(entry_point, (buffers, first, last, argument))
    if result == STATUS_OK:
        return True
    progress = flat_slice(buffers.progress, _tile_start(first), TILE_SIZE)
    progress[FAILED_ENTRY_POINT] = entry_point
    progress[EXCEPTION] = result
    return False


def explain_raised(game: Game, buffers: EnvBuffers, tile: int = 0) -> str | None:
    """Describe the exception that `call_rule` has recorded for a tile, or return None if it has recorded none."""
    progress = buffers.progress[tile]
    for name in RULES:
        if progress[EXCEPTION] and getattr(buffers, name) == progress[FAILED_ENTRY_POINT]:
            return explain_exception(game, name, int(progress[EXCEPTION]))
    return None


def _observation_bundle(game: Game, row: Float32Array) -> Bundle:
    """Return a bundle that views one row of observations as the named arrays that `observe` fills."""
    arrays = game.observation_layout.split(row)
    bundle_class = type("Observation", (Bundle,), {"__annotations__": dict.fromkeys(arrays, Float32Array)})
    bundle: Bundle = bundle_class(**arrays)
    return bundle


def _define_entry_points(
    game: Game, observation_fields: Bundle
) -> dict[str, Callable[[EnvBuffers, int, int, int], int]]:
    """Return the Python source of each entry point. Numba compiles the variables that they capture as constants."""
    state_type = dtype_of(game.state)
    action_type = game.action_layout.dtype
    reward_type = reward_record(game)
    metrics_type = float64_record(game.metrics)
    state_bytes = state_type.itemsize
    action_bytes = action_type.itemsize
    reward_bytes = reward_type.itemsize
    as_tables = bundle_caster(numba_type(game.tables))
    as_observation = bundle_caster(numba_type(observation_fields))
    # Numba drops a branch on one of these that is not taken, before it looks at the types in it.
    has_seats = game.players > 1
    takes_turns = game.takes_turns

    # `error_messages.py` recognises an undecorated rule by the ending "_rule" of these names.
    reset_rule: Any = game.reset
    step_rule: Any = game.step
    observe_rule: Any = game.observe
    legal_rule: Any = game.legal
    potential_rule: Any = game.potential
    measure_rule: Any = game.measure
    scripted_rule: Any = game.scripted
    cell_rule: Any = game.cell
    resample_hidden_rule: Any = game.resample_hidden

    def reset(buffers: EnvBuffers, first: int, last: int, unused: int) -> int:
        for env in range(first, last):
            state = record_at(state_type, _enter_env(buffers, first, env))
            reset_rule(state, as_tables(buffers.tables))
            if takes_turns:
                start_game(buffers, env, state.to_play)
            elif has_seats:
                start_game(buffers, env, 0)
        return STATUS_OK

    def step(buffers: EnvBuffers, first: int, last: int, frame_skip: int) -> int:
        # Every instruction here slows a small game, hence the hoisted loads, the unchecked slices and the `while`.
        states = address(buffers.states, 0)
        actions = address(buffers.actions, 0)
        rewards = address(buffers.channels, 0)
        current_env = flat_slice(buffers.progress, _tile_start(first) + CURRENT_ENV, 1)
        repeats = frame_skip or buffers.frame_skip
        max_steps = buffers.max_steps
        lengths = buffers.lengths
        outcomes = buffers.outcomes
        env = first
        while env < last:
            state = record_at(state_type, states + env * state_bytes)
            action = record_at(action_type, actions + env * action_bytes)
            reward = record_at(reward_type, rewards + env * reward_bytes)
            current_env[0] = env
            length = flat_slice(lengths, env, 1)
            end = min(length[0] + repeats, max_steps)
            while True:
                outcome = step_rule(state, as_tables(buffers.tables), action, reward)
                length[0] += 1
                if outcome != ONGOING or length[0] >= end:
                    break
            # An episode that reaches the step limit is truncated, which is the outcome CUTOFF.
            flat_slice(outcomes, env, 1)[0] = CUTOFF if outcome == ONGOING and length[0] >= max_steps else outcome
            env += 1
        return STATUS_OK

    def step_in_turn(buffers: EnvBuffers, first: int, last: int, unused: int) -> int:
        for env in range(first, last):
            state = record_at(state_type, _enter_env(buffers, first, env))
            action = record_at(action_type, _row_address(buffers.actions, env))
            reward = record_at(reward_type, _row_address(buffers.seat_channels, env))
            clear_seat_rewards(buffers, env)
            outcome = step_rule(state, as_tables(buffers.tables), action, reward)
            buffers.lengths[env] += 1
            finish_step(buffers, env, outcome, state.to_play)
        return STATUS_OK

    def step_at_once(buffers: EnvBuffers, first: int, last: int, frame_skip: int) -> int:
        for env in range(first, last):
            if not submit_action(buffers, env):
                continue
            state = record_at(state_type, _enter_env(buffers, first, env))
            actions = array_at(action_type, _row_address(buffers.joint_actions, env), buffers.players)
            reward = record_at(reward_type, _row_address(buffers.seat_channels, env))
            clear_seat_rewards(buffers, env)
            end = min(buffers.lengths[env] + (frame_skip or buffers.frame_skip), buffers.max_steps)
            while True:
                outcome = step_rule(state, as_tables(buffers.tables), actions, reward)
                buffers.lengths[env] += 1
                if outcome != ONGOING or buffers.lengths[env] >= end:
                    break
            finish_step(buffers, env, outcome, 0)
        return STATUS_OK

    def observe(buffers: EnvBuffers, first: int, last: int, unused: int) -> int:
        for env in range(first, last):
            out = offset_bundle(as_observation(buffers.observation_fields), env * buffers.observations.strides[0])
            state = record_at(state_type, _enter_env(buffers, first, env))
            if has_seats:
                observe_rule(state, as_tables(buffers.tables), buffers.seats[env], out)
            else:
                observe_rule(state, as_tables(buffers.tables), out)
        return STATUS_OK

    def legal(buffers: EnvBuffers, first: int, last: int, slot: int) -> int:
        start = buffers.slots[slot].start
        width = buffers.slots[slot].width
        for env in range(first, last):
            skip = row_slice(buffers.skips, env, 0, 2)
            if skip[0] < slot < skip[1]:  # the call for an earlier slot has skipped this one
                continue
            state = record_at(state_type, _enter_env(buffers, first, env))
            action = record_at(action_type, _row_address(buffers.actions, env))
            mask = row_slice(buffers.masks, env, start, width)
            if width == 2:  # a switch; this saves a call of memset
                mask[0] = mask[1] = True
            else:
                fill_bytes(mask, 1)
            tables = as_tables(buffers.tables)
            if has_seats:
                next_slot = _int_or_zero(legal_rule(state, tables, buffers.seats[env], action, slot, mask))
            else:
                next_slot = _int_or_zero(legal_rule(state, tables, action, slot, mask))
            skip[0] = slot
            skip[1] = min(next_slot, len(buffers.slots))
            if next_slot > slot:
                end = buffers.slots[next_slot].start if next_slot < len(buffers.slots) else len(buffers.unused_masks)
                copy_bytes(address(mask, 0), address(buffers.unused_masks, start), end - start)
        return STATUS_OK

    def potential(buffers: EnvBuffers, first: int, last: int, unused: int) -> int:
        for env in range(first, last):
            state = record_at(state_type, _enter_env(buffers, first, env))
            if has_seats:
                buffers.potentials[env] = potential_rule(state, as_tables(buffers.tables), buffers.own_seats[env])
            else:
                buffers.potentials[env] = potential_rule(state, as_tables(buffers.tables))
        return STATUS_OK

    def measure(buffers: EnvBuffers, first: int, last: int, unused: int) -> int:
        for env in range(first, last):
            state = record_at(state_type, _enter_env(buffers, first, env))
            out = record_at(metrics_type, _row_address(buffers.metrics, env))
            if has_seats:
                measure_rule(state, as_tables(buffers.tables), buffers.own_seats[env], out)
            else:
                measure_rule(state, as_tables(buffers.tables), out)
        return STATUS_OK

    def scripted(buffers: EnvBuffers, first: int, last: int, unused: int) -> int:
        for env in range(first, last):
            state = record_at(state_type, _enter_env(buffers, first, env))
            action = record_at(action_type, _row_address(buffers.actions, env))
            if has_seats:
                scripted_rule(state, as_tables(buffers.tables), buffers.seats[env], action)
            else:
                scripted_rule(state, as_tables(buffers.tables), action)
        return STATUS_OK

    def cell(buffers: EnvBuffers, first: int, last: int, unused: int) -> int:
        for env in range(first, last):
            state = record_at(state_type, _enter_env(buffers, first, env))
            buffers.cells[env] = cell_rule(state, as_tables(buffers.tables))
        return STATUS_OK

    def resample_hidden(buffers: EnvBuffers, first: int, last: int, unused: int) -> int:
        for env in range(first, last):
            state = record_at(state_type, _enter_env(buffers, first, env))
            resample_hidden_rule(state, as_tables(buffers.tables))
        return STATUS_OK

    entry_points = (reset, step, observe, legal, potential, measure, scripted, cell, resample_hidden)
    by_name: dict[str, Callable[[EnvBuffers, int, int, int], int]] = {
        entry_point.__name__: entry_point for entry_point in entry_points
    }
    if has_seats:
        by_name["step"] = step_in_turn if takes_turns else step_at_once
    return by_name


@intrinsic
def _int_or_zero(typing: Any, result: Any) -> Any:
    """Return a rule's result if it is an integer, or 0 if it is None."""
    optional_int = types.Optional(types.int64)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        optional = context.make_helper(builder, optional_int, context.cast(builder, values[0], result, optional_int))
        return builder.select(cgutils.as_bool_bit(builder, optional.valid), optional.data, WORD(0))

    return types.int64(result), emit


@rule
def _row_address(array: NDArray[Any], row: int) -> int:
    start: int = address(array, row * array.shape[1])
    return start


@rule
def _tile_start(env: int) -> int:
    """Return the first env of the tile that holds `env`, which is also the flat index of its row of `progress`."""
    return env & -TILE_SIZE


@rule
def _enter_env(buffers: EnvBuffers, first: int, env: int) -> int:
    """Record that a rule is about to run on `env`, in case it raises, and return the address of that env's state."""
    flat_slice(buffers.progress, _tile_start(first), TILE_SIZE)[CURRENT_ENV] = env
    return _row_address(buffers.states, env)
