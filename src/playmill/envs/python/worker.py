"""A worker process: it makes its envs, and then sleeps on its pipe between commands."""

import contextlib
import gc
import multiprocessing
import os
import pickle
import signal
import threading
import traceback
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any, NamedTuple

from playmill.envs.importing import import_source
from playmill.envs.python.crew import Crew, Recipe
from playmill.errors import InputError, PlaymillError

PULSE_STRIDE = 8  # words; a cache line for each worker


class UnsendableError(InputError):
    """The env cannot be made in another process."""


class Orders(NamedTuple):
    index: int  # type: ignore[assignment]
    shares: list[range]  # the envs that it steps, for each part of the batch
    envs: int  # in the whole batch
    timeout: float | None
    files: dict[Path, bytes]  # to import before the recipe is opened
    recipe: bytes  # pickled by the trainer's process just now


def serve(pipe: Connection, memory: Any, pulses: Any) -> None:
    """Answers each command with a `Report`, and a failure with the error. A closed pipe ends it."""
    _settle_in()
    crews: dict[int, Crew] = {}
    try:
        with contextlib.suppress(EOFError, ConnectionError):
            try:
                _make_crews(pipe.recv(), memory, pulses, crews)
                gc.freeze()  # or each full collection would walk all the envs
                pipe.send(None)
                while True:
                    part, command = pickle.loads(pipe.recv_bytes())
                    pipe.send_bytes(pickle.dumps(tuple(crews[part].obey(command))))
            except PlaymillError as error:
                pipe.send(type(error)(str(error)))
                while True:  # to close a pipe with commands unread could lose that answer
                    pipe.recv()
    finally:
        for crew in crews.values():
            crew.close()


def _make_crews(orders: Orders, memory: Any, pulses: Any, crews: dict[int, Crew]) -> None:
    try:
        for path, source in orders.files.items():
            import_source(path, source)
        recipe: Recipe = pickle.loads(orders.recipe)
    except Exception:
        raise UnsendableError(traceback.format_exc(limit=0).strip()) from None
    buffers = recipe.plan(orders.envs).lay_over(memory)
    pulse = memoryview(pulses).cast("B").cast("q")[orders.index * PULSE_STRIDE :]
    for part, numbers in enumerate(orders.shares):
        if numbers:
            crews[part] = Crew(recipe, buffers, numbers, pulse, orders.timeout)
            crews[part].make_envs()


def _settle_in() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the trainer decides when to stop
    if hasattr(os, "setsid"):
        os.setsid()  # whatever an env starts can then be ended with its worker
    with contextlib.suppress(OSError):
        os.dup2(2, 1)  # what an env prints must not get into the JSON
    multiprocessing.current_process().daemon = False  # an env may start processes of its own
    threading.Thread(target=_follow_parent, daemon=True).start()


def _follow_parent() -> None:
    """If the trainer is killed, end at once, even in the middle of a step."""
    parent = multiprocessing.parent_process()
    assert parent is not None
    parent.join()
    if hasattr(os, "killpg"):
        os.killpg(0, signal.SIGKILL)
    os._exit(1)
