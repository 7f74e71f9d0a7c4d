"""The compiled loops that step a tile of envs of any game: rewards, the ends of episodes, resets and checks.

A function here that returns a bool returns False after a fault of the game, which it has recorded for `faults.py`.
A tile is a block of `TILE_SIZE` adjacent envs. `start` and `stop` are the first env and the one after the last, within
one tile. The outcome `CUTOFF` is truncation, and a "case" is one of a game's numbered levels.
"""

import enum
import math

import numpy as np
from numpy.typing import NDArray

from playmill.jit.bundle import Bundle
from playmill.jit.compiler import fastmath
from playmill.jit.jobs import STATUS_ERROR, STATUS_OK
from playmill.jit.memory import address, aligned_zeros, copy_bytes, copy_rows, fill_bytes, flat_slice, record_at
from playmill.kit.buffers import CURRENT_ENV, TILE_SIZE, EnvBuffers
from playmill.kit.entry_points import call_rule
from playmill.kit.game import CUTOFF, ONGOING, SUCCESS
from playmill.kit.observations import ObservationLayout
from playmill.kit.record_types import Array, dtype_of, records
from playmill.kit.rng import Rng, next_word
from playmill.utils.array_types import BoolArray, Float32Array, Float64Array, Int64Array
from playmill.utils.game_results import MAX_DRAW_MARGIN

# The columns of an episode's result. The reward channels follow, and then the metrics.
EPISODES, SUCCESSES, LENGTH, FIRST_CHANNEL = range(4)

_RNG_DTYPE = dtype_of(Rng)
_CHUNK_FLOATS = 2048  # observations are cleared, written and checked in chunks that stay in the L1 cache
_MAX_FLOAT32 = np.finfo(np.float32).max


class Fault(enum.IntEnum):
    """The ways in which a game can break its contract."""

    NONE = 0
    RULE_RAISED = 1
    INVALID_OBSERVATION = 2
    INVALID_REWARD = 3
    INVALID_OUTCOME = 4
    INVALID_METRIC = 5
    EMPTY_MASK = 6
    ILLEGAL_ACTION = 7


class VecBuffers(Bundle):
    """The arrays of a vector env, as kernels get them. Each has a row per env, unless a comment gives its shape."""

    buffers: EnvBuffers  # what the game's rules read and write
    num_envs: int  # how many rows are in use

    # The episodes in progress
    episode_rngs: Array[Rng]  # from which each of an env's episodes is seeded
    agent_rngs: Array[Rng]  # what the agent draws from, seeded with each episode
    last_potentials: Float64Array
    channel_returns: Float64Array  # (envs, channels), unweighted
    is_untrusted: BoolArray  # whether the episode was read from a checkpoint

    # The results of the last step, and of each env's last finished episode
    rewards: Float32Array  # weighted and shaped
    final_observations: Float32Array
    final_states: NDArray[np.uint8]  # it has no rows unless they are wanted
    last_results: Float64Array  # (envs, columns of a result)
    totals: Float64Array  # the sum of the results since they were last taken
    faults: Int64Array  # (tiles, 3): the fault, the env and the slot

    # The next episodes
    stages: NDArray[np.int32]
    cases: NDArray[np.int32]  # an entry goes back to -1 once it has been used
    needs_reset: BoolArray  # the argument of `reset_kernel`
    is_moving: BoolArray  # the argument of `step_some_kernel`

    # Scratch
    reward_sums: Float64Array
    done_envs: Int64Array

    # What is known about the game
    reward_weights: Float64Array  # (channels,)
    rng_offsets: Int64Array  # the byte offset of each generator in a state
    observation_low: Float32Array  # (envs_per_chunk × observation size,)
    observation_high: Float32Array
    envs_per_chunk: int
    discount: float = 1.0  # for shaping
    survival: bool = False
    is_competitive: bool = False  # the last two metrics are then the margin and the draw
    stage_offset: int = -1  # the byte offset of the stage in a state, or -1 if there is none
    case_offset: int = -1
    has_masks: bool = False  # whether a mask may forbid anything

    # The arguments of the kernels in `action_kernels`
    choose_start: int = 0  # the rows for which actions are chosen
    choose_stop: int = 0
    mask_slot: int = 0
    num_random_steps: int = 0


