"""A group of env instances that one process steps in turn. The same code runs in the main process and in a worker."""

import bdb
import contextlib
import functools
import logging
import signal
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np
from gymnasium.spaces import Discrete

from playmill.envs.python.runners.base import EnvRunner
from playmill.envs.python.seeding import GlobalRngSwitcher, RngSet, find_rngs, global_rngs
from playmill.envs.python.step_buffer import FinishedEpisode, StepArrays, StepArraysLayout, StepBuffer
from playmill.envs.python.wrappers import StepOutput, bypass_normalizers
from playmill.envs.spaces.codecs import ActionCodec, MaskShapeError, ObservationCodec, ObservationOrigin
from playmill.envs.spaces.leaves import InvalidValueError
from playmill.envs.tracebacks import user_traceback
from playmill.errors import GameError, InputError

TIMEOUT_REMEDY = "If it is only slow, raise --env-timeout."
ONE_ENV_REMEDY = "If only one can be open at a time, use --num-envs 1."
TICKS_PER_TIMEOUT = 10  # how often the watchdog looks, within one time limit

# These keep the streams that one seed gives apart from each other, and from the one that the env's `reset` starts.
_OWN_RNGS_STREAM = 1
_GLOBAL_RNGS_STREAM = 2

T = TypeVar("T")

_log = logging.getLogger("playmill")


class EnvFactory(NamedTuple):
    """Everything that a process needs to make and run instances of an env."""

    make: Callable[[], Any]
    runner_class: type[EnvRunner]
    rows_per_instance: int
    observation: ObservationCodec
    action: ActionCodec
    makes_copies: bool = True  # false if `make` returns the user's own object, which must not be closed or changed
    passes_stage: bool = False  # whether `reset` is given the curriculum's stage
    bypassed: tuple[StepOutput, ...] = ()  # the outputs whose normalising wrappers are bypassed
    is_competitive: bool = False  # whether the env's agents play against each other
    keeps_terminal_observations: bool = False
    seeds_all_rngs: bool = True  # whether a seed also goes to the generators that the env's `reset` may leave out
    reseeds_each_step: bool = False  # so that the first instance's draws do not depend on how many the others make

    def arrays_layout(self, num_instances: int) -> StepArraysLayout:
        return StepArraysLayout(self.observation, self.action, num_instances * self.rows_per_instance)


class ResetCommand(NamedTuple):
    """Tells a group to start new episodes in those of its instances that are given seeds."""

    seeds: Mapping[int, Sequence[int]]  # by instance: one for each of its rows
    step_cap: int | None  # with a cap, an instance stops running after one episode in each row
    stops_others: bool  # whether the instances without seeds discard their episodes and stop running
    origin: ObservationOrigin


class GroupReply(NamedTuple):
    """What a group answers to a step or a reset, besides what it has written into the arrays."""

    episodes: list[FinishedEpisode]
    stopped: list[int]  # the instances that have just stopped running
    seconds: float  # spent inside the instances
    mask_source: str | None = None  # after a reset


def close_env(env: Any) -> None:
    if hasattr(env, "close"):  # an env need not inherit from anything
        env.close()


