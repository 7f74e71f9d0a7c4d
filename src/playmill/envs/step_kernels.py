"""The compiled loops that step a tile of any game: endings, restarts, rewards and checks."""

import enum
import math

import numpy as np
from numpy.typing import NDArray

from playmill.jit.bundle import Bundle
from playmill.jit.compiler import routine
from playmill.jit.jobs import DONE, STOPPED
from playmill.jit.memory import (
    address,
    aligned_zeros,
    copy_bytes,
    copy_rows,
    fill_bytes,
    record_at,
    span,
)
from playmill.kit.entry_points import GAME, TILE, Board, call_rule
from playmill.kit.game import CUTOFF, ONGOING, SUCCESS
from playmill.kit.observations import ObservationLayout
from playmill.kit.records import Array, dtype_of, records
from playmill.kit.rng import Rng, next_word
from playmill.utils.array_types import Doubles, Flags, Floats, Integers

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

    board: Board
    count: int  # how many rows are in play
    seeders: Array[Rng]  # each seeds its game's episodes
    players: Array[Rng]  # what a player draws from, seeded with each episode
    rewards: Floats  # of the last step: weighted and shaped
    sums: Doubles  # scratch, as is the next
    ended: Integers
    final_observations: Floats  # of the last episode that ended
    last_potentials: Doubles
    earned: Doubles  # by channel, in this episode so far
    results: Doubles  # of the last episode that ended
    totals: Doubles  # the sum of the results since they were last read
    restarting: Flags
    from_file: Flags  # whether the episode under way was read from a checkpoint
    stages: NDArray[np.int32]  # for each game's next episode
    cases: NDArray[np.int32]  # the same, and then -1 again
    final_states: NDArray[np.uint8]  # of the last episode that ended; without rows, unless someone is watching
    faults: Integers  # (tiles, 3): the fault, the game and the slot
    streams: Integers  # byte offsets of the random streams in a state
    weights: Doubles  # by channel
    lows: Floats  # for each number in a stretch of observations
    highs: Floats
    stretch: int  # games
    discount: float = 1.0  # for shaping
    survival: bool = False
    stage_offset: int = -1  # in bytes, of the stage in a state, if there is one
    case_offset: int = -1
    masked: bool = False  # whether the board's masks may hold a false
    steps: int = 0  # for `random_play_kernel`
    first: int = 0  # the rows that `chosen_bounds` gives
    last: int = 0


