"""The worker processes of a sweep.

Each trial runs in a worker, so that a crash loses only that trial. The usual tools cannot isolate trials in this way:
`Study.optimize` uses threads, and `ProcessPoolExecutor` fails every task when one process dies.
"""

import contextlib
import logging
import multiprocessing
import pickle
import time
from collections.abc import Iterator
from dataclasses import dataclass
from multiprocessing.connection import Connection, wait
from multiprocessing.process import BaseProcess
from pathlib import Path
from typing import Any, NamedTuple

from playmill.envs.python.pickling import PickledObject
from playmill.envs.python.processes import describe_exit, init_child_process, kill_process_group, start_process
from playmill.errors import InputError
from playmill.experiments.failures import summarize_error
from playmill.experiments.sweep.search_space import TrialSettings
from playmill.experiments.sweep.trials import ShouldPrune, TrialRunner, TrialScore

_MAX_HANDLES = 60  # Windows can wait on 63 at once


class TrialTask(NamedTuple):
    """One training run for a worker. With `out`, it belongs to the retest, and is saved in that folder."""

    overrides: TrialSettings
    out: Path | None = None


class TaskResult(NamedTuple):
    """How a task ended: with a score, with an error, or with neither if it was pruned."""

    score: TrialScore | None = None
    error: str | None = None


class _IntermediateValue(NamedTuple):
    """A score that a worker sends in the middle of a trial. The parent process replies whether to prune the trial."""

    step: int
    value: float


def _never_prune(step: int, value: float) -> bool:
    return False


@dataclass(eq=False)
class _TrialWorker:
    process: BaseProcess
    pipe: Connection
    task_id: int | None = None  # None while it is idle
    should_prune: ShouldPrune = _never_prune
    start_time: float = 0.0

    def send(self, message: object) -> None:
        with contextlib.suppress(OSError):  # it has died, which `TrialWorkers.poll` will report
            self.pipe.send(message)


class TrialWorkers:
    """A pool of up to `size` processes. They are reused, since starting one takes longer than a small trial."""

    def __init__(self, runner: TrialRunner, size: int) -> None:
        try:
            self._pickled_runner = PickledObject(runner)
        except Exception as error:
            raise InputError(
                f"The game cannot be sent to another process ({error}). Name it as FILE.py:NAME."
            ) from None
        self._size = size
        self._workers: list[_TrialWorker] = []

    @property
    def num_running(self) -> int:
        return len(self._busy_workers())

    @property
    def has_room(self) -> bool:
        return self.num_running < self._size

    def submit(self, task_id: int, task: TrialTask, should_prune: ShouldPrune = _never_prune) -> None:
        """Start a task. `poll` calls `should_prune` for its intermediate values, and reports its end by `task_id`."""
        idle = [worker for worker in self._workers if worker.task_id is None]
        worker = idle[0] if idle else self._start_worker()
        worker.task_id = task_id
        worker.should_prune = should_prune
        worker.start_time = time.monotonic()
        worker.send(task)

    def poll(self, timeout: float) -> Iterator[tuple[int, TaskResult, float]]:
        """Wait up to `timeout` seconds for messages, and yield the id, result and seconds of each task that ends."""
        ready = self._wait(timeout)
        for worker in self._busy_workers():
            if worker.pipe not in ready and worker.process.is_alive():
                continue
            message = self._receive(worker)
            if isinstance(message, _IntermediateValue):
                worker.send(worker.should_prune(message.step, message.value))
                continue
            task_id = worker.task_id
            assert task_id is not None
            worker.task_id = None
            yield task_id, message, time.monotonic() - worker.start_time

    def cancel_running(self) -> list[int]:
        """Kill the workers that are running a task, and return the ids of those tasks."""
        task_ids = [worker.task_id for worker in self._workers if worker.task_id is not None]
        for worker in self._busy_workers():
            self._kill(worker)
        return task_ids

    def close(self) -> None:
        for worker in list(self._workers):
            self._kill(worker)

    def _busy_workers(self) -> list[_TrialWorker]:
        return [worker for worker in self._workers if worker.task_id is not None]

    def _start_worker(self) -> _TrialWorker:
        parent_end, child_end = multiprocessing.Pipe()
        with child_end:
            worker = _TrialWorker(start_process(_worker_main, child_end), parent_end)
        self._workers.append(worker)
        worker.send(self._pickled_runner)
        return worker

    def _wait(self, timeout: float) -> list[Any]:
        """Return the pipes and process sentinels of the busy workers that are ready within `timeout` seconds."""
        handles: list[Any] = []
        for worker in self._busy_workers():
            handles += [worker.pipe, worker.process.sentinel]
        chunks = [handles[start : start + _MAX_HANDLES] for start in range(0, len(handles), _MAX_HANDLES)]
        ready: list[Any] = []
        for chunk in chunks:
            ready += wait(chunk, 0 if ready else timeout / len(chunks))
        return ready

    def _receive(self, worker: _TrialWorker) -> _IntermediateValue | TaskResult:
        """Return a worker's message. If it has died instead, remove it and return its task as failed."""
        with contextlib.suppress(EOFError, OSError, pickle.UnpicklingError):
            if worker.pipe.poll():
                message: _IntermediateValue | TaskResult = worker.pipe.recv()
                return message
        result = TaskResult(error=f"its process {describe_exit(worker.process)}")
        self._kill(worker)
        return result

    def _kill(self, worker: _TrialWorker) -> None:
        self._workers.remove(worker)
        worker.pipe.close()
        kill_process_group(worker.process)


def _worker_main(pipe: Connection) -> None:
    """Receive the pickled `TrialRunner`, and then run tasks until the pipe closes."""

    def should_prune(step: int, value: float) -> bool:
        pipe.send(_IntermediateValue(step, value))
        return bool(pipe.recv())

    init_child_process()
    logging.getLogger("playmill").setLevel(logging.ERROR)
    with contextlib.suppress(EOFError, ConnectionError):
        pickled_runner = pipe.recv()
        runner: TrialRunner | None = None
        while True:
            task: TrialTask = pipe.recv()
            try:
                # Unpickling imports the user's game. It happens here, so that an error in that fails the task.
                runner = runner or pickled_runner.load()
                if task.out is None:
                    result = TaskResult(runner.run_trial(task.overrides, should_prune))
                else:
                    result = TaskResult(runner.run_retest(task.overrides, task.out))
            except Exception as error:
                result = TaskResult(error=summarize_error(error))
            pipe.send(result)
