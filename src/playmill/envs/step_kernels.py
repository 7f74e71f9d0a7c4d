"""The compiled loops that step a tile of any game: endings, restarts, rewards and checks."""

import enum
import math

import numpy as np
from numpy.typing import NDArray

from playmill.jit.bundle import Bundle
from playmill.jit.compiler import fastmath
from playmill.jit.jobs import STATUS_ERROR, STATUS_OK
from playmill.jit.memory import (
    address,
    aligned_zeros,
    copy_bytes,
    copy_rows,
    fill_bytes,
    flat_slice,
    record_at,
)
from playmill.kit.entry_points import CURRENT_ENV, TILE_SIZE, EnvBuffers, call_rule
from playmill.kit.game import CUTOFF, ONGOING, SUCCESS
from playmill.kit.observations import ObservationLayout
from playmill.kit.records import Array, dtype_of, records
from playmill.kit.rng import Rng, next_word
from playmill.utils.array_types import BoolArray, Float32Array, Float64Array, Int64Array

# Columns of an episode's result. Its reward channels follow, and then its metrics.
EPISODES, SUCCESSES, LENGTH, FIRST_CHANNEL = range(4)

_RNG = dtype_of(Rng)
_STRETCH = 2048  # numbers of observations that are cleared, written and checked while in the nearest cache
_LARGEST_FLOAT = np.finfo(np.float32).max


class Fault(enum.IntEnum):
    NONE = 0
    RAISED = 1
    OBSERVATION = 2
    REWARD = 3
    ENDING = 4
    METRIC = 5
    EMPTY_MASK = 6
    ILLEGAL_ACTION = 7


class Games(Bundle):
    """A board, and the bookkeeping around it. An array has a row for each game unless it says otherwise."""

    buffers: EnvBuffers
    count: int  # how many rows are in play
    seeders: Array[Rng]  # each seeds its game's episodes
    players: Array[Rng]  # what a player draws from, seeded with each episode
    rewards: Float32Array  # of the last step: weighted and shaped
    sums: Float64Array  # scratch, as is the next
    ended: Int64Array
    final_observations: Float32Array  # of the last episode that ended
    last_potentials: Float64Array
    earned: Float64Array  # by channel, in this episode so far
    results: Float64Array  # of the last episode that ended
    totals: Float64Array  # the sum of the results since they were last read
    restarting: BoolArray
    from_file: BoolArray  # whether the episode under way was read from a checkpoint
    stages: NDArray[np.int32]  # for each game's next episode
    cases: NDArray[np.int32]  # the same, and then -1 again
    final_states: NDArray[np.uint8]  # of the last episode that ended; without rows, unless someone is watching
    faults: Int64Array  # (tiles, 3): the fault, the game and the slot
    streams: Int64Array  # byte offsets of the random streams in a state
    weights: Float64Array  # by channel
    lows: Float32Array  # for each number in a stretch of observations
    highs: Float32Array
    stretch: int  # games
    discount: float = 1.0  # for shaping
    survival: bool = False
    stage_offset: int = -1  # in bytes, of the stage in a state, if there is one
    case_offset: int = -1
    masked: bool = False  # whether the board's masks may hold a false
    steps: int = 0  # for `random_play_kernel`
    first: int = 0  # the rows that `chosen_bounds` gives
    last: int = 0


