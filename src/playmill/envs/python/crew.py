"""Some envs that one process steps in turn. The same code runs in the trainer's process and in a worker."""

import bdb
import contextlib
import logging
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from playmill.envs.python.acting import ActionCodec, WrongMask
from playmill.envs.python.alarm import Hang, time_limit
from playmill.envs.python.buffers import BufferPlan, Buffers
from playmill.envs.python.drivers import Driver
from playmill.envs.python.ledger import Episode, Ledger, RowMisfit
from playmill.envs.python.observing import ObservationCodec
from playmill.envs.python.spaces import Misfit
from playmill.envs.tracebacks import users_traceback
from playmill.errors import GameError, InputError

HANG_REMEDY = "If it is only slow, raise --env-timeout."

_log = logging.getLogger("playmill")


class Recipe(NamedTuple):
    """All that a process needs to make and drive an env."""

    make: Callable[[], Any]
    driver: type[Driver]
    rows: int  # for each env
    observation: ObservationCodec
    action: ActionCodec
    owned: bool = True  # false for the user's own object, which is not ours to close
    thorough: bool = False  # keep the final observation of a termination too, though nothing learns from it

    def plan(self, envs: int) -> BufferPlan:
        return BufferPlan(self.observation, self.action, envs * self.rows)


class Restart(NamedTuple):
    seeds: Mapping[int, Sequence[int]]  # by env: one for each of its rows
    limit: int | None


class Report(NamedTuple):
    episodes: list[Episode]
    resting: list[int]  # envs that have just played out their episodes
    seconds: float  # spent in the envs
    mask_source: str | None = None  # after a restart


class Crew:
    """`pulse[0]` holds the number of the env that is at work, for whoever watches for hangs."""

    def __init__(self, recipe: Recipe, buffers: Buffers, numbers: range, pulse: Any, timeout: float | None) -> None:
        self._recipe, self._numbers, self._pulse, self._timeout = recipe, numbers, pulse, timeout
        self._first_row = numbers.start * recipe.rows
        rows = buffers.rows(self._first_row, numbers.stop * recipe.rows)
        self.ledger = Ledger(recipe.observation, recipe.action, rows, recipe.thorough)
        self.drivers: dict[int, Driver] = {}
        self._envs: dict[int, Any] = {}  # by identity

    def make_envs(self) -> None:
        with self._guarded():
            for number in self._numbers:
                self._pulse[0] = number
                env = self._recipe.make()
                identity = id(getattr(env, "unwrapped", env))
                if identity in self._envs:
                    raise InputError("The function returned the same env twice. It must make a new one each time.")
                self._envs[identity] = env
                driver = self._recipe.driver(env, self.ledger, (number - self._numbers.start) * self._recipe.rows)
                self.drivers[number] = driver

    def obey(self, command: Restart | None) -> Report:
        """Restart some envs, or else step all that are playing."""
        with self._guarded(starting=command is not None):
            return self._step() if command is None else self._restart(command)

    def _restart(self, command: Restart) -> Report:
        for number, seeds in command.seeds.items():
            if number in self.drivers:
                self._pulse[0] = number
                self.drivers[number].reset(seeds, command.limit)
        self.ledger.check_views()
        return Report([], [], 0.0, self.drivers[self._numbers.start].mask_source())

    def _step(self) -> Report:
        ledger, codec, pulse = self.ledger, self._recipe.action, self._pulse
        resting: list[int] = []
        batched, chosen = self._recipe.driver.batched, ledger.buffers.actions
        ledger.open()
        actions = None if batched else codec.separate(chosen)
        started = time.perf_counter()
        for number, driver in self.drivers.items():
            if driver.playing:
                pulse[0] = number
                driver.step(codec.batched(chosen[driver.rows]) if batched else actions)
                if not driver.playing:
                    resting.append(number)
        seconds = time.perf_counter() - started
        episodes = [Episode(self._first_row + row, *rest) for row, *rest in ledger.close()]  # type: ignore[arg-type]
        return Report(episodes, resting, seconds)

    def close(self) -> None:
        envs, self._envs = self._envs, {}
        for index, env in enumerate(envs.values() if self._recipe.owned else ()):
            try:
                with time_limit(self._timeout, [index]):
                    env.close()
            except (Exception, Hang) as error:  # the results are in, and another error may be on its way out
                _log.warning(f"An env failed to close: {error!r}")
                return

    @contextlib.contextmanager
    def _guarded(self, starting: bool = False) -> Iterator[None]:
        """Turns whatever an env does wrong into a `GameError` that names it."""
        try:
            with time_limit(self._timeout, self._pulse):
                yield
        except (InputError, KeyboardInterrupt):
            raise
        except bdb.BdbQuit:
            raise KeyboardInterrupt from None
        except Misfit as misfit:
            row = misfit.row if isinstance(misfit, RowMisfit) else None
            kind = InputError if starting and isinstance(misfit, WrongMask) else GameError
            raise kind(f"{self._where(row)}: {misfit}.") from None
        except Hang as hang:
            problem = f"it hung, and gave no answer for {self._timeout:g} s. {HANG_REMEDY} It was here:"
            raise GameError(f"{self._where(None)}: {problem}\n{users_traceback(hang, last_line=False)}") from None
        except BaseException as error:  # SystemExit too: an env must not end the run as if all were well
            raise GameError(f"{self._where(None)}: it raised an error.\n{users_traceback(error)}") from error

    def _where(self, row: int | None) -> str:
        number = self._pulse[0] if row is None else self._numbers[row // self._recipe.rows]
        if (driver := self.drivers.get(number)) is None:
            return f"Env {number}, while it was made"
        step = self.ledger.lengths[driver.rows if row is None else row].max()
        return f"{driver.name(number, row)}, at step {step} of its episode"
