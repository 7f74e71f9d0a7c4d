"""Runs the env groups of a vector env, in this process or in worker processes that share its arrays.

`InProcessPool` and `WorkerPool` have the same methods. The instances are divided into one or two parts, which get
their commands separately. Replies must be received in the order in which the commands were sent.
"""

import contextlib
import gc
import multiprocessing
import pickle
import time
import traceback
from collections.abc import Iterator
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from typing import Any, NamedTuple

from playmill.envs.python.env_group import (
    TICKS_PER_TIMEOUT,
    TIMEOUT_REMEDY,
    EnvFactory,
    EnvGroup,
    GroupReply,
    ResetCommand,
)
from playmill.envs.python.pickling import PickledObject
from playmill.envs.python.processes import describe_exit, init_child_process, kill_process_group, start_process
from playmill.errors import GameError, InputError, PlaymillError

_POLL_SECONDS = 0.2
_GRACE_SECONDS = 2.0  # for a worker to report its own hang, or to close its instances
_START_SECONDS = 120.0  # for a worker's imports, on top of the time limit
_CURRENT_STRIDE = 8  # words between the workers' entries in the array of current instances: a cache line each


class UnpicklableEnvError(InputError):
    """The env cannot be made in another process."""


class InProcessPool:
    """Steps all instances in this process. Nothing can overlap here, so they are one part."""

    def __init__(self, factory: EnvFactory, num_instances: int, timeout: float | None) -> None:
        layout = factory.arrays_layout(num_instances)
        self.arrays = layout.view(bytearray(layout.nbytes))
        self.group = EnvGroup(factory, self.arrays, range(num_instances), [0], timeout)
        self._command: ResetCommand | None = None
        try:
            self.group.make_envs()
        except BaseException:
            self.close()
            raise

    def send(self, part: int, command: ResetCommand | None) -> None:
        self._command = command

    def receive(self, part: int) -> list[GroupReply]:
        return [self.group.execute(self._command)]

    def close(self) -> None:
        self.group.close()


class _WorkerSetup(NamedTuple):
    """The first message to a worker."""

    number: int
    instances: list[range]  # those that the worker steps, for each part
    total_instances: int
    timeout: float | None
    factory: PickledObject


class _EnvWorker(NamedTuple):
    number: int
    instances: list[range]  # for each part
    process: BaseProcess
    pipe: Connection


class WorkerPool:
    """Steps the instances in worker processes.

    Each worker has a share of each part, so it steps one part while the policy chooses actions for the other.
    """

    def __init__(self, factory: EnvFactory, parts: list[range], timeout: float | None, num_workers: int) -> None:
        try:
            pickled_factory = PickledObject(factory)
        except Exception as error:
            raise UnpicklableEnvError(f"{type(error).__name__}: {error}") from None
        context = multiprocessing.get_context("spawn")
        total_instances = parts[-1].stop
        layout = factory.arrays_layout(total_instances)
        self._timeout = timeout
        self._workers: list[_EnvWorker] = []
        try:
            memory = context.RawArray("B", layout.nbytes)
            self.arrays = layout.view(memory)
            self._current = context.RawArray("q", num_workers * _CURRENT_STRIDE)
            for number, instances in enumerate(_assign_instances(parts, num_workers)):
                parent_end, child_end = context.Pipe()
                with child_end:
                    process = start_process(_worker_main, child_end, memory, self._current)
                self._workers.append(_EnvWorker(number, instances, process, parent_end))
            for worker in self._workers:
                _send(worker, _WorkerSetup(worker.number, worker.instances, total_instances, timeout, pickled_factory))
            for worker in self._workers:
                self._receive_from(worker, _START_SECONDS)
        except BaseException as error:
            self.close()
            if isinstance(error, OSError):
                raise PlaymillError(f"Cannot start {num_workers} workers: {error}. Lower --workers.") from None
            raise

    def send(self, part: int, command: ResetCommand | None) -> None:
        """Tell the workers to reset a part, or with None to step it."""
        for worker in self._workers:
            if worker.instances[part]:
                _send(worker, (part, command))

    def receive(self, part: int) -> list[GroupReply]:
        """Wait for the replies to the last command for a part."""
        workers = [worker for worker in self._workers if worker.instances[part]]
        return [GroupReply(*self._receive_from(worker, _GRACE_SECONDS)) for worker in workers]

    def close(self) -> None:
        """Give the workers a moment to close their instances, and then kill what is left of them."""
        workers = self._workers
        self._workers = []
        try:
            for worker in workers:
                worker.pipe.close()
            deadline = time.monotonic() + _GRACE_SECONDS
            for worker in workers:
                worker.process.join(max(0, deadline - time.monotonic()))
        finally:
            for worker in workers:
                kill_process_group(worker.process)

    def _receive_from(self, worker: _EnvWorker, grace_seconds: float) -> Any:
        """Return a worker's next message. Raise the error that it sent, or one that says that it died or hung."""
        try:
            self._wait_for(worker, grace_seconds)
            message = pickle.loads(worker.pipe.recv_bytes())
        except (EOFError, OSError):
            raise GameError(
                f"Worker {worker.number} died: it {describe_exit(worker.process)}. "
                f"It had last worked on env {self._current_instance(worker)}."
            ) from None
        if isinstance(message, PlaymillError):
            raise message
        return message

    def _wait_for(self, worker: _EnvWorker, grace_seconds: float) -> None:
        """Sleep until a worker's pipe can be read. Kill the worker if it hangs where its own watchdog cannot act."""
        last_instance = None
        stalled_seconds = 0.0  # counted in polls and not by the clock, so that a suspended run does not wake to a hang
        while not worker.pipe.poll(_POLL_SECONDS):
            if not (worker.process.is_alive() or worker.pipe.poll()):  # its children may hold the pipe open
                raise EOFError
            instance = self._current_instance(worker)
            stalled_seconds = stalled_seconds + _POLL_SECONDS if instance == last_instance else 0.0
            last_instance = instance
            if self._timeout is None:
                continue
            watchdog_seconds = self._timeout * (1 + 1 / TICKS_PER_TIMEOUT)
            if stalled_seconds > watchdog_seconds + grace_seconds:
                kill_process_group(worker.process)
                raise GameError(
                    f"Worker {worker.number} hung in env {instance}, and was killed after giving no answer for "
                    f"{self._timeout:g} s. {TIMEOUT_REMEDY}"
                )

    def _current_instance(self, worker: _EnvWorker) -> int:
        return int(self._current[worker.number * _CURRENT_STRIDE])


