"""The spec and the vector env of a compiled game, which runs on all cores in buffers that are allocated once."""

import bdb
import logging
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from playmill.envs import action_kernels, step_kernels
from playmill.envs.simulator import EnvIndices, Simulator, Snapshot
from playmill.envs.spec import EnvSpec
from playmill.envs.step_kernels import EPISODES, FIRST_CHANNEL, LENGTH, SUCCESSES, allocate_vec_buffers
from playmill.envs.tracebacks import user_traceback
from playmill.envs.vec_env import EpisodeResults
from playmill.errors import GameError
from playmill.jit.jobs import Job
from playmill.kit.buffers import buffers_for
from playmill.kit.entry_points import RULES, RuleMode, compile_rules, refuse_overwritten_views
from playmill.kit.game import CASE_FIELD, TO_PLAY_FIELD, Game
from playmill.kit.interpreted import InterpretedRules
from playmill.kit.record_types import as_numpy, dtype_of
from playmill.kit.rng import stream_offsets
from playmill.kit.stages import STAGE_FIELD
from playmill.utils.array_types import BoolArray, Float64Array, Int64Array

# Evaluation uses as many envs as fit into this much memory, within these limits.
_EVALUATION_BYTES = 2**26
_MIN_EVALUATION_ENVS = 64
_MAX_EVALUATION_ENVS = 4096

_MIN_BUSY_SHARE = 0.8  # once only this fraction of the rows is in play, `play_episodes` stops stepping the others
_MAX_STORED_LENGTH = 2**62  # so that a restored episode's length cannot overflow

_log = logging.getLogger("playmill")


