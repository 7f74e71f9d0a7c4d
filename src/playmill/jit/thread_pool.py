"""A thread pool whose workers stay in compiled code and never take the GIL.

Workers claim tasks from an atomic counter. After its last task a worker spins for about a tenth of a millisecond, which
bridges the Python code between two minibatches, and then sleeps on a lock. Threads that only spin, as those of Numba's
`prange` do, become very slow when another process keeps a core busy.
"""

import ctypes
import functools
import platform
import threading
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types

from playmill.jit import cache
from playmill.jit.bundle import Bundle, bundle_address, numba_type
from playmill.jit.compiler import fastmath, intrinsic
from playmill.jit.memory import WORD, address, aligned_zeros, call
from playmill.jit.simd import call_llvm
from playmill.utils.array_types import Int64Array

STATUS_OK = 1  # what a compiled function returns on success; one that raises returns another number

# Indices into `_PoolState.job`.
_UNCLAIMED = 0  # tasks that no thread has started
_UNFINISHED = 1  # tasks that have not ended, plus _CALLER_ASLEEP once the caller has stopped spinning
_FAILED = 2  # 1 if any task has failed
_KERNEL = 3  # the kernel's address
_ARGUMENTS = 4  # the address of its bundle
_NUM_TASKS = 5
_JOB_WORDS = 6

_CALLER = 0  # the calling thread's worker index
_CALLER_ASLEEP = 1 << 40
_BLOCKING = 1  # the second argument of PyThread_acquire_lock
_MAX_SPINS = 8192  # of 10 to 40 ns each
_IS_X86 = platform.machine().lower() in ("x86_64", "amd64")


