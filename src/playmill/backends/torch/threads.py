"""The number of PyTorch's CPU threads, and how they wait for one another."""

import contextlib
import functools
import os
import sys
import threading
from collections.abc import Iterator

import torch

_PARALLEL_SIZE = 2**17  # PyTorch runs an operation on this many elements in parallel


@contextlib.contextmanager
def num_threads(count: int) -> Iterator[None]:
    """Set PyTorch's number of threads, and restore it afterwards."""
    before = torch.get_num_threads()
    torch.set_num_threads(count)
    try:
        yield
    finally:
        torch.set_num_threads(before)


def limit_spinning(threads: int) -> None:
    """Make PyTorch's threads sleep while they wait for one another, for the rest of the process.

    On Linux they are GNU OpenMP's, and spin for milliseconds after each operation. Where cores are busy, they thus
    use up the time that the thread they wait for needs, and training becomes tens of times slower. OMP_WAIT_POLICY
    stops that, but is read only when PyTorch is imported, which the user may have done already. However, GNU OpenMP
    spins just 100 times while it has more threads than there are cores (see GOMP_SPINCOUNT in its manual). So this
    starts a second pool of threads, which sleeps forever. It changes no result.
    """
    if threads > 1 and sys.platform == "linux" and "OMP_WAIT_POLICY" not in os.environ:
        _start_idle_threads(len(os.sched_getaffinity(0)))


@functools.cache
def _start_idle_threads(count: int) -> None:
    """Start `count` idle OpenMP threads. A thread that calls PyTorch gets its own pool, which lasts as long as it."""
    started = threading.Event()

    def start_and_sleep() -> None:
        try:
            torch.set_num_threads(count)
            torch.ones(_PARALLEL_SIZE)
        finally:
            started.set()
        threading.Event().wait()

    threads_before = torch.get_num_threads()
    threading.Thread(target=start_and_sleep, name="playmill idle", daemon=True).start()
    started.wait()
    torch.set_num_threads(threads_before)
