"""A worker process: it makes its envs, and then sleeps on its pipe between commands."""

import contextlib
import gc
import pickle
import traceback
from multiprocessing.connection import Connection
from typing import Any, NamedTuple

from playmill.envs.python.env_group import Crew, Recipe
from playmill.envs.python.processes import Parcel, settle_in
from playmill.errors import InputError, PlaymillError

PULSE_STRIDE = 8  # words; a cache line for each worker


class UnsendableError(InputError):
    """The env cannot be made in another process."""


class Orders(NamedTuple):
    index: int  # type: ignore[assignment]
    shares: list[range]  # the envs that it steps, for each part of the batch
    envs: int  # in the whole batch
    timeout: float | None
    recipe: Parcel


def serve(pipe: Connection, memory: Any, pulses: Any) -> None:
    """Answers each command with a `Report`, and a failure with the error. A closed pipe ends it."""
    settle_in()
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
        recipe: Recipe = orders.recipe.open()
    except Exception:
        raise UnsendableError(traceback.format_exc(limit=0).strip()) from None
    buffers = recipe.plan(orders.envs).lay_over(memory)
    pulse = memoryview(pulses).cast("B").cast("q")[orders.index * PULSE_STRIDE :]
    for part, numbers in enumerate(orders.shares):
        if numbers:
            crews[part] = Crew(recipe, buffers, numbers, pulse, orders.timeout)
            crews[part].make_envs()
