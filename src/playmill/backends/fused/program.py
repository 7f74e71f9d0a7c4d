"""`Program`: a plan with its memory allocated and its functions compiled, as the kernels run it."""

import functools
from collections.abc import Callable
from typing import Any

import numba
import numpy as np

from playmill.backends.fused.plan import Call, Plan, padded
from playmill.backends.fused.products import ROW_BLOCK
from playmill.backends.fused.tile import FLOAT_BYTES, Frame, Sample, Tensor, Tile, frame_at, sample_at
from playmill.envs.runtime import check_memory
from playmill.jit import cache
from playmill.jit.bundle import Bundle, bundle_address, numba_type
from playmill.jit.compiler import fastmath
from playmill.jit.jobs import STATUS_OK
from playmill.jit.memory import address, aligned_zeros, call, copy_bytes
from playmill.kit.record_types import Array, Record, as_numpy, dtype_of, records
from playmill.nn.graph import BOTH, ancestors
from playmill.nn.model import Network
from playmill.nn.ops import Recurrent
from playmill.utils.array_types import Float32Array

_TILE_TYPE = numba.from_dtype(dtype_of(Tile))


class Instruction(Record):
    """A call of a compiled function `(arguments, tile)`."""

    function: int  # these two are addresses
    arguments: int
    heads: int  # for which it is needed


class Program(Bundle):
    """A network's passes, its parameters, and a tile for each thread."""

    forward: Array[Instruction]
    backward: Array[Instruction]
    refresh: Array[Instruction]
    tiles: Array[Tile]
    tile_size: int  # the most samples in a tile

    # The heads' outputs. One that the network lacks has a width of 0.
    policy: Tensor
    values: Tensor
    dueling: Tensor
    auxiliary: Tensor

    # The parts of the agent's memory, in floats. See `MemoryParts`.
    observation_size: int
    history_start: int
    state_start: int
    memory_size: int

    # The tiles hold the addresses of these.
    parameters: Float32Array
    weight_copies: Float32Array
    zeros: Float32Array
    workspace: Float32Array  # (threads, floats)


def compile_op(function: Callable[..., int], arguments: Bundle, num_integers: int = 0) -> int:
    """Return the address of a function `(arguments, tile, *integers)`. It is compiled if the disk cache lacks it."""
    return _compile(function, numba_type(arguments), num_integers)


@functools.cache
def _compile(function: Callable[..., int], arguments_type: Any, num_integers: int) -> int:
    return cache.address_of(function, [arguments_type, _TILE_TYPE, *[numba.int64] * num_integers])


def allocate_program(plan: Plan, model: Network, threads: int) -> Program:
    """Return a finished plan's program, with parameters of zero. The plan must live as long as the program does."""
    policy, values, dueling, auxiliary = (plan.input(op) if op else plan.tensor(1, 0) for op in plan.graph.outputs)
    num_frames = model.frames
    observation_size = len(model.transform.shift)
    sizes = {  # in floats, by the field of `Tile` that holds the address
        "memory": plan.memory_size,
        "scratch_a": plan.scratch_size,
        "scratch_b": plan.scratch_size,
        "scales": ROW_BLOCK,
        "samples": padded(plan.tile_size * dtype_of(Sample).itemsize // FLOAT_BYTES),
        "frames": padded(plan.tile_size * num_frames * dtype_of(Frame).itemsize // FLOAT_BYTES),
        "unpacked": padded(observation_size),
    }
    check_memory(FLOAT_BYTES * threads * sum(sizes.values()), "Lower threads, or the network's sizes.")

    # The recurrent layers always run, so that the whole state advances.
    heads = plan.graph.heads | dict.fromkeys(ancestors(*(op for op in plan.graph if isinstance(op, Recurrent))), BOTH)

    def instructions(calls: list[Call]) -> Array[Instruction]:
        table = records(Instruction, len(calls))
        for index, (function, arguments, op) in enumerate(calls):
            as_numpy(table)[index] = (compile_op(function, arguments), bundle_address(arguments), heads[op])
        return table

    parts = model.memory_parts
    program = Program(
        forward=instructions(plan.forward),
        backward=instructions(plan.backward[::-1]),
        refresh=instructions(plan.refresh),
        tiles=records(Tile, threads),
        tile_size=plan.tile_size,
        policy=policy,
        values=values,
        dueling=dueling,
        auxiliary=auxiliary,
        observation_size=observation_size,
        history_start=parts.age,
        state_start=parts.age + parts.history,
        memory_size=sum(parts),
        parameters=aligned_zeros((plan.num_parameters,), np.float32),
        weight_copies=aligned_zeros((plan.num_weight_copies,), np.float32),
        zeros=aligned_zeros((max(plan.max_row_size, observation_size, parts.state),), np.float32),
        workspace=aligned_zeros((threads, sum(sizes.values())), np.float32),
    )

    tiles = as_numpy(program.tiles)
    tiles["num_frames"] = num_frames
    for name in ("parameters", "weight_copies", "zeros"):
        tiles[name] = getattr(program, name).ctypes.data
    addresses = program.workspace.ctypes.data + program.workspace.strides[0] * np.arange(threads)
    for name, size in sizes.items():
        tiles[name] = addresses
        addresses += FLOAT_BYTES * size
    return program


@fastmath
def run(instructions: Array[Instruction], tile: Tile, heads: int) -> None:
    """Make those calls of a pass that `heads` depend on."""
    for index in range(len(instructions)):
        instruction = instructions[index]
        if instruction.heads & heads:
            call(instruction.function, (instruction.arguments, tile))


def refresh_kernel(program: Program, index: int, worker: int) -> int:
    """Rebuild the copies of one weight."""
    instruction = program.refresh[index]
    call(instruction.function, (instruction.arguments, program.tiles[worker]))
    return STATUS_OK


@fastmath
def step_forward(
    program: Program, tile: Tile, observations: Float32Array, memory: Float32Array, first: int, last: int, heads: int
) -> None:
    """Run the network for the rows from `first` to `last`, and advance the agent's memory in those rows by a step.

    The caller sets the tile's `noise_heads`, and with those the samples' noise seeds.
    """
    size = program.observation_size
    tile.size = last - first
    tile.sequences = tile.size
    tile.is_training = False
    for sample in range(tile.size):
        set_frame(tile, sample, 0, address(observations, (first + sample) * size))
    if program.memory_size == 0:
        run(program.forward, tile, heads)
        return

    for sample in range(tile.size):
        row = memory[first + sample]
        for frame in range(1, tile.num_frames):
            set_frame(tile, sample, frame, address(row, program.history_start + (frame - 1) * size))
        sample_at(tile, sample).state = address(row, program.state_start)
        sample_at(tile, sample).episode_steps = row[0] if program.history_start else 0

    run(program.forward, tile, heads)  # this replaces the recurrent state

    for sample in range(tile.size):
        row = memory[first + sample]
        if program.history_start:
            row[0] += 1
        if tile.num_frames > 1:
            history = address(row, program.history_start)
            copy_bytes(history + FLOAT_BYTES * size, history, FLOAT_BYTES * size * (tile.num_frames - 2))
            copy_bytes(history, address(observations, (first + sample) * size), FLOAT_BYTES * size)


@fastmath
def set_frame(tile: Tile, sample: int, frame: int, floats_address: int) -> None:
    """Make a row of floats one of a sample's frames."""
    target = frame_at(tile, sample, frame)
    target.address = floats_address
    target.is_packed = False