def _send(worker: _EnvWorker, message: Any) -> None:
    with contextlib.suppress(ConnectionError):  # waiting for the reply will tell what became of the worker
        worker.pipe.send_bytes(pickle.dumps(message))  # `send` is slower, as it prepares for sending sockets


def _assign_instances(parts: list[range], num_workers: int) -> Iterator[list[range]]:
    """Yield each worker's instances in each part. The two parts give their remainders to different workers."""
    for worker in range(num_workers):
        shares = []
        for part_index, part in enumerate(parts):
            size, remainder = divmod(len(part), num_workers)
            position = worker if part_index == 0 else num_workers - 1 - worker
            start = position * size + min(position, remainder)
            if position < remainder:
                size += 1
            shares.append(part[start : start + size])
        yield shares


def _worker_main(pipe: Connection, memory: Any, current: Any) -> None:
    """Make the worker's instances, and then answer commands until the parent closes the pipe."""
    init_child_process()
    groups: dict[int, EnvGroup] = {}  # by part
    try:
        with contextlib.suppress(EOFError, ConnectionError):
            try:
                _make_groups(pipe.recv(), memory, current, groups)
                gc.freeze()  # or each full collection would walk all the instances
                pipe.send(None)
                while True:
                    part, command = pickle.loads(pipe.recv_bytes())
                    reply = groups[part].execute(command)
                    pipe.send_bytes(pickle.dumps(tuple(reply)))  # a plain tuple is quicker to pickle
            except PlaymillError as error:
                pipe.send(type(error)(str(error)))
                while True:  # closing a pipe with unread commands in it could lose that message
                    pipe.recv()
    finally:
        for group in groups.values():
            group.close()


def _make_groups(setup: _WorkerSetup, memory: Any, current: Any, groups: dict[int, EnvGroup]) -> None:
    """Add a group for each part to `groups`. Each is added before it makes its instances, so it is closed on error."""
    try:
        factory: EnvFactory = setup.factory.load()
    except Exception:
        raise UnpicklableEnvError(traceback.format_exc(limit=0).strip()) from None
    arrays = factory.arrays_layout(setup.total_instances).view(memory)
    own_current = memoryview(current).cast("B").cast("q")[setup.number * _CURRENT_STRIDE :]
    for part, indices in enumerate(setup.instances):
        if indices:
            groups[part] = EnvGroup(factory, arrays, indices, own_current, setup.timeout)
            groups[part].make_envs()
