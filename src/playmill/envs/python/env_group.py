"""Some envs that one process steps in turn. The same code runs in the trainer's process and in a worker."""

import bdb
import contextlib
import logging
import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, TypeVar

from playmill.envs.python.action_codec import ActionCodec, WrongMask
from playmill.envs.python.buffers import BufferPlan, Buffers
from playmill.envs.python.drivers import Driver
from playmill.envs.python.normalizers import Signal, bypass
from playmill.envs.python.observation_codec import ObservationCodec, Origin
from playmill.envs.python.seeding import Generators, GlobalsByEnv
from playmill.envs.python.shortcuts import quicken_action_check
from playmill.envs.python.spaces import Misfit
from playmill.envs.python.step_buffer import Episode, Ledger, RowMisfit
from playmill.envs.python.timeout import Alarm, Hang
from playmill.envs.tracebacks import users_traceback
from playmill.errors import GameError, InputError

HANG_REMEDY = "If it is only slow, raise --env-timeout."
ONE_ENV_REMEDY = "If only one can be open at a time, use --num-envs 1."

Result = TypeVar("Result")

_log = logging.getLogger("playmill")


class Recipe(NamedTuple):
    """All that a process needs to make and drive an env."""

    make: Callable[[], Any]
    driver: type[Driver]
    rows: int  # for each env
    observation: ObservationCodec
    action: ActionCodec
    owned: bool = True  # false for the user's own object, which is not ours to close
    staged: bool = False  # whether `reset` is told the stage
    bypassed: tuple[Signal, ...] = ()  # those whose normalising wrappers are switched off
    thorough: bool = False  # keep the final observation of a termination too, though nothing learns from it
    reseeds: bool = True  # whether a seed also goes to the generators that the env's `reset` may leave out
    reseeds_each_step: bool = False  # so that the first env's draws do not depend on how many the others make

    def plan(self, envs: int) -> BufferPlan:
        return BufferPlan(self.observation, self.action, envs * self.rows)


class Restart(NamedTuple):
    seeds: Mapping[int, Sequence[int]]  # by env: one for each of its rows
    limit: int | None
    stops_others: bool = False  # the envs that get no seeds drop their episodes, and stand still
    origin: Origin | None = None  # of the observations from now on


class Report(NamedTuple):
    episodes: list[Episode]
    resting: list[int]  # envs that have just played out their episodes
    seconds: float  # spent in the envs
    mask_source: str | None = None  # after a restart


def close_env(env: Any) -> None:
    if hasattr(env, "close"):  # an env need not inherit from anything
        env.close()


