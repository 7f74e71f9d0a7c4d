"""A game's entry points: each runs one rule over a tile of games.

They are all that is compiled for a game. The loops that serve every game call them by address, so
a new loop never compiles the rules again, and rules never inherit a loop's compiler flags.
"""

import os
from collections.abc import Callable, Iterable
from typing import Any, Literal

import numpy as np
from numba import types
from numba.core import cgutils
from numpy.typing import NDArray

from playmill.errors import InputError
from playmill.jit import cache
from playmill.jit.bundle import Bundle, location, numba_type, opener, shifted
from playmill.jit.compiler import bounds_checks, fastmath, intrinsic, rule
from playmill.jit.jobs import STATUS_OK
from playmill.jit.memory import (
    WORD,
    address,
    aligned_zeros,
    call,
    copy_bytes,
    fill_bytes,
    flat_slice,
    record_at,
    row_slice,
)
from playmill.jit.unsafe_rules import OverwrittenViewError
from playmill.kit.actions import ActionLayout, Slot
from playmill.kit.error_messages import explain_exception, explained_failure
from playmill.kit.game import CUTOFF, ONGOING, Game
from playmill.kit.observations import ObservationLayout
from playmill.kit.records import Array, as_numpy, dtype_of
from playmill.utils.array_types import BoolArray, Float32Array, Float64Array, Int64Array

TILE_SIZE = 64  # games; their states and a network's activations fit in the nearest caches

RULES = ("reset", "step", "observe", "legal", "potential", "measure", "scripted", "cell", "resample_hidden")

RuleMode = Literal["compiled", "checked", "plain"]
"""How rules run: as machine code, as machine code that checks its indices even if the game opts out, or as Python."""

# Columns of `EnvBuffers.playing`: the game being played, and once a rule has raised, its entry point and its exception.
CURRENT_ENV, ENTRY_POINT, EXCEPTION = range(3)


class EnvBuffers(Bundle):
    """What entry points read and write: one row for each game. Its type is the same for all games."""

    states: NDArray[np.uint8]
    lengths: Int64Array  # calls of `step` in this episode
    observations: Float32Array
    masks: BoolArray
    unused_masks: BoolArray  # one row: those of slots that an action does not use
    skips: Int64Array  # (games, 2): the slot that `legal` was last asked for, and the slot that it skipped to
    actions: NDArray[np.int32]
    real_actions: Float32Array  # the memory of `actions`, as floats
    channels: Float64Array
    outcomes: Int64Array
    potentials: Float64Array
    metrics: Float64Array
    cells: Int64Array
    progress: Int64Array  # (tiles, TILE): a row is this long so that tiles share no cache line
    slots: Array[Slot]
    max_steps: int
    frame_skip: int = 1
    tables: int = 0  # addresses, from here on; 0 for a rule that the game lacks
    fields: int = 0
    reset: int = 0
    step: int = 0
    observe: int = 0
    legal: int = 0
    potential: int = 0
    measure: int = 0
    scripted: int = 0
    cell: int = 0
    resample_hidden: int = 0


