"""The arrays through which a game's rules exchange data with everything else, with one row for each env."""

import math
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from playmill.jit.bundle import Bundle
from playmill.jit.compiler import rule
from playmill.jit.memory import aligned_zeros, row_slice
from playmill.kit.actions import ActionLayout, Slot
from playmill.kit.game import Game
from playmill.kit.observations import ObservationLayout
from playmill.kit.record_types import Array, as_numpy, dtype_of
from playmill.utils.array_types import BoolArray, Float32Array, Float64Array, Int64Array

# Envs are worked on in tiles of this many, so that their states and a network's activations stay in the CPU's cache.
# It must be a power of two.
TILE_SIZE = 64

# The columns of `EnvBuffers.progress`.
CURRENT_ENV = 0  # the env whose rule is running, or was when it raised
FAILED_ENTRY_POINT = 1  # the address of the entry point that raised
EXCEPTION = 2  # the address of its exception, or 0 if none has raised


class EnvBuffers(Bundle):
    """The inputs and outputs of a game's entry points, for a number of envs.

    States and actions are held as raw rows, so this has the same Numba type for every game. The loops that take it are
    therefore compiled once.
    """

    states: NDArray[np.uint8]  # (envs, bytes of the state record)
    lengths: Int64Array  # (envs,): calls of `step` so far in the episode
    observations: Float32Array  # (envs, observation size)
    masks: BoolArray  # (envs, action width)
    unused_masks: BoolArray  # (action width,): the mask of a skipped slot, which allows option 0 or no real number
    skips: Int64Array  # (envs, 2): the slot that `legal` was last called for, and the slot that it skipped to
    actions: NDArray[np.int32]  # (envs, slots)
    real_actions: Float32Array  # the memory of `actions`, viewed as floats
    channels: Float64Array  # (envs, reward channels): what `step` adds its rewards to
    outcomes: Int64Array  # (envs,): ONGOING, SUCCESS, FAILURE or CUTOFF (truncated) after the last step
    potentials: Float64Array  # (envs,)
    metrics: Float64Array  # (envs, metrics)
    cells: Int64Array  # (envs,): what the `cell` rule returned, for Go-Explore search
    progress: Int64Array  # (tiles, TILE_SIZE): three columns are used; the padding keeps tiles on separate cache lines
    slots: Array[Slot]
    max_steps: int
    frame_skip: int = 1

    # For several players; see `seats.py`.
    players: int = 1
    objective_channel: int = 0  # its index
    seats: Int64Array  # (envs,): the seat that moves next
    own_seats: Int64Array  # (envs,): the seat whose rewards and results are reported
    margins: Float64Array  # (envs,): the own seat's return so far, less the mean of the others'
    seat_channels: Float64Array  # (envs, reward channels × players): what `step` adds its rewards to
    joint_actions: NDArray[np.int32]  # (envs, players × slots): the choices so far in a simultaneous move

    tables: int = 0  # the address of the game's tables
    observation_fields: int = 0  # the address of a bundle with the observation's fields in the first env's row

    # The address of each entry point, or 0 if the game has no such rule.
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
    """Allocate buffers for `count` envs, each with `state` bytes of state, `rewards` channels and `metrics` metrics."""
    actions = aligned_zeros((count, len(action.slots)), np.int32)
    slots = as_numpy(action.slots)
    first_options = slots["start"][slots["real_index"] < 0]
    return EnvBuffers(
        states=aligned_zeros((count, state), np.uint8),
        lengths=aligned_zeros((count,), np.int64),
        observations=aligned_zeros((count, observation.size), np.float32),
        masks=np.ones((count, action.width), np.bool_),
        unused_masks=np.isin(np.arange(action.width), first_options),
        skips=aligned_zeros((count, 2), np.int64),
        actions=actions,
        real_actions=actions.view(np.float32),
        channels=aligned_zeros((count, rewards), np.float64),
        outcomes=aligned_zeros((count,), np.int64),
        potentials=aligned_zeros((count,), np.float64),
        metrics=aligned_zeros((count, metrics), np.float64),
        cells=aligned_zeros((count,), np.int64),
        progress=aligned_zeros((math.ceil(count / TILE_SIZE), TILE_SIZE), np.int64),
        slots=action.slots,
        max_steps=np.iinfo(np.int64).max,
        seats=aligned_zeros((count,), np.int64),
        own_seats=aligned_zeros((count,), np.int64),
        margins=aligned_zeros((count,), np.float64),
        seat_channels=np.zeros((count, 0)),
        joint_actions=np.zeros((count, 0), np.int32),
    )


def buffers_for(game: Game, count: int) -> EnvBuffers:
    """Allocate buffers for `count` envs of a game. `compile_rules` or `InterpretedRules` then sets the entry points."""
    buffers = allocate_buffers(
        game.observation_layout,
        game.action_layout,
        count,
        state=dtype_of(game.state).itemsize,
        rewards=len(game.rewards),
        metrics=len(game.all_metrics),
    )
    if game.max_steps is not None:
        buffers.max_steps = game.max_steps
    buffers.frame_skip = game.frame_skip
    if game.players > 1:
        buffers.players = game.players
        buffers.objective_channel = list(game.rewards).index(game.objective_channel)
        buffers.seat_channels = aligned_zeros((count, len(game.rewards) * game.players), np.float64)
        buffers.joint_actions = aligned_zeros((count, game.players * len(buffers.slots)), np.int32)
    return buffers


def reward_record(game: Game) -> np.dtype[Any]:
    """Return the dtype of the `reward` that `step` adds to. With several players, each channel is an array by seat."""
    shape = (game.players,) if game.players > 1 else ()
    return np.dtype([(name, np.float64, shape) for name in game.rewards], align=True)


def float64_record(names: Iterable[str]) -> np.dtype[Any]:
    """Return the dtype by which a rule sees a row of `metrics`: a float64 field for each name."""
    return np.dtype([(name, np.float64) for name in names], align=True)


@rule
def is_skipped(buffers: EnvBuffers, env: int, slot: int) -> bool:
    """Return whether `legal` has said that the env's action does not use this slot."""
    skip = row_slice(buffers.skips, env, 0, 2)
    return bool(skip[0] <= slot < skip[1])