class Crew:
    """`pulse[0]` holds the number of the env that is at work, for whoever watches for hangs."""

    def __init__(self, recipe: Recipe, buffers: Buffers, numbers: range, pulse: Any, timeout: float | None) -> None:
        self._recipe, self._numbers, self._pulse, self._timeout = recipe, numbers, pulse, timeout
        rows = buffers.rows(numbers.start * recipe.rows, numbers.stop * recipe.rows)
        self._ledger = Ledger(recipe.observation, recipe.action, rows, numbers.start * recipe.rows, recipe.thorough)
        self._drivers: dict[int, Driver] = {}
        self._envs: dict[int, Any] = {}  # by identity
        self._own_generators: dict[int, Generators] = {}
        self._global_generators = Generators([])
        self._globals_by_env: GlobalsByEnv | None = None  # while episodes are played out; training cannot afford it
        self._seeds: dict[int, int] = {}  # the last of each env
        self._steps = 0  # since the last restart, if they are counted
        self._alarm = Alarm(timeout, pulse)

    def make_envs(self) -> None:
        try:
            self._guarded(self._make_envs)
        except GameError as error:  # one has been made before, to show its spaces
            raise GameError(f"{error}\n{ONE_ENV_REMEDY}") from error.__cause__

    def obey(self, command: Restart | None) -> Report:
        """Restart some envs, or else step all that are playing."""
        return self._guarded(self._step) if command is None else self._guarded(self._restart, command)

    def render(self) -> Any:
        """What the first env's own `render` gives, or None if it has none."""

        def render() -> Any:
            with contextlib.suppress(NotImplementedError):
                return getattr(self._drivers[self._numbers.start].env, "render", lambda: None)()

        return self._guarded(render)

    def close(self) -> None:
        envs, self._envs = self._envs, {}
        try:
            self._alarm.arm()
            for number, env in zip(self._numbers, envs.values() if self._recipe.owned else (), strict=False):
                self._pulse[0] = number
                close_env(env)
        except (Exception, Hang) as error:  # the results are in, and another error may be on its way out
            _log.warning(f"An env failed to close: {error!r}")
        finally:
            self._alarm.disarm()
            self._alarm.close()
            self._share_globals()
            for generators in (*self._own_generators.values(), self._global_generators):
                generators.restore()
            # An env without a `close` of its own gives back its port or lock only when nothing refers to it.
            self._drivers = {}
            self._own_generators = {}
            self._global_generators = Generators([])

    def _make_envs(self) -> None:
        for index, number in enumerate(self._numbers):
            self._pulse[0] = number
            env = self._recipe.make()
            identity = id(getattr(env, "unwrapped", env))
            if identity in self._envs:
                raise InputError("The function returned the same env twice. It must make a new one each time.")
            self._envs[identity] = env
            rows = self._recipe.driver.count_rows(env)
            if rows != self._recipe.rows:
                raise InputError(
                    f"The env was made with {rows} sub-envs or agents, where {self._recipe.rows} were expected. "
                    "Their number may depend on an argument `num_envs`, which it must then equal, and on nothing else."
                )
            for signal in self._recipe.bypassed:
                bypass(env, signal)
            if self._recipe.owned:
                quicken_action_check(env)
            self._drivers[number] = self._recipe.driver(env, self._ledger, index * self._recipe.rows)
            self._drivers[number].staged = self._recipe.staged
        if self._recipe.reseeds:
            found = Generators.of_envs(list(self._envs.values()))
            self._own_generators = dict(zip(self._numbers, found, strict=True))
            self._global_generators = Generators.of_process()

    def _reseed(self, number: int) -> None:
        """The first number keeps each stream apart from the others, and from the one that `reset` starts."""
        if self._recipe.reseeds:
            self._own_generators[number].seed(1, self._seeds[number], self._steps + 1)
            self._global_generators.seed(2, self._seeds[number], self._steps + 1)

    def _share_globals(self) -> None:
        if self._globals_by_env is not None:
            self._globals_by_env.close()
            self._globals_by_env = None

    def _restart(self, command: Restart) -> Report:
        self._ledger.set_origin(command.origin or {})
        self._steps = 0
        if command.limit is None or self._recipe.reseeds_each_step or not self._recipe.reseeds:
            self._share_globals()
        elif self._globals_by_env is None:
            self._globals_by_env = GlobalsByEnv(self._drivers[self._numbers.start].env)
        for number, driver in self._drivers.items() if command.stops_others else ():
            if number not in command.seeds:
                driver.stop()
        for number, seeds in command.seeds.items():
            if number in self._drivers:
                self._pulse[0] = number
                self._seeds[number] = seeds[0]
                if self._globals_by_env is not None:
                    self._globals_by_env.switch_to(number)
                self._reseed(number)
                self._drivers[number].reset(seeds, command.limit)
        self._ledger.check_views()
        return Report([], [], 0.0, self._drivers[self._numbers.start].mask_source())

    def _step(self) -> Report:
        ledger, pulse = self._ledger, self._pulse
        resting: list[int] = []
        if self._recipe.reseeds_each_step:
            self._steps += 1
            for number in sorted(self._seeds, reverse=True):
                self._reseed(number)
        ledger.open()
        actions = self._recipe.driver.actions_for(self._drivers.values(), ledger)
        globals_by_env = self._globals_by_env
        started = time.perf_counter()
        for (pulse[0], driver), action in zip(self._drivers.items(), actions, strict=True):
            if globals_by_env is not None:
                globals_by_env.switch_to(pulse[0])
            if driver.playing and driver.step(action):
                resting.append(pulse[0])
        return Report(seconds=time.perf_counter() - started, episodes=ledger.close(), resting=resting)

    def _guarded(self, work: Callable[..., Result], *arguments: Any) -> Result:
        """Turns whatever an env does wrong into a `GameError` that names it."""
        try:
            try:
                self._alarm.arm()
                return work(*arguments)
            finally:
                self._alarm.disarm()
        except (InputError, KeyboardInterrupt):
            raise
        except bdb.BdbQuit:
            raise KeyboardInterrupt from None
        except Misfit as misfit:
            row = misfit.row if isinstance(misfit, RowMisfit) else None
            kind = InputError if isinstance(misfit, WrongMask) and work == self._restart else GameError
            raise kind(f"{self._where(row)}: {misfit}.") from None
        except Hang as hang:
            problem = f"it hung, and gave no answer for {self._timeout:g} s. {HANG_REMEDY} It was here:"
            raise GameError(f"{self._where(None)}: {problem}\n{users_traceback(hang, last_line=False)}") from None
        except BaseException as error:  # SystemExit too: an env must not end the run as if all were well
            raise GameError(f"{self._where(None)}: it raised an error.\n{users_traceback(error)}") from error

    def _where(self, row: int | None) -> str:
        number = self._pulse[0] if row is None else self._numbers[row // self._recipe.rows]
        if (driver := self._drivers.get(number)) is None:
            return f"Env {number}, while it was made"
        step = self._ledger.lengths[driver.rows if row is None else row].max()
        return f"{driver.name(number, row)}, at step {step} of its episode"