def allocate_games(buffers: EnvBuffers, observation: ObservationLayout) -> Games:
    count = len(buffers.lengths)
    result_shape = (count, FIRST_CHANNEL + buffers.channels.shape[1] + buffers.metrics.shape[1])
    highs = np.full(observation.size, _LARGEST_FLOAT)
    lows = -highs
    for block, columns in observation:
        if block.vocabulary:
            lows[columns], highs[columns] = 0, np.nextafter(np.float32(block.vocabulary), np.float32(0))
    stretch = min(max(_STRETCH // observation.size, 1), TILE_SIZE)
    return Games(
        buffers=buffers,
        count=count,
        seeders=records(Rng, count),
        players=records(Rng, count),
        rewards=aligned_zeros((count,), np.float32),
        sums=aligned_zeros((count,), np.float64),
        ended=aligned_zeros((count,), np.int64),
        final_observations=aligned_zeros(buffers.observations.shape, np.float32),
        last_potentials=aligned_zeros((count,), np.float64),
        earned=aligned_zeros(buffers.channels.shape, np.float64),
        results=aligned_zeros(result_shape, np.float64),
        totals=aligned_zeros(result_shape, np.float64),
        restarting=np.zeros(count, np.bool_),
        from_file=np.zeros(count, np.bool_),
        stages=np.zeros(count, np.int32),
        cases=np.full(count, -1, np.int32),
        final_states=buffers.states[:0].copy(),
        faults=np.zeros((len(buffers.progress), 3), np.int64),
        streams=np.zeros(0, np.int64),
        weights=np.ones(buffers.channels.shape[1]),
        lows=np.tile(lows, stretch),
        highs=np.tile(highs, stretch),
        stretch=stretch,
    )


@fastmath
def tile_bounds(count: int, tile: int) -> tuple[int, int]:
    return tile * TILE_SIZE, min(tile * TILE_SIZE + TILE_SIZE, count)


@fastmath
def is_finite(number: float) -> bool:
    """`math.isfinite` tests x − x, which a routine's reordering may simplify to zero."""
    return abs(number) < math.inf


@fastmath
def fail(games: Games, fault: Fault, game: int, slot: int) -> bool:
    record = games.faults[game // TILE_SIZE]
    record[0], record[1], record[2] = fault.value, game, slot
    return False


@fastmath
def run_rule(games: Games, entry_point: int, first: int, last: int, slot: int) -> bool:
    if entry_point == 0 or call_rule(games.buffers, entry_point, first, last, slot):
        return True
    return fail(games, Fault.RAISED, games.buffers.progress[first // TILE_SIZE, CURRENT_ENV], slot)


@fastmath
def observe(games: Games, first: int, last: int, check: bool) -> bool:
    width = games.buffers.observations.shape[1]
    sound, lows, highs, end = True, games.lows, games.highs, first
    while end < last:  # a range with a step would divide, which a small game notices
        start, end = end, min(end + games.stretch, last)
        numbers = flat_slice(games.buffers.observations, start * width, (end - start) * width)
        fill_bytes(numbers, 0)
        if not run_rule(games, games.buffers.observe, start, end, 0):
            return False
        for index in range(len(numbers) if check else 0):
            sound &= (lows[index] <= numbers[index]) & (numbers[index] <= highs[index])
    return sound or fail(games, Fault.OBSERVATION, first, 0)


@fastmath
def _seed_streams(games: Games, game: int) -> None:
    games.players[game].splitmix_word = next_word(games.seeders[game])
    for offset in games.streams:
        record_at(_RNG, address(games.buffers.states[game], offset)).splitmix_word = next_word(games.seeders[game])


@fastmath
def restart(games: Games, game: int) -> bool:
    buffers = games.buffers
    state = buffers.states[game]
    fill_bytes(state, 0)
    _seed_streams(games, game)
    if games.stage_offset >= 0:
        copy_bytes(address(state, games.stage_offset), address(games.stages, game), games.stages.itemsize)
    if games.case_offset >= 0:
        copy_bytes(address(state, games.case_offset), address(games.cases, game), games.cases.itemsize)
        games.cases[game] = -1
    buffers.lengths[game] = 0
    games.from_file[game] = False
    fill_bytes(games.earned[game], 0)
    if not (
        run_rule(games, buffers.reset, game, game + 1, 0) and run_rule(games, buffers.potential, game, game + 1, 0)
    ):
        return False
    games.last_potentials[game] = buffers.potentials[game]
    return True


@fastmath
def _record_result(games: Games, game: int, success: bool) -> bool:
    buffers, result = games.buffers, games.results[game]
    fill_bytes(buffers.metrics[game], 0)
    if not run_rule(games, buffers.measure, game, game + 1, 0):
        return False
    result[EPISODES], result[SUCCESSES], result[LENGTH] = 1.0, success, buffers.lengths[game]
    channels = len(games.weights)
    for channel in range(channels):
        result[FIRST_CHANNEL + channel] = games.earned[game, channel]
    for metric in range(buffers.metrics.shape[1]):
        if not is_finite(buffers.metrics[game, metric]):
            return fail(games, Fault.METRIC, game, 0)
        result[FIRST_CHANNEL + channels + metric] = buffers.metrics[game, metric]
    for column in range(len(result)):
        games.totals[game, column] += result[column]
    return True


@fastmath
def _end_episode(games: Games, game: int) -> bool:
    ending = games.buffers.outcomes[game]
    if not ONGOING < ending <= CUTOFF:
        return fail(games, Fault.ENDING, game, 0)
    if not observe(games, game, game + 1, ending == CUTOFF):  # no network sees the other final states
        return False
    copy_rows(games.final_observations, game, games.buffers.observations, game, 1)
    if len(games.final_states):
        copy_rows(games.final_states, game, games.buffers.states, game, 1)
    success = ending == SUCCESS or (ending == CUTOFF and games.survival)
    return _record_result(games, game, success) and restart(games, game)


@fastmath
def _pay(games: Games, first: int, last: int) -> bool:
    """Weigh the channels and add the shaping. Each loop is over games, so that it can use vectors."""
    buffers, channels, count = games.buffers, len(games.weights), last - first
    paid, earned = (
        flat_slice(buffers.channels, first * channels, count * channels),
        flat_slice(games.earned, first * channels, 0),
    )
    sums, rewards, outcomes = (
        flat_slice(games.sums, first, count),
        flat_slice(games.rewards, first, count),
        flat_slice(buffers.outcomes, first, count),
    )
    for index in range(len(paid)):
        earned[index] += paid[index]
    fill_bytes(sums, 0)
    for channel in range(channels):
        weight = games.weights[channel]
        for row in range(count):
            sums[row] += weight * flat_slice(paid, row * channels + channel, 1)[0]
    potentials, before = flat_slice(buffers.potentials, first, count), flat_slice(games.last_potentials, first, count)
    for row in range(count if buffers.potential != 0 else 0):
        goes_on = (outcomes[row] == ONGOING) | (outcomes[row] == CUTOFF)
        sums[row] += (games.discount * potentials[row] if goes_on else 0.0) - before[row]
        before[row] = potentials[row]
    sound = True
    for row in range(count):
        rewards[row] = sums[row]
        sound &= abs(sums[row]) <= _LARGEST_FLOAT
    for row in range(0 if sound else count):
        if not abs(sums[row]) <= _LARGEST_FLOAT:
            return fail(games, Fault.REWARD, first + row, 0)
    return True


@fastmath
def advance(games: Games, first: int, last: int) -> bool:
    """Play the actions on the board. A game that ends restarts, and shows its new episode."""
    buffers, channels = games.buffers, len(games.weights)
    fill_bytes(flat_slice(buffers.channels, first * channels, (last - first) * channels), 0)
    if not (run_rule(games, buffers.step, first, last, 0) and run_rule(games, buffers.potential, first, last, 0)):
        return False
    if not _pay(games, first, last):
        return False
    outcomes, ended, count = (
        flat_slice(buffers.outcomes, first, last - first),
        flat_slice(games.ended, first, last - first),
        0,
    )
    # The next overwrites one that goes on, which saves a branch that cannot be predicted.
    for row in range(len(outcomes)):
        flat_slice(ended, count, 1)[0] = first + row
        count += outcomes[row] != ONGOING
    for index in range(count):
        if not _end_episode(games, ended[index]):
            return False
    return observe(games, first, last, True)


def restart_kernel(games: Games, tile: int, worker: int) -> int:
    first, last = tile_bounds(games.count, tile)
    for game in range(first, last):
        if games.restarting[game] and not (restart(games, game) and observe(games, game, game + 1, True)):
            return STATUS_ERROR
    return STATUS_OK


def step_kernel(games: Games, tile: int, worker: int) -> int:
    first, last = tile_bounds(games.count, tile)
    return STATUS_OK if advance(games, first, last) else STATUS_ERROR


def resample_kernel(games: Games, tile: int, worker: int) -> int:
    first, last = tile_bounds(games.count, tile)
    for game in range(first, last):
        _seed_streams(games, game)
    return STATUS_OK if run_rule(games, games.buffers.resample_hidden, first, last, 0) else STATUS_ERROR


KERNELS = (restart_kernel, step_kernel)