class EnvGroup:
    """Makes, steps and closes some instances. Whatever one does wrong becomes a `GameError` that names it.

    Args:
        arrays: The step arrays of the whole vector env.
        indices: The numbers of this group's instances in the vector env.
        current: A list or shared array. The group writes the number of the instance at work into `current[0]`, so
            that a hang can be detected and blamed on it.
        timeout: The seconds that one instance may take to answer.
    """

    def __init__(
        self, factory: EnvFactory, arrays: StepArrays, indices: range, current: Any, timeout: float | None
    ) -> None:
        rows = slice(indices.start * factory.rows_per_instance, indices.stop * factory.rows_per_instance)
        self._factory = factory
        self._indices = indices
        self._current = current
        self._timeout = timeout
        self._buffer = StepBuffer(
            factory.observation, factory.action, arrays.select(rows), rows.start, factory.keeps_terminal_observations
        )
        self._envs: list[Any] = []
        self._runners: dict[int, EnvRunner] = {}
        self._own_rngs: dict[int, RngSet] = {}
        self._global_rngs = RngSet()
        self._rng_switcher: GlobalRngSwitcher | None = None  # only in evaluation: it would slow training down
        self._last_seeds: dict[int, int] = {}
        self._steps_since_reset = 0  # counted only if `reseeds_each_step`
        self._watchdog = _Watchdog(timeout, current)

    def make_envs(self) -> None:
        try:
            self._run_guarded(self._make_envs)
        except GameError as error:  # an instance has been made before, to read its spaces, so copies may be the cause
            raise GameError(f"{error}\n{ONE_ENV_REMEDY}") from error.__cause__

    def execute(self, command: ResetCommand | None) -> GroupReply:
        """Carry out a reset, or with None step all instances that are running."""
        if command is None:
            return self._run_guarded(self._step)
        return self._run_guarded(functools.partial(self._reset, command), is_reset=True)

    def render(self) -> Any:
        """Return what the first instance's `render` returns, or None if it has no such method."""

        def render() -> Any:
            with contextlib.suppress(NotImplementedError):
                return getattr(self._envs[0], "render", lambda: None)()

        return self._run_guarded(render)

    def close(self) -> None:
        """Close the instances, and put back the generators that were seeded. It may be called twice."""
        envs = self._envs if self._factory.makes_copies else []
        self._envs = []
        try:
            self._watchdog.start()
            for index, env in zip(self._indices, envs, strict=False):
                self._current[0] = index
                close_env(env)
        except (Exception, _EnvTimeout) as error:  # the results are in, and another error may be on its way out
            _log.warning(f"An env failed to close: {error!r}")
        finally:
            self._watchdog.stop()
            self._watchdog.close()
            self._close_rng_switcher()
            for rngs in (*self._own_rngs.values(), self._global_rngs):
                rngs.restore()
            # An env without a `close` of its own gives back its port or lock only when nothing refers to it.
            self._runners = {}
            self._own_rngs = {}
            self._global_rngs = RngSet()

    def _make_envs(self) -> None:
        factory = self._factory
        made_ids = set()
        for position, index in enumerate(self._indices):
            self._current[0] = index
            env = factory.make()
            inner_id = id(getattr(env, "unwrapped", env))
            if inner_id in made_ids:
                raise InputError("The function returned the same env twice. It must make a new one each time.")
            made_ids.add(inner_id)
            self._envs.append(env)

            num_rows = factory.runner_class.count_rows(env)
            if num_rows != factory.rows_per_instance:
                raise InputError(
                    f"The env was made with {num_rows} sub-envs or agents, but {factory.rows_per_instance} were "
                    "expected. Their number must be the same each time, or equal to an argument `num_envs`."
                )
            for output in factory.bypassed:
                bypass_normalizers(env, output)
            if factory.makes_copies:
                speed_up_action_check(env)
            runner = factory.runner_class(env, self._buffer, position * num_rows)
            runner.passes_stage = factory.passes_stage
            runner.is_competitive = factory.is_competitive
            self._runners[index] = runner

        if factory.seeds_all_rngs:
            self._own_rngs = dict(zip(self._indices, find_rngs(self._envs), strict=True))
            self._global_rngs = global_rngs()

    def _reset(self, command: ResetCommand) -> GroupReply:
        factory = self._factory
        self._buffer.set_origin(command.origin)
        self._steps_since_reset = 0
        if command.step_cap is None or factory.reseeds_each_step or not factory.seeds_all_rngs:
            self._close_rng_switcher()
        elif self._rng_switcher is None:
            self._rng_switcher = GlobalRngSwitcher(self._envs[0])

        if command.stops_others:
            for index, runner in self._runners.items():
                if index not in command.seeds:
                    runner.stop()
        for index, seeds in command.seeds.items():
            if index not in self._runners:
                continue
            self._current[0] = index
            self._last_seeds[index] = seeds[0]
            if self._rng_switcher is not None:
                self._rng_switcher.switch_to(index)
            self._seed_rngs(index)
            self._runners[index].reset(seeds, command.step_cap)
        self._buffer.check_observations_and_masks()
        return GroupReply([], [], 0.0, self._runners[self._indices.start].mask_source())

    def _step(self) -> GroupReply:
        if self._factory.reseeds_each_step:
            self._steps_since_reset += 1
            for index in sorted(self._last_seeds, reverse=True):  # the first instance seeds the global generators last
                self._seed_rngs(index)
        self._buffer.begin_step()
        actions = self._factory.runner_class.decode_actions(self._runners.values(), self._buffer)

        current = self._current
        rng_switcher = self._rng_switcher
        stopped = []
        started = time.perf_counter()
        for (index, runner), action in zip(self._runners.items(), actions, strict=True):
            current[0] = index
            if rng_switcher is not None:
                rng_switcher.switch_to(index)
            if runner.is_running and runner.step(action):
                stopped.append(index)
        seconds = time.perf_counter() - started
        return GroupReply(self._buffer.end_step(), stopped, seconds)

    def _seed_rngs(self, index: int) -> None:
        if self._factory.seeds_all_rngs:
            entropy = (self._last_seeds[index], self._steps_since_reset + 1)
            self._own_rngs[index].seed(_OWN_RNGS_STREAM, *entropy)
            self._global_rngs.seed(_GLOBAL_RNGS_STREAM, *entropy)

    def _close_rng_switcher(self) -> None:
        if self._rng_switcher is not None:
            self._rng_switcher.close()
            self._rng_switcher = None

    def _run_guarded(self, work: Callable[[], T], is_reset: bool = False) -> T:
        """Run code that calls the instances under the time limit, and turn their errors into playmill's."""
        try:
            try:
                self._watchdog.start()
                return work()
            finally:
                self._watchdog.stop()
        except (InputError, KeyboardInterrupt):
            raise
        except bdb.BdbQuit:
            raise KeyboardInterrupt from None
        except InvalidValueError as error:
            # A mask that has the wrong shape from the start is bad input, found before any work.
            error_class = InputError if is_reset and isinstance(error, MaskShapeError) else GameError
            raise error_class(f"{self._location(error.row)}: {error}.") from None
        except _EnvTimeout as error:
            raise GameError(
                f"{self._location()}: it hung, and gave no answer for {self._timeout:g} s. {TIMEOUT_REMEDY} "
                f"It was here:\n{user_traceback(error, with_message=False)}"
            ) from None
        except BaseException as error:  # SystemExit too: an env must not end the run as if all were well
            raise GameError(f"{self._location()}: it raised an error.\n{user_traceback(error)}") from error

    def _location(self, row: int | None = None) -> str:
        """Return the start of an error message about a row, or else about the instance at work."""
        index = self._current[0] if row is None else self._indices[row // self._factory.rows_per_instance]
        runner = self._runners.get(index)
        if runner is None:
            return f"Env {index}, while it was made"
        step = self._buffer.episode_lengths[runner.rows if row is None else row].max()
        return f"{runner.name(index, row)}, at step {step} of its episode"


def speed_up_action_check(env: Any) -> None:
    """Give an instance's `Discrete` action space a quicker `contains`, which gives the same answers.

    Many envs assert `action_space.contains(action)` in every step, and Gymnasium's spends its time on NumPy's rules
    for dtypes. Without this, training on CartPole-v1 takes about a fifth longer.
    """
    space = getattr(getattr(env, "unwrapped", env), "__dict__", {}).get("action_space")
    if type(space) is Discrete and space.dtype == np.int64 and "contains" not in vars(space):
        vars(space)["contains"] = functools.partial(_discrete_contains, space)


def _discrete_contains(space: Any, x: Any) -> bool:
    if type(x) is np.int64 and 0 <= int(x) - int(space.start) < int(space.n):
        return True
    return Discrete.contains(space, x)


class _EnvTimeout(BaseException):
    """Raised inside an env that hangs. It is not an `Exception`, so that the env's own `except` does not swallow it."""


class _Watchdog:
    """Interrupts an instance that does not return, so that the traceback shows where it was stuck.

    Between `start` and `stop`, it raises `_EnvTimeout` once `current[0]` has not changed for `timeout` seconds. It
    needs the main thread, and an interval timer that nothing else uses. Without them it does nothing.
    """

    # A process has one handler for SIGALRM, which all watchdogs share.
    _running: "_Watchdog | None" = None
    _num_open = 0
    _previous_handler: Any = None

    def __init__(self, timeout: float | None, current: Any) -> None:
        self._current = current
        self._last_seen: int | None = None
        self._stalled_ticks = 0
        self._tick_seconds = 0.0  # 0 if the watchdog does nothing
        if timeout is not None and _can_use_timer():
            self._tick_seconds = timeout / TICKS_PER_TIMEOUT
            if _Watchdog._num_open == 0:
                _Watchdog._previous_handler = signal.signal(signal.SIGALRM, _Watchdog._on_tick)
            _Watchdog._num_open += 1

    def start(self) -> None:
        if self._tick_seconds:
            _Watchdog._running = self
            self._last_seen = None
            signal.setitimer(signal.ITIMER_REAL, self._tick_seconds, self._tick_seconds)

    def stop(self) -> None:
        if self._tick_seconds:
            _Watchdog._running = None
            signal.setitimer(signal.ITIMER_REAL, 0)

    def close(self) -> None:
        if self._tick_seconds:
            self._tick_seconds = 0.0
            _Watchdog._num_open -= 1
            if _Watchdog._num_open == 0:
                signal.signal(signal.SIGALRM, _Watchdog._previous_handler or signal.SIG_DFL)

    @staticmethod
    def _on_tick(signal_number: int, frame: object) -> None:
        watchdog = _Watchdog._running
        if watchdog is None:
            return
        if watchdog._current[0] == watchdog._last_seen:
            watchdog._stalled_ticks += 1
        else:
            watchdog._stalled_ticks = 0
            watchdog._last_seen = watchdog._current[0]
        if watchdog._stalled_ticks >= TICKS_PER_TIMEOUT:
            watchdog._last_seen = None
            raise _EnvTimeout


def _can_use_timer() -> bool:
    if not hasattr(signal, "setitimer") or threading.current_thread() is not threading.main_thread():
        return False
    seconds_left, _ = signal.getitimer(signal.ITIMER_REAL)
    return seconds_left == 0