def allocate_vec_buffers(buffers: EnvBuffers, observation: ObservationLayout) -> VecBuffers:
    """Allocate the rest of a vector env's arrays, for as many envs, channels and metrics as `buffers` has."""
    num_envs, num_channels = buffers.channels.shape
    results_shape = (num_envs, FIRST_CHANNEL + num_channels + buffers.metrics.shape[1])
    high = np.full(observation.size, _MAX_FLOAT32)
    low = -high
    for block, columns in observation:
        if block.vocabulary:
            low[columns] = 0
            high[columns] = np.nextafter(np.float32(block.vocabulary), np.float32(0))
    envs_per_chunk = min(max(_CHUNK_FLOATS // observation.size, 1), TILE_SIZE)
    return VecBuffers(
        buffers=buffers,
        num_envs=num_envs,
        episode_rngs=records(Rng, num_envs),
        agent_rngs=records(Rng, num_envs),
        last_potentials=aligned_zeros((num_envs,), np.float64),
        channel_returns=aligned_zeros((num_envs, num_channels), np.float64),
        is_untrusted=np.zeros(num_envs, np.bool_),
        rewards=aligned_zeros((num_envs,), np.float32),
        final_observations=aligned_zeros(buffers.observations.shape, np.float32),
        final_states=buffers.states[:0].copy(),
        last_results=aligned_zeros(results_shape, np.float64),
        totals=aligned_zeros(results_shape, np.float64),
        faults=np.zeros((num_tiles(num_envs), 3), np.int64),
        stages=np.zeros(num_envs, np.int32),
        cases=np.full(num_envs, -1, np.int32),
        needs_reset=np.zeros(num_envs, np.bool_),
        is_moving=np.zeros(num_envs, np.bool_),
        reward_sums=aligned_zeros((num_envs,), np.float64),
        done_envs=aligned_zeros((num_envs,), np.int64),
        reward_weights=np.ones(num_channels),
        rng_offsets=np.zeros(0, np.int64),
        observation_low=np.tile(low, envs_per_chunk),
        observation_high=np.tile(high, envs_per_chunk),
        envs_per_chunk=envs_per_chunk,
    )


def num_tiles(num_rows: int) -> int:
    return (num_rows + TILE_SIZE - 1) // TILE_SIZE


@fastmath
def tile_bounds(num_rows: int, tile: int) -> tuple[int, int]:
    """Return the first row of a tile, and the one after its last."""
    return tile * TILE_SIZE, min(tile * TILE_SIZE + TILE_SIZE, num_rows)


@fastmath
def is_finite(number: float) -> bool:
    """Replace `math.isfinite`, which tests x − x. Fast math may simplify that to zero."""
    return abs(number) < math.inf


@fastmath
def record_fault(vec: VecBuffers, fault: Fault, env: int, slot: int) -> bool:
    """Note a fault for the env's tile. Return False, for the caller to pass on."""
    record = vec.faults[env // TILE_SIZE]
    record[0] = fault.value
    record[1] = env
    record[2] = slot
    return False


@fastmath
def run_rule(vec: VecBuffers, entry_point: int, start: int, stop: int, slot: int) -> bool:
    """Run one of the game's rules on some envs. An entry point of 0 is a rule that the game lacks."""
    if entry_point == 0 or call_rule(vec.buffers, entry_point, start, stop, slot):
        return True
    return record_fault(vec, Fault.RULE_RAISED, vec.buffers.progress[start // TILE_SIZE, CURRENT_ENV], slot)


@fastmath
def write_observations(vec: VecBuffers, start: int, stop: int, check: bool) -> bool:
    """Run the `observe` rule on zeroed rows. With `check`, all numbers must be finite and all ids in range."""
    width = vec.buffers.observations.shape[1]
    low = vec.observation_low
    high = vec.observation_high
    is_valid = True
    chunk_stop = start
    while chunk_stop < stop:  # a range with a step would divide, which slows a small game
        chunk_start = chunk_stop
        chunk_stop = min(chunk_start + vec.envs_per_chunk, stop)
        chunk = flat_slice(vec.buffers.observations, chunk_start * width, (chunk_stop - chunk_start) * width)
        fill_bytes(chunk, 0)
        if not run_rule(vec, vec.buffers.observe, chunk_start, chunk_stop, 0):
            return False
        if check:
            for index in range(len(chunk)):  # without branches, so that it is vectorised
                is_valid &= (low[index] <= chunk[index]) & (chunk[index] <= high[index])
    return is_valid or record_fault(vec, Fault.INVALID_OBSERVATION, start, 0)


@fastmath
def seed_rngs(vec: VecBuffers, env: int) -> None:
    """Seed the agent's generator, and each one in the state, from the env's stream of episodes."""
    vec.agent_rngs[env].splitmix_word = next_word(vec.episode_rngs[env])
    for offset in vec.rng_offsets:
        rng = record_at(_RNG_DTYPE, address(vec.buffers.states[env], offset))
        rng.splitmix_word = next_word(vec.episode_rngs[env])


@fastmath
def reset_env(vec: VecBuffers, env: int) -> bool:
    """Start an env's next episode. The caller writes its observation."""
    buffers = vec.buffers
    state = buffers.states[env]
    fill_bytes(state, 0)
    seed_rngs(vec, env)
    if vec.stage_offset >= 0:
        copy_bytes(address(state, vec.stage_offset), address(vec.stages, env), vec.stages.itemsize)
    if vec.case_offset >= 0:
        copy_bytes(address(state, vec.case_offset), address(vec.cases, env), vec.cases.itemsize)
        vec.cases[env] = -1
    buffers.lengths[env] = 0
    vec.is_untrusted[env] = False
    fill_bytes(vec.channel_returns[env], 0)
    if not (run_rule(vec, buffers.reset, env, env + 1, 0) and run_rule(vec, buffers.potential, env, env + 1, 0)):
        return False
    vec.last_potentials[env] = buffers.potentials[env]
    return True


@fastmath
def _record_result(vec: VecBuffers, env: int, success: bool) -> bool:
    """Write the result of an episode that has ended, with its metrics, and add it to the env's totals."""
    buffers = vec.buffers
    fill_bytes(buffers.metrics[env], 0)
    if not run_rule(vec, buffers.measure, env, env + 1, 0):
        return False
    if vec.is_competitive:
        margin = buffers.margins[env]
        buffers.metrics[env, -2] = margin
        buffers.metrics[env, -1] = abs(margin) <= MAX_DRAW_MARGIN
        success = margin > MAX_DRAW_MARGIN
    result = vec.last_results[env]
    result[EPISODES] = 1.0
    result[SUCCESSES] = success
    result[LENGTH] = buffers.lengths[env]
    num_channels = len(vec.reward_weights)
    for channel in range(num_channels):
        result[FIRST_CHANNEL + channel] = vec.channel_returns[env, channel]
    for metric in range(buffers.metrics.shape[1]):
        if not is_finite(buffers.metrics[env, metric]):
            return record_fault(vec, Fault.INVALID_METRIC, env, 0)
        result[FIRST_CHANNEL + num_channels + metric] = buffers.metrics[env, metric]
    for column in range(len(result)):
        vec.totals[env, column] += result[column]
    return True


@fastmath
def _end_episode(vec: VecBuffers, env: int) -> bool:
    """Keep the final observation and the result of an episode that has ended, and start the next."""
    outcome = vec.buffers.outcomes[env]
    if not ONGOING < outcome <= CUTOFF:
        return record_fault(vec, Fault.INVALID_OUTCOME, env, 0)
    truncated = outcome == CUTOFF
    if not write_observations(vec, env, env + 1, truncated):  # no network sees a terminal state, so it is not checked
        return False
    copy_rows(vec.final_observations, env, vec.buffers.observations, env, 1)
    if len(vec.final_states):
        copy_rows(vec.final_states, env, vec.buffers.states, env, 1)
    success = outcome == SUCCESS or (truncated and vec.survival)
    return _record_result(vec, env, success) and reset_env(vec, env)


@fastmath
def _compute_rewards(vec: VecBuffers, start: int, stop: int) -> bool:
    """Compute reward = Σ weight × channel + discount × potential − last potential, and add to the returns.

    The potential of a terminal state counts as 0. Each loop is over envs and has no branch, so that it is vectorised.
    """
    buffers = vec.buffers
    count = stop - start
    num_channels = len(vec.reward_weights)
    channels = flat_slice(buffers.channels, start * num_channels, count * num_channels)
    returns = flat_slice(vec.channel_returns, start * num_channels, count * num_channels)
    for index in range(len(channels)):
        returns[index] += channels[index]

    sums = flat_slice(vec.reward_sums, start, count)
    fill_bytes(sums, 0)
    for channel in range(num_channels):
        weight = vec.reward_weights[channel]
        for row in range(count):
            sums[row] += weight * flat_slice(channels, row * num_channels + channel, 1)[0]

    if buffers.potential != 0:
        outcomes = flat_slice(buffers.outcomes, start, count)
        potentials = flat_slice(buffers.potentials, start, count)
        last_potentials = flat_slice(vec.last_potentials, start, count)
        for row in range(count):
            not_terminal = (outcomes[row] == ONGOING) | (outcomes[row] == CUTOFF)
            sums[row] += (vec.discount * potentials[row] if not_terminal else 0.0) - last_potentials[row]
            last_potentials[row] = potentials[row]

    rewards = flat_slice(vec.rewards, start, count)
    all_finite = True
    for row in range(count):
        rewards[row] = sums[row]
        all_finite &= abs(sums[row]) <= _MAX_FLOAT32
    if not all_finite:
        for row in range(count):
            if not abs(sums[row]) <= _MAX_FLOAT32:
                return record_fault(vec, Fault.INVALID_REWARD, start + row, 0)
    return True


@fastmath
def step_envs(vec: VecBuffers, start: int, stop: int) -> bool:
    """Play the actions in the buffers. An env whose episode ends is reset, and observes its new episode."""
    buffers = vec.buffers
    count = stop - start
    num_channels = len(vec.reward_weights)
    fill_bytes(flat_slice(buffers.channels, start * num_channels, count * num_channels), 0)
    if not (run_rule(vec, buffers.step, start, stop, 0) and run_rule(vec, buffers.potential, start, stop, 0)):
        return False
    if not _compute_rewards(vec, start, stop):
        return False

    # Every env is written to the list, but only one that is done is kept. A branch here could not be predicted.
    outcomes = flat_slice(buffers.outcomes, start, count)
    done_envs = flat_slice(vec.done_envs, start, count)
    num_done = 0
    for row in range(len(outcomes)):
        flat_slice(done_envs, num_done, 1)[0] = start + row
        num_done += outcomes[row] != ONGOING
    for index in range(num_done):
        if not _end_episode(vec, done_envs[index]):
            return False
    return write_observations(vec, start, stop, True)


def reset_kernel(vec: VecBuffers, tile: int, worker: int) -> int:
    """Reset the envs that `needs_reset` marks."""
    start, stop = tile_bounds(vec.num_envs, tile)
    for env in range(start, stop):
        if vec.needs_reset[env] and not (reset_env(vec, env) and write_observations(vec, env, env + 1, True)):
            return STATUS_ERROR
    return STATUS_OK


def step_kernel(vec: VecBuffers, tile: int, worker: int) -> int:
    start, stop = tile_bounds(vec.num_envs, tile)
    return STATUS_OK if step_envs(vec, start, stop) else STATUS_ERROR


def step_some_kernel(vec: VecBuffers, tile: int, worker: int) -> int:
    """Step the envs that `is_moving` marks, a run of adjacent ones at a time. The others get no reward."""
    run_start, stop = tile_bounds(vec.num_envs, tile)
    for env in range(run_start, stop + 1):
        if env < stop and vec.is_moving[env]:
            continue
        if run_start < env and not step_envs(vec, run_start, env):
            return STATUS_ERROR
        run_start = env + 1
        if env < stop:
            vec.rewards[env] = 0
            vec.buffers.outcomes[env] = ONGOING
            fill_bytes(vec.buffers.channels[env], 0)
    return STATUS_OK


def observe_kernel(vec: VecBuffers, tile: int, worker: int) -> int:
    start, stop = tile_bounds(vec.num_envs, tile)
    return STATUS_OK if write_observations(vec, start, stop, True) else STATUS_ERROR


def resample_kernel(vec: VecBuffers, tile: int, worker: int) -> int:
    """Seed the generators in each state anew, and let the game redraw what is hidden."""
    start, stop = tile_bounds(vec.num_envs, tile)
    for env in range(start, stop):
        seed_rngs(vec, env)
    return STATUS_OK if run_rule(vec, vec.buffers.resample_hidden, start, stop, 0) else STATUS_ERROR


KERNELS = (reset_kernel, step_kernel)  # those that any play needs
