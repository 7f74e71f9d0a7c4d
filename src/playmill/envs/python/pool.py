"""Who steps a batch's envs: this process, or workers that share its memory."""

import contextlib
import multiprocessing
import pickle
import select
import time
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from multiprocessing.connection import Connection, wait
from multiprocessing.process import BaseProcess
from typing import Any, Protocol

from playmill.envs.python.buffers import Buffers
from playmill.envs.python.env_group import HANG_REMEDY, Crew, Recipe, Report, Restart
from playmill.envs.python.processes import Parcel, fate_of, kill, start_process
from playmill.envs.python.timeout import TICKS
from playmill.envs.python.worker import PULSE_STRIDE, Orders, UnsendableError, serve
from playmill.errors import GameError, PlaymillError

_POLL_SECONDS = 0.2
_MAX_HANDLES = 60  # to sleep on at once; Windows allows 63
_GRACE_SECONDS = 2.0  # for a worker to report its own hang, or to close its envs
_START_SECONDS = 120.0  # for a worker's imports, on top of the time limit


class Pool(Protocol):
    """A batch has one or two parts. Their reports must be received in the order in which the commands were sent."""

    buffers: Buffers

    def send(self, part: int, command: Restart | None) -> None: ...
    def receive(self, part: int) -> list[Report]: ...
    def close(self) -> None: ...


class InProcess:
    """Nothing can overlap here, so all the envs are one part."""

    def __init__(self, recipe: Recipe, envs: int, timeout: float | None) -> None:
        plan = recipe.plan(envs)
        self.buffers = plan.lay_over(bytearray(plan.bytes))
        self.crew = Crew(recipe, self.buffers, range(envs), [0], timeout)
        self._command: Restart | None = None
        try:
            self.crew.make_envs()
        except BaseException:
            self.close()
            raise

    def send(self, part: int, command: Restart | None) -> None:
        self._command = command

    def receive(self, part: int) -> list[Report]:
        return [self.crew.obey(self._command)]

    def close(self) -> None:
        self.crew.close()


@dataclass(eq=False)
class _Worker:
    index: int
    process: BaseProcess
    pipe: Connection
    shares: list[range]


class Workers:
    """Each worker has a share of each part, so it steps one while the policy chooses for the other."""

    def __init__(self, recipe: Recipe, parts: list[range], timeout: float | None, size: int) -> None:
        try:
            parcel = Parcel.of(recipe)
        except Exception as error:
            raise UnsendableError(f"{type(error).__name__}: {error}") from None
        context, plan = multiprocessing.get_context("spawn"), recipe.plan(parts[-1].stop)
        self._timeout = timeout
        self._workers: list[_Worker] = []
        try:
            memory, self._pulses = context.RawArray("B", plan.bytes), context.RawArray("q", size * PULSE_STRIDE)
            self.buffers = plan.lay_over(memory)
            for index, shares in enumerate(_deal(parts, size)):
                ours, theirs = context.Pipe()
                with theirs:
                    process = start_process(serve, theirs, memory, self._pulses)
                self._workers.append(_Worker(index, process, ours, shares))
            for worker in self._workers:
                self._post(worker, Orders(worker.index, worker.shares, parts[-1].stop, timeout, parcel))
            self._gather(self._workers, _START_SECONDS)
        except BaseException as error:
            self.close()
            if isinstance(error, OSError):
                raise PlaymillError(f"Cannot start {size} workers: {error}. Lower --workers.") from None
            raise

    def send(self, part: int, command: Restart | None) -> None:
        for worker in self._workers:
            if worker.shares[part]:
                self._post(worker, (part, command))

    def receive(self, part: int) -> list[Report]:
        workers = [worker for worker in self._workers if worker.shares[part]]
        return [Report(*answer) for answer in self._gather(workers, _GRACE_SECONDS)]

    def close(self) -> None:
        workers, self._workers = self._workers, []
        try:
            for worker in workers:
                worker.pipe.close()
            deadline = time.monotonic() + _GRACE_SECONDS
            for worker in workers:
                worker.process.join(max(0, deadline - time.monotonic()))
        finally:
            for worker in workers:
                kill(worker.process)

    def _post(self, worker: _Worker, message: Any) -> None:
        with contextlib.suppress(ConnectionError):  # `_gather` will tell its fate
            worker.pipe.send_bytes(pickle.dumps(message))  # `send` prepares for sending sockets, and is slower

    def _gather(self, workers: list[_Worker], grace: float) -> list[Any]:
        """Sleep until each of the workers has answered."""
        waiting = {worker.pipe: worker for worker in workers}
        answers = {}
        pulses, silence = dict.fromkeys(workers, -1), dict.fromkeys(workers, 0.0)
        while waiting:
            ready = _readable(waiting)
            for pipe in ready:
                worker = waiting.pop(pipe)
                answers[worker] = self._read(worker)
            # Counted in polls and not by the clock, so that a suspended run does not wake to a hang.
            for worker in () if ready else waiting.values():
                if not (worker.process.is_alive() or worker.pipe.poll()):  # its children may hold the pipe open
                    raise self._died(worker)
                pulse = self._pulse(worker)
                silence[worker] = silence[worker] + _POLL_SECONDS if pulses[worker] == pulse else 0.0
                pulses[worker] = pulse
                if self._timeout is not None and silence[worker] > self._timeout * (1 + 1 / TICKS) + grace:
                    kill(worker.process)
                    raise GameError(
                        f"Worker {worker.index} hung in env {pulse}, and was killed after giving no answer for "
                        f"{self._timeout:g} s. {HANG_REMEDY}"
                    )
        return [answers[worker] for worker in workers]

    def _pulse(self, worker: _Worker) -> int:
        return int(self._pulses[worker.index * PULSE_STRIDE])

    def _read(self, worker: _Worker) -> Any:
        try:
            answer = pickle.loads(worker.pipe.recv_bytes())
        except (EOFError, OSError):
            raise self._died(worker) from None
        if isinstance(answer, PlaymillError):
            raise answer
        return answer

    def _died(self, worker: _Worker) -> GameError:
        fate = fate_of(worker.process)
        return GameError(f"Worker {worker.index} died: it {fate}. It had last worked on env {self._pulse(worker)}.")


def _readable(pipes: Collection[Connection]) -> list[Any]:
    """Those that have an answer, or have been closed, within one poll. `wait` is several times slower."""
    if not hasattr(select, "poll"):
        return [pipe for pipe in pipes if _has_answer(pipe)] or wait(list(pipes)[:_MAX_HANDLES], _POLL_SECONDS)
    poll = select.poll()
    for pipe in pipes:
        poll.register(pipe, select.POLLIN)
    ready = dict(poll.poll(1000 * _POLL_SECONDS))
    return [pipe for pipe in pipes if pipe.fileno() in ready]


def _has_answer(pipe: Connection) -> bool:
    try:
        return pipe.poll()
    except OSError:  # on Windows, its other end has been closed
        return True


def _deal(parts: list[range], workers: int) -> Iterator[list[range]]:
    """Each worker's envs in each part. What does not divide evenly goes to other workers in each part."""
    for worker in range(workers):
        shares = []
        for index, part in enumerate(parts):
            each, extra = divmod(len(part), workers)
            place = workers - 1 - worker if index % 2 else worker
            shares.append(part[place * each + min(place, extra) :][: each + (place < extra)])
        yield shares
