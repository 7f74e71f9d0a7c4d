"""A parallel for-loop over a compiled kernel. The calling thread takes tasks too."""

import collections
import functools
import os
import time
from collections.abc import Callable
from typing import Any, Generic, TypeVar

from numba import types

from playmill.jit import cache
from playmill.jit.bundle import Bundle, bundle_address, numba_type
from playmill.jit.thread_pool import STATUS_OK as STATUS_OK
from playmill.jit.thread_pool import ThreadPool

STATUS_ERROR = 0

# On a shorter job, moving the data to another core costs more than the core saves.
_MIN_SECONDS_TO_SHARE = 30e-6
# On a shorter job, waking a thread costs more than it saves. Threads that are still awake do join in.
_MIN_SECONDS_TO_WAKE = 150e-6

Arguments = TypeVar("Arguments", bound=Bundle)

_idle_pools: dict[int, list[ThreadPool]] = collections.defaultdict(list)  # by their number of threads
if hasattr(os, "register_at_fork"):  # threads do not survive a fork
    os.register_at_fork(after_in_child=_idle_pools.clear)


class Job(Generic[Arguments]):
    """A compiled kernel, bound to its arguments, whose tasks can be run on several threads.

    Args:
        kernel: An undecorated function `(arguments, task, worker)` that returns `STATUS_OK`. It may call rules.
            `worker` is the thread's index, for picking scratch space. Which worker gets which task varies from run
            to run, so results must depend on `task` alone.
        arguments: The arrays and numbers that the kernel works on.
        threads: The most threads to use, counting the caller's.

    Example:
        ```python
        def square(work: Work, task: int, worker: int) -> int:
            work.numbers[task] **= 2
            return STATUS_OK

        Job(square, Work(numbers=numbers), available_cores()).run(len(numbers))
        ```
    """

    def __init__(self, kernel: Callable[[Arguments, int, int], int], arguments: Arguments, threads: int) -> None:
        self.arguments = arguments
        self._kernel_address = _compile_kernel(kernel, numba_type(arguments))
        self._arguments_address = bundle_address(arguments)
        self._threads = threads
        self._seconds_per_task = _MIN_SECONDS_TO_WAKE  # measured in each run; the first uses all threads

    def run(self, tasks: int) -> bool:
        """Run tasks 0 to `tasks` - 1, and return whether all of them returned `STATUS_OK`."""
        expected_seconds = tasks * self._seconds_per_task
        threads = self._threads if expected_seconds >= _MIN_SECONDS_TO_SHARE and tasks > 1 else 1
        workers_to_wake = min(threads, tasks) - 1 if expected_seconds >= _MIN_SECONDS_TO_WAKE else 0

        pool = _take_pool(threads)
        try:
            start = time.perf_counter()
            own_tasks = pool.run(self._kernel_address, self._arguments_address, tasks, workers_to_wake)
        finally:
            _idle_pools[threads].append(pool)
        if own_tasks > 0:
            self._seconds_per_task = (time.perf_counter() - start) / own_tasks
        return own_tasks >= 0


def _take_pool(threads: int) -> ThreadPool:
    """Take an idle pool, or make one. A pool serves one caller at a time, and `list.pop` is atomic."""
    try:
        return _idle_pools[threads].pop()
    except IndexError:
        pass
    return ThreadPool(threads)


@functools.cache
def _compile_kernel(kernel: Callable[..., int], arguments_type: Any) -> int:
    return cache.address_of(kernel, [arguments_type, types.int64, types.int64])
