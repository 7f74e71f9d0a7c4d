"""Helper threads that stay in compiled code, and how a job's tasks reach them.

After its last task a helper watches for the next job for about a tenth of a millisecond, and then sleeps. So it
bridges the Python between two minibatches, and yet a core that is busy elsewhere costs its share and no more.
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
from playmill.jit.bundle import Bundle, location, numba_type
from playmill.jit.compiler import fastmath, intrinsic
from playmill.jit.memory import WORD, address, aligned_zeros, call
from playmill.jit.simd import call_llvm
from playmill.utils.array_types import Int64Array

STATUS_OK = 1  # what compiled functions return on success; one that raises returns another number

_UNTAKEN, _UNFINISHED, _FAILED, _KERNEL, _ARGUMENTS, _TASKS, _WORDS = range(7)
_CALLER_SLEEPS = 1 << 40  # added to the unfinished tasks
_GLANCES = 8192  # of 10 to 40 ns each
_IS_X86 = platform.machine().lower() in ("x86_64", "amd64")


def _atomic(operation: str) -> Callable[..., Any]:
    """It changes the word at an address in one step, and returns what was there."""

    def definition(typing: Any, word: Any, value: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            return builder.atomic_rmw(operation, builder.inttoptr(values[0], WORD.as_pointer()), values[1], "seq_cst")

        return types.int64(types.int64, types.int64), emit

    return intrinsic(definition)


_add, _exchange = _atomic("add"), _atomic("xchg")


@intrinsic
def _glance(typing: Any, word: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        if _IS_X86:
            call_llvm(builder, "x86.sse2.pause", ir.VoidType())
        return builder.load_atomic(builder.inttoptr(values[0], WORD.as_pointer()), "acquire", 8)

    return types.int64(types.int64), emit


class _Shared(Bundle):
    job: Int64Array
    asleep: Int64Array  # by worker, of which the caller is the first
    locks: Int64Array  # that each sleeps on: Python's, which compiled code can use without the GIL
    acquire: int  # addresses
    release: int


@fastmath
def _take_tasks(shared: _Shared, worker: int) -> int:
    job, taken = shared.job, 0
    while True:
        left = _add(address(job, _UNTAKEN), -1)  # with a task in hand, the job cannot change
        if left <= 0:
            return taken
        if call(job[_KERNEL], (job[_ARGUMENTS], job[_TASKS] - left, worker)) != STATUS_OK:
            _exchange(address(job, _FAILED), 1)
        if _add(address(job, _UNFINISHED), -1) == _CALLER_SLEEPS + 1:
            call(shared.release, (shared.locks[0],))
        taken += 1


def _help(shared: _Shared, worker: int) -> int:
    glances = 0
    while len(shared.job):  # for ever
        glances += 1
        if _glance(address(shared.job, _UNTAKEN)) > 0 and _take_tasks(shared, worker):
            glances = 0
        elif glances > _GLANCES:
            _exchange(address(shared.asleep, worker), 1)
            call(shared.acquire, (shared.locks[worker], 1))
            glances = 0
    return STATUS_OK


def _lead(shared: _Shared, kernel: int, arguments: int, tasks: int, wakes: int) -> int:
    job = shared.job
    job[_KERNEL], job[_ARGUMENTS], job[_TASKS], job[_UNFINISHED], job[_FAILED] = kernel, arguments, tasks, tasks, 0
    _exchange(address(job, _UNTAKEN), tasks)
    for worker in range(1, wakes + 1):
        if _exchange(address(shared.asleep, worker), 0):
            call(shared.release, (shared.locks[worker],))
    taken = _take_tasks(shared, 0)
    for _ in range(_GLANCES):
        if _glance(address(job, _UNFINISHED)) == 0:
            break
    if _add(address(job, _UNFINISHED), _CALLER_SLEEPS) != 0:
        call(shared.acquire, (shared.locks[0], 1))
    return -1 if job[_FAILED] else taken


@functools.cache
def _compiled(function: Callable[..., int], shared: Any) -> Any:
    count = function.__code__.co_argcount
    prototype = ctypes.CFUNCTYPE(ctypes.c_int64, *[ctypes.c_int64] * count)
    return prototype(cache.address_of(function, [shared, *[types.int64] * (count - 1)]))


class ThreadPool:
    """It serves one caller at a time, and lasts as long as the process."""

    def __init__(self, threads: int) -> None:
        api = ctypes.pythonapi
        acquire, release = (
            ctypes.cast(each, ctypes.c_void_p).value or 0
            for each in (api.PyThread_acquire_lock, api.PyThread_release_lock)
        )
        new_lock = ctypes.PYFUNCTYPE(ctypes.c_int64)(("PyThread_allocate_lock", api))
        locks = [new_lock() for _ in range(threads)]
        for lock in locks:
            api.PyThread_acquire_lock(ctypes.c_void_p(lock), 1)
        arrays = {"job": aligned_zeros((_WORDS,), np.int64), "asleep": np.zeros(threads, np.int64)}
        self._shared = _Shared(**arrays, locks=np.array(locks), acquire=acquire, release=release)
        api.Py_IncRef(ctypes.py_object(self._shared))  # a helper may still be watching it while Python shuts down
        self._location, self._lead = location(self._shared), _compiled(_lead, numba_type(self._shared))
        self._helpers = 0

    def run(self, kernel: int, arguments: int, tasks: int, wakes: int) -> int:
        """Wake so many helpers; any that is awake joins in too. Returns the caller's own tasks, or -1 if any failed."""
        while self._helpers < wakes:
            work, self._helpers = _compiled(_help, numba_type(self._shared)), self._helpers + 1
            threading.Thread(target=work, args=(self._location, self._helpers), name="playmill", daemon=True).start()
        taken: int = self._lead(self._location, kernel, arguments, tasks, wakes)
        return taken