def _atomic(operation: str) -> Callable[..., Any]:
    """Return an intrinsic `(address, value)` that updates a word atomically and returns its previous value."""

    def definition(typing: Any, word: Any, value: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            pointer = builder.inttoptr(values[0], WORD.as_pointer())
            return builder.atomic_rmw(operation, pointer, values[1], "seq_cst")

        return types.int64(types.int64, types.int64), emit

    return intrinsic(definition)


_fetch_add = _atomic("add")
_exchange = _atomic("xchg")


@intrinsic
def _pause_and_load(typing: Any, word: Any) -> Any:
    """Read the word at an address atomically, as one turn of a spin loop."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        if _IS_X86:
            call_llvm(builder, "x86.sse2.pause", ir.VoidType())
        return builder.load_atomic(builder.inttoptr(values[0], WORD.as_pointer()), "acquire", 8)

    return types.int64(types.int64), emit


class _PoolState(Bundle):
    """The memory that the threads of a pool share."""

    job: Int64Array  # (_JOB_WORDS,)
    asleep: Int64Array  # (threads,): 1 while the worker waits for its lock
    locks: Int64Array  # (threads,): addresses of CPython's locks, which are portable and need no GIL
    acquire: int  # the address of PyThread_acquire_lock
    release: int  # the address of PyThread_release_lock


@fastmath
def _run_tasks(pool: _PoolState, worker: int) -> int:
    """Claim and run tasks until none is left, and return how many this thread ran."""
    job = pool.job
    count = 0
    while True:
        remaining = _fetch_add(address(job, _UNCLAIMED), -1)
        if remaining <= 0:
            return count
        # The job cannot be replaced while a task is unfinished, so its other words are safe to read.
        task = job[_NUM_TASKS] - remaining
        if call(job[_KERNEL], (job[_ARGUMENTS], task, worker)) != STATUS_OK:
            _exchange(address(job, _FAILED), 1)
        if _fetch_add(address(job, _UNFINISHED), -1) == _CALLER_ASLEEP + 1:
            call(pool.release, (pool.locks[_CALLER],))
        count += 1


def _worker_loop(pool: _PoolState, worker: int) -> int:
    """Run the tasks of one job after another, for the life of the process."""
    spins = 0
    while len(pool.job):  # always true; with `while True`, Numba would find no return type
        spins += 1
        if _pause_and_load(address(pool.job, _UNCLAIMED)) > 0 and _run_tasks(pool, worker):
            spins = 0
        elif spins > _MAX_SPINS:
            _exchange(address(pool.asleep, worker), 1)
            call(pool.acquire, (pool.locks[worker], _BLOCKING))
            spins = 0
    return STATUS_OK


def _run_job(pool: _PoolState, kernel: int, arguments: int, tasks: int, workers_to_wake: int) -> int:
    """Publish a job, work on it, and wait for its end. This is the compiled body of `ThreadPool.run`."""
    job = pool.job
    job[_KERNEL] = kernel
    job[_ARGUMENTS] = arguments
    job[_NUM_TASKS] = tasks
    job[_UNFINISHED] = tasks
    job[_FAILED] = 0
    _exchange(address(job, _UNCLAIMED), tasks)  # from here on, workers see the job
    for worker in range(1, workers_to_wake + 1):
        if _exchange(address(pool.asleep, worker), 0):
            call(pool.release, (pool.locks[worker],))

    own_tasks = _run_tasks(pool, _CALLER)

    for _ in range(_MAX_SPINS):
        if _pause_and_load(address(job, _UNFINISHED)) == 0:
            break
    if _fetch_add(address(job, _UNFINISHED), _CALLER_ASLEEP) != 0:
        call(pool.acquire, (pool.locks[_CALLER], _BLOCKING))  # the worker that ends the last task releases it
    return -1 if job[_FAILED] else own_tasks


@functools.cache
def _compile(function: Callable[..., int], state_type: Any) -> Any:
    """Return a ctypes function for one that takes a `_PoolState` and then integers."""
    num_arguments = function.__code__.co_argcount
    prototype = ctypes.CFUNCTYPE(ctypes.c_int64, *[ctypes.c_int64] * num_arguments)
    return prototype(cache.address_of(function, [state_type, *[types.int64] * (num_arguments - 1)]))


def _new_held_lock() -> int:
    """Return the address of a new lock that is already held, so that the next thread to acquire it sleeps."""
    allocate = ctypes.PYFUNCTYPE(ctypes.c_int64)(("PyThread_allocate_lock", ctypes.pythonapi))
    lock: int = allocate()
    ctypes.pythonapi.PyThread_acquire_lock(ctypes.c_void_p(lock), _BLOCKING)
    return lock


def _c_address(function: Any) -> int:
    return ctypes.cast(function, ctypes.c_void_p).value or 0


class ThreadPool:
    """Up to `threads` - 1 worker threads, which start when first needed and last as long as the process.

    A pool serves one caller at a time. `jobs.Job` is the interface to use.
    """

    def __init__(self, threads: int) -> None:
        self._state = _PoolState(
            job=aligned_zeros((_JOB_WORDS,), np.int64),
            asleep=np.zeros(threads, np.int64),
            locks=np.array([_new_held_lock() for _ in range(threads)], np.int64),
            acquire=_c_address(ctypes.pythonapi.PyThread_acquire_lock),
            release=_c_address(ctypes.pythonapi.PyThread_release_lock),
        )
        # The state is never freed, since a worker may still be spinning on it while Python shuts down.
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(self._state))
        self._state_address = bundle_address(self._state)
        self._run_job = _compile(_run_job, numba_type(self._state))
        self._num_workers = 0

    def run(self, kernel: int, arguments: int, tasks: int, workers_to_wake: int) -> int:
        """Run all tasks of the kernel at the address `kernel`, on the bundle at the address `arguments`.

        Workers that are still awake join in as well as those that are woken. Return how many tasks the calling thread
        ran itself, or -1 if any task failed.
        """
        while self._num_workers < workers_to_wake:
            self._start_worker()
        own_tasks: int = self._run_job(self._state_address, kernel, arguments, tasks, workers_to_wake)
        return own_tasks

    def _start_worker(self) -> None:
        loop = _compile(_worker_loop, numba_type(self._state))
        self._num_workers += 1
        arguments = (self._state_address, self._num_workers)
        threading.Thread(target=loop, args=arguments, name="playmill", daemon=True).start()
