"""Processes that run a sweep's jobs, so that a job that crashes takes down only its own."""

import contextlib
import logging
import multiprocessing
import pickle
import time
from collections.abc import Iterator
from dataclasses import dataclass
from multiprocessing.connection import Connection, wait
from multiprocessing.process import BaseProcess
from typing import Any, Literal, NamedTuple

from playmill.envs.python.processes import Parcel, fate_of, kill, settle_in, start_process
from playmill.errors import InputError, PlaymillError
from playmill.experiments.sweep.trials import Bench, Retest, Trial

_MAX_HANDLES = 60  # Windows waits on up to 63 at once


class News(NamedTuple):
    kind: Literal["check", "done", "failed"]
    value: Any  # a check's number and score; the score, or None if pruned; or the reason


@dataclass(eq=False)
class Worker:
    process: BaseProcess
    pipe: Connection
    task: Any = None  # the caller's name for the job under way
    started: float = 0.0

    def send(self, message: Any) -> None:
        with contextlib.suppress(OSError):  # `Crew.listen` will tell its fate
            self.pipe.send(message)


class Crew:
    """A worker stays for the next job, as starting one takes longer than a small trial."""

    def __init__(self, bench: Bench, size: int) -> None:
        try:
            self._parcel = Parcel.of(bench)
        except Exception as error:
            raise InputError(
                f"The game cannot be sent to another process ({error}). Name it as FILE.py:NAME."
            ) from None
        self._size, self._workers = size, list[Worker]()

    @property
    def busy(self) -> list[Worker]:
        return [worker for worker in self._workers if worker.task is not None]

    @property
    def has_room(self) -> bool:
        return len(self.busy) < self._size

    def give(self, task: Any, job: Trial | Retest) -> None:
        if len(self.busy) == len(self._workers):
            ours, theirs = multiprocessing.Pipe()
            with theirs:
                self._workers.append(Worker(start_process(_serve, theirs), ours))
            self._workers[-1].send(self._parcel)
        worker = next(each for each in self._workers if each.task is None)
        worker.task, worker.started = task, time.monotonic()
        worker.send(job)

    def listen(self, seconds: float) -> Iterator[tuple[Worker, Any, News]]:
        """What has come within that time, with its task. After a check, send the worker whether to go on."""
        handles: list[Any] = [each for worker in self.busy for each in (worker.pipe, worker.process.sentinel)]
        groups = [handles[start : start + _MAX_HANDLES] for start in range(0, len(handles), _MAX_HANDLES)]
        ready: list[Any] = []
        for group in groups:
            ready += wait(group, 0 if ready else seconds / len(groups))
        for worker in self.busy:
            if worker.pipe in ready or not worker.process.is_alive():
                task = worker.task
                try:
                    if not worker.pipe.poll():
                        raise EOFError
                    news = worker.pipe.recv()
                except (EOFError, OSError, pickle.UnpicklingError):
                    news = News("failed", f"its process {fate_of(worker.process)}")
                    self.dismiss(worker)
                worker.task = task if news.kind == "check" else None
                yield worker, task, news

    def dismiss(self, worker: Worker) -> None:
        self._workers.remove(worker)
        worker.pipe.close()
        kill(worker.process)

    def close(self) -> None:
        for worker in list(self._workers):
            self.dismiss(worker)


def _serve(pipe: Connection) -> None:
    def goes_on(check: int, score: float) -> bool:
        pipe.send(News("check", (check, score)))
        return bool(pipe.recv())

    settle_in()
    logging.getLogger("playmill").setLevel(logging.ERROR)
    with contextlib.suppress(EOFError, ConnectionError):
        parcel, bench = pipe.recv(), None
        while True:
            job = pipe.recv()
            try:
                bench = bench or parcel.open()
                news = News("done", job.run(bench, goes_on))
            except PlaymillError as error:
                first, *rest = str(error).strip().splitlines()
                news = News("failed", " ".join([first, *rest[-1:]]))
            except Exception as error:
                news = News("failed", f"{type(error).__name__}: {error}")
            pipe.send(news)