def allocate_buffers(
    observation: ObservationLayout, action: ActionLayout, count: int, state: int = 0, rewards: int = 0, metrics: int = 0
) -> EnvBuffers:
    """For `count` games, each with a state of `state` bytes and so many reward channels and metrics."""
    actions, slots = aligned_zeros((count, len(action.slots)), np.int32), as_numpy(action.slots)
    return EnvBuffers(
        states=aligned_zeros((count, state), np.uint8),
        lengths=aligned_zeros((count,), np.int64),
        observations=aligned_zeros((count, observation.size), np.float32),
        masks=np.ones((count, action.width), np.bool_),
        unused_masks=np.isin(np.arange(action.width), slots["start"][slots["real_index"] < 0]),
        skips=aligned_zeros((count, 2), np.int64),
        actions=actions,
        real_actions=actions.view(np.float32),
        channels=aligned_zeros((count, rewards), np.float64),
        outcomes=aligned_zeros((count,), np.int64),
        potentials=aligned_zeros((count,), np.float64),
        metrics=aligned_zeros((count, metrics), np.float64),
        cells=aligned_zeros((count,), np.int64),
        progress=aligned_zeros((-(-count // TILE_SIZE), TILE_SIZE), np.int64),
        slots=action.slots,
        max_steps=np.iinfo(np.int64).max,
    )


def buffers_for(game: Game, count: int) -> EnvBuffers:
    """It has no entry points yet."""
    sizes = (dtype_of(game.state).itemsize, len(game.rewards), len(game.metrics))
    buffers = allocate_buffers(game.observation_layout, game.action_layout, count, *sizes)
    buffers.max_steps, buffers.frame_skip = game.max_steps or buffers.max_steps, game.frame_skip
    return buffers


def compile_rules(game: Game, buffers: EnvBuffers, *, check_bounds: bool = False, names: Iterable[str] = RULES) -> None:
    """Give the board the game's entry points, or some of them.

    Indices are checked unless the game opts out. `check_bounds` overrules that, as does PLAYMILL_CHECK_INDICES=1.
    """
    check_bounds = check_bounds or game.check_indices or os.environ.get("PLAYMILL_CHECK_INDICES") == "1"
    fields = _first_observation(game, buffers.observations[0])
    buffers.tables, buffers.fields = location(game.tables), location(fields)
    vars(buffers)["_owned"] = (game.tables, fields)  # those addresses must stay valid
    entry_points, arguments = _entry_points(game, fields), [numba_type(buffers), *[types.int64] * 3]
    for name in names:
        if getattr(game, name) is not None:
            with explained_failure(game, name), bounds_checks(check_bounds):
                setattr(buffers, name, cache.address_of(entry_points[name], arguments, exact=True))


def refuse_overwritten_views(game: Game) -> None:
    """For rules that will run as plain Python, where records are views too. Only the compiler can find this fault.

    A rule that does not compile for another reason, such as a breakpoint, is let through.
    """
    buffers = buffers_for(game, 1)
    for name in ("reset", "step", "resample_hidden"):  # no other may change the state
        try:
            compile_rules(game, buffers, names=[name])
        except InputError as error:
            if isinstance(error.__cause__, OverwrittenViewError):
                raise


@fastmath
def call_rule(buffers: EnvBuffers, entry_point: int, first: int, last: int, slot: int) -> bool:
    """Run one of the board's entry points. If the rule raises, return False and leave a note for `explain_raised`."""
    result = call(entry_point, (buffers, first, last, slot))
    if result == STATUS_OK:
        return True
    note = flat_slice(buffers.progress, first & -TILE_SIZE, TILE_SIZE)
    note[ENTRY_POINT] = entry_point
    note[EXCEPTION] = result
    return False


def explain_raised(game: Game, buffers: EnvBuffers, tile: int = 0) -> str | None:
    """A clause on what a compiled rule has raised in `call_rule`, with its line. None if none has."""
    note = buffers.progress[tile]
    for name in RULES:
        if note[EXCEPTION] and getattr(buffers, name) == note[ENTRY_POINT]:
            return explain_exception(game, name, int(note[EXCEPTION]))
    return None


def _first_observation(game: Game, row: Float32Array) -> Bundle:
    arrays = {block.name: row[columns].reshape(block.shape) for block, columns in game.observation_layout}
    kind = type("Observation", (Bundle,), {"__annotations__": dict.fromkeys(arrays, Float32Array)})
    bundle: Bundle = kind(**arrays)
    return bundle


def float64_record(names: Iterable[str]) -> np.dtype[Any]:
    return np.dtype([(name, np.float64) for name in names], align=True)


def _entry_points(game: Game, fields: Bundle) -> dict[str, Callable[[EnvBuffers, int, int, int], int]]:
    """Each takes the board, games `first` to `last` - 1 of one tile, and a slot.

    `legal` reads that. For `step`, one other than 0 stands in for the frame skip.
    """
    state_type, action_type = dtype_of(game.state), game.action_layout.dtype
    reward_type, metrics_type = float64_record(game.rewards), float64_record(game.metrics)
    state_bytes, action_bytes, reward_bytes = state_type.itemsize, action_type.itemsize, reward_type.itemsize
    open_tables, open_fields = opener(numba_type(game.tables)), opener(numba_type(fields))
    rules: list[Any] = [getattr(game, name) for name in RULES]
    reset_rule, step_rule, observe_rule, legal_rule, potential_rule, measure_rule = rules[:6]
    scripted_rule, cell_rule, resample_hidden_rule = rules[6:]

    def reset(buffers: EnvBuffers, first: int, last: int, slot: int) -> int:
        for index in range(first, last):
            reset_rule(record_at(state_type, _enter(buffers, first, index)), open_tables(buffers.tables))
        return STATUS_OK

    def step(buffers: EnvBuffers, first: int, last: int, slot: int) -> int:
        states, actions, rewards = address(buffers.states, 0), address(buffers.actions, 0), address(buffers.channels, 0)
        playing, hold, most = (
            flat_slice(buffers.progress, first & -TILE_SIZE, 1),
            slot or buffers.frame_skip,
            buffers.max_steps,
        )
        lengths, outcomes, index = buffers.lengths, buffers.outcomes, first
        while index < last:  # this is tighter than a loop over a range, which a small rule notices
            state = record_at(state_type, states + index * state_bytes)
            action = record_at(action_type, actions + index * action_bytes)
            reward = record_at(reward_type, rewards + index * reward_bytes)
            playing[0], length = index, flat_slice(lengths, index, 1)
            until = min(length[0] + hold, most)
            while True:
                ending = step_rule(state, open_tables(buffers.tables), action, reward)
                length[0] += 1
                if ending != ONGOING or length[0] >= until:
                    break
            flat_slice(outcomes, index, 1)[0] = CUTOFF if ending == ONGOING and length[0] >= most else ending
            index += 1
        return STATUS_OK

    def observe(buffers: EnvBuffers, first: int, last: int, slot: int) -> int:
        for index in range(first, last):
            out = shifted(open_fields(buffers.fields), index * buffers.observations.strides[0])
            observe_rule(record_at(state_type, _enter(buffers, first, index)), open_tables(buffers.tables), out)
        return STATUS_OK

    def legal(buffers: EnvBuffers, first: int, last: int, slot: int) -> int:
        start, width = buffers.slots[slot].start, buffers.slots[slot].width
        for index in range(first, last):
            skip = row_slice(buffers.skips, index, 0, 2)
            if skip[0] < slot < skip[1]:
                continue
            state = record_at(state_type, _enter(buffers, first, index))
            action = record_at(action_type, _row(buffers.actions, index))
            mask = row_slice(buffers.masks, index, start, width)
            if width == 2:
                mask[0] = mask[1] = True
            else:
                fill_bytes(mask, 1)
            wanted = _or_zero(legal_rule(state, open_tables(buffers.tables), action, slot, mask))
            skip[0], skip[1] = slot, min(wanted, len(buffers.slots))
            if wanted > slot:
                end = buffers.slots[wanted].start if wanted < len(buffers.slots) else len(buffers.unused_masks)
                copy_bytes(address(mask, 0), address(buffers.unused_masks, start), end - start)
        return STATUS_OK

    def potential(buffers: EnvBuffers, first: int, last: int, slot: int) -> int:
        for index in range(first, last):
            state = record_at(state_type, _enter(buffers, first, index))
            buffers.potentials[index] = potential_rule(state, open_tables(buffers.tables))
        return STATUS_OK

    def measure(buffers: EnvBuffers, first: int, last: int, slot: int) -> int:
        for index in range(first, last):
            state = record_at(state_type, _enter(buffers, first, index))
            measure_rule(state, open_tables(buffers.tables), record_at(metrics_type, _row(buffers.metrics, index)))
        return STATUS_OK

    def scripted(buffers: EnvBuffers, first: int, last: int, slot: int) -> int:
        for index in range(first, last):
            state = record_at(state_type, _enter(buffers, first, index))
            scripted_rule(state, open_tables(buffers.tables), record_at(action_type, _row(buffers.actions, index)))
        return STATUS_OK

    def cell(buffers: EnvBuffers, first: int, last: int, slot: int) -> int:
        for index in range(first, last):
            buffers.cells[index] = cell_rule(
                record_at(state_type, _enter(buffers, first, index)), open_tables(buffers.tables)
            )
        return STATUS_OK

    def resample_hidden(buffers: EnvBuffers, first: int, last: int, slot: int) -> int:
        for index in range(first, last):
            resample_hidden_rule(record_at(state_type, _enter(buffers, first, index)), open_tables(buffers.tables))
        return STATUS_OK

    entry_points = (reset, step, observe, legal, potential, measure, scripted, cell, resample_hidden)
    return dict(zip(RULES, entry_points, strict=True))


@intrinsic
def _or_zero(typing: Any, result: Any) -> Any:
    """For a rule that may return a whole number or nothing."""
    maybe = types.Optional(types.int64)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        given = context.make_helper(builder, maybe, context.cast(builder, values[0], result, maybe))
        return builder.select(cgutils.as_bool_bit(builder, given.valid), given.data, WORD(0))

    return types.int64(result), emit


@rule
def is_skipped(buffers: EnvBuffers, game: int, slot: int) -> bool:
    """Whether `legal` has said that the action does not use this slot."""
    skip = row_slice(buffers.skips, game, 0, 2)
    return bool(skip[0] <= slot < skip[1])


@rule
def _row(array: NDArray[Any], index: int) -> int:
    start: int = address(array, index * array.shape[1])
    return start


@rule
def _enter(buffers: EnvBuffers, first: int, index: int) -> int:
    """Note which game is being played, and return the address of its state."""
    flat_slice(buffers.progress, first & -TILE_SIZE, 1)[0] = index
    return _row(buffers.states, index)
