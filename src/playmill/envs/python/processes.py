"""Child processes that run a user's code, and that never outlive their parent."""

import contextlib
import multiprocessing
import os
import signal
import sys
import threading
import types
from collections.abc import Callable
from multiprocessing.process import BaseProcess
from typing import Any

_EXIT_SECONDS = 2.0  # how long a process may take to exit once it has closed its pipe
_STDOUT, _STDERR = 1, 2


def start_process(target: Callable[..., None], *arguments: Any) -> BaseProcess:
    """Spawn a process that runs `target(*arguments)`. The target must call `init_child_process` first."""
    process = multiprocessing.get_context("spawn").Process(target=target, args=arguments, daemon=True)
    # Hide `__main__`, or the child would run the user's script again. cloudpickle sends what it defines by value.
    main = sys.modules["__main__"]
    sys.modules["__main__"] = types.ModuleType("__main__")
    try:
        process.start()
    finally:
        sys.modules["__main__"] = main
    return process


def init_child_process() -> None:
    """Put this process under its parent's control: it ignores Ctrl-C, prints to stderr, and ends with the parent."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    if hasattr(os, "setsid"):
        os.setsid()  # the processes that an env starts can then be killed as a group
    with contextlib.suppress(OSError):
        os.dup2(_STDERR, _STDOUT)  # what an env prints must not get into the JSON output
    multiprocessing.current_process().daemon = False  # an env may start processes of its own
    threading.Thread(target=_exit_with_parent, daemon=True).start()


def _exit_with_parent() -> None:
    """Wait for the parent to end, and then end at once, even in the middle of a step."""
    parent = multiprocessing.parent_process()
    assert parent is not None
    parent.join()
    if hasattr(os, "killpg"):
        os.killpg(0, signal.SIGKILL)
    os._exit(1)


def kill_process_group(process: BaseProcess) -> None:
    """Kill a child process, and on POSIX systems all that it has started."""
    if hasattr(os, "killpg") and process.pid is not None:
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, signal.SIGKILL)
    process.kill()
    process.join()


def describe_exit(process: BaseProcess) -> str:
    """Return what became of a process that has stopped answering, such as "exited with status 3"."""
    process.join(_EXIT_SECONDS)
    status = process.exitcode
    if status is None:
        return "closed its pipe"
    if status >= 0:
        return f"exited with status {status}"
    try:
        name = signal.Signals(-status).name
    except ValueError:
        name = f"signal {-status}"
    if name == "SIGKILL":
        return "was killed by SIGKILL (perhaps for lack of memory)"
    return f"was killed by {name}"
