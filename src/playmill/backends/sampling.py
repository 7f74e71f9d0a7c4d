"""Choosing actions from a network's outputs, slot by slot, under the game's masks.

Both learners and evaluation choose here, so masks apply in the same way everywhere.
"""

import math

import numpy as np

from playmill.envs.action_kernels import chosen_bounds, clear_actions, next_slot, write_masks
from playmill.envs.step_kernels import Games
from playmill.envs.vec_env import VecEnv
from playmill.jit.bundle import Bundle
from playmill.jit.compiler import routine
from playmill.jit.jobs import DONE, STOPPED, Job
from playmill.jit.memory import aligned_zeros, fill_bytes, row_span, span
from playmill.jit.simd import LANES, filled, lane_sum, load, load_clipped, running_sums, store_clipped
from playmill.kit.entry_points import TILE, is_skipped
from playmill.kit.rng import normal, random
from playmill.nn.action_scale import ActionScale, real_action
from playmill.nn.distributions import gaussian_log_density, masked_softmax
from playmill.nn.simd_math import log
from playmill.utils.array_types import Flags, Floats


class Sampling(Bundle):
    games: Games
    greedy: bool
    log_std: Floats
    action_scale: ActionScale
    samples: Floats  # (games, slots): the option chosen, or the real number before it was bounded
    log_probs: Floats  # (games,); not computed when greedy
    odds: Floats  # (threads, mask width): scratch
    notes: Floats  # (threads, 2 × TILE): the log odds of a tile's choices, and their totals


def prepare_sampling(envs: VecEnv, log_std: Floats, action_scale: ActionScale, greedy: bool) -> Sampling:
    padded_width = -(-envs.board.masks.shape[1] // LANES) * LANES
    return Sampling(
        games=envs.games,
        greedy=greedy,
        log_std=log_std,
        action_scale=action_scale,
        samples=aligned_zeros(envs.board.actions.shape, np.float32),
        log_probs=aligned_zeros((envs.count,), np.float32),
        odds=aligned_zeros((envs.threads, padded_width), np.float32),
        notes=aligned_zeros((envs.threads, 2 * TILE), np.float32),
    )


@routine
def _best(logits: Floats, mask: Flags) -> int:
    best = -1
    for option in range(len(logits)):
        if mask[option] and (best < 0 or logits[option] > logits[best]):
            best = option
    return best


@routine
def _draw(odds: Floats, ticket: float) -> int:
    """The option whose share of the total holds `ticket`, if the sums round kindly. No branch depends on it."""
    passed, left = filled(0), np.float32(ticket)
    for start in range(0, len(odds), LANES):
        own = load(odds, start)
        passed += running_sums(own) < left
        left -= lane_sum(own)
    return int(lane_sum(passed))


@routine
def _sample_choices(
    sampling: Sampling, outputs: Floats, stride: int, first: int, last: int, slot: int, worker: int
) -> None:
    board, players = sampling.games.board, sampling.games.players
    start, width = board.slots[slot].start, board.slots[slot].width
    odds, notes = sampling.odds[worker], sampling.notes[worker]
    odds, log_probs = span(odds, 0, -(-width // LANES) * LANES), span(sampling.log_probs, first, last - first)
    for row in range(last - first):
        game, notes[row], notes[TILE + row] = first + row, 0, 1
        if is_skipped(board, game, slot):
            continue
        logits, mask = span(outputs, row * stride + start, width), row_span(board.masks, game, start, width)
        highest, total, _ = masked_softmax(logits, mask, odds)
        option = _draw(odds, random(span(players, game, 1)[0]) * total)
        if option >= width or not span(odds, option, 1)[0] > 0:
            option = _best(logits, mask)
        notes[row], notes[TILE + row] = span(logits, option, 1)[0] - highest, total
        row_span(sampling.samples, game, slot, 1)[0] = row_span(board.actions, game, slot, 1)[0] = option
    for row in range(0, last - first, LANES):
        store_clipped(log_probs, row, load_clipped(log_probs, row) + (load(notes, row) - log(load(notes, TILE + row))))


@routine
def choose(sampling: Sampling, outputs: Floats, stride: int, first: int, last: int, worker: int) -> bool:
    """Put a tile's actions on the board. `outputs` holds the tile's rows, `stride` numbers apart."""
    games, board = sampling.games, sampling.games.board
    clear_actions(games, first, last)
    fill_bytes(span(sampling.log_probs, first, last - first), 0)
    slot, slots = 0, len(board.slots)
    fill_bytes(span(sampling.samples, first * slots, (last - first) * slots), 0)
    while slot < slots:
        if not write_masks(games, first, last, slot):
            return False
        start, width, real = board.slots[slot].start, board.slots[slot].width, board.slots[slot].real_index
        if real < 0 and not sampling.greedy:
            _sample_choices(sampling, outputs, stride, first, last, slot, worker)
        for game in range(first, last if real >= 0 or sampling.greedy else first):
            logits = span(outputs, (game - first) * stride + start, width)
            mask = row_span(board.masks, game, start, width)
            if real >= 0:
                sample = float(logits[0]) if mask[0] else 0.0
                if mask[0] and not sampling.greedy:
                    log_std = sampling.log_std[real]
                    sample += math.exp(log_std) * normal(games.players[game])
                    sample = float(np.float32(sample))  # as the update will read it
                    sampling.log_probs[game] += gaussian_log_density(sample, logits[0], log_std)
                sampling.samples[game, slot] = sample
                low, high, scale = board.slots[slot].low, board.slots[slot].high, sampling.action_scale
                board.reals[game, slot] = real_action(
                    sample, low, high, scale.squashed[real], scale.center[real], scale.scale[real]
                )
            elif not is_skipped(board, game, slot):
                sampling.samples[game, slot] = board.actions[game, slot] = _best(logits, mask)
        slot = next_slot(board, first, last, slot)
    return True


class _Choosing(Bundle):
    sampling: Sampling
    outputs: Floats


def _choose_kernel(job: _Choosing, tile: int, worker: int) -> int:
    games, width = job.sampling.games, job.outputs.shape[1]
    first, last = chosen_bounds(games, tile)
    outputs = span(job.outputs, (first - games.first) * width, (last - first) * width)
    return DONE if choose(job.sampling, outputs, width, first, last, worker) else STOPPED


class Chooser:
    """Chooses for a batch, from outputs that any network has computed."""

    def __init__(self, envs: VecEnv, log_std: Floats, action_scale: ActionScale, greedy: bool) -> None:
        self.sampling = prepare_sampling(envs, log_std, action_scale, greedy)
        self._envs = envs
        arguments = _Choosing(sampling=self.sampling, outputs=np.zeros((0, 0), np.float32))
        self._job = Job(_choose_kernel, arguments, envs.threads)

    def choose(self, outputs: Floats, first: int = 0) -> None:
        """For as many rows as there are outputs, from `first` on."""
        self._envs.games.first, self._envs.games.last = first, first + len(outputs)
        self._job.arguments.outputs = outputs
        self._envs.run(self._job)
