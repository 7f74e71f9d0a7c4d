"""A batch of one compiled game, on all cores, in buffers that are allocated once."""

import os
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from playmill.envs import stepping
from playmill.envs.faults import explain
from playmill.envs.stepping import EPISODES, FIRST_CHANNEL, LENGTH, SUCCESSES, Games
from playmill.errors import InputError
from playmill.kit.game import Game
from playmill.kit.native.memory import Doubles, Integers, aligned_zeros
from playmill.kit.native.pool import Job
from playmill.kit.records import as_numpy, dtype_of, records
from playmill.kit.rng import Rng, stream_offsets
from playmill.kit.tiles import TILE, lay_board

Kernel = Callable[[Games, int, int], int]


def check_memory(needed_bytes: int, remedy: str) -> None:
    """Refuse what cannot fit in this machine's memory, where the system says how much there is."""
    if hasattr(os, "sysconf") and needed_bytes > (memory := os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")):
        raise InputError(
            f"These settings need about {needed_bytes / 1e9:,.1f} GB of memory, and this machine has "
            f"{memory / 1e9:,.1f} GB. {remedy}"
        )


class Results(NamedTuple):
    """Results of episodes, in the game's own units: one entry for each, or sums over several."""

    episodes: Doubles
    successes: Doubles
    lengths: Doubles
    channels: dict[str, Doubles]
    metrics: dict[str, Doubles]


class Batch:
    """Games that restart by themselves. A game's course depends on its seed and its actions alone.

    Write actions into `board.actions`, call `step`, and read `board.observations`, `board.endings` and
    `games.rewards`. Actions are trusted: they must obey the masks.
    """

    def __init__(self, game: Game, count: int, threads: int = 1, discount: float = 1.0) -> None:
        self.game = game
        self.threads = threads
        self.board = lay_board(game, count)
        result_shape = (count, FIRST_CHANNEL + len(game.rewards) + len(game.metrics))
        id_columns = [
            (column, block.vocabulary)
            for block, columns in game.observation_layout
            if block.vocabulary
            for column in range(columns.start, columns.stop)
        ]
        self.games = Games(
            board=self.board,
            count=count,
            seeders=records(Rng, count),
            players=records(Rng, count),
            rewards=aligned_zeros((count,), np.float32),
            final_observations=aligned_zeros(self.board.observations.shape, np.float32),
            last_potentials=aligned_zeros((count,), np.float64),
            earned=aligned_zeros(self.board.channels.shape, np.float64),
            results=aligned_zeros(result_shape, np.float64),
            totals=aligned_zeros(result_shape, np.float64),
            restarting=np.zeros(count, np.bool_),
            faults=np.zeros((self.tiles_for(count), 3), np.int64),
            streams=np.array(list(stream_offsets(dtype_of(game.state))), np.int64),
            weights=np.array(list(game.rewards.values()), np.float64),
            id_columns=np.array(id_columns, np.int64).reshape(-1, 2),
            discount=discount,
            survival=game.survival,
        )
        self._jobs: dict[Kernel, Job[Games]] = {}

    @staticmethod
    def tiles_for(count: int) -> int:
        return -(-count // TILE)

    @staticmethod
    def bytes_per_game(game: Game) -> int:
        """Roughly, and with a player's outputs."""
        return dtype_of(game.state).itemsize + 8 * game.observation_layout.size + 9 * game.action_layout.width + 256

    @property
    def count(self) -> int:
        return self.games.count

    @property
    def states(self) -> np.recarray[Any, Any]:
        """The games' records, to read or change in place."""
        return self.board.states.view(dtype_of(self.game.state))[: self.count, 0].view(np.recarray)

    def reset(self, seeds: NDArray[np.uint64], which: Integers | slice = slice(None)) -> None:
        """Start new episodes in some games, or in all, from one seed for each."""
        as_numpy(self.games.seeders).view(np.uint64)[which] = seeds
        self.games.restarting[:] = False
        self.games.restarting[which] = True
        self._run_kernel(stepping.restart_kernel)

    def step(self) -> None:
        self._run_kernel(stepping.step_kernel)

    def choose_randomly(self) -> None:
        """Put random legal actions on the board."""
        self._run_kernel(stepping.random_kernel)

    def choose_by_script(self) -> None:
        """Put the actions of the game's scripted player on the board."""
        self._run_kernel(stepping.scripted_kernel)

    def play_randomly(self, steps: int) -> None:
        """Alternate `choose_randomly` and `step` without returning to Python."""
        self.games.steps = steps
        self._run_kernel(stepping.random_play_kernel)

    def run(self, job: Job[Any]) -> None:
        """Run a job with one task for each tile, and raise a `GameError` if the game stopped it."""
        if not job.run(self.tiles_for(self.count)):
            raise explain(self.game, self.games)

    def _run_kernel(self, kernel: Kernel) -> None:
        if kernel not in self._jobs:
            self._jobs[kernel] = Job(kernel, self.games, self.threads)
        self.run(self._jobs[kernel])

    def name_results(self, results: Doubles) -> Results:
        """Name the columns of rows taken from `games.results`."""
        columns = iter(results.T[FIRST_CHANNEL:])
        return Results(
            episodes=results.T[EPISODES],
            successes=results.T[SUCCESSES],
            lengths=results.T[LENGTH],
            channels={name: next(columns) for name in self.game.rewards},
            metrics={name: next(columns) for name in self.game.metrics},
        )

    def take_totals(self) -> Results:
        """Sums over the episodes that have ended since the last call."""
        totals = self.games.totals.sum(axis=0)
        self.games.totals[:] = 0
        return self.name_results(totals)

    def live_arrays(self) -> dict[str, NDArray[Any]]:
        """Everything that decides how the games go on. Copying these is a snapshot."""
        return {
            "states": self.board.states,
            "lengths": self.board.lengths,
            "observations": self.board.observations,
            "seeders": as_numpy(self.games.seeders).view(np.uint64, np.ndarray),
            "players": as_numpy(self.games.players).view(np.uint64, np.ndarray),
            "potentials": self.games.last_potentials,
            "earned": self.games.earned,
        }

    def restore(self, snapshot: Mapping[str, NDArray[Any]]) -> None:
        for name, array in self.live_arrays().items():
            array[:] = snapshot[name]

    def keep(self, which: Integers) -> None:
        """Play on with only these games, renumbered from 0."""
        for array in self.live_arrays().values():
            array[: len(which)] = array[which]
        self.games.count = len(which)