class CompiledSpec(EnvSpec):
    """Describes a `kit.Game`."""

    compiled_game: Game

    def __init__(self, game: Game) -> None:
        super().__init__(
            observation_layout=game.observation_layout,
            action_layout=game.action_layout,
            players=game.players,
            cooperative=game.cooperative,
            perfect_information=game.perfect_information and not game.simultaneous,
            rewards=game.rewards,
            objective_channel=game.objective_channel,
            metrics=game.all_metrics,
            per_success=game.per_success,
            lower_is_better=game.lower_is_better,
            higher_is_better=game.higher_is_better,
            max_steps=game.max_steps,
            frame_skip=game.frame_skip,
            survival=game.survival,
            stages=game.stages,
            cases=game.cases,  # how many numbered levels the game has
            case_names=game.case_names,
            evaluates_training_cases=game.evaluates_training_cases,
            has_scripted_agent=game.scripted is not None,
            solve=game.solve,
            can_snapshot=True,
            declares_hidden_state=game.perfect_information or game.resample_hidden is not None,
            search_steps=game.search_steps,
            search_depth=game.search_depth,
            version=game.version,
            about=game.about,
            notes=game.notes,
            compiled_game=game,
            state_dtype=dtype_of(game.state),
        )

    def for_training(self) -> EnvSpec:
        game = self.compiled_game
        # Without `training`, the game would cache itself, and then wait for the cycle collector with all its tables.
        return self if game.training is None else CompiledSpec(game.for_training)

    def for_policy(self, differences: Mapping[str, Any] | None = None, version: int | None = None) -> EnvSpec:
        game = self.compiled_game
        if game.for_policy is None:
            return self
        return CompiledSpec(game.for_policy(differences or {}, game.version if version is None else version))

    def num_envs_for_episodes(self, episodes: int, requested: int | None = None) -> int:
        affordable = max(_MIN_EVALUATION_ENVS, min(_MAX_EVALUATION_ENVS, _EVALUATION_BYTES // self.bytes_per_env))
        return min(requested or affordable, episodes)


class CompiledVecEnv(Simulator):
    """Runs copies of a compiled game.

    Args:
        game: The rules.
        num_envs: The number of copies.
        threads: How many threads share the work. It changes no result.
        discount: The discount of potential-based shaping, which should be the learner's.
        mode: Whether the rules run as machine code, with index checks, or as plain Python for a debugger.
    """

    steps_in_kernels = True

    def __init__(
        self, game: Game, num_envs: int, threads: int = 1, discount: float = 1.0, mode: RuleMode = "compiled"
    ) -> None:
        buffers = buffers_for(game, num_envs)
        self.game = game
        self.mode = mode
        self._interpreted: InterpretedRules | None = None
        self._unchecked_entry_points: dict[str, int] = {}  # set aside while checked ones stand in for them
        if mode == "plain":
            self._interpreted = InterpretedRules(game, buffers)
            refuse_overwritten_views(game)
            threads = 1
        else:
            compile_rules(game, buffers, check_bounds=mode == "checked")

        state_dtype = dtype_of(game.state)
        fields: Mapping[str, Any] = state_dtype.fields or {}
        vec = allocate_vec_buffers(buffers, game.observation_layout)
        vec.rng_offsets = np.array(list(stream_offsets(state_dtype)), np.int64)
        vec.discount = discount
        vec.survival = game.survival
        vec.has_masks = game.legal is not None
        if game.stages:
            _, vec.stage_offset = fields[STAGE_FIELD]
        if game.cases:
            _, vec.case_offset = fields[CASE_FIELD]

        super().__init__(CompiledSpec(game), vec, threads)
        vec.is_competitive = self.spec.is_competitive
        self.mask_source = "its `legal` rule" if game.legal else None
        self.set_stages(self.spec.last_stage)
        self.set_reward_weights({})

    def seed(self, seeds: NDArray[np.uint64], indices: EnvIndices = slice(None)) -> None:
        """Seed the random generators from which some envs' later episodes get their seeds."""
        as_numpy(self._vec.episode_rngs).view(np.uint64)[: self.num_envs][indices] = seeds

    def reset(self, seeds: NDArray[np.uint64] | None = None, indices: EnvIndices = slice(None)) -> None:
        if seeds is not None:
            self.seed(seeds, indices)
        needs_reset = self._vec.needs_reset[: self.num_envs]
        needs_reset[:] = False
        needs_reset[indices] = True
        self.agent_memory[: self.num_envs][indices] = 0
        self._run_kernel(step_kernels.reset_kernel)

    def step_async(self, part: int) -> None:
        self._run_kernel(step_kernels.step_kernel)
        self._clear_memory_of_done(slice(self.num_envs))

    def step_some(self, is_moving: BoolArray) -> None:
        self._vec.is_moving[: self.num_envs] = is_moving
        self._run_kernel(step_kernels.step_some_kernel)
        self._clear_memory_of_done(slice(self.num_envs))

    def play_randomly(self, num_steps: int) -> int:
        self._vec.num_random_steps = num_steps
        self._run_kernel(action_kernels.random_play_kernel)
        return num_steps * self.num_envs

    def record_final_states(self) -> None:
        """From now on, keep the last state of each episode in `final_states`."""
        self._vec.final_states = self._buffers.states.copy()

    @property
    def final_states(self) -> np.recarray[Any, Any]:
        """The last state of each env's last finished episode, once `record_final_states` has been called."""
        return self._vec.final_states.view(dtype_of(self.game.state))[: self.num_envs, 0].view(np.recarray)

    # Episode results

    def last_results(self) -> EpisodeResults:
        """Return the results of each env's last finished episode."""
        return self._name_columns(self._vec.last_results[: self.num_envs].copy())

    def take_totals(self, rows: slice = slice(None)) -> EpisodeResults:
        totals = self._vec.totals[rows].sum(axis=0)
        self._vec.totals[:] = 0
        return self._name_columns(totals)

    def _name_columns(self, results: Float64Array) -> EpisodeResults:
        columns = results.T
        first_metric = FIRST_CHANNEL + len(self.spec.rewards)
        return EpisodeResults(
            episodes=columns[EPISODES],
            successes=columns[SUCCESSES],
            lengths=columns[LENGTH],
            channels=dict(zip(self.spec.rewards, columns[FIRST_CHANNEL:first_metric], strict=True)),
            metrics=dict(zip(self.spec.metrics, columns[first_metric:], strict=True)),
        )

    def play_episodes(
        self,
        seeds: NDArray[np.uint64],
        choose_actions: Callable[[Int64Array], None],
        step_cap: int,
        after_step: Callable[[], None] | None = None,
        cases: Int64Array | None = None,
    ) -> tuple[EpisodeResults, BoolArray]:
        num_episodes = len(seeds)
        episode_cases = (np.arange(num_episodes) if cases is None else cases) % max(self.spec.cases, 1)
        num_envs = self.num_envs
        limit = self.max_steps
        self.max_steps = min(step_cap, limit)
        self.resize(min(num_envs, num_episodes))
        results = np.zeros((num_episodes, self._vec.last_results.shape[1]))
        truncated = np.zeros(num_episodes, np.bool_)

        def start(rows: Int64Array, episodes: Int64Array) -> None:
            episode_of_row[rows] = episodes
            self._vec.cases[rows] = episode_cases[episodes]
            self.reset(seeds[episodes], rows)

        episode_of_row = np.full(self.num_envs, -1)
        num_started = self.num_envs
        num_busy = self.num_envs
        start(np.arange(num_started), np.arange(num_started))
        while num_busy:
            if num_busy <= _MIN_BUSY_SHARE * self.num_envs:
                episode_of_row = episode_of_row[self.keep(np.flatnonzero(episode_of_row >= 0))]
            choose_actions(episode_of_row)
            self.step_async(0)
            if after_step is not None:
                after_step()

            (done_rows,) = self.dones.nonzero()
            if not len(done_rows):
                continue
            done_rows = done_rows[episode_of_row[done_rows] >= 0]
            results[episode_of_row[done_rows]] = self._vec.last_results[done_rows]
            truncated[episode_of_row[done_rows]] = self.truncated[done_rows]
            episode_of_row[done_rows] = -1

            refilled_rows = done_rows[: num_episodes - num_started]
            num_busy -= len(done_rows) - len(refilled_rows)
            if len(refilled_rows):
                start(refilled_rows, np.arange(num_started, num_started + len(refilled_rows)))
                num_started += len(refilled_rows)

        self.resize(num_envs)
        self.max_steps = limit
        named = self._name_columns(results)
        return named, truncated & (named.lengths >= step_cap) & (step_cap < limit)

    # Snapshots

    def state_arrays(self) -> dict[str, NDArray[Any]]:
        arrays: dict[str, NDArray[Any]] = {
            "states": self._buffers.states,
            "lengths": self._buffers.lengths,
            "observations": self._buffers.observations,
            "seeders": as_numpy(self._vec.episode_rngs).view(np.uint64, np.ndarray),
            "players": as_numpy(self._vec.agent_rngs).view(np.uint64, np.ndarray),
            "potentials": self._vec.last_potentials,
            "earned": self._vec.channel_returns,
        }
        if self.game.players > 1:
            names = ("seats", "own_seats", "margins", "joint_actions")
            arrays |= {name: getattr(self._buffers, name) for name in names}
        if self.agent_memory.size:
            arrays["memory"] = self.agent_memory
        return arrays

    def set_states(self, states: NDArray[Any], seats: ArrayLike | None = None) -> None:
        self.states[:] = states
        if seats is None:
            seats = self.states[TO_PLAY_FIELD] if self.game.takes_turns else 0
        self.seats[:] = seats
        if ((self.seats < 0) | (self.seats >= self.game.players)).any():
            raise GameError(f"A state's `{TO_PLAY_FIELD}` is not one of the game's {self.game.players} seats.")
        self._run_kernel(step_kernels.observe_kernel)

    def resample_hidden(self, seeds: NDArray[np.uint64]) -> None:
        self.seed(seeds)
        self._run_kernel(step_kernels.resample_kernel)

    def restore_untrusted(self, snapshot: Snapshot) -> None:
        for name, array in self.state_arrays().items():
            if (snapshot[name].dtype, snapshot[name].shape) != (array.dtype, array.shape):
                raise ValueError(f"the envs' {name} have the wrong type or shape")
            if array.dtype.kind == "f" and not np.isfinite(snapshot[name]).all():
                raise ValueError(f"the envs' {name} are not all finite")
        lengths = snapshot["lengths"]
        if ((lengths < 0) | (lengths >= min(self.max_steps, _MAX_STORED_LENGTH))).any():
            raise ValueError("an episode's length is negative, or beyond the step limit")
        if self.game.players > 1:
            seats = np.concatenate([snapshot["seats"], snapshot["own_seats"]])
            if ((seats < 0) | (seats >= self.game.players)).any():
                raise ValueError("a seat is out of range")
        problem = self.spec.observation_layout.find_problem(snapshot["observations"])  # networks index by its ids
        if problem is not None:
            raise ValueError(problem[1])

        # Only the rules can tell whether a state is valid. So even in a game that opts out of index checks, they run
        # with the checks until the last of these episodes has ended. That changes no result.
        if self._interpreted is None and not self.game.check_indices and not self._unchecked_entry_points:
            self._unchecked_entry_points = {name: getattr(self._buffers, name) for name in RULES}
            compile_rules(self.game, self._buffers, check_bounds=True)
        self._vec.is_untrusted[:] = True
        self.restore(snapshot)

    def _move_envs(self, sources: Int64Array, targets: Int64Array) -> None:
        super()._move_envs(sources, targets)
        self._vec.is_untrusted[targets] = self._vec.is_untrusted[sources]

    def run(self, job: Job[Any]) -> None:
        super().run(job)
        if self._unchecked_entry_points and not self._vec.is_untrusted.any():
            for name, entry_point in self._unchecked_entry_points.items():
                setattr(self._buffers, name, entry_point)
            self._unchecked_entry_points = {}

    def _fault_error(self) -> BaseException:
        """Add the traceback of a rule that raised while it ran as plain Python."""
        error = None if self._interpreted is None else self._interpreted.take_error()
        if error is None:
            return super()._fault_error()
        if isinstance(error, bdb.BdbQuit):
            return KeyboardInterrupt()
        if isinstance(error, KeyboardInterrupt):  # it may have been pressed to see where a rule is stuck
            _log.warning(f"Interrupted in a rule:\n{user_traceback(error, with_message=False)}")
            return error
        explained = GameError(f"{super()._fault_error()}\n{user_traceback(error)}")
        explained.__cause__ = error
        return explained


def precompile(game: Game) -> None:
    """Compile the game's rules, with and without index checks, and the kernels that reset, step and choose actions."""
    CompiledVecEnv(game, 1)
    vec = CompiledVecEnv(game, 1, mode="checked").vec_buffers
    for kernel in step_kernels.KERNELS + action_kernels.KERNELS:
        Job(kernel, vec, 1)
