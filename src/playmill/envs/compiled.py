"""A batch of one compiled game, on all cores, in buffers that are allocated once."""

import bdb
import logging
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from playmill.envs import action_kernels, step_kernels
from playmill.envs.faults import explain
from playmill.envs.step_kernels import EPISODES, FIRST_CHANNEL, LENGTH, SUCCESSES, allocate_games
from playmill.envs.tracebacks import users_traceback
from playmill.envs.vec_env import Act, Hook, Results, VecEnv
from playmill.errors import GameError
from playmill.jit.jobs import Job
from playmill.kit.entry_points import RULES, RuleMode, buffers_for, compile_rules, refuse_overwritten_views
from playmill.kit.game import CASE_FIELD, CUTOFF, ONGOING, Game
from playmill.kit.interpreted import InterpretedRules
from playmill.kit.records import as_numpy, dtype_of
from playmill.kit.rng import stream_offsets
from playmill.kit.stages import STAGE_FIELD
from playmill.utils.array_types import BoolArray, Float64Array, Int64Array

_log = logging.getLogger("playmill")


class CompiledVecEnv(VecEnv):
    game: Game

    def __init__(
        self, game: Game, count: int, threads: int = 1, discount: float = 1.0, mode: RuleMode = "compiled"
    ) -> None:
        state, buffers = dtype_of(game.state), buffers_for(game, count)
        self._plain_rules = InterpretedRules(game, buffers) if mode == "plain" else None
        if self._plain_rules is None:
            compile_rules(game, buffers, check_bounds=mode == "checked")
        else:
            refuse_overwritten_views(game)
        self._usual_entry_points: dict[str, int] = {}  # while checked ones stand in for them
        games = allocate_games(buffers, game.observation_layout)
        games.streams = np.array(list(stream_offsets(state)), np.int64)
        games.weights = np.array(list(game.rewards.values()), np.float64)
        games.discount, games.survival, games.masked = discount, game.survival, game.legal is not None
        if game.stages and state.fields:
            games.stage_offset, games.stages[:] = state.fields[STAGE_FIELD][1], len(game.stages) - 1
        if game.cases and state.fields:
            games.case_offset = state.fields[CASE_FIELD][1]
        super().__init__(game, games, 1 if self._plain_rules else threads)
        self.mask_source = "its `legal` rule" if game.legal else None

    @property
    def states(self) -> np.recarray[Any, Any]:
        """The games' records, to read or change in place."""
        return self.buffers.states.view(dtype_of(self.game.state))[: self.count, 0].view(np.recarray)

    def reset(self, seeds: NDArray[np.uint64], which: Int64Array | slice = slice(None)) -> None:
        """Start new episodes in some games, or in all, from one seed for each."""
        as_numpy(self.games.seeders).view(np.uint64)[which] = seeds
        self.restart(which)

    def begin(self, seeds: NDArray[np.uint64], episodes: Int64Array, which: Int64Array | slice = slice(None)) -> None:
        """`reset`, for these episodes of an evaluation, which go through the game's cases in turn."""
        self.games.cases[which] = episodes % max(self.game.cases, 1)
        self.reset(seeds, which)

    def restart(self, which: Int64Array | BoolArray | slice) -> None:
        """Drop the episodes under way in some games, and start the next ones that their seeds give."""
        self.games.restarting[:] = False
        self.games.restarting[which] = True
        self.memory[which] = 0
        self._run_kernel(step_kernels.restart_kernel)

    def resample_hidden(self, seeds: NDArray[np.uint64]) -> None:
        """Redraw each game's luck to come, and whatever else its player cannot see."""
        as_numpy(self.games.seeders).view(np.uint64)[: self.count] = seeds
        self._run_kernel(step_kernels.resample_kernel)

    def step(self) -> None:
        self._run_kernel(step_kernels.step_kernel)
        self._forget_ended(slice(self.count))

    def begin_step(self, part: int) -> None:
        self.step()

    def finish_step(self, part: int) -> None:
        """There is nothing to wait for."""

    def choose_by(self, play: Callable[[Any, Any], None]) -> None:
        """Put on the board the actions that a plain function fills in, given the states."""
        actions = self.buffers.actions[: self.count]
        actions[:] = 0
        play(self.states, actions.view(self.game.action_layout.dtype)[:, 0].view(np.recarray))
        self._run_kernel(action_kernels.vetting_kernel)

    def play_randomly(self, steps: int) -> int:
        self.games.steps = steps
        self._run_kernel(action_kernels.random_play_kernel)
        return steps * self.count

    def play_out(
        self, seeds: NDArray[np.uint64], act: Act, cap: int, after: Hook = None, cases: Int64Array | None = None
    ) -> tuple[Results, BoolArray]:
        cases = np.arange(len(seeds)) if cases is None else cases
        cap_binds = cap < self.buffers.max_steps
        self.buffers.max_steps = min(cap, self.buffers.max_steps)
        table = np.zeros((len(seeds), self.games.results.shape[1]))
        cut_off = np.zeros(len(seeds), np.bool_)

        playing = np.arange(self.count)  # the episode in each game, or -1 once there is none left for it
        started = self.count
        self.begin(seeds[:started], cases[playing])
        in_play = self.count
        while in_play:
            if in_play <= 0.8 * self.count:  # the last long episodes should not pay for a whole batch
                playing = playing[self.keep(np.flatnonzero(playing >= 0))]
            act(playing)
            self.step()
            if after is not None:
                after()

            (ended,) = (self.buffers.outcomes[: self.count] != ONGOING).nonzero()
            if not len(ended):
                continue
            ended = ended[playing[ended] >= 0]
            table[playing[ended]] = self.games.results[ended]
            cut_off[playing[ended]] = self.buffers.outcomes[ended] == CUTOFF
            playing[ended] = -1
            refilled = ended[: len(seeds) - started]
            in_play -= len(ended) - len(refilled)
            if len(refilled):
                playing[refilled] = np.arange(started, started + len(refilled))
                self.begin(seeds[playing[refilled]], cases[playing[refilled]], refilled)
                started += len(refilled)
        results = self.name_results(table)
        return results, cut_off & (results.lengths >= cap) & cap_binds

    def name_results(self, results: Float64Array) -> Results:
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
        totals = self.games.totals.sum(axis=0)
        self.games.totals[:] = 0
        return self.name_results(totals)

    def live_arrays(self) -> dict[str, NDArray[Any]]:
        return {
            "states": self.buffers.states,
            "lengths": self.buffers.lengths,
            "observations": self.buffers.observations,
            "seeders": as_numpy(self.games.seeders).view(np.uint64, np.ndarray),
            "players": as_numpy(self.games.players).view(np.uint64, np.ndarray),
            "potentials": self.games.last_potentials,
            "earned": self.games.earned,
            **({"memory": self.memory} if self.memory.size else {}),
        }

    def restore_from_file(self, stored: Mapping[str, NDArray[Any]]) -> None:
        """`restore`, from arrays that anybody may have written. Raises ValueError if they cannot be this batch's.

        Only the rules can tell whether a state is sound. So even in a game that opts out of index checks, they run
        with the checks until the last of these episodes has ended. That changes no result.
        """
        for name, array in self.live_arrays().items():
            if (stored[name].dtype, stored[name].shape) != (array.dtype, array.shape):
                raise ValueError(f"the games' {name} have the wrong type or shape")
            if array.dtype.kind == "f" and not np.isfinite(stored[name]).all():
                raise ValueError(f"the games' {name} are not all finite")
        if ((stored["lengths"] < 0) | (stored["lengths"] >= min(self.buffers.max_steps, 2**62))).any():
            raise ValueError("an episode's length is negative, or beyond the step limit")
        if problem := self.game.observation_layout.find_problem(stored["observations"]):  # networks index by ids
            raise ValueError(problem[1])

        if self._plain_rules is None and not self.game.check_indices and not self._usual_entry_points:
            self._usual_entry_points = {name: getattr(self.buffers, name) for name in RULES}
            compile_rules(self.game, self.buffers, check_bounds=True)
        self.games.from_file[:] = True
        self.restore(stored)

    def run(self, job: Job[Any]) -> None:
        super().run(job)
        if self._usual_entry_points and not self.games.from_file.any():
            for name, entry_point in self._usual_entry_points.items():
                setattr(self.buffers, name, entry_point)
            self._usual_entry_points = {}

    def keep(self, which: Int64Array) -> Int64Array:
        """Play on with only these games, of which the last fill the gaps. Returns the row that each had before."""
        before, movers = np.arange(len(which)), which[which >= len(which)]
        if len(movers):
            gaps = np.setdiff1d(before, which, assume_unique=True)
            before[gaps] = movers
            for array in (*self.live_arrays().values(), self.games.from_file):
                array[gaps] = array[movers]
        self.games.count = len(which)
        return before

    def _explain(self) -> BaseException:
        error = self._plain_rules and self._plain_rules.take_error()
        if not error:
            return super()._explain()
        if isinstance(error, bdb.BdbQuit):
            return KeyboardInterrupt()
        if isinstance(error, KeyboardInterrupt):  # it may have been pressed to see where a rule is stuck
            _log.warning(f"Interrupted in a rule:\n{users_traceback(error, last_line=False)}")
            return error
        explained = GameError(f"{explain(self.game, self.games)}\n{users_traceback(error)}")
        explained.__cause__ = error
        return explained
