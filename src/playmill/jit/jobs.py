"""Runs a compiled kernel's tasks on several threads, of which the caller is one."""

import collections
import functools
import os
import time
from collections.abc import Callable
from typing import Any, Generic, TypeVar

from numba import types

from playmill.jit import cache
from playmill.jit.bundle import Bundle, location, numba_type
from playmill.jit.thread_pool import STATUS_OK as STATUS_OK
from playmill.jit.thread_pool import ThreadPool
from playmill.utils.resources import count_in, local_ranks, usable_cores

STATUS_ERROR = 0
MAX_THREADS = 1024

_SHARED_SECONDS = 0.00003  # on shorter jobs, moving the data to another core costs more than it saves
_WAKING_SECONDS = 0.00015  # and on these, waking a thread does

Arguments = TypeVar("Arguments", bound=Bundle)

_idle_crews: dict[int, list[ThreadPool]] = collections.defaultdict(list)  # by their threads
if hasattr(os, "register_at_fork"):  # threads do not survive a fork
    os.register_at_fork(after_in_child=_idle_crews.clear)


def available_cores() -> int:
    """This process's share, where torchrun has started several on the machine."""
    cores = count_in("PYTHON_CPU_COUNT") or usable_cores()  # Python itself reads it only from 3.13
    return max(1, min(cores, MAX_THREADS) // local_ranks())


class Job(Generic[Arguments]):
    """A kernel `(arguments, task, worker) -> DONE`, bound to its arguments.

    `worker` is below `threads` and picks scratch space. Results must depend on `task` alone.
    """

    def __init__(self, kernel: Callable[[Arguments, int, int], int], arguments: Arguments, threads: int) -> None:
        self.arguments = arguments
        self._kernel = _kernel_address(kernel, numba_type(arguments))
        self._location = location(arguments)
        self._threads = threads
        self._task_seconds = _WAKING_SECONDS

    def run(self, tasks: int) -> bool:
        """Run tasks 0 to `tasks` - 1, and say whether all of them returned DONE."""
        seconds = tasks * self._task_seconds
        threads = self._threads if seconds >= _SHARED_SECONDS and tasks > 1 else 1
        idle = _idle_crews[threads]
        try:
            crew = idle.pop()
        except IndexError:
            crew = None
        crew = crew or ThreadPool(threads)
        try:
            started, wakes = time.perf_counter(), min(threads, tasks) - 1 if seconds >= _WAKING_SECONDS else 0
            taken = crew.run(self._kernel, self._location, tasks, wakes)
        finally:
            idle.append(crew)
        if taken > 0:
            self._task_seconds = (time.perf_counter() - started) / taken
        return taken >= 0


@functools.cache
def _kernel_address(kernel: Callable[..., int], arguments: Any) -> int:
    return cache.address_of(kernel, [arguments, types.int64, types.int64])
