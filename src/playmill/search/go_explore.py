"""Finding actions that finish a deterministic game, and then fewer of them."""

import math
import time
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from playmill import kit
from playmill.errors import GameError
from playmill.jit.jobs import Job
from playmill.kit.entry_points import explain_raised
from playmill.kit.single_env import SingleEnv
from playmill.search.archive import BLOCK, LONGEST_WALK, Archive, Candidate, Cell, Progress, Trail, explore_kernel

_MAX_TRAILS = 2**21  # with the snapshots, a full archive takes about 400 MB
_MAX_BLOCKS = 2**21
_STEPS_AT_ONCE = 2000  # between looks at the clock
_NO_BOUND = 2**31 - 1


@dataclass(frozen=True)
class Solution:
    actions: NDArray[np.int32]
    """A row for each, as on a board."""
    hold: int
    """Calls of `step` that each lasts. The last may end sooner."""
    length: int
    """Calls of `step` in all."""


class Searcher:
    """Searches from the state that its `solo` is in. It sees all of it, so a solution may rest on luck or hidden state.

    With a budget of steps, the result depends on the seed alone. One searcher serves one thread.
    """

    def __init__(self, game: kit.Game, most_steps: int = _MAX_TRAILS) -> None:
        """`most_steps` only saves memory, where no budget will be larger."""
        self.solo = SingleEnv(game, ("reset", "step", "legal", "potential", "cell" if game.cell else "observe"))
        buffers, size = self.solo.buffers, min(most_steps + 4 * LONGEST_WALK, _MAX_TRAILS)
        blocks = max(min(size * (buffers.states.size // BLOCK + 1), _MAX_BLOCKS), 4 * buffers.states.size // BLOCK)
        self._archive = Archive(
            buffers=buffers,
            start=buffers.states[0].copy(),
            progress=kit.records(Progress, 1),
            trails=kit.records(Trail, size),
            actions=np.zeros((size, buffers.actions.shape[1]), np.int32),
            cells=kit.records(Cell, size),
            table=np.zeros(2 << (size - 1).bit_length(), np.int32),
            heap=kit.records(Candidate, size + 1),
            blocks=np.zeros((blocks, BLOCK), np.uint8),
            block_places=np.zeros(blocks, np.int32),
            path=np.zeros(LONGEST_WALK, np.int64),
            survival=game.survival,
        )
        self._job, self._progress = Job(explore_kernel, self._archive, 1), self._archive.progress[0]
        self.steps = 0
        """Those that the last search took."""

    def find(
        self, seed: int = 0, *, steps: float = math.inf, seconds: float = math.inf, rival: Solution | None = None
    ) -> Solution | None:
        """A success, or None. Given a `rival`, it uses the whole budget and gives the shortest, perhaps that one."""
        archive, progress, buffers, best = self._archive, self._progress, self.solo.buffers, rival
        archive.start[:], start_length, deadline = (
            buffers.states[0],
            int(buffers.lengths[0]),
            time.monotonic() + seconds,
        )
        self.steps, rng, winner, gain = 0, np.random.default_rng(seed), 0, self._gain(rival)
        try:
            while self.steps < steps and time.monotonic() < deadline and (rival or not best):
                if self.steps == 0 or progress.is_full:
                    self._clear(int(rng.integers(2**63)), start_length)
                    winner = 0
                archive.bound = start_length + best.length if best else _NO_BOUND
                archive.pace = gain * buffers.frame_skip / best.length if best else 0.0
                archive.until = (before := int(progress.steps)) + int(min(_STEPS_AT_ONCE, steps - self.steps))
                if not self._job.run(1):
                    problem = explain_raised(self.solo.game, buffers) or "the `legal` rule left nothing legal."
                    raise GameError(f"During search, {problem}")
                self.steps += max(int(progress.steps) - before, 1)
                if progress.winner != winner:
                    best = self._solution(winner := int(progress.winner), start_length)
        finally:
            buffers.states[0], buffers.lengths[0] = archive.start, start_length
        return best

    def _gain(self, solution: Solution | None) -> float:
        """The potential's rise over a solution."""
        solo, buffers = self.solo, self.solo.buffers
        if solution is None or not buffers.potential:
            return 0.0
        before, length = solo.potential(), int(buffers.lengths[0])
        for action in solution.actions:
            solo.step(action, solution.hold)
        gain, buffers.states[0], buffers.lengths[0] = solo.potential() - before, self._archive.start, length
        return max(gain, 0.0)

    def _clear(self, seed: int, length: int) -> None:
        archive: Any = self._archive
        archive.table[:], archive.buffers.cells[:], archive.buffers.states[0] = 0, 0, archive.start
        archive.progress[0], archive.trails[0] = ((seed,), 0, 0.0, 1, 0, 0, 0, 0, False), (0, length, 0, 0, 0, 0, 0)

    def _solution(self, index: int, start_length: int) -> Solution:
        trails: Any = self._archive.trails
        length, parents, path = int(trails[index].length) - start_length, trails.parent, []
        while index:
            path.append(index)
            index = parents[index]
        return Solution(self._archive.actions[path[::-1]], self.solo.buffers.frame_skip, length)
