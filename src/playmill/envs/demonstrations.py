"""Playing games along demonstrations, each of which is a seed and the actions that follow it."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from playmill.envs.action_kernels import is_allowed, write_masks
from playmill.envs.compiled import CompiledVecEnv
from playmill.envs.step_kernels import Games, observe, restart, run_rule, tile_bounds
from playmill.jit.bundle import Bundle
from playmill.jit.compiler import fastmath
from playmill.jit.jobs import STATUS_ERROR, STATUS_OK, Job
from playmill.jit.memory import address, copy_rows, record_at
from playmill.kit.game import ONGOING
from playmill.kit.records import dtype_of
from playmill.kit.rng import Rng, next_word
from playmill.utils.array_types import BoolArray, Int64Array

_RNG = dtype_of(Rng)


class Demonstration(NamedTuple):
    seed: int
    case: int
    hold: int  # calls of `step` that each action lasts
    actions: NDArray[np.int32]  # rows as on a board


class Demonstrations(Bundle):
    seeds: NDArray[np.uint64]
    cases: Int64Array
    holds: Int64Array
    lengths: Int64Array
    firsts: Int64Array  # among the actions
    actions: NDArray[np.int32]

    @classmethod
    def of(cls, each: Sequence[Demonstration]) -> Self:
        seeds, cases, holds, actions = zip(*each, strict=True)
        lengths = np.array(list(map(len, actions)), np.int64)
        numbers: dict[str, Any] = {"cases": np.array(cases, np.int64), "holds": np.array(holds, np.int64)}
        numbers |= {"lengths": lengths, "firsts": np.cumsum(lengths) - lengths}
        return cls(seeds=np.array(seeds, np.uint64), actions=np.concatenate(actions), **numbers)


class _Following(Bundle):
    games: Games
    shown: Demonstrations
    chosen: Int64Array  # by game: its demonstration
    played: Int64Array  # how many of those actions; -1 to begin
    wanted: Int64Array  # -1 leaves the game alone
    is_legal: BoolArray  # whether the next action, which is left on the board, obeys the masks
    last_stage: int
    fresh_luck: bool


class Follower:
    """With `fresh_luck`, a game's random streams are seeded anew once it is where it should be."""

    def __init__(self, envs: CompiledVecEnv, shown: Demonstrations, fresh_luck: bool = False) -> None:
        self.chosen, self.played, self._wanted = np.zeros((3, envs.count), np.int64)
        self.shown, self.is_legal, self._envs = shown, np.zeros(envs.count, np.bool_), envs
        rows: dict[str, Any] = {"chosen": self.chosen, "played": self.played, "wanted": self._wanted}
        rows |= {"is_legal": self.is_legal, "last_stage": len(envs.game.stages) - 1, "fresh_luck": fresh_luck}
        self._job = Job(_follow_kernel, _Following(games=envs.games, shown=shown, **rows), envs.threads)

    def begin(self, rows: Int64Array, chosen: Int64Array) -> None:
        """It takes effect with the next `go_to`."""
        self.chosen[rows], self.played[rows] = chosen, -1

    def go_to(self, rows: Int64Array | slice, played: Int64Array) -> None:
        """Play on until so many actions are played, or the episode ends. Nothing restarts by itself."""
        self._wanted[:] = -1
        self._wanted[rows] = played
        self._envs.run(self._job)


@fastmath
def _begin(job: _Following, game: int) -> bool:
    """The game's own seeds and stage are kept for its later episodes."""
    games, index = job.games, job.chosen[game]
    word, stage = games.seeders[game].splitmix_word, games.stages[game]
    games.seeders[game].splitmix_word, games.stages[game] = job.shown.seeds[index], job.last_stage
    games.cases[game], games.buffers.outcomes[game], job.played[game] = job.shown.cases[index], ONGOING, 0
    has_begun = restart(games, game)
    games.seeders[game].splitmix_word, games.stages[game] = word, stage
    return has_begun


@fastmath
def _follow(job: _Following, game: int) -> bool:
    games, buffers, shown, index = job.games, job.games.buffers, job.shown, job.chosen[game]
    if job.played[game] < 0 and not _begin(job, game):
        return False
    while job.played[game] < job.wanted[game] and buffers.outcomes[game] == ONGOING:
        copy_rows(buffers.actions, game, shown.actions, shown.firsts[index] + job.played[game], 1)
        if not run_rule(games, buffers.step, game, game + 1, shown.holds[index]):
            return False
        job.played[game] += 1
    if buffers.outcomes[game] != ONGOING or job.played[game] == shown.lengths[index]:
        return True
    if job.fresh_luck:
        games.players[game].splitmix_word = next_word(games.seeders[game])
        for offset in games.streams:
            record_at(_RNG, address(buffers.states[game], offset)).splitmix_word = next_word(games.seeders[game])
    if not (run_rule(games, buffers.potential, game, game + 1, 0) and observe(games, game, game + 1, True)):
        return False
    games.last_potentials[game], job.is_legal[game] = buffers.potentials[game], True
    copy_rows(buffers.actions, game, shown.actions, shown.firsts[index] + job.played[game], 1)
    for slot in range(len(buffers.slots)):
        if job.is_legal[game] and not write_masks(games, game, game + 1, slot):
            return False
        job.is_legal[game] &= is_allowed(buffers, game, slot)
    return True


def _follow_kernel(job: _Following, tile: int, worker: int) -> int:
    first, last = tile_bounds(job.games.count, tile)
    for game in range(first, last):
        if job.wanted[game] >= 0 and not _follow(job, game):
            return STATUS_ERROR
    return STATUS_OK
