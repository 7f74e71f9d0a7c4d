"""Jobs run each task exactly once, on any number of threads and from any number of callers."""

import math
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from playmill.jit.bundle import Bundle
from playmill.jit.jobs import STATUS_ERROR, STATUS_OK, Job
from support import posix_only


class Work(Bundle):
    numbers: np.ndarray
    failing: int = -1


def count_visits(work, task, worker):
    work.numbers[task] += 1
    return STATUS_ERROR if task == work.failing else STATUS_OK


@pytest.mark.parametrize("threads", [1, 2, 7])
def test_the_pool_runs_each_task_once_and_reports_failure(threads):
    work = Work(numbers=np.zeros(50_000))
    job = Job(count_visits, work, threads)
    assert all(job.run(len(work.numbers)) for _ in range(10))
    assert (work.numbers == 10).all()
    work.failing = 12_345
    assert not job.run(len(work.numbers))


def take_long(work, task, worker):
    total = 1.0
    for _ in range(30_000 * (task % 3) ** 4):  # some outlast the caller's spinning, so that it sleeps
        total = total * 0.5 + math.sin(total)
    work.numbers[task] += total > 0
    return STATUS_OK


def test_sleeping_threads_wake_and_several_callers_share_no_job():
    def call(_):
        job = Job(take_long, Work(numbers=np.zeros(6)), 3)
        for turn in range(6):
            time.sleep(0.002 * (turn % 2))
            assert job.run(6)
            assert (job.arguments.numbers == turn + 1).all()

    with ThreadPoolExecutor(3) as callers:
        list(callers.map(call, range(3)))


@pytest.mark.slow
@posix_only
def test_a_forked_process_has_threads_of_its_own():
    script = """
import os, threading
import numpy as np
from playmill.jit.bundle import Bundle
from playmill.jit.jobs import STATUS_OK, Job
class Work(Bundle):
    numbers: np.ndarray
def visit(work, task, worker):
    work.numbers[task] += 1
    return STATUS_OK
def run():
    job = Job(visit, Work(numbers=np.zeros(1000)), 2)
    job.run(1000)
    print(threading.active_count(), job.arguments.numbers.sum(), flush=True)
run()
os.wait() if os.fork() else run()
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True, timeout=300) == "2 1000.0\n" * 2
