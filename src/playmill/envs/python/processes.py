"""Child processes that can open a user's game, and that never outlive their parent."""

import contextlib
import multiprocessing
import os
import pickle
import signal
import sys
import threading
import types
from collections.abc import Callable
from multiprocessing.process import BaseProcess
from pathlib import Path
from typing import Any, NamedTuple

from playmill.envs.python.pickling import dumps
from playmill.envs.user_modules import import_source, imported_files, module_name

_EXIT_SECONDS = 2.0


class Parcel(NamedTuple):
    """An object on its way to a child. It is never stored."""

    files: dict[Path, bytes]  # to import before it is opened
    content: bytes

    @classmethod
    def of(cls, value: Any) -> "Parcel":
        content = dumps(value)
        return cls(
            {path: text for path, text in imported_files.items() if module_name(path, text).encode() in content},
            content,
        )

    def open(self) -> Any:
        for path, source in self.files.items():
            import_source(path, source)
        return pickle.loads(self.content)


def start_process(target: Callable[..., None], *arguments: Any) -> BaseProcess:
    """`target` must call `settle_in` first."""
    process = multiprocessing.get_context("spawn").Process(target=target, args=arguments, daemon=True)
    # A spawned process would run the user's script again. cloudpickle sends what it needs of that by value.
    main = sys.modules["__main__"]
    sys.modules["__main__"] = types.ModuleType("__main__")
    try:
        process.start()
    finally:
        sys.modules["__main__"] = main
    return process


def settle_in() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent decides when to stop
    if hasattr(os, "setsid"):
        os.setsid()  # whatever an env starts can then be ended with its worker
    with contextlib.suppress(OSError):
        os.dup2(2, 1)  # what an env prints must not get into the JSON
    multiprocessing.current_process().daemon = False  # an env may start processes of its own
    threading.Thread(target=_follow_parent, daemon=True).start()


def _follow_parent() -> None:
    """If the parent is killed, end at once, even in the middle of a step."""
    parent = multiprocessing.parent_process()
    assert parent is not None
    parent.join()
    if hasattr(os, "killpg"):
        os.killpg(0, signal.SIGKILL)
    os._exit(1)


def kill(process: BaseProcess) -> None:
    if hasattr(os, "killpg") and process.pid is not None:
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, signal.SIGKILL)
    process.kill()
    process.join()


def fate_of(process: BaseProcess) -> str:
    """What became of one that has stopped answering, as in "exited with status 3"."""
    process.join(_EXIT_SECONDS)
    if (status := process.exitcode) is None:
        return "closed its pipe"
    if status >= 0:
        return f"exited with status {status}"
    name = next((each.name for each in signal.Signals if each == -status), f"signal {-status}")
    return f"was killed by {name}" + " (perhaps for lack of memory)" * (name == "SIGKILL")
