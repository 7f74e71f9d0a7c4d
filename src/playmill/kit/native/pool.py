"""Runs a compiled kernel's tasks on several threads.

Threads sleep between jobs and take tasks from one atomic counter, and the caller works too. So a
core that is busy elsewhere costs its share and no more, where spinning threads would collapse.
"""

import ctypes
import functools
import os
import queue
import threading
import time
from collections.abc import Callable
from typing import Any, Generic, TypeVar

from numba import types

from playmill.kit.native import cache
from playmill.kit.native.bundle import Bundle, location, numba_type
from playmill.kit.native.memory import call, take_ticket

DONE = 1  # what compiled functions return on success; one that raises returns 0
STOPPED = 0
MOST_THREADS = 1024

_INLINE_SECONDS = 0.0003  # waking a thread costs more than it saves on shorter jobs

Arguments = TypeVar("Arguments", bound=Bundle)

_requests: queue.SimpleQueue[Callable[[], None]] = queue.SimpleQueue()
_helpers: list[threading.Thread] = []
if hasattr(os, "register_at_fork"):  # threads do not survive a fork
    os.register_at_fork(after_in_child=_helpers.clear)


def available_cores() -> int:
    """This process's share, where torchrun has started several on the machine."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    ranks = os.environ.get("LOCAL_WORLD_SIZE", "")
    return max(1, cores // max(1, int(ranks))) if ranks.isdecimal() else cores


class Job(Generic[Arguments]):
    """A kernel `(arguments, task, worker) -> DONE`, bound to its arguments.

    `worker` is below `threads` and picks scratch space. Results must depend on `task` alone.
    """

    def __init__(self, kernel: Callable[[Arguments, int, int], int], arguments: Arguments, threads: int) -> None:
        self.arguments = arguments
        self._kernel = _kernel_address(kernel, numba_type(arguments))
        self._location = location(arguments)
        self._drain = _drain_function()
        self._threads = threads
        self._counter = ctypes.c_int64()
        self._task_seconds = _INLINE_SECONDS

    def run(self, tasks: int) -> bool:
        """Run tasks 0 to `tasks` - 1, and say whether all of them returned DONE."""
        self._counter.value = 0
        results: list[int] = []

        def work(worker: int) -> int:
            finished: int = self._drain(self._kernel, self._location, ctypes.addressof(self._counter), tasks, worker)
            results.append(finished)
            return finished

        worth_sharing = tasks * self._task_seconds >= _INLINE_SECONDS
        claims = _ask_for_help(work, min(self._threads, tasks) - 1) if worth_sharing else []
        try:
            started = time.perf_counter()
            finished = work(0)
            if finished > 0:
                self._task_seconds = (time.perf_counter() - started) / finished
        finally:
            for claim in claims:  # waits for a helper at work, and turns away one that has not woken yet
                claim.acquire()
        return min(results) >= 0


def _ask_for_help(work: Callable[[int], int], helpers: int) -> list[threading.Lock]:
    def help_with(claim: threading.Lock, worker: int) -> None:
        if claim.acquire(blocking=False):
            try:
                work(worker)
            finally:
                claim.release()

    while len(_helpers) < helpers:
        _helpers.append(threading.Thread(target=_serve, name="playmill", daemon=True))
        _helpers[-1].start()
    claims = [threading.Lock() for _ in range(helpers)]
    for worker, claim in enumerate(claims, start=1):
        _requests.put(functools.partial(help_with, claim, worker))
    return claims


def _serve() -> None:
    while True:
        _requests.get()()


def _drain(kernel: int, arguments: int, counter: int, tasks: int, worker: int) -> int:
    """Take tasks until none is left. Returns how many this thread did, or -1 if one of them failed."""
    finished = 0
    failed = False
    task = take_ticket(counter)
    while task < tasks:
        failed |= call(kernel, (arguments, task, worker)) != DONE
        finished += 1
        task = take_ticket(counter)
    return -1 if failed else finished


@functools.cache
def _drain_function() -> Any:
    prototype = ctypes.CFUNCTYPE(ctypes.c_int64, *[ctypes.c_int64] * 5)
    return prototype(cache.address_of(_drain, [types.int64] * 5))


@functools.cache
def _kernel_address(kernel: Callable[..., int], arguments: Any) -> int:
    return cache.address_of(kernel, [arguments, types.int64, types.int64])