def allocate_games(board: Board, observation: ObservationLayout) -> Games:
    count = len(board.lengths)
    result_shape = (count, FIRST_CHANNEL + board.channels.shape[1] + board.metrics.shape[1])
    highs = np.full(observation.size, _LARGEST_FLOAT)
    lows = -highs
    for block, columns in observation:
        if block.vocabulary:
            lows[columns], highs[columns] = 0, np.nextafter(np.float32(block.vocabulary), np.float32(0))
    stretch = min(max(_STRETCH // observation.size, 1), TILE)
    return Games(
        board=board,
        count=count,
        seeders=records(Rng, count),
        players=records(Rng, count),
        rewards=aligned_zeros((count,), np.float32),
        sums=aligned_zeros((count,), np.float64),
        ended=aligned_zeros((count,), np.int64),
        final_observations=aligned_zeros(board.observations.shape, np.float32),
        last_potentials=aligned_zeros((count,), np.float64),
        earned=aligned_zeros(board.channels.shape, np.float64),
        results=aligned_zeros(result_shape, np.float64),
        totals=aligned_zeros(result_shape, np.float64),
        restarting=np.zeros(count, np.bool_),
        from_file=np.zeros(count, np.bool_),
        stages=np.zeros(count, np.int32),
        cases=np.full(count, -1, np.int32),
        final_states=board.states[:0].copy(),
        faults=np.zeros((len(board.playing), 3), np.int64),
        streams=np.zeros(0, np.int64),
        weights=np.ones(board.channels.shape[1]),
        lows=np.tile(lows, stretch),
        highs=np.tile(highs, stretch),
        stretch=stretch,
    )


@routine
def tile_bounds(count: int, tile: int) -> tuple[int, int]:
    return tile * TILE, min(tile * TILE + TILE, count)


@routine
def is_finite(number: float) -> bool:
    """`math.isfinite` tests x − x, which a routine's reordering may simplify to zero."""
    return abs(number) < math.inf


@routine
def fail(games: Games, fault: Fault, game: int, slot: int) -> bool:
    record = games.faults[game // TILE]
    record[0], record[1], record[2] = fault.value, game, slot
    return False


@routine
def run_rule(games: Games, entry_point: int, first: int, last: int, slot: int) -> bool:
    if entry_point == 0 or call_rule(games.board, entry_point, first, last, slot):
        return True
    return fail(games, Fault.RAISED, games.board.playing[first // TILE, GAME], slot)


@routine
def observe(games: Games, first: int, last: int, check: bool) -> bool:
    width = games.board.observations.shape[1]
    sound, lows, highs, end = True, games.lows, games.highs, first
    while end < last:  # a range with a step would divide, which a small game notices
        start, end = end, min(end + games.stretch, last)
        numbers = span(games.board.observations, start * width, (end - start) * width)
        fill_bytes(numbers, 0)
        if not run_rule(games, games.board.observe, start, end, 0):
            return False
        for index in range(len(numbers) if check else 0):
            sound &= (lows[index] <= numbers[index]) & (numbers[index] <= highs[index])
    return sound or fail(games, Fault.OBSERVATION, first, 0)


@routine
def _seed_streams(games: Games, game: int) -> None:
    games.players[game].splitmix_word = next_word(games.seeders[game])
    for offset in games.streams:
        record_at(_RNG, address(games.board.states[game], offset)).splitmix_word = next_word(games.seeders[game])


@routine
def restart(games: Games, game: int) -> bool:
    board = games.board
    state = board.states[game]
    fill_bytes(state, 0)
    _seed_streams(games, game)
    if games.stage_offset >= 0:
        copy_bytes(address(state, games.stage_offset), address(games.stages, game), games.stages.itemsize)
    if games.case_offset >= 0:
        copy_bytes(address(state, games.case_offset), address(games.cases, game), games.cases.itemsize)
        games.cases[game] = -1
    board.lengths[game] = 0
    games.from_file[game] = False
    fill_bytes(games.earned[game], 0)
    if not (run_rule(games, board.reset, game, game + 1, 0) and run_rule(games, board.potential, game, game + 1, 0)):
        return False
    games.last_potentials[game] = board.potentials[game]
    return True


@routine
def _record_result(games: Games, game: int, success: bool) -> bool:
    board, result = games.board, games.results[game]
    fill_bytes(board.metrics[game], 0)
    if not run_rule(games, board.measure, game, game + 1, 0):
        return False
    result[EPISODES], result[SUCCESSES], result[LENGTH] = 1.0, success, board.lengths[game]
    channels = len(games.weights)
    for channel in range(channels):
        result[FIRST_CHANNEL + channel] = games.earned[game, channel]
    for metric in range(board.metrics.shape[1]):
        if not is_finite(board.metrics[game, metric]):
            return fail(games, Fault.METRIC, game, 0)
        result[FIRST_CHANNEL + channels + metric] = board.metrics[game, metric]
    for column in range(len(result)):
        games.totals[game, column] += result[column]
    return True


@routine
def _end_episode(games: Games, game: int) -> bool:
    ending = games.board.endings[game]
    if not ONGOING < ending <= CUTOFF:
        return fail(games, Fault.ENDING, game, 0)
    if not observe(games, game, game + 1, ending == CUTOFF):  # no network sees the other final states
        return False
    copy_rows(games.final_observations, game, games.board.observations, game, 1)
    if len(games.final_states):
        copy_rows(games.final_states, game, games.board.states, game, 1)
    success = ending == SUCCESS or (ending == CUTOFF and games.survival)
    return _record_result(games, game, success) and restart(games, game)


@routine
def _pay(games: Games, first: int, last: int) -> bool:
    """Weigh the channels and add the shaping. Each loop is over games, so that it can use vectors."""
    board, channels, count = games.board, len(games.weights), last - first
    paid, earned = span(board.channels, first * channels, count * channels), span(games.earned, first * channels, 0)
    sums, rewards, endings = (
        span(games.sums, first, count),
        span(games.rewards, first, count),
        span(board.endings, first, count),
    )
    for index in range(len(paid)):
        earned[index] += paid[index]
    fill_bytes(sums, 0)
    for channel in range(channels):
        weight = games.weights[channel]
        for row in range(count):
            sums[row] += weight * span(paid, row * channels + channel, 1)[0]
    potentials, before = span(board.potentials, first, count), span(games.last_potentials, first, count)
    for row in range(count if board.potential != 0 else 0):
        goes_on = (endings[row] == ONGOING) | (endings[row] == CUTOFF)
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


@routine
def advance(games: Games, first: int, last: int) -> bool:
    """Play the actions on the board. A game that ends restarts, and shows its new episode."""
    board, channels = games.board, len(games.weights)
    fill_bytes(span(board.channels, first * channels, (last - first) * channels), 0)
    if not (run_rule(games, board.step, first, last, 0) and run_rule(games, board.potential, first, last, 0)):
        return False
    if not _pay(games, first, last):
        return False
    endings, ended, count = span(board.endings, first, last - first), span(games.ended, first, last - first), 0
    # The next overwrites one that goes on, which saves a branch that cannot be predicted.
    for row in range(len(endings)):
        span(ended, count, 1)[0] = first + row
        count += endings[row] != ONGOING
    for index in range(count):
        if not _end_episode(games, ended[index]):
            return False
    return observe(games, first, last, True)


def restart_kernel(games: Games, tile: int, worker: int) -> int:
    first, last = tile_bounds(games.count, tile)
    for game in range(first, last):
        if games.restarting[game] and not (restart(games, game) and observe(games, game, game + 1, True)):
            return STOPPED
    return DONE


def step_kernel(games: Games, tile: int, worker: int) -> int:
    first, last = tile_bounds(games.count, tile)
    return DONE if advance(games, first, last) else STOPPED


def resample_kernel(games: Games, tile: int, worker: int) -> int:
    first, last = tile_bounds(games.count, tile)
    for game in range(first, last):
        _seed_streams(games, game)
    return DONE if run_rule(games, games.board.resample_hidden, first, last, 0) else STOPPED


KERNELS = (restart_kernel, step_kernel)
