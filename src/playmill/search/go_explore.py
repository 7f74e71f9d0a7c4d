"""`GoExplore`, which finds a sequence of actions that wins an episode, and then a shorter one."""

import math
import time
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from playmill import kit
from playmill.envs.simulator import Simulator
from playmill.errors import GameError, InputError
from playmill.jit.jobs import Job
from playmill.kit.buffers import EnvBuffers
from playmill.kit.entry_points import explain_raised
from playmill.kit.record_types import as_numpy
from playmill.kit.single_env import SingleEnv
from playmill.search.archive import (
    BLOCK_BYTES,
    MAX_ROLLOUT_ACTIONS,
    Archive,
    ArchiveState,
    Cell,
    HeapEntry,
    SearchNode,
    explore_kernel,
)
from playmill.search.simulator_env import SimulatorEnv
from playmill.utils.settings import check_range

# An archive at both limits takes about 400 MB.
_MAX_NODES = 2**21
_MAX_BLOCKS = 2**21
_MIN_ROLLOUTS = 4  # even the smallest archive has room for this many rollouts
_STEPS_PER_CALL = 2000  # of the compiled loop; the clock is read between calls
_NO_LENGTH_LIMIT = 2**31 - 1


@dataclass(frozen=True)
class Trajectory:
    """A sequence of actions that wins an episode."""

    actions: NDArray[np.int32]
    """A row for each action, as `kit.SingleEnv.step` takes it."""
    hold: int
    """For how many calls of the `step` rule each action is held. The last action may be held for fewer."""
    length: int
    """The number of calls of the `step` rule in all."""


class GoExplore:
    """Searches for actions that win one episode of a game, with Go-Explore.

    It keeps an archive of states, one for each cell, and plays random actions from the most promising. The game's
    `cell` rule says which states count as the same; by default, those with the same observation. Its `potential` rule,
    if it has one, guides the search.

    The search sees the whole state, random generators included, so what it finds may rest on luck or on hidden state.
    With a budget in steps, the result depends only on the seeds. Give each thread its own instance.

    Args:
        game: A `kit.Game`, whose compiled rules are called directly. A simulator works too, but every call to it goes
            through Python, which allows only a few thousand steps a second.
        max_steps: The largest budget that will be given, if it is known. It only saves memory.

    Attributes:
        steps_taken: The number of actions that the last search tried.

    Example:
        ```python
        search = playmill.GoExplore(game)
        search.reset(seed=1)
        trajectory = search.find(seconds=10)
        if trajectory is not None:
            trajectory = search.shorten(trajectory, steps=100_000)
        ```
    """

    def __init__(self, game: kit.Game | Simulator, max_steps: int = _MAX_NODES) -> None:
        check_range("max_steps", max_steps, 1)
        if (game if isinstance(game, kit.Game) else game.spec).players > 1:
            raise InputError("Go-Explore searches a game for one player. With several, it would move for them all.")
        self._env: _CompiledEnv | SimulatorEnv
        if isinstance(game, kit.Game):
            self._env = _CompiledEnv(game)
            survival = game.survival
        else:
            self._env = SimulatorEnv(game)
            survival = game.spec.survival
        self._default_hold = self._env.buffers.frame_skip
        self._archive = _allocate_archive(self._env.buffers, max_steps, survival)
        self._job = Job(explore_kernel, self._archive, 1)
        self._is_reset = False
        self.steps_taken = 0

    def reset(self, seed: int = 0, case: int = -1) -> None:
        """Choose the episode to search, by its seed and by one of the game's `cases`. With -1, the game chooses."""
        self._env.reset(seed, case)
        self._archive.root_state[:] = self._env.buffers.states[0]
        self._is_reset = True

    def find(
        self, seed: int = 0, *, steps: float = math.inf, seconds: float = math.inf, hold: int | None = None
    ) -> Trajectory | None:
        """Search until the first success, or until a budget is spent.

        Args:
            seed: The seed of the search's own random choices.
            steps: About how many actions to try.
            seconds: The time limit.
            hold: For how many calls of the `step` rule to hold each action. The default is the game's `frame_skip`.

        Returns:
            The actions from the start of the episode, or None if no success was found.

        Raises:
            GameError: A rule raised an exception, or left no legal action.
        """
        check_range("hold", hold, 1)
        return self._search(seed, steps, seconds, hold or self._default_hold, to_beat=None)

    def shorten(
        self, trajectory: Trajectory, seed: int = 0, *, steps: float = math.inf, seconds: float = math.inf
    ) -> Trajectory:
        """Spend a whole budget on a new search for a shorter success. At least one of the budgets must be given.

        Args:
            trajectory: A success in the current episode.
            seed: The seed of the search's own random choices.
            steps: About how many actions to try.
            seconds: The time limit.

        Returns:
            The shortest success that was found, which may be `trajectory` itself.
        """
        if steps == seconds == math.inf:
            raise ValueError("Shortening uses its whole budget, so give it `steps` or `seconds`.")
        return self._search(seed, steps, seconds, trajectory.hold, trajectory) or trajectory

    def _search(
        self, seed: int, steps: float, seconds: float, hold: int, to_beat: Trajectory | None
    ) -> Trajectory | None:
        """Return the first success, or if there is a trajectory `to_beat`, the shortest within the budget."""
        if not self._is_reset:
            raise ValueError("Call reset() to choose an episode before searching.")
        archive = self._archive
        state = archive.state[0]
        deadline = time.monotonic() + seconds
        rng = np.random.default_rng(seed)
        archive.buffers.frame_skip = hold
        potential_gain = 0.0 if to_beat is None else self._potential_gain(to_beat)
        best = to_beat
        self.steps_taken = 0
        while self.steps_taken < steps and time.monotonic() < deadline:
            if self.steps_taken == 0 or state.is_full:  # a full archive is discarded, and the search starts again
                self._clear_archive(int(rng.integers(2**63)))
            archive.length_to_beat = _NO_LENGTH_LIMIT if best is None else best.length
            archive.potential_per_action = 0.0 if best is None else potential_gain * hold / best.length
            steps_before = int(state.steps)
            success_before = int(state.best_success)
            archive.stop_at_step = steps_before + int(min(_STEPS_PER_CALL, steps - self.steps_taken))
            if not self._job.run(1):
                raise self._env.take_error()
            self.steps_taken += max(int(state.steps) - steps_before, 1)
            if state.best_success != success_before:
                best = self._trajectory_to(int(state.best_success))
                if to_beat is None:
                    break
        return best

    def _restore_root(self) -> None:
        self._env.buffers.states[0] = self._archive.root_state
        self._env.buffers.lengths[0] = 0

    def _potential_gain(self, trajectory: Trajectory) -> float:
        """Return by how much the potential rises over a trajectory, or 0 if it does not."""
        if not self._env.buffers.potential:
            return 0.0
        self._restore_root()
        before = self._env.potential()
        for action in trajectory.actions:
            self._env.step(action, trajectory.hold)
        return max(self._env.potential() - before, 0.0)

    def _clear_archive(self, seed: int) -> None:
        """Empty the archive but for the root, and put the env into the root's state."""
        archive = self._archive
        self._restore_root()
        archive.buffers.cells[:] = 0
        archive.cell_table[:] = 0
        as_numpy(archive.nodes)[:1] = 0  # the root, whose snapshot has no blocks
        state = as_numpy(archive.state)
        state[:] = 0
        state["rng"] = seed
        state["num_nodes"] = 1

    def _trajectory_to(self, node: int) -> Trajectory:
        nodes = as_numpy(self._archive.nodes)
        length = int(nodes["length"][node])
        parents = nodes["parent"]
        path = []
        while node != 0:
            path.append(node)
            node = parents[node]
        return Trajectory(self._archive.actions[path[::-1]], self._env.buffers.frame_skip, length)


