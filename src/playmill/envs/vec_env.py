"""The one interface over batches of games, whether they are compiled or Python envs."""

import abc
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol, Self

import numpy as np
from numpy.typing import NDArray

from playmill.envs import action_kernels
from playmill.envs.faults import explain
from playmill.envs.step_kernels import Games
from playmill.errors import InputError
from playmill.jit.jobs import MAX_THREADS, Job, available_cores
from playmill.kit.actions import ActionLayout
from playmill.kit.entry_points import TILE_SIZE, RuleMode
from playmill.kit.game import ONGOING
from playmill.kit.observations import ObservationLayout
from playmill.utils.array_types import BoolArray, Float32Array, Float64Array, Int64Array
from playmill.utils.resources import memory_limit
from playmill.utils.settings import check_ranges

Kernel = Callable[[Games, int, int], int]
Act = Callable[[Int64Array], None]
Hook = Callable[[], None] | None

DEFAULT_ENV_TIMEOUT = 60.0
MAX_WORKERS = 256


def check_memory(needed_bytes: int, remedy: str) -> None:
    """Refuse what cannot fit in the memory that this process may use, where the system says how much that is."""
    limit = memory_limit()
    if limit is not None and needed_bytes > limit.free:
        raise InputError(
            f"These settings need about {needed_bytes / 1e9:,.2f} GB of memory, and {limit.setter} leaves "
            f"{limit.free / 1e9:,.2f} GB. {remedy}"
        )


@dataclass(frozen=True)
class Runtime:
    """How a batch is run. None of it changes what happens in the games."""

    threads: int = 1
    workers: int | None = None  # for Python envs; None decides by measuring
    env_timeout: float | None = DEFAULT_ENV_TIMEOUT
    mode: RuleMode = "compiled"

    def __post_init__(self) -> None:
        check_ranges(self, ["threads"], 1, MAX_THREADS)
        check_ranges(self, ["workers"], 0, MAX_WORKERS)
        check_ranges(self, ["env_timeout"], 0.01, 10**6)

    @classmethod
    def of(cls, threads: int | None, workers: int | None, env_timeout: float | None, debug: bool) -> Self:
        """From the user's settings."""
        return cls(
            available_cores() if threads is None else threads, workers, env_timeout, "plain" if debug else "compiled"
        )


class Results(NamedTuple):
    """Results of episodes, in the game's own units: one entry for each, or sums over several.

    An episode that did not report a metric, or its success, has NaN there.
    """

    episodes: Float64Array
    successes: Float64Array
    lengths: Float64Array
    channels: dict[str, Float64Array]
    metrics: dict[str, Float64Array]


class Layouts(Protocol):
    """What decides a network's shape."""

    @property
    def observation_layout(self) -> ObservationLayout: ...
    @property
    def action_layout(self) -> ActionLayout: ...


