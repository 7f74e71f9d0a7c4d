"""PyTorch's threads on the CPU, set up so that a busy core costs its share and no more."""

import functools
import os
import sys
import threading

import torch

_PARALLEL_NUMBERS = 2**17  # PyTorch shares an operation of this size among its threads


def limit_spinning(threads: int) -> None:
    """Make PyTorch's threads sleep while they wait for one another, for the rest of the process.

    On Linux they are GNU OpenMP's, and spin for milliseconds after each operation. Where cores are busy, they thus
    use up the time that the thread they wait for needs, and training becomes tens of times slower. OMP_WAIT_POLICY
    stops that, but is read only when PyTorch is imported, which the user may have done already. However, GNU OpenMP
    spins just 100 times while it has more threads than there are cores (see GOMP_SPINCOUNT in its manual). So this
    starts a second set, which sleeps for good. It changes no result.
    """
    if threads > 1 and sys.platform == "linux" and "OMP_WAIT_POLICY" not in os.environ:
        _start_idle_threads(len(os.sched_getaffinity(0)))


@functools.cache
def _start_idle_threads(count: int) -> None:
    """Each thread that calls PyTorch gets OpenMP threads of its own, which last as long as it does."""
    started = threading.Event()

    def start_and_sleep() -> None:
        try:
            torch.set_num_threads(count)
            torch.ones(_PARALLEL_NUMBERS)
        finally:
            started.set()
        threading.Event().wait()

    threads_before = torch.get_num_threads()
    threading.Thread(target=start_and_sleep, name="playmill idle", daemon=True).start()
    started.wait()
    torch.set_num_threads(threads_before)