class _CompiledEnv(SingleEnv):
    """An env of a compiled game, with only the rules that the search calls."""

    def __init__(self, game: kit.Game) -> None:
        super().__init__(game, ("reset", "step", "legal", "potential", "cell" if game.cell else "observe"))

    def take_error(self) -> BaseException:
        """Return the error that has stopped the compiled loop."""
        problem = explain_raised(self.game, self.buffers) or "the `legal` rule left nothing legal."
        return GameError(f"During search, {problem}")


def _allocate_archive(buffers: EnvBuffers, max_steps: int, survival: bool) -> Archive:
    """Allocate an archive with room for a search of `max_steps`, within the limits on its size."""
    state_bytes = buffers.states.size
    num_nodes = min(max_steps + _MIN_ROLLOUTS * MAX_ROLLOUT_ACTIONS, _MAX_NODES)
    num_blocks = min(num_nodes * (state_bytes // BLOCK_BYTES + 1), _MAX_BLOCKS)
    num_blocks = max(num_blocks, _MIN_ROLLOUTS * state_bytes // BLOCK_BYTES)
    table_size = 2 << (num_nodes - 1).bit_length()  # a power of two, which is at most half filled
    return Archive(
        buffers=buffers,
        root_state=buffers.states[0].copy(),
        state=kit.records(ArchiveState, 1),
        nodes=kit.records(SearchNode, num_nodes),
        actions=np.zeros((num_nodes, buffers.actions.shape[1]), np.int32),
        cells=kit.records(Cell, num_nodes),
        cell_table=np.zeros(table_size, np.int32),
        heap=kit.records(HeapEntry, num_nodes + 1),
        blocks=np.zeros((num_blocks, BLOCK_BYTES), np.uint8),
        block_offsets=np.zeros(num_blocks, np.int32),
        path=np.zeros(MAX_ROLLOUT_ACTIONS, np.int64),
        survival=survival,
    )