class VecEnv(abc.ABC):
    """Games that restart by themselves. A game's course depends on its seed and its actions alone.

    Write actions into `buffers.actions`, call `step`, and read `buffers.observations`, `buffers.endings` and
    `games.rewards`. Actions are trusted: they must obey the masks. Close a batch when it is done with.
    """

    workers = 0
    split = 0
    """The row at which workers would cut the batch into two `parts`, whether or not it has any. 0 if they would not."""
    reports_successes = False
    """Set it to have them in `games.results`, even where that costs time."""
    mask_source: str | None = None
    """Where the masks come from, in words, if there are any. It is known after `reset`."""

    def __init__(self, game: Layouts, games: Games, threads: int) -> None:
        self.game: Any = game
        self.games, self.buffers, self.threads = games, games.buffers, threads
        self.live: BoolArray = np.ones(games.count, np.bool_)
        """Which rows' next step is a transition. The others idle, and what they show or earn means nothing."""
        self.memory: Float32Array = np.zeros((games.count, 0), np.float32)
        """What each row's player carries from step to step. It is zeroed when an episode starts."""
        self._jobs: dict[Kernel, Job[Games]] = {}

    @staticmethod
    def tiles_for(count: int) -> int:
        return -(-count // TILE_SIZE)

    @property
    def count(self) -> int:
        return self.games.count

    @property
    def parts(self) -> list[slice]:
        """Rows that can be stepped while the policy chooses for the others."""
        return [slice(0, self.count)]

    def carry(self, size: int) -> None:
        """Give each row a memory of this size, unless it has one."""
        if self.memory.shape[1] != size:
            self.memory = np.zeros((len(self.memory), size), np.float32)

    def remember(self, rows: slice, memory: Float32Array) -> None:
        """What an idle row shows means nothing, so it remembers nothing."""
        self.memory[rows] = memory
        self.memory[rows][~self.live[rows]] = 0

    def _forget_ended(self, rows: slice) -> None:
        if self.memory.size:
            self.memory[rows][self.buffers.outcomes[rows] != ONGOING] = 0

    @abc.abstractmethod
    def reset(self, seeds: NDArray[np.uint64]) -> None:
        """Start new episodes from one seed for each row."""

    @abc.abstractmethod
    def begin_step(self, part: int) -> None:
        """Hand over one part's actions. Leave its rows alone until `finish_step`."""

    @abc.abstractmethod
    def finish_step(self, part: int) -> None:
        """Wait for a part. Parts finish in the order in which they began."""

    def step(self) -> None:
        parts = range(len(self.parts))
        for part in parts:
            self.begin_step(part)
        for part in parts:
            self.finish_step(part)

    def step_overlapped(
        self, steps: int, choose: Callable[[int, slice], None], finished: Callable[[int, slice], None] | None = None
    ) -> None:
        """Make `steps` steps, choosing for one part while the other steps. Both functions get a step and its rows."""
        for step in range(steps + 1):
            for part, rows in enumerate(self.parts):
                if step > 0:
                    self.finish_step(part)
                    if finished is not None:
                        finished(step - 1, rows)
                if step < steps:
                    choose(step, rows)
                    self.begin_step(part)

    @abc.abstractmethod
    def play_out(
        self, seeds: NDArray[np.uint64], act: Act, cap: int, after: Hook = None, cases: Int64Array | None = None
    ) -> tuple[Results, BoolArray]:
        """Play one episode for each seed to its end, or for `cap` steps. Also says which were capped.

        `act` puts actions on the board. It is told each row's episode, or -1 where the row does not count.
        `after` is called while the board holds what came of a step.
        `cases` gives each episode's case, in a game that has them. By default they come in turn.
        """

    @abc.abstractmethod
    def take_totals(self) -> Results:
        """Sums over the episodes that have ended since the last call."""

    def choose_randomly(self, rows: slice = slice(None)) -> None:
        """Put random legal actions on the board."""
        self.games.first, self.games.last, _ = rows.indices(self.count)
        self._run_kernel(action_kernels.random_kernel)

    def choose_by_script(self) -> None:
        """Put the actions of the game's scripted player on the board."""
        self._run_kernel(action_kernels.scripted_kernel)
        self._run_kernel(action_kernels.vetting_kernel)

    @abc.abstractmethod
    def play_randomly(self, steps: int) -> int:
        """Alternate `choose_randomly` and `step`. Returns the number of transitions."""

    def run(self, job: Job[Any]) -> None:
        """Run a job with one task for each tile, and raise a `GameError` if the game stopped it."""
        if not job.run(self.tiles_for(self.count)):
            raise self._explain()

    def _explain(self) -> BaseException:
        return explain(self.game, self.games)

    def _run_kernel(self, kernel: Kernel) -> None:
        if kernel not in self._jobs:
            self._jobs[kernel] = Job(kernel, self.games, self.threads)
        self.run(self._jobs[kernel])

    def live_arrays(self) -> dict[str, NDArray[Any]]:
        """Everything that decides how the games go on, or nothing if it cannot be had. Copying these is a snapshot."""
        return {}

    def restore(self, snapshot: Mapping[str, NDArray[Any]]) -> None:
        for name, array in self.live_arrays().items():
            array[:] = snapshot[name]

    def close(self) -> None:  # noqa: B027 (only some batches hold anything)
        """It may be called twice."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
